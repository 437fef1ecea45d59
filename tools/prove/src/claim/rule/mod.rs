//! The claim that a rule is right.
//!
//! Whenever the leaves stand for their values and the operators' assumptions hold, the result
//! stands for the tree's value; the loads, the effects and the flow are the tree's; and the
//! registers that meanings mention end as the tree leaves them.

mod body;

use isagen_gen::select::{Holder, Instance, Pattern};
use isagen_runtime::tables::select::Action;

use super::compare::Comparison;
use super::story::{Line, Story};
use super::{Failure, Query};
use crate::execute::{Machine, Obstacle, Outcome, Pin, Run, Symbol};
use crate::term::Term;

/// One of the cases into which a rule's claim falls.
#[derive(Clone, Default)]
pub struct Case {
    /// A choice of the allocator's, and the step that it is made for.
    pub pin: Option<(usize, Pin)>,
    /// The value of each named constant, by its position among the leaves. With none, each is any.
    pub constants: Vec<i64>,
}

/// What a rule comes to.
pub enum Stated {
    /// A query, and the other choices of the allocator's that need one.
    Query(Box<Query>, Vec<(usize, Pin)>),
    /// The rule calls a library function.
    Library,
}

/// What a slot of a body holds.
#[derive(Clone)]
enum Slot {
    Registers(Term),
    Number(Term),
    Symbol(Symbol),
}

/// A rule's body as it runs.
struct Code<'a, 'm> {
    machine: &'a Machine<'m>,
    run: Run,
    slots: Vec<Slot>,
    /// The slots that an instruction has written, each with the contents of the units that it lies in.
    wholes: Vec<(usize, Term)>,
    story: Story,
    failures: Vec<Failure>,
    pins: Vec<(usize, Pin)>,
}

/// States the claim about `instance` in one `case`.
pub fn state(machine: Machine, instance: &Instance, case: &Case) -> Result<Stated, Obstacle> {
    let (body, pattern) = (&instance.body, &instance.patterns[0]);
    if body.count(Action::Call) > 0 {
        return Ok(Stated::Library);
    }
    let mut code = Code {
        machine: &machine,
        run: machine.run(),
        slots: Vec::new(),
        wholes: Vec::new(),
        story: Story::default(),
        failures: Vec::new(),
        pins: Vec::new(),
    };
    machine.assume(machine.is_ready(&code.run));
    let names = &machine.model.rules.rules[instance.rule].leaves;
    let leaves = pattern.leaves().into_iter().zip(names).enumerate();
    let leaves = Vec::from_iter(leaves.map(|(index, ((leaf, _), name))| {
        code.leaf(leaf, name, case.constants.get(index).copied())
    }));
    code.body(body, case.pin);

    let mut tree = machine.run();
    let (value, outcome) = code.tree(pattern, &leaves, &mut tree);
    if code.run.calls && !tree.calls && body.count(Action::Symbol) > 0 {
        return Ok(Stated::Library);
    }
    let fields = code.fields(&body.results, instance.result);
    let mut comparison = Comparison::new(&machine, &tree, &code.run);
    if !fields.is_empty() {
        let (is_right, detail) = code.result(instance.result, &fields, value, outcome);
        let is_wrong = machine.terms.and(tree.path, machine.terms.not(is_right));
        comparison.add(is_wrong, "it gives another value", || detail);
    }
    let observed = machine.model.rules.meanings.observed.iter();
    comparison.registers(observed.flat_map(|&it| machine.model.units(it)));
    let detail = || Line::new("expected `rounding` and `assumes` of `proofs` to be as they were");
    comparison.add(code.unsettles(&tree), UNSETTLES, detail);

    code.failures.extend(comparison.failures);
    let (failures, story, pins) = (code.failures, code.story, code.pins);
    Ok(Stated::Query(
        Query::new(machine, failures, story)?.into(),
        pins,
    ))
}

const UNSETTLES: &str = "it changes state that other rules rely on";

impl Code<'_, '_> {
    /// Fills the slots of `leaf`, and gives its value. `number` is that of a constant, if known.
    fn leaf(&mut self, leaf: &Pattern, name: &str, number: Option<i64>) -> Term {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let (rules, line) = (&machine.model.rules, Line::new(name));
        let &Pattern::Nonterminal { nonterminal, .. } = leaf else {
            let (number, value) = self.constant(leaf, number);
            self.slots.push(Slot::Number(number));
            self.story.inputs.push(line.value(" = ", number));
            return value;
        };
        let own = &rules.grammar.nonterminals[nonterminal];
        let value = machine.any_value(own.ty);
        let fields = self.take(nonterminal, value);
        let mut line = line.value(" = ", value);
        if rules.meanings.nonterminals[nonterminal].is_some() {
            let is_plain = matches!(fields[..], [only] if terms.width(only) == terms.width(value));
            if !is_plain || rules.grammar.types[own.ty].home() != nonterminal {
                line = self.with_fields(line.text(" as "), nonterminal, &fields);
            }
        }
        self.story.inputs.push(line);
        value
    }

