//! The `convention`, `frame` and `tuning` records: their checks, and the back end's tables.

use isagen_runtime::{Condition, FormId, Register};

use crate::lower::Lowering;
use crate::lower::record::Fields;
use crate::syntax::tree::{Datum, Record};
use crate::tables::view::view;

const CONVENTION: &[&str] = &[
    "architecture",
    "arguments",
    "float_arguments",
    "results",
    "float_results",
    "preserved",
    "max_align",
    "by_value_on_stack",
    "separate_va_list",
    "clear_cache",
    "kernel",
    "shared_space",
];
const FRAME: &[&str] = &[
    "stack_pointer",
    "frame_pointer",
    "link",
    "scratch",
    "tail",
    "align",
    "linked_bytes",
    "first_step",
    "allocate",
    "parties",
];
const TUNING: &[&str] = &[
    "code_align",
    "near",
    "constant_bits",
    "jump_reach",
    "branch_for_select",
    "branch_for_logic",
    "constants_before_branches",
    "opposites",
    "forwarded",
    "guard",
    "unless",
    "guarded",
    "invariant",
];

view!(abi::AbiTables {
    architecture: String,
    needs: Condition,
    arguments: Vec<Register>,
    float_arguments: Vec<Register>,
    results: Vec<Register>,
    float_results: Vec<Register>,
    preserved: Vec<Register>,
    max_align: u32,
    by_value_on_stack: bool,
    separate_va_list: bool,
    clear_cache: String,
    kernel: String,
    shared_space: u32,
    parties: Vec<Register>,
    guard: String,
    unless: String,
    guarded: u32,
    invariant: Vec<FormId>,
    stack_pointer: Register,
    frame_pointer: Register,
    link: Register,
    scratch: Register,
    tail: Register,
    stack_align: u32,
    linked_bytes: u32,
    first_step: u32,
    allocate: Vec<Register>,
    code_align: u32,
    near: u32,
    constant_bits: u32,
    jump_reach: u32,
    branch_for_select: bool,
    branch_for_logic: bool,
    constants_before_branches: bool,
    opposites: Vec<(FormId, FormId)>,
    forwarded: Vec<(FormId, FormId)>,
});

/// The tables of the back end's records.
pub fn build(description: &crate::Description) -> Data {
    description.model.abi.clone()
}

