//! The alias engine: runs `means` forwards to expand an alias, and backwards to find a shorter form
//! or the alias that a listing shows.

use core::hint::select_unpredictable;

use super::symbols::{NoSymbols, Symbols};
use crate::cpu::Cpu;
use crate::error::{EncodeError, OperandError};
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
    /// The address of the first instruction of the expansion.
    Here,
    /// The result of applying a modifier to a value.
    Modify(ModifierId, Value),
    /// An expression that has no value, as when it reads a symbol.
    Unevaluated,
}

/// Answers a [`Request`], or with `None` refuses the meaning.
type Resolve<'a> = dyn FnMut(Request) -> Option<Value> + 'a;
/// Takes each instruction of an expansion.
type Emit<'a> = dyn FnMut(&Inst) + 'a;

impl Meaning {
    /// A quick test before [`Engine::contract`]; `inst` has the form of the meaning's first call.
    #[inline(always)]
    fn may_stand_for(&self, inst: &Inst) -> bool {
        let low = |operand| inst.values[usize::from(operand) % MAX_OPERANDS] as i32;
        self.guard.is_none_or(|(at, wanted)| low(at) == wanted)
    }
}

impl<'t> RewriteTables<'t> {
    /// The rewrites that start from `form`.
    #[inline]
    pub fn of(&self, form: FormId) -> &'t Rewrites {
        let row = self.index.get(form.index());
        &self.rows[row.map_or(0, |row| u16::from_le_bytes(*row).into())]
    }

    /// The one instruction of `meaning`, if that is the long form of a compressed instruction or of
    /// a sub-word.
    pub fn longer(&self, forms: &FormTables<'_>, meaning: &Meaning) -> Option<&'t Call> {
        let [call] = meaning.calls.of(self.calls) else {
            return None;
        };
        let (short, long) = (forms.form(meaning.form), forms.form(call.form));
        (!short.is_alias() && short.width < long.width).then_some(call)
    }
}

/// One set of rewrites, on one CPU.
#[derive(Clone, Copy)]
struct Engine<'a> {
    tables: &'a RewriteTables<'a>,
    forms: &'a FormTables<'a>,
    cpu: &'a Cpu,
}

