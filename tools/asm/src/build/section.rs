//! A section while it is being written.
//!
//! A section's data holds every piece at its first size. A piece whose size depends on addresses is
//! also a [`Fragment`], and a [`SectionOffset`] is an offset in that data, so nothing moves when a
//! fragment grows.

use std::num::NonZeroU8;

use isagen_runtime::tables::object::Site;
use isagen_runtime::{FeatureSet, FormId};

use super::Expr;
use crate::error::{Location, Result, fail};
use crate::object::SectionHeader;

/// Names a section of one [`Assembler`](crate::Assembler).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(pub(crate) u32);

impl SectionId {
    /// The section's position in [`Object::sections`](crate::Object::sections).
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An offset in a section, before layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(4))]
pub(crate) struct SectionOffset {
    pub section: SectionId,
    pub offset: u64,
}

impl SectionId {
    /// The place at `offset` in this section.
    #[inline]
    pub(crate) fn at(self, offset: impl Into<u64>) -> SectionOffset {
        let (section, offset) = (self, offset.into());
        SectionOffset { section, offset }
    }
}

#[derive(Default)]
pub(crate) struct Section {
    pub header: SectionHeader,
    pub align: u64,
    /// The position of the section's bank among the description's, unless it is the main one.
    pub bank: Option<usize>,
    /// Where that bank starts, if this is its first section.
    pub bank_start: Option<u64>,
    pub data: Vec<u8>,
    /// The size of a section that has only zeros, and so no data.
    pub zeros: u64,
    pub fragments: Vec<Fragment>,
    pub fixups: Vec<Fixup>,
    /// Where each instruction or padding starts that a linker may shorten, in order.
    pub movable: Vec<u32>,
    /// Whether the last thing written was an instruction.
    pub in_code: Option<bool>,
    /// The features of the CPU that the section's last instruction is for.
    pub code_features: Option<FeatureSet>,
    /// Whether a label stands anywhere but at the section's start.
    pub has_labels: bool,
}

impl Section {
    /// Empties the section, which keeps its header and its memory.
    pub fn clear(&mut self, align: u64) {
        self.data.clear();
        self.fragments.clear();
        self.fixups.clear();
        self.movable.clear();
        (self.align, self.zeros, self.has_labels) = (align, 0, false);
        (self.in_code, self.code_features) = (None, None);
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.data.len() as u64 + self.zeros
    }
}

/// A piece of a section whose size depends on addresses. It takes at least one byte of the data.
#[derive(Clone, Copy)]
pub(crate) struct Fragment {
    /// The bytes that stand for the fragment in its section's data.
    pub start: u32,
    pub end: u32,
    /// The fragment's size in the layout so far.
    pub size: u32,
    pub location: Location,
    pub kind: FragmentKind,
}

impl Fragment {
    /// How much larger the fragment is than the bytes that stand for it in the data.
    #[inline]
    pub fn growth(&self) -> i64 {
        i64::from(self.size) - i64::from(self.end - self.start)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum FragmentKind {
    /// Padding of at most `most` bytes, to a multiple of `1 << power`; with no `fill`, of
    /// instructions that do nothing.
    Align {
        power: u8,
        most: u32,
        fill: Option<Pattern>,
    },
    /// Padding with a byte, up to the place that the expression is.
    Org(Expr, u8),
    /// A pattern, as many times as the expression says.
    Fill(Expr, Pattern),
    /// A number in LEB128, whose length depends on its value.
    Leb128 { expr: Expr, signed: bool },
    /// An instruction or a packet that may grow, by its index in the assembler's `relaxables`.
    Code(u32),
}

/// An item that fills space: a value of at most four bytes, and zeros up to the item's width.
#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    value: [u8; 4],
    width: NonZeroU8,
}

impl Pattern {
    pub fn byte(byte: u8) -> Self {
        Self {
            value: [byte, 0, 0, 0],
            width: NonZeroU8::MIN,
        }
    }

    pub fn new(number: i64, width: u8, big_endian: bool) -> Result<Self> {
        let mut value = [0; 4];
        store(&mut value[..width.clamp(1, 4).into()], number, big_endian)?;
        let width = NonZeroU8::new(width).unwrap_or(NonZeroU8::MIN);
        Ok(Self { value, width })
    }

