//! The builder that source text, a compiler and a JIT all write to.

use std::collections::HashMap;

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Cpu, Inst, Isa};

use crate::code::Unit;
use crate::data::checked_alignment;
use crate::error::{Error, Location, Result, fail, quoted};
use crate::expression::{Expr, Folding, Node};
use crate::header::{Group, SectionHeader};
use crate::identity::Identity;
use crate::ids::Numbered;
use crate::known::Known;
use crate::layout::Layout;
use crate::limits::MAX_OUTPUT;
use crate::object::Object;
use crate::packet::Packets;
use crate::relocation::Choices;
use crate::section::{Fixup, FixupKind, Place, Section, SectionId};
use crate::symbol::{Binding, Definition, Symbol, SymbolId, SymbolKind, SymbolTable};
use crate::target::{Facts, Machine};
use crate::undecided::Undecided;

/// What tells sections apart: the name, the group, the number and the symbol that orders it.
type SectionKey = (Vec<u8>, Option<Group>, Option<u32>, Option<Vec<u8>>);

fn key_of(header: &SectionHeader) -> SectionKey {
    let header = header.clone();
    (header.name, header.group, header.unique, header.linked_to)
}

/// Collects instructions, data, symbols and sections, and lays them out. It starts in `.text`.
pub struct Assembler<'t> {
    /// The CPU that the next instruction is for.
    pub(crate) isa: Isa<'t>,
    /// The CPU that the file as a whole is for.
    pub(crate) file_isa: Isa<'t>,
    /// The address of raw output; none for a relocatable object.
    pub(crate) base: Option<u64>,
    /// Whether instructions are encoded just as they are written.
    pub(crate) exact: bool,
    /// The source text that is being assembled.
    pub(crate) location: Location,
    pub(crate) symbols: SymbolTable,
    /// Where symbols got their values and sizes, for messages.
    pub(crate) origins: Vec<(SymbolId, Location)>,
    pub(crate) nodes: Numbered<Node>,
    pub(crate) sections: Vec<Section>,
    pub(crate) units: Vec<Unit>,
    /// The bytes of those that have changed.
    pub(crate) grown: Vec<u8>,
    /// The instructions of the units, packed.
    pub(crate) stored: Vec<i64>,
    /// The CPUs of the units; the last is that of `isa`.
    pub(crate) cpus: Vec<Cpu>,
    pub(crate) packets: Packets<'t>,
    /// Room for what an alias expands to.
    pub(crate) expanded: Vec<Inst>,
    /// Room for a shorter form.
    pub(crate) short: Inst,
    /// For each form that was looked at, a bit for each operand that is written as an address.
    pub(crate) address_operands: Vec<Option<u32>>,
    /// Whether any operand is a branch target that is written as an address.
    pub(crate) has_addresses: bool,
    /// Whether line or unwind tables refer to places in the code.
    pub(crate) has_debug_tables: bool,
    /// Counts the changes after which the same text may mean something else.
    pub(crate) revision: u32,
    /// Set when an expression depends on where it stands, through `.` or a numbered label.
    pub(crate) used_position: bool,
    pub(crate) folding: Folding,
    /// The instructions whose `where` waits for a symbol.
    pub(crate) undecided: Vec<Undecided>,
    pub(crate) known: Known,
    pub(crate) choices: Choices<'t>,
    pub(crate) identity: Identity,
    #[cfg(feature = "elf")]
    pub(crate) attributes: crate::elf::Attributes,
    #[cfg(feature = "elf")]
    pub(crate) frames: crate::debug::Frames,
    current: SectionId,
    section_ids: HashMap<SectionKey, SectionId>,
    /// The size and the alignment of each common symbol, which may be declared again.
    commons: HashMap<SymbolId, (u64, u32)>,
    /// The last label made for `.`.
    last_label: Option<SymbolId>,
    code_align: u64,
    /// The bytes in all sections but the current one.
    elsewhere: u64,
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
            location: Location::default(),
            symbols: SymbolTable::default(),
            origins: Vec::new(),
            nodes: Numbered::default(),
            sections: Vec::new(),
            units: Vec::new(),
            grown: Vec::new(),
            stored: Vec::new(),
            cpus: vec![*isa.cpu()],
            packets: Packets::new(machine),
            expanded: Vec::new(),
            short: Inst::default(),
            address_operands: Vec::new(),
            has_addresses: isa
                .forms()
                .classes
                .iter()
                .any(|it| it.kind == ClassKind::Address),
            has_debug_tables: false,
            revision: 0,
            used_position: false,
            folding: Folding::new(&isa),
            undecided: Vec::new(),
            known: Known::default(),
            choices: Choices::default(),
            identity: Identity::default(),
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
        asm
    }

    /// An assembler of raw code that starts at `base`. Every symbol has to be defined.
    pub fn at(machine: impl Into<Machine<'t>>, base: u64) -> Self {
        Self {
            base: Some(base),
            ..Self::new(machine)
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
            self.isa = Isa::on(self.isa.target(), cpu);
            self.code_align = self.isa.code_align();
            self.cpus.push(cpu);
            self.packets.set_isa(self.isa);
            self.notice_cpu();
            self.revise();
        }
    }

    /// Makes the current CPU the one that the file's header names.
    pub fn set_file_cpu(&mut self) {
        self.file_isa = self.isa;
    }

    /// Turns off, or back on, all that changes an instruction from how it is written: reordering,
    /// pairing, compression and relaxation.
    pub fn set_exact(&mut self, exact: bool) {
        self.exact = exact;
        self.revise();
    }

    pub(crate) fn revise(&mut self) {
        self.revision = self.revision.wrapping_add(1);
    }

    /// Lays everything out, and fills in or leaves to the linker what waited for symbols.
    pub fn finish(mut self) -> Result<Object> {
        let layout = self.complete()?;
        self.resolve(&layout)
    }

    /// Lays everything out, and adds the build attributes and the unwind tables.
    pub(crate) fn complete(&mut self) -> Result<Layout> {
        let mut sizes = self.symbols.ids().filter_map(|id| self.symbols[id].size);
        sizes.try_for_each(|size| self.check_expr(size))?;
        self.name_code_marks();
        self.inherit_from_originals();
        #[cfg(feature = "elf")]
        {
            let frames = std::mem::take(&mut self.frames);
            frames.check_closed()?;
            if self.base.is_none() {
                std::mem::take(&mut self.attributes).write(self)?;
                return frames.lay_out_and_write(self);
            }
        }
        self.lay_out()
    }

    /// The section with this name. A new one's kind and flags follow from the name.
    pub fn section(&mut self, name: &str) -> SectionId {
        self.declare_section(SectionHeader::named(name.as_bytes()))
    }

    /// The section with this name, group, number and linked symbol. A new one gets all of `header`.
    pub fn declare_section(&mut self, header: SectionHeader) -> SectionId {
        if let Some(section) = self.find_section(&header) {
            return section;
        }
        if let Some(group) = &header.group {
            let symbol = self.symbols.intern(&group.signature);
            self.symbols[symbol].private = false;
        }
        if let Some(name) = header.linked_to.as_ref().filter(|it| *it != b"0") {
            let symbol = self.symbols.intern(name);
            self.symbols[symbol].needed = true;
        }
        let section = SectionId(self.sections.len() as u32);
        self.section_ids.insert(key_of(&header), section);
        self.sections.push(Section {
            header,
            align: 1,
            ..Section::default()
        });
        section
    }

    /// The section that [`Self::declare_section`] would give, if it exists.
    pub fn find_section(&self, header: &SectionHeader) -> Option<SectionId> {
        self.section_ids.get(&key_of(header)).copied()
    }

    /// The name, kind and flags of `section`.
    pub fn header(&self, section: SectionId) -> &SectionHeader {
        &self.sections[section.index()].header
    }

    /// Writes what follows to `section`.
    pub fn switch_to(&mut self, section: SectionId) {
        self.elsewhere += self.current().data.len() as u64;
        self.current = section;
        self.elsewhere = self
            .elsewhere
            .saturating_sub(self.current().data.len() as u64);
        self.notice_cpu();
    }

    /// The section that is being written.
    pub fn current_section(&self) -> SectionId {
        self.current
    }

    /// The section and the offset of what is written next. The offset is final unless something
    /// before it in the section can still change its size, as a branch with a longer form can.
    pub fn position(&self) -> (SectionId, u64) {
        (self.current, self.place().offset)
    }

    /// Runs `write` in `section`, and comes back.
    pub fn within<T>(&mut self, section: SectionId, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.current;
        self.switch_to(section);
        let result = write(self);
        self.switch_to(before);
        result
    }

    #[inline]
    pub(crate) fn current(&mut self) -> &mut Section {
        &mut self.sections[self.current.index()]
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.end_of(self.current)
    }

    #[inline]
    pub(crate) fn end_of(&self, section: SectionId) -> Place {
        Place {
            section,
            offset: self.sections[section.index()].len(),
        }
    }

    /// The symbol with this name. One that starts with `.L` stays out of the symbol table.
    pub fn symbol(&mut self, name: &[u8]) -> SymbolId {
        self.symbols.intern(name)
    }

    /// A new symbol with no name.
    pub fn label(&mut self) -> SymbolId {
        self.symbols.unlisted(b"")
    }

    /// The name of `symbol`.
    pub fn name(&self, symbol: SymbolId) -> &[u8] {
        self.symbols.name(symbol)
    }

    /// What the symbol table will say about `symbol`.
    pub fn symbol_mut(&mut self, symbol: SymbolId) -> &mut Symbol {
        &mut self.symbols[symbol]
    }

    /// Makes `symbol` the address of what is written next.
    #[inline]
    pub fn define(&mut self, symbol: SymbolId) -> Result<()> {
        self.give(symbol, Definition::Label(self.place()))
    }

    /// The symbol that a new value for the name of `symbol` goes to.
    pub fn reassignable(&mut self, symbol: SymbolId) -> SymbolId {
        match self.symbols[symbol].definition {
            Definition::Assigned(_) => self.symbols.supersede(symbol),
            _ => symbol,
        }
    }

    /// Makes `symbol` stand for `value`. An alias of a label has its own binding, so a local one
    /// keeps its address when a linker replaces the original. It has the original's kind and size
    /// unless it is given others.
    pub fn assign(&mut self, symbol: SymbolId, value: Expr) -> Result<()> {
        self.check_symbol(symbol).and(self.check_expr(value))?;
        let known = self.evaluate(value, None).ok().and_then(|sum| sum.number());
        let value = known.map_or(value, |number| self.constant(number));
        if known.is_none() {
            self.origins.push((symbol, self.location));
        }
        self.revise();
        self.give(symbol, Definition::Assigned(value))
    }

    /// Makes `symbol` a global variable that the linker allocates. Raw output has it in `.bss`.
    pub fn common(&mut self, symbol: SymbolId, size: u64, align: u64) -> Result<()> {
        self.check_symbol(symbol)?;
        let align = checked_alignment(align)?;
        if let Some(&declared) = self.commons.get(&symbol) {
            if declared != (size, align) {
                fail!(
                    "{} already has another size or alignment",
                    quoted(self.name(symbol))
                );
            }
            return Ok(());
        }
        if self.base.is_some() {
            let section = self.section(".bss");
            self.allocate(section, symbol, size, align.into())?;
        } else {
            self.give(symbol, Definition::Common(align))?;
            self.describe_variable(symbol, size);
            self.symbols[symbol].bind(Binding::Global);
        }
        self.commons.insert(symbol, (size, align));
        Ok(())
    }

    /// Makes `symbol` a variable of zeros at the end of `section`.
    pub fn allocate(
        &mut self,
        section: SectionId,
        symbol: SymbolId,
        size: u64,
        align: u64,
    ) -> Result<()> {
        self.check_symbol(symbol)?;
        if section.index() >= self.sections.len() {
            fail!("this section belongs to another assembler");
        }
        self.describe_variable(symbol, size);
        self.within(section, |asm| {
            asm.align(align)?;
            asm.define(symbol)?;
            asm.zeros(size)
        })
    }

    fn describe_variable(&mut self, symbol: SymbolId, size: u64) {
        self.symbols[symbol].size = Some(self.constant(size as i64));
        self.symbols[symbol].set_kind(SymbolKind::Object);
    }

    #[inline]
    fn give(&mut self, symbol: SymbolId, definition: Definition) -> Result<()> {
        self.check_symbol(symbol)?;
        if self.symbols[symbol].definition != Definition::Undefined {
            fail!("{} is already defined", quoted(self.symbols.name(symbol)));
        }
        self.set_definition(symbol, definition);
        Ok(())
    }

    #[inline]
    fn set_definition(&mut self, symbol: SymbolId, definition: Definition) {
        self.symbols[symbol].definition = definition;
        if let Definition::Label(Place {
            section,
            offset: 1..,
        }) = definition
        {
            self.sections[section.index()].has_labels = true;
        }
    }

    pub(crate) fn label_here(&mut self) -> SymbolId {
        self.label_at(self.place())
    }

    pub(crate) fn label_at(&mut self, place: Place) -> SymbolId {
        let definition = Definition::Label(place);
        let last = self
            .last_label
            .filter(|&last| self.symbols[last].definition == definition);
        let label = last.unwrap_or_else(|| self.label());
        self.set_definition(label, definition);
        *self.last_label.insert(label)
    }

    /// Gets the current section ready for `size` bytes of instructions or of data.
    #[inline]
    pub(crate) fn begin(&mut self, code: bool, size: u64) -> Result<&mut Section> {
        if self.current().in_code != Some(code) {
            self.change_contents(code)?;
        }
        if self.elsewhere + self.current().len() + size > MAX_OUTPUT {
            return Err(too_large());
        }
        Ok(self.current())
    }

    fn change_contents(&mut self, code: bool) -> Result<()> {
        let (align, section) = (self.code_align, self.current());
        if section.header.is_zeros() {
            fail!("{} can hold only zeros", quoted(&section.header.name));
        }
        if code && section.code_features.is_none() {
            section.align = section.align.max(align);
        }
        self.mark_contents(code)
    }

    #[inline]
    pub(crate) fn fixup(&mut self, start: u64, expr: Expr, kind: FixupKind) {
        let location = self.location;
        self.current().fixups.push(Fixup {
            start: start as u32,
            expr,
            location,
            kind,
        });
    }
}

pub(crate) fn too_large() -> Error {
    Error::limit(format_args!(
        "the output is larger than {} MiB",
        MAX_OUTPUT >> 20
    ))
}
