//! LLVM's intrinsic functions.

use super::{Lowerer, Parts, integer::Int, memory::Pointer};
use crate::error::{Fault, Result};
use crate::graph::{Id, Op, Ty};
use crate::ir::{self, Binary, Compare, TypeId};
use smallvec::smallvec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intrinsic {
    /// A hint that needs no code.
    Nothing,
    /// It returns its first argument.
    Same,
    /// It returns this number.
    Number(i64),
    ObjectSize,
    Trap,
    Copy(&'static str),
    Fill,
    Extreme(Op, Compare),
    Abs,
    Count(Op),
    Reverse(Op),
    Funnel(Op),
    Overflow(Binary, bool),
    Saturate(Binary, bool),
    Order(Compare),
    /// An operator, if there is one, and the C function.
    Math(Option<Op>, &'static str),
    /// A C function from a float to an integer.
    Round(&'static str),
    /// A C function of a float and an integer.
    Scale(&'static str),
    Frexp,
    Modf,
    Sincos,
    Class,
    VaStart,
    VaCopy,
    FrameAddress,
    ReturnAddress,
    StackSave,
    StackRestore,
    LoadRelative,
    Mask,
}

const UNARY_MATH: [&str; 25] = [
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "cbrt",
    "erf",
    "erfc",
];

/// The intrinsic named after `llvm.`, and its signature.
///
/// A signature is the result and then the parameters: `i` is one integer type and `f` one float
/// type throughout, `n` is any integer, `b` is `i1`, `p` is `ptr`, `v` is `void`, `s` is the same
/// as the result, `*` is anything from there on, and `2` is a structure of the two that follow.
pub fn classify(name: &[u8]) -> Option<(Intrinsic, &'static str)> {
    use Intrinsic::*;
    let mut words = std::str::from_utf8(name).ok()?.split('.');
    let (first, second) = (words.next()?, words.next().unwrap_or_default());
    let arithmetic = || {
        let op = super::super::read::binary(first.get(1..)?.as_bytes())?;
        let known =
            matches!(op, Binary::Add | Binary::Sub | Binary::Mul) && first.starts_with(['s', 'u']);
        known.then_some((op, first.starts_with('s')))
    };
    Some(match (first, second) {
        ("lifetime" | "assume" | "dbg" | "prefetch" | "donothing" | "sideeffect" | "va_end", _)
        | ("experimental", "noalias")
        | ("var", "annotation")
        | ("fake", "use")
        | ("invariant", "end") => (Nothing, "v*"),
        ("expect" | "annotation" | "threadlocal" | "arithmetic", _)
        | ("ptr", "annotation")
        | ("launder" | "strip", "invariant") => (Same, "ss*"),
        ("invariant", "start") => (Number(0), "p*"),
        ("is", "constant") => (Number(0), "b*"),
        ("objectsize", _) => (ObjectSize, "npb*"),
        ("trap" | "debugtrap" | "ubsantrap", _) => (Trap, "v*"),
        ("memcpy", _) if second != "element" => (Copy("memcpy"), "vppn*"),
        ("memmove", _) if second != "element" => (Copy("memmove"), "vppn*"),
        ("memset", _) if second != "element" => (Fill, "vpnn*"),
        ("smin", _) => (Extreme(Op::Smin, Compare::SLT), "iii"),
        ("smax", _) => (Extreme(Op::Smax, Compare::SGT), "iii"),
        ("umin", _) => (Extreme(Op::Umin, Compare::ULT), "iii"),
        ("umax", _) => (Extreme(Op::Umax, Compare::UGT), "iii"),
        ("abs", _) => (Abs, "iib"),
        ("ctpop", _) => (Count(Op::Ctpop), "ii"),
        ("ctlz", _) => (Count(Op::Ctlz), "iib"),
        ("cttz", _) => (Count(Op::Cttz), "iib"),
        ("bswap", _) => (Reverse(Op::Bswap), "ii"),
        ("bitreverse", _) => (Reverse(Op::Bitreverse), "ii"),
        ("fshl", _) => (Funnel(Op::Rotl), "iiii"),
        ("fshr", _) => (Funnel(Op::Rotr), "iiii"),
        ("scmp", _) => (Order(Compare::SGT), "nii"),
        ("ucmp", _) => (Order(Compare::UGT), "nii"),
        (_, "with") => arithmetic().map(|(op, signed)| (Overflow(op, signed), "2ibii"))?,
        (_, "sat") => arithmetic().map(|(op, signed)| (Saturate(op, signed), "iii"))?,
        ("fabs", _) => (Math(Some(Op::Fabs), "fabs"), "ff"),
        ("sqrt", _) => (Math(Some(Op::Sqrt), "sqrt"), "ff"),
        ("minnum" | "minimumnum", _) => (Math(Some(Op::Minnum), "fmin"), "fff"),
        ("maxnum" | "maximumnum", _) => (Math(Some(Op::Maxnum), "fmax"), "fff"),
        ("copysign", _) => (Math(Some(Op::Copysign), "copysign"), "fff"),
        ("fma", _) => (Math(Some(Op::Fma), "fma"), "ffff"),
        ("fmuladd", _) => (Math(Some(Op::Fmuladd), "fma"), "ffff"),
        ("pow", _) => (Math(None, "pow"), "fff"),
        ("atan2", _) => (Math(None, "atan2"), "fff"),
        ("lround" | "llround", _) => (Round("llround"), "nf"),
        ("lrint" | "llrint", _) => (Round("llrint"), "nf"),
        ("ldexp", _) => (Scale("ldexp"), "ffn"),
        ("powi", _) => (Scale("__powi"), "ffn"),
        ("frexp", _) => (Frexp, "2fnf"),
        ("modf", _) => (Modf, "2fff"),
        ("sincos", _) => (Sincos, "2fff"),
        ("is", "fpclass") => (Class, "bfn"),
        ("va_start", _) => (VaStart, "vp"),
        ("va_copy", _) => (VaCopy, "vpp"),
        ("frameaddress", _) => (FrameAddress, "pn"),
        ("returnaddress", _) => (ReturnAddress, "pn"),
        ("stacksave", _) => (StackSave, "p"),
        ("stackrestore", _) => (StackRestore, "vp"),
        ("load", "relative") => (LoadRelative, "ppn"),
        ("ptrmask", _) => (Mask, "ppn"),
        _ => (
            Math(None, UNARY_MATH.iter().find(|&&known| known == first)?),
            "ff",
        ),
    })
}

impl Lowerer<'_, '_> {
    fn has_signature(&self, inst: &ir::Inst, arguments: &[u32], signature: &str) -> bool {
        let types = &self.module.types;
        let (letters, results): (_, smallvec::SmallVec<[_; 2]>) = match signature.strip_prefix('2')
        {
            Some(_) if types.count(inst.ty) != Some(2) => return false,
            Some(rest) => (
                rest,
                types.members(inst.ty).map(|member| member.0).collect(),
            ),
            None => (signature, smallvec![inst.ty]),
        };
        let mut found = results
            .into_iter()
            .chain(arguments.iter().map(|&value| self.function.ty(value)));
        let (mut integer, mut float) = (None, None);
        for letter in letters.bytes() {
            let fits = match (letter, found.next()) {
                (b'*', _) => return true,
                (b'i', Some(ty)) => types.is_int(ty) && *integer.get_or_insert(ty) == ty,
                (b'f', Some(ty)) => types.is_float(ty) && *float.get_or_insert(ty) == ty,
                (b'n', Some(ty)) => types.is_int(ty),
                (b'b', Some(ty)) => ty == TypeId::I1,
                (b'p', Some(ty)) => ty == TypeId::PTR,
                (b'v', Some(ty)) => ty == TypeId::VOID,
                (_, ty) => ty == Some(inst.ty),
            };
            if !fits {
                return false;
            }
        }
        found.next().is_none()
    }

    pub fn intrinsic(
        &mut self,
        inst: &ir::Inst,
        call: ir::Call,
        (intrinsic, signature): (Intrinsic, &str),
    ) -> Result<Parts> {
        use Intrinsic::*;
        let arguments = &self.function.operands_of(inst)[1..];
        if !self.has_signature(inst, arguments, signature) {
            return Err(Fault::new(
                inst.at as usize,
                "the intrinsic is called with the wrong types",
            ));
        } else if intrinsic == Nothing {
            return Ok(Parts::new());
        }
        let values = arguments.iter().map(|&value| self.integer(value));
        let values = values.collect::<Result<smallvec::SmallVec<[Int; 4]>>>()?;
        let floats: smallvec::SmallVec<[&[Id]; 3]> =
            values.iter().map(|value| &value.parts[..]).collect();
        let passings = &self.function.passings[call.passings as usize..];
        let pointer = |index: usize| Pointer::new(values[index].low(), passings[index].align);
        let bits = self.module.types.bits(inst.ty);
        let none = Parts::new();
        Ok(match intrinsic {
            Nothing => none,
            Same => values[0].parts.clone(),
            Number(number) => self.int(bits, number).parts,
            ObjectSize => {
                self.int(bits, self.known(values[1].low()).unwrap_or(0) - 1)
                    .parts
            }
            Trap => {
                self.node(Op::Trap, Ty::Void, &[]);
                none
            }
            Copy(_) | Fill => {
                let exact = values
                    .get(3)
                    .is_some_and(|flag| flag.bits == 1 && self.known(flag.low()) != Some(0));
                let size = self.size_argument(&values[2]);
                if let Copy(name) = intrinsic {
                    self.copy_bytes(
                        name,
                        pointer(0),
                        Pointer {
                            exact,
                            ..pointer(1)
                        },
                        size,
                    );
                } else {
                    let byte = self.resize(&values[1], 8, false);
                    self.fill_bytes(pointer(0), byte.low(), size);
                }
                none
            }
            Extreme(op, compare) => self.extreme(op, compare, &values[0], &values[1]).parts,
            Abs if (2..=64).contains(&bits) => {
                let value = self.filled(&values[0], true).low();
                smallvec![self.node(Op::Abs, self.ty(value), &[value])]
            }
            Abs => self.magnitude(&values[0]).parts,
            Count(op) => self.count_bits(op, &values[0]).parts,
            Reverse(op) => self.reverse(op, &values[0]).parts,
            Funnel(op) => self.funnel(op, &values[0], &values[1], &values[2]).parts,
            Overflow(op, signed) => {
                let (mut result, overflow) = self.checked(op, signed, &values[0], &values[1]);
                result.parts.push(overflow);
                result.parts
            }
            Saturate(op, signed) => self.saturated(op, signed, &values[0], &values[1]).parts,
            Order(compare) => {
                let [greater, less] = [compare, compare.swapped()].map(|compare| {
                    let holds = self.compare(compare, &values[0], &values[1]);
                    self.resize(&Int::new(1, holds), bits, false)
                });
                self.binary(Binary::Sub, &greater, &less).parts
            }
            Math(op, name) => self.float_function(op, name, &floats),
            Round(name) => {
                let result = self.call_math(name, &floats, &[Ty::I64])[0];
                self.resize(&Int::new(64, result), bits, true).parts
            }
            Scale(name) => {
                let count = [self.resize_to(&values[1], Ty::I32, true)];
                if name == "ldexp" {
                    self.float_function(None, name, &[floats[0], &count])
                } else {
                    let types: Vec<_> = floats[0].iter().map(|&part| self.ty(part)).collect();
                    let name = format!("{name}{}2", super::float::float_mode(bits));
                    self.call_library(&name, &[floats[0], &count], &types)
                }
            }
            Frexp | Modf => {
                let second = self
                    .module
                    .types
                    .member(inst.ty, 1)
                    .map_or(TypeId::I32, |member| member.0);
                let (name, stored) = if intrinsic == Frexp {
                    ("frexp", TypeId::I32)
                } else {
                    ("modf", second)
                };
                let cell = self.reserve(16, self.abi.stack_align)?;
                let mut parts = self.float_function(None, name, &[floats[0], &[cell]]);
                let access = ir::Access {
                    align: 8,
                    exact: false,
                    fenced: false,
                };
                let bits = self.module.types.bits(stored);
                let loaded = Int {
                    bits,
                    parts: self.load(stored, cell, access, false),
                };
                parts.extend(match intrinsic {
                    Frexp => {
                        self.resize(&loaded, self.module.types.bits(second), true)
                            .parts
                    }
                    _ => loaded.parts,
                });
                parts
            }
            Sincos => ["sin", "cos"]
                .iter()
                .flat_map(|name| self.float_function(None, name, &floats))
                .collect(),
            Class => {
                smallvec![self.float_class(floats[0], self.known(values[1].low()).unwrap_or(0))]
            }
            VaStart => self.va_start(values[0].low()).map(|()| none)?,
            VaCopy => {
                let [to, from] =
                    [0, 1].map(|index| Pointer::new(values[index].low(), self.word_bytes()));
                let size = self.number(
                    self.word,
                    (self.abi.va_list_words * self.word_bytes()).into(),
                );
                self.copy_bytes("memcpy", to, from, size);
                none
            }
            // Frames further up need not be found.
            FrameAddress | ReturnAddress if self.known(values[0].low()) != Some(0) => {
                self.int(bits, 0).parts
            }
            FrameAddress => {
                self.graph.needs.frame_pointer = true;
                smallvec![self.register(self.abi.frame_pointer)]
            }
            ReturnAddress => self.link.into_iter().collect(),
            StackSave => smallvec![self.stack_pointer()],
            StackRestore => {
                self.set_stack_pointer(values[0].low());
                none
            }
            LoadRelative => {
                let offset = self.resize_to(&values[1], self.word, true);
                let entry = self.op(Op::Add, values[0].low(), offset);
                let distance = self.load_aligned(Ty::I32, Pointer::new(entry, 4), 4, true);
                let distance = self.convert(Op::Sext, self.word, distance);
                smallvec![self.op(Op::Add, values[0].low(), distance)]
            }
            Mask => {
                let mask = self.resize_to(&values[1], self.word, true);
                smallvec![self.op(Op::And, values[0].low(), mask)]
            }
        })
    }

    fn extreme(&mut self, op: Op, compare: Compare, a: &Int, b: &Int) -> Int {
        let [a, b] = [a, b].map(|x| self.filled(x, compare.has(Compare::SIGNED)));
        if (2..=64).contains(&a.bits) && !self.abi.branch_for_select {
            return Int::new(a.bits, self.op(op, a.low(), b.low()));
        }
        let first = self.compare(compare, &a, &b);
        self.choose_int(first, &a, &b)
    }

    fn funnel(&mut self, op: Op, high: &Int, low: &Int, amount: &Int) -> Int {
        let bits = i64::from(high.bits);
        if bits == 1 {
            return if op == Op::Rotl {
                high.clone()
            } else {
                low.clone()
            };
        } else if matches!(bits, 32 | 64) && high.parts == low.parts {
            return Int::new(high.bits, self.op(op, high.low(), amount.low()));
        }
        let amount = self.binary_by(Binary::Urem, amount, bits);
        let last = self.int(high.bits, bits - 1);
        let rest = self.binary(Binary::Sub, &last, &amount);
        let (near, far, along, against) = match op {
            Op::Rotl => (high, low, Binary::Shl, Binary::Lshr),
            _ => (low, high, Binary::Lshr, Binary::Shl),
        };
        let near = self.binary(along, near, &amount);
        let far = match self.known(rest.low()).filter(|&rest| rest + 1 < bits) {
            Some(rest) => self.binary_by(against, far, rest + 1),
            None => {
                let far = self.binary_by(against, far, 1);
                self.binary(against, &far, &rest)
            }
        };
        self.binary(Binary::Or, &near, &far)
    }

    /// The wrapped result, and whether it differs from the true one.
    fn checked(&mut self, op: Binary, signed: bool, a: &Int, b: &Int) -> (Int, Id) {
        let result = self.binary(op, a, b);
        let overflow = match (op, signed) {
            (Binary::Add, false) => self.compare(Compare::ULT, &result, a),
            (Binary::Sub, false) => self.compare(Compare::ULT, a, b),
            (Binary::Add | Binary::Sub, true) => {
                let fell = self.compare(Compare::SLT, &result, a);
                let should = self.compare_by(
                    if op == Binary::Add {
                        Compare::SLT
                    } else {
                        Compare::SGT
                    },
                    b,
                    0,
                );
                self.op(Op::Xor, fell, should)
            }
            _ if matches!(a.bits, 32 | 64) => {
                let high = self.op(if signed { Op::Smulh } else { Op::Umulh }, a.low(), b.low());
                let fill = self.op_by(Op::Ashr, result.low(), i64::from(a.bits) - 1);
                let fill = if signed {
                    fill
                } else {
                    self.number(self.ty(high), 0)
                };
                self.test(Compare::NE, high, fill)
            }
            _ => {
                let [x, y, wrapped] = [a, b, &result].map(|x| self.resize(x, 2 * a.bits, signed));
                let exact = self.binary(op, &x, &y);
                self.compare(Compare::NE, &exact, &wrapped)
            }
        };
        (result, overflow)
    }

    fn saturated(&mut self, op: Binary, signed: bool, a: &Int, b: &Int) -> Int {
        let (result, overflow) = self.checked(op, signed, a, b);
        let limit = if signed {
            // The largest number if `a` is positive, and else its complement.
            let ones = self.int(a.bits, -1);
            let largest = self.binary_by(Binary::Lshr, &ones, 1);
            let sign = self.binary_by(Binary::Ashr, a, i64::from(a.bits) - 1);
            self.binary(Binary::Xor, &largest, &sign)
        } else {
            self.int(a.bits, if op == Binary::Sub { 0 } else { -1 })
        };
        self.choose_int(overflow, &limit, &result)
    }
}
