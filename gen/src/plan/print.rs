//! The printer's pieces.

use isagen_runtime::sink::CHUNK;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::print::{NumberFormat, Piece, ShortText, Then};
use isagen_runtime::{Condition, Le16, Le32, Le64, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Runs, Texts};
use crate::model::{Class, Form, Model, Part};

view!(print::PrintTables {
    leads: Vec<ShortText>,
    has_floats: bool, starts: Vec<Le32>,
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
    print::Then[End, Text, Name, Decimal, Operand, Optional, Hidden];
    print::NumberFormat { hex, is_plain, digits, mark };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (mut texts, mut runs, mut distinct) =
        (Texts::default(), Runs::default(), Distinct::default());
    let mut names: Vec<_> = model
        .registers
        .iter()
        .map(|register| ShortText::new(&register.text).unwrap_or_default())
        .collect();
    let name_runs: Vec<_> = model
        .classes
        .values()
        .map(|class| name_run(class, &mut names))
        .collect();
    let starts = model.forms.iter().map(|form| {
        let mut builder = PrinterBuilder {
            model,
            form,
            name_runs: &name_runs,

            pieces: Vec::new(),
        };
        builder.parts(&form.syntax, Then::End);
        let hidden = builder
            .pieces
            .iter_mut()
            .filter(|it| it.then == Then::Hidden);
        hidden
            .rev()
            .zip(0..)
            .for_each(|(piece, later)| piece.names = later);
        let is_silent = builder
            .pieces
            .last()
            .is_some_and(|it| it.text == ShortText::default());
        let len = (builder.pieces.len() - usize::from(is_silent)).min(255) as u32;
        let ids = builder
            .pieces
            .into_iter()
            .map(|piece| distinct.insert_full(piece).0 as u16);
        (len << 24 | runs.add(ids.map(u16::to_le_bytes)).0).to_le_bytes()
    });
    let hex = match model.settings.hex {
        0 => "0x".to_owned(),
        sign => char::from(sign).into(),
    };
    Data {
        leads: ["", "-", &hex, &format!("-{hex}")]
            .into_iter()
            .filter_map(ShortText::new)
            .collect(),
        has_floats: model
            .classes
            .values()
            .any(|class| class.kind == ClassKind::Float),
        starts: starts.collect(),
        runs: runs.rows,
        pieces: distinct.into_iter().collect(),
        names: names.iter().map(|name| name.0).collect(),
        entries: model
            .classes
            .values()
            .flat_map(|it| &*it.entries)
            .map(|it| texts.add(&it.text))
            .collect(),
        formats: Vec::from_iter(model.classes.values().map(|class| NumberFormat {
            hex: class.hex,
            is_plain: is_plain(class),
            digits: class.digits,
            mark: texts.add(&class.mark),
        })),
        text: texts.text + &" ".repeat(CHUNK),
    }
}

/// Whether all the values of `class` print as signed numbers.
fn is_plain(class: &Class) -> bool {
    class.kind == ClassKind::Integer
        && class.entries.is_empty()
        && (class.signed || class.width + class.scale < 64)
}

/// Where the names of `class` start in `names`, if its values can pick them on every CPU.
fn name_run(class: &Class, names: &mut Vec<ShortText>) -> Option<u16> {
    class
        .entries
        .iter()
        .try_for_each(|entry| ShortText::new(&entry.text).map(drop))?;
    if class.kind != ClassKind::Enum {
        return (class.kind == ClassKind::Registers).then_some(0);
    }
    let firsts = class.entries.chunk_by(|a, b| a.code == b.code);
    let varies = firsts
        .clone()
        .any(|it| it.len() > 1 && it[0].needs != Condition::ALWAYS);
    let start = u16::try_from(names.len())
        .ok()
        .filter(|_| !varies && class.width <= 8)?;
    for first in firsts.map(|entries| &entries[0]) {
        names.resize(
            usize::from(start) + usize::from(first.code),
            ShortText::default(),
        );
        names.extend(ShortText::new(&first.text));
    }
    Some(start)
}

struct PrinterBuilder<'a> {
    name_runs: &'a [Option<u16>],
    model: &'a Model,
    form: &'a Form,

    pieces: Vec<Piece>,
}

impl PrinterBuilder<'_> {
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
                    let then = match names {
                        Some(_) => Then::Name,
                        None if is_plain(class) && !class.hex => Then::Decimal,
                        None => Then::Operand,
                    };
                    let piece = self.push(text, then);
                    (piece.operand, piece.names) = (*operand, names.unwrap_or(0));
                }
                Part::Optional {
                    hidden,
                    parts: inner,
                } => {
                    let alike = parts[index..]
                        .iter()
                        .take_while(|next| self.reads_alike(part, next));
                    let exact_count = alike.map(|part| part.operands().len()).sum::<usize>() as u8;
                    let operands = part.operands();
                    let piece = self.push(
                        text,
                        if *hidden {
                            Then::Hidden
                        } else {
                            Then::Optional
                        },
                    );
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
        let class = |operand: &u8| {
            self.model
                .class(self.form.operands[usize::from(*operand)].class)
        };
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
    fn push(&mut self, mut text: &str, then: Then) -> &mut Piece {
        loop {
            let cut =
                (0..=ShortText::BYTES.min(text.len())).rfind(|&cut| text.is_char_boundary(cut));
            let (first, rest) = text.split_at(cut.unwrap_or(0));
            let (short, last) = (ShortText::new(first).unwrap_or_default(), self.pieces.len());
            let then = if rest.is_empty() { then } else { Then::Text };
            self.pieces.push(Piece {
                text: short,
                then,
                names: 0,
                operand: 0,
                count: 0,
                exact_count: 0,
                skip: 0,
            });
            if rest.is_empty() {
                return &mut self.pieces[last];
            }
            text = rest;
        }
    }
}
