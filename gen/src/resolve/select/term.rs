//! Resolves the trees of IR in a rule's body, which the other rules then select.

use super::body::{BodyBuilder, Wanted};
use super::ranges::Fault;
use super::value::{Value, ValueKind, misfit};
use crate::model::select::body::{IrTree, Operand, Step};
use crate::model::select::constants::Constants;
use crate::model::select::grammar::OperatorKind;
use crate::syntax::rules::{self, Call};

impl BodyBuilder<'_, '_> {
    /// Whether `call` is IR. `zext(v, n)` is not, since the operator takes one operand.
    pub fn is_operator(&self, call: &Call) -> bool {
        let grammar = &self.declarations.grammar;
        let mut family = grammar.family(&call.target.names[0].text).peekable();
        family.peek().is_some()
            && self.modifier(call).is_none()
            && (call.target.names.len() > 1
                || family.any(|it| grammar.operators[it].arguments() == call.arguments.len()))
    }

    /// Adds a step that selects `value` as a tree of IR, whose type is `ty` if that is known.
    pub fn select(&mut self, value: &rules::Value, ty: Option<usize>) -> Option<Value> {
        let (term, ty) = self.term(value, ty)?;
        self.body.steps.push(Step::Select(term));
        Some(self.take(ty))
    }

    /// The operators that have the name of `call` and as many arguments.
    pub fn operators_named(&mut self, call: &Call) -> Option<Vec<usize>> {
        let name = Vec::from_iter(call.target.names.iter().map(|it| vec![it.clone()]));
        let (declarations, count) = (self.declarations, call.arguments.len());
        declarations.operators_named(self.lowering, &name, count, call.place)
    }

    /// The operators that `call` could be, given what is known of its operands' types.
    fn operators(&mut self, call: &Call) -> Option<Vec<usize>> {
        let (grammar, mut choices) = (&self.declarations.grammar, self.operators_named(call)?);
        for (index, argument) in self.plain(call)?.into_iter().enumerate() {
            let types = match argument {
                rules::Value::Call(inner) if self.is_operator(inner) => {
                    let inner = self.operators(inner)?.into_iter();
                    inner.map(|it| grammar.operators[it].result).collect()
                }
                rules::Value::Expr(it) => {
                    Vec::from_iter(it.name().and_then(|it| self.find(it)?.ty))
                }
                _ => Vec::new(),
            };
            let [first, ..] = types[..] else { continue };
            let wanted = |operator: usize| grammar.operators[operator].operands.get(index);
            choices.retain(|&it| wanted(it).is_none_or(|ty| types.contains(ty)));
            if choices.is_empty() {
                let (name, ty) = (call.target.text(), &grammar.types[first].name);
                let message = format!("`{name}` does not take `{ty}` here");
                return self
                    .lowering
                    .refuse(argument.place(), message, "convert it first");
            }
        }
        Some(choices)
    }

    /// `value` as a tree of IR, and its type, which is `wanted` if that is given.
    pub fn term(&mut self, value: &rules::Value, wanted: Option<usize>) -> Option<(IrTree, usize)> {
        let (grammar, place) = (&self.declarations.grammar, value.place());
        let call = match value {
            rules::Value::Call(call) if self.is_operator(call) => call,
            _ => return Some((self.leaf(value, wanted?)?, wanted?)),
        };
        let mut choices = self.operators(call)?;
        let is_wanted = |it: &usize| Some(grammar.operators[*it].result) == wanted;
        if choices.iter().any(is_wanted) {
            choices.retain(is_wanted);
        }
        let (index, operator) = (choices[0], &grammar.operators[choices[0]]);
        if choices.len() > 1 {
            let hint = format!("say which, as in `{}`", operator.name);
            let message = format!("`{}` could have several types here", call.target.text());
            return self.lowering.refuse(place, message, hint);
        } else if !grammar.holds(index) {
            return None;
        }
        let term = if operator.kind == OperatorKind::Inner {
            let typed = call.arguments.iter().zip(&operator.operands);
            let operands = typed.map(|((_, it), &ty)| Some(self.term(it, Some(ty))?.0));
            IrTree::Operator(index, operands.collect::<Option<_>>()?)
        } else {
            self.leaf(&call.arguments[0].1, operator.result)?
        };
        if let IrTree::Held(..) = term {
            return self
                .lowering
                .refuse(place, "`const` takes a number", "leave it out");
        }
        Some((term, operator.result))
    }

    /// `value`, which is not IR, as a leaf of the type `ty`.
    pub fn leaf(&mut self, value: &rules::Value, ty: usize) -> Option<IrTree> {
        let (grammar, place) = (&self.declarations.grammar, value.place());
        let (value, own) = (self.value(value, Wanted::of_type(ty))?, &grammar.types[ty]);
        let (&ValueKind::Number(operand, ref numbers), Some(range @ (low, high))) =
            (&value.kind, own.constants)
        else {
            let (values, fields) = (value.spread(), &grammar.nonterminals[ty].fields);
            return Some(IrTree::Held(
                ty,
                self.fill(&values, fields, &own.name, place)?,
            ));
        };
        let set = numbers.set.as_ref().map(|set| set.of_type(range));
        let set = set.unwrap_or(Constants::range(low, high));
        // A number that is written out may be the unsigned reading of the type's bits.
        if let (Operand::Number(_), Some(number)) = (operand, set.nth(0)) {
            return Some(IrTree::Constant(ty, set, Operand::Number(number)));
        }
        let verdict = self.ranges().find(Fault::Outside(numbers.clone(), range));
        if let Some(message) = misfit(verdict, &own.name) {
            let hint =
                format!("its constants are {low} to {high}; `sext(v, n)` gives the signed reading");
            return self.lowering.refuse(place, message, hint);
        }
        Some(IrTree::Constant(ty, set, operand))
    }
}
