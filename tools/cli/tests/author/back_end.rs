//! `isagen check` finds what would make `isagen compile` fail.

use std::fs;
use std::path::Path;

use crate::{Desk, Ran, shipped};

/// Checks a copy of RISC-V's description, with each `old` in a file changed to `new`.
fn check(changes: &[(&str, &str, &str)]) -> Ran {
    let (desk, root) = (Desk::with(""), shipped("riscv"));
    for folder in ["", "vector"] {
        let copies = desk.0.path().join(folder);
        fs::create_dir_all(&copies).unwrap();
        for entry in fs::read_dir(Path::new(&root).parent().unwrap().join(folder)).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|it| it == "isa") {
                fs::copy(&path, copies.join(path.file_name().unwrap())).unwrap();
            }
        }
    }
    for (file, old, new) in changes {
        let text = desk.read(file);
        assert!(text.contains(old), "no {old:?} in {file}");
        fs::write(desk.path(file), text.replacen(old, new, 1)).unwrap();
    }
    desk.run(&["check", "--no-prove", "riscv.isa"])
}

const PRODUCT: &str = "=> MUL(a, b)\n";

#[test]
fn a_machine_that_the_back_end_cannot_serve_is_refused() {
    check(&[("riscv.isa", "stack = sp", "stack = sp, delay_slot")])
        .expect(1, &["the back end cannot write delay slots", "abi.isa:"]);
}

#[test]
fn every_rule_that_the_back_end_cannot_use_is_named_in_one_run() {
    let rules = r#"=> MUL(a, b)
        select smulh.i64(a, b) => { BEQ(a, b, "next"); MULH(a, b) } cost 0
        select umulh.i64(a, b) => { ADDI(rd: sp, sp, 0); MULHU(a, b) } cost 0
    "#;
    check(&[("select.isa", PRODUCT, rules)]).expect(
        1,
        &[
            "`BEQ` changes the flow of control in the middle",
            "`ADDI` writes `sp`, which has to keep its value",
            "select.isa:",
        ],
    );
}

#[test]
fn a_class_with_no_register_to_allocate_is_named_at_its_rule() {
    let rule = r#"=> MUL(a, b)
        registers Pointers: 64 = gp = 0, tp
        inst MULP {
            syntax "mulp {out d: Pointers @7}, {s: Gpr @15..19}, {t: Gpr @20..24}"
            @0..6 = 0x0b, rest = 0
        }
        select smulh.i64(a, b) => MULP(a, b) cost 0
    "#;
    check(&[("select.isa", PRODUCT, rule)]).expect(
        1,
        &["no register that may be allocated can be `d` of `MULP`"],
    );
}

#[test]
fn a_spill_that_needs_two_temporaries_is_named_at_the_frame() {
    let wasteful = "=> SD(ADDI(x, 0), at.offset, ADDI(at.base, 0))\n";
    check(&[("select.isa", "=> SD(x, at)\n", wasteful)])
        .expect(1, &["the back end cannot store `", "abi.isa:"]);
}

#[test]
fn a_profile_without_calls_is_refused() {
    let profile = "profile rv64i m a d";
    check(&[(
        "select.isa",
        profile,
        "profile rv64i m a f without f64 call\nprofile rv64i m a d",
    )])
    .expect(1, &["the back end needs `call`, which this profile lacks"]);
}

#[test]
fn a_profile_that_no_convention_serves_is_named() {
    check(&[(
        "abi.isa",
        "convention ilp32 when !rv64",
        "convention ilp32 when !rv64 && zbs",
    )])
    .expect(1, &["no `convention` holds for this profile's CPU"]);
}

#[test]
fn a_copy_has_to_take_the_register_that_a_constant_is_in() {
    let desk = Desk::with("");
    let text = "include <aarch64>\nselect copy.i64(x) => ADD_imm.x(x, 0) cost 0\n";
    fs::write(desk.path("adds.isa"), text).unwrap();
    desk.run(&["check", "--no-prove", "adds.isa"])
        .expect(1, &["cannot compile constants as arguments and results"]);
}
