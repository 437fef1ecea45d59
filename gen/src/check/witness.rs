//! Writes out the line that an answer of the solver stands for.

use isagen_runtime::tables::form::ClassKind;

use super::lines::{Lines, Source, class_at};
use super::templates::{NUMBER, Step};
use crate::model::logic::{Assignment, Bit, Undecided, Word};
use crate::model::{Class, Form, Part, tokens};

impl Lines<'_, '_> {
    /// The plainest line of `source` that `condition` holds for, and the inputs that pick it.
    pub fn example(
        &mut self,
        source: Source,
        condition: Bit,
    ) -> Result<Option<(String, Assignment)>, Undecided> {
        let (steps, mut order) = (self.steps(source), self.formulas.features().to_vec());
        for (at, step) in steps.iter().enumerate() {
            let slot = self.slot(at);
            order.extend([slot.present, slot.symbolic, slot.marked, slot.fractional]);
            if let Step::Take(_, Some(_)) | Step::Again(..) = step {
                order.extend(
                    slot.choice
                        .iter()
                        .rev()
                        .chain(slot.number.iter().rev())
                        .chain(slot.float.iter().rev()),
                );
            }
        }
        let Some(found) = self.formulas.circuit.least(condition, &order)? else {
            return Ok(None);
        };
        let (form, mut line) = (self.formulas.model.form(source.0), String::new());
        self.spell(
            form,
            form.templates().nth(source.1).unwrap_or_default(),
            (&steps, &mut 0),
            &found,
            &mut line,
        );
        Ok(Some((line.trim().to_owned(), found)))
    }

    fn spell(
        &mut self,
        form: &Form,
        parts: &[Part],
        (steps, at): (&[Step], &mut usize),
        found: &Assignment,
        line: &mut String,
    ) {
        for part in parts {
            if let Part::Text(text) = part {
                *line += text;
                *at += tokens::split(&self.formulas.model.settings.bytes, text).count();
                continue;
            }
            let (slot, step) = (self.slot(*at), steps[*at]);
            let choice = step.set().map_or(Word::new(), |set| self.choice(*at, set));
            let class = class_at(self.formulas, form, step);
            let mut value = |word: &[Bit]| self.formulas.circuit.value(found, word);
            *at += 1;
            match (part, step, class) {
                (_, Step::Optional(len), _) if value(&[slot.present]) == 0 => *at += len,
                (Part::Optional { parts, .. }, ..) => {
                    self.spell(form, parts, (steps, at), found, line)
                }
                (_, Step::Take(set, _) | Step::Again(set, _), Some(class)) => {
                    match &self.sets.sets[set].choices[value(&choice) as usize] {
                        name if name.tokens != [NUMBER] => *line += name.text,
                        _ => {
                            *line += if value(&[slot.marked]) == 1 {
                                &class.mark
                            } else {
                                ""
                            };
                            match class.kind {
                                _ if value(&[slot.symbolic]) == 1 => *line += "symbol",
                                ClassKind::Float if value(&slot.float) != 0 => {
                                    *line +=
                                        &format!("{:?}", float(class, value(&slot.float) as u64))
                                }
                                _ => *line += &(value(&slot.number) as i64).to_string(),
                            }
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

/// The number that `bits` are in the float format of `class`.
fn float(class: &Class, bits: u64) -> f64 {
    let top = (1 << (class.width - class.fraction - 1)) - 1;
    let (exponent, fraction) = (
        (bits >> class.fraction) as i32 & top,
        (bits & ((1 << class.fraction) - 1)) as f64,
    );
    let magnitude = match exponent {
        _ if exponent == top => f64::INFINITY * f64::from(fraction == 0.0),
        _ => {
            (fraction / f64::from(class.fraction).exp2() + f64::from(exponent != 0))
                * f64::from(exponent.max(1) - top / 2).exp2()
        }
    };
    if bits >> (class.width - 1) == 1 {
        -magnitude
    } else {
        magnitude
    }
}
