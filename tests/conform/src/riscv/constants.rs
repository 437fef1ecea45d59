//! `li`: LLVM's bytes for 32-bit values, and the right value in a few instructions for all.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace;

use super::encoding;
use super::machine::{FULL, PARTIAL};
use crate::Options;

/// Values around each power of two, and random ones with runs of zeros or ones at either end.
fn constants(options: &Options) -> Vec<i64> {
    let mut values = Vec::new();
    for power in 0..64 {
        for step in [-2049, -2048, -1, 0, 1, 2047, 2048] {
            let value = (1_i64 << power).wrapping_add(step);
            values.extend([value, !value]);
        }
    }
    let random = &mut Rng::with_seed(7);
    for _ in 0..options.count(1_000, 25_000) {
        let bits = random.u64(..);
        let run = (bits >> random.usize(..64) << random.usize(..64)) as i64;
        values.extend([
            bits as i64,
            run,
            !run,
            run.rotate_left(random.usize(..64) as u32),
        ]);
    }
    values
}

fn lines(values: impl Iterator<Item = i64>) -> Vec<String> {
    values.map(|value| format!("li a0, {value}")).collect()
}

/// `li` of a 32-bit value gives llvm-mc's bytes.
pub fn bytes(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    let values = constants(options);
    for machine in FULL.into_iter().chain(PARTIAL) {
        let mut narrow = lines(values.iter().map(|&value| (value as i32).into()));
        if machine.xlen == 32 {
            narrow.extend(lines(values.iter().map(|&value| (value as u32).into())));
        }
        encoding::compare(machine, &narrow, &mut tally)?;
    }
    tally.finish("32-bit constants")
}

/// `li` of any value takes at most eight instructions, and loads that value under qemu.
pub fn values(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    let values = constants(options);
    let lines = lines(values.iter().copied());
    let folder = workspace::scratch("riscv/constants")?;
    let [source, object, program] = ["li.s", "li.o", "li"].map(|name| folder.join(name));

    // The program stores each constant in a table, and writes the table to standard output.
    let size = 8 * values.len();
    let mut text = format!(".comm table, {size}, 8\n.globl main\nmain: lla a1, table\n");
    for line in &lines {
        writeln!(text, "{line}; sd a0, 0(a1); addi a1, a1, 8")?;
    }
    writeln!(
        text,
        "li a0, 1; lla a1, table; li a2, {size}; li a7, 64; ecall"
    )?;
    fs::write(&source, text + "li a0, 0; ret\n")?;

    for machine in FULL.into_iter().chain(PARTIAL).filter(|m| m.xlen == 64) {
        for (line, code) in lines.iter().zip(encoding::assemble(machine, &lines)?) {
            let count = instructions(&code);
            ensure!(count <= 8, "{machine}: `{line}` takes {count} instructions");
        }
    }
    for machine in [FULL[0], PARTIAL[0]] {
        machine
            .isagen("asm")?
            .arg(&source)
            .arg("-o")
            .arg(&object)
            .run()?;
        Target::Riscv64.link(&[&object], &program)?;
        let table = Target::Riscv64.qemu().arg(&program).pipe(b"")?;
        ensure!(table.len() == size, "the table has {} bytes", table.len());
        for (value, loaded) in values.iter().zip(table.as_chunks().0) {
            tally.equal(machine, i64::from_le_bytes(*loaded), *value);
        }
    }
    tally.finish("constants under qemu")
}

fn instructions(code: &[u8]) -> usize {
    match code {
        [] => 0,
        [first, ..] => 1 + instructions(&code[if first & 3 == 3 { 4 } else { 2 }..]),
    }
}
