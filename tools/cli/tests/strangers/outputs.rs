//! Closed pipes, full disks, and outputs that name an input, for every command.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Folder, MODULE, TOY};

/// The commands that can write to standard output, and whether `-o` sends that to a file.
const COMMANDS: [(&str, bool); 12] = [
    ("asm --isa riscv a.s", true),
    ("disasm a.o", true),
    ("disasm --source a.o", true),
    ("disasm --json a.o", true),
    ("compile --isa riscv a.ll", true),
    ("gen a.isa", true),
    ("dump --isa a.isa", true),
    ("fmt - < a.isa", false),
    ("explain --isa riscv nop", false),
    ("explain --isa riscv 0100", false),
    ("explain --isa riscv a.ll", false),
    ("completions bash", false),
];

/// Fails each write that would make a file longer than this many blocks, as a full disk does.
fn with_room_for(blocks: usize, arguments: &str) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}; isagen {arguments}")
}

fn folder() -> Folder {
    let folder = Folder::with(&[
        ("a.s", "nop"),
        ("a.ll", MODULE),
        ("a.isa", TOY),
        ("old", "old"),
    ]);
    folder.output("isagen asm --isa riscv a.s -o a.o");
    folder
}

/// Everything under `folder`: each file with its bytes, and each folder.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        if path.is_dir() {
            all.extend(contents(&path));
        }
        all.insert(path.clone(), fs::read(path).ok());
    }
    all
}

impl Folder {
    fn refuses_and_changes_nothing(&self, script: &str, message: &str) {
        let before = contents(self.0.path());
        self.refuses(script, message);
        assert!(contents(self.0.path()) == before, "{script} changed files");
    }
}

/// The writing end of a pipe that nothing reads.
fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let folder = folder();
    for arguments in COMMANDS.map(|it| it.0).into_iter().chain(["--help"]) {
        let mut shell = folder.shell(&format!("isagen {arguments}"));
        let output = shell.stdout(closed_pipe()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &*said), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn messages_to_a_closed_pipe_change_no_status() {
    let folder = folder();
    for (arguments, status) in [
        ("check a.isa", 0),
        ("doc --isa a.isa -o site", 0),
        ("check a.s", 1),
        ("asm", 2),
    ] {
        let mut shell = folder.shell(&format!("isagen {arguments}"));
        let ended = shell.stderr(closed_pipe()).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{arguments}");
    }
}

#[test]
fn a_full_disk_under_standard_output_is_an_error() {
    let folder = folder();
    for (arguments, _) in COMMANDS {
        folder.refuses(
            &format!("isagen {arguments} > /dev/full"),
            "cannot write standard output",
        );
    }
}

#[test]
fn a_full_disk_leaves_no_partial_file() {
    let folder = folder();
    for (arguments, _) in COMMANDS.into_iter().filter(|it| it.1) {
        for output in ["old", "new"] {
            let script = with_room_for(0, &format!("{arguments} -o {output}"));
            folder.refuses_and_changes_nothing(&script, &format!("cannot write {output}"));
        }
    }
    folder.write("loose.isa", TOY.replace("    ", " "));
    folder.refuses_and_changes_nothing(&with_room_for(0, "fmt loose.isa"), "cannot write");
}

#[test]
fn a_full_disk_leaves_no_partial_folder() {
    let folder = folder();
    folder.output("isagen doc --isa a.isa -o site; mkdir empty");
    for output in ["new", "empty"] {
        for blocks in [0, 1] {
            let script = with_room_for(blocks, &format!("new {output}"));
            folder.refuses_and_changes_nothing(&script, "cannot write");
        }
    }
    for output in ["new", "empty", "site"] {
        for blocks in [0, 8] {
            let script = with_room_for(blocks, &format!("doc --isa riscv -o {output}"));
            folder.refuses_and_changes_nothing(&script, "cannot write");
        }
    }
}

#[test]
fn a_failed_run_leaves_the_old_output() {
    let folder = folder();
    for arguments in [
        "asm --isa riscv a.ll",
        "disasm a.s",
        "disasm --symbol nobody a.o",
        "compile --isa riscv a.s",
        "gen a.s",
        "dump --isa a.s",
    ] {
        for output in ["old", "new"] {
            folder.refuses_and_changes_nothing(&format!("isagen {arguments} -o {output}"), "error");
        }
    }
}

#[test]
fn no_command_writes_over_its_input() {
    let folder = folder();
    folder.write("outer.isa", "include \"a.isa\"");
    folder.write("data.s", ".incbin \"old\"");
    for (arguments, input) in [
        ("asm --isa riscv a.s", "a.s"),
        ("asm --isa riscv - < a.s", "a.s"),
        ("asm --isa riscv data.s", "old"),
        ("disasm a.o", "a.o"),
        ("disasm --isa outer.isa -f bin old", "a.isa"),
        ("compile --isa riscv a.ll", "a.ll"),
        ("gen outer.isa", "a.isa"),
        ("gen - < a.isa", "a.isa"),
        ("dump --isa outer.isa", "a.isa"),
    ] {
        folder.output(&format!("ln -f {input} hard; ln -sf {input} soft"));
        for output in [input, &format!("./{input}"), "hard", "soft"] {
            let script = format!("isagen {arguments} -o {output}");
            folder.refuses_and_changes_nothing(&script, "is an input");
        }
    }
    folder.refuses_and_changes_nothing("isagen doc --isa a.isa -o .", "holds other files");
    assert_eq!(folder.read("a.isa"), TOY.as_bytes());
}

#[test]
fn an_interrupted_run_leaves_no_file_behind() {
    let folder = folder();
    folder.write("long.bin", [0x33, 0x55, 0x34, 0x12].repeat(10_000_000));
    let before = contents(folder.0.path());
    for (signal, number) in [("HUP", 1), ("INT", 2), ("KILL", 9), ("TERM", 15)] {
        let script = "exec \"$0\" disasm --isa riscv -f bin --source long.bin -o old";
        let mut child = folder.shell(script).spawn().unwrap();
        let has_written = || {
            let open = fs::read_dir(format!("/proc/{}/fd", child.id()))
                .unwrap()
                .flatten();
            let mut files = open.filter_map(|it| fs::metadata(it.path()).ok());
            files.any(|it| it.is_file() && it.nlink() == 0 && it.len() != 0)
        };
        let start = Instant::now();
        while !has_written() {
            assert!(
                start.elapsed().as_secs() < 120,
                "no unnamed file was written"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        folder.output(&format!("kill -{signal} {}", child.id()));
        // A test that runs in the background, or under `nohup`, passes some signals on as ignored.
        let status = child.wait().unwrap();
        if status.success() && number < 9 {
            folder.write("old", "old");
        } else {
            assert_eq!(status.signal(), Some(number));
        }
        assert!(
            contents(folder.0.path()) == before,
            "{signal} changed files"
        );
    }
}

#[test]
fn an_output_is_written_through_its_links() {
    let folder = folder();
    folder.output("mkdir sub; ln -s sub/next first; ln -s ../made sub/next; ln -s loop loop");
    folder.output("isagen asm --isa riscv a.s -o first; test -L first -a -L sub/next");
    assert_eq!(folder.read("made"), folder.read("a.o"));
    folder.refuses("isagen asm --isa riscv a.s -o loop", "form a loop");
}

#[test]
fn a_new_output_has_the_usual_permissions_and_an_old_one_keeps_its_own() {
    let script = "umask 027; chmod 604 old; for it in old new; do \
                  isagen asm --isa riscv a.s -o $it; done; stat -c %a old new";
    assert_eq!(folder().output(script), b"604\n640\n");
}
