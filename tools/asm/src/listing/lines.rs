//! Cuts the code to be listed into jobs, and a job into lines.

use super::buffer::JOB;
use super::outline::{Outline, Part, Run};
use crate::object::{ImageRelocation, ImageSection};
use crate::target::Machine;

/// A run, or a piece of a long one.
pub(super) struct Chunk<'o> {
    pub section: usize,
    /// If the chunk is the first of a part, that part's position among all.
    pub starts_part: Option<usize>,
    /// How many of the first lines lie below the address that was asked for, and are left out.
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
    let (target, mut jobs) = (machine.isa.target(), Vec::new());
    let (mut job, mut size) = (Vec::new(), 0);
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
                size += range.len();
                let skipped = starts_part.map_or(0, |_| part.early_words);
                let names = std::mem::take(&mut run.names);
                let run = Run {
                    range,
                    names: if skipped == 0 { names } else { &[] },
                    ..run
                };
                job.push(Chunk {
                    section: part.section,
                    starts_part: starts_part.take(),
                    skipped,
                    run,
                });
                if size >= JOB {
                    jobs.push(std::mem::take(&mut job));
                    size = 0;
                }
            }
        }
    }
    jobs.extend((!job.is_empty()).then_some(job));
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
    /// How many more lines are left out.
    skipped: usize,
    relocations: &'f [ImageRelocation],
}

impl<'f> Cursor<'f> {
    pub fn new(section: &'f ImageSection<'f>, Chunk { run, skipped, .. }: &Chunk) -> Self {
        let address = section.address.wrapping_add(run.range.start as u64);
        let before = section
            .relocations
            .partition_point(|it| it.address < address);
        Self {
            skipped: *skipped,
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

    /// Takes a line of `size` bytes, and gives it unless it is to be left out.
    #[inline]
    pub fn line(&mut self, size: usize) -> Option<Line<'f>> {
        let (address, end) = (self.address, self.address.wrapping_add(size as u64));
        let own = self.relocations.iter().take_while(|it| it.address < end);
        let relocations = self.relocations.split_off(..own.count())?;
        let bytes = self.bytes.split_off(..size).unwrap_or_default();
        self.address = end;
        if self.skipped != 0 {
            self.skipped -= 1;
            return None;
        }
        Some(Line {
            address,
            bytes,
            relocations,
        })
    }
}
