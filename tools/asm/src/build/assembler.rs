//! The builder that source text, a compiler and a JIT all write to.

use std::collections::HashMap;
use std::fmt;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Cpu, Inst, Isa};

use super::section_table::SectionKey;
use super::{
    CodeIdentity, Expr, Fixup, FixupKind, Folding, IdList, Packets, PendingCondition, Relaxable,
    Section, SectionId, SymbolId, SymbolTable, Term,
};
use crate::error::{Error, Location, Result, fail};
use crate::limits::MAX_OUTPUT;
use crate::target::{IsaExt, Machine};

/// Collects instructions, data, symbols and sections, and lays them out. Writing starts in `.text`.
pub struct Assembler<'t> {
    /// The CPU that the next instruction is for.
    pub(crate) isa: Isa<'t>,
    /// The CPU that the file as a whole is for.
    pub(crate) file_isa: Isa<'t>,
    /// The address of raw output; none for a relocatable object.
    pub(crate) base: Option<u64>,
    /// Whether instructions are encoded just as they are written.
    pub(crate) exact: bool,
    /// While a linker may shorten what is written, the first fixup of the current section that has
    /// not been searched for [movable](Section::movable) code.
    pub(crate) unscanned: Option<usize>,
    /// The source text that is being assembled.
    pub(crate) location: Location,
    pub(crate) symbols: SymbolTable,
    /// Where symbols got their values and sizes, for messages.
    pub(crate) origins: Vec<(SymbolId, Location)>,
    /// The line of Rust that made each of a code buffer's labels, for messages.
    pub(crate) label_origins: Vec<(SymbolId, &'static std::panic::Location<'static>)>,
    /// The nodes of all expressions.
    pub(crate) terms: IdList<Term>,
    pub(crate) sections: Vec<Section>,
    pub(crate) relaxables: Vec<Relaxable>,
    /// The bytes of the relaxables that have grown.
    pub(crate) relaxed_bytes: Vec<u8>,
    /// The instructions of the relaxables: each one's form, and then its operands.
    pub(crate) saved_insts: Vec<i64>,
    /// Every CPU that was chosen, in order; the last is that of `isa`.
    pub(crate) cpus: Vec<Cpu>,
    pub(crate) packets: Packets<'t>,
    /// A reused buffer for the instructions that an alias expands to.
    pub(crate) expanded: Vec<Inst>,
    /// A reused buffer for an instruction's compressed form.
    pub(crate) short: Inst,
    /// Whether any operand is a branch target that is written as an address.
    pub(crate) has_addresses: bool,
    /// Whether line or unwind tables refer to places in the code.
    pub(crate) has_debug_tables: bool,
    /// Counts the changes after which the same text may mean something else, such as a new CPU or a
    /// `.set`. A cached statement is valid only in its own generation.
    pub(crate) generation: u32,
    /// Set when an expression depends on where it stands, through `.` or a numbered label.
    pub(crate) used_position: bool,
    /// What the parser has folded into numbers in the current statement.
    pub(crate) folding: Folding,
    /// The instructions whose `where` waits for a symbol.
    pub(crate) undecided: Vec<PendingCondition>,
    pub(crate) identity: CodeIdentity,
    pub(super) pools: super::literal::Pools,
    #[cfg(feature = "elf")]
    pub(crate) attributes: Vec<crate::object::FileAttribute>,
    #[cfg(feature = "elf")]
    pub(crate) frames: super::Frames,
    pub(super) current: SectionId,
    pub(super) section_ids: HashMap<SectionKey, SectionId>,
    /// The size and the alignment of each common symbol, which may be declared again.
    pub(super) commons: HashMap<SymbolId, (u64, u32)>,
    /// The last label made for `.`.
    pub(super) last_label: Option<SymbolId>,
    /// What the address of every instruction of the current CPU is a multiple of.
    pub(crate) code_align: u64,
    /// The bytes in all sections but the current one.
    pub(super) elsewhere: u64,
}

impl<'t> Assembler<'t> {
    /// An assembler of a relocatable object.
    pub fn new(machine: impl Into<Machine<'t>>) -> Self {
        let machine @ Machine { isa, .. } = machine.into();
        let mut asm = Self {
            isa,
            file_isa: isa,
            base: None,
            exact: false,
            unscanned: None,
            location: Location::default(),
            symbols: SymbolTable::new(isa.objects().private_sign),
            origins: Vec::new(),
            label_origins: Vec::new(),
            terms: IdList::default(),
            sections: Vec::new(),
            relaxables: Vec::new(),
            relaxed_bytes: Vec::new(),
            saved_insts: Vec::new(),
            cpus: vec![*isa.cpu()],
            packets: Packets::new(machine),
            expanded: Vec::new(),
            short: Inst::default(),
            has_addresses: isa
                .forms()
                .classes
                .iter()
                .any(|it| it.kind == ClassKind::Address),
            has_debug_tables: false,
            generation: 0,
            used_position: false,
            folding: Folding::new(&isa),
            undecided: Vec::new(),
            identity: CodeIdentity::default(),
            pools: Default::default(),
            #[cfg(feature = "elf")]
            attributes: Default::default(),
            #[cfg(feature = "elf")]
            frames: Default::default(),
            current: SectionId(0),
            section_ids: HashMap::new(),
            commons: HashMap::new(),
            last_label: None,
            code_align: isa.code_align(),
            elsewhere: 0,
        };
        asm.section(".text");
        asm.sections[0].align = asm.code_align;
        asm.follow_relaxation();
        asm
    }

