//! Checks of the `backend` area: what `isagen compile` makes runs as llc's code does.

mod flags;
mod frontends;
mod linked;
mod reals;
mod signatures;
mod widths;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use isagen_harness::backend::{self, TARGETS, Workload, drivers};
use isagen_harness::corpus::Program;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{files, isagen, scratch, stem};
use isagen_harness::{cache, command};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[
    ("features", features),
    ("calls", calls),
    ("signatures", signatures::check),
    ("flags", flags::check),
    ("frontends", frontends::check),
    ("linked", linked::check),
    ("floats", floats),
    ("widths", widths::check),
    ("reals", reals::check),
    ("guard", guard),
    ("far", far),
    ("text", text),
    ("programs", programs),
    ("csmith", csmith),
];

/// clang's levels, with and without position-independent code.
const VARIANTS: [[&str; 2]; 6] = [
    ["-O2", "-fPIC"],
    ["-O0", "-fno-pic"],
    ["-O1", "-fPIE"],
    ["-O2", "-fno-pic"],
    ["-O0", "-fPIC"],
    ["-O2", "-fPIE"],
];

fn variants(options: &Options) -> &'static [[&'static str; 2]] {
    &VARIANTS[..options.count(2, VARIANTS.len())]
}

/// The targets whose code runs, or those of them that `$BACKEND_TARGETS` names, with commas between.
/// `--quick` leaves out the CPUs without floats, each of which needs a musl of its own.
fn targets(options: &Options) -> Vec<Target> {
    let soft = [Target::Riscv32Soft, Target::Riscv64Soft];
    let mut all = [&TARGETS[..], &[Target::Riscv32], &soft].concat();
    match std::env::var("BACKEND_TARGETS") {
        Ok(names) => all.retain(|target| names.split(',').any(|it| it == target.name())),
        Err(_) => all.retain(|target| !options.quick || !soft.contains(target)),
    }
    all
}

/// clang's IR for a C file, from the cache.
fn ir(target: Target, source: &Path, flags: &[&str]) -> Result<PathBuf> {
    let mut clang = target.clang()?;
    clang
        .args(["-w", "-S", "-emit-llvm"])
        .args(backend::clang_flags(target))
        .args(flags);
    let headers = files(source.parent().unwrap_or(source), ".h")?;
    let texts = headers.iter().map(|it| &**it).chain([source]).map(fs::read);
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    let key = cache::digest((clang.get_args().collect::<Vec<_>>(), texts));
    let name = format!("ir/{}/{key}/{}.ll", target.name(), stem(source));
    cache::entry(&name, |out| clang.arg(source).arg("-o").arg(out).run())
}

/// The CPU time after which a program is taken never to end.
const SECONDS: u32 = 20;

/// What `objects` print when linked; `None` if they crash or do not end in time.
fn outcome(
    target: Target,
    objects: &[PathBuf],
    folder: &Path,
    seconds: u32,
) -> Result<Option<String>> {
    let executable = folder.join("program");
    target.link(objects, &executable)?;
    backend::run(target, &executable, seconds)
}

/// The [`outcome`] of objects that are in the cache, which then holds that outcome too.
fn cached_outcome(
    target: Target,
    objects: &[PathBuf],
    folder: &Path,
    seconds: u32,
) -> Result<Option<String>> {
    let name = format!("llc/outcomes/{}", cache::digest((objects, seconds)));
    let entry = cache::entry(&name, |out| {
        let printed = outcome(target, objects, folder, seconds)?;
        let marked = printed.map(|text| format!("+{text}"));
        Ok(fs::write(out, marked.unwrap_or_default())?)
    })?;
    Ok(fs::read_to_string(entry)?.strip_prefix('+').map(Into::into))
}

