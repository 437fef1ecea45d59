//! Text that is gathered in memory and written out in large pieces, by several threads if need be.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use crate::error::{Error, Result};

/// The bytes of code that make a job worth a thread's while.
pub(super) const JOB: usize = 1 << 16;
/// The pages that a thread may be ahead by, which is more than a job makes.
const AHEAD: usize = 32;
/// More threads than this only wait for the one that writes.
const THREADS: usize = 8;

pub(super) struct Page<'a> {
    pub text: Vec<u8>,
    out: &'a mut dyn io::Write,
}

impl<'a> Page<'a> {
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

    /// Writes the text of each of `jobs` in turn. Each thread runs `worker`, which sets itself up and
    /// then lets its [`Share`] run the jobs.
    pub fn share<J: Sync>(
        &mut self,
        jobs: &[J],
        worker: impl Fn(Share<J>) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = match jobs.len() {
            ..4 => 1,
            count => thread::available_parallelism()
                .map_or(1, usize::from)
                .min(THREADS)
                .min(count),
        };
        self.flush()?;
        if threads == 1 {
            return worker(Share {
                jobs: jobs.iter().step_by(1),
                out: self.out,
            });
        }
        thread::scope(|scope| {
            let start = |first: usize| {
                let (sender, receiver) = sync_channel(AHEAD);
                let (jobs, worker) = (jobs[first..].iter().step_by(threads), &worker);
                let work = move || {
                    worker(Share {
                        jobs,
                        out: &mut Pipe(sender),
                    })
                };
                thread::Builder::new()
                    .spawn_scoped(scope, work)
                    .map(|it| (it, receiver))
            };
            let mut workers: Vec<_> = (0..threads)
                .map(start)
                .collect::<io::Result<_>>()
                .map_err(Error::new)?;
            for turn in (0..threads).cycle().take(jobs.len()) {
                loop {
                    match workers[turn].1.recv() {
                        Ok(Some(text)) => self.out.write_all(&text).map_err(Error::new)?,
                        Ok(None) => break,
                        Err(_) => {
                            let ended = workers.swap_remove(turn).0.join();
                            return ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// The jobs of one thread.
pub(super) struct Share<'a, J> {
    jobs: std::iter::StepBy<std::slice::Iter<'a, J>>,
    out: &'a mut dyn io::Write,
}

impl<J> Share<'_, J> {
    /// Lets `write` make the text of each job.
    pub fn run(self, mut write: impl FnMut(&J, &mut Page) -> Result<()>) -> Result<()> {
        let mut page = Page::new(self.out);
        for job in self.jobs {
            write(job, &mut page)?;
            page.flush()?;
            page.out.flush().map_err(Error::new)?;
        }
        Ok(())
    }
}

/// Sends text to the thread that writes it. Flushing it ends a job.
struct Pipe(SyncSender<Option<Vec<u8>>>);

impl io::Write for Pipe {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.send(Some(text.to_vec())).map_err(io::Error::other)?;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.send(None).map_err(io::Error::other)
    }
}
