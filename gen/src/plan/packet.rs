//! The tables of the `packet` record.

use super::Description;
use super::row::rows;
use super::view::view;
pub use crate::model::packet::Packets as Data;

view!(packet::PacketTables lends {
    words, word_bytes, frame, more, last, open, close, separator, filler, prefix, suffixes, pair,
    spaces, traits_of, traits, halves, text,
});

rows! {
    packet::Run { shift, width };
    packet::Suffix { text, set, mark, needs };
    packet::Suffixes(bits);
    packet::Pair { frame, first, second, select };
    packet::Traits { consumes, produces, counted, compound };
}

/// Builds the view.
pub fn build(description: &Description) -> Data {
    description.model.packets.clone()
}
