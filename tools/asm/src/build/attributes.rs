//! The build attributes of the file that is being assembled.

use isagen_runtime::tables::object::{AttributeKind, BuildAttribute};

use super::Assembler;
use crate::error::{Result, fail};
use crate::object::{ATTRIBUTES_KIND, Attribute, FileAttribute, SectionHeader};
use crate::object::{encode_attributes, isa_string};
use crate::target::IsaExt;

impl Assembler<'_> {
    /// The build attributes that a compiler writes for the file's CPU, by tag.
    pub fn cpu_attributes(&self) -> Vec<FileAttribute> {
        let isa = self.file_isa;
        let (tables, on) = (isa.objects(), || isa.features().enabled(isa.cpu()));
        let attribute = |row: &BuildAttribute| {
            let feature = row.feature.text(tables.text);
            let version = |name: &str| name.strip_prefix(feature)?.parse().ok();
            let value = match row.kind {
                AttributeKind::Nothing => Attribute::Number(row.value?.into()),
                AttributeKind::Cpu => Attribute::Text(isa_string::of_cpu(&isa)?.into()),
                AttributeKind::Version => Attribute::Number(on().filter_map(version).max()?),
                AttributeKind::Feature if on().any(|it| it == feature) => Attribute::Number(1),
                AttributeKind::Feature => return None,
            };
            let tag = row.tag;
            Some(FileAttribute { tag, value })
        };
        let mut attributes = Vec::from_iter(tables.attributes.iter().filter_map(attribute));
        attributes.sort_by_key(|it| it.tag);
        attributes
    }

    /// Gives the file a build attribute, in place of any with its tag. The CPU does not change.
    pub fn set_attribute(&mut self, attribute: FileAttribute) -> Result<()> {
        if self.isa.objects().attributes_section.is_empty() {
            fail!("this target has no build attributes");
        }
        if matches!(&attribute.value, Attribute::Text(text) if text.contains(&0)) {
            fail!("an attribute cannot hold a zero byte");
        }
        match self
            .attributes
            .iter_mut()
            .find(|it| it.tag == attribute.tag)
        {
            Some(old) => *old = attribute,
            None => self.attributes.push(attribute),
        }
        Ok(())
    }

    /// Adds the section of attributes, if the file has any.
    pub(crate) fn write_attributes(&mut self) -> Result<()> {
        let (tables, big_endian) = (self.isa.objects(), self.isa.is_big_endian());
        if self.attributes.is_empty() {
            return Ok(());
        }
        let section = self.declare_section(SectionHeader {
            kind: ATTRIBUTES_KIND,
            ..SectionHeader::named(tables.attributes_section.as_bytes())
        });
        let contents = encode_attributes(&self.attributes, tables.vendor, big_endian);
        self.within(section, |asm| asm.bytes(&contents))
    }
}
