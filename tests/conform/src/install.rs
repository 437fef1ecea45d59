//! isagen as a stranger gets it: from packages or from a git URL, outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::workspace::{self, root};
use isagen_harness::{cache, command};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[("packages", packages), ("git", git)];

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PUBLISHED: [&str; 12] = [
    "isagen-asm",
    "isagen-backend",
    "isagen-cli",
    "isagen-derive",
    "isagen-gen",
    "isagen-gpu",
    "isagen-hexagon",
    "isagen-prove",
    "isagen-riscv",
    "isagen-run",
    "isagen-runtime",
    "isagen-sass",
];

/// Where the crates come from.
struct Origin {
    /// The folder for this check's files.
    folder: PathBuf,
    /// What a manifest says of each dependency.
    dependency: String,
    /// What `cargo install` is given.
    install: Vec<String>,
}

/// The packages, unpacked side by side as Cargo keeps those of a registry.
fn packages(_: &Options) -> Result<String> {
    let folder = fresh("packages")?;
    let mut package = workspace::cargo();
    package.args(["package", "--no-verify", "--allow-dirty", "--target-dir"]);
    package.arg(folder.join("made"));
    package
        .args(PUBLISHED.map(|name| format!("-p{name}")))
        .run()?;

    let mut patches = String::from("[patch.crates-io]\n");
    for name in PUBLISHED {
        let archive = folder.join(format!("made/package/{name}-{VERSION}.crate"));
        // With the archive's own dates, Cargo would not see that a file has changed.
        command!("tar", "-xmzf", archive, "-C", folder).run()?;
        let unpacked = folder.join(format!("{name}-{VERSION}"));
        for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
            let is_whole = fs::read(unpacked.join(file)).ok() == Some(fs::read(root().join(file))?);
            ensure!(is_whole, "the package {name} lacks {file}");
        }
        if name != "isagen-cli" {
            patches += &format!("{name}.path = {unpacked:?}\n");
        }
    }
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), patches)?;

    let origin = Origin {
        dependency: format!("version = {VERSION:?}"),
        install: vec![format!("--path=isagen-cli-{VERSION}")],
        folder,
    };
    origin.serves_a_stranger(&["isagen-riscv"])?;
    let mut no_std = cargo(&origin.folder.join(format!("isagen-runtime-{VERSION}")))?;
    no_std.args(["build", "--no-default-features"]).run()?;
    Ok("the command installs, and new crates build with the derive and each target".into())
}

/// A repository that holds the working tree, so that changes are checked before they are committed.
fn git(_: &Options) -> Result<String> {
    let folder = fresh("git")?;
    let repository = folder.join("isagen.git");
    command!("git", "init", "--bare", "--initial-branch=main", repository).run()?;
    for action in [
        &["add", "--all"][..],
        &["commit", "--no-verify", "--no-gpg-sign", "-mTree"],
    ] {
        let mut git = command!("git", "--git-dir", repository, "--work-tree", root());
        // One tree always gives one commit, which Cargo then builds only once.
        for role in ["AUTHOR", "COMMITTER"] {
            for (key, value) in [("NAME", "xtask"), ("EMAIL", ""), ("DATE", "@0 +0000")] {
                git.env(format!("GIT_{role}_{key}"), value);
            }
        }
        git.current_dir(root()).args(action).run()?;
    }
    let url = format!("file://{}", repository.display());
    let origin = Origin {
        dependency: format!("git = {url:?}"),
        install: vec![format!("--git={url}"), "isagen-cli".into()],
        folder,
    };
    origin.serves_a_stranger(&[])?;
    Ok("the command installs, and new crates build with the derive and each target".into())
}

/// The folder of these checks. It lies outside the checkout, or Cargo would see the workspace.
fn home() -> Result<PathBuf> {
    Ok(std::path::absolute(cache::root()?)?
        .join("install")
        .join(cache::digest(root())))
}

fn fresh(name: &str) -> Result<PathBuf> {
    let folder = home()?.join(name);
    workspace::empty_folder(&folder)?;
    Ok(folder)
}

