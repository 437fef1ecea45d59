//! The decoder: a shallow tree of table look-ups on bit fields.
//!
//! A leaf lists the forms that may match, best first, each with its mask and value. Most are
//! accepted on those alone; only a form with gaps in its classes or a `where` has its operands read.

use core::hint::select_unpredictable;

use crate::form::{Field, Form, FormTables};
use crate::layout::{FEW, Few};
pub use crate::layout::{Guise, Lane, Layout, Segments};
use crate::program::{Inputs, Program, may_hold};
use crate::{Condition, Context, Cpu, FormId, Inst, Isa, Le16, Le32, SpaceId, Target, set_bits};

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
    /// The length of the instructions that start with each byte; empty if that does not settle it.
    /// It lets the next instruction be fetched before the tree has been walked for this one.
    pub lengths: &'t [u8],
    /// The root [`Link`] of the main space.
    pub root: u32,
    /// One root [`Link`] for each space, then runs of links and of candidates. A candidate is a
    /// [`Candidate`] and `chunks` pairs of mask and value.
    pub tree: &'t [Le32],
    /// Each form's position in `layouts`; past their end if it has none.
    pub layout_of: &'t [Le16],
    /// The distinct layouts.
    pub layouts: &'t [Layout],
    /// The values of their small fields.
    pub numbers: &'t [Le16],
    /// The segments that their wide fields have no room for.
    pub further: &'t [Segments],
    /// Where each form's run starts in `guises`; past their end if listings show it as it is.
    pub guise_of: &'t [Le16],
    /// Runs of guises. The first that a word has is its own, and every word has the last.
    pub guises: &'t [Guise],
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

    #[inline(always)]
    const fn is_leaf(self) -> bool {
        self.0 >> 7 & 15 == 0
    }
}

/// The head of a candidate in a leaf.
#[derive(Clone, Copy, Debug)]
pub struct Candidate(pub u32);

impl Candidate {
    const CHECKED: u32 = 1 << 29;
    const LAST: u32 = 1 << 30;

    const REFUSES_PREFIX: u32 = 1 << 31;

    /// The form `id`. If `checked`, its mask and value are not enough to accept it.
    pub fn new(id: FormId, form: &Form, checked: bool, last: bool) -> Self {
        let flags = u32::from(checked) * Self::CHECKED
            + u32::from(last) * Self::LAST
            + u32::from(!form.takes(true)) * Self::REFUSES_PREFIX;
        let (needs, len) = (u32::from(form.needs.0), u32::from(form.width.div_ceil(8)));
        Self(u32::from(id.0) | needs << 16 | len << 24 | flags)
    }

    /// Whether its mask and value are enough to accept it.
    #[inline(always)]
    fn is_sure(self, context: &Context) -> bool {
        let refusal = u32::from(context.prefix.is_some()) * Self::REFUSES_PREFIX;
        self.0 & (Self::CHECKED | refusal) == 0
    }

    #[inline(always)]
    fn decoded(self, context: &Context, own: impl Fn(u8) -> Option<(u128, u8)>) -> Option<Decoded> {
        let (bits, len) = own((self.0 >> 24) as u8 & 31)?;
        Some(Decoded {
            bits,
            context: *context,
            form: FormId(self.0 as u16),
            len,
            offset: 0,
        })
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
        let (forms, tables) = (self.forms(), self.target().decode_tables());
        let window = bytes.first_chunk().copied();
        let window = window.unwrap_or_else(|| padded(bytes));
        let known_len = tables.lengths.get(usize::from(window[0])).copied();
        let width = 32 * u32::from(tables.chunks);
        let window = match forms.big_endian {
            true => u128::from_be_bytes(window) >> (128 - width),
            false => u128::from_le_bytes(window),
        };
        let (big_endian, available) = (forms.big_endian, bytes.len());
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
        tables.decode(forms, self.cpu(), tables.root, window, context, own)
    }

    /// Decodes a sub-word: `bits` as a form of `space`, which is not the main one.
    #[inline(always)]
    pub fn decode_bits(&self, space: SpaceId, bits: u128, context: &Context) -> Option<Decoded> {
        let tables = self.target().decode_tables();
        let root = u32::from_le_bytes(tables.tree[space.index()]);
        let own = move |len| Some((bits, len));
        tables.decode(self.forms(), self.cpu(), root, bits, context, own)
    }

    /// The operands of `decoded` and their count, if it has a [`Layout`] and no prefix.
    #[inline(always)]
    pub(crate) fn few_operands(&self, decoded: &Decoded) -> Option<(Few, u8)> {
        let tables = self.target().decode_tables();
        tables.read(
            u16::from_le_bytes(*tables.layout_of.get(decoded.form.index())?),
            decoded,
        )
    }

    /// The form that a listing shows for `decoded` and its operands, if a [`Layout`] gives them.
    #[inline(always)]
    pub(crate) fn few_as_listed(&self, decoded: &Decoded) -> Option<(FormId, Few)> {
        let (tables, word) = (self.target().decode_tables(), decoded.bits as u32);
        let start = tables
            .guise_of
            .get(decoded.form.index())
            .map(|&it| u16::from_le_bytes(it));
        let (form, layout) = match start.and_then(|start| tables.guises.get(start.into()..)) {
            Some(guises) => {
                let own = guises.iter().find(|it| word & it.mask == it.value)?;
                self.cpu()
                    .satisfies(own.form.1)
                    .then_some((own.form.0, own.layout))?
            }
            None => (
                decoded.form,
                u16::from_le_bytes(*tables.layout_of.get(decoded.form.index())?),
            ),
        };
        Some((form, tables.read(layout, decoded)?.0))
    }

