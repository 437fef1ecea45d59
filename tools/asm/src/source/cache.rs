//! Remembers what statements came to. Most of a compiler's lines have stood earlier in the file,
//! at least but for the label that they end with.

use isagen_runtime::packet::CachedEncoding;
use isagen_runtime::{FormId, Inst};

use super::template::{Bytes, Stencil};
use crate::cache::{Cache, Key};

/// An instruction with a few small operands.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(super) struct Matched {
    values: [i32; 4],
    form: FormId,
    /// A bit for each marked operand, and four bits higher for the symbolic one.
    flags: u8,
}

impl Matched {
    #[inline]
    pub fn new(inst: &Inst) -> Option<Self> {
        let mut values = [0; 4];
        for (index, &value) in inst.values().iter().enumerate() {
            *values.get_mut(index)? = value.try_into().ok()?;
        }
        let flags = (inst.marked | inst.symbolic << 4) as u8;
        Some(Self {
            values,
            form: inst.form,
            flags,
        })
    }

    /// Makes `inst` this one, which has `count` operands, with `symbol` for its symbolic one.
    #[inline(always)]
    pub fn unpack(&self, count: u8, symbol: u32, inst: &mut Inst) {
        inst.reset(self.form, count);
        (inst.marked, inst.symbolic) = ((self.flags % 16).into(), (self.flags / 16).into());
        inst.values[..4].copy_from_slice(&{ self.values }.map(i64::from));
        inst.values[(self.flags / 16).trailing_zeros() as usize] = symbol.into();
    }
}

/// What a statement came to.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Bytes(FormId, Bytes),
    /// The stencil at this position.
    Stencil(FormId, u32),
    Matched(Matched),
    /// An instruction of a packet.
    Digested(Matched, CachedEncoding),
}

impl Outcome {
    #[inline]
    pub fn form(&self) -> FormId {
        match *self {
            Self::Bytes(form, ..) | Self::Stencil(form, _) => form,
            Self::Matched(matched) | Self::Digested(matched, _) => matched.form,
        }
    }
}

// With its key and its revision, it fills a line of the processor's cache, or two.
const _: () = assert!(size_of::<Outcome>() == 28);

/// A statement, or its *stem*: what stands before the name that it ends with.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    /// The text from its start on.
    pub rest: &'a [u8],
    pub len: usize,
    pub is_stem: bool,
}

/// Outcomes, each with the assembler's revision. More slots than fit a processor's cache cost more
/// than they save.
#[derive(Default)]
pub(super) struct Memo {
    pub stencils: Vec<Stencil>,
    short: Cache<4, { 1 << 15 }, (u32, Outcome)>,
    long: Cache<12, { 1 << 13 }, (u32, Outcome)>,
}

impl Memo {
    /// What `text` came to, unless what gives it meaning has had a new `revision` since.
    #[inline(always)]
    pub fn get(&self, text: Text, revision: u32) -> Option<&Outcome> {
        let (own, outcome) = match Key::new(text.rest, text.len, text.is_stem) {
            Some(key) => self.short.get(&key)?,
            None => self.get_long(text)?,
        };
        (*own == revision).then_some(outcome)
    }

    #[inline(never)]
    fn get_long(&self, text: Text) -> Option<&(u32, Outcome)> {
        self.long.get(&Key::new(text.rest, text.len, text.is_stem)?)
    }

    #[inline]
    pub fn put(&mut self, text: Text, revision: u32, outcome: Outcome) {
        if let Some(key) = Key::new(text.rest, text.len, text.is_stem) {
            self.short.put(key, (revision, outcome));
        } else if let Some(key) = Key::new(text.rest, text.len, text.is_stem) {
            self.long.put(key, (revision, outcome));
        }
    }
}
