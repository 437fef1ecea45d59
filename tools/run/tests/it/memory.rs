//! Loads and stores: byte order, rights, devices, and code that a program writes.

use isagen_run::{Host, NoHost, Rights, Stop};

use crate::{assemble, boot, describe, get, set};

fn toy(endian: &str, machine: &str) -> isagen_gen::Description {
    describe(&format!(
        r#"
        isa toy {{ word = 16, address_width = 16, endian = {endian} }}
        machine {{ {machine} }}
        registers R: 16 = r0..r3
        inst LD   {{ syntax "ld {{d: R}}, {{s: R}}", bits 0001 ddss 0000 0000, does {{ d = load(s, 16); r3 += 1 }} }}
        inst ST   {{ syntax "st {{t: R}}, {{s: R}}", bits 0010 ttss 0000 0000, does store(s, t) }}
        inst ADDI {{ syntax "addi {{x: R}}, {{i: s8}}", bits 0011 00xx iiii iiii, does x += i }}
        inst COPY {{ syntax "copy", bits 0100 0000 0000 0000, does store(r0, load(r0, 88) + 1) }}
        inst HALT {{ syntax "halt", bits 0000 0000 0000 0000, does fault("halted") }}
        "#
    ))
}

#[test]
fn an_access_of_any_size_follows_the_byte_order() {
    for (endian, expected) in [
        ("little", [0, 0, 1, 0, 0, 0, 0, 0, 255, 255, 255]),
        ("big", [255, 255, 0, 0, 0, 0, 0, 1, 0, 0, 0]),
    ] {
        let toy = toy(endian, "");
        let mut emulator = boot(&toy, &assemble(&toy, "copy"));
        emulator
            .memory_mut()
            .write(0x4000, &[255, 255, 0, 0, 0, 0, 0, 0, 255, 255, 255])
            .unwrap();
        set(&mut emulator, "r0", 0x4000);
        emulator.run(&mut NoHost, 1000);
        assert_eq!(
            emulator.memory().bytes(0x4000, 11, Rights::READ).unwrap(),
            expected
        );
    }
}

#[test]
fn a_program_runs_the_code_that_it_has_just_written() {
    let toy = toy("little", "");
    let mut emulator = boot(&toy, &assemble(&toy, "st r0, r1; addi r2, 1; addi r2, 1"));
    let replacement = assemble(&toy, "addi r2, 50");
    set(
        &mut emulator,
        "r0",
        u16::from_le_bytes([replacement[0], replacement[1]]).into(),
    );
    set(&mut emulator, "r1", 2);
    emulator.run(&mut NoHost, 1000);
    assert_eq!(get(&emulator, "r2"), 51);
}

#[test]
fn an_access_needs_the_right_for_each_of_its_bytes() {
    let toy = toy("little", "");
    for (line, rights, address) in [
        ("ld r0, r1", Rights::WRITE, 0x3fff),
        ("st r0, r1", Rights::READ, 0x3fff),
        ("st r0, r1", Rights::NONE, 0x40ff),
    ] {
        let mut emulator = boot(&toy, &assemble(&toy, line));
        emulator.memory_mut().map(0x4000, 256, rights).unwrap();
        set(&mut emulator, "r1", address);
        let stop = emulator.run(&mut NoHost, 1000);
        assert!(
            matches!(stop, Stop::Stray(it) if it.address == address),
            "{stop}"
        );
        assert_eq!(get(&emulator, "r3"), 0);
    }
    let mut emulator = boot(&toy, &[]);
    emulator.memory_mut().map(0, 256, Rights::READ).unwrap();
    assert_eq!(emulator.run(&mut NoHost, 1000), Stop::NotExecutable);
}

#[test]
fn an_access_wraps_around_the_addresses_or_is_refused_as_misaligned() {
    let run = |machine| {
        let toy = toy("big", machine);
        let mut emulator = boot(&toy, &assemble(&toy, "ld r0, r1"));
        emulator.memory_mut().write(0xffff, &[0xab]).unwrap();
        set(&mut emulator, "r1", 0xffff);
        (
            emulator.run(&mut NoHost, 1000).to_string(),
            get(&emulator, "r0"),
        )
    };
    assert_eq!(run(""), ("halted".to_owned(), 0xab11));
    assert_eq!(
        run("aligned"),
        ("a load of 2 bytes at 0xffff is not aligned".to_owned(), 0)
    );
}

#[test]
fn a_device_sees_each_access_once() {
    struct Port(Vec<Vec<u8>>);
    impl Host for Port {
        fn load(&mut self, _: u64, bytes: &mut [u8]) -> bool {
            bytes.fill(self.0.len() as u8);
            true
        }

        fn store(&mut self, _: u64, bytes: &[u8]) -> bool {
            self.0.push(bytes.to_vec());
            true
        }
    }
    let toy = toy("little", "");
    let (mut emulator, mut port) = (
        boot(&toy, &assemble(&toy, "st r1, r1; ld r0, r1; st r0, r1")),
        Port(Vec::new()),
    );
    emulator
        .memory_mut()
        .map(0x8000, 256, Rights::NONE)
        .unwrap();
    set(&mut emulator, "r1", 0x8002);
    emulator.run(&mut port, 1000);
    assert_eq!(port.0, [[2, 0x80], [1, 1]]);
}
