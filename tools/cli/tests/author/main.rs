//! The target author's commands, run as a user runs them.

mod back_end;
mod check;
mod doc;
mod dump;
mod explain;
mod prove;
mod start;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const TOY: &str = r#"isa toy { word = 8 }
feature wide
registers R: 8 = r0..r3
/// Adds one.
inst INC { syntax "inc {inout x: R}", bits 1010 00xx }
inst ADD { syntax "add {out d: R}, {i: s3}", bits 011i ddii, where d != r3 }
inst MUL { syntax "mul {inout x: R}", bits 1100 00xx, needs wide }
alias CLEAR { syntax "clear {out d: R}", means ADD(d, 0) }
"#;

/// A folder to run commands in.
struct Desk(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Desk {
    /// A folder whose `toy.isa` is [`TOY`] and then `more`, from line 9 on.
    fn with(more: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::write(desk.path("toy.isa"), [TOY, more].concat()).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(&[], arguments)
    }

    fn run_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isagen"));
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command.envs(variables.iter().copied()).current_dir(&self.0);
        let output = command.args(arguments).output().unwrap();
        Ran {
            status: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    /// Requires this exit status, and each of `texts` in one of the outputs.
    #[track_caller]
    fn expect(&self, status: i32, texts: &[&str]) -> &Self {
        let all = [&*self.out, &self.err].concat();
        assert_eq!(self.status, status, "{all}");
        for text in texts {
            assert!(all.contains(text), "no {text:?} in:\n{all}");
        }
        self
    }
}

/// The path of a description that isagen ships.
fn shipped(name: &str) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    format!("{root}/../../descriptions/{name}/{name}.isa")
}
