//! The order in which equally cheap rules win.
//!
//! The order follows from what the rules match and emit, never from a name or from where a rule
//! stands. Two rules can look alike and differ only in the nonterminals or operators that they
//! name. Those are told apart by the rules that derive them, as the states of an automaton are when
//! it is minimised. Rules that are alike even then give the same code, whichever wins.

use std::cmp::Reverse;

use isagen_runtime::FormId;
use isagen_runtime::tables::select::{Action, Source};

use crate::model::expression::{Expr, ExprId, Expressions};
use crate::model::select::body::{IrTree, Operand, Step};
use crate::model::select::{Constants, Holder, Instance, Nonterminal, Pattern, ProfileRules};
use crate::model::{Model, Part};

/// Something that can be said of a rule without a name. A lesser one is preferred.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fact<'m> {
    /// A constant in a set that has so many members.
    Constant(u128, &'m Constants),
    /// A nonterminal that is not a home, with how many fields it has and how many of those are not
    /// registers.
    Nonterminal(usize, usize),
    Operator,
    Home,
    Number(i128),
    Template(&'m [Part]),
    Text(String),
}

/// How an instance looks, with no names: the size of its pattern, whether it is a fallback, and
/// then its pattern and its body piece by piece.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Outline<'m>(Reverse<usize>, bool, Vec<Fact<'m>>);

/// The instances of `plan`, best first, each with its outline.
pub(super) fn ordered<'m>(
    model: &'m Model,
    plan: &'m ProfileRules,
) -> (Vec<&'m Instance>, Vec<Outline<'m>>) {
    let grammar = &model.rules.grammar;
    let (outlines, named): (Vec<_>, Vec<_>) =
        (plan.instances.iter().map(|it| outline(model, plan, it))).unzip();
    let mut order = ranks(&outlines);
    loop {
        let mut derivers = vec![Vec::new(); grammar.nonterminals.len() + grammar.operators.len()];
        for (instance, &rank) in plan.instances.iter().zip(&order) {
            derivers[instance.result].push(rank);
            for pattern in &instance.patterns {
                if let Pattern::Operator { operator, .. } = pattern {
                    derivers[grammar.nonterminals.len() + operator].push(rank);
                }
            }
        }
        derivers.iter_mut().for_each(|ranks| ranks.sort_unstable());
        let symbols = ranks(&derivers);
        let key = |(rank, named): (_, &Vec<usize>)| {
            (rank, Vec::from_iter(named.iter().map(|&it| symbols[it])))
        };
        let finer = ranks(&Vec::from_iter(order.iter().zip(&named).map(key)));
        if finer == order {
            break;
        }
        order = finer;
    }
    let mut all = Vec::from_iter(order.into_iter().zip(plan.instances.iter().zip(outlines)));
    all.sort_by_key(|(rank, _)| *rank);
    all.into_iter().map(|(_, instance)| instance).unzip()
}

/// For each of `keys`, how many of them are less.
fn ranks<T: Ord>(keys: &[T]) -> Vec<usize> {
    let mut sorted = Vec::from_iter(keys);
    sorted.sort_unstable();
    Vec::from_iter(
        keys.iter()
            .map(|key| sorted.partition_point(|it| *it < key)),
    )
}

/// The outline of `instance`, and the nonterminals and operators that it names.
fn outline<'m>(
    model: &'m Model,
    plan: &'m ProfileRules,
    instance: &'m Instance,
) -> (Outline<'m>, Vec<usize>) {
    let mut walk = Walk {
        model,
        plan,
        facts: Vec::new(),
        named: Vec::new(),
    };
    let (pattern, body) = (&instance.patterns[0], &instance.body);
    pattern.walk(&mut Vec::new(), &mut |pattern, _| match *pattern {
        Pattern::Nonterminal { nonterminal, .. } => walk.nonterminal(nonterminal),
        Pattern::Constant { ty, ref set, .. } => walk.constant(ty, set),
        Pattern::Operator { operator, .. } => walk.operator(operator),
    });
    walk.nonterminal(instance.result);
    body.steps.iter().for_each(|step| walk.step(step));
    body.results.iter().for_each(|&result| walk.operand(result));
    walk.number(instance.cost.map_or(-1, i64::from));
    let is_fallback = model.rules.rules[instance.rule].is_fallback;
    let outline = Outline(Reverse(pattern.size()), is_fallback, walk.facts);
    (outline, walk.named)
}

