//! The AArch64 description against LLVM.

mod decoding;
mod words;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use isagen_harness::command;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::workspace::{isagen, root};

use crate::Options;
use crate::asm::{self, Isa};

pub const CHECKS: &[crate::Check] = &[
    ("decode-random", decoding::random),
    ("decode-forms", decoding::forms),
    ("decode-system", decoding::system),
    ("random-source", decoding::source),
    ("forms", forms),
    ("cases", |_| asm::cases::check(Isa::Aarch64)),
    ("objects", |it| asm::same_objects(Isa::Aarch64, it)),
    ("listings", |it| asm::same_listings(Isa::Aarch64, it)),
    ("source", |it| asm::source_survives(Isa::Aarch64, it)),
    ("linked", |it| asm::linked::check(Isa::Aarch64, it)),
    ("lua", |_| {
        asm::lua_runs(Target::Aarch64, &["--isa", "aarch64"])
    }),
];

fn description() -> PathBuf {
    root().join("descriptions/aarch64/aarch64.isa")
}

/// Instances of every form, also with symbols, give llvm-mc's bytes and relocations, and those
/// bytes give its text.
fn forms(_: &Options) -> Result<String> {
    let llvm = format!(
        "llvm-mc-22 -triple=aarch64 -mattr={},+pauth",
        decoding::EVERYTHING
    );
    let output = command!(
        isagen()?,
        "check",
        description(),
        "--no-select",
        "--no-prove"
    )
    .args([
        &format!("--features={},+pauth", decoding::EVERYTHING),
        "--against",
        &format!("{llvm} -filetype=obj"),
    ])
    .args(["--against-disasm", &format!("{llvm} --disassemble")])
    .attempt(b"")?;
    let summary = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    ensure!(output.status.success(), "{summary}");
    Ok(summary)
}
