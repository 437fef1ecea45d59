//! Makes the packages of a release, from a copy of the working tree that differs in two ways. Each
//! target crate holds its generated Rust in place of the derive, and the generator embeds the
//! shipped descriptions.

mod variants;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::process::Run;
use crate::{command, workspace};
use variants::{MAX_FEATURES, Merger};

/// The version of every crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A crate that has been packaged.
pub struct Package {
    /// The crate's name.
    pub name: String,
    /// The `.crate` file.
    pub archive: PathBuf,
}

impl Package {
    /// Unpacks the archive into `parent` as Cargo would, and gives the crate's folder.
    pub fn unpack(&self, parent: &Path) -> Result<PathBuf> {
        // With the archive's own dates, Cargo would not see that a file has changed.
        command!("tar", "-xmzf", self.archive, "-C", parent).run()?;
        Ok(parent.join(format!("{}-{VERSION}", self.name)))
    }
}

/// Empties `folder`, and packages there every crate that is published. `folder/tree` is left as the
/// workspace to publish from.
pub fn package(folder: &Path) -> Result<Vec<Package>> {
    workspace::empty_folder(folder)?;
    let tree = folder.join("tree");
    let files = copy_working_tree(&tree)?;
    let mut shipped = String::new();
    for target in workspace::files(&tree.join("descriptions"), "")? {
        let name = workspace::stem(&target);
        let sources = sources_of(&name, &files);
        shipped += &embed(&tree, &name, &sources)?;
        generate(&target, &name, &sources).with_context(|| format!("packaging `{name}`"))?;
    }
    let finder = format!(
        "//! The descriptions that isagen ships. `cargo xtask package` wrote this file.\n\n\
         use super::source::Shipped;\n\n\
         /// The files of the shipped description with this name.\n\
         pub fn find(name: &str) -> Option<Shipped> {{\n    \
             Some(Shipped::Embedded(match name {{\n{shipped}        _ => return None,\n    }}))\n}}\n"
    );
    fs::write(tree.join("gen/src/syntax/shipped.rs"), finder)?;

    let names = published(&tree, &files)?;
    let mut cargo = workspace::cargo();
    cargo.args(["package", "--no-verify", "--allow-dirty", "--target-dir"]);
    cargo.arg(folder).current_dir(&tree);
    cargo
        .args(names.iter().map(|name| format!("-p{name}")))
        .run()?;
    let package = |name| Package {
        archive: folder.join(format!("package/{name}-{VERSION}.crate")),
        name,
    };
    Ok(names.into_iter().map(package).collect())
}

/// Copies the files that git does not ignore to `tree`, and gives their relative paths.
fn copy_working_tree(tree: &Path) -> Result<Vec<String>> {
    let mut git = command!(
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard"
    );
    let listed = git.current_dir(workspace::root()).text()?;
    let exists = |file: &&str| workspace::root().join(file).is_file();
    let files = Vec::from_iter(listed.split('\0').filter(exists).map(String::from));
    for file in &files {
        copy(&workspace::root().join(file), &tree.join(file))?;
    }
    Ok(files)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has no folder")?)?;
    fs::copy(from, to).with_context(|| from.display().to_string())?;
    Ok(())
}

/// The names of the crates among `files` that do not say `publish = false`.
fn published(tree: &Path, files: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in files.iter().filter(|file| file.ends_with("/Cargo.toml")) {
        let manifest = fs::read_to_string(tree.join(file))?;
        if !manifest.lines().any(|line| line == "publish = false") {
            let name = between(&manifest, "\nname = \"", "\"");
            names.push(name.with_context(|| format!("{file} has no name"))?.into());
        }
    }
    Ok(names)
}

/// The text after the first `start` in `text`, up to the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The files of the description `name`, relative to its folder and with the main one first.
fn sources_of<'a>(name: &str, files: &'a [String]) -> Vec<&'a str> {
    let folder = format!("descriptions/{name}/");
    let own = files.iter().filter_map(|file| file.strip_prefix(&folder));
    let mut sources = Vec::from_iter(own.filter(|file| file.ends_with(".isa")));
    sources.sort_by_key(|&file| (file != format!("{name}.isa"), file));
    sources
}

/// A slice of the names and texts of `sources`, which lie in `folder` as seen from the Rust file.
fn table(folder: &str, sources: &[&str]) -> String {
    let row = |file: &&str| {
        format!(
            "({file:?}, include_str!({:?})), ",
            format!("{folder}/{file}")
        )
    };
    format!("&[{}]", String::from_iter(sources.iter().map(row)))
}

/// Copies a description into the generator's crate, and gives the `match` arm that embeds it.
fn embed(tree: &Path, name: &str, sources: &[&str]) -> Result<String> {
    for file in sources {
        let [from, to] = ["descriptions", "gen/shipped"].map(|it| tree.join(it).join(name));
        copy(&from.join(file), &to.join(file))?;
    }
    let table = table(&format!("../../shipped/{name}"), sources);
    Ok(format!("        {name:?} => {table},\n"))
}

/// What the attributes of a target crate ask of the derive.
#[derive(Debug, Default, PartialEq)]
struct Derive<'a> {
    /// The options that always hold, such as `select`.
    options: Vec<&'a str>,
    /// Each feature that adds options, and those options.
    features: Vec<(&'a str, Vec<&'a str>)>,
    /// The name of the struct.
    item: &'a str,
    /// The crate's root without the derive and its attributes.
    rest: String,
}

