//! Nothing that clang, rustc or zig emits by default is refused.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use isagen_harness::backend::drivers;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch};
use isagen_harness::{command, packages};

use crate::Options;

const CLANG: &str = "riscv64-linux-gnu riscv64-linux-musl riscv64-unknown-elf riscv64-freebsd \
    hexagon hexagon-linux-musl riscv32-unknown-elf riscv32-linux-gnu aarch64-linux-gnu \
    aarch64-linux-musl aarch64-none-elf aarch64-freebsd";
const RUSTC: &str = "riscv64gc-unknown-linux-gnu riscv64gc-unknown-none-elf \
    riscv64imac-unknown-none-elf riscv64a23-unknown-linux-gnu hexagon-unknown-linux-musl \
    hexagon-unknown-none-elf riscv32imac-unknown-none-elf riscv32imafc-unknown-none-elf \
    aarch64-unknown-linux-gnu riscv32gc-unknown-linux-gnu aarch64-unknown-none \
    aarch64-unknown-none-softfloat";
const ZIG: &str = "riscv64-linux riscv64-freestanding hexagon-linux riscv32-freestanding \
    aarch64-linux aarch64-freestanding";

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, folder) = (Tally::default(), scratch("backend-frontends")?);
    let (module, sources) = (folder.join("module.ll"), drivers().join("frontends"));
    let isas = Vec::from_iter(super::targets(options).into_iter().map(|it| it.isa()));
    let isa_of = |triple: &str| isas.iter().copied().find(|&isa| triple.starts_with(isa));
    let mut try_with = |triple: &str, frontend: &mut Command| {
        frontend.current_dir(&folder).run()?;
        let isa = isa_of(triple).unwrap_or_default();
        let mut compile = command!(isagen()?, "compile", "--verify", "--isa", isa, "-felf");
        let output = compile.arg(&module).attempt(b"")?;
        tally.case(output.status.success(), || {
            format!("{frontend:?}: {}", String::from_utf8_lossy(&output.stderr))
        });
        anyhow::Ok(())
    };
    let triples = |all: &'static str| {
        let sample = all.split(' ').step_by(if options.quick { 2 } else { 1 });
        sample.filter(|it| isa_of(it).is_some())
    };
    for triple in triples(CLANG) {
        for (source, level) in [
            (drivers().join("flags.c"), "-O0"),
            (sources.join("classes.cpp"), "-O2"),
        ] {
            let mut clang = command!(
                "clang-22",
                "-target",
                triple,
                level,
                "-g",
                "-S",
                "-emit-llvm"
            );
            try_with(triple, clang.arg(source).arg("-o").arg(&module))?;
        }
    }
    for triple in triples(RUSTC) {
        try_with(
            triple,
            &mut rustc(triple, &sources.join("bare.rs"), &module),
        )?;
    }
    for triple in triples(ZIG) {
        let mut zig = command!(
            packages::zig()?.join("zig"),
            "build-obj",
            sources.join("slices.zig")
        );
        zig.args(["-target", triple, "-O", "ReleaseFast", "-fno-emit-bin"]);
        try_with(
            triple,
            zig.arg(format!("-femit-llvm-ir={}", module.display())),
        )?;
    }
    tally.finish("modules")
}

/// rustc on a crate without `core`, since only the host's libraries need be installed.
fn rustc(triple: &str, source: &Path, module: &Path) -> Command {
    let mut rustc = command!("rustc", "--target", triple, source, "-o", module);
    rustc.args([
        "-O",
        "-g",
        "--crate-type=lib",
        "--edition=2021",
        "--emit=llvm-ir",
    ]);
    rustc.env("RUSTC_BOOTSTRAP", "1");
    rustc
}
