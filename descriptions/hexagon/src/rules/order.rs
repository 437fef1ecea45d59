//! The rules of "Slots" and "Order".

use isagen_runtime::packet::{Arrangement, Member, PacketError};
use isagen_runtime::set_bits;

use super::Rules;
use super::facts::*;
use super::legal::refuse_if;

const SLOTS: usize = 4;
const SLOT_0: u8 = 0b0001;
const SLOT_1: u8 = 0b0010;
const SLOT_3: u8 = 0b1000;

/// The members' facts, whose `slots` narrow as the rules apply.
struct Bids {
    facts: [Facts; SLOTS],
    len: usize,
    /// The flags of all members together.
    all: Flags,
}

/// The errors of [`Bids`] have a bit for each member, by its present position.
type Checked = Result<(), PacketError<'static>>;

/// Checks that the members can each have a slot, and puts them in memory order.
pub fn order<'t>(rules: &Rules<'t>, arrangement: &mut Arrangement) -> Result<(), PacketError<'t>> {
    match arrangement.len() {
        ..=1 => return Ok(()),
        2..=SLOTS => {}
        _ => return Err(PacketError::full(SLOTS as u8).of(arrangement.sources())),
    }
    let mut bids = Bids {
        facts: [Facts::default(); SLOTS],
        len: arrangement.len(),
        all: Flags(0),
    };
    for (facts, member) in bids.facts.iter_mut().zip(arrangement.iter()) {
        *facts = member_facts(rules, member);
        bids.all.0 |= facts.flags.0;
    }
    let before = *arrangement;
    let sources = |error: PacketError| error.items().fold(0, |all, at| all | before[at].sources());
    let narrowed = bids.narrow(before.suffixes & rules.in_order != 0);
    narrowed.map_err(|error| error.of(sources(error)))?;
    for (member, from) in arrangement.iter_mut().zip(bids.ranking()) {
        *member = before[usize::from(from)];
    }
    Ok(())
}

#[inline]
fn member_facts(rules: &Rules<'_>, member: &Member) -> Facts {
    let facts = rules.facts(member.form);
    let Some(second) = member.second_half() else {
        return facts;
    };
    rules.duplexes[usize::from(facts.flags.has(BRANCH) | rules.facts(second).flags.has(BRANCH))]
}

impl Bids {
    /// A bit for each member that has any of `flags`.
    #[inline]
    fn with(&self, flags: u32) -> u32 {
        bits(self.facts.iter().map(|facts| facts.flags.has(flags)))
    }

    #[inline]
    fn everyone(&self) -> u32 {
        (1 << self.len) - 1
    }

    #[inline]
    fn keep(&mut self, members: u32, slots: u8) {
        set_bits(members).for_each(|at| self.facts[at % SLOTS].slots &= slots);
    }

    /// A bit for each member that has only `slot` left.
    #[inline]
    fn confined_to(&self, slot: u8) -> u32 {
        bits(self.facts.iter().map(|facts| facts.slots == slot))
    }

    #[inline]
    fn narrow(&mut self, in_order: bool) -> Checked {
        let rule = "one of these instructions has to be alone in its packet";
        refuse_if(self.all.has(SOLO), rule, self.everyone())?;
        if self.all.has(ACCESSES) {
            self.place_accesses(in_order)?;
        }
        if self.all.has(VECTOR) {
            self.share_pipes()?;
        }
        let (branches, eager) = (self.with(BRANCH), self.with(PREFERS_SLOT3));
        let placed = match branches.count_ones() {
            0 | 1 => {
                let gets_slot_3 = eager.is_power_of_two() && self.confined_to(SLOT_3) == 0;
                gets_slot_3 && self.try_keep(&[(eager, SLOT_3)]) || self.fits()
            }
            _ => {
                // Beside a duplex, the second of two branches may still take slot 1.
                if self.len < SLOTS {
                    self.all.0 &= !DUPLEX;
                }
                self.place_branches(branches)
            }
        };
        match placed {
            true => Ok(()),
            false => Err(PacketError::NO_SLOT.of(self.rivals() as u8)),
        }
    }

    fn place_accesses(&mut self, in_order: bool) -> Checked {
        let (accesses, loads, stores) = (self.with(ACCESSES), self.with(LOADS), self.with(STORES));
        if self.all.has(DUPLEX) || self.all.has(MEMOP) && !stores.is_power_of_two() {
            return Err(PacketError::NO_SLOT.of((accesses | self.with(DUPLEX)) as u8));
        }
        let store_holds_slot_0 = stores & self.confined_to(SLOT_0) != 0;
        let (readers, writers) = (self.with(READS_MEMORY), self.with(WRITES_MEMORY));
        if self.all.has(SLOT1_ALU) {
            self.keep(!self.with(ALU32) & self.everyone(), !SLOT_1);
        }
        if self.all.has(NO_SLOT1_STORE) {
            self.keep(writers, !SLOT_1);
        }
        if in_order && !(readers | writers).is_power_of_two() {
            for (at, slot) in set_bits(readers | writers).zip([SLOT_1, SLOT_0, 0, 0]) {
                self.keep(1 << at, slot);
            }
        }
        if accesses.is_power_of_two() {
            self.keep(readers & !self.with(GATHER), SLOT_0);
        }
        if store_holds_slot_0 || in_order && readers != 0 {
            return Ok(());
        }
        let unopposed = loads == 0 || self.confined_to(SLOT_0) & !stores == 0;
        let is_alone = stores.is_power_of_two() && unopposed;
        let first = if is_alone { SLOT_0 } else { SLOT_1 };
        for (at, slot) in set_bits(writers).zip([first, SLOT_0, 0, 0]) {
            self.keep(1 << at, slot);
        }
        Ok(())
    }

