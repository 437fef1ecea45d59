//! Benchmarks of the `sass` area.

use std::fs;

use anyhow::Result;
use xtask::measure::side_by_side;
use xtask::process::Run;
use xtask::report::{self, Goal};
use xtask::{command, packages, workspace};

use crate::conform::sass::corpus;
use crate::probe::nvdisasm::Nvdisasm;

pub const BENCHES: &[super::Bench] = &[("words", words)];

/// nvJPEG's code for sm_90, repeated to a million words, through both commands and nvdisasm.
fn words() -> Result<()> {
    let code = corpus::code(&corpus::cubins(&packages::nvjpeg()?, "sm_90")?)?;
    let folder = workspace::scratch("sass-bench")?;
    let [words, source, listing] =
        ["words.bin", "words.s", "words.txt"].map(|name| folder.join(name));
    fs::write(&words, code.repeat(16_000_000usize.div_ceil(code.len())))?;
    let program = workspace::isagen_release()?;
    let isagen = |job, input| {
        command!(
            program, job, "--isa", "sass", "--cpu", "sm_90", "-f", "bin", input
        )
    };
    isagen("disasm", &words)
        .args(["--source", "-o"])
        .arg(&source)
        .run()?;
    isagen("disasm", &words).arg("-o").arg(&listing).run()?;

    let mut assemble = isagen("asm", &source);
    assemble.args(["-o", "-"]);
    let [disassembled, assembled] = side_by_side(5, [&isagen("disasm", &words), &assemble])?;
    let [peer] = side_by_side(1, [&Nvdisasm::new("sm_90")?.command(&words)])?;
    let size = |path| fs::metadata(path).map(|file| file.len() as f64 / 1e6);
    let count = fs::metadata(&words)?.len() / 16;
    for (job, ours, goal, text) in [
        ("disasm", disassembled, 50.0, &listing),
        ("asm", assembled, 30.0, &source),
    ] {
        report::processes(
            &format!("{job}, {count} words"),
            ours,
            ("nvdisasm", peer),
            goal,
        );
        report::figure(
            "  memory",
            ours.megabytes,
            "MB",
            Goal::AtMost(size(&words)? + size(text)? + 50.0),
        );
    }
    Ok(())
}
