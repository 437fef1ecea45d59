//! Turns written instructions into a packet: checks, pairs, orders, pads and encodes them.

use super::error::{Fault, PacketError};
use super::formed::{Encoded, Formed};
use super::hook::{Arrangement, Hook, Kind, Member, Shapes, Slots};
use super::written::Packet;
use crate::error::InstError;
use crate::id::{FormId, Register};
use crate::inst::Inst;
use crate::isa::Isa;
use crate::tables::form::FormTables;
use crate::tables::packet::{MAX_WORDS, PacketTables};

/// How much a [`Packer`] may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It pairs and orders as the hook says.
    Arrange,
    /// The order stays, and only what is joined shares a word.
    Exact,
}

/// Forms the packets of one target on one CPU.
#[derive(Clone, Copy)]
pub struct Packer<'t> {
    pub(super) isa: Isa<'t>,
    pub(super) forms: &'t FormTables<'t>,
    pub(super) tables: &'t PacketTables<'t>,
    hook: Option<&'t dyn Hook<'t>>,
}

impl<'t> Packer<'t> {
    /// A packer that follows `hook`, which the description names. On a target with no packets, it
    /// refuses every instruction.
    pub fn new(isa: Isa<'t>, hook: &'t dyn Hook<'t>) -> Self {
        Self {
            hook: Some(hook),
            ..Self::by_slots(isa)
        }
    }

    /// A packer for a description that names no hook. The order stays, and each instruction that
    /// states `slots` needs one of them to itself.
    pub fn by_slots(isa: Isa<'t>) -> Self {
        let (forms, tables) = (isa.forms(), isa.target().packet_tables());
        Self {
            isa,
            forms,
            tables,
            hook: None,
        }
    }

    #[inline(always)]
    pub(super) fn ask<R>(&self, question: impl FnOnce(&dyn Hook<'t>) -> R) -> R {
        let slots = Slots(&self.isa);
        question(self.hook.unwrap_or(&slots))
    }

    /// Its target and CPU.
    #[inline]
    pub const fn isa(&self) -> &Isa<'t> {
        &self.isa
    }

