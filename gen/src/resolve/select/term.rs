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

    pub fn select(&mut self, value: &rules::Value, ty: Option<usize>) -> Option<Value> {
        let (term, ty) = self.term(value, ty)?;
        self.body.steps.push(Step::Select(term));
        Some(self.take(ty))
    }

    /// The operators that `call` could be, given what is known of its operands' types.
    fn operators(&mut self, call: &Call) -> Option<Vec<usize>> {
        let (grammar, name) = (
            &self.declarations.grammar,
            call.target.names.iter().map(|it| vec![it.clone()]),
        );
        let mut choices = self.declarations.operators_named(
            self.lowering,
            &name.collect(),
            call.arguments.len(),
            call.place,
        )?;
        for (index, argument) in self.plain(call)?.into_iter().enumerate() {
            let types: Vec<usize> = match argument {
                rules::Value::Call(inner) if self.is_operator(inner) => self
                    .operators(inner)?
                    .iter()
                    .map(|&it| grammar.operators[it].result)
                    .collect(),
                rules::Value::Expr(expr) => expr
                    .name()
                    .and_then(|name| self.find(name)?.ty)
                    .into_iter()
                    .collect(),
                _ => Vec::new(),
            };
            let takes = |&it: &usize| {
                grammar.operators[it]
                    .operands
                    .get(index)
                    .is_none_or(|ty| types.contains(ty))
            };
            if let [ty, ..] = types[..] {
                choices.retain(takes);
                if choices.is_empty() {
                    let message = format!(
                        "`{}` does not take `{}` here",
                        call.target.text(),
                        grammar.types[ty].name
                    );
                    return self
                        .lowering
                        .refuse(argument.place(), message, "convert it first");
                }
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
        if choices.len() > 1
            && choices
                .iter()
                .any(|&it| Some(grammar.operators[it].result) == wanted)
        {
            choices.retain(|&it| Some(grammar.operators[it].result) == wanted);
        }
        let (index, operator) = (choices[0], &grammar.operators[choices[0]]);
        if choices.len() > 1 {
            let hint = format!("say which, as in `{}`", operator.name);
            return self.lowering.refuse(
                place,
                format!("`{}` could have several types here", call.target.text()),
                hint,
            );
        } else if !grammar.holds(index) {
            return None;
        }
        let arguments = call.arguments.iter().map(|(_, argument)| argument);
        let term = match operator.kind {
            OperatorKind::Inner => {
                let operands = arguments
                    .zip(&operator.operands)
                    .map(|(it, &ty)| Some(self.term(it, Some(ty))?.0));
                IrTree::Operator(index, operands.collect::<Option<_>>()?)
            }
            _ => match self.leaf(&call.arguments[0].1, operator.result)? {
                constant @ IrTree::Constant(..) => constant,
                _ => {
                    return self
                        .lowering
                        .refuse(place, "`const` takes a number", "leave it out");
                }
            },
        };
        Some((term, operator.result))
    }

    /// A value that is not IR as a leaf of the type `ty`.
    pub fn leaf(&mut self, value: &rules::Value, ty: usize) -> Option<IrTree> {
        let (grammar, place) = (&self.declarations.grammar, value.place());
        let (value, name) = (
            self.value(
                value,
                Wanted {
                    ty: Some(ty),
                    class: None,
                },
            )?,
            &grammar.types[ty].name,
        );
        let (ValueKind::Number(operand, numbers), Some(range)) =
            (&value.kind, grammar.types[ty].constants)
        else {
            return Some(IrTree::Held(
                ty,
                self.fill(
                    &value.spread(),
                    &grammar.nonterminals[ty].fields,
                    name,
                    place,
                )?,
            ));
        };
        let all = Constants::range(range.0, range.1);
        if let (Operand::Number(_), Some(number)) = (
            operand,
            numbers
                .set
                .as_ref()
                .and_then(|it| it.of_type(range).iter().next()),
        ) {
            return Some(IrTree::Constant(
                ty,
                Constants::listed([number]),
                Operand::Number(number),
            ));
        } else if let Some(message) = misfit(
            self.ranges().find(Fault::Outside(numbers.clone(), range)),
            name,
        ) {
            let hint = format!(
                "its constants are {} to {}; `sext(v, n)` gives the signed reading",
                range.0, range.1
            );
            return self.lowering.refuse(place, message, hint);
        }
        Some(IrTree::Constant(
            ty,
            numbers.set.as_ref().map_or(all, |set| set.of_type(range)),
            *operand,
        ))
    }
}