    fn share_pipes(&self) -> Checked {
        let loads = self.with(VECTOR) & self.with(LOADS);
        let buffer = self.with(Z_BUFFER);
        for rivals in [loads & !buffer, buffer] {
            let rule = "a packet has at most one vector load";
            refuse_if(rivals.count_ones() > 1, rule, rivals)?;
        }
        let rule = "these instructions cannot each have a vector pipe";
        let users = bits(self.facts.iter().map(|facts| facts.pipes != 0));
        refuse_if(!pipes_suffice(&self.facts, 0), rule, users)
    }

    /// Gives two branches the highest slots that work, the first above the second.
    fn place_branches(&mut self, branches: u32) -> bool {
        let first = branches & branches.wrapping_neg();
        let second = branches ^ first;
        let mut place = |high: usize, low: usize| {
            self.try_keep(&[(first, SLOT_0 << high), (second, SLOT_0 << low)])
        };
        (1..SLOTS)
            .rev()
            .any(|high| (0..high).rev().any(|low| place(high, low)))
    }

    /// Narrows members to slots, if all can then still have one.
    #[inline]
    fn try_keep(&mut self, changes: &[(u32, u8)]) -> bool {
        let before = self.facts;
        for &(members, slots) in changes {
            self.keep(members, slots);
        }
        let fits = self.fits();
        if !fits {
            self.facts = before;
        }
        fits
    }

    #[inline]
    fn fits(&self) -> bool {
        self.fit(self.everyone())
    }

    /// Whether each of `members` can have a slot. `reached` has a bit for each set of slots that
    /// those so far can occupy.
    #[inline]
    fn fit(&self, members: u32) -> bool {
        /// For each slot, the sets that lack it.
        const WITHOUT: [u16; SLOTS] = [0x5555, 0x3333, 0x0f0f, 0x00ff];
        let blocks_slot_1 = self.all.has(DUPLEX | UNALIGNED);
        let mut reached: u16 = if blocks_slot_1 { 1 << SLOT_1 } else { 1 };
        for at in set_bits(members) {
            let slots = self.facts[at % SLOTS].slots;
            let taking = |slot: usize| {
                ((reached & WITHOUT[slot]) << (1 << slot)) * u16::from(slots >> slot & 1)
            };
            reached = (0..SLOTS).fold(0, |all, slot| all | taking(slot));
        }
        reached != 0
    }

    /// The fewest members that cannot each have a slot, and whatever narrowed their choice.
    #[cold]
    fn rivals(&self) -> u32 {
        let crowded = (1..=self.everyone()).filter(|&members| !self.fit(members));
        let fewest = crowded.min_by_key(|members| members.count_ones());
        let crowded = fewest.unwrap_or(self.everyone());
        match crowded.is_power_of_two() {
            true => crowded | self.with(ACCESSES | DUPLEX),
            false => crowded,
        }
    }

    /// The members' present positions, in memory order.
    #[inline]
    fn ranking(&self) -> [u8; SLOTS] {
        let mut ranking = [0, 1, 2, 3];
        let facts = |at: u8| self.facts[usize::from(at) % SLOTS];
        let mut rest = &mut ranking[..self.len];
        if self.all.has(VECTOR) {
            sort(rest, |at| {
                PIPES[usize::from(facts(at).pipes)].1.len() as u32
            });
        }
        for slot in (0..SLOTS).rev() {
            let can = |at| facts(at).slots >> slot & 1 == 1;
            if rest.len() > 1 && rest.iter().any(|&at| can(at)) {
                sort(rest, |at| match can(at) {
                    true => facts(at).slots.count_ones(),
                    false => u32::MAX,
                });
                rest = &mut rest[1..];
            }
        }
        ranking
    }
}

/// A stable sort that needs no allocator, for at most four items.
#[inline]
fn sort(items: &mut [u8], key: impl Fn(u8) -> u32) {
    for end in 1..items.len() {
        let mut at = end;
        while at > 0 && key(items[at - 1]) > key(items[at]) {
            items.swap(at - 1, at);
            at -= 1;
        }
    }
}

fn pipes_suffice(members: &[Facts], taken: u8) -> bool {
    let Some((first, rest)) = members.split_first() else {
        return true;
    };
    let works = |pipes: &u8| pipes & taken == 0 && pipes_suffice(rest, taken | pipes);
    match PIPES[usize::from(first.pipes)].1 {
        [] => works(&0),
        choices => choices.iter().any(works),
    }
}
