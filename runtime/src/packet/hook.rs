//! What a target decides about its packets, and what is decided for a target that has no hook.

use core::ops::{Deref, DerefMut};

use super::error::{Fault, PacketError};
use super::packer::Packer;
use super::written::Packet;
use crate::id::{AttributeId, FormId, SpaceId};
use crate::inst::Inst;
use crate::isa::Isa;
use crate::tables::packet::{MAX_WORDS, Suffixes};
use crate::tables::pool::set_bits;

/// The rules of one target's packets. A hook is made for one CPU, and reads its attributes.
pub trait Hook<'t>: Sync {
    /// Checks the instructions as written, for what depends on their operands.
    fn check(&self, insts: &[Inst], suffixes: Suffixes) -> Result<(), PacketError<'t>> {
        let _ = (insts, suffixes);
        Ok(())
    }

    /// Whether `consumer` may take its new value from `producer`, which produces that register.
    fn feeds(&self, producer: &Inst, consumer: &Inst) -> bool {
        let _ = (producer, consumer);
        true
    }

    /// Checks that the members, two or more, can issue together, and puts them in memory order.
    /// After an error they are as they were. A pair has to come last.
    fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>>;

    /// Merges members into the compounds and pairs that the target prefers, and then does what
    /// [`Self::order`] does. By default it pairs the last two members if it can.
    fn arrange(
        &self,
        arrangement: &mut Arrangement,
        shapes: &Shapes<'_, 't>,
    ) -> Result<(), PacketError<'t>> {
        let last = arrangement.len() - 1;
        let halves = shapes
            .half(&arrangement[last - 1])
            .zip(shapes.half(&arrangement[last]));
        if let Some(pair) = halves.and_then(|(first, second)| shapes.pair(&first, &second)) {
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
    /// Its form, or that of its first half.
    pub form: FormId,
    /// The place as written of its instruction, or of the first of two.
    pub source: u8,
    /// Whether a prefix comes before it.
    pub prefixed: bool,
    /// Whether the word is one instruction, padding, a compound or a pair.
    pub kind: Kind,
}

/// What a [`Member`] is made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// One instruction.
    #[default]
    Single,
    /// None: it is padding.
    Filler,
    /// Its form also stands for the instruction written at this place.
    Compound(u8),
    /// Its second half is the instruction written at this place, in this form.
    Pair(u8, FormId),
}

impl Member {
    /// A bit for each written instruction that it holds.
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
    pub suffixes: Suffixes,
}

impl Arrangement {
    /// How many words it takes, with prefixes.
    #[inline]
    pub fn words(&self) -> usize {
        self.iter()
            .map(|member| 1 + usize::from(member.prefixed))
            .sum()
    }

    /// A bit for each written instruction that it holds.
    pub fn sources(&self) -> u8 {
        self.iter()
            .fold(0, |sources, member| sources | member.sources())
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

/// The shorter forms that the instructions of one packet have, by their `means`.
pub struct Shapes<'p, 't> {
    pub(super) packer: &'p Packer<'t>,
    pub(super) packet: &'p Packet,
}

impl Shapes<'_, '_> {
    /// The one word that means `first` and then `second`. Only `second` may have a prefix or symbols.
    #[inline]
    pub fn compound(&self, first: &Member, second: &Member) -> Option<Member> {
        let (packer, insts) = (self.packer, [self.single(first)?, self.single(second)?]);
        if first.prefixed || insts[0].symbolic != 0 {
            return None;
        }
        let made = &mut *self.packet.scratch.borrow_mut();
        let is_whole = |it: &Inst| packer.forms.form(it.form).space == SpaceId::MAIN;
        packer.isa.shorter(&insts, made, is_whole).then(|| Member {
            form: made.form,
            source: first.source,
            prefixed: packer.needs_prefix(made),
            kind: Kind::Compound(second.source),
        })
    }

    /// `member` as a sub-word, which needs a prefix only if `member` has one.
    #[inline]
    pub fn half(&self, member: &Member) -> Option<Member> {
        let inst = self.single(member)?;
        let form = match &self.packet.cached[usize::from(member.source)] {
            Some(digest) => digest.half_of(inst.form)?,
            None => {
                let made = &mut *self.packet.scratch.borrow_mut();
                self.packer
                    .half(inst, member.prefixed, made)
                    .then_some(made.form)?
            }
        };
        Some(Member { form, ..*member })
    }

    /// The word that holds two results of [`Self::half`], if their spaces go together in this order.
    #[inline]
    pub fn pair(&self, first: &Member, second: &Member) -> Option<Member> {
        let kind = Kind::Pair(second.source, second.form);
        self.packer
            .select(first.form, second.form)
            .filter(|_| !second.prefixed)?;
        Some(Member { kind, ..*first })
    }

    #[inline]
    fn single(&self, member: &Member) -> Option<&Inst> {
        (member.kind == Kind::Single).then(|| &self.packet.insts[usize::from(member.source)])
    }
}

/// The rules of a target with no hook: the order stays, and each instruction that states `slots`
/// needs one of them to itself.
pub(super) struct Slots<'a, 't>(pub &'a Isa<'t>);

impl<'t> Hook<'t> for Slots<'_, 't> {
    fn order(&self, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
        let (mut wanted, mut count, mut sources) = ([0; MAX_WORDS + 1], 0, 0);
        for member in arrangement.iter() {
            let second = match member.kind {
                Kind::Pair(_, form) => Some(form),
                _ => None,
            };
            for form in [member.form].into_iter().chain(second) {
                let slots = self
                    .0
                    .attribute(&self.0.forms().blank(form), AttributeId::SLOTS);
                if slots != 0 {
                    wanted[count] = slots as u32;
                    (count, sources) = (count + 1, sources | member.sources());
                }
            }
        }
        if !assignable(&wanted[..count]) {
            return Err(Fault::NoSlot.of(sources));
        }
        arrangement.sort_pair_last();
        Ok(())
    }
}

impl Arrangement {
    /// Moves a pair behind whatever follows it.
    pub(super) fn sort_pair_last(&mut self) {
        if let Some(at) = self.iter().position(|it| matches!(it.kind, Kind::Pair(..))) {
            self[at..].rotate_left(1);
        }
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
