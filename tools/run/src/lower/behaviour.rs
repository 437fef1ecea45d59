//! Works out one behaviour for known operands: unrolls its loops, takes the branches that the
//! operands decide, and turns the others into choices of values and guards on effects.

use isagen_runtime::tables::behaviour::{Action, BehaviourTables, FloatOp, Kind, Node};
use isagen_runtime::tables::program::Op;
use isagen_runtime::{Isa, Register};
use smallvec::{SmallVec, smallvec};

use super::bits::Bits;
use super::graph::{self, Graph, Known, Value};
use super::state::{Moment, PacketState};
use super::{Effect, EffectKind, Jump, Lowered, Note, Reason};
use crate::arithmetic::{Alu, Test};
use crate::float::{self, MAX_SCALE};

pub struct Evaluation<'a, 's> {
    pub isa: &'a Isa<'a>,
    pub tables: &'a BehaviourTables<'a>,
    pub lowered: &'a mut Lowered,
    pub state: &'a mut PacketState<'s>,
    /// The instruction's position in its packet.
    pub member: usize,
    pub operands: &'a [i64],
    /// The packet's address.
    pub address: u64,
    /// The address after the packet.
    pub next_address: u64,
    /// 1 if the state leads to the current node, else 0.
    pub path: Value,
    pub locals: Vec<Bits>,
    /// The exceptions of the float operations so far.
    pub raised: Value,
}

impl Evaluation<'_, '_> {
    pub(super) fn graph(&mut self) -> &mut Graph {
        &mut self.lowered.graph
    }

    /// The value of the node at `position`; an empty one for a statement.
    pub fn value(&mut self, position: u32) -> Bits {
        let node = self.tables.node(position);
        match node.kind {
            Kind::Constant => {
                let number = i64::from(node.argument(1)) << 32 | i64::from(node.argument(0));
                match node.width {
                    ..=64 => Bits::narrow(number.into(), node.width),
                    _ => self.graph().constant(number, node.width),
                }
            }
            Kind::Operand => Bits::integer(self.operands[node.argument(0) as usize]),
            Kind::Feature => Bits::integer(i64::from(
                self.isa
                    .cpu()
                    .features()
                    .contains(node.argument(0) as usize),
            )),
            Kind::Resize => {
                let value = self.argument(node, 0);
                self.graph().resize(&value, node.width, true)
            }
            Kind::If => self.conditional(node),
            Kind::Binary(op) => {
                let a = self.argument(node, 0);
                let is_unary = matches!(op, Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes);
                let b = if is_unary {
                    Bits::default()
                } else {
                    self.argument(node, 1)
                };
                if matches!(op, Op::Divide | Op::Remainder) {
                    self.check_divisor(&b);
                }
                self.graph().binary(op, &a, &b)
            }
            Kind::Action(action) => self.action(action, node),
            Kind::Float(op) => self.float(op, node),
        }
    }

    fn argument(&mut self, node: Node<'_>, index: usize) -> Bits {
        self.value(node.argument(index))
    }

    /// An argument that the generator has made sure does not depend on the state.
    fn number(&mut self, node: Node<'_>, index: usize) -> i64 {
        self.argument(node, index)
            .low()
            .constant()
            .expect("operands and loop counters decide it")
    }

    fn conditional(&mut self, node: Node<'_>) -> Bits {
        let test = self.argument(node, 0).low();
        let test = self.graph().truth(test);
        if let Value::Constant(holds) = test {
            return self.argument(node, if holds != 0 { 1 } else { 2 });
        }
        let (outer, opposite) = (self.path, self.graph().not(test));
        let [then, otherwise] = [(1, test), (2, opposite)].map(|(index, holds)| {
            self.path = self.graph().both(outer, holds);
            self.argument(node, index)
        });
        self.path = outer;
        self.graph().select_bits(test, &then, &otherwise)
    }

