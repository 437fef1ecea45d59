//! Floats. A library computes with those that the CPU does not hold, and always with `fp128`. Such a
//! float is one node until lowering ends if it fits a limb, and otherwise it is integer limbs.

use super::call::Argument;
use super::{Lowerer, Parts, build::mask, integer::Int};
use crate::ir::{Binary, CodeModel, Compare, TypeId};
use crate::mir::graph::{Id, Motion, Op, Ty};
use crate::target::convention::float_holding;
use smallvec::{SmallVec, smallvec};

/// The float type of 32, 64 or 128 bits.
pub fn float_type(bits: u32) -> TypeId {
    [TypeId::F32, TypeId::F64, TypeId::F128][bits.ilog2() as usize - 5]
}

/// How the names of libgcc's helpers spell a float of this width.
pub fn float_mode(bits: u32) -> &'static str {
    ["sf", "df", "tf"][bits.ilog2() as usize - 5]
}

/// How many bits the fraction of a float of this width has.
pub fn fraction_bits(bits: u32) -> u32 {
    [23, 52, 112][bits.ilog2() as usize - 5]
}

impl Lowerer<'_, '_> {
    pub fn float_bits(&self, a: &[Id]) -> u32 {
        self.ty(a[0]).bits() * a.len() as u32
    }

    /// The type of each part of a float of 32, 64 or 128 bits.
    pub fn float_part(&self, bits: u32) -> Ty {
        match self.is_native(bits) || !self.is_wide(bits) {
            true => float_holding(bits),
            false => self.limb,
        }
    }

    /// Whether the selector computes with floats of this width. Otherwise the library does.
    pub fn is_native(&self, bits: u32) -> bool {
        bits < 128 && self.abi.holds(float_holding(bits))
    }

