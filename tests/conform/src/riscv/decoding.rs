//! Raw words give llvm-objdump's text, and `<unknown>` where it does.

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::report::Tally;
use isagen_harness::round_trip;

use super::machine::{self, FULL, Machine, PARTIAL};
use crate::Options;
use crate::asm::words::Listers;

pub fn halfwords(_: &Options) -> Result<String> {
    let mut tally = Tally::default();
    for machine in FULL.into_iter().chain(PARTIAL) {
        compare(machine, &machine::all_halfwords(), &mut tally)?;
    }
    tally.finish("halfwords")
}

pub fn words(options: &Options) -> Result<String> {
    let (batches, count) = if options.quick {
        (1, 100_000)
    } else {
        (10, 1_000_000)
    };
    let random = &mut Rng::with_seed(5);
    let mut tally = Tally::default();
    for machine in FULL {
        for _ in 0..batches {
            compare(machine, &machine::random_words(random, count), &mut tally)?;
        }
    }
    for machine in FULL.into_iter().chain(PARTIAL) {
        compare(
            machine,
            &machine::pointed_words(random, count / 2),
            &mut tally,
        )?;
        compare(machine, &machine::swept_words(), &mut tally)?;
    }
    tally.finish("words")
}

/// Every halfword and random words come back from `isagen disasm --source`.
pub fn source(options: &Options) -> Result<String> {
    let (count, random) = (options.count(50_000, 500_000), &mut Rng::with_seed(7));
    let (mut bytes, mut raw) = (0, 0);
    for machine in FULL {
        let (uniform, pointed) = (
            machine::random_words(random, count),
            machine::pointed_words(random, count),
        );
        let code = [machine::all_halfwords(), uniform, pointed].concat();
        raw += round_trip::survives(&machine.options().each_ref().map(String::as_str), &code)?;
        bytes += code.len();
    }
    let summary = format!("{bytes} bytes come back, with {raw} lines of `.inst`");
    // Raw words always come back. About half of these are no instruction.
    ensure!(raw <= bytes / 5, "too many are raw: {summary}");
    Ok(summary)
}

fn compare(machine: Machine, code: &[u8], tally: &mut Tally) -> Result<()> {
    let listers = Listers {
        isagen: machine.isagen("disasm")?,
        llvm: machine.llvm_objdump(),
        format: format!("elf{}-littleriscv", machine.xlen),
    };
    listers.compare(machine, code, tally)
}