    fn action(&mut self, action: Action, node: Node<'_>) -> Bits {
        match action {
            Action::Read => self.read(node, Moment::Before),
            Action::ReadSoFar => self.read(node, Moment::SoFar),
            Action::ReadOld => self.read(node, Moment::Old),
            Action::ReadNew => {
                for register in self.registers(node) {
                    self.note(Note::NewRead(register));
                }
                self.read(node, Moment::SoFar)
            }
            Action::Pc => Bits::integer(self.address as i64),
            Action::NextPc => Bits::integer(self.next_address as i64),
            Action::Local => self.local(node).clone(),
            Action::Extract => {
                let (value, offset) = (self.argument(node, 0), self.argument(node, 1).low());
                self.graph().extract(&value, offset, node.width, false)
            }
            Action::Sequence => node
                .arguments()
                .fold(Bits::default(), |_, step| self.value(step)),
            Action::Load => {
                let start = self.argument(node, 0).low();
                self.note(Note::Access(false, node.width, start));
                self.load(start, node.width)
            }
            Action::Outside | Action::Query => {
                let name = self.number(node, 0) as u32;
                let values = node
                    .arguments()
                    .skip(1)
                    .map(|it| self.value(it).low())
                    .collect();
                Bits::integer(self.effect_with_result(EffectKind::Outside(name, values), 64))
            }
            Action::LessUnsigned => {
                let (a, b) = (self.argument(node, 0), self.argument(node, 1));
                Bits::integer(self.graph().compare_bits(Test::Below, &a, &b))
            }
            Action::DivideUnsigned | Action::RemainderUnsigned => {
                let (a, b) = (self.argument(node, 0), self.argument(node, 1));
                self.check_divisor(&b);
                let alu = if action == Action::DivideUnsigned {
                    Alu::DivideUnsigned
                } else {
                    Alu::RemainderUnsigned
                };
                self.graph().unsigned(alu, &a, &b)
            }
            Action::Reverse => {
                let value = self.argument(node, 0);
                self.graph().reversed(Alu::ReverseBits, &value)
            }
            Action::Raised => Bits::integer(self.raised),
            Action::TakeRaised => {
                let graph = &mut self.lowered.graph;
                let left = graph.select(self.path, Value::ZERO, self.raised);
                Bits::integer(std::mem::replace(&mut self.raised, left))
            }
            _ => {
                self.statement(action, node);
                Bits::default()
            }
        }
    }

    fn statement(&mut self, action: Action, node: Node<'_>) {
        match action {
            Action::Define => *self.local(node) = self.argument(node, 1),
            Action::Assign => {
                let value = self.argument(node, 1);
                self.assign(self.tables.node(node.argument(0)), value, self.path);
            }
            Action::Forward => {
                let value = self.argument(node, 1);
                for (register, part) in self.parts(self.tables.node(node.argument(0)), value) {
                    self.state
                        .forward(&mut self.lowered.graph, register, &part, self.path);
                }
            }
            Action::For => {
                for round in self.number(node, 1)..=self.number(node, 2) {
                    *self.local(node) = Bits::integer(round);
                    self.argument(node, 3);
                }
            }
            Action::Store => {
                let (start, value) = (self.argument(node, 0).low(), self.argument(node, 1));
                self.note(Note::Access(true, value.width, start));
                self.store(start, &value);
            }
            Action::Jump | Action::Call | Action::Return => {
                let target = self.argument(node, 0).low();
                self.note(Note::Transfer(action, target));
                let target = self.offset_of(target, 0);
                if self.path != Value::ZERO {
                    self.lowered.jumps.push(Jump {
                        member: self.member,
                        guard: self.path,
                        target,
                    });
                }
            }
            Action::SystemCall => self.effect(EffectKind::SystemCall, self.path, None),
            Action::Fault => {
                let reason = Reason::Stated(self.number(node, 0) as u32);
                self.effect(EffectKind::Fault(reason), self.path, None);
            }
            _ => unreachable!("every other action has a value"),
        }
    }

    /// The variable whose number is the first argument of `node`.
    fn local(&mut self, node: Node<'_>) -> &mut Bits {
        let number = self.number(node, 0) as usize;
        if self.locals.len() <= number {
            self.locals.resize_with(number + 1, Bits::default);
        }
        &mut self.locals[number]
    }

    /// The register that `read` names, or those of its span, low first. A span ends early at a
    /// code that has no register.
    fn registers(&mut self, read: Node<'_>) -> SmallVec<[Register; 4]> {
        let first = self.number(read, 0);
        if read.arguments().len() < 3 {
            return smallvec![Register(first as u16)];
        }
        let (class, count) = (self.number(read, 1) as usize, self.number(read, 2));
        let (forms, cpu) = (self.isa.forms(), self.isa.cpu());
        let class = &forms.classes[class];
        let entries = (0..count).map_while(|position| {
            let first = &forms.entries[forms.entry_with_value(cpu, class, first)?];
            let code = i64::from(first.code) + if first.constant { 0 } else { position };
            forms.entry_with_code(cpu, class, code)
        });
        entries
            .map(|it| Register(forms.entries[it].value))
            .collect()
    }

    /// Each register of `read`, with the bits of `value` that belong in it.
    fn parts(&mut self, read: Node<'_>, value: Bits) -> SmallVec<[(Register, Bits); 1]> {
        let registers = self.registers(read);
        if let [register] = registers[..] {
            return smallvec![(register, value)];
        }
        let mut offset = 0;
        let parts = registers.into_iter().map(|register| {
            let width = self.isa.info().registers[register.index()].width;
            let part = self.graph().extract(&value, offset.into(), width, true);
            offset += i64::from(width);
            (register, part)
        });
        parts.collect()
    }

