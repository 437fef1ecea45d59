//! The line table, `.debug_line`.

use std::collections::BTreeMap;

use gimli::LineEncoding;
use gimli::write::{Address, DebugLine, FileId, FileInfo, LineProgram, LineString};

use super::{Table, encoding};
use crate::build::{Assembler, Layout, SectionOffset};
use crate::error::{Error, Result};

/// What a numbered `.file` says.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct LineFile {
    pub folder: Vec<u8>,
    pub name: Vec<u8>,
    pub md5: Option<[u8; 16]>,
}

/// What a `.loc` says.
#[derive(Clone, Copy, Default)]
pub(crate) struct LineEntry {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub isa: u8,
    pub not_statement: bool,
    pub basic_block: bool,
    pub prologue_end: bool,
    pub epilogue_begin: bool,
}

/// The files and the rows of the line table.
#[derive(Default)]
pub(crate) struct Lines {
    pub files: BTreeMap<u32, LineFile>,
    rows: Vec<(SectionOffset, LineEntry)>,
    /// What the last `.loc` said.
    pub last: LineEntry,
    /// Whether `last` waits for the next instruction, which padding may still move.
    pub pending: bool,
}

impl Lines {
    /// Places the row of the last `.loc` here, if it has no place yet.
    #[inline]
    pub fn flush(&mut self, asm: &Assembler) {
        if self.pending {
            self.pending = false;
            self.rows.push((asm.place(), self.last));
        }
    }

    /// A program that holds the files, and the id of each number.
    fn program(&self, asm: &Assembler) -> (LineProgram, Vec<FileId>) {
        let text = |bytes: &[u8]| LineString::String(bytes.to_vec());
        let info = |file: &LineFile| FileInfo {
            md5: file.md5.unwrap_or_default(),
            ..FileInfo::default()
        };
        let unnamed = LineFile {
            name: b"<unknown>".into(),
            ..LineFile::default()
        };
        // Only DWARF 5 has a file 0.
        let (version, root) = self.files.get(&0).map_or((4, &unnamed), |root| (5, root));
        let mut program = LineProgram::new(
            encoding(asm, version),
            LineEncoding::default(),
            text(&root.folder),
            None,
            text(&root.name),
            Some(info(root)),
        );
        program.file_has_md5 = self.files.values().all(|file| file.md5.is_some());
        let mut ids: Vec<_> = program.files().map(|(id, ..)| id).collect();
        for number in 1..=self.files.last_key_value().map_or(0, |(&last, _)| last) {
            let gap = || LineFile {
                name: format!("<unknown {number}>").into(),
                ..LineFile::default()
            };
            let mut file = self.files.get(&number).cloned().unwrap_or_else(gap);
            let folder = match &file.folder[..] {
                [] => program.default_directory(),
                folder => program.add_directory(text(folder)),
            };
            // gimli merges equal entries, but other sections refer to files by number. A repeated
            // file therefore gets another spelling of its path.
            let id = loop {
                let id = program.add_file(text(&file.name), folder, Some(info(&file)));
                if program.files().size_hint().0 > ids.len() {
                    break id;
                }
                let same_folder = if file.name[0] == b'/' { b"/." } else { b"./" };
                file.name.splice(..0, *same_folder);
            };
            ids.push(id);
        }
        if let (4, Some(&first)) = (version, ids.first()) {
            ids.insert(0, first);
        }
        (program, ids)
    }

    pub fn write(mut self, asm: &mut Assembler, layout: &Layout) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let (mut program, files) = self.program(asm);
        self.rows.sort_by_key(|(place, _)| place.section);
        for rows in self.rows.chunk_by(|a, b| a.0.section == b.0.section) {
            let section = rows[0].0.section;
            let (end, mut base) = (asm.end_of(section), 0);
            program.begin_sequence(Some(address_of(asm, section.at(0u64))));
            // A row after code that a linker may shorten states its address anew.
            let mut offset_of = |program: &mut LineProgram, place| {
                let offset = layout.offset(place);
                if !layout.is_settled(section, base, offset) {
                    program.set_address(address_of(asm, place));
                    base = offset;
                }
                offset - base
            };
            for &(place, row) in rows {
                let address_offset = offset_of(&mut program, place);
                *program.row() = gimli::write::LineRow {
                    address_offset,
                    op_index: 0,
                    file: files[row.file as usize],
                    line: row.line.into(),
                    column: row.column.into(),
                    discriminator: row.discriminator.into(),
                    is_statement: !row.not_statement,
                    basic_block: row.basic_block,
                    prologue_end: row.prologue_end,
                    epilogue_begin: row.epilogue_begin,
                    isa: row.isa.into(),
                };
                program.generate_row();
            }
            let end = offset_of(&mut program, end);
            program.end_sequence(end);
        }
        let mut table = DebugLine(Table::new(asm));
        let (line_strings, strings) = &mut Default::default();
        let written = program.write(&mut table, program.encoding(), line_strings, strings);
        written.map_err(Error::new)?;
        let section = asm.section(".debug_line");
        table.0.append(asm, section)
    }
}

fn address_of(asm: &mut Assembler, place: SectionOffset) -> Address {
    let symbol = asm.label_at(place).0 as usize;
    Address::Symbol { symbol, addend: 0 }
}
