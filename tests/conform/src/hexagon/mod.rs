//! Hexagon's packets against llvm-mc.

pub mod corpus;
pub(crate) mod generate;
mod listed;
pub mod llvm;
mod random;
mod tools;

use anyhow::{Result, anyhow};
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::Isa;
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet};

pub(crate) const CHECKS: &[crate::Check] = &[
    ("vectors", |_| corpus::check_vectors()),
    ("zlib", |_| corpus::check_zlib()),
    ("listed", |_| listed::check_examples()),
    ("random-text", |options| {
        random::check_text(options.count(30_000, 1_000_000))
    }),
    ("random-words", |options| {
        random::check_words(options.count(200_000, 10_000_000))
    }),
    ("random-source", |options| {
        random::check_source(options.count(100_000, 2_000_000))
    }),
];

/// A CPU and features, in the spelling that both isagen and LLVM take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Machine<'a>(&'a str, &'a str);

impl Machine<'_> {
    /// The CPU that the corpora are compiled for.
    pub const DEFAULT: Self = Self("hexagonv68", "");
    const FULL: Self = Self(
        "hexagonv81",
        "+hvxv81,+hvx-length128b,+hvx-ieee-fp,+hvx-qfloat,+zreg,+audio,+cabac",
    );

    /// The instruction set of this machine.
    pub fn isa(self) -> Result<Isa<'static, Hexagon>> {
        let isa = Isa::new(&Hexagon, self.0).and_then(|isa| isa.with_features(self.1));
        isa.map_err(|error| anyhow!("{error}"))
    }

    /// Calls `work` with the packet rules of this machine.
    pub fn with_packer<T>(self, work: impl FnOnce(&Packer<'_>) -> Result<T>) -> Result<T> {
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