    /// Reads every operand of `decoded` into `inst`.
    #[inline(always)]
    pub fn read_into(&self, decoded: &Decoded, inst: &mut Inst) {
        match self.few_operands(decoded) {
            Some((values, count)) => {
                self.forms().start(inst, decoded.form, count);
                inst.values[..FEW].copy_from_slice(&values);
            }
            None => self.forms().read_into(self.cpu(), &{ *decoded }, inst),
        }
    }

    /// How many of `bytes` to show as data when they start no instruction.
    #[cold]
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
    #[inline(always)]
    fn read(&self, layout: u16, decoded: &Decoded) -> Option<(Few, u8)> {
        let (layout, numbers) = (
            self.layouts.get(usize::from(layout))?,
            self.numbers.first_chunk()?,
        );
        if decoded.context.prefix.is_some() {
            return None;
        }
        Some((
            layout.read(numbers, self.further, decoded.bits as u32),
            layout.count,
        ))
    }

    /// The link that `link`, which is no leaf, has for `window`.
    #[inline(always)]
    fn follow(&self, link: u32, window: u128) -> u32 {
        let half = if self.chunks > 2 && link & 64 != 0 {
            window >> 64
        } else {
            window
        } as u64;
        let key = (half >> (link & 63)) as usize & ((1 << (link >> 7 & 15)) - 1);
        u32::from_le_bytes(self.tree[(link >> 11) as usize + key])
    }

    /// The head of the candidate at `position`, and whether `window` and `cpu` agree with it.
    #[inline(always)]
    fn candidate(&self, position: usize, cpu: &Cpu, window: u128) -> (u32, bool) {
        let candidate = &self.tree[position..position + 1 + 2 * usize::from(self.chunks)];
        let word = |index: usize| u32::from_le_bytes(candidate[index]);
        let (head, mut differs) = (word(0), window as u32 & word(1) ^ word(2));
        for chunk in 1..usize::from(self.chunks) {
            differs |= (window >> (32 * chunk)) as u32 & word(1 + 2 * chunk) ^ word(2 + 2 * chunk);
        }
        (
            head,
            differs == 0 && cpu.satisfies(Condition((head >> 16) as u8)),
        )
    }

    /// `own` gives the bits and length of a form with so many bytes, if `window` has them. This is
    /// always inlined, so that its result can stay in registers, and what is rare is not.
    #[inline(always)]
    fn decode(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        root: u32,
        window: u128,
        context: &Context,
        own: impl Fn(u8) -> Option<(u128, u8)> + Copy,
    ) -> Option<Decoded> {
        // How deep a form lies cannot be predicted, so the first levels take no branch.
        let mut link = if Link(root).is_leaf() {
            root
        } else {
            self.follow(root, window)
        };
        for _ in 0..2 {
            link = select_unpredictable(Link(link).is_leaf(), link, self.follow(link, window));
        }
        while !Link(link).is_leaf() {
            link = self.follow(link, window);
        }
        let position = Some((link >> 11) as usize).filter(|&position| position != 0)?;
        let (mut head, agrees) = self.candidate(position, cpu, window);
        if !agrees
            || !Candidate(head).is_sure(context)
            || Candidate(head).decoded(context, own).is_none()
        {
            head = self.search(forms, cpu, (position, window), *context, own)?;
        }
        Candidate(head).decoded(context, own)
    }

    /// The head of the first candidate from `position` on that takes `window`.
    #[inline(never)]
    fn search(
        &self,
        forms: &FormTables<'_>,
        cpu: &Cpu,
        (mut position, window): (usize, u128),
        context: Context,
        own: impl Fn(u8) -> Option<(u128, u8)> + Copy,
    ) -> Option<u32> {
        loop {
            let (head, agrees) = self.candidate(position, cpu, window);
            let takes = |decoded| Candidate(head).is_sure(&context) || forms.admits(cpu, &decoded);
            if agrees && Candidate(head).decoded(&context, own).is_some_and(takes) {
                return Some(head);
            }
            if head & Candidate::LAST != 0 {
                return None;
            }
            position += 1 + 2 * usize::from(self.chunks);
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
        let (mut values, ids) = ([0; crate::MAX_OPERANDS], self.field_ids(decoded.form));
        let demands = &self.demands[usize::from(form.demands)];
        for operand in set_bits(demands.checks) {
            let field = &self.fields[u32::from_le_bytes(ids[operand]) as usize];
            match self.try_operand(cpu, decoded, operand, field) {
                Some(value) if self.holds(cpu, field, value) => values[operand] = value,
                _ => return false,
            }
        }
        may_hold(
            self.nodes,
            demands.constraint,
            Inputs::numbers(cpu, &values),
        )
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

    fn read_into(&self, cpu: &Cpu, decoded: &Decoded, inst: &mut Inst) {
        let form = self.form(decoded.form);
        self.start(inst, decoded.form, form.count);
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
