//! Starts loads together, so that a thread waits for them once and not for each in turn.
//!
//! It runs while each register but a variable is still written once.

use isagen_backend::mir::code::{Code, Inst, Role};
use isagen_backend::target::Target;

/// The most loads that are started at once. Each holds a register until its use.
const BATCH: usize = 12;
/// How many instructions are searched for them, and how many may move with one for its address.
const REACH: usize = 200;
const ADDRESS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// Its instruction is yet to be placed, and has this index.
    Due(usize),
    /// A load of the current batch writes it.
    Loading,
}

struct Lifter<'a> {
    code: &'a Code,
    registers: Vec<State>,
    placed: Vec<bool>,
    order: Vec<Inst>,
}

impl Lifter<'_> {
    fn note(&mut self, index: usize, state: State) {
        let written = self
            .code
            .operands_of(&self.code.insts[index])
            .iter()
            .filter(|it| it.writes);
        written
            .filter_map(|it| it.as_virtual())
            .for_each(|it| self.registers[it as usize] = state);
    }

    fn place(&mut self, index: usize, state: State) {
        if !std::mem::replace(&mut self.placed[index], true) {
            self.order.push(self.code.insts[index]);
            self.note(index, state);
        }
    }

    /// Whether an instruction only computes, from registers that nothing writes again.
    fn computes(&self, inst: &Inst) -> bool {
        let mut virtuals = self
            .code
            .operands_of(inst)
            .iter()
            .filter_map(|it| Some((it.as_virtual()?, it)));
        matches!(inst.role, Role::Pure | Role::Moves)
            && virtuals.all(|(register, it)| {
                !(self.code.virtuals[register as usize].variable || it.reads && it.writes)
            })
    }

    /// Lists what has to come before `index`, and then that. `None` if it has to stay.
    fn gather(&self, index: usize, depth: usize, moved: &mut Vec<usize>) -> Option<()> {
        let read = self
            .code
            .operands_of(&self.code.insts[index])
            .iter()
            .filter(|it| it.reads);
        for register in read.filter_map(|it| it.as_virtual()) {
            match self.registers[register as usize] {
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
        let body = &code.blocks[block as usize].body;
        let body = body.start as usize..body.end as usize;
        body.clone()
            .for_each(|index| lifter.note(index, State::Due(index)));
        for index in body.clone() {
            let starts = is_load(&code.insts[index]) && !lifter.placed[index];
            for ahead in (index..body.end).take(if starts { REACH } else { 0 }) {
                let inst = &code.insts[ahead];
                if batch.len() == BATCH
                    || !(is_load(inst) || matches!(inst.role, Role::Pure | Role::Moves))
                {
                    break;
                }
                moved.clear();
                if is_load(inst)
                    && !lifter.placed[ahead]
                    && lifter.gather(ahead, 0, &mut moved).is_some()
                {
                    moved.iter().for_each(|&it| {
                        lifter.place(
                            it,
                            if it == ahead {
                                State::Loading
                            } else {
                                State::Ready
                            },
                        )
                    });
                    batch.push(ahead);
                }
            }
            batch
                .drain(..)
                .for_each(|load| lifter.note(load, State::Ready));
            lifter.place(index, State::Ready);
        }
    }
    code.insts = lifter.order;
}
