//! An instruction together with its [`Isa`], which is what most callers hold.

use core::fmt;
use core::ops::{Deref, Range};

use crate::codec::symbols::NoSymbols;
use crate::id::{FormId, Register, SpaceId};
use crate::inst::{Decoded, Inst};
use crate::isa::Isa;
use crate::sink::{Formatted, Sink};
use crate::tables::form::{Access, ClassKind};
use crate::tables::info::{Flow, Memory};
use crate::tables::layout::{LAYOUT_OPERANDS, LayoutValues};
use crate::target::Target;
use crate::text::mismatch::Mismatch;
use crate::text::print::Style;

/// An [`Inst`] or a [`Decoded`], which it derefs to, with the tables that give it meaning.
///
/// An `Inst` displays as source text, and a `Decoded` as a listing shows it. An alias has its own
/// name, text and operands; its other facts are those of the instructions that it means.
pub struct Instruction<'i, T: Target + ?Sized, I = Inst> {
    isa: &'i Isa<'i, T>,
    inner: I,
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The immediate, the enum's code or the number of the [`Register`].
    pub value: i64,
    /// What the operand's class holds, and so how to take `value`.
    pub kind: ClassKind,
    /// Whether the instruction reads or writes the operand.
    pub access: Access,
}

impl Operand {
    /// The operand's register, if its class holds registers.
    #[inline]
    pub fn register(&self) -> Option<Register> {
        (self.kind == ClassKind::Registers).then_some(Register(self.value as u16))
    }
}

/// What [`Isa::bind`] takes: an [`Inst`] or a [`Decoded`]. It is not for other types to implement.
pub trait Operands: Copy {
    /// Tells which of the two this is. The answer is known at compile time.
    #[doc(hidden)]
    fn either(&self) -> Either<'_>;
}

/// An instruction in one of its two representations.
#[derive(Clone, Copy)]
pub enum Either<'a> {
    Values(&'a Inst),
    Bits(&'a Decoded),
}

impl Operands for Inst {
    #[inline(always)]
    fn either(&self) -> Either<'_> {
        Either::Values(self)
    }
}

impl Operands for Decoded {
    #[inline(always)]
    fn either(&self) -> Either<'_> {
        Either::Bits(self)
    }
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// Matches one instruction with no labels in it.
    #[inline]
    #[allow(clippy::result_large_err, reason = "the runtime does not allocate")]
    pub fn parse(&self, line: &str) -> Result<Instruction<'_, T>, Mismatch<'t>> {
        let (line, mut inst) = (line.as_bytes(), Inst::default());
        match self.match_into(SpaceId::MAIN, line, &mut NoSymbols, &mut inst) {
            true => Ok(self.bind(inst)),
            false => Err(self.mismatch(SpaceId::MAIN, line, &mut NoSymbols)),
        }
    }

    /// An [`Inst`] or a [`Decoded`] of this target, ready to print and to ask about.
    ///
    /// # Panics
    /// If `inner` is an `Inst` of another target.
    #[inline]
    #[track_caller]
    pub fn bind<I: Operands>(&self, inner: I) -> Instruction<'_, T, I> {
        if let Either::Values(inst) = inner.either() {
            self.assert_own(inst.stamp);
        }
        Instruction { isa: self, inner }
    }
}

impl<'i, T: Target + ?Sized, I: Operands> Instruction<'i, T, I> {
    #[inline(always)]
    fn form_id(&self) -> FormId {
        match self.inner.either() {
            Either::Values(inst) => inst.form,
            Either::Bits(decoded) => decoded.form,
        }
    }

    /// Gives `read` the operand values, and the address that branch targets count from.
    #[inline(always)]
    fn with_inst<R>(&self, read: impl FnOnce(&Inst, u64) -> R) -> R {
        match self.inner.either() {
            Either::Values(inst) => read(inst, 0),
            Either::Bits(decoded) => {
                let mut inst = Inst::default();
                self.isa.read_into(decoded, &mut inst);
                read(&inst, decoded.context.address)
            }
        }
    }

    /// The target and CPU that the instruction belongs to.
    #[inline]
    pub const fn isa(&self) -> &'i Isa<'i, T> {
        self.isa
    }

    /// The instruction's form, as a variant of the derive's enum.
    #[inline]
    pub fn opcode(&self) -> T::Opcode
    where
        T: Sized,
    {
        T::opcode(self.form_id())
    }

