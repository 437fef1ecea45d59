//! Finds the registers, such as flags, in which a nonterminal holds its value with no field for
//! them, and checks that rules use those in order.
//!
//! The selector computes such a leaf last. So if each rule by itself keeps the registers from its
//! leaf to its result, no cover of any tree destroys them.

use std::collections::BTreeSet;

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::select::{Action, Source};
use isagen_runtime::{FormId, Register};

use crate::model::Model;
use crate::model::select::{Body, Holder, Instance, Operand, Pattern, Step};
use crate::syntax::diagnostic::Report;

type Units = BTreeSet<Register>;

/// What one step does to the units that no allocator picks for it.
enum Effect {
    Instruction {
        reads: Units,
        writes: Units,
    },
    /// IR or a library call, which may change any of them.
    Unknown,
}

/// An instance with the effects of its steps.
struct Summary<'a> {
    instance: &'a Instance,
    /// The nonterminals of the pattern's leaves.
    leaves: Vec<usize>,
    effects: Vec<Effect>,
    /// The units that a step reads before any has written them.
    found: Units,
    written: Units,
}

/// Fills in what the nonterminals of `model` carry, and reports the rules that would lose it.
pub(crate) fn resolve(model: &mut Model, report: &mut Report) {
    let (rules, lasting) = (&model.rules, lasting(model));
    let instances = rules.plans.iter().flat_map(|plan| &plan.instances);
    let summaries = Vec::from_iter(instances.map(|it| Summary::new(model, it, &lasting)));
    let carried = carried(model, &summaries);
    let mut refused = BTreeSet::new();
    for summary in &summaries {
        let rule = summary.instance.rule;
        if let Err((message, hint)) = summary.check(model, &carried)
            && refused.insert(rule)
        {
            report.error(rules.rules[rule].place, message).hint(hint);
        }
    }
    model.rules.meanings.carried = carried;
}

/// The units whose values last from one rule to another.
fn lasting(model: &Model) -> Units {
    let abi = &model.abi;
    let jobs = [abi.stack_pointer, abi.frame_pointer, abi.link];
    let jobs = jobs.iter().filter(|_| model.has_back_end());
    let all = jobs.chain(&abi.float_environment);
    let all = all.chain(&model.rules.meanings.observed);
    all.flat_map(|&it| model.units(it)).collect()
}

