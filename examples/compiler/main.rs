//! A compiler for a small language, whose code runs in the emulator on RISC-V and on Hexagon.
//!
//! `cargo run -p isagen-examples --bin compiler examples/compiler/numbers.lisp`

mod lower;
mod parse;

use anyhow::{Context, Result, bail};
use isagen_backend::{Compiler, Machine};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use isagen_run::{Emulator, Memory, NoHost, Rights, Stop};

use parse::Expr;

/// The address of `print`, and the one that `main` returns to. The host serves both.
const PRINT: u64 = 0x100;
const EXIT: u64 = 0x200;
/// The address of the code. The stack lies below it.
const CODE: u64 = 0x10_0000;

/// Compiles and runs `items`, and gives what they print. `registers` names the target's stack
/// pointer, link register and first argument.
fn run(machine: Machine, registers: [&str; 3], items: &[Expr]) -> Result<Vec<i32>> {
    let mut compiler = Compiler::new(machine)?;
    let mut program = compiler.program();
    let main = lower::lower(&mut program, items, PRINT)?;
    let image = compiler.compile_at(&program, CODE)?;

    let mut memory = Memory::new(0, 2 * CODE)?;
    memory.map(0, 2 * CODE, Rights::ALL)?;
    memory.write(CODE, &image.bytes)?;
    let mut emulator = Emulator::new(machine.isa, memory)?;
    let [Some(stack), Some(link), Some(argument)] =
        registers.map(|it| machine.isa.info().register(it))
    else {
        bail!("the target lacks one of {registers:?}");
    };
    emulator.set_register(stack, CODE);
    emulator.set_register(link, EXIT);
    emulator.set_pc(image.address(main).context("`main` has no address")?);
    emulator.set_breakpoint(PRINT, true);
    emulator.set_breakpoint(EXIT, true);
    let mut printed = Vec::new();
    loop {
        match (emulator.run(&mut NoHost, u64::MAX), emulator.pc()) {
            (Stop::Breakpoint, PRINT) => printed.push(emulator.register(argument) as i32),
            (Stop::Breakpoint, EXIT) => return Ok(printed),
            (stop, pc) => bail!("at {pc:#x}: {stop}"),
        }
        emulator.set_pc(emulator.register(link));
    }
}

/// What `source` prints on RISC-V, and on Hexagon.
fn run_on_both(source: &str) -> Result<[Vec<i32>; 2]> {
    let items = parse::parse(source)?;
    let riscv = Riscv::cpu("rv64gc")?.erased();
    let isa = Hexagon::cpu("hexagonv68")?.erased();
    let rules = Rules::new(isa)?;
    let packet_hook = Some(&rules as _);
    Ok([
        run(riscv.into(), ["sp", "ra", "a0"], &items)?,
        run(Machine { isa, packet_hook }, ["r29", "r31", "r0"], &items)?,
    ])
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: compiler FILE")?;
    let [riscv, hexagon] = run_on_both(&std::fs::read_to_string(&path).context(path)?)?;
    println!("RISC-V:  {riscv:?}\nHexagon: {hexagon:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::run_on_both;

    #[test]
    fn both_targets_print_the_numbers() {
        let printed = run_on_both(include_str!("numbers.lisp")).unwrap();
        assert_eq!(printed, [[55, 21, 1, 4, 9, 16]; 2]);
    }

    #[test]
    fn the_builder_finds_a_variable_that_one_path_does_not_set() {
        let error = run_on_both("(fn main () (if 1 (set x 1) 0) x)").unwrap_err();
        let expected = "in `main`, block 3, instruction 1: variable 1 is not set on every path";
        assert!(error.to_string().contains(expected), "{error}");
    }
}
