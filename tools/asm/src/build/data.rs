//! The builder's data, filling and alignment.

use isagen_runtime::Word;
use isagen_runtime::tables::form::Cell;

use super::{
    Assembler, Expr, FixupKind, Fragment, FragmentKind, Pattern, SectionId, Term, fills_too_much,
    leb128, store,
};
use crate::error::{Error, Result, fail};
use crate::limits::{MAX_ALIGN, MAX_FILL, MAX_ZEROS};
use crate::target::IsaExt;

/// As the width of a number: one cell, on a machine whose addresses do not count bytes.
pub const ONE_CELL: u8 = u8::MAX;

impl Assembler<'_> {
    /// Writes `bytes` as data. Where addresses do not count bytes, each is a number of its own.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self.isa.cell() {
            Cell::BYTE => self.whole_cells(bytes),
            _ => bytes.iter().try_for_each(|&it| self.integer(1, it.into())),
        }
    }

    #[inline]
    fn whole_cells(&mut self, bytes: &[u8]) -> Result<()> {
        if self.current().header.is_zeros() && bytes.iter().all(|&byte| byte == 0) {
            return self.zeros(self.isa.cell().count(bytes.len() as u64));
        }
        self.append(false, bytes)
    }

    /// Writes a number of `width` bytes, from 1 to 8 or [`ONE_CELL`], in as many cells as that takes.
    #[inline]
    pub fn integer(&mut self, width: u8, value: i64) -> Result<()> {
        if !(1..=8).contains(&width) && (width != ONE_CELL || self.isa.cell() == Cell::BYTE) {
            fail!("a number takes 1 to 8 bytes, not {width}");
        }
        let mut buffer = [0; 16];
        let size = self.store_number(&mut buffer, width, value)?;
        self.whole_cells(&buffer[..size])
    }

    /// Puts at the start of `out` what [`Self::integer`] writes, and gives its size in bytes.
    #[inline]
    pub(crate) fn store_number(&self, out: &mut [u8], width: u8, value: i64) -> Result<usize> {
        let (cell, big_endian) = (self.isa.cell(), self.isa.is_big_endian());
        if cell == Cell::BYTE {
            return store(&mut out[..width.into()], value, big_endian).map(|()| width.into());
        }
        let bits = if width == ONE_CELL {
            cell.bits
        } else {
            8 * width
        };
        if !(-1 << (bits - 1)..1 << bits).contains(&i128::from(value)) {
            fail!("{value} does not fit {bits} bits");
        }
        let (count, size) = (bits.div_ceil(cell.bits), cell.bytes() as usize);
        for (room, index) in out.chunks_mut(size).zip(0..count) {
            let position = if big_endian { count - 1 - index } else { index };
            let part = (i128::from(value) >> (position * cell.bits)) as u128 & !(!0 << cell.bits);
            room.copy_from_slice(&Word::new(part, size as u8, big_endian));
        }
        Ok(usize::from(count) * size)
    }

    /// Fails on a machine whose addresses do not count bytes, where `what` has no meaning.
    pub(crate) fn require_bytes(&self, what: &str) -> Result<()> {
        if self.isa.cell() != Cell::BYTE {
            fail!(
                "{what} needs addresses that count bytes; write `.word`, with `.rept` to repeat it"
            );
        }
        Ok(())
    }

    /// Writes the value of `expr` as [`Self::integer`] does.
    pub fn value(&mut self, width: u8, expr: Expr) -> Result<()> {
        self.check_expr(expr)?;
        if let Term::Constant(number) = self.terms[expr] {
            return self.integer(width, number);
        }
        let start = self.begin(false, width.min(8).into())?.len();
        self.integer(width, 0)?;
        self.fixup(start, expr, FixupKind::Data(width));
        Ok(())
    }

    /// Writes the value of `expr` in LEB128.
    pub fn leb128(&mut self, expr: Expr, signed: bool) -> Result<()> {
        self.check_expr(expr)?;
        self.require_bytes("LEB128")?;
        let Term::Constant(number) = self.terms[expr] else {
            self.begin(false, 1)?;
            self.placeholder(FragmentKind::Leb128 { expr, signed }, 1);
            return Ok(());
        };
        let section = self.begin(false, 10)?;
        section.data.extend(leb128(number, signed, 1));
        Ok(())
    }

    /// Writes zeros at `count` addresses.
    pub fn zeros(&mut self, count: u64) -> Result<()> {
        self.fill(count, &[0])
    }

    /// Writes `pattern`, `count` times.
    pub fn fill(&mut self, count: u64, pattern: &[u8]) -> Result<()> {
        self.check_pattern(pattern)?;
        let count = self.isa.cell().size(count);
        let (size, section) = (count.saturating_mul(pattern.len() as u64), self.current());
        let all_zeros = pattern.iter().all(|&byte| byte == 0);
        if section.header.is_zeros() && all_zeros {
            let total = section.zeros.saturating_add(size);
            if total > MAX_ZEROS {
                let message = format!("a section has at most {MAX_ZEROS} zeros");
                return Err(Error::limit(message));
            }
            self.check_fits_file("the section's size", total)?;
            self.current().zeros = total;
        } else if size > MAX_FILL {
            return Err(fills_too_much());
        } else if size != 0 {
            let data = &mut self.begin(false, size)?.data;
            match pattern {
                [byte] => data.resize(data.len() + size as usize, *byte),
                _ => data.append(&mut pattern.repeat(count as usize)),
            }
        }
        Ok(())
    }

    /// Fails if `pattern` cannot be repeated to fill cells.
    pub(super) fn check_pattern(&self, pattern: &[u8]) -> Result<()> {
        match pattern {
            [0] => Ok(()),
            _ => self.require_bytes("filling with other than zeros"),
        }
    }

    /// Pads to a multiple of `bytes`: code with instructions that do nothing, and data with zeros.
    pub fn align(&mut self, bytes: u64) -> Result<()> {
        self.align_with(bytes, None, u64::MAX)
    }

    /// Pads to a multiple of `bytes` with `fill`, or by default as [`Self::align`] does. Pads
    /// nothing if that would take more than `most` bytes.
    pub fn align_with(&mut self, bytes: u64, fill: Option<u8>, most: u64) -> Result<()> {
        self.align_with_pattern(bytes, fill.map(Pattern::byte), most)
    }

    pub(crate) fn align_with_pattern(
        &mut self,
        bytes: u64,
        fill: Option<Pattern>,
        most: u64,
    ) -> Result<()> {
        fill.map_or(Ok(()), |it| self.check_pattern(&it.bytes()))?;
        let (align, most) = (checked_alignment(bytes)?, most.min(MAX_ALIGN) as u32);
        let section = self.current();
        section.align = section.align.max(bytes);
        let has_code = section.header.is_code() && !section.header.is_zeros();
        let fill = fill.or((!has_code).then_some(Pattern::byte(0)));
        if fill.is_none() {
            if self.leave_padding_to_linker(bytes)? {
                return Ok(());
            }
            self.keep_for_padding();
        }
        let size = padding(self.address_so_far(), align, most);
        match (self.current().fragments.is_empty(), fill) {
            (false, _) => {
                let power = align.ilog2() as u8;
                self.placeholder(FragmentKind::Align { power, most, fill }, 0);
            }
            (true, _) if size == 0 => {}
            (true, Some(fill)) => {
                self.zeros(u64::from(size) % fill.width())?;
                self.fill(u64::from(size) / fill.width(), &fill.bytes())?;
            }
            (true, None) => self.fillers(u64::from(size) * self.isa.cell().bytes())?,
        }
        Ok(())
    }

    /// Pads with zeros to a multiple of `bytes`, a power of two. No mapping symbol marks them.
    pub(crate) fn align_unmarked(&mut self, bytes: u8) {
        let section = self.current();
        section.align = section.align.max(bytes.into());
        let (power, most, fill) = (bytes.ilog2() as u8, bytes.into(), Some(Pattern::byte(0)));
        self.placeholder(FragmentKind::Align { power, most, fill }, 0);
    }

    /// Writes `size` bytes of instructions that do nothing.
    pub(crate) fn fillers(&mut self, size: u64) -> Result<()> {
        self.begin(true, size)?;
        let data = &mut self.sections[self.current.index()].data;
        self.isa.pad_code(size as usize, data);
        Ok(())
    }

    /// The address that alignment in `section` counts from: the start of its bank for the first
    /// section of each in raw output, and otherwise 0, as a section starts at a multiple of its greatest alignment.
    pub(crate) fn origin(&self, section: SectionId) -> u64 {
        let own = self.sections[section.index()].bank_start;
        (self.base).map_or(0, |base| {
            own.unwrap_or(if section.0 == 0 { base } else { 0 })
        })
    }

    /// The end of the current section, from its origin, if no fragment were to change its size.
    pub(crate) fn address_so_far(&self) -> u64 {
        (self.origin(self.current)).wrapping_add(self.isa.cell().count(self.place().offset))
    }

    /// Adds a fragment of `size` bytes for now, which one byte of the data stands for.
    pub(crate) fn placeholder(&mut self, kind: FragmentKind, size: u32) {
        let start = self.current().data.len() as u32;
        self.current().data.push(0);
        self.add_fragment(kind, start, Some(size));
    }

    /// Makes a fragment of the data from `start` on. Without a `size`, it has that of this data.
    #[inline]
    pub(crate) fn add_fragment(&mut self, kind: FragmentKind, start: u32, size: Option<u32>) {
        let (location, section) = (self.location, self.current());
        let end = section.data.len() as u32;
        section.fragments.push(Fragment {
            start,
            end,
            size: size.unwrap_or(end - start),
            location,
            kind,
        });
    }
}

/// The bytes from `address` to a multiple of `align`; none if they are more than `most`.
pub(crate) fn padding(address: u64, align: u32, most: u32) -> u32 {
    let size = (address as u32).wrapping_neg() & (align - 1);
    if size <= most { size } else { 0 }
}

pub(crate) fn checked_alignment(bytes: u64) -> Result<u32> {
    if bytes > MAX_ALIGN {
        fail!("an alignment is at most {} MiB", MAX_ALIGN >> 20);
    }
    if !bytes.is_power_of_two() {
        fail!("an alignment is a power of two, not {bytes}");
    }
    Ok(bytes as u32)
}
