//! What follows from a behaviour: the registers that it uses, its memory accesses and its flow.

use isagen_runtime::tables::behaviour::{Action, Phase};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;
use isagen_runtime::{ClassId, Flow, Register, set_bits};

use crate::model::expression::{Expr, ExprId, Expressions};
use crate::model::{Entry, Model, Operand};

/// The most steps in one behaviour, with its loops unrolled.
pub const MAX_STEPS: u64 = 250_000;

/// Some registers: a bit for each operand, and those that are not operands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegisterSet {
    /// A bit for each operand.
    pub operands: u32,
    /// The registers that no operand names.
    pub implicit: Vec<Register>,
}

/// The facts of one behaviour.
#[derive(Debug, Default)]
pub struct Facts {
    /// The registers that it may read.
    pub reads: RegisterSet,
    /// The registers that it may write.
    pub writes: RegisterSet,
    /// A bit for each operand that it writes only by bits or lanes.
    pub partly_written: u32,
    /// The value of the attribute `memory`.
    pub memory: i64,
    /// The value of the attribute `flow`, in the pool of the tree. It may depend on operands.
    pub flow: ExprId,
    /// Whether it uses `outside` or `system_call`.
    pub reaches_outside: bool,
    /// Whether it uses `query`.
    pub queries: bool,
    /// When it is worked out within a packet.
    pub phase: Phase,
    /// Its steps, with its loops unrolled.
    pub steps: u64,
}

impl Facts {
    /// The facts of `root`, which is in `pool` and belongs to a form with these operands.
    pub fn of(model: &Model, pool: &mut Expressions, operands: &[Operand], root: ExprId) -> Self {
        let mut walk = Walk {
            next: pool.number(Flow::Next as i64),
            model,
            pool,
            operands,
            facts: Self::default(),
            wholly_written: 0,
            repeats: 1,
        };
        walk.facts.flow = walk.visit(root);
        walk.facts.partly_written = walk.facts.writes.operands & !walk.wholly_written;
        walk.facts
    }
}

struct Walk<'a> {
    model: &'a Model,
    pool: &'a mut Expressions,
    operands: &'a [Operand],
    facts: Facts,
    wholly_written: u32,
    /// How often the loops around the current node run it.
    repeats: u64,
    /// The constant [`Flow::Next`].
    next: ExprId,
}

