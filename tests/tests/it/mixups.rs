//! The library refuses what belongs elsewhere: instructions, labels, expressions and registers.

use isagen_asm::{Assembler, CodeBuffer, Machine, assemble};
use isagen_hexagon::{Hexagon, Rules};
use isagen_riscv::Riscv;
use isagen_runtime::packet::{Mode, Packer, Packet, Prefix};
use isagen_runtime::{Context, FormId, Inst, Isa, ModifierId, NoSymbols, Value};
use isagen_sass::Sass;

fn riscv() -> Isa<'static> {
    Riscv::cpu("rv64gc").unwrap().erased()
}

fn parsed(isa: &Isa, line: &str) -> Inst {
    isa.parse(line).unwrap().to_inst()
}

fn with_hexagon(work: impl FnOnce(Machine)) {
    let isa = Hexagon::cpu("").unwrap().erased();
    let rules = Rules::new(isa).unwrap();
    work(Machine {
        isa,
        packet_hook: Some(&rules),
    });
}

#[track_caller]
fn says<T>(result: Result<T, impl ToString>, expected: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(expected), "{message}");
}

/// Checks that every call that encodes refuses `inst`, and that a buffer then holds nothing.
#[track_caller]
fn all_refuse(machine: Machine, inst: &Inst, message: &str) {
    let (isa, mut code) = (machine.isa, CodeBuffer::new(machine, 0));
    says(isa.encode(inst, &Context::default()), message);
    says(isa.encode_alone(inst, 0), message);
    says(code.push(*inst), message);
    if isa.target().packet_tables().exist() {
        says(code.push_packet(&[*inst]), message);
        let packer = machine.packer().unwrap();
        says(
            packer.push(&mut Packet::default(), inst, Prefix::Auto),
            message,
        );
    }
    assert!(code.finish().unwrap().bytes.is_empty());
}

#[test]
fn every_form_of_another_target_is_refused() {
    with_hexagon(|hexagon| {
        let machines = [
            hexagon,
            riscv().into(),
            Sass::cpu("").unwrap().erased().into(),
        ];
        for (from, to) in [(0, 1), (1, 0), (1, 2), (2, 0), (2, 1)] {
            let (forms, to) = (machines[from].isa.forms(), machines[to]);
            let mut code = CodeBuffer::new(to, 0);
            let label = code.label();
            for form in (0..forms.forms.len() as u16).map(FormId) {
                let (inst, message) = (forms.blank(form), "for another target");
                says(code.push(inst), message);
                says(code.branch(inst, label), message);
                says(to.isa.encode_alone(&inst, 0), message);
                says(to.isa.expand(&inst, &mut NoSymbols, &mut |_| {}), message);
                assert!(!to.isa.shorter(&[&inst], &mut Inst::default(), |_| true));
            }
        }
        let decoded = hexagon.isa.decode_all(&[0, 0xc0, 0, 0x7f], 0).next();
        let nop = decoded.unwrap().unwrap().to_inst();
        all_refuse(riscv().into(), &nop, "for another target");
        all_refuse(hexagon, &parsed(&riscv(), "ret"), "for another target");
    });
}

#[test]
fn a_description_read_at_start_up_takes_the_derives_instructions() {
    let inst = parsed(&riscv(), "addi a0, a0, 1");
    let word = crate::asm::riscv().encode_alone(&inst, 0).unwrap();
    assert_eq!(*word, [0x13, 0x05, 0x15, 0x00]);
}

#[test]
#[should_panic = "for another target"]
fn binding_another_targets_instruction_panics_rather_than_misdescribes() {
    Hexagon::cpu("").unwrap().bind(parsed(&riscv(), "ret"));
}

#[test]
fn a_virtual_register_is_refused() {
    with_hexagon(|hexagon| {
        for (machine, line) in [
            (riscv().into(), "add a0, a1, a2"),
            (riscv().into(), "mv a0, a1"),
            (hexagon, "r0 = add(r1,r2)"),
            (hexagon, "r0 = memw(r1)"),
        ] {
            let mut inst = parsed(&machine.isa, line);
            inst.set(1, Value::Symbol(0));
            all_refuse(machine, &inst, "virtual register");
        }
    });
}

