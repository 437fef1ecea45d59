//! The command as strangers meet it: files as they save them, input past each limit, and outputs
//! that fail. The shell's `ulimit` and `/dev/full` make those failures, so this needs Linux.

#![cfg(all(
    target_os = "linux",
    feature = "hexagon",
    feature = "riscv",
    feature = "sass"
))]

mod limits;
mod outputs;
mod saved;

use std::fs;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// The shell on `script`, in which `isagen` is the command under test.
    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("isagen() {{ \"$0\" \"$@\"; }}; {script}")]);
        shell.arg(env!("CARGO_BIN_EXE_isagen"));
        shell.current_dir(&self.0).stdin(Stdio::null());
        shell
    }

    /// What `script` prints. It has to succeed.
    fn output(&self, script: &str) -> Vec<u8> {
        let Output {
            status,
            stdout,
            stderr,
        } = self.shell(script).output().unwrap();
        assert!(
            status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&stderr)
        );
        stdout
    }

    /// Checks that `script` ends with the status for bad input, and says `message`.
    fn refuses(&self, script: &str, message: &str) {
        let Output { status, stderr, .. } = self.shell(script).output().unwrap();
        let said = String::from_utf8_lossy(&stderr);
        assert!(
            status.code() == Some(1) && said.contains(message),
            "{script}: expected `{message}`, but it ended with {status} and said: {said:.600}"
        );
    }
}

const TOY: &str = r#"isa toy { word = 8 }
registers R: 8 = r0..r3
group {
    syntax "$op {inout x: R}"
    bits   1010 00xx

    /// Adds one.
    inst INC { op = "inc" }
}
example "inc r2" = "a2"
"#;

const MODULE: &str = r#"@text = constant [3 x i8] c"a\0A\00"

define i32 @larger(i32 %a, i32 %b) {
entry:
  %less = icmp slt i32 %a, %b
  br i1 %less, label %second, label %first
first:
  ret i32 %a
second:
  ret i32 %b
}
"#;
