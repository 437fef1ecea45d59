//! Real programs, and clang's output for them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cross::Target;
use crate::process::Run;
use crate::workspace::{self, files};
use crate::{cache, packages};

/// A C program whose source comes from a published crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// zlib: 15 files, and no `main`.
    Zlib,
    /// Lua 5.4: 32 files, and a `main` of ours that runs the script named by its argument.
    Lua,
    /// SQLite: one file, and no `main`.
    Sqlite,
}

/// What clang writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// Assembly text, `.s`.
    Assembly,
    /// LLVM IR as text, `.ll`.
    Ir,
    /// A relocatable object, `.o`.
    Object,
}

impl Program {
    /// Every program, smallest first.
    pub const ALL: [Self; 3] = [Self::Zlib, Self::Lua, Self::Sqlite];

    /// The name in reports and in the cache.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zlib => "zlib",
            Self::Lua => "lua",
            Self::Sqlite => "sqlite",
        }
    }

    /// The folder of the program's sources and headers.
    pub fn folder(self) -> Result<PathBuf> {
        let (name, version, folder) = match self {
            Self::Zlib => ("libz-sys", "1.1.33", "src/zlib"),
            Self::Lua => ("lua-src", "551.1.1", "lua-5.4.9"),
            Self::Sqlite => ("libsqlite3-sys", "0.41.0", "sqlite3"),
        };
        Ok(packages::crate_source(name, version)?.join(folder))
    }

    /// The program's C files.
    pub fn sources(self) -> Result<Vec<PathBuf>> {
        let suffix = match self {
            Self::Sqlite => "sqlite3.c",
            Self::Zlib | Self::Lua => ".c",
        };
        let mut sources = files(&self.folder()?, suffix)?;
        if self == Self::Lua {
            sources.push(workspace::root().join("tests/drivers/lua_main.c"));
        }
        Ok(sources)
    }

    /// clang's output for each C file. `flags` come after `-O2`, and so can override that level.
    pub fn compile(self, target: Target, emit: Emit, flags: &[&str]) -> Result<Vec<PathBuf>> {
        let compile = |source: &PathBuf| self.compile_file(source, target, emit, flags);
        self.sources()?.iter().map(compile).collect()
    }

    /// clang's output for one file, which may be a driver that includes this program's headers.
    pub fn compile_file(
        self,
        source: &Path,
        target: Target,
        emit: Emit,
        flags: &[&str],
    ) -> Result<PathBuf> {
        let (mode, extension): (&[&str], _) = match emit {
            Emit::Assembly => (&["-S"], "s"),
            Emit::Ir => (&["-S", "-emit-llvm"], "ll"),
            Emit::Object => (&["-c"], "o"),
        };
        let mut clang = target.clang()?;
        clang.args(["-O2", "-w"]).args(mode).args(flags);
        clang.arg("-I").arg(self.folder()?);
        if self == Self::Zlib {
            clang.arg("-DHAVE_UNISTD_H");
        }
        let key = cache::digest((clang.get_args().collect::<Vec<_>>(), fs::read(source)?));
        let (program, stem) = (self.name(), workspace::stem(source));
        let variant = format!("{}{}", target.name(), flags.concat().replace('/', "_"));
        let name = format!("clang/{variant}/{program}/{key}/{stem}.{extension}");
        cache::entry(&name, |out| clang.arg(source).arg("-o").arg(out).run())
    }
}

/// The folder of compiler_builtins' Hexagon assembly. Each file needs `func_macro.s` before it.
pub fn hexagon_builtins() -> Result<PathBuf> {
    Ok(packages::crate_source("compiler_builtins", "0.1.160")?.join("src/hexagon"))
}
