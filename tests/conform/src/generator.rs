//! Checks of the generator that need Cargo: what a downstream crate sees.

use std::fs;

use anyhow::{Result, ensure};
use isagen_harness::downstream::{self, Crate, DERIVE, RUNTIME};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[
    ("written-rust", written_rust),
    ("rebuild", rebuild),
    ("no-std", no_std),
];

/// Decodes random words and words near each form's own, prints them, and assembles the text again.
const EXERCISE: &str = r#"
use isagen_runtime::{Context, Isa, Style, Target};

fn exercise<T: Target<Opcode: std::fmt::Debug>>(isa: Isa<T>) {
    let mut state = 1u128;
    for low in isa.target().encode_tables().low.iter().cycle().take(20_000) {
        state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        let bits = u128::from(u64::from_le_bytes(*low)) | state >> 64 & state >> 96 & !0xfff;
        let Some(decoded) = isa.decode_word(&bits.to_le_bytes(), &Context::at(64)) else {
            continue;
        };
        let (inst, mut source) = (isa.bind(decoded), Vec::new());
        inst.print(Style::Source, &mut source);
        let again = isa.parse(str::from_utf8(&source).unwrap()).map(|it| isa.encode_alone(&it, 64));
        println!("{:?} {inst} {:?} {again:?}", inst.opcode(), inst.flow());
    }
}

fn main() {
    exercise(Aarch64::cpu("").unwrap());
    exercise(Hexagon::cpu("").unwrap());
    exercise(Riscv::cpu("").unwrap());
    exercise(Sass::cpu("").unwrap());
}
"#;

/// What `isagen gen` writes compiles against the runtime alone, and behaves as the derive's output.
fn written_rust(options: &Options) -> Result<String> {
    let targets = [
        ("Aarch64", "aarch64"),
        ("Hexagon", "hexagon"),
        ("Riscv", "riscv"),
        ("Sass", "sass"),
    ];
    let includes = targets
        .map(|(_, name)| format!("include!(\"{name}.rs\");\n"))
        .concat();
    let written = Crate::new("written", &[RUNTIME], &(includes + EXERCISE))?;
    for (_, name) in targets {
        let rust = written.folder.join(format!("src/{name}.rs"));
        let mut isagen = command!(
            workspace::isagen()?,
            "gen",
            downstream::description(name),
            "-o",
            rust
        );
        isagen.args((!options.quick).then_some("--select"));
        isagen
            .args((!options.quick || name == "riscv").then_some("--compiled"))
            .run()?;
    }
    let derives = targets
        .map(|(item, name)| {
            downstream::derive(item, name, if options.quick { "" } else { "select" })
        })
        .concat();
    let derived = Crate::new("derived", &[RUNTIME, DERIVE], &(derives + EXERCISE))?;
    let (written, derived, mut tally) = (written.output()?, derived.output()?, Tally::default());
    ensure!(
        written.lines().count() == derived.lines().count(),
        "they decode different words"
    );
    for (number, (ours, theirs)) in written.lines().zip(derived.lines()).enumerate() {
        tally.equal(number, ours, theirs);
    }
    tally.finish("instructions")
}

/// Editing an included file rebuilds, also after a build that failed.
fn rebuild(_: &Options) -> Result<String> {
    let main = "#[derive(isagen_derive::InstrTable)]\n#[isa(path = \"toy.isa\")]\nstruct Toy;\n\
                fn main() { print!(\"{:?}\", toy::Opcode::ALL) }";
    let toy = Crate::new("rebuilt", &[RUNTIME, DERIVE], main)?;
    fs::write(
        toy.folder.join("toy.isa"),
        "isa toy { word = 8 }\ninclude \"more.isa\"\n",
    )?;
    let mut tally = Tally::default();
    for (text, expected) in [
        ("inst ONE { syntax \"one\", rest = 0 }", Some("[One]")),
        ("inst TWO { syntax \"two\" }", None),
        ("inst TWO { syntax \"two\", rest = 0 }", Some("[Two]")),
    ] {
        fs::write(toy.folder.join("more.isa"), text)?;
        tally.equal(text, toy.output().ok().as_deref(), expected);
    }
    tally.finish("builds")
}

/// The runtime builds without `alloc`.
fn no_std(_: &Options) -> Result<String> {
    let mut cargo = workspace::cargo();
    cargo.args([
        "check",
        "-q",
        "-p",
        "isagen-runtime",
        "--no-default-features",
    ]);
    cargo.env("CARGO_TARGET_DIR", Crate::target()).run()?;
    Ok("the runtime builds with no features".to_owned())
}
