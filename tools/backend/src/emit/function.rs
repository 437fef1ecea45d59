//! Writes a function's blocks, with the jumps that their order needs.

use super::encodings::Key;
use super::layout::{ending, only_returns};
use super::{Destination, JumpTable, Writer, schedule::Constraints, section::Content};
use crate::ir::{GlobalId, Module};
use crate::mir::code::{self, Code, Kind, Operand, Physical, Role};
use crate::mir::graph::{Exit, Graph, Label};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::{Opposite, Target, Template};
use isagen_asm::{CallFrame, Result, SymbolId, SymbolKind};
use isagen_runtime::FormId;
use isagen_runtime::tables::form::ClassKind;
use smallvec::SmallVec;

/// In a function of fewer instructions, any branch is taken to reach any block.
const NEAR: usize = 6000;

/// The most instructions that ending a block adds to it.
const JUMPS: usize = 3;

/// A function that is ready to be written.
pub struct FinishedFunction<'a, 't> {
    pub target: &'a Target<'t>,
    pub module: &'a Module<'a>,
    pub id: GlobalId,
    pub symbols: &'a Symbols,
    /// The instructions, on physical registers and with the blocks in their final order.
    pub code: &'a Code,
    /// Holds the jump tables and the literals.
    pub graph: &'a Graph,
}

