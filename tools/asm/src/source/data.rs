//! Directives that write data or move the location counter.

use isagen_runtime::Value;

use super::arguments::Arguments;
use super::reader::Reader;
use crate::error::{Error, Result, fail};
use crate::expression::Expr;
use crate::limits::MAX_ALIGN;
use crate::target::Facts;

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
        self.list(args, |reader, args| match args.value(reader.asm)? {
            Value::Number(number) => reader.asm.integer(width, number),
            Value::Symbol(handle) => reader.asm.value(width, Expr(handle)),
        })
    }

    pub(super) fn floats(&mut self, args: &mut Arguments, width: u8) -> Result<()> {
        self.list(args, |reader, args| {
            let text = String::from_utf8_lossy(args.until_comma());
            let parsed = match width {
                4 => text
                    .parse()
                    .map(|value: f32| (value.to_bits().into(), value.is_infinite())),
                _ => text
                    .parse()
                    .map(|value: f64| (value.to_bits(), value.is_infinite())),
            };
            match parsed {
                Ok((_, true)) if text.contains(|c: char| c.is_ascii_digit()) => {
                    fail!("{text} does not fit {width} bytes")
                }
                Ok((bits, _)) => reader.asm.integer(width, bits as i64),
                Err(_) => fail!("expected a decimal floating-point number"),
            }
        })
    }

    pub(super) fn strings(&mut self, args: &mut Arguments, terminator: &[u8]) -> Result<()> {
        self.list(args, |reader, args| {
            reader.asm.bytes(&args.string()?)?;
            while args.peek().starts_with(b"\"") {
                reader.asm.bytes(terminator)?;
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
        let count = args.number(self.asm, "a size")?;
        let byte = self.fill_byte(args)?.unwrap_or(0);
        self.asm.fill(count, &[byte])
    }

    pub(super) fn fill(&mut self, args: &mut Arguments) -> Result<()> {
        let count = args.number(self.asm, "a count")?;
        let width @ 1..=8 = self.optional(args)?.unwrap_or(1) else {
            fail!("the size of an item is 1 to 8 bytes");
        };
        let value = self.optional(args)?.unwrap_or(0);
        let pattern = &mut [0; 8][..width as usize];
        crate::section::store(pattern, value, self.asm.isa.is_big_endian())?;
        self.asm.fill(count, pattern)
    }

    pub(super) fn align(&mut self, args: &mut Arguments, as_power: bool) -> Result<()> {
        let number: u64 = args.number(self.asm, "an alignment")?;
        let bytes = if as_power {
            1 << number.min(MAX_ALIGN.ilog2() as u64 + 1)
        } else {
            number
        };
        let fill = self.fill_byte(args)?;
        let most = self.optional(args)?.filter(|&most| most > 0);
        self.asm.align_with(
            bytes.max(1),
            fill,
            most.map_or(u64::MAX, |most| most as u64),
        )
    }

    pub(super) fn org(&mut self, args: &mut Arguments) -> Result<()> {
        let offset = args.number(self.asm, "an offset")?;
        let fill = self.fill_byte(args)?.unwrap_or(0);
        self.asm.org(offset, fill)
    }

    pub(super) fn include_bytes(&mut self, args: &mut Arguments) -> Result<()> {
        let (_, contents) = self.sources.load(&args.string()?, self.asm.location)?;
        let skip = self.optional(args)?.unwrap_or(0) as usize;
        let count = self.optional(args)?.map(|count| count as usize);
        let part = contents
            .get(skip..)
            .and_then(|rest| rest.get(..count.unwrap_or(rest.len())));
        let too_short = || Error::new(format_args!("the file has only {} bytes", contents.len()));
        self.asm.bytes(part.ok_or_else(too_short)?)
    }
}
