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
use crate::syntax::diagnostic::Report;
pub use overlap::Precedence;
pub use syntaxes::{Reach, reach};

/// Runs every check but those of selection. Gives who wins a word and who wins a line, unless the
/// forms are not fit to be compared.
pub(crate) fn check(model: &Model, report: &mut Report) -> Option<[Precedence; 2]> {
    shapes::listed_aliases(model, report);
    shapes::word_boundaries(model, report);
    if !shapes::template_lengths(model, report) {
        return None;
    }
    let mut formulas = Formulas::new(model);
    mappings::check(&mut formulas, report);
    Some([
        encodings::check(&mut formulas, report),
        syntaxes::check(&mut formulas, report),
    ])
}
