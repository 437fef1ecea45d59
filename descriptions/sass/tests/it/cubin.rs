//! Cubins to source text, edited, and back.

use isagen_asm::{Hooks, Image};
use isagen_runtime::{Context, Style};
use isagen_sass::{Kernel, Module, Sass, SassHooks};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::{assemble, print};

const PARTS: &str = include_str!("parts.s");

fn source(cubin: &[u8]) -> Result<String, String> {
    let mut text = Vec::new();
    SassHooks::new(&Sass)
        .source(cubin, &mut text)
        .ok_or("no cubin")?
        .map_err(|it| it.to_string())?;
    Ok(String::from_utf8(text).unwrap())
}

/// The source of the cubin that `text` makes, with `added` before each instruction.
fn edited(text: &str, added: &str) -> String {
    let source = source(&assemble(text, true).unwrap()).unwrap();
    let line = |line: &str| {
        format!(
            "{}\n{line}\n",
            if line.contains("\t[B") { added } else { "" }
        )
    };
    source.lines().map(line).collect()
}

pub fn section(cubin: &[u8], name: &str) -> Vec<u8> {
    object::File::parse(cubin)
        .unwrap()
        .section_by_name(name)
        .unwrap()
        .data()
        .unwrap()
        .to_vec()
}

pub fn words(cubin: &[u8], name: &str) -> Vec<u32> {
    section(cubin, name)
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .collect()
}

#[test]
fn source_text_gives_the_same_cubin() {
    for text in [PARTS, include_str!("../../examples/axpy.s")] {
        let again = assemble(&edited(text, ""), true).unwrap();
        let first = assemble(text, true).unwrap();
        for part in object::File::parse(&*first).unwrap().sections().skip(1) {
            assert_eq!(section(&again, part.name().unwrap()), part.data().unwrap());
        }
    }
}

#[test]
fn offsets_follow_their_instructions() {
    // The instruction at x comes to stand at 2x + 0x10.
    let cubin = assemble(&edited(PARTS, "NOP"), true).unwrap();
    let code = section(&cubin, ".text.k");
    let text = |at: usize| print("sm_90", &code[at..], at as u64, Style::Listing);
    assert_eq!(
        [0x30, 0x50, 0x70, 0xb0, 0xd0].map(text),
        [
            "BRX R2 -0x40",
            "MOV R4, 0x80",
            "CALL.REL.NOINC 0xb0",
            "MOV R5, 0x40",
            "RET.REL.NODEC R4 0x0"
        ]
    );
    assert_eq!(words(&cubin, ".nv.constant2.k"), [0x30, 0x50, 0x90]);
    let attributes = [
        0x4_1c04, 0x90, 0x14_3404, 0x30, 0, 2, 0x50, 0x90, 0x8_4404, 0x10, 0x30,
    ];
    assert_eq!(words(&cubin, ".nv.info.k"), attributes);
    let file = object::File::parse(&*cubin).unwrap();
    let symbols: Vec<_> = file
        .symbols()
        .map(|symbol| (symbol.address(), symbol.size()))
        .collect();
    assert_eq!(symbols, [(0, 0xe0), (0xb0, 0x30)]);
}

#[test]
fn a_frame_row_that_goes_backwards_follows_too() {
    // One entry for the kernel, with rows at 0x30 and 0x10.
    let frames = r#"
        .part 7, ".debug_frame", 1, 0, 0, 0, 1, 0
            .4byte -1, 12, 0, -1, -1, 0x40003
            .4byte -1, 34, 0
            .8byte 0, 0, 0x70
            .byte 4, 12, 0, 0, 0, 4, 0xf8, 0xff, 0xff, 0x3f
        .part 8, ".rel.debug_frame", 9, 0x40, 2, 7, 8, 16
            .4byte 44, 0, 2, 1"#;
    let cubin = assemble(&edited(&[PARTS, frames].concat(), "NOP"), true).unwrap();
    // They come to stand at 0x70 and 0x30.
    assert_eq!(
        section(&cubin, ".debug_frame")[60..],
        [4, 28, 0, 0, 0, 4, 0xf0, 0xff, 0xff, 0x3f]
    );
}

#[test]
fn counts_and_exits_follow_the_code() {
    let more = "LDS.128 R20, [R0]\nBAR.SYNC 0x2\n@P0 EXIT\n";
    let cubin = assemble(&(edited(PARTS, "") + more), true).unwrap();
    assert_eq!(words(&cubin, ".nv.info"), [0x8_2f04, 1, 26]);
    let attributes = words(&cubin, ".nv.info.k");
    assert_eq!(
        (&attributes[..3], attributes.last()),
        (&[0x8_1c04, 0x40, 0x90][..], Some(&0x3_4c02))
    );
}

