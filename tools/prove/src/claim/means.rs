//! The claim that a `means` does what its form does.
//!
//! The form is an instruction with a `does` of its own, or an alias that expands to itself. Such an
//! alias is proved by induction: if it does what its first `means` does wherever it stands within
//! another `means`, then that other one does so too.

use std::collections::BTreeSet;

use fastrand::Rng;
use isagen_gen::model::{Form, Model};
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{FormId, Register};

use super::Query;
use super::compare::{Comparison, events};
use super::story::{Line, Story};
use crate::execute::{Argument, Machine, Obstacle, Symbol, stand_in};
use crate::term::Term;

/// How many choices of registers are drawn, beside those that are made on purpose.
const DRAWN: usize = 8;

/// A register for each register operand of a form, by the operand's position.
pub type Choice = Vec<Option<Register>>;

/// Choices of registers for `id` that between them take the usual conditions of a `means` both
/// ways: all different; one a constant register; two the same; and some that are drawn.
pub fn choices(machine: &Machine, id: FormId) -> BTreeSet<Choice> {
    let (model, form) = (machine.model, machine.model.form(id));
    let is_free = |index: &usize| {
        let operand = &form.operands[*index];
        model.class(operand.class).kind == ClassKind::Registers && !operand.fixed
    };
    let free = Vec::from_iter((0..form.operands.len()).filter(is_free));
    let entries = |index: usize| machine.entries(model.class(form.operands[index].class));
    let (mut distinct, mut taken) = (vec![None; form.operands.len()], machine.reserved(id));
    for &index in &free {
        let operand = &form.operands[index];
        let span = model.expressions.literal(operand.span).unwrap_or(1) as u8;
        let class = operand.class;
        let first = || Some(Register(*entries(index).first()? as u16));
        distinct[index] = stand_in(machine, Registers { class, span }, &mut taken).or_else(first);
    }

    let mut choices = BTreeSet::from([distinct.clone()]);
    for &index in &free {
        let registers = entries(index).into_iter().map(|it| Register(it as u16));
        let is_special = |it: &Register| {
            model.registers[it.index()].constant.is_some() || distinct.contains(&Some(*it))
        };
        for register in registers.filter(is_special) {
            let mut choice = distinct.clone();
            choice[index] = Some(register);
            choices.insert(choice);
        }
    }
    let mut random = Rng::with_seed(id.0.into());
    for _ in 0..DRAWN {
        let mut choice = distinct.clone();
        for &index in &free {
            choice[index] = random.choice(entries(index)).map(|it| Register(it as u16));
        }
        choices.insert(choice);
    }
    choices
}

/// An argument for each operand of `form`, with the registers of `choice`. Each number is any.
fn arguments(machine: &Machine, form: &Form, choice: &Choice) -> Vec<Argument> {
    let argument = |(operand, register): (&isagen_gen::model::Operand, &Option<Register>)| {
        let class = machine.model.class(operand.class);
        match (
            *register,
            operand.default.filter(|_| operand.fixed),
            class.kind,
        ) {
            (Some(register), ..) => Argument::Register(register),
            (_, Some(value), ClassKind::Registers) => Argument::Register(Register(value as u16)),
            (_, Some(value), _) => Argument::Number(machine.terms.integer(value, 64)),
            (.., ClassKind::Relative | ClassKind::Address) => {
                Argument::Symbol(Symbol::at(machine.any_address()))
            }
            _ => Argument::Number(machine.any_of_class(class)),
        }
    };
    form.operands.iter().zip(choice).map(argument).collect()
}

fn describe(model: &Model, (form, arguments): &(FormId, Vec<Argument>)) -> Line {
    let arguments = arguments.iter().map(|argument| match *argument {
        Argument::Register(register) => Line::new(&model.registers[register.index()].text),
        Argument::Number(value) | Argument::Symbol(Symbol { address: value, .. }) => value.into(),
    });
    Line::new(format!("{}(", model.form(*form).name))
        .list(arguments)
        .text(")")
}

/// The numbers for which the claim about a `means` is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Everywhere,
    /// Those for which its condition holds and its instructions take their arguments.
    Applying,
    /// Those to which it applies and no earlier `means` of an alias does.
    Chosen,
}

/// States the claim about the `means` of `id` that has this `index`, for the registers of `choice`.
/// It is `None` if the `means` does not apply to those.
pub fn state(
    machine: Machine,
    (id, index): (FormId, usize),
    choice: &Choice,
    scope: Scope,
) -> Result<Option<Query>, Obstacle> {
    let (model, form) = (machine.model, machine.model.form(id));
    let call = (id, arguments(&machine, form, choice));
    // An instruction may also stand in for what it means, so any `means` that applies counts.
    let applying = match (&form.behaviour, scope) {
        (Some(_), _) | (_, Scope::Applying) => {
            machine.applying(&form.meanings[index], &call.1, machine.start)
        }
        _ => (machine.choices(&call, machine.start).into_iter())
            .find_map(|(own, calls, chosen)| (own == index).then_some((calls, chosen))),
    };
    let Some((calls, applies)) = applying else {
        return Ok(None);
    };

    let (mut expected, mut got) = (machine.run(), machine.run());
    machine.issue_meaning(&mut got, id, &calls);
    match form.behaviour {
        Some(_) => machine.issue_until(&mut expected, &call, got.pc),
        None => machine.issue_first_meaning(&mut expected, &call),
    }
    let mut story = Story::default();
    story.inputs.push(describe(model, &call));
    let meant = Line::new("it means ").list(calls.iter().map(|it| describe(model, it)));
    story.steps.push((applies, meant));
    story.steps.extend(events(&machine, &got, [0, 0]));

    let mut comparison = Comparison::new(&machine, &expected, &got);
    let written = expected.registers.keys().chain(got.registers.keys());
    comparison.registers(BTreeSet::from_iter(written.copied()));
    // A `means` that never applies claims nothing, so these are no assumptions that have to hold.
    let (terms, mut failures) = (&machine.terms, comparison.failures);
    let applies = terms.all(
        machine
            .assumptions
            .take()
            .into_iter()
            .chain([machine.fits(&call), applies]),
    );
    let applies = if scope == Scope::Everywhere {
        Term::TRUE
    } else {
        applies
    };
    failures
        .iter_mut()
        .for_each(|it| it.happens = terms.and(applies, it.happens));
    Query::new(machine, failures, story).map(Some)
}
