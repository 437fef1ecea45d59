//! The `packet` record, resolved.

use isagen_runtime::tables::packet::{Pair, Run};
use isagen_runtime::{AttributeId, Condition, FormId, SpaceId};

/// How the words of a target make packets.
#[derive(Clone, Debug, Default)]
pub struct Packets {
    /// The most words in a packet; 0 if the target has no packets.
    pub words: u8,
    /// The bits of each word that frame the packet.
    pub frame: Run,
    /// The value of the framing bits in a word that another follows.
    pub more: u8,
    /// The value of the framing bits in the last word.
    pub last: u8,
    /// The text that starts a packet in assembly.
    pub open: String,
    /// The text that ends a packet.
    pub close: String,
    /// The text between the instructions of a packet.
    pub separator: String,
    /// The instruction that pads a packet.
    pub filler: Option<FormId>,
    /// What may follow `close`: the basic suffixes in the record's order, then those with `means`.
    pub suffixes: Vec<Suffix>,
    /// How two sub-words share the last word, if `spaces` has rows.
    pub pair: Pair,
    /// The spaces of both halves, by the value of [`Pair::select`].
    pub spaces: Vec<(SpaceId, SpaceId)>,
    /// A consumer that has this flag counts only the instructions that have it too in its distance.
    pub counted: Option<AttributeId>,
}

/// Text that may follow a packet, such as `:endloop0`.
#[derive(Clone, Debug)]
pub struct Suffix {
    /// How the suffix is written.
    pub text: String,
    /// A bit for each basic suffix that the text stands for.
    pub set: u8,
    /// The word that holds the suffix, and that word's framing bits; `None` if it is not encoded.
    pub mark: Option<(u8, u8)>,
    /// The features that the suffix needs.
    pub needs: Condition,
}
