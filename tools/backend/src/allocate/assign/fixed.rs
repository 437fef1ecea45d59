//! What the code itself does with registers, before any range has one: calls, bundles and the
//! registers that instructions name.

use super::Assigner;
use crate::allocate::occupancy::Units;
use crate::mir::code::{Operand, Physical, Role};

impl<const W: usize> Assigner<'_, W> {
    /// Takes what calls destroy, what their arguments occupy, what instructions reserve, and
    /// `reserved` throughout. Also finds the stretches and the bundles.
    pub(super) fn take_fixed(&mut self, reserved: &[Physical]) {
        let (code, registers) = (self.code, self.registers);
        let (mut stretch, mut moves, mut reserve, mut bundle) = (0, 0, None, None);
        let operands = |inst: u32| code.operands_of(&code.insts[inst as usize]).iter();
        let is_physical = |it: &Operand| it.as_virtual().is_none();
        self.result.bundles.clear();
        for (inst, index) in code.insts.iter().zip(0..) {
            let block = self.numbering.block_of[index as usize];
            if self.numbering.starts[block as usize] == index * 2 {
                let previous = self.numbering.block_of[index.saturating_sub(1) as usize];
                stretch += u32::from(self.numbering.predecessors.of(block) != [previous]);
            }
            self.stretches[index as usize] = stretch;
            match inst.role {
                Role::Moves if operands(index).next().is_none_or(is_physical) => moves = index,
                Role::Pure | Role::Moves | Role::Undefined => {}
                Role::Reserve => reserve = Some(index),
                Role::Joined => _ = bundle.get_or_insert(index),
                role => {
                    if let Some(first) = bundle.take() {
                        self.result.bundles.push(first..index + 1);
                    }
                    for (first, operand) in reserve
                        .take()
                        .into_iter()
                        .flat_map(|it| operands(it).map(move |own| (it, own)))
                    {
                        let register = operand.value as Physical;
                        self.used = self.used.with(registers.get(register).mask);
                        self.fixed.push((first * 2 + 1, index * 2 + 2, register));
                    }
                    if role != Role::Call {
                        continue;
                    }
                    stretch += 1;
                    self.occupancy
                        .take(index * 2 + 1, index * 2 + 2, &self.lost);
                    // Only the call's own values, such as a callee, have to stay clear of the arguments.
                    if (moves + 1..=index).any(|it| operands(it).any(|it| !is_physical(it))) {
                        let arguments = operands(moves).step_by(2).map(|it| it.value as Physical);
                        self.fixed
                            .extend(arguments.map(|it| (moves * 2 + 1, index * 2 + 1, it)));
                    }
                }
            }
        }
        let end = code.insts.len() as u32 * 2 + 1;
        self.fixed.extend(reserved.iter().map(|&it| (0, end, it)));
        for &(start, end, register) in self.fixed.iter() {
            let units = Units::NONE.with(registers.get(register).mask);
            self.occupancy.take(start, end, &units);
        }
    }
}
