//! A packet whose order is settled and whose known operands are encoded.

use super::hook::{Arrangement, Kind, Member};
use super::packer::Packer;
use crate::error::{EncodeError, OperandError, PacketError};
use crate::id::FormId;
use crate::inst::{Context, Inst};
use crate::tables::packet::MAX_WORDS;
use crate::tables::pool::set_bits;
use crate::word::Word;

/// A legal packet with its order settled, from [`Packer::form`]. It is small, and no longer refers
/// to the written instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Formed {
    pub(super) arrangement: Arrangement,
    /// Each instruction's bits, by its position as written. A compound's are at its first
    /// instruction.
    pub(super) encoded: [Encoded; MAX_WORDS],
    /// How many instructions were written.
    pub(super) written: u8,
}

/// One instruction's bits, without framing, symbols or a new value's distance.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoded {
    pub(super) bits: u64,
    /// The value of the instruction's prefix.
    high: u32,
    pub(super) symbols: [u32; 2],
    pub(super) symbolic: u32,
    /// The position as written of the instruction's producer, and the low bit of the distance to
    /// it.
    pub(super) producer: Option<(u8, bool)>,
}

/// An instruction in a [`Formed`] packet.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The form, which for a compound or a half is not the one that was written.
    pub form: FormId,
    /// A bit for each written instruction that the part stands for; 0 for padding.
    pub sources: u8,
    /// The bytes in the packet before the part's word.
    pub offset: u8,
    /// The position in that word of the part's lowest bit.
    pub shift: u8,
    /// Whether the word before is the part's prefix.
    pub prefixed: bool,
    /// The part's position in [`Formed::encoded`].
    source: u8,
    symbols: [u32; 2],
    symbolic: u32,
}

impl Part {
    /// The index and the handle of each operand that is a symbol.
    #[inline]
    pub fn symbols(&self) -> impl Iterator<Item = (usize, u32)> + use<> {
        set_bits(self.symbolic).zip(self.symbols)
    }
}

impl Formed {
    /// Whether any operand is a symbol.
    #[inline]
    pub fn has_symbols(&self) -> bool {
        self.split().1.iter().any(|encoded| encoded.symbolic != 0)
    }

    /// The packet's arrangement and encodings, for a caller that stores many packets compactly.
    #[doc(hidden)]
    #[inline]
    pub fn split(&self) -> (&Arrangement, &[Encoded]) {
        (&self.arrangement, &self.encoded[..self.written.into()])
    }

    /// Rebuilds a packet from the results of [`Self::split`].
    #[doc(hidden)]
    pub fn join(arrangement: Arrangement, parts: &[Encoded]) -> Self {
        let mut encoded = [Encoded::default(); MAX_WORDS];
        encoded[..parts.len()].copy_from_slice(parts);
        Self {
            arrangement,
            encoded,
            written: parts.len() as u8,
        }
    }
}

