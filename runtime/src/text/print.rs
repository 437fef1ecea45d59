//! The printer: pre-joined text pieces and operand codes, written into the caller's buffer.

use core::hint::select_unpredictable;

use super::line::Line;
use super::{float, spelled};
use crate::cpu::Cpu;
use crate::id::{ClassId, FormId};
use crate::inst::{Decoded, Inst};
use crate::isa::Isa;
use crate::sink::{ROOM, Sink, Special};
use crate::tables::form::{Class, ClassKind, Field, FormTables};
use crate::tables::line::{LineLayout, PackedLayout};
use crate::tables::pool::{Le16, Span, set_bits};
use crate::tables::print::{Piece, PrintTables, ShortText, Then};
use crate::target::Target;

/// Which text to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The vendor's text, with aliases and absolute branch targets.
    Listing,
    /// Text that matches as the same form with the same operands.
    Source,
    /// Only the hidden parts, which a listing's text leaves out.
    Hidden,
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Prints `inst`, whose branch targets count from `address`.
    ///
    /// # Panics
    /// If `inst` is another target's.
    #[inline]
    pub fn print(&self, inst: &Inst, address: u64, style: Style, sink: &mut impl Sink) {
        self.assert_own(inst.stamp);
        let printer = self.printer(address, style);
        match style {
            Style::Listing => self.as_listed(inst, |listed| printer.print(&listed.into(), sink)),
            _ => printer.print(&inst.into(), sink),
        }
    }

    /// Prints `form` with `values` for a listing, with no search for an alias.
    #[inline(always)]
    pub(crate) fn print_values(
        &self,
        form: FormId,
        values: &[i64],
        address: u64,
        sink: &mut impl Sink,
    ) {
        let shown = Shown {
            form,
            symbolic: 0,
            marked: 0,
            omitted: 0,
            values,
        };
        self.printer(address, Style::Listing).print(&shown, sink);
    }

    /// Prints `decoded` for a listing and returns true, if it has a line layout.
    #[inline(always)]
    pub(crate) fn print_by_layout(&self, decoded: &Decoded, sink: &mut impl Sink) -> bool {
        let (tables, word) = (self.target().line_tables(), decoded.bits as u32);
        let applies = |it: &PackedLayout| {
            decoded.context.prefix.is_none() && self.cpu().satisfies(it.needs())
        };
        let Some(layout) = tables.layout(decoded.form, word).filter(applies) else {
            return false;
        };
        let Some(number) = tables.numbers.get(layout.number()) else {
            return false;
        };
        let value = number.field.read(tables.further, word);
        let is_short = number.is_decimal & (-9999..=9999).contains(&value);
        let after = |room: &mut [u8; ROOM], mut len| {
            for slot in LineLayout::BEFORE..LineLayout::SLOTS {
                len = tables.text(layout.slot(slot), word).write(room, len);
            }
            len
        };
        sink.put_with(|room| {
            let mut len = 0;
            for slot in 0..LineLayout::BEFORE {
                len = tables.text(layout.slot(slot), word).write(room, len);
            }
            if !is_short {
                return len;
            }
            let digits = u64::from_le_bytes(ShortText::decimal(value as i32).0);
            let digits = select_unpredictable(layout.number() == 0, 0, digits);
            len = ShortText(digits.to_le_bytes()).write(room, len);
            after(room, len)
        });
        if !is_short {
            self.print_operand(number.like, value, decoded.context.address, sink);
            sink.put_with(|room| after(room, 0));
        }
        true
    }

    /// Prints what a listing shows for `value` as an operand of a form, which stands at `address`.
    #[doc(hidden)]
    #[inline]
    pub fn print_operand(
        &self,
        (form, operand): (FormId, u8),
        value: i64,
        address: u64,
        sink: &mut impl Sink,
    ) {
        let (printer, operand) = (self.printer(address, Style::Listing), operand.into());
        let field = printer.forms.field(form, operand);
        if !printer.usual_value(field, value, sink) {
            let line = &mut Line::new(sink);
            printer.unusual_value(field, (operand, value), false, line);
            line.flush();
        }
    }

    #[inline(always)]
    fn printer(&self, address: u64, style: Style) -> Printer<'_> {
        let tables = self.target().print_tables();
        Printer {
            float: tables.has_floats.then_some(float::print),
            forms: self.forms(),
            tables,
            cpu: self.cpu(),
            address,
            style,
        }
    }
}

/// The parts of an [`Inst`] that the printer reads, with a slice of values so that a layout's few
/// values need no `Inst`.
struct Shown<'a> {
    form: FormId,
    symbolic: u32,
    marked: u32,
    omitted: u32,
    values: &'a [i64],
}

impl<'a> From<&'a Inst> for Shown<'a> {
    #[inline]
    fn from(inst: &'a Inst) -> Self {
        Self {
            form: inst.form,
            symbolic: inst.symbolic,
            marked: inst.marked,
            omitted: inst.omitted,
            values: &inst.values,
        }
    }
}

