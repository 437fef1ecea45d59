//! The decoder: a shallow tree of table look-ups on bit fields.
//!
//! A leaf lists the forms that may match, best first, each with its mask and value. Most are
//! accepted on those alone; only a form with gaps in its classes or a `where` has its operands read.

use core::hint::select_unpredictable;

use crate::form::{Field, FormTables};
use crate::program::{Inputs, Program, may_hold};
use crate::{Condition, Context, Cpu, FormId, Inst, Isa, Le32, SpaceId, Target, set_bits};

/// The decode tree.
#[derive(Clone, Copy, Debug)]
pub struct DecodeTables<'t> {
    /// The 32-bit words in the longest form.
    pub chunks: u8,
    /// The bytes in the shortest form.
    pub shortest: u8,
    /// The bytes to skip when operand 0, the first `shortest` bytes, starts no instruction.
    /// With none, `shortest` are skipped.
    pub unknown_length: Option<Program>,
    /// One root [`Link`] for each space, then runs of links and of candidates. A candidate is a
    /// [`Candidate`] and `chunks` pairs of mask and value.
    pub tree: &'t [Le32],
}

/// A link in the tree: a look-up on up to 15 bits, or a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link(pub u32);

impl Link {
    /// A leaf with no candidates.
    pub const NONE: Self = Self(0);
    /// One more than the greatest position that a link can hold.
    pub const POSITIONS: usize = 1 << 21;

    /// A look-up on `width` bits from `shift` up, among the links at `position`. With a width of
    /// 0, a leaf whose candidates are there.
    pub const fn new(position: usize, shift: u32, width: u32) -> Self {
        Self((position as u32) << 11 | width << 7 | shift)
    }
}

/// The head of a candidate in a leaf.
#[derive(Clone, Copy, Debug)]
pub struct Candidate(pub u32);

impl Candidate {
    const CHECKED: u32 = 1 << 29;
    const LAST: u32 = 1 << 30;

    /// A form of `len` bytes. If `checked`, its mask and value are not enough to accept it.
    pub const fn new(form: FormId, needs: Condition, len: u8, checked: bool, last: bool) -> Self {
        let flags = checked as u32 * Self::CHECKED + last as u32 * Self::LAST;
        Self(form.0 as u32 | (needs.0 as u32) << 16 | (len as u32) << 24 | flags)
    }
}

/// A decoded instruction: its form, bits and context. Operands are read from it on demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// The instruction as one integer.
    pub bits: u128,
    /// Its surroundings.
    pub context: Context,
    /// The form.
    pub form: FormId,
    /// Its length in bytes.
    pub len: u8,
    /// Its distance in bytes from the start of its packet.
    pub offset: u8,
}

impl Decoded {
    /// Its own address.
    #[inline]
    pub const fn address(&self) -> u64 {
        self.context.address.wrapping_add(self.offset as u64)
    }
}

impl<T: Target + ?Sized> Isa<'_, T> {
    /// Decodes the one instruction word that `bytes` starts with, knowing nothing of packets.
    #[inline(always)]
    pub fn decode_word(&self, bytes: &[u8], context: &Context) -> Option<Decoded> {
        let window = bytes
            .first_chunk()
            .copied()
            .unwrap_or_else(|| padded(bytes));
        let (forms, tables) = (self.forms(), self.target().decode_tables());
        let width = 32 * u32::from(tables.chunks);
        let window = match forms.big_endian {
            true => u128::from_be_bytes(window) >> (128 - width),
            false => u128::from_le_bytes(window),
        };
        let own = |len: u32| match forms.big_endian {
            _ if len > bytes.len().min(16) as u32 => None,
            true => Some(window >> (width - 8 * len)),
            false if width == 32 => Some((window as u32 & u32::MAX >> (32 - 8 * len)).into()),
            false => Some(window & u128::MAX >> (128 - 8 * len)),
        };
        tables.decode(forms, self.cpu(), SpaceId::MAIN, window, context, own)
    }

    /// Decodes a sub-word: `bits` as a form of `space`, which is not the main one.
    #[inline(always)]
    pub fn decode_bits(&self, space: SpaceId, bits: u128, context: &Context) -> Option<Decoded> {
        let tables = self.target().decode_tables();
        tables.decode(self.forms(), self.cpu(), space, bits, context, |_| {
            Some(bits)
        })
    }

    /// How many of `bytes` to show as data when they start no instruction.
    pub fn unknown_length(&self, bytes: &[u8]) -> usize {
        let (forms, tables) = (self.forms(), self.target().decode_tables());
        let first = &bytes[..bytes.len().min(tables.shortest.into())];
        let push = |bits: i64, byte: &u8| bits << 8 | i64::from(*byte);
        let bits = match forms.big_endian {
            true => first.iter().fold(0, push),
            false => first.iter().rev().fold(0, push),
        };
        let length = tables
            .unknown_length
            .and_then(|it| forms.compute(self.cpu(), it, bits));
        (length.unwrap_or(tables.shortest.into()).clamp(1, 64) as usize).min(bytes.len())
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut window = [0; 16];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}

