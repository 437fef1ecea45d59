//! Register allocation over units, so that pairs and longer spans may overlap single registers.

mod assign;
#[cfg(test)]
mod check;
mod coalesce;
mod live;
mod occupancy;

use crate::lists::Lists;
use crate::mir::code::{Code, Kind, Physical, Role};
use crate::target::registers::{MAX_UNITS, Registers};
use assign::Assigner;
use smallvec::SmallVec;
use std::ops::Range;

/// Where a value is kept when it has no register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpillLocation {
    /// The spill slot that starts this many bytes into the spill area.
    Slot(u32),
    /// Nowhere: the instruction with this index computes the value again at each use.
    Rematerialised(u32),
}

/// The spill code around one operand: a load before its instruction, or a store after.
#[derive(Clone, Copy, Default)]
struct Transfer {
    home: Option<SpillLocation>,
    load: bool,
    store: bool,
    /// The operand is the source of a move, and goes from its spill location straight to the destination.
    direct: bool,
}

/// One step of the allocated code. A store names the offset of its spill slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// An instruction, with the registers of [`Allocation::assigned`].
    Inst(u32),
    Copy {
        to: Physical,
        from: Physical,
    },
    Load {
        to: Physical,
        from: SpillLocation,
    },
    Store {
        to: u32,
        from: Physical,
    },
}

#[derive(Default)]
pub struct Allocation {
    pub steps: Vec<Step>,
    /// The steps of each block.
    pub bodies: Vec<Range<u32>>,
    /// For each virtual operand, the whole register.
    pub assigned: Vec<Physical>,
    pub spill_bytes: u32,
    /// The preserved units that the code uses.
    pub preserved: Vec<Physical>,
    transfers: Vec<Transfer>,
    /// For each instruction, whether coalescing or rematerialisation has removed it.
    dropped: Vec<bool>,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The registers that this function may not use.
    pub reserved: &'a [Physical],
    /// Whether values may share a register or slot to save copies.
    pub coalesce: bool,
}

/// Returns `None` if some instruction needs more registers than there are.
pub fn allocate(code: &Code, registers: &Registers, options: Options) -> Option<Allocation> {
    if registers.units <= 64 {
        allocate_in::<1>(code, registers, options)
    } else {
        allocate_in::<{ MAX_UNITS / 64 }>(code, registers, options)
    }
}

fn allocate_in<const W: usize>(
    code: &Code,
    registers: &Registers,
    options: Options,
) -> Option<Allocation> {
    let numbering = live::Numbering::new(code);
    let mut occurrences = live::occurrences(code);
    let mut segments = live::segments(code, &numbering, &occurrences);
    let leaders = coalesce::coalesce(code, &numbering, &mut segments, options.coalesce);
    let merged = |(to, from): (u32, u32)| leaders[to as usize] == leaders[from as usize];
    let mut result = Allocation {
        assigned: vec![0; code.operands.len()],
        transfers: vec![Transfer::default(); code.operands.len()],
        dropped: (0..code.insts.len() as u32)
            .map(|inst| live::copy(code, inst).is_some_and(merged))
            .collect(),
        ..Allocation::default()
    };
    occurrences.retain_mut(|(register, occurrence)| {
        *register = leaders[*register as usize];
        !result.dropped[occurrence.inst as usize]
    });
    let occurrences = Lists::new(leaders.len(), occurrences.iter().copied());
    let mut assigner = Assigner::<W>::new(code, &numbering, registers, &mut result);
    assigner.take_fixed(options.reserved);
    for (segments, register) in segments.into_iter().zip(0..) {
        if !occurrences.of(register).is_empty() {
            assigner.add(
                code.virtuals[register as usize].bank,
                segments,
                occurrences.of(register),
            );
        }
    }
    assigner.run()?;
    result.write_steps(code, registers);
    Some(result)
}

impl Allocation {
    fn add_slot(&mut self, bytes: u32) -> u32 {
        let offset = self.spill_bytes.next_multiple_of(bytes);
        self.spill_bytes = offset + bytes;
        offset
    }

