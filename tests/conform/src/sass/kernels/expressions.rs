//! Kernels of small expressions, one to a column, which between them take every rule.
//!
//! An expression is a line of IR in which braces hold further ones. `%a`, `%b` and `%c` are the
//! thread's own operands, `%k` is a parameter, and `%p` and `%q` are conditions. `T` is the
//! operands' type, and `.S` its suffix in an intrinsic's name.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;

use super::build::Module;
use super::values::{Case, Kind, THREADS, boundaries};
use crate::Options;
use crate::sass::choices;

/// The most expressions in one kernel.
const COLUMNS: usize = 48;
const INTEGER_TESTS: &str = "eq ne slt sle sgt sge ult ule ugt uge";
const FLOAT_TESTS: &str = "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge";

/// Expressions on operands of one type, each with its result's type.
struct List {
    ty: &'static str,
    all: Vec<(String, String)>,
}

fn bits(ty: &str) -> u32 {
    match ty {
        "float" => 32,
        "double" => 64,
        _ => ty[1..].parse().unwrap_or(64),
    }
}

fn is_float(ty: &str) -> bool {
    !ty.starts_with('i')
}

impl List {
    fn new(ty: &'static str) -> Self {
        Self {
            ty,
            all: Vec::new(),
        }
    }

    /// Adds each choice of each of `texts`, as an expression whose type is `result`.
    fn add(&mut self, result: &str, texts: &[&str]) {
        let suffix = format!(
            ".{}{}(",
            if is_float(self.ty) { 'f' } else { 'i' },
            bits(self.ty)
        );
        let typed = |text: &str| text.replace(".S(", &suffix).replace('T', self.ty);
        let texts = texts.iter().flat_map(|text| choices(text));
        self.all
            .extend(texts.map(|text| (typed(result), typed(&text))));
    }

    /// Comparisons with each of `seconds`, alone and combined.
    fn tests(&mut self, op: &str, tests: &str, seconds: &str) {
        self.add(
            "i1",
            &[
                &format!("{op} <{}> T %a, <{seconds}>", tests.replace(' ', "|")),
                &format!(
                    "<and|or|xor> i1 {{{op} <{}> T %a, <{seconds}>}}, %p",
                    if op == "icmp" { "slt|ugt" } else { "olt" }
                ),
            ],
        );
    }
}

fn integers(ty: &'static str) -> List {
    let (mut list, last) = (List::new(ty), bits(ty) - 1);
    let amount = format!("{{and T %b, {last}}}");
    let divisor = "{select i1 {icmp ugt T {add T %b, 1}, 1}, T %b, T 3}";
    list.add(
        "T",
        &[
            "<add|sub|mul|and|or|xor> T %a, <%b|%k|-7|100>",
            "sub T <0|77>, %a",
            &format!("<shl|lshr|ashr> T %a, <{amount}|1|{last}>"),
            &format!("<sdiv|srem|udiv|urem> T %a, <{divisor}|7|-5|16>"),
            "call T @llvm.<smin|smax|umin|umax>.S(T %a, T <%b|7>)",
            "call T @llvm.<abs|ctlz|cttz>.S(T %a, i1 false)",
            "call T @llvm.<ctpop|bitreverse>.S(T %a)",
            "call T @llvm.<fshl|fshr>.S(T %a, T <%a|%c>, T <%b|5|37>)",
            "call T @llvm.<sadd|usub>.sat.S(T %a, T %b)",
            "select i1 <%p|{xor i1 {trunc T %c to i1}, true}>, T <%a|-3>, T <%b|9>",
            "<zext|sext> i1 %p to T",
        ],
    );
    list.tests("icmp", INTEGER_TESTS, "%b|%k|7|-7");
    list.add("float", &["<sitofp|uitofp> T %a to float"]);
    list.add("double", &["<sitofp|uitofp> T %a to double"]);
    if bits(ty) >= 32 {
        list.add(
            "T",
            &[
                "<add|sub> T {<add|sub|mul> T %a, <%b|%k|100>}, <%c|-9>",
                "add T {shl T %a, <1|31>}, <%b|5>",
                "sub T %c, {mul T %a, <7|-2147483647>}",
                "<and|or|xor> T {<and|or|xor> T %a, <%b|-1|4660>}, <%c|%a|-256>",
                "or T {and T %a, %b}, {and T {xor T %a, -1}, %c}",
                "call T @llvm.bswap.S(T %a)",
                "sext i8 {trunc T %a to i8} to T",
                "sext i16 {trunc T %a to i16} to T",
            ],
        );
        list.add("i1", &["icmp <eq|ne> T {and T %a, 128}, 0"]);
    }
    list
}