    pub fn width(self) -> u64 {
        self.width.get().into()
    }

    pub fn bytes(self) -> Vec<u8> {
        let mut bytes = self.value.to_vec();
        bytes.resize(self.width.get().into(), 0);
        bytes
    }

    /// Appends `size` bytes: zeros where no whole item fits, and then the items.
    pub fn pad(self, size: usize, out: &mut Vec<u8>) {
        let item = self.bytes();
        out.resize(out.len() + size % item.len(), 0);
        out.append(&mut item.repeat(size / item.len()));
    }
}

/// A value that waits for the layout, or for the linker.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    /// Where the data, instruction or packet starts.
    pub start: u32,
    pub expr: Expr,
    pub location: Location,
    pub kind: FixupKind,
}

impl Fixup {
    #[inline]
    pub fn new(start: u32, expr: Expr, location: Location, kind: FixupKind) -> Self {
        Self {
            start,
            expr,
            location,
            kind,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum FixupKind {
    /// Data of this many bytes.
    Data(u8),
    /// Data of this many bytes, whose value counts from its own place.
    RelativeData(u8),
    Operand(Operand),
    /// An operand that has no bits, and only tells the linker something.
    Marker,
    /// The relocation with this number, `offset` bytes after the start, as `.reloc` asks for one.
    Stated {
        kind: u32,
        offset: u8,
    },
    /// The fixup's instruction grew, and has other fixups now.
    Dropped,
}

impl FixupKind {
    /// The relocation with the number `kind`, at the fixup's start.
    pub fn stated(kind: u32) -> Self {
        Self::Stated { kind, offset: 0 }
    }
}

/// Where the bits of an operand go.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub form: FormId,
    pub operand: u8,
    /// The operand's own bits, or its prefix.
    pub site: Site,
    /// From the fixup's start to the word.
    pub offset: u8,
    /// From the fixup's start to the address that targets count from.
    pub origin: u8,
    /// The word's length in bytes.
    pub len: u8,
    /// Where the form's bits start in the word.
    pub shift: u8,
    /// If the instruction can grow for a far target, its position in its packet.
    pub grows: Option<u8>,
}

impl Operand {
    /// All of an operand of `form`, in a word of `len` bytes at the fixup's start that cannot grow.
    #[inline]
    pub fn whole(form: FormId, operand: usize, len: u8) -> Self {
        Self {
            form,
            operand: operand as u8,
            site: Site::Whole,
            offset: 0,
            origin: 0,
            len,
            shift: 0,
            grows: None,
        }
    }
}

/// Writes `value` to all of `bytes`, if its signed or its unsigned reading fits.
pub(crate) fn store(bytes: &mut [u8], value: i64, big_endian: bool) -> Result<()> {
    let width = bytes.len();
    if width < 8 && !(-1 << (8 * width - 1)..1 << (8 * width)).contains(&value) {
        fail!("{value} does not fit {} bits", 8 * width);
    }
    bytes.copy_from_slice(&value.to_le_bytes()[..width]);
    if big_endian {
        bytes.reverse();
    }
    Ok(())
}

/// The bytes of `value` in LEB128, drawn out to at least `size`.
pub(crate) fn leb128(value: i64, signed: bool, size: usize) -> impl ExactSizeIterator<Item = u8> {
    let wide = if signed {
        i128::from(value)
    } else {
        (value as u64).into()
    };
    let bits = 128 - (wide ^ wide >> 127).leading_zeros() + u32::from(signed);
    let size = size.max(bits.div_ceil(7) as usize).max(1);
    (0..size).map(move |index| (wide >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < size) << 7)
}

/// Up to 16 bytes as one integer.
pub(crate) fn read_word(bytes: &[u8], big_endian: bool) -> u128 {
    let push = |bits: u128, byte: &u8| bits << 8 | u128::from(*byte);
    if big_endian {
        bytes.iter().fold(0, push)
    } else {
        bytes.iter().rev().fold(0, push)
    }
}
