//! Real programs, each with the commands that run it under qemu and under `isagen run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::backend::{Workload, drivers};
use crate::command;
use crate::corpus::{Emit, Program};
use crate::cross::Target;

/// A linked program with a job to do.
pub struct Job {
    /// Such as `lua on riscv64, from clang`.
    pub name: String,
    /// The command that runs it under qemu.
    pub qemu: Command,
    /// The executable and its arguments.
    words: Vec<OsString>,
}

impl Job {
    /// `program` from clang's own back end at `-O2`, linked in `folder`.
    pub fn from_clang(program: Program, target: Target, folder: &Path) -> Result<Self> {
        Self::link(program, target, "clang", folder, |it| it.theirs("-O2"))
    }

    /// `program` from clang with its vectorisers on, and with `flags` after `-O2`, linked in `folder`.
    pub fn vectorised(
        program: Program,
        target: Target,
        flags: &[&str],
        folder: &Path,
    ) -> Result<Self> {
        let compiler = format!("clang{}", flags.concat());
        let objects = |_: &Workload| program.compile(target, Emit::Object, flags);
        Self::link(program, target, &compiler, folder, objects)
    }

    /// `program` from `isagen compile`, linked in `folder`.
    pub fn from_isagen(
        program: Program,
        target: Target,
        isagen: &Path,
        folder: &Path,
    ) -> Result<Self> {
        Self::link(program, target, "isagen", folder, |it| {
            it.ours(isagen, folder)
        })
    }

    fn link(
        program: Program,
        target: Target,
        compiler: &str,
        folder: &Path,
        objects: impl FnOnce(&Workload) -> Result<Vec<PathBuf>>,
    ) -> Result<Self> {
        let (workload, name) = (Workload::new(program, target, &[])?, program.name());
        let executable = folder.join(format!("{name}-{}-{compiler}", target.name()));
        let qemu = workload.link(&objects(&workload)?, &executable, &[])?;
        let words = qemu.get_args().skip(target.qemu().get_args().len());
        Ok(Self {
            name: format!("{name} on {}, from {compiler}", target.name()),
            words: words.map(Into::into).collect(),
            qemu,
        })
    }

    /// The command that runs it under `isagen run` with these options.
    pub fn emulated(&self, isagen: &Path, options: &[&str]) -> Command {
        let mut run = command!(isagen, "run", "--dir", drivers());
        run.args(options).arg(&self.words[0]);
        run.arg("--").args(&self.words[1..]);
        run
    }
}
