//! What the analyser says of instructions that it does not run.

use isagen_run::analysis::{Address, Analyser, Condition, Effects, MemoryOperand, Transfer};
use isagen_runtime::{Flow, Isa, Register, Target};

use crate::{assemble, describe};

const TOY: &str = r#"
    isa toy { word = 16, address_width = 32 }
    registers R: 32 = r0..r3
    registers P: 8 = p
    packet { words = 2, frame = @14..15, more = 0, last = 1, suffixes = [{ text = ":loop", word = 0, frame = 2, does = again() }] }
    fn again() does if ult(1, r3) { r3 -= 1; pc = r2 }

    inst LD  { syntax "ld {d: R}, {s: R}, {i: s4}", bits ..00 0001 ddss iiii, does d = zext(load(s + i, 16)) }
    inst STX { syntax "stx {s: R}, {t: R}", bits ..00 0010 sstt 0000, does if !new(p)[0] { store((t << 2) + s, concat(r0, r1)) } }
    inst CAL { syntax "cal {a: u8}", bits ..00 0011 aaaa aaaa, does if p[0] { r3 = next_pc; call(pc + a) } }
    inst RET { syntax "ret", bits ..00 0100 0000 0000, does return(load(r1, 32) ^ r0) }
"#;

const R: [Register; 4] = [Register(0), Register(1), Register(2), Register(3)];

/// The effects of a packet of two instructions, with `frame` as the framing bits of the first.
fn analyse(text: &str, frame: u8) -> (Vec<Effects>, Register) {
    let toy = describe(TOY);
    let isa = Isa::new(&toy as &dyn Target, "").unwrap();
    assert_eq!(isa.info().register("r0"), Some(R[0]));
    let mut bytes = assemble(&toy, text);
    bytes[1] = bytes[1] & 0x3f | frame << 6;
    (
        Analyser::new(isa).unwrap().analyse(&bytes, 0x100).unwrap(),
        isa.info().register("p").unwrap(),
    )
}

#[test]
fn a_memory_operand_has_its_base_index_offset_and_size() {
    let (effects, p) = analyse("ld r0, r1, -4; stx r2, r3", 0);
    let address = Address::Based {
        base: Some(R[1]),
        index: None,
        offset: -4,
    };
    assert_eq!(
        effects[0].accesses,
        [MemoryOperand {
            is_store: false,
            address,
            size: 2,
            condition: Condition::Always
        }]
    );
    assert_eq!(effects[0].writes, [(R[0], Condition::Always)]);

    let address = Address::Based {
        base: Some(R[2]),
        index: Some((R[3], 2)),
        offset: 0,
    };
    assert_eq!(
        effects[1].accesses,
        [MemoryOperand {
            is_store: true,
            address,
            size: 8,
            condition: Condition::AllClear(p, 1)
        }]
    );
    assert_eq!(effects[1].new_reads, [p]);
}

#[test]
fn calls_returns_and_a_loop_end_say_what_they_depend_on() {
    let (effects, p) = analyse("cal 8; ret", 2);
    let transfer = |flow, target, condition| {
        [Transfer {
            flow,
            target,
            condition,
        }]
    };
    assert_eq!(
        effects[0].transfers,
        transfer(
            Flow::Call,
            Address::Absolute(0x108),
            Condition::AnySet(p, 1)
        )
    );
    assert_eq!(effects[0].writes, [(R[3], Condition::AnySet(p, 1))]);
    assert_eq!(
        effects[1].transfers,
        transfer(
            Flow::Return,
            Address::Computed(vec![R[0], R[1]]),
            Condition::Always
        )
    );

    let start = Address::Based {
        base: Some(R[2]),
        index: None,
        offset: 0,
    };
    assert_eq!(effects[2].instruction, None);
    assert_eq!(
        effects[2].transfers,
        transfer(Flow::Jump, start, Condition::Computed(vec![R[3]]))
    );
}
