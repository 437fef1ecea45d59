//! The directives `.loc` and `.file` with a number, which make the line table.

use super::arguments::Arguments;
use crate::build::Assembler;
use crate::error::{Result, fail, quoted};
use crate::layout::{LineEntry, LineFile, Lines};

/// The greatest file number. Numbers that are skipped still take an entry.
const MAX_FILE: u32 = 1 << 20;

impl Lines {
    pub(super) fn file(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let number @ ..=MAX_FILE = args.number(asm, "a file number")? else {
            fail!("a file number is at most {MAX_FILE}");
        };
        let mut file = LineFile {
            name: args.string()?.into_owned(),
            ..LineFile::default()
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

    pub(super) fn loc(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        self.flush(asm);
        let mut row = LineEntry {
            not_statement: self.last.not_statement,
            ..LineEntry::default()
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
}
