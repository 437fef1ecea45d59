//! Random packets, as text and as words: isagen and LLVM must agree on which are legal and on what
//! they give, but for the differences that docs/hexagon.md lists.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use isagen_harness::report::Tally;
use isagen_harness::round_trip;

use super::generate::Generator;
use super::llvm::{self, Answer};
use super::tools::Tools;
use super::{Machine, assemble, bare, disassemble, listed};

const BATCH: usize = 2_000;

/// Every other batch takes one of these, and the rest have every feature.
const MACHINES: [Machine<'_>; 13] = [
    Machine("hexagonv68", "+hvxv68"),
    Machine("hexagonv60", "+hvxv60"),
    Machine("hexagonv66", "+hvxv66"),
    Machine("hexagonv5", ""),
    Machine("hexagonv73", "+hvxv73"),
    Machine("hexagonv62", "+hvxv62"),
    Machine("hexagonv79", "+hvxv79"),
    Machine("hexagonv55", ""),
    Machine("hexagonv65", "+hvxv65"),
    Machine("hexagonv67", "+hvxv67"),
    Machine("hexagonv69", "+hvxv69"),
    Machine("hexagonv71", "+hvxv71"),
    Machine("hexagonv75", "+hvxv75"),
];

fn batches(count: usize) -> impl Iterator<Item = (u64, Machine<'static>)> {
    let machines = MACHINES
        .into_iter()
        .flat_map(|machine| [Machine::FULL, machine]);
    (0..count as u64).zip(machines.cycle())
}

#[derive(Default)]
struct Score {
    tally: Tally,
    legal: usize,
    listed: BTreeMap<&'static str, usize>,
}

impl Score {
    /// The summary. No listed fault may excuse more than `most` cases: each is rare, so a large
    /// count means that its proof has come to cover a fault of ours.
    fn finish(self, things: &str, most: usize) -> Result<String> {
        let mut summary = format!("{} ({} legal)", self.tally.finish(things)?, self.legal);
        for (kind, count) in self.listed {
            ensure!(
                count <= most,
                "{count} {things} are excused by one fault, where {most} may be: {kind}"
            );
            summary += &format!("\n         and {count} differ as listed: {kind}");
        }
        Ok(summary)
    }
}

pub fn check_text(count: usize) -> Result<String> {
    let mut score = Score::default();
    for (seed, machine) in batches(count / BATCH) {
        machine.with_packer(|packer| {
            let mut generator = Generator::new(*packer.isa(), seed);
            let packets: Vec<_> = (0..BATCH).map(|_| generator.text()).collect();
            let tools = Tools { machine, packer };
            for (text, theirs) in packets.iter().zip(llvm::assemble(machine, &packets)?) {
                let ours = assemble(packer, text);
                let same = ours.as_ref().ok() == theirs.as_ref().ok();
                score.legal += usize::from(same && ours.is_ok());
                let case = listed::Text {
                    tools,
                    text,
                    ours: &ours,
                    theirs: &theirs,
                };
                if !same && let Some(kind) = case.fault() {
                    *score.listed.entry(kind).or_default() += 1;
                    continue;
                }
                let show =
                    |bytes: &Answer<Vec<u8>>| bytes.clone().and_then(|it| disassemble(packer, &it));
                score.tally.case(same, || {
                    format!(
                        "{text} on {}: ours {:?}, LLVM's {:?}",
                        machine.0,
                        show(&ours),
                        show(&theirs)
                    )
                });
            }
            Ok(())
        })?;
    }
    score.finish("packets", count / 400)
}

pub fn check_words(count: usize) -> Result<String> {
    let mut score = Score::default();
    for (seed, machine) in batches(count / BATCH / 5) {
        machine.with_packer(|packer| {
            let mut generator = Generator::new(Machine::FULL.isa()?.erased(), seed);
            let packets: Vec<_> = (0..5 * BATCH).map(|_| generator.words()).collect();
            let tools = Tools { machine, packer };
            for (bytes, theirs) in packets.iter().zip(llvm::disassemble(machine, &packets)?) {
                let ours = disassemble(packer, bytes);
                let same = ours.as_deref().ok().map(bare) == theirs.as_deref().ok().map(bare);
                score.legal += usize::from(same && ours.is_ok());
                let case = listed::Words {
                    tools,
                    bytes,
                    ours: &ours,
                    theirs: &theirs,
                };
                if !same && let Some(kind) = case.fault() {
                    *score.listed.entry(kind).or_default() += 1;
                    continue;
                }
                score.tally.case(same, || {
                    format!(
                        "{bytes:02x?} on {}: ours {ours:?}, LLVM's {theirs:?}",
                        machine.0
                    )
                });
            }
            Ok(())
        })?;
    }
    score.finish("words and packets", count / 2_000)
}

/// Random words and packets, one after another, come back from `isagen disasm --source`.
pub fn check_source(count: usize) -> Result<String> {
    let (mut words, mut raw) = (0, 0);
    for (seed, Machine(cpu, features)) in batches(count / BATCH / 5) {
        let mut generator = Generator::new(Machine::FULL.isa()?.erased(), !seed);
        let code: Vec<_> = (0..5 * BATCH).flat_map(|_| generator.words()).collect();
        raw += round_trip::survives(
            &["--isa=hexagon", "--cpu", cpu, "--features", features],
            &code,
        )?;
        words += code.len() / 4;
    }
    Ok(format!("{words} words come back, {raw} of them as `.inst`"))
}