/// What llc's `objects` print. It is an error if they fail or print nothing.
fn expected(target: Target, objects: &[PathBuf], folder: &Path) -> Result<String> {
    let printed = cached_outcome(target, objects, folder, SECONDS)?;
    printed
        .filter(|text| !text.is_empty())
        .with_context(|| format!("llc's program fails or prints nothing: {objects:?}"))
}

/// Counts a case in which `ours` has to be `theirs`, and names the first line that differs.
fn compare(tally: &mut Tally, what: &str, ours: Option<&str>, theirs: &str) {
    tally.case(ours == Some(theirs), || {
        let Some(ours) = ours else {
            return format!("{what}: it crashed or did not end");
        };
        match ours
            .lines()
            .zip(theirs.lines())
            .find(|(ours, theirs)| ours != theirs)
        {
            Some((ours, theirs)) => format!("{what}: it printed `{ours}`, not `{theirs}`"),
            None => format!(
                "{what}: it printed {} lines, not {}",
                ours.lines().count(),
                theirs.lines().count()
            ),
        }
    });
}

/// Compiles `module` both ways, links each with `rest`, and compares what they print.
fn same_as_llc(
    tally: &mut Tally,
    what: &str,
    target: Target,
    module: &Path,
    rest: &[PathBuf],
) -> Result<()> {
    let folder = scratch("backend")?;
    let theirs = [&[backend::theirs(target, "-O1", module)?], rest].concat();
    let theirs = expected(target, &theirs, &folder)?;
    let ours = [&[backend::ours(isagen()?, target, module, &folder)?], rest].concat();
    let what = format!("{what} on {}", target.name());
    let ours = outcome(target, &ours, &folder, SECONDS)?;
    compare(tally, &what, ours.as_deref(), &theirs);
    Ok(())
}

/// Small programs that each use one corner of C.
fn features(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    for target in targets(options) {
        for source in files(&drivers().join("features"), ".c")? {
            for flags in variants(options) {
                let what = format!("{} {}", stem(&source), flags.join(" "));
                same_as_llc(&mut tally, &what, target, &ir(target, &source, flags)?, &[])?;
            }
        }
    }
    tally.finish("programs")
}

/// The stack protector lets a function return, and catches an overrun.
fn guard(options: &Options) -> Result<String> {
    let (mut tally, source) = (Tally::default(), drivers().join("guard.c"));
    for target in targets(options) {
        for [level, pic] in variants(options) {
            let module = ir(target, &source, &[level, pic, "-fstack-protector-strong"])?;
            same_as_llc(
                &mut tally,
                &format!("guard {level} {pic}"),
                target,
                &module,
                &[],
            )?;
        }
    }
    tally.finish("programs")
}

/// A loop around more than a megabyte of code, and a branch over it.
fn far(options: &Options) -> Result<String> {
    let steps = 60_000;
    let mut module = String::from(
        "@format = constant [5 x i8] c\"%llx\\00\"\ndeclare i32 @printf(ptr, ...)\n\
         define i32 @main() {\nentry:\nbr label %top\ntop:\n\
         %n = phi i32 [0, %entry], [%next, %join]\n%x0 = phi i64 [1, %entry], [%y, %join]\n\
         %skip = icmp eq i32 %n, 1\nbr i1 %skip, label %join, label %long\nlong:\n",
    );
    let (mut random, mut expected) = (Rng::with_seed(1), 1u64);
    let terms: Vec<u64> = (0..steps).map(|_| random.u64(..)).collect();
    for (n, term) in terms.iter().enumerate() {
        module += &format!("%x{} = mul i64 %x{n}, {}\n", n + 1, term | 1);
    }
    module += &format!(
        "br label %join\njoin:\n%y = phi i64 [%x0, %top], [%x{steps}, %long]\n\
         %next = add i32 %n, 1\n\
         %more = icmp ult i32 %next, 3\nbr i1 %more, label %top, label %end\nend:\n\
         call i32 (ptr, ...) @printf(ptr @format, i64 %y)\nret i32 0\n}}\n"
    );
    for term in terms.iter().chain(&terms) {
        expected = expected.wrapping_mul(term | 1);
    }
    let (mut tally, folder) = (Tally::default(), scratch("backend")?);
    let path = folder.join("far.ll");
    fs::write(&path, module)?;
    for target in targets(options) {
        let object = backend::ours(isagen()?, target, &path, &folder)?;
        ensure!(
            fs::metadata(&object)?.len() > 1 << 20,
            "the function is too short to tell"
        );
        let ours = outcome(target, &[object], &folder, SECONDS)?;
        compare(
            &mut tally,
            target.name(),
            ours.as_deref(),
            &format!("{expected:x}"),
        );
    }
    tally.finish("programs")
}

