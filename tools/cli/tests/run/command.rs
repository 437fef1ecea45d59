//! The command's options, its messages and its exit status.

use crate::{Desk, RV32, RV64};

const EXIT: &str = "li a7, 93; ecall";

/// A machine with no `linux` record, whose `halt` ends the run.
pub const TOY: &str = r#"isa toy { word = 8, address_width = 8 }
registers R: 8 = r0..r3
inst INC  { syntax "inc {x: R}", bits 0001 00xx, does x += 1 }
inst HALT { syntax "halt {x: R}", bits 1111 11xx, does outside("exit", x) }
inst CALL { syntax "call", bits 1000 0000, does system_call() }
inst IDLE { syntax "idle", bits 1000 0001 }
"#;

#[test]
fn a_program_gets_its_arguments_and_streams_and_no_environment() {
    for (machine, load, word) in [(RV64, "ld", 8), (RV32, "lw", 4)] {
        // Writes five bytes of its first argument and then its input. The status is the number of
        // its arguments, or 100 more if it has an environment.
        let desk = machine.desk(&format!(
            "li a0, 1; {load} a1, 2*{word}(sp); li a2, 5; li a7, 64; ecall
             li a0, 0; addi a1, sp, -64; li a2, 64; li a7, 63; ecall
             mv a2, a0; li a0, 2; li a7, 64; ecall
             {load} a0, 0(sp); {load} t0, 5*{word}(sp); beqz t0, 1f; addi a0, a0, 100; 1: {EXIT}"
        ));
        let ran = desk.run("run program -- --dir x", b"input").expect(3, &[]);
        assert_eq!((&ran.out[..], &ran.err[..]), (&b"--dir"[..], "input"));
    }
}

#[test]
fn a_stop_shows_the_reason_the_address_the_instruction_and_the_registers() {
    let ran = RV64
        .desk(".option norvc; li s3, 0x123; sw s3, 8(zero)")
        .run("run program", b"");
    let reason = "error: at 0x10104: a store of 4 bytes at 0x8 is outside";
    let registers = ["s3 = 0x0000000000000123", "a0 = 0x0000000000000000"];
    ran.expect(1, &[reason, "10104:\tsw s3, 8(zero)\n"])
        .expect(1, &registers);
    let ran = RV32
        .desk("li t0, -2; .word 0xffffffff")
        .run("run program", b"");
    ran.expect(
        1,
        &[
            "no instruction",
            "<unknown> ff ff ff ff",
            "t0 = 0xfffffffe ",
        ],
    );
    RV64.desk("jr zero")
        .run("run program", b"")
        .expect(1, &["at 0x0: ", "<no code>"]);
}

#[test]
fn a_trace_shows_each_instruction_with_what_it_changed() {
    let desk = RV32.desk(&format!(
        ".option norvc; lui t0, 17; li a1, -2; sh a1, 2(t0); lbu a0, 2(t0); {EXIT}"
    ));
    assert_eq!(
        desk.run("run --trace --count program", b"")
            .expect(0xfe, &[])
            .err,
        "10100:\tlui t0, 17\tt0 = 0x00011000\n\
         10104:\tli a1, -2\ta1 = 0xfffffffe\n\
         10108:\tsh a1, 2(t0)\t[0x11002] = 0xfffe\n\
         1010c:\tlbu a0, 2(t0)\t[0x11002] -> 0xfe\ta0 = 0x000000fe\n\
         10110:\tli a7, 93\ta7 = 0x0000005d\n\
         10114:\tecall\n\
         6 instructions\n"
    );
}

#[test]
fn the_limit_ends_an_endless_loop() {
    let desk = RV64.desk("1: addi a0, a0, 1; j 1b");
    for options in ["", "--trace"] {
        let ran = desk.run(&format!("run --limit 2001 --count {options} program"), b"");
        ran.expect(
            1,
            &["limit", "a0 = 0x00000000000003e9", "\n2001 instructions"],
        );
    }
}

#[test]
fn an_unknown_call_fails_and_is_reported() {
    let desk = RV64.desk(&format!("li a7, 999; ecall; neg a0, a0; {EXIT}"));
    desk.run("run program", b"")
        .expect(38, &["warning: system call 999 is not served"]);
}

