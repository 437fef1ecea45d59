//! Seeded instances of forms, for examples and tests. Values lean to the edges of their ranges and
//! to the constants that conditions name, since that is where forms differ.

use isagen_runtime::tables::form::{FormTables, Role};
use isagen_runtime::{Cpu, EncodeError, FeatureSet, FormId, Inst, Target, set_bits};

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
        let (model, favourites) = (self.model, &mut self.favourites);
        favourites.clear();
        for form in forms.iter().map(|&form| model.form(form)) {
            let classes = form.operands.iter().map(|it| model.class(it.class));
            let conditions = classes.map(|it| it.constraint).chain([form.constraint]);
            let conditions = conditions.filter(|&it| it != ExprId::TRUE);
            for it in conditions.flat_map(|it| model.expressions.reads(it).constants) {
                favourites.extend([it, it, it.wrapping_sub(1), it.wrapping_add(1)]);
            }
            let fixed = form.operands.iter().filter(|it| it.fixed);
            favourites.extend(fixed.filter_map(|it| it.default));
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
        let (forms, form, mut inst) = (self.forms, self.model.form(id), self.forms.blank(id));
        let mut again = ((1u64 << form.operands.len()) - 1) as u32;
        for _ in 0..200 {
            for index in set_bits(again) {
                inst.values[index] = self.value(cpu, &form.operands[index], &inst.values[..index]);
            }
            for (index, operand) in form.operands.iter().enumerate() {
                let Some(source) = operand.follows.map(usize::from) else {
                    continue;
                };
                let code = forms.code(cpu, forms.field(id, source), inst.values[source], 0);
                let field = forms.field(id, index);
                let bits = forms.place(field, code.unwrap_or(0));
                let value = forms.read(cpu, field, bits, &Default::default());
                inst.values[index] = value.unwrap_or(-1);
            }
            let mut fields = forms.fields(id).zip(inst.values());
            let misfit = fields.position(|(it, &value)| forms.code(cpu, it, value, 0).is_err());
            let reads = |program| self.model.expressions.reads(program).operands;
            again = match (misfit, forms.check(cpu, &inst, u32::MAX)) {
                (Some(index), _) => 1 << form.operands[index].follows.map_or(index, usize::from),
                (_, Err(EncodeError::Operand(index, _))) => {
                    1 << index | reads(form.operands[usize::from(index)].span)
                }
                (_, Err(_)) => reads(form.constraint) & self.bits() as u32,
                (None, Ok(())) => {
                    let prefixed = form.extended.filter(|_| form.role == Role::Prefixed);
                    inst.marked = prefixed.map_or(0, |it| 1 << it);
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
            let index = [0, last].get(way).copied().unwrap_or(pick % (last + 1));
            return class.entries.get(index).map_or(0, |it| it.value.into());
        }
        let top = 1u64 << (class.width - 1);
        let one_bit = top >> (pick / 8 % usize::from(class.width));
        let edges = [0, 1, u64::MAX, top, top - 1, one_bit];
        let edge = edges[pick % edges.len()];
        let number = class.number(if way < 5 { edge } else { random } as i64);
        let decode = |(decode, _): (ExprId, _)| self.forms.compute(cpu, decode.program(), number);
        class.mapping.and_then(decode).unwrap_or(number)
    }
}

impl Description {
    /// CPUs that satisfy `terms`: the barest for each term, and the richest that is declared.
    pub fn cpus_for(&self, terms: &Terms) -> Vec<Cpu> {
        let declared = self.model.features.cpus.values().copied();
        let richest = declared
            .filter(|&it| terms.holds(it))
            .max_by_key(FeatureSet::len);
        let mut sets = Vec::from_iter(terms.0.iter().take(4).map(|term| term.on).chain(richest));
        sets.dedup();
        let cpus = sets.iter().map(|&it| self.feature_tables().cpu_with(it));
        cpus.filter(|cpu| terms.holds(cpu.features())).collect()
    }
}
