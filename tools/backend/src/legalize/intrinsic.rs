//! The code for LLVM's intrinsic functions.

use super::float::{float_mode, fraction_bits};
use super::{Lowerer, Parts, classify::Intrinsic, integer::Int, memory::Pointer};
use crate::error::{Fault, Result};
use crate::ir::{self, Binary, Compare, TypeId};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

/// How far up the chain of frames a function may look.
const MAX_FRAMES: i64 = 0xffff;

impl Lowerer<'_, '_> {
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
        let mut values = values.collect::<Result<smallvec::SmallVec<[Int; 4]>>>()?;
        let ty = arguments
            .first()
            .map_or(TypeId::VOID, |&value| self.function.ty(value));
        let passings = &self.function.passings[call.passings as usize..];
        let on_bits = matches!(
            intrinsic,
            Same | Class | Math(Some(Op::Fabs | Op::Copysign), _)
        );
        if on_bits || ty.half_fraction().is_none() || !signature.contains('f') {
            return self.expand(intrinsic, (ty, inst.ty), &values, passings);
        }
        // Only `f64` holds enough of a product and a sum.
        let bits = if matches!(intrinsic, Math(Some(Op::Fma), _)) {
            64
        } else {
            32
        };
        for (value, _) in values
            .iter_mut()
            .zip(arguments)
            .filter(|it| self.function.ty(*it.1) == ty)
            .collect::<Vec<_>>()
        {
            let single = self.promote(ty, value.parts.clone());
            *value = Int {
                bits,
                parts: self.float_resize(&single, bits),
            };
        }
        let wider = if bits == 64 { TypeId::F64 } else { TypeId::F32 };
        let mut parts = self.expand(intrinsic, (wider, inst.ty), &values, passings)?;
        for part in &mut parts {
            if self.ty(*part).is_float() {
                *part = self.demote(ty, smallvec![*part])[0];
            }
        }
        Ok(parts)
    }

    /// The code of an intrinsic; `first` and `result` are the types of its first argument and result.
    fn expand(
        &mut self,
        intrinsic: Intrinsic,
        (first, result): (TypeId, TypeId),
        values: &[Int],
        passings: &[ir::Passing],
    ) -> Result<Parts> {
        use Intrinsic::*;
        let floats: smallvec::SmallVec<[&[Id]; 3]> =
            values.iter().map(|value| &value.parts[..]).collect();
        let bits = self.module.types.bits(result);
        let none = Parts::new();
        Ok(match intrinsic {
            Nothing => none,
            Same => values[0].parts.clone(),
            Number(number) => self.int(bits, number).parts,
            ObjectSize => {
                self.int(bits, self.known(values[1].low()).unwrap_or(0) - 1)
                    .parts
            }
            Trap | DebugTrap => {
                let debugs = intrinsic == DebugTrap && self.operators.has(Op::DebugTrap, Ty::Void);
                self.node(if debugs { Op::DebugTrap } else { Op::Trap }, Ty::Void, &[]);
                none
            }
            Copy(_) | CopyInline | Fill | FillInline => {
                self.bulk(intrinsic, values, passings);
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
                    let name = format!("{name}{}2", float_mode(values[0].bits));
                    self.call_library(&name, &[floats[0], &count], &types)
                }
            }
            Frexp | Modf => {
                let second = self
                    .module
                    .types
                    .member(result, 1)
                    .map_or(TypeId::I32, |member| member.0);
                let (name, stored) = if intrinsic == Frexp {
                    ("frexp", TypeId::I32)
                } else {
                    ("modf", first)
                };
                let cell = self.reserve(16, self.abi.stack_align)?;
                let mut parts = self.float_function(None, name, &[floats[0], &[cell]]);
                let access = ir::Access::plain(8);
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
                let pattern = Int {
                    bits: values[0].bits,
                    ..self.float_as_int(floats[0])
                };
                let fraction = first
                    .half_fraction()
                    .unwrap_or_else(|| fraction_bits(pattern.bits));
                smallvec![self.float_class(
                    pattern,
                    fraction,
                    self.known(values[1].low()).unwrap_or(0)
                )]
            }
            FloatExtreme(outcome) => self.float_extreme(outcome, floats[0], floats[1]),
            Canonical => {
                let one = self.power_of_two(values[0].bits, 0);
                self.float_binary(Binary::Fmul, floats[0], &one)
            }
            ToHalf => {
                let half = self.demote(TypeId::F16, values[0].parts.clone());
                self.resize(&Int::new(16, half[0]), bits, false).parts
            }
            FromHalf => {
                let half = self.resize(&values[0], 16, false);
                let single = self.promote(TypeId::F16, half.parts);
                if bits == 16 {
                    self.demote(result, single)
                } else {
                    self.float_resize(&single, bits)
                }
            }
            Clamp(signed) => self.float_to_int_saturating(floats[0], signed, bits)?.parts,
            Declared(op) => {
                let value = self.node(
                    op,
                    if op == Op::RoundingMode {
                        Ty::I32
                    } else {
                        self.word
                    },
                    &[],
                );
                self.resize(&self.whole(value), bits, true).parts
            }
            ClearCache => {
                let flags = [self.number(self.word, 0)];
                self.call_library(&self.abi.clear_cache, &[floats[0], floats[1], &flags], &[])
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
            ReturnAddress if self.known(values[0].low()) == Some(0) => {
                self.link.into_iter().collect()
            }
            FrameAddress | ReturnAddress => {
                smallvec![self.walk_frames(intrinsic, values[0].low())?]
            }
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

    /// The frame address or the return address of the function `depth` calls up.
    fn walk_frames(&mut self, intrinsic: Intrinsic, depth: Id) -> Result<Id> {
        let Some(depth @ 0..=MAX_FRAMES) = self.known(depth) else {
            let message = format!("the number of frames is a constant from 0 to {MAX_FRAMES}");
            return Err(Fault::new(self.at as usize, message));
        };
        (self.graph.needs.frame_pointer, self.graph.needs.chain) = (true, true);
        // The link and the caller's frame pointer are the first two words that a frame saves.
        let (word, top) = (self.word_bytes(), self.abi.linked_bytes);
        let saved =
            |frame, index: i64| Pointer::new(frame, word).plus(top - index * i64::from(word));
        let mut frame = self.register(self.abi.frame_pointer);
        for _ in 0..depth {
            frame = self.load_word(saved(frame, 2));
        }
        Ok(match intrinsic {
            Intrinsic::ReturnAddress => self.load_word(saved(frame, 1)),
            _ => frame,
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
            (Binary::Shl, _) => {
                let back =
                    self.binary(if signed { Binary::Ashr } else { Binary::Lshr }, &result, b);
                self.compare(Compare::NE, &back, a)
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
