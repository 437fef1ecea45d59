//! A crate's stages run one way: each names only those before it.

use std::fs;
use std::path::{Path, PathBuf};

/// The source folder of each crate, and its stages in order.
const CRATES: &[(&str, &[&str])] = &[
    (
        "tools/asm/src",
        &[
            "limits", "error", "spelling", "cache", "target", "hex", "object", "build", "images",
            "layout", "buffer", "source", "listing",
        ],
    ),
    (
        "gen/src",
        &[
            "syntax", "model", "resolve", "check", "plan", "sample", "emit",
        ],
    ),
    (
        "runtime/src",
        &[
            "id",
            "inst",
            "cpu",
            "sink",
            "word",
            "tables",
            "error",
            "target",
            "isa",
            "codec",
            "text",
            "facts",
            "instruction",
            "packet",
            "select",
            "stream",
            "generated",
        ],
    ),
    (
        "tools/backend/src",
        &[
            "error",
            "lists",
            "ir",
            "builder",
            "llvm",
            "mir",
            "target",
            "legalize",
            "select",
            "allocate",
            "frame",
            "emit",
            "workspace",
            "pipeline",
            "compiler",
            "check",
            "explain",
            "image",
        ],
    ),
    (
        "tools/run/src",
        &[
            "arithmetic",
            "offsets",
            "float",
            "memory",
            "stop",
            "registers",
            "lower",
            "code",
            "emulator",
            "analysis",
            "view",
            "linux",
            "gdb",
        ],
    ),
    (
        "tools/prove/src",
        &[
            "term",
            "decide",
            "execute",
            "claim",
            "verdict",
            "prover",
            "report",
            "evaluator",
            "suggest",
        ],
    ),
    (
        "tools/gpu/src",
        &[
            "container",
            "vocabulary",
            "prepare",
            "legalize",
            "passes",
            "kernels",
        ],
    ),
];

/// The Rust files of the module at `path`, each with how many modules deep it lies in the crate.
fn files(path: &Path, depth: usize) -> Vec<(PathBuf, usize)> {
    let own = [path.with_extension("rs"), path.join("mod.rs")]
        .into_iter()
        .filter(|it| it.is_file());
    let inner = modules(path)
        .into_iter()
        .flat_map(|it| files(&path.join(it), depth + 1));
    own.map(|it| (it, depth)).chain(inner).collect()
}

fn modules(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path());
    let paths = paths.filter(|it| it.is_dir() || it.extension().is_some_and(|it| it == "rs"));
    let mut names =
        Vec::from_iter(paths.map(|it| it.file_stem().unwrap().to_str().unwrap().to_owned()));
    names.retain(|it| it != "mod" && it != "lib");
    names.sort();
    names.dedup();
    names
}

/// The names that follow `root` in `code`, also within the braces of a `use`.
fn named_after<'a>(root: &str, code: &'a str) -> Vec<&'a str> {
    let first_word = |text: &'a str| {
        text.trim_start()
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .next()
    };
    let names = code.split(root).skip(1).flat_map(|rest| {
        let (list, mut depth) = (
            rest.strip_prefix('{').and_then(|it| it.split(';').next()),
            0,
        );
        let items = list.unwrap_or(rest).split(move |sign| {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            list.is_some() && sign == ',' && depth == 0
        });
        items.filter_map(first_word).filter(|it| !it.is_empty())
    });
    names.collect()
}

#[test]
fn a_stage_uses_only_the_stages_before_it() {
    for &(source, stages) in CRATES {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .join(source);
        let mut sorted = stages.to_vec();
        sorted.sort_unstable();
        assert_eq!(
            modules(&folder),
            sorted,
            "{source} has other modules than its stages"
        );
        for (index, stage) in stages.iter().enumerate() {
            for (file, depth) in files(&folder.join(stage), 1) {
                let text = fs::read_to_string(&file).unwrap();
                let lines = text.lines().take_while(|it| *it != "#[cfg(test)]");
                // An exported macro has to name what it uses by its public path.
                let is_code =
                    |it: &&str| !it.trim_start().starts_with("//") && !it.contains("$crate::");
                let code = Vec::from_iter(lines.filter(is_code)).join("\n");
                // Generated code in strings has `super::` too.
                let above = named_after(&"super::".repeat(depth), &code)
                    .into_iter()
                    .filter(|it| stages.contains(it));
                for name in above.chain(named_after("crate::", &code)) {
                    assert!(
                        stages[..=index].contains(&name),
                        "{} uses `{name}`",
                        file.display()
                    );
                }
            }
        }
    }
}
