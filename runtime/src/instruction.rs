//! An instruction together with its [`Isa`], which is what most callers hold.

use core::fmt;
use core::ops::{Deref, Range};

use crate::codec::symbols::NoSymbols;
use crate::id::{FormId, Register, SpaceId};
use crate::inst::{Decoded, Inst};
use crate::isa::Isa;
use crate::sink::{Formatted, Sink};
use crate::tables::form::{Access, ClassKind, Field, Segment, halves};
use crate::tables::info::{Flow, Memory};
use crate::tables::layout::{LAYOUT_OPERANDS, LayoutValues};
use crate::target::{Opcodes, Target};
use crate::text::mismatch::Mismatch;
use crate::text::print::Style;

/// An [`Inst`] or a [`Decoded`], which it derefs to, with the tables that give it meaning.
///
/// An `Inst` displays as source text, and a `Decoded` as a listing shows it. An alias has its own
/// name, text and operands, and the other facts of the instructions that it means.
pub struct Instruction<'i, T: Target + ?Sized, I = Inst> {
    isa: &'i Isa<'i, T>,
    inner: I,
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// Its number, code or [`Register`].
    pub value: i64,
    /// Which of those it is.
    pub kind: ClassKind,
    /// Whether it is read or written.
    pub access: Access,
}

impl Operand {
    /// The register, if it is one.
    #[inline]
    pub fn register(&self) -> Option<Register> {
        (self.kind == ClassKind::Registers).then_some(Register(self.value as u16))
    }
}

/// What [`Inst`] and [`Decoded`] have in common.
#[doc(hidden)]
pub trait Operands: Copy {
    /// The text that it displays as.
    const STYLE: Style;

    /// Its form.
    fn form(&self) -> FormId;

    /// Its [`Inst::stamp`].
    #[inline]
    fn stamp(&self) -> u32 {
        0
    }

    /// The address that its branch targets count from.
    fn base(&self) -> u64;

    /// The value of the operand with this index and row.
    fn value<T: Target + ?Sized>(&self, isa: &Isa<'_, T>, operand: usize, field: &Field) -> i64;

    /// The operands and their count, if a layout reads them all at once.
    #[inline]
    fn by_layout<T: Target + ?Sized>(&self, _: &Isa<'_, T>) -> Option<(LayoutValues, u8)> {
        None
    }

    /// The form that a listing shows and its operands, if a layout gives them.
    #[inline]
    fn listed_by_layout<T: Target + ?Sized>(
        &self,
        _: &Isa<'_, T>,
    ) -> Option<(FormId, LayoutValues)> {
        None
    }

    /// Gives `read` all its operands.
    fn with_inst<T: Target + ?Sized, R>(
        &self,
        isa: &Isa<'_, T>,
        read: impl FnOnce(&Inst) -> R,
    ) -> R;
}

impl Operands for Inst {
    const STYLE: Style = Style::Source;

    #[inline]
    fn form(&self) -> FormId {
        self.form
    }

    #[inline]
    fn stamp(&self) -> u32 {
        self.stamp
    }

    #[inline]
    fn base(&self) -> u64 {
        0
    }

    #[inline]
    fn value<T: Target + ?Sized>(&self, _: &Isa<'_, T>, operand: usize, _: &Field) -> i64 {
        self.values[operand]
    }

    #[inline]
    fn with_inst<T: Target + ?Sized, R>(&self, _: &Isa<'_, T>, read: impl FnOnce(&Inst) -> R) -> R {
        read(self)
    }
}

impl Operands for Decoded {
    const STYLE: Style = Style::Listing;

    #[inline]
    fn form(&self) -> FormId {
        self.form
    }

    #[inline]
    fn base(&self) -> u64 {
        self.context.address
    }

    #[inline(always)]
    fn value<T: Target + ?Sized>(&self, isa: &Isa<'_, T>, operand: usize, field: &Field) -> i64 {
        isa.forms().operand(isa.cpu(), self, operand, field)
    }

    #[inline(always)]
    fn by_layout<T: Target + ?Sized>(&self, isa: &Isa<'_, T>) -> Option<(LayoutValues, u8)> {
        isa.operands_by_layout(self)
    }

