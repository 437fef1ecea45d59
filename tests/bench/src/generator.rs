//! What the generator costs: as a command, and in a downstream crate.

use std::fs;

use anyhow::Result;
use isagen_harness::downstream::{self, Crate, DERIVE, RUNTIME};
use isagen_harness::report::{self, Goal};
use isagen_harness::{command, measure, release, workspace};

pub const BENCHES: &[crate::Bench] = &[
    ("tables", tables),
    ("derive", derive),
    ("packaged", packaged),
    ("size", size),
    ("crowds", crowds),
];

fn tables() -> Result<()> {
    let (isagen, hexagon) = (
        workspace::isagen_release()?,
        downstream::description("hexagon"),
    );
    let line = workspace::scratch("tables")?.join("line.s");
    fs::write(&line, "r0 = add(r1,r2)\n")?;
    let load = command!(isagen, "asm", "--isa", hexagon, line);
    let [load, write] = measure::side_by_side(7, [&load, &command!(isagen, "gen", hexagon)])?;
    report::figure(
        "Hexagon, text to checked tables",
        load.seconds,
        "s",
        Goal::AtMost(0.15),
    );
    report::figure("its peak memory", load.megabytes, "MB", Goal::AtMost(100.0));
    report::figure(
        "Hexagon, text to Rust",
        write.seconds,
        "s",
        Goal::AtMost(0.55),
    );
    Ok(())
}

/// The CPU seconds of a debug build of a crate with `items`, once its dependencies are built.
fn debug_build(name: &str, items: &str) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..3 {
        let program = Crate::new(name, &[RUNTIME, DERIVE], &format!("{items}fn main() {{}}"))?;
        best =
            best.min(measure::usage(program.build("dev").env("CARGO_INCREMENTAL", "0"))?.seconds);
    }
    Ok(best)
}

fn derive() -> Result<()> {
    if Crate::target().exists() {
        fs::remove_dir_all(Crate::target())?;
    }
    let cold =
        measure::usage(&Crate::new("empty", &[RUNTIME, DERIVE], "fn main() {}")?.build("dev"))?;
    println!(
        "  a cold debug build of the runtime and the derive: {:.1} s",
        cold.seconds
    );
    let empty = debug_build("empty", "")?;
    for name in ["aarch64", "hexagon", "riscv", "sass"] {
        let with = |options| debug_build("derived", &downstream::derive("Target", name, options));
        let (tables, goal) = (with("")?, Goal::AtMost(3.0));
        report::figure(
            &format!("the derive on {name} adds"),
            tables - empty,
            "s",
            goal,
        );
        for option in ["select", "compiled"] {
            report::figure(
                &format!("and `{option}` adds"),
                with(option)? - tables,
                "s",
                goal,
            );
        }
    }
    Ok(())
}

/// The cold debug build of each packaged target crate, with the runtime that it depends on.
fn packaged() -> Result<()> {
    let folder = workspace::scratch("packaged")?;
    for package in release::package(&folder.join("made"))? {
        package.unpack(&folder)?;
    }
    let unpacked = |name: &str| folder.join(format!("isagen-{name}-{}", release::VERSION));
    for name in ["aarch64", "hexagon", "riscv", "sass"] {
        let (package, path) = (format!("isagen-{name}"), unpacked(name));
        let path = path.to_string_lossy();
        let user = Crate::new("user", &[(&package, &path)], "fn main() {}")?;
        let mut build = user.build("dev");
        // A dependency from a registry is never built incrementally.
        build.env("CARGO_INCREMENTAL", "0");
        for sibling in ["runtime", "asm", "backend", "gpu"] {
            let path = unpacked(sibling);
            build.arg(format!(
                "--config=patch.crates-io.isagen-{sibling}.path={path:?}"
            ));
        }
        let mut best = f64::INFINITY;
        for _ in 0..3 {
            workspace::empty_folder(&Crate::target())?;
            best = best.min(measure::usage(&build)?.seconds);
        }
        let what = format!("a cold debug build of a program on the package {package}");
        report::figure(&what, best, "s", Goal::AtMost(4.0));
    }
    Ok(())
}

const LISTER: &str = "fn main() {
    let bytes = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    let isa = Hexagon::cpu(\"hexagonv68\").unwrap();
    isa.decode_all(&bytes, 0).flatten().for_each(|inst| println!(\"{inst}\"));
}";

fn size() -> Result<()> {
    let lister = downstream::derive("Hexagon", "hexagon", "") + LISTER;
    let kilobytes = |name, main| -> Result<f64> {
        let program = Crate::new(name, &[RUNTIME, DERIVE], main)?.program("release")?;
        Ok(fs::metadata(program)?.len() as f64 / 1e3)
    };
    let added = kilobytes("lister", &lister)? - kilobytes("empty", "fn main() {}")?;
    report::figure(
        "decoding and printing Hexagon add",
        added,
        "KB",
        Goal::AtMost(300.0),
    );
    Ok(())
}

/// How `check` grows with the number of forms on one opcode and one mnemonic.
fn crowds() -> Result<()> {
    let kinds = [
        (
            "`where v == N`",
            "inst I# { syntax \"op {v: u16 @0..15}\", rest = 0, where v == # }",
        ),
        (
            "a fixed immediate",
            "inst I# { syntax \"op {#}\", @0..15 = #, rest = 0 }",
        ),
        (
            "an enum",
            "enum E# { e# = # }\ninst I# { syntax \"op {v: E# @0..15}\", rest = 0 }",
        ),
    ];
    let folder = workspace::scratch("crowds")?;
    for (kind, form) in kinds {
        let check = |count: usize| -> Result<_> {
            let path = folder.join(format!("{count}.isa"));
            let forms = (0..count).map(|number| form.replace('#', &number.to_string()) + "\n");
            fs::write(
                &path,
                format!("isa crowd {{ word = 32 }}\n{}", String::from_iter(forms)),
            )?;
            Ok(command!(workspace::isagen_release()?, "check", path))
        };
        let [few, many] = measure::side_by_side(5, [&check(250)?, &check(1000)?])?;
        report::figure(
            &format!("checking 1,000 forms that differ by {kind}"),
            many.seconds,
            "s",
            Goal::AtMost(0.5),
        );
        report::figure(
            "as a multiple of 250",
            many.seconds / few.seconds,
            "times",
            Goal::AtMost(8.0),
        );
    }
    Ok(())
}
