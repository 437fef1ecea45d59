//! The `convention`, `frame`, `tuning` and `llvm` records: their checks, and the back end's tables.

mod conventions;
mod kernels;
mod roles;

use isagen_runtime::tables::abi::ConventionRow;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{FormId, Register, Span};

use crate::model::abi::Abi;
use crate::resolve::Resolver;
use crate::resolve::record::Fields;
use crate::syntax::source::Place;
use crate::syntax::tree::{Datum, Record};
use conventions::Pools;

const LLVM: &[&str] = &["no_effect", "other_cpus", "unaligned_unless"];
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
];
const TUNING: &[&str] = &[
    "code_align",
    "near",
    "constant_bits",
    "jump_reach",
    "branch_for_select",
    "branch_for_logic",
    "constants_before_branches",
    "frameless_leaves",
    "opposites",
    "opposite_codes",
    "relay_branches",
    "combine",
    "forwarded",
    "free_signs",
    "keep_conditions",
    "early_loads",
    "parts_in_place",
    "invariant",
    "float_environment",
];

impl Resolver<'_> {
    /// Resolves the back end's records. For a description that has none, the result has no
    /// conventions.
    pub fn abi(&mut self) -> Abi {
        let mut pools = Pools::default();
        self.roles(&mut pools);
        let abi = self.back_end(&mut pools).unwrap_or_default();
        Abi {
            registers: pools.registers.rows,
            text: pools.texts.text,
            settings: pools.settings,
            ..abi
        }
    }

    fn back_end(&mut self, pools: &mut Pools) -> Option<Abi> {
        let mut conventions: Vec<_> = self.model.records("convention").cloned().collect();
        let [mut frame, mut tuning, mut llvm, kernels] =
            ["frame", "tuning", "llvm", "kernels"].map(|kind| self.only_record(kind));
        let others = [&mut frame, &mut tuning, &mut llvm].into_iter().flatten();
        let older = kernels::take_older_keys(conventions.iter_mut().chain(others));
        let calls = !self.kernels(kernels.as_ref(), older, pools);
        let others = [&frame, &tuning, &llvm, &kernels].into_iter().flatten();
        let place = conventions.iter().chain(others).next()?.kind.place;
        let Some(frame) = frame.filter(|_| !conventions.is_empty()) else {
            let message = "the back end needs a `convention` and a `frame` record";
            self.report
                .error(place, message)
                .hint("add the one that is missing");
            return None;
        };
        self.refuse_machine(place);
        let optional = [tuning.as_ref(), llvm.as_ref()];
        self.abi_records(&conventions, &frame, optional, calls, pools)
    }

    pub(super) fn only_record(&mut self, kind: &str) -> Option<Record> {
        let records: Vec<_> = self.model.records(kind).cloned().collect();
        if let [first, second, ..] = &records[..] {
            self.report
                .duplicate("record", kind, first.kind.place, second.kind.place);
        }
        records.into_iter().next()
    }

    fn abi_records(
        &mut self,
        conventions: &[Record],
        frame: &Record,
        [tuning, llvm]: [Option<&Record>; 2],
        calls: bool,
        pools: &mut Pools,
    ) -> Option<Abi> {
        let (rows, place) = (
            self.conventions(conventions, pools)?,
            conventions[0].kind.place,
        );
        let frame = self.fields(&frame.fields, frame.kind.place, FRAME);
        let tuning = self.fields(tuning.map_or(&[], |it| &it.fields), place, TUNING);
        let llvm = self.fields(llvm.map_or(&[], |it| &it.fields), place, LLVM);
        let no_effect = llvm.list("no_effect").iter();
        let no_effect = no_effect.filter_map(|it| Some(pools.texts.add(&self.text(it)?)));
        let mut no_effect: Vec<_> = no_effect.collect();
        if llvm.get("no_effect").is_none() {
            // A feature that the description lacks adds instructions, which no rule selects.
            no_effect.extend(["+*", "-*"].map(|it| pools.texts.add(it)));
        }
        let other_cpus = llvm.list("other_cpus").iter();
        let other_cpus = other_cpus.filter_map(|it| Some(pools.texts.add(&self.cpu_in(it)?)));
        let other_cpus = other_cpus.collect();
        let mut register = |key| {
            self.required(frame, key)
                .and_then(|it| self.register_in(it))
        };
        let [stack_pointer, scratch] = ["stack_pointer", "scratch"].map(&mut register);
        let [frame_pointer, link, tail] = match calls {
            true => ["frame_pointer", "link", "tail"].map(register),
            // Without calls, no register has these jobs.
            false => [stack_pointer; 3],
        };
        let allocate = self.registers_in(frame, "allocate").into_iter();
        let data = Abi {
            conventions: rows,
            no_effect,
            other_cpus,
            unaligned_unless: self.text_in(llvm, "unaligned_unless", ""),
            calls,
            invariant: self.forms_in(tuning, "invariant"),
            float_environment: self.registers_in(tuning, "float_environment"),
            stack_align: self.alignment_in(frame, "align", 8).max(8),
            linked_bytes: self.number_in(frame, "linked_bytes", 0),
            first_step: self.number_in(frame, "first_step", 256),
            allocate: allocate.flat_map(|it| self.model.units(it)).collect(),
            code_align: self.alignment_in(tuning, "code_align", 4),
            near: self.number_in(tuning, "near", 256),
            constant_bits: self.number_in(tuning, "constant_bits", 64),
            jump_reach: self.number_in(tuning, "jump_reach", 0),
            branch_for_select: self.flag(tuning, "branch_for_select"),
            branch_for_logic: self.flag(tuning, "branch_for_logic"),
            constants_before_branches: self.flag(tuning, "constants_before_branches"),
            frameless_leaves: self.flag(tuning, "frameless_leaves"),
            free_signs: self.flag_or(tuning, "free_signs", !calls),
            keep_conditions: self.flag_or(tuning, "keep_conditions", !calls),
            early_loads: self.flag_or(tuning, "early_loads", !calls),
            parts_in_place: self.flag_or(tuning, "parts_in_place", !calls),
            opposites: self.pairs_in(tuning, "opposites"),
            opposite_codes: self.opposite_codes(tuning),
            relay_branches: self.flag(tuning, "relay_branches"),
            combine: self.flag(tuning, "combine"),
            forwarded: self.pairs_in(tuning, "forwarded"),
            stack_pointer: stack_pointer?,
            frame_pointer: frame_pointer?,
            link: link?,
            scratch: scratch?,
            tail: tail?,
            ..Abi::default()
        };
        self.check_jobs(&data, &pools.registers.rows, frame);
        Some(data)
    }

    /// Refuses registers with two jobs that would destroy each other's values.
    fn check_jobs(&mut self, data: &Abi, registers: &[Register], frame: Fields<'_>) {
        let listed = |register, list: fn(&ConventionRow) -> Span| {
            let mut lists = data.conventions.iter().map(list);
            lists.any(|list| list.of(registers).contains(register))
        };
        let carried = |it| {
            listed(it, |row| row.arguments)
                || listed(it, |row| row.results)
                || listed(it, |row| row.result_pointer)
        };
        let preserved = |it| listed(it, |row| row.preserved);
        let allocated = |it| data.allocate.contains(it);
        let checks = [
            ("stack_pointer", allocated(&data.stack_pointer), "allocated"),
            ("link", allocated(&data.link), "allocated"),
            ("scratch", allocated(&data.scratch), "allocated"),
            ("scratch", preserved(&data.scratch), "preserved"),
            ("scratch", carried(&data.scratch), "an argument or result"),
            ("tail", preserved(&data.tail), "preserved"),
            ("tail", carried(&data.tail), "an argument or result"),
            ("tail", data.tail == data.scratch, "the scratch register"),
        ];
        for (key, _, job) in checks.into_iter().filter(|check| check.1) {
            let place = frame.get(key).map_or(frame.place, Datum::place);
            self.report
                .error(place, format!("`{key}` cannot also be {job}"))
                .hint("choose another register");
        }
    }

    pub(super) fn register_in(&mut self, datum: &Datum) -> Option<Register> {
        self.expr(datum).and_then(|expr| self.register(expr))
    }

    fn registers_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<Register> {
        let registers = fields.list(key).iter();
        registers.filter_map(|it| self.register_in(it)).collect()
    }

    fn flag_or(&mut self, fields: Fields<'_>, key: &str, default: bool) -> bool {
        fields.get(key).map_or(default, |_| self.flag(fields, key))
    }

    fn text_in(&mut self, fields: Fields<'_>, key: &str, default: &str) -> String {
        let text = fields.get(key).and_then(|it| self.text(it));
        text.unwrap_or(default.into())
    }

    /// The name of a CPU of the description.
    fn cpu_in(&mut self, datum: &Datum) -> Option<String> {
        let name = self.name(datum)?;
        let cpus = &self.model.features.cpus;
        if !cpus.contains_key(&name.text) {
            let known = cpus.keys().map(String::as_str);
            self.report.unknown(name.place, "CPU", &name.text, known);
        }
        Some(name.text)
    }

    /// The forms that `datum` names.
    fn all_forms_in(&mut self, datum: &Datum) -> Option<Vec<FormId>> {
        self.name(datum).and_then(|name| self.forms_named(&name))
    }

    fn forms_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<FormId> {
        let forms = fields.list(key).iter();
        forms
            .filter_map(|it| self.all_forms_in(it))
            .flatten()
            .collect()
    }

    fn number_in(&mut self, fields: Fields<'_>, key: &str, default: u32) -> u32 {
        let number = fields.get(key).and_then(|it| self.number::<u16>(it));
        number.map_or(default, u32::from)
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

    /// Pairs of forms, which have to take as many operands as each other. Two instructions stand for
    /// their forms in turn.
    fn pairs_in(&mut self, fields: Fields<'_>, key: &str) -> Vec<(FormId, FormId)> {
        let pairs = fields.list(key).iter().filter_map(|pair| {
            let [first, second] = pair.items() else {
                return self.expected(pair.place(), "two instructions", "[BEQ, BNE]");
            };
            let (first, second) = self.all_forms_in(first).zip(self.all_forms_in(second))?;
            let shape = |&form: &FormId| {
                let form = self.model.form(form);
                let alternatives = form.alternatives().filter(|_| first.len() > 1);
                (form.operands.len(), Vec::from_iter(alternatives))
            };
            if !first.iter().map(shape).eq(second.iter().map(shape)) {
                let wanted = "instructions with the same operands and the same forms";
                return self.expected(pair.place(), wanted, "[BEQ, BNE]");
            }
            Some(first.into_iter().zip(second))
        });
        pairs.flatten().collect()
    }

    /// The forms that `opposite_codes` lists, each with its enum operand and the bits to flip there.
    fn opposite_codes(&mut self, fields: Fields<'_>) -> Vec<(FormId, (u8, u16))> {
        const EXAMPLE: &str = "[B_cond, 1]";
        let rows = fields.list("opposite_codes").iter().filter_map(|row| {
            let [branch, flipped] = row.items() else {
                return self.expected(row.place(), "a branch and a number", EXAMPLE);
            };
            let (forms, bits) = self.all_forms_in(branch).zip(self.number::<u16>(flipped))?;
            let rows = forms.into_iter().map(|form| {
                let operands = (0..).zip(&self.model.form(form).operands);
                let enums =
                    operands.filter(|it| self.model.class(it.1.class).kind == ClassKind::Enum);
                match Vec::from_iter(enums)[..] {
                    [(operand, _)] => Some((form, (operand, bits))),
                    _ => None,
                }
            });
            let rows: Option<Vec<_>> = rows.collect();
            let Some(rows) = rows else {
                return self.expected(branch.place(), "a branch with one enum operand", EXAMPLE);
            };
            let has_opposites = |&(form, (operand, _)): &(FormId, (u8, u16))| {
                let operand = &self.model.form(form).operands[usize::from(operand)];
                let class = self.model.class(operand.class);
                (class.entries.iter()).all(|it| class.holds((it.value ^ bits).into()))
            };
            if bits == 0 || !rows.iter().all(has_opposites) {
                let wanted = "bits that turn each condition into another";
                return self.expected(flipped.place(), wanted, EXAMPLE);
            }
            Some(rows)
        });
        rows.flatten().collect()
    }

    /// Refuses the machines that the back end cannot compile for.
    fn refuse_machine(&mut self, place: Place) {
        let lacks = [
            (self.model.settings.big_endian, "big-endian code"),
            (self.model.behaviours.delay_slot, "delay slots"),
        ];
        for (_, what) in lacks.into_iter().filter(|it| it.0) {
            let hint = "remove the back end's records; the selector and the other tools need none";
            self.complain(place, format!("the back end cannot write {what}"), hint);
        }
    }
}
