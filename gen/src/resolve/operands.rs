//! Finishes a form's operands once all are known: their spans, defaults and what they follow from.

use indexmap::IndexSet;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ClassId, MAX_OPERANDS};

use super::Resolver;
use super::expression::Site;
use super::template::Expansion;
use crate::model::expression::{ExprId, Inputs};
use crate::model::{Class, Entry, Operand};
use crate::syntax::source::Place;

impl Resolver<'_> {
    /// Compiles the operands' spans and defaults, once their bits are known. Gives the condition
    /// that ties each operand to the one that it follows from.
    pub(super) fn finish_operands(
        &mut self,
        form: &mut Expansion<'_, '_>,
        is_alias: bool,
    ) -> Option<ExprId> {
        let mut ties = ExprId::TRUE;
        for (index, written) in form.written.iter().enumerate() {
            let mut operand = form.scope.operands[index].clone();
            let site = Site::new(&form.scope, written.frame);
            if let Some(span) = written.span {
                let (span, expressions) =
                    (self.compile(span, site)?.id, &mut self.model.expressions);
                let constant = expressions.constant(span);
                operand.span = constant.map_or(span, |it| expressions.number(it));
                if constant != Some(1) && self.model.has_low_registers(operand.class) {
                    let message = "the low bits of several registers do not make a span";
                    let hint = "name each, as in `{e: W = W(code(d) + 1)}`";
                    return self.refuse(operand.place, message, hint);
                }
            }
            let class = self.model.class(operand.class);
            if class.kind == ClassKind::Enum {
                operand.default = class.value_named("");
            }
            if let Some(expr) = written.default {
                let program = self.compile(expr, site.of(Some(operand.class)))?.id;
                if let Some(value) = self.model.expressions.constant(program) {
                    operand.default = Some(value);
                    operand.fixed = operand.bits.is_empty() && !(is_alias && written.optional);
                    self.check_value(operand.class, value, expr.place)?;
                } else {
                    self.follow(&mut operand, &form.scope.operands, program, expr.place)?;
                    let expressions = &mut self.model.expressions;
                    let own = expressions.operand(index);
                    let same = expressions.binary(Op::Equal, own, program);
                    ties = expressions.and(ties, same);
                }
            }
            if written.optional && operand.default.is_none() {
                let message = "an operand in an optional part needs a default";
                return self.refuse(operand.place, message, "write it as in `{p: P = PT}`");
            }
            form.scope.operands[index] = operand;
        }
        Some(ties)
    }

    /// Refuses a constant that a class of registers or names does not hold, or that is out of
    /// range.
    pub(super) fn check_value(&mut self, class: ClassId, value: i64, place: Place) -> Option<()> {
        let class = self.model.class(class);
        let (min, max) = class.range();
        let is_loose =
            class.mapping.is_some() || class.wraps || !class.mark.is_empty() || min > max;
        let hint = match class.is_named() {
            true if !class.holds(value) => format!("expected {}", class.called),
            false if !is_loose && !(min..=max).contains(&value) => format!("it has {min} to {max}"),
            _ => return Some(()),
        };
        let message = format!("`{}` does not have this value", class.name);
        self.refuse(place, message, hint)
    }

    /// Makes `operand` a second reading of the bits of the one operand that `program` reads.
    fn follow(
        &mut self,
        operand: &mut Operand,
        operands: &[Operand],
        program: ExprId,
        place: Place,
    ) -> Option<()> {
        let reads = self.model.expressions.reads(program).operands;
        let index = reads.trailing_zeros() as usize;
        let can_lead =
            |it: &&Operand| self.model.class(it.class).is_named() && it.follows.is_none();
        let source = operands.get(index).filter(can_lead);
        let class = self.model.class(operand.class);
        let is_plain = reads.is_power_of_two() && operand.bits.is_empty();
        let Some(source) = source.filter(|_| is_plain && class.is_named()) else {
            let what = "a constant, or a register that follows from one other register";
            return self.expected(place, what, "{e: R = R(code(u) + 1)}");
        };
        let from = &self.model.class(source.class).name;
        let name = format!("{}_from_{from}_{}", class.name, program.0);
        operand.class = match self.model.classes.get_index_of(&name) {
            Some(known) => ClassId(known as u16),
            None => {
                let base = class.clone();
                let entries = self.following_entries(source.class, &base, program, place)?;
                self.add_class(Class {
                    name,
                    entries: entries.into(),
                    base: Some(operand.class),
                    place: None,
                    ..base
                })
            }
        };
        (operand.bits, operand.follows) = (source.bits.clone(), Some(index as u8));
        operand.formula = Some(program);
        Some(())
    }

    /// For each entry of `source`, with its code, the entries of `class` that `program` makes of
    /// it. There can be several, for different features.
    fn following_entries(
        &mut self,
        source: ClassId,
        class: &Class,
        program: ExprId,
        place: Place,
    ) -> Option<Vec<Entry>> {
        let conditions: IndexSet<_> = class.entries.iter().map(|it| it.needs).collect();
        let mut entries = Vec::new();
        for entry in self.model.class(source).entries.clone().iter() {
            for &condition in &conditions {
                let both = self.model.features.both(entry.needs, condition);
                let Some(features) = both.0.first().map(|term| term.on) else {
                    continue;
                };
                let inputs = Inputs {
                    features: &features,
                    operands: &[entry.value.into(); MAX_OPERANDS],
                    symbolic: 0,
                };
                let value = self.model.expressions.evaluate(program, inputs);
                let is_it = |it: &&Entry| it.needs == condition && Ok(it.value.into()) == value;
                if let Some(found) = class.entries.iter().find(is_it) {
                    entries.push(Entry {
                        code: entry.code,
                        needs: self.model.features.intern(both, place, self.report)?,
                        ..found.clone()
                    });
                }
            }
        }
        Some(entries)
    }
}
