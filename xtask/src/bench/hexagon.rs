//! Hexagon's library against llvm-mc and yaxpeax-hexagon: see `src/bin/hexagon`.

use xtask::measure::library;
use xtask::process::Run;

pub const BENCHES: &[super::Bench] = &[
    ("encode", || library("hexagon")?.arg("encode").show()),
    ("decode", || library("hexagon")?.arg("decode").show()),
];
