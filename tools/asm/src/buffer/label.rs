//! A code buffer's labels, and instructions that refer to them.

use std::panic::Location;

use isagen_runtime::{Immediate, Inst, Value};

use super::CodeBuffer;
use crate::build::{Expr, SymbolId};
use crate::error::{Error, Result, fail};
use crate::target::IsaExt;

/// A place in one [`CodeBuffer`], which can be used before it is bound. Other buffers refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub(super) symbol: SymbolId,
    address: Expr,
}

/// The label's address.
impl From<Label> for Expr {
    fn from(label: Label) -> Self {
        label.address
    }
}

impl Immediate for Label {
    #[inline(always)]
    fn value(self) -> Value {
        self.address.into()
    }
}

impl Immediate for Expr {
    #[inline(always)]
    fn value(self) -> Value {
        self.into()
    }
}

impl<T: ?Sized> CodeBuffer<'_, T> {
    /// A new label. Messages name it by the line of Rust that made it.
    #[track_caller]
    pub fn label(&mut self) -> Label {
        let (caller, asm) = (Location::caller(), self.assembler());
        let symbol = asm.label();
        asm.label_origins.push((symbol, caller));
        let address = asm.address(symbol, 0);
        Label { symbol, address }
    }

    /// A new label for the next instruction.
    #[track_caller]
    pub fn here(&mut self) -> Result<Label> {
        let label = self.label();
        self.bind(label).map(|()| label)
    }

    /// A label for a fixed address outside the code, such as a function's to call. If an instruction
    /// does not reach that far, finishing the code is an error.
    #[track_caller]
    pub fn fixed(&mut self, address: u64) -> Label {
        let (label, asm) = (self.label(), self.assembler());
        let address = asm.constant(address as i64);
        let assigned = asm.assign(label.symbol, address);
        assigned.expect("both are new, and this assembler's");
        label
    }

    /// Makes `label` the address of the next instruction.
    pub fn bind(&mut self, label: Label) -> Result<()> {
        self.between_packets()?.define(label.symbol)
    }

    /// The address of `label`, as an operand for [`Inst::set`]. If the label is another buffer's,
    /// pushing that instruction is an error.
    pub fn operand(&mut self, label: Label) -> Value {
        label.value()
    }

    /// The branch `inst` with `label` for its target.
    pub fn aimed(&mut self, inst: impl Into<Inst>, label: Label) -> Result<Inst> {
        let (mut inst, asm) = (inst.into(), self.assembler());
        let isa = asm.isa();
        isa.forms().form_of(&inst).map_err(Error::new)?;
        asm.check_symbol(label.symbol)?;
        let mut operands = 0..inst.values().len();
        let Some(target) = operands.find(|&operand| isa.is_target(inst.form, operand)) else {
            fail!("{} has no branch target", isa.info().form_name(inst.form));
        };
        inst.set(target, label.value());
        Ok(inst)
    }

    /// Appends the branch `inst` with `label` for its target.
    pub fn branch(&mut self, inst: impl Into<Inst>, label: Label) -> Result<()> {
        let inst = self.aimed(inst, label)?;
        self.push(inst)
    }
}
