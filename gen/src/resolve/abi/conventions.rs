//! The `convention` records: what each inherits, and that every module has one to choose.

use isagen_runtime::Register;
use isagen_runtime::tables::abi::{ConventionRow, Setting};

use crate::model::pool::{Runs, Texts};
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Field, Record};

/// The keys that are needed to read a module, before its convention is known. One convention states
/// each of them for all.
pub const SHARED: &[&str] = &["architecture", "max_align"];
/// The keys that say when a convention is chosen, and that no other inherits.
const CHOICE: &[&str] = &["base", "default", "environment"];
/// The keys that a convention takes from its `base` unless it states them.
const INHERITED: &[&str] = &[
    "arguments",
    "float_arguments",
    "results",
    "float_results",
    "result_parts",
    "float_bits",
    "preserved",
    "reserved",
    "by_value_on_stack",
    "least_by_value",
    "wide_by_reference",
    "variadic_on_stack",
    "separate_va_list",
    "even_variadic_pairs",
    "spare_floats_in_words",
    "nan_boxed_halves",
    "sign_extended_words",
    "clear_cache",
    "clear_cache_flags",
    "quad_suffix",
];

/// The keys that have no default, because ABIs differ in them. Each comes with the key whose presence
/// makes it matter, and with the value that isagen 0.1 assumed.
const REQUIRED: &[(&str, &str, &str)] = &[
    ("even_variadic_pairs", "arguments", "1"),
    ("sign_extended_words", "arguments", "1"),
    ("quad_suffix", "arguments", "\"l\""),
    ("spare_floats_in_words", "float_arguments", "1"),
    ("nan_boxed_halves", "float_arguments", "1"),
    ("clear_cache_flags", "clear_cache", "1"),
];

/// What the rows of conventions and settings point into.
#[derive(Default)]
pub struct Pools {
    pub registers: Runs<Register>,
    pub texts: Texts,
    pub settings: Vec<Setting>,
}

impl Pools {
    /// Adds one value of the setting `section.key`.
    pub fn set(&mut self, (section, key): (&str, &str), text: &str, number: i64) {
        let key = self.texts.add(&format!("{section}.{key}"));
        let text = self.texts.add(text);
        self.settings.push(Setting { key, text, number });
    }
}

fn name_of(record: &Record) -> &str {
    record.name.as_ref().map_or("", |name| &name.text)
}

impl Lowering<'_> {
    /// The conventions in the order of their names, and the [`SHARED`] fields of them all.
    pub(super) fn conventions(
        &mut self,
        records: &[Record],
        pools: &mut Pools,
    ) -> Option<(Vec<ConventionRow>, Vec<Field>)> {
        let sorted = self.sorted("convention", records, |it| {
            it.name.as_ref().unwrap_or(&it.kind)
        });
        let (keys, mut rows) = ([SHARED, CHOICE, INHERITED].concat(), Vec::new());
        for record in &sorted {
            let own = self.fields(&record.fields, record.kind.place, &keys);
            let inherited = self.inherited(record, own, records);
            let fields = self.fields(&inherited, own.place, INHERITED);
            self.check_required(fields);
            rows.push(self.convention(record, [own, fields], pools)?);
        }
        let defaults = sorted.iter().zip(&rows).filter(|(_, row)| row.default);
        if let ([_, second, ..], 0 | 2..) = (&sorted[..], defaults.count()) {
            let message = "of several conventions, exactly one is the `default`";
            self.report
                .error(second.kind.place, message)
                .hint("it serves a module that names none");
        }
        let fields = records.iter().flat_map(|record| &record.fields);
        let shared = fields.filter(|field| SHARED.contains(&&*field.key.text));
        Some((rows, shared.cloned().collect()))
    }

    /// Refuses a convention that lacks some of the [`REQUIRED`] keys, and gives the line to add.
    fn check_required(&mut self, fields: Fields<'_>) {
        let mut missing = REQUIRED.to_vec();
        missing.retain(|it| fields.get(it.0).is_none() && fields.get(it.1).is_some());
        if !missing.is_empty() {
            let keys = Vec::from_iter(missing.iter().map(|it| format!("`{}`", it.0))).join(", ");
            let line =
                Vec::from_iter(missing.iter().map(|it| format!("{} = {}", it.0, it.2))).join(", ");
            self.report
                .error(fields.place, format!("this convention has to state {keys}"))
                .hint(format!(
                    "for what isagen 0.1 assumed, add this line to the record: {line}"
                ));
        }
    }

    /// A convention's own [`INHERITED`] fields, and those of its `base` that it does not state.
    fn inherited(&mut self, record: &Record, own: Fields<'_>, records: &[Record]) -> Vec<Field> {
        let mut sources = vec![Some(record)];
        if let Some(name) = own.get("base").and_then(|it| self.name(it)) {
            let base = records.iter().find(|it| name_of(it) == name.text);
            match base {
                None => {
                    let known = records.iter().map(name_of);
                    self.report
                        .unknown(name.place, "convention", &name.text, known);
                }
                Some(base) if base.fields.iter().any(|it| it.key.text == "base") => {
                    self.report
                        .error(name.place, "a base has no `base` of its own")
                        .hint("name the convention that has none");
                }
                Some(_) => sources.push(base),
            }
        }
        let field = |key: &&str| {
            let mut fields = sources.iter().flatten().flat_map(|it| &it.fields);
            fields.find(|field| field.key.text == *key).cloned()
        };
        INHERITED.iter().filter_map(field).collect()
    }

    /// The row of a convention, from its `own` fields and from the [`INHERITED`] `fields`.
    fn convention(
        &mut self,
        record: &Record,
        [own, fields]: [Fields<'_>; 2],
        pools: &mut Pools,
    ) -> Option<ConventionRow> {
        let (registers, texts) = (&mut pools.registers, &mut pools.texts);
        let features = &mut self.model.features;
        Some(ConventionRow {
            needs: features.condition(record.when.as_ref(), self.report)?,
            name: texts.add(name_of(record)),
            environment: texts.add(&self.text_in(own, "environment", "")),
            default: self.flag(own, "default"),
            arguments: registers.add(self.registers_in(fields, "arguments")),
            float_arguments: registers.add(self.registers_in(fields, "float_arguments")),
            results: registers.add(self.registers_in(fields, "results")),
            float_results: registers.add(self.registers_in(fields, "float_results")),
            result_parts: self.number_in(fields, "result_parts", u32::MAX),
            float_bits: self.alignment_in(fields, "float_bits", 64),
            preserved: registers.add(self.registers_in(fields, "preserved")),
            reserved: registers.add(self.registers_in(fields, "reserved")),
            by_value_on_stack: self.flag(fields, "by_value_on_stack"),
            least_by_value: self.number_in(fields, "least_by_value", 0),
            wide_by_reference: self.flag(fields, "wide_by_reference"),
            variadic_on_stack: self.flag(fields, "variadic_on_stack"),
            separate_va_list: self.flag(fields, "separate_va_list"),
            clear_cache: texts.add(&self.text_in(fields, "clear_cache", "__clear_cache")),
            clear_cache_flags: self.flag(fields, "clear_cache_flags"),
            even_variadic_pairs: self.flag(fields, "even_variadic_pairs"),
            spare_floats_in_words: self.flag(fields, "spare_floats_in_words"),
            nan_boxed_halves: self.flag(fields, "nan_boxed_halves"),
            sign_extended_words: self.flag(fields, "sign_extended_words"),
            quad_suffix: texts.add(&self.text_in(fields, "quad_suffix", "")),
        })
    }
}