#[test]
fn an_instruction_made_by_hand_is_checked_against_its_form() {
    with_hexagon(|hexagon| {
        for (machine, line) in [
            (riscv().into(), "add a0, a1, a2"),
            (hexagon, "r0 = add(r1,r2)"),
        ] {
            let good = parsed(&machine.isa, line);
            all_refuse(
                machine,
                &Inst::new(good.form, &good.values()[..2]),
                "takes 3 operands",
            );
            all_refuse(machine, &Inst::new(FormId(u16::MAX), &[]), "another target");
            all_refuse(
                machine,
                &Inst::new(good.form, &[0x7fff, 0, 0]),
                "not allowed",
            );
            says(
                machine
                    .isa
                    .encode_operand(good.form, 3, 0, &Context::default()),
                "no such operand",
            );
        }
        // An alias would take the halves of whatever number it was given.
        let mut copy = parsed(&hexagon.isa, "r1:0 = r3:2");
        copy.set(1, hexagon.isa.info().register("r2").unwrap().into());
        says(hexagon.isa.encode_alone(&copy, 0), "not allowed");
    });
}

#[test]
fn a_label_of_another_buffer_is_refused() {
    let (isa, message) = (riscv(), "buffer or assembler");
    let (mut own, mut other) = (CodeBuffer::new(isa, 0x100), CodeBuffer::new(isa, 0x200));
    let (label, stranger) = (own.label(), other.label());
    own.bind(label).unwrap();
    own.operand(label);
    let mut jump = parsed(&isa, "j 0");
    says(own.bind(stranger), message);
    says(own.branch(jump, stranger), message);
    for value in [
        own.operand(stranger),
        other.operand(stranger),
        Value::Symbol(0),
    ] {
        jump.set(0, value);
        says(own.push(jump), message);
    }
    let finished = own.finish().unwrap();
    assert!(finished.bytes.is_empty());
    assert_eq!(
        [label, stranger].map(|it| finished.address(it)),
        [Some(0x100), None]
    );
}

#[test]
fn symbols_and_expressions_of_another_assembler_are_refused() {
    let (mut own, mut other) = (Assembler::new(riscv()), Assembler::new(riscv()));
    let (symbol, stranger) = (own.symbol(b"a"), other.symbol(b"a"));
    let (number, strange) = (own.constant(1), other.constant(2));
    let (text, data, message) = (own.current_section(), other.section(".data"), "assembler");
    says(own.define(stranger), message);
    says(own.common(stranger, 4, 4), message);
    says(own.allocate(text, stranger, 4, 4), message);
    says(own.allocate(data, symbol, 4, 4), message);
    says(own.assign(stranger, number), message);
    for expr in [
        strange,
        own.address(stranger, 0),
        own.subtract(number, strange),
        own.modify(ModifierId(200), number),
    ] {
        says(own.value(4, expr), message);
        says(own.leb128(expr, false), message);
        says(own.assign(symbol, expr), message);
    }
    own.symbol_mut(symbol).size = Some(strange);
    says(own.finish(), message);
}

#[test]
fn packets_refuse_what_the_target_does_not_have() {
    let (packer, nop) = (Packer::by_slots(riscv()), parsed(&riscv(), "nop"));
    says(
        packer.push(&mut Packet::default(), &nop, Prefix::Auto),
        "no packets",
    );
    with_hexagon(|hexagon| {
        let (nop, mut packet) = (parsed(&hexagon.isa, "nop"), Packet::default());
        says(
            Assembler::new(hexagon).packet_with(&[nop], 0x80),
            "no such suffix",
        );
        hexagon
            .packer()
            .unwrap()
            .push(&mut packet, &nop, Prefix::Auto)
            .unwrap();
        says(packer.form(&packet, Mode::Arrange), "another target");
    });
}

#[test]
fn a_condition_is_checked_once_its_symbol_is_known() {
    // With an immediate of 0, these bits are reserved. The cache of lines must not skip the check.
    let frame = |last: i64| {
        let lines = "c.addi16sp sp, first\n".repeat(400);
        let text = format!("{lines}c.addi16sp sp, second\n.set first, 16\n.set second, {last}");
        assemble(Assembler::at(riscv(), 0), text).map(|it| it.into_image())
    };
    assert_eq!(frame(16).unwrap(), [0x41, 0x61].repeat(401));
    says(frame(0), "401:1");
    says(frame(0), "`imm != 0`");
    // The high word of the pair is encoded as zero before the sign of the low one is known.
    with_hexagon(|hexagon| {
        let pair = |value| {
            assemble(
                Assembler::at(hexagon, 0),
                format!("r1:0 = #x\n.set x, {value}"),
            )
        };
        assert_eq!(
            pair(3).unwrap().into_image(),
            [0, 0x40, 0, 0, 0, 0xe0, 0x81, 0x7c]
        );
        says(pair(-3), "i >= 0");
    });
}