    /// The physical register that an operand names.
    #[inline]
    pub fn register(&self, code: &Code, registers: &Registers, index: usize) -> Physical {
        let operand = &code.operands[index];
        match operand.kind {
            Kind::Virtual => registers.part(self.assigned[index], operand.part),
            _ => operand.value as Physical,
        }
    }

    fn write_steps(&mut self, code: &Code, registers: &Registers) {
        self.bodies = vec![0..0; code.blocks.len()];
        self.steps.reserve(code.insts.len());
        for &block in &code.order {
            let start = self.steps.len() as u32;
            for index in code.blocks[block as usize].body.clone() {
                if !self.dropped[index as usize] {
                    self.write_inst(code, registers, index);
                }
            }
            self.bodies[block as usize] = start..self.steps.len() as u32;
        }
    }

    fn write_inst(&mut self, code: &Code, registers: &Registers, index: u32) {
        let inst = &code.insts[index as usize];
        for operand in inst.operands() {
            if let Transfer {
                home: Some(from),
                load: true,
                ..
            } = self.transfers[operand]
            {
                self.steps.push(Step::Load {
                    to: self.assigned[operand],
                    from,
                });
            }
        }
        match inst.role {
            Role::Undefined => return,
            Role::Moves => self.write_moves(code, registers, inst.operands()),
            _ => self.steps.push(Step::Inst(index)),
        }
        for operand in inst.operands() {
            if let Transfer {
                home: Some(SpillLocation::Slot(to)),
                store: true,
                ..
            } = self.transfers[operand]
            {
                self.steps.push(Step::Store {
                    to,
                    from: self.assigned[operand],
                });
            }
        }
    }

    /// Orders copies that happen at once so that none destroys another's source.
    fn write_moves(&mut self, code: &Code, registers: &Registers, operands: Range<usize>) {
        let mut pending = SmallVec::<[(Physical, Physical); 8]>::new();
        let mut last = SmallVec::<[Step; 8]>::new();
        for operand in operands.step_by(2) {
            let to = self.register(code, registers, operand);
            match self.transfers[operand + 1] {
                Transfer {
                    home: Some(from),
                    direct: true,
                    ..
                } => last.push(Step::Load { to, from }),
                _ => pending.push((to, self.register(code, registers, operand + 1))),
            }
        }
        pending.retain(|(to, from)| to != from);
        // The sources that were set aside to break cycles, and where that happened.
        let mut aside = SmallVec::<[(usize, Physical, Physical); 2]>::new();
        while !pending.is_empty() {
            let needed = |index: usize| {
                let to = registers.get(pending[index].0).span;
                let mut others = pending.iter().enumerate().filter(|other| other.0 != index);
                others.any(|(_, other)| registers.get(other.1).span.overlaps(to))
            };
            let ready = (0..pending.len()).find(|&index| !needed(index));
            let blocks = |&index: &usize| {
                let from = registers.get(pending[index].1).span;
                pending
                    .iter()
                    .any(|other| registers.get(other.0).span.overlaps(from))
            };
            let (to, from) = pending.remove(
                ready
                    .or_else(|| (0..pending.len()).find(blocks))
                    .unwrap_or(0),
            );
            if ready.is_none() {
                aside.push((self.steps.len(), to, from));
            }
            self.steps.push(Step::Copy { to, from });
        }
        // A stack access may itself need the scratch register, so the two ways never mix.
        let scratch = registers.scratch;
        for &(step, to, from) in &aside {
            let bank = registers.get(to).bank;
            if aside.len() == 1 && bank == registers.get(scratch).bank {
                self.steps[step] = Step::Copy { to: scratch, from };
                self.steps.push(Step::Copy { to, from: scratch });
            } else {
                let slot = self.add_slot(registers.bank(bank.unwrap_or(0)).bytes);
                self.steps[step] = Step::Store { to: slot, from };
                self.steps.push(Step::Load {
                    to,
                    from: SpillLocation::Slot(slot),
                });
            }
        }
        self.steps.extend(last);
    }
}
