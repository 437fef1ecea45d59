//! Every integer operation at odd and wide widths, on boundary values, against LLVM's interpreter
//! of constants: `opt` folds the same calls that our code runs.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::backend;
use isagen_harness::cross::Target;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch};
use isagen_harness::{cache, command};

use super::{Options, SECONDS, compare, expected, outcome};

/// The passes of `opt` that leave only the printing of constants.
const FOLD: &str = "-passes=always-inline,function(sroa,early-cse,sccp,instsimplify)";

/// Bodies that compute `%r` from `%a` and `%b`. `T` is the type.
/// `%n` is `%b` as a shift amount, and `%d` is `%b` as a safe divisor.
fn bodies(bits: u32) -> Vec<String> {
    let mut all = Vec::new();
    all.extend(["add", "sub", "mul", "and", "or", "xor"].map(|op| format!("%r = {op} T %a, %b")));
    all.extend(["shl", "lshr", "ashr"].map(|op| format!("%r = {op} T %a, %n")));
    all.extend(["shl", "lshr", "ashr"].map(|op| format!("%r = {op} T %a, {}", bits * 2 / 3)));
    for op in ["udiv", "urem", "sdiv", "srem"]
        .into_iter()
        .filter(|_| bits > 1)
    {
        all.push(format!("%r = {op} T %a, %d"));
        let divisors = [2, 3, 7, 10, 16, -5, -8, 641]
            .into_iter()
            .filter(|_| (12..=64).contains(&bits));
        all.extend(divisors.map(|divisor| format!("%r = {op} T %a, {divisor}")));
    }
    for test in ["eq", "ne", "ult", "uge", "sgt", "sle"] {
        all.push(format!(
            "%s = add T %a, %a\n%c = icmp {test} T %s, %b\n%r = select i1 %c, T %a, T %b"
        ));
    }
    for name in [
        "smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat",
    ] {
        all.push(format!("%r = call T @llvm.{name}.T(T %a, T %b)"));
    }
    for name in ["uadd", "usub", "umul", "sadd", "ssub", "smul"] {
        all.push(format!(
            "%p = call {{T, i1}} @llvm.{name}.with.overflow.T(T %a, T %b)\n\
             %v = extractvalue {{T, i1}} %p, 0\n\
             %o = extractvalue {{T, i1}} %p, 1\n%f = xor T %v, -1\n%r = select i1 %o, T %f, T %v"
        ));
    }
    all.extend(
        ["abs", "ctlz", "cttz"].map(|name| format!("%r = call T @llvm.{name}.T(T %a, i1 false)")),
    );
    let unary = ["ctpop", "bitreverse"]
        .into_iter()
        .chain(bits.is_multiple_of(16).then_some("bswap"));
    all.extend(unary.map(|name| format!("%r = call T @llvm.{name}.T(T %a)")));
    for name in ["fshl", "fshr"] {
        all.extend(
            ["%a", "%b"].map(|low| format!("%r = call T @llvm.{name}.T(T %a, T {low}, T %b)")),
        );
    }
    for float in ["float", "double"]
        .into_iter()
        .filter(|_| (8..=128).contains(&bits))
    {
        for (sign, shift) in [("s", "ashr"), ("u", "lshr")] {
            all.push(format!(
                "%h = {shift} T %a, 2\n%f = {sign}itofp T %h to {float}\n\
                 %r = fpto{sign}i {float} %f to T"
            ));
        }
    }
    if bits > 2 {
        let half = bits / 2;
        all.extend(
            ["sext", "zext"]
                .map(|op| format!("%h = trunc T %a to i{half}\n%r = {op} i{half} %h to T")),
        );
    }
    // The bytes past the value are not zero, and a shift shows any that are read.
    all.extend([1, 4, 8].map(|align| {
        format!(
            "%m = alloca [96 x i8], align 8\n%p = getelementptr i8, ptr %m, i32 {align}\n\
             %q = getelementptr i8, ptr %p, i32 {}\nstore i32 -1, ptr %q, align 1\n\
             store T %a, ptr %p, align {align}\n%v = load T, ptr %p, align {align}\n\
             %r = lshr T %v, %n",
            bits.div_ceil(8)
        )
    }));
    all
}

