//! Turns variables into SSA values, once all of a function's blocks are known.
//!
//! Within a block, a variable is the last value that it was given. A read before any write there
//! gets a *placeholder*. At the end, phis go where a live variable's writes meet, which is found
//! for 64 variables at a time, and a walk down the dominator tree replaces the placeholders.

use crate::error::{Fault, Result};
use crate::ir::flow::{Flow, NONE};
use crate::ir::{BlockId, Function, Inst, Op, TypeId, ValueId};
use crate::lists::Lists;

const BATCH: usize = u64::BITS as usize;

struct Variable {
    ty: TypeId,
    /// The variable's last entry in [`Variables::mentions`], or [`NONE`].
    mention: u32,
    /// Whether any block reads the variable before it writes it.
    crosses_blocks: bool,
    /// The variable's value where the walk of the dominator tree stands.
    value: ValueId,
}

/// What one block does with one variable.
#[derive(Clone, Copy, Default)]
struct Mention {
    block: BlockId,
    variable: u32,
    /// The placeholder for the value on entry, or [`NONE`] if that is not read.
    entering: ValueId,
    /// The position of the read that made the placeholder.
    at: u32,
    /// The value on exit.
    leaving: ValueId,
}

/// Sets of the variables of one batch, for one block.
#[derive(Clone, Copy, Default)]
struct Sets {
    written: u64,
    live_in: u64,
    phis: u64,
    /// The last search for a join's phis that passed this block.
    search: u32,
}

#[derive(Clone, Copy, Default)]
struct Phi {
    variable: u32,
    result: ValueId,
    /// The position of the next input among the function's operands.
    next: u32,
}

/// The variables of the function that is being built.
#[derive(Default)]
pub struct Variables {
    variables: Vec<Variable>,
    mentions: Vec<Mention>,
    /// The variables that cross blocks. A variable's position here gives its batch and its bit.
    crossing: Vec<u32>,
    sets: Vec<Sets>,
    phis: Vec<(BlockId, Phi)>,
    phis_by_block: Lists<Phi>,
    mentions_by_block: Lists<Mention>,
    /// The reachable blocks, each before those that it dominates.
    preorder: Vec<BlockId>,
    /// The values that the blocks above the walk have replaced, each after its block and variable.
    undo: Vec<(BlockId, u32, ValueId)>,
    /// For each value, the one that stands in its place.
    replacements: Vec<ValueId>,
}

impl Variables {
    pub fn clear(&mut self) {
        self.variables.clear();
        self.mentions.clear();
        self.crossing.clear();
        self.phis.clear();
    }

    pub fn add(&mut self, ty: TypeId) -> u32 {
        self.variables.push(Variable {
            ty,
            mention: NONE,
            crosses_blocks: false,
            value: NONE,
        });
        self.variables.len() as u32 - 1
    }

    /// Notes that `block` gives `variable` a value, and gives the variable's type.
    #[inline]
    pub fn set(&mut self, variable: u32, block: BlockId, value: ValueId) -> TypeId {
        self.mention(variable, block).leaving = value;
        self.variables[variable as usize].ty
    }

    /// The value of `variable` in the current block, for a read at the position `at`.
    #[inline]
    pub fn get(&mut self, variable: u32, function: &mut Function, at: usize) -> ValueId {
        let ty = self.variables[variable as usize].ty;
        let mention = self.mention(variable, function.current);
        if mention.leaving != NONE {
            return mention.leaving;
        }
        let placeholder = function.add_value(ty, None);
        (mention.entering, mention.leaving, mention.at) = (placeholder, placeholder, at as u32);
        if !std::mem::replace(&mut self.variables[variable as usize].crosses_blocks, true) {
            self.crossing.push(variable);
        }
        placeholder
    }

    #[inline]
    fn mention(&mut self, variable: u32, block: BlockId) -> &mut Mention {
        let last = &mut self.variables[variable as usize].mention;
        if (self.mentions.get(*last as usize)).is_none_or(|it| it.block != block) {
            *last = self.mentions.len() as u32;
            self.mentions.push(Mention {
                block,
                variable,
                entering: NONE,
                at: 0,
                leaving: NONE,
            });
        }
        &mut self.mentions[*last as usize]
    }

    /// Replaces the placeholders in `function`, and adds the phis that this takes to `heads`.
    pub fn resolve(
        &mut self,
        function: &mut Function,
        flow: &Flow,
        heads: &mut Vec<(BlockId, Inst)>,
    ) -> Result<()> {
        if self.crossing.is_empty() {
            return Ok(());
        }
        let variables = &mut self.variables;
        self.mentions
            .retain(|it| variables[it.variable as usize].crosses_blocks);
        // Building is over, so `mention` is free to hold each variable's position in `crossing`.
        for (&variable, position) in self.crossing.iter().zip(0..) {
            variables[variable as usize].mention = position;
        }
        for batch in 0..self.crossing.len().div_ceil(BATCH) {
            self.find_liveness(batch, flow);
            if let live @ 1.. = self.sets[0].live_in {
                return Err(self.unset(batch, live.trailing_zeros(), flow));
            }
            self.find_phis(flow);
            self.add_phis(batch, function, flow, heads);
        }
        self.rename(function, flow);
        function.replace_values(&self.replacements);
        Ok(())
    }

