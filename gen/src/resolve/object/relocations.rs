//! `relocation` records, ordered so that the first row to match a fixup is the most specific.

use std::cmp::Reverse;

use isagen_runtime::tables::form::Role;
use isagen_runtime::tables::object::{RelocationRow, Site};
use isagen_runtime::{FormId, ModifierId};

use super::reader::{RecordReader, mask, since};
use crate::model::object::Objects;
use crate::resolve::Resolver;
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;
use crate::syntax::tree::Datum;

pub const KEYS: &[&str] = &[
    "number",
    "data",
    "plus",
    "minus",
    "prefix",
    "extended",
    "marker",
    "width",
    "scale",
    "signed",
    "unsigned",
    "bits",
    "forms",
    "prefixed",
    "modifier",
    "within",
    "relative",
    "always",
    "relaxed",
    "linker",
    "tls",
    "paired",
    "covers",
    "formula",
    "offset",
    "before",
    "named",
    "unbiased",
    "narrow",
    "far",
    "small_data",
];
const SITES: [(&str, Site); 5] = [
    ("plus", Site::Plus),
    ("minus", Site::Minus),
    ("prefix", Site::Prefix),
    ("extended", Site::Extended),
    ("marker", Site::Marker),
];

/// How much a row asks for. Naming forms says more than all the other conditions together.
fn specificity(row: &RelocationRow) -> (bool, usize) {
    let (has_width, has_bits) = (row.widths != u64::MAX, row.bits != 0);
    let conditions = [
        has_width,
        has_bits,
        row.scale.is_some(),
        row.signed.is_some(),
        row.within.is_some(),
    ];
    let count = conditions.into_iter().filter(|&it| it).count();
    (row.forms.1 != 0, count)
}

/// Reports the rows that contradict each other, and puts the most specific ones first. `places` has
/// the record of each row.
pub fn check_and_sort(objects: &mut Objects, places: &[Place], report: &mut Report) {
    let rows = || objects.relocations.iter().zip(places);
    for (index, (row, &place)) in rows().enumerate() {
        if row.before.is_some() && !objects.addends_in_place {
            let message = "`before` is for relocations whose addends are in the code";
            report
                .error(place, message)
                .hint("remove it, or add `rel` to the `elf` record");
        }
        for (other, &other_place) in rows().take(index).filter(|it| it.0.number != row.number) {
            let [name, other_name] = [row, other].map(|it| it.name.text(&objects.text));
            let (message, hint) = if name == other_name {
                let message = format!("`{name}` has two numbers");
                (message, "give each number its own name")
            } else if match_alike(row, other, &objects.forms) {
                let message = format!("`{name}` and `{other_name}` match the same values");
                (message, "add a condition to one of them")
            } else {
                continue;
            };
            let error = report.error(place, message);
            error.label(other_place, "the other").hint(hint);
        }
    }
    objects.relocations.sort_by_key(|row| {
        let rank = Reverse(specificity(row));
        (rank, row.number, row.site, row.modifiers, row.widths)
    });
}

/// Whether some fixup matches both rows, with neither the more specific.
fn match_alike(a: &RelocationRow, b: &RelocationRow, forms: &[FormId]) -> bool {
    fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_none_or(|(a, b)| a == b)
    }
    // With no modifier, a fixup is relative or is not; a modifier takes a row of either kind.
    let modifiers = a.modifiers & b.modifiers & !u64::from(a.relative != b.relative);
    let (a_forms, b_forms) = (a.forms.of(forms), b.forms.of(forms));
    a.site == b.site
        && a.site != Site::Unused
        && specificity(a) == specificity(b)
        && modifiers != 0
        && a.widths & b.widths != 0
        && agree(a.scale, b.scale)
        && agree(a.signed, b.signed)
        && agree(a.within, b.within)
        && (a.bits == b.bits || a.bits == 0 || b.bits == 0)
        && (a_forms.is_empty() || a_forms.iter().any(|form| b_forms.contains(form)))
}

