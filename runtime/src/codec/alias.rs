//! The alias engine: runs `means` forwards to expand an alias, and backwards to find a shorter form
//! or the alias that a listing shows.

use core::hint::select_unpredictable;

use super::symbols::{NoSymbols, Symbols};
use crate::cpu::Cpu;
use crate::error::{EncodeError, InstError, OperandError};
use crate::id::{FormId, ModifierId};
use crate::inst::{Inst, MAX_OPERANDS, Value};
use crate::isa::Isa;
use crate::tables::form::FormTables;
use crate::tables::pool::set_bits;
use crate::tables::program::{Inputs, Program, evaluate, may_hold};
use crate::tables::rewrite::{Argument, Call, MAX_DEPTH, Meaning, RewriteTables, Rewrites, Source};
use crate::target::Target;

/// The most instructions and aliases that one statement may expand to.
const MAX_EXPANSION: u32 = 4096;
/// Stands for an operand whose value cannot be worked out.
const UNKNOWN: Value = Value::Symbol(0);

/// An argument of a meaning whose value only the caller can give.
enum Request {
    /// The address of the first instruction.
    Here,
    /// This modifier applied to this value.
    Modify(ModifierId, Value),
    /// An expression that has no value, as when it reads a symbol.
    Unevaluated,
}

/// Answers a [`Request`], or with `None` refuses the meaning.
type Resolve<'a> = dyn FnMut(Request) -> Option<Value> + 'a;

impl Meaning {
    #[inline(always)]
    fn may_stand_for(&self, inst: &Inst) -> bool {
        self.guard.is_none_or(|(operand, low)| {
            inst.values[usize::from(operand) % MAX_OPERANDS] as i32 == low
        })
    }
}

impl<'t> RewriteTables<'t> {
    /// The rewrites that start from `form`.
    #[inline]
    pub fn of(&self, form: FormId) -> &'t Rewrites {
        let row = self
            .index
            .get(form.index())
            .map_or(0, |row| u16::from_le_bytes(*row));
        &self.rows[usize::from(row)]
    }

    /// Makes the instruction that `call` stands for, given the operands of `from`.
    #[inline(always)]
    fn instantiate(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        (call, from): (&Call, &Inst),
        resolve: &mut Resolve<'_>,
        made: &mut Inst,
    ) -> Result<(), InstError> {
        forms.start(made, call.form, call.arguments.1 as u8);
        let arguments = call.arguments.of(self.arguments);
        if call.is_plain && from.symbolic | from.marked | from.omitted == 0 {
            for (argument, value) in arguments.iter().zip(&mut made.values) {
                let passed = from.values[argument.value as usize % MAX_OPERANDS];
                *value = select_unpredictable(
                    argument.source == Source::Operand,
                    passed,
                    argument.value,
                );
            }
            return Ok(());
        }
        self.compute_arguments(forms, cpu, (arguments, from), resolve, made)
    }

    fn compute_arguments(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        (arguments, from): (&[Argument], &Inst),
        resolve: &mut Resolve<'_>,
        made: &mut Inst,
    ) -> Result<(), InstError> {
        for (operand, argument) in arguments.iter().enumerate() {
            let mut value = match argument.source {
                Source::Constant => Some(Value::Number(argument.value)),
                Source::Omitted => {
                    made.omitted |= 1 << operand;
                    Some(Value::Number(argument.value))
                }
                Source::Operand => {
                    made.marked |= (from.marked >> argument.value & 1) << operand;
                    made.omitted |= (from.omitted >> argument.value & 1) << operand;
                    Some(from.get(argument.value as usize))
                }
                Source::Computed => computed(forms, cpu, argument, from)
                    .map(Value::Number)
                    .or_else(|| resolve(Request::Unevaluated)),
                Source::Here => resolve(Request::Here),
            };
            if let Some(modifier) = argument.modifier {
                value = value.and_then(|value| resolve(Request::Modify(modifier, value)));
            }
            made.set(
                operand,
                value.ok_or(InstError::Operand(operand as u8, OperandError::Symbolic))?,
            );
        }
        Ok(())
    }

    /// Runs `meaning` backwards: whether it stands for `insts`, which have the forms of its calls.
    /// If so, `made` is the one instruction that means them.
    #[inline]
    fn contract(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        (meaning, insts): (&Meaning, &[&Inst]),
        made: &mut Inst,
    ) -> bool {
        let (calls, form) = (meaning.calls.of(self.calls), forms.form(meaning.form));
        if !cpu.satisfies(form.needs) {
            return false;
        }
        forms.start(made, meaning.form, form.count);
        let (mut bound, mut has_computed) = (0u32, false);
        for (call, inst) in calls.iter().zip(insts) {
            for (operand, argument) in call.arguments.of(self.arguments).iter().enumerate() {
                let (value, marked) = (inst.get(operand), inst.marked >> operand & 1);
                let own = argument.value as usize % MAX_OPERANDS;
                match argument.source {
                    Source::Operand if bound >> own & 1 == 0 => {
                        bound |= 1 << own;
                        made.set(own, value);
                        made.marked |= marked << own;
                    }
                    Source::Operand if made.get(own) == value => {}
                    Source::Computed if marked == 0 => has_computed = true,
                    Source::Constant | Source::Omitted
                        if value == Value::Number(argument.value) && marked == 0 => {}
                    _ => return false,
                }
            }
        }
        for operand in set_bits(!bound & ((1u64 << form.count) - 1) as u32) {
            made.values[operand] = forms.field(meaning.form, operand).default;
        }
        let agrees = |(call, inst): (&Call, &&Inst)| {
            let arguments = call.arguments.of(self.arguments).iter().enumerate();
            arguments
                .filter(|(_, it)| it.source == Source::Computed)
                .all(|(operand, argument)| {
                    computed(forms, cpu, argument, made).map(Value::Number)
                        == Some(inst.get(operand))
                })
        };
        (!has_computed || calls.iter().zip(insts).all(agrees))
            && forms.check(cpu, made, bound).is_ok()
            && applies(forms, cpu, meaning, made)
    }
}

