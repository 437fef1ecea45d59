//! `relocation` records, ordered so that the first row to match a fixup is the most specific.

use std::cmp::Reverse;

use isagen_runtime::tables::form::Role;
use isagen_runtime::tables::object::{RelocationRow, Site};
use isagen_runtime::{ModifierId, Span};

use super::{Objects, name_of, required_number};
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, Record};

const SITES: [(&str, Site); 5] = [
    ("plus", Site::Plus),
    ("minus", Site::Minus),
    ("prefix", Site::Prefix),
    ("extended", Site::Extended),
    ("marker", Site::Marker),
];
/// The conditions that only an operand has.
const OF_OPERANDS: [&str; 7] = [
    "width", "scale", "signed", "unsigned", "bits", "forms", "prefixed",
];
const OTHERS: [&str; 13] = [
    "number",
    "data",
    "modifier",
    "relative",
    "always",
    "linker",
    "tls",
    "paired",
    "covers",
    "formula",
    "narrow",
    "far",
    "small_data",
];

/// How much a row asks for. Naming forms says more than all the other conditions together.
fn specificity(row: &RelocationRow) -> (bool, usize) {
    let conditions = [
        row.widths != u64::MAX,
        row.scale.is_some(),
        row.signed.is_some(),
        row.bits != 0,
    ];
    (
        row.forms.1 != 0,
        conditions.into_iter().filter(|&it| it).count(),
    )
}

impl Objects {
    pub(super) fn relocations(&mut self, records: &[Record], lowering: &mut Lowering) {
        let records = records
            .iter()
            .filter(|record| record.kind.text == "relocation");
        let mut rows: Vec<_> = records
            .filter_map(|it| Some((self.relocation(it, lowering)?, it.kind.place)))
            .collect();
        for (index, (row, place)) in rows.iter().enumerate() {
            for (other, other_place) in &rows[..index] {
                let (name, other_name) = (row.name.text(&self.text), other.name.text(&self.text));
                let (message, hint) = if name == other_name && row.number != other.number {
                    (
                        format!("`{name}` has two numbers"),
                        "give each number its own name",
                    )
                } else if row.number != other.number && self.match_alike(row, other) {
                    (
                        format!("`{name}` and `{other_name}` match the same values"),
                        "add a condition to one of them",
                    )
                } else {
                    continue;
                };
                lowering
                    .report
                    .error(*place, message)
                    .label(*other_place, "the other")
                    .hint(hint);
            }
        }
        rows.sort_by_key(|(row, _)| {
            (
                Reverse(specificity(row)),
                row.number,
                row.site,
                row.modifiers,
                row.widths,
            )
        });
        self.relocations = rows.into_iter().map(|(row, _)| row).collect();
    }

    /// Whether some fixup matches both rows, with neither the more specific.
    fn match_alike(&self, a: &RelocationRow, b: &RelocationRow) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        // With no modifier, a fixup is relative or is not; a modifier takes a row of either kind.
        let modifiers = a.modifiers & b.modifiers & !u64::from(a.relative != b.relative);
        let (a_forms, b_forms) = (a.forms.of(&self.forms), b.forms.of(&self.forms));
        a.site == b.site
            && a.site != Site::Unused
            && specificity(a) == specificity(b)
            && modifiers != 0
            && a.widths & b.widths != 0
            && agree(a.scale, b.scale)
            && agree(a.signed, b.signed)
            && (a.bits == b.bits || a.bits == 0 || b.bits == 0)
            && (a_forms.is_empty() || a_forms.iter().any(|form| b_forms.contains(form)))
    }

    fn relocation(&mut self, record: &Record, lowering: &mut Lowering) -> Option<RelocationRow> {
        let keys = [&SITES.map(|it| it.0)[..], &OF_OPERANDS, &OTHERS].concat();
        let fields = lowering.fields(&record.fields, record.kind.place, &keys);
        let mut flag = |key| lowering.flag(fields, key);
        let [
            signed,
            unsigned,
            relative,
            always,
            linker,
            tls,
            paired,
            covers,
            narrow,
        ] = [
            "signed", "unsigned", "relative", "always", "linker", "tls", "paired", "covers",
            "narrow",
        ]
        .map(&mut flag);
        let first_form = self.forms.len();
        for datum in fields.list("forms") {
            let name = lowering.name(datum)?;
            match lowering.model.instructions.get(&name.text) {
                Some(instruction) => self.forms.extend(&instruction.forms),
                None => self.forms.push(lowering.form_named(&name)?),
            }
        }
        if lowering.flag(fields, "prefixed") {
            let forms = lowering.model.forms();
            self.forms.extend(
                forms
                    .filter(|it| it.1.role == Role::Prefixed)
                    .map(|it| it.0),
            );
        }
        let mut modifiers = u64::from(fields.get("modifier").is_none());
        for datum in fields.list("modifier") {
            modifiers |= 1 << modifier(datum, lowering)?.map_or(0, |id| id.0 + 1);
        }
        let bits = fields
            .get("bits")
            .map_or(Some(Vec::new()), |datum| lowering.bit_positions(datum))?;
        Some(RelocationRow {
            name: self.span(&name_of(record, lowering)?.text),
            number: required_number(fields, "number", lowering)?,
            site: site(fields, lowering)?,
            modifiers,
            widths: widths(fields, lowering)?,
            scale: fields.get("scale").and_then(|datum| scale(datum, lowering)),
            signed: (signed != unsigned).then_some(signed),
            bits: bits.into_iter().fold(0, |mask, bit| mask | 1 << bit),
            forms: Span(first_form as u32, (self.forms.len() - first_form) as u32),
            formula: fields
                .get("formula")
                .and_then(|datum| modifier(datum, lowering)?),
            relative,
            always,
            linker: linker || tls,
            tls,
            paired,
            narrow,
            far: lowering.flag(fields, "far"),
            covers,
            small_data: lowering.flag(fields, "small_data"),
        })
    }
}

