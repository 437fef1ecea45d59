//! Makes each constant once for a loop, or once for a stretch of code without calls.
//!
//! Where registers are short, the allocator rematerialises such a constant at each use, so nothing
//! is lost.

use super::bundle;
use crate::lists::{Lists, refill};
use crate::mir::code::{Code, Inst, Kind, Operand, Role};
use crate::mir::graph::{Exit, Label};
use isagen_runtime::FormId;
use rustc_hash::FxHashMap;

/// How much more often than the block before its loop a block must run to give up a constant.
const GAIN: f32 = 1.5;

/// The operands of an instruction but its result: each a value, and for a reference its symbol and
/// modifier.
type Operands = smallvec::SmallVec<[(i64, u64); 3]>;

/// The virtual register that `inst` sets to a constant, if it is such an instruction.
#[inline]
fn constant(code: &Code, inst: &Inst) -> Option<usize> {
    let mut virtuals = code.virtuals_of(inst);
    let (register, to) = virtuals.next().filter(|_| inst.role == Role::Pure)?;
    (!to.reads && virtuals.next().is_none()).then_some(register)
}

/// The operands that tell the constant of `inst` from others.
fn operands(code: &Code, inst: &Inst) -> Operands {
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
    inputs.map(key).collect()
}

/// The memory for sharing and hoisting constants.
#[derive(Default)]
pub struct Hoister {
    /// For each register, whether any instruction but a move reads it.
    computed_with: Vec<bool>,
    /// The instructions that set a register to a constant, each after its block and its stretch.
    constants: Vec<(Label, u32, u32)>,
    /// For each block, how many edges lead to it.
    entries: Vec<u32>,
    /// The first register of each constant, by the block that it moves to or the stretch that it stays
    /// in, its form and its operands.
    known: FxHashMap<(u32, FormId, Operands), u32>,
    renamed: Vec<u32>,
    /// For each instruction, whether it leaves its place.
    gone: Vec<bool>,
    /// The instructions that move, each after its new block.
    moved: Vec<(Label, u32)>,
    moved_by_block: Lists<u32>,
    insts: Vec<Inst>,
}

impl Hoister {
    /// Shares and hoists the constants of `code`. `stack` is the stack pointer if the function moves
    /// it, in which case an address in the frame is no constant.
    pub fn hoist(&mut self, code: &mut Code, stack: Option<i64>) {
        self.find_constants(code);
        self.renamed.clear();
        self.renamed.extend(0..code.virtuals.len() as u32);
        self.moved.clear();
        self.known.clear();
        // Clearing takes as long as the map is large, so one function must not slow all later ones.
        self.known.shrink_to(self.constants.len().max(64));
        let (gone, mut any) = (refill(&mut self.gone, code.insts.len(), false), false);
        for &(block, stretch, index) in &self.constants {
            let inst = &code.insts[index as usize];
            let is_stack = |it: &Operand| it.kind == Kind::Physical && Some(it.value) == stack;
            // A constant that is only moved is best made straight into the register that it is moved to.
            if let Some(register) = constant(code, inst).filter(|&it| self.computed_with[it])
                && !code.operands_of(inst).iter().any(is_stack)
            {
                let outside = outside(code, block);
                let key = (outside.unwrap_or(stretch), inst.form, operands(code, inst));
                self.renamed[register] = *self.known.entry(key).or_insert(register as u32);
                let first = self.renamed[register] == register as u32;
                self.moved
                    .extend(outside.filter(|_| first).map(|outside| (outside, index)));
                gone[index as usize] = !first || outside.is_some();
                any |= gone[index as usize];
            }
        }
        if any {
            self.rewrite(code);
        }
    }

    /// Fills `computed_with` and `constants`.
    fn find_constants(&mut self, code: &Code) {
        let computed_with = refill(&mut self.computed_with, code.virtuals.len(), false);
        code.count_entries(&mut self.entries);
        self.constants.clear();
        let (mut stretch, mut previous) = (code.blocks.len() as u32, code.order[0]);
        for &block in &code.order {
            let exit = &code.blocks[std::mem::replace(&mut previous, block) as usize].exit;
            let follows =
                !matches!(exit, Exit::Indirect(_)) && exit.successors().any(|to| to == block);
            stretch += u32::from(!follows || self.entries[block as usize] != 1);
            for (inst, index) in code.body(block).iter().zip(code.block(block).body.start..) {
                stretch += u32::from(inst.role == Role::Call);
                if inst.role == Role::Moves {
                    continue;
                }
                let mut reads = false;
                for (register, _) in code.virtuals_of(inst).filter(|it| it.1.reads) {
                    (computed_with[register], reads) = (true, true);
                }
                if !reads && inst.role == Role::Pure {
                    self.constants.push((block, stretch, index));
                }
            }
        }
    }

    /// Renames the registers, and drops or moves the instructions that are `gone`.
    fn rewrite(&mut self, code: &mut Code) {
        for operand in &mut code.operands {
            if let Some(register) = operand.as_virtual() {
                operand.value = self.renamed[register as usize].into();
            }
        }
        (self.moved_by_block).fill(code.blocks.len(), self.moved.iter().copied());
        let insts = &mut self.insts;
        insts.clear();
        for &label in &code.order {
            let block = &mut code.blocks[label as usize];
            let (start, body) = (insts.len() as u32, block.body.clone());
            let has_jump = matches!(block.exit, Exit::Branch { .. } | Exit::Indirect(_));
            let (first, count) = (body.start as usize, body.len());
            let end = match has_jump {
                true => (first + bundle::start(&code.insts[first..], count - 1)) as u32,
                false => body.end,
            };
            let kept = (body.start..end).filter(|&index| !self.gone[index as usize]);
            let hoisted = self.moved_by_block.of(label).iter().copied();
            let all = kept.chain(hoisted).chain(end..body.end);
            all.for_each(|index| insts.push(code.insts[index as usize]));
            block.body = start..insts.len() as u32;
        }
        std::mem::swap(&mut code.insts, insts);
    }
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
