//! Turns written instructions into a packet: checks, pairs, orders, pads and encodes them.

use super::cached;
use super::formed::{Encoded, Formed};
use super::hook::{Arrangement, Hook, Kind, Member, Slots};
use super::written::{Packet, STRAY_PREFIX};
use crate::error::{EncodeError, PacketError};
use crate::id::{FormId, Register};
use crate::inst::Inst;
use crate::isa::Isa;
use crate::tables::form::FormTables;
use crate::tables::packet::{MAX_WORDS, PacketTables};

const NO_JOIN: PacketError<'_> = PacketError::rule("these instructions cannot share a word");

/// The error for a write to `register` that a consumer cannot take as its new value.
pub(super) const fn bad_producer(register: &str) -> PacketError<'_> {
    let rest = " cannot be used as a new value here";
    PacketError::quoting("this write to ", register, rest)
}

/// How much a [`Packer`] may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The packer pairs and orders instructions as the hook says.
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
        let (hook, plain) = (Some(hook), Self::by_slots(isa));
        Self { hook, ..plain }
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

    /// The packer's target and CPU.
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
        self.arrange(packet, mode, &mut formed.arrangement)?;
        formed.written = packet.len;
        let mut consumes = false;
        for ((at, inst), encoded) in packet.insts().iter().enumerate().zip(&mut formed.encoded) {
            *encoded = Encoded::default();
            if let Some(operand) = self.tables.traits(inst.form).consumes {
                let producer = self.producer(packet.insts(), &formed.arrangement, at, operand)?;
                encoded.producer = Some(producer);
                consumes = true;
            }
        }
        for member in formed.arrangement.iter() {
            let encoded = self.encode_member(packet, member, &mut formed.encoded);
            encoded.map_err(|error| error.of(member.sources()))?;
        }
        if consumes {
            self.check_distances(formed)?;
        }
        Ok(())
    }

    #[inline]
    fn arrange(
        &self,
        packet: &Packet,
        mode: Mode,
        arrangement: &mut Arrangement,
    ) -> Result<(), PacketError<'t>> {
        if packet.pending.is_some() {
            return Err(STRAY_PREFIX);
        }
        if !packet.insts().iter().all(|it| self.forms.is_own(it.stamp)) {
            return Err(EncodeError::OtherTarget.into());
        }
        self.ask(|hook| hook.check(packet.insts(), packet.suffixes))?;
        arrangement.suffixes = packet.suffixes;
        for (source, inst) in (0..).zip(packet.insts()) {
            let prefixed = packet.prefixed >> source & 1 == 1;
            arrangement.push(Member::single(inst.form, source, prefixed));
        }
        let exact = mode == Mode::Exact || packet.joined != 0;
        if exact {
            self.join(packet, arrangement)?;
            self.order(&mut { *arrangement })?;
        } else if arrangement.len() > 1 {
            self.ask(|hook| hook.arrange(arrangement, self, packet))?;
        }
        if packet.suffixes != 0 {
            self.make_room_for_suffixes(arrangement, exact)?;
        }
        match arrangement.words() <= self.tables.words.into() {
            true => Ok(()),
            false => Err(PacketError::full(self.tables.words).of(arrangement.sources())),
        }
    }

    fn make_room_for_suffixes(
        &self,
        arrangement: &mut Arrangement,
        exact: bool,
    ) -> Result<(), PacketError<'t>> {
        let (tables, suffixes) = (self.tables, arrangement.suffixes);
        let rows = tables.suffixes_in(suffixes);
        if suffixes & !rows.clone().fold(0, |all, row| all | row.set) != 0 {
            return Err(PacketError::rule(
                "this target's packets have no such suffix",
            ));
        }
        if let Some(row) = rows
            .clone()
            .find(|row| !self.isa.cpu().satisfies(row.needs))
        {
            let (text, features) = (row.text.text(tables.text), self.isa.features());
            return Err(PacketError::suffix_needs(
                text,
                features.condition_text(row.needs),
            ));
        }
        // A word that holds a suffix is never the last.
        let words = rows.filter_map(|row| Some(usize::from(row.mark?.0) + 2));
        let missing = words.max().unwrap_or(0).saturating_sub(arrangement.words());
        if missing == 0 {
            return Ok(());
        }
        let no_filler = PacketError::rule("this packet needs more words to hold its suffix");
        let filler = Member::filler(tables.filler.ok_or(no_filler)?);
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

    /// Merges each member that `packet` joins to the next.
    fn join(&self, packet: &Packet, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
        let joins = (0..arrangement.len()).filter(|at| packet.joined >> at & 1 == 1);
        for at in joins.rev() {
            let first = &arrangement[at];
            let second = arrangement.get(at + 1).ok_or(NO_JOIN.of(first.sources()))?;
            let is_last = at + 2 == arrangement.len();
            let pair = || self.paired(packet, first, second).filter(|_| is_last);
            let merged = self.compound(packet, first, second).or_else(pair);
            let merged = merged.ok_or(NO_JOIN.of(first.sources() | second.sources()))?;
            *arrangement = arrangement.merged(at, at + 1, merged);
        }
        Ok(())
    }

    /// The number that picks the spaces of these two halves.
    #[inline]
    pub(super) fn select(&self, first: FormId, second: FormId) -> Option<usize> {
        let spaces = (self.forms.form(first).space, self.forms.form(second).space);
        self.tables.spaces.iter().position(|&row| row == spaces)
    }

    /// The position of the instruction that gives `insts[at]` its new value, and whether that value
    /// is its second result. Of several producers, it is the nearest before the consumer in
    /// `arrangement`.
    fn producer(
        &self,
        insts: &[Inst],
        arrangement: &Arrangement,
        at: usize,
        operand: u8,
    ) -> Result<(u8, bool), PacketError<'t>> {
        let (consumer, info) = (&insts[at], self.isa.info());
        let register = Register(consumer.values[usize::from(operand)] as u16);
        let mut others = (0..).zip(insts).filter(|it| usize::from(it.0) != at);
        let feeders = others.clone().filter_map(|(place, inst): (u8, _)| {
            let result = |odd| self.tables.result(inst.form, odd, |it| inst.values[it]);
            let odd = [false, true]
                .into_iter()
                .find(|&it| result(it) == Some(register))?;
            let feeds = self.ask(|hook| hook.feeds(inst, consumer));
            feeds.then_some((place, odd))
        });
        let position = |place: usize| {
            let holds = |it: &Member| it.sources() >> place & 1 == 1;
            arrangement.iter().position(holds).unwrap_or(0)
        };
        let back = |&(place, _): &(u8, bool)| position(at).wrapping_sub(position(place.into()));
        if let Some(nearest) = feeders.min_by_key(back) {
            return Ok(nearest);
        }
        let covers = |written| info.units(written).any(|it| it == register);
        let name = info.register_name(register);
        let missing = "nothing in this packet produces a new value of ";
        Err(match others.find(|it| self.isa.writes(it.1).any(covers)) {
            Some((place, _)) => bad_producer(name).of(1 << place | 1 << at),
            None => PacketError::quoting(missing, name, "").of(1 << at),
        })
    }

    #[inline]
    fn encode_member(
        &self,
        packet: &Packet,
        member: &Member,
        encoded: &mut [Encoded; MAX_WORDS],
    ) -> Result<(), PacketError<'t>> {
        let shape = (member.form, member.prefixed);
        let mut one = |source: u8, shape: (FormId, bool)| {
            let at = usize::from(source) % MAX_WORDS;
            let (inst, encoded) = (&packet.insts[at], &mut encoded[at]);
            let Some(digest) = packet.cached[at] else {
                return self.encode_as(packet, &[inst], shape, encoded);
            };
            cached::encode(digest, inst, shape.0, encoded);
            Ok(())
        };
        match member.kind {
            Kind::Single => one(member.source, shape),
            Kind::Filler => Ok(()),
            Kind::Pair(other, second) => {
                one(member.source, shape).and_then(|()| one(other, (second, false)))
            }
            Kind::Compound(other) => {
                let [first, other] = [member.source, other].map(usize::from);
                let insts = [&packet.insts[first], &packet.insts[other]];
                self.encode_as(packet, &insts, shape, &mut encoded[first])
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
    ) -> Result<(), PacketError<'t>> {
        let (isa, made) = (&self.isa, &mut *packet.scratch.borrow_mut());
        let inst = match insts {
            [inst] if inst.form == form => *inst,
            _ if isa.shorter_among(insts, |it| it == form, made, |_| true) => made,
            _ => return Err(NO_JOIN),
        };
        self.encode_inst(inst, prefixed, packet.address, encoded)
    }
}
