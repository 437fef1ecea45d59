//! Compiling, linking and running programs for another machine.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::{command, packages};

/// A machine and an ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// clang's default Hexagon (v68, small data), with 32-bit Arm's headers. It does not run.
    Hexagon,
    /// Hexagon v67 Linux with musl.
    HexagonMusl,
    /// rv64gc Linux with glibc.
    Riscv64,
}

impl Target {
    /// The name in reports and in the cache.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hexagon => "hexagon",
            Self::HexagonMusl => "hexagon-musl",
            Self::Riscv64 => "riscv64",
        }
    }

    /// clang, set up for this target and its C library's headers.
    pub fn clang(self) -> Result<Command> {
        let mut clang = command!("clang-22");
        match self {
            Self::Hexagon => {
                clang.args(["--target=hexagon", "-nostdlibinc", "-D__ARM_PCS_VFP"]);
                clang.args(["-isystem", "/usr/arm-linux-gnueabihf/include"]);
            }
            Self::HexagonMusl => {
                clang.arg("--target=hexagon-unknown-linux-musl");
                clang.args(["-mv67", "-G0", "-nostdlibinc"]);
                let include = packages::zig()?.join("lib/libc/include");
                for headers in ["hexagon-linux-musl", "generic-musl"] {
                    clang.arg("-isystem").arg(include.join(headers));
                }
            }
            Self::Riscv64 => {
                clang.args(["--target=riscv64-linux-gnu", "-march=rv64gc"]);
            }
        }
        Ok(clang)
    }

    /// Links `objects` statically with the C library. The first link for Hexagon builds musl.
    pub fn link(self, objects: &[impl AsRef<Path>], executable: &Path) -> Result<()> {
        let mut linker;
        match self {
            Self::Hexagon | Self::HexagonMusl => {
                linker = command!(packages::zig()?.join("zig"), "cc");
                linker.args(["-target", "hexagon-linux-musl", "-mcpu=hexagonv67"]);
            }
            Self::Riscv64 => {
                linker = self.clang()?;
                linker.arg("-fuse-ld=lld");
            }
        }
        linker.args(objects.iter().map(AsRef::as_ref));
        linker.args(["-static", "-lm", "-o"]).arg(executable).run()
    }

    /// qemu for this target. The caller adds qemu's options, the program and its arguments.
    pub fn qemu(self) -> Command {
        match self {
            Self::Hexagon | Self::HexagonMusl => command!("qemu-hexagon", "-cpu", "v67"),
            Self::Riscv64 => command!("qemu-riscv64"),
        }
    }
}
