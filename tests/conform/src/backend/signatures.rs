//! Seeded random C signatures, with ours and llc's code as both the caller and the callee.
//!
//! Each side checks the bits of every scalar that it gets. A signature that fails between llc's own
//! caller and callee is left out, and counted.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fastrand::Rng;
use isagen_harness::backend::{self, drivers};
use isagen_harness::command;
use isagen_harness::cross::Target::{
    self, Aarch64, HexagonMusl, Riscv32, Riscv32Soft, Riscv64, Riscv64Soft,
};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{isagen, scratch};

use super::{Options, ir};

/// The signatures in one program.
const BATCH: usize = 100;
/// The most signatures of one program that may be left out. More would point to a broken driver.
const MOST_LEFT_OUT: usize = 15;

/// Each calling convention: its target, clang's flags for it, and how many programs try it.
/// clang has `_Float16` for Hexagon from v68 on.
const CONVENTIONS: &[(Target, &str, u64)] = &[
    (Riscv64, "-mabi=lp64d", 20),
    (Riscv64, "-mabi=lp64f", 4),
    (Riscv64, "-mabi=lp64", 4),
    (HexagonMusl, "-mv68 --target=hexagon-unknown-linux-musl", 20),
    (HexagonMusl, "-mv68 --target=hexagon-unknown-elf", 4),
    (Aarch64, "-mabi=aapcs", 20),
    (
        Aarch64,
        "-mabi=aapcs-soft -march=armv8-a+nofp --target=aarch64-none-elf",
        4,
    ),
    (Riscv32, "-mabi=ilp32d", 20),
    (Riscv32, "-mabi=ilp32f", 4),
    (Riscv32, "-mabi=ilp32", 4),
    (Riscv32, "-mabi=ilp32f -march=rv32imafc", 4),
    (Riscv32Soft, "-mabi=ilp32", 20),
    (Riscv64Soft, "-mabi=lp64", 4),
];

/// Macros that set and compare values, so that no side needs a library.
const HEADER: &str = "typedef unsigned long long u64;\nextern volatile u64 zero;\n\
    extern int wrong;\n\
    #define WIDE(high, low) ((unsigned _BitInt(128))(high ^ zero) << 64 | (low ^ zero))\n\
    #define FLOAT(T, high, low) (union { u64 bits[2]; T value; }){{low ^ zero, high}}.value\n\
    #define SAME(a, b) ({ __typeof(a) x_ = a, y_ = b; same(&x_, &y_, sizeof x_); })\n\
    __attribute__((noinline)) static int same(const void *a, const void *b, int size) {\n\
    while (size--) if (((const char *)a)[size] != ((const char *)b)[size]) return 0;\n\
    return 1;\n}\n";

/// A C type.
struct Type {
    name: String,
    /// Each scalar in the type, with the path that leads to it, such as `.f0[2]`.
    scalars: Vec<(String, Scalar)>,
}

#[derive(Clone)]
enum Scalar {
    Integer(String),
    Float(&'static str),
}

struct Generator {
    random: Rng,
    target: Target,
    /// The structures that have been declared so far.
    declarations: String,
    structures: usize,
}

impl Generator {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// A scalar; if `promoted`, one that a variadic call passes as it is.
    fn scalar(&mut self, promoted: bool) -> Scalar {
        let has_128_bits = matches!(self.target, Aarch64 | Riscv64 | Riscv64Soft);
        let sign = self.one_of(&["signed", "unsigned"]);
        match self.random.usize(..10) {
            0..2 if !promoted => {
                Scalar::Integer(format!("{sign} {}", self.one_of(&["char", "short"])))
            }
            0..4 => Scalar::Integer(format!(
                "{sign} {}",
                self.one_of(&["int", "long", "long long"])
            )),
            4 if has_128_bits && self.random.usize(..3) == 0 => {
                Scalar::Integer(format!("{sign} __int128"))
            }
            4 | 5 => {
                let most = self.one_of(&[32, 64, 128, 300]);
                Scalar::Integer(format!(
                    "{sign} _BitInt({})",
                    2 + self.random.usize(..most - 1)
                ))
            }
            6 if !promoted && self.target != HexagonMusl => {
                Scalar::Float(self.one_of(&["_Float16", "__bf16"]))
            }
            6 if !promoted => Scalar::Float("_Float16"),
            7 if !promoted => Scalar::Float("float"),
            _ => Scalar::Float(self.one_of(&["double", "double", "double", "long double"])),
        }
    }

    fn ty(&mut self, depth: u32, promoted: bool) -> Type {
        if depth > 0 && self.target == Aarch64 && self.random.usize(..6) == 0 {
            return self.homogeneous();
        } else if depth > 0 && self.random.usize(..5) < 2 {
            return self.structure(depth - 1);
        } else if self.random.usize(..25) == 0 {
            return Type::of(Scalar::Float(
                self.one_of(&["_Complex float", "_Complex double"]),
            ));
        }
        Type::of(self.scalar(promoted))
    }