fn site(fields: Fields, lowering: &mut Lowering) -> Option<Site> {
    let has = |key: &str| fields.get(key).is_some();
    let stated: Vec<_> = SITES
        .into_iter()
        .filter(|(key, _)| has(key))
        .map(|it| it.1)
        .collect();
    // A marker has no bits, but it does have an instruction.
    let is_of_operand = |key| has(key) && !(key == "forms" && has("marker"));
    match (
        &stated[..],
        has("data"),
        OF_OPERANDS.into_iter().any(is_of_operand),
    ) {
        ([], true, false) => Some(Site::Data),
        ([], false, false) if !has("modifier") && !has("relative") => Some(Site::Unused),
        ([], false, _) => Some(Site::Whole),
        (&[site @ (Site::Plus | Site::Minus)], true, false)
        | (&[site @ (Site::Prefix | Site::Extended)], false, _)
        | (&[site @ Site::Marker], false, false) => Some(site),
        _ => {
            let hint =
                "it changes `data`, perhaps as `plus` or `minus`; or an operand; or is a `marker`";
            lowering
                .report
                .error(fields.place, "these conditions do not go together")
                .hint(hint);
            None
        }
    }
}

fn widths(fields: Fields, lowering: &mut Lowering) -> Option<u64> {
    let Some(listed) = fields.get("data").or(fields.get("width")) else {
        return Some(u64::MAX);
    };
    listed
        .items()
        .iter()
        .try_fold(0, |all, datum| match lowering.number(datum)? {
            width @ 1..=64u8 => Some(all | 1 << (width - 1)),
            _ => lowering.expected(datum.place(), "a width from 1 to 64", "width = 12"),
        })
}

fn scale(datum: &Datum, lowering: &mut Lowering) -> Option<u8> {
    match lowering.number::<u64>(datum)? {
        scale if scale.is_power_of_two() => Some(scale.ilog2() as u8),
        _ => lowering.expected(datum.place(), "a power of two", "scale = 4"),
    }
}

/// A modifier, or for `none`, no modifier.
fn modifier(datum: &Datum, lowering: &mut Lowering) -> Option<Option<ModifierId>> {
    let name = lowering.name(datum)?;
    match lowering.model.modifiers.get_index_of(&name.text) {
        Some(index @ ..63) => return Some(Some(ModifierId(index as u8))),
        Some(_) => {
            let message = "relocations can tell at most 63 modifiers apart";
            lowering
                .report
                .error(name.place, message)
                .hint("declare fewer modifiers");
        }
        None if name.text == "none" => return Some(None),
        None => {
            let known = lowering
                .model
                .modifiers
                .keys()
                .map(String::as_str)
                .chain(["none"]);
            lowering
                .report
                .unknown(name.place, "modifier", &name.text, known);
        }
    }
    None
}
