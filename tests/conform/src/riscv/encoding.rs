//! Lines give llvm-mc's bytes, compressed where it compresses.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::command;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;

use super::machine::{self, FULL, Machine, PARTIAL};
use crate::Options;

/// Whatever LLVM prints for a word, with and without aliases. It prints vector instructions whose
/// registers overlap, and refuses to read them.
pub fn instructions(options: &Options) -> Result<String> {
    let (count, partial) = if options.quick {
        (50_000, 0)
    } else {
        (500_000, PARTIAL.len())
    };
    let random = &mut Rng::with_seed(6);
    let mut tally = Tally::default();
    for &machine in FULL.iter().chain(&PARTIAL[..partial]) {
        let mut code = machine::all_halfwords();
        code.extend(machine::swept_words());
        code.extend(machine::pointed_words(random, count));
        let mut input = String::new();
        let mut rest = code.as_slice();
        while let [first, ..] = rest {
            let word;
            (word, rest) = rest.split_at(if first & 3 == 3 { 4 } else { 2 });
            writeln!(input, "{word:?}")?;
        }
        let mut lines = BTreeSet::new();
        for style in [&[][..], &["-M", "no-aliases"]] {
            // llvm-mc warns of each word that does not decode, and leaves it out.
            let mut llvm = machine.llvm_mc();
            let output = llvm
                .arg("--disassemble")
                .args(style)
                .attempt(input.as_bytes())?;
            lines.extend(String::from_utf8(output.stdout)?.lines().map(String::from));
        }
        compare_or_refuse(machine, lines.iter().map(String::as_str), &mut tally)?;
    }
    tally.finish("lines")
}

/// The spellings that LLVM reads but never prints, and branches that do not reach.
pub fn pseudo_instructions(_: &Options) -> Result<String> {
    let source = include_str!("pseudo.s");
    let mut tally = Tally::default();
    for machine in FULL.into_iter().chain(PARTIAL) {
        compare_or_refuse(machine, source.lines(), &mut tally)?;
    }
    tally.finish("lines")
}

/// Counts the `lines` that isagen refuses as llvm-mc does, or gives its bytes for.
fn compare_or_refuse<'a>(
    machine: Machine,
    lines: impl Iterator<Item = &'a str> + Clone,
    tally: &mut Tally,
) -> Result<()> {
    let source = Vec::from_iter(lines.clone()).join("\n");
    let messages = String::from_utf8(machine.llvm_mc().attempt(source.as_bytes())?.stderr)?;
    let number = |line: &str| {
        line.strip_prefix("<stdin>:")?
            .split(':')
            .next()?
            .parse()
            .ok()
    };
    let errors = messages.lines().filter(|line| line.contains(": error: "));
    let refused: BTreeSet<usize> = errors.filter_map(number).collect();
    let mut accepted = Vec::new();
    for (number, line) in (1..).zip(lines) {
        if refused.contains(&number) {
            let ours = machine.isagen("asm")?.arg("-").attempt(line.as_bytes())?;
            let what = format_args!("{machine}: status of {line}");
            tally.equal(what, ours.status.code(), Some(1));
        } else {
            accepted.push(line.to_owned());
        }
    }
    compare(machine, &accepted, tally)
}

/// Stands between the lines' bytes, which have no fixed length.
const MARK: [u8; 8] = *b"--line--";

/// Counts the `lines` for which isagen gives llvm-mc's bytes. Both have to take them all.
pub fn compare(machine: Machine, lines: &[String], tally: &mut Tally) -> Result<()> {
    let source = source(lines);
    let mut llvm = machine.llvm_mc();
    let object = llvm.arg("-filetype=obj").pipe(source.as_bytes())?;
    let theirs = command!("llvm-objcopy-22", "-Obinary", "-j.text", "-", "-").pipe(&object)?;
    let (ours, theirs) = (assemble(machine, lines)?, split(&theirs, lines.len())?);
    for ((line, ours), theirs) in lines.iter().zip(ours).zip(theirs) {
        tally.equal(format_args!("{machine}: {line}"), ours, theirs);
    }
    Ok(())
}

/// isagen's bytes for each line.
pub fn assemble(machine: Machine, lines: &[String]) -> Result<Vec<Vec<u8>>> {
    let mut isagen = machine.isagen("asm")?;
    isagen.args(["-f", "bin", "-o", "-", "-"]);
    split(&isagen.pipe(source(lines).as_bytes())?, lines.len())
}

fn source(lines: &[String]) -> String {
    let mark = format!("\n.quad {}\n", u64::from_le_bytes(MARK));
    lines.join(&mark) + &mark
}

fn split(mut code: &[u8], expected: usize) -> Result<Vec<Vec<u8>>> {
    let mut pieces = Vec::new();
    while let Some(end) = code.windows(MARK.len()).position(|bytes| bytes == MARK) {
        pieces.push(code[..end].to_vec());
        code = &code[end + MARK.len()..];
    }
    ensure!(pieces.len() == expected, "a line's bytes went missing");
    Ok(pieces)
}