/// The expressions that involve both widths of integer, or only conditions.
fn mixed() -> [List; 2] {
    let (mut word, mut long) = (List::new("i32"), List::new("i64"));
    for extend in ["sext", "zext"] {
        let (a, b) = (
            format!("{{{extend} T %a to i64}}"),
            format!("{{{extend} T %b to i64}}"),
        );
        let scaled = format!(
            "<mul i64 {a}, {b}|mul i64 {a}, 12|mul i64 {a}, -12|shl i64 {a}, 30|\
             {extend} T %a to i64>"
        );
        word.add(
            "i64",
            &[
                &scaled,
                &format!("add i64 {{{scaled}}}, %key"),
                &format!("shl i64 {a}, 32"),
            ],
        );
        word.add(
            "i64",
            &[&format!(
                "shl i64 %key, {{{extend} T {{and T %a, 63}} to i64}}"
            )],
        );
    }
    word.add(
        "i1",
        &[
            "<and|or|xor> i1 <%p|{xor i1 {and i1 %p, %q}, true}>, %q",
            "select i1 {trunc T %c to i1}, i1 %p, i1 %q",
            "xor i1 {or i1 %p, %q}, true",
            "extractvalue [T, i1] {call [T, i1] @llvm.<smul|umul>.with.overflow.S(T %a, T %b)}, 1",
        ],
    );
    word.add(
        "T",
        &[
            "call T @llvm.nvvm.read.ptx.sreg.<tid|ctaid|ntid|nctaid>.<x|y|z>()",
            "call T @llvm.nvvm.read.ptx.sreg.laneid()",
        ],
    );
    long.add(
        "T",
        &[
            "<add|mul|and|or|xor> T %a, <81985529216486895|-4294967296>",
            "trunc i128 {lshr i128 {mul i128 {<sext|zext> T %a to i128}, \
             {zext T %b to i128}}, 64} to T",
        ],
    );
    long.add("i32", &["trunc T {<lshr|ashr> T %a, <5|32|40>} to i32"]);
    [word, long]
}

fn floats(ty: &'static str) -> List {
    let mut list = List::new(ty);
    let signed = |x: &str| {
        format!(
            "{x}|{{fneg T {x}}}|{{call T @llvm.fabs.S(T {x})}}|\
             {{fneg T {{call T @llvm.fabs.S(T {x})}}}}"
        )
    };
    let (a, b, c) = (signed("%a"), signed("%b"), signed("%c"));
    list.add(
        "T",
        &[
            &format!("<fadd|fsub|fmul> T <{a}>, <%b|2.5>"),
            &format!("<fadd|fsub|fmul> T <%a|-0.75>, <{b}|%k>"),
            "<fadd|fmul> T %a, <0.0|0x3FB99999A0000000>",
            &format!("call T @llvm.fma.S(T <{a}>, T <%b|3.0|%k>, T %c)"),
            &format!("call T @llvm.fma.S(T %a, T <%b|{{fneg T %b}}>, T <{c}|1.0>)"),
            "fneg T %a",
            "call T @llvm.<fabs|floor|ceil|trunc|rint|nearbyint|roundeven|round|sqrt>.S(T %a)",
            "call T @llvm.<minnum|maxnum>.S(T <%a|{fneg T %a}>, T <%b|2.5>)",
            "call T @llvm.copysign.S(T %a, T %b)",
            "fdiv T %a, %b",
            "select i1 %p, T <%a|2.5>, T <%b|0.0|-0.75>",
        ],
    );
    list.tests("fcmp", FLOAT_TESTS, "%b|2.5");
    list.add("i1", &[&format!("fcmp olt T <{a}>, -1.0")]);
    for (op, to, low, high) in [
        ("fptosi", "i32", "-2.0e9", "2.0e9"),
        ("fptoui", "i32", "-1.0", "4.0e9"),
        ("fptosi", "i64", "0xC3E0000000000000", "0x43E0000000000000"),
        ("fptoui", "i64", "-1.0", "0x43F0000000000000"),
    ] {
        let fits = format!("{{and i1 {{fcmp ogt T %a, {low}}}, {{fcmp olt T %a, {high}}}}}");
        list.add(
            to,
            &[&format!("{op} T {{select i1 {fits}, T %a, T 1.0}} to {to}")],
        );
    }
    match ty {
        "float" => list.add("double", &["fpext T %a to double"]),
        _ => list.add("float", &["fptrunc T %a to float"]),
    }
    list
}

#[derive(Default)]
struct Writer {
    ir: String,
    /// What stands between the parameters of each kernel and its body.
    attributes: &'static str,
    declarations: BTreeSet<String>,
    values: usize,
    cases: Vec<Case>,
}