impl DecodeTables<'_> {
    /// `own` cuts the bits of an instruction with so many bytes out of `window`, if it has them.
    /// This is always inlined, so that its result can stay in registers.
    #[inline(always)]
    fn decode(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        space: SpaceId,
        window: u128,
        context: &Context,
        own: impl Fn(u32) -> Option<u128>,
    ) -> Option<Decoded> {
        let at = |position: usize| u32::from_le_bytes(self.tree[position]);
        let is_leaf = |link: u32| link >> 7 & 15 == 0;
        let follow = |link: u32| {
            let half = if self.chunks > 2 && link & 64 != 0 {
                window >> 64
            } else {
                window
            } as u64;
            at((link >> 11) as usize
                + ((half >> (link & 63)) as usize & ((1 << (link >> 7 & 15)) - 1)))
        };
        // How deep a form lies cannot be predicted, so the first levels take no branch.
        let mut link = at(space.index());
        for _ in 0..3 {
            link = select_unpredictable(is_leaf(link), link, follow(link));
        }
        while !is_leaf(link) {
            link = follow(link);
        }
        let size = 1 + 2 * usize::from(self.chunks);
        let mut position = Some((link >> 11) as usize).filter(|&position| position != 0)?;
        loop {
            let candidate = &self.tree[position..position + size];
            let word = |index: usize| u32::from_le_bytes(candidate[index]);
            let (head, mut differs) = (word(0), window as u32 & word(1) ^ word(2));
            for chunk in 1..usize::from(self.chunks) {
                differs |=
                    (window >> (32 * chunk)) as u32 & word(1 + 2 * chunk) ^ word(2 + 2 * chunk);
            }
            let (form, len) = (FormId(head as u16), head >> 24 & 31);
            if differs == 0
                && cpu.satisfies(Condition((head >> 16) as u8))
                && let Some(bits) = own(len)
            {
                let decoded = || Decoded {
                    bits,
                    context: *context,
                    form,
                    len: len as u8,
                    offset: 0,
                };
                let plain = head & Candidate::CHECKED == 0 && context.prefix.is_none();
                if plain || forms.admits(cpu, &decoded()) {
                    return Some(decoded());
                }
            }
            if head & Candidate::LAST != 0 {
                return None;
            }
            position += size;
        }
    }
}

impl FormTables<'_> {
    /// Whether the form of `decoded`, whose fixed bits match, also takes its operands and context.
    #[inline(never)]
    pub fn admits(&self, cpu: &Cpu, decoded: &Decoded) -> bool {
        let form = self.form(decoded.form);
        if !form.takes(decoded.context.prefix.is_some()) {
            return false;
        }
        let mut values = [0; crate::MAX_OPERANDS];
        for operand in set_bits(form.checks) {
            let field = self.field(decoded.form, operand);
            match self.try_operand(cpu, decoded, operand, field) {
                Some(value) if self.holds(cpu, field, value) => values[operand] = value,
                _ => return false,
            }
        }
        may_hold(self.nodes, form.constraint, Inputs::numbers(cpu, &values))
    }

    #[inline(always)]
    fn try_operand(
        &self,
        cpu: &Cpu,
        decoded: &Decoded,
        operand: usize,
        field: &Field,
    ) -> Option<i64> {
        match decoded.context.prefix {
            Some(prefix) if self.form(decoded.form).extendable() == Some(operand) => {
                Some(self.read_extended(field, decoded.bits, prefix))
            }
            _ => self.read(cpu, field, decoded.bits, &decoded.context),
        }
    }

    /// The value of one operand of `decoded`, whose row is `field`.
    #[inline(always)]
    pub fn operand(&self, cpu: &Cpu, decoded: &Decoded, operand: usize, field: &Field) -> i64 {
        self.try_operand(cpu, decoded, operand, field).unwrap_or(0)
    }

    /// Reads every operand of `decoded` into `inst`.
    #[inline(always)]
    pub fn read_into(&self, cpu: &Cpu, decoded: &Decoded, inst: &mut Inst) {
        let form = self.form(decoded.form);
        inst.reset(decoded.form, form.count);
        for (field, slot) in self.fields(decoded.form).zip(&mut inst.values) {
            *slot = self
                .read(cpu, field, decoded.bits, &decoded.context)
                .unwrap_or(0);
        }
        if let (Some(prefix), Some(operand)) = (decoded.context.prefix, form.extendable()) {
            inst.values[operand] =
                self.read_extended(self.field(decoded.form, operand), decoded.bits, prefix);
            inst.marked = 1 << operand;
        }
    }
}
