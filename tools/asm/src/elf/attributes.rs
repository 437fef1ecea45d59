//! Build attributes, and the CPU that they and the header's flags name.

use isagen_runtime::object::{ObjectTables, Says};
use isagen_runtime::{Cpu, Isa, Target};
use object::read::elf::AttributesSection;
use object::write::elf::AttributesWriter;
use object::{Endianness, elf};

use super::Image;
use crate::assembler::Assembler;
use crate::error::{Error, Result};
use crate::object::SectionHeader;
use crate::target::Facts;

/// The kind of the section of attributes, and of its segment, in the ABIs that have one.
pub(super) const KIND: u32 = 0x7000_0003;

pub(crate) enum Attribute {
    Number(u64),
    Text(Vec<u8>),
}

/// The attributes of a whole file, by tag.
#[derive(Default)]
pub(crate) struct Attributes(pub Vec<(u32, Attribute)>);

fn endianness(big_endian: bool) -> Endianness {
    if big_endian {
        Endianness::Big
    } else {
        Endianness::Little
    }
}

impl Attributes {
    pub fn set(&mut self, tag: u32, value: Attribute) {
        match self.0.iter_mut().find(|(own, _)| *own == tag) {
            Some(entry) => entry.1 = value,
            None => self.0.push((tag, value)),
        }
    }

    pub fn write(self, asm: &mut Assembler) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let tables = asm.isa.objects();
        let mut writer = AttributesWriter::new(endianness(asm.isa.is_big_endian()));
        writer.start_subsection(tables.vendor.as_bytes());
        writer.start_subsubsection(elf::Tag_File);
        for (tag, value) in self.0 {
            writer.write_attribute_tag(tag.into());
            match value {
                Attribute::Number(number) => writer.write_attribute_integer(number),
                Attribute::Text(text) => writer.write_attribute_string(&text),
            }
        }
        writer.end_subsubsection();
        writer.end_subsection();
        let named = SectionHeader::named(tables.attributes_section.as_bytes());
        let section = asm.declare_section(SectionHeader {
            kind: KIND,
            ..named
        });
        asm.within(section, |asm| asm.bytes(&writer.data()))
    }

    /// The attributes of `image`, as far as they can be read.
    pub fn read(image: &Image, tables: &ObjectTables) -> Self {
        let mut attributes = Self::default();
        for section in image
            .sections
            .iter()
            .filter(|section| section.header.kind == KIND)
        {
            let _ = attributes.read_section(section.bytes, endianness(image.big_endian), tables);
        }
        attributes
    }

    fn read_section(
        &mut self,
        bytes: &[u8],
        endian: Endianness,
        tables: &ObjectTables,
    ) -> object::Result<()> {
        let section = AttributesSection::<elf::FileHeader32<_>>::new(endian, bytes)?;
        for vendor in section.subsections()? {
            let vendor = vendor?;
            for part in vendor
                .subsubsections()
                .filter(|_| vendor.vendor() == tables.vendor.as_bytes())
            {
                let mut reader = part?.attributes();
                while let Some(tag) = reader.read_tag()? {
                    let is_text = tables
                        .attributes
                        .iter()
                        .any(|it| u64::from(it.tag) == tag && it.says == Says::Cpu);
                    let value = match is_text {
                        true => Attribute::Text(reader.read_string()?.into()),
                        false => Attribute::Number(reader.read_integer()?),
                    };
                    self.0.push((tag as u32, value));
                }
            }
        }
        Ok(())
    }
}

/// The CPU that a text such as `cpu2p1_feature1p0` names. Versions are dropped, and so are features
/// that the description does not have: their instructions are then unknown.
pub(crate) fn cpu_named(isa: &Isa, text: &str) -> Result<Cpu> {
    fn without_version(word: &str) -> &str {
        let is_digit = |c: char| c.is_ascii_digit();
        let major = word
            .strip_suffix(is_digit)
            .and_then(|it| it.trim_end_matches(is_digit).strip_suffix('p'));
        major
            .filter(|it| it.ends_with(is_digit))
            .map_or(word, |it| it.trim_end_matches(is_digit))
    }
    let features = isa.features();
    let mut words = text.split('_').map(without_version);
    let cpu = features
        .cpu(words.next().unwrap_or_default())
        .map_err(Error::new)?;
    let known = words.filter_map(|word| features.feature(word));
    Ok(features.cpu_with(known.fold(cpu.features(), |all, bit| all | 1 << bit)))
}

impl Image<'_> {
    /// Whether this is an ELF file for `target`.
    pub fn is_for(&self, target: &dyn Target) -> bool {
        self.machine
            .is_some_and(|machine| machine != 0 && machine == target.object_tables().machine)
    }

    /// `target` on the CPU, and with the features, that the file names.
    pub fn isa<'t>(&self, target: &'t dyn Target) -> Result<Isa<'t>> {
        let (tables, features) = (target.object_tables(), target.feature_tables());
        let text = |span: isagen_runtime::Span| span.text(tables.text);
        let flags = || {
            tables
                .flags
                .iter()
                .filter(|row| self.flags & row.mask == row.value)
        };
        let by_class = if self.is_64 {
            tables.cpu64
        } else {
            tables.cpu32
        };
        let name = flags()
            .map(|row| text(row.cpu))
            .rfind(|name| !name.is_empty());
        let names_cpus = tables.flags.iter().any(|row| !text(row.cpu).is_empty());
        if self.machine.is_some() && names_cpus && name.is_none() && by_class.is_empty() {
            return Err(Error::new(format_args!(
                "its header's flags, {:#x}, name no CPU that the description has; \
                 choose one with `--cpu`",
                self.flags
            )));
        }
        let isa = Isa::new(
            target,
            name.unwrap_or(if self.machine.is_some() { by_class } else { "" }),
        );
        let isa = isa.map_err(Error::new)?;
        let Attributes(attributes) = Attributes::read(self, tables);
        let mut on = flags().fold(isa.cpu().features(), |all, row| all | 1 << row.feature);
        for (tag, value) in &attributes {
            let Some(row) = tables.attributes.iter().find(|row| row.tag == *tag) else {
                continue;
            };
            let feature = match (row.says, value) {
                (Says::Version, Attribute::Number(number)) => {
                    format!("{}{number}", text(row.feature))
                }
                (Says::Feature, Attribute::Number(1..)) => text(row.feature).into(),
                (Says::Cpu, Attribute::Text(name)) => {
                    let named = cpu_named(&isa, &String::from_utf8_lossy(name));
                    let flagged =
                        |cpu: Cpu| flags().fold(cpu.features(), |all, row| all | 1 << row.feature);
                    on = named.map_or(on, flagged);
                    continue;
                }
                _ => continue,
            };
            on |= features.feature(&feature).map_or(0, |bit| 1 << bit);
        }
        let assumed = if attributes.is_empty() && self.machine.is_some() {
            tables.assume
        } else {
            ""
        };
        Isa::on(target, features.cpu_with(on))
            .with_features(assumed)
            .map_err(Error::new)
    }
}
