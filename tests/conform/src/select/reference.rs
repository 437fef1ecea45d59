//! A tree as a function in LLVM IR, which also says whether its result is defined for its inputs.
//!
//! This function runs before ours. Where an address is a sum with an input in it, it changes that
//! input so that the sum points into `memory`.

use std::fmt::Write;

use anyhow::{Result, bail};
use isagen_gen::select::{Grammar, OperatorKind, Tree};

use super::{inputs, symbol_for, type_of};

/// Where in `memory` addresses are aimed.
pub const AIM: usize = 32;

pub const HEADER: &str = "@in = external global i8\n@out = external global i8\n\
    @memory = external global i8\n@local = external thread_local(initialexec) global i8\n\
    declare void @fell()\ndeclare void @reached()\n";

/// The text of `theirs{number}`, which computes `tree`. `pointer` is the type of an address.
pub fn function(grammar: &Grammar, pointer: &str, number: usize, tree: &Tree) -> Result<String> {
    let (inputs, text) = (
        inputs(grammar, tree),
        format!("define i32 @theirs{number}() {{\n  %between = alloca i128, align 8\n"),
    );
    let mut function = Function {
        grammar,
        pointer,
        inputs,
        text,
        values: 0,
        defined: "true".to_owned(),
    };
    let mut result = function.tree(tree)?;
    let mut ty = spelling(type_of(grammar, tree));
    if let "i1" | "i32" = ty {
        (result, ty) = (function.value(format!("sext {ty} {result} to i64")), "i64");
    }
    if ty != "void" {
        function.line(format!("store {ty} {result}, ptr @out, align 8"));
    }
    let exit = match grammar.operators[tree.operator].base.as_str() {
        "return" => None,
        "jump" | "jump_far" | "tail_call" | "jump_indirect" | "brif" | "brunless" => Some(result),
        _ => Some("@fell".to_owned()),
    };
    if let Some(exit) = exit {
        function.line(format!("call void {exit}()"));
    }
    let defined = function.value(format!("zext i1 {} to i32", function.defined));
    Ok(format!("{}  ret i32 {defined}\n}}\n", function.text))
}

fn spelling(ty: &str) -> &str {
    match ty {
        "f32" => "float",
        "f64" => "double",
        _ => ty,
    }
}

fn bits(ty: &str) -> u32 {
    ty[1..].parse().unwrap_or(0)
}

struct Function<'a> {
    grammar: &'a Grammar,
    pointer: &'a str,
    inputs: Vec<&'a Tree>,
    text: String,
    /// How many values have been named.
    values: usize,
    /// The `i1` value that says whether the result is defined so far.
    defined: String,
}

