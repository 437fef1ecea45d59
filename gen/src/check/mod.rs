//! Checks on the whole model. Those on overlaps also decide which form wins each.

mod encodings;
mod overlap;
mod paths;
pub mod select;
mod shapes;
mod syntaxes;

use isagen_runtime::Target;

use crate::plan::Description;
use crate::plan::trie;
use crate::syntax::diagnostic::Report;

/// Runs every check, and gives `description` the ranks that its decoder and matcher go by.
pub(crate) fn check(description: &mut Description, report: &mut Report) {
    description.decode_ranks = vec![0; description.model.forms.len()];
    shapes::listed_aliases(&description.model, report);
    shapes::word_boundaries(&description.model, report);
    if !shapes::fits_tables(description, report) {
        return;
    }
    description.decode_ranks = encodings::check(description, report);
    let ranks = syntaxes::check(description, report);
    description.match_tables();
    if let Some(cell) = description.views.match_tables.take() {
        let mut data = cell.into_owner();
        for (row, rank) in data.rows.iter_mut().zip(ranks) {
            (row.rank, row.contested) = (rank, rank != 0);
        }
        description.views.match_tables = trie::Cell::new(data, |data| data.lend()).into();
    }
}
