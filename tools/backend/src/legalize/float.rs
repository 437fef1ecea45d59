//! Floats. Registers hold 32 and 64 bits; `fp128` is two integer limbs and a library. On a CPU with
//! no float instructions, the library computes with all three.

use super::{Lowerer, Parts, build::mask, integer::Int};
use crate::error::Result;
use crate::ir::{Binary, CodeModel, Compare};
use crate::mir::graph::{Id, Motion, Op, Ty};
use smallvec::smallvec;

const TOO_WIDE: &str = "converting between fp128 and so wide an integer";
const QUAD: &[Ty] = &[Ty::I64; 2];

/// The types of the parts of a float of this width.
fn float_type(bits: u32) -> &'static [Ty] {
    match bits {
        32 => &[Ty::F32],
        64 => &[Ty::F64],
        _ => QUAD,
    }
}

/// How the names of libgcc's helpers spell a float of this width.
pub fn float_mode(bits: u32) -> &'static str {
    ["sf", "df", "tf"][bits.ilog2() as usize - 5]
}

/// How many bits the fraction of a float of this width has.
pub fn fraction_bits(bits: u32) -> u32 {
    [23, 52, 112][bits.ilog2() as usize - 5]
}

/// The width at which libgcc's helpers take an integer, and how their names spell it.
fn int_mode(bits: u32) -> (u32, &'static str) {
    if bits <= 64 { (64, "di") } else { (128, "ti") }
}

impl Lowerer<'_, '_> {
    pub fn float_bits(&self, a: &[Id]) -> u32 {
        self.ty(a[0]).bits() * a.len() as u32
    }

    pub fn float_constant(&mut self, ty: Ty, bits: i64) -> Id {
        let loaded = self.constant_in_memory(ty, bits);
        loaded.unwrap_or_else(|| self.number(ty, bits))
    }