impl<'a> Engine<'a> {
    /// The `means` of `form`.
    #[inline]
    fn forwards(self, form: FormId) -> &'a [Meaning] {
        self.tables.of(form).forwards.of(self.tables.meanings)
    }

    /// The `means` whose first instruction has `form`.
    #[inline]
    fn backwards(self, form: FormId) -> &'a [Meaning] {
        self.tables.of(form).backwards.of(self.tables.meanings)
    }

    /// Makes `made` the instruction that `call` stands for, given the operands of `from`.
    #[inline(always)]
    fn instantiate(
        self,
        (call, from): (&Call, &Inst),
        resolve: &mut Resolve<'_>,
        made: &mut Inst,
    ) -> Result<(), EncodeError<'static>> {
        self.forms.start(made, call.form, call.arguments.1 as u8);
        let arguments = call.arguments.of(self.tables.arguments);
        if call.is_plain && from.symbolic | from.marked | from.omitted == 0 {
            for (argument, value) in arguments.iter().zip(&mut made.values) {
                let passed = from.values[argument.value as usize % MAX_OPERANDS];
                let is_passed = argument.source == Source::Operand;
                *value = select_unpredictable(is_passed, passed, argument.value);
            }
            return Ok(());
        }
        self.compute_arguments((arguments, from), resolve, made)
    }

    fn compute_arguments(
        self,
        (arguments, from): (&[Argument], &Inst),
        resolve: &mut Resolve<'_>,
        made: &mut Inst,
    ) -> Result<(), EncodeError<'static>> {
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
                Source::Computed => self
                    .computed(argument, from)
                    .or_else(|| resolve(Request::Unevaluated)),
                Source::Here => resolve(Request::Here),
            };
            if let Some(modifier) = argument.modifier {
                value = value.and_then(|value| resolve(Request::Modify(modifier, value)));
            }
            let unknown = EncodeError::Operand(operand as u8, OperandError::Symbolic);
            made.set(operand, value.ok_or(unknown)?);
        }
        Ok(())
    }

    /// Runs `meaning` backwards: whether it stands for `insts`, which have the forms of its calls.
    /// If so, `made` is the one instruction that means them.
    #[inline]
    fn contract(self, meaning: &Meaning, insts: &[&Inst], made: &mut Inst) -> bool {
        let Self { tables, forms, cpu } = self;
        let (calls, form) = (meaning.calls.of(tables.calls), forms.form(meaning.form));
        if !cpu.satisfies(form.needs) {
            return false;
        }
        forms.start(made, meaning.form, form.count);
        let (mut bound, mut has_computed) = (0u32, false);
        for (call, inst) in calls.iter().zip(insts) {
            for (operand, argument) in call.arguments.of(tables.arguments).iter().enumerate() {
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
        for &(own, inverse) in meaning.inverses.of(tables.inverses) {
            let Some(value) = self.evaluate(inverse, insts[0]) else {
                return false;
            };
            bound |= 1 << own;
            made.set(own.into(), Value::Number(value));
        }
        for operand in set_bits(!bound & ((1u64 << form.count) - 1) as u32) {
            made.values[operand] = forms.field(meaning.form, operand).default;
        }
        let agrees = |(call, inst): (&Call, &&Inst)| {
            let arguments = call.arguments.of(tables.arguments).iter().enumerate();
            let mut computed = arguments.filter(|(_, it)| it.source == Source::Computed);
            computed.all(|(at, argument)| self.computed(argument, made) == Some(inst.get(at)))
        };
        (!has_computed || calls.iter().zip(insts).all(agrees))
            && forms.check(cpu, made, bound).is_ok()
            && self.applies(meaning, made)
    }

    fn evaluate(self, program: Program, inst: &Inst) -> Option<i64> {
        evaluate(self.forms.nodes, program, Inputs::of(self.cpu, inst)).ok()
    }

    fn computed(self, argument: &Argument, from: &Inst) -> Option<Value> {
        let number = self.evaluate(Program(argument.value as u32), from);
        number.map(Value::Number)
    }

    /// Whether the `if` of `meaning` holds for `inst`.
    #[inline]
    fn applies(self, &Meaning { condition, .. }: &Meaning, inst: &Inst) -> bool {
        condition == Program::TRUE || self.evaluate(condition, inst).is_some_and(|it| it != 0)
    }

    /// Expands `inst` by the first `means` whose condition may hold, whether or not operands fit.
    fn expand_unchecked(self, inst: &Inst, emit: &mut Emit<'_>, depth: u32, room: &mut u32) {
        if !self.forms.form(inst.form).is_alias() {
            return emit(inst);
        }
        let (inputs, mut made) = (Inputs::of(self.cpu, inst), Inst::default());
        let mut meanings = self.forwards(inst.form).iter();
        let meaning = meanings.find(|it| may_hold(self.forms.nodes, it.condition, inputs));
        for call in meaning.map_or(&[][..], |it| it.calls.of(self.tables.calls)) {
            if depth == MAX_DEPTH || *room == 0 {
                return;
            }
            *room -= 1;
            // Every request is answered, so this cannot fail.
            _ = self.instantiate((call, inst), &mut |_| Some(UNKNOWN), &mut made);
            self.expand_unchecked(&made, emit, depth + 1, room);
        }
    }
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    #[inline(always)]
    fn engine(&self, tables: &'t RewriteTables<'t>) -> Engine<'_> {
        let (forms, cpu) = (self.forms(), self.cpu());
        Engine { tables, forms, cpu }
    }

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
        let engine = self.engine(self.target().rewrite_tables());
        let Engine { tables, forms, cpu } = engine;
        let (mut made, mut error) = (Inst::default(), EncodeError::NoMeaning);
        let meanings = engine.forwards(inst.form).iter();
        for meaning in meanings.filter(|it| depth < MAX_DEPTH && engine.applies(it, inst)) {
            let calls = meaning.calls.of(tables.calls);
            let fits = calls.iter().try_for_each(|call| {
                self.require(call.form)?;
                engine.instantiate((call, inst), resolve, &mut made)?;
                forms.check(cpu, &made, u32::MAX)
            });
            if let Err(refused) = fits {
                error = refused;
                continue;
            }
            let left = room.checked_sub(calls.len() as u32);
            *room = left.ok_or(EncodeError::NoMeaning)?;
            for call in calls {
                if calls.len() > 1 {
                    engine.instantiate((call, inst), resolve, &mut made)?;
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
            Request::Modify(id, value) => self.modify(id, value, &mut NoSymbols).or(Some(UNKNOWN)),
            Request::Here => Some(UNKNOWN),
            Request::Unevaluated => None,
        };
        let mut expand = |emit: &mut dyn FnMut(&Inst)| {
            self.expand_meaning(inst, &mut resolve, emit, 0, &mut { MAX_EXPANSION })
        };
        if expand(&mut |_| {}).and_then(|()| expand(emit)).is_err() {
            let engine = self.engine(self.target().rewrite_tables());
            engine.expand_unchecked(inst, emit, 0, &mut { MAX_EXPANSION });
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
        let engine = self.engine(self.target().rewrite_tables());
        let Some(first) = insts.first() else {
            return false;
        };
        engine.backwards(first.form).iter().any(|meaning| {
            let calls = meaning.calls.of(engine.tables.calls);
            calls.len() == insts.len()
                && (1..insts.len()).all(|at| calls[at].form == insts[at].form)
                && wanted(meaning.form)
                && meaning.may_stand_for(first)
                && engine.contract(meaning, insts, made)
                && accepts(made)
        })
    }

    /// The longer instruction that the compressed instruction or sub-word `inst` stands for.
    pub(crate) fn longer(&self, inst: &Inst) -> Option<Inst> {
        let engine = self.engine(self.target().rewrite_tables());
        let (forms, mut made) = (self.forms(), Inst::default());
        let means_it = |meaning: &Meaning| {
            engine.tables.longer(forms, meaning).is_some_and(|call| {
                self.cpu().satisfies(forms.form(call.form).needs)
                    && engine.applies(meaning, inst)
                    && (engine.instantiate((call, inst), &mut |_| None, &mut made)).is_ok()
            })
        };
        (engine.forwards(inst.form).iter().any(means_it)).then_some(made)
    }

    /// Gives `show` the instruction that a listing prints for `inst`.
    #[doc(hidden)]
    #[inline]
    pub fn as_listed(&self, inst: &Inst, show: impl FnOnce(&Inst)) {
        let engine = self.engine(self.target().listing_tables());
        let (mut inst, mut meanings) = (inst, engine.forwards(inst.form).iter());
        let (mut meant, mut alias);
        if let Some(meaning) = meanings.find(|it| engine.applies(it, inst)) {
            let call = &engine.tables.calls[meaning.calls.0 as usize];
            meant = Inst::default();
            if let Ok(()) = engine.instantiate((call, inst), &mut |_| None, &mut meant) {
                inst = &meant;
            }
        }
        for meaning in engine.backwards(inst.form) {
            if meaning.may_stand_for(inst) {
                alias = Inst::default();
                if engine.contract(meaning, &[inst], &mut alias) {
                    inst = &alias;
                    break;
                }
            }
        }
        show(inst);
    }
}
