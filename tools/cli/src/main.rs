//! The `isagen` command.

mod asm;
mod check;
mod compile;
mod description;
mod disasm;
mod failure;
mod files;
mod format;
mod generate;
mod targets;

use std::process::ExitCode;

use clap::Parser;

/// Assembles, disassembles and compiles for any instruction set that has a description.
#[derive(Parser)]
#[command(name = "isagen", version)]
enum Command {
    /// Assembles a file
    Asm(asm::Args),
    /// Disassembles a file
    Disasm(disasm::Args),
    /// Compiles LLVM IR
    Compile(compile::Args),
    /// Runs every check on a description, and its examples
    Check(check::Args),
    /// Writes a description's tables as readable Rust
    Gen(generate::Args),
    /// Formats descriptions
    Fmt(format::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Asm(args) => asm::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Check(args) => check::run(args),
        Command::Gen(args) => generate::run(args),
        Command::Fmt(args) => format::run(args),
    };
    result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}