/// Cargo in `folder`. All builds share one folder and one profile, the cheapest.
fn cargo(folder: &Path) -> Result<Command> {
    let mut cargo = workspace::cargo();
    cargo
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", home()?.join("target"));
    for profile in ["DEV", "DEV_BUILD_OVERRIDE"] {
        cargo.env(format!("CARGO_PROFILE_{profile}_OPT_LEVEL"), "0");
        cargo.env(format!("CARGO_PROFILE_{profile}_DEBUG"), "false");
    }
    cargo.env("CARGO_INCREMENTAL", "0");
    Ok(cargo)
}

/// A line for each target, and its bytes. The last needs `examples/extension.isa`.
const LINES: [(&str, &str, &str, &str); 4] = [
    (
        "hexagon",
        "hexagonv68",
        "r1:0 = add(r3:2,r5:4,p1):carry",
        "20c4c2c2",
    ),
    ("riscv", "rv64g", "add a0, a1, a2", "3385c500"),
    ("sass", "sm_90", "NOP", "1879000000000000"),
    ("extension.isa", "dsp", "mac a0, a1, a2", "0b85c500"),
];

impl Origin {
    /// Installs the command, and builds a new crate and a program on each target. `include_needs`
    /// are the crates that `include <riscv>` takes beside the derive.
    fn serves_a_stranger(&self, include_needs: &[&str]) -> Result<()> {
        let extension = root().join("examples/extension.isa");
        fs::copy(&extension, self.folder.join("extension.isa"))?;
        let mut install = cargo(&self.folder)?;
        install.args(["install", "--debug", "--root=installed"]);
        install.args(&self.install).run()?;
        let isagen = || {
            let mut isagen = command!(self.folder.join("installed/bin/isagen"));
            isagen.current_dir(&self.folder);
            isagen
        };
        for (isa, cpu, line, bytes) in LINES {
            let mut asm = isagen();
            let hex = asm
                .args(["asm", "--isa", isa, "--cpu", cpu, "-"])
                .pipe(line.as_bytes())?;
            ensure!(
                hex.starts_with(bytes.as_bytes()),
                "`{line}` gave {}",
                hex.escape_ascii()
            );
        }

        isagen().args(["new", "my-cpu"]).run()?;
        let tested = cargo(&self.folder.join("my-cpu"))?
            .args(["test", "--lib"])
            .text()?;
        ensure!(tested.contains("ok. 1 passed"), "{tested}");

        let [hexagon, riscv, sass, extended] = LINES;
        let derive = "#[derive(isagen_derive::InstrTable)]\n\
                      #[isa(path = \"../extension.isa\")]\nstruct Extended;\n";
        let crates = [&["isagen-derive"], include_needs].concat();
        self.builds("extended", &crates, &program(derive, "Extended", extended))?;
        for (target, line) in [("Hexagon", hexagon), ("Riscv", riscv), ("Sass", sass)] {
            let import = format!("use isagen_{}::{target};\n", line.0);
            let package = format!("isagen-{}", line.0);
            self.builds(
                &format!("with-{}", line.0),
                &[&package],
                &program(&import, target, line),
            )?;
        }

        Ok(())
    }

    /// Builds and runs `main`, in a crate that depends on the runtime and `crates`.
    fn builds(&self, name: &str, crates: &[&str], main: &str) -> Result<()> {
        let folder = self.folder.join(name);
        let mut manifest =
            format!("[package]\nname = {name:?}\nedition = \"2021\"\n[dependencies]\n");
        for package in crates.iter().chain(&["isagen-runtime"]) {
            manifest += &format!("{package}.{}\n", self.dependency);
        }
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), main)?;
        cargo(&folder)?.arg("run").run()
    }
}

/// A program that fails unless `target` turns `line` into `bytes`, and those into `line` again.
fn program(items: &str, target: &str, (_, cpu, line, bytes): (&str, &str, &str, &str)) -> String {
    format!(
        r#"{items}
        fn main() {{
            let isa = {target}::cpu({cpu:?}).unwrap();
            let word = isa.encode_alone(&isa.parse({line:?}).unwrap(), 0).unwrap();
            let hex: String = word.iter().map(|byte| format!("{{byte:02x}}")).collect();
            assert!(hex.starts_with({bytes:?}), "{{hex}}");
            let text = isa.decode_all(&word, 0).next().unwrap().unwrap().to_string();
            assert_eq!(text.trim_end_matches([' ', ';']), {line:?});
        }}"#
    )
}
