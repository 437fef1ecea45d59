//! Prologues and epilogues, and the unwind rules that are right at each of their instructions.

use super::{FrameWriter, Result};
use crate::mir::code::{Kind, Operand, Physical, Role};
use crate::mir::graph::{Id, Node, Op, Ty};
use isagen_asm::CallFrame;
use smallvec::SmallVec;

impl FrameWriter<'_, '_> {
    pub(super) fn prologue(&mut self) -> Result {
        let (target, frame) = (self.out.target, self.frame);
        let abi = &target.convention;
        let word = i64::from(target.convention.word.bits() / 8);
        let stack = abi.stack_pointer;
        if self.request.unwinds {
            self.rule(CallFrame::Start);
            if target.isa.target().object_tables().frame != Some(self.dwarf(stack)?) {
                self.top_is(stack, 0)?;
            }
        }
        if frame.linked || !target.abi.calls {
            let enter = Node::new(Op::Enter, Ty::Void, &[Id(0)]);
            let bytes = frame.first - abi.linked_bytes;
            let bytes = Node::leaf(Op::Const, self.request.stack_word, bytes);
            self.tree(&[bytes, enter], None)?;
            self.top_is(abi.frame_pointer, frame.pointer_depth)?;
            self.saved(abi.link, frame.pointer_depth - word)?;
            self.saved(abi.frame_pointer, frame.pointer_depth)?;
        } else if frame.first > 0 {
            self.add(stack, stack, -frame.first)?;
            self.top_is(stack, frame.first)?;
        }
        // Stores are combined from the lowest up.
        let mut saves = SmallVec::<[_; 16]>::from_slice(&frame.saves);
        saves.sort_by_key(|save| if target.abi.combine { -save.1 } else { 0 });
        for (register, depth) in saves {
            self.access_whole(Op::Store, register, stack, frame.first - depth)?;
            self.saved(register, depth)?;
        }
        if frame.needs.frame_pointer && !frame.linked {
            self.add(abi.frame_pointer, stack, frame.first - frame.pointer_depth)?;
            self.top_is(abi.frame_pointer, frame.pointer_depth)?;
        }
        self.grow()
    }

    /// Makes the rest of the frame, a page at a time if the stack is to be probed.
    fn grow(&mut self) -> Result {
        let (target, frame) = (self.out.target, self.frame);
        let (stack, mut depth) = (target.convention.stack_pointer, frame.first);
        let interval = self.request.probe_interval.filter(|_| depth < frame.total);
        loop {
            if interval.is_some() {
                self.access_whole(Op::Load, target.registers.scratch, stack, 0)?;
                self.out.set_role(Role::Ordered);
            }
            if depth == frame.total {
                return Ok(());
            }
            let step = (frame.total - depth).min(interval.unwrap_or(i64::MAX));
            depth += step;
            self.add(stack, stack, -step)?;
            if !frame.linked && !frame.needs.frame_pointer {
                self.top_is(stack, depth)?;
            }
        }
    }

    /// Takes the frame down, and then has `exit` write the return or the tail call.
    pub(super) fn epilogue(&mut self, exit: impl FnOnce(&mut Self)) -> Result {
        let (abi, frame) = (&self.out.target.convention, self.frame);
        let (stack, first) = (abi.stack_pointer, frame.first);
        // An entry point has no caller that wants its stack pointer back.
        if !self.out.target.abi.calls || frame.total == 0 {
            exit(self);
            return Ok(());
        }
        if frame.linked {
            self.leave(Op::Leave)?;
            self.rule(CallFrame::RememberState);
        } else {
            if frame.needs.dynamic || frame.needs.frame_pointer && first < frame.total {
                self.add(stack, abi.frame_pointer, frame.pointer_depth - first)?;
            } else {
                self.add(stack, stack, frame.total - first)?;
            }
            // A rule goes with the instruction before it, so none stands where nothing changes.
            let moved = frame.needs.frame_pointer || first < frame.total;
            if moved {
                self.rule(CallFrame::RememberState);
                self.top_is(stack, first)?;
            }
            self.restore(stack, first)?;
            self.add(stack, stack, first)?;
            if !moved {
                self.rule(CallFrame::RememberState);
            }
        }
        self.top_is(stack, 0)?;
        let pushed = [abi.link, abi.frame_pointer].into_iter();
        let saved = frame.saves.iter().map(|save| save.0);
        for register in pushed.filter(|_| frame.linked).chain(saved) {
            self.rules_for(register, |number, _| CallFrame::Restore(number))?;
        }
        exit(self);
        self.rule(CallFrame::RestoreState);
        Ok(())
    }

    /// Takes a linked frame down and returns in one step, so that no unwind rule changes.
    pub(super) fn leave_and_return(&mut self) -> Result {
        self.leave(Op::LeaveReturn)?;
        self.out.set_role(Role::Return);
        Ok(())
    }

    /// Restores the saved registers of a linked frame, and takes it down with the operator `op`.
    fn leave(&mut self, op: Op) -> Result {
        let (abi, frame) = (&self.out.target.convention, self.frame);
        match frame.needs.dynamic || frame.first < frame.total {
            true => self.restore(abi.frame_pointer, frame.pointer_depth)?,
            false => self.restore(abi.stack_pointer, frame.first)?,
        }
        self.tree(&[Node::new(op, Ty::Void, &[])], None)
    }

    /// Loads the saved registers. The frame's top is `top` bytes past `base`.
    fn restore(&mut self, base: Physical, top: i64) -> Result {
        let mut saves = self.frame.saves.iter();
        saves.try_for_each(|&(register, depth)| {
            self.access_whole(Op::Load, register, base, top - depth)
        })
    }

    /// Adds an unwind rule, which holds after the last instruction.
    fn rule(&mut self, rule: CallFrame) {
        if self.request.unwinds {
            let index = Operand::new(Kind::Number, self.out.code.unwind.len() as u32);
            self.out.code.unwind.push(rule);
            self.out.code.push_pseudo(Role::Unwind, [index]);
        }
    }

    fn dwarf(&self, register: Physical) -> Result<u16> {
        let info = self.out.target.info;
        info.registers[usize::from(register)].dwarf.ok_or_else(|| {
            let name = self.out.target.name(register);
            format!("`{name}` has no DWARF number, which unwind tables need").into()
        })
    }

    /// Notes that the frame's top is now `offset` bytes past `base`.
    fn top_is(&mut self, base: Physical, offset: i64) -> Result {
        if self.request.unwinds {
            self.rule(CallFrame::DefCfa(self.dwarf(base)?, offset.try_into()?));
        }
        Ok(())
    }

    /// Notes that the caller's value of `register` now lies `depth` bytes below the top.
    fn saved(&mut self, register: Physical, depth: i64) -> Result {
        self.rules_for(register, |number, offset| {
            CallFrame::Offset(number, offset - depth as i32)
        })
    }

    /// Adds a rule for each part of `register`. `rule` gets the part's DWARF number and its offset
    /// in the register.
    fn rules_for(&mut self, register: Physical, rule: impl Fn(u16, i32) -> CallFrame) -> Result {
        if self.request.unwinds {
            let target = self.out.target;
            let parts = &target.registers.get(register).parts;
            let bytes = target.type_of(target.bank_of(register)).bits() as usize / 8 / parts.len();
            for (index, &part) in parts.iter().enumerate() {
                self.rule(rule(self.dwarf(part)?, (index * bytes) as i32));
            }
        }
        Ok(())
    }
}
