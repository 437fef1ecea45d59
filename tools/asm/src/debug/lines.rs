//! `.file` and `.loc`, which become `.debug_line`.

use std::collections::BTreeMap;

use gimli::LineEncoding;
use gimli::write::{Address, DebugLine, FileId, FileInfo, LineProgram, LineString};

use super::{Table, encoding};
use crate::assembler::Assembler;
use crate::error::{Error, Result, fail, quoted};
use crate::layout::Layout;
use crate::section::Place;
use crate::source::Arguments;

/// The greatest file number. Numbers that are skipped still take an entry.
const MAX_FILE: u32 = 1 << 20;

#[derive(Clone, Default, PartialEq)]
struct File {
    folder: Vec<u8>,
    name: Vec<u8>,
    md5: Option<[u8; 16]>,
}

#[derive(Clone, Copy, Default)]
struct Row {
    file: u32,
    line: u32,
    column: u32,
    discriminator: u32,
    isa: u8,
    not_statement: bool,
    basic_block: bool,
    prologue_end: bool,
    epilogue_begin: bool,
}

#[derive(Default)]
pub(crate) struct Lines {
    files: BTreeMap<u32, File>,
    rows: Vec<(Place, Row)>,
    last: Row,
    /// Whether `last` waits for the next instruction, which padding may still move.
    pending: bool,
}

impl Lines {
    pub fn file(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let number @ ..=MAX_FILE = args.number(asm, "a file number")? else {
            fail!("a file number is at most {MAX_FILE}");
        };
        let mut file = File {
            name: args.string()?.into_owned(),
            ..File::default()
        };
        if args.peek().starts_with(b"\"") {
            file.folder = std::mem::replace(&mut file.name, args.string()?.into_owned());
        }
        if file.name.is_empty() || file.name.contains(&0) || file.folder.contains(&0) {
            fail!("a file's name cannot be empty or hold a zero byte");
        }
        asm.has_debug_tables = true;
        if args.keyword(b"md5") {
            file.md5 = Some(args.wide_integer()?.to_be_bytes());
        }
        if *self.files.entry(number).or_insert_with(|| file.clone()) != file {
            fail!("file {number} already has another name");
        }
        Ok(())
    }

    pub fn loc(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        self.flush(asm);
        let mut row = Row {
            not_statement: self.last.not_statement,
            ..Row::default()
        };
        row.file = args.plain_number()?;
        if !self.files.contains_key(&row.file) {
            fail!("no `.file` has the number {}", row.file);
        }
        row.line = args.plain_number()?;
        if args.peek().first().is_some_and(u8::is_ascii_digit) {
            row.column = args.plain_number()?;
        }
        while !args.is_empty() {
            match args.word()? {
                b"is_stmt" => row.not_statement = args.plain_number()? == 0,
                b"prologue_end" => row.prologue_end = true,
                b"epilogue_begin" => row.epilogue_begin = true,
                b"basic_block" => row.basic_block = true,
                b"discriminator" => row.discriminator = args.plain_number()?,
                b"isa" => row.isa = args.number(asm, "a number")?,
                other => fail!("{} is not an option of `.loc`", quoted(other)),
            }
        }
        (self.last, self.pending) = (row, true);
        Ok(())
    }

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
        let info = |file: &File| FileInfo {
            md5: file.md5.unwrap_or_default(),
            ..FileInfo::default()
        };
        let unnamed = File {
            name: b"<unknown>".into(),
            ..File::default()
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
            let gap = || File {
                name: format!("<unknown {number}>").into(),
                ..File::default()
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
            let symbol = asm.label_at(Place { section, offset: 0 }).0 as usize;
            program.begin_sequence(Some(Address::Symbol { symbol, addend: 0 }));
            for &(place, row) in rows {
                *program.row() = gimli::write::LineRow {
                    address_offset: layout.offset(place),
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
            program.end_sequence(layout.offset(asm.end_of(section)));
        }
        let mut table = DebugLine(Table::new(asm));
        let (line_strings, strings) = &mut Default::default();
        program
            .write(&mut table, program.encoding(), line_strings, strings)
            .map_err(Error::new)?;
        let section = asm.section(".debug_line");
        table.0.append(asm, section)
    }
}
