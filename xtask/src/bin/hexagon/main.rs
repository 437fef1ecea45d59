//! The Hexagon checks and benchmarks that link the library.

mod bench;
mod corpus;
mod generate;
mod listed;
mod llvm;
mod random;
mod tools;

use anyhow::{Result, anyhow};
use clap::Parser;
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::Isa;
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet};

#[derive(Parser)]
struct Arguments {
    job: Job,
    /// Checks a sample.
    #[arg(long)]
    quick: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum Job {
    Vectors,
    Zlib,
    RandomText,
    RandomWords,
    RandomSource,
    Encode,
    Decode,
}

fn main() -> Result<()> {
    let Arguments { job, quick } = Arguments::parse();
    let summary = match job {
        Job::Vectors => corpus::check_vectors()?,
        Job::Zlib => corpus::check_zlib()?,
        Job::RandomText => random::check_text(if quick { 30_000 } else { 1_000_000 })?,
        Job::RandomWords => random::check_words(if quick { 200_000 } else { 10_000_000 })?,
        Job::RandomSource => random::check_source(if quick { 100_000 } else { 2_000_000 })?,
        Job::Encode => return bench::encode(),
        Job::Decode => return bench::decode(),
    };
    println!("{summary}");
    Ok(())
}

/// A CPU and features, in the spelling that both isagen and LLVM take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Machine<'a>(&'a str, &'a str);

impl Machine<'_> {
    const DEFAULT: Self = Self("hexagonv68", "");
    const FULL: Self = Self(
        "hexagonv81",
        "+hvxv81,+hvx-length128b,+hvx-ieee-fp,+hvx-qfloat,+zreg,+audio,+cabac",
    );

    fn isa(self) -> Result<Isa<'static, Hexagon>> {
        let isa = Isa::new(&Hexagon, self.0).and_then(|isa| isa.with_features(self.1));
        isa.map_err(|error| anyhow!("{error}"))
    }

    fn with_packer<T>(self, work: impl FnOnce(&Packer<'_>) -> Result<T>) -> Result<T> {
        let isa = self.isa()?.erased();
        work(&Packer::new(isa, &Rules::new(isa)?))
    }
}

/// The bytes of the packet in `text`, or why it has none.
fn assemble(packer: &Packer<'_>, text: &str) -> Result<Vec<u8>, String> {
    let bytes = packer.assemble_text(text, 0, Mode::Arrange);
    bytes
        .map(|bytes| bytes.to_vec())
        .map_err(|error| error.to_string())
}

/// The text of the legal packet that `bytes` start with, or why there is none.
fn disassemble(packer: &Packer<'_>, bytes: &[u8]) -> Result<String, String> {
    let (mut packet, mut text) = (DecodedPacket::default(), Vec::new());
    if !packer.isa().decode_packet(bytes, 0, &mut packet) {
        return Err("unknown".to_owned());
    }
    let checked = packer.check_decoded(&packet, &mut Packet::default());
    checked.map_err(|error| error.to_string())?;
    packer.isa().print_packet(&packet, &mut text);
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// `text` without the white space and separators that the two printers place differently.
fn bare(text: &str) -> String {
    text.replace([' ', '\t', '\n', ';'], "")
}
