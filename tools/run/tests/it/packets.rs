//! Instructions that issue together.

use isagen_run::NoHost;

use crate::{assemble, boot, describe, get};

const VLIW: &str = r#"
    isa vliw { word = 16, address_width = 16 }
    registers R: 16 = r0..r3
    registers P: 8 = p
    machine { anded = [P] }
    packet {
        words = 4, frame = @14..15, more = 0, last = 1
        suffixes = [{ text = ":loop", word = 0, frame = 2, does = again() }]
    }
    fn again() does if r3 != 0 { r3 -= 1; pc = pc }

    inst LI   { syntax "li {d: R}, {i: u8}",   bits ..00 01dd iiii iiii, does d = i }
    inst ADD  { syntax "add {x: R}, {s: R}",   bits ..00 10xx 0000 00ss, does x = x + s }
    inst SETP { syntax "setp {i: u8}",         bits ..00 1100 iiii iiii, does p = i }
    inst CMOV { syntax "cmov {d: R}, {i: u8}", bits ..01 00dd iiii iiii, does if new(p)[0] { d = i } }
    inst TMP  { syntax "tmp {d: R}, {i: u8}",  bits ..01 01dd iiii iiii, does forward(d, i) }
    inst JNEW { syntax "jnew {a: u8}",         bits ..01 1000 aaaa aaaa, does if new(p)[0] { pc = a } }
    inst JMP  { syntax "jmp {a: u8}",          bits ..01 1100 aaaa aaaa, does pc = a }
    inst ST   { syntax "st {s: R}",            bits ..10 0000 0000 00ss, does store(0x100, s) }
    inst LD   { syntax "ld {d: R}",            bits ..10 01dd 0000 0000, does d = load(0x100, 16) }
    inst OLD  { syntax "old {d: R}, {s: R}",   bits ..10 10dd 0000 00ss, does d = old(s) }
    inst INCB { syntax "incb {x: R}",          bits ..10 11xx 0000 0000, does for k in 0..1 { x.8[k] += 1 } }
"#;

/// Runs `packets`, of which one that ends in `:loop` has that suffix. Gives r0, r1, p and pc.
fn run(packets: &[&str]) -> [u64; 4] {
    let vliw = describe(VLIW);
    let code = packets.iter().flat_map(|text| {
        let mut bytes = assemble(&vliw, text.trim_end_matches(":loop"));
        bytes
            .iter_mut()
            .skip(1)
            .step_by(2)
            .for_each(|high| *high &= 0x3f);
        *bytes.last_mut().unwrap() |= 1 << 6;
        bytes[1] |= if text.ends_with(":loop") { 2 << 6 } else { 0 };
        bytes
    });
    let mut emulator = boot(&vliw, &Vec::from_iter(code));
    emulator.run(&mut NoHost, 10_000);
    [
        get(&emulator, "r0"),
        get(&emulator, "r1"),
        get(&emulator, "p"),
        emulator.pc(),
    ]
}

#[test]
fn the_writes_of_a_packet_land_together() {
    assert_eq!(
        run(&["li r0, 1; li r1, 2", "add r0, r1; add r1, r0"]),
        [3, 3, 0, 8]
    );
}

#[test]
fn a_new_value_is_the_and_of_all_writes_wherever_they_stand() {
    assert_eq!(run(&["cmov r0, 5; setp 7; setp 13"]), [5, 0, 5, 6]);
    assert_eq!(run(&["setp 1", "setp 3; cmov r0, 5; setp 6"]), [0, 0, 2, 8]);
}

#[test]
fn a_forwarded_value_is_read_and_not_written() {
    assert_eq!(run(&["li r1, 1", "add r0, r1; tmp r1, 9"]), [9, 1, 0, 6]);
}

#[test]
fn a_forwarded_value_is_seen_in_every_lane_and_not_by_old() {
    assert_eq!(run(&["li r1, 1", "old r0, r1; tmp r1, 9"]), [1, 1, 0, 6]);
    let changed_by_lanes = run(&["li r1, 255", "incb r1", "incb r1; tmp r1, 9"]);
    assert_eq!(changed_by_lanes, [0, 0x010a, 0, 8]);
}

#[test]
fn the_first_jump_that_is_taken_wins() {
    assert_eq!(run(&["jnew 40; setp 1; jmp 80"])[3], 40);
    assert_eq!(run(&["jnew 40; setp 0; jmp 80"])[3], 80);
}

#[test]
fn memory_is_accessed_in_the_order_of_the_packet() {
    assert_eq!(run(&["li r2, 7", "ld r0; st r2; ld r1"]), [0, 7, 0, 8]);
}

#[test]
fn a_suffix_acts_after_its_packet() {
    assert_eq!(
        run(&["li r3, 4; li r2, 10", "add r0, r2; li r1, 1:loop"]),
        [50, 1, 0, 8]
    );
}
