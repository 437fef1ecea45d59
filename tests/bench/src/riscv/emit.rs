//! Emits rv64 code with run-time registers: through the code buffer, dynasm-rs, and shifts and ors.

use std::hint::black_box;

use anyhow::{Result, ensure};
use dynasmrt::riscv::RiscvRelocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, SimpleAssembler, VecAssembler, dynasm};
use isagen_asm::CodeBuffer;
use isagen_harness::report;
use isagen_riscv::Riscv;
use isagen_riscv::riscv::{Emit, build, class::Gpr};

use crate::peers::{BLOCK, BLOCKS, FUNCTIONS, time_emitting as time};

const ADDRESS: u64 = 0x10000;

/// What a JIT knows only when it runs: four registers and an offset.
#[derive(Clone, Copy)]
struct Choice {
    codes: [u8; 4],
    registers: [Gpr; 4],
    offset: i32,
}

#[inline(never)]
fn typed(code: &mut CodeBuffer<'_, Riscv>, choice: &Choice) -> isagen_asm::Result<()> {
    let ([a, b, c, d], offset) = (choice.registers, choice.offset);
    code.ld(a, offset, d)?;
    code.ld(b, 8, d)?;
    code.add(c, a, b)?;
    code.addi(a, a, offset)?;
    code.slli(b, c, 3)?;
    code.xor(a, a, b)?;
    code.mul(c, c, a)?;
    code.sub(b, b, c)?;
    code.andi(a, b, 255)?;
    code.lw(b, offset, a)?;
    code.addw(c, c, b)?;
    code.sd(c, offset, d)?;
    code.sw(a, 16, d)?;
    code.lui(a, 0x12345)
}

#[inline(never)]
fn erased(code: &mut CodeBuffer<'_>, choice: &Choice) -> Result<()> {
    let ([a, b, c, d], offset) = (choice.registers, choice.offset.into());
    code.push(build::ld(a, offset, d)?)?;
    code.push(build::ld(b, 8, d)?)?;
    code.push(build::add(c, a, b))?;
    code.push(build::addi(a, a, offset)?)?;
    code.push(build::slli(b, c, 3)?)?;
    code.push(build::xor(a, a, b))?;
    code.push(build::mul(c, c, a))?;
    code.push(build::sub(b, b, c))?;
    code.push(build::andi(a, b, 255)?)?;
    code.push(build::lw(b, offset, a)?)?;
    code.push(build::addw(c, c, b))?;
    code.push(build::sd(c, offset, d)?)?;
    code.push(build::sw(a, 16, d)?)?;
    Ok(code.push(build::lui(a, 0x12345)?)?)
}

#[inline(never)]
#[expect(clippy::useless_conversion, reason = "dynasm converts each register")]
fn by_dynasm(ops: &mut impl DynasmApi, choice: &Choice) {
    let ([a, b, c, d], offset) = (choice.codes, choice.offset);
    dynasm!(ops
        ; .arch riscv64
        ; .feature G
        ; ld X(a), [X(d), offset]
        ; ld X(b), [X(d), 8]
        ; add X(c), X(a), X(b)
        ; addi X(a), X(a), offset
        ; slli X(b), X(c), 3
        ; xor X(a), X(a), X(b)
        ; mul X(c), X(c), X(a)
        ; sub X(b), X(b), X(c)
        ; andi X(a), X(b), 255
        ; lw X(b), [X(a), offset]
        ; addw X(c), X(c), X(b)
        ; sd X(c), [X(d), offset]
        ; sw X(a), [X(d), 16]
        ; lui X(a), 0x12345000
    );
}

#[inline(never)]
fn by_shifts(out: &mut Vec<u8>, choice: &Choice) {
    let ([a, b, c, d], offset) = (choice.codes.map(u32::from), choice.offset as u32);
    let mut put = |word: u32| out.extend_from_slice(&word.to_le_bytes());
    let word = |fixed: u32, rd: u32, rs1: u32, last: u32| fixed | rd << 7 | rs1 << 15 | last << 20;
    let store = |fixed, rs2, at: u32, rs1| word(fixed, at & 31, rs1, rs2 | at & !31);
    put(word(0x3003, a, d, offset));
    put(word(0x3003, b, d, 8));
    put(word(0x33, c, a, b));
    put(word(0x13, a, a, offset));
    put(word(0x1013, b, c, 3));
    put(word(0x4033, a, a, b));
    put(word(0x0200_0033, c, c, a));
    put(word(0x4000_0033, b, b, c));
    put(word(0x7013, a, b, 255));
    put(word(0x2003, b, a, offset));
    put(word(0x3b, c, c, b));
    put(store(0x3023, c, offset, d));
    put(store(0x2023, a, 16, d));
    put(word(0x1234_5037, a, 0, 0));
}

