//! Many packets through one run of llvm-mc.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::command;
use xtask::process::Run;

use crate::Machine;

/// What llvm-mc made of one packet, or its message.
pub type Answer<T> = Result<T, String>;

pub const CRASH: &str = "llvm-mc crashed";

pub fn llvm_mc(Machine(cpu, features): Machine<'_>) -> Command {
    let (cpu, features) = (format!("-mcpu={cpu}"), format!("-mattr={features}"));
    command!("llvm-mc-22", "-triple=hexagon", cpu, features)
}

/// The bytes of each packet. One that holds a symbol has none.
pub fn assemble(machine: Machine<'_>, packets: &[String]) -> Result<Vec<Answer<Vec<u8>>>> {
    let bytes = |text: &str| {
        let list = text
            .split_once("encoding: [")?
            .1
            .split_once(']')?
            .0
            .split(',');
        let byte = |byte: &str| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok();
        list.map(byte).collect::<Option<Vec<u8>>>()
    };
    let lines: Vec<_> = packets.iter().map(|packet| format!("{packet}\n")).collect();
    let answers = run(machine, "-show-encoding", ": error: ", &lines)?.into_iter();
    Ok(answers
        .map(|text| bytes(&text?).ok_or("it holds a symbol".to_owned()))
        .collect())
}

/// The text of each packet.
pub fn disassemble(machine: Machine<'_>, packets: &[Vec<u8>]) -> Result<Vec<Answer<String>>> {
    let line = |bytes: &Vec<u8>| {
        let mut line = String::from("[");
        bytes.iter().for_each(|byte| _ = write!(line, "{byte} "));
        line + "]\n"
    };
    // An extender at the end of a packet leaks into the next one's text, so a `nop` takes it.
    let leaks = |bytes: &[u8]| matches!(bytes, [.., 0xc0..=0xff, _, 0..0x10]);
    let (mut lines, mut wanted) = (Vec::new(), Vec::new());
    for bytes in packets {
        wanted.push(lines.len());
        lines.push(line(bytes));
        lines.extend(leaks(bytes).then(|| line(&vec![0, 0xc0, 0, 0x7f])));
    }
    let answers = run(machine, "-disassemble", ": warning: ", &lines)?;
    Ok(wanted.into_iter().map(|at| answers[at].clone()).collect())
}

/// Each line gives a message marked `refusal`, or one packet of output. A crash takes the rest of
/// a run with it, so such a run is halved until the line that causes it stands alone.
fn run(
    machine: Machine<'_>,
    job: &str,
    refusal: &str,
    lines: &[String],
) -> Result<Vec<Answer<String>>> {
    let mut command = llvm_mc(machine);
    command.arg(job).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let output = command.attempt(lines.concat().as_bytes())?;
    if output.status.code().is_none() {
        let (first, second) = lines.split_at(lines.len() / 2);
        return Ok(match first {
            [] => vec![Err(CRASH.to_owned())],
            _ => [
                run(machine, job, refusal, first)?,
                run(machine, job, refusal, second)?,
            ]
            .concat(),
        });
    }
    let mut refused = BTreeMap::new();
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        if let Some((place, message)) = line.split_once(refusal) {
            let number: usize = place.split(':').nth(1).context("no line number")?.parse()?;
            refused
                .entry(number - 1)
                .or_insert_with(|| message.to_owned());
        }
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let mut printed = text.split("\t{").skip(1);
    let answer = |line| match refused.remove(&line) {
        Some(message) => Ok(Err(message)),
        None => Ok(Ok(format!(
            "{{{}",
            printed.next().context("too few packets from llvm-mc")?
        ))),
    };
    let answers = (0..lines.len()).map(answer).collect();
    ensure!(printed.next().is_none(), "too many packets from llvm-mc");
    answers
}
