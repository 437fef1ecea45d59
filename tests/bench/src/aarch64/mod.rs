//! AArch64's library beside hand-written decoders and dynasm-rs.

mod emit;

use anyhow::Result;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;

use crate::peers;

pub const BENCHES: &[crate::Bench] = &[("decode", decode), ("emit", emit::emit)];

fn decode() -> Result<()> {
    let code = peers::sqlite_code(Target::Aarch64)?;
    peers::outside_workspace("decoders").arg(code).show()
}
