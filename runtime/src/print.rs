//! The printer: pre-joined text pieces and operand codes, written into the caller's buffer.

use crate::form::{Class, ClassKind, Field, FormTables};
use crate::sink::{Sink, Special};
use crate::{Cpu, Inst, Isa, Le32, Span, Target, float};

/// The text of every form.
#[derive(Clone, Copy, Debug)]
pub struct PrintTables<'t> {
    /// What comes before hexadecimal digits.
    pub hex: &'t str,
    /// Where each form's run starts in `runs`.
    pub starts: &'t [Le32],
    /// Runs of positions in `pieces`; each ends with [`Then::End`].
    pub runs: &'t [Le32],
    /// The distinct pieces.
    pub pieces: &'t [Piece],
    /// The name of each register, and then runs of the names of small enums, by code.
    pub names: &'t [Span],
    /// The text of each of [`FormTables::entries`].
    pub entries: &'t [Span],
    /// How each class prints numbers.
    pub formats: &'t [NumberFormat],
    /// The pool of text, with [`crate::sink::CHUNK`] bytes to spare at its end.
    pub text: &'t str,
}

/// Some text and what follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Where the text starts in [`PrintTables::text`].
    pub start: u32,
    /// Its length.
    pub len: u8,
    /// What follows.
    pub then: Then,
    /// Where the names of the operand that follows start in [`PrintTables::names`].
    pub names: u16,
    /// The operand that follows, or the first one of the part that does.
    pub operand: u8,
    /// The operands that decide whether that part prints in a listing.
    pub count: u8,
    /// Those that decide it in source text.
    pub exact_count: u8,
    /// The pieces of that part.
    pub skip: u8,
}

/// What follows a piece's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Then {
    /// The end of the form.
    End,
    /// The next piece.
    Text,
    /// An operand whose value picks one of [`PrintTables::names`].
    Name,
    /// Any other operand.
    Operand,
    /// An optional part.
    Optional,
    /// A hidden part.
    Hidden,
}

/// How a class prints its numbers.
#[derive(Clone, Copy, Debug)]
pub struct NumberFormat {
    /// In hexadecimal, not decimal.
    pub hex: bool,
    /// The fewest digits.
    pub digits: u8,
    /// The mark that asks for a prefix.
    pub mark: Span,
}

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
    #[inline]
    pub fn print(&self, inst: &Inst, address: u64, style: Style, sink: &mut impl Sink) {
        let printer = Printer {
            forms: self.forms(),
            tables: self.target().print_tables(),
            cpu: self.cpu(),
            address,
            style,
        };
        match style {
            Style::Listing => self.as_listed(inst, |listed| printer.form(listed, sink)),
            Style::Source => printer.form(inst, sink),
            Style::Hidden => printer.hidden_parts(inst, sink),
        }
    }
}

struct Printer<'a> {
    forms: &'a FormTables<'a>,
    tables: &'a PrintTables<'a>,
    cpu: &'a Cpu,
    address: u64,
    style: Style,
}

