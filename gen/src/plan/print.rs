//! The printer's pieces.

use isagen_runtime::sink::CHUNK;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::print::{NumberFormat, Piece, ShortText, Then};
use isagen_runtime::{Condition, Le16, Le32, Le64, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::expression::Inputs;
use crate::model::pool::{Distinct, Runs, Texts};
use crate::model::{Class, Entry, Form, Model, Part};

view!(print::PrintTables {
    leads: Vec<ShortText>,
    has_floats: bool,
    starts: Vec<Le32>,
    runs: Vec<Le16>,
    pieces: Vec<Piece>,
    names: Vec<Le64>,
    entries: Vec<Span>,
    formats: Vec<NumberFormat>,
    text: String,
});

rows! {
    print::ShortText(bytes);
    print::Piece { text, then, names, operand, count, exact_count, skip };
    print::Then[End, Text, Name, Decimal, Signed, Operand, Optional, Hidden];
    print::NumberFormat { hex, signed, is_plain, digits, mark, spelling, members };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (mut texts, mut runs) = (Texts::default(), Runs::default());
    let (classes, mut distinct) = (|| model.classes.values(), Distinct::default());
    let short = |text: &str| ShortText::new(text).unwrap_or_default();
    let mut names = Vec::from_iter(model.registers.iter().map(|it| short(&it.text)));
    let name_runs = &Vec::from_iter(classes().map(|class| name_run(class, &mut names)));
    let is_plain = &Vec::from_iter(classes().map(|class| is_plain(model, class)));
    let starts = model.forms.iter().map(|form| {
        let mut builder = PieceBuilder {
            model,
            form,
            name_runs,
            is_plain,
            pieces: Vec::new(),
        };
        builder.parts(&form.syntax, Then::End);
        let mut pieces = builder.pieces;
        let hidden = pieces.iter_mut().filter(|it| it.then == Then::Hidden);
        for (piece, later) in hidden.rev().zip(0..) {
            piece.names = later;
        }
        let is_silent = pieces.last().is_some_and(|it| it.text == short(""));
        let len = (pieces.len() - usize::from(is_silent)).min(255) as u32;
        let id = |piece| (distinct.insert_full(piece).0 as u16).to_le_bytes();
        (len << 24 | runs.add(pieces.into_iter().map(id)).0).to_le_bytes()
    });
    let entries = classes().flat_map(|class| &*class.entries);
    let hex = match model.settings.hex {
        0 => "0x".to_owned(),
        sign => char::from(sign).into(),
    };
    Data {
        leads: ["", "-", &hex, &format!("-{hex}")].map(short).into(),
        has_floats: classes().any(|class| class.kind == ClassKind::Float),
        starts: starts.collect(),
        runs: runs.rows,
        pieces: distinct.into_iter().collect(),
        names: names.iter().map(|name| name.0).collect(),
        entries: entries.map(|it| texts.add(&it.text)).collect(),
        formats: Vec::from_iter(
            classes()
                .zip(is_plain)
                .map(|(class, &is_plain)| NumberFormat {
                    hex: class.hex,
                    signed: prints_signed(model, class),
                    is_plain,
                    digits: class.digits,
                    mark: texts.add(&class.mark),
                    spelling: texts.add(&class.spelling),
                    members: class.members.map(|it| (it, texts.add(&class.joint))),
                }),
        ),
        text: texts.text + &" ".repeat(CHUNK),
    }
}

/// Whether all the values of `class` print as signed numbers.
fn is_plain(model: &Model, class: &Class) -> bool {
    class.kind == ClassKind::Integer
        && class.entries.is_empty()
        && class.members.is_none()
        && class.spelling.is_empty()
        && prints_signed(model, class)
}

/// Whether a value of `class` that has its top bit set prints as a negative number. In an unsigned
/// class, a `decode` may give small negative numbers, or wide patterns of bits.
fn prints_signed(model: &Model, class: &Class) -> bool {
    let Some((decode, _)) = class.mapping.filter(|_| !class.signed) else {
        return class.signed || class.bias < 0 || class.width + class.scale < 64;
    };
    let is_wide = |field| {
        let operands = &[class.number(field)];
        let inputs = Inputs {
            operands,
            ..Inputs::default()
        };
        (model.expressions.evaluate(decode, inputs)).is_ok_and(|it| it < -1 << 32)
    };
    let half = 1 << (class.width.min(13) - 1);
    !(-half..half).any(is_wide)
}

/// Where the names of `class` start in `names`, if its values can pick them on every CPU.
fn name_run(class: &Class, names: &mut Vec<ShortText>) -> Option<u16> {
    let is_short = |entry: &Entry| entry.text.len() <= ShortText::BYTES;
    class.entries.iter().all(is_short).then_some(())?;
    if class.kind != ClassKind::Enum {
        return (class.kind == ClassKind::Registers).then_some(0);
    }
    let firsts = class.entries.chunk_by(|a, b| a.code == b.code);
    let varies = |it: &[Entry]| it.len() > 1 && it[0].needs != Condition::ALWAYS;
    (class.width <= 8 && !firsts.clone().any(varies)).then_some(())?;
    let start = u16::try_from(names.len()).ok()?;
    for first in firsts.map(|entries| &entries[0]) {
        let position = usize::from(start) + usize::from(first.code);
        names.resize(position, ShortText::default());
        names.extend(ShortText::new(&first.text));
    }
    Some(start)
}

/// Turns the template of one form into pieces.
struct PieceBuilder<'a> {
    model: &'a Model,
    form: &'a Form,
    /// The [`name_run`] of each class.
    name_runs: &'a [Option<u16>],
    /// Whether each class [`is_plain`].
    is_plain: &'a [bool],
    pieces: Vec<Piece>,
}

