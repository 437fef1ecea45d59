//! Many packets through one run of llvm-mc.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{Seek, Write as _};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use isagen_harness::command;
use isagen_harness::process::Run;

use super::Machine;

/// What llvm-mc made of one packet, or its message.
pub type Answer<T> = Result<T, String>;

/// The message that stands for a packet on which llvm-mc crashes.
const CRASH: &str = "llvm-mc crashed";

/// Whether llvm-mc crashed, and so neither took nor refused the packet.
pub(super) fn is_crash<T>(answer: &Answer<T>) -> bool {
    answer.as_ref().is_err_and(|message| message == CRASH)
}

/// A packet that separates the others, and its text. Its `nop` also takes an extender that ends the
/// packet before it, which would otherwise leak into the next one's text.
const MARK: (&str, &str) = (
    "[0 0x40 0 0x7f 0xad 0xde 0xde 0x78]",
    "\t{\n\t\tnop\n\t\tr13 = #-779\n\t}",
);

/// llvm-mc, set to a machine.
pub fn llvm_mc(Machine(cpu, features): Machine<'_>) -> Command {
    let (cpu, features) = (format!("-mcpu={cpu}"), format!("-mattr={features}"));
    let mut command = command!("llvm-mc-22", "-triple=hexagon", cpu, features);
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command
}

/// Runs llvm-mc on `source`, and gives its messages too if they are `wanted`. Messages come a few
/// bytes at a time, and reading them from a pipe would take most of the run.
fn run(llvm_mc: &mut Command, source: &str, wanted: bool) -> Result<(Output, String)> {
    let (mut input, mut messages) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(source.as_bytes())?;
    input.rewind()?;
    let stderr = if wanted {
        messages.try_clone()?.into()
    } else {
        Stdio::null()
    };
    let output = llvm_mc.stdin(input).stderr(stderr).output();
    let output = output.context("cannot start llvm-mc-22; run `cargo xtask setup`")?;
    messages.rewind()?;
    Ok((output, std::io::read_to_string(messages)?))
}

/// llvm-mc's bytes for each packet. A packet that holds a symbol counts as refused.
pub fn assemble(machine: Machine<'_>, packets: &[String]) -> Result<Vec<Answer<Vec<u8>>>> {
    let source = packets.join("\n") + "\n";
    let (output, messages) = run(llvm_mc(machine).arg("-show-encoding"), &source, true)?;
    if output.status.code().is_none() {
        return isolate_crash(packets, |half| assemble(machine, half));
    }
    let mut refused = BTreeMap::new();
    for line in messages.lines() {
        if let Some((place, message)) = line.split_once(": error: ") {
            let number: usize = place.split(':').nth(1).context("no line number")?.parse()?;
            refused
                .entry(number - 1)
                .or_insert_with(|| message.to_owned());
        }
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let mut encodings = text.split("encoding: [").skip(1).map(|rest| {
        let byte = |byte: &str| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok();
        let bytes: Option<Vec<_>> = rest.split(']').next()?.split(',').map(byte).collect();
        bytes
    });
    let answer = |line| match refused.remove(&line) {
        Some(message) => Ok(Err(message)),
        None => {
            let bytes = encodings.next().context("too few packets from llvm-mc")?;
            Ok(bytes.ok_or_else(|| "it holds a symbol".to_owned()))
        }
    };
    let answers = (0..packets.len()).map(answer).collect();
    ensure!(encodings.next().is_none(), "too many packets from llvm-mc");
    answers
}

/// Whether llvm-mc refuses `packet` when it may make no duplex.
pub fn needs_duplex(machine: Machine<'_>, packet: &str) -> Result<bool> {
    let output = llvm_mc(machine)
        .arg("-mno-pairing")
        .attempt(packet.as_bytes())?;
    Ok(output.status.code() == Some(1))
}

/// llvm-mc's text for each packet.
pub fn disassemble(machine: Machine<'_>, packets: &[Vec<u8>]) -> Result<Vec<Answer<String>>> {
    let mut source = String::new();
    for bytes in packets {
        source.push('[');
        bytes
            .iter()
            .try_for_each(|byte| write!(source, "{byte} "))?;
        writeln!(source, "]\n{}", MARK.0)?;
    }
    let mut command = llvm_mc(machine);
    let (output, _) = run(command.arg("-disassemble"), &source, false)?;
    if output.status.code().is_none() {
        return isolate_crash(packets, |half| disassemble(machine, half));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let answer = |text: &str| {
        Some(text.trim().to_owned())
            .filter(|it| !it.is_empty())
            .ok_or_else(|| "unknown".to_owned())
    };
    let mut answers: Vec<_> = text.split(MARK.1).map(answer).collect();
    answers.pop();
    ensure!(answers.len() == packets.len(), "{command:?} lost packets");
    Ok(answers)
}

/// A crash takes the rest of a run with it, so the run is halved until its cause stands alone.
fn isolate_crash<P, T: Clone>(
    packets: &[P],
    run: impl Fn(&[P]) -> Result<Vec<Answer<T>>>,
) -> Result<Vec<Answer<T>>> {
    Ok(match packets.split_at(packets.len() / 2) {
        ([], _) => vec![Err(CRASH.to_owned()); packets.len()],
        (first, second) => [run(first)?, run(second)?].concat(),
    })
}
