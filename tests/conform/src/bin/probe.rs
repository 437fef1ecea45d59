//! The program behind `cargo xtask probe`.

use clap::Parser;
use isagen_conform::sass::probe;

fn main() -> anyhow::Result<()> {
    probe::run(&probe::Args::parse())
}
