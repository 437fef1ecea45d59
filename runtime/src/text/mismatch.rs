//! Why a line did not match. This is worked out only after a failure, by walking the trie again.

use core::fmt;

use super::expression::{ExpressionError, Fault};
use super::matcher::{MAX_LINE, Observer, Views};
use super::speller::Speller;
use crate::error::{EncodeError, OperandError, PacketError};
use crate::id::{Condition, FormId};
use crate::inst::MAX_OPERANDS;
use crate::tables::features::FeatureTables;
use crate::tables::lexicon::Symbol;
use crate::tables::pool::Span;

/// How many different expectations at one place are kept.
const KEPT: usize = 48;
/// How many of them a message names.
const NAMED: usize = 6;

/// Why one path through the trie ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    /// The path wanted this token.
    Literal(Symbol),
    /// The path wanted one of the tokens of the switch with this state.
    Switch(u32),
    /// The path wanted one of the names that start from this state.
    Names(u32),
    /// The path wanted an operand that this reader takes.
    Class(u32),
    /// The path wanted the end of the line.
    End,
    /// The path wanted an operand to repeat the value that it had earlier in the line.
    Tie,
    /// The name needs other features.
    NameNeeds(Condition),
    /// The expression is wrong.
    Expression(Fault),
    /// The whole line has the shape of a form that refuses it.
    Form {
        /// The form.
        form: FormId,
        /// The features that the form needs, if the CPU lacks them.
        needs: Option<Condition>,
        /// Why the form refuses the operands, if it does.
        error: Option<EncodeError<'static>>,
        /// The text of the `where` that does not hold, if one does not.
        constraint: Span,
    },
}

/// Text that is no instruction, or no packet. It prints as a message of one line.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Mismatch<'t> {
    /// The byte of the text that the message is about.
    pub offset: usize,
    /// The length of the token at `offset`.
    pub len: usize,
    /// What is wrong.
    #[doc(hidden)]
    pub cause: Cause<'t>,
}

/// What is wrong with a line.
#[derive(Clone, Copy, Debug)]
pub enum Cause<'t> {
    /// The nearest forms go on with something else.
    Expected(Expected<'t>),
    /// The instruction needs these features.
    Needs(&'t str),
    /// The register or name needs these features.
    NameNeeds(&'t str),
    /// An operand cannot have its value.
    Operand(OperandError),
    /// The form's `where`, which has this text, does not hold.
    Constraint(&'t str),
    /// An operand that is written twice has two values.
    Tie,
    /// An expression is wrong.
    Expression(Fault),
    /// The line has more than [`MAX_LINE`] bytes.
    TooLong,
    /// The instructions are right, but do not make a packet.
    Packet(PacketError<'t>),
}

impl<'t> Mismatch<'t> {
    /// The rule that is broken, if the text has instructions that do not make a packet.
    pub fn packet_error(&self) -> Option<PacketError<'t>> {
        match self.cause {
            Cause::Packet(error) => Some(error),
            _ => None,
        }
    }

    /// The text has something other than `wanted` at `offset`; `literal` puts `wanted` in quotes.
    pub(crate) fn expected(offset: usize, wanted: &'t str, literal: bool) -> Self {
        let mut expected = Expected::default();
        expected.add(wanted, literal);
        let (len, cause) = (1, Cause::Expected(expected));
        Self { offset, len, cause }
    }
}

impl<'t> From<PacketError<'t>> for Mismatch<'t> {
    fn from(error: PacketError<'t>) -> Self {
        let (offset, len, cause) = (0, 0, Cause::Packet(error));
        Self { offset, len, cause }
    }
}

/// What the nearest forms have where a line has something else.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected<'t> {
    /// The first few expectations, each with whether it is literal text.
    named: [(&'t str, bool); NAMED],
    count: usize,
    /// Whether the line goes wrong at its first token.
    pub at_start: bool,
    /// A word that is spelt nearly as the line's is.
    pub suggestion: Option<&'t str>,
}

impl<'t> Expected<'t> {
    fn add(&mut self, text: &'t str, literal: bool) {
        if !self.named[..self.count.min(NAMED)].contains(&(text, literal)) {
            if let Some(slot) = self.named.get_mut(self.count) {
                *slot = (text, literal);
            }
            self.count += 1;
        }
    }
}

impl fmt::Display for Expected<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count == 0 || self.at_start && self.count > NAMED {
            f.write_str("unknown instruction")?;
        } else if self.suggestion.is_some() && (self.count == 1 || self.count > NAMED) {
            f.write_str("this word cannot stand here")?;
        } else {
            for (index, (text, literal)) in self.named.iter().take(self.count).enumerate() {
                let lead = match index {
                    0 => "expected ",
                    _ if index + 1 == self.count => " or ",
                    _ => ", ",
                };
                let quote = if *literal { "`" } else { "" };
                write!(f, "{lead}{quote}{text}{quote}")?;
            }
            if self.count > NAMED {
                f.write_str(" or others")?;
            }
        }
        self.suggestion
            .map_or(Ok(()), |word| write!(f, "; did you mean `{word}`?"))
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Expected(expected) => expected.fmt(f),
            Self::Needs(features) => EncodeError::Needs(features).fmt(f),
            Self::NameNeeds(features) => write!(f, "this name needs {features}"),
            Self::Operand(error) => error.fmt(f),
            Self::Constraint("") => EncodeError::Constraint.fmt(f),
            Self::Constraint(text) => write!(f, "this instruction requires `{text}`"),
            Self::Tie => f.write_str("this operand must be the same as the one written before"),
            Self::Expression(fault) => ExpressionError { offset: 0, fault }.fmt(f),
            Self::TooLong => write!(f, "this statement is longer than {MAX_LINE} bytes"),
            Self::Packet(error) => error.fmt(f),
        }
    }
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Packet(error) => error.fmt(f),
            cause => write!(f, "column {}: {cause}", self.offset + 1),
        }
    }
}

