//! The recorded vectors and a compiler's packets, both ways against llvm-mc.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::report::Tally;
use isagen_harness::workspace;

use super::{Machine, assemble, bare, disassemble, llvm};

/// The aliases that LLVM assembles without their `.tmp`: see docs/hexagon.md.
const LLVM_DROPS_TMP: [&str; 2] = ["V6_ldtnp0", "V6_ldtnpnt0"];

/// The files that `cargo test` reads, checked against llvm-mc as it is today.
pub fn check_vectors() -> Result<String> {
    let mut tally = Tally::default();
    for path in workspace::files(&workspace::root().join("tests/data/hexagon"), ".tsv")? {
        let text = fs::read_to_string(path)?;
        let mut machines = BTreeMap::<_, Vec<_>>::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let cells: Vec<_> = line.split('\t').collect();
            let [name, cpu, features, source, bytes, ..] = cells[..] else {
                anyhow::bail!("too few columns: {line}");
            };
            let features = match features {
                "-" => "",
                "all" => Machine::FULL.1,
                _ => features,
            };
            if !LLVM_DROPS_TMP.contains(&name) {
                machines
                    .entry(Machine(cpu, features))
                    .or_default()
                    .push((source.to_owned(), bytes != "-"));
            }
        }
        for (machine, packets) in machines {
            let (texts, recorded): (Vec<_>, Vec<_>) = packets.into_iter().unzip();
            let taken = compare(machine, &texts, &mut tally)?;
            for ((text, taken), recorded) in texts.iter().zip(taken).zip(recorded) {
                tally.equal(
                    format_args!("whether llvm-mc takes {text}"),
                    taken,
                    recorded,
                );
            }
        }
    }
    tally.finish("packets and listings")
}

/// Every packet with no symbol in clang's output for zlib.
pub(super) fn check_zlib() -> Result<String> {
    let packets = known_packets(Program::Zlib)?;
    let texts: Vec<_> = packets.into_iter().map(|(text, _)| text).collect();
    let mut tally = Tally::default();
    compare(Machine::DEFAULT, &texts, &mut tally)?;
    tally.finish("packets and listings")
}

/// Compares the bytes of `packets` and the text of those bytes. Says which packets llvm-mc takes.
fn compare(machine: Machine<'_>, packets: &[String], tally: &mut Tally) -> Result<Vec<bool>> {
    let answers = llvm::assemble(machine, packets)?;
    let valid: Vec<_> = answers.iter().flatten().cloned().collect();
    let listings = llvm::disassemble(machine, &valid)?;
    machine.with_packer(|packer| {
        for (text, theirs) in packets.iter().zip(&answers) {
            tally.equal(text, assemble(packer, text).ok(), theirs.clone().ok());
        }
        for (bytes, theirs) in valid.iter().zip(listings) {
            let [ours, theirs] =
                [disassemble(packer, bytes), theirs].map(|it| it.ok().map(|it| bare(&it)));
            tally.equal(format_args!("{bytes:02x?}"), ours, theirs);
        }
        Ok(answers.iter().map(Result::is_ok).collect())
    })
}

/// The instructions of zlib that are a whole packet of one word, with no symbol.
pub fn zlib_words() -> Result<Vec<String>> {
    let packets = known_packets(Program::Zlib)?.into_iter();
    let single = packets.filter(|(text, bytes)| bytes.len() == 4 && !text.contains(';'));
    Ok(single.map(|(text, _)| text).collect())
}

/// Each packet with no symbol in clang's output for `program`, on one line, and llvm-mc's bytes.
fn known_packets(program: Program) -> Result<Vec<(String, Vec<u8>)>> {
    let mut packets = Vec::new();
    for path in program.compile(Target::Hexagon, Emit::Assembly, &[])? {
        for packet in fs::read_to_string(path)?.split("\n\t{\n").skip(1) {
            let (body, rest) = packet.split_once("\n\t}").context("an unclosed packet")?;
            let code = |line: &'_ str| line.split("//").next().unwrap_or("").trim().to_owned();
            let insts: Vec<_> = body
                .lines()
                .map(code)
                .filter(|line| !line.is_empty())
                .collect();
            let suffixes = code(rest.lines().next().unwrap_or(""));
            packets.push(format!("{{ {} }}{suffixes}", insts.join("; ")));
        }
    }
    let answers = llvm::assemble(Machine::DEFAULT, &packets)?;
    let known = packets
        .into_iter()
        .zip(answers)
        .filter_map(|(text, bytes)| Some((text, bytes.ok()?)));
    Ok(known.collect())
}
