//! Finds every code offset in a cubin, and spells it with labels.
//!
//! Section 18 starts at `.L18` and ends at `.L18_end`; its instruction at 0x2b0 is `.L18_2b0`.
//! Where something may hold an offset that is not understood, the code is *fixed*: it may not move.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Flow, Inst, Isa};
use object::elf::STT_FUNC;

use super::file::{Cubin, INFO, REL, RELA, SYMTAB, Symbol};
use super::records::{self, EXIT_INSTR_OFFSETS, Layout, Record, Value};
use super::{decode, frames, number};
use crate::{WORD, roles};

/// How far before a call its return address is looked for, in instructions.
const CALL_SEQUENCE: usize = 256;

/// The labels and expressions that the source text of one section needs.
#[derive(Debug, Default)]
pub struct Notes {
    /// The instructions that need a label.
    pub labels: BTreeSet<u64>,
    /// For some instructions, an operand and its expression.
    pub operands: HashMap<u64, (usize, String)>,
    /// For some places in data, the width and the expression.
    pub fields: BTreeMap<usize, (usize, String)>,
    /// Why the code may not move.
    pub fixed: Option<String>,
    /// The offsets of the records that list just the exits, which the assembler then finds by
    /// itself.
    pub automatic: Vec<usize>,
    /// Where exits stand.
    exits: Vec<u32>,
    /// Where calls stand.
    calls: HashSet<u64>,
    /// The indirect branches whose targets have not been found.
    tables: BTreeSet<u64>,
}

/// Fills in the [`Notes`] of all sections.
struct Finder<'a> {
    isa: &'a Isa<'a>,
    cubin: &'a Cubin<'a>,
    symbols: Vec<Symbol>,
    /// For each section, the data sections that belong to it.
    banks: HashMap<usize, Vec<usize>>,
    /// The places in data that a relocation fills with a code address, and that address.
    relocated: HashMap<(usize, usize), (usize, u64)>,
    notes: Vec<Notes>,
}

/// The notes for each section.
pub fn find(isa: &Isa, cubin: &Cubin) -> Vec<Notes> {
    let notes = cubin.sections.iter().map(|_| Notes::default()).collect();
    let (banks, relocated) = Default::default();
    let mut finder = Finder {
        isa,
        cubin,
        symbols: cubin.symbols(),
        banks,
        relocated,
        notes,
    };
    let sections = || cubin.sections.iter().enumerate();
    let functions = finder
        .symbols
        .iter()
        .filter(|it| it.info & 0xf == STT_FUNC.0);
    let functions = HashSet::from_iter(functions.map(|it| (it.section, it.value)));
    for (index, section) in sections() {
        if section.is_code() {
            finder.code(index, &functions);
        } else if section.name.starts_with(b".nv.constant") {
            let banks = finder.banks.entry(section.info as usize);
            banks.or_default().push(index);
        }
    }
    for (index, section) in sections() {
        match section.kind {
            SYMTAB => finder.symbol_table(index),
            REL | RELA => finder.relocations(index),
            INFO => finder.attributes(index),
            _ => {}
        }
    }
    for (index, section) in sections() {
        let name = String::from_utf8_lossy(&section.name);
        if let Some(kernel) = name.strip_prefix(".nv.capmerc") {
            let symbol = finder.symbols.get(section.info as usize & 0xff_ffff);
            let is_named = |&at: &usize| {
                cubin
                    .sections
                    .get(at)
                    .is_some_and(|it| it.name == kernel.as_bytes())
            };
            let own = symbol.map(|it| it.section).into_iter();
            let code = own.chain(0..cubin.sections.len()).find(is_named);
            code.into_iter().for_each(|code| finder.fix(code, &name));
        } else if name == ".debug_frame" && finder.frames(index).is_some() {
        } else if name.starts_with(".debug_") || name.starts_with(".nv_debug_") {
            (0..cubin.sections.len()).for_each(|code| finder.fix(code, &name));
        }
    }
    for index in 0..cubin.sections.len() {
        if let Some(&branch) = finder.notes[index].tables.first() {
            finder.fix_for(index, "the table of the indirect branch", branch);
        }
    }
    finder.notes
}

