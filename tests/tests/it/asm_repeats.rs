//! The cache of statements, the cache of listed words, and threads change no result.

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Assembler, Image, Machine, assemble};
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::Isa;
use isagen_sass::Sass;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::asm::riscv;
use crate::properties::seeded;

/// Assembles `block` many times, with `N` counting, as it is and with a macro defined before each
/// of its lines. That empties the cache of statements, so every line then takes the uncached path.
fn assert_cache_changes_nothing(machine: Machine, block: &str) {
    let object = |between: &str| {
        let blocks = (0..400).map(|n| block.replace('N', &n.to_string()).replace('\n', between));
        let text = String::from_iter(blocks);
        let object = assemble(Assembler::new(machine), text);
        object
            .unwrap_or_else(|error| panic!("{error}"))
            .to_elf()
            .unwrap()
    };
    assert!(object("\n") == object("\n.macro unused\n.endm\n.purgem unused\n"));
}

#[test]
fn a_cached_line_gives_the_same_object() {
    let block = "
        .LtopN: addi a0, a0, 1
        addi a0, a0, 1
        beqz a0, .LtopN
        beqz a0, .Ltop0
        beqz a0, outsideN
        j .LendN
        call outsideN
        tail .LtopN
        .LhighN: auipc a1, %pcrel_hi(dataN)
        addi a1, a1, %pcrel_lo(.LhighN)
        lui a2, %hi(dataN)
        la a3, dataN
        j .
        1: j 1b
        mv a4, zero
        .LendN:
    ";
    assert_cache_changes_nothing(riscv().into(), block);
}

#[test]
fn a_cached_line_follows_what_its_names_and_options_now_mean() {
    let warm = "addi a0, a0, 1\nj target\ntarget:\n".replace("target", "firstN");
    let warm = String::from_iter((0..400).map(|n| warm.replace('N', &n.to_string())));
    let tail = |text: &str| {
        let image = |text: String| {
            assemble(Assembler::at(riscv(), 0), text)
                .unwrap()
                .into_image()
        };
        assert_eq!(
            image(format!("{warm}{text}"))[1600..],
            image(text.into()),
            "{text}"
        );
    };
    tail(".option norvc\naddi a0, a0, 1\n");
    tail(".exact\naddi a0, a0, 1\n");
    tail("j here\nhere: .set beyond, here + 16\nj beyond\n");
    tail(".set step, 2\naddi a0, a0, step\n.set step, 3\naddi a0, a0, step\n");
    tail(".macro addi a, b, c\nebreak\n.endm\naddi a0, a0, 1\n");
    tail(".if 0\naddi a0, a0, 1\n.endif\nnop\n");
}

