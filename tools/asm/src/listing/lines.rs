//! Cuts the code to be listed into jobs, and a job into lines.

use super::buffer::JOB;
use super::outline::{Outline, Part, Run};
use crate::object::{ImageRelocation, ImageSection};
use crate::target::Machine;

/// A run, or a piece of a long one.
pub(super) struct Chunk<'o> {
    pub section: usize,
    /// The position of its part among all, if it is the first of that part.
    pub starts_part: Option<usize>,
    /// How many of its first lines are left out.
    pub skipped: usize,
    pub run: Run<'o>,
}

/// The runs of `parts`, in jobs of about [`JOB`] bytes.
pub(super) fn jobs<'o>(
    machine: Machine,
    outline: &'o Outline,
    parts: &[Part],
) -> Vec<Vec<Chunk<'o>>> {
    // Only where every word is a whole instruction is it known where one starts without decoding.
    let (target, mut jobs, mut room) = (machine.isa.target(), Vec::<Vec<_>>::new(), 0usize);
    let tables = target.decode_tables();
    let is_uniform = tables.lengths == [tables.shortest; 256]
        && tables.unknown_length.is_none()
        && !target.packet_tables().exist();
    for (position, part) in parts.iter().enumerate() {
        let mut starts_part = Some(position);
        for mut run in outline.runs(part) {
            let most = match is_uniform && !run.is_data {
                true => JOB.next_multiple_of(tables.shortest.into()),
                false => usize::MAX,
            };
            for start in run.range.clone().step_by(most) {
                let range = start..start + most.min(run.range.end - start);
                if room == 0 {
                    jobs.push(Vec::new());
                    room = JOB;
                }
                room = room.saturating_sub(range.len());
                let skipped = starts_part.map_or(0, |_| part.early_words);
                let names = std::mem::take(&mut run.names);
                let run = Run {
                    range,
                    names: if skipped == 0 { names } else { &[] },
                    ..run
                };
                let chunk = Chunk {
                    section: part.section,
                    starts_part: starts_part.take(),
                    skipped,
                    run,
                };
                jobs.last_mut()
                    .into_iter()
                    .zip([chunk])
                    .for_each(|(job, it)| job.push(it));
            }
        }
    }
    jobs
}

/// A line of a listing.
pub(super) struct Line<'f> {
    pub address: u64,
    pub bytes: &'f [u8],
    pub relocations: &'f [ImageRelocation],
}

/// What is left of a run.
pub(super) struct Cursor<'f> {
    /// The bytes up to the run's limit.
    pub bytes: &'f [u8],
    pub address: u64,
    /// How many of `bytes` lie past the run's end.
    beyond: usize,
    relocations: &'f [ImageRelocation],
}

impl<'f> Cursor<'f> {
    pub fn new(section: &'f ImageSection<'f>, run: &Run) -> Self {
        let address = section.address.wrapping_add(run.range.start as u64);
        let before = section
            .relocations
            .partition_point(|it| it.address < address);
        Self {
            bytes: &section.bytes[run.range.start..run.limit],
            address,
            beyond: run.limit - run.range.end,
            relocations: &section.relocations[before..],
        }
    }

    #[inline]
    pub fn has_more(&self) -> bool {
        self.bytes.len() > self.beyond
    }

    /// Takes a line of `size` bytes.
    #[inline]
    pub fn line(&mut self, size: usize) -> Line<'f> {
        let (address, end) = (self.address, self.address.wrapping_add(size as u64));
        let count = self
            .relocations
            .iter()
            .take_while(|it| it.address < end)
            .count();
        self.address = end;
        Line {
            address,
            bytes: self.bytes.split_off(..size).unwrap_or_default(),
            relocations: self.relocations.split_off(..count).unwrap_or_default(),
        }
    }
}
