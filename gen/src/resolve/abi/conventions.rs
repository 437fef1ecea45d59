//! The `convention` records: what each inherits, and that every module has one to choose.

use isagen_runtime::Register;
use isagen_runtime::tables::abi::{ConventionRow, Setting};

use crate::model::pool::{Runs, Texts};
use crate::resolve::Resolver;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, ExprKind, Field, Record};

/// The keys that are needed to read a module. A convention that neither states nor inherits one takes
/// it from another, if only one states it.
const SHARED: &[&str] = &["architecture", "max_align"];
/// The keys that say when a convention is chosen, and that no other inherits.
const CHOICE: &[&str] = &["base", "default", "environment"];
/// The keys that a convention takes from its `base` unless it states them.
const INHERITED: &[&str] = &[
    "architecture",
    "max_align",
    "arguments",
    "float_arguments",
    "results",
    "float_results",
    "result_pointer",
    "result_parts",
    "float_bits",
    "preserved",
    "reserved",
    "by_value_on_stack",
    "least_by_value",
    "by_value_align",
    "wide_by_reference",
    "variadic_on_stack",
    "separate_va_list",
    "banked_va_list",
    "variadic_floats",
    "even_pairs",
    "whole_pairs",
    "whole_arrays",
    "back_fill",
    "narrow_words",
    "got_for_weak",
    "even_variadic_pairs",
    "spare_floats_in_words",
    "nan_boxed_halves",
    "sign_extended_words",
    "clear_cache",
    "clear_cache_flags",
    "quad_suffix",
];

