//! Works out the meanings of operators, nonterminals and modifiers.

use isagen_gen::model::Class;
use isagen_gen::model::expression::ExprId;
use isagen_gen::select::{Definition, Holder, Local};
use isagen_runtime::ModifierId;

use super::expression::{Evaluation, Operand};
use super::{Machine, Run, Symbol};
use crate::decide::substitute::{Solved, solution};
use crate::term::{Function, Term};

/// An operator that has been run on some operands.
pub struct Outcome {
    /// The value that its meaning states.
    pub value: Term,
    /// The condition under which it has that meaning.
    pub assumed: Term,
    /// The state in which it ran, its operands, and the `allows` of its meaning.
    allows: Option<(Run, Vec<Term>, ExprId)>,
}

impl Outcome {
    /// Whether the operator may give other results than its value.
    pub fn has_alternatives(&self) -> bool {
        self.allows.is_some()
    }
}

impl Machine<'_> {
    /// The value of `id`, a meaning's expression, whose effects go to `run`. `named` has its
    /// `result` and `other`.
    fn meant(&self, run: &mut Run, id: ExprId, named: [Term; 2], operands: &[Term]) -> Term {
        let rounding = self.rounding(&self.run());
        self.evaluate(
            run,
            id,
            [&[rounding], &named[..], operands].concat(),
            run.pc,
        )
    }

    fn evaluate(&self, run: &mut Run, id: ExprId, locals: Vec<Term>, next_pc: Term) -> Term {
        const { assert!(Local::ROUNDING == 0 && Local::RESULT == 1 && Local::OPERANDS == 3) };
        let mut evaluation = Evaluation::new(self, &self.model.behaviours.expressions, run);
        (evaluation.locals, evaluation.addresses[1]) = (locals, next_pc);
        let value = evaluation.value(id);
        evaluation.finish();
        value
    }

    /// The mode in which the IR's float operators round after `run`.
    pub fn rounding(&self, run: &Run) -> Term {
        match self.model.rules.meanings.rounding {
            Some(id) => self.evaluate(&mut run.clone(), id, Vec::new(), run.pc),
            None => self.terms.constant(0, 64),
        }
    }

    /// The condition that the state after `run` is one in which compiled code may run.
    pub fn is_ready(&self, run: &Run) -> Term {
        let stated =
            self.model.rules.meanings.assumes.map(|id| {
                (self.terms).truth(self.evaluate(&mut run.clone(), id, Vec::new(), run.pc))
            });
        let rounds = self.is_rounding_mode(self.rounding(run));
        self.terms.and(rounds, stated.unwrap_or(Term::TRUE))
    }

    /// Runs the meaning of `operator` on `operands`, as code that ends at `next_pc`.
    pub fn operate(
        &self,
        run: &mut Run,
        operator: usize,
        operands: &[Term],
        next_pc: Term,
    ) -> Outcome {
        let rules = &self.model.rules;
        let own = &rules.grammar.operators[operator];
        match &rules.meanings.operators[operator] {
            Some(definition) => self.define(run, definition, operands, next_pc),
            None => {
                self.give_up(format!("the operator `{}` has no `meaning`", own.name));
                Outcome {
                    value: self.any_value(own.result),
                    assumed: Term::TRUE,
                    allows: None,
                }
            }
        }
    }

    fn define(
        &self,
        run: &mut Run,
        definition: &Definition,
        operands: &[Term],
        next_pc: Term,
    ) -> Outcome {
        let (before, rounding) = (run.clone(), self.rounding(&self.run()));
        let locals = [&[rounding; 3], operands].concat();
        let value = self.evaluate(run, definition.value, locals, next_pc);
        let assumed = definition.assumes.map_or(Term::TRUE, |id| {
            (self.terms).truth(self.meant(&mut before.clone(), id, [value; 2], operands))
        });
        let allows = definition.allows.map(|id| (before, operands.to_vec(), id));
        Outcome {
            value,
            assumed,
            allows,
        }
    }

    /// The condition that the operator of `outcome` may give `other`.
    pub fn allows(&self, outcome: &Outcome, other: Term) -> Term {
        let terms = &self.terms;
        let stated = outcome.allows.as_ref().map(|(run, operands, id)| {
            terms.truth(self.meant(&mut run.clone(), *id, [outcome.value, other], operands))
        });
        terms.any(
            stated
                .into_iter()
                .chain([terms.equal(other, outcome.value)]),
        )
    }

    /// A term that can be each result that the operator of `outcome` may give.
    pub fn any_allowed(&self, outcome: &Outcome) -> Term {
        if !outcome.has_alternatives() {
            return outcome.value;
        }
        let other = self.terms.variable(self.terms.width(outcome.value));
        (self.terms).choose(self.allows(outcome, other), other, outcome.value)
    }

    /// A term that can be each value of the type `ty`.
    pub fn any_value(&self, ty: usize) -> Term {
        let rules = &self.model.rules;
        match rules.meanings.widths[ty] {
            _ if rules.grammar.types[ty].name == "symbol" => self.any_address(),
            0 => Term::FALSE,
            width => self.terms.variable(width),
        }
    }

    /// A term for each field of `nonterminal`, which can be all that the field can hold.
    pub fn any_fields(&self, nonterminal: usize) -> Vec<Term> {
        let fields = &self.model.rules.grammar.nonterminals[nonterminal].fields;
        let field = |(_, holder): &(_, Holder)| match *holder {
            Holder::Registers(it) => self.terms.variable(self.model.bits_in(it)),
            Holder::Number(class) => self.any_of_class(self.model.class(class)),
            Holder::Symbol => self.any_address(),
        };
        fields.iter().map(field).collect()
    }

    /// The condition that `fields` stand for `value` at the start, as `nonterminal` says.
    pub fn stands_for(&self, nonterminal: usize, fields: &[Term], value: Term) -> Term {
        self.stands_for_after(&self.run(), nonterminal, fields, value)
    }

    /// [`Self::stands_for`], with the flags and other registers as `run` leaves them.
    pub fn stands_for_after(
        &self,
        run: &Run,
        nonterminal: usize,
        fields: &[Term],
        value: Term,
    ) -> Term {
        let (terms, rules) = (&self.terms, &self.model.rules);
        let own = &rules.grammar.nonterminals[nonterminal];
        let is_home = rules.grammar.types[own.ty].home() == nonterminal;
        let whole = terms.join(fields.iter().copied());
        match rules.meanings.nonterminals[nonterminal] {
            Some(id) => terms.truth({
                let registers = run.registers.clone();
                let mut run = Run {
                    registers,
                    ..self.run()
                };
                self.meant(&mut run, id, [value; 2], fields)
            }),
            None if fields.is_empty() => Term::TRUE,
            None if is_home && terms.width(whole) == terms.width(value) => {
                terms.equal(whole, value)
            }
            None => {
                let what = if is_home {
                    "the home of"
                } else {
                    "the nonterminal"
                };
                self.give_up(format!("{what} `{}` has no `where`", own.name));
                Term::TRUE
            }
        }
    }

    /// The value that `fields` stand for as `nonterminal` after `run`, if they stand for any.
    pub fn held(&self, run: &Run, nonterminal: usize, fields: &[Term]) -> Term {
        let (terms, own) = (
            &self.terms,
            &self.model.rules.grammar.nonterminals[nonterminal],
        );
        let value = terms.variable(self.model.rules.meanings.widths[own.ty].max(1));
        if terms.width(value) == 1 {
            return self.stands_for_after(run, nonterminal, fields, Term::TRUE);
        }
        let (relation, mut parts) = (
            self.stands_for_after(run, nonterminal, fields, value),
            Vec::new(),
        );
        let mut done = 0;
        while done < terms.width(value) {
            let is_next = |it: &Solved| {
                let width = terms.width(it.value);
                done + width <= terms.width(value)
                    && terms.extract(value, done, width) == terms.extract(it.input, it.low, width)
            };
            let Some(solved) = solution(terms, relation, &is_next) else {
                self.give_up(format!(
                    "the `where` of `{}` does not give its value",
                    own.name
                ));
                return value;
            };
            parts.push(solved.value);
            done += terms.width(solved.value);
        }
        terms.join(parts)
    }

    /// The address of the symbol called `name`, which meanings know as `query("name")`.
    pub fn symbol_named(&self, name: &str) -> Symbol {
        let (strings, names) = (&self.model.behaviours.strings, &self.model.rules.names);
        let own = || strings.len() + names.iter().take_while(|it| *it != name).count();
        let query = Function::Query(strings.get_index_of(name).unwrap_or_else(own) as u32);
        Symbol::at(self.wrapped(self.terms.apply(query, &[self.run().position], 64)))
    }

    /// The number that the linker makes of `symbol` for an operand of `class` in the instruction at
    /// `pc`. What the linker would refuse is assumed not to happen where `layout` holds.
    pub fn linked(&self, symbol: &Symbol, class: &Class, pc: Term, layout: Term) -> Term {
        let (terms, model) = (&self.terms, self.model);
        let number = symbol
            .modifiers
            .iter()
            .fold(symbol.address, |inner, &index| {
                if let Some(definition) = &model.rules.meanings.modifiers[index] {
                    let outcome =
                        self.define(&mut Run { pc, ..self.run() }, definition, &[inner], pc);
                    self.assume(terms.implies(layout, outcome.assumed));
                    return outcome.value;
                }
                let formula = model.modifiers[index].formula;
                let formula = formula.filter(|_| !self.needs_linker(ModifierId(index as u8)));
                let operands = vec![Operand::Number(inner)];
                let folded = formula.and_then(|it| self.compute(&model.expressions, it, operands));
                folded.map_or_else(|| self.without_meaning(index), |it| it.0)
            });
        // An address has no sign, and a prefix widens an operand for any symbol.
        if class.extension == isagen_runtime::tables::form::Extension::Never {
            let other = terms.extend(number, terms.constant(self.address_width.into(), 64), true);
            let is_taken = self.takes(class, number);
            let either = terms.or(is_taken, self.takes(class, other));
            self.assume(terms.implies(layout, either));
            return terms.choose(is_taken, number, other);
        }
        number
    }

    /// Whether the linker applies `modifier` to something else than the symbol's address.
    fn needs_linker(&self, modifier: ModifierId) -> bool {
        let bit = 2u64.unbounded_shl(modifier.index() as u32);
        let mut rows = self.model.objects.relocations.iter();
        rows.any(|it| it.modifiers & bit != 0 && (it.relative || it.paired || it.linker || it.tls))
    }

    fn without_meaning(&self, modifier: usize) -> Term {
        let name = self
            .model
            .modifiers
            .keys()
            .nth(modifier)
            .map_or("", |it| it);
        self.give_up(format!("the modifier `{name}` has no `meaning`"));
        self.terms.constant(0, 64)
    }
}
