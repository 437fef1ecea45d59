//! Turns the `where`s and the `means` of the forms that rules use into constraints that a register
//! allocator can keep.
//!
//! A condition is tried on every choice of registers, and the choices that break it show its kind.

use std::collections::{BTreeMap, BTreeSet};

use isagen_runtime::tables::form::{Access, ClassKind, span_alignment};
use isagen_runtime::tables::rewrite::{self, Source as Passed};
use isagen_runtime::tables::select::{Action, Argument, Source};
use isagen_runtime::{FormId, MAX_OPERANDS, Register, set_bits};
use rustc_hash::FxHashMap;

use crate::model::expression::{Expr, ExprId, Inputs};
use crate::model::features::FeatureSet;
use crate::model::select::{Constraints, Step, product};
use crate::model::{Entry, Form, Meaning, Model};
use crate::syntax::diagnostic::Report;

/// The most choices of registers that one condition is tried on.
const MAX_CHOICES: usize = 1 << 17;

/// A form, and what is known of its operands before registers are allocated.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Use {
    form: FormId,
    features: FeatureSet,
    values: [i64; MAX_OPERANDS],
    /// A bit for each operand that has no value in `values`.
    unknown: u32,
    /// A bit for each operand whose register the allocator picks.
    picked: u32,
}

/// The constraints of a use, or the form whose `where` no constraints can keep.
type Derived = Result<Constraints, FormId>;

/// A register that an operand could be.
struct Candidate {
    register: Register,
    /// The units of the span that the register starts.
    units: Vec<Register>,
    is_allocated: bool,
}

struct Deriver<'m> {
    model: &'m Model,
    known: FxHashMap<Use, Derived>,
}

/// Fills in the constraints of the forms that the rules of `model` use.
pub(crate) fn resolve(model: &mut Model, report: &mut Report) {
    let mut deriver = Deriver {
        model,
        known: FxHashMap::default(),
    };
    let (mut all, mut refused) = (BTreeMap::<_, Constraints>::new(), BTreeSet::new());
    for plan in &model.rules.plans {
        for instance in &plan.instances {
            for step in &instance.body.steps {
                let Step::Run(Action::Emit, form, arguments) = step else {
                    continue;
                };
                let form = FormId(*form as u16);
                match deriver.derive(Use::in_rule(model, form, plan.features, arguments)) {
                    Ok(own) if own == Constraints::default() => {}
                    Ok(own) => all.entry(form).or_default().add(&own),
                    Err(form) if model.has_back_end() && refused.insert(instance.rule) => {
                        let (form, rule) = (model.form(form), &model.rules.rules[instance.rule]);
                        let message =
                            format!("the allocator cannot keep a `where` of `{}`", form.name);
                        report
                            .error(rule.place, message)
                            .label(form.place, "this instruction")
                            .hint(KINDS);
                    }
                    Err(_) => {}
                }
            }
        }
    }
    model.rules.constraints = all;
}

const KINDS: &str = "it can keep an operand out of some registers, operands apart, and an output \
    in an input's register; for anything else use a pair or a span, or name the registers";

impl Use {
    fn new(form: FormId, features: FeatureSet) -> Self {
        Self {
            form,
            features,
            values: [0; MAX_OPERANDS],
            unknown: 0,
            picked: 0,
        }
    }

    fn in_rule(model: &Model, form: FormId, features: FeatureSet, arguments: &[Argument]) -> Self {
        let mut this = Self::new(form, features);
        for (index, (operand, argument)) in
            model.form(form).operands.iter().zip(arguments).enumerate()
        {
            if let Source::Number | Source::Omitted = argument.source {
                this.values[index] = argument.value;
            } else {
                let is_register = model.class(operand.class).kind == ClassKind::Registers;
                this.unknown |= 1 << index;
                this.picked |= u32::from(is_register) << index;
            }
        }
        this
    }

    /// The use of `form` in a `means` of this one.
    fn meant(&self, model: &Model, form: FormId, arguments: &[rewrite::Argument]) -> Self {
        let mut inner = Self::new(form, self.features);
        for (index, argument) in arguments.iter().enumerate() {
            let value = match argument.source {
                Passed::Constant | Passed::Omitted => Some(argument.value),
                Passed::Operand => {
                    inner.picked |= (self.picked >> argument.value & 1) << index;
                    (self.unknown >> argument.value & 1 == 0)
                        .then(|| self.values[argument.value as usize])
                }
                Passed::Computed => self.evaluate(model, ExprId(argument.value as u32)),
                Passed::Here => None,
            };
            let value = value.filter(|_| argument.modifier.is_none());
            inner.values[index] = value.unwrap_or(0);
            inner.unknown |= u32::from(value.is_none()) << index;
        }
        inner
    }

