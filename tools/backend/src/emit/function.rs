//! Writes a function's blocks, with the jumps that their order needs.

use super::{Writer, output::Content, section_name, within};
use crate::error::Result;
use crate::graph::{Exit, Label};
use crate::ir::{Global, GlobalId};
use crate::layout::only_returns;
use crate::machine::{self, Code, Kind, Operand, Role};
use crate::schedule::Needs;
use crate::symbols::{Symbol, Symbols};
use crate::target::Template;
use isagen_asm::{SymbolId, SymbolKind};
use isagen_runtime::form::ClassKind;
use isagen_runtime::{FormId, Value};

/// In a function of fewer instructions, any branch is taken to reach any block.
const NEAR: usize = 6000;

/// The most instructions that ending a block adds to it.
const JUMPS: usize = 3;

impl<'a> Writer<'a, '_> {
    pub fn function(
        &mut self,
        symbols: &Symbols,
        (id, global): (GlobalId, &Global),
        code: &Code,
        tables: &[(Symbol, Box<[Label]>)],
    ) -> Result<()> {
        self.out.assembler.set_origin(global.at);
        let symbol = self.out.id(symbols, Symbol(id));
        within(
            global,
            self.out.section(Content::Code, section_name(global)?),
        )?;
        self.out.declare(symbol, global, SymbolKind::Function);
        within(
            global,
            self.out.align(global.align.max(self.target.code_align)),
        )?;
        within(global, self.out.define(symbol))?;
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
        for (table, entries) in tables {
            // A table in a block that nothing reaches has nowhere to point.
            let entries = entries
                .iter()
                .map(|&to| self.labels[to as usize].unwrap_or(symbol))
                .collect();
            self.tables.push((self.out.id(symbols, *table), entries));
        }
        for (position, &block) in code.order.iter().enumerate() {
            within(global, self.block(symbols, code, block, next(position)))?;
        }
        // A block that cannot be reached may still have its address taken.
        for block in code.blocks.iter().filter(|block| block.unreachable) {
            let address = block.address.map(|address| self.out.id(symbols, address));
            within(
                global,
                address.map_or(Ok(()), |address| self.out.define(address)),
            )?;
        }
        within(global, self.out.close(symbol))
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
        self.needs.clear();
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
            self.push_own(symbols, code, inst);
        }

        // A branch that cannot reach its block goes to a far jump, after the block's own.
        let mut relay = None;
        if let Some((inst, form, mut to)) = branch {
            if let Some(far) = self.far_jump(code, label, to) {
                relay = Some((far, to));
                to = self.labels.len() as Label;
                self.labels.push(None);
            }
            self.push(symbols, code, form, code.operands_of(inst), to);
        }
        match jump.filter(|&to| Some(to) != next || relay.is_some()) {
            Some(to) if only_returns(code, to) => self.push_own(symbols, code, &code.body(to)[0]),
            Some(to) => {
                let jump = self.far_jump(code, label, to).unwrap_or(&self.target.jump);
                self.push(symbols, code, jump.form, &jump.operands, to);
            }
            None => {}
        }
        self.flush()?;
        if let Some((far, to)) = relay {
            let relay = self.label(self.labels.len() as Label - 1);
            self.out.define(relay)?;
            self.needs.clear();
            self.push(symbols, code, far.form, &far.operands, to);
            self.flush()?;
        }
        Ok(())
    }

    /// Writes the instructions in hand, in packets if the target has them.
    fn flush(&mut self) -> isagen_asm::Result<()> {
        let insts = &mut self.insts[..self.needs.len()];
        let Some(scheduler) = &mut self.scheduler else {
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
        }
        Ok(())
    }

    fn push_own(&mut self, symbols: &Symbols, code: &Code, inst: &machine::Inst) {
        let index = self.needs.len();
        self.push(symbols, code, inst.form, code.operands_of(inst), 0);
        self.needs[index] = Needs {
            ordered: inst.role == Role::Ordered,
            far: inst.role == Role::TailCall,
        };
    }

    /// Adds an instruction to the block in hand; a label among its operands becomes `to`.
    fn push(
        &mut self,
        symbols: &Symbols,
        code: &Code,
        form: FormId,
        operands: &[Operand],
        to: Label,
    ) {
        let index = self.needs.len();
        if index == self.insts.len() {
            self.insts.push(Default::default());
        }
        self.needs.push(Needs::default());
        self.insts[index].reset(form, operands.len() as u8);
        for (position, operand) in operands.iter().enumerate() {
            let expr = match operand.kind {
                Kind::Label => {
                    self.needs[index].far = code.insts.len() > NEAR;
                    let label = self.label(to);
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
