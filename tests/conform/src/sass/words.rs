//! Raw words: the listing against nvdisasm's, and source text back to the same bits.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{cache, command, packages, workspace};

use super::probe::nvdisasm::{Answer, Nvdisasm};
use super::{CPUS, corpus, snippets};
use crate::Options;

/// The stall, the barriers and the wait mask, which nvdisasm does not show.
const UNSHOWN: u128 = 0x1ffef << 105;

/// Words that are checked in one run, to bound the memory for their text.
const BATCH: usize = 1 << 20;

/// Every word of the libraries and of the snippets. `$ISAGEN_SASS_LIBRARIES` may list other
/// libraries.
pub fn libraries(options: &Options) -> Result<String> {
    let mut libraries = vec![packages::nvjpeg()?];
    if options.large {
        let folder = packages::cublas()?;
        libraries.extend(["libcublas.so.13", "libcublasLt.so.13"].map(|name| folder.join(name)));
    }
    if let Some(paths) = std::env::var_os("ISAGEN_SASS_LIBRARIES") {
        libraries = std::env::split_paths(&paths).collect();
    }
    let folder = workspace::scratch("sass-words")?;
    let (mut texts, mut bits) = (Tally::default(), Tally::default());
    for cpu in CPUS {
        let mut cubins = vec![snippets::cubin(cpu)?];
        for library in &libraries {
            cubins.extend(corpus::cubins(library, cpu)?);
        }
        let words: Vec<u128> = corpus::words(&corpus::code(&cubins)?).collect();
        let mut seen = HashSet::new();
        let mut distinct = words.clone();
        distinct.retain(|word| seen.insert(word & !UNSHOWN));
        for batch in distinct.chunks(BATCH) {
            compare_text(cpu, batch, &folder, &mut texts)?;
        }
        for batch in words.chunks(BATCH) {
            compare_bits(cpu, batch, &folder, &mut bits)?;
        }
    }
    both(
        texts.finish("distinct words' texts"),
        bits.finish("words' bits"),
    )
}

/// Random operands and modifiers of every form.
pub fn forms(options: &Options) -> Result<String> {
    let folder = workspace::scratch("sass-forms")?;
    let (mut texts, mut bits) = (Tally::default(), Tally::default());
    for cpu in CPUS {
        let words = super::forms::random_words(cpu, options.count(8, 100))?;
        compare_text(cpu, &words, &folder, &mut texts)?;
        compare_bits(cpu, &words, &folder, &mut bits)?;
    }
    both(texts.finish("texts"), bits.finish("words' bits"))
}

/// Both summaries, or all that went wrong.
fn both(first: Result<String>, second: Result<String>) -> Result<String> {
    let passed = first.is_ok() && second.is_ok();
    let [first, second] = [first, second].map(|it| it.unwrap_or_else(|error| format!("{error}\n")));
    ensure!(passed, "{first}; {second}");
    Ok(format!("{first}; {second}"))
}

fn bytes(words: &[u128]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn isagen(job: &str, cpu: &str, input: &Path) -> Result<std::process::Command> {
    Ok(command!(
        workspace::isagen()?,
        job,
        "--isa",
        "sass",
        "--cpu",
        cpu,
        "-f",
        "bin",
        input
    ))
}

/// Compares the listing of `words` with nvdisasm's, white space aside.
fn compare_text(cpu: &str, words: &[u128], folder: &Path, tally: &mut Tally) -> Result<()> {
    let key = cache::digest((words, packages::nvdisasm()?));
    let theirs = cache::entry(&format!("sass/{key}.{cpu}.txt"), |path| {
        let line = |answer| match answer {
            Answer::Text(text) => text + "\n",
            Answer::Illegal | Answer::Unknown => "(refused)\n".to_owned(),
        };
        let answers = Nvdisasm::new(cpu)?.disassemble(words, 0)?;
        Ok(fs::write(
            path,
            answers.into_iter().map(line).collect::<String>(),
        )?)
    })?;
    let file = folder.join("words.bin");
    fs::write(&file, bytes(words))?;
    let listing = isagen("disasm", cpu, &file)?.text()?;
    let ours: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.split('\t').nth(2))
        .collect();
    ensure!(
        ours.len() == words.len(),
        "{} lines for {} words",
        ours.len(),
        words.len()
    );
    for ((word, ours), theirs) in words
        .iter()
        .zip(ours)
        .zip(fs::read_to_string(theirs)?.lines())
    {
        let signs = |text: &str| text.replace([' ', ';'], "");
        let same = ours == theirs || signs(ours) == signs(theirs);
        tally.case(same, || {
            format!("{cpu} {word:032x}: ours `{ours}`, expected `{theirs}`")
        });
    }
    Ok(())
}

/// Assembles the source text of `words`, none of which may be raw.
fn compare_bits(cpu: &str, words: &[u128], folder: &Path, tally: &mut Tally) -> Result<()> {
    let [file, source, again] = ["words.bin", "words.s", "again.bin"].map(|name| folder.join(name));
    fs::write(&file, bytes(words))?;
    isagen("disasm", cpu, &file)?
        .args(["--source", "-o"])
        .arg(&source)
        .run()?;
    for line in fs::read_to_string(&source)?
        .lines()
        .filter(|line| line.contains(".inst"))
    {
        tally.case(false, || format!("{cpu}: {line}"));
    }
    isagen("asm", cpu, &source)?.arg("-o").arg(&again).run()?;
    let again = fs::read(again)?;
    ensure!(
        again.len() == 16 * words.len(),
        "{} bytes for {} words",
        again.len(),
        words.len()
    );
    for (word, again) in words.iter().zip(corpus::words(&again)) {
        tally.case(*word == again, || {
            format!("{cpu} {word:032x} came back as {again:032x}")
        });
    }
    Ok(())
}
