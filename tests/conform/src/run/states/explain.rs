//! The text that shows a case: what it reads, and what each side makes of it.

use std::fmt::Write;
use std::ops::Range;

use super::code::Code;
use super::machine::{CODE, Machine};
use super::ours::Case;
use super::state::{Outcome, State, show};

/// The most bytes of a vector or a block that a brief text shows.
const BRIEF: usize = 16;

/// A part of two values in which they differ, as a brief text shows it; and how many bytes differ.
fn window(a: &[u8], b: &[u8]) -> (Range<usize>, usize) {
    let mut unlike = (0..a.len()).filter(|&at| a[at] != b[at]);
    let start = unlike.next().unwrap_or(0) / BRIEF * BRIEF;
    (start..a.len().min(start + BRIEF), 1 + unlike.count())
}

/// The lines that say how the outcomes of `case` differ. Unless `is_whole`, they show the same few
/// bytes of every vector.
pub fn difference(
    machine: &Machine<'_>,
    code: &Code,
    case: &Case,
    theirs: &Outcome,
    is_whole: bool,
) -> String {
    let (mut lines, mut shown) = (Vec::new(), None);
    let mut compare = |name: String, qemu: &[u8], ours: &[u8]| {
        let (range, count) = window(qemu, ours);
        lines.push(if qemu.len() <= 8 {
            format!("{name}: qemu {}, ours {}", show(qemu), show(ours))
        } else {
            let range = if is_whole { 0..qemu.len() } else { range };
            shown.get_or_insert(range.clone());
            let [qemu, ours] = [qemu, ours].map(|it| show(&it[range.clone()]));
            format!("{name}, {count} bytes differ; bytes {range:?}: qemu {qemu}, ours {ours}")
        });
    };
    if let (Some(ours), Some(qemu)) = (case.ours.state(), theirs.state()) {
        for unit in machine.units_within(ours.registers.len()) {
            let [qemu, ours] = [qemu, ours].map(|it| &it.registers[unit.bytes.clone()]);
            if qemu != ours {
                compare(machine.name(unit.register).to_owned(), qemu, ours);
            }
        }
        for address in ours.unlike_blocks(qemu) {
            compare(
                format!("@{address:#x}"),
                qemu.block(address),
                ours.block(address),
            );
        }
    }
    lines.truncate(if is_whole { usize::MAX } else { 3 });
    let [qemu, ours] = [theirs, &case.ours].map(|it| ending(machine, code, it));
    if qemu != ours {
        lines.push(format!("qemu {qemu}; ours {ours}"));
    }
    let shown = shown.unwrap_or(if is_whole { 0..128 } else { 0..BRIEF });
    let mut text = format!(
        "{}\n      from{}",
        code.text,
        inputs(machine, code, &case.before, shown, is_whole)
    );
    for line in lines {
        let _ = write!(text, "\n      {line}");
    }
    text
}

/// The registers of `code` and the memory, with the bytes `shown` of each vector.
fn inputs(
    machine: &Machine<'_>,
    code: &Code,
    state: &State,
    shown: Range<usize>,
    is_whole: bool,
) -> String {
    let mut text = String::new();
    let mut units = Vec::new();
    for unit in code.registers.iter().flat_map(|&it| machine.units_of(it)) {
        if !units.contains(&unit.register) {
            units.push(unit.register);
        }
    }
    let mut vectors = 0;
    for register in units {
        let bytes = state.bytes(machine, register);
        vectors += usize::from(bytes.len() > 16);
        let part = bytes.get(shown.clone()).filter(|_| bytes.len() > 16);
        if part.is_none() || vectors <= 6 || is_whole {
            let _ = write!(
                text,
                " {}={}",
                machine.name(register),
                show(part.unwrap_or(&bytes))
            );
        }
    }
    for (address, block) in state
        .memory
        .iter()
        .take(if is_whole { usize::MAX } else { 1 })
    {
        let part = block.get(shown.clone()).unwrap_or(block);
        let _ = write!(text, " @{:#x}={}", address + shown.start as u64, show(part));
    }
    text
}

/// Where or how a case ends.
fn ending(machine: &Machine<'_>, code: &Code, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Traps(reason) => format!("traps: {reason}"),
        Outcome::Crashes(message) => format!("crashes: {message}"),
        Outcome::Ends { pc, .. } => {
            let near = pc.wrapping_sub(machine.kind.landing(CODE) - CODE);
            match if machine.kind.landing(near) == *pc {
                near
            } else {
                *pc
            } {
                pc if pc == CODE + code.bytes.len() as u64 => "goes on".to_owned(),
                pc => format!("goes to {pc:#x} (the code is at {CODE:#x})"),
            }
        }
    }
}

/// All that `outcome` has changed of `before`, and how it ends.
pub fn changes(machine: &Machine<'_>, code: &Code, before: &State, outcome: &Outcome) -> String {
    let mut text = String::new();
    if let Some(after) = outcome.state() {
        for unit in machine.units_within(after.registers.len()) {
            let bytes = &after.registers[unit.bytes.clone()];
            if *bytes != before.registers[unit.bytes.clone()] {
                let _ = write!(text, "{}={} ", machine.name(unit.register), show(bytes));
            }
        }
        for address in after.unlike_blocks(before) {
            let (new, old) = (after.block(address), before.block(address));
            let unlike = Vec::from_iter((0..new.len()).filter(|&at| new[at] != old[at]));
            let (start, end) = (unlike[0] / 4 * 4, unlike[unlike.len() - 1] / 4 * 4 + 4);
            let _ = write!(
                text,
                "@{:#x}={} ",
                address + start as u64,
                show(&new[start..end])
            );
        }
    }
    text + &ending(machine, code, outcome)
}
