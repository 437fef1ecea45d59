//! Whether a value is known here or only to a linker, and which relocation leaves it to one.

use isagen_runtime::ModifierId;
use isagen_runtime::tables::form::{ClassKind, Field};
use isagen_runtime::tables::object::{RelocationRow, Site, modifier_bit};
use isagen_runtime::tables::program::extend;

use crate::build::{
    Assembler, Definition, Expr, Fixup, FixupKind, Layout, Operand, SectionId, Sum, SymbolId,
};
use crate::error::{Error, Result};
use crate::object::{Binding, SymbolKind};
use crate::target::IsaExt;

/// Whether a branch reaches its target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The distance fits the operand.
    InRange,
    /// A linker can make the branch reach.
    Linked,
    /// The distance does not fit the operand.
    OutOfRange,
    /// Only a linker will know.
    Unknown,
}

impl<'t> Assembler<'t> {
    /// The value of `expr`, which has to be a number once everything is laid out.
    pub(crate) fn final_number(&self, expr: Expr, layout: &Layout) -> Result<i64> {
        let sum = self.evaluate(expr, Some(layout))?;
        if sum.number().is_none() && (self.base.is_none() || sum.modifier.is_some()) {
            let mut symbols = [sum.plus, sum.minus].into_iter().flatten();
            let missing = symbols.find(|&it| self.symbols[it].definition == Definition::Undefined);
            let unknown = || Error::new("this is not a number, nor a distance within one section");
            return Err(missing.map_or_else(unknown, |symbol| self.undefined(symbol)));
        }
        self.absolute(&sum, layout)
    }

    /// The address of a sum's symbol plus its constant, if no linker can move that away from the
    /// section `from`. If `replaceable`, a linker may put another file's symbol for a global one.
    #[inline(always)]
    pub(crate) fn near(
        &self,
        sum: &Sum,
        from: SectionId,
        replaceable: bool,
        layout: &Layout,
    ) -> Option<u64> {
        let (Some(id), None) = (sum.plus, sum.minus) else {
            // Only raw output knows how far a constant address is.
            return (sum.minus.is_none() && self.base.is_some()).then_some(sum.constant as u64);
        };
        let (symbol, (section, offset)) = (&self.symbols[id], self.locate(id, layout)?);
        let own = symbol.binding == Binding::Local && symbol.kind != SymbolKind::IndirectFunction;
        let address = layout.address(section).wrapping_add(offset);
        let address = address.wrapping_add_signed(sum.constant);
        (self.base.is_some() || section == from && (own || !replaceable)).then_some(address)
    }

    /// Whether it is known here what `field` counts from, in `section`. If that is an aligned
    /// address, the section has to be aligned as much.
    #[inline]
    pub(crate) fn knows_origin(&self, section: SectionId, field: &Field) -> bool {
        let align = self.isa.forms().class(field).align;
        align == 0 || self.base.is_some() || self.sections[section.index()].align >> align != 0
    }

    /// Aligns each section as much as its operands need that count from an aligned address and have
    /// no relocation.
    pub(super) fn align_for_operands(&mut self) {
        let forms = self.isa.forms();
        if self.base.is_some() || forms.classes.iter().all(|it| it.align == 0) {
            return;
        }
        for index in 0..self.sections.len() {
            let needs = self.sections[index]
                .fixups
                .iter()
                .filter_map(|fixup| match fixup.kind {
                    FixupKind::Operand(it) => {
                        let align = forms.class(forms.field(it.form, it.operand.into())).align;
                        let is_needed =
                            align != 0 && self.choose_row(&it, &Sum::default()).is_none();
                        is_needed.then_some(1 << align)
                    }
                    _ => None,
                });
            self.sections[index].align = needs.fold(self.sections[index].align, Ord::max);
        }
    }

    /// Whether `symbol` is a function on a target that sets the low bit of those in data.
    #[inline]
    pub(crate) fn is_marked_function(&self, symbol: Option<SymbolId>) -> bool {
        let is_function = |it: SymbolId| self.symbols[it].kind == SymbolKind::Function;
        self.isa.objects().function_bit && symbol.is_some_and(is_function)
    }

    /// Refuses to leave to a linker a symbol that has a register's name and was never declared.
    /// More likely than not, the register was meant.
    pub(crate) fn check_register_name(&self, sum: &Sum) -> Result<()> {
        let is_checked = sum.modifier.is_none() && !self.isa.objects().symbols_like_registers;
        let symbol = sum
            .plus
            .filter(|&it| is_checked && self.symbols[it].binding == Binding::Local);
        symbol
            .and_then(|it| self.misplaced_register(it))
            .map_or(Ok(()), Err)
    }

    /// `to - from`, in the width of the CPU's addresses.
    #[inline]
    pub(crate) fn distance(&self, from: u64, to: u64) -> i64 {
        let width = 64 - self.isa.cpu().wrap_address(u64::MAX).leading_zeros();
        extend(to.wrapping_sub(from) as i64, width, true)
    }

