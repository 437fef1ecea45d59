//! An RV32I emulator on the typed accessors. It holds no mask, shift or opcode number.
//!
//! `cargo run -p isagen-examples examples/emulator/primes.s` assembles a program and runs it from
//! address 0, with Linux's `write` and `exit` as its only system calls.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use isagen_asm::Assembler;
use isagen_riscv::Riscv;
use isagen_riscv::riscv::reg::{A0, A1, A2, A7, SP, ZERO};
use isagen_riscv::riscv::{Opcode, class::Gpr, fields};
use isagen_runtime::{Context, Decoded, Instruction};

const MEMORY: usize = 1 << 20;

/// Matches on the opcode, and gives each arm the accessors of its own form.
macro_rules! execute {
    ($inst:ident as $it:ident { $($($form:ident)|+ => $effect:expr,)* }) => {
        match $inst.opcode() {
            $($(Opcode::$form => {
                #[allow(unused_variables)]
                let $it = fields::$form::of($inst).expect("the opcode is the form's");
                $effect
            })+)*
            _ => bail!("`{}` is not emulated", $inst),
        }
    };
}

struct Hart<W> {
    x: [u32; 32],
    next: u32,
    memory: Vec<u8>,
    output: W,
    status: Option<u8>,
}

impl<W: Write> Hart<W> {
    fn u(&self, register: Gpr) -> u32 {
        self.x[register.code()]
    }

    fn s(&self, register: Gpr) -> i32 {
        self.u(register) as i32
    }

    fn set(&mut self, register: Gpr, value: impl Into<i64>) {
        if register != ZERO {
            self.x[register.code()] = value.into() as u32;
        }
    }

    fn bytes(&mut self, base: Gpr, offset: i64, len: usize) -> Result<&mut [u8]> {
        let start = self.u(base).wrapping_add(offset as u32) as usize;
        let bytes = self.memory.get_mut(start..start + len);
        bytes.with_context(|| format!("{len} bytes at {start:#x} are not all in memory"))
    }

    fn load<const N: usize, T>(
        &mut self,
        to: Gpr,
        base: Gpr,
        offset: i64,
        read: fn([u8; N]) -> T,
    ) -> Result<()>
    where
        T: Into<i64>,
    {
        let value = read(self.bytes(base, offset, N)?.try_into()?);
        self.set(to, value);
        Ok(())
    }

    fn store(&mut self, from: Gpr, base: Gpr, offset: i64, len: usize) -> Result<()> {
        let value = self.u(from).to_le_bytes();
        self.bytes(base, offset, len)?
            .copy_from_slice(&value[..len]);
        Ok(())
    }

    fn jump(&mut self, link: Gpr, to: u32) {
        self.set(link, self.next);
        self.next = to & !1;
    }

    fn system_call(&mut self) -> Result<()> {
        match self.u(A7) {
            64 => {
                let text = self.bytes(A1, 0, self.u(A2) as usize)?.to_vec();
                self.output.write_all(&text)?;
                self.set(A0, self.u(A2));
            }
            93 => self.status = Some(self.u(A0) as u8),
            number => bail!("there is no system call {number}"),
        }
        Ok(())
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
            Lb => h.load(i.rd(), i.rs1(), i.offset(), i8::from_le_bytes)?,
            Lh => h.load(i.rd(), i.rs1(), i.offset(), i16::from_le_bytes)?,
            Lw => h.load(i.rd(), i.rs1(), i.offset(), i32::from_le_bytes)?,
            Lbu => h.load(i.rd(), i.rs1(), i.offset(), u8::from_le_bytes)?,
            Lhu => h.load(i.rd(), i.rs1(), i.offset(), u16::from_le_bytes)?,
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
            Fence | FenceTso | FenceI => {},
            Ecall => h.system_call()?,
        });
        Ok(())
    }
}

/// Assembles and runs `source`, and returns its exit status.
fn run(source: Vec<u8>, output: impl Write) -> Result<u8> {
    let isa = Riscv::cpu("rv32i")?;
    let mut memory = isagen_asm::assemble(Assembler::at(isa.erased(), 0), source)?.into_image();
    memory.resize(memory.len() + MEMORY, 0);
    let mut hart = Hart {
        x: [0; 32],
        next: 0,
        memory,
        output,
        status: None,
    };
    hart.set(SP, hart.memory.len() as u32 & !15);
    loop {
        let pc = hart.next;
        let decoded = isa.decode_word(hart.bytes(ZERO, pc.into(), 4)?, &Context::at(pc.into()));
        let inst = isa.bind(decoded.with_context(|| format!("no instruction at {pc:#x}"))?);
        hart.step(&inst).with_context(|| format!("at {pc:#x}"))?;
        if let Some(status) = hart.status {
            return Ok(status);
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
