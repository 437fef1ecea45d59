//! The `isagen` command.

mod asm;
mod check;
mod compile;
mod completions;
mod description;
mod disasm;
mod doc;
mod draft;
mod dump;
mod explain;
mod failure;
mod files;
mod format;
mod generate;
mod keys;
mod layout;
mod new;
mod places;
mod progress;
mod prove;
mod run;
mod samples;
mod signals;
mod staging;
mod suggest;
mod targets;
mod workbench;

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
    /// Runs a static Linux executable, or raw code
    Run(run::Args),
    /// Runs every check on a description, and its examples
    Check(check::Args),
    /// Proves a description's selection rules
    Prove(prove::Args),
    /// Prints proved rules for the trees that have no cover
    Suggest(suggest::Args),
    /// Writes a description's tables as readable Rust
    Gen(generate::Args),
    /// Formats descriptions
    Fmt(format::Args),
    /// Shows the fields of a line or of bytes, or why no form takes them
    Explain(explain::Args),
    /// Writes a target's reference pages
    Doc(doc::Args),
    /// Writes a target's whole model as JSON
    Dump(dump::Args),
    /// Starts a crate with a small description
    New(new::Args),
    /// Writes a shell's completion script
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Asm(args) => asm::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Compile(args) => compile::run(args),
        Command::Run(args) => return run::run(args).unwrap_or_else(|it| failure::report(&it)),
        Command::Check(args) => check::run(args),
        Command::Prove(args) => prove::run(args),
        Command::Suggest(args) => suggest::run(args),
        Command::Gen(args) => generate::run(args),
        Command::Fmt(args) => format::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Doc(args) => doc::run(args),
        Command::Dump(args) => dump::run(args),
        Command::New(args) => new::run(args),
        Command::Completions(args) => completions::run(args),
    };
    result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}
