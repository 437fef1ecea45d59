//! The built-in targets, the Rust that descriptions can name, and the options that choose a target.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use either::Either;
use isagen_asm::{Hooks, Machine, NoHooks};
use isagen_backend::{Compiler, Unsuitable};
use isagen_gen::Description;
use isagen_gen::syntax::source::Shipped;
use isagen_runtime::{Isa, Target};

use crate::description;
use crate::failure::Usage;

/// A target that is compiled in: its name, its tables and the files of its description.
pub type BuiltIn = (
    &'static str,
    &'static dyn Target,
    &'static [(&'static str, &'static str)],
);

/// The targets that are compiled in.
pub const BUILT_IN: &[BuiltIn] = &[
    #[cfg(feature = "aarch64")]
    (
        "aarch64",
        &isagen_aarch64::Aarch64,
        isagen_aarch64::Aarch64::SOURCES,
    ),
    #[cfg(feature = "hexagon")]
    (
        "hexagon",
        &isagen_hexagon::Hexagon,
        isagen_hexagon::Hexagon::SOURCES,
    ),
    #[cfg(feature = "riscv")]
    ("riscv", &isagen_riscv::Riscv, isagen_riscv::Riscv::SOURCES),
    #[cfg(feature = "sass")]
    ("sass", &isagen_sass::Sass, isagen_sass::Sass::SOURCES),
];

/// The names that a description's `hook` can have.
const HOOKS: &[&str] = &[
    #[cfg(feature = "hexagon")]
    "hexagon",
    #[cfg(feature = "sass")]
    "sass",
];

/// Runs `work` on `isa`, with the rules of its packets if its description names any.
pub fn with_machine<T>(isa: Isa, work: impl FnOnce(Machine) -> Result<T>) -> Result<T> {
    #[cfg(feature = "hexagon")]
    if isa.features().hook == "hexagon" {
        let rules = isagen_hexagon::Rules::new(isa)?;
        let packet_hook = Some(&rules as _);
        return work(Machine { isa, packet_hook });
    }
    work(isa.into())
}

/// A compiler, with the container for kernels if the description's `hook` has one.
pub fn compiler(machine: Machine<'_>) -> Result<Compiler<'_>, Unsuitable> {
    let compiler = Compiler::new(machine)?;
    Ok(match machine.isa.features().hook {
        #[cfg(feature = "sass")]
        "sass" => compiler.with_container(isagen_sass::Cubins::new(machine.isa)),
        _ => compiler,
    })
}

/// What the description's `hook` adds to the assembler, for one file.
pub fn hooks<'t>(target: &'t dyn Target) -> Box<dyn Hooks + 't> {
    match target.feature_tables().hook {
        #[cfg(feature = "sass")]
        "sass" => Box::new(isagen_sass::SassHooks::new(target)),
        _ => Box::new(NoHooks),
    }
}

/// Refuses a description whose hook this program does not have, or that lacks what its hook needs.
pub fn check_hook(target: &dyn Target) -> Result<()> {
    #[cfg(feature = "sass")]
    if target.feature_tables().hook == "sass" {
        isagen_sass::check_roles(target).map_err(anyhow::Error::msg)?;
    }
    check_hook_name(target)
}

fn check_hook_name(target: &dyn Target) -> Result<()> {
    let hook = target.feature_tables().hook;
    if !hook.is_empty() && !HOOKS.contains(&hook) {
        let known = HOOKS.join(", ");
        bail!("the description asks for the hook `{hook}`, but there are only: {known}");
    }
    Ok(())
}

/// The files of the built-in target with this name, for `include <name>`.
pub fn shipped(name: &str) -> Option<Shipped> {
    let built_in = BUILT_IN.iter().find(|it| it.0 == name)?;
    Some(Shipped::Embedded(built_in.2))
}

/// The options that choose a target and a CPU.
#[derive(clap::Args)]
pub struct Choice {
    /// A built-in target (aarch64, hexagon, riscv, sass), or the path of a .isa file
    #[arg(long)]
    pub isa: Option<PathBuf>,
    /// The CPU, such as hexagonv68, rv64gc or sm_90a
    #[arg(long)]
    pub cpu: Option<String>,
    /// Changes to the CPU's features, such as +hvxv66,-cabac
    #[arg(long, allow_hyphen_values = true)]
    pub features: Vec<String>,
}

/// A target's tables.
pub enum Loaded {
    /// Compiled in.
    BuiltIn(&'static dyn Target),
    /// Built at start-up.
    File(Box<Description>),
}

impl Loaded {
    /// The target that the tables describe.
    pub fn target(&self) -> &dyn Target {
        match self {
            Self::BuiltIn(target) => *target,
            Self::File(description) => &**description,
        }
    }

    /// The files that the tables were read from, which no output may replace.
    pub fn inputs(&self) -> Vec<PathBuf> {
        match self {
            Self::BuiltIn(_) => Vec::new(),
            Self::File(description) => description::inputs(description),
        }
    }
}

impl Choice {
    /// The choice of a command that takes `--isa` and no CPU.
    pub fn named(isa: Option<PathBuf>) -> Self {
        let (cpu, features) = Default::default();
        Self { isa, cpu, features }
    }

    /// The target that `--isa` names; with `select`, a file's automata are built too.
    pub fn load(&self, select: bool) -> Result<Loaded> {
        let path = match self.find()? {
            Either::Left(built_in) => return Ok(Loaded::BuiltIn(built_in.1)),
            Either::Right(path) => path,
        };
        let description = description::load(path, select)?;
        check_hook_name(&description)?;
        Ok(Loaded::File(Box::new(description)))
    }

    /// The built-in target or the file that `--isa` names.
    pub fn find(&self) -> Result<Either<&'static BuiltIn, &Path>> {
        let usage = |problem: &str| {
            let names: String = BUILT_IN.iter().map(|it| format!("{}, ", it.0)).collect();
            let choices = format!("`--isa` takes {names}or the path of a .isa file");
            Usage(format!("{problem}; {choices}"))
        };
        let path = self
            .isa
            .as_deref()
            .ok_or_else(|| usage("no target is named"))?;
        if let Some(built_in) = BUILT_IN.iter().find(|it| Path::new(it.0) == path) {
            return Ok(Either::Left(built_in));
        }
        if path.extension().is_none() && !path.exists() {
            bail!(usage(&format!("`{}` is not a target", path.display())));
        }
        Ok(Either::Right(path))
    }

    /// `target` on the CPU that the options name.
    pub fn isa<'t>(&self, target: &'t dyn Target) -> Result<Isa<'t>> {
        let isa = Isa::new(target, self.cpu.as_deref().unwrap_or(""));
        self.change(isa.map_err(|error| Usage(format!("--cpu: {error}")))?)
    }

    /// `isa` with the changes that `--features` names.
    pub fn change<'t>(&self, isa: Isa<'t>) -> Result<Isa<'t>> {
        let changed = isa.with_features(&self.features.join(","));
        Ok(changed.map_err(|error| Usage(format!("--features: {error}")))?)
    }
}
