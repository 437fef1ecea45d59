//! Build attributes, and the CPU that they and the header's flags name.

use std::fmt;

use isagen_runtime::tables::object::{AttributeKind, HeaderFlags, ObjectTables};
use isagen_runtime::{FeatureSet, Isa, Target};
use object::read::elf::AttributesSection;
use object::write::elf::AttributesWriter;
use object::{Endianness, elf};

use super::Image;
use super::isa_string::cpu_named;
use crate::error::{Error, Result, fail};
use crate::spelling::string_literal;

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

/// A build attribute of a whole file, which displays as its `.attribute` directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileAttribute {
    /// The attribute's number in the target's ABI.
    pub tag: u32,
    /// The attribute's value.
    pub value: Attribute,
}

impl fmt::Display for FileAttribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".attribute {}, ", self.tag)?;
        match &self.value {
            Attribute::Number(number) => write!(f, "{number}"),
            Attribute::Text(text) => f.write_str(&string_literal(text)),
        }
    }
}

pub(super) fn endianness(big_endian: bool) -> Endianness {
    match big_endian {
        true => Endianness::Big,
        false => Endianness::Little,
    }
}

/// The contents of the section that holds the `attributes` of `vendor`.
pub(crate) fn encode_attributes(
    attributes: &[FileAttribute],
    vendor: &str,
    big_endian: bool,
) -> Vec<u8> {
    let mut writer = AttributesWriter::new(endianness(big_endian));
    writer.start_subsection(vendor.as_bytes());
    writer.start_subsubsection(elf::Tag_File);
    for FileAttribute { tag, value } in attributes {
        writer.write_attribute_tag((*tag).into());
        match value {
            Attribute::Number(number) => writer.write_attribute_integer(*number),
            Attribute::Text(text) => writer.write_attribute_string(text),
        }
    }
    writer.end_subsubsection();
    writer.end_subsection();
    writer.data()
}

/// Appends the target's attributes in a section to `found`.
fn read_attributes(
    section: AttributesSection<elf::FileHeader32<Endianness>>,
    tables: &ObjectTables,
    found: &mut Vec<FileAttribute>,
) -> object::Result<()> {
    for vendor in section.subsections()? {
        let vendor = vendor?;
        let is_own = vendor.vendor() == tables.vendor.as_bytes();
        for part in vendor.subsubsections().filter(|_| is_own) {
            let mut reader = part?.attributes();
            while let Some(tag) = reader.read_tag()?.map(|tag| tag as u32) {
                let value = match tables.names_cpu(tag) {
                    true => Attribute::Text(reader.read_string()?.into()),
                    false => Attribute::Number(reader.read_integer()?),
                };
                found.push(FileAttribute { tag, value });
            }
        }
    }
    Ok(())
}

impl Image<'_> {
    /// The file's build attributes, as far as they can be read.
    pub(crate) fn attributes(&self, tables: &ObjectTables) -> Vec<FileAttribute> {
        let (sections, mut found) = (self.sections.iter(), Vec::new());
        for section in sections.filter(|it| it.header.kind == ATTRIBUTES_KIND) {
            let section = AttributesSection::new(endianness(self.big_endian), section.bytes);
            _ = section.and_then(|it| read_attributes(it, tables, &mut found));
        }
        found
    }

    /// Whether this is an ELF file for `target`.
    pub fn is_for(&self, target: &dyn Target) -> bool {
        let wanted = target.object_tables().machine;
        wanted != 0 && self.machine == Some(wanted)
    }

    /// `target` on the CPU, and with the features, that the file names.
    pub fn isa<'t>(&self, target: &'t dyn Target) -> Result<Isa<'t>> {
        if self.machine.is_none() {
            return Isa::new(target, "").map_err(Error::new);
        }
        let (tables, features) = (target.object_tables(), target.feature_tables());
        let (flags, attributes) = (self.flags, self.attributes(tables));
        let stated = tables.flags.iter().filter(|it| flags & it.mask == it.value);
        let flagged = FeatureSet::from_iter(stated.clone().map(|it| usize::from(it.feature)));
        let cpu_of = |it: &HeaderFlags| (it.cpu.1 != 0).then(|| it.cpu.text(tables.text));
        let by_class = if self.is_64 {
            tables.cpu64
        } else {
            tables.cpu32
        };
        let name = stated.filter_map(cpu_of).next_back().unwrap_or(by_class);
        if name.is_empty() && tables.flags.iter().any(|it| cpu_of(it).is_some()) {
            fail!(
                "its header's flags, {flags:#x}, name no CPU that the description has; \
                 choose one with `--cpu`"
            );
        }
        let isa = Isa::new(target, name).map_err(Error::new)?;
        let mut on = isa.cpu().features() | flagged;
        for FileAttribute { tag, value } in &attributes {
            let Some(row) = tables.attributes.iter().find(|row| row.tag == *tag) else {
                continue;
            };
            let mut feature = row.feature.text(tables.text).to_owned();
            match (row.kind, value) {
                (AttributeKind::Version, Attribute::Number(number)) => {
                    feature += &number.to_string()
                }
                (AttributeKind::Feature, Attribute::Number(1..)) => {}
                (AttributeKind::Cpu, Attribute::Text(name)) => {
                    on = cpu_named(&isa, name).map_or(on, |cpu| cpu.features() | flagged);
                    continue;
                }
                _ => continue,
            }
            on |= FeatureSet::from_iter(features.feature(&feature));
        }
        let assumed = if attributes.is_empty() {
            tables.assume
        } else {
            ""
        };
        let isa = Isa::on(target, features.cpu_with(on));
        isa.with_features(assumed).map_err(Error::new)
    }
}
