//! A type that differs between profiles.

use isagen_gen::Description;
use isagen_runtime::Isa;

use super::options;

const TWO_WIDTHS: &str = r#"
    isa toy { word = 16 }
    feature wide
    cpu small
    cpu large = wide
    registers R: 16 = r0..r7
    inst ADD { syntax "add {out d: R}, {s: R}, {t: R}", bits 0000 000d ddss sttt }
    inst LD  { syntax "ld {out d: R}, {s: R}",          bits 0000 001d ddss s000 }
    inst LDX { syntax "ld {out d: R}, {s: R}, {t: R}",  bits 0000 010d ddss sttt }
    inst LI  { syntax "li {out d: R}, {i: s8}",         bits 0010 0ddd iiii iiii }

    type byte = signed 8
    type half = signed 16
    type ptr = half else byte
    hold byte | half in R
    operator add <T: ptr>(T, T) -> T commutes
    operator load <T: byte>(ptr) -> T
    profile small without half
    profile large without const.half

    select const.byte(c)             => LI(c)
    select add.ptr(a, b)             => ADD(a, b)
    select load.byte(at)             => LD(at)
    select load.byte(add.half(a, b)) => LDX(a, b)
"#;

#[test]
fn each_profile_takes_the_first_type_that_it_has() {
    let description = Description::parse("toy.isa", TWO_WIDTHS, &options()).unwrap();
    for (cpu, pointer, other) in [("small", "byte", "half"), ("large", "half", "byte")] {
        let selector = Isa::new(&description, cpu).unwrap().selector().unwrap();
        let (operands, _) = selector.signature(selector.operator("load.byte").unwrap());
        assert_eq!(selector.type_name(operands[0]), pointer);
        assert!(selector.operator(&format!("add.{pointer}")).is_some());
        assert!(selector.operator(&format!("add.{other}")).is_none());
        assert!(selector.operator("const.half").is_none());
    }
}

#[test]
fn mistakes_are_found_in_each_variant() {
    for (right, wrong, message) in [
        (
            "add.ptr(a, b) ",
            "add.ptr(a, b: half)",
            "no rule covers `add.byte(value.byte, value.byte)`",
        ),
        (" without const.half", "", "no rule covers `const.half(0)`"),
        (
            "load.byte(at) ",
            "load.byte(at: symbol)",
            "takes `half` here",
        ),
        ("else byte", "else bite", "`bite`"),
    ] {
        let text = TWO_WIDTHS.replace(right, wrong);
        let error = Description::parse("toy.isa", &text, &options())
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
    }
}