/// A module that prints a hash of each operation's results.
fn module(bits: u32) -> Result<String> {
    let mut random = Rng::with_seed(bits.into());
    let limbs = bits.div_ceil(64);
    let mut text = String::from(
        "declare i32 @printf(ptr, ...)\n@format = constant [12 x i8] c\"%d: %016llx\\00\"\n",
    );
    text += "declare i32 @putchar(i32)\n";
    let mut main = String::from("define i32 @main() {\n");
    // Values are built in a wider type, and cut down.
    let wide = format!("i{}", limbs * 64 + 64);
    for value in 0..7 {
        writeln!(
            main,
            "%w{value}.0 = add {wide} 0, {}",
            [0, 1, -1, 0, -1, 0, 0][value]
        )?;
        for limb in 0..limbs {
            let part = if value > 4 { random.u64(..) } else { 0 };
            writeln!(main, "%s{value}.{limb} = shl {wide} {part}, {}", limb * 64)?;
            writeln!(
                main,
                "%w{value}.{} = xor {wide} %w{value}.{limb}, %s{value}.{limb}",
                limb + 1
            )?;
        }
        writeln!(
            main,
            "%t{value} = shl {wide} {}, {}",
            u32::from(value == 3 || value == 4),
            bits - 1
        )?;
        writeln!(
            main,
            "%u{value} = xor {wide} %w{value}.{limbs}, %t{value}\n\
             %x{value} = trunc {wide} %u{value} to T"
        )?;
    }
    for (index, body) in bodies(bits).iter().enumerate() {
        writeln!(
            text,
            "define internal i64 @f{index}(i64 %seed, T %a, T %b) alwaysinline {{"
        )?;
        let (amount, divisor) = match bits {
            1 => ("and T %b, 0".into(), ""),
            _ => (
                format!("urem T %b, {bits}"),
                "%z = add T %b, 1\n%y = icmp ule T %z, 1\n%d = select i1 %y, T 1, T %b",
            ),
        };
        writeln!(
            text,
            "%n = {amount}\n{divisor}\n{body}\n%all = zext T %r to {wide}\n%h0 = add i64 %seed, 0"
        )?;
        for limb in 0..limbs {
            writeln!(
                text,
                "%e{limb} = lshr {wide} %all, {}\n%l{limb} = trunc {wide} %e{limb} to i64",
                limb * 64
            )?;
            writeln!(
                text,
                "%g{limb} = call i64 @llvm.fshl.i64(i64 %h{limb}, i64 %h{limb}, i64 7)"
            )?;
            writeln!(
                text,
                "%k{limb} = mul i64 %g{limb}, 1000003\n%h{} = add i64 %k{limb}, %l{limb}",
                limb + 1
            )?;
        }
        writeln!(text, "ret i64 %h{limbs}\n}}")?;
        let mut hash = "1".to_owned();
        for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
            writeln!(
                main,
                "%r{index}.{a}.{b} = call i64 @f{index}(i64 {hash}, T %x{a}, T %x{b})"
            )?;
            hash = format!("%r{index}.{a}.{b}");
        }
        writeln!(
            main,
            "call i32 (ptr, ...) @printf(ptr @format, i32 {index}, i64 {hash})\n\
             call i32 @putchar(i32 10)"
        )?;
    }
    Ok((text + &main + "ret i32 0\n}\n").replace('T', &format!("i{bits}")))
}

pub fn check(options: &Options) -> Result<String> {
    let widths: &[u32] = match options.quick {
        true => &[17, 136],
        false => &[
            1, 3, 8, 16, 17, 32, 33, 48, 63, 64, 65, 96, 128, 136, 256, 321, 600,
        ],
    };
    let mut tally = Tally::default();
    for &bits in widths {
        same_as_folded(
            &mut tally,
            &format!("i{bits}"),
            &module(bits)?,
            &super::targets(options),
        )?;
    }
    tally.finish("widths, each with all its operations")
}

/// Compares what a module prints with what it prints once `opt` has folded it.
pub fn same_as_folded(tally: &mut Tally, what: &str, text: &str, targets: &[Target]) -> Result<()> {
    let folder = scratch("backend")?;
    let folded = cache::entry(
        &format!("ir/widths/{}/folded.ll", cache::digest((text, FOLD))),
        |out| {
            command!("opt-22", FOLD, "-S", "-o", out)
                .pipe(text.as_bytes())
                .map(drop)
        },
    )?;
    ensure!(
        !fs::read_to_string(&folded)?.contains("i64 %"),
        "opt left some of {what} unfolded"
    );
    // Our code gets each intrinsic's declaration from opt too.
    let path = folder.join("widths.ll");
    command!("opt-22", "-S", "-o", &path).pipe(text.as_bytes())?;
    for &target in targets {
        let theirs = expected(target, &[backend::theirs(target, "-O0", &folded)?], &folder)?;
        let ours = [backend::ours(isagen()?, target, &path, &folder)?];
        let ours = outcome(target, &ours, &folder, SECONDS)?;
        let what = format!("{what} on {}", target.name());
        compare(tally, &what, ours.as_deref(), &theirs);
    }
    Ok(())
}
