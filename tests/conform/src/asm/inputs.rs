//! The assembly files that are compared, and how each tool is run on them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use isagen_harness::corpus::{Emit, Program, hexagon_builtins};
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::workspace::{files, isagen, root, stem};
use isagen_harness::{cache, command};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isa {
    Aarch64,
    Hexagon,
    Riscv,
}

type Flags = &'static [&'static str];

/// An assembly file, and the CPU that it is for.
pub struct Input {
    pub path: PathBuf,
    pub hvx: bool,
    isa: Isa,
    cpu: &'static str,
    /// The C file that clang made the assembly from, with its program and clang's flags.
    origin: Option<(Program, PathBuf, Flags)>,
}

impl Isa {
    pub fn name(self) -> &'static str {
        self.target().isa()
    }

    pub fn target(self) -> Target {
        match self {
            Self::Aarch64 => Target::Aarch64,
            Self::Hexagon => Target::Hexagon,
            Self::Riscv => Target::Riscv64,
        }
    }

    /// clang's flags and the CPU of each build. The first is the plain one, the second has `-g`.
    fn builds(self) -> &'static [(Flags, &'static str)] {
        match self {
            // `-O2` vectorises, and the plain build is a position-independent executable's.
            Self::Aarch64 => &[
                (&[], "generic"),
                (&["-g", "-fPIC"], "generic"),
                (&["-fno-pic"], "generic"),
                (
                    &["-O3", "-mcpu=cortex-a76", "-mbranch-protection=standard"],
                    "cortex-a76",
                ),
            ],
            Self::Hexagon => &[
                (&[], "hexagonv68"),
                (&["-g"], "hexagonv68"),
                (&["-O0"], "hexagonv68"),
                (&["-Os"], "hexagonv68"),
                (&["-fno-pic"], "hexagonv68"),
                (&["-mv60"], "hexagonv60"),
                (&["-mv79"], "hexagonv79"),
                (&["-mhvx", "-fvectorize"], "hexagonv68"),
            ],
            Self::Riscv => &[
                (&[], "rv64gc"),
                (&["-g"], "rv64gc"),
                (&["-march=rva23u64", "-O3", "-g", "-mrelax"], "rva23u64"),
                (&["-march=rva23u64", "-O3", "-mno-relax"], "rva23u64"),
                (&["-fno-pic"], "rv64gc"),
                (&["-g", "-fno-pic"], "rv64gc"),
                (&["-fno-pic", "-mrelax"], "rv64gc"),
            ],
        }
    }

    /// A file that no compiler made, for the plain build's CPU.
    pub fn written(self, path: PathBuf) -> Input {
        Input {
            path,
            hvx: false,
            isa: self,
            cpu: self.builds()[0].1,
            origin: None,
        }
    }

    pub fn inputs(self, quick: bool) -> Result<Vec<Input>> {
        let builds = match (quick, self) {
            (true, Self::Riscv) => &self.builds()[..3],
            (true, _) => &self.builds()[..2],
            (false, _) => self.builds(),
        };
        let written = |path| self.written(path);
        let mut inputs = Vec::new();
        for &(flags, cpu) in builds {
            for program in Program::ALL {
                let wanted = match program {
                    Program::Zlib => true,
                    Program::Lua => !quick,
                    Program::Sqlite => !quick && (self != Self::Hexagon || flags.is_empty()),
                };
                if !wanted {
                    continue;
                }
                for source in program.sources()? {
                    let path =
                        program.compile_file(&source, self.target(), Emit::Assembly, flags)?;
                    let (hvx, origin) = (flags.contains(&"-mhvx"), Some((program, source, flags)));
                    inputs.push(Input {
                        path,
                        hvx,
                        isa: self,
                        cpu,
                        origin,
                    });
                }
            }
        }
        let own = root().join("tests/assembly").join(self.name());
        inputs.extend(files(&own, ".s")?.into_iter().map(written));
        if self == Self::Hexagon {
            inputs.extend(builtins()?.into_iter().map(written));
        }
        Ok(inputs)
    }
}

/// compiler_builtins' files, each behind the macros that it uses.
fn builtins() -> Result<Vec<PathBuf>> {
    let folder = hexagon_builtins()?;
    let macros = folder.join("func_macro.s");
    let joined = |path: PathBuf| {
        let text = [fs::read(&macros)?, fs::read(&path)?].concat();
        let name = format!("builtins/{}/{}.s", cache::digest(&text), stem(&path));
        cache::entry(&name, |out| Ok(fs::write(out, text)?))
    };
    files(&folder, ".s")?
        .into_iter()
        .filter(|path| *path != macros)
        .map(joined)
        .collect()
}

impl Input {
    /// Whether the file is to be assembled for linker relaxation.
    fn is_relaxed(&self) -> bool {
        (self.origin.as_ref()).is_some_and(|(.., flags)| flags.contains(&"-mrelax"))
    }

    /// One of our commands, set up for this input's target.
    pub fn isagen(&self, verb: &str) -> Result<Command> {
        let mut isagen = command!(isagen()?, verb, "--isa", self.isa.name(), "--cpu", self.cpu);
        isagen.args(self.hvx.then_some("--features=+hvx"));
        isagen.args(self.is_relaxed().then_some("--features=+relax"));
        Ok(isagen)
    }

    /// llvm-mc's object.
    pub fn reference(&self) -> Result<PathBuf> {
        let mut llvm = command!("llvm-mc-22", "-filetype=obj");
        match self.isa {
            Isa::Aarch64 | Isa::Hexagon => llvm
                .arg(format!("-triple={}", self.isa.name()))
                .arg(format!("-mcpu={}", self.cpu)),
            Isa::Riscv => llvm.arg("-triple=riscv64").arg(format!(
                "-mattr=+{},{}relax",
                self.cpu.replace("rv64gc", "m,+a,+f,+d,+c"),
                if self.is_relaxed() { '+' } else { '-' }
            )),
        };
        llvm.args(self.hvx.then_some("-mhvx"));
        let key = cache::digest((llvm.get_args().collect::<Vec<_>>(), fs::read(&self.path)?));
        let name = format!("llvm-mc/{key}/{}.o", stem(&self.path));
        cache::entry(&name, |out| llvm.arg(&self.path).arg("-o").arg(out).run())
    }

    /// The object that `clang -c` makes of the same C file.
    pub fn compiled(&self) -> Result<Option<PathBuf>> {
        let compile = |(program, source, flags): &(Program, PathBuf, Flags)| {
            program.compile_file(source, self.isa.target(), Emit::Object, flags)
        };
        self.origin.as_ref().map(compile).transpose()
    }
}
