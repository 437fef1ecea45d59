//! Branches, phis, selects and switches.

use super::{Lowerer, Parts, build::mask, memory::Pointer};
use crate::error::{Fault, Result};
use crate::ir::flow::{Flow, NONE, odds};
use crate::ir::{self, BlockId, Compare, Constant, IntExtension, ValueId};
use crate::lists::Lists;
use crate::mir::graph::{Exit, Id, Label, Op, Ty};

/// The fewest ranges of cases that get a jump table, and the most entries for each.
const TABLE_CASES: usize = 4;
const TABLE_SPREAD: u64 = 12;

/// Consecutive values with one target.
#[derive(Clone, Copy)]
struct Cases {
    low: i64,
    high: i64,
    target: Label,
}

/// One input of a phi, listed under the block that it comes from.
#[derive(Clone, Copy, Default)]
pub struct Input {
    /// The block that the phi is in.
    pub block: BlockId,
    /// The phi's index among the instructions.
    pub phi: u32,
    pub value: ValueId,
}

/// For each block, the inputs that it gives to phis, sorted by the phis' blocks.
pub fn inputs(function: &ir::Function, flow: &Flow) -> Lists<Input> {
    let mut inputs = Vec::new();
    for block in (0..function.blocks.len() as u32).filter(|&block| flow.block(block).rank != NONE) {
        let first = function.blocks[block as usize].insts.start;
        let insts = function.insts_of(block).iter().zip(first..);
        for (inst, phi) in insts.take_while(|(inst, _)| inst.op == ir::Op::Phi) {
            for pair in function.operands_of(inst).chunks_exact(2) {
                let (value, from) = (pair[0], pair[1]);
                inputs.push((from, Input { block, phi, value }));
            }
        }
    }
    Lists::new(function.blocks.len(), inputs.iter().copied())
}

