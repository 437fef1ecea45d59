//! The claim that an operator `commutes`, or `swaps` with another.

use super::compare::Comparison;
use super::story::{Line, Story};
use super::{Query, is_void};
use crate::execute::{Machine, Obstacle};

/// States that `swapped`, with the first two operands exchanged, may stand in for `operator`.
pub fn state(machine: Machine, operator: usize, swapped: usize) -> Result<Query, Obstacle> {
    let (terms, grammar) = (&machine.terms, &machine.model.rules.grammar);
    let own = &grammar.operators[operator];
    let mut operands = Vec::from_iter(own.operands.iter().map(|&ty| machine.any_value(ty)));
    let (mut expected, mut got, end) = (machine.run(), machine.run(), machine.any_address());
    machine.assume(machine.is_ready(&expected));

    let call = |operator: usize, operands: &[_]| {
        let line = Line::new(format!("{}(", grammar.operators[operator].name));
        line.list(operands.iter().copied().map(Line::from))
            .text(")")
    };
    let first = machine.operate(&mut expected, operator, &operands, end);
    machine.assume(first.assumed);
    let mut story = Story::default();
    story.inputs.push(call(operator, &operands));
    operands.swap(0, 1);
    let second = machine.operate(&mut got, swapped, &operands, end);
    let (value, line) = (machine.any_allowed(&second), call(swapped, &operands));

    let mut comparison = Comparison::new(&machine, &expected, &got);
    comparison.add(
        terms.not(second.assumed),
        "the other order assumes more",
        || line.clone().text(" has no meaning"),
    );
    if !is_void(&grammar.types[own.result]) {
        let is_wrong = terms.not(machine.allows(&first, value));
        comparison.add(is_wrong, "the other order gives another value", || {
            let expected = Line::default().value("expected ", first.value);
            expected.text(", but ").list([line]).value(" gives ", value)
        });
    }
    let observed = machine.model.rules.meanings.observed.iter();
    comparison.registers(observed.flat_map(|&it| machine.model.units(it)));
    let failures = comparison.failures;
    Query::new(machine, failures, story)
}
