//! The program behind `cargo xtask conform`.

use std::process::ExitCode;

use clap::Parser;
use isagen_harness::report;

/// Compares isagen with outside tools.
#[derive(Parser)]
#[command(bin_name = "cargo xtask conform")]
struct Arguments {
    /// An area, or one check as AREA/CHECK. The default is everything.
    names: Vec<String>,
    #[command(flatten)]
    options: isagen_conform::Options,
}

fn main() -> ExitCode {
    let Arguments { names, options } = Arguments::parse();
    report::exit(isagen_conform::run(&names, &options))
}
