//! What a compiler asks of the builder gives the same object as the directives that it prints.

use isagen_asm::{Assembler, CallFrame, EncodedPointer, Group, SectionHeader, assemble};
use isagen_runtime::Isa;

use super::{object, on_hexagon, riscv};

fn riscv_on(cpu: &str) -> Assembler<'static> {
    Assembler::new(Isa::new(riscv().target(), cpu).unwrap())
}

#[test]
fn call_frames_give_the_tables_of_their_directives() {
    let personality = EncodedPointer {
        encoding: 0x9b,
        symbol: b"routine".into(),
    };
    let instructions = [
        CallFrame::Sections {
            eh_frame: true,
            debug_frame: true,
        },
        CallFrame::Start,
        CallFrame::Personality(Some(personality)),
        CallFrame::Lsda(None),
        CallFrame::DefCfaOffset(32),
        CallFrame::Offset(1, -8),
        CallFrame::RememberState,
        CallFrame::DefCfa(8, 0),
        CallFrame::DefCfaRegister(2),
        CallFrame::AdjustCfaOffset(16),
        CallFrame::RelOffset(9, 8),
        CallFrame::ValOffset(18, -16),
        CallFrame::Register(19, 5),
        CallFrame::Restore(1),
        CallFrame::SameValue(9),
        CallFrame::Undefined(18),
        CallFrame::Escape(vec![0x2e, 8]),
        CallFrame::RestoreState,
        CallFrame::End,
        CallFrame::StartSimple,
        CallFrame::ReturnColumn(5),
        CallFrame::SignalFrame,
        CallFrame::End,
    ];
    let (mut asm, mut text) = (Assembler::new(riscv()), String::new());
    for instruction in &instructions {
        asm.call_frame(instruction).unwrap();
        asm.instruction(&riscv().parse("nop").unwrap().to_inst())
            .unwrap();
        text += &format!("{instruction}\nnop\n");
    }
    let built = asm.finish().unwrap();
    assert_eq!(built.to_elf().unwrap(), object(&text).to_elf().unwrap());
    // DW_CFA_def_cfa_offset 32, two bytes on, and DW_CFA_offset of register 1 at -8.
    let mut windows = built.sections[1].data.windows(5);
    assert!(windows.any(|it| it == [0x0e, 32, 0x42, 0x81, 8]));
}

#[test]
fn a_procedure_that_never_ends_is_refused() {
    let mut asm = Assembler::new(riscv());
    asm.call_frame(&CallFrame::Start).unwrap();
    assert!(
        asm.finish()
            .unwrap_err()
            .to_string()
            .contains("no `.cfi_endproc`")
    );
}

#[test]
fn a_cpu_has_the_attributes_that_llc_writes() {
    let lines =
        |asm: Assembler| Vec::from_iter(asm.cpu_attributes().iter().map(|it| it.to_string()));
    assert_eq!(
        lines(riscv_on("rv32imafc")),
        [
            ".attribute 4, 16",
            ".attribute 5, \"rv32i2p1_m2p0_a2p1_f2p2_c2p0_zicsr2p0_zmmul1p0_zaamo1p0_zalrsc1p0_\
             zca1p0_zcf1p0\""
        ]
    );
    on_hexagon(|mut machine| {
        machine.isa = machine.isa.with_features("+hvxv66").unwrap();
        let expected = ["4, 68", "5, 66", "8, 1", "10, 1"].map(|it| format!(".attribute {it}"));
        assert_eq!(lines(Assembler::new(machine)), expected);
    });
}

#[test]
fn an_abi_sets_the_headers_flags_if_the_cpu_has_its_registers() {
    let flags = |cpu, abi, text: &str| {
        let mut asm = riscv_on(cpu);
        let object = asm.set_abi(abi).and_then(|()| assemble(asm, text));
        object.map(|it| it.flags).map_err(|it| it.to_string())
    };
    assert_eq!(flags("rv64gc", "lp64", ""), Ok(1));
    assert_eq!(flags("rv64g", "lp64f", ""), Ok(2));
    assert_eq!(
        flags("rv64gc", "ilp32f", ".attribute arch, \"rv32gc\""),
        Ok(3)
    );
    assert!(
        flags("rv64imac", "lp64d", "")
            .unwrap_err()
            .contains("`lp64d` needs d")
    );
    assert!(
        flags("rv64gc", "ilp32", "")
            .unwrap_err()
            .contains("without rv64")
    );
    assert!(
        flags("rv64gc", "lp65", "")
            .unwrap_err()
            .contains("lp64, lp64d, lp64f")
    );
}

#[test]
fn a_header_is_what_its_directive_states() {
    let mut asm = Assembler::new(riscv());
    let header = SectionHeader {
        entry_size: 4,
        group: Some(Group {
            signature: b"a group".into(),
            comdat: true,
        }),
        unique: Some(3),
        ..asm.section_header(b".rodata.x-y", b"MR").unwrap()
    };
    assert_eq!(header.flags, 0x20_0012);
    assert_eq!(
        object(&asm.section_directive(&header)).sections[1].header,
        header
    );
    asm.declare_section_exactly(&header).unwrap();
    let other = SectionHeader {
        entry_size: 8,
        ..header
    };
    assert!(asm.declare_section_exactly(&other).is_err());
}

#[test]
fn a_32_bit_file_refuses_what_it_cannot_hold() {
    let mut asm = riscv_on("rv32i");
    let zeros = asm.section(".bss");
    asm.switch_to(zeros);
    asm.zeros(u32::MAX.into()).unwrap();
    assert!(
        asm.zeros(1)
            .unwrap_err()
            .to_string()
            .contains("32-bit file")
    );
    for text in [
        ".set big, 0x100000005",
        "x: .size x, 1 << 32",
        ".comm c, 1 << 32",
        ".word x + (1 << 32)",
        ".reloc ., R_RISCV_32, x - (1 << 32)",
        ".section .a, \"aM\", @progbits, 1 << 32",
    ] {
        let error = assemble(riscv_on("rv32i"), text).expect_err(text);
        assert!(error.to_string().contains("32-bit file"), "{error}");
    }
    assert!(assemble(riscv_on("rv32i"), "low = -1; high = 0xffffffff").is_ok());
}
