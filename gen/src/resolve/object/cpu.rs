//! The records that say how a file names its CPU and its ABI: header flags and build attributes.

use isagen_runtime::tables::object::{AbiRow, AttributeKind, BuildAttribute, HeaderFlags, IsaWord};

use super::reader::RecordReader;
use crate::model::features::Terms;

pub const FLAGS_KEYS: &[&str] = &["mask", "value", "cpu", "anywhere"];
pub const ATTRIBUTE_KEYS: &[&str] = &[
    "tag",
    "value",
    "cpu",
    "feature",
    "numbers",
    "bases",
    "order",
    "separator",
];

/// The `mask` and the `value` of some bits of the header's flags.
fn flag_bits(reader: &mut RecordReader) -> Option<(u32, u32)> {
    let (mask, value): (u32, u32) = (reader.number("mask")?, reader.number("value")?);
    if value & !mask != 0 {
        let message = "the value has bits outside the mask";
        return reader
            .lowering
            .refuse(reader.fields.place, message, "widen `mask`");
    }
    Some((mask, value))
}

pub fn header_flags(reader: &mut RecordReader) -> Option<()> {
    let name = reader.name()?;
    let (feature, (mask, value)) = (reader.feature(name)? as u16, flag_bits(reader)?);
    let is_cpu = reader.lowering.model.features.cpus.contains_key(&name.text);
    let cpu = reader.cpu("cpu").or(is_cpu.then(|| name.text.clone()));
    let row = HeaderFlags {
        feature,
        cpu: reader.span(&cpu.unwrap_or_default()),
        mask,
        value,
        anywhere: reader.flag("anywhere"),
    };
    reader.objects.flags.push(row);
    Some(())
}

pub fn abi(reader: &mut RecordReader) -> Option<()> {
    let (name, (mask, value)) = (reader.name_span()?, flag_bits(reader)?);
    let needs = reader.condition(reader.record.when.as_ref())?;
    reader.objects.abis.push(AbiRow {
        name,
        needs,
        mask,
        value,
    });
    Some(())
}

pub fn attribute(reader: &mut RecordReader) -> Option<()> {
    let [feature, numbers, value] =
        ["feature", "numbers", "value"].map(|key| reader.fields.get(key));
    let (kind, feature) = match (reader.flag("cpu"), feature, numbers, value) {
        (false, None, None, _) => (AttributeKind::Nothing, String::new()),
        (true, None, None, None) => (AttributeKind::Cpu, String::new()),
        (false, None, Some(start), None) => (AttributeKind::Version, reader.lowering.text(start)?),
        (false, Some(feature), None, None) => {
            let name = reader.lowering.name(feature)?;
            reader.feature(&name)?;
            (AttributeKind::Feature, name.text)
        }
        _ => {
            let what = "only one of `cpu`, `feature`, `numbers` and `value`";
            return reader.expected(what, "{ tag = 5, cpu }");
        }
    };
    let mut string_keys = ["bases", "order", "separator"].into_iter();
    if let Some(datum) = string_keys.find_map(|key| reader.fields.get(key)) {
        if kind != AttributeKind::Cpu || !reader.objects.bases.is_empty() {
            let message = "only one attribute, which has `cpu`, can be an ISA string";
            let hint = "remove `bases`, `order` and `separator`";
            return reader.lowering.refuse(datum.place(), message, hint);
        }
        isa_string(reader)?;
    }
    let row = BuildAttribute {
        name: reader.name_span()?,
        tag: reader.number("tag")?,
        kind,
        feature: reader.span(&feature),
        value: reader.optional_number("value"),
    };
    reader.objects.attributes.push(row);
    Some(())
}

fn isa_string(reader: &mut RecordReader) -> Option<()> {
    let separator = reader.required("bases").and(reader.required("separator"))?;
    reader.objects.version_separator = reader.lowering.text(separator)?;
    if !matches!(reader.objects.version_separator.as_bytes(), [b'a'..=b'z']) {
        return reader
            .lowering
            .expected(separator.place(), "a small letter", "separator = \"p\"");
    }
    for base in reader.entries("bases", "base", "{ base64 = wide }")? {
        let (name, version) = (reader.span(&base.key.text), reader.span(""));
        let when = reader.lowering.expr(&base.value)?;
        let when = reader.condition(Some(when))?;
        reader.objects.bases.push(IsaWord {
            name,
            version,
            when,
        });
    }
    for datum in reader.fields.list("order") {
        let start = reader
            .lowering
            .name(datum)
            .map(|name| reader.span(&name.text))?;
        reader.objects.extension_order.push(start);
    }
    Some(())
}

pub fn extension(reader: &mut RecordReader) -> Option<()> {
    let (name, datum) = (reader.name()?, reader.required("version")?);
    reader.feature(name)?;
    let (version, separator) = (
        reader.lowering.text(datum)?,
        &reader.objects.version_separator,
    );
    if separator.is_empty() {
        let hint = "give an `elf_attribute` the keys `cpu`, `bases` and `separator`";
        return reader
            .lowering
            .refuse(name.place, "no attribute is an ISA string", hint);
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let numbers = version.split_once(separator);
    if !numbers.is_some_and(|(major, minor)| is_number(major) && is_number(minor)) {
        let example = format!("version = \"2{separator}1\"");
        return reader
            .lowering
            .expected(datum.place(), "a major and a minor version", &example);
    }
    let (features, report) = (
        &mut reader.lowering.model.features,
        &mut *reader.lowering.report,
    );
    let when = match &reader.record.when {
        Some(expr) => features.condition(Some(expr), report)?,
        // No terms make a condition that never holds.
        None => features.intern(Terms::default(), name.place, report)?,
    };
    let (name, version) = (reader.span(&name.text), reader.span(&version));
    reader.objects.extensions.push(IsaWord {
        name,
        version,
        when,
    });
    Some(())
}
