//! Runs small descriptions, each written for one property of the emulator.

mod analysis;
mod arithmetic;
mod control;
mod decimal;
mod exceptions;
mod low;
mod memory;
mod packets;
mod spans;

use isagen_gen::Description;
use isagen_run::{Emulator, Memory, Rights};
use isagen_runtime::{Isa, Register, Target};

fn describe(text: &str) -> Description {
    Description::parse("test.isa", text, &Default::default()).unwrap_or_else(|it| panic!("{it}"))
}

/// An emulator with `code` at address 0, in 64 KiB that allow everything.
fn boot<'t>(description: &'t Description, code: &[u8]) -> Emulator<'t> {
    let mut memory = Memory::new(0, 1 << 16).unwrap();
    memory.map(0, 1 << 16, Rights::ALL).unwrap();
    memory.write(0, code).unwrap();
    Emulator::new(Isa::new(description as &dyn Target, "").unwrap(), memory).unwrap()
}

/// The bytes of `lines`, which are separated by semicolons.
fn assemble(description: &Description, lines: &str) -> Vec<u8> {
    let isa = Isa::new(description, "").unwrap();
    let encode = |line: &str| {
        isa.encode_alone(&isa.parse(line.trim()).unwrap(), 0)
            .unwrap()
            .to_vec()
    };
    lines.split(';').flat_map(encode).collect()
}

fn register(emulator: &Emulator<'_>, name: &str) -> Register {
    emulator.isa().info().register(name).unwrap()
}

fn get(emulator: &Emulator<'_>, name: &str) -> u64 {
    emulator.register(register(emulator, name))
}

fn set(emulator: &mut Emulator<'_>, name: &str, value: u64) {
    emulator.set_register(register(emulator, name), value);
}