/// What each nonterminal carries. One with a `where` carries the registers that it mentions, and
/// any other those that its rules set and that a rule with it as a leaf then reads.
fn carried(model: &Model, summaries: &[Summary<'_>]) -> Vec<Units> {
    let (grammar, meanings) = (&model.rules.grammar, &model.rules.meanings);
    let count = grammar.nonterminals.len();
    let (mut set, mut needed) = (vec![Units::new(); count], vec![Units::new(); count]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut grow = |units: &mut Units, more: Units| {
            changed |= !more.is_subset(units);
            units.extend(more);
        };
        for summary in summaries {
            let result = summary.instance.result;
            if grammar.is_home(result) {
                (summary.leaves.iter())
                    .for_each(|&it| grow(&mut needed[it], summary.found.clone()));
                continue;
            }
            grow(&mut set[result], summary.written.clone());
            for &leaf in &summary.leaves {
                let (given, wanted) = (set[leaf].clone(), &needed[result] - &summary.written);
                grow(&mut set[result], given);
                grow(&mut needed[leaf], &wanted | &summary.found);
            }
        }
    }
    let written = Units::from_iter(summaries.iter().flat_map(|it| &it.written).copied());
    let own = |index: usize| match meanings.nonterminals[index] {
        Some(_) => &meanings.carried[index] & &written,
        None => &set[index] & &needed[index],
    };
    (0..count).map(own).collect()
}

fn effects(model: &Model, body: &Body, lasting: &Units) -> Vec<Effect> {
    let units = |registers: Vec<Register>| -> Units {
        let varies = |it: &Register| model.registers[it.index()].constant.is_none();
        let units = registers.into_iter().flat_map(|it| model.units(it));
        units
            .filter(|it| varies(it) && !lasting.contains(it))
            .collect()
    };
    let effect = |step: &Step| match step {
        Step::Run(Action::Emit, form, arguments) => {
            let form = model.form(FormId(*form as u16));
            let (mut reads, mut writes) = (form.reads.clone(), form.writes.clone());
            for (operand, argument) in form.operands.iter().zip(arguments) {
                let register = Register(argument.value as u16);
                match argument.source {
                    _ if model.class(operand.class).kind != ClassKind::Registers => {}
                    Source::TiedNumber => reads.push(register),
                    Source::Number | Source::Omitted => {
                        reads.extend((operand.access != Access::Out).then_some(register));
                        writes.extend((operand.access != Access::In).then_some(register));
                    }
                    _ => {}
                }
            }
            let (reads, writes) = (units(reads), units(writes));
            Some(Effect::Instruction { reads, writes })
        }
        Step::Run(Action::Call, ..) | Step::Select(_) => Some(Effect::Unknown),
        Step::Run(..) => None,
    };
    body.steps.iter().filter_map(effect).collect()
}

impl<'a> Summary<'a> {
    fn new(model: &Model, instance: &'a Instance, lasting: &Units) -> Self {
        let leaves = instance.patterns[0].leaves().into_iter();
        let leaves = leaves.filter_map(|(leaf, _)| match *leaf {
            Pattern::Nonterminal { nonterminal, .. } => Some(nonterminal),
            _ => None,
        });
        let effects = effects(model, &instance.body, lasting);
        let (mut found, mut written) = (Units::new(), Units::new());
        for effect in &effects {
            if let Effect::Instruction { reads, writes } = effect {
                found.extend(reads - &written);
                written.extend(writes);
            }
        }
        Self {
            instance,
            leaves: leaves.collect(),
            effects,
            found,
            written,
        }
    }

    /// A message and a hint if the rule may read a unit that does not hold what it expects.
    fn check(&self, model: &Model, carried: &[Units]) -> Result<(), (String, &'static str)> {
        let (grammar, result) = (&model.rules.grammar, self.instance.result);
        let name = |unit: &Register| &model.registers[unit.index()].name;
        let mut carriers = self.leaves.iter().filter(|&&it| !carried[it].is_empty());
        let mut unread = carriers
            .next()
            .map_or(Units::new(), |&it| carried[it].clone());
        if let Some(unit) = carriers.next().and_then(|&it| carried[it].first()) {
            let message = format!(
                "computing one leaf would destroy `{}` for another",
                name(unit)
            );
            return Err((message, "take all but one of them from their homes"));
        }
        // A call or a return may name the registers of its arguments.
        let gives_value = grammar.types[grammar.nonterminals[result].ty].name != "void";
        let is_allocated = |unit: &Register| gives_value && model.abi.allocate.contains(unit);
        let is_transient = |unit| is_allocated(unit) || carried.iter().any(|it| it.contains(unit));
        let (mut known, mut lost) = (unread.clone(), Units::new());
        for effect in &self.effects {
            let Effect::Instruction { reads, writes } = effect else {
                lost.append(&mut known);
                continue;
            };
            for unit in reads {
                // A sticky flag is read only to be changed.
                if lost.contains(unit) && (is_transient(unit) || !writes.contains(unit)) {
                    let message = format!("IR or a call in this rule may destroy `{}`", name(unit));
                    return Err((
                        message,
                        "compute that first, or make it a leaf of the pattern",
                    ));
                } else if is_transient(unit) && !known.contains(unit) {
                    let message =
                        format!("this rule reads `{}`, which nothing has set", name(unit));
                    return Err((
                        message,
                        "set it here, or take a leaf whose `where` mentions it",
                    ));
                }
                unread.remove(unit);
            }
            if let Some(unit) = unread.intersection(writes).next() {
                let message = format!("this rule overwrites `{}`, which holds a leaf", name(unit));
                return Err((message, "use the leaf first, or take it from its home"));
            }
            lost.retain(|it| !writes.contains(it));
            known.extend(writes);
        }
        if let Some(unit) = carried[result].difference(&known).next() {
            let held = &grammar.nonterminals[result].name;
            let message = format!(
                "`{held}` is held in `{}`, which this rule leaves unset",
                name(unit)
            );
            return Err((message, "end the rule with the instruction that sets it"));
        }
        let fields = grammar.nonterminals[result].fields.iter();
        for (field, value) in fields.zip(&self.instance.body.results) {
            if let (Holder::Registers(_), &Operand::Number(register)) = (field.1, value)
                && let units = model.units(Register(register as u16))
                && let Some(unit) = units.iter().find(|it| self.written.contains(it))
            {
                let message = format!("other code may change `{}` before it is used", name(unit));
                return Err((
                    message,
                    "give a copy of it, by an instruction with an output",
                ));
            }
        }
        Ok(())
    }
}
