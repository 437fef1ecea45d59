//! What the test code needs of each target besides its rules.

use isagen_harness::cross::Target;

/// A target's calling convention, as far as the tests need it.
pub struct Machine {
    /// The target's folder in `descriptions`.
    pub name: &'static str,
    pub target: Target,
    /// clang's options for assembling.
    pub options: &'static [&'static str],
    /// The type of an address.
    pub pointer: &'static str,
    /// The widest integer type. The machine runs the profiles in which that is so.
    pub widest: &'static str,
    /// The registers that hold the thread pointer and the return address.
    pub thread_pointer: &'static str,
    pub link: &'static str,
    /// Registers that calls keep.
    pub kept: &'static str,
    /// Registers that calls do not keep, and that hold no argument.
    pub temporary: &'static str,
    /// The registers of a library call's two or three arguments. The first takes the result too.
    pub arguments: fn(ty: &str) -> [&'static str; 3],
    /// The text of a copy between two registers.
    pub copy: fn(to: &str, from: &str) -> String,
    /// What stands before and after a call, to keep the return address.
    pub around_call: [&'static str; 2],
    /// Operators that make or drop a frame, with what stands before and after each. That code
    /// leaves in `out` the room that was made, or how far the stack pointer is from where it began.
    pub around_frame: &'static [(&'static str, [&'static str; 2])],
    /// The operators that are not run. `tls_index` and `tls_descriptor` have no value of their own
    /// to compare, and `backend/linked` runs them. `frem` has no meaning, and `backend/floats` runs it.
    pub left_out: &'static [&'static str],
    /// The mnemonics that call another function, and that leave for one.
    pub call: &'static str,
    pub leave: &'static str,
    /// `run(function)`, which saves the kept registers around a call.
    pub trampoline: &'static str,
}

pub const AARCH64: Machine = Machine {
    name: "aarch64",
    target: Target::Aarch64,
    options: &["-march=armv8.1-a"],
    pointer: "i64",
    widest: "i64",
    thread_pointer: "tpidr_el0",
    link: "x30",
    kept: "x19 x20 x21 x22 v8 v9 v10 v11",
    temporary: "x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 v16 v17 v18 v19 v20 v21 v22 v23",
    arguments: |ty| match ty {
        "f32" => ["s0", "s1", "s2"],
        "f64" => ["d0", "d1", "d2"],
        "i32" => ["w0", "w1", "w2"],
        _ => ["x0", "x1", "x2"],
    },
    copy: |to, from| match &to[..1] {
        "s" | "d" => format!("fmov {to}, {from}"),
        "v" | "q" => format!("mov v{}.16b, v{}.16b", &to[1..], &from[1..]),
        _ => format!("mov {to}, {from}"),
    },
    around_call: ["str x30, [sp, #-16]!", "ldr x30, [sp], #16"],
    around_frame: &[],
    left_out: &["tls_descriptor", "frem"],
    call: "bl",
    leave: "b",
    trampoline: "
.globl run
run:
    stp x19, x20, [sp, #-80]!; stp x21, x22, [sp, #16]
    stp d8, d9, [sp, #32]; stp d10, d11, [sp, #48]; str x30, [sp, #64]
    blr x0
    ldp d8, d9, [sp, #32]; ldp d10, d11, [sp, #48]; ldr x30, [sp, #64]
    ldp x21, x22, [sp, #16]; ldp x19, x20, [sp], #80
    ret
",
};

const HEXAGON_FRAMES: &[(&str, [&str; 2])] = &[
    (
        "enter",
        ["", "r0 = sub(r30,r29); memw(##out) = r0; deallocframe"],
    ),
    (
        "leave",
        [
            "r1 = r29; allocframe(#24); r31 = #0",
            "r0 = sub(r1,r29); memw(##out) = r0",
        ],
    ),
    (
        "leave_return",
        [
            "r1 = r29; r2 = r31; call 2f; r31 = r2; r0 = sub(r1,r29); memw(##out) = r0; jump fell
2:  allocframe(#24); r31 = #0",
            "jump reached",
        ],
    ),
];

pub const HEXAGON: Machine = Machine {
    name: "hexagon",
    target: Target::HexagonMusl,
    options: &[],
    pointer: "i32",
    widest: "i64",
    thread_pointer: "ugp",
    link: "r31",
    kept: "r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 r26 r27",
    temporary: "r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 p0 p1 p2 p3",
    arguments: |ty| match ty {
        "i64" | "f64" => ["r1:0", "r3:2", "r5:4"],
        _ => ["r0", "r1", "r2"],
    },
    copy: |to, from| format!("{to} = {from}"),
    around_call: ["allocframe(#0)", "deallocframe"],
    around_frame: HEXAGON_FRAMES,
    // qemu 7.2 aborts on `brkpt`.
    left_out: &["tls_index", "frem", "debug_trap"],
    call: "call",
    leave: "jump",
    trampoline: "
.globl run
run:
    allocframe(#48)
    memd(sp+#0) = r17:16; memd(sp+#8) = r19:18; memd(sp+#16) = r21:20
    memd(sp+#24) = r23:22; memd(sp+#32) = r25:24; memd(sp+#40) = r27:26
    callr r0
    r17:16 = memd(sp+#0); r19:18 = memd(sp+#8); r21:20 = memd(sp+#16)
    r23:22 = memd(sp+#24); r25:24 = memd(sp+#32); r27:26 = memd(sp+#40)
    dealloc_return
",
};

pub const RISCV: Machine = Machine {
    name: "riscv",
    target: Target::Riscv64,
    options: &["-march=rv64gc_zba_zbb_zbs", "-mno-relax"],
    pointer: "i64",
    widest: "i64",
    thread_pointer: "tp",
    link: "ra",
    kept: "s1 s2 s3 fs0 fs1 fs2",
    temporary: "t2 t3 t4 t5 t6 a3 a4 a5 a6 a7 ft0 ft1 ft2 ft3 ft4 ft5",
    arguments: |ty| match ty {
        "f32" | "f64" => ["fa0", "fa1", "fa2"],
        _ => ["a0", "a1", "a2"],
    },
    copy: |to, from| {
        format!(
            "{} {to}, {from}",
            if to.starts_with('f') { "fmv.d" } else { "mv" }
        )
    },
    around_call: [
        "addi sp, sp, -16; sd ra, 0(sp)",
        "ld ra, 0(sp); addi sp, sp, 16",
    ],
    around_frame: &[],
    left_out: &["tls_index", "frem"],
    call: "call",
    leave: "tail",
    trampoline: "
.globl run
run:
    addi sp, sp, -64
    sd ra, 0(sp); sd s1, 8(sp); sd s2, 16(sp); sd s3, 24(sp)
    fsd fs0, 32(sp); fsd fs1, 40(sp); fsd fs2, 48(sp)
    jalr a0
    ld ra, 0(sp); ld s1, 8(sp); ld s2, 16(sp); ld s3, 24(sp)
    fld fs0, 32(sp); fld fs1, 40(sp); fld fs2, 48(sp)
    addi sp, sp, 64
    ret
",
};

pub const RISCV32: Machine = Machine {
    target: Target::Riscv32,
    options: &["-mno-relax"],
    pointer: "i32",
    widest: "i32",
    around_call: [
        "addi sp, sp, -16; sw ra, 0(sp)",
        "lw ra, 0(sp); addi sp, sp, 16",
    ],
    trampoline: "
.globl run
run:
    addi sp, sp, -48
    sw ra, 0(sp); sw s1, 4(sp); sw s2, 8(sp); sw s3, 12(sp)
    fsd fs0, 16(sp); fsd fs1, 24(sp); fsd fs2, 32(sp)
    jalr a0
    lw ra, 0(sp); lw s1, 4(sp); lw s2, 8(sp); lw s3, 12(sp)
    fld fs0, 16(sp); fld fs1, 24(sp); fld fs2, 32(sp)
    addi sp, sp, 48
    ret
",
    ..RISCV
};
