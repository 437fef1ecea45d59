//! Register allocation over units, so that pairs and longer spans may overlap single registers.

mod assign;
mod check;
mod coalesce;
mod live;
mod moves;
mod occupancy;

pub use check::Checker;

use crate::lists::{Lists, refill};
use crate::mir::code::{BankId, Code, Kind, Physical, Role};
use crate::target::registers::{MAX_UNITS, Registers};
use assign::Assigner;
use live::WholeCopy;
use occupancy::Occupancy;
use std::ops::Range;

/// Where a value is kept when it has no register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpillLocation {
    /// The spill slot that starts this many bytes into the spill area.
    Slot(u32),
    /// Nowhere: the instruction with this index computes the value again at each use.
    Rematerialised(u32),
}

/// The spill code of one operand.
#[derive(Clone, Copy, Default)]
struct SpillCode {
    /// Where the value is loaded from before the instruction.
    load: Option<SpillLocation>,
    /// Where the value is stored after the instruction.
    store: Option<SpillLocation>,
    /// For the source of a move: where the value is loaded from, straight into the destination.
    direct: Option<SpillLocation>,
}

/// One step of the allocated code. A store names the offset of its spill slot, and `bank` says how
/// much of a register is moved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// An instruction, with the registers of [`Allocation::assigned`].
    Inst(u32),
    Copy {
        to: Physical,
        from: Physical,
        bank: BankId,
    },
    Load {
        to: Physical,
        from: SpillLocation,
        bank: BankId,
    },
    Store {
        to: u32,
        from: Physical,
        bank: BankId,
    },
}

/// A function's code with its registers, copies and spills.
#[derive(Default)]
pub struct Allocation {
    pub steps: Vec<Step>,
    /// The steps of each block.
    pub bodies: Vec<Range<u32>>,
    /// For each virtual operand, the whole register.
    pub assigned: Vec<Physical>,
    /// The size of the spill area.
    pub spill_bytes: u32,
    /// The preserved units that the code uses.
    pub preserved: Vec<Physical>,
    /// The spill code of each operand.
    spill_code: Vec<SpillCode>,
    /// For each instruction, whether coalescing or rematerialisation has removed it.
    dropped: Vec<bool>,
    /// For each instruction, whether any of its operands has spill code.
    spilled: Vec<bool>,
    /// The instructions of each bundle, in order.
    bundles: Vec<Range<u32>>,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The registers that this function may not use.
    pub reserved: &'a [Physical],
    /// Whether values may share a register or slot to save copies.
    pub coalesce: bool,
}

/// The register allocator, with memory that it uses again for each function.
#[derive(Default)]
pub struct Allocator {
    numbering: live::Numbering,
    liveness: live::Liveness,
    coalescer: coalesce::Coalescer,
    /// The occurrences of each register that stands for others after coalescing.
    occurrences: Lists<live::Occurrence>,
    ranges: assign::Memory,
    /// The occupancy for a target of at most 64 units, and that for any other.
    narrow: Occupancy<1>,
    wide: Occupancy<{ MAX_UNITS / 64 }>,
    result: Allocation,
}

impl Allocator {
    /// Allocates the registers of `code`. Gives `None` if some instruction needs more registers than
    /// there are.
    pub fn allocate(
        &mut self,
        code: &Code,
        registers: &Registers,
        options: Options,
    ) -> Option<&mut Allocation> {
        let (numbering, liveness, result) =
            (&mut self.numbering, &mut self.liveness, &mut self.result);
        numbering.fill(code);
        liveness.find(code, numbering);
        // A value with no home has no instruction that copies it.
        let is_homeless =
            |it: &&WholeCopy| registers.bank(code.virtuals[it.to as usize].bank).bytes == 0;
        let copies = match options.coalesce {
            true => &liveness.copies,
            false => &Vec::from_iter(liveness.copies.iter().filter(is_homeless).copied()),
        };
        let leaders = (self.coalescer).coalesce(code, numbering, copies, &mut liveness.segments);
        refill(
            &mut result.spill_code,
            code.operands.len(),
            SpillCode::default(),
        );
        refill(&mut result.spilled, code.insts.len(), false);
        let dropped = refill(&mut result.dropped, code.insts.len(), false);
        for copy in &liveness.copies {
            dropped[copy.inst as usize] = leaders[copy.to as usize] == leaders[copy.from as usize];
        }
        let kept = liveness
            .all
            .iter()
            .filter(|it| !dropped[it.1.inst as usize]);
        let led = kept.map(|&(register, occurrence)| (leaders[register as usize], occurrence));
        self.occurrences.fill(leaders.len(), led);
        result.spill_bytes = 0;
        let input = assign::Input {
            code,
            numbering,
            registers,
            reserved: options.reserved,
            occurrences: &self.occurrences,
            segments: &mut liveness.segments,
        };
        match registers.units <= 64 {
            true => Assigner::assign_all(input, &mut self.ranges, &mut self.narrow, result)?,
            false => Assigner::assign_all(input, &mut self.ranges, &mut self.wide, result)?,
        }
        result.write_steps(code, registers);
        Some(result)
    }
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
        refill(&mut self.bodies, code.blocks.len(), 0..0);
        self.steps.clear();
        for &block in &code.order {
            let (start, mut bundle) = (self.steps.len() as u32, None);
            for index in code.blocks[block as usize].body.clone() {
                let role = code.insts[index as usize].role;
                let is_pseudo = matches!(role, Role::Undefined | Role::Moves | Role::Reserve);
                if self.dropped[index as usize] {
                    continue;
                } else if role == Role::Joined {
                    bundle.get_or_insert(self.steps.len());
                }
                if is_pseudo || self.spilled[index as usize] {
                    self.write_inst(code, registers, index);
                } else {
                    self.steps.push(Step::Inst(index));
                }
                if let Some(first) = bundle.take_if(|_| !is_pseudo && role != Role::Joined) {
                    self.steps[first..].sort_by_key(|step| match step {
                        Step::Load { .. } => 0,
                        Step::Inst(_) | Step::Copy { .. } => 1,
                        Step::Store { .. } => 2,
                    });
                }
            }
            self.bodies[block as usize] = start..self.steps.len() as u32;
        }
    }

    /// The instructions of the bundle that has the instruction `inst`, or only that one.
    fn bundle(&self, inst: u32) -> Range<u32> {
        let next = self
            .bundles
            .get(self.bundles.partition_point(|it| it.end <= inst));
        next.filter(|it| it.start <= inst)
            .cloned()
            .unwrap_or(inst..inst + 1)
    }

    /// Writes an instruction with its spill code, or the copies of a move.
    fn write_inst(&mut self, code: &Code, registers: &Registers, index: u32) {
        let inst = &code.insts[index as usize];
        let bank = |operand: usize| code.virtuals[code.operands[operand].value as usize].bank;
        for operand in inst.operands() {
            if let Some(from) = self.spill_code[operand].load {
                let (to, bank) = (self.assigned[operand], bank(operand));
                self.steps.push(Step::Load { to, from, bank });
            }
        }
        match inst.role {
            Role::Undefined | Role::Reserve => return,
            Role::Moves => self.write_moves(code, registers, inst.operands()),
            _ => self.steps.push(Step::Inst(index)),
        }
        for operand in inst.operands() {
            if let Some(SpillLocation::Slot(to)) = self.spill_code[operand].store {
                let (from, bank) = (self.assigned[operand], bank(operand));
                self.steps.push(Step::Store { to, from, bank });
            }
        }
    }
}
