//! One way to write both an object and assembly text.

use super::Destination;
use super::encodings::Encodings;
use crate::ir::{self, Global, Linkage};
use crate::mir::symbols::{Symbol, Symbols};
use isagen_asm::{Assembler, Binding, CallFrame, Expr, Machine, Result, SectionHeader};
use isagen_asm::{ImageScratch, SymbolId, SymbolKind, Visibility};
use isagen_runtime::sink::{Sink, Special};
use isagen_runtime::{Inst, Style};
use std::io::Write;

pub struct Output<'t> {
    /// Builds the object. For text, it only holds the symbols and the expressions.
    pub assembler: Assembler<'t>,
    pub destination: Destination,
    /// The assembly so far, if the output is text.
    text: Option<Vec<u8>>,
    /// The assembler's id for each symbol that has been used.
    ids: Vec<Option<SymbolId>>,
    /// How many labels have been made.
    labels: u32,
    section: Option<SectionHeader>,
    pub encodings: Encodings,
    scratch: ImageScratch<'t>,
}

/// Writes a line if the output is text. The assembler gets everything then too, and so refuses what
/// would not assemble.
macro_rules! directive {
    ($self:ident, $($arguments:tt)*) => {
        if let Some(text) = &mut $self.text {
            let _ = writeln!(text, $($arguments)*);
        }
    };
}

impl<'t> Output<'t> {
    pub fn new(machine: Machine<'t>) -> Self {
        Self {
            assembler: Assembler::at(machine, 0),
            destination: Destination::Memory(0),
            text: None,
            ids: Vec::new(),
            labels: 0,
            section: None,
            encodings: Encodings::default(),
            scratch: ImageScratch::default(),
        }
    }

    /// Starts an output, and drops what is left of any earlier one.
    pub fn start(&mut self, machine: Machine<'t>, destination: Destination) {
        match (self.destination, destination) {
            (Destination::Memory(_), Destination::Memory(at)) => self.assembler.restart(at),
            (_, Destination::Memory(at)) => self.assembler = Assembler::at(machine, at),
            _ => self.assembler = Assembler::new(machine),
        }
        self.text = (destination == Destination::Text).then(Vec::new);
        (self.destination, self.labels, self.section) = (destination, 0, None);
        self.ids.clear();
        self.encodings.clear_pending();
    }

    /// Gives the whole output. For memory, `note` gets the address of each of the first `count`
    /// symbols in turn.
    pub fn finish(
        &mut self,
        machine: Machine<'t>,
        count: usize,
        mut note: impl FnMut(Option<u64>),
    ) -> Result<Vec<u8>> {
        if let Destination::Memory(_) = self.destination {
            let mut image = Vec::new();
            let address_of = self.assembler.finish_image(&mut self.scratch, &mut image)?;
            let ids = (0..count).map(|index| self.ids.get(index).copied().flatten());
            ids.for_each(|id| note(id.and_then(&address_of)));
            drop(address_of);
            return Ok(image);
        }
        let assembler = std::mem::replace(&mut self.assembler, Assembler::new(machine));
        let object = assembler.finish()?;
        self.text.take().map_or_else(|| object.to_elf(), Ok)
    }

    /// The assembler's id of `symbol`, if anything has named it.
    pub fn used_id(&self, symbol: Symbol) -> Option<SymbolId> {
        *self.ids.get(symbol.0 as usize)?
    }

    pub fn id(&mut self, symbols: &Symbols, symbol: Symbol) -> SymbolId {
        let index = symbol.0 as usize;
        self.ids.resize(self.ids.len().max(index + 1), None);
        *self.ids[index].get_or_insert_with(|| self.assembler.symbol(symbols.name(symbol)))
    }

    /// A new local label.
    pub fn label(&mut self) -> SymbolId {
        self.labels += 1;
        let name = self.text.as_ref().map(|_| format!(".LB{}", self.labels));
        match name {
            Some(name) => self.assembler.symbol(name.as_bytes()),
            None => self.assembler.label(),
        }
    }

