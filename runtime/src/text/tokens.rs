//! The tokens of the line that is being matched.

use crate::tables::lexicon::{END, Lexicon, MAX_TOKENS, Symbol, UNKNOWN};

/// The tokens of a line of at most 65,535 bytes: each one's symbol and first byte.
#[derive(Clone, Copy)]
pub(crate) struct Tokens {
    tokens: [(Symbol, u16); MAX_TOKENS],
    /// Whether the line has more tokens than fit, in which case the last is [`UNKNOWN`] and not
    /// [`END`].
    pub cut: bool,
}

impl Tokens {
    pub const NONE: Self = Self {
        tokens: [(END, 0); MAX_TOKENS],
        cut: false,
    };

    /// Reads the tokens of `line` from `at` on.
    pub fn read(&mut self, &lexicon: &Lexicon<'_>, line: &[u8], mut at: usize) {
        for slot in &mut self.tokens {
            let Some((symbol, token)) = lexicon.token(line, at) else {
                (*slot, self.cut) = ((END, line.len() as u16), false);
                return;
            };
            (*slot, at) = ((symbol, token.start as u16), token.end);
        }
        (self.tokens[MAX_TOKENS - 1].0, self.cut) = (UNKNOWN, true);
    }

    #[inline(always)]
    pub fn symbol(&self, token: usize) -> Symbol {
        self.tokens[token % MAX_TOKENS].0
    }

    #[inline(always)]
    pub fn start(&self, token: usize) -> usize {
        self.tokens[token % MAX_TOKENS].1.into()
    }
}
