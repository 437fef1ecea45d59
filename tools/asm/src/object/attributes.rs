//! Build attributes, and the CPU that they and the header's flags name.

use std::fmt;

use isagen_runtime::tables::object::{AttributeKind, ObjectTables};
use isagen_runtime::{Cpu, FeatureSet, Isa, Target};
use object::read::elf::AttributesSection;
use object::write::elf::AttributesWriter;
use object::{Endianness, elf};

use super::Image;
use super::isa_string::cpu_named;
use crate::error::{Error, Result};

/// The kind of the section of attributes, and of its segment, in the ABIs that have one.
pub(crate) const ATTRIBUTES_KIND: u32 = 0x7000_0003;

/// The value of a build attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// A number.
    Number(u64),
    /// A string, with no zero byte.
    Text(Vec<u8>),
}

/// A build attribute of a whole file. It displays as its `.attribute` directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileAttribute {
    /// Its number in the target's ABI.
    pub tag: u32,
    /// Its value.
    pub value: Attribute,
}

impl fmt::Display for FileAttribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".attribute {}, ", self.tag)?;
        match &self.value {
            Attribute::Number(number) => write!(f, "{number}"),
            Attribute::Text(text) => write!(f, "\"{}\"", text.escape_ascii()),
        }
    }
}

/// The attributes of a whole file, by tag.
#[derive(Default)]
pub(crate) struct Attributes(pub Vec<(u32, Attribute)>);

pub(super) fn endianness(big_endian: bool) -> Endianness {
    if big_endian {
        Endianness::Big
    } else {
        Endianness::Little
    }
}

impl Attributes {
    /// The contents of the section that holds the attributes of `vendor`.
    pub fn encode(self, vendor: &str, big_endian: bool) -> Vec<u8> {
        let mut writer = AttributesWriter::new(endianness(big_endian));
        writer.start_subsection(vendor.as_bytes());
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
        writer.data()
    }

    /// The attributes of `image`, as far as they can be read.
    pub fn read(image: &Image, tables: &ObjectTables) -> Self {
        let mut attributes = Self::default();
        for section in image
            .sections
            .iter()
            .filter(|section| section.header.kind == ATTRIBUTES_KIND)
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
                        .any(|it| u64::from(it.tag) == tag && it.kind == AttributeKind::Cpu);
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
        let mut on = flags().fold(isa.cpu().features(), |all, row| {
            all | FeatureSet::of(row.feature.into())
        });
        for (tag, value) in &attributes {
            let Some(row) = tables.attributes.iter().find(|row| row.tag == *tag) else {
                continue;
            };
            let feature = match (row.kind, value) {
                (AttributeKind::Version, Attribute::Number(number)) => {
                    format!("{}{number}", text(row.feature))
                }
                (AttributeKind::Feature, Attribute::Number(1..)) => text(row.feature).into(),
                (AttributeKind::Cpu, Attribute::Text(name)) => {
                    let named = cpu_named(&isa, &String::from_utf8_lossy(name));
                    let flagged = |cpu: Cpu| {
                        flags().fold(cpu.features(), |all, row| {
                            all | FeatureSet::of(row.feature.into())
                        })
                    };
                    on = named.map_or(on, flagged);
                    continue;
                }
                _ => continue,
            };
            on |= features
                .feature(&feature)
                .map_or(FeatureSet::EMPTY, FeatureSet::of);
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
