//! The function builder beside Cranelift's. The crate `tests/bench/builder` measures both; it lies
//! outside the workspace, so that nothing else has to build Cranelift.

use anyhow::Result;
use isagen_harness::process::Run;

pub const BENCHES: &[crate::Bench] = &[("cranelift", cranelift)];

fn cranelift() -> Result<()> {
    crate::peers::outside_workspace("builder").show()
}
