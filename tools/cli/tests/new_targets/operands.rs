//! Operands and templates that the shipped targets have no need of.

use crate::{
    Described, assemble, assert_both_ways, assert_description_refused, assert_refused, list,
};

const THUMB: &str = "--isa examples/thumb.isa";

#[test]
fn a_literal_counts_from_the_aligned_address() {
    let source = "nop; ldr r0, x; nop; nop; x: .word 1";
    assert_eq!(assemble(THUMB, source).unwrap(), "00bf014800bf00bf01000000");
    assert_eq!(assemble(THUMB, "ldr r0, x; nop; x:").unwrap(), "004800bf");
    assert_refused(THUMB, "ldr r0, x; nop; nop; x:", "a multiple of 4");
}

#[test]
fn a_page_is_the_distance_between_two_pages() {
    let machine = Described::new(
        r#"isa a64 { word = 32 }
        class page = signed 21 scale 4096 address aligned 4096
        inst ADRP { syntax "adrp {t: page @5..23,29..30}", @31 = 1, @24..28 = 16, rest = 0 }"#,
    );
    let target = machine.target() + " --base 0x1ffc";
    assert_both_ways(
        &target,
        &[("adrp 0x2000", "000000b0"), ("adrp 0x0", "e0fffff0")],
    );
    assert_refused(&target, "adrp 0x2004", "does not fit");
}

#[test]
fn a_jump_stays_in_the_region_of_its_delay_slot() {
    let target = "--isa examples/mips.isa --base 0x1ffffffc";
    assert_both_ways(target, &[("j 0x20000010", "08000004")]);
    assert_refused(target, "j 0x10000010", "does not fit");
}

#[test]
fn a_distance_as_wide_as_an_address_reaches_everywhere() {
    let target = "--isa examples/msp430.isa";
    assert_eq!(assemble(target, "x: br x + 0x8001").unwrap(), "1040ff7f");
    assert_eq!(assemble(target, "x: br x + 0x8002").unwrap(), "10400080");
}

#[test]
fn an_alias_with_computed_arguments_is_listed() {
    let machine = Described::new(
        r##"isa a64 { word = 16, endian = big, comment = "//" }
        enum Cond { eq, ne, lt, ge }
        inst UBFM  { syntax "ubfm #{r: u6}, #{s: u6}", bits 0000 rrrr rrss ssss }
        inst CSINC { syntax "csinc {c: Cond}", bits 0001 0000 0000 00cc }
        alias UBFX {
            syntax "ubfx #{l: u6}, #{w: u7}"
            where w >= 1 && l + w <= 64, means UBFM(l, l + w - 1), listed
        }
        alias LSL  { syntax "lsl #{n: u6}", where n != 0, means UBFM(-n & 63, 63 - n), listed }
        alias CSET { syntax "cset {c: Cond}", means CSINC(Cond(c ^ 1)), listed }"##,
    );
    let rows = [
        ("ubfx #8, #4", "020b"),
        ("lsl #3", "0f7c"),
        ("ubfm #9, #2", "0242"),
        ("cset lt", "1003"),
    ];
    assert_both_ways(&machine.target(), &rows);
}

#[test]
fn an_enum_can_be_part_of_a_word() {
    let machine = Described::new(
        r#"isa arm { word = 8 }
        enum Flags { "", s }
        enum Cond { eq, ne }
        inst ADD { syntax "add{s: Flags} {k: u2}", bits 0000 0skk }
        inst B   { syntax "b{c: Cond}z", bits 0001 000c }"#,
    );
    let rows = [("add 1", "01"), ("adds 2", "06"), ("bnez", "11")];
    assert_both_ways(&machine.target(), &rows);
    assert_refused(&machine.target(), "b ne z", "error");
}

#[test]
fn a_glued_word_overlaps_the_same_word_in_full() {
    assert_description_refused(
        r#"isa arm { word = 8 }
        enum Cond { eq, ls }
        enum Flags { "", s }
        inst B  { syntax "b{c: Cond}", bits 0000 000c }
        inst BL { syntax "bl{s: Flags}", bits 0001 000s }"#,
        "bls",
    );
}

