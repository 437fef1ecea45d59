//! What a linker makes of zlib, in each shape that `isagen disasm` reads, against llvm-objdump.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use isagen_harness::command;
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::process::Run;
use isagen_harness::workspace::{isagen, scratch, stem};
use object::{Object, ObjectSection, ObjectSymbol};

use super::inputs::Isa;
use super::listing::{llvm_objdump, same_rows};
use super::objects::same;
use crate::Options;

const QUICK: [&str; 4] = ["adler32", "compress", "uncompr", "zutil"];

pub fn check(isa: Isa, options: &Options) -> Result<String> {
    let folder = scratch(&format!("{}-linked", isa.name()))?;
    let mut sources = Program::Zlib.sources()?;
    sources.retain(|source| !options.quick || QUICK.contains(&stem(source).as_str()));
    let compile =
        |it: &PathBuf| Program::Zlib.compile_file(it, isa.target(), Emit::Object, &["-fPIC"]);
    let objects = sources.iter().map(compile).collect::<Result<Vec<_>>>()?;

    let (shared, executable) = (folder.join("shared"), folder.join("executable"));
    let link = |out: &Path, flags: &[&str]| {
        let mut lld = command!("ld.lld-22", "-o", out);
        lld.args(flags).args(&objects).run()
    };
    link(&shared, &["-shared"])?;
    link(
        &executable,
        &["-ecompress", "--unresolved-symbols=ignore-all"],
    )?;
    let copy = |from: &Path, name: &str, flags: &[&str]| {
        let out = from.with_extension(name);
        command!("llvm-objcopy-22", from, out)
            .args(flags)
            .run()
            .map(|()| out)
    };

    let mut lines = 0;
    for file in [&shared, &executable] {
        let stripped = copy(file, "stripped", &["--strip-all"])?;
        let segments = copy(file, "segments", &["--strip-sections"])?;
        for file in [file, &stripped, &segments] {
            lines += listing(isa, file).with_context(|| file.display().to_string())?;
        }
    }
    let raw = copy(&executable, "bin", &["-Obinary", "-j.text"])?;
    lines += firmware(isa, &raw, &executable).context("raw firmware")?;
    Ok(format!(
        "{lines} lines of shared objects, executables and firmware agree"
    ))
}

/// Compares the text, and the names of the functions that are called.
fn listing(isa: Isa, file: &Path) -> Result<usize> {
    let ours = command!(isagen()?, "disasm", file).text()?;
    let mut llvm = llvm_objdump();
    // LLVM finds the extensions in a section, and not in the segment that also holds them.
    llvm.args((isa == Isa::Riscv).then_some("--mattr=+m,+a,+f,+d,+c"));
    let theirs = llvm.arg(file).text()?;
    same(
        "named targets",
        &named_targets(&ours),
        &named_targets(&theirs),
    )?;
    same_rows(&ours, &theirs)
}

/// Each branch target that is printed as the very address of a symbol, with that symbol.
fn named_targets(listing: &str) -> Vec<(&str, &str)> {
    let target = |line| {
        let (text, name) = str::rsplit_once(line, " <")?;
        let (address, name) = (text.rsplit_once("0x")?.1, name.split_once('>')?.0);
        let address = address.split(' ').next()?;
        let is_made_up = name.contains('+') || name.starts_with(['.', '$']) || name.contains('#');
        // The link leaves the C library's functions undefined, and so at 0.
        (!is_made_up && address != "0").then_some((address, name))
    };
    listing.lines().filter_map(target).collect()
}

/// Compares the listing of `raw`, which is the code of `executable`, whole and for one function.
/// Its source text has to give the same bytes.
fn firmware(isa: Isa, raw: &Path, executable: &Path) -> Result<usize> {
    let bytes = fs::read(executable)?;
    let file = object::File::parse(&*bytes)?;
    let base = file.section_by_name(".text").context("no code")?.address();
    let by_name = command!(isagen()?, "disasm", "--symbol=compress2", executable).text()?;
    let isagen = |verb: &str| {
        let mut isagen = command!(isagen()?, verb, "--isa", isa.name(), "-fbin");
        isagen.arg(format!("--base={base}"));
        anyhow::Ok(isagen)
    };
    let llvm = || {
        let mut llvm = llvm_objdump();
        llvm.arg("-j.text").arg(executable);
        llvm
    };
    let mut lines = same_rows(&isagen("disasm")?.arg(raw).text()?, &llvm().text()?)?;

    let symbol = file.symbol_by_name("compress2").context("no compress2")?;
    let (start, size) = (symbol.address(), symbol.size());
    let range = |start_flag: &str, stop_flag: &str| {
        [
            format!("{start_flag}={start}"),
            format!("{stop_flag}={}", start + size),
        ]
    };
    let ours = isagen("disasm")?
        .args(range("--start", "--stop"))
        .arg(raw)
        .text()?;
    let theirs = llvm()
        .args(range("--start-address", "--stop-address"))
        .text()?;
    for ours in [ours, by_name] {
        let count = same_rows(&ours, &theirs)?;
        ensure!(count > 0, "neither listing of compress2 has an instruction");
        lines += count;
    }

    let source = isagen("disasm")?.arg("--source").arg(raw).text()?;
    // The linker pads between objects with zeros, which need not be an instruction.
    let code = source.replace(".inst 0x00000000 ", "");
    ensure!(!code.contains(".inst"), "its source text needs `.inst`");
    let again = isagen("asm")?.arg("-").pipe(source.as_bytes())?;
    same("bytes after `--source`", &again, &fs::read(raw)?)?;
    Ok(lines)
}
