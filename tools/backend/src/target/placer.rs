//! Where a calling convention puts each argument, and each part of a result.

use super::convention::{Convention, PassingRegisters, float_holding};
use crate::mir::code::Physical;
use crate::mir::graph::Ty;
use smallvec::{SmallVec, smallvec};

/// Where an argument, a result or a piece of one goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    /// A register, with the type that the value has there.
    Register(Physical, Ty),
    /// A slot at this offset among the arguments on the stack, with the type that the value has there.
    Stack(i64, Ty),
    /// An offset among the arguments on the stack, where the value takes only its own bytes.
    Packed(i64),
}

pub type Locations = SmallVec<[Location; 2]>;

/// An integer, a pointer or a float, as the parts that stand for it.
#[derive(Clone, Copy, PartialEq)]
pub struct Scalar {
    /// The type of each part.
    pub ty: Ty,
    pub parts: usize,
    /// The width of a float; 0 for any other scalar.
    pub float_bits: u32,
}

impl Scalar {
    /// A scalar that is one node of the type `ty`.
    pub fn whole(ty: Ty) -> Self {
        Self {
            ty,
            parts: 1,
            float_bits: if ty.is_float() { ty.bits() } else { 0 },
        }
    }
}

/// Where a convention with `whole_arrays` puts an array.
pub enum ArrayLocation {
    /// A register for each float, or for each part of the other members.
    Registers(Locations),
    /// On the stack, as it lies in memory. [`Placer::place_bytes`] gives the offset.
    Stack,
    /// Each member is placed as an argument of its own.
    Scattered,
}

/// How far a list of registers has been handed out.
#[derive(Default)]
struct Cursor {
    next: usize,
    /// The positions that were passed over for an even start, if they may still be filled.
    holes: Vec<usize>,
}

/// A request for consecutive registers of a list.
struct Run {
    count: usize,
    /// Whether the first has to be at an even position.
    even: bool,
    /// Whether the list has to have all of them, or else give none.
    whole: bool,
}

impl Cursor {
    /// The position of the first register of `run` in a list of `length`. What falls at or past the
    /// list's end goes on the stack.
    #[inline]
    fn take(&mut self, run: Run, length: usize, back_fill: bool) -> usize {
        if back_fill && run.count == 1 && !self.holes.is_empty() {
            return self.holes.remove(0);
        }
        let first = self.next + (self.next & usize::from(run.even));
        if first + if run.whole { run.count } else { 1 } > length {
            self.next = if back_fill { self.next } else { length };
            return length;
        } else if back_fill && first > self.next {
            self.holes.push(self.next);
        }
        self.next = first + run.count;
        first
    }
}

/// Hands out registers and stack slots in order.
pub struct Placer<'a> {
    convention: &'a Convention<'a>,
    registers: &'a PassingRegisters,
    /// Whether a named scalar of several words starts at an even register.
    even_pairs: bool,
    words: Cursor,
    floats: Cursor,
    /// Whether the arguments from here on are variadic.
    variadic: bool,
    /// Bytes of the stack used so far.
    pub stack: i64,
}

impl<'a> Placer<'a> {
    /// A placer that hands out `registers`, which are the arguments or the results of `convention`.
    pub(super) fn new(
        convention: &'a Convention,
        registers: &'a PassingRegisters,
        even_pairs: bool,
    ) -> Self {
        Self {
            convention,
            registers,
            even_pairs,
            words: Cursor::default(),
            floats: Cursor::default(),
            variadic: false,
            stack: 0,
        }
    }

    /// Makes the arguments from here on variadic. `va_arg` takes those in order, so none fills a hole.
    pub fn start_variadic(&mut self) {
        self.variadic = true;
        if self.convention.row.variadic_on_stack {
            self.words.next = self.registers.words.len();
        }
    }

    fn back_fills(&self) -> bool {
        self.convention.row.back_fill && !self.variadic
    }

    /// The type that `scalar` has in a float register, if it goes in one while any is left.
    #[inline]
    pub fn float_type(&self, scalar: Scalar) -> Option<Ty> {
        let row = self.convention.row;
        let is_float = (1..=row.float_bits).contains(&scalar.float_bits)
            && !self.registers.floats(Ty::F32).is_empty()
            && (!self.variadic || row.variadic_floats);
        is_float.then(|| float_holding(scalar.float_bits))
    }

    /// The next `count` float registers as they hold `ty`, or none if there are too few.
    fn take_floats(&mut self, ty: Ty, count: usize) -> Option<Locations> {
        let (floats, back_fill) = (self.registers.floats(ty), self.back_fills());
        let (even, whole) = (false, true);
        let first = (self.floats).take(Run { count, even, whole }, floats.len(), back_fill);
        let taken = floats.get(first..first + count)?.iter();
        Some(taken.map(|&it| Location::Register(it, ty)).collect())
    }