#[test]
fn a_program_that_aborts_has_the_status_of_its_signal() {
    let desk = RV64.desk("li a7, 178; ecall; li a1, 6; li a7, 130; ecall");
    desk.run("run program", b"")
        .expect(134, &["killed by signal 6"]);
}

#[test]
fn the_counter_of_instructions_is_exact() {
    let body =
        "rdinstret s0; li t0, 20; 1: addi t0, t0, -1; bnez t0, 1b; rdcycle a0; sub a0, a0, s0";
    RV64.desk(&format!("{body}; {EXIT}"))
        .run("run program", b"")
        .expect(42, &[]);
    RV32.desk(&format!("li a0, 1; rdinstreth a0; {EXIT}"))
        .run("run program", b"")
        .expect(0, &[]);
    RV64.desk("csrr a0, mstatus")
        .run("run program", b"")
        .expect(1, &["`read_csr`"]);
}

#[test]
fn a_refused_path_is_pointed_out() {
    let desk = RV64.desk(&format!(
        "li a0, -100; ld a1, 8(sp); li a2, 0; li a7, 56; ecall; sltz a0, a0; {EXIT}"
    ));
    desk.run("run program", b"")
        .expect(1, &["\"program\", which no `--dir` holds"]);
    desk.run("run --dir . program", b"").expect(0, &[]);
    desk.run("run --dir absent program", b"")
        .expect(1, &["--dir: cannot open absent"]);
}

#[test]
fn raw_code_ends_at_its_end_or_where_it_is_told() {
    let desk = Desk::with(&[("toy.isa", TOY.as_bytes())]);
    let run =
        |options: &str, code: &[u8]| desk.run(&format!("run --isa toy.isa {options} -"), code);
    let three = [0x11, 0x11, 0x11];
    run("-f bin --base 0x40 --registers", &three).expect(0, &["r1 = 0x03", "pc = 0x43"]);
    run("-f bin --base 0xfd --registers --limit 3", &three).expect(0, &["r1 = 0x03"]);
    run("-f bin --entry 1 --until 2 --registers", &three).expect(0, &["r1 = 0x01"]);
    run("-f hex", b"11 11 fd 11").expect(2, &[]);
    run("-f bin", &[0x80]).expect(1, &["no `linux` record"]);
    run("-f bin", &[0x81]).expect(1, &["what `IDLE` does"]);
    run("-f bin --base 0xfe", &three).expect(1, &["past the machine's last address"]);
}

#[test]
fn a_file_that_cannot_run_is_refused_by_name() {
    let good = RV64.executable(EXIT);
    let changed = |changes: &[(usize, &[u8])]| {
        let mut file = good.clone();
        for (at, bytes) in changes {
            file[*at..at + bytes.len()].copy_from_slice(bytes);
        }
        file
    };
    // A second program header, of the kind PT_INTERP, for the 11 bytes at 0xf0.
    let interpreter = [(56, &[2][..]), (120, &[3]), (128, &[0xf0]), (152, &[11])];
    let dynamic = changed(&[&interpreter[..], &[(0xf0, b"/lib/ld.so")]].concat());
    for (file, options, message) in [
        (dynamic, "", "dynamically linked, and needs /lib/ld.so"),
        (changed(&[(16, &[1])]), "", "this is an object file"),
        (changed(&[(18, &[62])]), "", "ELF machine 62"),
        (
            changed(&[(104, &[0xff; 8])]),
            "",
            "segment 0 has an impossible size",
        ),
        (changed(&[(108, &[1])]), "", "raise `--memory`"),
        (good[..0x101].to_vec(), "", "cut short"),
        (good.clone(), "--cpu rv32gc", "a 64-bit program"),
        (good.clone(), "--memory 4K", "raise `--memory`"),
        (b"#!/bin/sh".to_vec(), "", "not an ELF file"),
    ] {
        let desk = Desk::with(&[("program", &file)]);
        desk.run(&format!("run {options} program"), b"")
            .expect(1, &["program: ", message]);
    }
}
