//! Lists a kernel's instructions, with the jumps that the order of its blocks needs.

use crate::vocabulary::Vocabulary;
use isagen_backend::emit::layout::{ending, only_returns};
use isagen_backend::mir::code::{self, Code, Kind, Operand, Physical};
use isagen_backend::mir::graph::Label;
use isagen_backend::target::Target;
use isagen_runtime::{FormId, Inst, Value};

/// The runtime's form of an instruction. If `to` is given, it replaces the instruction's label.
fn instruction(target: &Target, form: FormId, operands: &[Operand], to: Option<Label>) -> Inst {
    let mut inst = Inst::default();
    inst.reset(form, operands.len() as u8);
    for (index, operand) in operands.iter().enumerate() {
        match operand.kind {
            Kind::Label => inst.set(index, Value::Symbol(to.unwrap_or(operand.value as u32))),
            Kind::Physical => {
                inst.values[index] = target.number_of(operand.value as Physical).into()
            }
            _ => inst.values[index] = operand.value,
        }
    }
    inst
}

/// The kernel's instructions in order. A symbolic operand is the index of a branch's target.
pub fn instructions(code: &Code, target: &Target, vocabulary: &Vocabulary) -> Vec<Inst> {
    let mut insts = Vec::with_capacity(code.insts.len());
    let mut starts = vec![0; code.blocks.len()];
    let own = |it: &code::Inst, to| instruction(target, it.form, code.operands_of(it), to);
    let guard = |branch: &code::Inst| vocabulary.guard(target, branch.form);
    for (position, &label) in code.order.iter().enumerate() {
        starts[label as usize] = insts.len() as u32;
        let next = code.order.get(position + 1).copied();
        let ending = ending(code, label, next, guard);
        insts.extend(ending.body.iter().map(|it| own(it, None)));
        if let Some((branch, to, inversion)) = ending.branch {
            let mut branch = own(branch, Some(to));
            if let Some(guard) = inversion {
                branch.values[guard.inverted] ^= 1;
            }
            insts.push(branch);
        }
        let jump = &target.jump;
        match ending.jump.filter(|&to| Some(to) != next) {
            Some(to) if only_returns(code, to) => insts.push(own(&code.body(to)[0], None)),
            Some(to) => insts.push(instruction(target, jump.form, &jump.operands, Some(to))),
            None => {}
        }
    }
    for inst in insts.iter_mut().filter(|it| it.symbolic != 0) {
        let label = &mut inst.values[inst.symbolic.trailing_zeros() as usize];
        *label = starts[*label as usize].into();
    }
    insts
}
