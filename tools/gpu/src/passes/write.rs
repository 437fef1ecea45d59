//! Lists a kernel's instructions, with the jumps that the order of its blocks needs.

use crate::vocabulary::Vocabulary;
use isagen_backend::emit::layout::only_returns;
use isagen_backend::mir::code::{Code, Kind, Operand, Physical};
use isagen_backend::mir::graph::{Exit, Label};
use isagen_backend::target::Target;
use isagen_runtime::{FormId, Inst, Value};

/// An instruction whose label, if it has one, stands for `to` or else for itself.
fn instruction(target: &Target, form: FormId, operands: &[Operand], to: Option<Label>) -> Inst {
    let mut inst = Inst::default();
    inst.reset(form, operands.len() as u8);
    for (index, operand) in operands.iter().enumerate() {
        match operand.kind {
            Kind::Label => inst.set(index, Value::Symbol(to.unwrap_or(operand.value as u32))),
            Kind::Physical => inst.values[index] = target.name_of(operand.value as Physical).into(),
            _ => inst.values[index] = operand.value,
        }
    }
    inst
}

/// The instructions, in which a symbol is the index of another.
pub fn instructions(code: &Code, target: &Target, vocabulary: &Vocabulary) -> Vec<Inst> {
    let (mut insts, mut starts) = (
        Vec::with_capacity(code.insts.len()),
        vec![0; code.blocks.len()],
    );
    let own = |inst: &isagen_backend::mir::code::Inst| {
        instruction(target, inst.form, code.operands_of(inst), None)
    };
    for (position, &label) in code.order.iter().enumerate() {
        starts[label as usize] = insts.len() as u32;
        let next = code.order.get(position + 1).copied();
        insts.extend(code.body(label).iter().map(own));
        let jump = match (&code.blocks[label as usize].exit, insts.last_mut()) {
            (&Exit::Jump(to), _) => Some(to),
            (
                &Exit::Branch {
                    taken,
                    other,
                    chance,
                },
                Some(branch),
            ) => {
                let inverts = Some(taken) == next || Some(other) != next && chance < 0.5;
                let guard = vocabulary.guard(target, branch.form).filter(|_| inverts);
                let (to, rest) = guard.map_or((taken, other), |guard| {
                    branch.values[guard.inverted] ^= 1;
                    (other, taken)
                });
                branch.values[branch.symbolic.trailing_zeros() as usize] = to.into();
                Some(rest)
            }
            _ => None,
        };
        match jump.filter(|&to| Some(to) != next) {
            Some(to) if only_returns(code, to) => insts.push(own(&code.body(to)[0])),
            Some(to) => insts.push(instruction(
                target,
                target.jump.form,
                &target.jump.operands,
                Some(to),
            )),
            None => {}
        }
    }
    for inst in insts.iter_mut().filter(|it| it.symbolic != 0) {
        let label = &mut inst.values[inst.symbolic.trailing_zeros() as usize];
        *label = starts[*label as usize].into();
    }
    insts
}