#[test]
fn a_set_is_written_with_ranges_and_in_any_order() {
    assert_both_ways(THUMB, &[("pop {r0, r4, r5, pc}", "31bd")]);
    for line in [
        "push {r4-r7, lr}",
        "push {lr, r7, r4 - r6}",
        "PUSH {R4-R7, r14}",
    ] {
        assert_eq!(assemble(THUMB, line).as_deref(), Ok("f0b5"), "{line}");
    }
    for line in [
        "push {}",
        "push {r8}",
        "push {r7-r4}",
        "push {r4,}",
        "push {r4-lr}",
    ] {
        assert_refused(THUMB, line, "<stdin>:1:");
    }
}

#[test]
fn a_set_of_flags_has_its_own_joint() {
    let machine = Described::new(
        r#"isa flags { word = 8 }
        enum Access { r, w, x }
        class access = unsigned 3 set Access joined "|" where value != 0
        inst ALLOW { syntax "allow {a: access}", bits 0000 0aaa }"#,
    );
    assert_both_ways(&machine.target(), &[("allow r|x", "05"), ("allow w", "02")]);
}

#[test]
fn a_run_of_registers_is_a_set_that_is_encoded_by_its_length() {
    let machine = Described::new(
        r#"isa runs { word = 8 }
        registers R: 8 = s0..s3
        class run = unsigned 2 set R decode ((2 << value) - 1) encode (popcount(value) - 1)
        inst SAVE { syntax "save {l: run}", bits 0000 00ll }"#,
    );
    assert_both_ways(&machine.target(), &[("save s0, s1, s2", "02")]);
    assert_eq!(assemble(&machine.target(), "save s0-s3").unwrap(), "03");
    assert_refused(&machine.target(), "save s1-s2", "<stdin>:1:");
}

#[test]
fn each_makes_an_entry_for_every_choice() {
    let description = |pattern: &str| {
        format!(
            r#"isa modes {{ word = 8 }}
            enum Mode {{ each "{pattern}", each }}
            inst SET {{ syntax "set {{m: Mode}}", bits 0000 0mmm }}"#
        )
    };
    let rows = [
        ("set m_-x", "00"),
        ("set mr-x", "01"),
        ("set mr-z", "05"),
        ("set each", "06"),
    ];
    assert_both_ways(&Described::new(&description("m[_r]-[xyz]")).target(), &rows);
    assert_description_refused(&description("m[r"), "signs between brackets");
    assert_description_refused(&description(&"[01]".repeat(60)), "16,384");
}

#[test]
fn twins_take_their_own_items_of_each_list() {
    let machine = Described::new(
        r#"isa twins { word = 8 }
        inst PUTB | PUTH {
            syntax "put$suffix {k: $Data @8..(size + 7)}"
            suffix = ["b", "h"], Data = [u8, u16], size = [8, 16]
            width (size + 8), @0..7 = size / 8
        }"#,
    );
    assert_both_ways(
        &machine.target(),
        &[("putb 5", "0105"), ("puth 258", "020201")],
    );
    assert_description_refused(
        r#"isa twins { word = 8 }
        inst A | B { syntax "$op", op = ["a", "b", "c"], n = [0, 1], @0..7 = n }"#,
        "3",
    );
}

#[test]
fn the_words_of_a_long_instruction_can_have_their_own_order() {
    assert_both_ways(
        THUMB,
        &[("mrs r3, primask", "eff31083"), ("bl 0x1000", "00f0feff")],
    );
    assert_eq!(list(THUMB, "00bfbff35f8f00bf"), ["nop", "dmb sy", "nop"]);
}

#[test]
fn a_displacement_takes_the_sign_before_it() {
    let machine = Described::new(
        r#"isa x86 { word = 16, endian = big }
        registers R: 32 = rax, rbx
        class offset = signed 8 sign
        inst LOAD { syntax "load [{b: R} + {k: offset}]", bits 0000 000b kkkk kkkk }"#,
    );
    let target = machine.target();
    assert_both_ways(
        &target,
        &[("load [rbx - 8]", "01f8"), ("load [rax + 8]", "0008")],
    );
    assert_both_ways(&target, &[("load [rbx - 128]", "0180")]);
    assert_eq!(assemble(&target, "load [rbx - 4 + 1]").unwrap(), "01fd");
    assert_refused(&target, "load [rbx + 128]", "does not fit");
}

