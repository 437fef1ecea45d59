//! Writes functions and data.

mod data;
mod encodings;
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

/// Writes the modules of one target: each one's functions in turn, and then its data.
pub struct Writer<'t> {
    out: Output<'t>,
    scheduler: Option<Scheduler<'t>>,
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

impl<'t> Writer<'t> {
    pub fn new(target: &Target<'t>) -> Self {
        Self {
            out: Output::new(target.machine),
            rules: Vec::new(),
            scheduler: target.packer.map(|packer| Scheduler::new(target, packer)),
            insts: Vec::new(),
            needs: Vec::new(),
            packet: Box::default(),
            labels: Vec::new(),
            starts: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// Starts a module, and drops what is left of any earlier one.
    pub fn start(&mut self, target: &Target<'t>, destination: Destination) -> Result<()> {
        self.needs.clear();
        self.rules.clear();
        self.tables.clear();
        self.out.start(target.machine, destination);
        let abi = target.convention.row.name.text(target.abi.text);
        match destination {
            Destination::Memory(_) => Ok(()),
            _ => self.out.identify(abi).at(0),
        }
    }
}
