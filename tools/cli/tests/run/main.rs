//! `isagen run`, and the library behind it.

mod calls;
mod command;
mod compiled;
mod constraints;
mod debugger;
mod records;

use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// Where an executable's only segment starts, and where its code does.
const BASE: u64 = 0x1_0000;
const ENTRY: u64 = BASE + 0x100;

/// A target, with the ELF machine, flags and bytes in a word that its executables have.
#[derive(Clone, Copy)]
struct Machine {
    isa: &'static str,
    cpu: &'static str,
    header: (u64, u64, usize),
}

const RV64: Machine = Machine {
    isa: "riscv",
    cpu: "rv64gc",
    header: (243, 5, 8),
};
const RV32: Machine = Machine {
    isa: "riscv",
    cpu: "rv32gc",
    header: (243, 5, 4),
};
const AARCH64: Machine = Machine {
    isa: "aarch64",
    cpu: "generic",
    header: (183, 0, 8),
};
const HEXAGON: Machine = Machine {
    isa: "hexagon",
    cpu: "hexagonv67",
    header: (164, 0x67, 4),
};

#[derive(Debug)]
struct Ran {
    status: i32,
    out: Vec<u8>,
    err: String,
}

impl Ran {
    /// Requires this exit status, and each of `texts` on standard error.
    #[track_caller]
    fn expect(self, status: i32, texts: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.err);
        for text in texts {
            assert!(self.err.contains(text), "no {text:?} in:\n{}", self.err);
        }
        self
    }
}

/// A folder to run commands in.
struct Desk(TempDir);

impl Desk {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            std::fs::write(desk.0.path().join(name), bytes).unwrap();
        }
        desk
    }

    /// `isagen` with the words of `line`, and pipes for its streams.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isagen"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str, input: &[u8]) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        Ran {
            status: output.status.code().unwrap(),
            out: output.stdout,
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Machine {
    /// What the command `line` for this machine makes of `source`.
    fn translate(self, line: &str, source: &str) -> Vec<u8> {
        let line = format!("{line} --isa {} --cpu {} -", self.isa, self.cpu);
        Desk::with(&[])
            .run(&line, source.as_bytes())
            .expect(0, &[])
            .out
    }

    /// A static executable whose one segment has all rights, and holds `source` at [`ENTRY`].
    fn executable(self, source: &str) -> Vec<u8> {
        self.loaded(self.translate(&format!("asm -f bin --base {ENTRY}"), source))
    }

    /// That executable, with `code` at [`ENTRY`].
    fn loaded(self, code: Vec<u8>) -> Vec<u8> {
        let (machine, flags, word) = self.header;
        let (header, segment) = if word == 8 { (64, 56) } else { (52, 32) };
        let size = ENTRY - BASE + code.len() as u64;
        let kind = [
            (2, 2),
            (2, machine),
            (4, 1),
            (word, ENTRY),
            (word, header),
            (word, 0),
        ];
        let sizes = [(4, flags), (2, header), (2, segment), (2, 1), (6, 0)];
        // The rights come second in the 64-bit class, and last but one in the 32-bit class.
        let place = [(4, 1), (word - 4, 7), (word, 0), (word, BASE), (word, BASE)];
        let extent = [
            (word, size),
            (word, size + 0x4000),
            (8 - word, 7),
            (word, 0x1000),
        ];
        let mut file = [b"\x7fELF", &[word as u8 / 4, 1, 1][..], &[0; 9]].concat();
        for (size, value) in [&kind[..], &sizes, &place, &extent].concat() {
            file.extend(&value.to_le_bytes()[..size]);
        }
        file.resize((ENTRY - BASE) as usize, 0);
        [file, code].concat()
    }

    /// A folder in which `source` is the executable `program`.
    fn desk(self, source: &str) -> Desk {
        Desk::with(&[("program", &self.executable(source))])
    }
}
