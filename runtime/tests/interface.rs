//! The documented interface stays small, and names no type that the documentation leaves out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MOST_TYPES: usize = 50;
const KINDS: [&str; 4] = ["struct", "enum", "trait", "type"];

/// The path and the text of each file below `folder`.
fn files(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let read = |path: PathBuf| match fs::read_to_string(&path) {
        Ok(text) => vec![(path, text)],
        Err(_) => files(&path),
    };
    paths.flat_map(read).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| !word.is_empty())
}

/// The parts of `text` that lie between `open` and the next `close`.
fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = text.split(open).skip(1);
    rests.filter_map(move |rest| Some(rest.split_once(close)?.0))
}

#[test]
fn at_most_fifty_types_are_shown_and_signatures_name_no_others() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-interface");
    _ = fs::remove_dir_all(&output);
    let mut rustdoc = Command::new("rustdoc");
    rustdoc.args(["--edition=2024", "--cfg=feature=\"alloc\"", "-Dwarnings"]);
    rustdoc.arg(source.join("lib.rs")).arg("-o").arg(&output);
    assert!(rustdoc.status().unwrap().success());

    let mut declared = BTreeSet::new();
    for (_, text) in files(&source) {
        for kind in KINDS {
            let heads = between(&text, "\npub ", "\n").filter_map(|it| it.strip_prefix(kind));
            declared.extend(heads.filter_map(|it| Some(words(it).next()?.to_owned())));
        }
    }
    let mut pages = files(&output.join("lib"));
    pages.retain(|(path, html)| {
        let name = path.file_name().unwrap().to_str().unwrap();
        KINDS.contains(&name.split('.').next().unwrap()) && !html.contains("Redirection")
    });
    let shown = Vec::from_iter(pages.iter().map(|(path, _)| path.file_name()));
    assert!((20..=MOST_TYPES).contains(&shown.len()), "{shown:?}");

    // rustdoc links each type that it shows, so a hidden one is a word outside any link.
    for (path, html) in &pages {
        let html = html.split("id=\"blanket-implementations\"").next().unwrap();
        let fields = between(html, "class=\"structfield section-header\">", "</span>");
        let headers = between(html, "class=\"code-header\">", "</h");
        for header in headers.chain(fields) {
            let unlinked = header.split("</a>").filter_map(|it| it.split("<a ").next());
            // The first word of a variant is its own name.
            let mut names = unlinked.flat_map(words).skip(1);
            let hidden = names.find(|name| declared.contains(*name));
            assert_eq!(hidden, None, "in {}: {header}", path.display());
        }
    }
}
