//! Works out one expression of the model, with its statements, as a term.

use isagen_gen::model::expression::{Expr, ExprId, Expressions, Inputs, MAX_CALLS, MAX_STEPS};
use isagen_runtime::tables::behaviour::{Action, FloatOp};
use isagen_runtime::tables::program::Op as Operator;
use isagen_runtime::{ClassId, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::state::{Jump, Writes};
use super::{EffectKind, Machine, Run};
use crate::term::{Function, Term, Terms};

/// What a statement gives in place of a value.
const NOTHING: Term = Term::FALSE;

/// An operand, as an expression sees it.
#[derive(Clone, Copy)]
pub enum Operand {
    Number(Term),
    Register(Register),
    /// A symbol, whose value the assembler does not know yet.
    Symbol,
}

/// The working out of one instruction, packet or meaning.
pub struct Evaluation<'a, 'm> {
    pub machine: &'a Machine<'m>,
    pub terms: &'a Terms,
    pub pool: &'a Expressions,
    pub run: &'a mut Run,
    pub operands: Vec<Operand>,
    pub locals: Vec<Term>,
    /// The values of `pc` and of `next_pc`.
    pub addresses: [Term; 2],
    /// Whether other instructions share the packet, so that `new` can have a value.
    pub is_in_packet: bool,
    /// Whether a jump may go to a later instruction of the run.
    pub jumps_locally: bool,
    /// Whether the value of a symbol was asked for.
    pub reads_symbol: bool,
    /// The writes that have yet to land.
    pending: Writes,
    /// The condition under which the current expression is worked out.
    path: Term,
    /// The condition under which a jump has been taken.
    jumped: Term,
    raised: Term,
    /// The body and the arguments of each call in progress.
    calls: Vec<(ExprId, Vec<Term>)>,
    /// The values of the current call's expressions that neither the state nor a fault is part of.
    known: FxHashMap<ExprId, Term>,
    steps: u32,
}

impl<'a, 'm> Evaluation<'a, 'm> {
    pub fn new(machine: &'a Machine<'m>, pool: &'a Expressions, run: &'a mut Run) -> Self {
        Self {
            machine,
            terms: &machine.terms,
            pool,
            operands: Vec::new(),
            locals: Vec::new(),
            addresses: [run.pc; 2],
            is_in_packet: false,
            jumps_locally: false,
            reads_symbol: false,
            pending: Writes::default(),
            path: run.path,
            jumped: Term::FALSE,
            raised: machine.terms.constant(0, 6),
            calls: Vec::new(),
            known: FxHashMap::default(),
            steps: 0,
            run,
        }
    }

    /// Gets ready for the next instruction of the packet.
    pub fn begin(&mut self, operands: Vec<Operand>) {
        (self.operands, self.raised) = (operands, self.terms.constant(0, 6));
        self.known.clear();
    }

    /// Lands the writes, and takes the jumps.
    pub fn finish(self) {
        self.run.registers.extend(self.pending);
        self.run.path = self.terms.and(self.run.path, self.terms.not(self.jumped));
    }

    /// The value of `id`.
    pub fn value(&mut self, id: ExprId) -> Term {
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let (terms, width, steps) = (self.terms, self.pool.width(id), self.steps);
        let value = match self.pool[id] {
            Expr::Constant(number) => terms.integer(number, width),
            Expr::Operand(index) => self.operand(index as usize),
            Expr::Symbolic(index) => {
                let is_symbol = matches!(self.operands.get(index as usize), Some(Operand::Symbol));
                terms.constant(is_symbol.into(), width)
            }
            Expr::Feature(index) => {
                terms.constant(self.machine.features.contains(index as usize).into(), width)
            }
            Expr::Parameter(index) => self.calls[self.calls.len() - 1].1[index as usize],
            Expr::Binary(operator, a, b) => self.binary(operator, [a, b]),
            Expr::Resize(value) => terms.resize(self.value(value), width, true),
            Expr::If(test, then, otherwise) => self.conditional(test, [then, otherwise]),
            Expr::Call(body, ref arguments) => self.call(body, arguments),
            Expr::Body(body) => self.value(body),
            Expr::Action(action, ref arguments) => self.action(action, arguments, width),
            Expr::Float(op, ref arguments) => self.float(op, arguments, width),
        };
        if self.pool.is_static(id) && self.steps == steps {
            self.known.insert(id, value);
        }
        value
    }

    fn values(&mut self, ids: &[ExprId]) -> Vec<Term> {
        ids.iter().map(|&it| self.value(it)).collect()
    }

    fn operand(&mut self, index: usize) -> Term {
        match self.operands.get(index) {
            Some(&Operand::Number(number)) => number,
            Some(Operand::Register(register)) => self.terms.constant(register.0.into(), 64),
            Some(Operand::Symbol) | None => {
                self.reads_symbol = true;
                self.terms.constant(0, 64)
            }
        }
    }

    fn binary(&mut self, operator: Operator, sides: [ExprId; 2]) -> Term {
        let a = self.value(sides[0]);
        let b = match isagen_gen::model::expression::counts(operator) {
            true => a,
            false => self.value(sides[1]),
        };
        match operator {
            Operator::Divide | Operator::Remainder => self.check_divisor(b),
            Operator::Equal | Operator::NotEqual => self.note_comparison(sides, [a, b]),
            _ => {}
        }
        self.terms.operate(operator, a, b)
    }

    /// Notes a comparison that asks which register an operand is.
    fn note_comparison(&self, sides: [ExprId; 2], values: [Term; 2]) {
        let is_register = |side: ExprId| match self.pool[side] {
            Expr::Operand(index) => {
                matches!(
                    self.operands.get(index as usize),
                    Some(Operand::Register(_))
                )
            }
            _ => false,
        };
        if let [Some(a), Some(b)] = values.map(|it| self.terms.number(it))
            && sides.into_iter().any(is_register)
        {
            let pair = [a, b].map(|it| Register(it as u16));
            self.machine.compared.borrow_mut().push(pair);
        }
    }

    fn conditional(&mut self, test: ExprId, branches: [ExprId; 2]) -> Term {
        let terms = self.terms;
        let test = terms.truth(self.value(test));
        if let Some(holds) = terms.number(test) {
            return self.value(branches[usize::from(holds == 0)]);
        }
        let outer = self.path;
        let [then, otherwise] = [(test, 0), (terms.not(test), 1)].map(|(holds, branch)| {
            self.path = terms.and(outer, holds);
            self.value(branches[branch])
        });
        self.path = outer;
        terms.choose(test, then, otherwise)
    }

    /// Writes a call out, unless the function calls itself on arguments that are not known.
    fn call(&mut self, body: ExprId, arguments: &[ExprId]) -> Term {
        let (terms, width, arguments) = (self.terms, self.pool.width(body), self.values(arguments));
        let is_known = arguments.iter().all(|&it| terms.number(it).is_some());
        self.steps += 1;
        if self.calls.len() == MAX_CALLS as usize || self.steps > MAX_STEPS {
            self.fault(Term::TRUE);
            return terms.constant(0, width);
        } else if !is_known && self.calls.iter().any(|it| it.0 == body) {
            self.machine.is_approximate.set(true);
            return terms.apply(Function::Recursive(body.0), &arguments, width);
        }
        self.calls.push((body, arguments));
        let outer = std::mem::take(&mut self.known);
        let value = self.value(body);
        self.known = outer;
        self.calls.pop();
        value
    }

    /// Faults on the current path where `fails` holds.
    fn fault(&mut self, fails: Term) {
        self.steps += u32::from(fails != Term::FALSE);
        self.run.faults = self
            .terms
            .or(self.run.faults, self.terms.and(self.path, fails));
    }

    fn check_divisor(&mut self, divisor: Term) {
        self.fault(self.terms.not(self.terms.truth(divisor)));
    }

    /// An argument that operands and loop counters decide.
    fn number(&mut self, id: ExprId) -> i64 {
        let number = self.terms.number(self.value(id));
        if number.is_none() {
            let reason = "a constant of the pattern decides which register an instruction uses";
            self.machine.give_up(reason.to_owned());
        }
        number.unwrap_or(0) as i64
    }

    fn action(&mut self, action: Action, arguments: &[ExprId], width: u16) -> Term {
        let (machine, terms) = (self.machine, self.terms);
        match action {
            Action::Read | Action::ReadSoFar => self.read(arguments, width, action != Action::Read),
            Action::ReadNew if self.is_in_packet => self.read(arguments, width, true),
            Action::ReadNew => terms.variable(width),
            Action::Pc => self.addresses[0],
            Action::NextPc => self.addresses[1],
            Action::Local => *self.local(arguments[0]),
            Action::Extract => {
                terms.lane(self.value(arguments[0]), self.value(arguments[1]), width)
            }
            Action::Sequence => arguments.iter().fold(NOTHING, |_, &step| self.value(step)),
            Action::Load => {
                let address = self.value(arguments[0]);
                machine.load(self.run, self.path, address, width)
            }
            Action::Outside => {
                let (name, values) = (
                    self.number(arguments[0]) as u32,
                    self.values(&arguments[1..]),
                );
                let answer = terms.apply(Function::Outside(name), &[self.run.position], width);
                machine.effect(self.run, self.path, EffectKind::Outside(name), values);
                answer
            }
            Action::Query => {
                let (name, mut values) = (self.number(arguments[0]), self.values(&arguments[1..]));
                values.insert(0, self.run.position);
                terms.apply(Function::Query(name as u32), &values, width)
            }
            Action::LessUnsigned => {
                let is_less = terms.less(self.value(arguments[0]), self.value(arguments[1]), false);
                terms.resize(is_less, width, false)
            }
            Action::DivideUnsigned | Action::RemainderUnsigned => {
                let (a, b) = (self.value(arguments[0]), self.value(arguments[1]));
                self.check_divisor(b);
                match action {
                    Action::DivideUnsigned => terms.divide(a, b, false),
                    _ => terms.remainder(a, b, false),
                }
            }
            Action::Reverse => terms.reverse(self.value(arguments[0])),
            Action::Raised => terms.resize(self.raised, width, false),
            Action::TakeRaised => {
                let left = terms.choose(self.path, terms.constant(0, 6), self.raised);
                terms.resize(std::mem::replace(&mut self.raised, left), width, false)
            }
            _ => {
                self.statement(action, arguments);
                NOTHING
            }
        }
    }

    fn statement(&mut self, action: Action, arguments: &[ExprId]) {
        let (machine, terms) = (self.machine, self.terms);
        match action {
            Action::Define => *self.local(arguments[0]) = self.value(arguments[1]),
            Action::Assign => {
                let value = self.value(arguments[1]);
                self.assign(arguments[0], value);
            }
            Action::For => {
                for round in self.number(arguments[1])..=self.number(arguments[2]) {
                    *self.local(arguments[0]) = terms.integer(round, 64);
                    self.value(arguments[3]);
                }
            }
            Action::Store => {
                let (address, value) = (self.value(arguments[0]), self.value(arguments[1]));
                machine.store(self.run, self.path, address, value);
            }
            Action::Jump | Action::Call | Action::Return => {
                let target = machine.wrapped(self.value(arguments[0]));
                self.run.jumps.push(Jump {
                    guard: terms.and(self.path, terms.not(self.jumped)),
                    target,
                    is_local: self.jumps_locally,
                });
                self.run.calls |= action == Action::Call;
                self.jumped = terms.or(self.jumped, self.path);
            }
            Action::SystemCall => {
                machine.effect(self.run, self.path, EffectKind::SystemCall, Vec::new());
            }
            Action::Fault => self.fault(Term::TRUE),
            _ => machine.give_up("proofs do not follow `forward`".to_owned()),
        }
    }

    /// The variable whose number `id` is.
    fn local(&mut self, id: ExprId) -> &mut Term {
        let number = self.number(id) as usize;
        if self.locals.len() <= number {
            self.locals.resize(number + 1, NOTHING);
        }
        &mut self.locals[number]
    }

    /// The registers without parts that a read with these `arguments` takes in.
    fn units(&mut self, arguments: &[ExprId]) -> SmallVec<[Register; 2]> {
        let [first, class] = [0, 1].map(|it| self.number(arguments[it]) as u16);
        let count = arguments.get(2).map_or(1, |&it| self.number(it) as u16);
        let first = first.min(self.machine.model.registers.len() as u16 - 1);
        self.machine.span(Register(first), ClassId(class), count)
    }

    fn read(&mut self, arguments: &[ExprId], width: u16, with_writes: bool) -> Term {
        let (units, layers) = (self.units(arguments), [&self.pending, &self.run.registers]);
        let contents = (self.machine).read(&units, &layers[usize::from(!with_writes)..]);
        self.terms.resize(contents, width, false)
    }

    /// Gives `place` the `value` on the current path.
    fn assign(&mut self, place: ExprId, value: Term) {
        let (machine, terms) = (self.machine, self.terms);
        match self.pool[place] {
            Expr::Action(Action::Read, ref arguments) => {
                for (unit, mut part) in machine.distribute(&self.units(arguments), value) {
                    if self.path != Term::TRUE {
                        let old = machine.read(&[unit], &[&self.pending, &self.run.registers]);
                        part = terms.choose(self.path, part, old);
                    }
                    self.pending.insert(unit, part);
                }
            }
            Expr::Action(Action::Local, ref number) => {
                let (path, local) = (self.path, self.local(number[0]));
                *local = terms.choose(path, value, *local);
            }
            Expr::Action(_, ref parts) => {
                let whole = terms.insert(self.underneath(parts[0]), self.value(parts[1]), value);
                self.assign(parts[0], whole);
            }
            _ => unreachable!("a place is a register, a variable, or bits of a place"),
        }
    }

    /// What `place` holds, for a write of some of its bits.
    fn underneath(&mut self, place: ExprId) -> Term {
        let width = self.pool.width(place);
        match self.pool[place] {
            Expr::Action(Action::Read, ref arguments) => self.read(arguments, width, true),
            Expr::Action(Action::Extract, ref parts) => {
                (self.terms).lane(self.underneath(parts[0]), self.value(parts[1]), width)
            }
            _ => self.value(place),
        }
    }

    fn float(&mut self, op: FloatOp, arguments: &[ExprId], width: u16) -> Term {
        let (terms, mut operands) = (self.terms, self.values(arguments));
        let mode = operands.pop().unwrap_or_default();
        self.fault(terms.not(self.machine.is_rounding_mode(mode)));
        let (result, exceptions) = terms.float(op, &operands, terms.extract(mode, 0, 3), width);
        let exceptions = terms.choose(self.path, exceptions, terms.constant(0, 6));
        self.raised = terms.or(self.raised, exceptions);
        result
    }
}

impl Machine<'_> {
    /// The condition that the 64-bit `number` is that of a rounding mode.
    pub fn is_rounding_mode(&self, number: Term) -> Term {
        let modes = self.terms.integer(isagen_run::float::MODES, 64);
        self.terms.less(number, modes, false)
    }

    /// The value of `id`, an expression of `pool` that does not see the state, and the condition
    /// under which it has one. If it reads a symbol, that is `None`.
    pub fn compute(
        &self,
        pool: &Expressions,
        id: ExprId,
        operands: Vec<Operand>,
    ) -> Option<(Term, Term)> {
        let numbers = operands.iter().map(|operand| match *operand {
            Operand::Number(number) => self.terms.number(number).map(|it| it as i64),
            Operand::Register(register) => Some(register.0.into()),
            Operand::Symbol => None,
        });
        if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
            let inputs = Inputs {
                features: &self.features,
                operands: &numbers,
                symbolic: 0,
            };
            let value = pool.evaluate(id, inputs);
            let has_value = self.terms.constant(value.is_ok().into(), 1);
            return Some((
                self.terms.integer(value.unwrap_or(0), pool.width(id)),
                has_value,
            ));
        }
        let mut run = self.run();
        let mut evaluation = Evaluation::new(self, pool, &mut run);
        evaluation.operands = operands;
        let value = evaluation.value(id);
        (!evaluation.reads_symbol).then(|| (value, self.terms.not(run.faults)))
    }

    /// The condition that the model's expression `id` has a value that is not 0. If it reads a
    /// symbol, that is `None`.
    pub fn holds(&self, id: ExprId, operands: Vec<Operand>) -> Option<Term> {
        if id == ExprId::TRUE {
            return Some(Term::TRUE);
        }
        let (value, has_value) = self.compute(&self.model.expressions, id, operands)?;
        Some(self.terms.and(has_value, self.terms.truth(value)))
    }
}
