//! Random packets, as text and as words: isagen and LLVM must agree on which are legal and on what
//! they give, but for the differences that docs/hexagon.md lists.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use isagen_harness::report::Tally;
use isagen_harness::round_trip;

use super::generate::Generator;
use super::listed::{Text, Verdict, Words};
use super::llvm::{self, Answer};
use super::tools::Tools;
use super::{Machine, assemble, disassemble};

/// The packets of text, and of words, that one seed gives for one machine.
const BATCH: usize = 2_000;
const WORD_BATCH: usize = 10_000;

/// The machines of the odd batches. The even batches have every feature.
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

/// The seed and the machine of each of `count` batches.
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
    /// Counts a case. `is_legal` says whether we take the packet.
    fn count(&mut self, verdict: Verdict, is_legal: bool, explain: impl Fn() -> String) {
        if let Verdict::Listed(fault) = verdict {
            *self.listed.entry(fault).or_default() += 1;
        } else {
            self.legal += usize::from(is_legal);
            self.tally.case(verdict == Verdict::Same, explain);
        }
    }

    /// The summary of `count` cases. No listed fault may excuse more than `most`: each is rare, so
    /// a large count means that its proof has come to cover a fault of ours.
    fn finish(self, things: &str, count: usize, most: usize) -> Result<String> {
        let mut summary = format!("{} ({} legal)", self.tally.finish(things)?, self.legal);
        // Two refusals agree whatever their reasons, and so show little.
        ensure!(self.legal >= count / 5, "too few are legal: {summary}");
        for (fault, count) in self.listed {
            ensure!(
                count <= most,
                "{count} {things} are excused by one fault, where {most} may be: {fault}"
            );
            summary += &format!("\n         and {count} differ as listed: {fault}");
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
            let show =
                |bytes: &Answer<Vec<u8>>| bytes.clone().and_then(|it| disassemble(packer, &it));
            for (text, theirs) in packets.iter().zip(&llvm::assemble(machine, &packets)?) {
                let ours = &assemble(packer, text);
                let case = Text {
                    tools,
                    text,
                    ours,
                    theirs,
                };
                score.count(case.verdict(), ours.is_ok(), || {
                    let (cpu, ours, theirs) = (machine.0, show(ours), show(theirs));
                    format!("{text} on {cpu}: ours {ours:?}, LLVM's {theirs:?}")
                });
            }
            Ok(())
        })?;
    }
    score.finish("packets", count, count / 400)
}

pub fn check_words(count: usize) -> Result<String> {
    let mut score = Score::default();
    for (seed, machine) in batches(count / WORD_BATCH) {
        machine.with_packer(|packer| {
            let mut generator = Generator::new(Machine::FULL.isa()?.erased(), seed);
            let packets: Vec<_> = (0..WORD_BATCH).map(|_| generator.words()).collect();
            let tools = Tools { machine, packer };
            for (bytes, theirs) in packets.iter().zip(&llvm::disassemble(machine, &packets)?) {
                let ours = &disassemble(packer, bytes);
                let case = Words {
                    tools,
                    bytes,
                    ours,
                    theirs,
                };
                score.count(case.verdict(), ours.is_ok(), || {
                    let cpu = machine.0;
                    format!("{bytes:02x?} on {cpu}: ours {ours:?}, LLVM's {theirs:?}")
                });
            }
            Ok(())
        })?;
    }
    score.finish("words and packets", count, count / 2_000)
}

/// Random words and packets, one after another, come back from `isagen disasm --source`.
pub fn check_source(count: usize) -> Result<String> {
    let (mut words, mut raw) = (0, 0);
    for (seed, Machine(cpu, features)) in batches(count / WORD_BATCH) {
        let mut generator = Generator::new(Machine::FULL.isa()?.erased(), !seed);
        let code: Vec<_> = (0..WORD_BATCH).flat_map(|_| generator.words()).collect();
        raw += round_trip::survives(
            &["--isa=hexagon", "--cpu", cpu, "--features", features],
            &code,
        )?;
        words += code.len() / 4;
    }
    let summary = format!("{words} words come back, {raw} of them as `.inst`");
    // Raw words always come back. About two in three of these are in no legal packet.
    ensure!(raw <= words / 4 * 3, "too many are raw: {summary}");
    Ok(summary)
}
