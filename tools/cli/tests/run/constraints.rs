//! Compiled code is right on a machine whose instructions constrain their registers.

use std::fmt::Write;

use crate::compiled::RISCV_START;
use crate::{Desk, ENTRY, RV64};

/// More values than there are registers.
const LIVE: usize = 48;

/// An operator of LLVM IR, and what it computes.
type Operator = (&'static str, fn(u64, u64) -> u64);

const OPERATORS: [Operator; 5] = [
    ("mul", u64::wrapping_mul),
    ("xor", |a, b| a ^ b),
    ("or", |a, b| a | b),
    ("sub", u64::wrapping_sub),
    ("and", |a, b| a & b),
];

/// A function of two arguments that keeps all its values until it sums them, and its result.
fn function(name: &str, arguments: [u64; 2]) -> (String, u64) {
    let mut text = format!("define i64 @{name}(i64 %v0, i64 %v1) {{\n");
    let mut values = arguments.to_vec();
    for n in 2..LIVE {
        let (a, b, (operator, compute)) = (n - 1, n * 7 % (n - 1), OPERATORS[n % 5]);
        let (c, d) = (n / 2, n / 3);
        writeln!(
            text,
            "%p{n} = icmp ult i64 %v{a}, %v{c}\n%q{n} = icmp ult i64 %v{d}, %v{b}
             %y{n} = zext i1 %p{n} to i64\n%z{n} = zext i1 %q{n} to i64
             %o{n} = {operator} i64 %v{a}, %v{b}\n%k{n} = add i64 %o{n}, {n}
             %i{n} = add i64 %z{n}, %k{n}\n%v{n} = add i64 %y{n}, %i{n}"
        )
        .unwrap();
        let carries = u64::from(values[a] < values[c]) + u64::from(values[d] < values[b]);
        values.push(compute(values[a], values[b]).wrapping_add(carries + n as u64));
    }
    text += "%s0 = add i64 %v0, 0\n";
    for n in 1..LIVE {
        writeln!(text, "%s{n} = add i64 %s{}, %v{n}", n - 1).unwrap();
    }
    writeln!(text, "ret i64 %s{}\n}}", LIVE - 1).unwrap();
    (text, values.into_iter().fold(0, u64::wrapping_add))
}

#[test]
fn classes_flags_implicit_writes_and_conditions_are_obeyed_under_pressure() {
    let (first, one) = function("first", [1_311_768_467_463_790_321, 77]);
    let (second, two) = function("second", [one, 1_147_797_409_030_816_545]);
    let main = "define i64 @main() {
        %a = call i64 @first(i64 1311768467463790321, i64 77)
        %b = call i64 @second(i64 %a, i64 1147797409030816545)
        %c = xor i64 %a, %b
        ret i64 %c\n}";
    let desk = Desk::with(&[("awkward.isa", include_bytes!("programs/awkward.isa"))]);
    let run = |line: &str, input: &[u8]| {
        let line = format!("{line} --isa awkward.isa --cpu rv64gc -");
        desk.run(&line, input).expect(0, &[]).out
    };
    let text = run(
        "compile --verify",
        [&first, &second, main].concat().as_bytes(),
    );
    let text = String::from_utf8(text).unwrap();
    for mnemonic in ["xora", "andc", "orx", "subx", "cinc", "ldx"] {
        assert!(text.contains(mnemonic), "no {mnemonic} in {text}");
    }
    let source = [RISCV_START, &text].concat();
    let code = run(&format!("asm -f bin --base {ENTRY}"), source.as_bytes());
    std::fs::write(desk.0.path().join("program"), RV64.loaded(code)).unwrap();
    let ran = desk.run("run --isa awkward.isa --limit 100000 program", b"");
    assert_eq!(ran.expect(0, &[]).out, (one ^ two).to_le_bytes());
}
