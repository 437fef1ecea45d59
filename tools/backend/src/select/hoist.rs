//! Makes each constant once for a loop, or once for a stretch of code without calls.
//!
//! Where registers are short, the allocator rematerialises such a constant at each use, so nothing
//! is lost.

use crate::lists::Lists;
use crate::mir::code::{Code, Inst, Kind, Operand, Role};
use crate::mir::graph::{Exit, Label};
use rustc_hash::FxHashMap;

/// How much more often than the block before its loop a block must run to give up a constant.
const GAIN: f32 = 1.5;

/// The operands of an instruction but its result: each a value, and for a reference its symbol and
/// modifier.
type Operands = smallvec::SmallVec<[(i64, u64); 3]>;

/// If `inst` sets a virtual register to a constant: the register, and the operands that tell this
/// constant from others.
fn constant(code: &Code, inst: &Inst) -> Option<(usize, Operands)> {
    let mut virtuals = code.virtuals_of(inst);
    let (register, to) = virtuals.next().filter(|_| inst.role == Role::Pure)?;
    if to.reads || virtuals.next().is_some() {
        return None;
    }
    let key = |operand: &Operand| {
        if operand.kind != Kind::Reference {
            return (operand.value, 0);
        }
        let reference = code.references[operand.value as usize];
        let modifier = reference.modifier.map_or(1, |it| u64::from(it.0) + 2);
        let symbol = u64::from(reference.symbol.0);
        (reference.addend, modifier << 32 | symbol)
    };
    let operands = code.operands_of(inst).iter();
    let inputs = operands.filter(|it| it.kind != Kind::Virtual);
    Some((register, inputs.map(key).collect()))
}

/// Shares and hoists the constants of `code`. `stack` is the stack pointer if the function moves
/// it, in which case an address in the frame is no constant.
pub fn hoist(code: &mut Code, stack: Option<i64>) {
    // A constant that is only moved is best made straight into the register that it is moved to.
    let mut computed_with = vec![false; code.virtuals.len()];
    for inst in code.insts.iter().filter(|inst| inst.role != Role::Moves) {
        for (register, operand) in code.virtuals_of(inst) {
            computed_with[register] |= operand.reads;
        }
    }
    let entries = code.entry_counts();
    let mut renamed: Vec<u32> = (0..code.virtuals.len() as u32).collect();
    // The first register of each constant, by its form, its operands and the block that it moves to
    // or the stretch that it stays in.
    let mut known = FxHashMap::default();
    let (mut moved, mut gone) = (Vec::new(), vec![false; code.insts.len()]);
    let (mut stretch, mut previous) = (code.blocks.len() as u32, code.order[0]);
    for &block in &code.order {
        let exit = &code.blocks[std::mem::replace(&mut previous, block) as usize].exit;
        let follows = !matches!(exit, Exit::Indirect(_)) && exit.successors().any(|to| to == block);
        stretch += u32::from(!follows || entries[block as usize] != 1);
        let outside = outside(code, block);
        for index in code.blocks[block as usize].body.clone() {
            let inst = code.insts[index as usize];
            stretch += u32::from(inst.role == Role::Call);
            let Some((register, operands)) = constant(code, &inst) else {
                continue;
            };
            let is_stack = |it: &Operand| it.kind == Kind::Physical && Some(it.value) == stack;
            if computed_with[register] && !code.operands_of(&inst).iter().any(is_stack) {
                let key = (outside.unwrap_or(stretch), inst.form, operands);
                renamed[register] = *known.entry(key).or_insert(register as u32);
                let first = renamed[register] == register as u32;
                moved.extend(outside.filter(|_| first).map(|outside| (outside, index)));
                gone[index as usize] = !first || outside.is_some();
            }
        }
    }
    if !gone.contains(&true) {
        return;
    }
    for operand in &mut code.operands {
        if let Some(register) = operand.as_virtual() {
            operand.value = renamed[register as usize].into();
        }
    }
    let moved = Lists::new(code.blocks.len(), moved.iter().copied());
    let mut insts = Vec::with_capacity(code.insts.len());
    for &label in &code.order {
        let block = &mut code.blocks[label as usize];
        let (start, body) = (insts.len() as u32, block.body.clone());
        let has_jump = matches!(block.exit, Exit::Branch { .. } | Exit::Indirect(_));
        let end = body.end - u32::from(has_jump);
        let kept = (body.start..end).filter(|&index| !gone[index as usize]);
        let hoisted = moved.of(label).iter().copied();
        let all = kept.chain(hoisted).chain(end..body.end);
        insts.extend(all.map(|index| code.insts[index as usize]));
        block.body = start..insts.len() as u32;
    }
    code.insts = insts;
}

/// The block outside a loop that the constants of `block` move to, if any.
fn outside(code: &Code, block: Label) -> Option<Label> {
    let mut at = block;
    for _ in 0..4 {
        let inner = code.block(at);
        match inner.preheader {
            Some(outer) if inner.frequency > GAIN * code.block(outer).frequency => at = outer,
            _ => break,
        }
    }
    (at != block).then_some(at)
}
