//! Source text to bytes: statements, directives, macros, layout and limits.

mod builder;
mod cases;
mod conditions;
mod keys;

use std::cell::Cell;
use std::sync::LazyLock;

use isagen_asm::{Assembler, CodeBuffer, Error, Home, Machine, Object, Referent, assemble, hex};
use isagen_gen::{Description, Options};
use isagen_runtime::Isa;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::properties::seeded;

static RISCV: LazyLock<Description> = LazyLock::new(|| {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../descriptions/riscv/riscv.isa"
    );
    Description::load(path, &Options::default()).unwrap()
});

pub fn riscv() -> Isa<'static> {
    Isa::new(&*RISCV as &dyn isagen_runtime::Target, "rv64gc").unwrap()
}

fn on_hexagon(work: impl FnOnce(Machine)) {
    let isa = Isa::new(&isagen_hexagon::Hexagon, "hexagonv68")
        .unwrap()
        .erased();
    let rules = isagen_hexagon::Rules::new(isa).unwrap();
    let packet_hook = Some(&rules as _);
    work(Machine { isa, packet_hook });
}

pub fn object(text: &str) -> Object {
    assemble(Assembler::new(riscv()), text).unwrap_or_else(|error| panic!("{error}"))
}

fn raw(text: impl Into<Vec<u8>>, base: u64) -> Result<Vec<u8>, Error> {
    assemble(Assembler::at(riscv(), base), text).map(Object::into_image)
}

#[track_caller]
fn gives(text: &str, bytes: &str) {
    let ours = raw(text, 0).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(ours, hex::read(bytes.as_bytes()).unwrap(), "{text}");
}

#[track_caller]
fn refuses(text: &str, place: (usize, usize), message: &str) {
    let error = assemble(Assembler::new(riscv()), text).expect_err(text);
    let first = &error.diagnostics()[0];
    assert!(first.message.contains(message), "{error}");
    assert_eq!(
        (first.excerpts[0].line, first.excerpts[0].column),
        place,
        "{error}"
    );
}

#[test]
fn data_is_written_in_the_targets_byte_order() {
    gives(".byte 1, -1; .half 0x1234; .word -2", "01 ff 3412 feffffff");
    gives(".float 1.5; .double -2", "0000c03f 00000000000000c0");
    gives(
        ".uleb128 624485; .sleb128 -123456, 63, 64",
        "e58e26 c0bb78 3f c000",
    );
    gives(
        r#".ascii "a;#\n\x41\101"; .asciz "", "b""#,
        "613b230a4141 00 6200",
    );
    gives(
        ".fill 2, 2, 0x102; .space 1, 9; .balign 8, 7; .org 9",
        "02010201 09 070707 00",
    );
}

#[test]
fn bytes_in_a_string_pass_through() {
    assert_eq!(
        raw(*b".ascii \"\xff\xc3\xa9\t\"", 0).unwrap(),
        b"\xff\xc3\xa9\t"
    );
}

#[test]
fn a_file_as_people_save_it_gives_the_same_bytes() {
    let clean = ".macro two a\n.byte \\a, \\a\n.endm\nx: two 1\nj x # \u{e9}\n";
    let saved = format!(
        "\u{feff}{}",
        clean.trim_end().replace('\n', "\r\n").replace(' ', "\t")
    );
    gives(clean, "0101 fdbf");
    gives(&saved, "0101 fdbf");
    gives(&format!("# \"\r{}", clean.replace('\n', "\r")), "0101 fdbf");
    gives(".ascii \"\r\"", "0d");
    refuses("nop\rnop\r\nnop\n what\r", (4, 2), "unknown instruction");
    gives(".BYTE /* a\nb */ 1\n# 1 \"x.c\"\n", "01");
}

#[test]
fn each_use_of_a_set_symbol_sees_the_value_before_it() {
    gives(
        ".byte n; .set n, 1; .byte n; n = n + 1; .byte n",
        "01 01 02",
    );
    gives("a: .byte p; .set p, b - a; b: .set p, 7; .byte p", "01 07");
}

#[test]
fn a_repeated_line_follows_what_has_changed_since() {
    let after_many = |text: &str, count: usize| {
        let many =
            ".set n, 1; s: .rept 300; li a0, n; li a1, . - s; mv a2, a3; 1: li a4, 1b - s; .endr";
        let bytes = raw(format!("{many}; {text}"), 0).unwrap();
        let alone = raw(
            format!(".set n, 1; s: .space {}; {text}", bytes.len() - count),
            0,
        )
        .unwrap();
        assert_eq!(
            bytes[bytes.len() - count..],
            alone[alone.len() - count..],
            "{text}"
        );
        assert_eq!(bytes.len(), alone.len(), "{text}");
    };
    after_many("mv a2, a3", 2);
    after_many(".set n, 2; li a0, n", 2);
    after_many(".exact; mv a2, a3", 4);
    after_many(".option norvc; mv a2, a3", 4);
    after_many(".macro mv a, b; .byte 7; .endm; mv a2, a3", 1);
    let distances = raw("s: .exact; .rept 400; 1: li a0, 1b - s; .endr", 0).unwrap();
    assert_eq!(distances[399 * 4..], (1596 << 20 | 0x513u32).to_le_bytes());
    let distances = raw("s: .exact; .rept 400; li a0, . - s; .endr", 0).unwrap();
    assert_eq!(distances[399 * 4..], (1596 << 20 | 0x513u32).to_le_bytes());
}