impl Writer {
    /// Writes the lines of an expression, and gives its name.
    fn value(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        while let Some(end) = text.find('}') {
            let start = text[..end].rfind('{').unwrap_or(0);
            let inner = self.value(&text[start + 1..end]);
            text.replace_range(start..=end, &inner);
        }
        let text = text.replace('[', "{").replace(']', "}");
        if let Some((head, arguments)) =
            text.strip_prefix("call ").and_then(|it| it.split_once('('))
        {
            let types: Vec<_> = arguments
                .split(", ")
                .filter_map(|it| Some(it.split_once(' ')?.0))
                .collect();
            self.declarations
                .insert(format!("declare {head}({})\n", types.join(", ")));
        }
        self.values += 1;
        let _ = writeln!(self.ir, "  %v{} = {text}", self.values);
        format!("%v{}", self.values)
    }

    /// Kernels that compute `list` for each three of `operands`.
    fn kernels(&mut self, list: &List, operands: &[[u64; 3]]) -> Result<()> {
        let (ty, count) = (list.ty, operands.len().next_multiple_of(THREADS));
        let padded = operands.iter().cycle().take(count).flatten();
        let input: Vec<u8> = padded.flat_map(|it| it.to_le_bytes()).collect();
        for columns in list.all.chunks(COLUMNS) {
            let name = format!("{ty}_{}", self.cases.len());
            let types = ["i32", "float", "double", "i64"]
                .into_iter()
                .zip(["%n", "%x", "%y", "%key"]);
            let parameters: Vec<_> = types
                .clone()
                .map(|(ty, name)| format!("{ty} {name}"))
                .collect();
            writeln!(
                self.ir,
                "define ptx_kernel void @{name}(ptr %in, ptr %out, {}) {}{{",
                parameters.join(", "),
                self.attributes
            )?;
            let special = |name| format!("{{call i32 @llvm.nvvm.read.ptx.sreg.{name}.x()}}");
            let id = self.value(&format!(
                "add i32 {{mul i32 {}, {THREADS}}}, {}",
                special("ctaid"),
                special("tid")
            ));
            for (name, offset) in [("a", 0), ("b", 8), ("c", 16)] {
                let at = self.value(&format!(
                    "getelementptr i8, ptr {{getelementptr i64, ptr %in, \
                     i32 {{mul i32 {id}, 3}}}}, i32 {offset}"
                ));
                writeln!(self.ir, "  %{name} = load {ty}, ptr {at}")?;
            }
            let less = if is_float(ty) { "fcmp olt" } else { "icmp slt" };
            writeln!(
                self.ir,
                "  %p = {less} {ty} %c, %a\n  %q = {less} {ty} %b, %c"
            )?;
            let parameter = types.clone().find(|it| it.0 == ty).map_or("%c", |it| it.1);
            let row = self.value(&format!("getelementptr i64, ptr %out, i32 {id}"));
            for (index, (result, text)) in columns.iter().enumerate() {
                let value = self.value(
                    &text
                        .replace("%key", "%K")
                        .replace("%k", parameter)
                        .replace("%K", "%key"),
                );
                let at = self.value(&format!(
                    "getelementptr i64, ptr {row}, i32 {}",
                    index * count
                ));
                writeln!(self.ir, "  store {result} {value}, ptr {at}")?;
            }
            self.ir += "  ret void\n}\n";
            let kind = |(result, text): &(String, String)| match is_float(result) {
                false => Kind::Bits,
                _ if text.contains("num.") => Kind::Extreme(bits(result)),
                _ if text.contains("exp.") => Kind::Near(bits(result)),
                _ => Kind::Float(bits(result)),
            };
            let columns = columns
                .iter()
                .map(|it| (format!("`{}`", it.1), kind(it)))
                .collect();
            self.cases
                .push(Case::new(&name, count, input.clone(), (count, 8), columns));
        }
        Ok(())
    }

    fn finish(self, name: &str) -> Result<Module> {
        let declarations: String = self.declarations.into_iter().collect();
        Module::of_ir(name, &(self.ir + &declarations), self.cases)
    }
}

/// Each pair of boundary values, with `thirds` choices of a third.
fn boundary_pairs(ty: &str, thirds: usize, random: &mut Rng) -> Vec<[u64; 3]> {
    let values = boundaries(ty);
    let pairs = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let pairs = pairs.flat_map(|pair| vec![pair; thirds]);
    pairs
        .map(|(a, b)| [a, b, values[random.usize(..values.len())]])
        .collect()
}

fn on_boundaries(name: &str, lists: Vec<List>, thirds: usize) -> Result<Module> {
    let (mut writer, mut random) = (Writer::default(), Rng::with_seed(1));
    for list in lists {
        writer.kernels(&list, &boundary_pairs(list.ty, thirds, &mut random))?;
    }
    writer.finish(name)
}

