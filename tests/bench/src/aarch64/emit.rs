//! Emits A64 code with run-time registers, through the code buffer and through dynasm-rs.

use std::hint::black_box;

use anyhow::{Result, ensure};
use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, SimpleAssembler, VecAssembler, dynasm};
use isagen_aarch64::Aarch64;
use isagen_aarch64::aarch64::Emit;
use isagen_aarch64::aarch64::class::{ArithmeticShift, Cond, W, X, Xsp};
use isagen_asm::CodeBuffer;
use isagen_harness::report;

use crate::peers::{BLOCK, BLOCKS, FUNCTIONS, time_emitting};

const ADDRESS: u64 = 0x10000;

/// What a JIT knows only when it runs: four registers and an offset.
#[derive(Clone, Copy)]
struct Choice {
    codes: [u8; 4],
    values: [X; 3],
    /// The low word of the second value.
    word: W,
    /// The first value as an address, and the fourth register.
    bases: [Xsp; 2],
    offset: u32,
}

#[inline(never)]
fn typed(code: &mut CodeBuffer<'_, Aarch64>, choice: &Choice) -> isagen_asm::Result<()> {
    let ([a, b, c], word, offset) = (choice.values, choice.word, choice.offset);
    let [pointer, base] = choice.bases;
    code.ldr_x_offset_with(a, base, offset)?;
    code.ldr_x_offset_with(b, base, 8)?;
    code.add_shift_x(c, a, b)?;
    code.add_imm_x(pointer, pointer, offset)?;
    code.lsl_imm_x(b, c, 3)?;
    code.eor_shift_x(a, a, b)?;
    code.mul_x(c, c, a)?;
    code.sub_shift_x_with(b, b, c, ArithmeticShift::LSL, 2)?;
    code.and_imm_x(pointer, b, 255)?;
    code.ldr_w_offset_with(word, pointer, offset)?;
    code.csel_x(c, c, b, Cond::LT)?;
    code.str_x_offset_with(c, base, offset)?;
    code.stp_x_offset_with(a, b, base, 16)?;
    code.movz_x_with(a, 0x1234, 16)
}

#[inline(never)]
#[expect(clippy::useless_conversion, reason = "dynasm converts each register")]
fn by_dynasm(ops: &mut impl DynasmApi, choice: &Choice) {
    let ([a, b, c, d], offset) = (choice.codes, choice.offset);
    dynasm!(ops
        ; .arch aarch64
        ; ldr X(a), [XSP(d), offset]
        ; ldr X(b), [XSP(d), 8]
        ; add X(c), X(a), X(b)
        ; add XSP(a), XSP(a), offset
        ; lsl X(b), X(c), 3
        ; eor X(a), X(a), X(b)
        ; mul X(c), X(c), X(a)
        ; sub X(b), X(b), X(c), lsl 2
        ; and XSP(a), X(b), 255
        ; ldr W(b), [XSP(a), offset]
        ; csel X(c), X(c), X(b), lt
        ; str X(c), [XSP(d), offset]
        ; stp X(a), X(b), [XSP(d), 16]
        ; movz X(a), 0x1234, lsl 16
    );
}

pub fn emit() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut choose = || {
        let codes @ [a, b, c, d] = [(); 4].map(|()| rng.u8(..29));
        let (value, base) = (
            |it: u8| X::from_code(it.into()),
            |it: u8| Xsp::from_code(it.into()),
        );
        Some(Choice {
            codes,
            values: [value(a)?, value(b)?, value(c)?],
            word: W::from_code(b.into())?,
            bases: [base(a)?, base(d)?],
            offset: 8 * rng.u32(..64),
        })
    };
    let choices = Vec::from_iter((0..BLOCKS).map(|_| choose().expect("each code is below 31")));
    for blocks in FUNCTIONS {
        println!("  functions of {} instructions", blocks * BLOCK);
        straight(&choices, blocks)?;
        with_labels(&choices, blocks)?;
    }
    Ok(())
}

/// Code with no labels. Both keep their memory between functions.
fn straight(choices: &[Choice], blocks: usize) -> Result<()> {
    let mut ops = SimpleAssembler::new();
    let peer = time_emitting(choices, blocks, |function| {
        ops.ops.clear();
        function.iter().for_each(|it| by_dynasm(&mut ops, it));
        Ok(black_box(&ops.ops).len())
    })?;
    let mut code = CodeBuffer::typed(&Aarch64::cpu("")?, ADDRESS);
    let ours = time_emitting(choices, blocks, |function| {
        function.iter().try_for_each(|it| typed(&mut code, it))?;
        Ok(black_box(&code.finish_in_place()?.bytes).len())
    })?;
    report::size("typed", "ns", ours, ("dynasm-rs", peer), 1.0);
    (choices[choices.len() - blocks..].iter()).try_for_each(|it| typed(&mut code, it))?;
    ensure!(code.finish()?.bytes == ops.ops, "the two give other bytes");
    Ok(())
}

/// Each block is a loop, so it has a label and a branch.
#[expect(clippy::useless_conversion, reason = "dynasm converts each register")]
fn with_labels(choices: &[Choice], blocks: usize) -> Result<()> {
    let mut ops = VecAssembler::<Aarch64Relocation>::new(ADDRESS as usize);
    let peer = time_emitting(choices, blocks, |function| {
        for choice in function {
            let (top, a) = (ops.new_dynamic_label(), choice.codes[0]);
            ops.dynamic_label(top);
            by_dynasm(&mut ops, choice);
            dynasm!(ops; .arch aarch64; cbnz X(a), =>top);
        }
        Ok(ops.drain()?.count())
    })?;
    let mut code = CodeBuffer::typed(&Aarch64::cpu("")?, ADDRESS);
    let ours = time_emitting(choices, blocks, |function| {
        for choice in function {
            let top = code.here()?;
            typed(&mut code, choice)?;
            code.cbnz_x(choice.values[0], top)?;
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
