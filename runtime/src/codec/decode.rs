//! The decoder: a shallow tree of table look-ups on bit fields.
//!
//! A leaf lists the forms that may match, best first, each with its mask and value. Most are
//! accepted on those alone; only a form with gaps in its classes or a `where` has its operands read.

use core::hint::select_unpredictable;

use crate::cpu::Cpu;
use crate::id::{Condition, SpaceId};
use crate::inst::{Context, Decoded};
use crate::isa::Isa;
use crate::tables::decode::{Candidate, DecodeTables, Link};
use crate::target::Target;

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Decodes the one instruction word that `bytes` starts with, knowing nothing of packets.
    #[inline(always)]
    pub fn decode_word(&self, bytes: &[u8], context: &Context) -> Option<Decoded> {
        self.decode_word_by(bytes, context, |_, _| None)
    }

    /// Like [`Self::decode_word`], but first asks a compiled `tree` for the word's candidate.
    #[doc(hidden)]
    #[inline(always)]
    pub fn decode_word_by(
        &self,
        bytes: &[u8],
        context: &Context,
        tree: fn(&Cpu, u32) -> Option<u32>,
    ) -> Option<Decoded> {
        let (big_endian, tables) = (self.forms().big_endian, self.target().decode_tables());
        // Behind `dyn Target` these are no constants, so the usual case gets code of its own.
        match (tables.chunks, big_endian) {
            (1, false) => self.decode_in(Tree { tables, chunks: 1 }, false, bytes, context, tree),
            (chunks, _) => {
                self.decode_in(Tree { tables, chunks }, big_endian, bytes, context, tree)
            }
        }
    }

    #[inline(always)]
    fn decode_in(
        &self,
        tree: Tree<'_>,
        big_endian: bool,
        bytes: &[u8],
        context: &Context,
        compiled: fn(&Cpu, u32) -> Option<u32>,
    ) -> Option<Decoded> {
        let (tables, width) = (tree.tables, 32 * u32::from(tree.chunks));
        let known_len = tables.lengths.get(usize::from(*bytes.first()?)).copied();
        let window = match (bytes.first_chunk(), width, big_endian) {
            (Some(&word), 32, true) => u32::from_be_bytes(word).into(),
            (Some(&word), 32, false) => u32::from_le_bytes(word).into(),
            (_, _, true) => u128::from_be_bytes(padded(bytes)) >> (128 - width),
            (_, _, false) => u128::from_le_bytes(padded(bytes)),
        };
        let available = bytes.len();
        let own = move |len: u8| {
            let len = known_len.unwrap_or(len);
            let spare = width.wrapping_sub(8 * u32::from(len));
            let bits = match big_endian {
                true => window.wrapping_shr(spare),
                false if width == 32 => (window as u32 & u32::MAX.wrapping_shr(spare)).into(),
                false => window & u128::MAX.wrapping_shr(128 - width + spare),
            };
            (usize::from(len) <= available).then_some((bits, len))
        };
        if let Some(head) = compiled(self.cpu(), window as u32).map(Candidate)
            && head.is_sure(context)
            && let Some(decoded) = head.decoded(context, own)
        {
            return Some(decoded);
        }
        tree.decode(self, tables.root, window, context, own)
    }

    /// Decodes a sub-word: `bits` as a form of `space`, which is not the main one.
    #[doc(hidden)]
    #[inline(always)]
    pub fn decode_bits(&self, space: SpaceId, bits: u128, context: &Context) -> Option<Decoded> {
        let tables = self.target().decode_tables();
        let root = u32::from_le_bytes(tables.tree[space.index()]);
        let own = move |len| Some((bits, len));
        let chunks = tables.chunks;
        Tree { tables, chunks }.decode(self, root, bits, context, own)
    }

    /// How many of `bytes` to show as data when they start no instruction.
    #[doc(hidden)]
    #[cold]
    pub fn unknown_length(&self, bytes: &[u8]) -> usize {
        let (forms, tables) = (self.forms(), self.target().decode_tables());
        let first = &bytes[..bytes.len().min(tables.shortest.into())];
        let push = |bits: i64, byte: &u8| bits << 8 | i64::from(*byte);
        let bits = match forms.big_endian {
            true => first.iter().fold(0, push),
            false => first.iter().rev().fold(0, push),
        };
        let compute = |program| forms.compute(self.cpu(), program, bits);
        let length = tables.unknown_length.and_then(compute);
        (length.unwrap_or(tables.shortest.into()).clamp(1, 64) as usize).min(bytes.len())
    }
}

