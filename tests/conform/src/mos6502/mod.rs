//! examples/mos6502.isa against ca65: every mnemonic with every shape of operand, both ways.

mod behaviours;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use crate::Options;
use crate::asm::words::rows;

pub const CHECKS: &[crate::Check] = &[("opcodes", opcodes), ("behaviours", behaviours::check)];

/// The address of all code.
const ORIGIN: u16 = 0x1000;

const MNEMONICS: &str = "adc and asl bcc bcs beq bit bmi bne bpl brk bvc bvs clc cld cli clv cmp \
    cpx cpy dec dex dey eor inc inx iny jmp jsr lda ldx ldy lsr nop ora pha php pla plp rol ror \
    rti rts sbc sec sed sei sta stx sty tax tay tsx txa txs tya";

const OPERANDS: &str = " A #$12 #%101 #<$1234 #>$1234 $12 $12,X $12,Y $1034 $1034,X $1034,Y \
    $ff0 a:$12 2*(3+4) 2*(3+4),Y later later,X small,X small,Y ($12,X) ($1034,X)";

/// Indirect operands, after the mnemonics that have such a mode. On any other mnemonic, ca65
/// refuses a leading parenthesis where isagen reads an expression.
const INDIRECT: [(&str, &str); 2] = [
    (
        "adc and cmp eor lda ora sbc sta",
        "($12),Y (small),Y ($1034),Y",
    ),
    ("jmp", "($12) ($1034) (later)"),
];

/// Follows each line, so that it can use symbols that are not yet defined.
const AFTER: &str = "\nlater:\nsmall = $12\n";

fn opcodes(_: &Options) -> Result<String> {
    let folder = workspace::scratch("mos6502")?;
    let mut tally = Tally::default();
    let mut opcodes = BTreeSet::new();
    for (mnemonics, operands) in INDIRECT.into_iter().chain([(MNEMONICS, OPERANDS)]) {
        for mnemonic in mnemonics.split(' ') {
            for operand in operands.split(' ') {
                let line = format!("{mnemonic} {operand}");
                let theirs = ca65(&folder, &line)?;
                opcodes.extend(theirs.as_ref().map(|bytes| bytes[0]));
                let ours = isagen("asm")?.output_or_refusal((line.clone() + AFTER).as_bytes())?;
                tally.equal(line, ours, theirs);
            }
        }
    }
    ensure!(opcodes.len() == 151, "ca65 gave {} opcodes", opcodes.len());

    for opcode in 0..=u8::MAX {
        let text = listed(opcode)?;
        let passed = match &text {
            Some(text) => ca65(&folder, text)?.is_some_and(|it| sample(opcode).starts_with(&it)),
            None => !opcodes.contains(&opcode),
        };
        tally.case(passed, || format!("{opcode:02x} lists as {text:?}"));
    }
    Ok(tally.finish("lines and listings")? + ", with all 151 opcodes")
}

/// `opcode` with the operand `$34` or `$1234`.
fn sample(opcode: u8) -> [u8; 3] {
    [opcode, 0x34, 0x12]
}

/// The text of `opcode`'s sample, if that is an instruction.
fn listed(opcode: u8) -> Result<Option<String>> {
    let listing = String::from_utf8(isagen("disasm")?.pipe(&sample(opcode))?)?;
    let (_, text) = rows(&listing)[0];
    Ok((text != "<unknown>").then(|| text.to_owned()))
}

fn isagen(subcommand: &str) -> Result<Command> {
    let description = workspace::root().join("examples/mos6502.isa");
    let mut isagen = command!(workspace::isagen()?, subcommand, "--isa", description);
    isagen.args(["--base", &ORIGIN.to_string(), "-f", "bin", "-o", "-", "-"]);
    Ok(isagen)
}

/// The bytes of `line`, if ca65 accepts it.
fn ca65(folder: &Path, line: &str) -> Result<Option<Vec<u8>>> {
    let [source, object, code] = ["line.s", "line.o", "line.bin"].map(|name| folder.join(name));
    fs::write(&source, format!(".org {ORIGIN}\n{line}{AFTER}"))?;
    let accepted = command!("ca65", source).attempt(b"")?.status.success();
    let mut link = command!("ld65", "-t", "none", object, "-o", code);
    if accepted && link.attempt(b"")?.status.success() {
        return Ok(Some(fs::read(code)?));
    }
    Ok(None)
}
