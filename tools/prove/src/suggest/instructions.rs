//! The instructions that a search may use, each as a formula.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use isagen_gen::model::features::FeatureSet;
use isagen_gen::model::{Form, Model};
use isagen_gen::select::Holder;
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, ClassKind, Extension};
use isagen_runtime::{FormId, Register, SpaceId};
use rustc_hash::FxHashSet;

use super::MAX_LENGTH;
use super::formula::{Formula, Reach, outcome};
use crate::decide::normalise::Normaliser;
use crate::execute::{Argument, Given, Machine, Obstacle, Symbol};
use crate::term::{Node, Term};

pub struct Instruction {
    pub form: FormId,
    /// What a rule gives by position.
    pub operands: Vec<Holder>,
    /// The class of the first output; `None` for a store or a jump.
    pub output: Option<Registers>,
    pub reach: Reach,
    /// How many instructions the form comes to at most.
    pub cost: u32,
    /// Whether the form also writes a register that is no operand, such as one of flags.
    pub clobbers: bool,
    /// How many short encodings, such as compressed or fused ones, stand for the form.
    pub short_forms: u32,
    pub formula: Formula,
    /// The normalised meaning, by which instructions that do the same are found.
    outline: (Vec<Node>, Vec<Term>),
}

/// The instructions of a CPU with `features` whose registers can hold the IR's values, best first:
/// those that short encodings stand for, and then those with simple meanings. Of several that take
/// the same operands and mean the same, only the best is listed.
pub fn usable(model: &Model, features: FeatureSet) -> Vec<Instruction> {
    let (classes, mut shorter) = (held_classes(model), vec![0; model.forms.len()]);
    for (_, form) in model.forms().filter(|it| it.1.encoding.is_some()) {
        for (meant, _) in form.meanings.iter().flat_map(|it| &it.calls) {
            shorter[meant.index()] += 1;
        }
    }
    let forms = model.forms().filter(|(_, form)| {
        form.space == SpaceId::MAIN && model.features.satisfied(form.needs, features)
    });
    let mut all = Vec::from_iter(forms.filter_map(|(id, form)| {
        let plain = Machine::new(model, features, &[]);
        let mut instruction = study(&plain, id, &classes).or_else(|| {
            let recurses = plain.obstacle.take() == Some(Obstacle::Recursion(Some(id)));
            recurses.then(|| study(&Machine::new(model, features, &[id]), id, &classes))?
        })?;
        instruction.short_forms = shorter[id.index()];
        // An alias of one instruction helps only where it names an output, as a plain jump may.
        (form.encoding.is_some() || instruction.cost > 1 || instruction.reach == Reach::Effect)
            .then_some(instruction)
    }));
    all.sort_by_cached_key(|it| {
        let form = model.form(it.form);
        let is_tied = form.operands.iter().any(|it| it.access == Access::InOut);
        let drawbacks = (it.clobbers, form.encoding.is_none(), is_tied);
        let bits = form.encoding.map(|it| it.value);
        let size = it.outline.0.len();
        (
            drawbacks,
            Reverse(it.short_forms),
            size,
            bits,
            model.template(form),
        )
    });
    let mut seen = FxHashSet::default();
    all.retain_mut(|it| {
        seen.insert((
            it.operands.clone(),
            it.output,
            std::mem::take(&mut it.outline),
        ))
    });
    all
}

/// The classes of the registers in homes and nonterminals, and of their halves, up to 64 bits.
pub fn held_classes(model: &Model) -> BTreeSet<Registers> {
    let fields = model
        .rules
        .grammar
        .nonterminals
        .iter()
        .flat_map(|it| &it.fields);
    let classes = fields.filter_map(|field| match field.1 {
        Holder::Registers(class) => Some(class),
        _ => None,
    });
    let with_halves = classes.flat_map(|it| [Some(it), half(model, it)]).flatten();
    with_halves.filter(|&it| model.bits_in(it) <= 64).collect()
}

