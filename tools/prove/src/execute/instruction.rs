//! Runs one instruction, or the instructions that an alias means.

use isagen_gen::model::behaviour::Behaviour;
use isagen_gen::model::expression::ExprId;
use isagen_gen::model::{Form, Meaning};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::rewrite::{self, MAX_DEPTH, Source};
use isagen_runtime::{FormId, Register};

use super::expression::{Evaluation, Operand};
use super::{Machine, Obstacle, Run};
use crate::term::Term;

/// The most instructions and aliases that one claim may run.
const MAX_ISSUED: u32 = 10_000;

/// What an operand is given.
#[derive(Clone)]
pub enum Argument {
    Register(Register),
    Number(Term),
    Symbol(Symbol),
}

/// A symbol under some modifiers. What those give may depend on the instruction that takes it.
#[derive(Clone)]
pub struct Symbol {
    pub address: Term,
    /// The modifiers, innermost first.
    pub modifiers: Vec<usize>,
}

impl Symbol {
    pub fn at(address: Term) -> Self {
        let modifiers = Vec::new();
        Self { address, modifiers }
    }
}

/// An instruction with its arguments.
pub type Call = (FormId, Vec<Argument>);

/// Where in the expansion of an alias an instruction stands.
#[derive(Clone)]
struct Expansion {
    /// The aliases that are being expanded, outermost first.
    aliases: Vec<FormId>,
    /// The address of the first instruction.
    here: Term,
    /// The condition under which the assembler chooses this expansion.
    layout: Term,
    /// The values of `pc` and of `next_pc`, if an instruction with bits means this one.
    addresses: Option<[Term; 2]>,
}

/// `arguments`, as the assembler's expressions see them.
fn as_written(arguments: &[Argument]) -> Vec<Operand> {
    let operand = |argument: &Argument| match *argument {
        Argument::Register(register) => Operand::Register(register),
        Argument::Number(number) => Operand::Number(number),
        Argument::Symbol(_) => Operand::Symbol,
    };
    arguments.iter().map(operand).collect()
}

impl Expansion {
    fn at(run: &Run) -> Self {
        Self {
            aliases: Vec::new(),
            here: run.pc,
            layout: Term::TRUE,
            addresses: None,
        }
    }
}

