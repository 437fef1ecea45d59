//! Suggests the word that a misspelt one was meant to be.

/// Finds the candidate that a misspelt word was most likely meant to be.
pub struct Speller<'w, 'c> {
    word: &'w [u8],
    nearest: Option<(usize, &'c str)>,
}

impl<'w, 'c> Speller<'w, 'c> {
    const LONGEST: usize = 48;

    /// A speller for `word`.
    pub fn new(word: &'w [u8]) -> Self {
        Self {
            word,
            nearest: None,
        }
    }

    /// Offers a word that would have been right.
    pub fn consider(&mut self, candidate: &'c str) {
        let (word, other) = (self.word, candidate.as_bytes());
        if word.len().max(other.len()) > Self::LONGEST || word.len() < 2 || word == other {
            return;
        }
        // Edits are insertions, deletions, changes and swaps of neighbours; case is free.
        let mut rows = [[0; Self::LONGEST + 1]; 3];
        for i in 0..=word.len() {
            rows.rotate_right(1);
            for j in 0..=other.len() {
                let same = |a: usize, b: usize| word[i - a].eq_ignore_ascii_case(&other[j - b]);
                rows[0][j] = match (i, j) {
                    (0, _) | (_, 0) => i + j,
                    (2.., 2..) if same(1, 2) && same(2, 1) && !same(1, 1) => rows[2][j - 2] + 1,
                    _ => (rows[1][j - 1] + usize::from(!same(1, 1)))
                        .min(rows[1][j].min(rows[0][j - 1]) + 1),
                };
            }
        }
        let found = (rows[0][other.len()], candidate);
        if found.0 <= (word.len() + 1) / 3 && self.nearest.is_none_or(|nearest| found < nearest) {
            self.nearest = Some(found);
        }
    }

    /// The nearest candidate, if any is near enough.
    pub fn nearest(&self) -> Option<&'c str> {
        self.nearest.map(|(_, candidate)| candidate)
    }
}