type PrintFloat = fn(u64, float::Format, float::Precision, &mut dyn FnMut(&[u8]));

struct Printer<'a> {
    /// The printer of floats. It is named only where the tables are known, so that a target with no
    /// floats does not link it.
    float: Option<PrintFloat>,
    forms: &'a FormTables<'a>,
    tables: &'a PrintTables<'a>,
    cpu: &'a Cpu,
    address: u64,
    style: Style,
}

impl Printer<'_> {
    #[inline(always)]
    fn print(&self, inst: &Shown<'_>, sink: &mut impl Sink) {
        let line = &mut Line::new(sink);
        match self.style {
            Style::Hidden => self.hidden_parts(inst, line),
            _ => self.pieces(self.tables.run(inst.form), inst, line),
        }
        line.flush();
    }

    fn hidden_parts(&self, inst: &Shown<'_>, sink: &mut Line<'_>) {
        let run = self.tables.run(inst.form);
        for (at, piece) in run.iter().map(|&id| self.tables.piece(id)).enumerate() {
            if piece.then == Then::Hidden && piece.count != 0 {
                self.pieces(&run[at + 1..][..piece.skip.into()], inst, sink);
            }
            if piece.then == Then::End || piece.then == Then::Hidden && piece.names == 0 {
                break;
            }
        }
    }

    fn pieces(&self, mut run: &[Le16], inst: &Shown<'_>, sink: &mut Line<'_>) {
        while let Some(piece) = self.plain_pieces(&mut run, inst, sink) {
            match piece.then {
                Then::Optional | Then::Hidden if self.shows(piece, inst) => {}
                Then::Optional | Then::Hidden => run = &run[piece.skip.into()..],
                Then::Signed => self.displacement(inst, piece, sink),
                _ => self.operand(inst, piece.operand.into(), sink),
            }
        }
    }

    /// Takes pieces off `run` and prints them. It stops at, and gives, the first piece whose
    /// operand or part needs more than a look-up.
    #[inline(always)]
    fn plain_pieces(
        &self,
        run: &mut &[Le16],
        inst: &Shown<'_>,
        sink: &mut Line<'_>,
    ) -> Option<&Piece> {
        let tables = *self.tables;
        let is_plain = inst.symbolic | inst.marked == 0;
        let values = if is_plain { inst.values } else { &[] };
        let mut len = sink.len;
        let rest = loop {
            let Some(id) = run.split_off_first() else {
                break None;
            };
            let piece = tables.piece(*id);
            len = sink.with_room(len);
            len = sink.short(len, piece.text);
            let text = match (piece.then, values.get(usize::from(piece.operand))) {
                (Then::Name, Some(&value)) => tables.name(piece, value),
                (Then::End, _) => break None,
                (Then::Decimal, Some(&value @ -9999..=9999)) => ShortText::decimal(value as i32),
                (Then::Text, _) => continue,
                _ => break Some(piece),
            };
            len = sink.short(len, text);
        };
        sink.len = len;
        rest
    }

    #[inline]
    fn shows(&self, part: &Piece, inst: &Shown<'_>) -> bool {
        let count = match (part.then, self.style) {
            (Then::Hidden, Style::Listing) => return false,
            (Then::Hidden, _) => return part.count == 0 || inst.omitted >> part.operand & 1 == 0,
            (_, Style::Listing) => part.count,
            _ => part.exact_count,
        };
        let differs = |operand: usize| {
            inst.values[operand] != self.forms.field(inst.form, operand).default
                || (inst.symbolic | inst.marked) >> operand & 1 == 1
        };
        count == 0 || (part.operand.into()..usize::from(part.operand + count)).any(differs)
    }

    #[inline(always)]
    fn text(&self, text: Span, sink: &mut Line<'_>) {
        let rest = &self.tables.text.as_bytes()[text.0 as usize..];
        sink.put_prefix(rest, text.1 as usize);
    }

    #[cold]
    fn symbol(&self, inst: &Shown<'_>, operand: usize, sink: &mut Line<'_>) {
        let field = self.forms.field(inst.form, operand);
        self.mark(inst.marked >> operand & 1 == 1, field, sink);
        let handle = inst.values[operand] as u32;
        if !sink.special(Special::Symbol { operand, handle }) {
            sink.put(b"%");
            sink.put_decimal(handle.into(), 1);
        }
    }

    #[inline]
    fn mark(&self, is_marked: bool, field: &Field, sink: &mut Line<'_>) {
        let is_target = || self.forms.class(field).kind == ClassKind::Relative;
        if is_marked && (self.style != Style::Listing || !is_target()) {
            self.text(self.tables.formats[field.class.index()].mark, sink);
        }
    }

    #[inline(never)]
    fn operand(&self, inst: &Shown<'_>, operand: usize, sink: &mut Line<'_>) {
        let (field, value) = (self.forms.field(inst.form, operand), inst.values[operand]);
        if inst.symbolic | inst.marked == 0 && self.usual_value(field, value, sink) {
            return;
        }
        let is_marked = inst.marked >> operand & 1 == 1;
        match inst.symbolic >> operand & 1 {
            0 => self.unusual_value(field, (operand, value), is_marked, sink),
            _ => self.symbol(inst, operand, sink),
        }
    }

    /// Prints `value` and returns true, if `field` holds plain numbers or branch targets.
    #[inline(always)]
    fn usual_value(&self, field: &Field, value: i64, sink: &mut impl Sink) -> bool {
        let class = self.forms.class(field);
        if self.tables.formats[field.class.index()].is_plain {
            self.number(field, value, true, sink);
        } else if field.kind == ClassKind::Relative && class.entries.1 == 0 {
            self.target(field, class, value, sink);
        } else {
            return false;
        }
        true
    }

    /// Prints the operand of `piece` after its sign.
    #[inline(never)]
    fn displacement(&self, inst: &Shown<'_>, piece: &Piece, sink: &mut Line<'_>) {
        let operand = usize::from(piece.operand);
        let value = inst.values[operand];
        let is_negative = value < 0 && inst.symbolic >> operand & 1 == 0;
        sink.put(if is_negative { b"-" } else { b"+" });
        (0..piece.count).for_each(|_| sink.put(b" "));
        match is_negative {
            true => {
                let field = self.forms.field(inst.form, operand);
                self.number(field, value.wrapping_neg(), false, sink);
            }
            false => self.operand(inst, operand, sink),
        }
    }

    /// Prints the entries of `class` whose codes are the bits of `set`, with `joint` between them.
    #[cold]
    fn members(&self, set: i64, (class, joint): (ClassId, Span), sink: &mut Line<'_>) {
        let class = &self.forms.classes[class.index()];
        let entry = |code: usize| self.forms.entry_with_code(self.cpu, class, code as i64);
        for (count, entry) in set_bits(set as u32).filter_map(entry).enumerate() {
            if count != 0 {
                self.text(joint, sink);
            }
            self.text(self.tables.entries[entry], sink);
        }
    }

    /// Prints any `value` of the `operand` whose row is `field`.
    #[inline(never)]
    fn unusual_value(
        &self,
        field: &Field,
        (operand, value): (usize, i64),
        is_marked: bool,
        sink: &mut Line<'_>,
    ) {
        let class = self.forms.class(field);
        let entry = match field.kind {
            ClassKind::Registers => self.forms.entry_with_value(self.cpu, class, value),
            _ => self.forms.entry_with_code(self.cpu, class, value),
        };
        if let Some(entry) = entry {
            return self.text(self.tables.entries[entry], sink);
        }
        let format = &self.tables.formats[field.class.index()];
        if let Some(members) = format.members {
            return self.members(value, members, sink);
        }
        self.mark(is_marked, field, sink);
        match class.kind {
            ClassKind::Relative | ClassKind::Address => self.target(field, class, value, sink),
            ClassKind::Float => {
                let Some(print) = self.float else { return };
                let precision = match format.digits {
                    _ if self.style != Style::Listing => float::Precision::Exact,
                    0 | 1 => float::Precision::NoPayload,
                    digits => float::Precision::Decimals(digits),
                };
                let format = float::Format::of(class);
                print(value as u64, format, precision, &mut |text| sink.put(text));
            }
            ClassKind::SubWord if sink.special(Special::SubWord { operand }) => {}
            _ if format.spelling.1 != 0 => {
                let pattern = format.spelling.of(self.tables.text.as_bytes());
                for (text, group) in spelled::groups(value, pattern) {
                    sink.put(text);
                    if let Some(group) = group {
                        sink.len = sink.with_room(sink.len);
                        sink.put_decimal(group, 1);
                    }
                }
            }
            _ => self.number(field, value, format.signed, sink),
        }
    }

    #[inline]
    fn target(&self, field: &Field, class: &Class, value: i64, sink: &mut impl Sink) {
        let relative = class.kind == ClassKind::Relative;
        let base = match relative {
            true => class.origin(self.address, 0),
            false => 0,
        };
        let address = self.cpu.wrap_address(base.wrapping_add_signed(value));
        if sink.special(Special::Target { address }) {
        } else if self.style == Style::Listing && !class.wraps | relative {
            self.tables.leads[2].put(sink);
            sink.put_hex(address, self.tables.formats[field.class.index()].digits);
        } else {
            self.number(field, value, true, sink);
        }
    }

    #[inline(always)]
    fn number(&self, field: &Field, value: i64, signed: bool, sink: &mut impl Sink) {
        let format = &self.tables.formats[field.class.index()];
        let negative = signed && value < 0;
        let lead = &self.tables.leads[usize::from(format.hex) * 2 + usize::from(negative)];
        lead.put(sink);
        let magnitude = if negative {
            value.wrapping_neg()
        } else {
            value
        } as u64;
        match format.hex {
            true => sink.put_hex(magnitude, format.digits),
            false => sink.put_decimal(magnitude, 1),
        }
    }
}