    fn evaluate(&self, model: &Model, id: ExprId) -> Option<i64> {
        let inputs = Inputs {
            features: &self.features,
            operands: &self.values,
            symbolic: self.unknown,
        };
        model.expressions.evaluate(id, inputs).ok()
    }

    /// Whether `condition` is sure to hold with these registers for these operands.
    fn allows(&self, model: &Model, condition: ExprId, choice: &[(usize, Register)]) -> bool {
        let mut chosen = self.clone();
        for &(operand, register) in choice {
            chosen.values[operand] = register.0.into();
            chosen.unknown &= !(1 << operand);
        }
        chosen.evaluate(model, condition).is_some_and(|it| it != 0)
    }
}

/// Adds the conditions that `&&` joins in `id` to `all`.
fn conjuncts(model: &Model, id: ExprId, all: &mut Vec<ExprId>) {
    match model.expressions[id] {
        Expr::If(first, second, otherwise) if model.expressions.literal(otherwise) == Some(0) => {
            conjuncts(model, first, all);
            conjuncts(model, second, all);
        }
        _ => all.push(id),
    }
}

/// A bit for each operand of `form` that has this `access`.
fn with_access(form: &Form, access: Access) -> u32 {
    let operands = form.operands.iter().enumerate();
    operands
        .map(|(at, it)| u32::from(it.access == access) << at)
        .sum()
}

