//! What happens to a range that finds no register: it is split, or it evicts others.

use super::{Assigner, FIXED, Owners, Stage};
use crate::allocate::live::{Occurrence, Segment};
use crate::allocate::occupancy::Units;
use crate::allocate::{SpillCode, SpillLocation};
use crate::mir::code::Physical;
use smallvec::{SmallVec, smallvec};

/// What it costs to evict a range that then has to evict another.
const LAST_RESORT: f32 = 1e30;

impl<const W: usize> Assigner<'_, W> {
    /// Replaces a range by smaller ones, with the loads and stores between them.
    pub(super) fn split(&mut self, id: u32) {
        let range = &mut self.ranges[id as usize];
        let (bank, mut all) = (range.bank, std::mem::take(&mut range.occurrences));
        if let ([only], Stage::Whole) = (&range.segments[..], range.stage) {
            // No spill code fits inside a bundle.
            let (only, bundle) = (*only, self.result.bundle(only.start / 2));
            if bundle.len() > 1 && only.start % 2 == 1 && only.end < bundle.end * 2 {
                return self.add_unsplit(bank, &[only], all);
            }
        }
        let stage = match range.stage {
            Stage::Whole => Stage::Piece,
            _ => Stage::Single,
        };
        let bytes = self.registers.bank(bank).bytes;
        let new_slot = || SpillLocation::Slot(self.result.add_slot(bytes));
        let home = range.home.unwrap_or_else(new_slot);
        if let (SpillLocation::Rematerialised(inst), Stage::Piece) = (home, stage) {
            self.result.dropped[inst as usize] = true;
            all.start += 1;
        }
        while !all.is_empty() {
            let rest = &self.occurrences[all.start as usize..all.end as usize];
            let key = |it: &Occurrence| match stage {
                Stage::Piece => self.stretches[it.inst as usize],
                _ => self.result.bundle(it.inst).start,
            };
            let together = rest.iter().take_while(|it| key(it) == key(&rest[0]));
            let own = &rest[..together.count()];
            let occurrences = all.start..all.start + own.len() as u32;
            all.start = occurrences.end;
            own.iter()
                .for_each(|it| self.result.spilled[it.inst as usize] = true);
            let (first, last) = (own[0].inst, own[own.len() - 1].inst);
            if own.iter().all(|occurrence| self.goes_to_fixed(occurrence)) {
                for occurrence in own {
                    self.range_of[occurrence.operand as usize] = FIXED;
                    self.result.spill_code[occurrence.operand as usize] = SpillCode {
                        direct: Some(home),
                        ..SpillCode::default()
                    };
                }
                continue;
            }
            // A load comes before the bundle of its instruction, and a store after it.
            let bundles = [first, last].map(|it| self.result.bundle(it));
            let (mut start, mut end, mut loaded) = (first * 2 + 1, last * 2 + 1, false);
            for occurrence in own {
                let operand = occurrence.of(self.code);
                let load = occurrence.inst == first && operand.reads && !loaded;
                loaded |= load;
                start = if load { bundles[0].start * 2 } else { start };
                if operand.writes {
                    end = end.max(self.result.bundle(occurrence.inst).end * 2);
                }
                self.result.spill_code[occurrence.operand as usize] = SpillCode {
                    load: load.then_some(home),
                    store: operand.writes.then_some(home),
                    direct: None,
                };
            }
            let stage = if bundles[0] == bundles[1] {
                Stage::Single
            } else {
                stage
            };
            let segments = smallvec![Segment {
                start,
                end,
                value: 0
            }];
            let piece = self.add_range(bank, segments, occurrences, stage, Some(home));
            self.queue.push(self.priority(piece));
        }
    }

    fn find_owners(&self) -> Owners {
        let mut owners = Owners::new();
        let mut add = |start, end, register, id| {
            let units = self.registers.get(register).mask.units();
            owners.extend(units.map(|unit| ((unit, start), (end, id))));
        };
        for (range, id) in self.ranges.iter().zip(0..) {
            if let Some(register) = range.register {
                (range.segments.iter()).for_each(|it| add(it.start, it.end, register, id));
            }
        }
        for &(start, end, register) in self.fixed.iter() {
            add(start, end, register, FIXED);
        }
        owners
    }

    /// The registers that the range `id` could have if it were alone.
    fn allowed(&self, id: u32) -> impl Iterator<Item = Physical> {
        let (bank, excluded) = (self.ranges[id as usize].bank, self.excluded(id));
        let order = self.registers.bank(bank).order.iter().copied();
        order.filter(move |&it| self.is_free(it, &excluded))
    }

    /// What it costs to free `register` for the range `id`, and the ranges that would lose it. One
    /// that cannot be split gives way only to a range that has fewer registers to choose from.
    fn eviction(
        &self,
        owners: &Owners,
        register: Physical,
        id: u32,
    ) -> Option<(f32, SmallVec<[u32; 4]>)> {
        let (segment, mut victims) = (self.ranges[id as usize].segments[0], SmallVec::new());
        for unit in self.registers.get(register).mask.units() {
            let before = owners.range((unit, 0)..(unit, segment.end)).rev();
            let overlapping = before.take_while(|(_, owner)| owner.0 > segment.start);
            victims.extend(overlapping.map(|(_, owner)| owner.1));
        }
        victims.sort_unstable();
        victims.dedup();
        let cost = |&victim: &u32| {
            let range = self.ranges.get(victim as usize)?;
            match range.stage {
                Stage::Single => {
                    (self.allowed(victim).count() > self.allowed(id).count()).then_some(LAST_RESORT)
                }
                _ => Some(range.weight),
            }
        };
        Some((victims.iter().map(cost).sum::<Option<f32>>()?, victims))
    }

    /// Gives the range `id`, which spans one instruction, the register that is cheapest to take from others.
    pub(super) fn evict_for(&mut self, id: u32) -> Option<()> {
        let mut owners = self.owners.take().unwrap_or_else(|| self.find_owners());
        let priced = |it| Some((self.eviction(&owners, it, id)?, it));
        let candidates = self.allowed(id).filter_map(priced);
        let ((_, victims), register) = candidates.min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        for victim in victims {
            let range = &mut self.ranges[victim as usize];
            let mask = self.registers.get(range.register.take()?).mask;
            for &Segment { start, end, .. } in &range.segments {
                self.occupancy.release(start, end, &Units::NONE.with(mask));
                mask.units().for_each(|it| _ = owners.remove(&(it, start)));
            }
            match range.stage {
                Stage::Single => self.queue.push(self.priority(victim)),
                _ => self.split(victim),
            }
        }
        self.owners = Some(owners);
        self.assign(id, register);
        Some(())
    }
}
