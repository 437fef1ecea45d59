//! Random functions on virtual registers, in the form that selection leaves.

use crate::mir::code::{Code, Operand, Physical, Role, SubsetId};
use crate::mir::graph::{Block, Exit};
use isagen_runtime::FormId;

/// The units that carry arguments; the first carries the result too.
const ARGUMENTS: [Physical; 3] = [0, 1, 2];
/// Two classes of four single registers each, which have none in common.
pub const EVEN: SubsetId = SubsetId(1);
pub const ODD: SubsetId = SubsetId(2);

/// Makes a function of a list of choices. Fewer and smaller choices make a simpler one.
pub struct Generator {
    choices: std::vec::IntoIter<u8>,
    code: Code,
    /// The values that the block being written may read.
    known: Vec<Operand>,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        usize::from(self.choices.next().unwrap_or(0)) % limit
    }

    fn bank(&self, operand: Operand) -> u8 {
        self.code.virtuals[operand.value as usize].bank
    }

    fn fresh(&mut self, bank: u8) -> Operand {
        let value = self.code.add_virtual(bank, false);
        self.known.push(value);
        value
    }

    fn any(&mut self) -> Operand {
        let index = self.below(self.known.len());
        self.known[index]
    }

    fn of_bank(&mut self, bank: u8) -> Operand {
        let fits = |it: &Operand| bank == 0 || self.bank(*it) == bank;
        let fitting = Vec::from_iter(self.known.iter().copied().filter(fits));
        let value = fitting[self.below(fitting.len())];
        let part = (self.bank(value) != bank).then(|| self.below(1 << self.bank(value)) as u8);
        Operand { part, ..value }
    }

    /// A new value that is a copy of the one unit `from`.
    fn copy_of(&mut self, from: Operand) -> Operand {
        let to = self.fresh(0);
        self.code.push_move(to, from);
        to
    }

    fn instruction(&mut self) {
        let (bank, form) = (self.below(3) as u8, FormId(0));
        let (a, b, same) = (self.any(), self.of_bank(0), self.of_bank(bank));
        match self.below(12) {
            0 => {
                let to = self.fresh(bank).written();
                self.code.push(form, Role::Pure, [to]);
            }
            1 | 2 => {
                let to = self.fresh(bank);
                self.code.push_moves([(to, same)]);
                if self.below(2) == 0 {
                    self.code
                        .push(form, Role::Plain, [Operand { writes: true, ..to }, b]);
                }
            }
            3 => {
                let passed = ARGUMENTS.map(|unit| (Operand::physical(unit), self.of_bank(0)));
                self.code.push_moves(passed);
                let callee = Some(b).filter(|_| self.below(2) == 0);
                self.code.push(form, Role::Call, callee);
                let result = self.fresh(0);
                self.code.push_moves([(result, Operand::physical(0))]);
            }
            4 => {
                let parts = [b, self.of_bank(0)];
                let whole = self.fresh(1);
                self.code.push_moves([0, 1].map(|part| {
                    (
                        Operand {
                            part: Some(part),
                            ..whole
                        },
                        parts[usize::from(part)],
                    )
                }));
            }
            8 => {
                let subset = [EVEN, ODD][self.below(2)];
                let input = Operand {
                    subset,
                    ..self.copy_of(b)
                };
                let to = Operand {
                    subset,
                    ..self.fresh(0).written()
                };
                self.code.push(form, Role::Plain, [to, input]);
            }
            9 => {
                let (to, distinct) = (self.fresh(bank), self.copy_of(b));
                self.code.virtuals[distinct.value as usize].is_distinct = true;
                self.known.retain(|it| it.value != distinct.value);
                self.code.push_pseudo(Role::Undefined, [to.written()]);
                self.code.push(
                    form,
                    Role::Plain,
                    [Operand { writes: true, ..to }, distinct, b],
                );
            }
            10 => {
                let named = Operand::physical([3, 4, 7][self.below(3)]);
                self.code.push_pseudo(Role::Reserve, [named]);
                let to = self.fresh(0).written();
                self.code.push(form, Role::Plain, [to, b]);
            }
            11 => {
                let inner = self.code.add_virtual(0, false);
                self.code.push(form, Role::Joined, []);
                self.code.push(form, Role::Joined, [inner.written(), b]);
                let to = self.fresh(0).written();
                self.code.push(form, Role::Plain, [to, inner, a]);
            }
            _ => {
                let to = self.fresh(bank).written();
                self.code.push(form, Role::Plain, [to, a, b]);
            }
        }
    }

    /// A chain of blocks, each of which may also skip the next or go back. Every block has phis.
    pub fn program(choices: Vec<u8>) -> Code {
        let mut this = Self {
            choices: choices.into_iter(),
            code: Code::default(),
            known: Vec::new(),
        };
        let count = 1 + this.below(7) as u32;
        let phis: Vec<_> = (0..count)
            .map(|_| [0, 0, 1].map(|bank| this.code.add_virtual(bank, true)))
            .collect();
        let parameters = ARGUMENTS.map(|unit| (this.fresh(0), Operand::physical(unit)));
        this.code.push_moves(parameters);
        for bank in [1, 2] {
            let to = this.fresh(bank).written();
            this.code.push(FormId(0), Role::Plain, [to]);
        }
        let (mut start, mut skipped) = (0, false);
        for block in 0..count {
            let dominating = this.known.len();
            for &phi in phis[block as usize].iter().filter(|_| block > 0) {
                let to = this.fresh(this.bank(phi));
                this.code.push_moves([(to, phi)]);
            }
            (0..this.below(10)).for_each(|_| this.instruction());
            let skips = !skipped && block + 2 < count && this.below(2) == 0;
            let exit = match this.below(2) {
                _ if block + 1 == count => Exit::None,
                _ if skips => Exit::Branch {
                    taken: block + 2,
                    other: block + 1,
                    chance: 0.5,
                },
                0 if block > 0 => Exit::Branch {
                    taken: 1 + this.below(block as usize) as u32,
                    other: block + 1,
                    chance: 0.5,
                },
                _ => Exit::Jump(block + 1),
            };
            for phi in exit.successors().flat_map(|to| phis[to as usize]) {
                let value = this.of_bank(this.bank(phi));
                this.code.push_moves([(phi, value)]);
            }
            let condition = this.any();
            this.code.push(FormId(0), Role::Plain, [condition]);
            if std::mem::replace(&mut skipped, skips) {
                this.known.truncate(dominating);
            }
            let (end, frequency) = (this.code.insts.len() as u32, this.below(20) as f32 / 2.0);
            this.code.blocks.push(Block {
                body: std::mem::replace(&mut start, end)..end,
                exit,
                frequency,
                ..Block::default()
            });
            this.code.order.push(block);
        }
        this.code
    }
}
