//! Remembers what statements came to. Most of a compiler's lines have stood earlier in the file,
//! and looking one up takes a fraction of the time that matching and encoding it does.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use isagen_runtime::{FormId, Inst};

/// A statement that collides with another replaces it, so the memory is bounded.
const SLOTS: usize = 1 << 15;
/// How many statements are worth remembering before the slots are worth making.
const WARM_UP: u32 = 256;

/// What a statement came to.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// So many of these bytes.
    Bytes(u8, [u8; 16]),
    /// An instruction of a packet: its form, its marks, and so many of these operands.
    Matched(FormId, u8, u8, [i32; 4]),
}

impl Outcome {
    pub fn bytes(bytes: &[u8]) -> Option<Self> {
        let mut padded = [0; 16];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self::Bytes(bytes.len() as u8, padded))
    }

    pub fn matched(inst: &Inst) -> Option<Self> {
        let mut values = [0; 4];
        for (index, &value) in inst.values().iter().enumerate() {
            *values.get_mut(index)? = value.try_into().ok()?;
        }
        Some(Self::Matched(
            inst.form,
            inst.marked as u8,
            inst.count,
            values,
        ))
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot {
    text: [u8; 35],
    len: u8,
    revision: u32,
    outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Memo {
    slots: Vec<Slot>,
    offered: u32,
}

fn position(text: &[u8]) -> usize {
    FixedState::default().hash_one(text) as usize % SLOTS
}

impl Memo {
    /// What `text` came to, unless what gives it meaning has had a new `revision` since.
    #[inline]
    pub fn get(&self, text: &[u8], revision: u32) -> Option<Outcome> {
        let slot = self.slots.get(position(text))?;
        (slot.revision == revision && slot.text.get(..slot.len.into()) == Some(text))
            .then_some(slot.outcome)
    }

    #[inline]
    pub fn put(&mut self, text: &[u8], revision: u32, outcome: Outcome) {
        let mut slot = Slot {
            text: [0; 35],
            len: 0,
            revision,
            outcome,
        };
        if self.offered < WARM_UP {
            self.offered += 1;
        } else if self.slots.is_empty() {
            self.slots = vec![slot; SLOTS];
        } else if let Some(room) = slot.text.get_mut(..text.len()) {
            room.copy_from_slice(text);
            slot.len = text.len() as u8;
            self.slots[position(text)] = slot;
        }
    }
}
