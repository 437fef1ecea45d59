//! Directives that write data or move the location counter.

use isagen_runtime::Value;

use super::arguments::Arguments;
use super::floats;
use super::reader::Reader;
use crate::build::{Expr, Pattern};
use crate::error::{Error, Result, fail};
use crate::limits::MAX_ALIGN;
use crate::target::IsaExt;

impl Reader<'_, '_> {
    /// Runs `item` for each of the arguments, which commas separate.
    pub(super) fn list<'s>(
        &mut self,
        args: &mut Arguments<'s>,
        mut item: impl FnMut(&mut Self, &mut Arguments<'s>) -> Result<()>,
    ) -> Result<()> {
        let mut more = !args.is_empty();
        while more {
            self.asm.location = args.location();
            item(self, args).map_err(|error| error.at(self.asm.location))?;
            more = args.comma();
        }
        Ok(())
    }

    pub(super) fn integers(&mut self, args: &mut Arguments, width: u8) -> Result<()> {
        self.packet.iter_mut().for_each(|it| it.has_data = true);
        self.list(args, |reader, args| match args.value(reader.asm)? {
            Value::Number(number) => reader.asm.integer(width, number),
            Value::Symbol(handle) => reader.asm.value(width, Expr(handle)),
        })
    }

    pub(super) fn floats(&mut self, args: &mut Arguments, width: u8) -> Result<()> {
        self.list(args, |reader, args| {
            let bits = floats::parse(&String::from_utf8_lossy(args.until_comma()), width)?;
            reader.asm.integer(width, bits as i64)
        })
    }

    /// A number of 16 bytes. One that is not written out has 64 bits, and is extended with its
    /// sign.
    pub(super) fn wide_integer(&mut self, args: &mut Arguments) -> Result<()> {
        self.asm.require_bytes("`.octa`")?;
        let mut after = args.clone();
        let number = match (after.wide_integer(), after.peek()) {
            (Ok(number), [] | [b',', ..]) => {
                *args = after;
                number
            }
            _ => args.integer(self.asm)? as u128,
        };
        self.asm.bytes(&match self.asm.isa.is_big_endian() {
            true => number.to_be_bytes(),
            false => number.to_le_bytes(),
        })
    }

    pub(super) fn strings(&mut self, args: &mut Arguments, terminator: &[u8]) -> Result<()> {
        self.list(args, |reader, args| {
            reader.asm.bytes(&args.string()?)?;
            while args.peek().starts_with(b"\"") {
                reader.asm.bytes(&args.string()?)?;
            }
            reader.asm.bytes(terminator)
        })
    }

    pub(super) fn leb128(&mut self, args: &mut Arguments, signed: bool) -> Result<()> {
        self.list(args, |reader, args| {
            let expr = args.expression(reader.asm)?;
            reader.asm.leb128(expr, signed)
        })
    }

    /// The next argument, where it may be left out or empty.
    fn optional(&mut self, args: &mut Arguments) -> Result<Option<i64>> {
        if !args.comma() || args.is_empty() || args.peek().starts_with(b",") {
            return Ok(None);
        }
        args.integer(self.asm).map(Some)
    }

    fn fill_byte(&mut self, args: &mut Arguments) -> Result<Option<u8>> {
        match self.optional(args)? {
            Some(value @ -128..=255) => Ok(Some(value as u8)),
            Some(value) => fail!("{value} does not fit a byte"),
            None => Ok(None),
        }
    }

    pub(super) fn space(&mut self, args: &mut Arguments) -> Result<()> {
        let count = self.count(args, "a size")?;
        let byte = self.fill_byte(args)?.unwrap_or(0);
        self.asm.fill_later(count, Pattern::byte(byte))
    }

    /// A count, which may wait for the layout. Messages call the count `what`.
    fn count(&mut self, args: &mut Arguments, what: &str) -> Result<Value> {
        let before = args.clone();
        match args.value(self.asm)? {
            Value::Number(number @ ..0) => {
                Err(before.error(format_args!("{number} cannot be {what}")))
            }
            value => Ok(value),
        }
    }

    pub(super) fn fill(&mut self, args: &mut Arguments) -> Result<()> {
        let count = self.count(args, "a count")?;
        let width @ 0..=8 = self.optional(args)?.unwrap_or(1) else {
            fail!("the size of an item is at most 8 bytes");
        };
        let value = self.optional(args)?.unwrap_or(0);
        if width == 0 {
            return Ok(());
        }
        let pattern = Pattern::new(value, width as u8, self.asm.isa.is_big_endian())?;
        self.asm.fill_later(count, pattern)
    }

    /// An alignment, given in bytes or `as_power` of two, whose filler has `width` bytes.
    pub(super) fn align(&mut self, args: &mut Arguments, as_power: bool, width: u8) -> Result<()> {
        let number: u64 = args.number(self.asm, "an alignment")?;
        let greatest = u64::from(MAX_ALIGN.ilog2()) + 1;
        let bytes = if as_power {
            1 << number.min(greatest)
        } else {
            number
        };
        let big_endian = self.asm.isa.is_big_endian();
        let pattern = |value| Pattern::new(value, width, big_endian);
        let fill = self.optional(args)?.map(pattern).transpose()?;
        let most = self.optional(args)?.filter(|&most| most > 0);
        let most = most.map_or(u64::MAX, |most| most as u64);
        self.asm.align_with_pattern(bytes.max(1), fill, most)
    }

    pub(super) fn org(&mut self, args: &mut Arguments) -> Result<()> {
        let place = args.expression(self.asm)?;
        let fill = self.fill_byte(args)?.unwrap_or(0);
        self.asm.org_at(place, fill)
    }

    pub(super) fn include_bytes(&mut self, args: &mut Arguments) -> Result<()> {
        let (_, contents) = self.sources.load(&args.string()?, self.asm.location)?;
        let skip = self.optional(args)?.unwrap_or(0) as usize;
        let count = self.optional(args)?.map(|count| count as usize);
        let rest = contents.get(skip..);
        let part = rest.and_then(|rest| rest.get(..count.unwrap_or(rest.len())));
        let too_short = || Error::new(format_args!("the file has only {} bytes", contents.len()));
        self.asm.bytes(part.ok_or_else(too_short)?)
    }
}
