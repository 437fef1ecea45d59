//! Benchmarks of the `sass` area.

pub mod kernels;

use std::fs;
use std::path::Path;

use anyhow::Result;
use isagen_harness::measure::side_by_side;
use isagen_harness::process::Run;
use isagen_harness::report::{self, Goal};
use isagen_harness::{command, packages, workspace};

use isagen_conform::sass::corpus;
use isagen_conform::sass::probe::nvdisasm::Nvdisasm;

pub const BENCHES: &[crate::Bench] = &[
    ("nvjpeg", || words(&packages::nvjpeg()?)),
    ("cublas", || {
        words(&packages::cublas()?.join("libcublas.so.13"))
    }),
];

/// A million words of a library's code for sm_90, which is repeated if it has fewer.
pub fn million(library: &Path) -> Result<Vec<u8>> {
    let code = corpus::code(&corpus::cubins(library, "sm_90")?)?;
    Ok(code.into_iter().cycle().take(16_000_000).collect())
}

/// Lists and assembles a [`million`] words of `library`, beside nvdisasm.
fn words(library: &Path) -> Result<()> {
    let folder = workspace::scratch("sass-bench")?;
    let [words, source, listing] =
        ["words.bin", "words.s", "words.txt"].map(|name| folder.join(name));
    fs::write(&words, million(library)?)?;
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