impl fmt::Debug for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Mismatch<'_> {}

/// Keeps the misses that got furthest along the line, and the nearest form that has its shape.
pub(crate) struct NearMisses {
    starts: [usize; MAX_OPERANDS],
    furthest: usize,
    misses: [Miss; KEPT],
    count: usize,
    /// The nearest form that has the line's shape: its distance, where it fails, and how.
    form: Option<((u8, i128), usize, Miss)>,
}

impl Default for NearMisses {
    fn default() -> Self {
        Self {
            starts: [0; MAX_OPERANDS],
            furthest: 0,
            misses: [Miss::End; KEPT],
            count: 0,
            form: None,
        }
    }
}

impl Observer for NearMisses {
    const WATCHES: bool = true;
    fn operand(&mut self, operand: usize, offset: usize) {
        self.starts[operand] = offset;
    }

    fn miss(&mut self, offset: usize, miss: Miss) {
        if let Miss::Form { needs, error, .. } = miss {
            let disabled = u8::from(needs.is_some());
            let (distance, offset) = match error {
                None => ((0, 0), 0),
                Some(EncodeError::Operand(operand, error)) => {
                    let distance = match error {
                        OperandError::Range { min, max, .. } => {
                            (2 + 2 * disabled, i128::from(min) - i128::from(max))
                        }
                        OperandError::Fixed => (6, 0),
                        _ => (2 + 2 * disabled, 1),
                    };
                    (distance, self.starts[usize::from(operand)])
                }
                Some(_) => ((1 + 2 * disabled, 0), 0),
            };
            if self.form.is_none_or(|(nearest, ..)| distance < nearest) {
                self.form = Some((distance, offset, miss));
            }
            return;
        }
        if offset > self.furthest {
            (self.furthest, self.count) = (offset, 0);
        }
        let is_new = !self.misses[..self.count].contains(&miss);
        if offset == self.furthest && self.count < KEPT && is_new {
            self.misses[self.count] = miss;
            self.count += 1;
        }
    }
}

impl NearMisses {
    pub fn conclude<'t>(
        &self,
        views: Views<'t>,
        features: &FeatureTables<'t>,
        line: &[u8],
    ) -> Mismatch<'t> {
        if line.len() > MAX_LINE {
            let (offset, len, cause) = (0, 1, Cause::TooLong);
            return Mismatch { offset, len, cause };
        }
        let (tables, end) = (views.tables, line.len());
        let token = |at| match views.lexicon.token(line, at) {
            Some((_, token)) => token.start..token.end,
            None => end..end,
        };
        let place = token(self.form.map_or(self.furthest, |(_, offset, _)| offset));
        let cause = |miss: &Miss| match *miss {
            Miss::Form {
                form,
                needs,
                error,
                constraint,
            } => Some(match (error, needs) {
                (Some(EncodeError::Operand(operand, OperandError::NotInClass)), _) => {
                    let class = views.forms.field(form, operand.into()).class;
                    Mismatch::expected(0, tables.called[class.index()].text(tables.text), false)
                        .cause
                }
                (Some(EncodeError::Operand(_, error)), _) => Cause::Operand(error),
                (_, Some(needs)) => Cause::Needs(features.condition_text(needs)),
                _ => Cause::Constraint(constraint.text(tables.text)),
            }),
            Miss::NameNeeds(needs) => Some(Cause::NameNeeds(features.condition_text(needs))),
            Miss::Expression(fault) => Some(Cause::Expression(fault)),
            Miss::Tie => Some(Cause::Tie),
            _ => None,
        };
        let form = self.form.map(|(.., miss)| miss);
        let mut misses = form.iter().chain(&self.misses[..self.count]);
        let cause = misses.find_map(cause);
        let (word, at_start) = (&line[place.clone()], place == token(0));
        Mismatch {
            offset: place.start,
            len: word.len(),
            cause: cause.unwrap_or_else(|| Cause::Expected(self.expected(views, word, at_start))),
        }
    }

    fn expected<'t>(&self, views: Views<'t>, word: &[u8], at_start: bool) -> Expected<'t> {
        let (tables, lexicon) = (views.tables, views.lexicon);
        let spell = |symbol| lexicon.spell(symbol);
        let mut expected = Expected {
            at_start,
            ..Expected::default()
        };
        let mut speller = Speller::new(word);
        let misses = &self.misses[..self.count];
        for miss in misses {
            let reader = match *miss {
                Miss::Class(reader) => tables.readers.get(reader as usize),
                Miss::Names(state) => tables.readers.iter().find(|it| it.names == state),
                _ => None,
            };
            if let Some(reader) = reader {
                expected.add(tables.called[reader.class.index()].text(tables.text), false);
                let names = tables.symbols_from(lexicon, reader.names).map(spell);
                // A register of another class or number is no slip of the pen.
                let long = names.filter(|name| name.len() > 3);
                long.for_each(|name| speller.consider(name));
            }
        }
        for miss in misses {
            let mut add = |symbol| {
                expected.add(spell(symbol), true);
                speller.consider(spell(symbol));
            };
            match *miss {
                Miss::Literal(symbol) => add(symbol),
                Miss::Switch(step) => tables.symbols_from(lexicon, step).for_each(add),
                _ => {}
            }
        }
        if misses.contains(&Miss::End) {
            expected.add("the end of the instruction", false);
        }
        expected.suggestion = speller.nearest();
        expected
    }
}
