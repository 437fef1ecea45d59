//! The project's own tasks: `cargo xtask --help` lists them.

mod generate;
mod setup;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use isagen_harness::{command, release, report, workspace};

/// The project's own tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Checks every description and writes its Rust and its reference pages under target/gen.
    Gen,
    /// Makes the packages of a release under target/release-packages.
    Package,
    /// Installs the outside tools (on Debian) and fetches the corpora.
    Setup,
    /// Compares isagen with outside tools.
    Conform(Forwarded),
    /// Compares some forms of a description with qemu, or asks qemu what some code does.
    Compare(Forwarded),
    /// Measures a release build beside its peers.
    Bench(Forwarded),
    /// Writes the checks and benchmarks that need a GPU to target/gpu-bundle, to be run elsewhere.
    GpuBundle,
    /// Finds the opcodes and fields of a SASS architecture by asking nvdisasm.
    Probe(Forwarded),
}

/// The arguments of a task that is a program under `tests/`. That program answers `--help`.
#[derive(clap::Args, Default)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Forwarded {
    /// Builds `program` and becomes it.
    fn to(self, program: &'static str, profile: &'static str) -> Result<()> {
        let mut program = command!(workspace::program(program, profile)?);
        Err(program.args(self.arguments).exec().into())
    }
}

fn package() -> Result<()> {
    let folder = workspace::target().join("release-packages");
    for package in release::package(&folder)? {
        println!("wrote {}", package.archive.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    report::exit(match Task::parse() {
        Task::Gen => generate::run(),
        Task::Package => package(),
        Task::Setup => setup::run(),
        Task::Conform(task) => task.to("conform", "dev"),
        Task::Compare(task) => task.to("compare", "dev"),
        Task::Bench(task) => task.to("bench", "release"),
        Task::GpuBundle => Forwarded::default().to("gpu-bundle", "dev"),
        Task::Probe(task) => task.to("probe", "dev"),
    })
}