impl Lowering<'_> {
    /// The back end's records; the default has no architecture, and stands for none.
    pub fn abi(&mut self) -> Data {
        let [convention, frame, tuning] =
            ["convention", "frame", "tuning"].map(|kind| self.only_record(kind));
        match (
            &convention,
            &frame,
            convention.as_ref().or(frame.as_ref()).or(tuning.as_ref()),
        ) {
            (Some(convention), Some(frame), _) => {
                self.abi_records(convention, frame, tuning.as_ref())
            }
            (.., Some(alone)) => {
                self.report
                    .error(
                        alone.kind.place,
                        "the back end needs a `convention` and a `frame` record",
                    )
                    .hint("add the one that is missing");
                None
            }
            _ => None,
        }
        .unwrap_or_default()
    }

    fn only_record(&mut self, kind: &str) -> Option<Record> {
        let records: Vec<_> = self.model.records(kind).cloned().collect();
        if let [first, second, ..] = &records[..] {
            self.report
                .duplicate("record", kind, first.kind.place, second.kind.place);
        }
        records.into_iter().next()
    }

    fn abi_records(
        &mut self,
        convention: &Record,
        frame: &Record,
        tuning: Option<&Record>,
    ) -> Option<Data> {
        let needs = self
            .model
            .features
            .condition(convention.when.as_ref(), self.report);
        let calls = self.fields(&convention.fields, convention.kind.place, CONVENTION);
        let frame = self.fields(&frame.fields, frame.kind.place, FRAME);
        let tuning = self.fields(tuning.map_or(&[], |it| &it.fields), calls.place, TUNING);
        let architecture = self
            .required(calls, "architecture")
            .and_then(|it| self.text(it));
        let kernel = self.text_in(calls, "kernel", "");
        let [stack_pointer, scratch] = ["stack_pointer", "scratch"].map(|key| {
            self.required(frame, key)
                .and_then(|it| self.register_in(it))
        });
        // A kernel makes no calls.
        let [frame_pointer, link, tail] =
            ["frame_pointer", "link", "tail"].map(|key| match kernel.is_empty() {
                true => self
                    .required(frame, key)
                    .and_then(|it| self.register_in(it)),
                false => stack_pointer,
            });
        let data = Data {
            arguments: self.registers_in(calls, "arguments"),
            float_arguments: self.registers_in(calls, "float_arguments"),
            results: self.registers_in(calls, "results"),
            float_results: self.registers_in(calls, "float_results"),
            preserved: self.registers_in(calls, "preserved"),
            max_align: self.alignment_in(calls, "max_align", 8),
            by_value_on_stack: self.flag(calls, "by_value_on_stack"),
            separate_va_list: self.flag(calls, "separate_va_list"),
            clear_cache: self.text_in(calls, "clear_cache", "__clear_cache"),
            kernel,
            shared_space: self.number_in(calls, "shared_space", 0),
            parties: self.registers_in(frame, "parties"),
            guard: self.text_in(tuning, "guard", ""),
            unless: self.text_in(tuning, "unless", ""),
            guarded: self.number_in(tuning, "guarded", 0),
            invariant: self.forms_in(tuning, "invariant"),
            stack_align: self.alignment_in(frame, "align", 8).max(8),
            linked_bytes: self.number_in(frame, "linked_bytes", 0),
            first_step: self.number_in(frame, "first_step", 256),
            allocate: self.registers_in(frame, "allocate"),
            code_align: self.alignment_in(tuning, "code_align", 4),
            near: self.number_in(tuning, "near", 256),
            constant_bits: self.number_in(tuning, "constant_bits", 64),
            jump_reach: self.number_in(tuning, "jump_reach", 0),
            branch_for_select: self.flag(tuning, "branch_for_select"),
            branch_for_logic: self.flag(tuning, "branch_for_logic"),
            constants_before_branches: self.flag(tuning, "constants_before_branches"),
            opposites: self.pairs_in(tuning, "opposites"),
            forwarded: self.pairs_in(tuning, "forwarded"),
            architecture: architecture?,
            needs: needs?,
            stack_pointer: stack_pointer?,
            frame_pointer: frame_pointer?,
            link: link?,
            scratch: scratch?,
            tail: tail?,
        };
        self.check_roles(&data, frame);
        Some(data)
    }

    /// Refuses registers with two jobs that would destroy each other's values.
    fn check_roles(&mut self, data: &Data, frame: Fields<'_>) {
        let carried =
            |register| data.arguments.contains(register) || data.results.contains(register);
        let checks = [
            (
                "stack_pointer",
                data.allocate.contains(&data.stack_pointer),
                "allocated",
            ),
            ("link", data.allocate.contains(&data.link), "allocated"),
            (
                "scratch",
                data.allocate.contains(&data.scratch),
                "allocated",
            ),
            (
                "scratch",
                data.preserved.contains(&data.scratch),
                "preserved",
            ),
            ("scratch", carried(&data.scratch), "an argument or result"),
            ("tail", data.preserved.contains(&data.tail), "preserved"),
            ("tail", carried(&data.tail), "an argument or result"),
            ("tail", data.tail == data.scratch, "the scratch register"),
        ];
        for (key, _, job) in checks.into_iter().filter(|check| check.1) {
            self.report
                .error(
                    frame.get(key).map_or(frame.place, Datum::place),
                    format!("`{key}` cannot also be {job}"),
                )
                .hint("choose another register");
        }
    }

    fn register_in(&mut self, datum: &Datum) -> Option<Register> {
        self.expr(datum).and_then(|expr| self.register(expr))
    }

    fn registers_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<Register> {
        fields
            .list(key)
            .iter()
            .filter_map(|datum| self.register_in(datum))
            .collect()
    }

    fn text_in(&mut self, fields: Fields<'_>, key: &str, default: &str) -> String {
        fields
            .get(key)
            .and_then(|it| self.text(it))
            .unwrap_or(default.into())
    }

    fn forms_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<FormId> {
        let forms = fields.list(key).iter();
        forms
            .filter_map(|it| self.name(it).and_then(|name| self.form_named(&name)))
            .collect()
    }

    fn number_in(&mut self, fields: Fields<'_>, key: &str, default: u32) -> u32 {
        fields
            .get(key)
            .and_then(|datum| self.number::<u16>(datum))
            .map_or(default, u32::from)
    }

    fn alignment_in(&mut self, fields: Fields<'_>, key: &str, default: u32) -> u32 {
        let bytes = self.number_in(fields, key, default);
        if bytes.is_power_of_two() {
            return bytes;
        }
        let place = fields.get(key).map_or(fields.place, Datum::place);
        self.expected(place, "a power of two", "16")
            .unwrap_or(default)
    }

    /// Pairs of forms, which have to take as many operands as each other.
    fn pairs_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<(FormId, FormId)> {
        let pairs = fields.list(key).iter().filter_map(|pair| {
            let [first, second] = pair.items() else {
                return self.expected(pair.place(), "two instructions", "[BEQ, BNE]");
            };
            let [first, second] =
                [first, second].map(|it| self.name(it).and_then(|name| self.form_named(&name)));
            let (first, second) = first.zip(second)?;
            if self.model.form(first).operands.len() != self.model.form(second).operands.len() {
                return self.expected(
                    pair.place(),
                    "instructions with the same operands",
                    "[BEQ, BNE]",
                );
            }
            Some((first, second))
        });
        pairs.collect()
    }
}
