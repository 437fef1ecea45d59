//! The typed code buffer, against the assembler's reading of the same program as text.

use std::fmt::Write;

use fastrand::Rng;
use isagen_asm::{Assembler, CodeBuffer, Machine, Result, assemble};
use isagen_hexagon::{Hexagon, Rules, hexagon};
use isagen_riscv::Riscv;
use isagen_riscv::riscv::{Emit, class::Gpr, reg::*};

const ADDRESS: u64 = 0x40_0000;

fn assembled<'t>(machine: impl Into<Machine<'t>>, address: u64, text: &str) -> Vec<u8> {
    let object = assemble(Assembler::at(machine, address), text.as_bytes().to_vec());
    object.unwrap().into_image()
}

fn buffer(cpu: &str) -> CodeBuffer<'static, Riscv> {
    CodeBuffer::typed(&Riscv::cpu(cpu).unwrap(), ADDRESS)
}

/// Emits a seeded program, and writes its text to `text`. Few `kinds` give only numbers and
/// branches, and more give calls, data and alignment too.
fn program(
    code: &mut CodeBuffer<'_, Riscv>,
    seed: u64,
    kinds: u8,
    text: &mut impl Write,
) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let (labels, outside) = ([(); 6].map(|()| code.label()), code.fixed(ADDRESS - 0x800));
    for (number, &label) in labels.iter().enumerate() {
        for _ in 0..rng.usize(..[8, 60, 700][seed as usize % 3]) {
            let [a, b] = [(); 2].map(|()| Gpr::from_code(rng.usize(..16)).unwrap());
            let (to, small, large) = (
                rng.usize(..6),
                rng.i64(-64..64),
                rng.i64(..) >> rng.u8(..64),
            );
            let (target, shift) = (labels[to], small & 31);
            macro_rules! both {
                ($call:expr, $line:literal) => {{
                    $call?;
                    writeln!(text, $line).unwrap()
                }};
            }
            match rng.u8(..kinds) {
                0..4 => both!(code.addi(a, b, small), "addi {a}, {b}, {small}"),
                4..8 => both!(code.add(a, a, b), "add {a}, {a}, {b}"),
                8..12 => both!(code.slli(a, a, shift), "slli {a}, {a}, {shift}"),
                12 => both!(code.beqz(a, target), "beqz {a}, L{to}"),
                13 => both!(code.bgt(a, b, target), "bgt {a}, {b}, L{to}"),
                14 => both!(code.j(target), "j L{to}"),
                15 => both!(code.jal_ra(outside), "jal outside"),
                16 => both!(code.li(a, large), "li {a}, {large}"),
                17 => both!(code.call(target), "call L{to}"),
                18 => both!(code.call(outside), "call outside"),
                19 => both!(code.lla(a, target), "lla {a}, L{to}"),
                20 => both!(code.data(&[1, 2, 3, 4]), ".byte 1, 2, 3, 4"),
                _ => both!(code.align(16), ".balign 16"),
            }
        }
        code.bind(label)?;
        writeln!(text, "L{number}:").unwrap();
    }
    writeln!(text, "outside = {}", ADDRESS - 0x800).unwrap();
    Ok(())
}

#[test]
fn seeded_programs_give_the_bytes_of_their_text() {
    let tables = &crate::properties::TARGETS[1].0 as &dyn isagen_runtime::Target;
    for cpu in ["rv64g", "rv64gc"] {
        let (mut code, isa) = (buffer(cpu), isagen_runtime::Isa::new(tables, cpu).unwrap());
        for (seed, kinds) in (0..90).flat_map(|seed| [12, 16, 17, 22].map(|kinds| (seed, kinds))) {
            let mut text = String::new();
            program(&mut code, seed, kinds, &mut text).unwrap();
            let bytes = &code.finish_in_place().unwrap().bytes;
            assert!(*bytes == assembled(isa, ADDRESS, &text), "{cpu}:\n{text}");
        }
    }
}

#[test]
fn a_buffer_that_is_used_again_allocates_nothing() {
    struct Nowhere;
    impl Write for Nowhere {
        fn write_str(&mut self, _: &str) -> std::fmt::Result {
            Ok(())
        }
    }
    let mut code = buffer("rv64gc");
    let mut functions = || {
        for (seed, kinds) in [(0, 16), (2, 16), (2, 22), (1, 12)] {
            program(&mut code, seed, kinds, &mut Nowhere).unwrap();
            code.finish_in_place().unwrap();
        }
    };
    (0..3).for_each(|_| functions());
    assert_eq!(allocation_counter::measure(functions).count_total, 0);
}