impl Machine<'_> {
    /// Runs `call` as the next instruction of `run`.
    pub fn issue(&self, run: &mut Run, call: &Call) {
        self.step(run, call, &Expansion::at(run));
        self.resume(run, Term::TRUE);
    }

    /// Runs `call`, which has a `does`, as if the next instruction were at `next_pc`.
    pub fn issue_until(&self, run: &mut Run, call: &Call, next_pc: Term) {
        self.perform(
            run,
            std::slice::from_ref(call),
            [run.pc, next_pc],
            Term::TRUE,
        );
    }

    /// Runs `calls`, which are what `form` means, as the next instructions of `run`.
    pub fn issue_meaning(&self, run: &mut Run, form: FormId, calls: &[Call]) {
        let mut expansion = Expansion::at(run);
        expansion.aliases.push(form);
        self.sequence(run, calls, &expansion);
        self.resume(run, Term::TRUE);
    }

    fn step(&self, run: &mut Run, call @ (id, arguments): &Call, outer: &Expansion) {
        let (terms, form) = (&self.terms, self.model.form(*id));
        self.issued.set(self.issued.get() + 1);
        if self.issued.get() > MAX_ISSUED || outer.aliases.len() > MAX_DEPTH as usize {
            self.give_up(format!("`{}` expands in too many ways", form.name));
        }
        if self.obstacle.borrow().is_some() {
            return;
        }
        self.resume(run, outer.layout);
        let after = |size: u8| {
            let cells = self.model.settings.cell.count((size / 8).into());
            self.wrapped(terms.offset(run.pc, cells as i64))
        };
        let own = form.encoding.map(|it| [run.pc, after(it.width)]);
        let addresses = outer.addresses.or(own);
        if let (Some(addresses), Some(_)) = (addresses, &form.behaviour) {
            return self.perform(run, std::slice::from_ref(call), addresses, outer.layout);
        } else if form.meanings.is_empty() || own.is_some() && outer.aliases.contains(id) {
            return self.give_up(format!("`{}` has no `does`", form.name));
        }
        let mut inner = Expansion {
            addresses,
            ..outer.clone()
        };
        inner.aliases.push(*id);
        let is_unknown =
            |it: &Argument| matches!(*it, Argument::Number(n) if terms.number(n).is_none());
        if !arguments.iter().any(is_unknown) {
            self.expand(run, call, &inner);
        } else if self.inductive.contains(id) {
            self.first_meaning(run, call, &inner);
        } else if outer.aliases.contains(id) {
            self.stop(Obstacle::Recursion(Some(*id)));
        } else {
            self.expand(run, call, &inner);
        }
    }

    /// Runs the first `means` of `call`, whether or not it applies. How long the code really is
    /// stays unknown.
    pub fn issue_first_meaning(&self, run: &mut Run, call: &Call) {
        self.first_meaning(run, call, &Expansion::at(run));
    }

    fn first_meaning(&self, run: &mut Run, (id, arguments): &Call, expansion: &Expansion) {
        let form = self.model.form(*id);
        match self.instantiate(&form.meanings[0], arguments, expansion.here) {
            Some((calls, _)) if calls.iter().all(|it| it.0 != *id) => {
                self.sequence(run, &calls, expansion);
            }
            _ => self.stop(Obstacle::Recursion(Some(*id))),
        }
        run.pc = self.any_address();
    }

    /// Runs each `means` of `call` under the condition that the assembler chooses it.
    fn expand(&self, run: &mut Run, call: &Call, expansion: &Expansion) {
        let (terms, start, entry) = (&self.terms, run.pc, run.path);
        let (mut end, mut exit, mut some) = (start, Term::FALSE, Term::FALSE);
        for (_, calls, chosen) in self.choices(call, expansion.here) {
            (run.pc, run.path) = (start, terms.and(entry, chosen));
            let inner = Expansion {
                layout: terms.and(expansion.layout, chosen),
                ..expansion.clone()
            };
            self.sequence(run, &calls, &inner);
            end = terms.choose(chosen, run.pc, end);
            (exit, some) = (terms.or(exit, run.path), terms.or(some, chosen));
        }
        // Where no `means` applies, the assembler refuses the instruction.
        self.assume(terms.implies(expansion.layout, some));
        run.pc = end;
        run.path = if run.jumps.is_empty() { entry } else { exit };
    }

    /// Each `means` of `call` that the assembler may choose: its position, its instructions and the
    /// condition under which it is chosen.
    pub fn choices(&self, call: &Call, here: Term) -> Vec<(usize, Vec<Call>, Term)> {
        let (terms, mut earlier, mut choices) = (&self.terms, Term::FALSE, Vec::new());
        for (index, meaning) in self.model.form(call.0).meanings.iter().enumerate() {
            let Some((calls, applies)) = self.applying(meaning, &call.1, here) else {
                continue;
            };
            choices.push((index, calls, terms.and(applies, terms.not(earlier))));
            earlier = terms.or(earlier, applies);
            if earlier == Term::TRUE {
                break;
            }
        }
        choices
    }

    /// The instructions of `meaning`, and the condition under which it applies and they fit; `None`
    /// if that never holds.
    pub fn applying(
        &self,
        meaning: &Meaning,
        arguments: &[Argument],
        here: Term,
    ) -> Option<(Vec<Call>, Term)> {
        let holds = self.holds(meaning.condition, as_written(arguments));
        let holds = holds.filter(|&it| it != Term::FALSE)?;
        let (calls, has_values) = self.instantiate(meaning, arguments, here)?;
        let fits = self.terms.all(calls.iter().map(|it| self.fits(it)));
        let applies = self.terms.all([holds, has_values, fits]);
        (applies != Term::FALSE).then_some((calls, applies))
    }

    /// The condition that the CPU has the form of `call`, and that this takes the arguments.
    pub fn fits(&self, (id, arguments): &Call) -> Term {
        let (terms, model, form) = (&self.terms, self.model, self.model.form(*id));
        if !model.features.satisfied(form.needs, self.features) {
            return Term::FALSE;
        }
        let taken = form
            .operands
            .iter()
            .zip(arguments)
            .map(|(operand, argument)| {
                let class = model.class(operand.class);
                match *argument {
                    Argument::Register(it) => terms.constant(class.holds(it.0.into()).into(), 1),
                    Argument::Number(number) => self.takes(class, number),
                    Argument::Symbol(_) => terms.constant(class.takes_symbols().into(), 1),
                }
            });
        let taken = terms.all(taken);
        let holds = |it: &(_, ExprId)| self.holds(it.1, as_written(arguments));
        terms.and(taken, terms.all(form.constraints.iter().filter_map(holds)))
    }

    /// The instructions of `meaning`, and the condition under which their arguments have values.
    fn instantiate(
        &self,
        meaning: &Meaning,
        own: &[Argument],
        here: Term,
    ) -> Option<(Vec<Call>, Term)> {
        let (terms, model, mut has_values) = (&self.terms, self.model, Term::TRUE);
        let mut compute = |id, operands| {
            let (value, has_value) = self.compute(&model.expressions, id, operands)?;
            has_values = terms.and(has_values, has_value);
            Some(Argument::Number(value))
        };
        let mut argument = |given: &rewrite::Argument, is_register: bool| {
            let plain = match given.source {
                Source::Constant | Source::Omitted => {
                    Argument::Number(terms.integer(given.value, 64))
                }
                Source::Operand => own[given.value as usize].clone(),
                Source::Computed => compute(ExprId(given.value as u32), as_written(own))?,
                Source::Here => Argument::Symbol(Symbol::at(here)),
            };
            match (plain, given.modifier.map(|it| it.index())) {
                (Argument::Symbol(mut symbol), modifier) => {
                    symbol.modifiers.extend(modifier);
                    Some(Argument::Symbol(symbol))
                }
                (plain, Some(modifier)) => {
                    compute(model.modifiers[modifier].formula?, as_written(&[plain]))
                }
                (Argument::Number(number), None) if is_register => {
                    let number = terms.number(number).or_else(|| {
                        self.give_up("a constant decides which register an alias uses".into());
                        None
                    });
                    Some(Argument::Register(Register(number?.try_into().ok()?)))
                }
                (plain, None) => Some(plain),
            }
        };
        let calls = meaning.calls.iter().map(|(id, given)| {
            let classes = model
                .form(*id)
                .operands
                .iter()
                .map(|it| model.class(it.class));
            let pairs = given.iter().zip(classes);
            let arguments =
                pairs.map(|(it, class)| argument(it, class.kind == ClassKind::Registers));
            Some((*id, arguments.collect::<Option<_>>()?))
        });
        Some((calls.collect::<Option<_>>()?, has_values))
    }

    /// Runs `calls` one after the other, or together if the target has packets.
    fn sequence(&self, run: &mut Run, calls: &[Call], expansion: &Expansion) {
        if calls.len() < 2 || self.model.records("packet").next().is_none() {
            return calls.iter().for_each(|it| self.step(run, it, expansion));
        }
        let addresses = (expansion.addresses).unwrap_or_else(|| [run.pc, self.any_address()]);
        self.perform(run, calls, addresses, expansion.layout);
    }

    /// Runs the behaviours of the packet `calls`, which is there under the condition `layout`.
    fn perform(&self, run: &mut Run, calls: &[Call], addresses: [Term; 2], layout: Term) {
        let mut members: Vec<(&Behaviour, &Form, &[Argument])> = Vec::new();
        for (id, arguments) in calls {
            let form = self.model.form(*id);
            match &form.behaviour {
                Some(behaviour) => members.push((behaviour, form, arguments)),
                None => return self.give_up(format!("`{}` has no `does`", form.name)),
            }
        }
        members.sort_by_key(|it| it.0.phase);
        let mut evaluation = Evaluation::new(self, &self.model.behaviours.expressions, run);
        (evaluation.addresses, evaluation.is_in_packet) = (addresses, calls.len() > 1);
        for (behaviour, form, arguments) in members {
            let classes = form.operands.iter().map(|it| self.model.class(it.class));
            let mut is_distance = false;
            let operands = classes.zip(arguments).map(|(class, argument)| {
                let is_relative = class.kind == ClassKind::Relative;
                let number = match argument {
                    &Argument::Register(register) => return Operand::Register(register),
                    &Argument::Number(number) => {
                        is_distance |= is_relative;
                        number
                    }
                    // The assembler finds a longer way to a target that is out of reach.
                    Argument::Symbol(symbol) if is_relative && symbol.modifiers.is_empty() => {
                        let page = |address| {
                            let width = self.terms.width(address);
                            let mask = self.terms.constant(u128::MAX << class.align, width);
                            self.terms.and(address, mask)
                        };
                        let distance = self
                            .terms
                            .subtract(page(symbol.address), page(addresses[0]));
                        return Operand::Number(distance);
                    }
                    Argument::Symbol(symbol) => self.linked(symbol, class, addresses[0], layout),
                };
                Operand::Number(self.decoded(class, number))
            });
            let operands = operands.collect();
            evaluation.begin(operands);
            evaluation.jumps_locally = is_distance;
            evaluation.value(behaviour.root);
        }
        evaluation.finish();
        run.pc = addresses[1];
    }
}
