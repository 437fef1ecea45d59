//! The limits that the tables' small indices set.

use isagen_runtime::Target;
use isagen_runtime::tables::lexicon::FIRST_WORD;
use isagen_runtime::tables::trie::Step;

use super::Description;
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;

/// Reports a description whose tables cannot hold it.
pub(crate) fn check(description: &Description, report: &mut Report) {
    let model = &description.model;
    let too_large = description.lexicon().words.len() >= usize::from(u16::MAX - FIRST_WORD)
        || model
            .classes
            .len()
            .max(description.print_tables().pieces.len())
            > u16::MAX.into()
        || description
            .match_tables()
            .steps
            .len()
            .max(description.match_tables().edges.len())
            .max(description.print_tables().runs.len())
            >= Step::POSITIONS;
    if too_large {
        report
            .error(
                Place::default(),
                "this description is too large for the tables",
            )
            .hint("its templates may have 65,000 distinct words and pieces, and 8 million tokens");
    }
}
