//! Makes a module of each Rust block in the README and the docs.
//!
//! A block with a `main` is run, unless it is a program that writes files, such as `build.rs`. A
//! block of statements is run as the body of one, and a block of items is only compiled.

#[path = "../harness/src/markdown.rs"]
mod markdown;

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use isagen_gen::{Description, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let mut pages = vec![PathBuf::from("../../README.md")];
    for entry in fs::read_dir("../../docs")? {
        pages.push(entry?.path());
    }
    // The tutorial's blocks make up a crate, which a test of the command builds.
    pages.retain(|it| it.extension().is_some_and(|it| it == "md") && !it.ends_with("tutorial.md"));
    pages.sort();
    let mut rust = String::new();
    for page in pages {
        add_page(&page, &out, &mut rust)?;
    }
    println!("cargo::rerun-if-changed=../../README.md\ncargo::rerun-if-changed=../../docs");
    Ok(fs::write(out.join("examples.rs"), rust)?)
}

/// Adds the modules of `page` to `rust`. A description that the page names becomes a Rust file in
/// `out`, as the page's `build.rs` would have it.
fn add_page(page: &Path, out: &Path, rust: &mut String) -> Result<(), Box<dyn Error>> {
    let (text, stem) = (
        fs::read_to_string(page)?,
        page.file_stem().unwrap_or_default(),
    );
    let name = stem.to_string_lossy().to_lowercase().replace('-', "_");
    for block in markdown::blocks(text.lines()) {
        let (code, line) = (&block.text, block.line);
        if let Some(stem) = block.file.and_then(|file| file.strip_suffix(".isa")) {
            let description = Description::parse(stem, code, &Options::default())?;
            fs::write(
                out.join(format!("{stem}.rs")),
                description.to_rust_file().to_string(),
            )?;
        } else if block.language.starts_with("rust") {
            let has_main = code.contains("fn main(");
            let main = "fn main() -> Result<(), Box<dyn std::error::Error>>";
            let is_body = !has_main && code.lines().any(|it| it.starts_with("let "));
            let code = match is_body {
                true => &format!("{main} {{\n{code}Ok(())\n}}\n"),
                false => code,
            };
            let test = match (has_main || is_body, block.file) {
                (true, None | Some("src/main.rs")) => {
                    "#[test]\nfn runs() -> impl std::process::Termination { main() }\n"
                }
                _ => "",
            };
            writeln!(rust, "mod {name}_line_{line} {{\n{code}{test}}}")?;
        }
    }
    Ok(())
}