#[test]
fn a_cached_member_gives_the_same_packet() {
    let isa = Isa::new(&Hexagon, "hexagonv68").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    let block = "
        .LtopN: { r0 = #1
        r1 = memw(r2+#4) }
        { r1 = memw(r2+#4)
        r3 = add(r1,#N) }
        { p0 = cmp.eq(r0,#0)
        if (p0.new) jump:t .Ltop0
        }
        { r2 = add(r0,r1)
        memw(r3+#8) = r2.new }
        { r4 = add(r0,r1)
        memw(r3+#8) = r4.new }
        { r0 = #1
        call outsideN
        }
        r5 = ##dataN
        if (p1) jump .LtopN
    ";
    assert_cache_changes_nothing(
        Machine {
            isa,
            packet_hook: Some(&rules),
        },
        block,
    );
}

#[test]
fn a_cached_long_line_gives_the_same_code() {
    let isa = Isa::new(&Sass, "sm_90").unwrap().erased();
    let block = "
        .LtopN: [B------:R-:W-:-:S02] IADD3 R1, R2, 0xN, RZ
        [B------:R-:W-:-:S02] IADD3 R1, R2, R3, RZ
        [B------:R-:W-:-:S04] IADD3 R1, R2, R3, RZ
        [B------:R-:W-:-:S05] @P0 BRA .LtopN
    ";
    assert_cache_changes_nothing(isa.into(), block);
}

#[test]
fn any_order_of_lines_gives_the_same_object_with_the_cache_and_without() {
    let lines = [
        "addi a0, a0, 1",
        "addi a0, a0, step",
        "li a1, step",
        "beqz a0, first",
        "beqz a0, .Llast",
        "call first",
        "call outside",
        "la a2, outside",
        "lui a2, %hi(outside)",
        "1: j 1b",
        ".set step, 2",
        ".set step, 100",
        ".option norvc",
        ".option rvc",
        ".option pic",
        ".option nopic",
        ".exact",
        ".noexact",
        ".section .text.cold",
        ".text",
        ".word 0",
    ];
    // The cache starts once it has been offered a few hundred different lines.
    let warm = String::from_iter((0..300).map(|n| format!("addi a0, a1, {n}\n")));
    let outcome = seeded(40).run(&vec(select(lines.to_vec()), 0..60), |lines| {
        let object = |between| {
            let body = lines.join(between);
            let text = format!("{warm}.set step, 1\nfirst:\n{body}\n.Llast:");
            let file = assemble(Assembler::new(riscv()), text).and_then(|it| it.to_elf());
            file.map_err(|error| error.diagnostics()[0].message.clone())
        };
        prop_assert_eq!(
            object("\n"),
            object("\n.macro unused\n.endm\n.purgem unused\n")
        );
        Ok(())
    });
    outcome.unwrap();
}

fn list(isa: Isa, image: &Image, format: Format) -> String {
    let mut text = Vec::new();
    listing::write(isa, image, &Selection::default(), format, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// A listing of one word never reaches the cache, which starts after a few hundred.
#[test]
fn a_cached_word_has_the_text_that_it_has_alone() {
    let word = any::<u32>().prop_map(|it| (it & !0x10 | 3).to_le_bytes());
    let outcome = seeded(4).run(&vec(word, 600), |words| {
        let (code, mut alone) = (words.concat().repeat(2), String::new());
        for (address, word) in (0..).step_by(4).zip(code.chunks(4)) {
            alone += &list(riscv(), &Image::raw(word, address), Format::Listing);
        }
        prop_assert_eq!(list(riscv(), &Image::raw(&code, 0), Format::Listing), alone);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_long_listing_is_its_short_pieces_in_order() {
    let isa = Isa::new(&Sass, "sm_90").unwrap().erased();
    let block = "[B------:R-:W-:-:S02] IADD3 R1, R2, 0xN, RZ\nNOP\n.inst 0\nBRA 0x40\n";
    let text = String::from_iter((0..5000).map(|n| block.replace("xN", &format!("x{}", n % 700))));
    let code = assemble(Assembler::at(isa, 0), text).unwrap().into_image();
    let pieces = (0..).step_by(1024).zip(code.chunks(1024));
    let pieces = pieces.map(|(base, piece)| list(isa, &Image::raw(piece, base), Format::Listing));
    let whole = Image::raw(&code, 0);
    assert!(list(isa, &whole, Format::Listing) == String::from_iter(pieces));

    let rows = list(isa, &whole, Format::Json);
    assert_eq!(rows.matches("},\n{").count(), code.len() / 16 - 1);
    let again = assemble(Assembler::at(isa, 0), list(isa, &whole, Format::Source));
    assert!(again.unwrap().into_image() == code);
}

#[test]
fn a_long_objects_source_keeps_every_label_and_relocation() {
    let block = ".globl fN\nfN: call gN\n.rept 40\nlui a0, N\n.endr\nbnez a0, fN\n.word N\n";
    let text = String::from_iter((0..2000).map(|n| block.replace('N', &n.to_string())));
    let elf = |text: String| {
        assemble(Assembler::new(riscv()), text)
            .unwrap()
            .to_elf()
            .unwrap()
    };
    let listed = |file: &[u8], format| list(riscv(), &Image::parse(file).unwrap(), format);
    let first = elf(text);
    let second = elf(listed(&first, Format::Source));
    assert!(listed(&first, Format::Listing) == listed(&second, Format::Listing));
}
