//! Finds which memory each generic pointer points into.

use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::ir::flow::Flow;
use isagen_backend::ir::{Cast, Constant, Function, Module, Op, TypeId, Value};

/// The space of each value. A launch can only pass pointers into global memory.
pub fn infer(
    module: &Module,
    function: &Function,
    flow: &Flow,
    vocabulary: &Vocabulary,
) -> Vec<Space> {
    let typed = |ty| vocabulary.typed(&module.types, ty);
    let params = &function.params;
    let first = |(index, value): (usize, &Value)| match (&value.constant, params.get(index)) {
        _ if value.ty != TypeId::PTR => Space::Any,
        (_, Some(passing)) if passing.by_value.is_some() => Space::Local,
        (_, Some(_)) => Space::Global,
        (Some(Constant::Address(..)), _) => Space::Global,
        (Some(Constant::Cast(Cast::Space, from, _)), _) => typed(*from),
        (Some(_), _) => Space::Any,
        (None, _) => Space::Unseen,
    };
    let mut spaces: Vec<_> = function.values.iter().enumerate().map(first).collect();
    let pointers: Vec<_> = flow
        .insts(function)
        .filter(|inst| inst.ty == TypeId::PTR)
        .collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for inst in &pointers {
            let operands = function.operands_of(inst);
            let of = |value: &u32| spaces[*value as usize];
            let defined = |value: &&u32| {
                function.values[**value as usize].constant != Some(Constant::Undefined)
            };
            let space = match inst.op {
                Op::Alloca { .. } => Space::Local,
                Op::Offset(_) | Op::Freeze | Op::Cast(Cast::Bits) => of(&operands[0]),
                Op::Cast(Cast::Space) => typed(function.ty(operands[0])),
                Op::Select => of(&operands[1]).meet(of(&operands[2])),
                Op::Phi => {
                    let inputs = operands.iter().step_by(2).filter(defined);
                    inputs.map(of).fold(Space::Unseen, Space::meet)
                }
                _ => Space::Any,
            };
            let known = &mut spaces[inst.result as usize];
            changed |= std::mem::replace(known, known.meet(space)) != *known;
        }
    }
    spaces
}
