//! Writes a function's blocks, with the jumps that their order needs.

use super::{JumpTable, Writer, section::Content, within};
use crate::emit::layout::only_returns;
use crate::emit::schedule::Constraints;
use crate::error::Result;
use crate::ir::{GlobalId, Module};
use crate::mir::code::{self, Code, Kind, Operand, Role};
use crate::mir::graph::{Exit, Graph, Label};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::Template;
use isagen_asm::{CallFrame, SymbolId, SymbolKind};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{FormId, Value};

/// In a function of fewer instructions, any branch is taken to reach any block.
const NEAR: usize = 6000;

/// The most instructions that ending a block adds to it.
const JUMPS: usize = 3;

impl<'a> Writer<'a, '_> {
    pub fn function(
        &mut self,
        symbols: &Symbols,
        (module, id): (&Module, GlobalId),
        code: &Code,
        graph: &Graph,
    ) -> Result<()> {
        let global = &module.globals[id as usize];
        self.out.assembler.set_origin(global.at);
        within(global, self.write(symbols, (module, id), code, graph))
    }

    fn write(
        &mut self,
        symbols: &Symbols,
        (module, id): (&Module, GlobalId),
        code: &Code,
        graph: &Graph,
    ) -> isagen_asm::Result<()> {
        let (global, symbol) = (
            &module.globals[id as usize],
            self.out.id(symbols, Symbol(id)),
        );
        self.out.section(Content::Code.header_for(global))?;
        self.out.declare(symbol, global, SymbolKind::Function);
        self.out.align(global.align.max(self.target.code_align))?;
        self.out.define(symbol)?;
        self.labels.clear();
        self.labels.resize(code.blocks.len(), None);
        self.measure(code);
        let next = |position: usize| code.order.get(position + 1).copied();
        for (position, &block) in code.order.iter().enumerate() {
            let exit = &code.blocks[block as usize].exit;
            for to in exit
                .successors()
                .filter(|&to| Some(to) != next(position) || matches!(exit, Exit::Indirect(_)))
            {
                self.label(to);
            }
        }
        for (table, entries) in &graph.tables {
            // A table in a block that nothing reaches has nowhere to point.
            let entries = entries
                .iter()
                .map(|&to| self.labels[to as usize].unwrap_or(symbol));
            let content = match module.flags.pic {
                true => Content::Relocated,
                false => Content::ReadOnly,
            };
            self.tables.push(JumpTable {
                section: content.header_beside(global),
                entries: entries.collect(),
                label: self.out.id(symbols, *table),
            });
        }
        for (position, &block) in code.order.iter().enumerate() {
            self.block(symbols, code, block, next(position))?;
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
        self.out.close(symbol)?;
        let width = self.target.convention.word.bits() as u8 / 8;
        for &(literal, of) in &graph.literals {
            let [literal, of] = [literal, of].map(|it| self.out.id(symbols, it));
            self.out.pointer(Some(literal), width, of)?;
        }
        Ok(())
    }

    /// Finds where each block starts, if the function is so long that a jump may fall short.
    fn measure(&mut self, code: &Code) {
        self.starts.clear();
        let longest = code.insts.len() + JUMPS * code.order.len();
        if self
            .target
            .far_jump
            .as_ref()
            .is_some_and(|far| longest > far.0)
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
    fn far_jump(&self, code: &Code, from: Label, to: Label) -> Option<&'a Template> {
        let end = self.starts.get(from as usize)? + code.body(from).len();
        let (reach, jump) = self.target.far_jump.as_ref()?;
        (end.abs_diff(self.starts[to as usize]) + JUMPS > *reach).then_some(jump)
    }

    fn label(&mut self, block: Label) -> SymbolId {
        *self.labels[block as usize].get_or_insert_with(|| self.out.label())
    }

    fn block(
        &mut self,
        symbols: &Symbols,
        code: &Code,
        label: Label,
        next: Option<Label>,
    ) -> isagen_asm::Result<()> {
        let (block, mut body) = (&code.blocks[label as usize], code.body(label));
        let address = block.address.map(|address| self.out.id(symbols, address));
        for symbol in self.labels[label as usize].into_iter().chain(address) {
            self.out.define(symbol)?;
        }
        let (mut branch, mut jump) = (None, None);
        match (&block.exit, body) {
            (&Exit::Jump(to), _) => jump = Some(to),
            (
                &Exit::Branch {
                    taken,
                    other,
                    chance,
                },
                [before @ .., last],
            ) => {
                let wanted = Some(taken) == next || Some(other) != next && chance < 0.5;
                let (form, to, rest) = match self.target.opposite(last.form).filter(|_| wanted) {
                    Some(opposite) => (opposite, other, taken),
                    None => (last.form, taken, other),
                };
                (body, branch, jump) = (before, Some((last, form, to)), Some(rest));
            }
            _ => {}
        }
        for inst in body {
            match inst.role {
                Role::Barrier => self.flush(code)?,
                Role::Label => {
                    self.flush(code)?;
                    let label = self.label(code.operands_of(inst)[0].value as Label);
                    self.out.define(label)?;
                }
                Role::Unwind => self.rule(code, code.operands_of(inst)[0].value as usize)?,
                _ => self.push_own(symbols, code, inst),
            }
        }

        // A branch that cannot reach its block goes to a far jump, after the block's own.
        let mut relay = None;
        if let Some((inst, form, mut to)) = branch {
            if let Some(far) = self.far_jump(code, label, to) {
                relay = Some((far, to));
                to = self.labels.len() as Label;
                self.labels.push(None);
            }
            self.push(symbols, code, form, code.operands_of(inst), Some(to));
        }
        match jump.filter(|&to| Some(to) != next || relay.is_some()) {
            Some(to) if only_returns(code, to) => self.push_own(symbols, code, &code.body(to)[0]),
            Some(to) => {
                let jump = self.far_jump(code, label, to).unwrap_or(&self.target.jump);
                self.push(symbols, code, jump.form, &jump.operands, Some(to));
            }
            None => {}
        }
        self.flush(code)?;
        if let Some((far, to)) = relay {
            let relay = self.label(self.labels.len() as Label - 1);
            self.out.define(relay)?;
            self.push(symbols, code, far.form, &far.operands, Some(to));
            self.flush(code)?;
        }
        Ok(())
    }

    /// Makes an unwind rule hold after the last instruction, wherever that is scheduled.
    fn rule(&mut self, code: &Code, rule: usize) -> isagen_asm::Result<()> {
        if let (Some(_), Some(last)) = (&self.scheduler, self.needs.last_mut()) {
            last.changes_rule = true;
            self.rules.push((self.needs.len() as u32 - 1, rule));
            return Ok(());
        }
        self.flush(code)?;
        self.out.call_frame(&code.unwind[rule])
    }

    /// Writes the pending instructions, in packets if the target has them.
    fn flush(&mut self, code: &Code) -> isagen_asm::Result<()> {
        let insts = &mut self.insts[..self.needs.len()];
        let Some(scheduler) = &mut self.scheduler else {
            self.needs.clear();
            return self.out.instructions(insts, false);
        };
        scheduler.block(insts, &self.needs);
        for bundle in &scheduler.bundles {
            for (to, &member) in self.packet.iter_mut().zip(&bundle.members) {
                let from = &insts[member as usize];
                to.reset(from.form, from.count);
                (to.symbolic, to.marked) = (from.symbolic, from.marked);
                to.values
                    .iter_mut()
                    .zip(from.values())
                    .for_each(|(to, from)| *to = *from);
            }
            self.out
                .instructions(&self.packet[..bundle.members.len()], true)?;
            for &(_, rule) in self
                .rules
                .iter()
                .filter(|it| bundle.members.contains(&it.0))
            {
                self.out.call_frame(&code.unwind[rule])?;
            }
        }
        self.needs.clear();
        self.rules.clear();
        Ok(())
    }

    fn push_own(&mut self, symbols: &Symbols, code: &Code, inst: &code::Inst) {
        let index = self.needs.len();
        self.push(symbols, code, inst.form, code.operands_of(inst), None);
        self.needs[index] = Constraints {
            ordered: inst.role == Role::Ordered,
            far: inst.role == Role::TailCall,
            changes_rule: false,
        };
    }

    /// Adds an instruction to the current block; a label among its operands becomes `to`, if given.
    fn push(
        &mut self,
        symbols: &Symbols,
        code: &Code,
        form: FormId,
        operands: &[Operand],
        to: Option<Label>,
    ) {
        let index = self.needs.len();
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
                    let symbol = self.out.id(symbols, reference.symbol);
                    let address = self.out.assembler.address(symbol, reference.addend);
                    reference.modifier.map_or(address, |modifier| {
                        self.out.assembler.modify(modifier, address)
                    })
                }
                _ => {
                    self.insts[index].values[position] = operand.value;
                    continue;
                }
            };
            self.insts[index].set(position, Value::Symbol(self.out.operand(expr)));
        }
        let (forms, inst) = (self.target.forms, &mut self.insts[index]);
        if let Some(operand) = forms.form(form).extendable() {
            let symbol = inst.symbolic >> operand & 1 == 1
                && forms.field(form, operand).kind != ClassKind::Relative;
            inst.marked =
                u32::from(symbol || forms.needs_prefix(self.target.isa.cpu(), inst)) << operand;
        }
    }
}
