//! One set of extensions, as isagen and LLVM are each told it, and words to try on it.

use std::fmt;
use std::process::Command;

use anyhow::Result;
use fastrand::Rng;
use isagen_harness::{command, workspace};

/// A register width and a set of extensions.
#[derive(Clone, Copy)]
pub struct Machine {
    pub xlen: u32,
    extensions: &'static str,
}

const EVERYTHING: &str = "+m,+a,+f,+d,+c,+zicsr,+zifencei,+zba,+zbb,+zbs,+zfh,+zfa,+zicond,+zcb,\
    +zicbom,+zicbop,+zicboz,+zihintpause,+zihintntl,+zawrs,+zimop,+zcmop,+h,+svinval,+zbc,+zk,+zks,\
    +v,+zvfh,+zvbb,+zvknc,+zvksg";

/// RV64 and RV32 with every extension that the description has.
pub const FULL: [Machine; 2] = [Machine::new(64, EVERYTHING), Machine::new(32, EVERYTHING)];

/// Smaller sets, which show that each instruction needs the right extension.
pub const PARTIAL: [Machine; 11] = [
    Machine::new(64, "+m,+a,+f,+d,+c"),
    Machine::new(64, "+i"),
    Machine::new(32, "+i"),
    Machine::new(32, "+zmmul,+zaamo,+f,+c,+zbs"),
    Machine::new(64, "+zalrsc,+f,+d,+zca,+zba"),
    Machine::new(32, "+m,+zcf,+zbb"),
    Machine::new(64, "+zcd"),
    Machine::new(64, "+zve32x,+zvkb,+zfhmin,+zbkb,+zknd,+zcb"),
    Machine::new(32, "+zve32f,+zvfhmin,+zvknha,+zfa,+zbkc,+zkne,+zksh"),
    Machine::new(64, "+zve64x,+zvbc,+zvkg,+zvksed,+zbkx,+zknh,+zicbom,+zcmop"),
    Machine::new(32, "+m,+zcb,+zbb,+zksed,+zvkned,+zvksh,+zicboz,+zicbop,+h"),
];

impl Machine {
    const fn new(xlen: u32, extensions: &'static str) -> Self {
        Self { xlen, extensions }
    }

    /// The options that set isagen to this machine.
    pub fn options(self) -> [String; 3] {
        let (xlen, extensions) = (self.xlen, self.extensions);
        [
            "--isa=riscv".into(),
            format!("--cpu=rv{xlen}i"),
            format!("--features={extensions}"),
        ]
    }

    /// `isagen asm` or `isagen disasm`.
    pub fn isagen(self, subcommand: &str) -> Result<Command> {
        let mut isagen = command!(workspace::isagen()?, subcommand);
        isagen.args(self.options());
        Ok(isagen)
    }

    pub fn llvm_mc(self) -> Command {
        let triple = format!("-triple=riscv{}", self.xlen);
        command!("llvm-mc-22", triple, format!("-mattr={}", self.extensions))
    }

    pub fn llvm_objdump(self) -> Command {
        let mut objdump = command!("llvm-objdump-22", "-d", "-z", "--no-print-imm-hex");
        objdump.arg(format!("--mattr={}", self.extensions));
        objdump
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rv{} {}", self.xlen, self.extensions)
    }
}

/// Every word whose low bits say that it is 16 bits long.
pub fn all_halfwords() -> Vec<u8> {
    let compressed = (0..=u16::MAX).filter(|half| half & 3 != 3);
    compressed.flat_map(u16::to_le_bytes).collect()
}

/// Uniformly random words whose low bits say that they are 32 bits long.
pub fn random_words(random: &mut Rng, count: usize) -> Vec<u8> {
    let words = std::iter::repeat_with(|| random.u64(..) as u32 | 3);
    let words = words.filter(|word| word & 0x1f != 0x1f).take(count);
    words.flat_map(u32::to_le_bytes).collect()
}

/// Random words whose fields mostly hold the few values that aliases, compression and fixed
/// operands depend on, and which uniform words almost never have together.
pub fn pointed_words(random: &mut Rng, count: usize) -> Vec<u8> {
    let mut bytes = random_words(random, count);
    for word in bytes.as_chunks_mut().0 {
        let mut bits = u32::from_le_bytes(*word);
        let registers = [0, 0, 1, 2, 10, 10, 31];
        let funct7 = [0, 0, 0, 1, 4, 0x10, 0x20, 0x30, 0x60, 0x7f];
        for (at, mask, values) in [
            (7, 0x1f, &registers[..]),
            (15, 0x1f, &registers),
            (20, 0x1f, &registers),
            (25, 0x7f, &funct7),
        ] {
            if let Some(value) = values.get(random.usize(..values.len() + 3)) {
                bits = bits & !(mask << at) | value << at;
            }
        }
        *word = bits.to_le_bytes();
    }
    bytes
}

/// Every value of the top 12 bits, under the opcodes where they name a CSR or a fixed operation.
pub fn swept_words() -> Vec<u8> {
    let lows = [
        0x0000f, 0x0100f, 0x00073, 0x01073, 0x02573, 0x51073, 0x55073, 0x55573, 0x59513, 0x5d513,
        0x5951b,
    ];
    let words = lows.map(|low| (0..4096_u32).map(move |top| top << 20 | low));
    words
        .into_iter()
        .flatten()
        .flat_map(u32::to_le_bytes)
        .collect()
}
