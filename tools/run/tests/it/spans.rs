//! Operands that span several registers, operand definitions within others, and `query`.

use isagen_gen::Description;
use isagen_run::{Host, NoHost};
use isagen_runtime::{AttributeId, Isa};

use crate::{assemble, boot, describe, get, set};

const TOY: &str = r#"
    isa toy { word = 16, address_width = 16 }
    registers R: 8 = r0..r6, ones { constant ones = 0xff }
    enum Size(count) { ".b" (1), ".w" (2) }
    operand Pair "{r: R[2] @0..2}" { value = r }
    operand Pairs "{a: Pair @0..2}, {b: Pair @3..5}"
    inst ADD {
        syntax "add {d: R[2]}, {s: Pairs @0..5}", bits 0001 000d dd?? ????
        does d = s.a + s.b
    }
    inst CLEAR {
        syntax "clear{z: Size} {d: R[z.count]}", bits 0010 00zd dd00 0000
        does if z == ".w" { span(d, 2) = 0 } else { d = 0 }
    }
    inst ID { syntax "id {d: R}", bits 0011 000d dd00 0000, does d = trunc(query("id", 4)) }
"#;

/// The registers r0 to r5 after `line`, where they held 0xf0 to 0xf5 before it.
fn after(line: &str) -> [u64; 6] {
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, line));
    (0..6).for_each(|it| set(&mut emulator, &format!("r{it}"), 0xf0 + it));
    emulator.step(&mut NoHost).unwrap();
    std::array::from_fn(|it| get(&emulator, &format!("r{it}")))
}

#[test]
fn a_span_is_one_value_with_its_first_register_lowest() {
    // 0xf3f2 + 0xf5f4 = 0x1_e9e6
    assert_eq!(after("add r0, r2, r4")[..3], [0xe6, 0xe9, 0xf2]);
}

#[test]
fn a_constant_register_fills_its_span() {
    assert_eq!(after("add r0, r2, ones")[..2], [0xf1, 0xf3]);
    assert_eq!(
        after("add ones, r2, r4"),
        [0xf0, 0xf1, 0xf2, 0xf3, 0xf4, 0xf5]
    );
}

#[test]
fn a_span_that_varies_has_as_many_registers_as_the_behaviour_names() {
    assert_eq!(after("clear.b r2")[1..5], [0xf1, 0, 0xf3, 0xf4]);
    assert_eq!(after("clear.w r2")[1..5], [0xf1, 0, 0, 0xf4]);
}

#[test]
fn a_behaviour_cannot_reach_past_a_span() {
    for (behaviour, message) in [
        ("span(d, 4) = 0", "this operand does not span 4 registers"),
        ("span(d, 0) = 0", "this operand does not span 0 registers"),
        ("d = span(r0, 2)", "expected a register operand"),
    ] {
        let text = TOY.replace("d = s.a + s.b", behaviour);
        let failure = Description::parse("test.isa", &text, &Default::default()).unwrap_err();
        assert!(failure.to_string().contains(message), "{failure}");
    }
}

#[test]
fn the_text_of_a_behaviour_tells_two_uses_of_a_definition_apart() {
    let toy = describe(TOY);
    let behaviour = toy.model.forms[0].behaviour.as_ref().unwrap();
    assert_eq!(behaviour.text(&toy.sources), "d = s.a.r + s.b.r");
}

#[test]
fn a_query_reaches_the_host_and_is_no_effect() {
    struct Adder;
    impl Host for Adder {
        fn outside(&mut self, name: &str, values: &[u64], _: u64) -> Option<u64> {
            (name == "id").then(|| values[0] + 1)
        }
    }
    let toy = describe(TOY);
    let mut emulator = boot(&toy, &assemble(&toy, "id r1"));
    emulator.step(&mut Adder).unwrap();
    assert_eq!(get(&emulator, "r1"), 5);

    let isa = Isa::new(&toy, "").unwrap();
    let inst = isa.parse("id r1").unwrap().to_inst();
    assert_eq!(isa.attribute(&inst, AttributeId::EFFECTS), 0);
}
