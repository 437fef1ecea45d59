//! Each float type's operations and conversions, on values at the edges of rounding, against what
//! `opt` folds them to.

use std::fmt::Write;

use anyhow::Result;
use isagen_harness::cross::Target;
use isagen_harness::report::Tally;

use super::{Options, widths::same_as_folded};

/// A type, its name in intrinsics and its width.
type Float = (&'static str, &'static str, u32);

const FLOATS: [Float; 5] = [
    ("half", "f16", 16),
    ("bfloat", "bf16", 16),
    ("float", "f32", 32),
    ("double", "f64", 64),
    ("fp128", "f128", 128),
];

/// Ties, near ties, subnormals and limits of the narrow types, and the limits of integers.
fn values() -> Vec<f64> {
    let two = |exponent| 2f64.powi(exponent);
    let mut all = vec![
        0.0,
        -0.0,
        1.0,
        -1.0,
        -0.75,
        0.1,
        300.7,
        f64::NAN,
        f64::INFINITY,
        -1e300,
    ];
    all.extend([
        65504.0,
        65519.99,
        -65520.0,
        two(-24),
        two(-25),
        1.5 * two(-24),
        6.1e-5,
    ]);
    all.extend([
        two(-133),
        -two(-134),
        1.01 * two(-134),
        3.39e38,
        two(31),
        -two(31),
        two(63),
    ]);
    for tie in [two(-11), two(-8)] {
        all.extend([1.0 + tie, 1.0 + 3.0 * tie, -1.0 - tie - two(-50)]);
    }
    all
}

/// Bodies that compute the `i64` `%r` from `%a` and `%b`, which are `%x` and `%y` as a `T`.
fn bodies((ty, _, bits): Float) -> Vec<String> {
    let mut floats: Vec<String> = ["fadd", "fsub", "fmul", "fdiv"]
        .map(|op| format!("%f = {op} T %a, %b"))
        .into();
    floats.push("%f = fneg T %a".into());
    floats.extend(
        ["minimum", "maximum"].map(|name| format!("%f = call T @llvm.{name}.S(T %a, T %b)")),
    );
    floats.push(
        "%c = fcmp ord T %b, %b\n%d = select i1 %c, T %b, T %a\n\
         %f = call T @llvm.copysign.S(T %a, T %d)"
            .into(),
    );
    floats.push("%f = call T @second(T %b, T %a)".into());
    // opt does not fold these for the other types.
    if !matches!(ty, "bfloat" | "fp128") {
        floats.extend(["fabs", "floor"].map(|name| format!("%f = call T @llvm.{name}.S(T %a)")));
    }
    if bits < 128 {
        floats.push("%f = call T @llvm.fma.S(T %a, T %b, T %a)".into());
    }
    for (other, ..) in FLOATS.into_iter().filter(|it| it.2 < bits) {
        floats.push(format!(
            "%n = fptrunc T %a to {other}\n%f = fpext {other} %n to T"
        ));
    }
    for (op, int) in [("s", "i64"), ("u", "i64"), ("s", "i13"), ("u", "i32")] {
        // The sum has a tie of each narrow type in its high bits, and a last bit that breaks it.
        floats.push(format!(
            "%i = bitcast double %x to i64\n%j = shl i64 %i, 11\n\
             %k = or i64 %j, -9223372036854775807\n\
             %l = lshr i64 %k, 1\n%m = xor i64 %l, 1\n%w = zext i64 %m to i65\n\
             %n = trunc i65 %w to {int}\n\
             %f = {op}itofp {int} %n to {ty}"
        ));
    }
    // A NaN's sign and payload are the target's.
    let as_bits = format!(
        "%u = fcmp uno T %f, %f\n%p = bitcast T %f to i{bits}\n%q = zext i{bits} %p to i129\n\
         %h = lshr i129 %q, 64\n%o = add i129 %h, %q\n%t = trunc i129 %o to i64\n\
         %r = select i1 %u, i64 -1, i64 %t"
    );
    let mut all: Vec<_> = floats
        .iter()
        .map(|body| format!("{body}\n{as_bits}"))
        .collect();
    all.extend(
        ["oeq", "olt", "uge", "one"]
            .map(|test| format!("%c = fcmp {test} T %a, %b\n%r = zext i1 %c to i64")),
    );
    all.extend([0x3, 0x90, 0x128, 0x244].map(|classes| {
        format!("%c = call i1 @llvm.is.fpclass.S(T %a, i32 {classes})\n%r = zext i1 %c to i64")
    }));
    for (sign, int) in ["s", "u"]
        .into_iter()
        .flat_map(|sign| [1, 8, 32, 64].map(|int| (sign, int)))
    {
        all.push(format!(
            "%i = call i{int} @llvm.fpto{sign}i.sat.i{int}.S(T %a)\n%w = zext i{int} %i to i65\n\
             %r = trunc i65 %w to i64"
        ));
    }
    all
}

/// Takes the place of zig's routine for soft floats, which cuts a subnormal quotient where it
/// should round. A double is wide enough that rounding twice changes no quotient of floats.
const DIVIDE: &str = "define float @__divsf3(float %a, float %b) {\n\
    %x = fpext float %a to double\n%y = fpext float %b to double\n\
    %q = fdiv double %x, %y\n%r = fptrunc double %q to float\nret float %r\n}\n";

/// A module that prints a hash of each operation's results.
fn module(float: Float) -> Result<String> {
    let mut text = String::from(
        "declare i32 @printf(ptr, ...)\n@format = constant [13 x i8] c\"%d: %016llx\\0a\\00\"\n\
         define internal T @second(T %a, T %b) alwaysinline {\nret T %b\n}\n",
    );
    let mut main = String::from("define i32 @main() {\n");
    let cast = ["fptrunc", "bitcast", "fpext"][(float.2.cmp(&64) as i8 + 1) as usize];
    let values = values();
    for (index, body) in bodies(float).iter().enumerate() {
        writeln!(
            text,
            "define internal i64 @f{index}(i64 %seed, double %x, double %y) alwaysinline {{\n\
             %a = {cast} double %x to T\n%b = {cast} double %y to T\n{body}\n\
             %g = call i64 @llvm.fshl.i64(i64 %seed, i64 %seed, i64 7)\n%s = mul i64 %g, 1000003\n\
             %e = add i64 %s, %r\nret i64 %e\n}}"
        )?;
        let mut hash = "1".to_owned();
        let others = if body.contains("%b") { 10 } else { 1 };
        for (a, b) in (0..values.len()).flat_map(|a| (0..others).map(move |b| (a, b))) {
            let [x, y] = [a, b].map(|at| values[at].to_bits());
            writeln!(
                main,
                "%r{index}.{a}.{b} = call i64 @f{index}(i64 {hash}, double {x:#018x}, \
                 double {y:#018x})"
            )?;
            hash = format!("%r{index}.{a}.{b}");
        }
        writeln!(
            main,
            "call i32 (ptr, ...) @printf(ptr @format, i32 {index}, i64 {hash})"
        )?;
    }
    Ok((text + DIVIDE + &main + "ret i32 0\n}\n")
        .replace('T', float.0)
        .replace('S', float.1))
}

pub fn check(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    for float in &FLOATS[..options.count(1, FLOATS.len())] {
        // Hexagon's C library has no `fp128`.
        let mut targets = super::targets(options);
        targets.retain(|&it| float.2 < 128 || it != Target::HexagonMusl);
        same_as_folded(&mut tally, float.0, &module(*float)?, &targets)?;
    }
    tally.finish("float types, each with all its operations")
}
