//! The walk down a labelled tree, which runs each chosen rule after those of its leaves.

use super::Sink;
use super::error::Failure;
use super::selector::Selector;
use crate::id::{ClassId, FormId, ModifierId};
use crate::inst::Value;
use crate::tables::program::{Inputs, Program, evaluate};
use crate::tables::select::{
    Action, Argument, CONSTANT, MAX_ARGUMENTS, NO_PRODUCTION, Registers, RuleId, Source, Step, Type,
};

/// A value's number, and whether that is a handle.
#[inline]
fn split(value: Value) -> (i64, bool) {
    match value {
        Value::Number(number) => (number, false),
        Value::Symbol(handle) => (handle.into(), true),
    }
}

impl Selector<'_> {
    /// Derives `nonterminal` from the node at `position`, and appends its values to `values`.
    #[inline(always)]
    pub(super) fn reduce<S: Sink + ?Sized>(
        &mut self,
        position: u32,
        nonterminal: u8,
        sink: &mut S,
    ) -> Result<(), Failure> {
        let node = self.nodes[position as usize];
        if nonterminal != CONSTANT {
            let production = self.tables.number(node.choices + u32::from(nonterminal));
            if production != NO_PRODUCTION.into() {
                return self.run(position, production, sink);
            }
        }
        match node.operands[0] as usize..node.operands[1] as usize {
            fields if fields.len() == 1 => self.values.push(self.values[fields.start]),
            fields => self.values.extend_from_within(fields),
        }
        Ok(())
    }

    #[inline(never)]
    fn run<S: Sink + ?Sized>(
        &mut self,
        position: u32,
        production: u32,
        sink: &mut S,
    ) -> Result<(), Failure> {
        let (tables, base) = (self.tables, self.values.len());
        let production = &tables.productions[production as usize];
        for leaf in production.leaves.of(tables.leaves) {
            let (mut at, mut path) = (position, leaf.path);
            while path != 0 {
                at = self.nodes[at as usize].operands[(path & 3) as usize - 1];
                path >>= 2;
            }
            self.reduce(at, leaf.nonterminal, sink)?;
        }
        sink.covered(production.rule, production.cost, position as usize);
        for step in production.steps.of(tables.steps) {
            if step.action == Action::Emit {
                let declined = Failure::Declined(production.rule);
                self.emit(step, base, sink).ok_or(declined)?;
            } else {
                let value = self.make(step, base, production.rule, sink)?;
                self.values.push(value);
            }
        }
        if let [result] = production.results.of(tables.arguments) {
            let value = self.argument(result, base);
            self.values.truncate(base);
            self.values.push(value);
        } else {
            let slots = self.values.len();
            for result in production.results.of(tables.arguments) {
                self.values.push(self.argument(result, base));
            }
            self.values.drain(base..slots);
        }
        Ok(())
    }

    #[inline]
    fn argument(&self, argument: &Argument, base: usize) -> Value {
        match argument.source {
            Source::Slot | Source::TiedSlot => self.values[base + argument.value as usize],
            _ => Value::Number(argument.value),
        }
    }

    #[inline]
    fn emit<S: Sink + ?Sized>(&mut self, step: &Step, base: usize, sink: &mut S) -> Option<()> {
        let arguments = step.arguments.of(self.tables.arguments);
        let form = FormId(step.number as u16);
        self.inst.reset(form, arguments.len() as u8);
        let (mut symbolic, mut omitted) = (0, 0);
        for ((operand, argument), slot) in arguments.iter().enumerate().zip(&mut self.inst.values) {
            let source = argument.source;
            if let Source::Number | Source::Omitted = source {
                omitted |= u32::from(source == Source::Omitted) << operand;
                *slot = argument.value;
                continue;
            }
            let mut value = match source {
                Source::Fresh => sink.register(argument.class),
                Source::TiedNumber => Value::Number(argument.value),
                _ => self.values[base + argument.value as usize],
            };
            if let Source::TiedSlot | Source::TiedNumber = source {
                value = sink.tie(argument.class, value)?;
            }
            if source != Source::Slot {
                self.values.push(value);
            }
            let (number, is_symbol) = split(value);
            (*slot, symbolic) = (number, symbolic | u32::from(is_symbol) << operand);
        }
        (self.inst.symbolic, self.inst.omitted) = (symbolic, omitted);
        sink.emit(&self.inst);
        Some(())
    }

    /// The value of a step that is not an instruction.
    #[inline(never)]
    fn make<S: Sink + ?Sized>(
        &self,
        step: &Step,
        base: usize,
        rule: RuleId,
        sink: &mut S,
    ) -> Result<Value, Failure> {
        let (tables, number) = (self.tables, step.number);
        let arguments = step.arguments.of(tables.arguments);
        let mut values = [Value::Number(0); MAX_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.argument(argument, base);
        }
        let name = || tables.names[number as usize].text(tables.text);
        let made = match step.action {
            Action::Compute if values.iter().any(|&value| split(value).1) => {
                return Err(Failure::Expression(rule));
            }
            Action::Emit | Action::Compute => {
                let numbers = values.map(|value| split(value).0);
                let inputs = Inputs::numbers(&self.cpu, &numbers);
                let result = evaluate(tables.nodes, Program(number), inputs);
                let result = result.map_err(|_| Failure::Expression(rule))?;
                Some(Value::Number(result))
            }
            Action::Part => sink.part(values[0], number as usize),
            Action::Join => sink.join(arguments[0].class, &values[..arguments.len()]),
            Action::View => {
                let (class, to) = (ClassId(number as u16), arguments[0].class);
                sink.view(values[0], Registers { class, ..to }, to)
            }
            Action::Symbol => sink.symbol(name()),
            Action::Modify => sink.modify(values[0], ModifierId(number as u8)),
            Action::Call => {
                let mut typed = [(Type(0), Value::Number(0)); MAX_ARGUMENTS];
                for ((typed, argument), value) in typed.iter_mut().zip(arguments).zip(values) {
                    *typed = (argument.ty, value);
                }
                sink.call(name(), &typed[1..arguments.len()], arguments[0].ty)
            }
        };
        made.ok_or(Failure::Declined(rule))
    }
}
