//! The calling convention of a description, and where it puts each argument.

use crate::graph::Ty;
use crate::machine::Physical;

/// The registers that carry values one way across a call.
#[derive(Clone, Debug, Default)]
pub struct Carriers {
    pub words: Vec<Physical>,
    /// For each even word, the pair that starts there, if 64 bits take a pair.
    pub pairs: Vec<Physical>,
    pub floats: Vec<Physical>,
}

/// A description's `convention`, `frame` and `tuning` records.
#[derive(Clone, Debug)]
pub struct Convention {
    pub word: Ty,
    /// Every function is a kernel.
    pub kernel: bool,
    pub arguments: Carriers,
    pub results: Carriers,
    pub by_value_on_stack: bool,
    pub va_list_words: u32,
    pub clear_cache: String,
    pub stack_pointer: Physical,
    pub frame_pointer: Physical,
    pub link: Physical,
    pub tail_register: Physical,
    pub stack_align: u32,
    /// Bytes that `enter` pushes; 0 if there is no such operator.
    pub linked_bytes: i64,
    /// The largest frame that is made in one step.
    pub first_step: i64,
    /// Offsets below this fold into a load or store.
    pub near: u64,
    pub constant_bits: u32,
    pub branch_for_select: bool,
    pub branch_for_logic: bool,
    pub constants_before_branches: bool,
}

impl Convention {
    /// The type of the stack pointer. A kernel's is an address within local memory.
    pub fn stack_word(&self) -> Ty {
        if self.kernel { Ty::I32 } else { self.word }
    }
}

/// Where one part of an argument or result goes, and the type that it has there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Register(Physical, Ty),
    Stack(i64, Ty),
}

/// Hands out registers and stack slots in order.
pub struct Placer<'a> {
    convention: &'a Convention,
    carriers: &'a Carriers,
    words: usize,
    floats: usize,
    /// Bytes of the stack used so far.
    pub stack: i64,
}

impl<'a> Placer<'a> {
    pub fn for_arguments(convention: &'a Convention) -> Self {
        Self {
            convention,
            carriers: &convention.arguments,
            words: 0,
            floats: 0,
            stack: 0,
        }
    }

    pub fn for_results(convention: &'a Convention) -> Self {
        Self {
            carriers: &convention.results,
            ..Self::for_arguments(convention)
        }
    }

    /// Places a part; `paired` if it is the first of a scalar's two.
    pub fn place(&mut self, ty: Ty, paired: bool, variadic: bool) -> Location {
        let word = self.convention.word;
        if let (Some(&register), true) = (
            self.carriers.floats.get(self.floats),
            ty.is_float() && !variadic,
        ) {
            self.floats += 1;
            return Location::Register(register, ty);
        }
        let double = ty.bits() > word.bits();
        if double || paired && variadic {
            self.words = self.words.next_multiple_of(2);
        }
        let (held, register) = match double {
            true => (Ty::I64, self.carriers.pairs.get(self.words / 2)),
            false => (word, self.carriers.words.get(self.words)),
        };
        self.words += 1 + usize::from(double);
        match register {
            Some(&register) => Location::Register(register, held),
            None => {
                let bytes = held.bits() / 8;
                let offset = self.place_bytes(bytes.into(), bytes << u32::from(paired));
                Location::Stack(offset, if ty.is_float() { ty } else { held })
            }
        }
    }

    /// The offset of room on the stack.
    pub fn place_bytes(&mut self, size: u64, align: u32) -> i64 {
        let word = self.convention.word.bits() / 8;
        let align = align.min(self.convention.stack_align).max(word);
        let offset = (self.stack as u64).next_multiple_of(align.into());
        self.stack = (offset + size.next_multiple_of(word.into())).min(1 << 60) as i64;
        offset as i64
    }

    /// The word registers that are left.
    pub fn rest(&self) -> &'a [Physical] {
        self.carriers.words.get(self.words..).unwrap_or_default()
    }
}
