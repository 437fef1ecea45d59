//! Runs cases under qemu, through driver.c.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use isagen_harness::process::Run;
use isagen_harness::{cache, command};

use super::machine::{CODE, Kind, Machine, RESERVED};
use super::state::{BLOCK, Outcome, State, number};

/// The addresses that hold the driver's code.
pub const DRIVER: Range<u64> = 0x3a35_0000..0x3a38_0000;

/// The bytes before the registers, in a case and in its result.
const HEADER: usize = 128;
/// The bytes of Hexagon's four vector predicates in a state. The driver has a byte for each bit.
const PREDICATES: usize = 64;

const SOURCES: [(&str, &str); 4] = [
    ("aarch64.h", include_str!("aarch64.h")),
    ("driver.c", include_str!("driver.c")),
    ("hexagon.h", include_str!("hexagon.h")),
    ("riscv.h", include_str!("riscv.h")),
];

/// qemu's side of the comparison.
pub struct Qemu<'m> {
    machine: &'m Machine<'m>,
    driver: PathBuf,
    /// The process, from the first case until one takes it down.
    child: Option<Child>,
}

fn build_driver(kind: Kind) -> Result<PathBuf> {
    let target = match kind {
        Kind::Riscv32 => "--target=riscv32-linux-gnu -march=rv32g -mno-relax",
        Kind::Riscv64 => "--target=riscv64-linux-gnu -march=rv64g -mno-relax",
        Kind::Hexagon => "--target=hexagon-linux-musl -mv67 -G0 -mhvx=v66 -mhvx-length=128b",
        Kind::Aarch64 => "--target=aarch64-linux-gnu -mgeneral-regs-only",
    };
    let flags = format!(
        "{target} -O2 -fno-vectorize -fno-slp-vectorize -ffreestanding -nostdlib -static \
         -fno-pic -fuse-ld=lld -DCODE={CODE} -DRESERVED_START={} -DRESERVED_END={} \
         -DADDRESS_END={} -Wl,--image-base={},--defsym=code={CODE}",
        RESERVED.start,
        RESERVED.end,
        kind.address_end(),
        DRIVER.start,
    );
    let name = format!(
        "states/{}-{}",
        kind.name(),
        cache::digest((SOURCES, &flags))
    );
    cache::entry(&name, |driver| {
        let folder = tempfile::tempdir()?;
        for (name, text) in SOURCES {
            fs::write(folder.path().join(name), text)?;
        }
        let mut clang = command!("clang-22", folder.path().join("driver.c"), "-o", driver);
        clang.args(flags.split(' ')).run()
    })
}

impl<'m> Qemu<'m> {
    pub fn new(machine: &'m Machine<'m>) -> Result<Self> {
        Ok(Self {
            machine,
            driver: build_driver(machine.kind)?,
            child: None,
        })
    }

    /// The outcomes of `cases`, each some code and a state. They end early with a crash.
    pub fn run(&mut self, cases: &[(&[u8], &State)]) -> Result<Vec<Outcome>> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => self.start()?,
        };
        let (mut input, mut last) = (Vec::new(), &[][..]);
        for &(code, state) in cases {
            self.write_case(&mut input, code, code != last, state);
            last = code;
        }
        let stdin = child.stdin.as_mut().context("no standard input")?;
        let mut stdout = BufReader::with_capacity(
            1 << 16,
            child.stdout.as_mut().context("no standard output")?,
        );
        let mut outcomes = std::thread::scope(|scope| {
            // A crash ends the writing too, and shows as results that are missing.
            scope.spawn(|| stdin.write_all(&input));
            Vec::from_iter(
                cases
                    .iter()
                    .map_while(|(code, state)| self.read_result(&mut stdout, code, state)),
            )
        });
        if outcomes.len() == cases.len() {
            self.child = Some(child);
        } else {
            let output = child.wait_with_output()?;
            let messages = String::from_utf8_lossy(&output.stderr);
            let first = messages
                .lines()
                .find(|it| !it.is_empty())
                .unwrap_or_default();
            outcomes.push(Outcome::Crashes(format!("{}: {first}", output.status)));
        }
        Ok(outcomes)
    }

    fn start(&self) -> Result<Child> {
        let program = format!("qemu-{}", self.machine.kind.name());
        let mut qemu = command!(program);
        let cpu = match self.machine.kind {
            Kind::Riscv32 => "rv32,Zfh=true,zkn=true,zks=true",
            Kind::Riscv64 => "rv64,Zfh=true,zkn=true,zks=true",
            Kind::Hexagon => "v67",
            Kind::Aarch64 => "max,sve=off,sme=off,pauth=off",
        };
        qemu.args(["-cpu", cpu]);
        qemu.arg(&self.driver).stdin(Stdio::piped());
        let child = qemu.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.with_context(|| format!("cannot start `{program}`; run `cargo xtask setup`"))
    }

    /// Where the vector predicates start in `state`; its end if it has none.
    fn predicates(&self, state: &State) -> usize {
        let size = state.registers.len();
        size - if size > self.machine.sizes[0] {
            PREDICATES
        } else {
            0
        }
    }

    fn write_case(&self, input: &mut Vec<u8>, code: &[u8], is_new_code: bool, state: &State) {
        let (plain, predicates) = state.registers.split_at(self.predicates(state));
        let (start, size) = (input.len(), plain.len() + 8 * predicates.len());
        for field in [code.len(), size, state.memory.len(), is_new_code.into()] {
            input.extend((field as u32).to_le_bytes());
        }
        input.extend(code);
        input.resize(start + HEADER, 0);
        input.extend(plain);
        input.extend(
            predicates
                .iter()
                .flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1)),
        );
        for (address, block) in &state.memory {
            input.extend(address.to_le_bytes());
            input.extend(block);
        }
    }

    fn read_result(&self, output: &mut impl Read, code: &[u8], before: &State) -> Option<Outcome> {
        let plain = self.predicates(before);
        let mut bytes = vec![0; HEADER + plain + 8 * (before.registers.len() - plain)];
        output.read_exact(&mut bytes).ok()?;
        let (header, registers) = bytes.split_at(HEADER);
        let mut state = State::default();
        state.registers.extend(&registers[..plain]);
        let pack = |bits: &[u8]| bits.iter().rfold(0, |all, bit| all << 1 | bit);
        state
            .registers
            .extend(registers[plain..].chunks(8).map(pack));
        for _ in 0..number(&header[8..12]) {
            let (mut address, mut block) = ([0; 8], [0; BLOCK]);
            output.read_exact(&mut address).ok()?;
            output.read_exact(&mut block).ok()?;
            state.memory.insert(number(&address), block);
        }
        let pc = number(header);
        Some(match (CODE..CODE + code.len() as u64).contains(&pc) {
            true => Outcome::Traps("a signal".to_owned()),
            false => Outcome::Ends { pc, state },
        })
    }
}

impl Drop for Qemu<'_> {
    fn drop(&mut self) {
        // The driver ends with its input.
        self.child.take().map(Child::wait_with_output);
    }
}