#[test]
fn numbered_labels_refer_to_the_nearest_definition() {
    gives("1: .byte 1f - 1b; 1: .byte 1f - 1b, 0; 1:", "01 0200");
}

#[test]
fn macros_repeat_and_choose() {
    let down = ".macro down n, step=1\n.if \\n > 0\n.byte \\n\ndown (\\n - \\step), \\step\n.endif\n.endm\n";
    gives(&format!("{down}down 3\ndown step=2, n=4"), "030201 0402");
    gives(
        ".irp r, 1, 2\n.rept \\r\n.byte \\r\n.endr\n.endr",
        "01 0202",
    );
    gives(
        ".if 0\n.if 1\n.what\n.else\n.what\n.endif\n.elseif 1\n.byte 5\n.else\n.what\n.endif",
        "05",
    );
    gives(
        ".macro m\nl\\@: .byte \\@\n.exitm\n.byte 9\n.endm\nm\nm",
        "0001",
    );
}

#[test]
fn a_register_can_have_another_name() {
    gives("sum .req a0\nadd sum, sum, a1\n.unreq sum", "2e95");
}

#[test]
fn a_branch_takes_the_shortest_form_that_reaches() {
    let size = |gap: usize| {
        raw(format!("beqz a0, 1f; .space {gap}; 1:"), 0)
            .unwrap()
            .len()
            - gap
    };
    assert_eq!([252, 254, 4090, 4092].map(size), [2, 4, 4, 6]);
}

#[test]
fn a_long_chain_of_branches_settles_at_its_least_size() {
    // Each branch is at the very end of its reach, and spans the next; only the last is too far.
    const LINKS: usize = 20_000;
    let link = |i| format!("beqz a0, l{}\n.space 124\nl{i}: nop\n", i + 1);
    let chain: String = (0..LINKS).map(link).collect();
    let size = |tail| {
        raw(
            format!("{chain}.space {tail}\nl{LINKS}: beqz a0, l{LINKS}"),
            0,
        )
        .unwrap()
        .len()
            - tail
    };
    assert_eq!(size(126), LINKS * 128 + 2);
    assert_eq!(size(128), LINKS * 130 + 2);
}

#[test]
fn exact_mode_changes_no_instruction() {
    gives(
        ".exact; addi a0, a0, 1; .noexact; addi a0, a0, 1",
        "13051500 0505",
    );
    refuses(
        ".exact\nc.beqz a0, 1f\n.space 300\n1:",
        (2, 1),
        "302 does not fit",
    );
}

#[test]
fn code_is_padded_with_instructions_that_do_nothing() {
    gives(
        "j 1f; 1: .byte 9; .p2align 3; ret",
        "09a0 09 00 13000000 8280",
    );
}

#[test]
fn raw_output_knows_every_address() {
    let text = "lui a0, %hi(x); lla a1, x; .data; .p2align 4; x: .word x, x >> 8";
    let expected = "37250000 97050000 9385c500 00000000 10180000 18000000";
    assert_eq!(
        raw(text, 0x1800).unwrap(),
        hex::read(expected.as_bytes()).unwrap()
    );
    let message = |text| raw(text, 0).unwrap_err().to_string();
    assert!(message("call nowhere").contains("`nowhere` is not defined"));
    assert!(message("x: lga a0, x").contains("only a linker"));
}

#[test]
fn raw_output_reaches_a_named_constant_as_an_address() {
    let uses = "nop; j ROM; beq a0, a1, ROM; call ROM";
    let bytes = |text: String| raw(text, 0x1000).unwrap();
    let by_label = bytes(format!("{uses}; .org 0x1100; ROM:"));
    assert_eq!(bytes(format!("ROM = 0x1100; {uses}")), by_label[..16]);
    assert_eq!(bytes(format!("{uses}; ROM = 0x1100")), by_label[..16]);
    let error = raw("x: addi a0, a0, %pcrel_hi(x)", 0).unwrap_err();
    assert!(error.to_string().contains("no relocation"));
}