    /// The float `a` as an argument of a library function.
    pub fn float_argument<'p>(&self, a: &'p [Id]) -> Argument<'p> {
        (float_type(self.float_bits(a)), a)
    }

    pub fn float_binary(&mut self, op: Binary, a: &[Id], b: &[Id]) -> Parts {
        let (op, bits) = (Op::from(op), self.float_bits(a));
        if op == Op::Frem {
            return self.float_function(Some(op), "fmod", &[a, b]);
        } else if self.is_native(bits) {
            return smallvec![self.node(op, self.ty(a[0]), &[a[0], b[0]])];
        }
        // The helper for `fadd` of singles is `__addsf3`.
        let helper = format!("__{}{}3", &Op::NAMES[op as usize][1..], float_mode(bits));
        self.call_library(
            &helper,
            &[a, b].map(|it| self.float_argument(it)),
            float_type(bits),
        )
    }

    /// Applies the flag `contract` to the new node `id`. A product may then be fused; a sum fuses
    /// with such a product of the same block, if it is the product's only user.
    pub fn contract(&mut self, id: Id) -> Parts {
        let node = self.graph[id];
        let (op, ty, [a, b, _]) = (node.op, node.ty, node.operands);
        self.node_mut(id).contract = op == Op::Fmul;
        let start = self.graph.blocks[self.current as usize].body.start;
        let fuses = |it: Id| self.graph[it].contract && self.graph[it].sole && it.0 >= start;
        let (product, mut addend) = match op {
            Op::Fadd | Op::Fsub if fuses(a) => (a, b),
            Op::Fadd | Op::Fsub if fuses(b) => (b, a),
            _ => return smallvec![id],
        };
        let [mut x, y, _] = self.graph[product].operands;
        if op == Op::Fsub {
            let subtracted = if product == a { &mut addend } else { &mut x };
            *subtracted = self.node(Op::Fneg, ty, &[*subtracted]);
        }
        smallvec![self.node(Op::Fmuladd, ty, &[x, y, addend])]
    }

    /// `llvm.minimum` or `llvm.maximum`: a NaN wins, and -0 is less than +0.
    pub fn float_extreme(&mut self, outcome: u8, a: &[Id], b: &[Id]) -> Parts {
        let first = self.float_compare(Compare::float(outcome), a, b);
        let chosen = self.choose(first, a, b);
        // Equal numbers differ at most in their signs.
        let [x, y] = [a, b].map(|it| self.float_as_int(it));
        let both = match outcome {
            Compare::LESS => self.binary(Binary::Or, &x, &y),
            _ => self.binary(Binary::And, &x, &y),
        };
        let both = self.int_as_float(&both);
        let equal = self.float_compare(Compare::float(Compare::EQUAL), a, b);
        let chosen = self.choose(equal, &both, &chosen);
        let unordered = self.float_compare(Compare::float(Compare::UNORDERED), a, b);
        let nan = self.float_binary(Binary::Fadd, a, b);
        self.choose(unordered, &nan, &chosen)
    }

    /// The float of this width that is `2^exponent`, or infinity if that is too large.
    pub fn power_of_two(&mut self, bits: u32, exponent: u32) -> Parts {
        let fraction = fraction_bits(bits);
        let bias = (1 << (bits - fraction - 2)) - 1;
        let field = self.int(bits, (bias + i64::from(exponent)).min(2 * bias + 1));
        let pattern = self.binary_by(Binary::Shl, &field, fraction.into());
        self.int_as_float(&pattern)
    }

    /// An operator on floats of one type, or else the C function `name` for that type.
    pub fn float_function(&mut self, op: Option<Op>, name: &str, operands: &[&[Id]]) -> Parts {
        let (a, bits) = (operands[0], self.float_bits(operands[0]));
        match op {
            // A 16-bit float.
            Some(op @ (Op::Fneg | Op::Fabs | Op::Copysign))
                if (a.len(), self.ty(a[0])) == (1, Ty::I32) =>
            {
                let other = operands.get(1).map(|it| it[0]);
                self.change_sign(op, Int::new(16, a[0]), other).parts
            }
            Some(op) if self.is_native(bits) && !self.calls_amiss(op, self.ty(a[0])) => {
                let operands: Parts = operands.iter().map(|operand| operand[0]).collect();
                let node = self.node(op, self.ty(a[0]), &operands);
                // Each user can then take the change of sign into its own instruction.
                let inner = self.graph[a[0]].op;
                let is_sign = matches!(op, Op::Fneg | Op::Fabs) && inner != op && inner != Op::Fneg;
                if is_sign && self.abi.tables.free_signs {
                    self.node_mut(node).motion = Motion::Free;
                }
                smallvec![node]
            }
            Some(op @ (Op::Fneg | Op::Fabs | Op::Copysign)) => {
                let pattern = self.float_as_int(a);
                let other = operands.get(1).map(|it| self.float_as_int(it).high());
                let changed = self.change_sign(op, pattern, other);
                self.int_as_float(&changed)
            }
            Some(Op::Fmuladd) => {
                let product = self.float_binary(Binary::Fmul, a, operands[1]);
                self.float_binary(Binary::Fadd, &product, operands[2])
            }
            _ => self.call_math(name, operands, None, float_type(bits)),
        }
    }

    /// Whether a rule for the function `op` may call the library in a way that does not serve: not as
    /// far as the large code model asks, or with floats where the convention does not want them.
    fn calls_amiss(&self, op: Op, ty: Ty) -> bool {
        let is_far = self.module.flags.code_model == CodeModel::Large;
        matches!(op, Op::Frem | Op::Sqrt | Op::Fma | Op::Minnum | Op::Maxnum)
            && self.custom.is_none()
            && self.operators.may_call(op, ty)
            && (is_far || self.abi.place_arguments().place_in_home(ty).is_none())
    }

    /// `fneg`, `fabs` or `copysign` on the bits of a float. For `copysign`, `other` is the highest part of
    /// the bits that give the sign.
    fn change_sign(&mut self, op: Op, mut pattern: Int, other: Option<Id>) -> Int {
        let (high, position) = (pattern.high(), self.high_bits(&pattern) - 1);
        let mut high = match op {
            Op::Fneg => self.op_by(Op::Xor, high, 1 << position),
            _ => self.op_by(Op::And, high, mask(position)),
        };
        if let Some(other) = other {
            let sign = self.op_by(Op::And, other, 1 << position);
            high = self.op(Op::Or, high, sign);
        }
        *pattern.high_mut() = high;
        pattern
    }

    /// Makes an integer of every float that the CPU does not hold, once nothing but copies, loads and
    /// stores is left of those.
    pub fn hold_floats_as_integers(&mut self) {
        let held = |ty: Ty| match ty.is_float() && !self.abi.holds(ty) {
            true => Ty::holding(ty.bits()),
            false => ty,
        };
        for node in &mut self.graph.nodes {
            (node.ty, node.from) = (held(node.ty), held(node.from));
            if node.op == Op::Bitcast && node.ty == node.from {
                node.op = Op::Copy;
            }
        }
        for ty in &mut self.graph.variables {
            *ty = held(*ty);
        }
    }

    /// Calls the variant of a C function that takes the type of `floats`. It may take a `last`
    /// argument of another type.
    pub fn call_math(
        &mut self,
        name: &str,
        floats: &[&[Id]],
        last: Option<Argument>,
        result: TypeId,
    ) -> Parts {
        let suffix = match self.float_bits(floats[0]) {
            32 => "f",
            64 => "",
            _ => self.abi.row.quad_suffix.text(self.abi.tables.text),
        };
        let arguments = floats.iter().map(|it| self.float_argument(it)).chain(last);
        let arguments: SmallVec<[_; 3]> = arguments.collect();
        self.call_library(&format!("{name}{suffix}"), &arguments, result)
    }

    pub fn float_compare(&mut self, compare: Compare, a: &[Id], b: &[Id]) -> Id {
        let bits = self.float_bits(a);
        if self.is_native(bits) {
            return self.test(compare, a[0], b[0]);
        }
        // Each helper's result stands to zero as the operands stand to each other, and fails its
        // own comparison if they are unordered.
        let (helper, result) = match compare.0 & 15 {
            0 => return self.number(Ty::I1, 0),
            1 => ("eq", Compare::EQ),
            2 => ("gt", Compare::SGT),
            3 => ("ge", Compare::SGE),
            4 => ("lt", Compare::SLT),
            5 => ("le", Compare::SLE),
            6 => {
                let [less, greater] = [Compare::LESS, Compare::GREATER]
                    .map(|outcome| self.float_compare(Compare::float(outcome), a, b));
                return self.op(Op::Or, less, greater);
            }
            7 => ("unord", Compare::EQ),
            _ => {
                let inverse = self.float_compare(compare.inverse(), a, b);
                return self.not(inverse);
            }
        };
        let helper = format!("__{helper}{}2", float_mode(bits));
        let order = self.call_library(
            &helper,
            &[a, b].map(|it| self.float_argument(it)),
            TypeId::I32,
        )[0];
        self.test_by(result, order, 0)
    }

    pub fn float_resize(&mut self, a: &[Id], bits: u32) -> Parts {
        let from = self.float_bits(a);
        let (op, verb) = match bits > from {
            true => (Op::Fpext, "extend"),
            false => (Op::Fptrunc, "trunc"),
        };
        if from == bits {
            return a.into();
        } else if self.is_native(from) && self.is_native(bits) {
            return smallvec![self.convert(op, float_holding(bits), a[0])];
        }
        let helper = format!("__{verb}{}{}2", float_mode(from), float_mode(bits));
        self.call_library(&helper, &[self.float_argument(a)], float_type(bits))
    }

    /// The bits of a float.
    pub fn float_as_int(&mut self, a: &[Id]) -> Int {
        let bits = self.float_bits(a);
        match *a {
            [whole] if self.is_wide(bits) => {
                Int::of(bits, self.through_memory(&[whole], self.limb))
            }
            [whole] => Int::new(bits, self.convert(Op::Bitcast, Ty::holding(bits), whole)),
            _ => Int::of(bits, a.iter().copied()),
        }
    }

    /// The float with the bits `a`.
    pub fn int_as_float(&mut self, a: &Int) -> Parts {
        let ty = self.float_part(a.bits);
        if !ty.is_float() {
            return a.parts.clone();
        }
        let known = match a.parts[..] {
            [low, high] => self
                .known(low)
                .zip(self.known(high))
                .map(|it| it.1 << 32 | it.0 & mask(32)),
            _ => self.known(a.low()),
        };
        match known {
            Some(bits) => smallvec![self.float_constant(ty, bits)],
            None if self.is_wide(a.bits) => self.through_memory(&a.parts, ty),
            None => smallvec![self.convert(Op::Bitcast, ty, a.low())],
        }
    }

    /// `llvm.is.fpclass` on the bits `pattern` of a float, of which `fraction` are its fraction.
    /// Each class is a range of the bits below the sign.
    pub fn float_class(&mut self, pattern: Int, fraction: u32, classes: i64) -> Id {
        let bits = pattern.bits;
        let negative = self.compare_by(Compare::SLT, &pattern, 0);
        let size = self.resize(&pattern, bits - 1, false);
        let infinity = (u128::MAX >> (129 - bits)) >> fraction << fraction;
        let quiet = infinity | 1 << (fraction - 1);
        let ranges = [
            (infinity + 1, quiet - 1, 0, 0),
            (quiet, u128::MAX >> (129 - bits), 1, 1),
            (infinity, infinity, 2, 9),
            (1 << fraction, infinity - 1, 3, 8),
            (1, (1 << fraction) - 1, 4, 7),
            (0, 0, 5, 6),
        ];
        let mut member = self.number(Ty::I1, 0);
        for (low, high, minus, plus) in ranges {
            let sign = match (classes >> minus & 1, classes >> plus & 1) {
                (0, 0) => continue,
                (1, 0) => negative,
                (0, _) => self.not(negative),
                _ => self.number(Ty::I1, 1),
            };
            let [low, span] = [low, high - low]
                .map(|it| self.int_of_words(bits - 1, &[it as u64, (it >> 64) as u64]));
            let distance = self.binary(Binary::Sub, &size, &low);
            let within = self.compare(Compare::ULE, &distance, &span);
            let within = self.op(Op::And, within, sign);
            member = self.op(Op::Or, member, within);
        }
        member
    }
}
