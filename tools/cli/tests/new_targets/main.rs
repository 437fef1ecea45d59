//! What someone who describes a target meets: the tutorial, the examples and RISC-V.

mod cells;
mod examples;
mod machines;
mod operands;
mod relaxation;
mod relocations;
mod riscv;
#[cfg(unix)]
mod tutorial;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

const ISAGEN: &str = env!("CARGO_BIN_EXE_isagen");

fn checkout() -> &'static Path {
    let cli = Path::new(env!("CARGO_MANIFEST_DIR"));
    cli.ancestors().nth(2).unwrap()
}

/// Runs `isagen` in the checkout on `input`. It gives its output, or its messages if it refuses.
fn isagen(arguments: &str, input: &str) -> Result<String, String> {
    let output = finished(arguments, input);
    let messages = String::from_utf8(output.stderr).unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(messages),
        _ => panic!("isagen {arguments}: {}\n{messages}", output.status),
    }
}

fn finished(arguments: &str, input: &str) -> Output {
    let mut child = Command::new(ISAGEN)
        .args(arguments.split(' '))
        .current_dir(checkout())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap()
}

/// A description in a folder of its own.
struct Described(tempfile::TempDir);

impl Described {
    /// Saves `text`, which has to pass `isagen check`.
    #[track_caller]
    fn new(text: &str) -> Self {
        Self::checked(text).unwrap_or_else(|messages| panic!("{messages}"))
    }

    /// Saves `text`, or gives the messages with which `isagen check` refuses it.
    fn checked(text: &str) -> Result<Self, String> {
        let described = Self(tempfile::tempdir().unwrap());
        fs::write(described.path("it.isa"), text).unwrap();
        isagen(&format!("check {}", described.path("it.isa")), "").map(|_| described)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// The options that name the description.
    fn target(&self) -> String {
        format!("--isa {}", self.path("it.isa"))
    }
}

#[track_caller]
fn assert_description_refused(text: &str, reason: &str) {
    let messages = Described::checked(text).err().expect("it passes");
    assert!(
        messages.contains(reason) && messages.contains("it.isa:"),
        "{messages}"
    );
}

/// Checks that each line assembles to its bytes, and that those list as the line.
#[track_caller]
fn assert_both_ways(target: &str, rows: &[(&str, &str)]) {
    for (line, hex) in rows {
        assert_eq!(assemble(target, line).as_deref(), Ok(*hex), "{line}");
        assert_eq!(list(target, hex), [*line]);
    }
}

/// The bytes of `source` as hex.
fn assemble(target: &str, source: &str) -> Result<String, String> {
    isagen(&format!("asm {target} -"), source).map(|hex| hex.replace('\n', ""))
}

/// The text of each instruction in `hex`.
fn list(target: &str, hex: &str) -> Vec<String> {
    let listing = isagen(&format!("disasm {target} -f hex -"), hex).unwrap();
    let texts = listing
        .lines()
        .filter_map(|line| line.splitn(3, '\t').nth(2));
    texts
        .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

/// Checks that `--source` text gives the same bytes, with no instruction written as a number.
fn assert_survives_source(target: &str, hex: &str) {
    let source = isagen(&format!("disasm {target} --source -f hex -"), hex).unwrap();
    assert!(!source.contains(".inst"), "{source}");
    assert_eq!(assemble(target, &source).unwrap(), hex, "{source}");
}

#[track_caller]
fn assert_refused(target: &str, source: &str, reason: &str) {
    let messages = assemble(target, source).unwrap_err();
    assert!(messages.contains(reason), "{messages}");
}