    fn read(&mut self, node: Node<'_>, moment: Moment) -> Bits {
        let (registers, graph) = (self.registers(node), &mut self.lowered.graph);
        let contents = match registers[..] {
            [register] => self.state.read(graph, register, moment),
            _ => {
                let each = registers
                    .iter()
                    .map(|&it| self.state.read(graph, it, moment));
                let each = Vec::from_iter(each);
                graph.concatenate(&each)
            }
        };
        match contents.width == node.width {
            true => contents,
            false => self.graph().resize(&contents, node.width, false),
        }
    }

    /// Gives `place` the `value` where `guard` holds.
    fn assign(&mut self, place: Node<'_>, value: Bits, guard: Value) {
        match place.kind {
            Kind::Action(Action::Read) => {
                for (register, part) in self.parts(place, value) {
                    self.note(Note::Write(register));
                    self.state
                        .write(&mut self.lowered.graph, register, &part, guard);
                }
            }
            Kind::Action(Action::Local) => {
                let old = std::mem::take(self.local(place));
                *self.local(place) = self.graph().select_bits(guard, &value, &old);
            }
            _ => {
                let (outer, offset) = (
                    self.tables.node(place.argument(0)),
                    self.argument(place, 1).low(),
                );
                let whole = self.underneath(outer);
                let whole = self.graph().insert(&whole, offset, &value);
                self.assign(outer, whole, guard);
            }
        }
    }

    /// What `place` holds, for a write of some of its bits.
    fn underneath(&mut self, place: Node<'_>) -> Bits {
        match place.kind {
            Kind::Action(Action::Read) => self.read(place, Moment::Underneath),
            Kind::Action(Action::Local) => self.local(place).clone(),
            _ => {
                let (whole, offset) = (
                    self.underneath(self.tables.node(place.argument(0))),
                    self.argument(place, 1).low(),
                );
                self.graph().extract(&whole, offset, place.width, false)
            }
        }
    }

    fn note(&mut self, note: Note) {
        if let Some(notes) = &mut self.lowered.notes
            && self.path != Value::ZERO
        {
            notes.push((note, self.path));
        }
    }

    pub(super) fn effect(&mut self, kind: EffectKind, guard: Value, result: Option<Value>) {
        if guard != Value::ZERO {
            self.lowered.effects.push(Effect {
                member: self.member,
                guard,
                kind,
                result,
            });
        }
    }

    /// Adds an effect on the current path, and gives its result of `bits` bits.
    pub(super) fn effect_with_result(&mut self, kind: EffectKind, bits: u32) -> Value {
        if self.path == Value::ZERO {
            return Value::ZERO;
        }
        let number = self.lowered.effects.len() as u32;
        let result = self
            .graph()
            .add(graph::Node::Effect(number), Known::signed(bits));
        self.effect(kind, self.path, Some(result));
        result
    }

    /// Faults on the current path where `fails` holds.
    fn check(&mut self, fails: Value, reason: Reason) {
        let guard = self.lowered.graph.both(self.path, fails);
        self.effect(EffectKind::Fault(reason), guard, None);
    }

    fn check_divisor(&mut self, divisor: &Bits) {
        let is_zero = self.graph().compare(Test::Equal, divisor.low(), 0);
        self.check(is_zero, Reason::DivisionByZero);
    }

    fn float(&mut self, op: FloatOp, node: Node<'_>) -> Bits {
        let mut given = Vec::from_iter(node.arguments().map(|it| self.value(it)));
        let mut control = given.pop().unwrap_or_default().low();
        let is_unknown = self.graph().compare(Test::NotBelow, control, float::MODES);
        self.check(is_unknown, Reason::RoundingMode);
        let graph = &mut self.lowered.graph;
        if let Some(scale) = given.get(3) {
            let steps = [
                (Alu::Min, MAX_SCALE),
                (Alu::Max, -MAX_SCALE),
                (Alu::ShiftLeft, 8),
            ];
            let scale = steps
                .into_iter()
                .fold(scale.low(), |it, (alu, number)| graph.alu(alu, it, number));
            control = graph.alu(Alu::Or, control, scale);
        }
        let [a, b, c] = [0, 1, 2].map(|index| given.get(index).map_or(Value::ZERO, Bits::low));
        let operation = float::Operation {
            op,
            from: given[0].width as u8,
            to: node.width as u8,
        };
        let (result, exceptions) = graph.float(operation, [a, b, c, control]);
        let exceptions = graph.select(self.path, exceptions, Value::ZERO);
        self.raised = graph.alu(Alu::Or, self.raised, exceptions);
        Bits::narrow(result, node.width)
    }
}