/// The class of `lo` and `hi`, if `class` is one of pairs.
pub fn half(model: &Model, class: Registers) -> Option<Registers> {
    model.parts(class).filter(|it| it.1 == 2).map(|it| it.0)
}

/// What a form is run on.
#[derive(Default)]
struct Call {
    given: Vec<Given>,
    /// The operands that a rule gives, and a variable for each.
    operands: Vec<Holder>,
    parameters: Vec<Term>,
    output: Option<Registers>,
}

impl Call {
    /// Variables for the operands of `form`, if its registers are of `classes`.
    fn of(machine: &Machine, form: &Form, classes: &BTreeSet<Registers>) -> Option<Self> {
        let (model, terms, mut call) = (machine.model, &machine.terms, Self::default());
        for operand in &form.operands {
            let (class, is_out) = (model.class(operand.class), operand.access == Access::Out);
            let is_register = class.kind == ClassKind::Registers;
            let is_result = is_out && is_register && !operand.fixed && call.output.is_none();
            if let Some(default) = operand.default.filter(|_| !is_result) {
                call.given.push(Given::Fixed(match is_register {
                    true => Argument::Register(Register(default as u16)),
                    false => Argument::Number(terms.integer(default, 64)),
                }));
                continue;
            }
            let (holder, variable, given) = if is_register {
                let span = model.expressions.literal(operand.span)? as u8;
                let own = Registers {
                    class: operand.class,
                    span,
                };
                let held = *classes.iter().find(|held| {
                    let other = model.class(held.class);
                    held.span == span
                        && (is_out || other.lies_within(class))
                        && (operand.access == Access::In || class.lies_within(other))
                })?;
                let variable = terms.variable(model.bits_in(own));
                let given = match operand.access {
                    Access::In => Given::Input(own, variable),
                    _ => Given::Output(own, variable),
                };
                call.output = call
                    .output
                    .or((operand.access != Access::In).then_some(held));
                (Holder::Registers(held), variable, given)
            } else if let ClassKind::Relative | ClassKind::Address = class.kind {
                // Where prefixes lengthen branches, one that takes none cannot be made to reach.
                if model.settings.prefix_width > 0 && class.extension == Extension::Never {
                    return None;
                }
                let variable = terms.variable(64);
                let symbol = Argument::Symbol(Symbol::at(machine.wrapped(variable)));
                (Holder::Symbol, variable, Given::Fixed(symbol))
            } else {
                let variable = terms.variable(64);
                let number = Given::Fixed(Argument::Number(variable));
                (Holder::Number(operand.class), variable, number)
            };
            call.given.push(given);
            if !is_out {
                call.operands.push(holder);
                call.parameters.push(variable);
            }
        }
        Some(call)
    }
}

/// The form `id` as a function of its operands, if it is one.
fn study(machine: &Machine, id: FormId, classes: &BTreeSet<Registers>) -> Option<Instruction> {
    let (form, mut run) = (machine.model.form(id), machine.run());
    let call = Call::of(machine, form, classes)?;
    let (outputs, _) = machine.emit(&mut run, id, &call.given, None);
    let (reach, value) = outcome(machine, &run, outputs.first().map(|it| it.0))?;
    let formula = Formula::new(machine, &call.parameters, value)?;
    let longest = form.meanings.iter().map(|it| it.calls.len() as u32).max();
    let normal = Normaliser::new(&machine.terms, value).normal(value);
    Some(Instruction {
        form: id,
        operands: call.operands,
        output: call.output,
        reach,
        cost: match form.encoding {
            Some(_) => 1,
            None if machine.inductive.is_empty() => longest?,
            None => MAX_LENGTH,
        },
        clobbers: !run.registers.is_empty(),
        short_forms: 0,
        formula,
        outline: machine
            .terms
            .outline(&[&call.parameters[..], &[normal]].concat()),
    })
}