    fn declare(&mut self, definition: &str) -> String {
        self.structures += 1;
        _ = writeln!(
            self.declarations,
            "typedef {definition} t{};",
            self.structures
        );
        format!("t{}", self.structures)
    }

    /// A structure of a few floats of one type, which a random structure seldom is.
    fn homogeneous(&mut self) -> Type {
        let float = self.one_of(&["_Float16", "__bf16", "float", "double", "long double"]);
        let (count, align) = (
            self.random.usize(1..=5),
            self.one_of(&["", "", "", "aligned(16)"]),
        );
        let name = self.declare(&format!(
            "struct {{ {float} f[{count}] __attribute__(({align})); }}"
        ));
        let scalars = (0..count).map(|index| (format!(".f[{index}]"), Scalar::Float(float)));
        Type {
            name,
            scalars: scalars.collect(),
        }
    }

    fn structure(&mut self, depth: u32) -> Type {
        let (mut body, mut scalars) = (String::new(), Vec::new());
        let is_union = self.random.usize(..10) == 0;
        for field in 0..self.one_of(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 5]) {
            let (ty, count) = match self.random.usize(..6) {
                0 => (
                    Type::of(Scalar::Integer("signed char".into())),
                    1 + self.random.usize(..19),
                ),
                1 => (self.ty(depth, false), 1 + self.random.usize(..3)),
                _ => (self.ty(depth, false), 1),
            };
            _ = write!(body, "{} f{field}[{count}]; ", ty.name);
            for index in (0..count).filter(|_| !is_union || field == 0) {
                let inner = ty.scalars.iter().cloned();
                scalars.extend(inner.map(|(path, it)| (format!(".f{field}[{index}]{path}"), it)));
            }
        }
        let attribute = self.one_of(&[
            "",
            "",
            "",
            "",
            "",
            "",
            "packed",
            "aligned(8)",
            "aligned(16)",
            "aligned(32)",
        ]);
        let kind = if is_union { "union" } else { "struct" };
        let name = self.declare(&format!("{kind} __attribute__(({attribute})) {{ {body}}}"));
        Type { name, scalars }
    }

    /// Code that gives the variable `name` random values, and code that checks them.
    fn values(&mut self, name: &str, ty: &Type) -> [String; 2] {
        let (mut set, mut check) = (format!("{} {name}; ", ty.name), String::new());
        for (path, scalar) in &ty.scalars {
            // No float is a NaN or subnormal, whose bits a copy through a wider one might change.
            let normal = |bits: u64| bits & 0xbfff_bfff_bfff_bfff | 0x2000_2000_2000_2000;
            let [high, low] = [self.random.u64(..), self.random.u64(..)];
            let (value, test) = match scalar {
                Scalar::Integer(ty) => {
                    let value = format!("({ty})(signed _BitInt(128))WIDE({high}u, {low}u)");
                    (value.clone(), format!("{name}{path} == {value}"))
                }
                Scalar::Float(ty) => {
                    let value = format!("FLOAT({ty}, {}u, {}u)", normal(high), normal(low));
                    (value.clone(), format!("SAME({name}{path}, {value})"))
                }
            };
            _ = write!(set, "{name}{path} = {value}; ");
            _ = write!(check, "wrong |= !({test}); ");
        }
        [set, check]
    }

    /// The function `f{number}` and a call of it, each under its own macro.
    fn signature(&mut self, number: usize) -> String {
        let count = self.one_of(&[1, 2, 3, 5, 7, 9, 12, 20]);
        let named = if self.random.usize(..3) == 0 {
            1 + self.random.usize(..count)
        } else {
            count
        };
        let (mut parameters, mut caller, mut callee) = (Vec::new(), String::new(), String::new());
        if named < count {
            _ = writeln!(
                callee,
                "__builtin_va_list list; __builtin_va_start(list, a{});",
                named - 1
            );
        }
        for index in 0..count {
            let (name, ty) = (
                format!("a{index}"),
                self.ty(2, index + 1 >= named && named < count),
            );
            let [set, check] = self.values(&name, &ty);
            match index < named {
                true => parameters.push(format!("{} {name}", ty.name)),
                false => {
                    _ = write!(
                        callee,
                        "{0} {name} = __builtin_va_arg(list, {0}); ",
                        ty.name
                    )
                }
            }
            _ = writeln!(caller, "{set}");
            _ = writeln!(callee, "{check}");
        }
        parameters.extend((named < count).then(|| "...".into()));
        let result = self.ty(2, false);
        let [set, check] = self.values("result", &result);
        let arguments = Vec::from_iter((0..count).map(|it| format!("a{it}"))).join(", ");
        let (header, ty) = (
            format!("{} f{number}({})", result.name, parameters.join(", ")),
            &result.name,
        );
        format!(
            "{}#ifdef CALLEE\n{header} {{\n{callee}{set}\nreturn result;\n}}\n#else\n{header};\n\
             static void call{number}(void) {{\n{caller}{ty} result = f{number}({arguments});\n\
             {check}\n}}\n#endif\n",
            std::mem::take(&mut self.declarations)
        )
    }
}

