//! CPU time and peak memory, of ours and of a peer in the same run.

use std::hint::black_box;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::command;
use crate::process::{Run, not_started};

/// What a process used.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// User and system CPU time.
    pub seconds: f64,
    /// Peak resident memory, in millions of bytes.
    pub megabytes: f64,
}

/// Runs `command` once, on one core, with its output sent to /dev/null. It must succeed.
///
/// Linux charges a process with the peak memory of the one that started it, and this one may hold
/// a corpus. So a fresh copy of this program starts the command. Its `main` must pass the
/// arguments after `--launch --` to [`launch`].
pub fn usage(command: &Command) -> Result<Usage> {
    let mut launcher = command!(std::env::current_exe()?, "--launch", "--");
    launcher.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => launcher.env(name, value),
            None => launcher.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        launcher.current_dir(folder);
    }
    let line = launcher.text()?;
    let (seconds, megabytes) = line.trim().split_once(' ').context("no measurement")?;
    Ok(Usage {
        seconds: seconds.parse()?,
        megabytes: megabytes.parse()?,
    })
}

/// The other half of [`usage`]: runs a program and prints its seconds and megabytes.
pub fn launch(words: &[String]) -> Result<()> {
    let (program, arguments) = words.split_first().context("no program to launch")?;
    // Figures are for one thread, and a command that is held to one core starts no others.
    let mut core = CpuSet::new();
    core.set(sched_getcpu()?)?;
    sched_setaffinity(Pid::from_raw(0), &core)?;
    let mut command = command!(program);
    let status = command.args(arguments).stdout(Stdio::null()).status();
    let status = status.map_err(|error| not_started(&command, error))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let microseconds = (used.user_time() + used.system_time()).num_microseconds();
    let bytes = used.max_rss() * 1024;
    println!("{} {}", microseconds as f64 / 1e6, bytes as f64 / 1e6);
    Ok(())
}

/// Runs the commands in turn, `rounds` times over, and gives each one's fastest run.
pub fn side_by_side<const N: usize>(rounds: u32, commands: [&Command; N]) -> Result<[Usage; N]> {
    let mut best = [Usage {
        seconds: f64::INFINITY,
        megabytes: f64::INFINITY,
    }; N];
    for _ in 0..rounds {
        for (best, command) in best.iter_mut().zip(commands) {
            let run = usage(command)?;
            if run.seconds < best.seconds {
                *best = run;
            }
        }
    }
    Ok(best)
}

/// The CPU seconds that this thread spends in the fastest of `rounds` calls of `work`.
pub fn seconds<T>(rounds: u32, mut work: impl FnMut() -> T) -> Result<f64> {
    let clock = ClockId::CLOCK_THREAD_CPUTIME_ID;
    let mut best = f64::INFINITY;
    for _ in 0..rounds {
        let start = clock.now()?;
        black_box(work());
        best = best.min((clock.now()? - start).num_nanoseconds() as f64 / 1e9);
    }
    Ok(best)
}
