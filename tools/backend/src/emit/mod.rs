//! Writes functions and data.

mod data;
mod function;
pub mod layout;
mod output;
mod schedule;
mod section;

use crate::error::{Fault, Result};
use crate::ir::Global;
use crate::target::Target;
use isagen_asm::{SectionHeader, SymbolId};
use isagen_runtime::Inst;
use isagen_runtime::packet::MAX_WORDS;
use output::Output;
use schedule::{Constraints, Scheduler};

struct JumpTable {
    section: SectionHeader,
    label: SymbolId,
    entries: Vec<SymbolId>,
}

pub struct Writer<'a, 't> {
    target: &'a Target<'t>,
    out: Output<'t>,
    scheduler: Option<Scheduler<'a, 't>>,
    /// The current block, and what each of its instructions needs of its packet. Instructions
    /// are large, so `insts` only grows, and `needs` has the true length.
    insts: Vec<Inst>,
    needs: Vec<Constraints>,
    packet: Box<[Inst; MAX_WORDS]>,
    labels: Vec<Option<SymbolId>>,
    /// At most how many instructions precede each block; empty if every jump reaches.
    starts: Vec<usize>,
    /// The unwind rules of the pending instructions, each after the index of its instruction.
    rules: Vec<(u32, usize)>,
    /// Jump tables, which are written after all the code.
    tables: Vec<JumpTable>,
}

impl<'a, 't> Writer<'a, 't> {
    pub fn new(target: &'a Target<'t>, text: bool) -> Result<Self> {
        let mut out = Output::new(target.machine, text);
        let identified = out.identify(target.convention.row.name.text(target.abi.text));
        identified.map_err(|error| Fault::new(0, error))?;
        Ok(Self {
            target,
            out,
            rules: Vec::new(),
            scheduler: target.packer.map(|packer| Scheduler::new(target, packer)),
            insts: Vec::new(),
            needs: Vec::new(),
            packet: Box::default(),
            labels: Vec::new(),
            starts: Vec::new(),
            tables: Vec::new(),
        })
    }
}

/// Places an assembler's error at the global that caused it.
fn within<T>(global: &Global, result: isagen_asm::Result<T>) -> Result<T> {
    result.map_err(|error| Fault::new(global.at, error))
}
