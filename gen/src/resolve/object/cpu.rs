//! The records that say how a file names its CPU and its ABI: header flags and build attributes.

use isagen_runtime::Condition;
use isagen_runtime::tables::object::{AbiRow, AttributeKind, BuildAttribute, HeaderFlags, IsaWord};

use super::{Objects, cpu, name_of, required_number};
use crate::model::features::Terms;
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, Expr, Record};

pub const FLAGS_KEYS: &[&str] = &["mask", "value", "cpu", "anywhere"];
pub const ATTRIBUTE_KEYS: &[&str] = &[
    "tag", "value", "cpu", "feature", "numbers", "bases", "order",
];

/// The `mask` and the `value` of some bits of the header's flags.
fn flag_bits(fields: Fields, lowering: &mut Lowering) -> Option<(u32, u32)> {
    let mask: u32 = required_number(fields, "mask", lowering)?;
    let value: u32 = required_number(fields, "value", lowering)?;
    if value & !mask != 0 {
        let message = "the value has bits outside the mask";
        return lowering.refuse(fields.place, message, "widen `mask`");
    }
    Some((mask, value))
}

fn condition(expr: Option<&Expr>, lowering: &mut Lowering) -> Option<Condition> {
    lowering.model.features.condition(expr, lowering.report)
}

impl Objects {
    pub(super) fn header_flags(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let name = name_of(record, lowering)?;
        let feature = lowering.model.features.bit(name, lowering.report)? as u16;
        let (mask, value) = flag_bits(fields, lowering)?;
        let is_cpu = lowering.model.features.cpus.contains_key(&name.text);
        let own = is_cpu.then(|| name.text.clone());
        let cpu = fields.get("cpu").map_or(own, |datum| cpu(datum, lowering));
        let cpu = self.span(&cpu.unwrap_or_default());
        self.flags.push(HeaderFlags {
            feature,
            cpu,
            mask,
            value,
            anywhere: lowering.flag(fields, "anywhere"),
        });
        Some(())
    }

    pub(super) fn abi(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let name = self.span(&name_of(record, lowering)?.text);
        let (mask, value) = flag_bits(fields, lowering)?;
        self.abis.push(AbiRow {
            name,
            needs: condition(record.when.as_ref(), lowering)?,
            mask,
            value,
        });
        Some(())
    }

    pub(super) fn attribute(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let [feature, numbers, value] = ["feature", "numbers", "value"].map(|key| fields.get(key));
        let (kind, feature) = match (lowering.flag(fields, "cpu"), feature, numbers, value) {
            (false, None, None, _) => (AttributeKind::Nothing, String::new()),
            (true, None, None, None) => (AttributeKind::Cpu, String::new()),
            (false, None, Some(start), None) => (AttributeKind::Version, lowering.text(start)?),
            (false, Some(feature), None, None) => {
                let name = lowering.name(feature)?;
                lowering.model.features.bit(&name, lowering.report)?;
                (AttributeKind::Feature, name.text)
            }
            _ => {
                let what = "only one of `cpu`, `feature`, `numbers` and `value`";
                return lowering.expected(fields.place, what, "{ tag = 5, cpu }");
            }
        };
        if let Some(datum) = fields.get("bases").or(fields.get("order")) {
            if kind != AttributeKind::Cpu || !self.bases.is_empty() {
                let message = "only one attribute, which has `cpu`, can be an ISA string";
                return lowering.refuse(datum.place(), message, "remove `bases` and `order`");
            }
            self.isa_string(fields, lowering)?;
        }
        let name = self.span(&name_of(record, lowering)?.text);
        let feature = self.span(&feature);
        self.attributes.push(BuildAttribute {
            name,
            tag: required_number(fields, "tag", lowering)?,
            kind,
            feature,
            value: value.and_then(|datum| lowering.number(datum)),
        });
        Some(())
    }

    fn isa_string(&mut self, fields: Fields, lowering: &mut Lowering) -> Option<()> {
        let datum = lowering.required(fields, "bases")?;
        let Datum::Record(bases, _) = datum else {
            return lowering.expected(datum.place(), "a record", "{ base64 = wide }");
        };
        for base in lowering.sorted("base", bases, |field| &field.key) {
            let when = lowering.expr(&base.value)?;
            let (name, version) = (self.span(&base.key.text), self.span(""));
            self.bases.push(IsaWord {
                name,
                version,
                when: condition(Some(when), lowering)?,
            });
        }
        for datum in fields.list("order") {
            let start = self.span(&lowering.name(datum)?.text);
            self.extension_order.push(start);
        }
        Some(())
    }

    pub(super) fn extension(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        let name = name_of(record, lowering)?;
        lowering.model.features.bit(name, lowering.report)?;
        let datum = lowering.required(fields, "version")?;
        let version = lowering.text(datum)?;
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let numbers = version.split_once('p');
        if !numbers.is_some_and(|(major, minor)| is_number(major) && is_number(minor)) {
            let what = "a major and a minor version";
            return lowering.expected(datum.place(), what, "version = \"2p1\"");
        }
        let when = match &record.when {
            Some(expr) => condition(Some(expr), lowering)?,
            None => {
                let (features, never) = (&mut lowering.model.features, Terms::default());
                features.intern(never, name.place, lowering.report)?
            }
        };
        let (name, version) = (self.span(&name.text), self.span(&version));
        self.extensions.push(IsaWord {
            name,
            version,
            when,
        });
        Some(())
    }
}
