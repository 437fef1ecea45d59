//! Declares sections, and chooses the one that is being written.

use std::fmt::Write;

use super::{Assembler, Section, SectionId, SectionOffset, too_large};
use crate::error::{Result, fail, quoted};
use crate::limits::MAX_OUTPUT;
use crate::object::{Group, KINDS, SectionHeader, standard_twin};
use crate::spelling::spelling;
use crate::target::IsaExt;

/// What tells sections apart: the name, the group, the number and the symbol that orders it.
pub(super) type SectionKey = (Vec<u8>, Option<Group>, Option<u32>, Option<Vec<u8>>);

fn key_of(header: &SectionHeader) -> SectionKey {
    let header = header.clone();
    (header.name, header.group, header.unique, header.linked_to)
}

/// The letters of `.section` that every target has, but for `G` and `o`, which announce arguments.
const LETTERS: [(u8, u64); 8] = [
    (b'a', SectionHeader::ALLOC),
    (b'w', SectionHeader::WRITE),
    (b'x', SectionHeader::EXECUTE),
    (b'e', SectionHeader::EXCLUDE),
    (b'M', SectionHeader::MERGE),
    (b'S', SectionHeader::STRINGS),
    (b'T', SectionHeader::TLS),
    (b'R', SectionHeader::RETAIN),
];

impl<'t> Assembler<'t> {
    fn section_letters(&self) -> impl Iterator<Item = (u8, u64)> + use<'t> {
        let own = self.isa.objects().section_flags.iter();
        (LETTERS.into_iter()).chain(own.map(|it| (it.letter, it.flag)))
    }

    /// The header that `.section NAME, "LETTERS"` states. It has the flags of the letters, those
    /// that a standard name implies, and the kind that the name implies. The caller can then set
    /// the kind, the entry size, the group and the rest.
    pub fn section_header(&self, name: &[u8], letters: &[u8]) -> Result<SectionHeader> {
        let mut header = SectionHeader::named_for(&self.isa, name);
        // Unlike the standard sections, a target's own have no flags that they must have.
        if standard_twin(&self.isa, name).is_some() {
            header.flags = 0;
        }
        for &letter in letters.iter().filter(|it| !b"Go".contains(it)) {
            match self.section_letters().find(|it| it.0 == letter) {
                Some((_, flag)) => header.flags |= flag,
                None => fail!("{} is not a section flag", quoted(&[letter])),
            }
        }
        Ok(header)
    }

    /// Like [`Self::declare_section`], but fails if the section exists with another header.
    pub fn declare_section_exactly(&mut self, header: &SectionHeader) -> Result<SectionId> {
        if header.name.contains(&0) {
            fail!("a name cannot hold a zero byte");
        }
        let section = self.declare_section(header.clone());
        if self.header(section) != header {
            let name = quoted(&header.name);
            fail!("{name} already has another kind, other flags or another entry size");
        }
        Ok(section)
    }

    /// The sign before a type in `.type` and `.section`: `@`, or `%` where that would start a comment.
    pub fn type_sign(&self) -> char {
        let tables = self.isa.target().text_tables();
        let starts_comment = tables.comments.iter().any(|it| it.text(tables.text) == "@");
        if starts_comment { '%' } else { '@' }
    }

    /// The `.section` directive that states `header`.
    pub fn section_directive(&self, header: &SectionHeader) -> String {
        let letters = self.section_letters().filter(|it| header.flags & it.1 != 0);
        let letters = (letters.map(|it| char::from(it.0)))
            .chain(header.linked_to.as_ref().map(|_| 'o'))
            .chain(header.group.as_ref().map(|_| 'G'));
        let (name, letters) = (spelling(&header.name), String::from_iter(letters));
        let mut text = format!(".section {name},\"{letters}\"");
        let sign = self.type_sign();
        _ = match KINDS.iter().find(|it| it.1 == header.kind) {
            Some((kind, _)) => write!(text, ",{sign}{kind}"),
            None => write!(text, ",{sign}{:#x}", header.kind),
        };
        if header.flags & SectionHeader::MERGE != 0 {
            _ = write!(text, ",{}", header.entry_size);
        }
        if let Some(symbol) = &header.linked_to {
            _ = write!(text, ",{}", spelling(symbol));
        }
        if let Some(Group { signature, comdat }) = &header.group {
            let comdat = if *comdat { ",comdat" } else { "" };
            _ = write!(text, ",{}{comdat}", spelling(signature));
        }
        if let Some(number) = header.unique {
            _ = write!(text, ",unique,{number}");
        }
        text
    }

    /// The section with this name. A new one's kind and flags follow from the name.
    pub fn section(&mut self, name: &str) -> SectionId {
        self.declare_section(SectionHeader::named_for(&self.isa, name.as_bytes()))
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
        let bank = self.isa.bank_of(&header.name);
        let is_first = |_: &usize| self.sections.iter().all(|it| it.bank != bank);
        self.sections.push(Section {
            header,
            bank,
            bank_start: (bank.filter(is_first)).map(|it| self.isa.objects().banks[it].start),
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
        let all = self.elsewhere + self.current().data.len() as u64;
        self.find_movable();
        self.current = section;
        self.unscanned = self.unscanned.map(|_| self.current().fixups.len());
        self.elsewhere = all.saturating_sub(self.current().data.len() as u64);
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

    /// The place of what is written next.
    #[inline]
    pub(crate) fn place(&self) -> SectionOffset {
        self.end_of(self.current)
    }

    #[inline]
    pub(crate) fn end_of(&self, section: SectionId) -> SectionOffset {
        section.at(self.sections[section.index()].len())
    }

    /// Writes `bytes` as instructions, or as data.
    #[inline]
    pub(crate) fn append(&mut self, code: bool, bytes: &[u8]) -> Result<()> {
        let section = self.begin(code, bytes.len() as u64)?;
        section.data.extend_from_slice(bytes);
        Ok(())
    }

    /// Checks the limit, adds any mapping symbol, and gives the current section, ready for `size`
    /// bytes of instructions or of data.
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
}
