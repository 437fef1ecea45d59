//! The decode tree: look-ups on bit fields that lead to short lists of candidate forms.

use super::form::Form;
use super::layout::{AliasPattern, Layout, Segments};
use super::pool::{Le16, Le32};
use super::program::Program;
use crate::id::FormId;
use crate::inst::{Context, Decoded};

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
    /// The values of the layouts' small fields, by code.
    pub numbers: &'t [Le16],
    /// The segments of the layouts' wide fields after the first four.
    pub further: &'t [Segments],
    /// Where each form's run starts in `alias_patterns`; past their end if listings show it as it is.
    pub alias_patterns_of: &'t [Le16],
    /// For each form, the alias patterns to try when printing, best first. The last always applies.
    pub alias_patterns: &'t [AliasPattern],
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

    /// The arguments of [`Self::new`].
    pub const fn parts(self) -> (usize, u32, u32) {
        ((self.0 >> 11) as usize, self.0 & 127, self.0 >> 7 & 15)
    }

    #[inline(always)]
    pub(crate) const fn is_leaf(self) -> bool {
        self.0 >> 7 & 15 == 0
    }
}

/// The head of a candidate in a leaf. From the low bit: the form (16 bits), its condition (8), its
/// length in bytes (5), and three flags.
#[derive(Clone, Copy, Debug)]
pub struct Candidate(pub u32);

impl Candidate {
    const CHECKED: u32 = 1 << 29;
    const LAST: u32 = 1 << 30;
    const REFUSES_PREFIX: u32 = 1 << 31;

    /// The candidate for the form `id`. If `checked`, its mask and value are not enough to accept a
    /// word.
    pub fn new(id: FormId, form: &Form, checked: bool, last: bool) -> Self {
        // A condition that the head has no room for is left to the full check.
        let needs = u8::try_from(form.needs.0).ok();
        let flags = u32::from(checked || needs.is_none()) * Self::CHECKED
            + u32::from(last) * Self::LAST
            + u32::from(!form.takes(true)) * Self::REFUSES_PREFIX;
        let (needs, len) = (needs.unwrap_or(0), form.width.div_ceil(8));
        Self(u32::from(id.0) | u32::from(needs) << 16 | u32::from(len) << 24 | flags)
    }

    /// The candidate's form.
    #[inline(always)]
    pub const fn form(self) -> FormId {
        FormId(self.0 as u16)
    }

    /// Whether the candidate ends its leaf.
    #[inline(always)]
    pub const fn is_last(self) -> bool {
        self.0 & Self::LAST != 0
    }

    /// Whether the candidate's mask and value are enough to accept a word.
    #[inline(always)]
    pub(crate) fn is_sure(self, context: &Context) -> bool {
        let refusal = u32::from(context.prefix.is_some()) * Self::REFUSES_PREFIX;
        self.0 & (Self::CHECKED | refusal) == 0
    }

    #[inline(always)]
    pub(crate) fn decoded(
        self,
        context: &Context,
        own: impl Fn(u8) -> Option<(u128, u8)>,
    ) -> Option<Decoded> {
        let (bits, len) = own((self.0 >> 24) as u8 & 31)?;
        Some(Decoded {
            bits,
            context: *context,
            form: self.form(),
            len,
            offset: 0,
        })
    }
}