    /// Whether the selector computes with floats of this width. Otherwise the library does.
    pub fn is_native(&self, bits: u32) -> bool {
        bits < 128 && !self.abi.soft_float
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
        self.call_library(&helper, &[a, b], float_type(bits))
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

    /// `llvm.fptosi.sat` or `llvm.fptoui.sat`.
    pub fn float_to_int_saturating(&mut self, a: &[Id], signed: bool, bits: u32) -> Result<Int> {
        let limit = self.power_of_two(self.float_bits(a), bits - u32::from(signed));
        let ones = self.int(bits, -1);
        let greatest = match signed && bits == 1 {
            true => self.int(1, 0),
            false => self.binary_by(Binary::Lshr, &ones, signed.into()),
        };
        let least = self.binary(Binary::Xor, &greatest, &ones);
        let floor = self.power_of_two(self.float_bits(a), if signed { bits - 1 } else { 0 });
        let floor = self.float_function(Some(Op::Fneg), "", &[&floor]);
        let mut result = self.float_to_int(a, signed, bits)?;
        for (outcomes, bound, value) in [
            (Compare::GREATER | Compare::EQUAL, &limit, greatest),
            (Compare::LESS | Compare::EQUAL, &floor, least),
            (Compare::UNORDERED, &limit, self.int(bits, 0)),
        ] {
            let holds = self.float_compare(Compare::float(outcomes), a, bound);
            result = self.choose_int(holds, &value, &result);
        }
        Ok(result)
    }

    /// An operator on floats of one type, or else the C function `name` for that type.
    pub fn float_function(&mut self, op: Option<Op>, name: &str, operands: &[&[Id]]) -> Parts {
        let (a, bits) = (operands[0], self.float_bits(operands[0]));
        // A rule's call of `fmod` would not reach as far as the large code model asks.
        let is_far = op == Some(Op::Frem) && self.module.flags.code_model == CodeModel::Large;
        match op {
            // A 16-bit float.
            Some(op @ (Op::Fneg | Op::Fabs | Op::Copysign)) if self.ty(a[0]) == Ty::I32 => {
                let other = operands.get(1).map(|it| it[0]);
                self.change_sign(op, Int::new(16, a[0]), other).parts
            }
            Some(op) if self.is_native(bits) && !is_far => {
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
            _ => self.call_math(name, operands, float_type(bits)),
        }
    }

    /// `fneg`, `fabs` or `copysign` on the bits of a float. For `copysign`, `other` is the highest part of
    /// the bits that give the sign.
    fn change_sign(&mut self, op: Op, mut pattern: Int, other: Option<Id>) -> Int {
        let (high, position) = (pattern.high(), pattern.high_bits() - 1);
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

    /// Makes an integer of every float, once nothing but copies, loads and stores is left of them.
    pub fn hold_floats_as_integers(&mut self) {
        let held = |ty: Ty| match ty.is_float() {
            true => Ty::holding(ty.bits()),
            false => ty,
        };
        for node in &mut self.graph.nodes {
            (node.ty, node.from) = (held(node.ty), held(node.from));
            if node.op == Op::Bitcast {
                node.op = Op::Copy;
            }
        }
        for ty in &mut self.graph.variables {
            *ty = held(*ty);
        }
    }

    /// Calls the variant of a C function that takes the first operand's type.
    pub fn call_math(&mut self, name: &str, operands: &[&[Id]], results: &[Ty]) -> Parts {
        let suffix = match self.float_bits(operands[0]) {
            32 => "f",
            64 => "",
            _ => self.abi.row.quad_suffix.text(self.abi.tables.text),
        };
        self.call_library(&format!("{name}{suffix}"), operands, results)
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
        let order = self.call_library(&helper, &[a, b], &[Ty::I32])[0];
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
        } else if self.is_native(from.max(bits)) {
            return smallvec![self.convert(op, float_type(bits)[0], a[0])];
        }
        let helper = format!("__{verb}{}{}2", float_mode(from), float_mode(bits));
        self.call_library(&helper, &[a], float_type(bits))
    }

    /// The bits of a float.
    pub fn float_as_int(&mut self, a: &[Id]) -> Int {
        let bits = self.float_bits(a);
        let cast = |&part| self.convert(Op::Bitcast, Ty::holding(bits), part);
        Int::of(bits, a.iter().map(cast))
    }

    /// The float with the bits `a`.
    pub fn int_as_float(&mut self, a: &Int) -> Parts {
        let cast = |&part| self.convert(Op::Bitcast, float_type(a.bits)[0], part);
        a.parts.iter().map(cast).collect()
    }

    /// `sitofp` or `uitofp`, to a float of 32, 64 or 128 `bits`.
    pub fn int_to_float(&mut self, a: &Int, signed: bool, bits: u32) -> Result<Parts> {
        let ty = float_type(bits);
        if a.bits <= 64 && self.is_native(bits) {
            let a = self.resize_to(a, Ty::holding(a.bits.max(2)), signed);
            let as_signed = signed || self.zeros(a) > 0;
            let op = if as_signed { Op::Sitofp } else { Op::Uitofp };
            return Ok(smallvec![self.convert(op, ty[0], a)]);
        } else if self.has_helpers_for(a.bits) {
            let (width, mode) = int_mode(a.bits);
            let a = self.resize(a, width, signed);
            let sign = if signed { "" } else { "un" };
            let helper = format!("__float{sign}{mode}{}", float_mode(bits));
            return Ok(self.call_library(&helper, &[&a.parts], ty));
        } else if bits == 128 {
            return Err(self.unsupported(TOO_WIDE));
        }
        // Convert the top 64 bits, with a last bit that stands for all below them, and scale.
        let size = self.magnitude_if(a, signed);
        let zeros = self.count_bits(Op::Ctlz, &size).low();
        let room = self.number(Ty::I64, i64::from(a.bits) - 64);
        let dropped = self.op(Op::Sub, room, zeros);
        let dropped = self.op_by(Op::Smax, dropped, 0);
        let amount = self.resize(&self.whole(dropped), a.bits, false);
        let top = self.binary(Binary::Lshr, &size, &amount);
        let kept = self.binary(Binary::Shl, &top, &amount);
        let inexact = self.compare(Compare::NE, &kept, &size);
        let sticky = self.convert(Op::Zext, Ty::I64, inexact);
        let top = self.op(Op::Or, top.low(), sticky);
        let top = self.int_to_float(&Int::new(64, top), false, bits)?;
        let (bias, fraction) = if bits == 32 { (127, 23) } else { (1023, 52) };
        let exponent = self.op_by(Op::Umin, dropped, bias);
        let exponent = self.op_by(Op::Add, exponent, bias);
        let mut scale = self.op_by(Op::Shl, exponent, fraction);
        if signed {
            let negative = self.compare_by(Compare::SLT, a, 0);
            let negative = self.convert(Op::Zext, Ty::I64, negative);
            let sign = self.op_by(Op::Shl, negative, i64::from(bits) - 1);
            scale = self.op(Op::Or, scale, sign);
        }
        let scale = self.resize(&self.whole(scale), bits, false);
        let scale = self.int_as_float(&scale);
        Ok(self.float_binary(Binary::Fmul, &top, &scale))
    }

    /// `fptosi` or `fptoui`, to an integer of `bits` bits.
    pub fn float_to_int(&mut self, a: &[Id], signed: bool, bits: u32) -> Result<Int> {
        let from = self.float_bits(a);
        let whole = if bits <= 64 && self.is_native(from) {
            let ty = Ty::holding(bits.max(2));
            let as_signed = signed || bits < ty.bits();
            let op = if as_signed { Op::Fptosi } else { Op::Fptoui };
            Int::new(ty.bits(), self.convert(op, ty, a[0]))
        } else if self.has_helpers_for(bits) {
            let (width, mode) = int_mode(bits);
            let sign = if signed { "" } else { "uns" };
            let helper = format!("__fix{sign}{}{mode}", float_mode(from));
            let parts = self.call_library(&helper, &[a], &QUAD[..width as usize / 64]);
            Int::of(width, parts)
        } else if from == 128 {
            return Err(self.unsupported(TOO_WIDE));
        } else {
            let double = self.float_resize(a, 64)[0];
            let pattern = self.convert(Op::Bitcast, Ty::I64, double);
            let fraction = self.op_by(Op::And, pattern, (1 << 52) - 1);
            let fraction = self.op_by(Op::Or, fraction, 1 << 52);
            let exponent = self.op_by(Op::Lshr, pattern, 52);
            let exponent = self.op_by(Op::And, exponent, 0x7ff);
            let exponent = self.op_by(Op::Sub, exponent, 1075);
            let up = self.op_by(Op::Smax, exponent, 0);
            let down = self.op(Op::Sub, up, exponent);
            let down = self.op_by(Op::Umin, down, 63);
            let integer = self.op(Op::Lshr, fraction, down);
            let [integer, up, sign] =
                [integer, up, pattern].map(|x| self.resize(&Int::new(64, x), bits, true));
            let size = self.binary(Binary::Shl, &integer, &up);
            self.with_sign_of(&size, &sign)
        };
        Ok(self.resize(&whole, bits, false))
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
            let [low, span] = [low, high - low].map(|bound| {
                let limbs = (0..size.parts.len()).map(|limb| (bound >> (64 * limb)) as i64);
                let limbs = limbs.map(|limb| self.number(Ty::holding(bits), limb));
                Int::of(bits - 1, limbs)
            });
            let distance = self.binary(Binary::Sub, &size, &low);
            let within = self.compare(Compare::ULE, &distance, &span);
            let within = self.op(Op::And, within, sign);
            member = self.op(Op::Or, member, within);
        }
        member
    }
}
