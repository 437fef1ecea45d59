//! Code from `isagen compile` computes what its IR says.

use crate::{HEXAGON, Machine, RV32, RV64};

/// Each calls `main`, and writes the 64 bits of its result to standard output.
pub const RISCV_START: &str = "
    call main
    sd a0, -8(sp); addi a1, sp, -8; li a0, 1; li a2, 8; li a7, 64; ecall
    li a0, 0; li a7, 93; ecall
";
const AARCH64_START: &str = "
    bl main
    str x0, [sp, -16]!; mov x1, sp; mov x0, 1; mov x2, 8; mov x8, 64; svc 0
    mov x0, 0; mov x8, 93; svc 0
";
const RISCV32_START: &str = "
    call main
    sw a0, -8(sp); sw a1, -4(sp); addi a1, sp, -8; li a0, 1; li a2, 8; li a7, 64; ecall
    li a0, 0; li a7, 93; ecall
";
const HEXAGON_START: &str = "
    call main
    memd(r29+#-8) = r1:0; r1 = add(r29,#-8); r0 = #1; r2 = #8; r6 = #64; trap0(#1)
    r0 = #0; r6 = #93; trap0(#1)
";

fn check(machine: Machine, start: &str) {
    let primes = (2..1000).filter(|n| (2..*n).all(|divisor| n % divisor != 0));
    let terms = (1..=100_u8).map(|n| f64::from(f32::from(n) * 0.1) * f64::from(n));
    let hash = (1..=10_u32).fold(0_u64, |hash, n| {
        let sum = u64::from(n) * ((1 << 33) + 2) + (f64::from(n) + 0.5).to_bits();
        hash.wrapping_mul(1_000_003).wrapping_add(sum)
    });
    for (ir, expected) in [
        (include_str!("programs/recursion.ll"), 6765),
        (include_str!("programs/sieve.ll"), primes.count() as u64),
        // The check value in the standard for this CRC.
        (include_str!("programs/crc.ll"), 0xcbf4_3926),
        (
            include_str!("programs/wide.ll"),
            ((1..=30).product::<u128>() >> 48) as u64,
        ),
        (
            include_str!("programs/floats.ll"),
            terms.sum::<f64>().to_bits(),
        ),
        (include_str!("programs/calls.ll"), 9_876_543_210 - 1),
        (include_str!("programs/variadic.ll"), hash),
    ] {
        let text = String::from_utf8(machine.translate("compile --verify", ir)).unwrap();
        let desk = machine.desk(&[start, &text].concat());
        let ran = desk.run("run --limit 10000000 program", b"").expect(0, &[]);
        assert_eq!(ran.out, expected.to_le_bytes(), "{ir}");
    }
}

#[test]
fn compiled_code_runs_on_riscv() {
    check(RV64, RISCV_START);
    check(RV32, RISCV32_START);
}

#[test]
fn compiled_code_runs_on_aarch64() {
    check(crate::AARCH64, AARCH64_START);
}

#[test]
fn compiled_code_runs_on_hexagon() {
    check(HEXAGON, HEXAGON_START);
}