    /// [`Self::distance`] for `field`. Addresses wrap, so of the distances that lead to `to`, it is the
    /// nearest to the field's bias. A field that counts pages takes the distance between their starts.
    #[inline]
    pub(crate) fn distance_for(&self, field: &Field, mut from: u64, mut to: u64) -> i64 {
        if field.kind == ClassKind::Relative {
            [from, to] = [from, to].map(|it| self.isa.forms().class(field).origin(it, 0));
        }
        (self.distance(from.wrapping_add_signed(field.bias), to)).wrapping_add(field.bias)
    }

    /// Whether the branch of `fixup`, in `section`, reaches its target in `layout`.
    #[inline]
    pub(crate) fn reach(
        &self,
        section: SectionId,
        fixup: &Fixup,
        operand: &Operand,
        layout: &Layout,
    ) -> Reach {
        // A wrong expression is reported when its fixup is decided.
        let Ok(sum) = self.evaluate(fixup.expr, Some(layout)) else {
            return Reach::InRange;
        };
        let start = layout.offset(section.at(fixup.start)) + u64::from(operand.origin);
        let origin = self.address_in(section, start, layout);
        let field = self.isa.forms().field(operand.form, operand.operand.into());
        let replaceable = !self.isa.objects().relocations.is_empty();
        let linked = || match self.operand_row(operand, &sum) {
            Some(row) if row.far => Reach::Linked,
            _ => Reach::Unknown,
        };
        let number = self.operand_number(field.kind, fixup.expr, &sum);
        let target = self.near(&sum, section, replaceable, layout);
        let value = match (number, target.filter(|_| self.knows_origin(section, field))) {
            (Some(number), _) => number,
            (_, Some(_)) if sum.modifier.is_some() && self.base.is_none() => return linked(),
            (_, Some(target)) if field.kind == ClassKind::Address => target as i64,
            (_, Some(target)) => self.distance_for(field, origin, target),
            (None, None) => return linked(),
        };
        match self.isa.forms().code(self.isa.cpu(), field, value, origin) {
            Ok(_) => Reach::InRange,
            Err(_) => Reach::OutOfRange,
        }
    }

    /// The relocation for data of `width` bytes.
    pub(crate) fn data_row(
        &self,
        site: Site,
        width: u8,
        sum: &Sum,
        relative: bool,
    ) -> Option<&'t RelocationRow> {
        self.rows(site, width.into(), sum)
            .find(|row| sum.modifier.is_some() || row.relative == relative)
    }

    /// The relocations for `sum` at this `site` that have this `width`: bytes of data, or bits.
    #[inline]
    pub(crate) fn rows(
        &self,
        site: Site,
        width: u32,
        sum: &Sum,
    ) -> impl Iterator<Item = &'t RelocationRow> + use<'t> {
        let (modifier, outer) = (modifier_bit(sum.modifier), sum.formula);
        let width = 1u64.unbounded_shl(width.wrapping_sub(1));
        self.isa.objects().relocations.iter().filter(move |row| {
            row.modifiers & modifier != 0
                && row.site == site
                && (row.within.is_none() || row.within == outer)
                && (row.widths == u64::MAX || row.widths & width != 0)
        })
    }

    /// The relocation that puts `sum` in `operand`.
    #[inline]
    pub(crate) fn operand_row(&self, operand: &Operand, sum: &Sum) -> Option<&'t RelocationRow> {
        let row = self.choose_row(operand, sum);
        match sum.formula {
            Some(outer) if sum.modifier != Some(outer) => {
                row.filter(|row| row.within.is_some() || self.agrees(operand, outer, row))
            }
            _ => row,
        }
    }

    /// Whether a modifier around the one that chose `row` says what `row` does: it has a relocation
    /// of the same sort for this operand, as `HI` does in `HI(x@GOT)` for the high half.
    #[cold]
    fn agrees(&self, operand: &Operand, outer: ModifierId, row: &RelocationRow) -> bool {
        let alone = Sum {
            modifier: Some(outer),
            ..Sum::default()
        };
        let mut rows = self.isa.objects().relocations.iter();
        match self.choose_row(operand, &alone) {
            Some(own) => (own.relative, own.covers) == (row.relative, row.covers),
            None => rows.all(|it| it.modifiers & modifier_bit(Some(outer)) == 0),
        }
    }

    fn choose_row(&self, operand: &Operand, sum: &Sum) -> Option<&'t RelocationRow> {
        let forms = self.isa.forms();
        let field = forms.field(operand.form, operand.operand.into());
        let (class, pool) = (forms.class(field), self.isa.objects().forms);
        let is_target = matches!(field.kind, ClassKind::Relative | ClassKind::Address);
        let mask = forms.place(field, u64::MAX);
        self.rows(operand.site, mask.count_ones(), sum).find(|row| {
            // An address within a region is absolute, though it is a branch's target.
            let is_region =
                field.kind == ClassKind::Address && class.align != 0 && row.forms.1 != 0;
            (row.relative == is_target || row.relative && sum.modifier.is_some() || is_region)
                && row.scale.is_none_or(|scale| scale == class.scale)
                && row.signed.is_none_or(|signed| signed == (field.sign != 0))
                && (row.bits == 0 || row.bits == mask)
                && (row.forms.1 == 0 || row.forms.of(pool).contains(&operand.form))
        })
    }
}