impl Finder<'_> {
    fn is_code(&self, section: usize) -> bool {
        self.cubin
            .sections
            .get(section)
            .is_some_and(|it| it.is_code())
    }

    /// Keeps the code of `section` from moving, if it is code. Messages give the first reason
    /// `why`.
    fn fix(&mut self, section: usize, why: &str) {
        if self.is_code(section) && self.notes[section].fixed.is_none() {
            self.notes[section].fixed = Some(why.to_owned());
        }
    }

    /// Does what [`Self::fix`] does, because of `what` at `offset`.
    fn fix_for(&mut self, section: usize, what: &str, offset: u64) {
        self.fix(section, &format!("{what} at {offset:#x}"));
    }

    /// The address `offset` in `section`, which stays with its instruction.
    fn address(&mut self, section: usize, offset: u64) -> String {
        let size = self.cubin.sections[section].data.len() as u64;
        let (word, within) = (offset - offset % WORD as u64, offset % WORD as u64);
        if offset == 0 {
            return format!(".L{section}");
        } else if offset >= size || word + WORD as u64 > size {
            return match offset.wrapping_sub(size) as i64 {
                0 => format!(".L{section}_end"),
                beyond => format!(".L{section}_end{beyond:+}"),
            };
        }
        self.notes[section].labels.insert(word);
        match within {
            0 => format!(".L{section}_{word:x}"),
            _ => format!(".L{section}_{word:x} + {within}"),
        }
    }

    /// [`Self::address`] by an instruction's own label, also where it is the first of its section.
    fn instruction(&mut self, section: usize, offset: u64) -> String {
        if offset < WORD as u64 && self.cubin.sections[section].data.len() >= WORD {
            self.notes[section].labels.insert(0);
            return format!(".L{section}_0 + {offset} - .L{section}");
        }
        self.distance(section, 0, offset)
    }

    /// Like [`Self::address`], but what follows a call stays just behind that call.
    fn return_address(&mut self, section: usize, offset: u64) -> String {
        let call = offset.wrapping_sub(WORD as u64);
        if !self.notes[section].calls.contains(&call) {
            return self.address(section, offset);
        }
        self.notes[section].labels.insert(call);
        format!(".L{section}_{call:x} + {WORD}")
    }

    /// The expression for the distance between two offsets in `section`.
    fn distance(&mut self, section: usize, from: u64, to: u64) -> String {
        let to = self.address(section, to);
        self.less(section, &to, from)
    }

    /// The expression `to`, less the address of the offset `from` in `section`.
    fn less(&mut self, section: usize, to: &str, from: u64) -> String {
        match self.address(section, from) {
            from if from.contains(['+', '-']) => format!("{to} - ({from})"),
            from => format!("{to} - {from}"),
        }
    }

    /// Has the `width` bytes at `at` in `section` written as `expression`.
    fn field(&mut self, section: usize, at: usize, width: usize, expression: String) {
        self.notes[section].fields.insert(at, (width, expression));
    }

    /// Whether the attribute `offsets` of `inst` has the value `name`.
    fn role(&self, inst: &Inst, name: &str) -> bool {
        let attribute = roles::attribute(self.isa, "attributes.offsets");
        attribute.is_some_and(|it| {
            self.isa.info().attribute_value(it, name) == Some(self.isa.attribute(inst, it))
        })
    }

    fn code(&mut self, section: usize, functions: &HashSet<(usize, u64)>) {
        let (isa, code) = (self.isa, &self.cubin.sections[section].data[..]);
        let [exits, offsets] =
            ["attributes.exits", "attributes.offsets"].map(|key| roles::attribute(isa, key));
        let (mut targets, mut counter) = (Vec::new(), None);
        for offset in (0..code.len() as u64).step_by(WORD) {
            let Some(inst) = decode(isa, code, offset as usize) else {
                self.fix_for(section, "the unknown instruction", offset);
                continue;
            };
            let has =
                |attribute: Option<_>| attribute.is_some_and(|it| isa.attribute(&inst, it) != 0);
            let (next, target) = (offset + WORD as u64, isa.branch_target(&inst, 0));
            let flow = isa.flow(&inst);
            if let Some(target) = target {
                let mut fields = isa.forms().fields(inst.form);
                let at = fields.position(|it| it.kind == ClassKind::Address);
                targets.extend(at.map(|at| (offset, at, target, flow == Flow::Next)));
            }
            if has(exits) {
                self.notes[section].exits.push(offset as u32);
            }
            if flow == Flow::Call {
                self.notes[section].calls.insert(offset);
                let found = self.loaded(section, offset, next);
                // The address of an earlier instruction is added to a distance from there.
                if let Some(counter) = counter.take()
                    && !(found && self.loaded(section, offset, counter))
                {
                    self.fix_for(section, "the address that is read", counter);
                }
                // A call that enters no function is a long jump, and has no return address.
                if !found && target.is_some_and(|target| functions.contains(&(section, target))) {
                    self.fix_for(section, "the return address of the call", offset);
                }
            }
            if !has(offsets) || self.role(&inst, "loaded") {
            } else if self.role(&inst, "read") && counter.is_none() {
                counter = Some(offset);
            } else if let Some(by) = roles::operand(isa, inst.form, "operands.table_displacement")
                .filter(|_| self.role(&inst, "table"))
            {
                let base = self.address(section, next.wrapping_add_signed(inst.values[by]));
                let notes = &mut self.notes[section];
                notes.labels.insert(offset);
                let displacement = format!("({base} - .L{section}_{offset:x} - {WORD})");
                notes.operands.insert(offset, (by, displacement));
                notes.tables.insert(offset);
            } else {
                self.fix_for(section, "the computed address", offset);
            }
        }
        if let Some(counter) = counter {
            self.fix_for(section, "the address that is read", counter);
        }
        for (offset, at, target, may_be_return) in targets {
            let text = match may_be_return {
                true => self.return_address(section, target),
                false => self.address(section, target),
            };
            self.notes[section].operands.insert(offset, (at, text));
        }
    }

    /// Looks back from `call` for the instruction that loads the offset `value`, and spells it.
    fn loaded(&mut self, section: usize, call: u64, value: u64) -> bool {
        let code = &self.cubin.sections[section].data[..];
        for offset in (0..call as usize).step_by(WORD).rev().take(CALL_SEQUENCE) {
            let Some(inst) = decode(self.isa, code, offset) else {
                continue;
            };
            if self.role(&inst, "loaded")
                && let Some(at) = roles::operand(self.isa, inst.form, "operands.loaded_offset")
                && inst.values[at] as u64 == value
            {
                let address = self.return_address(section, value);
                let expression = format!("({})", self.less(section, &address, 0));
                self.notes[section]
                    .operands
                    .insert(offset as u64, (at, expression));
                return true;
            }
        }
        false
    }

    fn symbol_table(&mut self, table: usize) {
        for (index, symbol) in self.cubin.sections[table].symbols().enumerate() {
            let (section, value, size) = (symbol.section, symbol.value, symbol.size);
            if self.is_code(section) && value != 0 {
                let expression = self.distance(section, 0, value);
                self.field(table, 24 * index + 8, 8, expression);
            }
            if self.is_code(section) && size != 0 {
                let expression = self.distance(section, value, value.wrapping_add(size));
                self.field(table, 24 * index + 16, 8, expression);
            }
        }
    }

    fn relocations(&mut self, table: usize) {
        let this = &self.cubin.sections[table];
        let (patched, size) = (this.info as usize, if this.kind == RELA { 24 } else { 16 });
        let data = self
            .cubin
            .sections
            .get(patched)
            .map_or(&[][..], |it| &it.data);
        for (index, entry) in this.data.chunks_exact(size).enumerate() {
            let field = |at, width| number(entry, at, width).unwrap_or(0);
            let (offset, kind) = (field(0, 8), field(8, 4));
            if self.is_code(patched) {
                let expression = self.instruction(patched, offset);
                self.field(table, size * index, 8, expression);
            }
            let symbol = self.symbols.get(field(12, 4) as usize).copied();
            let Some(Symbol { section, value, .. }) = symbol.filter(|it| self.is_code(it.section))
            else {
                continue;
            };
            // Kinds 1 and 2 are plain words of 32 and 64 bits. They hold the addend, or a copy of
            // it.
            let width = 4 * kind as usize;
            let in_place =
                (matches!(kind, 1 | 2).then(|| number(data, offset as usize, width))).flatten();
            let addend = match this.kind {
                RELA => field(16, 8),
                _ => in_place.unwrap_or(0),
            };
            let target = value.wrapping_add(addend);
            self.relocated
                .insert((patched, offset as usize), (section, target));
            if addend == 0 {
                continue;
            }
            let address = match self.is_code(patched) {
                true => self.return_address(section, target),
                false => self.address(section, target),
            };
            let expression = self.less(section, &address, value);
            if in_place == Some(addend) && !self.is_code(patched) {
                self.field(patched, offset as usize, width, expression.clone());
            }
            if this.kind == RELA {
                self.field(table, size * index + 16, 8, expression);
            }
        }
    }

    fn attributes(&mut self, table: usize) {
        let this = &self.cubin.sections[table];
        let (section, name) = (this.info as usize, String::from_utf8_lossy(&this.name));
        if !self.is_code(section) {
            return;
        }
        let Some(records) = records::parse(&this.data) else {
            return self.fix(section, &name);
        };
        let mut at = 0;
        for Record(attribute, value) in records {
            at += 4;
            let Value::Words(words) = value else { continue };
            if attribute == EXIT_INSTR_OFFSETS && words == self.notes[section].exits {
                self.notes[table].automatic.push(at);
            } else if self.record(table, at, attribute, &words).is_none() {
                self.fix(section, &format!("attribute {attribute:#x} in {name}"));
            }
            at += 4 * words.len();
        }
    }

    /// Spells the offsets among the `words` of an `attribute`, which stand at `at` in `table`.
    /// `None` if it is not known where they are.
    fn record(&mut self, table: usize, at: usize, attribute: u8, words: &[u32]) -> Option<()> {
        let (section, layout) = (
            self.cubin.sections[table].info as usize,
            records::layout(attribute),
        );
        let mut indices = Vec::new();
        match layout {
            Layout::Plain => {}
            Layout::Returns => indices.extend(0..words.len()),
            Layout::Entries(size) if words.len().is_multiple_of(size) => {
                indices.extend((0..words.len()).step_by(size));
            }
            Layout::Annotations if words.chunks(2).all(|pair| matches!(pair, [1, _])) => {
                indices.extend((1..words.len()).step_by(2));
            }
            Layout::Branches => {
                let mut first = 0;
                while first < words.len() {
                    let end = first + 3 + *words.get(first + 2)? as usize;
                    if self.jump_table(section, words.get(first + 3..end)?) {
                        self.notes[section].tables.remove(&words[first].into());
                    }
                    indices.extend([first].into_iter().chain(first + 3..end));
                    first = end;
                }
            }
            _ => return None,
        }
        for index in indices {
            let expression = if layout == Layout::Returns {
                let address = self.return_address(section, words[index].into());
                self.less(section, &address, 0)
            } else {
                self.instruction(section, words[index].into())
            };
            self.field(table, at + 4 * index, 4, expression);
        }
        Some(())
    }

    /// Spells the table of `targets` in the constants of the code `section`, if it is there.
    fn jump_table(&mut self, section: usize, targets: &[u32]) -> bool {
        let table = Vec::from_iter(targets.iter().flat_map(|target| target.to_le_bytes()));
        let mut found = false;
        for bank in self.banks.get(&section).cloned().unwrap_or_default() {
            let data = &self.cubin.sections[bank].data;
            let starts = (0..data.len()).step_by(4);
            for start in starts.filter(|&at| data[at..].starts_with(&table)) {
                for (index, &target) in targets.iter().enumerate() {
                    let expression = self.instruction(section, target.into());
                    self.field(bank, start + 4 * index, 4, expression);
                    found = true;
                }
            }
        }
        found
    }

    /// Spells the offsets in `.debug_frame`. `None` if it holds something unknown.
    fn frames(&mut self, table: usize) -> Option<()> {
        for entry in frames::entries(&self.cubin.sections[table].data)? {
            // The entry of a function that was dropped has lost its relocation.
            let Some(&(section, start)) = self.relocated.get(&(table, entry.at)) else {
                continue;
            };
            let length = self.distance(section, start, start.checked_add(entry.length)?);
            self.field(table, entry.at + 8, 8, length);
            let mut from = start;
            for (at, advance) in entry.advances {
                // An advance goes backwards by wrapping at 32 bits.
                let to = from.wrapping_add(advance) & u64::from(u32::MAX);
                let mut distance = self.distance(section, from, to);
                if to < from {
                    distance = format!("({distance}) & 0xffffffff");
                }
                self.field(table, at, 4, format!("({distance}) / {}", entry.factor));
                from = to;
            }
        }
        Some(())
    }
}
