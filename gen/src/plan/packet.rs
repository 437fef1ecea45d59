//! The tables of the `packet` record.

use isagen_runtime::tables::packet::{Pair, Run, Suffix, Traits};

use super::Description;
use super::view::{rows, view};
pub use crate::model::packet::Packets as Data;

view!(packet::PacketTables lends {
    words, word_bytes, frame, more, last, open, close, separator, filler, prefix, suffixes, pair,
    spaces, traits_of, traits, halves, text,
});
rows!(Run; Pair; Suffix; Traits);

/// Builds the view.
pub fn build(description: &Description) -> Data {
    description.model.packets.clone()
}