impl<'a> Lowerer<'a, '_> {
    /// A loop on the values `initial`. `step` gives their next values, and whether the loop has finished.
    /// The loop runs about `trips` times, and finishes with this `chance`. Gives the last values.
    pub fn repeat_until(
        &mut self,
        initial: &[Id],
        (trips, chance): (f32, f32),
        step: impl FnOnce(&mut Self, &[Id]) -> (Parts, Id),
    ) -> Parts {
        let variables = self.variables_for(initial);
        let (body, done) = (self.new_block(trips), self.new_block(1.0));
        self.set_all(&variables, initial);
        self.end(Exit::Jump(body));
        self.start(body);
        let values = self.get_all(&variables);
        let (next, finished) = step(self, &values);
        self.set_all(&variables, &next);
        self.branch(finished, done, body, chance);
        self.start(done);
        next
    }

    /// A copy of `condition` if it is an integer comparison, since repeating one is cheaper than
    /// keeping its result.
    fn fresh_condition(&mut self, condition: Id) -> Id {
        let node = self.graph[condition];
        if node.op == Op::Compare && !node.from.is_float() && !self.abi.tables.keep_conditions {
            self.push(node)
        } else {
            condition
        }
    }

    /// Ends the block with a branch; `chance` is that of `yes`.
    pub fn branch(&mut self, condition: Id, yes: Label, no: Label, chance: f32) {
        self.branch_within(condition, [yes, no], chance, 4);
    }

    /// [`Self::branch`], which looks through at most `depth` levels of `not`, `and` and `or`.
    fn branch_within(&mut self, condition: Id, [yes, no]: [Label; 2], chance: f32, depth: u32) {
        let node = self.graph[condition];
        let [a, b, _] = node.operands;
        match node.op {
            _ if yes == no => self.end(Exit::Jump(yes)),
            Op::Xor if depth > 0 && self.known(b) == Some(1) => {
                self.branch_within(a, [no, yes], 1.0 - chance, depth - 1);
            }
            Op::And | Op::Or if depth > 0 && node.sole && self.abi.tables.branch_for_logic => {
                let second = self.new_block(0.7);
                let (first, chance) = match node.op {
                    Op::And => ([second, no], chance.sqrt()),
                    _ => ([yes, second], 1.0 - (1.0 - chance).sqrt()),
                };
                self.branch_within(a, first, chance, depth - 1);
                self.start(second);
                self.branch_within(b, [yes, no], chance, depth - 1);
            }
            _ => {
                let condition = self.fresh_condition(condition);
                let label = self.node_with(Op::Label, Ty::Symbol, &[], yes.into());
                self.node(Op::Brif, Ty::Void, &[condition, label]);
                self.end(Exit::Branch {
                    taken: yes,
                    other: no,
                    chance,
                });
            }
        }
    }

    /// `select`, part by part.
    pub fn choose(&mut self, condition: Id, a: &[Id], b: &[Id]) -> Parts {
        if let Some(known) = self.known(condition) {
            return Parts::from_slice(if known != 0 { a } else { b });
        }
        if let (&[a], &[b]) = (a, b)
            && let Some(chosen) = self.choose_by_arithmetic(condition, a, b)
        {
            return Parts::from_slice(&[chosen]);
        }
        let chosen: Parts = if self.abi.tables.branch_for_select || !self.can_select(a) {
            let variables = self.variables_for(a);
            let (other, join) = (self.new_block(0.5), self.new_block(1.0));
            // The value set first shares a register with the result, so a constant goes second.
            let (first, second, targets) = match a.first().and_then(|&a| self.known(a)) {
                Some(_) => (b, a, [other, join]),
                None => (a, b, [join, other]),
            };
            self.set_all(&variables, first);
            self.branch_within(condition, targets, 0.5, 0);
            self.start(other);
            self.set_all(&variables, second);
            self.end(Exit::Jump(join));
            self.start(join);
            self.get_all(&variables)
        } else {
            let condition = self.fresh_condition(condition);
            let select = |(&a, &b)| self.node(Op::Select, self.ty(a), &[condition, a, b]);
            a.iter().zip(b).map(select).collect()
        };
        for ((&id, &a), &b) in chosen.iter().zip(a).zip(b) {
            let zeros = self.zeros(a).min(self.zeros(b));
            self.knowing(id, zeros, self.signs(a).min(self.signs(b)));
        }
        chosen
    }

    /// Whether the CPU has a `select` for each float among `parts` that it holds.
    fn can_select(&self, parts: &[Id]) -> bool {
        let can =
            |ty: Ty| !ty.is_float() || !self.abi.holds(ty) || self.operators.has(Op::Select, ty);
        parts.iter().all(|&part| can(self.ty(part)))
    }

    /// `select` as logic or an addition, where constants make that possible.
    fn choose_by_arithmetic(&mut self, condition: Id, a: Id, b: Id) -> Option<Id> {
        let ty = self.ty(a);
        Some(match (self.known(a), self.known(b)) {
            (_, Some(0)) if ty == Ty::I1 => self.op(Op::And, condition, a),
            (Some(1), _) if ty == Ty::I1 => self.op(Op::Or, condition, b),
            (Some(_), _) | (_, Some(_)) if ty == Ty::I1 => {
                let inverse = self.not(condition);
                return self.choose_by_arithmetic(inverse, b, a);
            }
            (Some(x), Some(y))
                if self.abi.tables.branch_for_select && !ty.is_float() && x.abs_diff(y) == 1 =>
            {
                let greater = self.op_by(Op::Xor, condition, (x < y).into());
                let step = self.convert(Op::Zext, ty, greater);
                self.op_by(Op::Add, step, x.min(y))
            }
            _ => return None,
        })
    }

    /// The first of the variables for a phi's parts.
    fn phi_variables(&mut self, index: u32) -> u32 {
        let phi = &self.function.insts[index as usize];
        if let Some(first) = self.slots[phi.result as usize].variable {
            return first;
        }
        let first = self.graph.variables.len() as u32;
        for shape in &self.shapes(phi.ty) {
            let custom = self.custom.map(|it| it.phi_type(phi.result, shape.ty));
            self.variable(custom.unwrap_or(shape.ty));
        }
        *self.slots[phi.result as usize].variable.insert(first)
    }

    /// For a phi that is narrower than its register and is extended on every edge: its width, and
    /// whether it is sign-extended.
    fn phi_extension(&self, phi: &ir::Inst) -> Option<(u32, bool)> {
        let bits = self.plain_bits(phi.ty)?;
        let extension = self.slots[phi.result as usize].extension();
        let narrow = bits < Ty::holding(bits).bits();
        (narrow && extension != IntExtension::Any)
            .then_some((bits, extension == IntExtension::Sign))
    }

    pub fn phi(&mut self, index: u32) -> Parts {
        let count = self.shapes(self.function.insts[index as usize].ty).len() as u32;
        let first = self.phi_variables(index);
        (first..first + count).map(|it| self.get(it)).collect()
    }

    /// [`Self::phi`] for a pointer, or an integer of one limb that is not an `i1`.
    pub fn plain_phi(&mut self, index: u32) -> Id {
        let variable = self.phi_variables(index);
        let node = self.get(variable);
        if let Some((bits, signed)) = self.phi_extension(&self.function.insts[index as usize]) {
            let spare = self.ty(node).bits() - bits;
            self.knowing_extended(node, spare, signed);
        }
        node
    }

    /// The inputs that the block being lowered gives to the phis of `to`.
    fn inputs_for(&self, to: BlockId) -> &'a [Input] {
        if self.function.insts_of(to)[0].op != ir::Op::Phi {
            return &[];
        }
        let inputs = self.inputs.of(self.source);
        let start = inputs.partition_point(|input| input.block < to);
        &inputs[start..inputs.partition_point(|input| input.block <= to)]
    }

    /// Sets the phis of `to`, for the edge from the block being lowered.
    pub fn set_phis(&mut self, to: BlockId) -> Result<()> {
        let function = self.function;
        let mut next = function.blocks[to as usize].insts.start;
        let at = self.at;
        for &Input { phi, value, .. } in self.inputs_for(to) {
            if phi != next {
                continue;
            }
            next += 1;
            let (inst, first) = (&function.insts[phi as usize], self.phi_variables(phi));
            self.at = inst.at;
            let extension = self.phi_extension(inst);
            let undefined = function.values[value as usize].constant == Some(Constant::Undefined);
            if undefined && extension.is_none() {
                for variable in (first..).take(self.shapes(inst.ty).len()) {
                    self.node_with(Op::Set, Ty::Void, &[], variable.into());
                }
            } else if self.plain_bits(inst.ty).is_some() {
                let mut node = self.scalar(value)?;
                if let Some(custom) = self.custom.filter(|_| inst.ty == ir::TypeId::PTR) {
                    node = custom.phi_input(self, inst.result, node);
                }
                if let Some((bits, signed)) = extension {
                    node = self.extend_within(node, bits, signed);
                }
                self.set(first, node);
            } else {
                for (variable, part) in (first..).zip(self.parts(value)?) {
                    self.set(variable, part);
                }
            }
        }
        self.at = at;
        let missed = &function.insts[next as usize];
        if missed.op == ir::Op::Phi {
            let message = "the `phi` has no value for a predecessor";
            return Err(Fault::new(missed.at as usize, message));
        }
        Ok(())
    }

    /// The block to branch to for an edge: its target, or a new one that sets the target's phis.
    fn edge(&mut self, to: BlockId) -> Label {
        if self.function.insts_of(to)[0].op != ir::Op::Phi {
            return to;
        }
        if let (source, label) = self.edges[to as usize]
            && source == self.source
        {
            return label;
        }
        let label = self.new_block(1.0 / self.flow.successors.of(self.source).len() as f32);
        let most = self.graph.blocks[to as usize].frequency;
        let block = &mut self.graph.blocks[label as usize];
        block.frequency = block.frequency.min(most);
        self.edges[to as usize] = (self.source, label);
        self.pending_edges.push(to);
        label
    }

    /// Fills the blocks that [`Self::edge`] made.
    pub fn finish_edges(&mut self) -> Result<()> {
        while let Some(to) = self.pending_edges.pop() {
            self.start(self.edges[to as usize].1);
            self.set_phis(to)?;
            self.end(Exit::Jump(to));
        }
        Ok(())
    }

    /// `br` on `condition`, to the first of `targets` if it holds.
    pub fn conditional(&mut self, condition: Id, targets: [BlockId; 2]) -> Result<()> {
        let (from, flow) = (self.source, self.flow);
        let [yes, no] = targets.map(|to| {
            let leaves = flow.leaves_loop(from, to);
            odds(self.module, self.function, from, to) * if leaves { 0.125 } else { 1.0 }
        });
        let mut labels = targets;
        for (label, other) in labels.iter_mut().zip([targets[1], targets[0]]) {
            // Setting phis ahead of the branch saves a jump, at a cost to the other path.
            let back =
                flow.block(*label).rank <= flow.block(from).rank && flow.leaves_loop(from, other);
            let cheap = match self.inputs_for(*label) {
                [input] => {
                    self.function.int(input.value).is_some() && !flow.leaves_loop(from, *label)
                }
                _ => false,
            };
            if back || cheap && self.abi.tables.constants_before_branches {
                self.set_phis(*label)?;
            } else {
                *label = self.edge(*label);
            }
        }
        self.branch(condition, labels[0], labels[1], yes / (yes + no));
        Ok(())
    }

    pub fn switch(&mut self, operands: &[u32]) -> Result<()> {
        let value = self.integer(operands[0])?;
        let default = self.edge(operands[1]);
        let pairs = operands[2..].chunks_exact(2);
        if self.is_wide(value.bits) {
            for pair in pairs {
                let case = self.integer(pair[0])?;
                let same = self.compare(Compare::EQ, &value, &case);
                let target = self.edge(pair[1]);
                self.branch_or_continue(same, target);
            }
            self.end(Exit::Jump(default));
            return Ok(());
        }
        let ty = Ty::holding(value.bits.max(2));
        let signed = value.bits == ty.bits()
            || value.bits > 1 && self.signs(value.low()) > ty.bits() - value.bits;
        let mut cases = Vec::with_capacity(pairs.len());
        for pair in pairs {
            let case = self.function.int(pair[0]).unwrap_or_default();
            let low = case & if signed { -1 } else { mask(value.bits) };
            let (high, target) = (low, self.edge(pair[1]));
            cases.push(Cases { low, high, target });
        }
        cases.sort_unstable_by_key(|case| case.low);
        if cases.windows(2).any(|pair| pair[0].low == pair[1].low) {
            return Err(self.error("two cases have the same value"));
        }
        cases.dedup_by(|next, run| {
            let joins = next.target == run.target && next.low - 1 == run.high;
            run.high += i64::from(joins);
            joins
        });
        let value = self.resize_to(&value, ty, signed);
        let impossible = self.function.insts_of(operands[1])[0].op == ir::Op::Unreachable;
        self.search(value, &cases, default, impossible);
        Ok(())
    }

    /// Branches to `target` if `condition` holds, and otherwise goes on in a new block.
    fn branch_or_continue(&mut self, condition: Id, target: Label) {
        let next = self.new_block(0.7);
        self.branch(condition, target, next, 0.3);
        self.start(next);
    }

    /// Ends the block with a search among sorted cases; `certain` if one must match.
    fn search(&mut self, value: Id, cases: &[Cases], default: Label, certain: bool) {
        if cases.len() < TABLE_CASES {
            for (index, case) in cases.iter().enumerate() {
                if certain && index == cases.len() - 1 {
                    return self.end(Exit::Jump(case.target));
                }
                let matches = if case.low == case.high {
                    self.test_by(Compare::EQ, value, case.low)
                } else {
                    let distance = self.op_by(Op::Sub, value, case.low);
                    self.test_by(Compare::ULE, distance, case.high.wrapping_sub(case.low))
                };
                self.branch_or_continue(matches, case.target);
            }
            return self.end(Exit::Jump(default));
        }
        let span = cases[cases.len() - 1].high.abs_diff(cases[0].low);
        if span / TABLE_SPREAD < cases.len() as u64 && !self.attributes.no_jump_tables {
            return self.jump_table(value, cases, default, certain);
        }
        // A wide gap parts clusters that may each make a table.
        let gap =
            (1..cases.len()).find(|&at| cases[at].low.abs_diff(cases[at - 1].high) > span / 2);
        let (below, above) = cases.split_at(gap.unwrap_or(cases.len() / 2));
        let (low, high) = (self.new_block(0.5), self.new_block(0.5));
        let less = self.test_by(Compare::SLT, value, above[0].low);
        self.branch(less, low, high, 0.5);
        for (block, cases) in [(low, below), (high, above)] {
            self.start(block);
            self.search(value, cases, default, certain);
        }
    }

    fn jump_table(&mut self, value: Id, cases: &[Cases], default: Label, certain: bool) {
        // A few more entries save the subtraction.
        let low = match cases[0].low {
            0..4 => 0,
            low => low,
        };
        let mut entries = vec![default; (cases[cases.len() - 1].high - low) as usize + 1];
        for case in cases {
            entries[(case.low - low) as usize..=(case.high - low) as usize].fill(case.target);
        }
        let index = self.op_by(Op::Sub, value, low);
        if !certain {
            let outside = self.test_by(Compare::UGT, index, entries.len() as i64 - 1);
            self.branch_or_continue(outside, default);
        }
        let index = self.resize_to(&self.whole(index), self.word, true);
        let offset = self.op_by(Op::Mul, index, self.word_bytes().into());
        let symbol = self.symbols.fresh("table");
        let table = self.own_address(symbol);
        let entry = self.op(Op::Add, table, offset);
        let address = self.load_word(Pointer::new(entry, self.word_bytes()));
        self.jump_indirect(address, entries.clone());
        self.graph.tables.push((symbol, entries.into()));
    }

    pub fn jump_indirect(&mut self, address: Id, mut targets: Vec<Label>) {
        self.node(Op::JumpIndirect, Ty::Void, &[address]);
        targets.sort_unstable();
        targets.dedup();
        self.end(Exit::Indirect(targets.into()));
    }
}