#[test]
fn mapping_symbols_name_the_isa_once_it_changes() {
    let marks = |text: &str| {
        let symbols = object(&format!(".attribute arch, \"rv64i\"; {text}")).symbols;
        Vec::from_iter(
            symbols
                .iter()
                .map(|it| format!("{} {}", it.value, it.name.escape_ascii())),
        )
    };
    assert_eq!(marks("nop; .word 0; nop"), ["0 $x", "4 $d", "8 $x"]);
    assert_eq!(
        marks("nop; .option push; .option arch, +zbb; min a0, a1, a2; .option pop; nop"),
        ["0 $xrv64i2p1", "4 $xrv64i2p1_zbb1p0", "8 $xrv64i2p1"]
    );
}

#[test]
fn hexagon_refuses_what_llvm_mc_gets_wrong() {
    on_hexagon(|machine| {
        let message = |text| {
            assemble(Assembler::new(machine), text)
                .unwrap_err()
                .to_string()
        };
        assert!(message("r0.l = #HI(x@GOT)").contains("`HI(...@GOT)`"));
        assert!(message("r0 = memw(gp+#x@GOT)").contains("no relocation"));
        assert!(message("r0 = add(r1,##x@GDPLT)").contains("no relocation"));
        assert!(message("r0 = ##(x@GOT)@TPREL").contains("both of these modifiers"));
        assert!(message("{ nop; .word 0 }").contains("holds data"));
        // LLD takes a small common symbol for an absolute one.
        let object = assemble(Assembler::new(machine), ".comm c, 4, 4, 4; r0 = ##c").unwrap();
        assert_eq!(object.symbols[0].small_common, None);
    });
}

#[test]
fn what_another_file_may_define_is_left_to_the_linker() {
    let object = object(".globl g; l: call l; g: call g; call u + 4; .data; .quad l + 2");
    let named = |referent| match referent {
        Referent::Symbol(index) => object.symbols[index].name.clone(),
        Referent::Section(index) => object.sections[index].header.name.clone(),
        Referent::Nothing => Vec::new(),
    };
    let relocations = object
        .sections
        .iter()
        .flat_map(|section| &section.relocations);
    let relocations: Vec<_> = relocations
        .map(|it| (it.offset, it.kind, named(it.referent), it.addend))
        .collect();
    assert_eq!(
        relocations,
        [
            (8, 19, b"g".into(), 0),
            (16, 19, b"u".into(), 4),
            (0, 2, b".text".into(), 2)
        ]
    );
    assert!(
        object
            .symbols
            .iter()
            .any(|it| it.name == b"u" && it.home == Home::Undefined)
    );
    assert!(object.symbols.iter().all(|it| it.name != b"a0"));
}

#[test]
fn mistakes_are_shown_where_they_are() {
    refuses("nop\n  .wrod 1", (2, 3), "did you mean `.word`");
    refuses(".byte 1, 256", (1, 10), "256 does not fit 8 bits");
    refuses("x: x:", (1, 4), "`x` is already defined");
    refuses(".word 1 2", (1, 9), "expected the end");
    refuses("j .Lnowhere", (1, 1), "`.Lnowhere` is not defined");
    refuses("j 1f", (1, 1), "`1f` is not defined");
    refuses(".space later; later:", (1, 1), "not a number");
    refuses(".rept later; .endr; later:", (1, 7), "known at this point");
    refuses("a: .space b - a + 1; b:", (1, 4), "does not settle");
    refuses(".data; a: .text; .org a", (1, 18), "another section");
    refuses(".fill 1, 8, 1 << 32", (1, 1), "does not fit 32 bits");
    refuses(".float 0x1p128", (1, 8), "does not fit 4 bytes");
    refuses(".attribute arch, \"rv64gcq\"", (1, 1), "as in `q1p0`");
    refuses(
        "nop; .attribute arch, \"rv32i\"",
        (1, 6),
        "before the first",
    );
    refuses(".option arch, +m, +q", (1, 1), "`+q`: unknown feature");
    refuses("addi a0, a0, a1", (1, 1), "`a1` is a register");
    refuses(".set a, b\n.set b, a", (1, 1), "depends on itself");
    refuses(".word x * 2", (1, 7), "a linker cannot");
    refuses("addi a0, a0, x", (1, 1), "no relocation");
    refuses(".bss; .byte 1", (1, 13), "only zeros");
    refuses(".byte 0; .org 0", (1, 10), "backwards");
    refuses(".if 1", (1, 1), "no `.endif`");
    refuses(".macro m", (1, 1), "no `.endm`");
    refuses(".cfi_startproc", (1, 1), "no `.cfi_endproc`");
    refuses("nop /* ", (1, 5), "never closed");
    refuses(".macro m r\nmv a0, \\r\n.endm\nm q", (4, 1), "`mv a0, q`");
}

