//! Caches the memory order of packets. The order depends on only a few facts of each member, and
//! real code has few combinations of those.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::facts::Facts;

/// The bits of a member's kind.
const KIND_BITS: u32 = 7;
const KEY_BITS: u32 = 4 * KIND_BITS + 1;
const INDEX_BITS: u32 = 12;

/// Numbers the distinct facts that decide an order, from 1.
pub struct Kinds {
    known: [(u32, u8, u8); (1 << KIND_BITS) - 1],
    count: usize,
}

impl Kinds {
    pub const fn new() -> Self {
        Self {
            known: [(0, 0, 0); (1 << KIND_BITS) - 1],
            count: 0,
        }
    }

    /// The kind of `facts`; 0 once there are too many.
    pub fn of(&mut self, facts: Facts) -> u8 {
        let facts = facts.for_order();
        let own = (facts.flags.0, facts.slots, facts.pipes);
        let at = self.known[..self.count]
            .iter()
            .position(|&it| it == own)
            .unwrap_or(self.count);
        self.known.get_mut(at).map_or(0, |slot| {
            (*slot, self.count) = (own, self.count.max(at + 1));
            at as u8 + 1
        })
    }
}

/// A cache that threads can share. Each cell has a ranking, and above it the rest of its key.
pub struct Orders([AtomicU32; 1 << INDEX_BITS]);

impl Orders {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; 1 << INDEX_BITS])
    }

    /// The positions of up to four members of these `kinds` in memory order, from the cache or else
    /// from `rank`.
    #[inline]
    pub fn ranking<E>(
        &self,
        kinds: impl Iterator<Item = u8>,
        in_order: bool,
        rank: impl FnOnce() -> Result<[u8; 4], E>,
    ) -> Result<[u8; 4], E> {
        let (mut key, mut all_known) = (0, true);
        for kind in kinds {
            (key, all_known) = (key << KIND_BITS | u32::from(kind), all_known & (kind != 0));
        }
        // An odd factor mixes the key and loses nothing of it.
        let mixed = (key << 1 | u32::from(in_order)).wrapping_mul(0x9e37_79b1) % (1 << KEY_BITS);
        let cell = &self.0[(mixed >> (KEY_BITS - INDEX_BITS)) as usize];
        let (tag, found) = (
            (mixed % (1 << (KEY_BITS - INDEX_BITS))) << 1 | 1,
            cell.load(Relaxed),
        );
        if all_known && found >> 8 == tag {
            let cached = [0, 2, 4, 6].map(|shift| (found >> shift) as u8 & 3);
            debug_assert!(rank().is_ok_and(|ranking| ranking == cached));
            return Ok(cached);
        }
        let ranking = rank()?;
        if all_known {
            let packed = ranking
                .iter()
                .rfold(tag, |all, &at| all << 2 | u32::from(at));
            cell.store(packed, Relaxed);
        }
        Ok(ranking)
    }
}
