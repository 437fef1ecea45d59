//! Raw words give llvm-objdump's text, and `<unknown>` where it does.

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_gen::Description;
use isagen_harness::report::Tally;
use isagen_harness::workspace::isagen;
use isagen_harness::{command, round_trip};

use super::{description, words};
use crate::Options;
use crate::asm::words::Listers;

/// Every feature of the description but `pauth`, with which LLVM decodes more than the hints.
pub const EVERYTHING: &str = "+v8.2a,+aes,+sha2,+sha3,+sm4,+dotprod,+fp16fml,+rcpc,+bti,+spe";

/// Smaller sets, which show that each instruction needs the right feature.
const PARTIAL: [&str; 7] = [
    "+neon",
    "-fp-armv8",
    "-neon,+fullfp16,+lse",
    "+v8.1a,+aes,+sm4",
    "+crc,+rcpc,+sha2,+dotprod,+ccpp",
    "+lor,+rdm,+fullfp16,+ras",
    "+sha3,+fp16fml,+bti",
];

/// Uniformly random words.
pub fn random(options: &Options) -> Result<String> {
    let (random, mut tally) = (&mut Rng::with_seed(5), Tally::default());
    for _ in 0..options.count(1, 10) {
        let count = options.count(100_000, 1_000_000);
        compare(EVERYTHING, &words::uniform(random, count), &mut tally)?;
    }
    tally.finish("words")
}

/// Words of every form and their neighbours, on each set of features.
pub fn forms(options: &Options) -> Result<String> {
    let (random, mut tally) = (&mut Rng::with_seed(6), Tally::default());
    let description = Description::load(description(), &Default::default())?;
    let near = words::near_forms(&description, random, options.count(30, 1000));
    compare(EVERYTHING, &near, &mut tally)?;
    compare(EVERYTHING, &words::immediates(), &mut tally)?;
    for features in PARTIAL {
        let near = words::near_forms(&description, random, options.count(4, 60));
        compare(features, &near, &mut tally)?;
    }
    tally.finish("words")
}

/// Every hint, barrier, system instruction and system register.
pub fn system(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    let partial = &PARTIAL[..options.count(1, PARTIAL.len())];
    for features in partial.iter().chain([&EVERYTHING]) {
        compare(features, &words::system(), &mut tally)?;
    }
    compare(&format!("{EVERYTHING},+pauth"), &words::hints(), &mut tally)?;
    tally.finish("words")
}

/// Words of every form, and random ones, come back from `isagen disasm --source`.
pub fn source(options: &Options) -> Result<String> {
    let (random, target) = (&mut Rng::with_seed(7), ["--isa=aarch64", "--cpu=all"]);
    let description = Description::load(description(), &Default::default())?;
    let near = words::near_forms(&description, random, options.count(20, 300));
    let raw = round_trip::survives(&target, &near)?;
    round_trip::survives(
        &target,
        &words::uniform(random, options.count(50_000, 500_000)),
    )?;
    let summary = format!(
        "{} words of the forms come back, {raw} as `.inst`",
        near.len() / 4
    );
    // Raw words always come back. A word with a flipped or a reserved field is no instruction.
    ensure!(raw <= near.len() / 4 / 3, "too many are raw: {summary}");
    Ok(summary)
}

/// Compares the listings of `code` on the generic CPU with these changes to its `features`.
fn compare(features: &str, code: &[u8], tally: &mut Tally) -> Result<()> {
    let mut listers = Listers {
        isagen: command!(
            isagen()?,
            "disasm",
            "--isa=aarch64",
            format!("--features={features}")
        ),
        llvm: command!(
            "llvm-objdump-22",
            "-d",
            "-z",
            "--no-print-imm-hex",
            "--mcpu=generic"
        ),
        format: "elf64-aarch64".to_owned(),
    };
    listers.llvm.arg(format!("--mattr={features}"));
    listers.compare(features, code, tally)
}