impl<'t> Packer<'t> {
    /// The instructions of `formed` in memory order, without prefixes.
    #[inline]
    pub fn parts<'f>(&self, formed: &'f Formed) -> impl Iterator<Item = Part> + use<'f> {
        let (pair, step) = (self.tables.pair, self.tables.word_bytes);
        let (mut members, mut end, mut second) = (formed.arrangement.iter(), 0, None);
        core::iter::from_fn(move || {
            let (mut member, mut shift) = match second.take() {
                Some(half) => (half, pair.second.shift),
                None => {
                    let member = *members.next()?;
                    end += (1 + u8::from(member.prefixed)) * step;
                    (member, 0)
                }
            };
            if let Kind::Pair(other, form) = member.kind {
                second = Some(Member::single(form, other, false));
                (member.kind, shift) = (Kind::Single, pair.first.shift);
            }
            let (sources, encoded) = (
                member.sources(),
                &formed.encoded[usize::from(member.source)],
            );
            Some(Part {
                form: member.form,
                sources,
                offset: end - step,
                shift,
                prefixed: member.prefixed,
                source: member.source,
                symbols: encoded.symbols,
                symbolic: if sources == 0 { 0 } else { encoded.symbolic },
            })
        })
    }

    /// Gives `part` a prefix, for a symbol that turned out not to fit. The order stays.
    pub fn extend(&self, formed: &mut Formed, part: &Part) -> Result<(), PacketError<'t>> {
        let full = formed.arrangement.words() >= self.tables.words.into();
        let extendable = self.forms.form(part.form).extendable();
        let widens = extendable.is_some_and(|operand| part.symbolic >> operand & 1 == 1);
        let mut members = formed.arrangement.iter_mut();
        match members.find(|it| it.kind != Kind::Filler && part.sources >> it.source & 1 == 1) {
            Some(member) if member.prefixed => Ok(()),
            Some(_) if widens && full => Err(PacketError::full(self.tables.words).of(part.sources)),
            Some(member) if widens => {
                member.prefixed = true;
                Ok(())
            }
            _ => Err(PacketError::from(EncodeError::Prefix).of(part.sources)),
        }
    }

    /// Adds as many fillers as fit, up to `most`, and orders the packet again. Gives their number.
    pub fn pad(&self, formed: &mut Formed, most: usize) -> usize {
        let (mut padded, before) = (formed.arrangement, formed.arrangement.words());
        while padded.words() < (before + most).min(self.tables.words.into()) {
            let Some(filler) = self.tables.filler else {
                break;
            };
            padded.push(Member::filler(filler));
            let mut ordered = *formed;
            ordered.arrangement = padded;
            let legal = self.order(&mut ordered.arrangement);
            if legal.and_then(|()| self.check_distances(&ordered)).is_err() {
                break;
            }
            *formed = ordered;
        }
        formed.arrangement.words() - before
    }

    /// The bytes of `formed` at `address`. `value` gives a symbol's value from its part, operand and
    /// handle; a `relative` one counts from `address`. `None` leaves its bits zero.
    #[inline]
    pub fn encode(
        &self,
        formed: &Formed,
        address: u64,
        mut value: impl FnMut(&Part, usize, u32) -> Option<i64>,
    ) -> Result<Word<{ 8 * MAX_WORDS }>, PacketError<'t>> {
        if !formed.has_symbols() {
            return self.encode_known(formed);
        }
        let mut filled = *formed;
        for part in self.parts(formed) {
            for (operand, handle) in part.symbols() {
                let Some(value) = value(&part, operand, handle) else {
                    continue;
                };
                let encoded = &mut filled.encoded[usize::from(part.source)];
                let refuse = |error| EncodeError::Operand(operand as u8, error);
                self.fill(encoded, &part, (operand, value), address)
                    .map_err(|error| PacketError::from(refuse(error)).of(part.sources))?;
            }
        }
        self.encode_known(&filled)
    }

    /// Puts the value of a symbolic operand of `part` into `encoded`.
    fn fill(
        &self,
        encoded: &mut Encoded,
        part: &Part,
        (operand, value): (usize, i64),
        address: u64,
    ) -> Result<(), OperandError> {
        let (isa, forms, mut context) = (&self.isa, self.forms, Context::at(address));
        context.prefix = part.prefixed.then_some(0);
        encoded.bits |= isa.encode_operand(part.form, operand, value, &context)? as u64;
        if part.prefixed && forms.form(part.form).extendable() == Some(operand) {
            encoded.high = forms.split(forms.field(part.form, operand), value)?.0;
        }
        Ok(())
    }

    /// Encodes what is known of `inst`.
    #[inline]
    pub(super) fn encode_inst(
        &self,
        inst: &Inst,
        prefixed: bool,
        address: u64,
        encoded: &mut Encoded,
    ) -> Result<(), PacketError<'t>> {
        let (forms, mut context) = (self.forms, Context::at(address));
        // Any distance will do here: `encode_known` replaces it once the order is final.
        (context.prefix, context.distance) = (prefixed.then_some(0), 1);
        encoded.bits = self.isa.encode_bits(inst, &context)? as u64;
        let extended = forms.form(inst.form).extendable().filter(|_| prefixed);
        if let Some(operand) = extended.filter(|operand| inst.symbolic >> operand & 1 == 0) {
            let split = forms.split(forms.field(inst.form, operand), inst.values[operand]);
            encoded.high = split.map_or(0, |(high, _)| high);
        }
        encoded.symbolic = inst.symbolic;
        for (count, operand) in set_bits(inst.symbolic).enumerate() {
            let too_many = PacketError::rule("at most two operands can be symbols");
            *encoded.symbols.get_mut(count).ok_or(too_many)? = inst.values[operand] as u32;
        }
        Ok(())
    }

    /// The bytes of `formed`, with zeros for its symbols.
    #[inline]
    pub fn encode_known(
        &self,
        formed: &Formed,
    ) -> Result<Word<{ 8 * MAX_WORDS }>, PacketError<'t>> {
        let (forms, tables, pair) = (self.forms, self.tables, &self.tables.pair);
        let (mut bytes, mut index) = ([0; 8 * MAX_WORDS], 0);
        let mut put = |bits: u64, last: Option<u8>| {
            let frame = last.unwrap_or_else(|| self.frame(formed, index));
            let word = bits & !tables.frame.place(u64::MAX) | tables.frame.place(frame.into());
            let word = match forms.big_endian {
                true => (word << (64 - 8 * tables.word_bytes)).to_be_bytes(),
                false => word.to_le_bytes(),
            };
            bytes[usize::from(index * tables.word_bytes)..][..8].copy_from_slice(&word);
            index += 1;
        };
        for (at, member) in formed.arrangement.iter().enumerate() {
            let encoded = &formed.encoded[usize::from(member.source)];
            let last = (at + 1 == formed.arrangement.len()).then_some(tables.last);
            if let Some(prefix) = tables.prefix.filter(|_| member.prefixed) {
                let field = forms.field(prefix, forms.form(prefix).extended.into());
                let value = forms.place(field, encoded.high.into()) as u64;
                put(self.fixed_bits(prefix) | value, None);
            }
            match member.kind {
                Kind::Filler => put(self.fixed_bits(member.form), last),
                Kind::Pair(other, second) => {
                    let select = self.select(member.form, second).unwrap_or(0) as u64;
                    let [high, low] = pair.select;
                    let select = high.place(select >> low.width) | low.place(select);
                    let second = formed.encoded[usize::from(other)].bits;
                    let halves = pair.first.place(encoded.bits) | pair.second.place(second);
                    put(halves | select, Some(pair.frame));
                }
                _ if encoded.producer.is_none() => put(encoded.bits, last),
                _ => put(self.with_distance(formed, at)?, last),
            }
        }
        Ok(Word {
            bytes,
            len: index * tables.word_bytes,
            big_endian: forms.big_endian,
        })
    }

    /// The framing bits of a word that is not the last.
    #[inline]
    fn frame(&self, formed: &Formed, word: u8) -> u8 {
        let suffixes = formed.arrangement.suffixes;
        if suffixes == 0 {
            return self.tables.more;
        }
        let mut marks = self.tables.suffixes_in(suffixes).filter_map(|row| row.mark);
        let mark = marks.find(|mark| mark.0 == word);
        mark.map_or(self.tables.more, |mark| mark.1)
    }

    /// The bits of the member at `at`, with the distance to its producer.
    fn with_distance(&self, formed: &Formed, at: usize) -> Result<u64, PacketError<'t>> {
        let member = &formed.arrangement[at];
        let encoded = &formed.encoded[usize::from(member.source)];
        let traits = self.tables.traits(member.form);
        let (Some((source, odd)), Some(operand)) = (encoded.producer, traits.consumes) else {
            return Ok(encoded.bits);
        };
        let field = self.forms.field(member.form, operand.into());
        let mask = self.forms.place(field, u64::MAX) as u64;
        let before = formed.arrangement[..at].iter().rev();
        let mut counted =
            before.filter(|it| !traits.counted || self.tables.traits(it.form).counted);
        let back = counted.position(|it| it.sources() >> source & 1 == 1);
        let distance = back.map(|back| (back as u64 + 1) << 1 | u64::from(odd));
        let Some(distance) = distance.filter(|distance| distance >> mask.count_ones() == 0) else {
            let rule = "the producer of a new value has to come shortly before its consumer";
            return Err(PacketError::rule(rule).of(1 << source | member.sources()));
        };
        Ok(encoded.bits & !mask | self.forms.place(field, distance) as u64)
    }

    pub(super) fn check_distances(&self, formed: &Formed) -> Result<(), PacketError<'t>> {
        (0..formed.arrangement.len()).try_for_each(|at| self.with_distance(formed, at).map(drop))
    }

    /// The bits of `form` with zeros for its operands.
    #[inline]
    fn fixed_bits(&self, form: FormId) -> u64 {
        u64::from_le_bytes(self.isa.target().encode_tables().low[form.index()])
    }
}