impl PieceBuilder<'_> {
    fn parts(&mut self, parts: &[Part], last: Then) {
        let mut text = "";
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Text(literal) => {
                    text = literal;
                    continue;
                }
                Part::Operand(operand) | Part::Tie(operand) => {
                    let id = self.form.operands[usize::from(*operand)].class;
                    let (names, class) = (self.name_runs[id.index()], self.model.class(id));
                    let sign = Part::before_sign(text).filter(|_| class.has_sign);
                    let then = match names {
                        Some(_) => Then::Name,
                        None if sign.is_some() => Then::Signed,
                        None if !class.hex && self.is_plain[id.index()] => Then::Decimal,
                        None => Then::Operand,
                    };
                    let (text, spaces) = sign.unwrap_or((text, 0));
                    let piece = self.push(text, then);
                    piece.count = spaces as u8;
                    (piece.operand, piece.names) = (*operand, names.unwrap_or(0));
                }
                Part::Optional {
                    hidden,
                    parts: inner,
                } => {
                    let rest = parts[index..].iter();
                    let alike = rest.take_while(|next| self.reads_alike(part, next));
                    let exact_count = alike.map(|part| part.operands().len()).sum::<usize>() as u8;
                    let then = [Then::Optional, Then::Hidden][usize::from(*hidden)];
                    let (operands, piece) = (part.operands(), self.push(text, then));
                    (piece.operand, piece.count) = (operands.start as u8, operands.len() as u8);
                    piece.exact_count = exact_count;
                    let start = self.pieces.len();
                    self.parts(inner, Then::Text);
                    self.pieces[start - 1].skip = (self.pieces.len() - start) as u16;
                }
            }
            text = "";
        }
        if last == Then::End || !text.is_empty() {
            self.push(text, last);
        }
    }

    /// Whether text meant for `b` would be taken by `a`.
    fn reads_alike(&self, a: &Part, b: &Part) -> bool {
        let operand = |index: &u8| &self.form.operands[usize::from(*index)];
        let class = |index| self.model.class(operand(index).class);
        match (a, b) {
            (Part::Operand(a), Part::Operand(b)) => {
                let (a, b) = (class(a), class(b));
                a.name == b.name || !a.is_named() && !b.is_named()
            }
            (Part::Optional { parts: a, .. }, Part::Optional { parts: b, .. }) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.reads_alike(a, b))
            }
            (Part::Tie(_), Part::Tie(_)) => true,
            _ => a == b,
        }
    }

    /// Adds `text`, in as many pieces as it takes, and gives the last.
    fn push(&mut self, text: &str, then: Then) -> &mut Piece {
        let empty = text.is_empty().then(ShortText::default);
        let pieces = ShortText::split(text).chain(empty).map(|text| Piece {
            text,
            then: Then::Text,
            names: 0,
            operand: 0,
            count: 0,
            exact_count: 0,
            skip: 0,
        });
        self.pieces.extend(pieces);
        let last = self.pieces.len() - 1;
        self.pieces[last].then = then;
        &mut self.pieces[last]
    }
}
