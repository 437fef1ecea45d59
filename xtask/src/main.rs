//! The project's own tasks: `cargo xtask --help` lists them.

mod bench;
mod conform;
mod generate;
mod probe;
mod setup;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

/// The project's own tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Checks every description and writes its Rust and its reference pages under target/gen.
    Gen,
    /// Installs the outside tools (on Debian) and fetches the corpora.
    Setup,
    /// Compares isagen with outside tools.
    Conform {
        /// An area, or one check as AREA/CHECK. The default is everything.
        names: Vec<String>,
        #[command(flatten)]
        options: conform::Options,
    },
    /// Measures a release build beside its peers.
    Bench {
        /// An area, or one benchmark as AREA/BENCHMARK. The default is everything.
        names: Vec<String>,
    },
    /// Finds the opcodes and fields of a SASS architecture by asking nvdisasm.
    Probe(probe::Args),
    #[command(hide = true)]
    Launch {
        program: OsString,
        arguments: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Gen => generate::run(),
        Task::Setup => setup::run(),
        Task::Conform { names, options } => conform::run(&names, &options),
        Task::Bench { names } => bench::run(&names),
        Task::Probe(args) => probe::run(&args),
        Task::Launch { program, arguments } => xtask::measure::launch(&program, &arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A name, and the named jobs under it.
type Area<Job> = (&'static str, &'static [(&'static str, Job)]);

/// The jobs that `names` ask for, each with its full name, `AREA/JOB`.
fn choose<Job: Copy>(areas: &[Area<Job>], names: &[String]) -> Result<Vec<(String, Job)>> {
    let mut jobs = Vec::new();
    for (area, members) in areas {
        jobs.extend(
            members
                .iter()
                .map(|(name, job)| (format!("{area}/{name}"), *job)),
        );
    }
    let covers = |name: &str, job: &str| job == name || job.split('/').next() == Some(name);
    for name in names {
        let known: Vec<&str> = jobs.iter().map(|(job, _)| job.as_str()).collect();
        ensure!(
            known.iter().any(|job| covers(name, job)),
            "nothing is called `{name}`; there are: {}",
            known.join(", ")
        );
    }
    jobs.retain(|(job, _)| names.is_empty() || names.iter().any(|name| covers(name, job)));
    Ok(jobs)
}