impl Walk<'_> {
    /// Notes the facts of `id`, and gives its flow.
    fn visit(&mut self, id: ExprId) -> ExprId {
        self.facts.steps = self.facts.steps.saturating_add(self.repeats);
        if self.pool.is_static(id) {
            return self.next;
        }
        match self.pool[id].clone() {
            Expr::Binary(_, a, b) => self.in_order(&[a, b]),
            Expr::Resize(value) => self.visit(value),
            Expr::If(test, then, otherwise) => {
                let [first, then, otherwise] = [test, then, otherwise].map(|it| self.visit(it));
                let rest = match self.pool.is_static(test) {
                    _ if then == otherwise => then,
                    true => self.pool.choose(test, then, otherwise),
                    false => {
                        let [then, otherwise] = [then, otherwise].map(|it| self.perhaps(it));
                        self.or_else(then, otherwise)
                    }
                };
                self.or_else(first, rest)
            }
            Expr::Action(action, arguments) => self.action(action, &arguments),
            Expr::Float(_, arguments) => self.in_order(&arguments),
            _ => self.next,
        }
    }

    fn in_order(&mut self, parts: &[ExprId]) -> ExprId {
        parts.iter().fold(self.next, |so_far, &part| {
            let flow = self.visit(part);
            self.or_else(so_far, flow)
        })
    }

    /// The flow `first`, unless that is to go on.
    fn or_else(&mut self, first: ExprId, second: ExprId) -> ExprId {
        match second == self.next {
            true => first,
            false => self.pool.choose(first, first, second),
        }
    }

    /// What `flow` becomes where the state decides whether it happens.
    fn perhaps(&mut self, flow: ExprId) -> ExprId {
        if let Expr::If(test, then, otherwise) = self.pool[flow] {
            let [then, otherwise] = [then, otherwise].map(|it| self.perhaps(it));
            return if then == otherwise {
                then
            } else {
                self.pool.choose(test, then, otherwise)
            };
        }
        let changes = [
            (Flow::Jump, Flow::Branch),
            (Flow::Return, Flow::Branch),
            (Flow::Stop, Flow::Next),
        ];
        changes.into_iter().fold(flow, |otherwise, (from, to)| {
            let (is, to) = (
                self.pool.with(Op::Equal, flow, from as i64),
                self.pool.number(to as i64),
            );
            self.pool.choose(is, to, otherwise)
        })
    }

    fn action(&mut self, action: Action, arguments: &[ExprId]) -> ExprId {
        let mut own = Flow::Next;
        match action {
            Action::Read | Action::ReadSoFar | Action::ReadNew | Action::ReadOld => {
                let registers = self.registers(arguments[0], arguments[1]);
                self.facts.reads.add(registers);
                if action == Action::ReadNew && self.facts.phase == Phase::Ordinary {
                    self.facts.phase = Phase::Late;
                }
            }
            Action::Assign | Action::Forward => {
                if action == Action::Forward {
                    self.facts.phase = Phase::Early;
                }
                self.write(arguments[0], true);
                return self.visit(arguments[1]);
            }
            Action::For => {
                let [first, last] = [1, 2].map(|it| self.pool.literal(arguments[it]).unwrap_or(0));
                let outer = self.repeats;
                self.repeats = outer.saturating_mul(last.abs_diff(first).saturating_add(1));
                let flow = self.visit(arguments[3]);
                self.repeats = outer;
                return flow;
            }
            Action::Load => self.facts.memory |= 1,
            Action::Store => self.facts.memory |= 2,
            Action::Jump => own = Flow::Jump,
            Action::Call => own = Flow::Call,
            Action::Return => own = Flow::Return,
            Action::Fault => own = Flow::Stop,
            Action::SystemCall | Action::Outside => self.facts.reaches_outside = true,
            Action::Query => self.facts.queries = true,
            _ => {}
        }
        let (first, own) = (self.in_order(arguments), self.pool.number(own as i64));
        self.or_else(first, own)
    }

    fn write(&mut self, place: ExprId, is_whole: bool) {
        match self.pool[place].clone() {
            Expr::Action(Action::Extract, arguments) => {
                self.visit(arguments[1]);
                self.write(arguments[0], false);
            }
            Expr::Action(Action::Read, arguments) => {
                self.visit(arguments[0]);
                let registers = self.registers(arguments[0], arguments[1]);
                if is_whole && matches!(self.pool[arguments[0]], Expr::Operand(_)) {
                    self.wholly_written |= registers.operands;
                }
                self.facts.writes.add(registers);
            }
            _ => {}
        }
    }

    /// The registers that `register`, an expression of the class with the number `class`, may be.
    fn registers(&self, register: ExprId, class: ExprId) -> RegisterSet {
        let mut set = RegisterSet::default();
        match self.pool[register] {
            Expr::Constant(number) => {
                let varies = self.model.registers[number as usize].constant.is_none();
                set.implicit
                    .extend(varies.then_some(Register(number as u16)));
            }
            Expr::Operand(index) => set.operands = 1 << index,
            _ => {
                // A register that overlaps an operand, or a later one of its span, counts as the
                // operand. Any other register that is worked out may be each one of its class.
                let class = self
                    .model
                    .class(ClassId(self.pool.literal(class).unwrap_or(0) as u16));
                let is_related = |index: &usize| {
                    let own = self.model.class(self.operands[*index].class);
                    let parts = |value: u16| &self.model.registers[usize::from(value)].parts;
                    let units = |value: u16| self.model.units(Register(value));
                    let has_view = |entry: &Entry| {
                        let mut views = class.entries.iter().filter(|it| it.code == entry.code);
                        class.kind == ClassKind::Registers
                            && views.any(|it| units(it.value) == units(entry.value))
                    };
                    own.kind == ClassKind::Registers
                        && own.entries.iter().all(|entry| {
                            class.holds(entry.value.into())
                                || parts(entry.value).iter().any(|it| class.holds(it.0.into()))
                                || has_view(entry)
                        })
                };
                let read = set_bits(self.pool.reads(register).operands);
                set.operands = read.filter(is_related).map(|index| 1 << index).sum();
                if set.operands == 0 {
                    set.implicit
                        .extend(class.entries.iter().map(|it| Register(it.value)));
                }
            }
        }
        set
    }
}

impl RegisterSet {
    /// Adds the registers of `other`.
    pub fn add(&mut self, other: Self) {
        self.operands |= other.operands;
        self.implicit.extend(other.implicit);
        self.implicit.sort_unstable();
        self.implicit.dedup();
    }
}