    /// The name of the instruction's form in the description.
    pub fn name(&self) -> &'i str {
        self.isa.info().form_name(self.form_id())
    }

    /// The instruction's form and operand values.
    #[inline]
    pub fn to_inst(&self) -> Inst {
        self.with_inst(|inst, _| *inst)
    }

    /// The long form of a compressed instruction or of a sub-word: `addi a0, a0, 1` for
    /// `c.addi a0, 1`. Any other instruction gives itself.
    pub fn long(&self) -> Instruction<'i, T> {
        let inner = self.with_inst(|inst, _| self.isa.longer(inst).unwrap_or(*inst));
        Instruction {
            isa: self.isa,
            inner,
        }
    }

    /// The operands, in the order of the form's template.
    #[inline(always)]
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> {
        let by_layout = match self.inner.either() {
            Either::Values(_) => None,
            Either::Bits(decoded) => self.isa.operands_by_layout(decoded),
        };
        let count =
            by_layout.map_or_else(|| self.isa.forms().form(self.form_id()).count, |it| it.1);
        OperandIter {
            of: self,
            left: 0..count.into(),
            by_layout: by_layout.map(|it| it.0),
        }
    }

    /// The value of the operand with this index, which the form must have.
    #[inline(always)]
    pub fn operand(&self, index: usize) -> i64 {
        let (forms, cpu) = (self.isa.forms(), self.isa.cpu());
        match self.inner.either() {
            Either::Values(inst) => inst.values()[index],
            Either::Bits(it) => forms.operand(cpu, it, index, forms.field(it.form, index)),
        }
    }

    /// The registers that the instruction reads, without constant ones.
    pub fn reads(&self) -> impl Iterator<Item = Register> {
        self.isa.reads(self.to_inst())
    }

    /// The registers that the instruction writes, without constant ones.
    pub fn writes(&self) -> impl Iterator<Item = Register> {
        self.isa.writes(self.to_inst())
    }

    /// Where execution goes after the instruction.
    pub fn flow(&self) -> Flow {
        self.with_inst(|inst, _| self.isa.flow(inst))
    }

    /// What the instruction does to memory.
    pub fn memory(&self) -> Memory {
        self.with_inst(|inst, _| self.isa.memory(inst))
    }

    /// The address that the instruction branches to, if an operand gives one.
    pub fn target(&self) -> Option<u64> {
        self.with_inst(|inst, address| self.isa.branch_target(inst, address))
    }

    /// Prints the instruction. Into a `Vec<u8>`, this is faster than `Display`.
    #[inline(always)]
    pub fn print(&self, style: Style, sink: &mut impl Sink) {
        if let (Style::Listing, Either::Bits(decoded)) = (style, self.inner.either()) {
            if self.isa.print_by_layout(decoded, sink) {
                return;
            } else if let Some((form, values)) = self.isa.listed_by_layout(decoded) {
                let address = decoded.context.address;
                return self.isa.print_values(form, &values, address, sink);
            }
        }
        { *self }.print_in_full(style, sink);
    }

    #[inline(never)]
    fn print_in_full(&self, style: Style, sink: &mut impl Sink) {
        let (isa, values) = (self.isa, &mut Default::default());
        if let (Style::Listing, Either::Bits(decoded)) = (style, self.inner.either())
            && decoded.context.prefix.is_none()
            && let Some(form) =
                (isa.target()).list_compiled(isa.cpu(), decoded.form, decoded.bits as u32, values)
        {
            return isa.print_values(form, values, decoded.context.address, sink);
        }
        self.with_inst(|inst, address| self.isa.print(inst, address, style, sink));
    }
}

struct OperandIter<'a, 'i, T: Target + ?Sized, I> {
    of: &'a Instruction<'i, T, I>,
    left: Range<usize>,
    by_layout: Option<LayoutValues>,
}

impl<T: Target + ?Sized, I: Operands> OperandIter<'_, '_, T, I> {
    /// Nothing here can panic, so a caller that wants only the value pays for no look-up.
    #[inline(always)]
    fn described(&self, operand: usize, value: i64) -> Operand {
        let forms = self.of.isa.forms();
        let form = forms.forms.get(self.of.form_id().index());
        let id = form.and_then(|form| forms.operands.get(form.operand_run().0 as usize + operand));
        let field = id.and_then(|&id| forms.fields.get(u32::from_le_bytes(id) as usize));
        Operand {
            value,
            kind: field.map_or(ClassKind::Integer, |field| field.kind),
            access: field.map_or(Access::In, |field| field.access),
        }
    }
}

impl<T: Target + ?Sized, I: Operands> Iterator for OperandIter<'_, '_, T, I> {
    type Item = Operand;

    #[inline(always)]
    fn next(&mut self) -> Option<Operand> {
        let operand = self.left.next()?;
        let value = match &self.by_layout {
            Some(values) => values[operand.min(LAYOUT_OPERANDS - 1)],
            None => self.of.operand(operand),
        };
        Some(self.described(operand, value))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }

    /// A fixed number of steps lets a short `step` run with no branch on the count.
    #[inline(always)]
    fn fold<B, F: FnMut(B, Operand) -> B>(self, mut state: B, mut step: F) -> B {
        if let (Some(values), 0) = (self.by_layout, self.left.start) {
            for (operand, value) in values.into_iter().enumerate() {
                if operand < self.left.end {
                    state = step(state, self.described(operand, value));
                }
            }
            return state;
        }
        for operand in self {
            state = step(state, operand);
        }
        state
    }
}

impl<T: Target + ?Sized, I: Operands> ExactSizeIterator for OperandIter<'_, '_, T, I> {}

/// What the derive's accessors are made of.
#[doc(hidden)]
impl<T: Target + ?Sized> Instruction<'_, T, Decoded> {
    #[inline(always)]
    pub fn with_form(&self, form: u16) -> Option<&Self> {
        (self.inner.form.0 == form).then_some(self)
    }
}

impl<T: Target + ?Sized, I: Copy> Clone for Instruction<'_, T, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Target + ?Sized, I: Copy> Copy for Instruction<'_, T, I> {}

impl<T: Target + ?Sized, I> Deref for Instruction<'_, T, I> {
    type Target = I;

    #[inline]
    fn deref(&self) -> &I {
        &self.inner
    }
}

impl<T: Target + ?Sized, I: Operands> fmt::Display for Instruction<'_, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = match self.inner.either() {
            Either::Values(_) => Style::Source,
            Either::Bits(_) => Style::Listing,
        };
        let mut sink = Formatted(f, Ok(()));
        self.print(style, &mut sink);
        sink.1
    }
}

impl<T: Target + ?Sized, I: Operands> fmt::Debug for Instruction<'_, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{self}`", self.name())
    }
}
