//! Solves the arguments of a listed alias for its operands, so that a listing can show the alias.
//!
//! An inverse only has to be right for what the alias can mean. The runtime computes the arguments
//! again from the operands that it gives, and shows the alias only if they are the instruction's.

use isagen_runtime::MAX_OPERANDS;
use isagen_runtime::tables::program::Op;
use isagen_runtime::tables::rewrite::{Argument, Source};

use crate::model::expression::{Expr, ExprId, Expressions, INTEGER, Inputs};
use crate::model::{Class, Model};

/// The most bits in an operand whose inverse is a table of all its values.
const MAX_TABULATED: u8 = 8;

/// Fills in the inverses of each `means` of the form at `index`, if that is run backwards: a
/// listed alias's of one instruction, and an instruction's of several.
pub(super) fn add(model: &mut Model, index: usize) {
    let form = &mut model.forms[index];
    let is_alias = form.encoding.is_none();
    if is_alias && !form.listed {
        return;
    }
    let classes = Vec::from_iter(
        form.operands
            .iter()
            .map(|it| &model.classes[it.class.index()]),
    );
    for meaning in &mut form.meanings {
        if let [(_, arguments), later @ ..] = &meaning.calls[..]
            && later.is_empty() == is_alias
        {
            let mut inverses = solve(&mut model.expressions, &classes, arguments);
            let passed = || {
                later
                    .iter()
                    .flat_map(|it| &it.1)
                    .filter(|it| it.source == Source::Operand)
            };
            inverses.retain(|own| passed().all(|it| it.value != i64::from(own.0)));
            meaning.inverses = inverses;
        }
    }
}

/// Each operand that `arguments` compute with but do not pass, and that can be solved for, with its
/// value in terms of the arguments. `classes` are those of the operands.
fn solve(pool: &mut Expressions, classes: &[&Class], arguments: &[Argument]) -> Vec<(u8, ExprId)> {
    let (mut values, mut known, mut inverses) = ([ExprId::TRUE; MAX_OPERANDS], 0u32, Vec::new());
    let from = |source| (arguments.iter().enumerate()).filter(move |it| it.1.source == source);
    for (position, argument) in from(Source::Operand) {
        values[argument.value as usize] = pool.operand(position);
        known |= 1 << argument.value;
    }
    // Solving for one operand may leave another the only unknown of its argument.
    while let Some((operand, inverse)) = from(Source::Computed).find_map(|(position, argument)| {
        let (id, result) = (ExprId(argument.value as u32), pool.operand(position));
        let reads = pool.reads(id);
        let unknown = Some(reads.operands & !known).filter(|it| it.is_power_of_two())?;
        let operand = unknown.trailing_zeros() as usize;
        let is_alone = reads.operands == unknown && !reads.features;
        let inverse = undo(pool, id, result, (unknown, &values))
            .or_else(|| is_alone.then(|| tabulate(pool, id, result, classes[operand]))?)?;
        Some((operand, inverse))
    }) {
        (values[operand], known) = (inverse, known | 1 << operand);
        inverses.push((operand as u8, inverse));
    }
    inverses
}

/// The value of the operand with the bit `unknown` for which `id` is `result`, if each operation
/// above it can be undone. The other operands are `values`.
fn undo(
    pool: &mut Expressions,
    id: ExprId,
    result: ExprId,
    operands @ (unknown, values): (u32, &[ExprId]),
) -> Option<ExprId> {
    let (op, a, b) = match pool[id] {
        Expr::Operand(_) => return Some(result),
        Expr::Binary(op, a, b) if pool.width(id) == INTEGER => (op, a, b),
        _ => return None,
    };
    let (inner, other, is_left) = match [a, b].map(|it| pool.reads(it).operands & unknown != 0) {
        [true, false] => (a, b, true),
        [false, true] => (b, a, false),
        _ => return None,
    };
    let other = pool.with_operands(other, values);
    let wanted = match (op, is_left) {
        (Op::Add, _) => pool.binary(Op::Subtract, result, other),
        (Op::Subtract, true) => pool.binary(Op::Add, result, other),
        (Op::Subtract, false) => pool.binary(Op::Subtract, other, result),
        (Op::Xor, _) => pool.binary(Op::Xor, result, other),
        (Op::Multiply, _) => pool.binary(Op::Divide, result, other),
        (Op::ShiftLeft, true) => pool.binary(Op::ShiftRight, result, other),
        _ => return None,
    };
    undo(pool, inner, wanted, operands)
}

/// The first value of `class` for which `id`, which reads nothing else, is `result`.
fn tabulate(pool: &mut Expressions, id: ExprId, result: ExprId, class: &Class) -> Option<ExprId> {
    (class.width <= MAX_TABULATED).then_some(())?;
    let apply = |id, value| {
        let operands = &[value; MAX_OPERANDS];
        let inputs = Inputs {
            operands,
            ..Inputs::default()
        };
        pool.evaluate(id, inputs).ok()
    };
    let numbers = (0..1 << class.width).map(|field| class.number(field));
    let values = match class.mapping {
        _ if class.is_named() => Vec::from_iter(class.entries.iter().map(|it| it.value.into())),
        Some((decode, _)) => numbers.filter_map(|it| apply(decode, it)).collect(),
        None => numbers.collect(),
    };
    let rows = values
        .into_iter()
        .filter_map(|it| Some((apply(id, it)?, it)));
    let rows = rows.collect();
    Some(pool.table(result, rows))
}