    #[inline(always)]
    fn listed_by_layout<T: Target + ?Sized>(
        &self,
        isa: &Isa<'_, T>,
    ) -> Option<(FormId, LayoutValues)> {
        isa.listed_by_layout(self)
    }

    #[inline(always)]
    fn with_inst<T: Target + ?Sized, R>(
        &self,
        isa: &Isa<'_, T>,
        read: impl FnOnce(&Inst) -> R,
    ) -> R {
        let mut inst = Inst::default();
        isa.read_into(self, &mut inst);
        read(&inst)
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
    /// If it is an `Inst` of another target.
    #[inline]
    #[track_caller]
    pub fn bind<I: Operands>(&self, inner: I) -> Instruction<'_, T, I> {
        self.assert_own(inner.stamp());
        Instruction { isa: self, inner }
    }
}

impl<'i, T: Target + ?Sized, I: Operands> Instruction<'i, T, I> {
    /// The target and CPU that it belongs to.
    #[inline]
    pub const fn isa(&self) -> &'i Isa<'i, T> {
        self.isa
    }

    /// Its form, as a variant of the derive's enum.
    #[inline]
    pub fn opcode(&self) -> T::Opcode
    where
        T: Opcodes,
    {
        T::opcode(self.inner.form())
    }

    /// The name of its form.
    pub fn name(&self) -> &'i str {
        self.isa.info().form_name(self.inner.form())
    }

    /// Its form and operand values.
    #[inline]
    pub fn to_inst(&self) -> Inst {
        self.inner.with_inst(self.isa, |inst| *inst)
    }

    /// Its operands, in the order of its template.
    #[inline(always)]
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> {
        let by_layout = self.inner.by_layout(self.isa);
        let count =
            by_layout.map_or_else(|| self.isa.forms().form(self.inner.form()).count, |it| it.1);
        OperandIter {
            of: self,
            left: 0..count.into(),
            by_layout: by_layout.map(|it| it.0),
        }
    }

    /// The value of the operand with this index.
    #[inline(always)]
    pub fn operand(&self, index: usize) -> i64 {
        self.inner.value(
            self.isa,
            index,
            self.isa.forms().field(self.inner.form(), index),
        )
    }

    /// The registers that it reads.
    pub fn reads(&self) -> impl Iterator<Item = Register> {
        self.isa.reads(self.to_inst())
    }

    /// The registers that it writes.
    pub fn writes(&self) -> impl Iterator<Item = Register> {
        self.isa.writes(self.to_inst())
    }

    /// Where execution goes after it.
    pub fn flow(&self) -> Flow {
        self.inner.with_inst(self.isa, |inst| self.isa.flow(inst))
    }

    /// What it does to memory.
    pub fn memory(&self) -> Memory {
        self.inner.with_inst(self.isa, |inst| self.isa.memory(inst))
    }

    /// The address that it branches to, if an operand gives one.
    pub fn target(&self) -> Option<u64> {
        self.inner.with_inst(self.isa, |inst| {
            self.isa.branch_target(inst, self.inner.base())
        })
    }

    /// Prints it. Into a `Vec<u8>`, this is faster than `Display`.
    #[inline(always)]
    pub fn print(&self, style: Style, sink: &mut impl Sink) {
        if style == Style::Listing
            && let Some((form, values)) = self.inner.listed_by_layout(self.isa)
        {
            return self.isa.print_values(form, values, self.inner.base(), sink);
        }
        { *self }.print_in_full(style, sink);
    }

    #[inline(never)]
    fn print_in_full(&self, style: Style, sink: &mut impl Sink) {
        self.inner.with_inst(self.isa, |inst| {
            self.isa.print(inst, self.inner.base(), style, sink)
        });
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
        let form = forms.forms.get(self.of.inner.form().index());
        let id = form.and_then(|form| forms.operands.get(form.operands as usize + operand));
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
            Some(values) => values[operand % LAYOUT_OPERANDS],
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

    #[inline(always)]
    pub fn take(&self, high: bool, rotate: u8, mask: u64) -> i64 {
        Segment { mask, rotate, high }.take(&halves(self.inner.bits)) as i64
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
        Formatted::write(f, |sink| self.print(I::STYLE, sink))
    }
}

impl<T: Target + ?Sized, I: Operands> fmt::Debug for Instruction<'_, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{self}`", self.name())
    }
}