impl<'a> Derive<'a> {
    fn read(root: &'a str) -> Result<Self> {
        let (mut derive, mut is_next) = (Self::default(), false);
        let options = |line| {
            let listed = between(line, "isa(", ")").unwrap_or_default().split(", ");
            Vec::from_iter(listed.filter(|it| !it.starts_with("path = ")))
        };
        for line in root.lines() {
            let feature = between(line, "#[cfg_attr(feature = \"", "\", isa(");
            if line.starts_with("#[isa(") {
                derive.options.extend(options(line));
            } else if let Some(feature) = feature {
                derive.features.push((feature, options(line)));
            } else if line.starts_with("#[derive(") && line.contains("InstrTable") {
                let traits = between(line, "(", ")").unwrap_or_default().split(", ");
                let others = Vec::from_iter(traits.filter(|it| !it.ends_with("InstrTable")));
                if !others.is_empty() {
                    writeln!(derive.rest, "#[derive({})]", others.join(", "))?;
                }
                is_next = true;
            } else if is_next && line.contains("isa(") {
                bail!("expected `#[isa(...)]` or `#[cfg_attr(feature = ..., isa(...))]`: {line}");
            } else {
                if let Some(item) = between(line, "pub struct ", ";").filter(|_| is_next) {
                    (derive.item, is_next) = (item, false);
                }
                writeln!(derive.rest, "{line}")?;
            }
        }
        ensure!(
            !derive.item.is_empty(),
            "no `pub struct` derives `InstrTable`"
        );
        Ok(derive)
    }
}

/// The module that `isagen gen` writes for the description at `path`, with the features of `derive`
/// whose bits are set in `variant`.
fn module(path: &Path, derive: &Derive, variant: usize) -> Result<String> {
    let features = derive.features.iter().enumerate();
    let chosen = features.filter(|(bit, _)| variant >> bit & 1 == 1);
    let options = derive.options.iter().chain(chosen.flat_map(|it| &it.1.1));
    // From its own folder, so that no path of this machine gets into the tables.
    let mut isagen = command!(
        workspace::isagen()?,
        "gen",
        path.file_name().unwrap_or_default()
    );
    isagen.args(options.map(|option| format!("--{option}")));
    let rust = isagen.current_dir(path.with_file_name("")).text()?;
    // The crate declares the struct itself, with its own documentation.
    let module = rust.split_once(&format!("pub struct {};\n", derive.item));
    let (_, module) = module.context("the struct is not named after the description")?;
    Ok(module.into())
}

/// Replaces the derive in the crate at `folder` by its Rust, for each set of the crate's features.
fn generate(folder: &Path, name: &str, sources: &[&str]) -> Result<()> {
    let root = fs::read_to_string(folder.join("src/lib.rs"))?;
    let derive = Derive::read(&root)?;
    let features = Vec::from_iter(derive.features.iter().map(|it| it.0));
    ensure!(
        features.len() <= MAX_FEATURES,
        "more than {MAX_FEATURES} features change the Rust"
    );
    let path = folder.join(format!("{name}.isa"));
    let modules = (0..1 << features.len()).map(|variant| module(&path, &derive, variant));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    let (features, files) = (&features, Vec::new());
    let mut merger = Merger { features, files };
    let merged = merger.merge(&Vec::from_iter(modules.iter().map(String::as_str)), 0);
    let generated = folder.join("src/generated");
    fs::create_dir(&generated)?;
    fs::write(generated.join("target.rs"), merged)?;
    for (index, text) in merger.files.iter().enumerate() {
        fs::write(generated.join(format!("{index}.rs")), text)?;
    }
    let (item, mut root) = (derive.item, derive.rest);
    root += "\ninclude!(\"generated/target.rs\");\n";
    writeln!(
        root,
        "\nimpl {item} {{\n    \
             /// The description's files, as relative paths and their text.\n    \
             pub const SOURCES: &'static [(&'static str, &'static str)] = {};\n}}",
        table("..", sources)
    )?;
    fs::write(folder.join("src/lib.rs"), root)?;
    let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
    let kept = manifest
        .lines()
        .filter(|it| !it.starts_with("isagen-derive"));
    let manifest = String::from_iter(kept.flat_map(|line| [line, "\n"]));
    Ok(fs::write(folder.join("Cargo.toml"), manifest)?)
}

#[cfg(test)]
mod tests {
    use super::Derive;

    #[test]
    fn each_feature_of_a_target_crate_keeps_its_options() {
        let root = "/// A toy.\n#[derive(Clone, isagen_derive::InstrTable)]\n\
                    #[isa(path = \"toy.isa\", select)]\n\
                    #[cfg_attr(feature = \"run\", isa(run))]\n\
                    #[cfg_attr(feature = \"fast\", isa(a, b))]\npub struct Toy;\n";
        let expected = Derive {
            options: vec!["select"],
            features: vec![("run", vec!["run"]), ("fast", vec!["a", "b"])],
            item: "Toy",
            rest: "/// A toy.\n#[derive(Clone)]\npub struct Toy;\n".into(),
        };
        assert_eq!(Derive::read(root).unwrap(), expected);
        let other = root.replace("feature = \"fast\"", "unix");
        assert!(Derive::read(&other).is_err());
    }
}