    /// An assembler of raw code that starts at `base`. Every symbol has to be defined.
    pub fn at(machine: impl Into<Machine<'t>>, base: u64) -> Self {
        Self {
            base: Some(base),
            unscanned: None,
            ..Self::new(machine)
        }
    }

    /// Becomes what [`Self::at`] gives for `base`, but keeps its memory.
    #[doc(hidden)]
    pub fn restart(&mut self, base: u64) {
        if self.cpus.len() > 1 {
            self.set_cpu(self.cpus[0]);
            self.set_file_cpu();
            self.cpus.truncate(1);
        }
        (self.base, self.exact, self.location) = (Some(base), false, Location::default());
        (self.current, self.elsewhere, self.last_label) = (SectionId(0), 0, None);
        self.unscanned = None;
        self.symbols.renew();
        self.terms.renew();
        self.origins.clear();
        self.label_origins.clear();
        if self.sections.len() > 1 {
            self.sections.truncate(1);
            self.section_ids.retain(|_, id| id.0 == 0);
        }
        self.sections[0].clear(self.code_align);
        self.relaxables.clear();
        self.relaxed_bytes.clear();
        self.saved_insts.clear();
        self.packets.clear();
        self.undecided.clear();
        self.commons.clear();
        self.pools = Default::default();
        self.has_debug_tables = false;
        #[cfg(feature = "elf")]
        {
            (self.attributes, self.frames) = Default::default();
        }
    }

    /// The target, and the CPU that the next instruction is for.
    pub fn isa(&self) -> &Isa<'t> {
        &self.isa
    }

    /// The source text that is being assembled.
    #[inline]
    pub fn location(&self) -> Location {
        self.location
    }

    /// Notes that what follows comes from this byte of the caller's own source, which
    /// [`Diagnostic::offset`](crate::Diagnostic::offset) gives back.
    pub fn set_origin(&mut self, offset: usize) {
        self.location = Location::new(offset.min(Location::LIMIT - 1));
    }

    /// Assembles what follows for another CPU of the same target.
    pub fn set_cpu(&mut self, cpu: Cpu) {
        if cpu != *self.isa.cpu() {
            self.find_movable();
            self.isa = Isa::on(self.isa.target(), cpu);
            self.follow_relaxation();
            self.code_align = self.isa.code_align();
            self.cpus.push(cpu);
            self.packets.set_isa(self.isa);
            self.notice_cpu();
            self.invalidate_cache();
        }
    }

    /// Makes the current CPU the one that the file's header names.
    pub fn set_file_cpu(&mut self) {
        self.file_isa = self.isa;
    }

    /// Turns off, or back on, all that changes an instruction from how it is written: reordering,
    /// pairing, compression and relaxation.
    pub fn set_exact(&mut self, exact: bool) {
        self.find_movable();
        self.exact = exact;
        self.follow_relaxation();
        self.invalidate_cache();
    }

    pub(crate) fn invalidate_cache(&mut self) {
        self.generation = self.generation.wrapping_add(1);
    }

    /// Fails if the output is a file of the 32-bit class, and `value` fits neither as signed nor as
    /// unsigned. Messages call the value `what`.
    #[inline]
    pub(crate) fn check_fits_file(&self, what: impl fmt::Display, value: u64) -> Result<()> {
        let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&(value as i64));
        if !fits && self.base.is_none() && self.file_isa.address_size() == 4 {
            fail!("{what}, {value:#x}, does not fit a 32-bit file");
        }
        Ok(())
    }

    /// Notes that the value of `expr` has to go into what starts at `start` in the current section.
    #[inline]
    pub(crate) fn fixup(&mut self, start: u64, expr: Expr, kind: FixupKind) {
        let fixup = Fixup::new(start as u32, expr, self.location, kind);
        self.current().fixups.push(fixup);
    }
}

pub(crate) fn too_large() -> Error {
    let limit = MAX_OUTPUT >> 20;
    Error::limit(format_args!("the output is larger than {limit} MiB"))
}
