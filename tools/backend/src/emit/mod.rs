//! Writes functions and data.

mod data;
mod function;
mod output;

use crate::error::{Fault, Result};
use crate::ir::Global;
use crate::schedule::{Needs, Scheduler};
use crate::target::Target;
use isagen_asm::SymbolId;
use isagen_runtime::Inst;
use isagen_runtime::packet::MAX_WORDS;
use output::Output;

pub struct Writer<'a, 't> {
    target: &'a Target<'t>,
    out: Output<'t>,
    scheduler: Option<Scheduler<'a, 't>>,
    /// The block in hand, and what each of its instructions needs of its packet. Instructions
    /// are large, so those past the last need are kept for the next block.
    insts: Vec<Inst>,
    needs: Vec<Needs>,
    packet: Box<[Inst; MAX_WORDS]>,
    labels: Vec<Option<SymbolId>>,
    /// At most how many instructions precede each block; empty if every jump reaches.
    starts: Vec<usize>,
    /// Jump tables, which are written after all the code.
    tables: Vec<(SymbolId, Vec<SymbolId>)>,
}

impl<'a, 't> Writer<'a, 't> {
    pub fn new(target: &'a Target<'t>, text: bool) -> Self {
        Self {
            target,
            out: Output::new(target.machine, text),
            scheduler: target.packer.map(|packer| Scheduler::new(target, packer)),
            insts: Vec::new(),
            needs: Vec::new(),
            packet: Box::default(),
            labels: Vec::new(),
            starts: Vec::new(),
            tables: Vec::new(),
        }
    }
}

/// Places an assembler's error at the global that caused it.
fn within<T>(global: &Global, result: isagen_asm::Result<T>) -> Result<T> {
    result.map_err(|error| Fault::new(global.at, error))
}

fn section_name<'a>(global: &'a Global) -> Result<Option<&'a str>> {
    let name = global.section.as_deref().map(|name| {
        std::str::from_utf8(name)
            .ok()
            .filter(|it| !it.contains('\0'))
    });
    name.map(|name| name.ok_or_else(|| Fault::new(global.at, "the section's name is not text")))
        .transpose()
}
