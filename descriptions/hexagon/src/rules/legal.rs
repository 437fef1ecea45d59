//! The rules of "Legal packets": what may stand together, whatever the order.

use isagen_runtime::packet::PacketError;
use isagen_runtime::tables::form::Access;
use isagen_runtime::{Inst, Register, set_bits};

use super::facts::*;
use super::{READ_ONLY, Rules};

type Checked<'t> = Result<(), PacketError<'t>>;

/// The instructions of a packet, with their rules.
#[derive(Clone, Copy)]
struct Packet<'p, 't> {
    rules: &'p Rules<'t>,
    insts: &'p [Inst],
}

/// A write to a register that has no parts.
#[derive(Clone, Copy)]
struct Write {
    unit: Register,
    /// The register that the instruction names; `None` if it names none.
    named: Option<Register>,
    /// The position of the instruction in the packet.
    at: usize,
}

/// Checks what does not depend on the order. Each rule runs only if one pass over the packet finds
/// something for it to look at.
pub fn check<'t>(rules: &Rules<'t>, insts: &[Inst], suffixes: u8) -> Checked<'t> {
    let packet = Packet { rules, insts };
    let (mut all, mut branches) = (Flags(0), 0);
    let (mut written, mut twice, mut unready, mut awaited) = (READ_ONLY, 0, 0, 0);
    for (at, inst) in insts.iter().enumerate() {
        let facts = rules.facts(inst.form);
        all.0 |= facts.flags.0;
        branches |= u32::from(facts.flags.has(BRANCH)) << at;
        let mut write = |register: i64| {
            let footprint = rules.footprint(register);
            (twice, written) = (twice | written & footprint, written | footprint);
            let is_ready = footprint.is_power_of_two() && !facts.flags.has(LATE);
            unready |= if is_ready { 0 } else { footprint };
        };
        set_bits(u32::from(facts.writes) & !inst.symbolic).for_each(|at| write(inst.values[at]));
        if facts.flags.has(IMPLICIT) {
            (rules.isa.info().implicit_writes(inst.form)).for_each(|it| write(it.0.into()));
        }
        awaited |= rules.footprint(inst.values[0]) * u64::from(facts.flags.has(GUARD_NEW));
    }
    if twice != 0 {
        packet.single_writes()?;
    }
    if awaited & (!written | unready) != 0 {
        packet.new_predicates()?;
    }
    if all.has(ONLY_WITH_ALU) {
        packet.alu_company()?;
    }
    if all.has(TEMPORARY) {
        packet.temporaries()?;
    }
    if suffixes != 0 {
        packet.loop_ends(suffixes, branches)?;
    }
    packet.branch_order(branches)
}

/// Whether `consumer` can count on the new value that `producer` writes.
pub fn feeds(rules: &Rules<'_>, producer: &Inst, consumer: &Inst) -> bool {
    let too_late = rules.facts(producer.form).flags.has(FLOAT)
        && rules.facts(consumer.form).flags.has(NEW_VALUE_JUMP);
    !too_late && guard(rules, producer).is_none_or(|own| Some(own) == guard(rules, consumer))
}

/// The predicate that guards `inst`, which is its first operand, and the sense that it runs in.
#[inline]
fn guard(rules: &Rules<'_>, inst: &Inst) -> Option<(Register, bool)> {
    let flags = rules.facts(inst.form).flags;
    let guard = (Register(inst.values[0] as u16), flags.has(IF_TRUE));
    flags.has(IF_TRUE | IF_FALSE).then_some(guard)
}

