//! The Rust that the docs of release 0.1.0 show. Such programs have to keep working, so a change
//! that needs an edit here needs an upgrade step in the changelog.

mod compiler;

use isagen_asm::{Assembler, CodeBuffer};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use isagen_runtime::packet::{DecodedPacket, Mode, Packer, Packet, Prefix};
use isagen_runtime::{Flow, Inst, Isa, Memory, NoSymbols, SpaceId};
use toy::{Opcode, build, fields, reg};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[derive(isagen_derive::InstrTable)]
#[isa(path = "tests/it/released/toy.isa", select)]
pub struct Toy;

#[test]
fn the_readme_encodes_and_decodes() -> Outcome {
    let isa = Riscv::cpu("rv64gc")?;
    let word = isa.encode_alone(&*isa.parse("addi a0, a0, 1")?, 0)?;
    let insts = isa.decode_all(&word, 0).flatten();
    let lines = Vec::from_iter(insts.map(|inst| format!("{inst} is {:?}", inst.opcode())));
    assert_eq!(lines, ["addi a0, a0, 1 is Addi"]);
    Ok(())
}

#[test]
fn the_tutorial_builds_decodes_and_selects() -> Outcome {
    let isa = Toy::cpu("")?;
    let parsed = isa.parse("addi r1, sp, -2")?;
    assert_eq!(parsed.opcode(), Opcode::Addi);
    assert_eq!(parsed.to_inst(), build::addi(reg::R1, reg::R7, -2)?);
    assert_eq!(isa.encode_alone(&parsed, 0)?[..], [0xb9, 0x1f]);

    let source = include_bytes!("sum.s").to_vec();
    let sum = isagen_asm::assemble(Assembler::at(isa.erased(), 0), source)?.into_image();
    let (mut loaded, mut targets) = (Vec::new(), Vec::new());
    for inst in isa.decode_all(&sum, 0) {
        let inst = inst?;
        loaded.extend(fields::Ld::of(&inst).map(|load| load.d().code()));
        targets.extend(inst.target());
    }
    assert_eq!((loaded, targets), (vec![4], vec![8]));

    let selected = [
        "ld r1, 4(r7)",
        "lui r2, 16",
        "addi r3, r2, -24",
        "mul r4, r1, r3",
    ];
    assert_eq!(compiler::demonstrate(isa)?, selected);
    Ok(())
}

#[test]
fn an_isa_has_the_documented_methods() -> Outcome {
    let isa = Riscv::cpu("rv64i")?.with_features("+c")?;
    let mut inst = Inst::default();
    assert!(isa.match_into(SpaceId::MAIN, b"mv a0, a1", &mut NoSymbols, &mut inst));
    assert_eq!(
        isa.mismatch(SpaceId::MAIN, b"mv a0, ?", &mut NoSymbols)
            .offset,
        7
    );

    let (mut meant, mut short) = (Vec::new(), Inst::default());
    isa.expand(&inst, &mut NoSymbols, &mut |inst| meant.push(*inst))?;
    assert!(isa.shorter(&[&meant[0]], &mut short, |_| true));
    assert_eq!(isa.encode_alone(&short, 0)?[..], [0x2e, 0x85]);

    let load = isa.parse("ld a0, 8(a1)")?;
    assert_eq!((load.flow(), load.memory()), (Flow::Next, Memory::Load));
    assert_eq!((load.reads().count(), load.writes().count()), (1, 1));
    assert_eq!(load.operands().nth(1).map(|it| it.value), Some(8));
    assert_eq!(Opcode::Addi.name(), "ADDI");
    assert_eq!(Toy::SOURCES.len(), 1);
    Ok(())
}

#[test]
fn the_code_buffer_resolves_a_label() -> Outcome {
    let isa = Riscv::cpu("rv64gc")?;
    let mut code = CodeBuffer::new(isa.erased(), 0x1000);
    let again = code.label();
    code.bind(again)?;
    code.push(isa.parse("addi a0, a0, -1")?.to_inst())?;
    code.branch(isa.parse("bnez a0, 0")?.to_inst(), again)?;
    assert_eq!(code.finish()?.bytes, [0x7d, 0x15, 0x7d, 0xfd]);
    Ok(())
}

#[test]
fn a_packet_goes_through_each_documented_step() {
    let isa = Isa::new(&Hexagon, "hexagonv68").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    let packer = Packer::new(isa, &rules);
    let bytes = packer
        .assemble_text("{ r0 = #1; r1 = #2 }", 0, Mode::Arrange)
        .unwrap();
    let mut decoded = DecodedPacket::default();
    assert!(isa.decode_packet(&bytes, 0, &mut decoded));
    assert_eq!(decoded.insts().len(), 2);

    let mut packet = Packet::default();
    let [first, second] = ["r0 = #1", "r1 = #2"].map(|line| isa.parse(line).unwrap());
    packer.push(&mut packet, &first, Prefix::Auto).unwrap();
    let digest = packer.digest(&second, &mut Inst::default()).unwrap();
    packer.push_digested(&mut packet, &second, digest).unwrap();
    let mut formed = packer.form(&packet, Mode::Arrange).unwrap();
    assert_eq!(*packer.encode(&formed, 0, |_, _, _| None).unwrap(), *bytes);
    let part = packer.parts(&formed).next().unwrap();
    assert!(packer.extend(&mut formed, &part).is_err());
    assert_eq!(packer.pad(&mut formed, 1), 1);

    let (mut listed, mut word, mut source) = (Vec::new(), Vec::new(), Vec::new());
    isa.print_packet(&decoded, &mut listed);
    isa.print_word(&decoded, 0, &mut word);
    assert_eq!(listed, word);
    packer.check_decoded(&decoded, &mut packet).unwrap();
    packer.unpack(&decoded, &mut packet).unwrap();
    packer.print(&packet, &mut source);
    let again = packer.assemble_text(str::from_utf8(&source).unwrap(), 0, Mode::Exact);
    assert_eq!(*again.unwrap(), *bytes);
}
