//! The intrinsics that compute on floats, most of them by calling the C library.

use crate::error::Result;
use crate::ir::{self, Binary, TypeId};
use crate::legalize::float::{float_mode, float_type, fraction_bits};
use crate::legalize::{Intrinsic, Lowerer, Parts, integer::Int};
use crate::mir::graph::{Id, Ty};
use smallvec::smallvec;

impl Lowerer<'_, '_> {
    /// The code of an intrinsic; `first` and `result` are the types of its first argument and result.
    pub(super) fn float_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        (first, result): (TypeId, TypeId),
        values: &[Int],
    ) -> Result<Parts> {
        use Intrinsic::*;
        let floats: smallvec::SmallVec<[&[Id]; 3]> =
            values.iter().map(|value| &value.parts[..]).collect();
        let types = &self.module.types;
        let bits = types.bits(result);
        Ok(match intrinsic {
            Math(op, name) => self.float_function(op, name, &floats),
            Round(name) => {
                let result = self.call_math(name, &floats, None, TypeId::I64);
                self.resize(&Int::of(64, result), bits, true).parts
            }
            Scale(name) => {
                let count = [self.resize_to(&values[1], Ty::I32, true)];
                let (count, ty) = ((TypeId::I32, &count[..]), float_type(values[0].bits));
                if name == "ldexp" {
                    self.call_math(name, &floats[..1], Some(count), ty)
                } else {
                    let name = format!("{name}{}2", float_mode(values[0].bits));
                    self.call_library(&name, &[(ty, floats[0]), count], ty)
                }
            }
            Frexp | Modf => {
                let (name, stored) = match intrinsic {
                    Frexp => ("frexp", TypeId::I32),
                    _ => ("modf", first),
                };
                let cell = self.reserve(16, self.abi.stack_align)?;
                let mut parts = self.call_math(name, &floats, Some((TypeId::PTR, &[cell])), first);
                let mut second = self.load(stored, cell, ir::Access::plain(8), false);
                if let (Frexp, Some((exponent, _))) = (intrinsic, types.member(result, 1)) {
                    let loaded = Int::new(32, second[0]);
                    second = self.resize(&loaded, types.bits(exponent), true).parts;
                }
                parts.extend(second);
                parts
            }
            Sincos => {
                let call = |name| self.float_function(None, name, &floats);
                ["sin", "cos"].into_iter().flat_map(call).collect()
            }
            Class => {
                let pattern = Int::of(values[0].bits, self.float_as_int(floats[0]).parts);
                let fraction = first.half_fraction();
                let fraction = fraction.unwrap_or_else(|| fraction_bits(pattern.bits));
                let classes = self.known(values[1].low()).unwrap_or(0);
                smallvec![self.float_class(pattern, fraction, classes)]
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
                match bits {
                    16 => self.demote(result, single),
                    _ => self.float_resize(&single, bits),
                }
            }
            Clamp(signed) => self.float_to_int_saturating(floats[0], signed, bits)?.parts,
            _ => unreachable!("`expand` passes only the intrinsics above"),
        })
    }
}
