//! A bounded cache with short byte strings for keys. Code repeats itself, and looking a line or a
//! word up takes a fraction of the time that working it out does.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

/// How many entries are dropped before the slots are allocated, so that a short input pays nothing.
const WARM_UP: u32 = 256;

/// The key of a [`Cache`]: a string of fewer than `8 * WORDS` bytes, and a flag.
#[derive(Clone, Copy)]
pub(crate) struct Key<const WORDS: usize>(pub [u64; WORDS]);

impl<const WORDS: usize> Key<WORDS> {
    /// The first `len` of `bytes`, padded with zeros, and in the last byte their count and `flag`.
    /// A key is quicker to make if `bytes` goes on past `len`. `None` if `len` is too great.
    #[inline(always)]
    pub fn new(bytes: &[u8], len: usize, flag: bool) -> Option<Self> {
        const LONGEST: usize = 128;
        static MASKS: [[u8; LONGEST]; 2] = [[u8::MAX; LONGEST], [0; LONGEST]];
        if len >= 8 * WORDS {
            return None;
        }
        let words = |bytes: &[u8]| bytes.as_chunks().0.first_chunk::<WORDS>().copied();
        let window = words(bytes).unwrap_or_else(|| {
            let mut padded = [[0; 8]; WORDS];
            padded.as_flattened_mut()[..len].copy_from_slice(&bytes[..len]);
            padded
        });
        let mask = words(&MASKS.as_flattened()[LONGEST - len..])?;
        let mut key =
            std::array::from_fn(|at| u64::from_le_bytes(window[at]) & u64::from_le_bytes(mask[at]));
        key[WORDS - 1] |= (len as u64 | u64::from(flag) << 7) << 56;
        Some(Self(key))
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot<const WORDS: usize, V>(Key<WORDS>, V);

/// A direct-mapped cache: an entry whose key collides with another's replaces that one.
pub(crate) struct Cache<const WORDS: usize, const SLOTS: usize, V> {
    slots: Vec<Slot<WORDS, V>>,
    /// A byte of the hash of each key, which spares most misses the wait for their slot.
    tags: Vec<u8>,
    /// How many entries were dropped while warming up.
    offered: u32,
}

impl<const WORDS: usize, const SLOTS: usize, V> Default for Cache<WORDS, SLOTS, V> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            tags: Vec::new(),
            offered: 0,
        }
    }
}

impl<const WORDS: usize, const SLOTS: usize, V: Copy> Cache<WORDS, SLOTS, V> {
    #[inline(always)]
    fn position(key: &Key<WORDS>) -> (usize, u8) {
        let mut hasher = FixedState::default().build_hasher();
        key.0.iter().for_each(|&word| hasher.write_u64(word));
        let hash = hasher.finish();
        (hash as usize % SLOTS, (hash >> 56) as u8)
    }

    #[inline(always)]
    pub fn get(&self, key: &Key<WORDS>) -> Option<&V> {
        let (position, tag) = Self::position(key);
        self.tags.get(position).filter(|&&own| own == tag)?;
        let Slot(own, value) = &self.slots[position];
        let differs = own.0.iter().zip(&key.0).fold(0, |all, (a, b)| all | a ^ b);
        (differs == 0).then_some(value)
    }

    #[inline]
    pub fn put(&mut self, key: Key<WORDS>, value: V) {
        if self.offered < WARM_UP {
            self.offered += 1;
        } else if self.slots.is_empty() {
            (self.slots, self.tags) = (vec![Slot(key, value); SLOTS], vec![0; SLOTS]);
        } else {
            let (position, tag) = Self::position(&key);
            (self.slots[position], self.tags[position]) = (Slot(key, value), tag);
        }
    }
}
