//! The program behind `cargo xtask compare`.

use std::process::ExitCode;

use clap::Parser;
use isagen_conform::run::states::command;
use isagen_harness::report;

fn main() -> ExitCode {
    report::exit(command::run(&command::Args::parse()))
}
