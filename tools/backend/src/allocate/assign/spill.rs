//! What happens to a range that finds no register: it is split, or it evicts others.

use super::{Assigner, FIXED, Stage};
use crate::allocate::live::{Occurrence, Segment};
use crate::allocate::occupancy::Units;
use crate::allocate::{SpillLocation, Transfer};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

impl<const W: usize> Assigner<'_, W> {
    /// Replaces a range by smaller ones, with the loads and stores between them.
    pub(super) fn split(&mut self, id: u32) {
        let range = &mut self.ranges[id as usize];
        let (bank, mut all) = (range.bank, std::mem::take(&mut range.occurrences));
        let stage = if range.stage == Stage::Whole {
            Stage::Piece
        } else {
            Stage::Single
        };
        let bytes = self.registers.bank(bank).bytes;
        let home = range
            .home
            .unwrap_or_else(|| SpillLocation::Slot(self.result.add_slot(bytes)));
        if let (SpillLocation::Rematerialised(inst), Stage::Piece) = (home, stage) {
            self.result.dropped[inst as usize] = true;
            all.start += 1;
        }
        while !all.is_empty() {
            let rest = &self.occurrences[all.start as usize..all.end as usize];
            let key = |it: &Occurrence| {
                if stage == Stage::Piece {
                    self.stretches[it.inst as usize]
                } else {
                    it.inst
                }
            };
            let own = &rest[..rest
                .iter()
                .take_while(|it| key(it) == key(&rest[0]))
                .count()];
            let occurrences = all.start..all.start + own.len() as u32;
            all.start = occurrences.end;
            let (first, last) = (own[0].inst, own[own.len() - 1].inst);
            if own.iter().all(|occurrence| self.goes_to_fixed(occurrence)) {
                for occurrence in own {
                    self.range_of[occurrence.operand as usize] = FIXED;
                    self.result.transfers[occurrence.operand as usize] = Transfer {
                        home: Some(home),
                        direct: true,
                        ..Transfer::default()
                    };
                }
                continue;
            }
            let (mut start, mut end, mut loaded) = (first * 2 + 1, last * 2 + 1, false);
            for occurrence in own {
                let operand = &self.code.operands[occurrence.operand as usize];
                let load = occurrence.inst == first
                    && operand.reads
                    && !std::mem::replace(&mut loaded, true);
                start -= u32::from(load);
                end = end.max(occurrence.inst * 2 + 1 + u32::from(operand.writes));
                self.result.transfers[occurrence.operand as usize] = Transfer {
                    home: Some(home),
                    load,
                    store: operand.writes,
                    direct: false,
                };
            }
            let stage = if first == last { Stage::Single } else { stage };
            let piece = self.add_range(
                bank,
                smallvec![Segment {
                    start,
                    end,
                    value: 0
                }],
                occurrences,
                stage,
                Some(home),
            );
            self.queue.push((self.priority(piece), piece));
        }
    }

    fn find_owners(&self) -> BTreeMap<(u32, u32), (u32, u32)> {
        let held = self
            .ranges
            .iter()
            .zip(0..)
            .filter_map(|(range, id)| Some((range, range.register?, id)));
        let held = held.flat_map(|(range, register, id)| {
            range
                .segments
                .iter()
                .map(move |it| (it.start, it.end, register, id))
        });
        let all = held.chain(
            self.fixed
                .iter()
                .map(|&(start, end, register)| (start, end, register, FIXED)),
        );
        let units = |(start, end, register, id)| {
            self.registers
                .get(register)
                .span
                .units()
                .map(move |unit| ((unit, start), (end, id)))
        };
        all.flat_map(units).collect()
    }

    pub(super) fn evict_for(&mut self, id: u32) -> Option<()> {
        let mut owners = self.owners.take().unwrap_or_else(|| self.find_owners());
        let range = &self.ranges[id as usize];
        let Segment { start, end, .. } = range.segments[0];
        let candidates = self
            .registers
            .bank(range.bank)
            .order
            .iter()
            .filter_map(|&register| {
                let mut victims = SmallVec::<[u32; 4]>::new();
                for unit in self.registers.get(register).span.units() {
                    let before = owners
                        .range((unit, 0)..(unit, end))
                        .rev()
                        .map(|entry| *entry.1);
                    victims.extend(
                        before
                            .take_while(|owner| owner.0 > start)
                            .map(|owner| owner.1),
                    );
                }
                victims.sort_unstable();
                victims.dedup();
                let cost = |victim: &u32| {
                    let range = self
                        .ranges
                        .get(*victim as usize)
                        .filter(|range| range.stage != Stage::Single)?;
                    Some(range.weight)
                };
                Some((
                    victims.iter().map(cost).sum::<Option<f32>>()?,
                    register,
                    victims,
                ))
            });
        let (_, register, victims) = candidates.min_by(|a, b| a.0.total_cmp(&b.0))?;
        for victim in victims {
            let range = &mut self.ranges[victim as usize];
            let span = self.registers.get(range.register.take()?).span;
            for segment in &range.segments {
                self.occupancy
                    .release(segment.start, segment.end, &Units::NONE.with(span));
                span.units()
                    .for_each(|unit| _ = owners.remove(&(unit, segment.start)));
            }
            self.split(victim);
        }
        self.owners = Some(owners);
        self.assign(id, register);
        Some(())
    }
}
