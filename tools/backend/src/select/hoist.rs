//! Makes each constant once for a loop, or once for a stretch of code without calls.
//!
//! That costs nothing where registers are short: the allocator then makes it again at each use.

use crate::lists::Lists;
use crate::mir::code::{Code, Inst, Kind, Operand, Role};
use crate::mir::graph::{Exit, Label};
use isagen_runtime::FormId;
use rustc_hash::FxHashMap;

/// How much more often than the block before its loop a block must run to give up a constant.
const GAIN: f32 = 1.5;

type Operands = smallvec::SmallVec<[(i64, u64); 3]>;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The block that it moves to, or the stretch that it stays in.
    place: u32,
    form: FormId,
    operands: Operands,
}

/// The register that an instruction sets to a constant, and what tells that constant from others.
fn constant(code: &Code, inst: &Inst) -> Option<(usize, Operands)> {
    let operands = code.operands_of(inst).iter();
    let mut virtuals = operands.clone().filter(|it| it.kind == Kind::Virtual);
    let to = virtuals
        .next()
        .filter(|to| inst.role == Role::Pure && !to.reads)?;
    if virtuals.next().is_some() {
        return None;
    }
    let key = |operand: &Operand| {
        if operand.kind != Kind::Reference {
            return (operand.value, 0);
        }
        let reference = code.references[operand.value as usize];
        let modifier = reference
            .modifier
            .map_or(1, |modifier| u64::from(modifier.0) + 2);
        (
            reference.addend,
            modifier << 32 | u64::from(reference.symbol.0),
        )
    };
    Some((
        to.value as usize,
        operands
            .filter(|it| it.kind != Kind::Virtual)
            .map(key)
            .collect(),
    ))
}

/// Shares and hoists the constants of `code`. `stack` is the stack pointer if the function moves that,
/// so that an address in the frame is no constant.
pub fn hoist(code: &mut Code, stack: Option<i64>) {
    // A constant that is only moved is best made straight into the register that it is moved to.
    let mut computed_with = vec![false; code.virtuals.len()];
    for inst in code.insts.iter().filter(|inst| inst.role != Role::Moves) {
        let read = code
            .operands_of(inst)
            .iter()
            .filter(|operand| operand.reads);
        read.filter_map(|operand| operand.as_virtual())
            .for_each(|it| computed_with[it as usize] = true);
    }
    let mut entries = vec![0u32; code.blocks.len()];
    for &block in &code.order {
        code.blocks[block as usize]
            .exit
            .successors()
            .for_each(|to| entries[to as usize] += 1);
    }
    let mut renamed: Vec<u32> = (0..code.virtuals.len() as u32).collect();
    let (mut known, mut moved, mut gone) = (
        FxHashMap::default(),
        Vec::new(),
        vec![false; code.insts.len()],
    );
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
            let reads_stack = || {
                code.operands_of(&inst)
                    .iter()
                    .any(|it| it.kind == Kind::Physical && Some(it.value) == stack)
            };
            if computed_with[register] && !reads_stack() {
                let key = Key {
                    place: outside.unwrap_or(stretch),
                    form: inst.form,
                    operands,
                };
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
    for operand in code
        .operands
        .iter_mut()
        .filter(|operand| operand.kind == Kind::Virtual)
    {
        operand.value = renamed[operand.value as usize].into();
    }
    let moved = Lists::new(code.blocks.len(), moved.iter().copied());
    let mut insts = Vec::with_capacity(code.insts.len());
    for &label in &code.order {
        let block = &mut code.blocks[label as usize];
        let (start, body) = (insts.len() as u32, block.body.clone());
        let end = body.end
            - u32::from(matches!(
                block.exit,
                Exit::Branch { .. } | Exit::Indirect(_)
            ));
        let kept = (body.start..end).filter(|&index| !gone[index as usize]);
        let all = kept
            .chain(moved.of(label).iter().copied())
            .chain(end..body.end);
        insts.extend(all.map(|index| code.insts[index as usize]));
        block.body = start..insts.len() as u32;
    }
    code.insts = insts;
}

/// The block outside its loops that a block's constants move to.
fn outside(code: &Code, block: Label) -> Option<Label> {
    let mut at = block;
    for _ in 0..4 {
        let inner = &code.blocks[at as usize];
        match inner.preheader {
            Some(outer) if inner.frequency > GAIN * code.blocks[outer as usize].frequency => {
                at = outer
            }
            _ => break,
        }
    }
    (at != block).then_some(at)
}
