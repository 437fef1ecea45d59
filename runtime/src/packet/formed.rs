//! A packet whose order is settled and whose known operands are encoded.

use core::ops::Deref;

use super::error::{Fault, PacketError};
use super::hook::{Arrangement, Kind, Member};
use super::packer::Packer;
use crate::error::{EncodeError, InstError, OperandError};
use crate::id::FormId;
use crate::inst::{Context, Inst};
use crate::tables::packet::MAX_WORDS;
use crate::tables::pool::set_bits;

/// A legal packet with its order settled, from [`Packer::form`]. It is small, and no longer refers
/// to the written instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Formed {
    pub(super) arrangement: Arrangement,
    /// By the place as written of a member's first instruction, or of a second half.
    pub(super) encoded: [Encoded; MAX_WORDS],
    /// How many instructions were written.
    pub(super) written: u8,
}

/// One instruction's bits, without framing, symbols or a new value's distance.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoded {
    pub(super) bits: u64,
    /// The value of its prefix.
    high: u32,
    pub(super) symbols: [u32; 2],
    pub(super) symbolic: u32,
    /// The place as written of its producer, and the low bit of the distance to it.
    pub(super) producer: Option<(u8, bool)>,
}

/// An instruction in a [`Formed`] packet.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Its form, which for a compound or a half is not the one written.
    pub form: FormId,
    /// A bit for each written instruction that it stands for; 0 for padding.
    pub sources: u8,
    /// The bytes in the packet before its word.
    pub offset: u8,
    /// Where its bits start in that word.
    pub shift: u8,
    /// Whether the word before is its prefix.
    pub prefixed: bool,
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

/// An encoded packet. It derefs to its bytes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct PacketBytes {
    bytes: [u8; 8 * MAX_WORDS],
    len: usize,
}

impl PacketBytes {
    /// Its bytes followed by zeros, for callers that copy a fixed amount and then truncate.
    #[inline]
    pub const fn padded(&self) -> &[u8; 8 * MAX_WORDS] {
        &self.bytes
    }
}