/// Gathers the facts of one instance.
struct Walk<'m> {
    model: &'m Model,
    plan: &'m ProfileRules,
    facts: Vec<Fact<'m>>,
    /// The nonterminals that are named so far, and the operators, which are numbered after them.
    named: Vec<usize>,
}

impl<'m> Walk<'m> {
    fn number(&mut self, number: impl Into<i128>) {
        self.facts.push(Fact::Number(number.into()));
    }

    fn nonterminal(&mut self, nonterminal: usize) {
        let grammar = &self.model.rules.grammar;
        let Nonterminal { ty, fields, .. } = &grammar.nonterminals[nonterminal];
        let numbers = fields
            .iter()
            .filter(|it| !matches!(it.1, Holder::Registers(_)));
        self.named.push(nonterminal);
        self.facts
            .push(match grammar.types[*ty].home() == nonterminal {
                true => Fact::Home,
                false => Fact::Nonterminal(fields.len(), numbers.count()),
            });
    }

    fn operator(&mut self, operator: usize) {
        self.named
            .push(self.model.rules.grammar.nonterminals.len() + operator);
        self.facts.push(Fact::Operator);
    }

    fn constant(&mut self, ty: usize, set: &'m Constants) {
        self.named.push(ty);
        self.facts.push(Fact::Constant(set.count(), set));
    }

    fn operand(&mut self, operand: Operand) {
        let argument = operand.argument();
        self.number(argument.source == Source::Slot);
        self.number(argument.value);
    }

    fn tree(&mut self, tree: &'m IrTree) {
        match *tree {
            IrTree::Held(ty, ref fields) => {
                self.nonterminal(ty);
                fields.iter().for_each(|&field| self.operand(field));
            }
            IrTree::Constant(ty, ref set, operand) => {
                self.constant(ty, set);
                self.operand(operand);
            }
            IrTree::Operator(operator, ref operands) => {
                self.operator(operator);
                operands.iter().for_each(|operand| self.tree(operand));
            }
        }
    }

    fn step(&mut self, step: &'m Step) {
        let (action, number, arguments) = match *step {
            Step::Run(action, number, ref arguments) => (action, number, arguments),
            Step::Select(ref tree) => return self.tree(tree),
        };
        let model = self.model;
        self.number(action as u8);
        match action {
            Action::Emit => self.form(FormId(number as u16)),
            Action::Compute => self.expression(ExprId(number)),
            Action::Symbol | Action::Call => {
                let name = &model.rules.names[number as usize];
                self.facts.push(Fact::Text(name.clone()));
            }
            Action::Modify => {
                let modifier = &model.modifiers[number as usize];
                let text = format!("{} {}", modifier.before, modifier.after);
                self.facts.push(Fact::Text(text));
            }
            Action::Part => self.number(number),
            Action::Join | Action::View => {
                self.number(model.class(arguments[0].class.class).entries.len() as u32)
            }
        }
        for argument in arguments {
            self.number(argument.source as u8);
            self.number(argument.value);
        }
    }

    /// A form is its template, its fixed bits and the ranges of its operands.
    fn form(&mut self, id: FormId) {
        let form = self.model.form(id);
        self.facts.push(Fact::Template(&form.syntax));
        self.number(form.encoding.map_or(0, |it| it.value as i128));
        for operand in &form.operands {
            let (least, greatest) = self.model.class(operand.class).range();
            self.number(least);
            self.number(greatest);
        }
    }

    /// An expression is its operations in a pool of its own, whose positions no other rule affects.
    fn expression(&mut self, id: ExprId) {
        let mut own = Expressions::default();
        own.import(&self.model.rules.expressions, id);
        for id in own.ids() {
            match own[id] {
                Expr::Feature(bit) => self.number(self.plan.features.contains(bit as usize)),
                ref other => self
                    .facts
                    .push(Fact::Text(format!("{other:?} {}", own.width(id)))),
            }
        }
    }
}
