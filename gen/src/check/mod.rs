//! Checks on the whole model. Those on overlaps also decide which form wins each.
//!
//! Every check is exact, or reports that it could not decide.

mod alignment;
mod candidates;
mod encodings;
mod lines;
mod mappings;
mod overlap;
pub mod select;
mod shapes;
mod syntaxes;
mod templates;
mod witness;

use crate::model::Model;
use crate::model::logic::Formulas;
use crate::model::patterns::FixedBits;
use crate::syntax::diagnostic::Report;
pub use overlap::Precedence;
pub use syntaxes::{Reach, reach};

/// What the checks found out that the tables are built from.
pub(crate) struct Findings {
    /// Who wins where forms take the same word.
    pub words: Precedence,
    /// Who wins where forms take the same line.
    pub lines: Precedence,
    /// For each space, bits that all words of each form have.
    pub fixed_bits: Vec<Vec<FixedBits>>,
}

/// Runs every check but those of selection. Gives `None` if the forms are not fit to be compared.
pub(crate) fn check(model: &Model, report: &mut Report) -> Option<Findings> {
    shapes::listed_aliases(model, report);
    shapes::word_boundaries(model, report);
    shapes::signs(model, report);
    if !shapes::template_lengths(model, report) {
        return None;
    }
    let mut formulas = Formulas::new(model);
    mappings::check(&mut formulas, report);
    let (words, fixed_bits) = encodings::check(&mut formulas, report);
    Some(Findings {
        words,
        lines: syntaxes::check(&mut formulas, report),
        fixed_bits,
    })
}
