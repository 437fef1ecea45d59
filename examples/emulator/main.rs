//! An RV32I emulator on the typed accessors. It holds no mask, shift or opcode number.
//!
//! `cargo run -p isagen-examples examples/emulator/primes.s` assembles a program and runs it from
//! address 0, with Linux's `write` and `exit` as its only system calls.

use std::{io::Write, ops::Range, process::ExitCode};

use anyhow::{Context as _, Result, bail, ensure};
use isagen_asm::Assembler;
use isagen_riscv::Riscv;
use isagen_riscv::riscv::{Opcode, class::Gpr, fields, reg::*};
use isagen_runtime::{Context, Decoded, Instruction};

/// Matches on the opcode, and gives each arm the accessors of its own form.
macro_rules! execute {
    ($inst:ident as $it:ident { $($form:ident => $effect:expr,)* }) => {
        match $inst.opcode() {
            $(Opcode::$form => {
                let $it = fields::$form::of($inst).expect("the opcode is the form's");
                $effect
            })*
            Opcode::Fence | Opcode::FenceTso | Opcode::FenceI | Opcode::Ecall => {}
            _ => bail!("`{}` is not emulated", $inst),
        }
    };
}

#[derive(Default)]
struct Hart {
    x: [u32; 32],
    next: u32,
    memory: Vec<u8>,
}

impl Hart {
    fn u(&self, register: Gpr) -> u32 {
        self.x[register.code()]
    }

    fn s(&self, register: Gpr) -> i32 {
        self.u(register) as i32
    }

    fn set(&mut self, register: Gpr, value: impl Into<i64>) {
        self.x[register.code()] = value.into() as u32;
        self.x[ZERO.code()] = 0;
    }

    fn span(&self, base: Gpr, offset: i64, len: usize) -> Result<Range<usize>> {
        let start = self.u(base).wrapping_add(offset as u32) as usize;
        let fits = start + len <= self.memory.len();
        ensure!(fits, "{len} bytes at {start:#x} are not all in memory");
        Ok(start..start + len)
    }

    fn load<const N: usize>(&self, base: Gpr, offset: i64) -> Result<[u8; N]> {
        Ok(self.memory[self.span(base, offset, N)?].try_into()?)
    }

    fn store(&mut self, from: Gpr, base: Gpr, offset: i64, len: usize) -> Result<()> {
        let (span, value) = (self.span(base, offset, len)?, self.u(from).to_le_bytes());
        self.memory[span].copy_from_slice(&value[..len]);
        Ok(())
    }

    fn jump(&mut self, link: Gpr, to: u32) {
        self.set(link, self.next);
        self.next = to & !1;
    }

