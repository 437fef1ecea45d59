//! `isagen asm` and `isagen disasm` as programs: files, pipes and exit statuses.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const TOY: &str = r#"
    isa toy { word = 8 }
    class near = signed 4 relative
    inst NOP { syntax "nop", bits 0000 0001 }
    inst GO { syntax "go {t: near}", bits 1010 tttt }
"#;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files.iter().chain(&[("toy.isa", TOY)]) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isagen"));
    command.current_dir(folder).args(line.split(' '));
    command
}

/// The exit status, and standard output followed by standard error.
fn run(folder: &TempDir, line: &str) -> (i32, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command(folder.path(), line).output().unwrap();
    (
        status.code().unwrap(),
        String::from_utf8([stdout, stderr].concat()).unwrap(),
    )
}

#[test]
fn a_description_with_no_rust_assembles_and_lists() {
    let folder = folder(&[
        ("a.s", "x: nop\n.include \"b.s\"\n"),
        ("more/b.s", "go x"),
        ("a.hex", "01af"),
    ]);
    assert_eq!(
        run(&folder, "asm --isa toy.isa -I more a.s"),
        (0, "01af\n".into())
    );
    let listing = "10:\t01\tnop\n11:\taf\tgo 0x10\n";
    assert_eq!(
        run(&folder, "disasm --isa toy.isa -f hex --base 0x10 a.hex"),
        (0, listing.into())
    );
}

#[test]
fn a_failed_run_leaves_the_old_output_and_nothing_else() {
    let folder = folder(&[("a.s", "nop\nnope"), ("out", "old")]);
    let (status, messages) = run(&folder, "asm --isa toy.isa -f bin -o out a.s");
    assert!(
        status == 1 && messages.starts_with("error: ") && messages.contains("\n --> a.s:2:1\n"),
        "{messages}"
    );
    assert_eq!(
        fs::read_to_string(folder.path().join("out")).unwrap(),
        "old"
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn the_output_never_replaces_an_input() {
    let folder = folder(&[("a.s", ".include \"b.s\""), ("b.s", "nop")]);
    for input in ["a.s", "./b.s", "toy.isa"] {
        let before = fs::read(folder.path().join(input)).unwrap();
        let (status, messages) = run(&folder, &format!("asm --isa toy.isa -f bin -o {input} a.s"));
        assert!(
            status == 1 && messages.contains("is an input"),
            "{messages}"
        );
        assert_eq!(fs::read(folder.path().join(input)).unwrap(), before);
    }
}

#[test]
fn a_file_that_includes_itself_is_refused() {
    let (status, messages) = run(
        &folder(&[("a.s", ".include \"a.s\"")]),
        "asm --isa toy.isa a.s",
    );
    assert!(
        status == 1 && messages.contains("nest more than 128"),
        "{messages}"
    );
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let folder = folder(&[("a.bin", &"\x01".repeat(1 << 20))]);
    let mut command = command(folder.path(), "disasm --isa toy.isa -f bin a.bin");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn bad_usage_has_its_own_status() {
    let folder = folder(&[("a.s", "nop")]);
    for line in [
        "asm a.s",
        "asm --isa z80 a.s",
        "asm --isa toy.isa --cpu z80 a.s",
        "asm --isa toy.isa --base 4 -o o a.s",
    ] {
        assert_eq!(run(&folder, line).0, 2, "{line}");
    }
}

#[test]
fn an_unknown_hook_is_refused() {
    let folder = folder(&[
        ("a.s", ""),
        (
            "odd.isa",
            &TOY.replace("word = 8", "word = 8, hook = \"odd\""),
        ),
    ]);
    let (status, messages) = run(&folder, "asm --isa odd.isa a.s");
    assert!(status == 1 && messages.contains("hook `odd`"), "{messages}");
}

#[test]
#[cfg(feature = "hexagon")]
fn a_file_with_no_attributes_lists_its_vector_instructions() {
    let folder = folder(&[("a.s", "v0.w = vadd(v1.w,v2.w,q3):carry")]);
    assert_eq!(
        run(&folder, "asm --isa hexagon --features +hvx -o a.o a.s").0,
        0
    );
    assert!(
        run(&folder, "disasm a.o")
            .1
            .contains("60e1a21c\t{ v0.w = vadd(v1.w,v2.w,q3):carry }")
    );
}

#[test]
#[cfg(feature = "hexagon")]
fn what_llvm_mc_gets_wrong_on_hexagon_is_an_error() {
    let cases = [
        ("r0 = memw(r1+#2)", "multiple of 4"),
        ("r0 = #0x100000000", "does not fit"),
        ("{ r0 = #1", "has no `}`"),
        (
            "{ r8 = #1; r9 = #1; r10 = #1; if (p0) jump 1f }\n.space 70000\n1: nop",
            "needs a prefix",
        ),
        (".quad x", "no relocation"),
        ("r32 = r1", "a.s:1:1"),
    ];
    for (text, expected) in cases {
        let (status, messages) = run(&folder(&[("a.s", text)]), "asm --isa hexagon -o a.o a.s");
        assert!(status == 1 && messages.contains(expected), "{messages}");
    }
}

#[test]
#[cfg(feature = "hexagon")]
fn a_target_after_one_hash_takes_no_extender() {
    let twice = "if (p0) jump #there\n".repeat(2);
    let far = "if (p0) jump #there\n.space 70000\nthere:";
    let folder = folder(&[("a.s", &twice), ("far.s", far)]);
    assert_eq!(run(&folder, "asm --isa hexagon -o a.o a.s").0, 0);
    let listing = run(&folder, "disasm a.o").1;
    assert_eq!(
        listing.matches("R_HEX_B15_PCREL there").count(),
        2,
        "{listing}"
    );
    let (status, messages) = run(&folder, "asm --isa hexagon -o a.o far.s");
    assert!(status == 1 && messages.contains("far.s:1:"), "{messages}");
}
