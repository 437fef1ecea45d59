//! The printer's pieces.

use isagen_runtime::form::ClassKind;
use isagen_runtime::print::{NumberFormat, Piece, Then};
use isagen_runtime::sink::CHUNK;
use isagen_runtime::{Le32, Span};

use super::pool::{Distinct, Runs, Texts};
use super::view::{rows, view};
use crate::Description;
use crate::model::{Form, Model, Part};

view!(print::PrintTables {
    hex: String,
    starts: Vec<Le32>,
    runs: Vec<Le32>,
    pieces: Vec<Piece>,
    registers: Vec<Span>,
    entries: Vec<Span>,
    formats: Vec<NumberFormat>,
    text: String,
});

rows!(Piece: Then; NumberFormat);

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (mut texts, mut runs, mut distinct) =
        (Texts::default(), Runs::default(), Distinct::default());
    let starts = model.forms.iter().map(|form| {
        let mut builder = Builder {
            model,
            form,
            texts: &mut texts,
            pieces: Vec::new(),
        };
        builder.parts(&form.syntax, Then::End);
        let ids = builder
            .pieces
            .into_iter()
            .map(|piece| distinct.insert_full(piece).0 as u32);
        runs.add(ids.map(u32::to_le_bytes)).0.to_le_bytes()
    });
    Data {
        hex: match model.settings.hex {
            0 => "0x".to_owned(),
            sign => char::from(sign).into(),
        },
        starts: starts.collect(),
        runs: runs.rows,
        pieces: distinct.into_iter().collect(),
        registers: model
            .registers
            .iter()
            .map(|register| texts.add(&register.text))
            .collect(),
        entries: model
            .classes
            .values()
            .flat_map(|it| &*it.entries)
            .map(|it| texts.add(&it.text))
            .collect(),
        formats: Vec::from_iter(model.classes.values().map(|class| NumberFormat {
            hex: class.hex,
            digits: class.digits,
            mark: texts.add(&class.mark),
        })),
        text: texts.text + &" ".repeat(CHUNK),
    }
}

struct Builder<'a> {
    model: &'a Model,
    form: &'a Form,
    texts: &'a mut Texts,
    pieces: Vec<Piece>,
}

impl Builder<'_> {
    fn parts(&mut self, parts: &[Part], last: Then) {
        let mut text = "";
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Text(literal) => {
                    text = literal;
                    continue;
                }
                Part::Operand(operand) | Part::Tie(operand) => {
                    let then = match self
                        .model
                        .class(self.form.operands[usize::from(*operand)].class)
                        .kind
                    {
                        ClassKind::Registers => Then::Register,
                        ClassKind::Enum => Then::Name,
                        _ => Then::Number,
                    };
                    self.push(text, then).operand = *operand;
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
                    self.pieces[start - 1].skip = (self.pieces.len() - start) as u8;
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

    fn push(&mut self, text: &str, then: Then) -> &mut Piece {
        let Span(start, len) = self.texts.add(text);
        self.pieces.push(Piece {
            start,
            len: len as u8,
            then,
            operand: 0,
            count: 0,
            exact_count: 0,
            skip: 0,
        });
        let last = self.pieces.len() - 1;
        &mut self.pieces[last]
    }
}