    /// [`Self::place`] for what nearly every argument is: an integer of the type `ty` that takes the
    /// next register. `None` if it does not, and then nothing is placed.
    #[inline]
    pub fn place_in_next_word(&mut self, ty: Ty) -> Option<Location> {
        let (word, registers) = (self.convention.word, self.registers);
        if ty.bits() > word.bits() || !self.words.holes.is_empty() {
            return None;
        }
        let location = match self.convention.row.narrow_words && ty.bits() <= 32 {
            true => Location::Register(*registers.narrow.get(self.words.next)?, Ty::I32),
            false => Location::Register(*registers.words.get(self.words.next)?, word),
        };
        self.words.next += 1;
        Some(location)
    }

    /// Places a scalar. There is a location for each of its parts, except that a float register takes
    /// all of a float, and that each half of a `double` has its own where no register holds an `i64`.
    pub fn place(&mut self, scalar: Scalar) -> Locations {
        let mut spare_words = true;
        if let Some(ty) = self.float_type(scalar) {
            match self.take_floats(ty, 1) {
                Some(register) => return register,
                None => spare_words = self.convention.row.spare_floats_in_words,
            }
        }
        let (convention, registers) = (self.convention, self.registers);
        let (row, word) = (convention.row, convention.word);
        let is_double = scalar.ty.bits() > word.bits();
        let is_split = is_double && convention.limb != Ty::I64;
        let count = if is_split { 2 } else { scalar.parts };
        let (held, list, step) = match is_double && !is_split {
            true => (Ty::I64, &registers.pairs, 2),
            false if row.narrow_words && scalar.ty.bits() <= 32 => (Ty::I32, &registers.narrow, 1),
            false => (word, &registers.words, 1),
        };
        let is_pair = count == 2 && (!self.variadic || row.even_variadic_pairs);
        let even = match count {
            1 => false,
            2 if self.variadic => is_pair,
            _ => self.even_pairs,
        };
        let run = Run {
            count: count * step,
            even: even || step == 2,
            whole: count == 1 || count == 2 && row.whole_pairs,
        };
        let (length, back_fill) = (registers.words.len(), self.back_fills());
        let first = match spare_words {
            true => self.words.take(run, length, back_fill),
            false => length,
        };
        let bytes = word.bits() / 8 * step as u32;
        let align = (bytes << u32::from(is_pair || even)).min(convention.stack_align);
        if first >= length && is_split {
            return smallvec![Location::Stack(self.place_bytes(8, align), scalar.ty)];
        }
        let stored = match scalar.float_bits {
            16 => Ty::F32,
            _ if scalar.ty.is_float() && !is_split => scalar.ty,
            _ => held,
        };
        let location = |part: usize| match list.get(first / step + part) {
            Some(&register) if first < length => Location::Register(register, held),
            _ => {
                let align = if part == 0 { align } else { bytes };
                Location::Stack(self.place_bytes(bytes.into(), align), stored)
            }
        };
        (0..count).map(location).collect()
    }

    /// Places an array that has `members` scalars, each like `scalar`.
    pub fn place_array(&mut self, scalar: Scalar, members: usize) -> ArrayLocation {
        let (word, words) = (self.convention.word, &self.registers.words);
        let registers = match self.float_type(scalar) {
            Some(ty) => self.take_floats(ty, members),
            None if scalar.ty.bits() == word.bits() => {
                let (count, even, whole) = (members * scalar.parts, false, true);
                let (run, back_fill) = (Run { count, even, whole }, self.back_fills());
                let first = self.words.take(run, words.len(), back_fill);
                let taken = words.get(first..first + count);
                taken.map(|it| it.iter().map(|&it| Location::Register(it, word)).collect())
            }
            None => return ArrayLocation::Scattered,
        };
        registers.map_or(ArrayLocation::Stack, ArrayLocation::Registers)
    }

    /// Places the pointer to a result in memory.
    pub fn place_result_pointer(&mut self) -> Location {
        match self.convention.result_pointer {
            Some(register) => Location::Register(register, self.convention.word),
            None => self.place(Scalar::whole(self.convention.word))[0],
        }
    }

    /// The register of a value of the type `ty`, if it goes whole in one that holds that type.
    pub fn place_in_home(&mut self, ty: Ty) -> Option<Physical> {
        match self.place(Scalar::whole(ty))[..] {
            [Location::Register(it, held)] if self.convention.share_home(ty, held) => Some(it),
            _ => None,
        }
    }

    /// The offset of a `byval` argument on the stack.
    pub fn place_by_value(&mut self, size: u64, align: u32) -> i64 {
        let row = self.convention.row;
        self.place_bytes(
            size.max(row.least_by_value.into()),
            align.max(row.by_value_align),
        )
    }

    /// The offset of the next `size` bytes of the stack.
    pub fn place_bytes(&mut self, size: u64, align: u32) -> i64 {
        let offset = (self.stack as u64).next_multiple_of(align.into());
        self.stack = (offset + size).min(1 << 60) as i64;
        offset as i64
    }

    /// The word registers and the float registers in which variadic arguments may come.
    pub fn rest(&mut self) -> [&'a [Physical]; 2] {
        self.start_variadic();
        let floats = match self.convention.row.variadic_floats {
            true => self.registers.floats(self.convention.widest_float()),
            false => &[],
        };
        let lists = [
            (&self.registers.words[..], &self.words),
            (floats, &self.floats),
        ];
        lists.map(|(list, cursor)| list.get(cursor.next..).unwrap_or_default())
    }
}
