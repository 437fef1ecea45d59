//! Decodes rv64gc code with isagen, riscv-decode and raki, on the words that each accepts.

use std::fmt::Write;
use std::hint::black_box;

use anyhow::Result;
use isagen_harness::{measure, report};
use isagen_riscv::{Riscv, riscv::Instr};
use isagen_runtime::Style;
use raki::Decode;

const ROUNDS: u32 = 20;

pub fn decode(code: &[u8]) -> Result<()> {
    let isa = Riscv::cpu("rv64gc")?;

    let (subset, count) = accepted(code, |word| riscv_decode::decode(word).is_ok());
    let ours = measure::seconds(ROUNDS, || {
        for inst in isa.decode_all(&subset, 0) {
            let Ok(inst) = inst else { continue };
            black_box((inst.form, inst.operands().fold(0, |all, it| all ^ it.value)));
        }
    })?;
    let theirs = measure::seconds(ROUNDS, || {
        for inst in words(&subset).flat_map(riscv_decode::decode) {
            black_box((std::mem::discriminant(&inst), operands(inst)));
        }
    })?;
    let typed = measure::seconds(ROUNDS, || {
        for inst in isa.decode_all(&subset, 0) {
            let Ok(inst) = inst else { continue };
            black_box(Instr::of(&inst));
        }
    })?;
    let peer = ("riscv-decode", theirs);
    compare("decode to `Instr`", count, typed, peer, 2.0);
    compare("decode and fold `operands()`", count, ours, peer, 2.0);

    let (subset, count) = accepted(code, |word| raki_decode(word).is_some());
    let (mut bytes, mut text) = (Vec::new(), String::new());
    let ours = measure::seconds(ROUNDS, || {
        for inst in isa.decode_all(&subset, 0) {
            let Ok(inst) = inst else { continue };
            bytes.clear();
            inst.print(Style::Listing, &mut bytes);
            black_box(&bytes);
        }
    })?;
    let theirs = measure::seconds(ROUNDS, || {
        for inst in words(&subset).filter_map(raki_decode) {
            text.clear();
            let written = write!(text, "{inst}");
            black_box((written.is_ok(), &text));
        }
    })?;
    compare("decode and print", count, ours, ("raki", theirs), 4.0);
    Ok(())
}

fn compare(what: &str, count: usize, ours: f64, (peer, theirs): (&str, f64), goal: f64) {
    let each = 1e9 / count as f64;
    let what = format!("{what}, {count} instructions");
    report::speed(&what, "ns", ours * each, (peer, theirs * each), goal);
}

fn length(word: u32) -> usize {
    if word & 3 == 3 { 4 } else { 2 }
}

/// The instructions of `code`, as the peers take them.
fn words(mut code: &[u8]) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let mut word = u32::from(u16::from_le_bytes(*code.first_chunk()?));
        if length(word) == 4 {
            word = u32::from_le_bytes(*code.first_chunk()?);
        }
        code = &code[length(word)..];
        Some(word)
    })
}

/// The instructions of `code` that a peer accepts, and how many they are.
fn accepted(code: &[u8], accepts: impl Fn(u32) -> bool) -> (Vec<u8>, usize) {
    let words: Vec<u32> = words(code).filter(|&word| accepts(word)).collect();
    let bytes = |&word: &u32| word.to_le_bytes().into_iter().take(length(word));
    (words.iter().flat_map(bytes).collect(), words.len())
}

fn raki_decode(word: u32) -> Option<raki::Instruction> {
    match length(word) {
        4 => word.decode(raki::Isa::Rv64).ok(),
        _ => (word as u16).decode(raki::Isa::Rv64).ok(),
    }
}

/// Reads every operand. riscv-decode has them behind accessors, by format.
fn operands(inst: riscv_decode::Instruction) -> u32 {
    use riscv_decode::Instruction::*;
    match inst {
        Lui(it) | Auipc(it) => it.rd() ^ it.imm(),
        Jal(it) => it.rd() ^ it.imm(),
        Jalr(it) | Lb(it) | Lh(it) | Lw(it) | Lbu(it) | Lhu(it) | Lwu(it) | Ld(it) | Addi(it)
        | Slti(it) | Sltiu(it) | Xori(it) | Ori(it) | Andi(it) | Addiw(it) | Flw(it) => {
            it.rd() ^ it.rs1() ^ it.imm()
        }
        Beq(it) | Bne(it) | Blt(it) | Bge(it) | Bltu(it) | Bgeu(it) => {
            it.rs1() ^ it.rs2() ^ it.imm()
        }
        Sb(it) | Sh(it) | Sw(it) | Sd(it) | Fsw(it) => it.rs1() ^ it.rs2() ^ it.imm(),
        Slli(it) | Srli(it) | Srai(it) | Slliw(it) | Srliw(it) | Sraiw(it) => {
            it.rd() ^ it.rs1() ^ it.shamt()
        }
        Add(it) | Sub(it) | Sll(it) | Slt(it) | Sltu(it) | Xor(it) | Srl(it) | Sra(it) | Or(it)
        | And(it) | Mul(it) | Mulh(it) | Mulhsu(it) | Mulhu(it) | Div(it) | Divu(it) | Rem(it)
        | Remu(it) | SfenceVma(it) | Addw(it) | Subw(it) | Sllw(it) | Srlw(it) | Sraw(it)
        | Mulw(it) | Divw(it) | Divuw(it) | Remw(it) | Remuw(it) | Fadds(it) | Fsubs(it)
        | Fmuls(it) | Fdivs(it) | Fsqrts(it) | Fsgnjs(it) | Fsgnjns(it) | Fsgnjxs(it)
        | Fmins(it) | Fmaxs(it) | Fcvtws(it) | Fcvtwus(it) | Fmvxw(it) | Feqs(it) | Flts(it)
        | Fles(it) | Fclasss(it) | Fcvtsw(it) | Fcvtswu(it) | Fmvwx(it) | AmoswapW(it)
        | AmoaddW(it) | AmoxorW(it) | AmoandW(it) | AmoorW(it) | AmominW(it) | AmomaxW(it)
        | AmominuW(it) | AmomaxuW(it) | LrW(it) | ScW(it) | AmoswapD(it) | AmoaddD(it)
        | AmoxorD(it) | AmoandD(it) | AmoorD(it) | AmominD(it) | AmomaxD(it) | AmominuD(it)
        | AmomaxuD(it) | LrD(it) | ScD(it) => it.rd() ^ it.rs1() ^ it.rs2(),
        Fence(it) => it.pred() ^ it.succ(),
        Csrrw(it) | Csrrs(it) | Csrrc(it) => it.rd() ^ it.csr() ^ it.rs1(),
        Csrrwi(it) | Csrrsi(it) | Csrrci(it) => it.rd() ^ it.csr() ^ it.zimm(),
        Fmadds(it) | Fmsubs(it) | Fnmsubs(it) | Fnmadds(it) => {
            it.rd() ^ it.rs1() ^ it.rs2() ^ it.rs3()
        }
        _ => 0,
    }
}
