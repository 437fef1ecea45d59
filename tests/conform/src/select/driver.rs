//! Builds the program that runs the selector's code under qemu, and gives it cases.

use std::fmt::Write as _;
use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::thread;

use anyhow::{Context, Result};
use isagen_harness::process::Run;
use isagen_harness::{cache, workspace};

use super::cases::{Addresses, Case, Outcome};
use super::machine::Machine;

/// The running program of `driver.c`.
pub struct Driver {
    child: Child,
    pub addresses: Addresses,
}

impl Driver {
    /// Starts the driver with a function for each of `bodies`.
    pub fn start<'a>(machine: &Machine, bodies: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (mut code, mut driver) = (
            machine.trampoline.to_owned(),
            include_str!("driver.c").to_owned(),
        );
        let mut table = String::new();
        for (number, body) in bodies.enumerate() {
            write!(
                code,
                ".globl ours{number}\n.p2align 4\nours{number}:\n{body}"
            )?;
            writeln!(driver, "void ours{number}(void);")?;
            writeln!(table, "ours{number},")?;
        }
        writeln!(driver, "void (*const tests[])(void) = {{\n{table}}};")?;

        let folder = workspace::scratch(&format!("rules-{}", machine.name))?;
        let mut objects = Vec::new();
        for (name, text, options) in [
            ("ours.s", code, machine.options),
            ("driver.c", driver, &["-O1"]),
        ] {
            let (source, key) = (folder.join(name), cache::digest((&text, options)));
            fs::write(&source, &text)?;
            let entry = format!("rules/{}-{key}/{name}.o", machine.target.name());
            objects.push(cache::entry(&entry, |object| {
                let mut clang = machine.target.clang()?;
                clang
                    .args(options)
                    .args(["-w", "-c", "-o"])
                    .args([object, &source])
                    .run()
            })?);
        }
        let (program, mut qemu) = (folder.join("rules"), machine.target.qemu());
        machine.target.link(&objects, &program)?;
        let mut child = qemu
            .arg(program)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = child.stdout.as_mut().context("no standard output")?;
        let [memory, reached, local, thread] =
            [(); 4].map(|()| read(output).map(u64::from_le_bytes));
        let addresses = Addresses {
            memory: memory?,
            reached: reached?,
            local: local?,
            thread: thread?,
        };
        Ok(Self { child, addresses })
    }

    /// What the function with this `number` leaves behind in each of `cases`.
    pub fn run<'a>(
        &mut self,
        number: usize,
        cases: impl ExactSizeIterator<Item = &'a Case<'a>>,
    ) -> Result<Vec<Outcome>> {
        let (count, mut bytes) = (cases.len(), Vec::new());
        for case in cases {
            bytes.extend(
                [number, case.inputs.len()]
                    .map(|it| (it as u64).to_le_bytes())
                    .concat(),
            );
            bytes.extend(case.inputs.iter().flat_map(|it| it.to_le_bytes()));
            bytes.extend(case.memory);
        }
        bytes.extend(FLUSH);
        let pipes = self.child.stdin.as_mut().zip(self.child.stdout.as_mut());
        let (input, output) = pipes.context("the driver has no pipes")?;
        let mut answers = vec![0; count * OUTCOME];
        thread::scope(|scope| {
            // If the driver has stopped, reading says so.
            scope.spawn(|| input.write_all(&bytes));
            output
                .read_exact(&mut answers)
                .context("the driver stopped early")
        })?;
        let outcome = |mut bytes: &[u8]| {
            Ok(Outcome {
                out: u128::from_le_bytes(read(&mut bytes)?),
                memory: read(&mut bytes)?,
                exits: u64::from_le_bytes(read(&mut bytes)?),
            })
        };
        answers.chunks(OUTCOME).map(outcome).collect()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The driver ends with its input, which `wait` closes.
        self.child.stdout = None;
        _ = self.child.wait();
    }
}

/// The bytes of an [`Outcome`].
const OUTCOME: usize = 88;
/// The head that asks the driver for the outcomes so far.
const FLUSH: [u8; 16] = [0xff; 16];

fn read<const N: usize>(from: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes)
        .context("the driver stopped early")?;
    Ok(bytes)
}
