//! `cargo xtask bench aarch64/decode`: decodes and prints the raw code in the file that the argument
//! names, with isagen, yaxpeax-arm, disarm64 and bad64. Only words that all of them take are counted.

use std::fmt::{Display, Write};
use std::hint::black_box;
use std::process::ExitCode;

use anyhow::{Context, Result};
use disarm64::InsnDisplay;
use isagen_aarch64::{Aarch64, aarch64::Instr};
use isagen_harness::{measure, report};
use isagen_runtime::Style;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction};

const ROUNDS: u32 = 20;
/// How many times as fast as the fastest peer isagen is to be.
const GOAL: f64 = 2.0;

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let code = std::fs::read(std::env::args().nth(1).context("name a file of raw code")?)?;
    let isa = Aarch64::cpu("armv8.2-a")?;
    let mut words = code.as_chunks::<4>().0.to_vec();
    words.retain(|word| {
        Instr::decode(&isa, word, 0).is_some()
            && yaxpeax(word, &mut Instruction::default())
            && disarm(word).is_some()
            && bad(word).is_some()
    });
    let (code, mut theirs) = (words.as_flattened(), Instruction::default());

    // disarm64 finds only the opcode, and reads the operands as it prints them.
    let peers = [
        (
            "yaxpeax-arm",
            each(&words, |word| {
                _ = black_box((yaxpeax(word, &mut theirs), &theirs))
            })?,
        ),
        ("bad64", each(&words, |word| _ = black_box(&bad(word)))?),
    ];
    let typed = each(&words, |word| _ = black_box(&Instr::decode(&isa, word, 0)))?;
    compare("decode to `Instr`", words.len(), typed, &peers);
    let folded = measure::seconds(ROUNDS, || {
        for inst in isa.decode_all(code, 0) {
            let Ok(inst) = inst else { continue };
            black_box((inst.form, inst.operands().fold(0, |all, it| all ^ it.value)));
        }
    })?;
    compare("decode and fold `operands()`", words.len(), folded, &peers);

    let text = &mut String::new();
    let by_yaxpeax = each(&words, |word| {
        let is_decoded = yaxpeax(word, &mut theirs);
        print(text, is_decoded.then_some(&theirs));
    })?;
    let by_disarm = each(&words, |word| {
        print(text, disarm(word).as_ref().map(|it| it.display_at(0)))
    })?;
    let by_bad = each(&words, |word| print(text, bad(word)))?;
    let mut bytes = Vec::new();
    let ours = measure::seconds(ROUNDS, || {
        for inst in isa.decode_all(code, 0) {
            let Ok(inst) = inst else { continue };
            bytes.clear();
            inst.print(Style::Listing, &mut bytes);
            black_box(&bytes);
        }
    })?;
    let peers = [
        ("yaxpeax-arm", by_yaxpeax),
        ("disarm64", by_disarm),
        ("bad64", by_bad),
    ];
    compare("decode and print", words.len(), ours, &peers);
    Ok(())
}

#[inline]
fn yaxpeax(word: &[u8; 4], inst: &mut Instruction) -> bool {
    (InstDecoder::default().decode_into(inst, &mut U8Reader::new(word))).is_ok()
}

#[inline]
fn disarm(word: &[u8; 4]) -> Option<disarm64::Opcode> {
    disarm64::decoder::decode(u32::from_le_bytes(*word))
}

#[inline]
fn bad(word: &[u8; 4]) -> Option<bad64::Instruction> {
    bad64::decode(u32::from_le_bytes(*word), 0).ok()
}

#[inline]
fn print(text: &mut String, inst: Option<impl Display>) {
    text.clear();
    black_box((inst.map(|it| write!(text, "{it}").is_ok()), text));
}

/// The seconds that `work` takes on all the `words`.
fn each(words: &[[u8; 4]], mut work: impl FnMut(&[u8; 4])) -> Result<f64> {
    measure::seconds(ROUNDS, || words.iter().for_each(&mut work))
}

/// Reports our time for `count` instructions beside that of each peer.
fn compare(what: &str, count: usize, ours: f64, peers: &[(&str, f64)]) {
    let (each, what) = (1e9 / count as f64, format!("{what}, {count} instructions"));
    for &(peer, theirs) in peers {
        report::speed(&what, "ns", ours * each, (peer, theirs * each), GOAL);
    }
}
