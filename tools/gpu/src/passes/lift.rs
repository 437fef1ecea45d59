//! Starts loads together, so that a thread waits for them once and not for each in turn.
//!
//! The pass runs while each register but a variable is still written once.

use isagen_backend::mir::code::{Code, Inst, Operand, Role};
use isagen_backend::target::Target;

/// The most loads that are started at once. Each holds a register until its use.
const BATCH: usize = 12;
/// How many instructions are searched for further loads.
const REACH: usize = 200;
/// The most instructions that move with a load, to compute its address.
const ADDRESS: usize = 6;

/// Whether a virtual register's value can be read at the end of the new order.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// The instruction with this index writes the register, and is yet to be placed.
    Due(usize),
    /// A load of the current batch writes the register.
    Loading,
}

struct Lifter<'a> {
    code: &'a Code,
    registers: Vec<State>,
    placed: Vec<bool>,
    /// The instructions that have been placed, in their new order.
    order: Vec<Inst>,
}

impl Lifter<'_> {
    /// Gives `state` to the registers that the instruction `index` writes.
    fn note(&mut self, index: usize, state: State) {
        for (register, operand) in self.code.virtuals_of(&self.code.insts[index]) {
            if operand.writes {
                self.registers[register] = state;
            }
        }
    }

    fn place(&mut self, index: usize) {
        if !std::mem::replace(&mut self.placed[index], true) {
            self.order.push(self.code.insts[index]);
            self.note(index, State::Ready);
        }
    }

    /// Whether an instruction only computes, from registers that nothing writes again.
    fn computes(&self, inst: &Inst) -> bool {
        let is_final = |(register, it): (usize, &Operand)| {
            !(self.code.virtuals[register].variable || it.reads && it.writes)
        };
        matches!(inst.role, Role::Pure | Role::Moves) && self.code.virtuals_of(inst).all(is_final)
    }

    /// Adds to `moved` the instructions that have to come before `index`, and then `index`. Gives
    /// `None` if one of them cannot move.
    fn gather(&self, index: usize, depth: usize, moved: &mut Vec<usize>) -> Option<()> {
        let named = self.code.virtuals_of(&self.code.insts[index]);
        for (register, _) in named.filter(|it| it.1.reads) {
            match self.registers[register] {
                State::Ready => {}
                State::Due(source) if moved.contains(&source) => {}
                State::Due(source)
                    if depth + moved.len() < ADDRESS && self.computes(&self.code.insts[source]) =>
                {
                    self.gather(source, depth + 1, moved)?;
                }
                _ => return None,
            }
        }
        moved.push(index);
        Some(())
    }
}

/// Moves loads up to an earlier load of their block, past instructions that only compute.
pub fn loads(code: &mut Code, target: &Target) {
    let count = code.insts.len();
    let registers = vec![State::Ready; code.virtuals.len()];
    let mut lifter = Lifter {
        code,
        registers,
        placed: vec![false; count],
        order: Vec::with_capacity(count),
    };
    let is_load = |inst: &Inst| inst.role == Role::Plain && target.loads(inst.form);
    let (mut batch, mut moved) = (Vec::new(), Vec::new());
    for &block in &code.order {
        let body = code.block(block).range();
        for index in body.clone() {
            lifter.note(index, State::Due(index));
        }
        for index in body.clone() {
            let starts = is_load(&code.insts[index]) && !lifter.placed[index];
            for ahead in (index..body.end).take(if starts { REACH } else { 0 }) {
                let inst = &code.insts[ahead];
                let can_pass = is_load(inst) || matches!(inst.role, Role::Pure | Role::Moves);
                if batch.len() == BATCH || !can_pass {
                    break;
                }
                moved.clear();
                if is_load(inst)
                    && !lifter.placed[ahead]
                    && lifter.gather(ahead, 0, &mut moved).is_some()
                {
                    moved.iter().for_each(|&it| lifter.place(it));
                    lifter.note(ahead, State::Loading);
                    batch.push(ahead);
                }
            }
            for load in batch.drain(..) {
                lifter.note(load, State::Ready);
            }
            lifter.place(index);
        }
    }
    code.insts = lifter.order;
}
