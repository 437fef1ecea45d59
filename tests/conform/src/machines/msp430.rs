//! What is particular to the MSP430, and where LLVM departs from its manual.

use fastrand::Rng;

use super::{Listed, Machine, Slot};

pub const MACHINE: Machine = Machine {
    name: "msp430",
    triple: "msp430",
    cpu: "msp430",
    prologue: "",
    word,
    spelled,
    crashes_llvm: |slot| halves(slot).any(is_push_from_memory),
    lists_otherwise,
    assembles_otherwise,
    compiler_flags: &[],
    start: "mov #0xf000, sp\ncall #main\nbis #16, sr\n",
};

/// Each first word in turn, and random ones after it.
fn word(index: usize, random: &mut Rng) -> Slot {
    (random.u64(..) << 16 | index as u64 & 0xffff).to_le_bytes()
}

fn halves(slot: &Slot) -> impl Iterator<Item = u16> {
    slot.as_chunks().0.iter().map(|it| u16::from_le_bytes(*it))
}

fn is_push_from_memory(word: u16) -> bool {
    word & 0xff80 == 0x1200 && word & 0x30 != 0 && word & 0x3f != 0x30
}

/// LLVM lists a jump as `$+8`, and a symbolic operand as the distance from its own word.
fn spelled(text: String, listed: &Listed) -> String {
    let length = listed.instruction.as_ref().map_or(0, |it| it.0);
    let words = text.split(' ').map(|word| {
        let (digits, comma) = word.split_at(word.trim_end_matches(',').len());
        let Some(Ok(target)) = digits
            .strip_prefix("0x")
            .map(|it| u16::from_str_radix(it, 16))
        else {
            return word.to_owned();
        };
        let from = |offset| target.wrapping_sub((listed.address + offset) as u16) as i16;
        match (length, comma) {
            (2, _) => format!("${:+}", from(0)),
            (_, "") => from(length - 2).to_string(),
            _ => format!("{},", from(2)),
        }
    });
    Vec::from_iter(words).join(" ")
}

fn lists_otherwise(listed: &Listed, theirs: &str) -> bool {
    let word = u16::from_le_bytes([listed.slot[0], listed.slot[1]]);
    let (mode, register) = (word >> 4 & 3, word & 15);
    match &listed.instruction {
        // With one operand, LLVM reads most codes of the constant generators as plain registers.
        _ if word >> 10 == 4 && (register == 3 || register == 2 && mode > 1) => true,
        Some((_, ours)) => theirs == "<unknown>" && is_missing_in_llvm(ours),
        None => false,
    }
}

/// Whether `line` has a mode that LLVM lacks for this instruction.
fn is_missing_in_llvm(line: &str) -> bool {
    let (mnemonic, operands) = line.split_once(' ').unwrap_or((line, ""));
    let (source, destination) = operands.split_once(", ").unwrap_or((operands, ""));
    source == "@r0"
        || match mnemonic.trim_end_matches(".w") {
            "mov" | "mov.b" => source.ends_with('+') && !destination.starts_with('r'),
            "push" => !source.starts_with(['r', '#']),
            "push.b" => !source.starts_with('r'),
            _ => false,
        }
}

fn assembles_otherwise(line: &str) -> bool {
    // LLVM does not use the constant generators in a call.
    let called = line.strip_prefix("call #");
    called.is_some_and(|it| ["-1", "0", "1", "2", "4", "8"].contains(&it))
        || is_missing_in_llvm(line.lines().next().unwrap_or(line))
}
