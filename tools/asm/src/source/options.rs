//! Directives whose meaning comes from the description: `.option`, `.attribute`, `.inst`, `.reloc`.

use isagen_runtime::Word;
use isagen_runtime::object::Says;

use super::arguments::Arguments;
use super::reader::Reader;
use super::scan::name_length;
use crate::elf::{Attribute, FileAttribute};
use crate::error::{Error, Result, fail, quoted};
use crate::isa_string::{self, cpu_named};
use crate::section::FixupKind;
use crate::symbol::Definition;
use crate::target::Facts;

impl Reader<'_, '_> {
    pub(super) fn option(&mut self, args: &mut Arguments) -> Result<()> {
        let (isa, tables) = (self.asm.isa, self.asm.isa.objects());
        let cpu = match args.word()? {
            b"push" => {
                self.option_stack.push((*isa.cpu(), self.asm.exact));
                return Ok(());
            }
            b"pop" => {
                let Some((cpu, exact)) = self.option_stack.pop() else {
                    fail!("there is no `.option push` to undo")
                };
                self.asm.set_exact(exact);
                cpu
            }
            word @ (b"exact" | b"noexact") => {
                self.asm.set_exact(word == b"exact");
                return Ok(());
            }
            b"arch" => {
                args.expect(b',')?;
                match String::from_utf8_lossy(args.rest()) {
                    changes if changes.starts_with(['+', '-']) => {
                        *isa.with_features(&changes).map_err(Error::new)?.cpu()
                    }
                    name => cpu_named(&isa, &name)?,
                }
            }
            word => {
                let text = tables.text;
                let Some(option) = tables
                    .options
                    .iter()
                    .find(|it| it.name.text(text).as_bytes() == word)
                else {
                    let own: String = tables
                        .options
                        .iter()
                        .map(|it| format!(", {}", it.name.text(text)))
                        .collect();
                    fail!(
                        "{} is not an option; there are push, pop, arch, exact, noexact{own}",
                        quoted(word)
                    );
                };
                *isa.with_features(option.means.text(text))
                    .map_err(Error::new)?
                    .cpu()
            }
        };
        self.asm.set_cpu(cpu);
        Ok(())
    }

    pub(super) fn attribute(&mut self, args: &mut Arguments) -> Result<()> {
        let tables = self.asm.isa.objects();
        let word = &args.peek()[..name_length(args.peek())];
        let name = word.strip_prefix(b"Tag_").unwrap_or(word);
        let vendor = format!("{}_", tables.vendor.to_uppercase());
        let name = name.strip_prefix(vendor.as_bytes()).unwrap_or(name);
        let tag = match tables
            .attributes
            .iter()
            .find(|it| it.name.text(tables.text).as_bytes() == name)
        {
            Some(row) => args.word().map(|_| row.tag)?,
            None => args.number(self.asm, "a tag")?,
        };
        args.expect(b',')?;
        let value = if tables
            .attributes
            .iter()
            .any(|it| it.tag == tag && it.says == Says::Cpu)
        {
            let text = self.choose_file_cpu(&String::from_utf8_lossy(&args.string()?))?;
            Attribute::Text(text.into())
        } else {
            Attribute::Number(args.number(self.asm, "an attribute's value")?)
        };
        self.asm.set_attribute(FileAttribute { tag, value })
    }

    /// Makes the file one for the CPU that the ISA string `text` names, and gives its full form.
    fn choose_file_cpu(&mut self, text: &str) -> Result<String> {
        let (before, features) = (self.asm.file_isa, self.asm.isa.features());
        let named = cpu_named(&before, text)?;
        if named.wrap_address(u64::MAX) != before.cpu().wrap_address(u64::MAX)
            && self.asm.has_code()
        {
            fail!("this changes the width of addresses; put it before the first instruction");
        }
        // What the command line added to the default CPU stays.
        let usual = features.cpu("").map_or(0, |cpu| cpu.features());
        let added = self.asm.cpus[0].features() & !usual;
        self.asm
            .set_cpu(features.cpu_with(named.features() | added));
        self.asm.set_file_cpu();
        isa_string::normalize(&self.asm.isa, text)
    }

    /// An instruction as a number. Its length is what a listing would skip if it did not decode.
    pub(super) fn raw_instruction(&mut self, args: &mut Arguments) -> Result<()> {
        let is_wide = name_length(args.peek()) > "0x".len() + 16;
        let bits: u128 = if is_wide {
            args.wide_integer()?
        } else {
            u128::from(args.integer(self.asm)? as u64)
        };
        let (isa, big_endian) = (self.asm.isa, self.asm.isa.is_big_endian());
        let holds = |&length: &u8| {
            let word = Word::new(bits, length, big_endian);
            bits.unbounded_shr(8 * u32::from(length)) == 0
                && isa.unknown_length(&[&word[..], &[0; 64]].concat()) == usize::from(length)
        };
        let Some(length) = (1..=16).find(holds) else {
            fail!("{bits:#x} does not have the length of an instruction");
        };
        self.lines.flush(self.asm);
        self.asm
            .raw_instruction(&Word::new(bits, length, big_endian))
    }

    pub(super) fn relocation(&mut self, args: &mut Arguments) -> Result<()> {
        let place = args.expression(self.asm)?;
        let place = self.asm.evaluate_fully(place, None)?;
        let label = place
            .plus
            .filter(|_| place.minus.is_none() && place.modifier.is_none());
        let Some(Definition::Label(start)) = label.map(|label| self.asm.symbols[label].definition)
        else {
            fail!("expected `.` or an earlier label, and a number of bytes after it");
        };
        let Ok(offset) = u8::try_from(place.constant) else {
            fail!("a relocation is at most 255 bytes after its label")
        };
        args.expect(b',')?;
        let tables = self.asm.isa.objects();
        let kind = match args.peek() {
            [b'0'..=b'9', ..] => args.number(self.asm, "a relocation")?,
            _ => {
                let name = args.word()?;
                let row = tables
                    .relocations
                    .iter()
                    .find(|row| row.name.text(tables.text).as_bytes() == name);
                row.ok_or_else(|| Error::new(format_args!("{} is not a relocation", quoted(name))))?
                    .number
            }
        };
        let value = if args.comma() {
            args.expression(self.asm)?
        } else {
            self.asm.constant(0)
        };
        self.asm.within(start.section, |asm| {
            asm.fixup(start.offset, value, FixupKind::Stated { kind, offset })
        });
        Ok(())
    }
}