impl Type {
    fn of(scalar: Scalar) -> Self {
        let name = match &scalar {
            Scalar::Integer(name) => name.clone(),
            Scalar::Float(name) => name.to_string(),
        };
        Self {
            name,
            scalars: vec![(String::new(), scalar)],
        }
    }
}

fn program(target: Target, seed: u64) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        target,
        declarations: String::new(),
        structures: 0,
    };
    let functions: String = (0..BATCH)
        .map(|number| generator.signature(number))
        .collect();
    let calls: String = (0..BATCH).map(|number| format!("call{number}, ")).collect();
    format!(
        "{HEADER}{functions}#ifndef CALLEE\nvoid (*const calls[])(void) = {{{calls}0}};\n#endif\n"
    )
}

/// For each call, whether all its values arrived. After a crash the program starts again.
fn results(target: Target, objects: [&PathBuf; 3], folder: &Path) -> Result<Vec<bool>> {
    let (program, mut results) = (folder.join("program"), Vec::new());
    command!("ld.lld-22", "-o", program).args(objects).run()?;
    while results.len() < BATCH {
        let first = (results.len() as u32).to_le_bytes();
        let output = backend::limited(target, 2).arg(&program).attempt(&first)?;
        results.extend(output.stdout.iter().map(|&mark| mark == b'.'));
        results.extend((results.len() < BATCH).then_some(false));
    }
    Ok(results)
}

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, mut left_out, folder) = (Tally::default(), 0, scratch("backend-signatures")?);
    let targets = super::targets(options);
    for (index, &(target, convention, programs)) in (0..).zip(CONVENTIONS) {
        if !targets.contains(&target) {
            continue;
        }
        let programs = if options.quick {
            programs / 20
        } else {
            programs
        };
        for seed in (0..programs).map(|program| index * 1000 + program) {
            let source = folder.join(format!("{seed}.c"));
            fs::write(&source, program(target, seed))?;
            let common = "-O1 -ffreestanding -Xclang -fexperimental-max-bitint-width=512";
            let flags: Vec<_> = convention.split(' ').chain(common.split(' ')).collect();
            let side = |source: &Path, role: &[&str]| {
                let module = ir(target, source, &[&flags, role].concat())?;
                anyhow::Ok((backend::theirs_as_asked(&module)?, module))
            };
            let driver = side(&drivers().join("signatures.c"), &["-DDRIVER"])?.0;
            let [mut caller, mut callee] = [Vec::new(), Vec::new()];
            for (objects, role) in [(&mut caller, "-DCALLER"), (&mut callee, "-DCALLEE")] {
                let ((theirs, module), ours) =
                    (side(&source, &[role])?, folder.join(format!("{role}.o")));
                // The module chooses the CPU, as it does for llc.
                command!(
                    isagen()?,
                    "compile",
                    "--verify",
                    "--isa",
                    target.isa(),
                    module,
                    "-o",
                    ours
                )
                .run()?;
                objects.extend([theirs, ours]);
            }
            let run = |from: usize, to: usize| {
                results(target, [&driver, &caller[from], &callee[to]], &folder)
            };
            let [mut reference, calls, called, both] =
                [run(0, 0)?, run(1, 0)?, run(0, 1)?, run(1, 1)?];
            // llc's callee may read a register that its caller sets only by chance. A caller that
            // llc compiles another way shows that.
            if (0..BATCH).any(|number| reference[number] && !calls[number]) {
                let plain = side(&source, &["-DCALLER", "-O0"])?.0;
                let again = results(target, [&driver, &plain, &callee[0]], &folder)?;
                for (agrees, again) in reference.iter_mut().zip(again) {
                    *agrees &= again;
                }
            }
            let unusable = reference.iter().filter(|&&agrees| !agrees).count();
            ensure!(
                unusable <= MOST_LEFT_OUT,
                "llc disagrees with itself on {unusable} signatures of {}",
                source.display()
            );
            left_out += unusable;
            for number in (0..BATCH).filter(|&it| reference[it]) {
                let ours = [calls[number], called[number], both[number]];
                tally.case(ours == [true; 3], || {
                    format!(
                        "f{number} of {} with {convention}: as caller, callee and both: {ours:?}",
                        source.display()
                    )
                });
            }
        }
    }
    let agreed = tally.finish("signatures")?;
    Ok(format!(
        "{agreed}; on {left_out} more llc disagrees with itself"
    ))
}