impl Deriver<'_> {
    fn derive(&mut self, own: Use) -> Derived {
        let form = self.model.form(own.form);
        if own.picked == 0 || form.constraint == ExprId::TRUE && form.encoding.is_some() {
            return Ok(Constraints::default());
        } else if let Some(known) = self.known.get(&own) {
            return known.clone();
        }
        // An alias that expands to itself asks nothing new the second time.
        self.known.insert(own.clone(), Ok(Constraints::default()));
        let derived = self.of_conditions(&own).and_then(|mut all| {
            if form.encoding.is_none() {
                all.add(&self.of_meanings(&own)?);
            }
            Ok(all)
        });
        self.known.insert(own, derived.clone());
        derived
    }

    fn candidates(&self, own: &Use, operand: usize) -> Vec<Candidate> {
        let (model, operand) = (self.model, &self.model.form(own.form).operands[operand]);
        let span = own.evaluate(model, operand.span).unwrap_or(1).max(1) as u16;
        let mut entries = Vec::from_iter(model.class(operand.class).entries.iter());
        entries.retain(|it| model.features.satisfied(it.needs, own.features));
        let starts = entries.iter().enumerate();
        let starts =
            starts.filter(|(_, it)| u32::from(it.code).is_multiple_of(span_alignment(span.into())));
        let candidate = |(at, entry): (usize, &&Entry)| {
            let members = entries[at..].iter().take(span.into());
            let units = members.flat_map(|it| model.units(Register(it.value)));
            Candidate {
                register: Register(entry.value),
                units: units.collect(),
                is_allocated: model.may_allocate(Register(entry.value)),
            }
        };
        starts.map(candidate).collect()
    }

    fn of_conditions(&self, own: &Use) -> Derived {
        let (model, form) = (self.model, self.model.form(own.form));
        let (mut all, mut conditions) = (Constraints::default(), Vec::new());
        conjuncts(model, form.constraint, &mut conditions);
        let picked = |&id: &ExprId| model.expressions.reads(id).operands & own.picked;
        conditions.retain(|it| picked(it) != 0);
        conditions.sort_by_key(|it| picked(it).count_ones());
        for condition in conditions {
            let operands = picked(&condition);
            let lists = Vec::from_iter(set_bits(operands).map(|operand| {
                let mut candidates = self.candidates(own, operand);
                candidates.retain(|it| !all.excluded.contains(&(operand as u8, it.register)));
                candidates
            }));
            let borrowed = Vec::from_iter(lists.iter().map(Vec::from_iter));
            let choices = product(borrowed.iter().map(Vec::as_slice), MAX_CHOICES + 1);
            if choices.len() > MAX_CHOICES {
                return Err(own.form);
            }
            let (kept, broken): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| {
                let registers = set_bits(operands).zip(choice.iter().map(|it| it.register));
                own.allows(model, condition, &Vec::from_iter(registers))
            });
            let is_usual = |choice: &[&Candidate]| choice.iter().all(|it| it.is_allocated);
            let are_apart = |choice: &[&Candidate]| {
                let units = || choice.iter().flat_map(|it| &it.units);
                BTreeSet::from_iter(units()).len() == units().count()
            };
            let outputs = operands & with_access(form, Access::Out);
            let inputs = operands & with_access(form, Access::In);
            let first = |set: u32| set.trailing_zeros() as u8;
            if broken.is_empty() {
                continue;
            } else if !kept.iter().any(|it| is_usual(it)) {
                return Err(own.form);
            } else if operands.is_power_of_two() {
                all.excluded
                    .extend(broken.iter().map(|it| (first(operands), it[0].register)));
            } else if !broken.iter().any(|it| is_usual(it) && are_apart(it)) {
                all.early |= outputs;
                // An output is apart from whatever is written with it, or read before it.
                all.distinct |= if (operands & !outputs).is_power_of_two() {
                    0
                } else {
                    inputs
                };
                let unusual = broken.iter().any(|it| !is_usual(it) && are_apart(it));
                all.distinct |= if unusual { inputs } else { 0 };
            } else if [outputs, inputs, operands].map(u32::count_ones) == [1, 1, 2]
                && !broken
                    .iter()
                    .any(|it| is_usual(it) && it[0].register == it[1].register)
            {
                all.tied.insert((first(outputs), first(inputs)));
            } else {
                return Err(own.form);
            }
        }
        Ok(all)
    }

    /// The constraints under which each `means` that may apply is right.
    fn of_meanings(&mut self, own: &Use) -> Derived {
        let (model, mut all) = (self.model, Constraints::default());
        let mut everywhere: Option<BTreeSet<_>> = None;
        for meaning in &model.form(own.form).meanings {
            if own.evaluate(model, meaning.condition) != Some(0) {
                let derived = self.of_meaning(own, meaning)?;
                let before = everywhere.take();
                everywhere =
                    Some(before.map_or(derived.excluded.clone(), |it| &it & &derived.excluded));
                all.add(&derived);
            }
        }
        // Only the back end names any other register, and one `means` that takes it is enough.
        let everywhere = everywhere.unwrap_or_default();
        (all.excluded).retain(|it| model.may_allocate(it.1) || everywhere.contains(it));
        Ok(all)
    }

    fn of_meaning(&mut self, own: &Use, meaning: &Meaning) -> Derived {
        let (model, alias) = (self.model, self.model.form(own.form));
        let (mut all, mut written) = (Constraints::default(), 0);
        let [outputs, inputs] = [Access::Out, Access::In].map(|it| with_access(alias, it));
        for (form, arguments) in &meaning.calls {
            let inner = self.derive(own.meant(model, *form, arguments))?;
            let sources = |operands: u32| {
                let each = set_bits(operands).map(|at| match arguments[at] {
                    it if it.source == Passed::Operand => 1 << it.value,
                    it if it.source == Passed::Computed => {
                        model.expressions.reads(ExprId(it.value as u32)).operands
                    }
                    _ => 0,
                });
                each.fold(0, |all, it| all | it) & own.picked
            };
            let form = model.form(*form);
            let [only_written, only_read, both] =
                [Access::Out, Access::In, Access::InOut].map(|it| with_access(form, it));
            let read = sources(only_read | both) & inputs;
            let early = sources(inner.early) | if read == 0 { 0 } else { written };
            all.early |= early & outputs;
            all.distinct |=
                (sources(inner.distinct) | if early & !outputs == 0 { 0 } else { read }) & inputs;
            written |= sources(only_written | both);
            for &(output, input) in &inner.tied {
                let [output, input] = [output, input].map(|it| sources(1 << it));
                if output != input {
                    let is_plain = output & outputs != 0 && input & inputs != 0;
                    let pair = (output.trailing_zeros() as u8, input.trailing_zeros() as u8);
                    all.tied.insert(is_plain.then_some(pair).ok_or(own.form)?);
                }
            }
            for (at, argument) in arguments.iter().enumerate() {
                if argument.source == Passed::Operand && sources(1 << at) != 0 {
                    let class = model.class(form.operands[at].class);
                    let is_refused = |it: &Register| {
                        !class.holds(it.0.into()) || inner.excluded.contains(&(at as u8, *it))
                    };
                    let entries = model
                        .operand_class(alias, argument.value as u8)
                        .entries
                        .iter();
                    let refused = entries.map(|it| Register(it.value)).filter(is_refused);
                    all.excluded
                        .extend(refused.map(|it| (argument.value as u8, it)));
                }
            }
        }
        Ok(all)
    }
}
