//! The intrinsics that compute on floats, most of them by calling the C library.

use crate::error::Result;
use crate::ir::{self, Binary, TypeId};
use crate::legalize::float::{float_mode, fraction_bits};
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
        let bits = self.module.types.bits(result);
        Ok(match intrinsic {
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
            _ => unreachable!("`expand` passes only the intrinsics above"),
        })
    }
}
