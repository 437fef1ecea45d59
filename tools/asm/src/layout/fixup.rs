//! Decides each fixup: its value is put in, or it becomes a relocation.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::object::{RelocationRow, Site};
use isagen_runtime::tables::program::Program;
use isagen_runtime::{Context, Decoded};

use super::addend::{Bits, Holder};
use crate::build::{
    Assembler, Definition, Fixup, FixupKind, Layout, Operand, SectionId, Sum, SymbolId, read_word,
};
use crate::error::{Error, Errors, Location, Result, fail};
use crate::object::Binding;
use crate::target::IsaExt;

/// A relocation, before the symbol table is made.
pub(crate) struct PendingRelocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: Option<SymbolId>,
    pub addend: i64,
    /// Whether the relocation has to name the symbol, and not its section and an offset.
    pub needs_symbol: bool,
    /// Whether the symbol is thread-local.
    pub tls: bool,
    /// Whether the relocation reaches only small data.
    pub small_data: bool,
    /// Where the addend goes, on a target that keeps it in the place that is changed.
    pub holder: Option<Box<Holder>>,
}

/// How a relative fixup such as `%pcrel_hi` was resolved, for a paired one such as `%pcrel_lo`.
#[derive(Clone, Copy)]
enum PairStart {
    /// The value is known, and is this distance.
    Distance(i64),
    /// The value is left to the linker.
    Relocated,
    /// The relocation also changes the paired instruction. Until that one is found, this holds the
    /// location for the error.
    Covers(Option<Location>),
}

/// Resolves the fixups of one section.
pub(crate) struct FixupResolver<'a, 't> {
    asm: &'a Assembler<'t>,
    layout: &'a Layout,
    section: SectionId,
    data: &'a mut [u8],
    requests: Vec<PendingRelocation>,
    pairs: &'a mut Pairs<'t>,
    /// The fixup that is being decided, on a target that keeps addends in place.
    fixup: Option<Fixup>,
}

/// The fixups of one section that come in pairs, such as `%pcrel_hi` and `%pcrel_lo`.
#[derive(Default)]
pub(crate) struct Pairs<'t> {
    /// The relative fixups that a paired one may refer to, each with its offset.
    starts: Vec<(u64, PairStart)>,
    /// The paired fixups, which are resolved after all the others.
    ends: Vec<(Fixup, Sum, &'t RelocationRow)>,
}

impl<'t> Assembler<'t> {
    /// Fills in what is known of `fixups` in `data`, and gives the rest as relocations by offset.
    pub(crate) fn fix(
        &self,
        (section, data): (SectionId, &mut [u8]),
        fixups: &[Fixup],
        layout: &Layout,
        pairs: &mut Pairs<'t>,
        errors: &mut Errors,
    ) -> Result<Vec<PendingRelocation>> {
        pairs.starts.clear();
        pairs.ends.clear();
        let mut resolver = FixupResolver {
            asm: self,
            layout,
            section,
            data,
            requests: Vec::new(),
            pairs,
            fixup: None,
        };
        let holds_addends = self.isa.objects().addends_in_place;
        for fixup in fixups {
            resolver.fixup = holds_addends.then_some(*fixup);
            errors.note(resolver.fixup(fixup), fixup.location)?;
        }
        resolver
            .pairs
            .starts
            .sort_unstable_by_key(|pair_start| pair_start.0);
        for index in 0..resolver.pairs.ends.len() {
            let (fixup, sum, row) = resolver.pairs.ends[index];
            resolver.fixup = holds_addends.then_some(fixup);
            errors.note(resolver.pair(&fixup, &sum, row), fixup.location)?;
        }
        for (_, pair_start) in &resolver.pairs.starts {
            if let PairStart::Covers(Some(location)) = *pair_start {
                let message = "a linker would also change the next instruction for this modifier";
                errors.add(Error::new(message).at(location))?;
            }
        }
        resolver.requests.sort_by_key(|request| request.offset);
        Ok(resolver.requests)
    }
}