impl Function<'_> {
    fn line(&mut self, line: String) {
        _ = writeln!(self.text, "  {line}");
    }

    fn value(&mut self, instruction: String) -> String {
        self.values += 1;
        self.line(format!("%v{} = {instruction}", self.values));
        format!("%v{}", self.values)
    }

    /// Makes the result defined only if `test` holds, and gives the test's value.
    fn require(&mut self, test: String) -> String {
        let holds = self.value(test);
        self.defined = self.value(format!("and i1 {}, {holds}", self.defined));
        holds
    }

    /// The address in `in` of the input `leaf`.
    fn slot(&self, leaf: &Tree) -> String {
        let slot = self
            .inputs
            .iter()
            .take_while(|input| !std::ptr::eq(**input, leaf))
            .count();
        format!("getelementptr (i8, ptr @in, i32 {})", 16 * slot)
    }

    /// An input that `tree` adds to the rest of itself.
    fn base<'t>(&self, tree: &'t Tree) -> Option<&'t Tree> {
        let operator = &self.grammar.operators[tree.operator];
        match operator.kind {
            OperatorKind::Value => Some(tree),
            _ if operator.base == "add" => {
                tree.operands.iter().find_map(|operand| self.base(operand))
            }
            _ => None,
        }
    }

    /// The value of `tree`, which becomes `target` if an input can make it so.
    fn aimed(&mut self, tree: &Tree, target: String) -> Result<String> {
        let (address, p) = (self.tree(tree)?, self.pointer);
        let Some(base) = self.base(tree) else {
            return Ok(address);
        };
        let old = self.tree(base)?;
        let rest = self.value(format!("sub {p} {address}, {old}"));
        let new = self.value(format!("sub {p} {target}, {rest}"));
        self.line(format!("store {p} {new}, ptr {}", self.slot(base)));
        Ok(target)
    }

    /// A pointer that is safe to access, and that is the value of `tree` if the result is defined.
    fn address(&mut self, tree: &Tree, bytes: u32) -> Result<String> {
        let p = self.pointer;
        let start = self.value(format!("ptrtoint ptr @memory to {p}"));
        let target = self.value(format!("add {p} {start}, {AIM}"));
        let address = self.aimed(tree, target)?;
        let offset = self.value(format!("sub {p} {address}, {start}"));
        let stray = self.value(format!("and {p} {offset}, {}", !(64 - i64::from(bytes))));
        let inside = self.require(format!("icmp eq {p} {stray}, 0"));
        let offset = self.value(format!("select i1 {inside}, {p} {offset}, {p} 0"));
        Ok(self.value(format!("getelementptr i8, ptr @memory, {p} {offset}")))
    }

    fn tree(&mut self, tree: &Tree) -> Result<String> {
        let (operator, p) = (&self.grammar.operators[tree.operator], self.pointer);
        let (name, ty) = (operator.base.as_str(), type_of(self.grammar, tree));
        let t = spelling(ty);
        let is_access = [
            "load", "store", "add_to", "sub_from", "and_to", "or_to", "atomic_",
        ]
        .iter()
        .any(|it| name.starts_with(it));
        let instruction = match name {
            "const" if ty == "i1" => format!("trunc i8 {} to i1", tree.constant.unwrap_or(0)),
            "const" => format!(
                "bitcast i{} {} to {t}",
                bits(ty),
                tree.constant.unwrap_or(0)
            ),
            "value" => format!("load {t}, ptr {}, align 8", self.slot(tree)),
            "absolute" | "pcrel" | "got" | "tls" | "tls_local_exec" => {
                format!("ptrtoint ptr @{} to {p}", symbol_for(name))
            }
            "thread_pointer" => format!(
                "ptrtoint ptr {} to {p}",
                self.value("call ptr @llvm.thread.pointer()".into())
            ),
            "rounding_mode" => "call i32 @llvm.get.rounding()".into(),
            _ if is_access => return self.access(name, tree),
            _ if ty == "void" => return self.control(name, tree),
            _ => {
                let operands = tree.operands.iter().map(|operand| self.tree(operand));
                let mut operands = operands.collect::<Result<Vec<_>>>()?;
                operands.resize(3, String::new());
                let from = type_of(self.grammar, &tree.operands[tree.operands.len() - 1]);
                self.arithmetic(name, ty, from, [&operands[0], &operands[1], &operands[2]])?
            }
        };
        Ok(self.opaque(t, instruction))
    }

    /// The value of `instruction`, after passing through memory. That keeps clang from combining
    /// operators, so that each is its own reference.
    fn opaque(&mut self, ty: &str, instruction: String) -> String {
        let result = self.value(instruction);
        self.line(format!(
            "store volatile {ty} {result}, ptr %between, align 8"
        ));
        self.value(format!("load volatile {ty}, ptr %between, align 8"))
    }

    /// Writes an operator that has no result, and gives the function that control may leave for.
    fn control(&mut self, name: &str, tree: &Tree) -> Result<String> {
        let p = self.pointer;
        if name.ends_with("_indirect") {
            let target = self.value(format!("ptrtoint ptr @reached to {p}"));
            let address = self.aimed(&tree.operands[0], target.clone())?;
            self.require(format!("icmp eq {p} {address}, {target}"));
        }
        match name {
            "brif" | "brunless" => {
                let [taken, other] = if name == "brif" {
                    ["@reached", "@fell"]
                } else {
                    ["@fell", "@reached"]
                };
                let condition = self.tree(&tree.operands[0])?;
                return Ok(self.value(format!("select i1 {condition}, ptr {taken}, ptr {other}")));
            }
            "call" | "call_indirect" => self.line("call void @reached()".to_owned()),
            "trap" => self.line("call void @llvm.trap()".to_owned()),
            "debug_trap" => self.line("call void @llvm.debugtrap()".to_owned()),
            "fence" => self.line("fence seq_cst".to_owned()),
            "enter" => {
                let bytes = self.tree(&tree.operands[0])?;
                self.line(format!("store i32 {bytes}, ptr @out"));
            }
            "jump" | "jump_far" | "jump_indirect" | "tail_call" | "return" | "leave"
            | "leave_return" => {}
            _ => bail!("no reference for the operator `{name}`"),
        }
        Ok("@reached".to_owned())
    }

    /// Writes a load, a store or a change in place, and gives its value.
    fn access(&mut self, name: &str, tree: &Tree) -> Result<String> {
        let ty = type_of(self.grammar, tree.operands.get(1).unwrap_or(tree));
        let kind = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let width = name[kind.len()..].parse().unwrap_or(bits(ty).max(8));
        let (t, narrow) = (spelling(ty), format!("i{width}"));
        let at = self.address(&tree.operands[0], width / 8)?;
        let old = self.value(format!("load {narrow}, ptr {at}"));
        let Some(stored) = tree.operands.get(1) else {
            let cast = match kind {
                "load_s" => "sext",
                "load_u" => "zext",
                _ if ty == "i1" => {
                    self.require(format!("icmp ult i8 {old}, 2"));
                    "trunc"
                }
                _ => "bitcast",
            };
            return Ok(self.value(format!("{cast} {narrow} {old} to {t}")));
        };
        let cast = ["zext", "bitcast", "trunc"][(bits(ty).cmp(&width) as i32 + 1) as usize];
        let stored = self.tree(stored)?;
        let mut new = self.value(format!("{cast} {t} {stored} to {narrow}"));
        if let Some(operation) = kind.strip_prefix("atomic_") {
            let operation = match operation {
                "swap" => "xchg",
                "smin" | "smax" => &operation[1..],
                _ => operation,
            };
            return Ok(self.value(format!("atomicrmw {operation} ptr {at}, {t} {new} seq_cst")));
        } else if let Some((operation, "to" | "from")) = kind.split_once('_') {
            new = self.value(format!("{operation} {narrow} {old}, {new}"));
        }
        self.line(format!("store {narrow} {new}, ptr {at}"));
        Ok("true".to_owned())
    }

    /// The instruction for a quotient or a remainder. Where the result is not defined, it divides
    /// by 1, and so never traps.
    fn division(&mut self, name: &str, t: &str, [a, b]: [&str; 2]) -> String {
        let width = bits(t);
        let least = self.value(format!("icmp eq {t} {a}, {}", -1i64 << (width - 1)));
        let barred = self.value(format!(
            "select i1 {least}, {t} {}, {t} 0",
            -i32::from(name.starts_with('s'))
        ));
        let (one, other) = (
            self.value(format!("icmp ne {t} {b}, 0")),
            self.value(format!("icmp ne {t} {b}, {barred}")),
        );
        let safe = self.require(format!("and i1 {one}, {other}"));
        format!(
            "{name} {t} {a}, {}",
            self.value(format!("select i1 {safe}, {t} {b}, {t} 1"))
        )
    }

    /// The instruction for an operator that gives `ty`, and whose last operand is a `from`.
    fn arithmetic(
        &mut self,
        name: &str,
        ty: &str,
        from: &str,
        [a, b, c]: [&str; 3],
    ) -> Result<String> {
        let (t, f, width) = (spelling(ty), spelling(from), bits(ty));
        let intrinsic = |name: &str, arguments: &[&str]| {
            format!(
                "call {t} @llvm.{name}.{ty}({t} {})",
                arguments.join(&format!(", {t} "))
            )
        };
        Ok(match name {
            "add" | "sub" | "mul" | "and" | "or" | "xor" | "fadd" | "fsub" | "fmul" | "fdiv"
            | "frem" => {
                format!("{name} {t} {a}, {b}")
            }
            "shl" | "lshr" | "ashr" => {
                let fits = self.require(format!("icmp ult {t} {b}, {width}"));
                format!(
                    "{name} {t} {a}, {}",
                    self.value(format!("select i1 {fits}, {t} {b}, {t} 0"))
                )
            }
            "sdiv" | "srem" | "udiv" | "urem" => self.division(name, ty, [a, b]),
            "smulh" | "umulh" => {
                let (extend, wide) = (if name == "smulh" { "sext" } else { "zext" }, 2 * width);
                let [a, b] = [a, b].map(|it| self.value(format!("{extend} {t} {it} to i{wide}")));
                let product = self.value(format!("mul i{wide} {a}, {b}"));
                format!(
                    "trunc i{wide} {} to {t}",
                    self.value(format!("lshr i{wide} {product}, {width}"))
                )
            }
            "sext8" | "sext16" => {
                format!(
                    "sext i{0} {1} to {t}",
                    &name[4..],
                    self.value(format!("trunc {t} {a} to i{}", &name[4..]))
                )
            }
            "rotl" | "rotr" => {
                // LLVM 22's funnel shifts on Hexagon do not reduce the amount themselves.
                let amount = self.opaque(t, format!("urem {t} {b}, {width}"));
                intrinsic(&name.replace("rot", "fsh"), &[a, a, &amount])
            }
            "abs" | "ctlz" | "cttz" => format!("call {t} @llvm.{name}.{ty}({t} {a}, i1 false)"),
            "ctpop" | "bswap" | "bitreverse" | "fabs" | "sqrt" => intrinsic(name, &[a]),
            "smin" | "smax" | "umin" | "umax" | "copysign" => intrinsic(name, &[a, b]),
            "minnum" | "maxnum" => {
                // Of two zeros, either may be the result.
                let [x, y] = [a, b].map(|it| self.value(format!("fcmp une {t} {it}, 0.0")));
                self.require(format!("or i1 {x}, {y}"));
                intrinsic(name, &[a, b])
            }
            "fma" => intrinsic(name, &[a, b, c]),
            "fmuladd" => {
                // It may round once or twice, so it is compared where both give the same.
                let (fused, product) = (
                    self.value(intrinsic("fma", &[a, b, c])),
                    self.value(format!("fmul {t} {a}, {b}")),
                );
                let sum = self.value(format!("fadd {t} {product}, {c}"));
                let [x, y] =
                    [&fused, &sum].map(|it| self.value(format!("bitcast {t} {it} to i{width}")));
                self.require(format!("icmp eq i{width} {x}, {y}"));
                format!("bitcast {t} {sum} to {t}")
            }
            "fneg" => format!("fneg {t} {a}"),
            "copy" => format!("bitcast {t} {a} to {t}"),
            "select" => format!("select i1 {a}, {t} {b}, {t} {c}"),
            "fptosi" | "fptoui" => {
                let (least, limit) = if name == "fptosi" {
                    (-1i128 << (width - 1), 1i128 << (width - 1))
                } else {
                    (0, 1 << width)
                };
                self.require(format!("fcmp oge {f} {a}, {least}.0"));
                self.require(format!("fcmp olt {f} {a}, {limit}.0"));
                format!(
                    "freeze {t} {}",
                    self.value(format!("{name} {f} {a} to {t}"))
                )
            }
            "zext" | "sext" | "trunc" | "sitofp" | "uitofp" | "fpext" | "fptrunc" | "bitcast" => {
                format!("{name} {f} {a} to {t}")
            }
            _ if ty != "i1" => bail!("no reference for the operator `{name}`"),
            "funo" => format!("fcmp uno {f} {a}, {b}"),
            _ if from.starts_with('f') => format!("fcmp {} {f} {a}, {b}", &name[1..]),
            _ => format!("icmp {name} {f} {a}, {b}"),
        })
    }
}
