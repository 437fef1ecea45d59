//! What AArch64 asks of the engines: pages, pools, far branches, and aliases that take arithmetic.

use fastrand::Rng;
use isagen_aarch64::Aarch64;
use isagen_aarch64::aarch64::Emit;
use isagen_aarch64::aarch64::class::{ArithmeticShift, W, X, Xsp};
use isagen_asm::{Assembler, CodeBuffer, assemble};
use isagen_runtime::{Context, Decoded, Inst, Isa, Style, Target};

use crate::properties::TARGETS;

fn isa() -> Isa<'static, Aarch64> {
    Aarch64::cpu("armv8.2-a").unwrap()
}

fn raw(text: &str, base: u64) -> Vec<u8> {
    let object = assemble(Assembler::at(isa().erased(), base), text);
    object
        .unwrap_or_else(|error| panic!("{error}"))
        .into_image()
}

/// The first `count` instructions of `code` at `base`.
fn listed(code: &[u8], base: u64, count: usize) -> Vec<String> {
    let isa = isa();
    let lines = isa.decode_all(code, base).take(count);
    lines.map(|it| it.unwrap().to_string()).collect()
}

#[test]
fn adrp_counts_pages_from_wherever_it_stands_in_its_own() {
    let text = "adrp x0, v\nadd x0, x0, :lo12:v\nadrp x1, v\nldr x1, [x1, :lo12:v]\nv = 0x5ff8";
    // The second `adrp` is in the next page.
    let code = raw(text, 0x1ffc);
    assert_eq!(
        listed(&code, 0x1ffc, 4),
        [
            "adrp x0, 0x5000",
            "add x0, x0, #4088",
            "adrp x1, 0x5000",
            "ldr x1, [x1, #4088]"
        ]
    );
    let isa = isa();
    let first = isa.decode_all(&code, 0x1ffc).next().unwrap().unwrap();
    assert_eq!((first.operand(1), first.target()), (0x4000, Some(0x5000)));
}

#[test]
fn a_branch_that_does_not_reach_becomes_the_opposite_one_over_a_jump() {
    let code = raw("tbz x0, #3, 1f\nb.lt 1f\ncbnz w1, 1f\n.zero 1 << 20\n1:", 0);
    let jump = "b 0x100018";
    assert_eq!(
        listed(&code, 0, 6),
        [
            "tbnz w0, #3, 0x8",
            jump,
            "b.ge 0x10",
            jump,
            "cbz w1, 0x18",
            jump
        ]
    );
}

#[test]
fn a_repeated_line_uses_the_pool_that_follows_it() {
    let code = raw(
        ".rept 2\nldr w0, =0x12345\nldr w1, =last\n.ltorg\n.endr\nlast:",
        0x100,
    );
    let words = Vec::from_iter(code.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)));
    // Each load is 8 bytes before its value.
    assert_eq!(words, [0x1800_0040, 0x1800_0041, 0x12345, 0x120].repeat(2));
}

#[test]
fn subsections_keep_the_last_value_of_each_tag() {
    let text = ".aeabi_subsection a, optional, uleb128\n.aeabi_attribute Tag_Feature_PAC, 1\n\
                .aeabi_subsection b, required, ntbs\n.aeabi_attribute 200, \"x\"\n\
                .aeabi_subsection a\n.aeabi_attribute 1, 7";
    let object = assemble(Assembler::new(isa().erased()), text).unwrap();
    let section = &object.sections[1];
    assert_eq!(section.header.name, b".ARM.attributes");
    assert_eq!(
        section.data,
        b"A\x0a\0\0\0a\0\x01\0\x01\x07\x0c\0\0\0b\0\0\x01\xc8\x01x\0"
    );
}

#[test]
fn a_code_buffer_takes_optional_operands_and_ends_with_its_pool() -> isagen_asm::Result<()> {
    let mut code = CodeBuffer::typed(&isa(), 0);
    code.ldr_x_offset(X::X0, Xsp::SP)?;
    code.ldr_x_offset_with(X::X0, Xsp::SP, 8)?;
    code.add_shift_x_with(X::X0, X::X1, X::X2, ArithmeticShift::ASR, 3)?;
    assert!(code.movz_w_with(W::W0, 1, 32).is_err());
    code.ldr_value_x(X::X3, 0x1_0000_0001i64)?;
    let bytes = code.finish()?.bytes;
    assert_eq!(
        listed(&bytes, 0, 4),
        [
            "ldr x0, [sp]",
            "ldr x0, [sp, #8]",
            "add x0, x1, x2, asr #3",
            "ldr x3, 0x10"
        ]
    );
    assert_eq!(bytes[16..], 0x1_0000_0001u64.to_le_bytes());
    Ok(())
}

#[test]
fn the_bitmasks_are_the_repeated_rotated_runs_of_ones() {
    let (isa, mut masks) = (isa(), std::collections::BTreeSet::new());
    for element in [2, 4, 8, 16, 32, 64] {
        for (ones, start) in (1..element).flat_map(|it| (0..element).map(move |at| (it, at))) {
            let is_set = |bit: &u32| (bit + start) % element < ones;
            masks.insert((0..64).filter(is_set).fold(0, |all, bit| all | 1i64 << bit));
        }
    }
    let decoded = (0..1 << 13).filter_map(|field: u32| {
        let word = (0x9200_0000 | field << 10).to_le_bytes();
        Some(
            isa.bind(isa.decode_word(&word, &Context::at(0))?)
                .operand(2),
        )
    });
    assert_eq!(masks, decoded.collect());
    for mask in masks {
        let text = format!("and x0, x0, #{mask:#x}");
        assert_eq!(listed(&raw(&text, 0), 0, 1), [text]);
    }
}

/// The decode tree's patterns and the compiled checks stand for `admits`, and the alias patterns and
/// the compiled listing for the alias engine.
#[test]
fn the_shortcuts_of_decoding_and_listing_agree_with_the_general_paths() {
    let (description, mut random) = (&TARGETS[3].0, Rng::with_seed(3));
    let (forms, mut taken) = (description.form_tables(), 0);
    for cpu in ["generic", "armv8.2-a", "all"] {
        let isa = Aarch64::cpu(cpu).unwrap();
        for (id, form) in description.model.forms() {
            let Some(encoding) = form.encoding else {
                continue;
            };
            for _ in 0..60 {
                let [a, b, c] = [(); 3].map(|()| random.u64(..) as u32);
                let free = [a, a & b & c, a | b | c, (a & 31) * 0x1_0421][random.usize(..4)];
                let word = (encoding.value & encoding.mask) as u32 | free & !encoding.mask as u32;
                let admits = |form| {
                    let (bits, rest) = (word.into(), Decoded::default());
                    isa.cpu().satisfies(forms.form(form).needs)
                        && forms.admits(isa.cpu(), &Decoded { bits, form, ..rest })
                };
                let Some(decoded) = isa.decode_word(&word.to_le_bytes(), &Context::at(64)) else {
                    assert!(!admits(id), "{word:#x} is a {}", form.name);
                    continue;
                };
                assert!(admits(decoded.form), "{word:#x}");
                let (found, mut general) = (isa.bind(decoded), Vec::new());
                let values = (0..found.operands().len()).map(|it| found.operand(it));
                let inst = Inst::new(decoded.form, &Vec::from_iter(values));
                isa.print(&inst, 64, Style::Listing, &mut general);
                assert_eq!(found.to_string().as_bytes(), general, "{word:#x}");
                taken += 1;
            }
        }
    }
    assert!(taken > 300_000, "{taken}");
}
