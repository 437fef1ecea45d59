//! Checks each `where` that waited for a symbol, now that the layout has given symbols their
//! values.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Halt, Inputs, Node, Op, Program, evaluate_resolved};
use isagen_runtime::{Inst, Value, set_bits};

use crate::build::{Assembler, Expr, Layout, PendingCondition};
use crate::error::{Error, Errors, Result};
use crate::target::IsaExt;

impl Assembler<'_> {
    /// Fails if a symbol's value breaks a condition. Otherwise gives the errors for the conditions
    /// that only a linker could decide, which matter only if the fixups have no error of their own.
    pub(super) fn check_undecided(&self, layout: &Layout) -> Result<Errors> {
        let (tables, forms) = (self.isa.target().match_tables(), self.isa.forms());
        let (mut broken, mut unknown) = (Errors::default(), Errors::default());
        for waiting @ PendingCondition { inst, .. } in &self.undecided {
            let mut known = *inst;
            for operand in set_bits(inst.symbolic) {
                if let Some(number) = self.final_value(waiting, operand, layout) {
                    known.set(operand, Value::Number(number));
                }
            }
            // In raw output, the fixup's resolver checks each such word as it fills in the operand.
            let is_checked_later =
                self.base.is_some() && !self.packets.exist() && !forms.form(inst.form).is_alias();
            let row = &tables.rows[inst.form.index()];
            for &(condition, text) in row.conditions.of(tables.conditions) {
                let text = text.text(tables.text);
                let at = |message: String| Error::new(message).at(waiting.location);
                match self.decide(condition, waiting, &known) {
                    Some(false) if known.symbolic == 0 => broken.add(at(format!(
                        "a symbol here turns out to break the condition `{text}`; \
                         another form may fit if its value is known before this line"
                    )))?,
                    Some(true) => {}
                    None if is_checked_later => {}
                    _ => unknown.add(at(format!(
                        "only a linker will know the value of a symbol here, and it would not \
                         check the condition `{text}`; define the symbol in this file, or use \
                         another form"
                    )))?,
                }
            }
        }
        broken.finish().map(|()| unknown)
    }

    /// The number that a symbolic operand holds, unless that is left to the linker.
    fn final_value(
        &self,
        waiting: &PendingCondition,
        operand: usize,
        layout: &Layout,
    ) -> Option<i64> {
        let (inst, section) = (&waiting.inst, waiting.place.section);
        let expr = Expr::of(inst, operand);
        let field = self.isa.forms().field(inst.form, operand);
        let sum = self.evaluate(expr, Some(layout)).ok()?;
        if let Some(number) = self.operand_number(field.kind, expr, &sum) {
            return Some(number);
        }
        if field.kind == ClassKind::Relative {
            let replaceable = !self.isa.objects().relocations.is_empty();
            let target = self.near(&sum, section, replaceable, layout)?;
            let origin = self.address_in(section, layout.offset(waiting.place), layout);
            return (sum.modifier.is_none()).then(|| self.distance_for(field, origin, target));
        }
        let address = self.base.and_then(|_| self.absolute(&sum, layout).ok())?;
        self.apply_to_address(&sum, address)
    }

    /// Whether `condition` holds for `known`, if that is the same whatever a linker makes of the
    /// operands that are still symbolic. It sees through `&&`, `||` and comparisons with constants.
    fn decide(&self, condition: Program, waiting: &PendingCondition, known: &Inst) -> Option<bool> {
        let nodes = self.isa.forms().nodes;
        let inputs = Inputs::of(&self.cpus[waiting.cpu], known);
        match evaluate_resolved(nodes, condition, inputs, waiting.inst.symbolic) {
            Err(Halt::Unknown) => {}
            result => return Some(result.is_ok_and(|value| value != 0)),
        }
        let part = |node| self.decide(Program(node), waiting, known);
        match nodes[condition.0 as usize] {
            Node(Op::If, test, results) => {
                let Node(_, then, otherwise) = nodes[results as usize];
                match part(test) {
                    Some(holds) => part(if holds { then } else { otherwise }),
                    None => part(then).filter(|&holds| part(otherwise) == Some(holds)),
                }
            }
            // A comparison changes only at its constant, so three values stand for the whole range.
            Node(Op::Compare, operand, constant) => {
                let operand = usize::from(operand as u8);
                let [least, most] = self.linked_range(known, operand);
                let between = i64::from(constant as i32).max(least).min(most);
                let [low, middle, high] = [least, between, most].map(|value| {
                    let mut trial = *known;
                    trial.set(operand, Value::Number(value));
                    self.decide(condition, waiting, &trial)
                });
                low.filter(|_| low == middle && low == high)
            }
            _ => None,
        }
    }

    /// The least and the greatest value that a linker can give a symbolic operand.
    fn linked_range(&self, inst: &Inst, operand: usize) -> [i64; 2] {
        let field = self.isa.forms().field(inst.form, operand);
        let sum = self.evaluate(Expr::of(inst, operand), None);
        let is_address = field.kind != ClassKind::Relative
            && sum.is_ok_and(|it| it.minus.is_none() && it.modifier.is_none());
        match i64::try_from(self.isa.cpu().wrap_address(u64::MAX)) {
            Ok(highest) if is_address => [0, highest],
            _ => [i64::MIN, i64::MAX],
        }
    }
}