#[test]
fn a_minus_in_a_template_negates_only_the_first_term() {
    let machine = Described::new(
        r#"isa x86 { word = 8 }
        class negated = signed 8 known decode (-value) encode (-value) where value > 0
        inst BACK { syntax "back [sp - {k: negated @0..7}]" }"#,
    );
    let source = "back [sp - 4 + 1]; back [sp - 8 - 4]";
    assert_eq!(assemble(&machine.target(), source).unwrap(), "fdf4");
}

#[test]
fn a_negative_number_can_follow_another_after_a_space() {
    let machine = Described::new(
        r#"isa pair { word = 16, endian = big }
        inst PUT { syntax "put {a: u4} {b: s12}", bits aaaa bbbb bbbb bbbb }"#,
    );
    assert_both_ways(&machine.target(), &[("put 3 -5", "3ffb")]);
    assert_eq!(assemble(&machine.target(), "put 3 - 1 5").unwrap(), "2005");
}

#[test]
fn an_unsigned_class_never_prints_a_minus() {
    let machine = Described::new(
        r#"isa mask { word = 8 }
        class top = unsigned 8 hex decode (value << 56) encode (lsr(value, 56))
        inst MASK { syntax "mask {v: top @0..7}" }"#,
    );
    assert_both_ways(&machine.target(), &[("mask 0xff00000000000000", "ff")]);
}

#[test]
fn a_directive_takes_only_the_arguments_that_it_lists() {
    let mips = "--isa examples/mips.isa";
    assert_eq!(
        assemble(mips, ".set noat\n.set x, 2\n.byte x").unwrap(),
        "02"
    );
    assert_refused(mips, ".set reorder\njr $ra", "reorder");
    assert_refused(THUMB, ".code 32", "16");
}

#[test]
fn a_number_can_be_spelled_as_one_word_of_its_groups_of_bits() {
    let machine = Described::new(
        r#"isa system { word = 16, endian = big }
        enum Name { FLAGS = 0x21 }
        class number = unsigned 8 names Name spelled "S{3}_C{5}"
        inst GET { syntax "get {n: number}", bits 0000 0001 nnnn nnnn }"#,
    );
    let rows = [
        ("get S7_C31", "01ff"),
        ("get S2_C0", "0140"),
        ("get FLAGS", "0121"),
    ];
    assert_both_ways(&machine.target(), &rows);
    assert_eq!(assemble(&machine.target(), "get s1_c1").unwrap(), "0121");
    for line in ["get S8_C0", "get S0_C32", "get S0_C", "get S0_C1x", "get 5"] {
        assert_refused(&machine.target(), line, "<stdin>:1:");
    }
    for pattern in ["S{3}_C{4}", "S{3}{5}", "S{3}0{5}", "S-{8}", "S{8", "{8}"] {
        let class = format!("class number = unsigned 8 spelled \"{pattern}\"");
        assert_description_refused(&format!("isa system {{}}\n{class}"), "in the braces");
    }
}

#[test]
fn a_short_field_can_stand_for_a_float() {
    let machine = Described::new(
        r#"isa small { word = 8 }
        class power = float 8 23 unsigned 2 digits 3 decode (value + 126 << 23) encode ((value >> 23) - 126)
        inst SCALE { syntax "scale {f: power}", bits 0000 01ff }"#,
    );
    let rows = [("scale 0.500", "04"), ("scale 4.000", "07")];
    assert_both_ways(&machine.target(), &rows);
    assert_eq!(assemble(&machine.target(), "scale 2").unwrap(), "06");
    for line in ["scale 3.0", "scale 8.0", "scale -1.0"] {
        assert_refused(&machine.target(), line, "<stdin>:1:");
    }
    let unmapped = "isa small {}\nclass power = float 8 23 unsigned 2";
    assert_description_refused(unmapped, "`decode` and `encode`");
}
