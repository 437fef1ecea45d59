//! Text that is gathered in memory and written out in large pieces, by several threads if need be.

use std::io;
use std::mem::take;

use rayon::prelude::*;

use crate::error::{Error, Result};

/// The bytes of code in one job.
pub(super) const JOB: usize = 1 << 16;
/// The jobs that each thread does while the text of the ones before is written out.
const JOBS_IN_A_ROUND: usize = 2;
/// More threads than this only wait for the one that writes.
const THREADS: usize = 8;
/// The bytes of text that are worth a write.
const FULL: usize = 1 << 16;

/// Text on its way to `out`.
pub(super) struct TextBuffer<'a> {
    pub text: Vec<u8>,
    /// None for a thread's buffer, which keeps all of its text.
    out: Option<&'a mut dyn io::Write>,
}

impl<'a> TextBuffer<'a> {
    pub fn new(out: Option<&'a mut dyn io::Write>) -> Self {
        let text = Vec::new();
        Self { text, out }
    }

    #[inline]
    pub fn end_line(&mut self) -> Result<()> {
        self.text.push(b'\n');
        match self.text.len() >= FULL && self.out.is_some() {
            true => self.flush(),
            false => Ok(()),
        }
    }

    pub fn line(&mut self, line: std::fmt::Arguments) -> Result<()> {
        io::Write::write_fmt(&mut self.text, line).map_err(Error::new)?;
        self.end_line()
    }

    pub fn flush(&mut self) -> Result<()> {
        if let Some(out) = &mut self.out {
            out.write_all(&self.text).map_err(Error::new)?;
            self.text.clear();
        }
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
        let fill = |(state, text, jobs): (&mut S, &mut Vec<u8>, &[J])| {
            let mut buffer = TextBuffer::new(None);
            buffer.text = take(text);
            let written = jobs
                .iter()
                .try_for_each(|job| write(state, job, &mut buffer));
            written.map(|()| *text = buffer.text)
        };
        let mut states = Vec::from_iter((0..pool.current_num_threads()).map(|_| new_state()));
        // The threads fill one set of texts while the other is written out. Both sets are reused,
        // since fresh memory costs a page fault for every hundred lines.
        let [mut filling, mut ready] = [(); 2].map(|()| vec![Vec::new(); states.len()]);
        // The empty round at the end writes out the last texts.
        for round in jobs.chunks(states.len() * JOBS_IN_A_ROUND).chain([&[][..]]) {
            let work = (&mut states, &mut filling, round.par_chunks(JOBS_IN_A_ROUND));
            let mut filled = Ok(());
            pool.in_place_scope(|scope| {
                scope.spawn(|_| filled = work.into_par_iter().try_for_each(fill));
                ready.iter_mut().try_for_each(|text| {
                    std::mem::swap(&mut self.text, text);
                    self.flush()
                })
            })?;
            filled?;
            std::mem::swap(&mut filling, &mut ready);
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
