//! Gives each alias the facts of what it means, as far as they hold whatever its operands are: how
//! it uses each operand, its implicit registers and its attributes. The runtime works out the rest
//! for each instance.

use std::collections::BTreeSet;

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::rewrite::{Argument, MAX_DEPTH, Source};
use isagen_runtime::{AttributeId, Register, set_bits};

use crate::model::expression::{ExprId, Expressions, Inputs};
use crate::model::{Form, Meaning, Model};

/// The registers that a form reads, or those that it writes.
#[derive(Clone, Default, PartialEq)]
struct RegisterUses {
    /// A bit for each operand.
    operands: u32,
    /// The registers that are not operands.
    implicit: BTreeSet<Register>,
}

/// What an alias inherits from an instruction, or from all that the alias means.
#[derive(Clone, Default, PartialEq)]
struct Facts {
    reads: RegisterUses,
    writes: RegisterUses,
    produces: u32,
    /// An expression for each attribute, or `None` if it depends on the operands of an alias.
    attributes: Vec<Option<ExprId>>,
}

impl RegisterUses {
    /// Adds the registers of `other` that are not among those of `but`.
    fn add(&mut self, other: Self, but: &Self) {
        self.operands |= other.operands & !but.operands;
        self.implicit.extend(&other.implicit - &but.implicit);
    }

    /// Joins two meanings. An operand is used if either uses it, and an implicit register if both
    /// do.
    fn join(&mut self, other: &Self) {
        self.operands |= other.operands;
        self.implicit.retain(|it| other.implicit.contains(it));
    }
}

impl Facts {
    fn stated(form: &Form) -> Self {
        let used = |unused: Access, implicit: &[Register]| RegisterUses {
            operands: (form.operands.iter().enumerate())
                .map(|(index, it)| u32::from(it.access != unused) << index)
                .sum(),
            implicit: implicit.iter().copied().collect(),
        };
        Self {
            reads: used(Access::Out, &form.reads),
            writes: used(Access::In, &form.writes),
            produces: form.produces.iter().fold(0, |all, it| all | 1 << it),
            attributes: form.attributes.iter().copied().map(Some).collect(),
        }
    }

    fn join(mut self, other: Self) -> Self {
        self.reads.join(&other.reads);
        self.writes.join(&other.writes);
        self.produces &= other.produces;
        for (own, other) in self.attributes.iter_mut().zip(other.attributes) {
            *own = own.filter(|_| *own == other);
        }
        self
    }
}

/// Adds to each alias of `model` the facts of what it means.
pub(super) fn inherit_facts(model: &mut Model) {
    let mut expressions = std::mem::take(&mut model.expressions);
    let is_alias = |form: &Form| form.encoding.is_none();
    let stated = |form| (!is_alias(form)).then(|| Facts::stated(form));
    let mut known: Vec<_> = model.forms.iter().map(stated).collect();
    // Aliases name one another, and themselves. Each round takes in the meanings one level deeper.
    for _ in 0..MAX_DEPTH {
        let aliases = model.forms.iter().enumerate().filter(|it| is_alias(it.1));
        let changed = Vec::from_iter(aliases.filter_map(|(index, form)| {
            let of_meaning = |meaning| meant(model, &mut expressions, &known, form, meaning);
            let facts = form.meanings.iter().filter_map(of_meaning);
            let facts = facts.reduce(Facts::join);
            (facts != known[index]).then_some((index, facts))
        }));
        if changed.is_empty() {
            break;
        }
        changed.into_iter().for_each(|it| known[it.0] = it.1);
    }
    let forms = model.forms.iter_mut().zip(known);
    for (form, facts) in forms.filter(|it| is_alias(it.0)) {
        give(form, facts.unwrap_or_default(), &expressions);
    }
    model.expressions = expressions;
}

