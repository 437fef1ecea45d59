//! The code for LLVM's intrinsic functions.

mod float;
mod integer;

use super::{Lowerer, Parts, classify::Intrinsic, integer::Int, memory::Pointer};
use crate::error::Result;
use crate::ir::{self, TypeId};
use crate::mir::graph::{Id, Op, Ty};
use smallvec::smallvec;

/// How far up the chain of frames a function may look.
const MAX_FRAMES: i64 = 0xffff;

impl Lowerer<'_, '_> {
    /// Lowers the call `inst` of an intrinsic. One on 16-bit floats is computed in a wider type.
    pub fn intrinsic(
        &mut self,
        inst: &ir::Inst,
        call: ir::Call,
        (intrinsic, signature): (Intrinsic, &str),
    ) -> Result<Parts> {
        use Intrinsic::*;
        let (function, arguments) = (self.function, &self.function.operands_of(inst)[1..]);
        if !self.has_signature(inst, arguments, signature) {
            return Err(self.error("the intrinsic is called with the wrong types"));
        } else if intrinsic == Nothing {
            return Ok(Parts::new());
        }
        let values = arguments.iter().map(|&value| self.integer(value));
        let mut values = values.collect::<Result<smallvec::SmallVec<[Int; 4]>>>()?;
        let mut types = arguments.iter().map(|&value| function.ty(value));
        let ty = types.clone().next().unwrap_or(TypeId::VOID);
        let passings = &self.function.passings[call.passings as usize..];
        let on_bits = matches!(
            intrinsic,
            Same | Class | Math(Some(Op::Fabs | Op::Copysign), _)
        );
        if on_bits || ty.half_fraction().is_none() || !signature.contains('f') {
            return self.expand(intrinsic, (ty, inst.ty), &values, passings);
        }
        // Only `f64` holds enough of a product and a sum.
        let (bits, wider) = match intrinsic {
            Math(Some(Op::Fma), _) => (64, TypeId::F64),
            _ => (32, TypeId::F32),
        };
        for value in values.iter_mut().filter(|_| types.next() == Some(ty)) {
            let single = self.promote(ty, value.parts.clone());
            *value = Int::of(bits, self.float_resize(&single, bits));
        }
        let mut parts = self.expand(intrinsic, (wider, inst.ty), &values, passings)?;
        if wider == TypeId::F64 {
            return Ok(self.demote(ty, parts));
        }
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
        let bits = self.module.types.bits(result);
        let none = Parts::new();
        Ok(match intrinsic {
            Nothing => none,
            Same => values[0].parts.clone(),
            Number(number) => self.int(bits, number).parts,
            ObjectSize => {
                let least = self.known(values[1].low()).unwrap_or(0);
                self.int(bits, least - 1).parts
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
            Extreme(..) | Abs | Count(_) | Reverse(_) | Funnel(_) | Overflow(..) | Saturate(..)
            | Order(_) => self.integer_intrinsic(intrinsic, bits, values),
            Math(..) | Round(_) | Scale(_) | Frexp | Modf | Sincos | Class | FloatExtreme(_)
            | Canonical | ToHalf | FromHalf | Clamp(_) => {
                self.float_intrinsic(intrinsic, (first, result), values)?
            }
            // Floats in software always round to nearest, which is mode 1.
            Declared(Op::RoundingMode) if self.abi.is_soft() => self.int(bits, 1).parts,
            Declared(op) => {
                let is_mode = op == Op::RoundingMode;
                let value = self.node(op, if is_mode { Ty::I32 } else { self.word }, &[]);
                self.resize(&self.whole(value), bits, true).parts
            }
            ClearCache => {
                let (row, flags) = (self.abi.row, [self.number(self.word, 0)]);
                let arguments = [&values[0].parts[..], &values[1].parts, &flags];
                let arguments = arguments.map(|it| (TypeId::PTR, it));
                let arguments = &arguments[..2 + usize::from(row.clear_cache_flags)];
                self.call_library(
                    row.clear_cache.text(self.abi.tables.text),
                    arguments,
                    TypeId::VOID,
                )
            }
            VaStart => self.va_start(values[0].low()).map(|()| none)?,
            VaCopy => {
                let [to, from] =
                    [0, 1].map(|index| Pointer::new(values[index].low(), self.word_bytes()));
                let size = self.number(self.word, self.va_list_bytes().into());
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
            return Err(self.error(message));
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
}
