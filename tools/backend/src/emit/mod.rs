//! Writes functions and data.

mod data;
mod function;
pub mod layout;
mod output;
mod schedule;
mod section;

pub use function::FinishedFunction;

use crate::error::{At, Result};
use crate::target::Target;
use isagen_asm::{SectionHeader, SymbolId};
use isagen_runtime::Inst;
use isagen_runtime::packet::MAX_WORDS;
use output::Output;
use schedule::{Constraints, Scheduler};

/// What a module becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Object,
    Text,
    /// Bytes for this address.
    Memory(u64),
}

struct JumpTable {
    section: SectionHeader,
    label: SymbolId,
    entries: Vec<SymbolId>,
}

/// Writes one module: its functions in turn, and then its data.
pub struct Writer<'a, 't> {
    target: &'a Target<'t>,
    out: Output<'t>,
    scheduler: Option<Scheduler<'a, 't>>,
    /// The pending instructions. They are large, so this only grows, and `needs` has the true length.
    insts: Vec<Inst>,
    /// What each pending instruction needs of its packet.
    needs: Vec<Constraints>,
    /// Room for the packet that is being written.
    packet: Box<[Inst; MAX_WORDS]>,
    /// The label of each block of the current function that needs one.
    labels: Vec<Option<SymbolId>>,
    /// At most how many instructions precede each block; empty if every jump reaches.
    starts: Vec<usize>,
    /// The unwind rules of the pending instructions, each after the index of its instruction.
    rules: Vec<(u32, usize)>,
    /// Jump tables, which are written after all the code.
    tables: Vec<JumpTable>,
}

impl<'a, 't> Writer<'a, 't> {
    pub fn new(target: &'a Target<'t>, destination: Destination) -> Result<Self> {
        let mut out = Output::new(target.machine, destination);
        if !matches!(destination, Destination::Memory(_)) {
            let abi = target.convention.row.name.text(target.abi.text);
            out.identify(abi).at(0)?;
        }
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