/// Our caller with llc's callee, and the other way round.
fn calls(options: &Options) -> Result<String> {
    let (mut tally, source) = (Tally::default(), drivers().join("calls.c"));
    for target in targets(options) {
        for [level, pic] in variants(options) {
            for [own, other] in [["-DCALLER", "-DCALLEE"], ["-DCALLEE", "-DCALLER"]] {
                let other = backend::theirs(target, "-O1", &ir(target, &source, &["-O1", other])?)?;
                let module = ir(target, &source, &[level, pic, own])?;
                same_as_llc(
                    &mut tally,
                    &format!("calls {level} {pic} {own}"),
                    target,
                    &module,
                    &[other],
                )?;
            }
        }
    }
    tally.finish("pairs of a caller and a callee")
}

/// IR that names no target: typed pointers, `undef`, and more live floats than registers.
fn floats(options: &Options) -> Result<String> {
    let mut module = String::from(
        "@scale = external global double\n\
         declare double @llvm.exp.f64(double)\n\
         declare float @llvm.minnum.f32(float, float)\n\
         define fastcc float @unspecified(float %x) {\n\
           %y = call float @llvm.minnum.f32(float undef, float %x)\n\
           %z = select i1 undef, float %y, float poison\n\
           ret float %z\n\
         }\n\
         define float @least(float %a, float %b) {\n\
           %c = call float @llvm.minnum.f32(float %a, float %b)\n\
           ret float %c\n\
         }\n\
         define void @chain(double* %in, double* nocapture %out) nounwind {\n\
           %v0 = load double, double* %in, align 8\n\
           %v1 = load double, double* @scale\n\
           %v2 = frem double %v1, %v0\n\
           %narrow = fptrunc double %v1 to float\n\
           %rest = frem float %narrow, 0.375\n\
           %v3 = fpext float %rest to double\n",
    );
    for n in 4..200 {
        module += &match ["fadd", "fmul", "fsub", "fdiv", "fadd"].get(n % 6) {
            Some(op) => format!(
                "%v{n} = {op} double %v{}, %v{}\n",
                n - 1,
                n * 7 % 13 % (n - 1)
            ),
            None => format!("%v{n} = call double @llvm.exp.f64(double %v{})\n", n / 2),
        };
    }
    for n in (0..200).rev() {
        module += &format!(
            "%p{n} = getelementptr double, double* %out, i32 {n}\n\
             store double %v{n}, double* %p{n}\n"
        );
    }
    let (mut tally, path) = (
        Tally::default(),
        scratch("backend-floats")?.join("floats.ll"),
    );
    fs::write(&path, module + "ret void\n}\n")?;
    for target in targets(options) {
        let driver = backend::theirs(
            target,
            "-O1",
            &ir(target, &drivers().join("floats.c"), &["-O1"])?,
        )?;
        same_as_llc(&mut tally, "floats", target, &path, &[driver])?;
    }
    tally.finish("programs")
}

