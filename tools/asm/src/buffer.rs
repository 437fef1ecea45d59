//! A code buffer with labels, for JITs.

use isagen_runtime::{Inst, Value};

use crate::build::{Assembler, SymbolId};
use crate::error::{Error, Result, fail};
use crate::target::{IsaExt, Machine};

/// A place in one [`CodeBuffer`], which can be used before it is bound. Other buffers refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(SymbolId);

/// Instructions for one address, with branches that take the shortest form that reaches.
pub struct CodeBuffer<'t> {
    asm: Assembler<'t>,
}

/// What a [`CodeBuffer`] made.
#[derive(Clone, Debug)]
pub struct Finished {
    /// The code.
    pub bytes: Vec<u8>,
    addresses: Vec<(SymbolId, u64)>,
}

impl Finished {
    /// The address that `label` was bound to in this code.
    pub fn address(&self, Label(symbol): Label) -> Option<u64> {
        let found = self.addresses.binary_search_by_key(&symbol.0, |it| it.0.0);
        found.ok().map(|index| self.addresses[index].1)
    }
}

impl<'t> CodeBuffer<'t> {
    /// An empty buffer for code that will run at `address`.
    pub fn new(machine: impl Into<Machine<'t>>, address: u64) -> Self {
        let asm = Assembler::at(machine, address);
        Self { asm }
    }

    /// A new label.
    pub fn label(&mut self) -> Label {
        Label(self.asm.label())
    }

    /// Makes `label` the address of the next instruction.
    pub fn bind(&mut self, label: Label) -> Result<()> {
        self.asm.define(label.0)
    }

    /// Appends an instruction or an alias; on a target with packets, as a packet of one.
    pub fn push(&mut self, inst: impl Into<Inst>) -> Result<()> {
        self.asm.instruction(&inst.into())
    }

    /// Appends a packet.
    pub fn push_packet(&mut self, insts: &[Inst]) -> Result<()> {
        self.asm.packet(insts)
    }

    /// The address of `label`, as an operand for [`Inst::set`]. If the label is another buffer's,
    /// pushing that instruction is an error.
    pub fn operand(&mut self, label: Label) -> Value {
        self.asm.address(label.0, 0).into()
    }

    /// The branch `inst` with `label` for its target.
    pub fn aimed(&mut self, inst: impl Into<Inst>, label: Label) -> Result<Inst> {
        let (mut inst, isa) = (inst.into(), self.asm.isa());
        isa.forms().form_of(&inst).map_err(Error::new)?;
        self.asm.check_symbol(label.0)?;
        let mut operands = 0..inst.values().len();
        let Some(target) = operands.find(|&operand| isa.is_target(inst.form, operand)) else {
            fail!("{} has no branch target", isa.info().form_name(inst.form));
        };
        inst.set(target, self.operand(label));
        Ok(inst)
    }

    /// Appends the branch `inst` with `label` for its target.
    pub fn branch(&mut self, inst: impl Into<Inst>, label: Label) -> Result<()> {
        let inst = self.aimed(inst, label)?;
        self.push(inst)
    }

    /// The assembler behind the buffer, for data, alignment and expressions.
    pub fn assembler(&mut self) -> &mut Assembler<'t> {
        &mut self.asm
    }

    /// Lays the code out. It is an error if a label was used but never bound.
    pub fn finish(mut self) -> Result<Finished> {
        let layout = self.asm.complete()?;
        let address = |symbol| {
            let (section, offset) = self.asm.locate(symbol, &layout)?;
            Some((symbol, layout.address(section).wrapping_add(offset)))
        };
        let addresses = self.asm.symbols.ids().filter_map(address).collect();
        Ok(Finished {
            bytes: self.asm.resolve(&layout)?.into_image(),
            addresses,
        })
    }
}