    /// Makes `packet` a legal packet, or says why it cannot be one. An empty one has no words.
    #[inline]
    pub fn form(&self, packet: &Packet, mode: Mode) -> Result<Formed, PacketError<'t>> {
        let mut formed = Formed::default();
        self.form_into(packet, mode, &mut formed).map(|()| formed)
    }

    /// Like [`Self::form`], but writes into `formed`, whose contents mean nothing after an error.
    #[inline]
    pub fn form_into(
        &self,
        packet: &Packet,
        mode: Mode,
        formed: &mut Formed,
    ) -> Result<(), PacketError<'t>> {
        formed.arrangement.clear();
        self.line_up(packet, mode, &mut formed.arrangement)?;
        formed.written = packet.len;
        let mut consumes = false;
        for ((at, inst), encoded) in packet.insts().iter().enumerate().zip(&mut formed.encoded) {
            *encoded = Encoded::default();
            if let Some(operand) = self.tables.traits(inst.form).consumes {
                encoded.producer =
                    Some(self.producer(packet.insts(), &formed.arrangement, at, operand)?);
                consumes = true;
            }
        }
        for member in formed.arrangement.iter() {
            let encoded = self.encode_member(packet, member, &mut formed.encoded);
            encoded.map_err(|fault| fault.of(member.sources()))?;
        }
        if consumes {
            self.check_distances(formed)?;
        }
        Ok(())
    }

    #[inline]
    fn line_up(
        &self,
        packet: &Packet,
        mode: Mode,
        arrangement: &mut Arrangement,
    ) -> Result<(), PacketError<'t>> {
        if packet.pending.is_some() {
            return Err(Fault::StrayPrefix.of(0));
        }
        if !packet.insts().iter().all(|it| self.forms.is_own(it.stamp)) {
            return Err(Fault::from(InstError::OtherTarget).of(0));
        }
        self.ask(|hook| hook.check(packet.insts(), packet.suffixes))?;
        arrangement.suffixes = packet.suffixes;
        for (source, inst) in (0..).zip(packet.insts()) {
            let prefixed = packet.prefixed >> source & 1 == 1;
            arrangement.push(Member {
                form: inst.form,
                source,
                prefixed,
                kind: Kind::Single,
            });
        }
        let shapes = Shapes {
            packer: self,
            packet,
        };
        let exact = mode == Mode::Exact || packet.joined != 0;
        if exact {
            join(arrangement, packet.joined, &shapes)?;
            self.order(&mut { *arrangement })?;
        } else if arrangement.len() > 1 {
            self.ask(|hook| hook.arrange(arrangement, &shapes))?;
        }
        if packet.suffixes.0 != 0 {
            self.make_room_for_suffixes(arrangement, exact)?;
        }
        match arrangement.words() <= self.tables.words.into() {
            true => Ok(()),
            false => Err(Fault::Full(self.tables.words).of(arrangement.sources())),
        }
    }

    fn make_room_for_suffixes(
        &self,
        arrangement: &mut Arrangement,
        exact: bool,
    ) -> Result<(), PacketError<'t>> {
        let (tables, suffixes) = (self.tables, arrangement.suffixes);
        let mut rows = tables.suffixes.iter().filter(|row| suffixes.meets(row.set));
        if suffixes.0 & !rows.clone().fold(0, |all, row| all | row.set.0) != 0 {
            return Err(Fault::Rule("this target's packets have no such suffix").of(0));
        }
        if let Some(row) = rows.find(|row| !self.isa.cpu().satisfies(row.needs)) {
            let features = self.isa.features().condition_text(row.needs);
            return Err(Fault::SuffixNeeds(row.text.text(tables.text), features).of(0));
        }
        let missing = tables
            .words_for(suffixes)
            .saturating_sub(arrangement.words());
        if missing == 0 {
            return Ok(());
        }
        let filler = self.filler().ok_or(Fault::NoFiller.of(0))?;
        (0..missing).for_each(|_| arrangement.push(filler));
        if exact {
            arrangement.sort_pair_last();
            return self.order(&mut { *arrangement });
        }
        self.order(arrangement)
    }

    #[inline]
    pub(super) fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
        match arrangement.len() {
            0 | 1 => Ok(()),
            _ => self.ask(|hook| hook.order(arrangement)),
        }
    }

    pub(super) fn filler(&self) -> Option<Member> {
        let form = self.tables.filler?;
        Some(Member {
            form,
            kind: Kind::Filler,
            ..Member::default()
        })
    }

    /// The number that picks the spaces of these two halves.
    #[inline]
    pub(super) fn select(&self, first: FormId, second: FormId) -> Option<usize> {
        let spaces = (self.forms.form(first).space, self.forms.form(second).space);
        self.tables.spaces.iter().position(|&row| row == spaces)
    }

    /// The place of the instruction that gives `insts[at]` its new value, and which of its results
    /// that is. Of several, it is the nearest before it in `arrangement`.
    fn producer(
        &self,
        insts: &[Inst],
        arrangement: &Arrangement,
        at: usize,
        operand: u8,
    ) -> Result<(u8, bool), PacketError<'t>> {
        let (consumer, info) = (&insts[at], self.isa.info());
        let register = Register(consumer.values[usize::from(operand)] as u16);
        let others = || {
            (0..)
                .zip(insts)
                .filter(|&(place, _)| usize::from(place) != at)
        };
        let feeders = others().filter_map(|(place, inst): (u8, _)| {
            let result = |odd| {
                self.tables
                    .result(inst.form, odd, |operand| inst.values[operand])
            };
            let odd = [false, true]
                .into_iter()
                .find(|&odd| result(odd) == Some(register))?;
            self.ask(|hook| hook.feeds(inst, consumer))
                .then_some((place, odd))
        });
        let position = |place: usize| {
            arrangement
                .iter()
                .position(|it| it.sources() >> place & 1 == 1)
                .unwrap_or(0)
        };
        let back = |(place, _): (u8, bool)| position(at).wrapping_sub(position(place.into()));
        if let Some(nearest) = feeders.reduce(|a, b| if back(b) < back(a) { b } else { a }) {
            return Ok(nearest);
        }
        let writes = |inst| {
            self.isa
                .writes(inst)
                .any(|it| info.units(it).any(|it| it == register))
        };
        let name = info
            .registers
            .get(register.index())
            .map_or("", |it| it.name.text(info.text));
        Err(match others().find(|&(_, inst)| writes(inst)) {
            Some((place, _)) => Fault::BadProducer(name).of(1 << place | 1 << at),
            None => Fault::NoProducer(name).of(1 << at),
        })
    }

    #[inline]
    fn encode_member(
        &self,
        packet: &Packet,
        member: &Member,
        encoded: &mut [Encoded; MAX_WORDS],
    ) -> Result<(), Fault<'t>> {
        let Member {
            form,
            source,
            prefixed,
            kind,
        } = *member;
        let mut one = |source: u8, form, prefixed| {
            let at = usize::from(source) % MAX_WORDS;
            match &packet.cached[at] {
                Some(digest) => {
                    digest.encode(&packet.insts[at], form, &mut encoded[at]);
                    Ok(())
                }
                None => self.encode_as(
                    packet,
                    &[&packet.insts[at]],
                    (form, prefixed),
                    &mut encoded[at],
                ),
            }
        };
        match kind {
            Kind::Single => one(source, form, prefixed),
            Kind::Filler => Ok(()),
            Kind::Pair(other, second) => {
                one(source, form, prefixed).and_then(|()| one(other, second, false))
            }
            Kind::Compound(other) => {
                let insts = [source, other].map(|it| &packet.insts[usize::from(it)]);
                self.encode_as(
                    packet,
                    &insts,
                    (form, prefixed),
                    &mut encoded[usize::from(source)],
                )
            }
        }
    }

    /// Encodes `form`, which is that of `insts` or a shorter one that means them.
    fn encode_as(
        &self,
        packet: &Packet,
        insts: &[&Inst],
        (form, prefixed): (FormId, bool),
        encoded: &mut Encoded,
    ) -> Result<(), Fault<'t>> {
        let made = &mut *packet.scratch.borrow_mut();
        let inst = match insts {
            [inst] if inst.form == form => *inst,
            _ if self
                .isa
                .shorter_among(insts, |it| it == form, made, |_| true) =>
            {
                made
            }
            _ => return Err(Fault::NoJoin),
        };
        self.encode_inst(inst, prefixed, packet.address, encoded)
    }
}

/// Merges each member that has a bit in `joined` with the next.
fn join<'t>(
    arrangement: &mut Arrangement,
    joined: u8,
    shapes: &Shapes<'_, 't>,
) -> Result<(), PacketError<'t>> {
    for at in (0..arrangement.len())
        .rev()
        .filter(|at| joined >> at & 1 == 1)
    {
        let first = arrangement[at];
        let second = *arrangement
            .get(at + 1)
            .ok_or(Fault::NoJoin.of(first.sources()))?;
        let pair = || shapes.pair(&shapes.half(&first)?, &shapes.half(&second)?);
        let is_last = at + 2 == arrangement.len();
        let merged = shapes
            .compound(&first, &second)
            .or_else(|| pair().filter(|_| is_last));
        let merged = merged.ok_or(Fault::NoJoin.of(first.sources() | second.sources()))?;
        *arrangement = arrangement.merged(at, at + 1, merged);
    }
    Ok(())
}
