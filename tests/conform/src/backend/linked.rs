//! Programs in two halves, for what shows only once an object is linked with others: unwinding,
//! shared libraries, sections and code models. The half under `OURS` is compiled by isagen and by
//! llc, the other by clang, and both programs have to print the same.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isagen_harness::backend::{self, drivers};
use isagen_harness::command;
use isagen_harness::cross::Target::{self, Aarch64, HexagonMusl, Riscv32, Riscv64};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch};

use super::{Options, SECONDS, compare, ir};

/// How the two halves become a program.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// With the C library, and without the sections that nothing refers to.
    Static,
    /// With the C and the C++ library.
    Cxx,
    /// Our half is a shared library, which the other half loads.
    Library,
    /// With no library, at the addresses that these options of the linker give.
    Bare(&'static [&'static str]),
}

/// A file in `drivers/backend/linked`, its targets, clang's flags for each build, and its link.
type Program = (
    &'static str,
    &'static [Target],
    &'static [&'static str],
    Link,
);

const ALL: &[Target] = &[Riscv64, HexagonMusl, Aarch64, Riscv32];
const GLIBC: &[Target] = &[Riscv64, Aarch64];
const UNWINDING: &[&str] = &[
    "-O2 -fexceptions",
    "-O0 -fexceptions",
    "-O2 -fexceptions -fno-omit-frame-pointer -fstack-protector-strong",
    "-O2 -fexceptions -fomit-frame-pointer -fstack-clash-protection",
];
const ANY: &[&str] = &["-O2 -fPIE", "-O0 -fPIC", "-O1 -fno-pic"];
/// The flag with which C++ that throws nothing needs no C++ library.
const STATICS: &str = "-fno-threadsafe-statics";
/// The linker's options for a program above 4 GB, and for one whose data is far from its code.
const HIGH: &[&str] = &["--image-base=0x180000000"];
const APART: &[&str] = &["-Tbss=0x380000000"];

const PROGRAMS: &[Program] = &[
    ("exception.cpp", ALL, UNWINDING, Link::Cxx),
    // musl has no `backtrace`, and neither it nor Hexagon's unwinder passes a signal's frame.
    ("thread-exit.c", GLIBC, UNWINDING, Link::Static),
    ("signal.c", GLIBC, UNWINDING, Link::Static),
    (
        "chain.c",
        ALL,
        &["-O2 -fno-omit-frame-pointer", "-O0"],
        Link::Static,
    ),
    (
        "library.c",
        GLIBC,
        &["-O2 -fPIC", "-O0 -fPIC"],
        Link::Library,
    ),
    ("threads.c", ALL, ANY, Link::Static),
    ("sections.cpp", ALL, ANY, Link::Static),
    ("builtins.c", ALL, ANY, Link::Static),
    (
        "probes.c",
        GLIBC,
        &["-O2 -fstack-clash-protection"],
        Link::Static,
    ),
    (
        "far.c",
        &[Riscv64],
        &["-O2 -fno-pic -mcmodel=medany"],
        Link::Bare(HIGH),
    ),
    ("far.c", &[Aarch64], &["-O2 -fno-pic"], Link::Bare(HIGH)),
    (
        "far.c",
        GLIBC,
        &["-O2 -fno-pic -mcmodel=large"],
        Link::Bare(APART),
    ),
];

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, folder) = (Tally::default(), scratch("backend-linked")?);
    for &(file, targets, builds, link) in PROGRAMS {
        let source = drivers().join("linked").join(file);
        // zig takes minutes to build its C++ library.
        let is_slow = |target| link == Link::Cxx && !GLIBC.contains(target);
        let chosen = super::targets(options);
        for &target in targets
            .iter()
            .filter(|&it| chosen.contains(it) && !(options.quick && is_slow(it)))
        {
            for build in &builds[..options.count(1, builds.len())] {
                let plain = for_llvm(target, file, build);
                let half = |build: &str| {
                    let flags = Vec::from_iter(build.split(' ').chain([STATICS, "-DOURS"]));
                    ir(target, &source, &flags)
                };
                let (module, llc) = (half(build)?, backend::theirs_as_asked(&half(&plain)?)?);
                let other = folder.join("other.o");
                let mut clang = target.clang()?;
                clang
                    .args(plain.split(' '))
                    .args([STATICS, "-w", "-c"])
                    .arg(&source);
                clang.arg("-o").arg(&other).run()?;
                let what = format!("{file} {build} on {}", target.name());
                let theirs = outcome(target, link, [&other, &llc], &folder)?;
                let theirs = theirs.with_context(|| format!("llc's {what} fails"))?;
                let ours = backend::ours(isagen()?, target, &module, &folder)?;
                let ours = outcome(target, link, [&other, &ours], &folder)?;
                compare(&mut tally, &what, ours.as_deref(), &theirs);
            }
        }
    }
    tally.finish("programs")
}

/// The flags with which LLVM's own code works. llc 22 cannot unwind a frame that it probes, nor
/// every instruction of an unoptimised one on AArch64; and lld cannot link its
/// general-dynamic variables statically for Hexagon.
fn for_llvm(target: Target, file: &str, build: &str) -> String {
    match target {
        Aarch64 if file == "signal.c" && build.contains("-O0") => build.replace("-O0", "-O2"),
        _ if build.contains("-fexceptions") => build.replace(" -fstack-clash-protection", ""),
        HexagonMusl => build.replace("-fPIC", "-fPIE"),
        _ => build.into(),
    }
}

/// What the program prints; `None` if it fails.
fn outcome(
    target: Target,
    link: Link,
    [other, ours]: [&PathBuf; 2],
    folder: &Path,
) -> Result<Option<String>> {
    let program = folder.join("program");
    let mut linker = target.linker()?;
    match (link, target) {
        (Link::Static, _) => linker
            .args(["-static", "-Wl,--gc-sections"])
            .arg(other)
            .arg(ours),
        (Link::Cxx, Aarch64 | Riscv64) => {
            linker.arg("-static").arg(other).arg(ours).arg("-lstdc++")
        }
        (Link::Cxx, _) => linker.arg("-static").arg(other).arg(ours).arg("-lc++"),
        (Link::Library, _) => {
            let library = folder.join("library.so");
            target
                .linker()?
                .arg("-shared")
                .arg(ours)
                .arg("-o")
                .arg(library)
                .run()?;
            linker.arg("-rdynamic").arg(other)
        }
        (Link::Bare(options), _) => {
            linker = command!("ld.lld-22", other, ours);
            linker.args(options)
        }
    };
    linker.arg("-o").arg(&program).run()?;
    // With one instruction to a block, qemu delivers a signal at any of them.
    let mut qemu = backend::limited(target, SECONDS);
    qemu.args([
        "-singlestep",
        "-L",
        &format!("/usr/{}-linux-gnu", target.name()),
    ])
    .arg(&program);
    let output = qemu.current_dir(folder).attempt(b"")?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    Ok(output.status.success().then_some(text))
}
