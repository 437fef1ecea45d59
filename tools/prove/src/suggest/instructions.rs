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
use super::registers::{Flags, are_twins, held_classes};
use crate::decide::normalise::Normaliser;
use crate::execute::{Argument, Given, Machine, Obstacle, Symbol};
use crate::term::{Node, Term};

pub struct Instruction {
    pub form: FormId,
    /// What a rule gives, and then the flags if the form reads them.
    pub operands: Vec<Holder>,
    /// The place among the form's operands of each that a rule gives.
    pub positions: Vec<usize>,
    /// The class of the first output, or else of the flags; `None` for a store or a jump.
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
pub fn usable(model: &Model, features: FeatureSet, flags: Option<Flags>) -> Vec<Instruction> {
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
        let on = |machine: &Machine, has_offsets| {
            study(
                machine,
                id,
                Call::of(machine, form, &classes, has_offsets)?,
                flags,
            )
        };
        let mut instruction = on(&plain, false).or_else(|| {
            let recurses = plain.obstacle.take() == Some(Obstacle::Recursion(Some(id)));
            recurses.then(|| on(&Machine::new(model, features, &[id]), false))?
        })?;
        if instruction.reach > Reach::Pure && form.operands.iter().any(|it| it.default.is_some()) {
            instruction = on(&Machine::new(model, features, &[]), true).unwrap_or(instruction);
        }
        instruction.short_forms = shorter[id.index()];
        // An alias of one instruction helps only where it names an output, as a plain jump or a
        // comparison may, or gives a condition the other way round.
        let has_flags = flags.is_some_and(|it| {
            instruction.output == Some(it.class) || instruction.operands.contains(&it.holder())
        });
        let is_own = form.encoding.is_some() || instruction.cost > 1;
        (is_own || has_flags || instruction.reach == Reach::Effect).then_some(instruction)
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

/// What a form is run on.
#[derive(Default)]
struct Call {
    given: Vec<Given>,
    /// The operands that a rule gives, and a variable for each.
    operands: Vec<Holder>,
    positions: Vec<usize>,
    parameters: Vec<Term>,
    output: Option<Registers>,
}

impl Call {
    /// Variables for the operands of `form`, if its registers are of `classes`. An operand keeps
    /// its default, unless it is a number and the form `has_offsets`.
    fn of(
        machine: &Machine,
        form: &Form,
        classes: &BTreeSet<Registers>,
        has_offsets: bool,
    ) -> Option<Self> {
        let (model, terms, mut call) = (machine.model, &machine.terms, Self::default());
        for (position, operand) in form.operands.iter().enumerate() {
            let (class, is_out) = (model.class(operand.class), operand.access == Access::Out);
            let is_register = class.kind == ClassKind::Registers;
            let is_result = is_out && is_register && !operand.fixed && call.output.is_none();
            let is_offset = has_offsets && class.kind == ClassKind::Integer && !operand.fixed;
            if let Some(default) = operand.default.filter(|_| !is_result && !is_offset) {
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
                    let fits = (is_out || other.lies_within(class))
                        && (operand.access == Access::In || class.lies_within(other));
                    held.span == span && (fits || are_twins(class, other))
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
                call.positions.push(position);
                call.parameters.push(variable);
            }
        }
        Some(call)
    }
}

/// The form `id` as a function of its operands, if it is one.
fn study(
    machine: &Machine,
    id: FormId,
    mut call: Call,
    flags: Option<Flags>,
) -> Option<Instruction> {
    let (form, mut run) = (machine.model.form(id), machine.run());
    let (outputs, _) = machine.emit(&mut run, id, &call.given, None);
    let mut value = outputs.first().map(|it| it.0);
    if let Some(flags) = flags.filter(|_| value.is_none())
        && let Some(set) = run.registers.remove(&flags.register)
    {
        (value, call.output) = (Some(set), Some(flags.class));
    }
    let (reach, value) = outcome(machine, &run, value)?;
    if let Some(flags) = flags
        && let found = machine.read(&[flags.register], &[])
        && machine.terms.cone(&[value]).contains(&found)
    {
        call.operands.push(flags.holder());
        call.parameters.push(found);
    }
    let formula = Formula::new(machine, &call.parameters, value)?;
    let longest = form.meanings.iter().map(|it| it.calls.len() as u32).max();
    let normal = Normaliser::new(&machine.terms, value).normal(value);
    Some(Instruction {
        form: id,
        operands: call.operands,
        positions: call.positions,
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
