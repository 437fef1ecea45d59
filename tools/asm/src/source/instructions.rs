//! Statements that are instructions, and the packets around them.

use isagen_runtime::packet::{CachedEncoding, JOIN};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::text::is_name_byte;
use isagen_runtime::{Inst, SpaceId, Symbols, Value, set_bits};

use super::Arguments;
use super::cache::{CachedStatement, KeyText, PackedInst};
use super::reader::Reader;
use super::registers::RegisterNames;
use super::template::SymbolOperand;
use crate::build::{Assembler, Expr};
use crate::error::{Error, Location, Result, fail, quoted};
use crate::target::IsaExt;

/// A packet whose closing bracket is still to come.
#[derive(Clone, Copy)]
pub(super) struct OpenPacket {
    pub location: Location,
    /// Whether one of the instructions was wrong, which makes checking the rest pointless.
    pub broken: bool,
    /// Whether a directive wrote the packet's words.
    pub has_data: bool,
}

/// Splits `call f` into `call ` and `f`, and `lui a0, %hi(f)` into `lui a0, %hi(` and `f`.
/// A name of up to three bytes is most likely a register, and is not split off.
#[inline]
fn split_last_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inner = text.strip_suffix(b")");
    let text = inner.unwrap_or(text);
    let (before, name) = text.split_at(text.iter().rposition(|&byte| !is_name_byte(byte))? + 1);
    (name.len() > 3 && inner.is_some() == before.ends_with(b"(")).then_some((before, name))
}

/// The handle of `name`, if the matcher can take it for nothing but an address.
fn plain_symbol(asm: &mut Assembler, registers: &RegisterNames, name: &[u8]) -> Option<u32> {
    let is_plain = asm.isa.is_plain_name(name) && registers.replace(name).is_none();
    match is_plain.then(|| asm.scope().symbol(name))?? {
        Value::Symbol(handle) => Some(handle),
        Value::Number(_) => None,
    }
}

/// Writes a valid `inst`, or adds it to the open packet.
#[inline(always)]
fn emit(
    asm: &mut Assembler,
    inst: &Inst,
    in_packet: bool,
    encoding: Option<CachedEncoding>,
) -> Result<()> {
    match (in_packet, encoding) {
        (true, Some(encoding)) => asm.add_with_encoding(inst, encoding),
        (true, None) => asm.add_to_packet(inst),
        (false, _) => asm.valid_instruction(inst),
    }
}

impl Reader<'_, '_> {
    /// Writes the statement `text`, which `rest` starts with, if the cache has it.
    #[inline(always)]
    pub(super) fn write_cached(&mut self, text: &[u8], rest: &[u8]) -> Option<Result<()>> {
        let (generation, asm) = (self.asm.generation, &mut *self.asm);
        let known = |key| self.cache.get(key, generation);
        let (cached, symbol) = match known(KeyText::new(rest, text.len(), false)) {
            Some(cached) => (cached, 0),
            None => {
                let (before, name) = split_last_name(text)?;
                let cached = known(KeyText::new(rest, before.len(), true))?;
                (cached, plain_symbol(asm, &self.register_names, name)?)
            }
        };
        self.lines.flush(asm);
        let notified = self.hooks.instruction(text, cached.form(), asm);
        let (inst, in_packet) = (&mut self.inst, self.packet.is_some());
        Some(notified.and_then(|()| {
            let (matched, encoding) = match cached {
                CachedStatement::Bytes(_, bytes) => return asm.repeat(bytes),
                CachedStatement::Template(_, at) => {
                    return asm.write_template(&self.cache.templates[*at as usize], Expr(symbol));
                }
                CachedStatement::Matched(matched) => (matched, None),
                CachedStatement::InPacket(matched, encoding) => (matched, Some(*encoding)),
            };
            matched.unpack(self.forms.form(cached.form()).count, symbol, inst);
            emit(asm, inst, in_packet, encoding)
        }))
    }