fn lists() -> Vec<List> {
    let integers = ["i8", "i16", "i32", "i64"].map(integers);
    integers
        .into_iter()
        .chain(mixed())
        .chain(["float", "double"].map(floats))
        .collect()
}

/// Every expression, on boundary values.
pub fn rules(options: &Options) -> Result<Module> {
    on_boundaries("rules", lists(), options.count(1, 6))
}

/// The expressions of [`rules`] at the widths of registers, for the simulator's own check.
pub fn for_ptxas() -> Result<Module> {
    on_boundaries("rules-ptxas", lists().split_off(2), 1)
}

/// The expressions on singles, in kernels that flush subnormal numbers.
pub fn flushing(options: &Options) -> Result<Module> {
    let (mut writer, mut random) = (Writer::default(), Rng::with_seed(4));
    writer.attributes = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign" "#;
    for list in [floats("float"), floats("double")] {
        let operands = boundary_pairs(list.ty, 1, &mut random);
        writer.kernels(&list, &operands)?;
    }
    let mut list = List::new("float");
    list.add("T", &["fdiv T %a, %b", "call T @llvm.sqrt.S(T %a)"]);
    let count = options.count(10_000, 200_000);
    let operands = Vec::from_iter((0..count).map(|_| hard_floats("float", &mut random)));
    writer.kernels(&list, &operands)?;
    // Doubles around the least normal single.
    let mut list = List::new("double");
    list.add("float", &["fptrunc T <%a|{fneg T %a}> to float"]);
    let least = f64::from(f32::MIN_POSITIVE).to_bits();
    let operands =
        Vec::from_iter((0..64).map(|step| [least - (step / 2) * (1 << 26) - step % 2; 3]));
    writer.kernels(&list, &operands)?;
    writer.finish("flushing")
}

/// Operands of a float type that are hard for division and square root, and others of any size.
fn hard_floats(ty: &str, random: &mut Rng) -> [u64; 3] {
    let (width, fraction) = if ty == "float" { (32, 23) } else { (64, 52) };
    let of = |x: f64| {
        if width == 32 {
            (x as f32).to_bits().into()
        } else {
            x.to_bits()
        }
    };
    let mut any = || {
        let runs = [
            random.u64(..),
            u64::MAX << random.usize(..64),
            u64::MAX >> random.usize(..64),
        ];
        let (all, low) = (random.u64(..) >> (64 - width), (1 << fraction) - 1);
        let exponent = [
            all & !low,
            all & !low,
            of(1.0),
            (random.usize(..3) as u64) << fraction,
        ];
        exponent[random.usize(..4)] | runs[random.usize(..3)] & low
    };
    let (a, b, root) = (any(), any(), any() & ((1 << fraction) - 1) | 1 << fraction);
    // The square of the middle of two neighbours, and such a middle times a divisor, cut short.
    let (middle, divisor) = (
        u128::from(2 * root + 1),
        u128::from(b & ((1 << fraction) - 1) | 1 << fraction),
    );
    let mut near = |exact: u128| of(exact as f64) + random.usize(..3) as u64 - 1;
    let (square, product) = (near(middle * middle), near(middle * divisor));
    let exponent =
        of((random.u64(..) as i64 as f64) / 2f64.powi(63)
            * if width == 32 { 110.0 } else { 760.0 });
    [[a, product, square][random.usize(..3)], b, exponent]
}

/// Division, square root and `exp` on many operands.
pub fn routines(options: &Options) -> Result<Module> {
    let (mut writer, mut random) = (Writer::default(), Rng::with_seed(2));
    let count = options.count(20_000, 600_000);
    for ty in ["float", "double"] {
        let mut list = List::new(ty);
        list.add(
            "T",
            &[
                "fdiv T %a, %b",
                "call T @llvm.sqrt.S(T %a)",
                "call T @llvm.exp.S(T <%a|%c>)",
            ],
        );
        let mut operands: Vec<_> = (0..count).map(|_| hard_floats(ty, &mut random)).collect();
        operands.extend(boundaries(ty).into_iter().map(|it| [it; 3]));
        writer.kernels(&list, &operands)?;
    }
    for ty in ["i32", "i64"] {
        let (mut list, spare) = (List::new(ty), 64 - bits(ty));
        list.add(
            "T",
            &["<udiv|urem> T %a, %b", "<sdiv|srem> T {or T %a, 1}, %b"],
        );
        let operands = (0..count).map(|_| {
            let divisor = (random.u64(..) >> spare >> random.usize(..bits(ty) as usize)).max(1);
            let any = random.u64(..) >> spare;
            [
                [
                    any,
                    any - any % divisor,
                    (any - any % divisor).wrapping_sub(1),
                ][random.usize(..3)],
                divisor,
                0,
            ]
        });
        writer.kernels(&list, &operands.collect::<Vec<_>>())?;
    }
    writer.finish("routines")
}