pub fn relocation(reader: &mut RecordReader) -> Option<()> {
    let (fields, first_form) = (reader.fields, reader.objects.forms.len());
    for datum in fields.list("forms") {
        let name = reader.resolver.name(datum)?;
        match reader.resolver.model.instructions.get(&name.text) {
            Some(instruction) => reader.objects.forms.extend(&instruction.forms),
            None => reader
                .objects
                .forms
                .push(reader.resolver.form_named(&name)?),
        }
    }
    if reader.flag("prefixed") {
        let forms = reader.resolver.model.forms();
        let prefixed = forms.filter(|(_, form)| form.role == Role::Prefixed);
        reader.objects.forms.extend(prefixed.map(|(id, _)| id));
    }
    let mut modifiers = u64::from(fields.get("modifier").is_none());
    for datum in fields.list("modifier") {
        modifiers |= 1 << modifier(datum, reader.resolver)?.map_or(0, |id| id.0 + 1);
    }
    let [bits, scale, formula] = ["bits", "scale", "formula"].map(|key| fields.get(key));
    let bits = bits.map_or(Some(Vec::new()), |datum| {
        reader.resolver.bit_positions(datum)
    })?;
    let row = RelocationRow {
        name: reader.name_span()?,
        number: reader.number("number")?,
        site: site(reader)?,
        modifiers,
        within: (fields.get("within")).and_then(|datum| modifier(datum, reader.resolver)?),
        widths: widths(reader)?,
        scale: scale.and_then(|datum| scale_logarithm(datum, reader.resolver)),
        signed: (reader.flag("signed") != reader.flag("unsigned")).then(|| reader.flag("signed")),
        bits: mask(&bits),
        forms: since(first_form, &reader.objects.forms),
        formula: formula.and_then(|datum| modifier(datum, reader.resolver)?),
        offset: reader.optional_number("offset"),
        before: (fields.get("before")).and_then(|datum| number_of(datum, reader.resolver)),
        named: reader.flag("named"),
        unbiased: reader.flag("unbiased"),
        relative: reader.flag("relative"),
        always: reader.flag("always"),
        relaxed: reader.flag("relaxed"),
        linker: reader.flag("linker") || reader.flag("tls"),
        tls: reader.flag("tls"),
        paired: reader.flag("paired"),
        narrow: reader.flag("narrow"),
        far: reader.flag("far"),
        covers: reader.flag("covers"),
        small_data: reader.flag("small_data"),
    };
    if row.relaxed && reader.resolver.model.records("relaxation").next().is_none() {
        let message = "`relaxed` needs a `relaxation` record";
        return (reader.resolver).refuse(fields.place, message, "add one, or remove `relaxed`");
    }
    reader.objects.relocations.push(row);
    Some(())
}

fn site(reader: &mut RecordReader) -> Option<Site> {
    let has = |key| reader.fields.get(key).is_some();
    let stated = Vec::from_iter(
        SITES
            .iter()
            .filter_map(|&(key, site)| has(key).then_some(site)),
    );
    let of_operands = ["width", "scale", "signed", "unsigned", "bits", "prefixed"];
    // A marker has no bits, but it does have an instruction.
    let is_of_operand = of_operands.into_iter().any(has) || has("forms") && !has("marker");
    match (&stated[..], has("data"), is_of_operand) {
        ([], true, false) => Some(Site::Data),
        ([], false, false) if !has("modifier") && !has("relative") => Some(Site::Unused),
        ([], false, _) => Some(Site::Whole),
        (&[site @ (Site::Plus | Site::Minus)], true, false)
        | (&[site @ (Site::Prefix | Site::Extended)], false, _)
        | (&[site @ Site::Marker], false, false) => Some(site),
        _ => reader.resolver.refuse(
            reader.fields.place,
            "these conditions do not go together",
            "it changes `data`, perhaps as `plus` or `minus`; or an operand; or is a `marker`",
        ),
    }
}

/// Bit `n - 1` for each width `n` that the record lists; all bits if it lists none.
fn widths(reader: &mut RecordReader) -> Option<u64> {
    let Some(listed) = reader.fields.get("data").or(reader.fields.get("width")) else {
        return Some(u64::MAX);
    };
    let add = |all: u64, datum| match reader.resolver.number(datum)? {
        width @ 1..=64u8 => Some(all | 1 << (width - 1)),
        _ => reader
            .resolver
            .expected(datum.place(), "a width from 1 to 64", "width = 12"),
    };
    listed.items().iter().try_fold(0, add)
}

/// The number of the relocation that `datum` names.
pub fn number_of(datum: &Datum, resolver: &mut Resolver) -> Option<u32> {
    let (name, model) = (resolver.name(datum)?, &*resolver.model);
    let named =
        || (model.records("relocation")).filter_map(|it| Some((it, &it.name.as_ref()?.text)));
    let Some((record, _)) = named().find(|it| *it.1 == name.text) else {
        return (resolver.report).refuse_name("relocation", &name, named().map(|it| it.1));
    };
    let number = record.fields.iter().find(|it| it.key.text == "number")?;
    resolver.number(&number.value.clone())
}

fn scale_logarithm(datum: &Datum, resolver: &mut Resolver) -> Option<u8> {
    match resolver.number::<u64>(datum)? {
        scale if scale.is_power_of_two() => Some(scale.ilog2() as u8),
        _ => resolver.expected(datum.place(), "a power of two", "scale = 4"),
    }
}

/// A modifier, or for `none`, no modifier.
fn modifier(datum: &Datum, resolver: &mut Resolver) -> Option<Option<ModifierId>> {
    let (name, modifiers) = (resolver.name(datum)?, &resolver.model.modifiers);
    match modifiers.get_index_of(&name.text) {
        Some(index @ ..63) => Some(Some(ModifierId(index as u8))),
        Some(_) => {
            let message = "relocations can tell at most 63 modifiers apart";
            resolver.refuse(name.place, message, "declare fewer modifiers")
        }
        None if name.text == "none" => Some(None),
        None => {
            let known = modifiers.keys().map(String::as_str).chain(["none"]);
            resolver
                .report
                .unknown(name.place, "modifier", &name.text, known);
            None
        }
    }
}
