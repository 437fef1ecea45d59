//! The author's tools with the programs that they meet: a browser, Cargo and another assembler.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use isagen_harness::command;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{cargo, isagen, root, scratch, target};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[("against", against), ("new", new), ("site", site)];

/// The examples in docs/tools.md, in both of llvm-mc's output formats.
fn against(_: &Options) -> Result<String> {
    let (description, mut summary) = (root().join("descriptions/riscv/riscv.isa"), String::new());
    for format in ["-filetype=obj", "-show-encoding"] {
        let llvm = "llvm-mc-22 -triple=riscv64 -mattr=+m,+a,+f,+d";
        let other = format!("{llvm} {format}");
        let mut check = command!(isagen()?, "check", description, "--no-select");
        let output = check
            .args(["--cpu", "rv64g", "--against", &other])
            .args(["--against-disasm", &format!("{llvm} --disassemble")])
            .attempt(b"")?;
        summary = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        ensure!(output.status.success(), "{summary}");
    }
    Ok(summary)
}

fn new(options: &Options) -> Result<String> {
    let folder = scratch("new")?.join("my-cpu");
    command!(isagen()?, "new", folder, "--from", root()).run()?;
    command!(isagen()?, "check", folder.join("my_cpu.isa")).run()?;
    if options.quick {
        return Ok("a new description checks; the full mode also builds its crate".to_owned());
    }
    // The same versions and profile let it share this workspace's build of the generator.
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let mut test = cargo();
    test.current_dir(&folder).env("CARGO_TARGET_DIR", target());
    for profile in ["profile.dev", "profile.dev.build-override"] {
        for setting in ["opt-level=1", "debug=false"] {
            test.args(["--config", &format!("{profile}.{setting}")]);
        }
    }
    let output = test.args(["test", "--lib"]).text()?;
    ensure!(output.contains("ok. 1 passed"), "{output}");
    Ok("a new crate builds, and its test passes".to_owned())
}

/// Searches, each with the name that it finds first.
const SEARCHES: &[(&str, &str)] = &[
    ("a4_addp_c", "A4_addp_c"),
    ("r11:10 = sub(r7:6, r21:20, p3):carry", "A4_subp_c"),
    ("MCK_carry", "MCK_carry"),
    ("A2_add_IntRegs_IntRegs_IntRegs", "A2_add"),
];

fn site(_: &Options) -> Result<String> {
    let folder = scratch("site")?;
    command!(
        isagen()?,
        "doc",
        "--isa",
        "hexagon",
        "-o",
        folder.join("hexagon")
    )
    .run()?;
    let mut tally = Tally::default();
    for (query, first) in SEARCHES {
        let page = browse(
            &folder,
            &format!("hexagon/index.html?q={}", query.replace(' ', "+")),
        )?;
        let results = page.split("</section>").next().unwrap_or_default();
        let link = results
            .split_once("<li ")
            .and_then(|it| it.1.split_once("</a>"));
        tally.equal(
            query,
            link.and_then(|it| it.0.rsplit('>').next()),
            Some(first),
        );
    }

    let description = folder.join("markup.isa");
    fs::write(
        &description,
        "isa markup { word = 8 }\ninst A { syntax \"<img>\", rest = 0 }",
    )?;
    command!(
        isagen()?,
        "doc",
        "--isa",
        description,
        "-o",
        folder.join("markup")
    )
    .run()?;
    let page = browse(&folder, "markup/index.html?q=%3Cimg%3E")?;
    let is_text = page.contains(">1 found<") && !page.contains("<img");
    tally.case(is_text, || format!("markup in a result: {page}"));
    tally.finish("searches in Chromium")
}

/// The document at `page` in `folder`, once its script has run.
fn browse(folder: &Path, page: &str) -> Result<String> {
    let profile = format!("--user-data-dir={}", folder.join("profile").display());
    // Chromium's sandbox does not start as root, which is how containers run it.
    let mut chromium = command!("chromium", "--headless", profile);
    chromium.args((fs::metadata(folder)?.uid() == 0).then_some("--no-sandbox"));
    chromium.args(["--disable-background-networking", "--dump-dom"]);
    chromium
        .arg(format!("file://{}/{page}", folder.display()))
        .text()
}