pub fn emit() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let choices = Vec::from_iter((0..BLOCKS).map(|_| {
        let codes = [(); 4].map(|()| rng.u8(5..32));
        Choice {
            codes,
            registers: codes.map(|it| Gpr::from_code(it.into()).expect("it is below 32")),
            offset: 8 * rng.i32(-8..56),
        }
    }));
    for blocks in FUNCTIONS {
        println!("  functions of {} instructions", blocks * BLOCK);
        straight(&choices, blocks)?;
        with_labels(&choices, blocks)?;
    }
    Ok(())
}

/// Code with no labels. Each way keeps its memory between functions, but for the erased buffer.
fn straight(choices: &[Choice], blocks: usize) -> Result<()> {
    let (mut ops, mut words) = (SimpleAssembler::new(), Vec::new());
    let peer = time(choices, blocks, |function| {
        ops.ops.clear();
        function.iter().for_each(|it| by_dynasm(&mut ops, it));
        Ok(black_box(&ops.ops).len())
    })?;
    let shifts = time(choices, blocks, |function| {
        words.clear();
        function.iter().for_each(|it| by_shifts(&mut words, it));
        Ok(black_box(&words).len())
    })?;
    for (cpu, goal) in [("rv64g", 1.0), ("rv64gc", 3.0)] {
        let (isa, mut last) = (Riscv::cpu(cpu)?, Vec::new());
        let mut code = CodeBuffer::typed(&isa, ADDRESS);
        let ours = time(choices, blocks, |function| {
            function.iter().try_for_each(|it| typed(&mut code, it))?;
            Ok(black_box(&code.finish_in_place()?.bytes).len())
        })?;
        report::size(
            &format!("typed, {cpu}"),
            "ns",
            ours,
            ("dynasm-rs", peer),
            goal,
        );
        let ours = time(choices, blocks, |function| {
            let mut code = CodeBuffer::new(isa.erased(), ADDRESS);
            function.iter().try_for_each(|it| erased(&mut code, it))?;
            last = code.finish()?.bytes;
            Ok(last.len())
        })?;
        report::size(
            &format!("`build::`, {cpu}"),
            "ns",
            ours,
            ("shifts and ors", shifts),
            15.0,
        );
        let all_agree = last == ops.ops && last == words;
        ensure!(all_agree || cpu == "rv64gc", "the ways give other bytes");
    }
    Ok(())
}

/// Each block is a loop, so it has a label and a branch.
#[expect(clippy::useless_conversion, reason = "dynasm converts each register")]
fn with_labels(choices: &[Choice], blocks: usize) -> Result<()> {
    let mut ops = VecAssembler::<RiscvRelocation>::new(ADDRESS as usize);
    let peer = time(choices, blocks, |function| {
        for choice in function {
            let (top, [a, b, ..]) = (ops.new_dynamic_label(), choice.codes);
            ops.dynamic_label(top);
            by_dynasm(&mut ops, choice);
            dynasm!(ops; .arch riscv64; .feature G; bne X(a), X(b), =>top);
        }
        Ok(ops.drain()?.count())
    })?;
    let mut code = CodeBuffer::typed(&Riscv::cpu("rv64g")?, ADDRESS);
    let ours = time(choices, blocks, |function| {
        for choice in function {
            let (top, [a, b, ..]) = (code.here()?, choice.registers);
            typed(&mut code, choice)?;
            code.bne(a, b, top)?;
        }
        Ok(black_box(&code.finish_in_place()?.bytes).len())
    })?;
    report::size(
        "typed, each block a loop",
        "ns",
        ours,
        ("dynasm-rs", peer),
        1.0,
    );
    Ok(())
}
