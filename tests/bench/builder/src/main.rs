//! `cargo xtask bench builder`: isagen's function builder beside Cranelift's, on riscv64.

mod functions;
mod ours;
mod peer;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use isagen_harness::{measure, report};
use isagen_riscv::Riscv;
use isagen_run::{Emulator, Memory, NoHost, Rights, Stop};

use functions::{Function, HELPER, WORDS};

/// The addresses of a function's memory, of the place that it returns to, and of its code. The stack
/// lies below the code.
const DATA: u64 = 0x1000;
const RETURN: u64 = 0x2000;
const CODE: u64 = 0x10_0000;

/// Each set of functions: how many it has, and the statements in each.
const SETS: [(usize, usize); 4] = [(2000, 3), (500, 20), (50, 200), (5, 2000)];
const ROUNDS: u32 = 9;

fn main() -> ExitCode {
    report::exit(SETS.into_iter().try_for_each(compare))
}

fn compare((count, statements): (usize, usize)) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(statements as u64);
    let functions = Vec::from_iter((0..count).map(|_| Function::random(&mut rng, statements)));
    let instructions = functions.iter().map(Function::instructions).sum::<usize>() / count;
    println!("  {count} functions of about {instructions} instructions");
    let (results, executed) = run_all(&ours::compile(&functions)?)?;
    for allocator in ["backtracking", "single_pass"] {
        let (expected, theirs) = run_all(&peer::compile(&functions, allocator)?)?;
        ensure!(results == expected, "the two compilers' code disagrees");
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            best[0] = best[0].min(measure::seconds(1, || ours::compile(&functions))?);
            best[1] = best[1].min(measure::seconds(1, || {
                peer::compile(&functions, allocator)
            })?);
        }
        let [own, other] = best.map(|seconds| seconds * 1e6 / count as f64);
        if allocator == "backtracking" {
            report::speed("  a function", "µs", own, ("Cranelift", other), 5.0);
            report::size(
                "  executed",
                "instructions",
                executed,
                ("Cranelift", theirs),
                1.0,
            );
        } else {
            let (speed, size) = (other / own, executed / theirs);
            println!("    against its `{allocator}`: {speed:.2} times as fast, {size:.2} as much");
        }
    }
    Ok(())
}

/// Runs each function. Gives what each returned and left in memory, and how many instructions ran.
fn run_all(codes: &[Vec<u8>]) -> Result<(Vec<(u64, Vec<u8>)>, f64)> {
    let isa = Riscv::cpu("rv64gc")?.erased();
    let mut memory = Memory::new(0, 2 * CODE)?;
    memory.map(0, 2 * CODE, Rights::ALL)?;
    for (line, offset) in ["sub a0, a0, a1", "ret"].into_iter().zip([0, 4]) {
        memory.write(
            HELPER as u64 + offset,
            &isa.encode_alone(&*isa.parse(line)?, 0)?,
        )?;
    }
    let mut emulator = Emulator::new(isa, memory)?;
    emulator.set_breakpoint(RETURN, true);
    let register = |name| isa.info().register(name).context("no such register");
    let (mut rng, mut results) = (fastrand::Rng::with_seed(0), Vec::new());
    for code in codes {
        let mut data = vec![0; 8 * WORDS as usize];
        rng.fill(&mut data);
        emulator.memory_mut().write(DATA, &data)?;
        emulator.memory_mut().write(CODE, code)?;
        let arguments = [("a0", DATA), ("a1", rng.u64(..)), ("a2", rng.u64(..100))];
        for (name, value) in arguments.into_iter().chain([("sp", CODE), ("ra", RETURN)]) {
            emulator.set_register(register(name)?, value);
        }
        emulator.set_pc(CODE);
        let stop = emulator.run(&mut NoHost, 1 << 30);
        ensure!(stop == Stop::Breakpoint, "a function stopped: {stop}");
        let data = (emulator.memory()).bytes(DATA, data.len() as u64, Rights::ALL)?;
        results.push((emulator.register(register("a0")?), data.to_vec()));
    }
    Ok((results, emulator.executed() as f64))
}
