//! The limits that the tables' small indices set.

use isagen_runtime::Target;
use isagen_runtime::tables::lexicon::FIRST_WORD;
use isagen_runtime::tables::trie::Step;

use super::Description;
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;

/// Reports a description whose tables cannot hold it.
pub(crate) fn check(description: &Description, report: &mut Report) {
    let (print, trie) = (description.print_tables(), description.match_tables());
    let too_large = description.lexicon().words.len() >= usize::from(u16::MAX - FIRST_WORD)
        || description.model.classes.len().max(print.pieces.len()) > u16::MAX.into()
        || trie.steps.len().max(trie.edges.len()).max(print.runs.len()) >= Step::POSITIONS;
    if too_large {
        let message = "this description is too large for the tables";
        report
            .error(Place::default(), message)
            .hint("its templates may have 65,000 distinct words and pieces, and 8 million tokens");
    }
}
