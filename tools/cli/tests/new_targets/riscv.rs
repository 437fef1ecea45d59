//! RISC-V's hard cases. The bytes and texts are LLVM 22's; `cargo xtask conform riscv` has the rest.

use crate::{assemble, assert_both_ways, assert_refused, assert_survives_source, list};

const RV64: &str = "--isa riscv --cpu rv64gc_zba_zbb_zbs";
const RV32: &str = "--isa riscv --cpu rv32gc";

#[test]
fn an_instruction_is_compressed_whenever_a_short_form_means_it() {
    for (line, bytes) in [
        ("add a0, zero, a1", "2e85"),
        ("and a0, a1, a0", "6d8d"),
        ("addiw a0, zero, 3", "0d45"),
        ("addi sp, sp, 16", "4101"),
        ("beq zero, a0, 8", "01c5"),
        ("lw a0, (a1)", "8841"),
        ("slli a0, a0, 0", "13150500"),
        ("lui a0, 0", "37050000"),
    ] {
        assert_eq!(assemble(RV64, line).unwrap(), bytes, "{line}");
    }
}

#[test]
fn a_listing_shows_aliases_and_keeps_the_names_of_hints() {
    let bytes = ["8280", "8100", "0500", "732000c0", "d3820142", "0f00f00f"].concat();
    let texts = [
        "ret",
        "c.addi ra, 0",
        "c.nop 1",
        "rdcycle zero",
        "fcvt.d.s ft5, ft3",
        "fence",
    ];
    assert_eq!(list(RV64, &bytes), texts);
    assert_survives_source(RV64, &bytes);
}

#[test]
fn a_floating_point_csr_has_its_own_aliases() {
    let texts = ["fsflags a0", "fsrmi 26", "fsflags gp, ra"];
    assert_eq!(list(RV64, "7310150073502d00f3911000"), texts);
}

#[test]
fn an_atomic_may_be_written_with_a_zero_offset_but_is_listed_without() {
    assert_eq!(
        assemble(RV64, "amoadd.w a0, a1, 0(a2)").unwrap(),
        "2f25b600"
    );
    assert_eq!(list(RV64, "2f25b600"), ["amoadd.w a0, a1, (a2)"]);
}

#[test]
fn the_register_width_decides_what_a_word_is() {
    assert_eq!(list(RV64, "0060"), ["ld s0, 0(s0)"]);
    assert_eq!(list(RV32, "0060"), ["flw fs0, 0(s0)"]);
    assert_refused(RV32, "slli a0, a0, 32", "--> <stdin>:1:14");
    assert_refused(RV32, "ld a0, 0(a1)", "needs rv64");
}

#[test]
fn rva23_has_vectors_and_the_newer_scalar_extensions() {
    let rows = [
        ("vsetvli a0, a1, e32, m2, ta, ma", "57f5150d"),
        ("vadd.vv v1, v2, v3, v0.t", "d7802100"),
        ("czero.eqz a0, a1, a2", "33d5c50e"),
        ("fli.d fa0, 0.5", "530516f2"),
        ("lbu a0, 1(a1)", "c881"),
    ];
    assert_both_ways("--isa riscv --cpu rva23u64", &rows);
    assert_refused("--isa riscv --cpu rva22u64", rows[2].0, "needs zicond");
    assert_refused(
        "--isa riscv --cpu rva23u64",
        "vadd.vv v0, v2, v3, v0.t",
        "cannot share a register",
    );
}

#[test]
fn li_takes_the_shortest_way() {
    for (target, line, bytes) in [
        (RV64, "li a0, 2048", "1315b028"),
        (RV64, "li a0, 0x7fffffff", "370500807d35"),
        (RV64, "li a0, 0xffffffff", "7d550191"),
        (RV32, "li a0, 0xffffffff", "7d55"),
    ] {
        assert_eq!(assemble(target, line).unwrap(), bytes, "{line}");
    }
    assert!(assemble(RV32, "li a0, 0x100000000").is_err());
}

#[test]
fn a_far_branch_becomes_the_opposite_one_over_a_jump() {
    let code = assemble(RV64, "beqz a0, 1f; bltu a0, a1, 1f; .zero 5000; 1:").unwrap();
    let texts = ["bnez a0, 0x6", "j 0x1396", "bgeu a0, a1, 0xe", "j 0x1396"];
    assert_eq!(list(RV64, &code[..28]), texts);
}
