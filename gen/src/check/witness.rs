//! Writes out the line that an answer of the solver stands for.

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::ClassKind;

use super::lines::{Lines, Source};
use crate::model::logic::{Assignment, Bit, Undecided};
use crate::model::{Class, Form, Part, tokens};

impl Lines<'_, '_> {
    /// The plainest line of `source` that `condition` holds for, and the inputs that pick it.
    pub fn example(
        &mut self,
        source: Source,
        condition: Bit,
    ) -> Result<Option<(String, Assignment)>, Undecided> {
        let mut order = self.formulas.features().to_vec();
        for (at, step) in self.steps(source).into_iter().enumerate() {
            let slot = self.slot(at);
            order.extend([slot.present, slot.symbolic, slot.marked, slot.fractional]);
            if step.operand().is_some() {
                let words = [&slot.choice, &slot.number, &slot.float];
                order.extend(words.into_iter().flat_map(|word| word.iter().rev()));
            }
        }
        let form = self.formulas.model.form(source.0);
        let template = form.templates().nth(source.1).unwrap_or_default();
        let found = self.formulas.circuit.least(condition, &order)?;
        Ok(found.map(|it| {
            (
                self.spell(form, template, &mut 0, &it).trim().to_owned(),
                it,
            )
        }))
    }

    /// The text that `found` gives `parts`, whose first step is `at`. Moves `at` past their last.
    fn spell(&mut self, form: &Form, parts: &[Part], at: &mut usize, found: &Assignment) -> String {
        let mut line = String::new();
        for part in parts {
            match part {
                Part::Text(text) => {
                    line += text;
                    *at += tokens::split(&self.formulas.model.settings.bytes, text).count();
                }
                Part::Operand(index) | Part::Tie(index) => {
                    line += &self.operand(form.operands[usize::from(*index)].class, *at, found);
                    *at += 1;
                }
                Part::Optional { parts, .. } => {
                    let present = self.slot(*at).present;
                    *at += 1;
                    let text = self.spell(form, parts, at, found);
                    if self.formulas.circuit.value(found, &[present]) == 1 {
                        line += &text;
                    }
                }
            }
        }
        line
    }

    /// The text that `found` gives the operand of this class at `step`.
    fn operand(&mut self, class: ClassId, step: usize, found: &Assignment) -> String {
        let (set, class) = (self.sets.class(class), self.formulas.model.class(class));
        let (slot, choice) = (self.slot(step), self.choice(step, set));
        let mut value = |word: &[Bit]| self.formulas.circuit.value(found, word) as u64;
        let choice = self.sets.sets[set].choices.get(value(&choice) as usize);
        if let Some(name) = choice.filter(|it| !it.is_number() && !it.is_members()) {
            return name.text.to_owned();
        }
        if let Some(members) = class.members {
            let (set, members) = (value(&slot.number), self.formulas.model.class(members));
            let entries = members.entries.chunk_by(|a, b| a.code == b.code);
            let own = entries.filter(|it| set >> it[0].code & 1 == 1);
            return Vec::from_iter(own.map(|it| it[0].text.as_str())).join(&class.joint);
        }
        let mark = class.mark.repeat(value(&[slot.marked]) as usize);
        match (class.kind, value(&slot.float)) {
            _ if value(&[slot.symbolic]) == 1 => format!("{mark}symbol"),
            (ClassKind::Float, bits @ 1..) => format!("{mark}{:?}", float(class, bits)),
            _ => format!("{mark}{}", value(&slot.number) as i64),
        }
    }
}

/// The number that `bits` are in the float format of `class`.
fn float(class: &Class, bits: u64) -> f64 {
    let top = (1 << class.exponent) - 1;
    let exponent = (bits >> class.fraction) as i32 & top;
    let fraction = (bits & ((1 << class.fraction) - 1)) as f64 / f64::from(class.fraction).exp2();
    let magnitude = match exponent {
        _ if exponent == top => f64::INFINITY * f64::from(fraction == 0.0),
        0 => fraction * f64::from(1 - top / 2).exp2(),
        _ => (1.0 + fraction) * f64::from(exponent - top / 2).exp2(),
    };
    match bits >> (class.float_width() - 1) {
        0 => magnitude,
        _ => -magnitude,
    }
}
