//! Seeded instances of forms, for examples and tests. Values lean to the edges of their ranges and
//! to the constants that conditions name, since that is where forms differ.

use isagen_runtime::InstError;
use isagen_runtime::tables::form::{FormTables, Role};
use isagen_runtime::{Cpu, FormId, Inst, Target, set_bits};

use crate::model::expression::ExprId;
use crate::model::features::Terms;
use crate::model::{Model, Operand};
use crate::plan::Description;

/// Makes instances of forms.
pub struct Sampler<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    random: fastrand::Rng,
    /// Values to try often.
    favourites: Vec<i64>,
}

impl<'a> Sampler<'a> {
    /// A sampler whose choices follow from `seed`.
    pub fn new(description: &'a Description, seed: u64) -> Self {
        Self {
            model: &description.model,
            forms: description.form_tables(),
            random: fastrand::Rng::with_seed(seed),
            favourites: Vec::new(),
        }
    }

    /// Leans, from now on, to the values that the conditions and fixed operands of `forms` name.
    pub fn favour(&mut self, forms: &[FormId]) {
        self.favourites.clear();
        for form in forms.iter().map(|&form| self.model.form(form)) {
            let classes = form
                .operands
                .iter()
                .map(|operand| self.model.class(operand.class).constraint);
            for condition in classes
                .chain([form.constraint])
                .filter(|&it| it != ExprId::TRUE)
            {
                let constants = self
                    .model
                    .expressions
                    .reads(condition)
                    .constants
                    .into_iter();
                self.favourites.extend(
                    constants.flat_map(|it| [it, it, it.wrapping_sub(1), it.wrapping_add(1)]),
                );
            }
            self.favourites.extend(
                form.operands
                    .iter()
                    .filter(|it| it.fixed)
                    .filter_map(|it| it.default),
            );
        }
    }

    /// The next 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.random.u64(..)
    }

    fn below(&mut self, count: usize) -> usize {
        (self.bits() % count.max(1) as u64) as usize
    }

    /// An instance of `id` that needs a prefix only if the form always does, unless none was found.
    pub fn inst(&mut self, cpu: &Cpu, id: FormId) -> Option<Inst> {
        let (form, mut inst) = (self.model.form(id), self.forms.blank(id));
        let mut again = ((1u64 << form.operands.len()) - 1) as u32;
        for _ in 0..200 {
            for index in set_bits(again) {
                inst.values[index] = self.value(cpu, &form.operands[index], &inst.values[..index]);
            }
            for (index, operand) in form.operands.iter().enumerate() {
                let Some(source) = operand.follows.map(usize::from) else {
                    continue;
                };
                let code =
                    self.forms
                        .code(cpu, self.forms.field(id, source), inst.values[source], 0);
                let field = self.forms.field(id, index);
                let bits = self.forms.place(field, code.unwrap_or(0));
                inst.values[index] = self
                    .forms
                    .read(cpu, field, bits, &Default::default())
                    .unwrap_or(-1);
            }
            let mut fields = self.forms.fields(id).zip(inst.values());
            let misfit =
                fields.position(|(field, &value)| self.forms.code(cpu, field, value, 0).is_err());
            let reads = |program| self.model.expressions.reads(program).operands;
            again = match (misfit, self.forms.check(cpu, &inst, u32::MAX)) {
                (Some(index), _) => 1 << form.operands[index].follows.map_or(index, usize::from),
                (_, Err(InstError::Operand(index, _))) => {
                    1 << index | reads(form.operands[usize::from(index)].span)
                }
                (_, Err(_)) => reads(form.constraint) & self.bits() as u32,
                (None, Ok(())) => {
                    inst.marked = form
                        .extended
                        .filter(|_| form.role == Role::Prefixed)
                        .map_or(0, |it| 1 << it);
                    return Some(inst);
                }
            };
        }
        None
    }

    fn value(&mut self, cpu: &Cpu, operand: &Operand, before: &[i64]) -> i64 {
        let (class, random) = (self.model.class(operand.class), self.bits());
        let (way, pick) = (self.below(8), (random >> 8) as usize);
        match (way, operand.default) {
            (_, Some(value)) if operand.fixed || way < 2 => return value,
            (2, _) if !self.favourites.is_empty() => {
                let favourite = self.favourites[pick % self.favourites.len()];
                // A class that wraps would take it, but decode it as its other reading.
                let (min, max) = class.range();
                if !class.wraps && class.mark.is_empty() || (min..=max).contains(&favourite) {
                    return favourite;
                }
            }
            (3, _) if !before.is_empty() && class.holds(before[pick % before.len()]) => {
                return before[pick % before.len()];
            }
            _ => {}
        }
        if class.is_named() {
            let last = class.entries.len().saturating_sub(1);
            let entry = class
                .entries
                .get([0, last].get(way).copied().unwrap_or(pick % (last + 1)));
            return entry.map_or(0, |entry| entry.value.into());
        }
        let top = 1u64 << (class.width - 1);
        let edges = [
            0,
            1,
            u64::MAX,
            top,
            top - 1,
            top >> (pick / 8 % usize::from(class.width)),
        ];
        let field = if way < 5 {
            edges[pick % edges.len()]
        } else {
            random
        };
        let number = class.number(field as i64);
        class
            .mapping
            .and_then(|(decode, _)| self.forms.compute(cpu, decode.program(), number))
            .unwrap_or(number)
    }
}

impl Description {
    /// CPUs that satisfy `terms`: the barest for each term, and the richest that is declared.
    pub fn cpus_for(&self, terms: &Terms) -> Vec<Cpu> {
        let declared = self
            .model
            .features
            .cpus
            .values()
            .copied()
            .filter(|&it| terms.holds(it));
        let richest = declared.max_by_key(|features| features.iter().count());
        let mut sets = Vec::from_iter(terms.0.iter().take(4).map(|term| term.on).chain(richest));
        sets.dedup();
        let cpus = sets
            .into_iter()
            .map(|it| self.feature_tables().cpu_with(it));
        cpus.filter(|cpu| terms.holds(cpu.features())).collect()
    }
}
