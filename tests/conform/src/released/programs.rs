//! The release's Rust examples, unchanged, against today's crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use isagen_harness::downstream::Crate;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;

/// One package for the tutorial's programs, which lie in `src`, and for both examples.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "toy"
edition = "2024"

[[bin]]
name = "emulator"
path = "examples/emulator/main.rs"

[[bin]]
name = "select"
path = "tests/examples/select.rs"

[dependencies]
anyhow = "1"
isagen-asm = { path = "ROOT/tools/asm", features = ["elf"] }
isagen-derive.path = "ROOT/gen/derive"
isagen-hexagon.path = "ROOT/descriptions/hexagon"
isagen-riscv.path = "ROOT/descriptions/riscv"
isagen-runtime.path = "ROOT/runtime"
isagen-sass.path = "ROOT/descriptions/sass"
"#;

/// The examples pass their own tests, and the tutorial's programs print what it says.
pub fn check(_: &Options) -> Result<String> {
    let paths = ["docs/tutorial.md", "examples/emulator", "tests/examples"];
    let (folder, root) = (super::extract("programs", &paths)?, workspace::root());
    let tutorial = fs::read_to_string(folder.join("docs/tutorial.md"))?;
    write_files(&tutorial, &folder)?;
    let manifest = MANIFEST.replace("ROOT", &root.display().to_string());
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let mut assemble = command!(workspace::isagen()?, "asm", "--isa", "toy.isa", "sum.s");
    assemble.args(["-f", "bin", "-o", "sum.bin"]);
    assemble.current_dir(&folder).run()?;

    let mut tally = Tally::default();
    for example in ["emulator", "select"] {
        let test = cargo(&folder, "test", example).text().and_then(|report| {
            ensure!(!report.contains(" 0 passed"), "it has no test");
            Ok(())
        });
        tally.succeeds(example, test);
    }
    for program in ["toy", "dsp"] {
        let line = format!("$ cargo run --quiet --bin {program}\n");
        let (_, rest) = tutorial.split_once(&line).context(line)?;
        let expected = rest.split("```").next().unwrap_or_default();
        tally.equal(program, &*cargo(&folder, "run", program).text()?, expected);
    }
    tally.finish("programs")
}

/// Adds each of the tutorial's blocks that has a file name after its language to that file.
fn write_files(tutorial: &str, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("src/bin"))?;
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (heading, body) = block.split_once('\n').context("an empty block")?;
        if let Some((_, name)) = heading.split_once(' ') {
            let path = folder.join(name);
            fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + body)?;
        }
    }
    Ok(())
}

fn cargo(folder: &Path, verb: &str, program: &str) -> Command {
    let mut cargo = workspace::cargo();
    cargo.args([verb, "--quiet", "--bin", program]);
    cargo.current_dir(folder);
    cargo.env("CARGO_TARGET_DIR", Crate::target());
    cargo
}
