//! Caches the encoding of each statement, since most of a compiler's lines repeat an earlier one.
//! Lines that differ only in a final symbol, such as `call f` and `call g`, share an entry.

use isagen_runtime::packet::CachedEncoding;
use isagen_runtime::{FormId, Inst};

use super::template::{InstBytes, Template};
use crate::cache::{Cache, Key};

/// An instruction with a few small operands.
#[derive(Clone, Copy)]
#[repr(Rust, packed)]
pub(super) struct PackedInst {
    values: [i32; 4],
    form: FormId,
    /// A bit for each marked operand, and four bits higher for the symbolic one.
    flags: u8,
}

impl PackedInst {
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

/// What the cache holds for a statement.
#[derive(Clone, Copy)]
pub(super) enum CachedStatement {
    /// The bytes of an instruction with no symbol.
    Bytes(FormId, InstBytes),
    /// A statement with a final symbol, by the index of its template.
    Template(FormId, u32),
    /// An instruction that is matched, but has to be encoded again.
    Matched(PackedInst),
    /// An instruction of a packet, with as much of its encoding as no other member can change.
    InPacket(PackedInst, CachedEncoding),
}

impl CachedStatement {
    #[inline]
    pub fn form(&self) -> FormId {
        match *self {
            Self::Bytes(form, ..) | Self::Template(form, _) => form,
            Self::Matched(matched) | Self::InPacket(matched, _) => matched.form,
        }
    }
}

// With its key and its generation, an entry fills a line of the processor's cache, or two.
const _: () = assert!(size_of::<CachedStatement>() == 28);

/// The text that an entry is found by: a whole statement, or what precedes its final symbol.
#[derive(Clone, Copy)]
pub(super) struct KeyText<'a> {
    /// The source from the statement's start on. A key is quicker to make if more bytes follow.
    pub rest: &'a [u8],
    pub len: usize,
    pub omits_symbol: bool,
}

impl<'a> KeyText<'a> {
    #[inline(always)]
    pub fn new(rest: &'a [u8], len: usize, omits_symbol: bool) -> Self {
        Self {
            rest,
            len,
            omits_symbol,
        }
    }

    #[inline(always)]
    fn key<const WORDS: usize>(self) -> Option<Key<WORDS>> {
        Key::new(self.rest, self.len, self.omits_symbol)
    }
}

/// Statements, each with the assembler's generation. More slots than fit a processor's cache cost
/// more than they save.
#[derive(Default)]
pub(super) struct StatementCache {
    pub templates: Vec<Template>,
    short: Cache<4, { 1 << 15 }, (u32, CachedStatement)>,
    long: Cache<12, { 1 << 13 }, (u32, CachedStatement)>,
}

impl StatementCache {
    /// The entry for `text`, if it was made in this `generation`.
    #[inline(always)]
    pub fn get(&self, text: KeyText, generation: u32) -> Option<&CachedStatement> {
        let (own, cached) = match text.key() {
            Some(key) => self.short.get(&key)?,
            None => self.get_long(text)?,
        };
        (*own == generation).then_some(cached)
    }

    #[inline(never)]
    fn get_long(&self, text: KeyText) -> Option<&(u32, CachedStatement)> {
        self.long.get(&text.key()?)
    }

    #[inline]
    pub fn put(&mut self, text: KeyText, generation: u32, cached: CachedStatement) {
        if let Some(key) = text.key() {
            self.short.put(key, (generation, cached));
        } else if let Some(key) = text.key() {
            self.long.put(key, (generation, cached));
        }
    }
}