    /// The key under which `text`, which was just matched, can be cached, if there is one. A key
    /// that omits the final symbol comes with that symbol and its modifier.
    #[inline]
    fn cache_key<'s>(&self, text: &'s [u8]) -> Option<(KeyText<'s>, Option<SymbolOperand>)> {
        let (asm, symbolic) = (&*self.asm, self.inst.symbolic);
        let part = |len, omits_symbol| KeyText::new(text, len, omits_symbol);
        if asm.used_position || symbolic == 0 {
            return (!asm.used_position).then_some((part(text.len(), false), None));
        }
        let (before, name) = split_last_name(text).filter(|_| symbolic.is_power_of_two())?;
        let named = asm.lone_symbol(Expr::of(&self.inst, symbolic.ilog2() as usize))?;
        let is_operand = asm.name(named.0) == name
            && asm.isa.is_plain_name(name)
            && !before.windows(name.len()).any(|it| it == name);
        is_operand.then_some((part(before.len(), true), Some(named)))
    }

    /// Matches and writes `text`, and caches the result. If it is no instruction, `name` and `args`
    /// are its first word and the rest.
    #[inline]
    pub(super) fn instruction(&mut self, text: &[u8], name: &[u8], args: Arguments) -> Result<()> {
        let isa = self.asm.isa;
        (self.asm.used_position, self.asm.folding.has_modifier) = (false, false);
        self.asm.folding.constants.clear();
        let mut matched =
            isa.match_into(SpaceId::MAIN, text, &mut self.asm.scope(), &mut self.inst);
        if !self.asm.folding.constants.is_empty() {
            matched = self.match_constant_target(text, matched);
        }
        if !matched {
            return match memchr::memmem::find(text, JOIN.as_bytes()) {
                Some(length) if self.packet.is_some() => self.joined(text, length),
                _ => self.unmatched(text, name, args),
            };
        }
        let mut refusals = isa.objects().refusals.iter();
        if let Some((_, message)) = refusals.find(|it| isa.attribute(&self.inst, it.0) != 0) {
            fail!("{}", message.text(isa.objects().text));
        }
        let cache_key = self.cache_key(text);
        self.lines.flush(self.asm);
        self.hooks.instruction(text, self.inst.form, self.asm)?;
        if self.asm.folding.has_modifier && self.inst.symbolic == 0 && !self.asm.packets.exist() {
            // With a modifier, an instruction has one size whether its value is known or not.
            let exact = std::mem::replace(&mut self.asm.exact, true);
            let written = self.asm.valid_instruction(&self.inst);
            self.asm.exact = exact;
            return written;
        }
        let Some((cache_key, named)) = cache_key else {
            return emit(self.asm, &self.inst, self.packet.is_some(), None);
        };
        let mark = self.asm.mark();
        let encoding = self.packet.and_then(|_| self.asm.encoding(&self.inst));
        emit(self.asm, &self.inst, self.packet.is_some(), encoding)?;
        let (asm, form) = (&mut *self.asm, self.inst.form);
        let written = match named {
            _ if asm.packets.exist() => None,
            None => asm
                .bytes_since(mark)
                .map(|bytes| CachedStatement::Bytes(form, bytes)),
            Some((symbol, _)) => asm.template(mark, symbol).map(|template| {
                self.cache.templates.push(template);
                CachedStatement::Template(form, self.cache.templates.len() as u32 - 1)
            }),
        };
        let has_modifier = matches!(named, Some((_, Some(_))));
        let matched = || match (PackedInst::new(&self.inst)?, encoding) {
            _ if has_modifier => None,
            (inst, Some(encoding)) => Some(CachedStatement::InPacket(inst, encoding)),
            (inst, None) => Some(CachedStatement::Matched(inst)),
        };
        if let Some(cached) = written.or_else(matched) {
            self.cache.put(cache_key, asm.generation, cached);
        }
        Ok(())
    }

    /// A named constant as a branch target is an address, where a number is a distance. If `text`
    /// has such a target, matches it with that name as a symbol. Tells whether `text` now matches.
    #[inline(never)]
    fn match_constant_target(&mut self, text: &[u8], matched: bool) -> bool {
        let (asm, forms) = (&mut *self.asm, self.forms);
        let is_relative = |inst: &Inst, at| forms.field(inst.form, at).kind == ClassKind::Relative;
        let has_distance = |inst: &Inst| {
            (0..inst.count.into()).any(|at| inst.symbolic >> at & 1 == 0 && is_relative(inst, at))
        };
        if matched && !has_distance(&self.inst) {
            return true;
        }
        let (isa, mut inst) = (asm.isa, Inst::default());
        for name in asm.folding.constants.clone() {
            asm.folding.kept = Some(name);
            let matches = isa.match_into(SpaceId::MAIN, text, &mut asm.scope(), &mut inst);
            asm.folding.kept = None;
            let is_constant_target =
                |at| is_relative(&inst, at) && asm.known_number(Expr::of(&inst, at)).is_some();
            if matches && set_bits(inst.symbolic).any(is_constant_target) {
                self.inst.copy_from(&inst);
                return true;
            }
        }
        matched
    }

    /// Reads two instructions that share a word; the first takes `length` bytes of `text`.
    fn joined(&mut self, text: &[u8], length: usize) -> Result<()> {
        let location = self.asm.location;
        let (first, rest) = (text[..length].trim_ascii_end(), length + JOIN.len());
        self.instruction(first, b"", Arguments::new(b"", location))?;
        self.asm.join_in_packet();
        let second = Arguments::new(&text[rest..], location.advance(rest));
        self.asm.location = second.location();
        if memchr::memmem::find(second.peek(), JOIN.as_bytes()).is_some() {
            fail!("only two instructions can share a word");
        }
        self.instruction(second.peek(), b"", Arguments::new(b"", self.asm.location))
    }

    /// Reads `name = value`, or says why `text` is no instruction.
    #[cold]
    fn unmatched(&mut self, text: &[u8], name: &[u8], args: Arguments) -> Result<()> {
        let isa = self.asm.isa;
        let mismatch =
            |reader: &mut Self| isa.mismatch(SpaceId::MAIN, text, &mut reader.asm.scope());
        if let ([first, ..], [b'=', value @ ..]) = (name, args.peek())
            && (isa.is_plain_name(name) || mismatch(self).offset < text.len() - value.len())
        {
            // Where instructions are written as assignments too, a misspelt one must not pass.
            let mut value = Arguments::new(value, args.location());
            let is_plain =
                !self.asm.packets.exist() || value.integer(self.asm).is_ok() && value.is_empty();
            if is_plain && !first.is_ascii_digit() {
                return self.assignment(name, args);
            }
        }
        let mismatch = mismatch(self);
        if text.starts_with(b".") && mismatch.offset == 0 {
            return Err(self.unknown_directive(name));
        }
        let location = self.asm.location;
        // Like a directive, a mnemonic may be written in capitals.
        if let Some(operands) = text.strip_prefix(name)
            && name.iter().any(u8::is_ascii_uppercase)
            && mismatch.offset < name.len()
        {
            let lower = [&name.to_ascii_lowercase(), operands].concat();
            let scope = &mut self.asm.scope();
            if isa.match_into(SpaceId::MAIN, &lower, scope, &mut self.inst)
                || isa.mismatch(SpaceId::MAIN, &lower, scope).offset >= name.len()
            {
                return self.instruction(&lower, b"", args);
            }
        }
        Err(match location.is_expanded() {
            true => Error::new(format_args!("{}, in {}", mismatch.cause, quoted(text))),
            false => Error::new(mismatch.cause).at(location.advance(mismatch.offset)),
        })
    }

    #[inline]
    pub(super) fn open_packet(&mut self) -> Result<()> {
        self.lines.flush(self.asm);
        self.asm.open_packet();
        let outer = self.packet.replace(OpenPacket {
            location: self.asm.location,
            broken: false,
            has_data: false,
        });
        let message = "this packet is not closed before the next";
        outer.map_or(Ok(()), |outer| Err(Error::new(message).at(outer.location)))
    }

    /// Ends the open packet, whose closing bracket has `text` after it.
    #[inline]
    pub(super) fn close_packet(&mut self, mut text: &[u8]) -> Result<()> {
        let Some(packet) = self.packet.take() else {
            fail!("no packet is open")
        };
        let mut suffixes = 0;
        while !text.is_empty() {
            let Some((set, length)) = self.asm.packets.tables.suffix(text) else {
                fail!("{} is not a suffix of a packet", quoted(text));
            };
            (suffixes, text) = (suffixes | set, text[length..].trim_ascii_start());
        }
        self.asm.location = packet.location;
        if packet.broken {
            return Ok(());
        }
        let start = self.asm.place();
        self.asm.close_packet(suffixes)?;
        if packet.has_data && self.asm.place() != start {
            fail!("a packet that holds data can have no instruction and no suffix");
        }
        Ok(())
    }
}
