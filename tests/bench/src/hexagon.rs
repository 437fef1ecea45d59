//! The Hexagon library's speed, beside llvm-mc and yaxpeax-hexagon.

use std::fmt::Write;
use std::fs;
use std::hint::black_box;

use anyhow::{Context as _, Result, ensure};
use isagen_harness::corpus::{Emit, Program};
use isagen_harness::cross::Target;
use isagen_harness::measure::{self, seconds};
use isagen_harness::process::Run;
use isagen_harness::{cache, command, report, workspace};
use isagen_hexagon::hexagon::Instr;
use isagen_runtime::packet::{DecodedPacket, Mode, Packet, Prefix};
use isagen_runtime::{Inst, NoSymbols, SpaceId};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_hexagon::{InstDecoder, InstructionPacket};

use isagen_conform::hexagon::{Machine, corpus, llvm};

pub const BENCHES: &[crate::Bench] = &[("encode", encode), ("decode", decode)];

const LINES: usize = 100_000;
const ROUNDS: u32 = 30;

/// Matches and encodes zlib's one-word packets.
fn encode() -> Result<()> {
    let words = corpus::zlib_words()?;
    let lines: Vec<_> = words
        .iter()
        .map(|it| it.trim_matches(['{', ' ', '}']))
        .cycle()
        .take(LINES)
        .collect();
    let source = workspace::scratch("hexagon-encode")?.join("lines.s");
    fs::write(&source, lines.join("\n") + "\n")?;
    let mut peer = llvm::llvm_mc(Machine::DEFAULT);
    peer.args(["-filetype=obj", "-o", "/dev/null"]).arg(&source);
    let theirs = (
        "llvm-mc",
        measure::usage(&peer)?.seconds * 1e9 / LINES as f64,
    );

    let (isa, mut inst) = (Machine::DEFAULT.isa()?, Inst::default());
    let mut code = Vec::with_capacity(4 * LINES);
    let alone = seconds(ROUNDS, || {
        code.clear();
        for line in &lines {
            if isa.match_into(SpaceId::MAIN, line.as_bytes(), &mut NoSymbols, &mut inst) {
                isa.encode_alone(&inst, 0)
                    .iter()
                    .for_each(|word| code.extend_from_slice(&word[..4]));
            }
        }
    })?;
    ensure!(code.len() == 4 * LINES, "a line did not assemble");
    report::speed(
        "match and encode a line",
        "ns",
        alone * 1e9 / LINES as f64,
        theirs,
        100.0,
    );

    let mut packet = Packet::default();
    let checked = Machine::DEFAULT.with_packer(|packer| {
        seconds(ROUNDS, || {
            code.clear();
            for line in &lines {
                packet.clear();
                if isa.match_into(SpaceId::MAIN, line.as_bytes(), &mut NoSymbols, &mut inst)
                    && packer.push(&mut packet, &inst, Prefix::Auto).is_ok()
                    && let Ok(formed) = packer.form(&packet, Mode::Arrange)
                    && let Ok(bytes) = packer.encode(&formed, 0, |_, _, _| None)
                {
                    code.extend_from_slice(&bytes);
                }
            }
        })
    })?;
    ensure!(code.len() == 4 * LINES, "a packet did not assemble");
    report::speed(
        "the same as a checked packet",
        "ns",
        checked * 1e9 / LINES as f64,
        theirs,
        100.0,
    );
    Ok(())
}

/// What is done with each decoded packet.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Forms,
    Typed,
    Folded,
    Printed,
}

/// Decodes, and then prints, those of SQLite's packets that yaxpeax-hexagon accepts.
fn decode() -> Result<()> {
    let (isa, peer) = (Machine::DEFAULT.isa()?, InstDecoder::default());
    let (mut ours, mut theirs) = (DecodedPacket::default(), InstructionPacket::default());
    let (all, mut code, mut count) = (sqlite_code()?, Vec::new(), 0);
    let mut rest = &all[..];
    while !rest.is_empty() {
        ensure!(
            isa.decode_packet(rest, 0, &mut ours),
            "a packet of SQLite did not decode"
        );
        let packet = rest
            .split_off(..ours.size())
            .context("a packet past the end")?;
        if peer
            .decode_into(&mut theirs, &mut U8Reader::new(packet))
            .is_ok()
        {
            code.extend_from_slice(packet);
            count += 1;
        }
    }
    let (mut bytes, mut string) = (Vec::with_capacity(1 << 24), String::with_capacity(1 << 24));
    let mut our_pass = |way: Way| {
        let (mut offset, mut sum) = (0, 0);
        bytes.clear();
        while isa.decode_packet(&code[offset..], offset as u64, &mut ours) {
            offset += ours.size();
            let insts = ours.insts().iter().map(|&it| isa.bind(it));
            match way {
                Way::Forms => _ = black_box(&ours),
                Way::Typed => insts.for_each(|it| _ = black_box(Instr::of(&it))),
                Way::Folded => {
                    insts.for_each(|it| sum = it.operands().fold(sum, |sum, it| sum ^ it.value))
                }
                Way::Printed => isa.print_packet(&ours, &mut bytes),
            }
        }
        sum
    };
    let mut their_pass = |print: bool| {
        let mut reader = U8Reader::new(&code);
        string.clear();
        while peer.decode_into(&mut theirs, &mut reader).is_ok() {
            if print {
                _ = write!(string, "{theirs}");
            }
            black_box(&theirs);
        }
    };
    for (what, way, goal) in [
        ("decode a packet, with no operand read", Way::Forms, 2.0),
        ("decode it to `Instr`s", Way::Typed, 2.0),
        ("decode it and fold `operands()`", Way::Folded, 2.0),
        ("decode and print it", Way::Printed, 4.0),
    ] {
        let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..ROUNDS {
            ours = ours.min(seconds(1, || our_pass(way))? * 1e9 / f64::from(count));
            theirs = theirs
                .min(seconds(1, || their_pass(way == Way::Printed))? * 1e9 / f64::from(count));
        }
        report::speed(what, "ns", ours, ("yaxpeax-hexagon", theirs), goal);
    }
    Ok(())
}

/// The code that llvm-mc makes of clang's output for SQLite.
fn sqlite_code() -> Result<Vec<u8>> {
    let sources = Program::Sqlite.compile(Target::Hexagon, Emit::Assembly, &[])?;
    let source = sources.first().context("no assembly for SQLite")?;
    let name = format!("hexagon/{}/sqlite.bin", cache::digest(source));
    let path = cache::entry(&name, |path| {
        let object = path.with_extension("o");
        llvm::llvm_mc(Machine::DEFAULT)
            .args(["-filetype=obj", "-o"])
            .arg(&object)
            .arg(source)
            .run()?;
        command!(
            "llvm-objcopy-22",
            "-O",
            "binary",
            "-j",
            ".text",
            object,
            path
        )
        .run()
    })?;
    Ok(fs::read(path)?)
}
