//! The derive's typed interface. Its compile errors are pinned in derive/.

use isagen_runtime::Register;

use self::engines::{MatchClass, Opcode, build, class, fields, reg};

#[derive(isagen_derive::InstrTable)]
#[isa(path = "descriptions/engines.isa", compiled)]
pub struct Engines;

#[test]
fn opcodes_know_their_names_and_match_classes() {
    let isa = Engines::cpu("").unwrap();
    let opcode = isa.parse("add r1, #2").unwrap().opcode();
    assert_eq!((opcode, opcode.name()), (Opcode::AddImm, "ADD.imm"));
    assert_eq!(
        format!("{:?}", opcode.match_classes()),
        "[MCK_add, MCK_Gpr, MCK__comma, MCK__hash, MCK_s6]"
    );
    let with_pairs = Opcode::ALL
        .iter()
        .filter(|it| it.match_classes().contains(&MatchClass::MCK_Pair));
    assert_eq!(
        with_pairs.collect::<Vec<_>>(),
        [&Opcode::Sum, &Opcode::Swap]
    );
}

#[test]
fn constructors_make_what_the_matcher_makes() {
    let isa = Engines::cpu("").unwrap();
    assert_eq!(
        build::add_reg(reg::R1, reg::ZERO),
        *isa.parse("add r1, r0").unwrap()
    );
    assert_eq!(build::swap(reg::R3_2), *isa.parse("swap r3:2").unwrap());
    assert_eq!(
        build::li(reg::R2, -7).unwrap(),
        *isa.parse("li r2, -7").unwrap()
    );
    let mut pop = build::pop(reg::R4).unwrap();
    pop.set(Opcode::Pop.operand("z").unwrap(), class::Size::FOUR.into());
    assert_eq!(isa.bind(pop).to_string(), "pop.four r4");
}

#[test]
fn a_constructor_refuses_what_does_not_fit() {
    let error = build::li(reg::R2, 128).unwrap_err();
    assert_eq!(
        error.to_string(),
        "128 does not fit: expected a number from -128 to 127"
    );
    assert!(build::read(reg::ZERO, reg::STATUS).is_err());
}

#[test]
fn accessors_read_only_their_own_form() {
    let isa = Engines::cpu("").unwrap();
    let found: Vec<_> = isa
        .decode_all(&[0x10, 0xfe, 0x44, 0x3d, 0x59, 0xfe], 0)
        .flatten()
        .collect();
    let add = fields::AddImm::of(&found[0]).unwrap();
    assert_eq!((add.d(), add.d().code(), add.s_i()), (reg::R1, 1, -2));
    assert!(fields::MulImm::of(&found[0]).is_none());
    let rep = fields::Rep::of(&found[1]).unwrap();
    assert_eq!((rep.n(), rep.step()), (8, 32));
    let jump = fields::Jump::of(&found[2]).unwrap();
    assert_eq!(
        (jump.n(), jump.t(), found[2].target()),
        (class::Not::BANG, -4, Some(0))
    );
}

#[test]
fn registers_convert_to_and_from_their_codes() {
    assert_eq!(class::Ctl::from_code(2), Some(reg::COUNT));
    assert_eq!((class::Ctl::from_code(1), reg::COUNT.code()), (None, 2));
    let isa = Engines::cpu("").unwrap();
    assert_eq!(isa.info().register("sp"), Some(Register::from(reg::R7)));
}

#[test]
fn registers_entries_and_opcodes_show_their_names_and_are_found_by_them() {
    let shown = format!(
        "{} {:?} {:>5}|{}",
        reg::R7,
        reg::R3_2,
        class::Size::TWO,
        Opcode::AddImm
    );
    assert_eq!(shown, "r7 r3:2  .two|ADD.imm");
    assert_eq!(class::Gpr::try_from("sp"), Ok(reg::R7));
    assert_eq!(class::Pair::try_from("r3:2"), Ok(reg::R3_2));
    assert_eq!(class::Size::try_from(".four"), Ok(class::Size::FOUR));
    assert_eq!(Opcode::try_from("ADD.imm"), Ok(Opcode::AddImm));
    assert_eq!(Opcode::try_from(Opcode::Swap.form()), Ok(Opcode::Swap));
    assert!(Opcode::try_from(isagen_runtime::FormId(999)).is_err());

    assert_eq!(class::Gpr::try_from(Register::from(reg::R2)), Ok(reg::R2));
    let wrong = [
        class::Gpr::try_from(Register::from(reg::COUNT)),
        "count".try_into(),
    ];
    assert_eq!(
        wrong.map(|it| it.unwrap_err().to_string()),
        ["expected a register"; 2]
    );
}

#[test]
fn serde_stores_registers_and_opcodes_as_their_names() {
    use isagen_riscv::riscv::{Opcode, class::Gpr, reg};
    let text = serde_json::to_string(&(Opcode::Addi, reg::A0)).unwrap();
    assert_eq!(text, r#"["ADDI","a0"]"#);
    assert_eq!(
        serde_json::from_str::<(Opcode, Gpr)>(&text).unwrap(),
        (Opcode::Addi, reg::A0)
    );
    let error = serde_json::from_str::<Gpr>(r#""fa0""#)
        .unwrap_err()
        .to_string();
    assert!(error.contains("expected an integer register"), "{error}");
}
