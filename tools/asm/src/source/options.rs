//! Directives whose meaning comes from the description: `.option`, `.arch`, `.attribute` and
//! `.reloc`.

use isagen_runtime::tables::object::Site;
use isagen_runtime::{Cpu, FeatureSet, Isa};

use super::arguments::Arguments;
use super::reader::Reader;

use crate::build::{Definition, FixupKind};
use crate::error::{Result, fail, listed, quoted};
use crate::object::isa_string::{self, cpu_named};
use crate::object::{Attribute, FileAttribute};
use crate::target::IsaExt;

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
                match args.rest() {
                    changes @ [b'+' | b'-', ..] => {
                        changed_cpu(&isa, &String::from_utf8_lossy(changes))?
                    }
                    name => {
                        let named = cpu_named(&isa, name)?.features();
                        isa.features()
                            .cpu_with(named | isa_string::unnamed_features(&isa))
                    }
                }
            }
            word => {
                let Some(changes) = tables.meaning(tables.options, word) else {
                    let own = tables.options.iter().map(|it| it.name.text(tables.text));
                    let known = ["push", "pop", "arch", "exact", "noexact"]
                        .into_iter()
                        .chain(own);
                    fail!(
                        "{} is not an option; there are {}",
                        quoted(word),
                        listed(known)
                    );
                };
                changed_cpu(&isa, changes)?
            }
        };
        self.asm.set_cpu(cpu);
        Ok(())
    }

    /// Runs `.arch NAME+a+nob`.
    pub(super) fn architecture(&mut self, args: &mut Arguments) -> Result<()> {
        let mut names = args.rest().split(|&byte| byte == b'+');
        let name = names.next().unwrap_or_default().trim_ascii();
        match self.asm.isa.features().cpu(&String::from_utf8_lossy(name)) {
            _ if name.is_empty() => fail!("expected the name of a CPU"),
            Ok(cpu) => self.asm.set_cpu(cpu),
            Err(error) => fail!("{}: {error}", quoted(name)),
        }
        names.try_for_each(|name| self.extension(name))
    }

    /// Obeys an option of the description, or turns on the feature `name`, or off if `no` is before it.
    pub(super) fn extension(&mut self, name: &[u8]) -> Result<()> {
        let (isa, tables) = (self.asm.isa, self.asm.isa.objects());
        let name = String::from_utf8_lossy(name.trim_ascii()).to_ascii_lowercase();
        let option = tables.meaning(tables.options, name.as_bytes());
        let changes = match (option, name.strip_prefix("no")) {
            (Some(changes), _) => changes.to_owned(),
            _ if name.is_empty() => fail!("expected the name of an extension"),
            _ if name.contains(',') || name.starts_with(['+', '-']) => {
                fail!(
                    "expected the name of one extension, not {}",
                    quoted(name.as_bytes())
                )
            }
            (_, Some(feature)) if isa.features().feature(&name).is_none() => format!("-{feature}"),
            _ => format!("+{name}"),
        };
        self.asm.set_cpu(changed_cpu(&isa, &changes)?);
        Ok(())
    }

    /// Reads the tag of a build attribute, as a number or by its name.
    pub(super) fn tag(&mut self, args: &mut Arguments) -> Result<u32> {
        let tables = self.asm.isa.objects();
        let word = args.peek_word();
        let name = word.strip_prefix(b"Tag_").unwrap_or(word);
        let vendor = format!("{}_", tables.vendor.to_uppercase());
        let name = name.strip_prefix(vendor.as_bytes()).unwrap_or(name);
        let mut known = tables.attributes.iter();
        match known.find(|it| tables.spells(it.name, name)) {
            Some(row) => args.word().map(|_| row.tag),
            None => args.number(self.asm, "a tag"),
        }
    }

    pub(super) fn attribute(&mut self, args: &mut Arguments) -> Result<()> {
        let (tables, tag) = (self.asm.isa.objects(), self.tag(args)?);
        args.expect(b',')?;
        let value = if tables.names_cpu(tag) {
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
        let named = cpu_named(&before, text.as_bytes())?;
        let keeps_width = named.wrap_address(u64::MAX) == before.cpu().wrap_address(u64::MAX);
        if !keeps_width && self.asm.has_code() {
            fail!("this changes the width of addresses; put it before the first instruction");
        }
        // What the command line added to the default CPU stays.
        let usual = features
            .cpu("")
            .map_or(FeatureSet::EMPTY, |it| it.features());
        let added = self.asm.cpus[0].features() & !usual;
        let kept = added | isa_string::unnamed_features(&self.asm.isa);
        self.asm.set_cpu(features.cpu_with(named.features() | kept));
        self.asm.set_file_cpu();
        isa_string::normalize(&self.asm.isa, text)
    }

    /// The number of a relocation, by its own name or by one that GNU tools have on every target.
    fn relocation_named(&self, name: &[u8]) -> Result<u32> {
        let tables = self.asm.isa.objects();
        let of_data = |width| {
            self.asm
                .data_row(Site::Data, width, &Default::default(), false)
        };
        let row = match name {
            b"BFD_RELOC_NONE" => return Ok(0),
            b"BFD_RELOC_8" => of_data(1),
            b"BFD_RELOC_16" => of_data(2),
            b"BFD_RELOC_32" => of_data(4),
            b"BFD_RELOC_64" => of_data(8),
            _ => tables
                .relocations
                .iter()
                .find(|it| tables.spells(it.name, name)),
        };
        match row {
            Some(row) => Ok(row.number),
            None => fail!("{} is not a relocation", quoted(name)),
        }
    }

    /// Gives what is written next the relocation `name`, of the value in `args`.
    pub(super) fn relocate_next(&mut self, name: &str, args: &mut Arguments) -> Result<()> {
        self.check_outside_packet()?;
        let (kind, value) = (
            self.relocation_named(name.as_bytes())?,
            args.expression(self.asm)?,
        );
        let start = self.asm.place().offset;
        self.asm
            .fixup(start, value, FixupKind::Stated { kind, offset: 0 });
        Ok(())
    }

    pub(super) fn relocation(&mut self, args: &mut Arguments) -> Result<()> {
        let place = args.expression(self.asm)?;
        let place = self.asm.evaluate_fully(place, None)?;
        let label = place.address().map(|it| self.asm.symbols[it].definition);
        let Some(Definition::Label(start)) = label else {
            fail!("expected `.` or an earlier label, and a number of bytes after it");
        };
        let Ok(offset) = u8::try_from(place.constant) else {
            fail!("a relocation is at most 255 bytes after its label")
        };
        args.expect(b',')?;
        let kind = match args.peek() {
            [b'0'..=b'9', ..] => args.number(self.asm, "a relocation")?,
            _ => self.relocation_named(args.word()?)?,
        };
        let value = match args.comma() {
            true => args.expression(self.asm)?,
            false => self.asm.constant(0),
        };
        self.asm.within(start.section, |asm| {
            asm.fixup(start.offset, value, FixupKind::Stated { kind, offset })
        });
        Ok(())
    }
}

/// The CPU of `isa` after `changes` such as `+a,-b`.
pub(super) fn changed_cpu(isa: &Isa, changes: &str) -> Result<Cpu> {
    isa.features().change(isa.cpu(), changes).or_else(|error| {
        match error.change().and_then(|at| changes.split(',').nth(at)) {
            Some(change) => fail!("{}: {error}", quoted(change.trim().as_bytes())),
            None => fail!("{error}"),
        }
    })
}