impl Printer<'_> {
    #[inline]
    fn run(&self, inst: &Inst) -> &[Le32] {
        let start = u32::from_le_bytes(self.tables.starts[inst.form.index()]);
        &self.tables.runs[start as usize..]
    }

    #[inline]
    fn piece(&self, id: Le32) -> &Piece {
        &self.tables.pieces[u32::from_le_bytes(id) as usize]
    }

    #[inline]
    fn form(&self, inst: &Inst, sink: &mut impl Sink) {
        self.pieces(self.run(inst), inst, sink);
    }

    fn hidden_parts(&self, inst: &Inst, sink: &mut impl Sink) {
        let run = self.run(inst);
        let pieces = run.iter().map(|&id| self.piece(id));
        for (at, piece) in pieces
            .take_while(|piece| piece.then != Then::End)
            .enumerate()
        {
            if piece.then == Then::Hidden && piece.count != 0 {
                self.pieces(&run[at + 1..][..piece.skip.into()], inst, sink);
            }
        }
    }

    fn pieces(&self, run: &[Le32], inst: &Inst, sink: &mut impl Sink) {
        let mut at = 0;
        while let Some(&id) = run.get(at) {
            let piece = self.piece(id);
            at += 1;
            self.text(Span(piece.start, piece.len.into()), sink);
            let operand = usize::from(piece.operand) % crate::MAX_OPERANDS;
            let value = inst.values[operand];
            let is_symbolic = inst.symbolic >> operand & 1 == 1;
            if piece.then == Then::Name && !is_symbolic {
                let name = self
                    .tables
                    .names
                    .get((value as usize).wrapping_add(piece.names.into()));
                self.text(name.copied().unwrap_or_default(), sink);
                continue;
            }
            match piece.then {
                Then::End => return,
                Then::Text => {}
                Then::Optional | Then::Hidden if self.shows(piece, inst) => {}
                Then::Optional | Then::Hidden => at += usize::from(piece.skip),
                _ if is_symbolic => self.symbol(inst, operand, sink),
                _ => self.operand(inst, operand, sink),
            }
        }
    }

    #[inline]
    fn shows(&self, part: &Piece, inst: &Inst) -> bool {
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
    fn text(&self, text: Span, sink: &mut impl Sink) {
        sink.put_prefix(
            &self.tables.text.as_bytes()[text.0 as usize..],
            text.1 as usize,
        );
    }

    #[cold]
    fn symbol(&self, inst: &Inst, operand: usize, sink: &mut impl Sink) {
        self.mark(inst, operand, self.forms.field(inst.form, operand), sink);
        let handle = inst.values[operand] as u32;
        if !sink.special(Special::Symbol { operand, handle }) {
            sink.put(b"%");
            sink.put_decimal(handle.into(), 1);
        }
    }

    #[inline]
    fn mark(&self, inst: &Inst, operand: usize, field: &Field, sink: &mut impl Sink) {
        let is_target = || self.forms.class(field).kind == ClassKind::Relative;
        if inst.marked >> operand & 1 == 1 && (self.style != Style::Listing || !is_target()) {
            self.text(self.tables.formats[field.class.index()].mark, sink);
        }
    }

    #[inline]
    fn operand(&self, inst: &Inst, operand: usize, sink: &mut impl Sink) {
        let field = self.forms.field(inst.form, operand);
        let (class, value) = (self.forms.class(field), inst.values[operand]);
        if class.entries.1 != 0
            && let Some(entry) = self.forms.entry_with_code(self.cpu, class, value)
        {
            return self.text(self.tables.entries[entry], sink);
        }
        self.mark(inst, operand, field, sink);
        match class.kind {
            ClassKind::Relative | ClassKind::Address => self.target(field, class, value, sink),
            ClassKind::Float => {
                let format = float::Format {
                    exponent: class.size,
                    fraction: class.fraction,
                };
                let exact = self.style != Style::Listing;
                float::print(value as u64, format, exact, &mut |text| sink.put(text));
            }
            ClassKind::SubWord if sink.special(Special::SubWord { operand }) => {}
            _ => self.number(field, value, class.min < 0 || class.size < 64, sink),
        }
    }

    fn target(&self, field: &Field, class: &Class, value: i64, sink: &mut impl Sink) {
        let relative = class.kind == ClassKind::Relative;
        let base = if relative { self.address } else { 0 };
        let address = self.cpu.wrap_address(base.wrapping_add_signed(value));
        if sink.special(Special::Target { address }) {
        } else if self.style == Style::Listing && !class.wraps | relative {
            sink.put(self.tables.hex.as_bytes());
            sink.put_hex(address, self.tables.formats[field.class.index()].digits);
        } else {
            self.number(field, value, true, sink);
        }
    }

    #[inline]
    fn number(&self, field: &Field, value: i64, signed: bool, sink: &mut impl Sink) {
        let format = &self.tables.formats[field.class.index()];
        let negative = signed && value < 0;
        sink.put_prefix(b"-                ", negative.into());
        let magnitude = if negative {
            value.unsigned_abs()
        } else {
            value as u64
        };
        if format.hex {
            sink.put(self.tables.hex.as_bytes());
            sink.put_hex(magnitude, format.digits);
        } else {
            sink.put_decimal(magnitude, 1);
        }
    }
}