impl Deref for PacketBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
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
        let (mut members, mut end, mut second) =
            (formed.arrangement.iter(), 0, None::<(u8, FormId)>);
        core::iter::from_fn(move || {
            let (form, source, sources, shift, prefixed) = match second.take() {
                Some((other, form)) => (form, other, 1u8 << other, pair.second.shift, false),
                None => {
                    let member @ &Member {
                        form,
                        source,
                        prefixed,
                        kind,
                    } = members.next()?;
                    end += (1 + u8::from(prefixed)) * step;
                    if let Kind::Pair(other, other_form) = kind {
                        second = Some((other, other_form));
                        (form, source, 1 << source, pair.first.shift, prefixed)
                    } else {
                        (form, source, member.sources(), 0, prefixed)
                    }
                }
            };
            let encoded = &formed.encoded[usize::from(source)];
            Some(Part {
                form,
                sources,
                offset: end - step,
                shift,
                prefixed,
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
            Some(_) if widens && full => Err(Fault::Full(self.tables.words).of(part.sources)),
            Some(member) if widens => {
                member.prefixed = true;
                Ok(())
            }
            _ => Err(Fault::Encode(EncodeError::Prefix).of(part.sources)),
        }
    }

    /// Adds as many fillers as it can, up to `most`, orders the packet again, and says how many.
    pub fn pad(&self, formed: &mut Formed, most: usize) -> usize {
        let (mut padded, before) = (formed.arrangement, formed.arrangement.words());
        while padded.words() < (before + most).min(self.tables.words.into()) {
            let Some(filler) = self.filler() else { break };
            padded.push(filler);
            let mut ordered = Formed {
                arrangement: padded,
                ..*formed
            };
            if self.order(&mut ordered.arrangement).is_err()
                || self.check_distances(&ordered).is_err()
            {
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
    ) -> Result<PacketBytes, PacketError<'t>> {
        if !formed.has_symbols() {
            return self.encode_known(formed);
        }
        let mut filled = *formed;
        for part in self.parts(formed) {
            for (operand, handle) in part.symbols() {
                let Some(value) = value(&part, operand, handle) else {
                    continue;
                };
                let source = formed
                    .arrangement
                    .iter()
                    .find(|it| it.sources() == part.sources);
                let source = source.map_or(part.sources.trailing_zeros() as u8, |it| it.source);
                let encoded = &mut filled.encoded[usize::from(source)];
                self.fill(encoded, &part, operand, value, address)
                    .map_err(|misfit| {
                        let refusal = InstError::Operand(operand as u8, misfit);
                        Fault::from(refusal).of(part.sources)
                    })?;
            }
        }
        self.encode_known(&filled)
    }

    fn fill(
        &self,
        encoded: &mut Encoded,
        part: &Part,
        operand: usize,
        value: i64,
        address: u64,
    ) -> Result<(), OperandError> {
        let context = Context {
            prefix: part.prefixed.then_some(0),
            ..Context::at(address)
        };
        encoded.bits |= self
            .isa
            .encode_operand(part.form, operand, value, &context)? as u64;
        if part.prefixed && self.forms.form(part.form).extendable() == Some(operand) {
            encoded.high = self
                .forms
                .split(self.forms.field(part.form, operand), value)?
                .0;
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
    ) -> Result<(), Fault<'t>> {
        // Any distance will do here: `encode_known` replaces it once the order is final.
        let context = Context {
            prefix: prefixed.then_some(0),
            distance: 1,
            ..Context::at(address)
        };
        encoded.bits = self
            .isa
            .encode_bits(inst, &context)
            .map_err(Fault::Encode)? as u64;
        let extended = self.forms.form(inst.form).extendable().filter(|_| prefixed);
        if let Some(operand) = extended.filter(|operand| inst.symbolic >> operand & 1 == 0) {
            let split = self
                .forms
                .split(self.forms.field(inst.form, operand), inst.values[operand]);
            encoded.high = split.map_or(0, |(high, _)| high);
        }
        encoded.symbolic = inst.symbolic;
        for (count, operand) in set_bits(inst.symbolic).enumerate() {
            *encoded.symbols.get_mut(count).ok_or(Fault::ManySymbols)? =
                inst.values[operand] as u32;
        }
        Ok(())
    }

    /// The bytes of `formed`, with zeros for its symbols.
    #[inline]
    pub fn encode_known(&self, formed: &Formed) -> Result<PacketBytes, PacketError<'t>> {
        let (tables, pair) = (self.tables, &self.tables.pair);
        let mut out = PacketBytes {
            bytes: [0; 8 * MAX_WORDS],
            len: 0,
        };
        let mut index = 0;
        let mut put = |bits: u64, last: Option<u8>| {
            let frame = last.unwrap_or_else(|| self.frame(formed, index));
            let (word, len) = (
                bits & !tables.frame.place(u64::MAX) | tables.frame.place(frame.into()),
                usize::from(tables.word_bytes),
            );
            let bytes = match self.forms.big_endian {
                true => (word << (64 - 8 * len)).to_be_bytes(),
                false => word.to_le_bytes(),
            };
            out.bytes[out.len..][..8].copy_from_slice(&bytes);
            (out.len, index) = (out.len + len, index + 1);
        };
        for (at, member) in formed.arrangement.iter().enumerate() {
            let encoded = &formed.encoded[usize::from(member.source)];
            let last = (at + 1 == formed.arrangement.len()).then_some(tables.last);
            if let Some(prefix) = tables.prefix.filter(|_| member.prefixed) {
                let field = self
                    .forms
                    .field(prefix, self.forms.form(prefix).extended.into());
                put(
                    self.fixed_bits(prefix) | self.forms.place(field, encoded.high.into()) as u64,
                    None,
                );
            }
            match member.kind {
                Kind::Filler => put(self.fixed_bits(member.form), last),
                Kind::Pair(other, second) => {
                    let select = self.select(member.form, second).unwrap_or(0) as u64;
                    let ([high, low], second) =
                        (pair.select, formed.encoded[usize::from(other)].bits);
                    let halves = pair.first.place(encoded.bits) | pair.second.place(second);
                    put(
                        halves | high.place(select >> low.width) | low.place(select),
                        Some(pair.frame),
                    );
                }
                _ if encoded.producer.is_none() => put(encoded.bits, last),
                _ => put(self.with_distance(formed, at)?, last),
            }
        }
        Ok(out)
    }

    /// The framing bits of a word that is not the last.
    #[inline]
    fn frame(&self, formed: &Formed, word: u8) -> u8 {
        let suffixes = formed.arrangement.suffixes;
        if suffixes.0 == 0 {
            return self.tables.more;
        }
        let rows = self
            .tables
            .suffixes
            .iter()
            .filter(|row| suffixes.meets(row.set));
        let mut marks = rows.filter_map(|row| row.mark);
        marks
            .find(|mark| mark.0 == word)
            .map_or(self.tables.more, |mark| mark.1)
    }

    /// The bits of the member at `at`, with the distance to its producer.
    fn with_distance(&self, formed: &Formed, at: usize) -> Result<u64, PacketError<'t>> {
        let member = &formed.arrangement[at];
        let (encoded, traits) = (
            &formed.encoded[usize::from(member.source)],
            self.tables.traits(member.form),
        );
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
            return Err(Fault::Rule(rule).of(1 << source | member.sources()));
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
