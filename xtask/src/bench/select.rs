//! The selector's speed, and the time that its automata take to build.

use xtask::measure;
use xtask::process::Run;

pub const BENCHES: &[super::Bench] = &[("trees", || measure::library("select")?.show())];