    /// The number that the constant `pattern` matches, and its value as one of its type.
    fn constant(&self, pattern: &Pattern, number: Option<i64>) -> (Term, Term) {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let Pattern::Constant { ty, set, .. } = pattern else {
            unreachable!("a leaf is a nonterminal or a constant");
        };
        let number = number.map_or_else(|| machine.any_member(set), |it| terms.integer(it, 64));
        let width = machine.model.rules.meanings.widths[*ty];
        (number, terms.resize(number, width, true))
    }

    /// Fills the next slots with any fields of `nonterminal` that stand for `value`.
    fn take(&mut self, nonterminal: usize, value: Term) -> Vec<Term> {
        let (machine, fields) = (self.machine, self.machine.any_fields(nonterminal));
        machine.assume(machine.stands_for(nonterminal, &fields, value));
        let holders = &machine.model.rules.grammar.nonterminals[nonterminal].fields;
        self.slots.extend(
            holders
                .iter()
                .zip(&fields)
                .map(|(holder, &field)| match holder.1 {
                    Holder::Registers(_) => Slot::Registers(field),
                    Holder::Number(_) => Slot::Number(field),
                    Holder::Symbol => Slot::Symbol(Symbol::at(field)),
                }),
        );
        fields
    }

    /// `line`, then `fields` with the names that they have in `nonterminal`.
    fn with_fields(&self, line: Line, nonterminal: usize, fields: &[Term]) -> Line {
        let names = &self.machine.model.rules.grammar.nonterminals[nonterminal].fields;
        if let &[only] = fields {
            return line.value("", only);
        }
        let named = names.iter().zip(fields);
        let named = named.map(|((name, _), &field)| Line::new(name).value(": ", field));
        line.text("(").list(named).text(")")
    }

    /// Runs the meaning of `pattern` on `tree`. Gives its value, and what its root operator did.
    fn tree(&self, pattern: &Pattern, leaves: &[Term], tree: &mut Run) -> (Term, Option<Outcome>) {
        match *pattern {
            Pattern::Nonterminal { leaf, .. }
            | Pattern::Constant {
                leaf: Some(leaf), ..
            } => (leaves[leaf], None),
            Pattern::Constant { .. } => (self.constant(pattern, None).1, None),
            Pattern::Operator {
                operator,
                ref operands,
            } => {
                let operands =
                    Vec::from_iter(operands.iter().map(|it| self.tree(it, leaves, tree).0));
                let outcome = self.machine.operate(tree, operator, &operands, self.run.pc);
                self.machine.assume(outcome.assumed);
                (outcome.value, Some(outcome))
            }
        }
    }

    /// The condition that `fields` of `nonterminal` stand for `value`, or for another result that
    /// `outcome` allows; and what to say if they do not.
    fn result(
        &self,
        nonterminal: usize,
        fields: &[Term],
        value: Term,
        outcome: Option<Outcome>,
    ) -> (Term, Line) {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let mut is_right = machine.stands_for_after(&self.run, nonterminal, fields, value);
        if let Some(outcome) = outcome.filter(Outcome::has_alternatives) {
            let other = machine.held(&self.run, nonterminal, fields);
            let is_held = machine.stands_for_after(&self.run, nonterminal, fields, other);
            is_right = terms.or(
                is_right,
                terms.and(is_held, machine.allows(&outcome, other)),
            );
        }
        let rules = &machine.model.rules;
        let mut line = Line::default().value("expected ", value);
        if rules.meanings.nonterminals[nonterminal].is_some() {
            line = line.text(format!(
                " as `{}`",
                rules.grammar.nonterminals[nonterminal].name
            ));
        }
        (
            is_right,
            self.with_fields(line.text(", got "), nonterminal, fields),
        )
    }

    /// The condition that the code so far has left the rounding mode, or what compiled code
    /// assumes, otherwise than `expected` does.
    fn unsettles(&self, expected: &Run) -> Term {
        let (machine, terms) = (self.machine, &self.machine.terms);
        let rounds_otherwise =
            terms.differs(machine.rounding(expected), machine.rounding(&self.run));
        let is_ready = terms.implies(machine.is_ready(expected), machine.is_ready(&self.run));
        terms.or(rounds_otherwise, terms.not(is_ready))
    }
}

impl Slot {
    fn value(&self) -> Term {
        match *self {
            Self::Registers(value) | Self::Number(value) => value,
            Self::Symbol(ref symbol) => symbol.address,
        }
    }
}