impl Writer<'_> {
    pub fn function(&mut self, function: &FinishedFunction) -> Result<()> {
        let (module, symbols, code) = (function.module, function.symbols, function.code);
        let global = module.global(function.id);
        self.out.assembler.set_origin(global.at);
        let symbol = self.out.id(symbols, Symbol(function.id));
        // Raw output has one section of code, and no symbol table.
        let is_raw = matches!(self.out.destination, Destination::Memory(_));
        if !is_raw {
            let header = Content::Code.header_for(global, self.out.assembler.isa());
            self.out.section(header)?;
            self.out.declare(symbol, global, SymbolKind::Function);
        }
        let align = function.target.abi.code_align.into();
        self.out.align(global.align.max(align))?;
        self.out.define(symbol)?;
        self.labels.clear();
        self.labels.resize(code.blocks.len(), None);
        self.measure(function);
        let next = |position: usize| code.order.get(position + 1).copied();
        for (position, &block) in code.order.iter().enumerate() {
            let exit = &code.block(block).exit;
            let is_jumped_to =
                |&to: &Label| Some(to) != next(position) || matches!(exit, Exit::Indirect(_));
            for to in exit.successors().filter(is_jumped_to) {
                self.label(to);
            }
        }
        for (table, entries) in &function.graph.tables {
            // A table in a block that nothing reaches has nowhere to point.
            let entry = |&to: &Label| self.labels[to as usize].unwrap_or(symbol);
            let content = match module.flags.pic {
                true => Content::Relocated,
                false => Content::ReadOnly,
            };
            self.tables.push(JumpTable {
                section: content.header_beside(global),
                entries: entries.iter().map(entry).collect(),
                label: self.out.id(symbols, *table),
            });
        }
        for (position, &block) in code.order.iter().enumerate() {
            self.block(function, block, next(position))?;
        }
        // A block that cannot be reached may still have its address taken.
        let unreachable = code.blocks.iter().filter(|block| block.unreachable);
        for address in unreachable.filter_map(|block| block.address) {
            let address = self.out.id(symbols, address);
            self.out.define(address)?;
        }
        if !code.unwind.is_empty() {
            self.out.call_frame(&CallFrame::End)?;
        }
        if !is_raw {
            self.out.close(symbol)?;
        }
        let width = function.target.convention.word.bits() as u8 / 8;
        for &(literal, of) in &function.graph.literals {
            let [literal, of] = [literal, of].map(|it| self.out.id(symbols, it));
            self.out.pointer(Some(literal), width, of)?;
        }
        Ok(())
    }

    /// Finds where each block starts, if the function is so long that a jump may fall short.
    fn measure(&mut self, function: &FinishedFunction) {
        let code = function.code;
        self.starts.clear();
        let longest = code.insts.len() + JUMPS * code.order.len();
        let (target, jump_reach) = (function.target, function.target.abi.jump_reach as usize);
        let is_short = |&block: &Label| {
            let branch = code
                .body(block)
                .last()
                .filter(|_| code.block(block).exit.is_branch());
            branch
                .and_then(|it| target.reach(it.form))
                .is_some_and(|it| longest > it)
        };
        if target.far_jump.is_some() && longest > jump_reach
            || target.abi.relay_branches && code.order.iter().any(is_short)
        {
            self.starts.resize(code.blocks.len(), 0);
            let mut start = 0;
            for &block in &code.order {
                self.starts[block as usize] = start;
                start += code.body(block).len() + JUMPS;
            }
        }
    }

    /// The jump for an edge that an ordinary one may not span.
    fn far_jump<'a>(
        &self,
        function: &FinishedFunction<'a, '_>,
        from: Label,
        to: Label,
    ) -> Option<&'a Template> {
        let is_far = self.distance(function, from, to)? > function.target.abi.jump_reach as usize;
        function.target.far_jump.as_ref().filter(|_| is_far)
    }

    /// At most how many instructions lie between the end of `from` and `to`; `None` if every jump and
    /// branch of the function reaches.
    fn distance(&self, function: &FinishedFunction, from: Label, to: Label) -> Option<usize> {
        let end = self.starts.get(from as usize)? + function.code.body(from).len();
        Some(end.abs_diff(self.starts[to as usize]) + JUMPS)
    }

    fn label(&mut self, block: Label) -> SymbolId {
        *self.labels[block as usize].get_or_insert_with(|| self.out.label())
    }

    /// Writes the block `label`, which `next` is to follow.
    fn block(
        &mut self,
        function: &FinishedFunction,
        label: Label,
        next: Option<Label>,
    ) -> Result<()> {
        let (target, code) = (function.target, function.code);
        let address = code.block(label).address;
        let address = address.map(|it| self.out.id(function.symbols, it));
        for symbol in self.labels[label as usize].into_iter().chain(address) {
            self.out.define(symbol)?;
        }
        let ending = ending(code, label, next, |branch| target.opposite(branch.form));
        for inst in ending.body {
            match inst.role {
                Role::Barrier => self.flush(function)?,
                Role::Label => {
                    self.flush(function)?;
                    let label = self.label(code.operands_of(inst)[0].value as Label);
                    self.out.define(label)?;
                }
                Role::Unwind => self.rule(function, code.operands_of(inst)[0].value as usize)?,
                _ => self.push_own(function, inst),
            }
        }

        // A branch that cannot reach its block goes to a far jump, after the block's own.
        let mut relay = None;
        if let Some((inst, mut to, opposite)) = ending.branch {
            let is_short = |distance| target.reach(inst.form).is_some_and(|it| distance > it);
            let near = || {
                self.distance(function, label, to)
                    .is_some_and(is_short)
                    .then_some(&target.jump)
            };
            if let Some(far) = self.far_jump(function, label, to).or_else(near) {
                relay = Some((far, to));
                to = self.labels.len() as Label;
                self.labels.push(None);
            }
            let (mut form, mut operands) =
                (inst.form, SmallVec::<[_; 4]>::from(code.operands_of(inst)));
            match opposite {
                Some(Opposite::Form(other)) => form = other,
                Some(Opposite::Code(operand, bits)) => {
                    operands[usize::from(operand)].value ^= i64::from(bits)
                }
                None => {}
            }
            self.push(function, form, &operands, to);
        }
        let needs_jump = |&to: &Label| Some(to) != next || relay.is_some();
        match ending.jump.filter(needs_jump) {
            Some(to) if only_returns(code, to) => self.push_own(function, &code.body(to)[0]),
            Some(to) => {
                let jump = self.far_jump(function, label, to).unwrap_or(&target.jump);
                self.push(function, jump.form, &jump.operands, to);
            }
            None => {}
        }
        self.flush(function)?;
        if let Some((far, to)) = relay {
            let relay = self.label(self.labels.len() as Label - 1);
            self.out.define(relay)?;
            self.push(function, far.form, &far.operands, to);
            self.flush(function)?;
        }
        Ok(())
    }

    /// Makes an unwind rule hold after the last instruction, wherever that is scheduled.
    fn rule(&mut self, function: &FinishedFunction, rule: usize) -> Result<()> {
        if let (Some(_), Some(last)) = (&self.scheduler, self.needs.last_mut()) {
            last.changes_rule = true;
            self.rules.push((self.needs.len() as u32 - 1, rule));
            return Ok(());
        }
        self.flush(function)?;
        self.out.call_frame(&function.code.unwind[rule])
    }

    /// Writes the pending instructions, in packets if the target has them.
    fn flush(&mut self, function: &FinishedFunction) -> Result<()> {
        let (insts, code) = (&mut self.insts[..self.needs.len()], function.code);
        let Some(scheduler) = &mut self.scheduler else {
            self.needs.clear();
            return self.out.sequence(insts);
        };
        scheduler.block(function.target, insts, &self.needs);
        for bundle in &scheduler.bundles {
            for (to, &member) in self.packet.iter_mut().zip(&bundle.members) {
                let from = &insts[member as usize];
                to.reset(from.form, from.count);
                (to.symbolic, to.marked) = (from.symbolic, from.marked);
                to.values[..from.values().len()].copy_from_slice(from.values());
            }
            let members = &bundle.members;
            self.out.instructions(&self.packet[..members.len()], true)?;
            for &(_, rule) in self.rules.iter().filter(|it| members.contains(&it.0)) {
                self.out.call_frame(&code.unwind[rule])?;
            }
        }
        self.needs.clear();
        self.rules.clear();
        Ok(())
    }

    /// Adds one of the function's own instructions to the pending ones.
    #[inline]
    fn push_own(&mut self, function: &FinishedFunction, inst: &code::Inst) {
        let (operands, index) = (function.code.operands_of(inst), self.needs.len());
        let key = || Key::of(inst.form, operands).filter(|_| function.target.caches);
        if self.encodes_alone() && self.out.encodings.add(key()) {
            return;
        }
        self.describe(function, inst.form, operands, None);
        self.needs[index] = Constraints {
            ordered: inst.role == Role::Ordered,
            far: inst.role == Role::TailCall,
            changes_rule: false,
        };
    }

    /// Adds a branch or a jump to the pending instructions, with the block `to` for its label.
    fn push(&mut self, function: &FinishedFunction, form: FormId, operands: &[Operand], to: Label) {
        if self.encodes_alone() {
            self.out.encodings.add(None);
        }
        self.describe(function, form, operands, Some(to));
    }

    /// Whether each instruction becomes bytes by itself, and not text or a part of a packet.
    #[inline]
    fn encodes_alone(&self) -> bool {
        self.scheduler.is_none() && self.out.destination != Destination::Text
    }

    /// Adds an instruction to `self.insts`. If `to` is given, it replaces the instruction's label.
    fn describe(
        &mut self,
        function: &FinishedFunction,
        form: FormId,
        operands: &[Operand],
        to: Option<Label>,
    ) {
        let (code, index) = (function.code, self.needs.len());
        if index == self.insts.len() {
            self.insts.push(Default::default());
        }
        self.needs.push(Constraints::default());
        self.insts[index].reset(form, operands.len() as u8);
        for (position, operand) in operands.iter().enumerate() {
            let expr = match operand.kind {
                Kind::Label => {
                    self.needs[index].far = code.insts.len() > NEAR;
                    let label = self.label(to.unwrap_or(operand.value as Label));
                    self.out.assembler.address(label, 0)
                }
                Kind::Reference => {
                    let reference = code.references[operand.value as usize];
                    let symbol = self.out.id(function.symbols, reference.symbol);
                    let address = self.out.assembler.address(symbol, reference.addend);
                    reference.modifier.map_or(address, |modifier| {
                        self.out.assembler.modify(modifier, address)
                    })
                }
                Kind::Physical => {
                    let register = function
                        .target
                        .named(form, position, operand.value as Physical);
                    self.insts[index].values[position] = register.into();
                    continue;
                }
                _ => {
                    self.insts[index].values[position] = operand.value;
                    continue;
                }
            };
            self.insts[index].set(position, expr.into());
        }
        let (forms, inst) = (function.target.forms, &mut self.insts[index]);
        if let Some(operand) = forms.form(form).extendable() {
            let symbol = inst.symbolic >> operand & 1 == 1
                && forms.field(form, operand).kind != ClassKind::Relative;
            inst.marked =
                u32::from(symbol || forms.needs_prefix(function.target.isa.cpu(), inst)) << operand;
        }
    }
}
