//! What a target decides about its packets, and what is decided for a target that has no hook.

use core::ops::{Deref, DerefMut};

use super::cached;
use super::packer::Packer;
use super::written::Packet;
use crate::error::PacketError;
use crate::id::{AttributeId, FormId, SpaceId};
use crate::inst::Inst;
use crate::isa::Isa;
use crate::tables::packet::MAX_WORDS;
use crate::tables::pool::set_bits;

/// The rules of one target's packets. A hook is made for one CPU, and reads its attributes.
pub trait Hook<'t>: Sync {
    /// Checks the instructions as written, for what depends on their operands.
    fn check(&self, insts: &[Inst], suffixes: u8) -> Result<(), PacketError<'t>> {
        let _ = (insts, suffixes);
        Ok(())
    }

    /// Whether `consumer` may take its new value from `producer`, which produces that register.
    fn feeds(&self, producer: &Inst, consumer: &Inst) -> bool {
        let _ = (producer, consumer);
        true
    }

    /// Checks that the members, two or more, can issue together, and puts them in memory order. A
    /// pair has to come last. After an error, `arrangement` is unchanged.
    fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>>;

    /// Merges members into the compounds and pairs that the target prefers, and then does what
    /// [`Self::order`] does. [`Packer::compound`], [`Packer::half`] and [`Packer::pair`] offer the
    /// choices for `packet`. The default pairs the last two members if it can.
    fn arrange(
        &self,
        arrangement: &mut Arrangement,
        packer: &Packer<'t>,
        packet: &Packet,
    ) -> Result<(), PacketError<'t>> {
        let last = arrangement.len() - 1;
        if let Some(pair) = packer.paired(packet, &arrangement[last - 1], &arrangement[last]) {
            let mut paired = arrangement.merged(last - 1, last, pair);
            if self.order(&mut paired).is_ok() {
                *arrangement = paired;
                return Ok(());
            }
        }
        self.order(arrangement)
    }
}

/// One word of a packet, with its prefix if it has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// The word's form, or that of its first half.
    pub form: FormId,
    /// The position as written of the word's instruction, or of the first of its two.
    pub source: u8,
    /// Whether a prefix comes before the word.
    pub prefixed: bool,
    pub(super) kind: Kind,
}

/// What a [`Member`] is made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    /// One instruction.
    #[default]
    Single,
    /// No instruction: the word is padding.
    Filler,
    /// Two instructions in one form; the second is written at this position.
    Compound(u8),
    /// Two halves; the second is written at this position, and takes this form.
    Pair(u8, FormId),
}

impl Member {
    #[inline]
    pub(super) const fn single(form: FormId, source: u8, prefixed: bool) -> Self {
        Self {
            form,
            source,
            prefixed,
            kind: Kind::Single,
        }
    }

    pub(super) const fn filler(form: FormId) -> Self {
        let (kind, single) = (Kind::Filler, Self::single(form, 0, false));
        Self { kind, ..single }
    }

    /// The form of the word's second half, if the word is a pair.
    #[inline]
    pub const fn second_half(&self) -> Option<FormId> {
        match self.kind {
            Kind::Pair(_, form) => Some(form),
            _ => None,
        }
    }

    /// A bit for each written instruction that the word holds.
    #[inline]
    pub const fn sources(&self) -> u8 {
        match self.kind {
            Kind::Single => 1 << self.source,
            Kind::Filler => 0,
            Kind::Compound(other) | Kind::Pair(other, _) => 1 << self.source | 1 << other,
        }
    }
}

/// The words of a packet in one order, which a [`Hook`] may change. It derefs to its members.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrangement {
    members: [Member; MAX_WORDS],
    len: u8,
    /// The packet's suffixes.
    pub suffixes: u8,
}

impl Arrangement {
    /// The number of words in the packet, prefixes included.
    #[inline]
    pub fn words(&self) -> usize {
        self.len() + self.iter().filter(|it| it.prefixed).count()
    }

    /// A bit for each written instruction that the members hold.
    pub fn sources(&self) -> u8 {
        self.iter().fold(0, |all, member| all | member.sources())
    }

