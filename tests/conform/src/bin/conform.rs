//! The program behind `cargo xtask conform`.

use clap::Parser;

/// Compares isagen with outside tools.
#[derive(Parser)]
#[command(bin_name = "cargo xtask conform")]
struct Arguments {
    /// An area, or one check as AREA/CHECK. The default is everything.
    names: Vec<String>,
    #[command(flatten)]
    options: isagen_conform::Options,
}

fn main() -> anyhow::Result<()> {
    let Arguments { names, options } = Arguments::parse();
    isagen_conform::run(&names, &options)
}