    fn step(&mut self, inst: &Instruction<Riscv, Decoded>) -> Result<()> {
        let (h, pc) = (self, inst.address() as u32);
        h.next = pc + u32::from(inst.len);
        let near = |distance: i64| pc.wrapping_add(distance as u32);
        execute!(inst as i {
            Lui => h.set(i.rd(), i.imm() << 12),
            Auipc => h.set(i.rd(), near(i.imm() << 12)),
            Jal => h.jump(i.rd(), near(i.target())),
            Jalr => h.jump(i.rd(), h.u(i.rs1()).wrapping_add(i.offset() as u32)),
            Beq => if h.u(i.rs1()) == h.u(i.rs2()) { h.next = near(i.target()) },
            Bne => if h.u(i.rs1()) != h.u(i.rs2()) { h.next = near(i.target()) },
            Blt => if h.s(i.rs1()) < h.s(i.rs2()) { h.next = near(i.target()) },
            Bge => if h.s(i.rs1()) >= h.s(i.rs2()) { h.next = near(i.target()) },
            Bltu => if h.u(i.rs1()) < h.u(i.rs2()) { h.next = near(i.target()) },
            Bgeu => if h.u(i.rs1()) >= h.u(i.rs2()) { h.next = near(i.target()) },
            Lb => h.set(i.rd(), i8::from_le_bytes(h.load(i.rs1(), i.offset())?)),
            Lh => h.set(i.rd(), i16::from_le_bytes(h.load(i.rs1(), i.offset())?)),
            Lw => h.set(i.rd(), i32::from_le_bytes(h.load(i.rs1(), i.offset())?)),
            Lbu => h.set(i.rd(), u8::from_le_bytes(h.load(i.rs1(), i.offset())?)),
            Lhu => h.set(i.rd(), u16::from_le_bytes(h.load(i.rs1(), i.offset())?)),
            Sb => h.store(i.rs2(), i.rs1(), i.offset(), 1)?,
            Sh => h.store(i.rs2(), i.rs1(), i.offset(), 2)?,
            Sw => h.store(i.rs2(), i.rs1(), i.offset(), 4)?,
            Addi => h.set(i.rd(), h.u(i.rs1()).wrapping_add(i.imm() as u32)),
            Slti => h.set(i.rd(), h.s(i.rs1()) < i.imm() as i32),
            Sltiu => h.set(i.rd(), h.u(i.rs1()) < i.imm() as u32),
            Xori => h.set(i.rd(), h.u(i.rs1()) ^ i.imm() as u32),
            Ori => h.set(i.rd(), h.u(i.rs1()) | i.imm() as u32),
            Andi => h.set(i.rd(), h.u(i.rs1()) & i.imm() as u32),
            Slli => h.set(i.rd(), h.u(i.rs1()) << i.shamt()),
            Srli => h.set(i.rd(), h.u(i.rs1()) >> i.shamt()),
            Srai => h.set(i.rd(), h.s(i.rs1()) >> i.shamt()),
            Add => h.set(i.rd(), h.u(i.rs1()).wrapping_add(h.u(i.rs2()))),
            Sub => h.set(i.rd(), h.u(i.rs1()).wrapping_sub(h.u(i.rs2()))),
            Slt => h.set(i.rd(), h.s(i.rs1()) < h.s(i.rs2())),
            Sltu => h.set(i.rd(), h.u(i.rs1()) < h.u(i.rs2())),
            Xor => h.set(i.rd(), h.u(i.rs1()) ^ h.u(i.rs2())),
            Or => h.set(i.rd(), h.u(i.rs1()) | h.u(i.rs2())),
            And => h.set(i.rd(), h.u(i.rs1()) & h.u(i.rs2())),
            Sll => h.set(i.rd(), h.u(i.rs1()).wrapping_shl(h.u(i.rs2()))),
            Srl => h.set(i.rd(), h.u(i.rs1()).wrapping_shr(h.u(i.rs2()))),
            Sra => h.set(i.rd(), h.s(i.rs1()).wrapping_shr(h.u(i.rs2()))),
        });
        Ok(())
    }
}

/// Assembles and runs `source`, with 1 MiB of stack above it, and returns its exit status.
fn run(source: Vec<u8>, mut output: impl Write) -> Result<u8> {
    let (isa, mut hart) = (Riscv::cpu("rv32i")?, Hart::default());
    hart.memory = isagen_asm::assemble(Assembler::at(isa.erased(), 0), source)?.into_image();
    hart.memory.resize(hart.memory.len() + (1 << 20), 0);
    hart.set(SP, hart.memory.len() as u32 & !15);
    loop {
        let pc = hart.next;
        let decoded = isa.decode_word(&hart.load::<4>(ZERO, pc.into())?, &Context::at(pc.into()));
        let inst = isa.bind(decoded.with_context(|| format!("no instruction at {pc:#x}"))?);
        hart.step(&inst).with_context(|| format!("at {pc:#x}"))?;
        match (inst.opcode(), hart.u(A7)) {
            (Opcode::Ecall, 64) => {
                output.write_all(&hart.memory[hart.span(A1, 0, hart.u(A2) as usize)?])?;
                hart.set(A0, hart.u(A2));
            }
            (Opcode::Ecall, 93) => return Ok(hart.u(A0) as u8),
            (Opcode::Ecall, number) => bail!("at {pc:#x}: there is no system call {number}"),
            _ => {}
        }
    }
}

fn main() -> Result<ExitCode> {
    let path = std::env::args().nth(1).context("usage: emulator FILE.s")?;
    let source = std::fs::read(&path).context(path)?;
    Ok(run(source, std::io::stdout())?.into())
}

#[cfg(test)]
mod tests;
