//! The program behind `cargo xtask probe`.

use std::process::ExitCode;

use clap::Parser;
use isagen_conform::sass::probe;
use isagen_harness::report;

fn main() -> ExitCode {
    report::exit(probe::run(&probe::Args::parse()))
}