    /// A copy with `member` at the position `kept`, and without the one at `dropped`.
    #[inline]
    pub fn merged(&self, kept: usize, dropped: usize, member: Member) -> Self {
        let mut merged = *self;
        merged.members[kept] = member;
        merged.len -= 1;
        for at in dropped..merged.len() {
            merged.members[at] = merged.members[at + 1];
        }
        merged
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    /// Adds `member`, which there must be room for.
    #[inline]
    pub(super) fn push(&mut self, member: Member) {
        self.members[usize::from(self.len)] = member;
        self.len += 1;
    }

    /// Moves a pair behind whatever follows it.
    pub(super) fn sort_pair_last(&mut self) {
        if let Some(at) = self.iter().position(|it| it.second_half().is_some()) {
            self[at..].rotate_left(1);
        }
    }
}

impl Deref for Arrangement {
    type Target = [Member];

    #[inline]
    fn deref(&self) -> &[Member] {
        &self.members[..usize::from(self.len).min(MAX_WORDS)]
    }
}

impl DerefMut for Arrangement {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Member] {
        &mut self.members[..usize::from(self.len).min(MAX_WORDS)]
    }
}

/// The shorter forms that the members of a packet have by their `means`, for [`Hook::arrange`].
impl Packer<'_> {
    /// The one word that means `first` and then `second`. Only `second` may have a prefix or symbols.
    #[inline]
    pub fn compound(&self, packet: &Packet, first: &Member, second: &Member) -> Option<Member> {
        let insts = [packet.single(first)?, packet.single(second)?];
        if first.prefixed || insts[0].symbolic != 0 {
            return None;
        }
        let made = &mut *packet.scratch.borrow_mut();
        let is_whole = |it: &Inst| self.forms.form(it.form).space == SpaceId::MAIN;
        self.isa.shorter(&insts, made, is_whole).then(|| Member {
            form: made.form,
            source: first.source,
            prefixed: self.needs_prefix(made),
            kind: Kind::Compound(second.source),
        })
    }

    /// `member` as a sub-word, which needs a prefix only if `member` has one.
    #[inline]
    pub fn half(&self, packet: &Packet, member: &Member) -> Option<Member> {
        let inst = packet.single(member)?;
        let form = match packet.cached[usize::from(member.source)] {
            Some(digest) => cached::half_form(digest, inst)?,
            None => self.make_half(inst, member.prefixed, &mut packet.scratch.borrow_mut())?,
        };
        Some(Member { form, ..*member })
    }

    /// The word that holds two results of [`Self::half`], if their spaces go together in this order.
    #[inline]
    pub fn pair(&self, first: &Member, second: &Member) -> Option<Member> {
        let kind = Kind::Pair(second.source, second.form);
        self.select(first.form, second.form)?;
        (!second.prefixed).then_some(Member { kind, ..*first })
    }

    /// The word whose halves mean `first` and `second`.
    pub(super) fn paired(
        &self,
        packet: &Packet,
        first: &Member,
        second: &Member,
    ) -> Option<Member> {
        self.pair(&self.half(packet, first)?, &self.half(packet, second)?)
    }
}

impl Packet {
    /// The instruction of `member`, unless that is padding or two instructions.
    #[inline]
    fn single(&self, member: &Member) -> Option<&Inst> {
        (member.kind == Kind::Single).then(|| &self.insts[usize::from(member.source)])
    }
}

/// The rules of a target with no hook: the order stays, and each instruction that states `slots`
/// needs one of them to itself.
pub(super) struct Slots<'a, 't>(pub &'a Isa<'t>);

impl<'t> Hook<'t> for Slots<'_, 't> {
    fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
        let (mut wanted, mut count, mut sources) = ([0; MAX_WORDS + 1], 0, 0);
        for member in arrangement.iter() {
            for form in [member.form].into_iter().chain(member.second_half()) {
                let inst = self.0.forms().blank(form);
                let slots = self.0.attribute(&inst, AttributeId::SLOTS);
                if slots != 0 {
                    wanted[count] = slots as u32;
                    (count, sources) = (count + 1, sources | member.sources());
                }
            }
        }
        if !assignable(&wanted[..count]) {
            return Err(PacketError::NO_SLOT.of(sources));
        }
        arrangement.sort_pair_last();
        Ok(())
    }
}

/// Whether each of the sets in `wanted` can have a bit of its own. By Hall's theorem it can when
/// every choice of sets has as many bits as sets.
fn assignable(wanted: &[u32]) -> bool {
    (1..1u32 << wanted.len()).all(|chosen| {
        let bits = set_bits(chosen).fold(0, |bits, at| bits | wanted[at]);
        bits.count_ones() >= chosen.count_ones()
    })
}
