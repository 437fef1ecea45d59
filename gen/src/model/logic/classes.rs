//! The values of classes as circuits. These state what the runtime's decoder and matcher test, and
//! tests hold the two against each other.

use isagen_runtime::Condition;
use isagen_runtime::tables::form::{ClassKind, Extension};

use super::{Bit, Formulas, Operands, Undecided, Word, constant, resized};
use crate::model::select::Constants;
use crate::model::{Class, Entry};

impl Formulas<'_> {
    /// Whether `key` is that of one of `rows` whose condition holds.
    fn is_listed(&mut self, key: &[Bit], rows: impl Iterator<Item = (Condition, u32)>) -> Bit {
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable();
        rows.dedup();
        let mut found = Bit::FALSE;
        for alike in rows.chunk_by(|a, b| a.0 == b.0) {
            let keys = Vec::from_iter(alike.iter().map(|it| it.1));
            let is_among = self.circuit.is_among(key, &keys);
            let is_on = self.satisfies(alike[0].0);
            let here = self.circuit.and(is_among, is_on);
            found = self.circuit.or(found, here);
        }
        found
    }

    /// Whether the CPU has an entry of `class` whose key is `key`, where `key_of` gives each
    /// entry's key.
    pub fn has_entry(&mut self, class: &Class, key: &[Bit], key_of: fn(&Entry) -> u16) -> Bit {
        let entries = class.entries.iter();
        self.is_listed(key, entries.map(|it| (it.needs, key_of(it).into())))
    }

    /// Looks `key` up among the entries of `class` that the CPU has, where `row` gives each one's
    /// key and result. Gives the first one's result, and whether there is one.
    pub fn entry(
        &mut self,
        class: &Class,
        key: &[Bit],
        row: fn(&Entry) -> (u16, u16),
    ) -> (Word, Bit) {
        let mut rows = Vec::from_iter(class.entries.iter().map(|it| (row(it), it.needs)));
        rows.sort_by_key(|((key, _), _)| *key);
        let alike = || rows.chunk_by(|a, b| a.0.0 == b.0.0);
        let lasts = alike().map(|it| (it[0].0.0.into(), it[it.len() - 1].0.1));
        let mut result = self.circuit.look_up(key, &Vec::from_iter(lasts));
        for alike in alike().filter(|it| it.iter().any(|row| row.0 != it[0].0)) {
            for &((own, to), needs) in alike.iter().rev().skip(1) {
                let applies = self.is_listed(key, [(needs, own.into())].into_iter());
                let to = constant(to.into(), 64);
                result = self.circuit.select(applies, &to, &result);
            }
        }
        let keys = rows.iter().map(|&((key, _), needs)| (needs, key.into()));
        (result, self.is_listed(key, keys))
    }

    /// The value that the decoder reads from a `field` of `class`, before any address is added,
    /// and whether it has one. The class's `where` is left to [`Self::meets`].
    pub fn decode(&mut self, class: &Class, field: &[Bit]) -> Result<(Word, Bit), Undecided> {
        if class.is_named() {
            return Ok(self.entry(class, field, |it| (it.code, it.value)));
        }
        let scaled = [&constant(0, class.scale.into()), field].concat();
        let scaled = resized(&scaled, 64, class.signed);
        let number = self.circuit.offset(&scaled, class.bias);
        let Some((decode, _)) = class.mapping else {
            return Ok((number, Bit::TRUE));
        };
        let (value, fails) = self.value(decode, &Operands::only(&number))?;
        Ok((value, !fails))
    }

    /// Whether `value` meets the `where` of `class`.
    pub fn meets(&mut self, class: &Class, value: &[Bit]) -> Result<Bit, Undecided> {
        self.holds(class.constraint, &Operands::only(value))
    }

    /// Whether the encoder has a field of `class` for `value`, with no prefix.
    pub fn encodes(&mut self, class: &Class, value: &[Bit]) -> Result<Bit, Undecided> {
        if class.is_named() {
            return Ok(self.has_entry(class, value, |it| it.value));
        }
        let meets = self.meets(class, value)?;
        let Some((decode, encode)) = class.mapping else {
            let fits = self.in_range(class, value).1;
            return Ok(self.circuit.and(fits, meets));
        };
        let (number, fails) = self.value(encode, &Operands::only(value))?;
        let (number, fits) = self.in_range(class, &number);
        let (back, back_fails) = self.value(decode, &Operands::only(&number))?;
        let is_same = self.circuit.equal(&back, value);
        let tests = [!fails, fits, !back_fails, is_same, meets];
        Ok(self.circuit.all(tests))
    }

    /// Whether an operand of `class` takes `value`, with a prefix if it can have one. A value
    /// that is in range and only misaligned gets none, unless it is `prefixed` anyway.
    pub fn takes(
        &mut self,
        class: &Class,
        value: &[Bit],
        prefixed: bool,
    ) -> Result<Bit, Undecided> {
        if class.kind == ClassKind::Address {
            return Ok(Bit::TRUE);
        }
        let encodes = self.encodes(class, value)?;
        if class.extension == Extension::Never || class.mapping.is_some() {
            return Ok(encodes);
        }
        let (min, max) = class.range();
        let within = match prefixed || class.extension == Extension::Always {
            true => Bit::FALSE,
            false => self.is_between(value, min, max),
        };
        let (fits, splits) = (self.in_range(class, value).1, self.fits_prefix(value));
        let widened = self.circuit.all([!fits, !within, splits]);
        Ok(self.circuit.or(encodes, widened))
    }

    /// Whether an operand and its prefix together can hold `value`.
    pub fn fits_prefix(&mut self, value: &[Bit]) -> Bit {
        self.fits_either_way(value, self.model.settings.prefix_width.max(1).into())
    }

    /// Whether `value` is a member of `set`.
    pub fn is_member(&mut self, value: &[Bit], set: &Constants) -> Bit {
        let (ranges, zeros) = set.parts();
        let within = Vec::from_iter(ranges.iter().map(|it| self.is_between(value, it.0, it.1)));
        let within = self.circuit.any(within);
        let misaligned = self.circuit.nonzero(&value[..zeros as usize]);
        self.circuit.and(within, !misaligned)
    }

    /// Whether `value` is from `min` to `max`.
    pub fn is_between(&mut self, value: &[Bit], min: i64, max: i64) -> Bit {
        let below = self.circuit.less(value, &constant(min, 64), true);
        let above = self.circuit.less(&constant(max, 64), value, true);
        self.circuit.and(!below, !above)
    }

    fn fits(&mut self, value: &[Bit], width: usize, signed: bool) -> Bit {
        self.circuit
            .equal(value, &resized(&value[..width], 64, signed))
    }

    fn fits_either_way(&mut self, value: &[Bit], width: usize) -> Bit {
        let [signed, unsigned] = [true, false].map(|signed| self.fits(value, width, signed));
        self.circuit.or(signed, unsigned)
    }

    /// `number`, or its other reading if the class wraps, and whether that is in the class's range.
    fn in_range(&mut self, class: &Class, number: &[Bit]) -> (Word, Bit) {
        let size = usize::from(class.scale + class.width);
        let fits = |formulas: &mut Self, number: &[Bit]| {
            let field = formulas.circuit.offset(number, class.bias.wrapping_neg());
            let fits = formulas.fits(&field, size, class.signed);
            let misaligned = formulas.circuit.nonzero(&field[..class.scale.into()]);
            formulas.circuit.and(fits, !misaligned)
        };
        let plain = fits(self, number);
        let size = match class.extension {
            Extension::Never if class.wraps => size,
            Extension::Never => return (number.to_vec(), plain),
            _ => self.model.settings.prefix_width.clamp(1, 64).into(),
        };
        let other = resized(&number[..size], 64, class.signed);
        let (has_other, other_fits) = (self.fits_either_way(number, size), fits(self, &other));
        let wraps = self.circuit.and(has_other, other_fits);
        let reading = self.circuit.select(plain, number, &other);
        (reading, self.circuit.or(plain, wraps))
    }

    /// Whether the register `value` of `class` can start a span of `count`.
    pub fn starts_span(&mut self, class: &Class, value: &[Bit], count: &[Bit]) -> Bit {
        let registers = &self.model.registers;
        let is_constant = |it: &&Entry| {
            class.kind == ClassKind::Registers
                && registers[usize::from(it.value)].constant.is_some()
        };
        let [is_long, is_longer] =
            [1, 2].map(|it| self.circuit.less(&constant(it, 64), count, true));
        let code = self.entry(class, value, |it| (it.value, it.code)).0;
        let off_four = self.circuit.and(is_longer, code[1]);
        let past = self.circuit.add(&code[..18], &count[..18]);
        let huge = self.circuit.nonzero(&count[16..]);
        let ends = class.entries.iter().filter(|it| !is_constant(it));
        let ends = self.is_listed(&past, ends.map(|it| (it.needs, u32::from(it.code) + 1)));
        let fits = self.circuit.all([!code[0], !off_four, !huge, ends]);
        let constant = class.entries.iter().filter(is_constant);
        let constant = constant.map(|it| (Condition::ALWAYS, it.value.into()));
        let constant = self.is_listed(value, constant);
        self.circuit.any([!is_long, fits, constant])
    }
}
