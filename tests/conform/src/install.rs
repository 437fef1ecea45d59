//! isagen as a stranger gets it: from packages or from a git URL, outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::release::{self, VERSION};
use isagen_harness::workspace::{self, root};
use isagen_harness::{cache, command, markdown};

use crate::Options;

pub const CHECKS: &[crate::Check] = &[("packages", packages), ("git", git)];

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
    let (mut patches, mut libraries) = (String::from("[patch.crates-io]\n"), Vec::new());
    for package in release::package(&folder.join("made"))? {
        let (name, unpacked) = (&package.name, package.unpack(&folder)?);
        for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
            let is_whole = fs::read(unpacked.join(file)).ok() == Some(fs::read(root().join(file))?);
            ensure!(is_whole, "the package {name} lacks {file}");
        }
        if name != "isagen-cli" {
            patches += &format!("{name}.path = {unpacked:?}\n");
            libraries.push((package.name, unpacked));
        }
    }
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), patches)?;

    let origin = Origin {
        dependency: format!("version = {VERSION:?}"),
        install: vec![format!("--path=isagen-cli-{VERSION}")],
        folder,
    };
    origin.serves_a_stranger()?;
    for (name, unpacked) in &libraries {
        let built = origin.builds_first_page(name, unpacked);
        built.with_context(|| format!("the first page of {name}"))?;
    }
    for (target, ..) in &LINES[..3] {
        let mut tree = cargo(&origin.folder.join(format!("with-{target}")))?;
        let tree = tree
            .args(["tree", "--prefix=none", "--format={lib}"])
            .text()?;
        let mut crates = tree.lines().skip(1).map(|it| it.trim_end_matches(" (*)"));
        let own = format!("isagen_{target}");
        let is_lean = crates.all(|it| it == own || it == "isagen_runtime");
        origin.builds_with_each_feature(&format!("isagen-{target}"))?;
        ensure!(
            is_lean,
            "isagen-{target} needs more than the runtime:\n{tree}"
        );
    }
    let mut no_std = cargo(&origin.folder.join(format!("isagen-runtime-{VERSION}")))?;
    no_std.args(["build", "--no-default-features"]).run()?;
    Ok("the command installs, each first page runs, and the targets need only the runtime".into())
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
    origin.serves_a_stranger()?;
    Ok(
        "the command installs, and new crates build with the derive, the generator and each target"
            .into(),
    )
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
const LINES: [(&str, &str, &str, &str); 5] = [
    ("aarch64", "generic", "add x0, x1, x2", "2000028b"),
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
    /// Installs the command, and builds a new crate and a program on each target.
    fn serves_a_stranger(&self) -> Result<()> {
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

        let [aarch64, hexagon, riscv, sass, extended] = LINES;
        let derive = "#[derive(isagen_derive::InstrTable)]\n\
                      #[isa(path = \"../extension.isa\")]\nstruct Extended;\n";
        self.builds(
            "extended",
            &["isagen-derive"],
            &program(derive, "Extended", extended),
        )?;
        for (target, line) in [
            ("Aarch64", aarch64),
            ("Hexagon", hexagon),
            ("Riscv", riscv),
            ("Sass", sass),
        ] {
            let import = format!("use isagen_{}::{target};\n", line.0);
            let package = format!("isagen-{}", line.0);
            self.builds(
                &format!("with-{}", line.0),
                &[&package],
                &program(&import, target, line),
            )?;
        }
        self.follows_the_docs()
    }

    /// Builds the crate of docs/depending.md, whose Rust comes from `build.rs`, and runs its xtask.
    fn follows_the_docs(&self) -> Result<()> {
        let page = fs::read_to_string(root().join("docs/depending.md"))?;
        let folder = self.folder.join("depending");
        for block in markdown::blocks(page.lines()) {
            if let Some(file) = block.file {
                let dependency = format!("{{ {} }}", self.dependency);
                write(
                    &folder.join(file),
                    &block.text.replace("\"0.1\"", &dependency),
                )?;
            }
        }
        cargo(&folder)?.arg("run").run()?;
        cargo(&folder)?.arg("xtask").run()?;
        // As the page says, the file that the xtask wrote takes the place of the build script's.
        fs::remove_file(folder.join("build.rs"))?;
        let main = fs::read_to_string(folder.join("src/main.rs"))?;
        let built = "concat!(env!(\"OUT_DIR\"), \"/dsp.rs\")";
        write(
            &folder.join("src/main.rs"),
            &main.replace(built, "\"dsp.rs\""),
        )?;
        cargo(&folder)?.arg("run").run()
    }

    /// Checks the unpacked `package` with each of its features alone, and with all.
    fn builds_with_each_feature(&self, package: &str) -> Result<()> {
        let unpacked = self.folder.join(format!("{package}-{VERSION}"));
        let manifest = fs::read_to_string(unpacked.join("Cargo.toml"))?;
        let table = manifest
            .lines()
            .skip_while(|line| *line != "[features]")
            .skip(1);
        let table = table.take_while(|line| !line.starts_with('['));
        let features = Vec::from_iter(table.filter_map(|line| Some(line.split_once(" = ")?.0)));
        ensure!(!features.is_empty(), "found no features of {package}");
        let folder = self.folder.join(format!("features-{package}"));
        let dependency = format!("[dependencies]\n{package}.{}\n", self.dependency);
        write(
            &folder.join("Cargo.toml"),
            &(self::manifest("features") + &dependency),
        )?;
        write(&folder.join("src/lib.rs"), "")?;
        let features = Vec::from_iter(features.iter().map(|it| format!("{package}/{it}")));
        for chosen in features.iter().chain([&features.join(",")]) {
            cargo(&folder)?
                .args(["check", "--features", chosen])
                .run()?;
        }
        Ok(())
    }

    /// Runs the program on the first page of the crate at `unpacked`, with that page's dependencies.
    fn builds_first_page(&self, name: &str, unpacked: &Path) -> Result<()> {
        let library = fs::read_to_string(unpacked.join("src/lib.rs"))?;
        let page = library.lines().map_while(|line| line.strip_prefix("//!"));
        let (name, folder) = (format!("page-{name}"), &self.folder);
        let (folder, mut files) = (folder.join(&name), Vec::new());
        for block in markdown::blocks(page) {
            files.push(match (block.language, block.file) {
                (_, Some(file)) => (file, block.text),
                ("toml", _) => ("Cargo.toml", manifest(&name) + &block.text),
                ("" | "rust", _) => ("src/main.rs", block.text),
                _ => continue,
            });
        }
        for needed in ["Cargo.toml", "src/main.rs"] {
            let count = files.iter().filter(|file| file.0 == needed).count();
            ensure!(count == 1, "it has {count} blocks for {needed}");
        }
        (files.iter()).try_for_each(|(file, text)| write(&folder.join(file), text))?;
        cargo(&folder)?.arg("run").run()
    }

    /// Builds and runs `main`, in a crate that depends on the runtime and `crates`.
    fn builds(&self, name: &str, crates: &[&str], main: &str) -> Result<()> {
        let folder = self.folder.join(name);
        let mut manifest = manifest(name) + "[dependencies]\n";
        for package in crates.iter().chain(&["isagen-runtime"]) {
            manifest += &format!("{package}.{}\n", self.dependency);
        }
        write(&folder.join("Cargo.toml"), &manifest)?;
        write(&folder.join("src/main.rs"), main)?;
        cargo(&folder)?.arg("run").run()
    }
}

/// The start of the manifest of the crate `name`.
fn manifest(name: &str) -> String {
    format!("[package]\nname = {name:?}\nedition = \"2021\"\n")
}

/// Writes a file, and makes its folder if there is none.
fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file has no folder")?)?;
    Ok(fs::write(path, text)?)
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
