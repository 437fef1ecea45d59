//! Compiling, linking and running programs for another machine.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::{command, packages};

/// A machine and an ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Armv8-A Linux with glibc.
    Aarch64,
    /// clang's default Hexagon (v68, small data), with 32-bit Arm's headers. It does not run.
    Hexagon,
    /// Hexagon v67 Linux with musl.
    HexagonMusl,
    /// rv32gc Linux with musl.
    Riscv32,
    /// rv32imac Linux with musl, which has no float instructions.
    Riscv32Soft,
    /// rv64gc Linux with glibc.
    Riscv64,
    /// rv64imac Linux with musl, which has no float instructions.
    Riscv64Soft,
}

impl Target {
    /// The name in reports and in the cache.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aarch64 => "aarch64",
            Self::Hexagon => "hexagon",
            Self::HexagonMusl => "hexagon-musl",
            Self::Riscv32 => "riscv32",
            Self::Riscv32Soft => "riscv32-soft",
            Self::Riscv64 => "riscv64",
            Self::Riscv64Soft => "riscv64-soft",
        }
    }

    /// The name that `--isa` takes.
    pub fn isa(self) -> &'static str {
        match self {
            Self::Aarch64 => "aarch64",
            Self::Hexagon | Self::HexagonMusl => "hexagon",
            Self::Riscv32 | Self::Riscv32Soft | Self::Riscv64 | Self::Riscv64Soft => "riscv",
        }
    }

    /// llvm-mc, set up to write an object for this target. Like isagen, it leaves nothing for the
    /// linker to relax.
    pub fn llvm_mc(self) -> Command {
        let [triple, cpu] = match self {
            Self::Aarch64 => ["-triple=aarch64", "-mcpu=generic"],
            Self::Hexagon => ["-triple=hexagon", "-mcpu=hexagonv68"],
            Self::HexagonMusl => ["-triple=hexagon", "-mcpu=hexagonv67"],
            Self::Riscv32 => ["-triple=riscv32", "-mattr=+m,+a,+f,+d,+c,-relax"],
            Self::Riscv32Soft => ["-triple=riscv32", "-mattr=+m,+a,+c,-relax"],
            Self::Riscv64 => ["-triple=riscv64", "-mattr=+m,+a,+f,+d,+c,-relax"],
            Self::Riscv64Soft => ["-triple=riscv64", "-mattr=+m,+a,+c,-relax"],
        };
        command!("llvm-mc-22", "-filetype=obj", triple, cpu)
    }

    /// clang, set up for this target and its C library's headers.
    pub fn clang(self) -> Result<Command> {
        let mut clang = command!("clang-22");
        match self {
            Self::Aarch64 => {
                clang.arg("--target=aarch64-linux-gnu");
            }
            Self::Hexagon => {
                clang.args(["--target=hexagon", "-nostdlibinc", "-D__ARM_PCS_VFP"]);
                clang.args(["-isystem", "/usr/arm-linux-gnueabihf/include"]);
            }
            Self::HexagonMusl => {
                clang.arg("--target=hexagon-unknown-linux-musl");
                clang.args(["-mv67", "-G0"]);
                with_musl(&mut clang, "hexagon-linux-musl")?;
            }
            Self::Riscv32 | Self::Riscv32Soft => {
                clang.arg("--target=riscv32-linux-musl");
                clang.args(match self {
                    Self::Riscv32 => ["-march=rv32gc", "-mabi=ilp32d"],
                    _ => ["-march=rv32imac", "-mabi=ilp32"],
                });
                with_musl(&mut clang, "riscv32-linux-musl")?;
            }
            Self::Riscv64Soft => {
                clang.args([
                    "--target=riscv64-linux-musl",
                    "-march=rv64imac",
                    "-mabi=lp64",
                ]);
                with_musl(&mut clang, "riscv64-linux-musl")?;
            }
            Self::Riscv64 => {
                clang.args(["--target=riscv64-linux-gnu", "-march=rv64gc"]);
            }
        }
        Ok(clang)
    }

    /// A compiler driver that links with the C library. zig builds musl during its first link.
    pub fn linker(self) -> Result<Command> {
        let [triple, cpu] = match self {
            Self::Hexagon | Self::HexagonMusl => ["hexagon-linux-musl", "-mcpu=hexagonv67"],
            Self::Riscv32 => ["riscv32-linux-musl", "-mcpu=generic_rv32+m+a+f+d+c"],
            Self::Riscv32Soft => ["riscv32-linux-musl", "-mcpu=generic_rv32+m+a+c"],
            Self::Riscv64Soft => ["riscv64-linux-musl", "-mcpu=generic_rv64+m+a+c"],
            Self::Aarch64 | Self::Riscv64 => {
                let mut clang = self.clang()?;
                clang.arg("-fuse-ld=lld");
                return Ok(clang);
            }
        };
        Ok(command!(
            packages::zig()?.join("zig"),
            "cc",
            "-target",
            triple,
            cpu
        ))
    }

    /// Links `objects` statically with the C library.
    pub fn link(self, objects: &[impl AsRef<Path>], executable: &Path) -> Result<()> {
        let mut linker = self.linker()?;
        linker.args(objects.iter().map(AsRef::as_ref));
        linker.args(["-static", "-lm", "-o"]).arg(executable).run()
    }

    /// qemu for this target. The caller adds qemu's options, the program and its arguments.
    pub fn qemu(self) -> Command {
        match self {
            Self::Aarch64 => command!("qemu-aarch64"),
            Self::Hexagon | Self::HexagonMusl => command!("qemu-hexagon", "-cpu", "v67"),
            Self::Riscv32 | Self::Riscv32Soft => command!("qemu-riscv32"),
            Self::Riscv64 | Self::Riscv64Soft => command!("qemu-riscv64"),
        }
    }
}

/// Gives clang zig's copy of musl's headers, in place of any others.
fn with_musl(clang: &mut Command, target: &str) -> Result<()> {
    let include = packages::zig()?.join("lib/libc/include");
    clang.arg("-nostdlibinc");
    for headers in [target, "generic-musl"] {
        clang.arg("-isystem").arg(include.join(headers));
    }
    Ok(())
}
