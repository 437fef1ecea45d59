//! A code buffer's labels, and instructions that refer to them.

use std::panic::Location;

use isagen_runtime::generated::Immediate;
use isagen_runtime::{Inst, Value, set_bits};

use super::CodeBuffer;
use super::branch::Event;
use crate::build::{Assembler, Expr, SymbolId};
use crate::error::{Error, Result, fail};
use crate::target::IsaExt;

/// Tells a label's handle from an expression's, which never has this bit.
const LABEL: u32 = 1 << 31;

/// A place in one [`CodeBuffer`], which can be used before it is bound. Other buffers refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(super) u32);

/// What a buffer knows of one label.
pub(super) struct LabelState {
    /// The label's address, from when it is bound. The assembler, once in use, knows better.
    pub address: Option<u64>,
    /// The label's symbol and address in the assembler, from when that is in use.
    pub twin: Option<(SymbolId, Expr)>,
    origin: &'static Location<'static>,
}

impl Label {
    /// The label that `handle` stands for, unless that is an expression's.
    #[inline(always)]
    pub(super) fn of(handle: u32) -> Option<Self> {
        (handle & LABEL != 0).then_some(Self(handle & !LABEL))
    }
}

impl Immediate for Label {
    #[inline(always)]
    fn value(self) -> Value {
        Value::Symbol(self.0 | LABEL)
    }
}

impl Immediate for Expr {
    #[inline(always)]
    fn value(self) -> Value {
        self.into()
    }
}

impl LabelState {
    /// The label's symbol and address in `asm`.
    pub fn twin(&mut self, asm: &mut Assembler<'_>) -> (SymbolId, Expr) {
        *self.twin.get_or_insert_with(|| {
            let symbol = asm.label();
            asm.label_origins.push((symbol, self.origin));
            (symbol, asm.address(symbol, 0))
        })
    }
}

impl<T: ?Sized> CodeBuffer<'_, T> {
    /// A new label. Messages name it by the line of Rust that made it.
    #[inline]
    #[track_caller]
    pub fn label(&mut self) -> Label {
        Label(self.labels.push(LabelState {
            address: None,
            twin: None,
            origin: Location::caller(),
        }))
    }

    /// A new label for the next instruction.
    #[inline]
    #[track_caller]
    pub fn here(&mut self) -> Result<Label> {
        let label = self.label();
        self.bind(label).map(|()| label)
    }

    /// A label for a fixed address outside the code, such as a function's to call. If an instruction
    /// does not reach that far, finishing the code is an error.
    #[track_caller]
    pub fn fixed(&mut self, address: u64) -> Label {
        let label = self.label();
        self.labels.get_mut(label.0).expect("it is new").address = Some(address);
        self.events.push(Event::Fixed(label, address));
        label
    }

    /// Makes `label` the address of the next instruction.
    #[inline]
    pub fn bind(&mut self, label: Label) -> Result<()> {
        let offset = self.plain.len();
        match self.labels.get_mut(label.0) {
            Some(state) if state.address.is_none() && !self.uses_assembler => {
                state.address = Some(self.address.wrapping_add(offset as u64));
                self.events.push(Event::Bound(label, offset as u32));
                Ok(())
            }
            _ => self.bind_in_assembler(label),
        }
    }

    #[inline(never)]
    fn bind_in_assembler(&mut self, label: Label) -> Result<()> {
        let (symbol, _) = self.twin(label)?;
        self.between_packets()?.define(symbol)
    }

    /// The address of `label` as an expression of the buffer's [assembler](Self::assembler), for
    /// data, modifiers and differences. An expression can be an operand too.
    pub fn expr(&mut self, label: Label) -> Result<Expr> {
        Ok(self.twin(label)?.1)
    }

    fn twin(&mut self, label: Label) -> Result<(SymbolId, Expr)> {
        self.assembler();
        match (self.labels.get_mut(label.0), &mut self.asm) {
            (Some(state), Some(asm)) => Ok(state.twin(asm)),
            _ => fail!("this label belongs to another buffer or assembler, or to finished code"),
        }
    }

    /// Puts the assembler's expression in place of each label of `inst`.
    pub(super) fn translate_labels(&mut self, inst: &mut Inst) -> Result<()> {
        for operand in set_bits(inst.symbolic) {
            if let Some(label) = Label::of(inst.values[operand] as u32) {
                inst.set(operand, self.expr(label)?.into());
            }
        }
        Ok(())
    }

    /// The address of `label`, as an operand for [`Inst::set`]. If the label is another buffer's,
    /// pushing that instruction is an error.
    pub fn operand(&mut self, label: Label) -> Value {
        label.value()
    }

    /// The branch `inst` with `label` for its target.
    pub fn aimed(&mut self, inst: impl Into<Inst>, label: Label) -> Result<Inst> {
        let (mut inst, isa) = (inst.into(), &self.machine.isa);
        isa.forms().form_of(&inst).map_err(Error::new)?;
        let mut operands = 0..inst.values().len();
        let Some(target) = operands.find(|&operand| isa.is_target(inst.form, operand)) else {
            fail!("{} has no branch target", isa.info().form_name(inst.form));
        };
        inst.set(target, self.expr(label)?.into());
        Ok(inst)
    }

    /// Appends the branch `inst` with `label` for its target.
    pub fn branch(&mut self, inst: impl Into<Inst>, label: Label) -> Result<()> {
        let inst = self.aimed(inst, label)?;
        self.push(inst)
    }
}
