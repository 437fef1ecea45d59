//! The 6502's behaviours against sim65. For each opcode, one program runs it from many seeded
//! states and records the registers after each. Both sides have to end with the same memory.

use std::fmt::Write;
use std::fs;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use isagen_gen::Description;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};
use isagen_run::{Emulator, Memory, NoHost, Rights, Stop};
use isagen_runtime::{Isa, Target};

use super::{ORIGIN, isagen, listed};
use crate::Options;

/// Where each case leaves eight bytes: A, X, Y, the flags, S and the top of the stack.
const RECORDS: u16 = 0x7000;
/// The memory that operands address. It ends the part that is compared.
const DATA: Range<u16> = 0x8000..0xc000;
/// The address at which sim65 serves `write`; `exit` is two bytes on.
const WRITE: u16 = 0xfff7;
/// The bytes at address 0 that hold the stack pointer of sim65's calls, which it changes.
const CALL_STACK: usize = 2;

/// `rol` indexed by X, after which sim65 goes on a byte too early.
const WRONG_LENGTH: u8 = 0x3e;
/// `cmp` through a pointer, whose second byte sim65 takes from 0x100 if the first is at 0xff.
const WRONG_POINTER: u8 = 0xd1;

pub fn check(options: &Options) -> Result<String> {
    let path = workspace::root().join("examples/mos6502.isa");
    let description = Description::load(path, &Default::default())?;
    let file = workspace::scratch("mos6502-behaviours")?.join("program");
    let (cases, mut tally) = (options.count(40, 300), Tally::default());
    for opcode in (0..=u8::MAX).filter(|&it| it != WRONG_LENGTH) {
        let Some(text) = listed(opcode)? else {
            continue;
        };
        let image = image(opcode, &text, cases)?;
        // The header has a version, the CPU, the stack pointer's place, and the load and start addresses.
        let header = [&b"sim65\x02\0\0\0\0"[..], &ORIGIN.to_le_bytes()].concat();
        fs::write(&file, [&header[..], &image].concat())?;
        let theirs = command!("sim65", file).pipe(b"")?;
        let ours = run(&description, &image)?;
        ensure!(theirs.len() == ours.len(), "sim65 stopped at `{text}`");
        let differing = (CALL_STACK..ours.len()).find(|&at| ours[at] != theirs[at]);
        let byte = |memory: &[u8]| differing.map(|at| (at, memory[at]));
        tally.equal(text, byte(&ours), byte(&theirs));
    }
    Ok(tally.finish("opcodes")? + &format!(", from {cases} states each"))
}

/// The memory below the end of [`DATA`] when the program in `image` asks to write it out.
fn run(description: &Description, image: &[u8]) -> Result<Vec<u8>> {
    let mut memory = Memory::new(0, 1 << 16)?;
    memory.map(0, 1 << 16, Rights::ALL)?;
    memory.write(0, image)?;
    let isa = Isa::new(description as &dyn Target, "").map_err(|it| anyhow!("{it}"))?;
    let mut emulator = Emulator::new(isa, memory)?;
    emulator.set_pc(ORIGIN.into());
    emulator.set_breakpoint(WRITE.into(), true);
    let stop = emulator.run(&mut NoHost, 1 << 20);
    ensure!(stop == Stop::Breakpoint, "at {:#x}: {stop}", emulator.pc());
    let memory = emulator.memory().bytes(0, DATA.end.into(), Rights::READ)?;
    Ok(memory.to_vec())
}

/// Seeded memory with the program for `opcode`, which lists as `text`.
fn image(opcode: u8, text: &str, cases: usize) -> Result<Vec<u8>> {
    let mut rng = Rng::with_seed(opcode.into());
    let mut image = Vec::from_iter((0..DATA.end).map(|_| byte(&mut rng)));
    if text.contains('(') {
        // Any two bytes of the zero page then point into the data, with room for an index.
        let pages = (DATA.start >> 8) as u8..(DATA.end >> 8) as u8 - 1;
        image[..0x100].fill_with(|| rng.u8(pages.clone()));
    }
    let mut source = String::from("ldx #$ff\ntxs\n");
    for number in 0..cases {
        source += &case(&mut rng, opcode, text, number)?;
    }
    let (pages, exit) = (DATA.end >> 8, WRITE + 2);
    write!(
        source,
        "ldx #$ff\ntxs\nlda #<arguments\nsta 0\nlda #>arguments\nsta 1\n\
         lda #0\nldx #{pages}\njsr {WRITE}\nlda #0\njmp {exit}\narguments: .2byte 0, 1\n"
    )?;
    let code = isagen("asm")?.pipe(source.as_bytes())?;
    ensure!(code.len() <= (RECORDS - ORIGIN).into(), "too many cases");
    image[ORIGIN.into()..][..code.len()].copy_from_slice(&code);
    Ok(image)
}

/// Sets a state, runs the instruction, and records the state. One that jumps skips an `inx`.
fn case(rng: &mut Rng, opcode: u8, text: &str, number: usize) -> Result<String> {
    let (mnemonic, after) = (&text[..3], format!("after{number}"));
    let push = |address: &str| format!("lda #>({address})\npha\nlda #<({address})\npha\n");
    let vector = format!("lda #<{after}\nsta $fffe\nlda #>{after}\nsta $ffff\n");
    let (setup, line) = match mnemonic {
        "rts" => (push(&format!("{after}-1")), text.to_owned()),
        "rti" => (
            push(&after) + &format!("lda #{}\npha\n", rng.u8(..)),
            text.to_owned(),
        ),
        "brk" => (vector, text.to_owned()),
        "jmp" if text.contains('(') => (vector, "jmp ($fffe)".to_owned()),
        "jmp" | "jsr" | "bcc" | "bcs" | "beq" | "bmi" | "bne" | "bpl" | "bvc" | "bvs" => {
            (String::new(), format!("{mnemonic} {after}"))
        }
        _ => {
            let small = byte(rng).min(if opcode == WRONG_POINTER { 0xfe } else { 0xff });
            let large = rng.u16(DATA.start..DATA.end - 0x100);
            let line = text.replace("$34", &small.to_string());
            (String::new(), line.replace("$1234", &large.to_string()))
        }
    };
    // sim65's decimal mode is not the NMOS 6502's.
    let decimal = if matches!(mnemonic, "adc" | "sbc") {
        8
    } else {
        0
    };
    let (flags, [a, x, y]) = (rng.u8(..) & !decimal, [(); 3].map(|()| byte(rng)));
    let mut source = format!(
        "{setup}lda #{flags}\npha\nlda #{a}\nldx #{x}\nldy #{y}\nplp\n{line}\ninx\n{after}: php\n"
    );
    let saves = [
        "sta", "stx", "sty", "pla\nsta", "tsx\nstx", "pla\nsta", "pla\nsta", "pla\nsta",
    ];
    for (address, save) in (usize::from(RECORDS) + 8 * number..).zip(saves) {
        writeln!(source, "{save} {address}")?;
    }
    Ok(source)
}

/// A byte that leans to the edges.
fn byte(rng: &mut Rng) -> u8 {
    let edge = rng.choice([0, 1, 0x7f, 0x80, 0xff]).filter(|_| rng.bool());
    edge.unwrap_or_else(|| rng.u8(..))
}