impl<'t> FixupResolver<'_, 't> {
    /// The offset in the finished section of what `fixup` is in.
    fn start(&self, fixup: &Fixup) -> u64 {
        self.layout.offset(self.section.at(fixup.start))
    }

    fn address(&self, offset: u64) -> u64 {
        self.asm.address_in(self.section, offset, self.layout)
    }

    #[inline]
    fn fixup(&mut self, fixup: &Fixup) -> Result<()> {
        if let FixupKind::Dropped = fixup.kind {
            return Ok(());
        }
        let sum = self.asm.evaluate_for_linker(fixup.expr, self.layout)?;
        let start = self.start(fixup);
        match fixup.kind {
            FixupKind::Data(width) => self.data(start, width, false, &sum),
            FixupKind::RelativeData(width) => self.data(start, width, true, &sum),
            FixupKind::Operand(operand) => self.operand(fixup, start, &operand, &sum),
            FixupKind::Marker => self.marker(start, &sum),
            FixupKind::Stated { kind, offset }
                if self.asm.base.is_none() && sum.minus.is_none() && sum.modifier.is_none() =>
            {
                let mut rows = self.asm.isa.objects().relocations.iter();
                let row = rows.find(|row| row.number == kind);
                self.push(start + u64::from(offset), (kind, row), &sum, true)
            }
            FixupKind::Stated { .. } | FixupKind::Dropped => self.request(start, None, &sum, 0),
        }
    }

    fn marker(&mut self, start: u64, sum: &Sum) -> Result<()> {
        let (isa, bytes) = (&self.asm.isa, &self.data[start as usize..]);
        let marked = isa.decode_word(bytes, &Context::default());
        let row = self.asm.rows(Site::Marker, 0, sum).find(|row| {
            let forms = row.forms.of(isa.objects().forms);
            forms.is_empty() || marked.is_some_and(|it| forms.contains(&it.form))
        });
        self.request(start, row, sum, 0)?;
        self.allow_shortening(start, start, row)
    }

    /// Whether a linker may shorten the instruction at `start`.
    #[inline]
    fn is_movable(&self, start: u64) -> bool {
        !self.layout.is_settled(self.section, start, start + 1)
    }

    /// Marks the relocation `row` at `place`, if a linker may shorten its instruction at `start`.
    #[inline]
    fn allow_shortening(
        &mut self,
        start: u64,
        place: u64,
        row: Option<&RelocationRow>,
    ) -> Result<()> {
        if row.is_some_and(|row| row.relaxed)
            && self.is_movable(start)
            && let Some(relaxation) = self.asm.isa.objects().relaxation
        {
            self.push(place, (relaxation.mark, None), &Sum::default(), false)?;
        }
        Ok(())
    }

    fn data(&mut self, start: u64, width: u8, relative: bool, sum: &Sum) -> Result<()> {
        let asm = self.asm;
        let row = || asm.data_row(Site::Data, width, sum, relative);
        let value = match (sum.number(), sum.minus) {
            (Some(number), _) => number,
            _ if asm.base.is_some() => {
                let is_relative = row().is_some_and(|row| row.relative);
                let origin = if is_relative { self.address(start) } else { 0 };
                let value = self.raw_address(sum, row())?.wrapping_sub_unsigned(origin);
                self.formula(value, sum, row())?
            }
            (None, None) => return self.request(start, row(), sum, 0),
            (None, Some(minus)) => return self.difference(start, width, sum, minus),
        };
        let value = value | i64::from(asm.is_marked_function(sum.address()));
        (asm.store_number(&mut self.data[start as usize..], width, value)).map(drop)
    }

    /// Leaves to the linker a distance between sections: as two relocations, or as a relative one.
    fn difference(&mut self, start: u64, width: u8, sum: &Sum, minus: SymbolId) -> Result<()> {
        let (asm, mut first) = (self.asm, *sum);
        first.minus = None;
        let row = |site, relative| asm.data_row(site, width, sum, relative);
        if let (Some(adds), Some(subtracts)) = (row(Site::Plus, false), row(Site::Minus, false)) {
            self.request(start, Some(adds), &first, 0)?;
            return self.request(start, Some(subtracts), &Sum::at(minus, 0), 0);
        }
        match asm.locate(minus, self.layout) {
            Some((section, offset)) if section == self.section => {
                let row = row(Site::Data, true).filter(|row| row.relative);
                self.request(start, row, &first, start.wrapping_sub(offset) as i64)
            }
            _ => self.request(start, None, sum, 0),
        }
    }

    #[inline]
    fn operand(&mut self, fixup: &Fixup, start: u64, operand: &Operand, sum: &Sum) -> Result<()> {
        let (asm, origin) = (self.asm, self.address(start + u64::from(operand.origin)));
        let field = asm.isa.forms().field(operand.form, operand.operand.into());
        let kind = field.kind;
        if let Some(number) = asm.operand_number(kind, fixup.expr, sum) {
            return self.patch(start, operand, number);
        }
        let is_target = matches!(kind, ClassKind::Relative | ClassKind::Address);
        let word = start + u64::from(operand.offset);
        // Most fixups are branches to a label close by, which need no relocation looked up.
        let plain = is_target && sum.modifier.is_none();
        let near = |replaceable| {
            let target = asm.near(sum, self.section, replaceable, self.layout);
            let target = target.filter(|_| asm.knows_origin(self.section, field))?;
            let ends = [origin, target.wrapping_sub(sum.constant as u64)];
            asm.is_settled(self.section, ends, self.layout)
                .then_some(target)
        };
        let (own, is_movable) = (near(true), self.is_movable(start));
        let row = match own {
            Some(_) if plain && !is_movable && !asm.isa.objects().relocates_known_targets => None,
            _ => asm.operand_row(operand, sum),
        };
        if let Some(row) = row.filter(|row| row.paired) {
            self.pairs.ends.push((*fixup, *sum, row));
            return Ok(());
        }
        if !is_target && !row.is_some_and(|row| row.relative) {
            if asm.base.is_none() {
                asm.check_register_name(sum)?;
                return self.request_operand(start, operand, row, sum);
            }
            let value = self.formula(self.raw_address(sum, row)?, sum, row)?;
            return self.patch(start, operand, value);
        }
        let target = match row {
            Some(row) if row.linker || row.always && asm.base.is_none() => None,
            Some(row) if row.relaxed && is_movable => None,
            None if plain => own.or_else(|| near(false)),
            None => None,
            Some(_) => own,
        };
        let Some(target) = target else {
            let pair_start = match row {
                Some(row) if row.covers => PairStart::Covers(Some(fixup.location)),
                _ => PairStart::Relocated,
            };
            self.pairs.starts.push((word, pair_start));
            return self.request_operand(start, operand, row, sum);
        };
        let distance = match plain {
            true => asm.distance_for(field, origin, target),
            false => asm.distance(origin, target),
        };
        if !plain {
            self.pairs
                .starts
                .push((word, PairStart::Distance(distance)));
        }
        let is_address = kind == ClassKind::Address;
        let value = if is_address { target as i64 } else { distance };
        let has_formula = row.is_some_and(|row| row.relative) && sum.formula.is_some();
        if has_formula && i32::try_from(distance).is_err() {
            fail!("the target is {distance} bytes away, which is out of reach");
        }
        self.patch(start, operand, self.formula(value, sum, row)?)
    }

    fn pair(&mut self, fixup: &Fixup, sum: &Sum, row: &RelocationRow) -> Result<()> {
        let (FixupKind::Operand(operand), start) = (fixup.kind, self.start(fixup)) else {
            return Ok(());
        };
        let label = sum
            .plus
            .filter(|_| sum.constant == 0 && sum.minus.is_none());
        let place = label.and_then(|label| self.asm.locate(label, self.layout));
        let find = |(_, at)| self.pairs.starts.binary_search_by_key(&at, |it| it.0).ok();
        let found = place.filter(|it| it.0 == self.section).and_then(find);
        match found.map(|index| &mut self.pairs.starts[index].1) {
            Some(&mut PairStart::Distance(distance)) if !row.linker => {
                self.patch(start, &operand, self.formula(distance, sum, Some(row))?)
            }
            Some(PairStart::Covers(waiting)) => {
                *waiting = None;
                Ok(())
            }
            // Raw output has had an error for the first part.
            Some(PairStart::Relocated) if self.asm.base.is_some() => Ok(()),
            Some(PairStart::Relocated) => self.request_operand(start, &operand, Some(row), sum),
            Some(PairStart::Distance(_)) | None => {
                fail!("expected the label of the instruction that has the rest of this distance")
            }
        }
    }

    /// The address that a sum has in raw output, unless its modifier needs a linker.
    fn raw_address(&self, sum: &Sum, row: Option<&RelocationRow>) -> Result<i64> {
        if row.map_or(sum.modifier != sum.formula, |row| row.linker) {
            return Err(needs_linker());
        }
        if row.is_none() && sum.modifier.is_some_and(|it| !self.asm.folding.folds(it)) {
            return Err(self.no_relocation(sum));
        }
        self.asm.absolute(sum, self.layout)
    }

    fn formula(&self, value: i64, sum: &Sum, row: Option<&RelocationRow>) -> Result<i64> {
        match sum.formula.or(row.and_then(|row| row.formula)) {
            Some(formula) => self.asm.apply(formula, value).ok_or_else(needs_linker),
            None => Ok(value),
        }
    }

    /// Leaves to the linker `operand`, of the instruction or packet at `start`.
    #[inline]
    fn request_operand(
        &mut self,
        start: u64,
        operand: &Operand,
        row: Option<&RelocationRow>,
        sum: &Sum,
    ) -> Result<()> {
        let (mut place, mut extra) = (u64::from(operand.offset), 0);
        if let Some(row) = row {
            place += u64::from(self.asm.offset_in_instruction(operand, row));
            extra -= self.asm.bias_in_addend(operand, row, sum);
            if row.relative {
                extra += place as i64 - i64::from(operand.origin);
            }
        }
        self.request(start + place, row, sum, extra)?;
        // The branch before the jump of a grown one counts on that jump's size.
        self.allow_shortening(start, start + place, row.filter(|_| operand.offset == 0))
    }

    /// Leaves `sum` plus `extra` to the linker with the relocation `row`, or says why that cannot
    /// be.
    fn request(
        &mut self,
        offset: u64,
        row: Option<&RelocationRow>,
        sum: &Sum,
        extra: i64,
    ) -> Result<()> {
        let asm = self.asm;
        for id in [sum.plus, sum.minus].into_iter().flatten() {
            let symbol = &asm.symbols[id];
            let must_be_here =
                asm.base.is_some() || symbol.private && symbol.binding == Binding::Local;
            if must_be_here && symbol.definition == Definition::Undefined {
                return Err(asm.undefined(id));
            }
        }
        if asm.base.is_some() && (row.is_some() || sum.modifier.is_none()) {
            return Err(needs_linker());
        }
        let Some(row) = row.filter(|_| sum.minus.is_none()) else {
            return Err(self.no_relocation(sum));
        };
        let mut sum = *sum;
        sum.constant = sum.constant.wrapping_add(extra);
        self.push(
            offset,
            (row.number, Some(row)),
            &sum,
            row.linker || row.paired || row.named,
        )
    }

    /// Adds the relocation with the number `kind`, whose `row` the description may have.
    #[inline]
    fn push(
        &mut self,
        offset: u64,
        (kind, row): (u32, Option<&RelocationRow>),
        sum: &Sum,
        needs_symbol: bool,
    ) -> Result<()> {
        let holder = self.fixup.map(|fixup| {
            let bits = match (fixup.kind, row) {
                (FixupKind::Operand(operand), Some(row)) => Bits::Operand {
                    operand,
                    bias: self.asm.bias_in_addend(&operand, row, sum),
                    formula: sum.formula.or(row.formula),
                },
                (FixupKind::Data(width) | FixupKind::RelativeData(width), Some(row))
                    if row.site != Site::Minus =>
                {
                    Bits::Data(width)
                }
                _ => Bits::None,
            };
            Box::new(Holder {
                start: self.start(&fixup),
                before: row
                    .and_then(|it| it.before)
                    .filter(|_| !matches!(bits, Bits::None)),
                bits,
                location: fixup.location,
            })
        });
        self.requests.push(PendingRelocation {
            holder,
            offset,
            kind,
            symbol: sum.plus,
            addend: sum.constant,
            needs_symbol,
            tls: row.is_some_and(|row| row.tls),
            small_data: row.is_some_and(|row| row.small_data),
        });
        self.asm.check_fits_file("the addend", sum.constant as u64)
    }

    #[cold]
    fn no_relocation(&self, sum: &Sum) -> Error {
        if let Some(error) = sum.plus.and_then(|it| self.asm.misplaced_register(it)) {
            return error;
        }
        let Some(inner) = sum.modifier.filter(|_| sum.minus.is_none()) else {
            let fault = "this value is known only to a linker, and no relocation can put it here";
            return Error::new(fault);
        };
        let wrap = |text: String, id| self.asm.isa.modifier_text(id).join(&text);
        let outer = sum.formula.filter(|&it| it != inner);
        let text = outer.into_iter().fold(wrap("...".into(), inner), wrap);
        Error::new(format_args!("no relocation can put `{text}` here"))
    }

    /// Encodes `value` into the bits of `operand`, in the instruction or packet at `start`.
    #[inline]
    fn patch(&mut self, start: u64, operand: &Operand, value: i64) -> Result<()> {
        let context = Context::at(self.address(start + u64::from(operand.origin)));
        let (isa, forms) = (&self.asm.file_isa, self.asm.isa.forms());
        let word = &mut self.data[start as usize + usize::from(operand.offset)..];
        let word = &mut word[..operand.len.into()];
        self.asm.put_operand(word, operand, value, context)?;
        let form = operand.form;
        if operand.site == Site::Whole && forms.constraint(forms.form(form)) != Program::TRUE {
            let decoded = Decoded {
                bits: read_word(word, forms.big_endian) >> operand.shift,
                context,
                form,
                len: operand.len,
                offset: 0,
            };
            if !forms.admits(isa.cpu(), &decoded) {
                fail!("{value} cannot be used with this instruction's other operands");
            }
        }
        Ok(())
    }
}

fn needs_linker() -> Error {
    Error::new("only a linker can work this out, so it cannot be in raw output")
}