#[test]
fn labels_have_their_addresses_whether_or_not_a_branch_grew() -> Result<()> {
    let mut code = buffer("rv64gc");
    for (nops, branch) in [(1, 2), (200, 4)] {
        let (end, unused) = (code.label(), code.label());
        code.beqz(A0, end)?;
        (0..nops).try_for_each(|_| code.nop())?;
        code.bind(end)?;
        let finished = code.finish_in_place()?;
        assert_eq!(
            [end, unused].map(|it| finished.address(it)),
            [Some(ADDRESS + branch + 2 * nops), None]
        );
        let stale = code.j(end).unwrap_err().to_string();
        assert!(stale.contains("finished code"), "{stale}");
        code.restart(ADDRESS);
    }
    Ok(())
}

#[test]
fn errors_name_the_operand_and_the_label() {
    let mut code = buffer("rv32i");
    let message = |result: Result<()>| result.unwrap_err().to_string();
    let misfit = "`imm` of ADDI: 2048 does not fit: expected a number from -2048 to 2047";
    assert_eq!(message(code.addi(A0, A0, 2048)), misfit);
    assert_eq!(
        message(code.ld(A0, 0, SP)),
        "LD: this instruction needs rv64"
    );

    let (label, line) = (code.label(), line!());
    let origin = format!("the label from {}:{line}:", file!());
    code.j(label).unwrap();
    let unbound = message(code.finish_in_place().map(drop));
    assert!(
        unbound.starts_with(&origin) && unbound.ends_with("never defined"),
        "{unbound}"
    );

    let twice = code.here().unwrap();
    assert!(message(code.bind(twice)).ends_with("is already defined"));

    let mut code = buffer("rv64gc");
    let far = code.fixed(1 << 40);
    code.call(far).unwrap();
    assert!(message(code.finish().map(drop)).contains("out of reach"));
}

#[test]
fn a_patch_point_keeps_its_size_and_takes_other_code() -> Result<()> {
    let (isa, mut code) = (Riscv::cpu("rv64gc").unwrap(), buffer("rv64gc"));
    code.nop()?;
    let point = code.patch_point(10, |code| code.addi(A0, A0, 1))?;
    code.ret()?;
    let finished = code.finish_in_place()?;
    let text = "nop; .option norvc; addi a0, a0, 1; .option rvc; c.nop; .option norvc; nop; .option rvc; ret";
    assert_eq!(finished.bytes, assembled(isa.erased(), ADDRESS, text));

    let site = finished.site(point).unwrap();
    assert_eq!(site, ADDRESS + 2..ADDRESS + 12);
    let patch = code.patch(site.clone(), |code| {
        let function = code.fixed(0x1000);
        code.call(function)
    })?;
    assert_eq!(
        patch,
        assembled(isa.erased(), site.start, "f = 0x1000; call f; nop")
    );

    let too_long = code
        .patch(site, |code| (0..3).try_for_each(|_| code.ret()))
        .unwrap_err();
    assert_eq!(
        too_long.to_string(),
        "this code takes 12 bytes, and its patch point has 10"
    );
    code.ret()?;
    assert_eq!(code.finish()?.bytes, [0x82, 0x80]);
    Ok(())
}

#[test]
fn hexagon_methods_form_packets_with_labels_and_suffixes() -> Result<()> {
    use hexagon::{Emit, reg::*};
    let isa = Hexagon::cpu("hexagonv68").unwrap();
    let rules = Rules::new(isa.erased()).unwrap();
    let mut code = CodeBuffer::typed_with_hook(&isa, &rules, ADDRESS);
    let body = code.label();
    code.j2_loop0i(body, 10)?;
    code.bind(body)?;
    code.packet_with(":endloop0", |code| {
        code.a2_addi(R0, R0, 100_000)?;
        code.a2_tfrsi(R1, 2)
    })?;
    let nested = code.packet(|code| code.here().map(drop)).unwrap_err();
    assert_eq!(
        nested.to_string(),
        "only instructions can stand within a packet"
    );

    let machine = Machine {
        isa: isa.erased(),
        packet_hook: Some(&rules),
    };
    let text = "loop0(body,#10)\nbody: { r0 = add(r0,#100000); r1 = #2 }:endloop0";
    assert_eq!(code.finish()?.bytes, assembled(machine, ADDRESS, text));
    Ok(())
}
