//! The walk down a labelled tree, which runs each chosen rule after those of its leaves.

use core::hint::select_unpredictable;

use super::tables::{Action, Argument, CONSTANT, MAX_ARGUMENTS, NO_PRODUCTION, Source, Step};
use super::{Error, RuleId, Selector, Sink, Type};
use crate::inst::MAX_OPERANDS;
use crate::program::{Inputs, Program, evaluate};
use crate::{FormId, ModifierId, Value};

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
    ) -> Result<(), Error> {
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
    ) -> Result<(), Error> {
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
                self.emit(step, base, sink)
                    .ok_or(Error::Declined(production.rule))?;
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

    /// Reads a slot whether or not the argument is in one, which is cheaper than a branch to guess.
    #[inline]
    fn argument(&self, argument: &Argument, base: usize) -> Value {
        let (number, symbolic) = self.operand(argument, base);
        select_unpredictable(
            symbolic,
            Value::Symbol(number as u32),
            Value::Number(number),
        )
    }

    /// The same as a number, and whether that is a handle.
    #[inline]
    fn operand(&self, argument: &Argument, base: usize) -> (i64, bool) {
        let in_slot = matches!(argument.source, Source::Slot | Source::TiedSlot);
        let slot = select_unpredictable(in_slot, base.wrapping_add(argument.value as usize), 0);
        let (number, symbolic) = self
            .values
            .get(slot)
            .map_or((0, false), |&value| split(value));
        (
            select_unpredictable(in_slot, number, argument.value),
            in_slot & symbolic,
        )
    }

    #[inline]
    fn emit<S: Sink + ?Sized>(&mut self, step: &Step, base: usize, sink: &mut S) -> Option<()> {
        let arguments = step.arguments.of(self.tables.arguments);
        self.inst
            .reset(FormId(step.number as u16), arguments.len() as u8);
        let (mut symbolic, mut omitted) = (0, 0);
        for (operand, argument) in arguments.iter().enumerate().take(MAX_OPERANDS) {
            let (number, is_symbol) = match argument.source {
                Source::Slot | Source::Number | Source::Omitted => self.operand(argument, base),
                source => {
                    let value = match source {
                        Source::Fresh => sink.register(argument.class),
                        _ => sink.tie(argument.class, self.argument(argument, base))?,
                    };
                    self.values.push(value);
                    split(value)
                }
            };
            self.inst.values[operand] = number;
            symbolic |= u32::from(is_symbol) << operand;
            omitted |= u32::from(argument.source == Source::Omitted) << operand;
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
    ) -> Result<Value, Error> {
        let (tables, number) = (self.tables, step.number);
        let arguments = step.arguments.of(tables.arguments);
        let mut values = [Value::Number(0); MAX_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.argument(argument, base);
        }
        let name = || tables.names[number as usize].text(tables.text);
        let made = match step.action {
            Action::Compute if values.iter().any(|&value| split(value).1) => {
                return Err(Error::Expression(rule));
            }
            Action::Emit | Action::Compute => {
                let numbers = values.map(|value| split(value).0);
                let inputs = Inputs::numbers(&self.cpu, &numbers);
                let result = evaluate(tables.nodes, Program(number), inputs);
                Some(Value::Number(result.map_err(|_| Error::Expression(rule))?))
            }
            Action::Part => sink.part(values[0], number as usize),
            Action::Join => sink.join(arguments[0].class, &values[..arguments.len()]),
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
        made.ok_or(Error::Declined(rule))
    }
}
