//! Orders copies that happen at once, so that none destroys another's source.

use super::{Allocation, SpillLocation, Step};
use crate::mir::code::{BankId, Code, Physical};
use crate::target::registers::Registers;
use smallvec::SmallVec;
use std::ops::Range;

impl Allocation {
    /// The bank whose rule copies the operand after `operand` into it: the narrower of their homes.
    fn bank_of_move(&self, code: &Code, registers: &Registers, operand: usize) -> BankId {
        let sides = [operand, operand + 1].into_iter().filter_map(|index| {
            let own = &code.operands[index];
            match own.as_virtual().filter(|_| own.part.is_none()) {
                Some(register) => Some((false, code.virtuals[register as usize].bank)),
                None => Some((
                    true,
                    registers.get(self.register(code, registers, index)).bank?,
                )),
            }
        });
        let rank = |&(is_physical, bank): &(bool, BankId)| {
            let bytes = registers.bank(bank).bytes;
            (bytes == 0, is_physical, bytes)
        };
        sides.min_by_key(rank).map_or(0, |it| it.1)
    }

    /// Writes the steps of the move that has these `operands`.
    pub(super) fn write_moves(
        &mut self,
        code: &Code,
        registers: &Registers,
        operands: Range<usize>,
    ) {
        let mut pending = SmallVec::<[(Physical, Physical, BankId); 8]>::new();
        let mut last = SmallVec::<[Step; 8]>::new();
        for operand in operands.step_by(2) {
            let to = self.register(code, registers, operand);
            let bank = || self.bank_of_move(code, registers, operand);
            match self.spill_code[operand + 1].direct {
                Some(from) => last.push(Step::Load {
                    to,
                    from,
                    bank: bank(),
                }),
                None => match self.register(code, registers, operand + 1) {
                    from if registers.coincide(from, to) => {}
                    from => pending.push((to, from, bank())),
                },
            }
        }
        if let [(to, from, bank)] = pending[..] {
            self.steps.push(Step::Copy { to, from, bank });
            pending.clear();
        }
        // The sources that were set aside to break cycles, and where that happened.
        let mut aside = SmallVec::<[_; 2]>::new();
        let overlap = |a, b| registers.get(a).mask.overlaps(registers.get(b).mask);
        while !pending.is_empty() {
            let mut indices = 0..pending.len();
            let needed = |index: usize| {
                let mut others = indices.clone().filter(|&other| other != index);
                others.any(|other| overlap(pending[other].1, pending[index].0))
            };
            let ready = indices.clone().find(|&index| !needed(index));
            let blocks = |&index: &usize| pending.iter().any(|it| overlap(it.0, pending[index].1));
            let (to, from, bank) =
                pending.remove(ready.or_else(|| indices.find(blocks)).unwrap_or(0));
            if ready.is_none() {
                aside.push((self.steps.len(), to, from, bank));
            }
            self.steps.push(Step::Copy { to, from, bank });
        }
        // A stack access may itself need the scratch register, so the two ways never mix.
        let scratch = registers.scratch;
        for &(step, to, from, bank) in &aside {
            if aside.len() == 1 && Some(bank) == registers.get(scratch).bank {
                self.steps[step] = Step::Copy {
                    to: scratch,
                    from,
                    bank,
                };
                self.steps.push(Step::Copy {
                    to,
                    from: scratch,
                    bank,
                });
            } else {
                let slot = self.add_slot(registers.bank(bank).bytes);
                self.steps[step] = Step::Store {
                    to: slot,
                    from,
                    bank,
                };
                let from = SpillLocation::Slot(slot);
                self.steps.push(Step::Load { to, from, bank });
            }
        }
        self.steps.extend_from_slice(&last);
    }
}
