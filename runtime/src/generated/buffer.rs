//! The link between compiled encoders and the code buffer that they write to.

use crate::cpu::Cpu;
use crate::id::FormId;
use crate::inst::Value;
use crate::target::Target;
use crate::word::Word;

/// A form's compiled encoder, which takes the operands that have no default.
pub type Encoder<const N: usize> = fn(&Cpu, [i64; N]) -> Option<Word>;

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

    /// Like [`Self::put_word`], for a branch: its form, the index of its target, and the handle of
    /// the symbol there. `values` has all the form's operands.
    #[doc(hidden)]
    fn put_branch<const N: usize>(
        &mut self,
        branch: (FormId, usize, u32),
        values: [i64; N],
        encode: Encoder<N>,
    ) -> bool;

    /// Appends `form` with `values` for the operands that have a bit in `given`.
    #[doc(hidden)]
    fn put_values(&mut self, form: FormId, given: u32, values: &[Value])
    -> Result<(), Self::Error>;

    /// Like [`Self::put_values`], but first tries `encode`. If the form is one instruction that
    /// takes a distance, `target` is the index of that operand.
    #[doc(hidden)]
    #[inline(always)]
    fn put_encoded<const N: usize>(
        &mut self,
        (form, given, target): (u16, u32, Option<usize>),
        values: [Value; N],
        encode: Encoder<N>,
    ) -> Result<(), Self::Error> {
        let (mut numbers, mut symbolic) = ([0; N], 0u32);
        for (index, value) in values.into_iter().enumerate() {
            (numbers[index], symbolic) = match value {
                Value::Number(number) => (number, symbolic),
                Value::Symbol(handle) => (handle.into(), symbolic | 1 << index),
            };
        }
        let is_written = match target {
            _ if symbolic == 0 => encode(self.cpu(), numbers).is_some_and(|it| self.put_word(it)),
            Some(target) if symbolic == 1 << target => self.put_branch(
                (FormId(form), target, numbers[target] as u32),
                numbers,
                encode,
            ),
            _ => false,
        };
        if is_written {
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

/// What `encode` gives for `values`, if it takes that many.
#[inline(always)]
pub fn run_encoder<const N: usize>(cpu: &Cpu, values: &[i64], encode: Encoder<N>) -> Option<Word> {
    encode(cpu, values.try_into().ok()?)
}
