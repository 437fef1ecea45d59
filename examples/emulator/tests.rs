use super::run;

/// What `lines` leave in `a0`, when `a1` is -8 and `a2` is 35.
fn result(lines: &str) -> i32 {
    let source = format!(
        "li a1, -8; li a2, 35; addi sp, sp, -16\n{lines}\n\
         sw a0, 0(sp); li a0, 1; mv a1, sp; li a2, 4; li a7, 64; ecall; li a7, 93; ecall"
    );
    let mut output = Vec::new();
    run(source.into(), &mut output).unwrap();
    i32::from_le_bytes(output.try_into().unwrap())
}

#[test]
fn the_sieve_prints_the_primes() {
    let mut output = Vec::new();
    assert_eq!(
        run(include_bytes!("primes.s").into(), &mut output).unwrap(),
        0
    );
    let primes = (2..100).filter(|n| (2..*n).all(|d| n % d != 0));
    let expected: Vec<String> = primes.map(|n| format!("{n}\n")).collect();
    assert_eq!(String::from_utf8(output).unwrap(), expected.concat());
}

#[test]
fn arithmetic_follows_the_specification() {
    for (op, expected) in [
        ("add", 27),
        ("slt", 1),
        ("sltu", 0),
        ("xor", -37),
        ("or", -5),
        ("and", 32),
    ] {
        assert_eq!(result(&format!("{op} a0, a1, a2")), expected, "{op}");
        assert_eq!(result(&format!("{op} a0, a1, 35")), expected, "{op}");
    }
    // Only the low five bits of a register count as a shift amount.
    for (op, expected) in [("sll", -64), ("srl", 0x1fff_ffff), ("sra", -1)] {
        assert_eq!(result(&format!("{op} a0, a1, a2")), expected, "{op}");
        assert_eq!(result(&format!("{op} a0, a1, 3")), expected, "{op}");
    }
    assert_eq!(result("sub a0, a1, a2"), -43);
    assert_eq!(result("li a0, 0x12345fff"), 0x1234_5fff);
    assert_eq!(result("li zero, 1; mv a0, zero"), 0);
}

#[test]
fn branches_tell_signed_from_unsigned() {
    for (op, taken) in [
        ("beq", 0),
        ("bne", 1),
        ("blt", 1),
        ("bge", 0),
        ("bltu", 0),
        ("bgeu", 1),
    ] {
        assert_eq!(
            result(&format!("li a0, 1; {op} a1, a2, 1f; li a0, 0; 1:")),
            taken,
            "{op}"
        );
    }
}

#[test]
fn narrow_loads_extend_and_narrow_stores_cut() {
    for (op, expected) in [
        ("lb", -8),
        ("lbu", 0xf8),
        ("lh", -8),
        ("lhu", 0xfff8),
        ("lw", 0xfff8),
    ] {
        assert_eq!(
            result(&format!("sh a1, 4(sp); {op} a0, 4(sp)")),
            expected,
            "{op}"
        );
    }
}

#[test]
fn a_stray_access_is_an_error() {
    let error = run("nop; lw a0, -4(zero)".into(), Vec::new()).unwrap_err();
    assert_eq!(
        format!("{error:#}"),
        "at 0x4: a load of 4 bytes at 0xfffffffc is outside the memory that allows it"
    );
}