/// The text of `-f asm` goes through llvm-mc, and the result runs the same.
fn text(options: &Options) -> Result<String> {
    let (mut tally, folder) = (Tally::default(), scratch("backend")?);
    for target in targets(options) {
        for source in files(&drivers().join("features"), ".c")? {
            for flags in &VARIANTS[..options.count(1, 2)] {
                let (module, object) = (ir(target, &source, flags)?, folder.join("text.o"));
                let assembly = backend::isagen(isagen()?, target).arg(&module).text()?;
                fs::write(&object, target.llvm_mc().pipe(assembly.as_bytes())?)?;
                let theirs =
                    expected(target, &[backend::theirs(target, "-O1", &module)?], &folder)?;
                let ours = outcome(target, &[object], &folder, SECONDS)?;
                let what = format!("{} {} on {}", stem(&source), flags.join(" "), target.name());
                compare(&mut tally, &what, ours.as_deref(), &theirs);
            }
        }
    }
    tally.finish("programs assembled by llvm-mc")
}

/// zlib, Lua and SQLite do a job as they do with llc.
fn programs(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    let mut builds = vec![(Program::Zlib, &[][..])];
    if !options.quick {
        builds.extend([
            (Program::Lua, &[][..]),
            (Program::Sqlite, &[]),
            (Program::Lua, &["-O0", "-fno-pic"]),
        ]);
    }
    for (program, flags) in builds {
        for target in targets(options) {
            let (workload, folder) = (Workload::new(program, target, flags)?, scratch("backend")?);
            let level = if flags.is_empty() { "-O2" } else { "-O0" };
            let run = |objects: Vec<PathBuf>, name| {
                anyhow::Ok(workload.link(&objects, &folder.join(name), &[])?.text())
            };
            let theirs = run(workload.theirs(level)?, "theirs")??;
            let ours = run(workload.ours(isagen()?, &folder)?, "ours")?;
            let what = format!(
                "{} {} on {}",
                program.name(),
                flags.join(" "),
                target.name()
            );
            compare(&mut tally, &what, ours.ok().as_deref(), &theirs);
        }
    }
    tally.finish("workloads")
}

/// Seeded programs, 500 a target unless `$CSMITH_SEEDS` says otherwise.
fn csmith(options: &Options) -> Result<String> {
    let seeds = match std::env::var("CSMITH_SEEDS") {
        Ok(count) => count.parse().context("CSMITH_SEEDS is not a number")?,
        Err(_) if options.quick => 3,
        Err(_) => 500,
    };
    let (mut tally, mut endless, folder) = (Tally::default(), 0, scratch("backend-csmith")?);
    for seed in 1..=seeds {
        let source = cache::entry(&format!("csmith/{seed}.c"), |out| {
            command!("csmith", "--seed", seed.to_string(), "-o", out)
                .current_dir(&folder)
                .run()
        })?;
        let [level, pic] = VARIANTS[seed % VARIANTS.len()];
        for target in targets(options) {
            let module = ir(target, &source, &[level, pic, "-I/usr/include/csmith"])?;
            let theirs = [backend::theirs(target, "-O0", &module)?];
            let Some(theirs) = cached_outcome(target, &theirs, &folder, 2)? else {
                endless += 1;
                continue;
            };
            let ours = [backend::ours(isagen()?, target, &module, &folder)?];
            let ours = outcome(target, &ours, &folder, 10)?;
            let what = format!("{} on {}", module.display(), target.name());
            compare(&mut tally, &what, ours.as_deref(), &theirs);
            if ours.is_some() {
                let emulated = command!(isagen()?, "run", folder.join("program")).text();
                let what = what + " under `isagen run`";
                compare(&mut tally, &what, emulated.ok().as_deref(), &theirs);
            }
        }
    }
    let summary = tally.finish("checksums")?;
    let summary = format!("{summary}; {endless} more do not end within 2 s with llc");
    // About one of csmith's programs in eight never ends.
    let most = (1 + seeds / 4) * targets(options).len();
    ensure!(endless <= most, "too many are left out: {summary}");
    Ok(summary)
}