    /// The symbol as text spells it; nothing for an object.
    fn spell(&mut self, symbol: SymbolId) -> String {
        let Some(_) = self.text else {
            return String::new();
        };
        let address = self.assembler.address(symbol, 0);
        self.assembler.display(address).to_string()
    }

    /// Says which CPU and which ABI the file is for.
    pub fn identify(&mut self, abi: &str) -> Result<()> {
        let tables = self.assembler.isa().target().object_tables();
        let mut abis = tables.abis.iter();
        if abis.any(|it| it.name.text(tables.text) == abi) {
            self.assembler.set_abi(abi)?;
        }
        let mut attributes = self.assembler.cpu_attributes().into_iter();
        attributes.try_for_each(|attribute| {
            directive!(self, "\t{attribute}");
            self.assembler.set_attribute(attribute)
        })
    }

    /// Switches to a section. If its name is in use with other flags, it becomes a second section
    /// of that name, which the linker joins to the first.
    pub fn section(&mut self, wanted: SectionHeader) -> Result<()> {
        if self.section.as_ref() == Some(&wanted) {
            return Ok(());
        }
        let mut header = wanted.clone();
        self.section = Some(wanted);
        while (self.assembler.find_section(&header))
            .is_some_and(|it| *self.assembler.header(it) != header)
        {
            header.unique = Some(header.unique.map_or(1, |number| number + 1));
        }
        let section = self.assembler.declare_section_exactly(&header)?;
        directive!(self, "\t{}", self.assembler.section_directive(&header));
        self.assembler.switch_to(section);
        Ok(())
    }

    pub fn call_frame(&mut self, rule: &CallFrame) -> Result<()> {
        directive!(self, "\t{rule}");
        self.assembler.call_frame(rule)
    }

    /// Gives a symbol the binding and visibility of a global, and a kind.
    pub fn declare(&mut self, symbol: SymbolId, global: &Global, kind: SymbolKind) {
        let (binding, bind) = match global.linkage {
            Linkage::Private | Linkage::Internal => (Binding::Local, None),
            Linkage::Weak | Linkage::ExternWeak => (Binding::Weak, Some(".weak")),
            _ => (Binding::Global, Some(".globl")),
        };
        let (visibility, show) = match global.visibility {
            ir::Visibility::Default => (Visibility::Default, None),
            ir::Visibility::Hidden => (Visibility::Hidden, Some(".hidden")),
            ir::Visibility::Protected => (Visibility::Protected, Some(".protected")),
        };
        let name = self.spell(symbol);
        let own = self.assembler.symbol_mut(symbol);
        (own.binding, own.visibility, own.kind) = (binding, visibility, kind);
        let Some(text) = &mut self.text else {
            return;
        };
        for directive in bind.into_iter().chain(show) {
            let _ = writeln!(text, "\t{directive} {name}");
        }
        let kind = match kind {
            SymbolKind::Function => "function",
            SymbolKind::Object => "object",
            SymbolKind::Tls => "tls_object",
            _ => return,
        };
        let _ = writeln!(text, "\t.type {name},{}{kind}", self.assembler.type_sign());
    }

    pub fn define(&mut self, symbol: SymbolId) -> Result<()> {
        let name = self.spell(symbol);
        directive!(self, "{name}:");
        self.assembler.define(symbol)
    }

    /// Gives `symbol` the size of what was written since its definition.
    pub fn close(&mut self, symbol: SymbolId) -> Result<()> {
        let name = self.spell(symbol);
        directive!(self, "\t.size {name},.-{name}");
        let (end, start) = (self.assembler.here(), self.assembler.address(symbol, 0));
        self.assembler.symbol_mut(symbol).size = Some(self.assembler.subtract(end, start));
        Ok(())
    }