#[test]
fn code_does_not_move_under_offsets_that_are_not_understood() {
    for (from, to, reason) in [
        (
            "UNUSED_LOAD_BYTE_OFFSET",
            "0x7f",
            "attribute 0x7f in .nv.info.k",
        ),
        (
            ".4byte 0x30, 0x20",
            ".4byte 0x30, 0x24",
            "the table of the indirect branch at 0x10",
        ),
        (
            "MOV R4, 0x40",
            "IADD3 R4, RZ, 0x40, RZ",
            "the return address of the call at 0x30",
        ),
        (
            "MOV R5, 0x40",
            ".inst 0x00000000000000000000000000000001",
            "the unknown instruction at 0x50",
        ),
        (
            "R4 0x0",
            "R4 0x0\n.part 7, \".debug_line\", 1, 0, 0, 0, 1, 0",
            ".debug_line",
        ),
        (
            "R4 0x0",
            "R4 0x0\n.part 7, \".nv.capmerc.text.k\", 1, 0, 0, 0, 1, 0",
            ".nv.capmerc.text.k",
        ),
    ] {
        let text = PARTS.replace(from, to);
        assemble(&edited(&text, "").replace("LDC R2", "LDC R3"), true).unwrap();
        let error = assemble(&edited(&text, "NOP"), true).unwrap_err();
        assert!(
            error.contains(".text.k has moved") && error.contains(reason),
            "{error}"
        );
    }
}

#[test]
fn a_move_that_keeps_the_size_is_refused_too() {
    let text = edited(&PARTS.replace("UNUSED_LOAD_BYTE_OFFSET", "0x7f"), "");
    let moved = text
        .replace(".L6_10:", "NOP\n.L6_10:")
        .replace("RET.REL.NODEC R4 .L6", "NOP");
    let last = moved.lines().rfind(|line| line.contains("\t[B")).unwrap();
    assert!(
        assemble(&moved.replace(last, ""), true)
            .unwrap_err()
            .contains("has moved")
    );
}

#[test]
fn a_kernel_needs_only_a_name_parameters_and_code() {
    let text = ".kernel k\n.param n, 4\n.param p, 8\n.shared tile, 64\nLDC.64 R2, c[0x0][p]\nSTS [tile], R2\nEXIT";
    let cubin = assemble(text, true).unwrap();
    let code = section(&cubin, ".text.k");
    let text = |at: usize| print("sm_90", &code[at..], at as u64, Style::Listing);
    assert_eq!(
        [0, 0x10, 0x30, 0xf0].map(text),
        [
            "LDC.64 R2, c[0x0][0x218]",
            "STS [0x400], R2",
            "BRA 0x30",
            "NOP"
        ]
    );
    assert_eq!(section(&cubin, ".nv.constant0.k").len(), 0x220);
    assert_eq!(words(&cubin, ".nv.info")[..3], [0x8_2f04, 3, 6]);
}

#[test]
fn kernels_may_give_their_parameters_the_same_name() {
    let text = ".kernel a\n.param x, 8\nLDC R0, c[0x0][x]\nEXIT\n\
                .kernel b\n.param n, 4\n.param x, 8\nLDC R0, c[0x0][x]\nEXIT";
    let cubin = assemble(text, true).unwrap();
    let first = |name| print("sm_90", &section(&cubin, name), 0, Style::Listing);
    assert_eq!(
        [".text.a", ".text.b"].map(first),
        ["LDC R0, c[0x0][0x210]", "LDC R0, c[0x0][0x218]"]
    );
}

const VARIABLES: &str = ".variable zeros, 24, 8\n.variable two, 8, 8, \"\\1\\2\"\n\
                         .kernel k\n.param p, 8, 8\n.shared tile, 64, 4\n.stack 20\n\
                         LDC.64 R2, c[0x4][two]\nSTS [tile], R3\nEXIT";

#[test]
fn a_variables_address_is_relocated_into_bank_4() {
    let cubin = assemble(VARIABLES, true).unwrap();
    assert_eq!(
        print("sm_90", &section(&cubin, ".text.k"), 0, Style::Listing),
        "LDC.64 R2, c[0x4][0x8]"
    );
    assert_eq!(section(&cubin, ".nv.global.init"), [1, 2, 0, 0, 0, 0, 0, 0]);
    let file = object::File::parse(&*cubin).unwrap();
    let home = |entry: &[u32; 6]| {
        let symbol = file
            .symbol_by_index(object::SymbolIndex(entry[3] as usize))
            .unwrap();
        let section = file
            .section_by_index(symbol.section_index().unwrap())
            .unwrap();
        (
            entry[0],
            symbol.name().unwrap(),
            symbol.size(),
            section.name().unwrap(),
        )
    };
    let entries = words(&cubin, ".rela.nv.constant4");
    assert_eq!(
        Vec::from_iter(entries.as_chunks().0.iter().map(home)),
        [
            (8, "two", 8, ".nv.global.init"),
            (0, "zeros", 24, ".nv.global")
        ]
    );
}