/// The facts of one `meaning` of `alias`, if those of all the forms that it names are `known`.
fn meant(
    model: &Model,
    expressions: &mut Expressions,
    known: &[Option<Facts>],
    alias: &Form,
    meaning: &Meaning,
) -> Option<Facts> {
    let mut facts = Facts {
        attributes: vec![Some(expressions.number(0)); alias.attributes.len()],
        ..Facts::default()
    };
    // What was written for certain, so that a later instruction does not read the old value.
    let mut overwritten = RegisterUses::default();
    let in_order = model.records("packet").next().is_none();
    for (id, arguments) in &meaning.calls {
        let (callee, own) = (model.form(*id), known[id.index()].as_ref()?);
        let passed = |used| passed(model, expressions, (alias, callee), arguments, used);
        let (reads, writes) = (passed(&own.reads), passed(&own.writes));
        facts.reads.add(reads, &overwritten);
        facts.writes.add(writes, &RegisterUses::default());
        let flow = facts.attributes[AttributeId::FLOW.index()];
        if in_order && flow.and_then(|it| expressions.literal(it)) == Some(0) {
            overwritten = facts.writes.clone();
        }
        let produced = set_bits(own.produces).map(|index| &arguments[index]);
        for argument in produced.filter(|it| it.source == Source::Operand) {
            facts.produces |= 1 << argument.value;
        }
        let attributes = facts.attributes.iter_mut().zip(&own.attributes);
        for (id, (so_far, next)) in (0..).map(AttributeId).zip(attributes) {
            let next = next.and_then(|it| without_operands(expressions, it, arguments));
            *so_far = so_far.zip(next).and_then(|(first, second)| {
                match (expressions.literal(first), expressions.literal(second)) {
                    (Some(0), _) => Some(second),
                    (a, b) => Some(expressions.number(id.of_sequence(a?, b?))),
                }
            });
        }
    }
    Some(facts)
}

/// The registers of `alias` that stand for those that `callee` has `used`.
fn passed(
    model: &Model,
    expressions: &Expressions,
    (alias, callee): (&Form, &Form),
    arguments: &[Argument],
    used: &RegisterUses,
) -> RegisterUses {
    let is_register =
        |form, it: usize| model.operand_class(form, it as u8).kind == ClassKind::Registers;
    let mut own = RegisterUses {
        operands: 0,
        implicit: used.implicit.clone(),
    };
    for operand in set_bits(used.operands).filter(|&it| is_register(callee, it)) {
        let Argument { source, value, .. } = arguments[operand];
        let operands = match source {
            Source::Operand => 1 << value,
            Source::Computed => expressions.reads(ExprId(value as u32)).operands,
            Source::Constant | Source::Omitted => {
                let register = model.registers.get(value as usize);
                if register.is_some_and(|it| it.constant.is_none()) {
                    own.implicit.insert(Register(value as u16));
                }
                0
            }
            Source::Here => 0,
        };
        let registers = set_bits(operands).filter(|&it| is_register(alias, it));
        own.operands |= registers.map(|it| 1 << it).sum::<u32>();
    }
    own
}

/// `program` for a call with `arguments`, if it needs none of them but the constant ones.
fn without_operands(
    expressions: &mut Expressions,
    program: ExprId,
    arguments: &[Argument],
) -> Option<ExprId> {
    if expressions.literal(program).is_some() {
        return Some(program);
    }
    let reads = expressions.reads(program);
    if reads.operands == 0 || reads.features {
        return (reads.operands == 0).then_some(program);
    }
    let varies = |it: &Argument| !matches!(it.source, Source::Constant | Source::Omitted);
    let inputs = Inputs {
        operands: &Vec::from_iter(arguments.iter().map(|it| it.value)),
        ..Inputs::default()
    };
    let varying = arguments.iter().enumerate().filter(|it| varies(it.1));
    let symbolic = varying.map(|(index, _)| 1 << index).sum();
    // `symbolic(x)` would take an operand that only varies for a symbol.
    let value = expressions.evaluate(program, Inputs { symbolic, ..inputs });
    let is_certain = expressions.evaluate(program, inputs) == value;
    value
        .ok()
        .filter(|_| is_certain)
        .map(|it| expressions.number(it))
}

/// Adds `facts` to what `alias` states itself.
fn give(alias: &mut Form, facts: Facts, expressions: &Expressions) {
    let (reads, writes) = (facts.reads.operands, facts.writes.operands);
    for (index, operand) in alias.operands.iter_mut().enumerate() {
        operand.access = match (reads >> index & 1, writes >> index & 1) {
            (0, 0) => operand.access,
            (_, 0) => Access::In,
            (0, _) => Access::Out,
            _ => Access::InOut,
        };
    }
    let produces = set_bits(facts.produces).map(|it| it as u8);
    add_new(&mut alias.produces, produces);
    add_new(&mut alias.reads, facts.reads.implicit);
    add_new(&mut alias.writes, facts.writes.implicit);
    for (own, meant) in alias.attributes.iter_mut().zip(facts.attributes) {
        if let (Some(0), Some(meant)) = (expressions.literal(*own), meant) {
            *own = meant;
        }
    }
}

/// Adds `items` to `list`, which is left sorted and without repeats.
fn add_new<T: Ord>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    *list = Vec::from_iter(BTreeSet::from_iter(list.drain(..).chain(items)));
}
