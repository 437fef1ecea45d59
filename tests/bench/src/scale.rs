//! Inputs of ten times the usual size, which should take about ten times the time and memory.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::measure::side_by_side;
use isagen_harness::process::Run;
use isagen_harness::workspace::{isagen_release, scratch};
use isagen_harness::{command, packages, report};

pub const BENCHES: &[crate::Bench] = &[
    ("forms", forms),
    ("hexagon", || lines("hexagon", Target::Hexagon)),
    ("riscv", || lines("riscv", Target::Riscv64)),
    ("sass", words),
    ("branches", branches),
];

/// Compares the command that `prepare` gives for ten times the input with the one for the usual.
fn tenfold(what: &str, prepare: impl Fn(usize, &Path) -> Result<Command>) -> Result<()> {
    let folder = scratch("scale")?;
    let (usual, large) = (
        prepare(1, &folder.join("1"))?,
        prepare(10, &folder.join("10"))?,
    );
    let [usual, large] = side_by_side(2, [&usual, &large])?;
    report::size(
        what,
        "s",
        large.seconds,
        ("a tenth of it", usual.seconds),
        15.0,
    );
    report::size(
        "  memory",
        "MB",
        large.megabytes,
        ("a tenth", usual.megabytes),
        15.0,
    );
    Ok(fs::remove_dir_all(folder)?)
}

fn forms() -> Result<()> {
    tenfold("25,000 forms to Rust", |times, path| {
        let mut text = "isa large { }\nregisters R: 32 = r0..r31\ngroup {\n@16..31 = o\n\
                        syntax \"{out d: R @0..4} = $op({s: R @5..9},#{i: s6 @10..15})\"\n"
            .to_owned();
        for n in 0..2_500 * times {
            let (name, mode, bits) = (n / 5, n % 5, n * 40_503 % 65_536);
            writeln!(
                text,
                "inst I{n} {{ op = \"op{name}:m{mode}\", o = {bits} }}"
            )?;
        }
        fs::write(path, text + "}\n")?;
        Ok(command!(isagen_release()?, "gen", path))
    })
}

/// Assembles copies of SQLite, each with names of its own.
fn lines(isa: &str, target: Target) -> Result<()> {
    let source = Program::Sqlite.compile(target, Emit::Assembly, &[])?;
    let text = fs::read_to_string(&source[0])?;
    let defined = text.lines().filter_map(|line| {
        let rest = ["\t.type\t", "\t.set "]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        rest.unwrap_or(line)
            .split([':', ',', ' '])
            .next()
            .filter(|it| !it.starts_with(['\t', '#', '/']))
    });
    let defined = std::collections::HashSet::<_>::from_iter(defined.filter(|it| !it.is_empty()));
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.$".contains(c);
    let copy = |number: usize| {
        let pieces = text.split_inclusive(|c| !is_in_name(c)).map(|piece| {
            let (name, rest) = piece.split_at(piece.trim_end_matches(|c| !is_in_name(c)).len());
            match defined.contains(name) {
                true => format!("{name}_{number}{rest}"),
                false => piece.to_owned(),
            }
        });
        String::from_iter(pieces)
    };
    let what = format!("asm, {} lines", 10 * text.lines().count());
    tenfold(&what, |times, path| {
        fs::write(path, String::from_iter((0..times).map(copy)))?;
        Ok(command!(
            isagen_release()?,
            "asm",
            "--isa",
            isa,
            path,
            "-f",
            "elf"
        ))
    })
}

fn words() -> Result<()> {
    let code = super::sass::million(&packages::nvjpeg()?)?;
    let isagen = |job, path: &Path| -> Result<Command> {
        Ok(command!(
            isagen_release()?,
            job,
            "--isa",
            "sass",
            "--cpu",
            "sm_90",
            "-f",
            "bin",
            path
        ))
    };
    tenfold("disasm, 20 million words", |times, path| {
        fs::write(path, code.repeat(2 * times))?;
        isagen("disasm", path)
    })?;
    tenfold("asm, 20 million words", |times, path| {
        let source = path.with_extension("s");
        fs::write(path, code.repeat(2 * times))?;
        isagen("disasm", path)?
            .args(["--source", "-o"])
            .arg(&source)
            .run()?;
        isagen("asm", &source)
    })
}

/// Each branch only just reaches its target, until the next one grows; the last does not reach.
fn branches() -> Result<()> {
    tenfold("a chain of 200,000 branches", |times, path| {
        let (count, mut text) = (20_000 * times, String::new());
        // A short `beqz` reaches 254 bytes on: past itself, the next one and twice the space.
        for n in 0..count {
            writeln!(
                text,
                "beqz a0, .L{}\n.space 124 + {n} % 2 * 2\n.L{n}:",
                n + 1
            )?;
        }
        writeln!(text, ".space 256\n.L{count}:")?;
        fs::write(path, text)?;
        Ok(command!(
            isagen_release()?,
            "asm",
            "--isa",
            "riscv",
            path,
            "-f",
            "bin"
        ))
    })
}
