//! A description's `packet` record: framing bits, suffixes, pairs of sub-words and new values.

use super::pool::{Le16, Span};
use crate::id::{Condition, FormId, Register, SpaceId};

/// The most words in a packet, and the most instructions that can be written in one.
pub const MAX_WORDS: usize = 8;

/// A description's `packet` record.
#[derive(Clone, Copy, Debug)]
pub struct PacketTables<'t> {
    /// The most words in a packet; 0 if the target has no packets.
    pub words: u8,
    /// The bytes in a word, at most 8.
    pub word_bytes: u8,
    /// The bits of each word that frame the packet.
    pub frame: Run,
    /// The value of the framing bits in a word that another follows.
    pub more: u8,
    /// The value of the framing bits in the last word.
    pub last: u8,
    /// The text that starts a packet in assembly.
    pub open: &'t str,
    /// The text that ends a packet.
    pub close: &'t str,
    /// The text between the instructions of a packet.
    pub separator: &'t str,
    /// The instruction that pads a packet.
    pub filler: Option<FormId>,
    /// The instruction that is a prefix.
    pub prefix: Option<FormId>,
    /// What may follow `close`; those that stand for several come first.
    pub suffixes: &'t [Suffix],
    /// How two sub-words share the last word.
    pub pair: Pair,
    /// The spaces of both halves, by the value of [`Pair::select`].
    pub spaces: &'t [(SpaceId, SpaceId)],
    /// Each form's position in `traits`.
    pub traits_of: &'t [Le16],
    /// The distinct traits of forms.
    pub traits: &'t [Traits],
    /// For each register, its two parts, or twice itself if it does not have two.
    pub halves: &'t [Le16],
    /// The pool of the suffixes' text.
    pub text: &'t str,
}

/// Adjacent bits of a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The position of the lowest bit.
    pub shift: u8,
    /// The number of bits; less than 64.
    pub width: u8,
}

impl Run {
    /// The value of these bits in `word`.
    #[inline]
    pub const fn take(self, word: u64) -> u64 {
        word >> self.shift & ((1 << self.width) - 1)
    }

    /// The low bits of `value`, in their place.
    #[inline]
    pub const fn place(self, value: u64) -> u64 {
        (value & ((1 << self.width) - 1)) << self.shift
    }
}

/// The layout of a word that holds two sub-words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pair {
    /// The framing bits of such a word.
    pub frame: u8,
    /// The half that is written first.
    pub first: Run,
    /// The other half.
    pub second: Run,
    /// The high and the low bits of the number that picks the spaces of the halves.
    pub select: [Run; 2],
}

/// Text after a packet.
#[derive(Clone, Copy, Debug)]
pub struct Suffix {
    /// The suffix's text, in [`PacketTables::text`].
    pub text: Span,
    /// A bit for each basic suffix that the text stands for.
    pub set: u8,
    /// The word that holds the suffix, and that word's framing bits; `None` if it is not encoded.
    pub mark: Option<(u8, u8)>,
    /// The features that the suffix needs.
    pub needs: Condition,
}

/// How a form relates to the rest of its packet: through new values, or as a compound. Operands are
/// given by index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    /// The form's operand of a `produced` class.
    pub consumes: Option<u8>,
    /// The operands that the form `produces`.
    pub produces: [Option<u8>; 2],
    /// Whether the form has the attribute that the record's `counted` names.
    pub counted: bool,
    /// Whether the form is written as two instructions.
    pub compound: bool,
}

impl PacketTables<'_> {
    /// Whether the target has packets.
    #[inline]
    pub const fn exist(&self) -> bool {
        self.words != 0
    }

    /// What `form` has to do with the rest of its packet.
    #[inline]
    pub fn traits(&self, form: FormId) -> &Traits {
        &self.traits[usize::from(u16::from_le_bytes(self.traits_of[form.index()]))]
    }

    /// The result of a producer that the low bit of a distance picks: one of its two operands, or
    /// a half of its only one. `value` reads an operand.
    #[inline]
    pub(crate) fn result(
        &self,
        form: FormId,
        odd: bool,
        value: impl Fn(usize) -> i64,
    ) -> Option<Register> {
        let [first, second] = self.traits(form).produces;
        if let Some(second) = second {
            let operand = if odd { second } else { first? };
            return Some(Register(value(operand.into()) as u16));
        }
        let whole = usize::try_from(value(first?.into())).ok()?;
        let [low, high] = *self.halves.get(2 * whole..)?.first_chunk()?;
        (!odd || low != high).then(|| Register(u16::from_le_bytes(if odd { high } else { low })))
    }

    /// The suffix that `text` starts with, and its length there. Case makes no difference, and nor
    /// do blanks after a sign.
    pub fn suffix(&self, text: &[u8]) -> Option<(u8, usize)> {
        let length = |row: &Suffix| {
            let mut rest = text;
            for own in row.text.text(self.text).bytes() {
                rest.split_off_first()
                    .filter(|byte| byte.eq_ignore_ascii_case(&own))?;
                if own.is_ascii_punctuation() && own != b'_' {
                    rest = rest.trim_ascii_start();
                }
            }
            Some((row.set, text.len() - rest.len()))
        };
        let found = self.suffixes.iter().filter_map(length);
        found.max_by_key(|&(_, len)| len)
    }

    /// The rows that have any of `suffixes`.
    #[inline]
    pub(crate) fn suffixes_in(&self, suffixes: u8) -> impl Iterator<Item = &Suffix> + Clone {
        self.suffixes
            .iter()
            .filter(move |it| it.set & suffixes != 0)
    }
}