#[test]
fn a_module_gives_the_same_cubin_as_text() {
    let isa = Sass::cpu("sm_90").unwrap().erased();
    let (mut module, mut kernel) = (Module::new(isa), Kernel::new(&isa, b"k"));
    module.variable(b"zeros", 24, 8, b"").unwrap();
    assert_eq!(module.variable(b"two", 8, 8, &[1, 2]).unwrap(), 8);
    assert_eq!(kernel.parameter(8, 8).unwrap(), 0x210);
    assert_eq!(kernel.shared(64, 4).unwrap(), 0x400);
    kernel.set_stack(20).unwrap();
    let word = |line| {
        isa.encode(&isa.parse(line).unwrap(), &Context::at(0))
            .unwrap()
            .to_vec()
    };
    module.add(
        kernel,
        ["LDC.64 R2, c[0x4][0x8]", "STS [0x400], R3", "EXIT"]
            .map(word)
            .concat(),
    );
    assert_eq!(module.write().unwrap(), assemble(VARIABLES, true).unwrap());
}

#[test]
fn a_cubin_of_an_unknown_architecture_is_not_read_as_another() {
    let mut cubin = assemble(".target sm_86\n.kernel k\nEXIT", true).unwrap();
    let mut cpu = |flags: [u8; 2]| {
        cubin[48..50].copy_from_slice(&flags);
        let isa = Image::parse(&cubin).unwrap().isa(&Sass);
        isa.map(|it| *it.cpu()).map_err(|it| it.to_string())
    };
    let sm_86 = *Sass::cpu("sm_86").unwrap().cpu();
    assert_eq!(cpu([4, 86]), Ok(sm_86));
    assert!(cpu([4, 75]).unwrap_err().contains("--cpu"));
}

#[test]
fn what_a_cubin_would_lose_is_refused() {
    for (text, complaint) in [
        ("EXIT", ".kernel NAME"),
        (
            ".kernel k\nEXIT\n.data\n.byte 1",
            "no place for what is in .data",
        ),
        (".kernel k\n.param big, 5000", "at most 4096 bytes"),
        (".kernel k\n.target sm_80", "before all kernels"),
        (".variable v, 1, 1, \"ab\"", "do not fit"),
        ("NOP\n.byte 0\nNOP", "out of line"),
        (".kernel k\nMOV R0, P0", "`P0` is a register"),
        (
            ".target sm_100\n.kernel k\nLDGSTS.E [R1+UR62], desc[URZ][R2.64]",
            "`UR62` is a register",
        ),
        (".param p, 8", "after `.kernel NAME`"),
    ] {
        let error = assemble(text, true).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_damaged_cubin_is_an_error_or_text_and_never_a_panic() {
    let cubin = assemble(PARTS, true).unwrap();
    for length in 20..cubin.len() {
        assert!(source(&cubin[..length]).unwrap_err().contains("damaged"));
    }
    for (at, byte) in (0..cubin.len()).flat_map(|at| [(at, 0xff), (at, 0x01), (at, 0x80)]) {
        let mut damaged = cubin.clone();
        damaged[at] ^= byte;
        let _ = source(&damaged).map(|text| assemble(&text, true));
    }
}

#[test]
fn a_small_input_cannot_ask_for_gigabytes() {
    let parts = |count: usize, align: usize| {
        let part = |index| format!(".part {index}, \"p\", 1, 0, 0, 0, {align}, 0\n.byte 1\n");
        (7..count).map(part).collect::<String>()
    };
    let padded = assemble(&[PARTS, &parts(20_000, 65536)].concat(), true);
    assert!(padded.unwrap_err().contains("larger than"));

    // Every section gets the long name of the last.
    let long = format!(".part 100, \"{}\", 1, 0, 0, 0, 1, 0", "n".repeat(10_000));
    let mut cubin = assemble(&[PARTS, &parts(100, 1), &long].concat(), true).unwrap();
    let table = usize::from_le_bytes(cubin[40..48].try_into().unwrap());
    let last = table + 64 * 100;
    (1..100).for_each(|index| cubin.copy_within(last..last + 4, table + 64 * index));
    assert!(source(&cubin).unwrap_err().contains("names overlap"));
}

#[test]
fn a_fat_binary_gets_the_command_that_unpacks_it() {
    let advice = SassHooks::new(&Sass)
        .advice(&[0x50, 0xed, 0x55, 0xba, 1, 0])
        .unwrap();
    assert!(advice.contains("cuobjdump -xelf"));
}