    pub fn size(&mut self, symbol: SymbolId, bytes: u64) -> Result<()> {
        let name = self.spell(symbol);
        directive!(self, "\t.size {name},{bytes}");
        self.assembler.symbol_mut(symbol).size = Some(self.assembler.constant(bytes as i64));
        Ok(())
    }

    /// Writes a word that holds the address of `symbol`. With a `label`, first aligns the word and
    /// defines the label.
    pub fn pointer(&mut self, label: Option<SymbolId>, width: u8, symbol: SymbolId) -> Result<()> {
        if let Some(label) = label {
            self.align(width.into())?;
            self.define(label)?;
        }
        let address = self.assembler.address(symbol, 0);
        self.value(width, address)
    }

    pub fn common(&mut self, symbol: SymbolId, size: u64, align: u64) -> Result<()> {
        let name = self.spell(symbol);
        directive!(self, "\t.comm {name},{size},{align}");
        self.assembler.common(symbol, size, align)
    }

    pub fn assign(&mut self, symbol: SymbolId, value: Expr) -> Result<()> {
        let name = self.spell(symbol);
        directive!(self, "\t.set {name},{}", self.assembler.display(value));
        self.assembler.assign(symbol, value)
    }

    pub fn align(&mut self, bytes: u64) -> Result<()> {
        if bytes <= 1 {
            return Ok(());
        }
        directive!(self, "\t.p2align {}", bytes.ilog2());
        self.assembler.align(bytes)
    }

    pub fn zeros(&mut self, count: u64) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        directive!(self, "\t.zero {count}");
        self.assembler.zeros(count)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        directive!(self, "\t.ascii {}", isagen_asm::string_literal(bytes));
        self.assembler.bytes(bytes)
    }

    /// Writes an expression in 4 or 8 bytes.
    pub fn value(&mut self, width: u8, value: Expr) -> Result<()> {
        directive!(self, "\t.{width}byte {}", self.assembler.display(value));
        self.assembler.value(width, value)
    }

    /// Writes the pending code of a target without packets: the bytes that were found among the
    /// encodings, and between them `insts`, which were not.
    pub fn sequence(&mut self, insts: &[Inst]) -> Result<()> {
        if self.text.is_some() {
            return self.instructions(insts, false);
        }
        self.encodings.flush(insts, &mut self.assembler)
    }

    /// Writes instructions as one packet. Text has them in brackets only if `packet` is set.
    pub fn instructions(&mut self, insts: &[Inst], packet: bool) -> Result<()> {
        match packet {
            true => self.assembler.packet(insts)?,
            false => insts
                .iter()
                .try_for_each(|it| self.assembler.repeatable_instruction(it).map(drop))?,
        }
        let Some(text) = &mut self.text else {
            return Ok(());
        };
        let isa = self.assembler.isa();
        let tables = isa.target().packet_tables();
        let mut printer = Printer {
            text,
            assembler: &self.assembler,
        };
        for (index, inst) in insts.iter().enumerate() {
            let _ = match (packet, index) {
                (false, _) => write!(printer.text, "\t"),
                (true, 0) => write!(printer.text, "\t{:2}", tables.open),
                (true, _) => write!(printer.text, "\t  "),
            };
            isa.print(inst, 0, Style::Source, &mut printer);
            let _ = match packet && index + 1 == insts.len() {
                true => writeln!(printer.text, " {}", tables.close),
                false => writeln!(printer.text),
            };
        }
        Ok(())
    }
}

struct Printer<'a, 't> {
    text: &'a mut Vec<u8>,
    assembler: &'a Assembler<'t>,
}

impl Sink for Printer<'_, '_> {
    fn put(&mut self, text: &[u8]) {
        self.text.extend_from_slice(text);
    }

    fn special(&mut self, operand: Special) -> bool {
        let Special::Symbol { handle, .. } = operand else {
            return false;
        };
        let shown = self.assembler.display(Expr::from_handle(handle));
        write!(self.text, "{shown}").is_ok()
    }
}