    /// Fills `written` and `live_in` for the variables of `batch`.
    fn find_liveness(&mut self, batch: usize, flow: &Flow) {
        self.sets.clear();
        self.sets.resize(flow.blocks.len(), Sets::default());
        for mention in &self.mentions {
            let position = self.variables[mention.variable as usize].mention as usize;
            let bit = u64::from(position / BATCH == batch) << (position % BATCH);
            let sets = &mut self.sets[mention.block as usize];
            sets.live_in |= if mention.entering != NONE { bit } else { 0 };
            sets.written |= if mention.leaving != mention.entering {
                bit
            } else {
                0
            };
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in flow.order.iter().rev() {
                let live = self.sets[block as usize].live_in;
                for &before in flow.predecessors.of(block) {
                    let sets = &mut self.sets[before as usize];
                    let new = live & !sets.written & !sets.live_in;
                    sets.live_in |= new;
                    // An earlier block is still to come in this pass.
                    changed |= new != 0 && flow.block(before).rank >= flow.block(block).rank;
                }
            }
        }
    }

    /// Fills `phis`. A join needs one for each live variable that gets a value in a block between
    /// the join's dominator and one of its predecessors, on the dominator tree.
    fn find_phis(&mut self, flow: &Flow) {
        let (mut changed, mut search) = (true, 0);
        while std::mem::take(&mut changed) {
            for &join in &flow.order {
                let (predecessors, own) = (flow.predecessors.of(join), self.sets[join as usize]);
                if predecessors.len() < 2 || own.live_in == own.phis {
                    continue;
                }
                let (top, mut defined) = (flow.block(join).dominator, 0);
                search += 1;
                for &(mut block) in predecessors {
                    while block != top && self.sets[block as usize].search != search {
                        let sets = &mut self.sets[block as usize];
                        (defined, sets.search) = (defined | sets.written | sets.phis, search);
                        block = flow.block(block).dominator;
                    }
                }
                changed |= defined & own.live_in != own.phis;
                self.sets[join as usize].phis = defined & own.live_in;
            }
        }
    }

    /// Makes the phis of `batch`, with room for their inputs.
    fn add_phis(
        &mut self,
        batch: usize,
        function: &mut Function,
        flow: &Flow,
        heads: &mut Vec<(BlockId, Inst)>,
    ) {
        for &block in &flow.order {
            let mut rest = self.sets[block as usize].phis;
            while rest != 0 {
                let variable = self.crossing[batch * BATCH + rest.trailing_zeros() as usize];
                rest &= rest - 1;
                let (ty, next) = (
                    self.variables[variable as usize].ty,
                    function.operands.len(),
                );
                let end = next + 2 * flow.predecessors.of(block).len();
                function.operands.resize(end, 0);
                let phi = Inst {
                    op: Op::Phi,
                    ty,
                    result: function.add_value(ty, None),
                    operands: next as u32..end as u32,
                    contract: false,
                    at: function.insts_of(block)[0].at,
                };
                let (result, next) = (phi.result, next as u32);
                self.phis.push((
                    block,
                    Phi {
                        variable,
                        result,
                        next,
                    },
                ));
                heads.push((block, phi));
            }
        }
    }

    /// Finds what each placeholder stands for, and the inputs of the phis.
    fn rename(&mut self, function: &mut Function, flow: &Flow) {
        let blocks = flow.blocks.len();
        self.phis_by_block.fill(blocks, self.phis.iter().copied());
        (self.mentions_by_block).fill(blocks, self.mentions.iter().map(|&it| (it.block, it)));
        self.replacements.clear();
        self.replacements.extend(0..function.values.len() as u32);
        self.undo.clear();
        flow.dominator_preorder(&mut self.preorder);
        let (variables, undo) = (&mut self.variables, &mut self.undo);
        for &block in &self.preorder {
            while let Some((_, variable, value)) = undo.pop_if(|it| !flow.dominates(it.0, block)) {
                variables[variable as usize].value = value;
            }
            let mut give = |variables: &mut [Variable], variable: u32, value| {
                let old = std::mem::replace(&mut variables[variable as usize].value, value);
                undo.push((block, variable, old));
            };
            for phi in self.phis_by_block.of(block) {
                give(variables, phi.variable, phi.result);
            }
            let mentions = self.mentions_by_block.of(block);
            for read in mentions.iter().filter(|it| it.entering != NONE) {
                self.replacements[read.entering as usize] = variables[read.variable as usize].value;
            }
            for write in mentions.iter().filter(|it| it.leaving != it.entering) {
                give(
                    variables,
                    write.variable,
                    self.replacements[write.leaving as usize],
                );
            }
            for &next in flow.successors.of(block) {
                for phi in self.phis_by_block.of_mut(next) {
                    let value = variables[phi.variable as usize].value;
                    function.operands[phi.next as usize..][..2].copy_from_slice(&[value, block]);
                    function.values[value as usize].uses += 1;
                    phi.next += 2;
                }
            }
        }
    }

    /// The error for the variable with this `bit` in `batch`, which is live on entry to the function.
    #[cold]
    fn unset(&self, batch: usize, bit: u32, flow: &Flow) -> Fault {
        let variable = self.crossing[batch * BATCH + bit as usize];
        let mut reads = vec![None; flow.blocks.len()];
        let own = self.mentions.iter().filter(|it| it.variable == variable);
        for read in own.filter(|it| it.entering != NONE) {
            reads[read.block as usize] = Some(read.at);
        }
        // Until a read, a block in which the variable is live cannot have written it.
        let (mut work, mut seen, mut at) = (vec![0], vec![false; reads.len()], None);
        while let (Some(block), None) = (work.pop(), at) {
            let is_live = self.sets[block as usize].live_in >> bit & 1 == 1;
            if is_live && !std::mem::replace(&mut seen[block as usize], true) {
                at = reads[block as usize];
                work.extend(flow.successors.of(block));
            }
        }
        let message = format!("variable {variable} is not set on every path to here");
        Fault::new(at.unwrap_or(0) as usize, message)
    }
}
