//! Text that is gathered in memory and written out in large pieces, by several threads if need be.

use std::io;

use rayon::prelude::*;

use crate::error::{Error, Result};

/// The bytes of code in one job.
pub(super) const JOB: usize = 1 << 16;
/// The jobs that each thread does while the text of the ones before is written out.
const JOBS_IN_A_ROUND: usize = 2;
/// More threads than this only wait for the one that writes.
const THREADS: usize = 8;

/// Text on its way to `out`.
pub(super) struct TextBuffer<'a> {
    pub text: Vec<u8>,
    out: &'a mut dyn io::Write,
}

impl<'a> TextBuffer<'a> {
    const SIZE: usize = 1 << 16;

    pub fn new(out: &'a mut dyn io::Write) -> Self {
        Self {
            text: Vec::with_capacity(Self::SIZE + 4096),
            out,
        }
    }

    #[inline]
    pub fn end_line(&mut self) -> Result<()> {
        self.text.push(b'\n');
        if self.text.len() >= Self::SIZE {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn line(&mut self, line: std::fmt::Arguments) -> Result<()> {
        io::Write::write_fmt(&mut self.text, line).map_err(Error::new)?;
        self.end_line()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.write_all(&self.text).map_err(Error::new)?;
        self.text.clear();
        Ok(())
    }

    /// Writes the text that `write` makes of each of `jobs`, in their order. Each thread keeps a
    /// state, which `new_state` makes, from one job to the next.
    pub fn write_jobs<J: Sync, S: Send>(
        &mut self,
        jobs: &[J],
        new_state: impl Fn() -> S,
        write: impl Fn(&mut S, &J, &mut TextBuffer) -> Result<()> + Sync,
    ) -> Result<()> {
        let Some(pool) = thread_pool(jobs.len()) else {
            let mut state = new_state();
            return jobs.iter().try_for_each(|job| write(&mut state, job, self));
        };
        self.flush()?;
        let text_of = |(state, jobs): (&mut S, &[J])| {
            let mut text = Vec::new();
            let mut buffer = TextBuffer::new(&mut text);
            jobs.iter()
                .try_for_each(|job| write(state, job, &mut buffer))?;
            buffer.flush().map(|()| text)
        };
        let mut states = Vec::from_iter((0..pool.current_num_threads()).map(|_| new_state()));
        let mut texts: Vec<Result<Vec<u8>>> = Vec::new();
        // The empty round at the end writes out the last texts.
        for round in jobs.chunks(states.len() * JOBS_IN_A_ROUND).chain([&[][..]]) {
            let mut finished = std::mem::take(&mut texts).into_iter();
            let work = states.par_iter_mut().zip(round.par_chunks(JOBS_IN_A_ROUND));
            pool.in_place_scope(|scope| {
                scope.spawn(|_| texts = work.map(text_of).collect());
                finished.try_for_each(|text| self.out.write_all(&text?).map_err(Error::new))
            })?;
        }
        Ok(())
    }
}

/// Threads for this many `jobs`, if more than one is worth having and can be started.
fn thread_pool(jobs: usize) -> Option<rayon::ThreadPool> {
    let wanted = Some((jobs / JOBS_IN_A_ROUND).min(THREADS)).filter(|&it| it > 1)?;
    let threads = wanted.min(std::thread::available_parallelism().ok()?.into());
    let builder = (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads));
    builder?.build().ok()
}
