//! A cache of the bytes of instructions that name no symbol. The assembler checks, expands and
//! compresses an instruction only the first time, and most instructions of a program are repeats.

use crate::mir::code::{Kind, Operand};
use isagen_asm::{Assembler, Result};
use isagen_runtime::{FormId, Inst};

/// The logarithm of the number of entries. A new instruction replaces the one in its entry.
const BITS: u32 = 13;
/// The most bytes of an entry.
const BYTES: usize = 15;

/// A form and its operands, packed. No key is 0.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Key([u64; 2]);

impl Key {
    /// The key of an instruction whose operands are all known: up to three of 32 bits, or up to six
    /// of 16.
    #[inline]
    pub fn of(form: FormId, operands: &[Operand]) -> Option<Self> {
        let is_known = |it: &Operand| matches!(it.kind, Kind::Number | Kind::Physical);
        let (mut packed, bits) = (0u128, if operands.len() <= 3 { 32 } else { 16 });
        for operand in (operands.len() <= 6).then_some(operands)? {
            let biased = (operand.value as u64).wrapping_add(1 << (bits - 2));
            if biased >> bits != 0 || !is_known(operand) {
                return None;
            }
            packed = packed << bits | u128::from(biased);
        }
        Some(Self([
            (u64::from(form.0) + 1) << 32 | (packed >> 64) as u64,
            packed as u64,
        ]))
    }

    #[inline]
    fn index(self) -> usize {
        let mix = |word: u64| word.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mix(mix(self.0[0]).rotate_left(32) ^ self.0[1]) >> (64 - BITS)) as usize
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    key: Key,
    bytes: [u8; BYTES],
    len: u8,
}

/// The encodings for one CPU.
#[derive(Default)]
pub struct Encodings {
    /// Empty until an encoding is added.
    entries: Vec<Entry>,
    /// The bytes that have been found, and are yet to be given to the assembler.
    found: Vec<u8>,
    /// The pending instructions that were not found, each as its place in `found` and its key.
    missed: Vec<(usize, Option<Key>)>,
}

impl Encodings {
    /// Adds an instruction to the pending ones, and tells whether its bytes are known. If not,
    /// [`Self::flush`] has to be given the instruction.
    #[inline]
    pub fn add(&mut self, key: Option<Key>) -> bool {
        let entry = key.and_then(|key| self.entries.get(key.index()).filter(|it| it.key == key));
        let Some(entry) = entry else {
            self.missed.push((self.found.len(), key));
            return false;
        };
        let end = self.found.len() + usize::from(entry.len);
        self.found.extend_from_slice(&entry.bytes);
        self.found.truncate(end);
        true
    }

    /// Gives the pending instructions to `assembler`, and remembers the bytes of `missed`.
    pub fn flush(&mut self, missed: &[Inst], assembler: &mut Assembler) -> Result<()> {
        let mut start = 0;
        for (&(end, key), inst) in self.missed.iter().zip(missed) {
            if start < end {
                assembler.raw_instruction(&self.found[start..end])?;
                start = end;
            }
            let bytes = assembler.repeatable_instruction(inst)?;
            if let Some((key, bytes)) = key.zip(bytes.filter(|it| it.len() <= BYTES)) {
                self.entries.resize(1 << BITS, Entry::default());
                let entry = &mut self.entries[key.index()];
                entry.bytes[..bytes.len()].copy_from_slice(bytes);
                (entry.key, entry.len) = (key, bytes.len() as u8);
            }
        }
        if start < self.found.len() {
            assembler.raw_instruction(&self.found[start..])?;
        }
        self.clear_pending();
        Ok(())
    }

    pub fn clear_pending(&mut self) {
        self.found.clear();
        self.missed.clear();
    }
}
