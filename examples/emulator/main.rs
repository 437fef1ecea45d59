//! An RV32I emulator, which takes all that it knows of RISC-V from the description.
//!
//! `cargo run -p isagen-examples examples/emulator/primes.s` assembles a program and runs it from
//! address 0, with Linux's system calls.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, Result, bail};
use isagen_asm::Assembler;
use isagen_riscv::Riscv;
use isagen_run::Stop;
use isagen_run::linux::{Process, Setup};

/// Assembles and runs `source` in 1 MiB of memory, and returns its exit status.
fn run(source: Vec<u8>, output: impl Write) -> Result<u8> {
    let isa = Riscv::cpu("rv32i")?.erased();
    let code = isagen_asm::assemble(Assembler::at(isa, 0), source)?.into_image();
    let setup = Setup {
        memory: 1 << 20,
        output: Box::new(output),
        ..Setup::default()
    };
    let mut process = Process::from_raw(isa, &code, 0, setup)?;
    match process.run(u64::MAX) {
        Stop::Exited(status) => Ok(status as u8),
        stop => bail!("at {:#x}: {stop}", process.emulator.pc()),
    }
}

fn main() -> Result<ExitCode> {
    let path = std::env::args().nth(1).context("usage: emulator FILE.s")?;
    let source = std::fs::read(&path).context(path)?;
    Ok(run(source, std::io::stdout())?.into())
}

#[cfg(test)]
mod tests;
