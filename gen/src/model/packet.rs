//! The `packet` record, resolved.

use isagen_runtime::tables::packet::{Pair, Run, Suffix, Traits};
use isagen_runtime::{FormId, Le16, SpaceId};

/// The `packet` record. [`isagen_runtime::tables::packet::PacketTables`] documents the fields.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the runtime documents them")]
pub struct Packets {
    pub words: u8,
    pub word_bytes: u8,
    pub frame: Run,
    pub more: u8,
    pub last: u8,
    pub open: String,
    pub close: String,
    pub separator: String,
    pub filler: Option<FormId>,
    pub prefix: Option<FormId>,
    pub suffixes: Vec<Suffix>,
    pub pair: Pair,
    pub spaces: Vec<(SpaceId, SpaceId)>,
    pub traits_of: Vec<Le16>,
    pub traits: Vec<Traits>,
    pub halves: Vec<Le16>,
    pub text: String,
}
