//! The stack protector: a secret word between the locals and the saved registers, which a function
//! checks before it returns.

use super::{Lowerer, memory::Pointer};
use crate::error::Result;
use crate::ir::{self, Compare, Protection};
use crate::mir::graph::{Exit, Id, Op, Ty};

impl Lowerer<'_, '_> {
    /// Puts the guard above the locals that have been reserved, if the function needs one.
    pub fn protect(&mut self) -> Result<()> {
        let needed = match self.attributes.protection {
            Protection::Never => false,
            Protection::Exposed => self.exposes_a_local(),
            Protection::Always => true,
        };
        if needed {
            let slot = self.reserve(self.word_bytes().into(), self.word_bytes())?;
            let secret = self.secret();
            self.store_word(Pointer::new(slot, self.word_bytes()), secret);
            self.guard = Some(slot);
        }
        Ok(())
    }

    /// Whether a local's address has any use but to load or store what fits there.
    fn exposes_a_local(&self) -> bool {
        let (function, types) = (self.function, &self.module.types);
        let mut room = vec![0; function.values.len()];
        let mut uses = 0;
        for inst in &function.insts {
            if let ir::Op::Alloca { .. } = inst.op {
                room[inst.result as usize] = self.fixed_size(inst).map_or(0, |size| size.0);
                uses += function.values[inst.result as usize].uses as usize;
            }
        }
        let harmless = function.insts.iter().filter(|inst| {
            let (ty, address) = match (inst.op, function.operands_of(inst)) {
                (ir::Op::Load(_), &[address]) => (inst.ty, address),
                (ir::Op::Store(_), &[value, address]) => (function.ty(value), address),
                _ => return false,
            };
            (1..=room[address as usize]).contains(&types.layout(ty).size)
        });
        harmless.count() < uses
    }

    /// Loads the secret afresh, so that no copy of it waits in a register or a spill slot.
    fn secret(&mut self) -> Id {
        let name = self.module.flags.guard.as_deref();
        let symbol = self
            .symbols
            .named(name.unwrap_or("__stack_chk_guard").as_bytes());
        let address = self.foreign_address(symbol);
        self.load_word_exactly(address)
    }

    /// Calls `__stack_chk_fail` if the function has a guard and the guard has changed.
    pub fn check_guard(&mut self) {
        let Some(slot) = self.guard else { return };
        let (found, secret) = (self.load_word_exactly(slot), self.secret());
        let intact = self.test(Compare::EQ, found, secret);
        let (fail, fine) = (self.new_block(0.001), self.new_block(1.0));
        self.branch(intact, fine, fail, 0.999);
        self.start(fail);
        self.call_library("__stack_chk_fail", &[], ir::TypeId::VOID);
        self.node(Op::Trap, Ty::Void, &[]);
        self.end(Exit::None);
        self.start(fine);
    }
}
