//! Long inputs, where lines and words are remembered and threads share the work, give what short
//! ones do.

use isagen_asm::listing::{self, Format, Selection};
use isagen_asm::{Assembler, Image, Machine, assemble};
use isagen_hexagon::{Hexagon, Rules};
use isagen_runtime::Isa;
use isagen_sass::Sass;

use crate::asm::riscv;

/// Assembles `block` many times, with `N` counting, as it is and with a macro defined before each of
/// its lines, after which nothing that was remembered holds.
fn assert_memo_changes_nothing(machine: Machine, block: &str) {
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
fn a_remembered_line_gives_the_same_object() {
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
    assert_memo_changes_nothing(riscv().into(), block);
}

#[test]
fn a_remembered_line_follows_what_its_names_and_options_now_mean() {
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
fn a_remembered_member_gives_the_same_packet() {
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
    assert_memo_changes_nothing(
        Machine {
            isa,
            packet_hook: Some(&rules),
        },
        block,
    );
}

fn list(isa: Isa, image: &Image, format: Format) -> String {
    let mut text = Vec::new();
    listing::write(isa, image, &Selection::default(), format, &mut text).unwrap();
    String::from_utf8(text).unwrap()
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