#[test]
fn a_message_shows_its_line_with_a_caret() {
    let error = raw("nop\n.byte 1, 256\n", 0).unwrap_err();
    let expected = "\
error: 256 does not fit 8 bits
 --> <text>:2:10
  |
2 | .byte 1, 256
  |          ^";
    assert_eq!(error.to_string(), expected);
    let long = format!(".byte {0}256, {0}1", "1, ".repeat(10_000));
    let shown = raw(long, 0).unwrap_err().to_string();
    assert!(
        shown.len() < 1000 && shown.contains("<text>:1:30007"),
        "{shown}"
    );
}

#[test]
fn padding_between_sections_counts_against_the_limit() {
    let sections = ".rept 70; .section .data.\\+; .p2align 24; .byte 1; .endr";
    let error = object(sections).to_elf().unwrap_err();
    assert!(error.to_string().contains("with its padding"), "{error}");
}

#[test]
fn one_run_reports_every_wrong_line() {
    assert_eq!(
        raw("what\nnop\n.byte 300\n", 0)
            .unwrap_err()
            .diagnostics()
            .len(),
        2
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let message = |text: &str| raw(text, 0).expect_err(text).to_string();
    assert!(message(".macro m\nm\nm\n.endm\nm").contains("nest more than 128"));
    assert!(message(".rept 1 << 40\n.endr").contains("128 MiB"));
    assert!(message(".rept 9999\n.rept 9999999\n.endr\n.endr").contains("128 MiB"));
    assert!(
        message(".macro m a\nm \\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\n.endm\nm x")
            .contains("128 MiB")
    );
    assert!(message(".space 1 << 40").contains("256 MiB"));
    assert!(message(".p2align 40").contains("16 MiB"));
    assert!(message("j 1f; 1:\n.rept 99\n.byte 0; .p2align 24\n.endr").contains("1024 MiB"));
    let doubling: String = (0..60)
        .map(|i| format!(".set s{}, s{i} * s{i}\n", i + 1))
        .collect();
    assert!(message(&format!("{doubling}.word s60\ns0:")).contains("1024 terms"));
}

#[test]
fn hex_takes_prefixes_commas_and_spaces() {
    assert_eq!(
        hex::read(b"\xef\xbb\xbf[0x13, 0X5]\r\n15 00aB").unwrap(),
        [0x13, 5, 0x15, 0, 0xab]
    );
    assert!(
        hex::read(b"00\n123")
            .unwrap_err()
            .to_string()
            .starts_with("line 2: `123`")
    );
}

#[test]
fn a_code_buffer_binds_labels_before_and_after_their_use() {
    let isa = riscv();
    let inst = |text| isa.parse(text).unwrap().to_inst();
    let mut code = CodeBuffer::new(isa, 0x1000);
    let (again, done) = (code.label(), code.label());
    code.bind(again).unwrap();
    code.branch(inst("beqz a0, 0"), done).unwrap();
    code.push(inst("addi a0, a0, -1")).unwrap();
    code.branch(inst("j 0"), again).unwrap();
    code.bind(done).unwrap();
    let finished = code.finish().unwrap();
    assert_eq!(finished.bytes, [0x19, 0xc1, 0x7d, 0x15, 0xf5, 0xbf]);
    assert_eq!(finished.address(done), Some(0x1006));

    let mut code = CodeBuffer::new(isa, 0);
    let never = code.label();
    code.branch(inst("j 0"), never).unwrap();
    assert!(
        code.finish()
            .unwrap_err()
            .to_string()
            .contains("never defined")
    );
}

#[test]
fn shuffled_words_of_source_never_panic() {
    let texts = ["directives", "relocations", "branches"].map(|name| {
        std::fs::read_to_string(format!(
            "{}/assembly/riscv/{name}.s",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    });
    let text = texts.concat() + &include_str!("../../assembly/cases/riscv.txt").replace("> ", "");
    let words: Vec<_> = text.split_inclusive([' ', '\t', '\n', ',', '(']).collect();
    let accepted = Cell::new(0);
    let runs = (0..words.len() - 20, 1..=20usize);
    let edits = (runs, any::<Index>(), 0..words.len(), any::<bool>());
    let outcome = seeded(4000).run(&edits, |((start, count), changed, other, is_raw)| {
        let mut chosen = words[start..start + count].to_vec();
        *changed.get_mut(&mut chosen) = words[other];
        let asm = match is_raw {
            true => Assembler::at(riscv(), 2),
            false => Assembler::new(riscv()),
        };
        let file = assemble(asm, chosen.concat()).and_then(|it| it.to_elf());
        accepted.set(accepted.get() + usize::from(file.is_ok()));
        // Rendering a message must not panic either.
        prop_assert!(file.err().is_none_or(|it| !it.to_string().is_empty()));
        Ok(())
    });
    outcome.unwrap();
    assert!((1..4000).contains(&accepted.get()));
}