/// A key that has no default, because ABIs differ in it; the key whose presence makes it matter; and
/// the value that isagen assumed before it had the key.
type Required = (&'static str, &'static str, &'static str);

const REQUIRED: &[Required] = &[
    ("even_variadic_pairs", "arguments", "1"),
    ("sign_extended_words", "arguments", "1"),
    ("quad_suffix", "arguments", "\"l\""),
    ("spare_floats_in_words", "float_arguments", "1"),
    ("nan_boxed_halves", "float_arguments", "1"),
    ("clear_cache_flags", "clear_cache", "1"),
];

/// More [`Required`] keys. A convention that states none of these is taken to be older than they are,
/// and gets only a warning.
const PLACEMENT: &[Required] = &[
    ("result_pointer", "arguments", "0"),
    ("even_pairs", "arguments", "0"),
    ("whole_pairs", "arguments", "0"),
    ("whole_arrays", "arguments", "0"),
    ("back_fill", "arguments", "0"),
    ("variadic_floats", "float_arguments", "0"),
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

impl Resolver<'_> {
    /// The conventions in the order of their names.
    pub(super) fn conventions(
        &mut self,
        records: &[Record],
        pools: &mut Pools,
    ) -> Option<Vec<ConventionRow>> {
        let sorted = self.sorted("convention", records, |it| {
            it.name.as_ref().unwrap_or(&it.kind)
        });
        let (keys, mut rows) = ([CHOICE, INHERITED].concat(), Vec::new());
        for record in &sorted {
            let own = self.fields(&record.fields, record.kind.place, &keys);
            let inherited = self.inherited(record, records);
            let fields = self.fields(&inherited, own.place, INHERITED);
            self.check_required(fields);
            self.check_together(fields);
            rows.push(self.convention(record, [own, fields], pools)?);
        }
        self.check_defaults(&sorted, &rows, &pools.texts.text);
        Some(rows)
    }

    /// Refuses an architecture that has several conventions, and not exactly one `default`.
    fn check_defaults(&mut self, records: &[&Record], rows: &[ConventionRow], text: &str) {
        let mut all = Vec::from_iter(rows.iter().zip(records));
        all.sort_by_key(|it| it.0.architecture.text(text));
        for own in all.chunk_by(|a, b| a.0.architecture.text(text) == b.0.architecture.text(text)) {
            let defaults = own.iter().filter(|it| it.0.default).count();
            if let ([_, (_, second), ..], 0 | 2..) = (own, defaults) {
                let message = "of several conventions, exactly one is the `default`";
                self.report
                    .error(second.kind.place, message)
                    .hint("it serves a module of its `architecture` that names none");
            }
        }
    }

    /// Reports the [`REQUIRED`] and [`PLACEMENT`] keys that a convention lacks, with the line to add.
    fn check_required(&mut self, fields: Fields<'_>) {
        let has = |key| fields.get(key).is_some();
        // Narrow words are not filled at all.
        let is_moot = |key| key == "sign_extended_words" && has("narrow_words");
        let is_missing = |it: &&Required| !has(it.0) && has(it.1) && !is_moot(it.0);
        let missing = Vec::from_iter(REQUIRED.iter().chain(PLACEMENT).filter(is_missing));
        if missing.is_empty() {
            return;
        }
        let keys = Vec::from_iter(missing.iter().map(|it| format!("`{}`", it.0))).join(", ");
        let line = Vec::from_iter(missing.iter().map(|it| format!("{} = {}", it.0, it.2)));
        let is_older = missing.iter().all(|it| PLACEMENT.contains(it))
            && !PLACEMENT.iter().any(|it| has(it.0));
        let message = format!("this convention has to state {keys}");
        let diagnostic = match is_older {
            true => self.report.warning(fields.place, message),
            false => self.report.error(fields.place, message),
        };
        diagnostic.hint(format!(
            "for what isagen 0.1 assumed, add this line to the record: {}",
            line.join(", ")
        ));
    }

    /// Refuses keys that contradict each other.
    fn check_together(&mut self, fields: Fields<'_>) {
        let exclusive = [
            ("banked_va_list", "separate_va_list"),
            ("banked_va_list", "variadic_on_stack"),
            ("narrow_words", "sign_extended_words"),
        ];
        for (key, other) in exclusive {
            if self.flag(fields, key) && self.flag(fields, other) {
                let place = fields.get(key).map_or(fields.place, Datum::place);
                self.report
                    .error(place, format!("`{key}` does not go with `{other}`"))
                    .hint("turn one off with `= 0`");
            }
        }
        if self.flag(fields, "variadic_floats") && !self.flag(fields, "banked_va_list") {
            let place = fields.get("variadic_floats");
            let message = "`va_arg` could not find a float that came in a float register";
            self.report
                .error(place.map_or(fields.place, Datum::place), message)
                .hint("state `banked_va_list` too");
        }
    }

    /// The [`INHERITED`] fields of a convention: its own, then those of each `base` in turn.
    fn inherited(&mut self, record: &Record, records: &[Record]) -> Vec<Field> {
        let stated = |record: &'_ Record, key: &str| {
            let mut fields = record.fields.iter();
            fields.find(|it| it.key.text == key).cloned()
        };
        let mut sources = vec![record];
        while let Some(field) = stated(sources[sources.len() - 1], "base")
            && let Some(name) = self.name(&field.value)
        {
            let Some(base) = records.iter().find(|it| name_of(it) == name.text) else {
                let known = records.iter().map(name_of);
                self.report
                    .unknown(name.place, "convention", &name.text, known);
                break;
            };
            if sources.iter().any(|it| name_of(it) == name.text) {
                self.report
                    .error(name.place, "these conventions are each other's `base`")
                    .hint("give one of them none");
                break;
            }
            sources.push(base);
        }
        let field = |key: &&str| {
            let own = sources.iter().find_map(|it| stated(it, key));
            if own.is_some() || !SHARED.contains(key) {
                return own;
            }
            let mut all = Vec::from_iter(records.iter().filter_map(|it| stated(it, key)));
            if all.len() > 1 {
                let message =
                    format!("several conventions state `{key}`, so this one has to as well");
                self.report
                    .error(record.kind.place, message)
                    .hint("state it, or name a `base`");
            }
            all.pop()
        };
        INHERITED.iter().filter_map(field).collect()
    }

    /// The register of `result_pointer`; none for `0`, or if the key is missing.
    fn result_pointer(&mut self, fields: Fields<'_>) -> Option<Register> {
        let datum = fields.get("result_pointer")?;
        if matches!(self.expr(datum)?.kind, ExprKind::Number(0)) {
            return None;
        }
        let register = self.register_in(datum)?;
        for list in ["arguments", "preserved"] {
            if self.registers_in(fields, list).contains(&register) {
                self.report
                    .error(
                        datum.place(),
                        format!("`result_pointer` is also in `{list}`"),
                    )
                    .hint("write `result_pointer = 0` if the pointer is the first argument");
            }
        }
        Some(register)
    }

    /// The row of a convention, from its `own` fields and from the [`INHERITED`] `fields`.
    fn convention(
        &mut self,
        record: &Record,
        [own, fields]: [Fields<'_>; 2],
        pools: &mut Pools,
    ) -> Option<ConventionRow> {
        let (registers, texts) = (&mut pools.registers, &mut pools.texts);
        let architecture = self.required(fields, "architecture");
        let architecture = architecture.and_then(|it| self.text(it))?;
        let features = &mut self.model.features;
        Some(ConventionRow {
            needs: features.condition(record.when.as_ref(), self.report)?,
            name: texts.add(name_of(record)),
            architecture: texts.add(&architecture),
            max_align: self.alignment_in(fields, "max_align", 8),
            environment: texts.add(&self.text_in(own, "environment", "")),
            default: self.flag(own, "default"),
            arguments: registers.add(self.registers_in(fields, "arguments")),
            float_arguments: registers.add(self.registers_in(fields, "float_arguments")),
            results: registers.add(self.registers_in(fields, "results")),
            float_results: registers.add(self.registers_in(fields, "float_results")),
            result_pointer: registers.add(self.result_pointer(fields)),
            result_parts: self.number_in(fields, "result_parts", u32::MAX),
            float_bits: self.alignment_in(fields, "float_bits", 64),
            preserved: registers.add(self.registers_in(fields, "preserved")),
            reserved: registers.add(self.registers_in(fields, "reserved")),
            by_value_on_stack: self.flag(fields, "by_value_on_stack"),
            least_by_value: self.number_in(fields, "least_by_value", 0),
            by_value_align: self.alignment_in(fields, "by_value_align", 1),
            wide_by_reference: self.flag(fields, "wide_by_reference"),
            variadic_on_stack: self.flag(fields, "variadic_on_stack"),
            separate_va_list: self.flag(fields, "separate_va_list"),
            banked_va_list: self.flag(fields, "banked_va_list"),
            variadic_floats: self.flag(fields, "variadic_floats"),
            even_pairs: self.flag(fields, "even_pairs"),
            whole_pairs: self.flag(fields, "whole_pairs"),
            whole_arrays: self.flag(fields, "whole_arrays"),
            back_fill: self.flag(fields, "back_fill"),
            narrow_words: self.flag(fields, "narrow_words"),
            got_for_weak: self.flag(fields, "got_for_weak"),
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