impl<'t> Packet<'_, 't> {
    #[inline]
    fn has(self, at: usize, flags: u32) -> bool {
        self.rules.facts(self.insts[at].form).flags.has(flags)
    }

    /// A bit for each instruction that has any of `flags`.
    #[inline]
    fn with(self, flags: u32) -> u32 {
        bits((0..self.insts.len()).map(|at| self.has(at, flags)))
    }

    #[inline]
    fn writes(self, mut visit: impl FnMut(Write)) {
        let info = self.rules.isa.info();
        for (at, inst) in self.insts.iter().enumerate() {
            let mut write = |register, named| {
                for unit in info.units(register) {
                    visit(Write { unit, named, at });
                }
            };
            let facts = self.rules.facts(inst.form);
            for operand in set_bits(u32::from(facts.writes) & !inst.symbolic) {
                let register = Register(inst.values[operand] as u16);
                if register.index() < info.registers.len() {
                    write(register, Some(register));
                }
            }
            if facts.flags.has(IMPLICIT) {
                info.implicit_writes(inst.form)
                    .for_each(|it| write(it, None));
            }
        }
    }

    /// A bit for each instruction that has a write which `matches`.
    #[inline]
    fn writers(self, matches: impl Fn(&Write) -> bool) -> u32 {
        let mut writers = 0;
        self.writes(|write| writers |= u32::from(matches(&write)) << write.at);
        writers
    }

    /// The error whose message ends with `rule`, the rest of a sentence about `register`.
    fn refuse(self, register: Register, rule: &'static str, sources: u32) -> Checked<'t> {
        let name = self.rules.isa.info().register_name(register);
        Err(PacketError::quoting("", name, rule).of(sources as u8))
    }

    fn single_writes(self) -> Checked<'t> {
        let mut result = Ok(());
        self.writes(|write| result = result.and_then(|()| self.single_write(write.unit)));
        result
    }

    fn single_write(self, unit: Register) -> Checked<'t> {
        let (mut count, mut writers, mut named, mut as_part) = (0, 0u32, false, false);
        self.writes(|write| {
            if write.unit == unit {
                (count, writers) = (count + 1, writers | 1 << write.at);
                named |= write.named.is_some();
                as_part |= write.named.is_some_and(|named| named != unit);
            }
        });
        if unit == self.rules.pc {
            return self.refuse(unit, " is read-only", writers);
        }
        let (isa, forms) = (&self.rules.isa, self.rules.isa.forms());
        let predicates = &forms.classes[self.rules.predicates.index()];
        let predicate = forms.entry_with_value(isa.cpu(), predicates, unit.0.into());
        let is_sticky = || {
            let first = &self.insts[self.with(STICKY).trailing_zeros() as usize];
            isa.info().implicit_writes(first.form).any(|it| it == unit)
        };
        let shared = if count == 1 {
            true
        } else if predicate.is_some() {
            !as_part && writers & self.with(LATE) == 0
        } else if writers & self.with(STICKY) != 0 && is_sticky() {
            !named
        } else {
            count == writers.count_ones() && self.may_be_exclusive(writers)
        };
        match shared {
            true => Ok(()),
            false => self.refuse(unit, " is written more than once in this packet", writers),
        }
    }

    /// Whether predicates may let at most one of `writers` run.
    fn may_be_exclusive(self, writers: u32) -> bool {
        let guard = |at: usize| guard(self.rules, &self.insts[at]);
        set_bits(writers).all(|at| {
            let Some((predicate, sense)) = guard(at) else {
                return false;
            };
            let any = |sense| {
                set_bits(writers & !(1 << at)).any(|it| guard(it) == Some((predicate, sense)))
            };
            !any(sense) && (writers.count_ones() == 2 || !any(!sense))
        })
    }

    fn new_predicates(self) -> Checked<'t> {
        for at in set_bits(self.with(GUARD_NEW)) {
            let inst = &self.insts[at];
            let predicate = Register(inst.values[0] as u16);
            if inst.symbolic & 1 == 1 || predicate.index() >= self.rules.isa.info().registers.len()
            {
                continue;
            }
            let writers = self.writers(|write| write.unit == predicate);
            if writers == 0 {
                let rule = " has no new value: this packet does not write it";
                return self.refuse(predicate, rule, 1 << at);
            }
            let as_part = self.writers(|it| it.unit == predicate && it.named != Some(predicate));
            let unready = as_part | writers & self.with(LATE);
            if unready != 0 {
                let rule = " is written too late for `.new`";
                return self.refuse(predicate, rule, 1 << at | unready);
            }
        }
        Ok(())
    }

    fn alu_company(self) -> Checked<'t> {
        let all = (1 << self.insts.len()) - 1;
        let others = all & !(self.with(ALU32 | XTYPE) & !self.with(FLOAT));
        let rule =
            "this instruction shares a packet only with ALU32 and integer XTYPE instructions";
        refuse_if(others.count_ones() > 1, rule, others)
    }

    fn temporaries(self) -> Checked<'t> {
        let temporaries = self.with(TEMPORARY);
        let rule = "a packet has at most one `.tmp` result or gather";
        refuse_if(temporaries.count_ones() > 1, rule, temporaries)?;
        for at in set_bits(temporaries & self.with(LOAD_UNIT)) {
            let inst = &self.insts[at];
            let mut operands = self.rules.isa.forms().fields(inst.form).zip(inst.values);
            let result = operands.find(|(field, _)| field.access == Access::Out);
            let result = Register(result.map_or(0, |(_, value)| value) as u16);
            let adders = self.writers(|write| write.unit == result) & self.with(ACCUMULATES);
            if adders != 0 {
                let rule = " is a `.tmp` load and cannot be added to";
                return self.refuse(result, rule, adders | 1 << at);
            }
        }
        Ok(())
    }

    fn loop_ends(self, suffixes: u8, branches: u32) -> Checked<'t> {
        for (_, registers) in self.rules.loops.iter().filter(|it| suffixes & it.0 != 0) {
            let rule = "a packet that ends a loop cannot also branch";
            refuse_if(branches != 0, rule, branches)?;
            for &register in registers {
                let writers = self.writers(|write| write.unit == register);
                if writers != 0 {
                    let rule = " is also written by the end of its loop";
                    return self.refuse(register, rule, writers);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn branch_order(self, branches: u32) -> Checked<'t> {
        if branches & branches.wrapping_sub(1) == 0 {
            return Ok(());
        }
        let rule = "a packet has at most two branches";
        refuse_if(branches.count_ones() > 2, rule, branches)?;
        let rule = "this kind of branch has to be the only one in its packet";
        refuse_if(self.with(NEVER_DUAL) != 0, rule, branches)?;
        let first = branches.trailing_zeros() as usize;
        let rule = "the first of two branches has to be conditional";
        refuse_if(!self.has(first, EITHER_DUAL), rule, branches)
    }
}

#[inline]
pub fn refuse_if<'t>(broken: bool, rule: &'static str, sources: u32) -> Checked<'t> {
    match broken {
        true => Err(PacketError::rule(rule).of(sources as u8)),
        false => Ok(()),
    }
}
