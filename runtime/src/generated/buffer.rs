//! The link between compiled encoders and the code buffer that they write to.

use crate::cpu::Cpu;
use crate::id::FormId;
use crate::inst::{Inst, Value};
use crate::target::Target;
use crate::word::Word;

/// A number, or a code buffer's label, as the operand of a method of a derive's `Emit`.
pub trait Immediate: Copy {
    /// The operand's value.
    #[doc(hidden)]
    fn value(self) -> Value;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Immediate for $number {
            #[inline(always)]
            fn value(self) -> Value {
                Value::Number(self.into())
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, u8, u16, u32);

/// A code buffer for the target `T`. It has the methods of the derive's `Emit`.
pub trait Buffer<T: Target> {
    /// Why an instruction was refused.
    type Error;

    /// The CPU that the code is for.
    #[doc(hidden)]
    fn cpu(&self) -> &Cpu;

    /// Appends what a compiled encoder gave. False asks for [`Self::put_values`] in its place.
    #[doc(hidden)]
    fn put_word(&mut self, word: Word) -> bool;

    /// Appends `form` with `values` for the operands that have a bit in `given`.
    #[doc(hidden)]
    fn put_values(&mut self, form: FormId, given: u32, values: &[Value])
    -> Result<(), Self::Error>;

    /// Like [`Self::put_values`], but first tries `encode`, which takes numbers alone.
    #[doc(hidden)]
    #[inline(always)]
    fn put_encoded<const N: usize>(
        &mut self,
        form: u16,
        given: u32,
        values: [Value; N],
        encode: impl FnOnce(&Cpu, [i64; N]) -> Option<Word>,
    ) -> Result<(), Self::Error> {
        let (mut numbers, mut are_known) = ([0; N], true);
        for (number, value) in numbers.iter_mut().zip(values) {
            match value {
                Value::Number(known) => *number = known,
                Value::Symbol(_) => are_known = false,
            }
        }
        if are_known
            && let Some(word) = encode(self.cpu(), numbers)
            && self.put_word(word)
        {
            return Ok(());
        }
        // With a copy here, the values need no place in memory on the way above.
        self.put_values(FormId(form), given, &values.map(|it| it))
    }
}

/// The `fixed` bits of a form with those of its `fields`, if each of them fits.
#[inline(always)]
pub fn join<const N: usize>(fixed: u128, fields: [Option<u128>; N]) -> Option<u128> {
    let (mut bits, mut index) = (fixed, 0);
    while index < N {
        bits |= fields[index]?;
        index += 1;
    }
    Some(bits)
}

/// What `encode` gives for the operands of `inst`, if it takes that many.
#[inline(always)]
pub fn run_encoder<const N: usize>(
    cpu: &Cpu,
    inst: &Inst,
    encode: impl FnOnce(&Cpu, [i64; N]) -> Option<Word>,
) -> Option<Word> {
    encode(cpu, inst.values().try_into().ok()?)
}