/// The first 16 of `bytes`, with zeros for any that it lacks.
#[inline(always)]
fn padded(bytes: &[u8]) -> [u8; 16] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut window = [0; 16];
        window[..bytes.len()].copy_from_slice(bytes);
        window
    })
}

/// The tables, with a copy of their `chunks` that may be a constant.
#[derive(Clone, Copy)]
struct Tree<'t> {
    tables: &'t DecodeTables<'t>,
    chunks: u8,
}

impl Tree<'_> {
    /// The link that `link`, which is no leaf, has for `window`.
    #[inline(always)]
    fn follow(self, link: u32, window: u128) -> u32 {
        let is_high = self.chunks > 2 && link & 64 != 0;
        let half = if is_high { window >> 64 } else { window } as u64;
        let key = (half >> (link & 63)) as usize & ((1 << (link >> 7 & 15)) - 1);
        u32::from_le_bytes(self.tables.tree[(link >> 11) as usize + key])
    }

    /// The head of the candidate at `position`, and whether `window` and `cpu` agree with it.
    #[inline(always)]
    fn candidate(self, position: usize, cpu: &Cpu, window: u128) -> (u32, bool) {
        let candidate = &self.tables.tree[position..position + 1 + 2 * usize::from(self.chunks)];
        let word = |index: usize| u32::from_le_bytes(candidate[index]);
        let (head, mut differs) = (word(0), window as u32 & word(1) ^ word(2));
        for chunk in 1..usize::from(self.chunks) {
            differs |= (window >> (32 * chunk)) as u32 & word(1 + 2 * chunk) ^ word(2 + 2 * chunk);
        }
        let needs = Condition(((head >> 16) as u8).into());
        (head, differs == 0 && cpu.satisfies(needs))
    }

    /// Walks the tree from `root` with `window`, the next bits of the input. `own` cuts an
    /// instruction of so many bytes out of the window, if the input has that many. This is always
    /// inlined, so that its result can stay in registers; the rare cases are in [`Self::search`].
    #[inline(always)]
    fn decode<T: Target + ?Sized>(
        self,
        isa: &Isa<'_, T>,
        root: u32,
        window: u128,
        context: &Context,
        own: impl Fn(u8) -> Option<(u128, u8)> + Copy,
    ) -> Option<Decoded> {
        // How deep a form lies cannot be predicted, so the first levels take no branch.
        let mut link = match Link(root).is_leaf() {
            true => root,
            false => self.follow(root, window),
        };
        for _ in 0..2 {
            link = select_unpredictable(Link(link).is_leaf(), link, self.follow(link, window));
        }
        while !Link(link).is_leaf() {
            link = self.follow(link, window);
        }
        let position = Some((link >> 11) as usize).filter(|&position| position != 0)?;
        let (mut head, agrees) = self.candidate(position, isa.cpu(), window);
        if !agrees
            || !Candidate(head).is_sure(context)
            || Candidate(head).decoded(context, own).is_none()
        {
            head = self.search(isa, (position, window), *context, own)?;
        }
        Candidate(head).decoded(context, own)
    }

    /// The head of the first candidate from `position` on that takes `window`.
    #[inline(never)]
    fn search<T: Target + ?Sized>(
        self,
        isa: &Isa<'_, T>,
        (mut position, window): (usize, u128),
        context: Context,
        own: impl Fn(u8) -> Option<(u128, u8)> + Copy,
    ) -> Option<u32> {
        let (forms, cpu) = (isa.forms(), isa.cpu());
        let admits = |decoded: &Decoded| {
            let compiled =
                || (isa.target()).admits_compiled(cpu, decoded.form, decoded.bits as u32);
            let compiled = context.prefix.is_none().then(compiled).flatten();
            compiled.unwrap_or_else(|| forms.admits(cpu, decoded))
        };
        loop {
            let (head, agrees) = self.candidate(position, cpu, window);
            let takes = |decoded: Decoded| {
                Candidate(head).is_sure(&context)
                    || cpu.satisfies(forms.form(decoded.form).needs) && admits(&decoded)
            };
            if agrees && Candidate(head).decoded(&context, own).is_some_and(takes) {
                return Some(head);
            }
            if Candidate(head).is_last() {
                return None;
            }
            position += 1 + 2 * usize::from(self.chunks);
        }
    }
}