fn computed(forms: &FormTables<'_>, cpu: &Cpu, argument: &Argument, from: &Inst) -> Option<i64> {
    evaluate(
        forms.nodes,
        Program(argument.value as u32),
        Inputs::of(cpu, from),
    )
    .ok()
}

#[inline]
fn applies(forms: &FormTables<'_>, cpu: &Cpu, meaning: &Meaning, inst: &Inst) -> bool {
    meaning.condition == Program::TRUE
        || evaluate(forms.nodes, meaning.condition, Inputs::of(cpu, inst)).is_ok_and(|it| it != 0)
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// Gives `emit` the instructions with bits that `inst` stands for: itself, unless it is an alias.
    #[inline]
    pub fn expand(
        &self,
        inst: &Inst,
        symbols: &mut dyn Symbols,
        emit: &mut dyn FnMut(&Inst),
    ) -> Result<(), EncodeError<'t>> {
        if self.forms().form_of(inst)?.is_alias() {
            return self.meaning(inst, symbols, emit);
        }
        emit(inst);
        Ok(())
    }

    /// Gives `emit` the instructions of the first `means` of `inst` that applies, with aliases
    /// expanded. For a form with bits, that is its longer spelling or its far branch.
    #[doc(hidden)]
    pub fn meaning(
        &self,
        inst: &Inst,
        symbols: &mut dyn Symbols,
        emit: &mut dyn FnMut(&Inst),
    ) -> Result<(), EncodeError<'t>> {
        if self.forms().form_of(inst)?.is_alias() {
            self.forms().check(self.cpu(), inst, u32::MAX)?;
        }
        let mut resolve = |request| match request {
            Request::Modify(modifier, value) => self.modify(modifier, value, symbols),
            Request::Here => symbols.here(),
            Request::Unevaluated => None,
        };
        self.expand_meaning(inst, &mut resolve, emit, 0, &mut { MAX_EXPANSION })
    }

    /// Expands `inst` by the first `means` that applies and fits. `room` counts down the instructions
    /// that the statement may still expand to.
    fn expand_meaning(
        &self,
        inst: &Inst,
        resolve: &mut Resolve<'_>,
        emit: &mut dyn FnMut(&Inst),
        depth: u32,
        room: &mut u32,
    ) -> Result<(), EncodeError<'t>> {
        let (forms, cpu, tables) = (self.forms(), self.cpu(), self.target().rewrite_tables());
        let (mut made, mut error) = (Inst::default(), EncodeError::NoMeaning);
        let meanings = tables.of(inst.form).forwards.of(tables.meanings).iter();
        for meaning in meanings.filter(|it| depth < MAX_DEPTH && applies(forms, cpu, it, inst)) {
            let calls = meaning.calls.of(tables.calls);
            let fits = calls.iter().try_for_each(|call| {
                self.require(call.form)?;
                tables.instantiate(forms, cpu, (call, inst), resolve, &mut made)?;
                Ok(forms.check(cpu, &made, u32::MAX)?)
            });
            if let Err(refused) = fits {
                error = refused;
                continue;
            }
            *room = room
                .checked_sub(calls.len() as u32)
                .ok_or(EncodeError::NoMeaning)?;
            for call in calls {
                if calls.len() > 1 {
                    tables.instantiate(forms, cpu, (call, inst), resolve, &mut made)?;
                }
                match forms.form(made.form).is_alias() {
                    true => self.expand_meaning(&made, resolve, emit, depth + 1, room)?,
                    false => emit(&made),
                }
            }
            return Ok(());
        }
        Err(error)
    }

    /// Gives `emit` the instructions that the alias `inst` stands for, as far as they can be known:
    /// an operand that cannot be worked out is a symbol. If no `means` applies, as when the CPU
    /// lacks a feature or a virtual register has no halves yet, the first that might is used.
    pub(crate) fn likely_meaning(&self, inst: &Inst, emit: &mut dyn FnMut(&Inst)) {
        let mut resolve = |request| match request {
            Request::Modify(modifier, value) => self
                .modify(modifier, value, &mut NoSymbols)
                .or(Some(UNKNOWN)),
            Request::Here => Some(UNKNOWN),
            Request::Unevaluated => None,
        };
        let mut expand = |emit: &mut dyn FnMut(&Inst)| {
            self.expand_meaning(inst, &mut resolve, emit, 0, &mut { MAX_EXPANSION })
        };
        if expand(&mut |_| {}).and_then(|()| expand(emit)).is_err() {
            self.expand_unchecked(inst, emit, 0, &mut { MAX_EXPANSION });
        }
    }

    /// Expands `inst` by the first `means` whose condition may hold, whether or not its operands fit.
    fn expand_unchecked(
        &self,
        inst: &Inst,
        emit: &mut dyn FnMut(&Inst),
        depth: u32,
        room: &mut u32,
    ) {
        let (forms, cpu, tables) = (self.forms(), self.cpu(), self.target().rewrite_tables());
        if !forms.form(inst.form).is_alias() {
            return emit(inst);
        }
        let mut meanings = tables.of(inst.form).forwards.of(tables.meanings).iter();
        let meaning =
            meanings.find(|it| may_hold(forms.nodes, it.condition, Inputs::of(cpu, inst)));
        let mut made = Inst::default();
        for call in meaning.map_or(&[][..], |it| it.calls.of(tables.calls)) {
            if depth == MAX_DEPTH || *room == 0 {
                return;
            }
            *room -= 1;
            // Every request is answered, so this cannot fail.
            _ = tables.instantiate(forms, cpu, (call, inst), &mut |_| Some(UNKNOWN), &mut made);
            self.expand_unchecked(&made, emit, depth + 1, room);
        }
    }

    /// Runs `means` backwards: finds one instruction that means exactly `insts` and is shorter or
    /// stands in a space. Candidates are written to `made`, shortest first, until `accepts` takes
    /// one. A symbolic operand is taken to fit any class that is not `known`.
    #[inline]
    #[must_use]
    pub fn shorter(
        &self,
        insts: &[&Inst],
        made: &mut Inst,
        accepts: impl FnMut(&Inst) -> bool,
    ) -> bool {
        insts.iter().all(|inst| self.forms().is_own(inst.stamp))
            && self.shorter_among(insts, |_| true, made, accepts)
    }

    /// Like [`Self::shorter`], but tries only the forms that are `wanted`.
    #[inline]
    pub(crate) fn shorter_among(
        &self,
        insts: &[&Inst],
        wanted: impl Fn(FormId) -> bool,
        made: &mut Inst,
        mut accepts: impl FnMut(&Inst) -> bool,
    ) -> bool {
        let (forms, cpu, tables) = (self.forms(), self.cpu(), self.target().rewrite_tables());
        let meanings = |first: &&Inst| tables.of(first.form).backwards.of(tables.meanings);
        insts
            .first()
            .map_or(&[][..], meanings)
            .iter()
            .any(|meaning| {
                let calls = meaning.calls.of(tables.calls);
                calls.len() == insts.len()
                    && calls
                        .iter()
                        .zip(insts)
                        .skip(1)
                        .all(|(call, inst)| call.form == inst.form)
                    && wanted(meaning.form)
                    && meaning.may_stand_for(insts[0])
                    && tables.contract(forms, cpu, (meaning, insts), made)
                    && accepts(made)
            })
    }

    /// Gives `show` the instruction that a listing prints for `inst`.
    #[doc(hidden)]
    #[inline]
    pub fn as_listed(&self, inst: &Inst, show: impl FnOnce(&Inst)) {
        let (forms, cpu, tables) = (self.forms(), self.cpu(), self.target().listing_tables());
        let (mut inst, mut row) = (inst, tables.of(inst.form));
        let (mut meant, mut alias);
        let forwards = row.forwards.of(tables.meanings);
        if let Some(meaning) = forwards.iter().find(|it| applies(forms, cpu, it, inst)) {
            let call = &tables.calls[meaning.calls.0 as usize];
            meant = Inst::default();
            if tables
                .instantiate(forms, cpu, (call, inst), &mut |_| None, &mut meant)
                .is_ok()
            {
                (inst, row) = (&meant, tables.of(call.form));
            }
        }
        for meaning in row.backwards.of(tables.meanings) {
            if meaning.may_stand_for(inst) {
                alias = Inst::default();
                if tables.contract(forms, cpu, (meaning, &[inst]), &mut alias) {
                    inst = &alias;
                    break;
                }
            }
        }
        show(inst);
    }
}
