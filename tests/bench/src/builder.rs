//! The function builder beside Cranelift's. The crate `tests/bench/builder` measures both; it lies
//! outside the workspace, so that nothing else has to build Cranelift.

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::workspace;

pub const BENCHES: &[crate::Bench] = &[("cranelift", cranelift)];

fn cranelift() -> Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "-q", "--release", "--bin", "isagen-bench-builder"]);
    cargo.args([
        "--manifest-path",
        "tests/bench/builder/Cargo.toml",
        "--target-dir",
    ]);
    cargo.arg(workspace::target()).show()
}
