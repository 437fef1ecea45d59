//! Reads statements, and tells labels, directives, macros, instructions and packets apart.

use std::collections::HashMap;
use std::mem::take;
use std::rc::Rc;

use isagen_runtime::packet::{JOIN, Suffixes};
use isagen_runtime::{Cpu, Inst, SpaceId};

use super::conditions::Condition;
use super::macros::Macro;
use super::memo::{Memo, Outcome};
use super::registers::RegisterNames;
use super::scan::{Piece, Punctuation, Scanner, name_length};
use super::{Arguments, Hooks, Sources};
use crate::assembler::Assembler;
use crate::debug::{Frames, Lines};
use crate::elf::Attributes;
use crate::error::{Error, Errors, Location, Result, fail, quoted};
use crate::layout::Layout;
use crate::limits::MAX_NESTING;
use crate::section::{Place, SectionId};
use crate::symbol::Definition;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Read,
    LeaveMacro,
    End,
}

/// A packet whose closing bracket is still to come.
#[derive(Clone, Copy)]
pub(super) struct OpenPacket {
    location: Location,
    /// Whether one of its instructions was wrong, which makes checking the rest pointless.
    broken: bool,
}

pub(crate) struct Reader<'a, 't> {
    pub(crate) asm: &'a mut Assembler<'t>,
    pub(super) sources: &'a mut Sources,
    pub(super) hooks: &'a mut dyn Hooks,
    pub(super) signs: Punctuation<'t>,
    pub(super) errors: Errors,
    pub(super) flow: Flow,
    pub(super) packet: Option<OpenPacket>,
    pub(super) conditions: Vec<Condition>,
    pub(super) macros: HashMap<Vec<u8>, Rc<Macro>, foldhash::fast::RandomState>,
    pub(super) macro_depth: usize,
    pub(super) register_names: RegisterNames,
    /// How many macros were expanded, and the bytes of all expansions and includes.
    pub(super) expansions: u64,
    pub(super) expanded: usize,
    pub(super) previous: SectionId,
    pub(super) section_stack: Vec<(SectionId, SectionId)>,
    pub(super) option_stack: Vec<(Cpu, bool)>,
    pub(super) attributes: Attributes,
    pub(super) lines: Lines,
    pub(super) frames: Frames,
    depth: usize,
    inst: Inst,
    memo: Option<Memo>,
}

impl<'a, 't> Reader<'a, 't> {
    pub(crate) fn new(
        asm: &'a mut Assembler<'t>,
        sources: &'a mut Sources,
        hooks: &'a mut dyn Hooks,
    ) -> Self {
        let (text, packets) = (asm.isa.target().text_tables(), asm.packets.tables);
        let comments: Vec<_> = text
            .comments
            .iter()
            .map(|sign| sign.text(text.text))
            .collect();
        let brackets = packets.exist().then_some([packets.open, packets.close]);
        Self {
            signs: Punctuation::new(&comments, &[text.separator, packets.separator], brackets),
            previous: asm.current_section(),
            memo: (!hooks.sees_instructions() && !asm.has_addresses).then(Memo::default),
            asm,
            sources,
            hooks,
            errors: Errors::default(),
            flow: Flow::Read,
            packet: None,
            conditions: Vec::new(),
            macros: HashMap::default(),
            macro_depth: 0,
            register_names: RegisterNames::default(),
            expansions: 0,
            expanded: 0,
            section_stack: Vec::new(),
            option_stack: Vec::new(),
            attributes: Attributes::default(),
            lines: Lines::default(),
            frames: Frames::default(),
            depth: 0,
            inst: Inst::default(),
        }
    }

    /// Reads all of `text`. It fails only when it is time to stop; other errors are gathered.
    pub(crate) fn read(&mut self, text: &[u8], origin: Location) -> Result<()> {
        let (mut scanner, conditions) = (Scanner::new(text, origin), self.conditions.len());
        while self.flow == Flow::Read {
            let piece = scanner.next(&self.signs);
            self.asm.location = scanner.location();
            let result = match piece {
                Ok(None) => break,
                Ok(Some(Piece::Statement(statement))) => self.statement(&statement, &mut scanner),
                Ok(Some(_)) if self.is_skipping() => Ok(()),
                Ok(Some(Piece::Open)) => self.open_packet(),
                Ok(Some(Piece::Close(suffixes))) => self.close_packet(&suffixes),
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                self.packet
                    .iter_mut()
                    .for_each(|packet| packet.broken = true);
                self.errors.note(Err(error.at(self.asm.location)))?;
            }
        }
        let unclosed = self
            .conditions
            .get(conditions)
            .filter(|_| self.flow == Flow::Read);
        let error = unclosed.map(|it| Error::new("this `.if` has no `.endif`").at(it.location));
        self.conditions.truncate(conditions);
        self.errors.note(error.map_or(Ok(()), Err))
    }

    /// Reads the text of a macro, a repeat or an include.
    pub(super) fn nested(&mut self, text: &[u8], origin: Location) -> Result<()> {
        if self.depth == MAX_NESTING {
            let message = format!("macros, repeats and includes nest more than {MAX_NESTING} deep");
            return Err(Error::limit(message));
        }
        self.depth += 1;
        let result = self.read(text, origin);
        self.depth -= 1;
        result
    }

    /// Fails with the errors gathered so far, if there are any.
    pub(crate) fn check(&mut self) -> Result<()> {
        if let Some(OpenPacket { location, .. }) = self.packet.take() {
            let message = format!("this packet has no `{}`", self.asm.packets.tables.close);
            self.errors.note(Err(Error::new(message).at(location)))?;
        }
        take(&mut self.errors).finish()
    }

    /// Lays out what was read, and adds the tables that depend on the layout.
    pub(super) fn finish(mut self) -> Result<Layout> {
        self.errors.note(self.frames.check_closed())?;
        self.check()?;
        let asm = self.asm;
        asm.location = Location::default();
        self.hooks.end(asm)?;
        // A section's name stands for its start, unless a symbol has the name.
        for (index, section) in (0..).zip(&asm.sections) {
            if let Some(id) = asm.symbols.find(&section.header.name)
                && let symbol = &mut asm.symbols[id]
                && symbol.definition == Definition::Undefined
            {
                symbol.definition = Definition::Label(Place {
                    section: SectionId(index),
                    offset: 0,
                });
                symbol.private = true;
            }
        }
        let layout = asm.lay_out()?;
        if asm.base.is_none() {
            self.attributes.write(asm)?;
            self.frames.write(asm, &layout)?;
            self.lines.write(asm, &layout)?;
        }
        Ok(layout)
    }

    #[inline]
    fn statement(&mut self, mut text: &[u8], scanner: &mut Scanner) -> Result<()> {
        if text[0] != b'.'
            && !self.is_skipping()
            && let Some(outcome) = self
                .memo
                .as_ref()
                .and_then(|memo| memo.get(text, self.asm.revision))
        {
            return self.repeat_outcome(outcome);
        }
        loop {
            let location = self.asm.location;
            let (name, length) = match text {
                [b'"', rest @ ..] => {
                    memchr::memchr(b'"', rest).map_or((&[][..], 0), |end| (&rest[..end], end + 2))
                }
                _ => {
                    let length = name_length(text);
                    (&text[..length], length)
                }
            };
            let mut args = Arguments::new(&text[length..], location.advance(length));
            match args.peek() {
                [b':', after @ ..] if !name.is_empty() && self.is_label(text, after) => {
                    self.label(name)?;
                    args.advance(1);
                    (text, self.asm.location) = (args.peek(), args.location());
                    if text.is_empty() {
                        return Ok(());
                    }
                    continue;
                }
                _ if self.is_skipping() => {
                    return self
                        .conditional(&name.to_ascii_lowercase(), &mut args)
                        .map(drop);
                }
                [b'=', ..] if text[0] == b'.' => return self.assignment(name, args),
                [b'.', b'r', b'e', b'q', b' ' | b'\t', ..]
                    if !name.is_empty() && text[0] != b'.' =>
                {
                    args.word()?;
                    return self.name_register(name, &mut args);
                }
                _ => {}
            }
            if !self.macros.is_empty()
                && let Some(definition) = self.macros.get(name).cloned()
            {
                return self.expand_macro(&definition, &mut args);
            }
            if text[0] == b'.' && self.directive(name, &mut args, scanner)? {
                return Ok(());
            }
            return match self.register_names.replace(text) {
                None => self.instruction(text, name, args),
                Some(replaced) => {
                    self.asm.location = location.expanded();
                    self.instruction(&replaced, name, args)
                }
            };
        }
    }

    /// Whether `text`, which is a name, a colon and `after`, starts with a label. It may instead
    /// start with a register such as `r1:0`, or with a word such as `jump:t`.
    #[inline]
    fn is_label(&mut self, text: &[u8], after: &[u8]) -> bool {
        if after
            .first()
            .is_none_or(|&byte| !byte.is_ascii_alphanumeric())
        {
            return true;
        }
        let word = name_length(after);
        if after[0].is_ascii_digit() {
            return after.get(word) == Some(&b':');
        }
        let (isa, scope) = (self.asm.isa, &mut self.asm.scope());
        let text = &text[..memchr::memmem::find(text, JOIN.as_bytes()).unwrap_or(text.len())];
        !isa.match_into(SpaceId::MAIN, text, scope, &mut self.inst)
            && isa.mismatch(SpaceId::MAIN, text, scope).offset
                <= text.len().saturating_sub(after.len())
    }

    fn label(&mut self, name: &[u8]) -> Result<()> {
        if self.is_skipping() {
            return Ok(());
        }
        let symbol = match name {
            [b'0'..=b'9', ..] => match str::from_utf8(name)
                .ok()
                .and_then(|digits| digits.parse().ok())
            {
                Some(number) => self.asm.symbols.next_numbered(number),
                None => fail!("a label is a number, or a name that starts with no digit"),
            },
            b"." => fail!("`.` cannot be a label"),
            _ => self.asm.symbol(name),
        };
        self.asm.define(symbol)
    }

    fn assignment(&mut self, name: &[u8], mut args: Arguments) -> Result<()> {
        if name == b"." {
            fail!("use `.org` or `.space` to move `.`");
        }
        args.advance(1);
        let value = args.expression(self.asm)?;
        args.end()?;
        let symbol = self.asm.symbol(name);
        let symbol = self.asm.reassignable(symbol);
        self.asm.assign(symbol, value)
    }

    #[inline]
    fn instruction(&mut self, text: &[u8], name: &[u8], args: Arguments) -> Result<()> {
        self.lines.flush(self.asm);
        let (isa, location) = (self.asm.isa, self.asm.location);
        self.asm.used_position = false;
        if !isa.match_into(SpaceId::MAIN, text, &mut self.asm.scope(), &mut self.inst) {
            return match memchr::memmem::find(text, JOIN.as_bytes())
                .filter(|_| self.packet.is_some())
            {
                Some(length) => {
                    self.instruction(
                        text[..length].trim_ascii_end(),
                        b"",
                        Arguments::new(b"", location),
                    )?;
                    self.asm.join_in_packet();
                    let second = Arguments::new(
                        &text[length + JOIN.len()..],
                        location.advance(length + JOIN.len()),
                    );
                    self.asm.location = second.location();
                    self.second_half(second.peek())
                }
                None => self.unmatched(text, name, args),
            };
        }
        self.hooks.instruction(text, &mut self.inst, self.asm)?;
        let (start, fixups) = (
            self.asm.current().data.len(),
            self.asm.current().fixups.len(),
        );
        self.emit()?;
        let asm = &mut *self.asm;
        if let Some(memo) = &mut self.memo
            && self.inst.symbolic == 0
            && !asm.used_position
        {
            let outcome = match asm.packets.exist() {
                true => Outcome::matched(&self.inst),
                false if asm.current().fixups.len() == fixups => {
                    Outcome::bytes(&asm.current().data[start..])
                }
                false => None,
            };
            outcome
                .into_iter()
                .for_each(|outcome| memo.put(text, asm.revision, outcome));
        }
        Ok(())
    }

    #[inline]
    fn emit(&mut self) -> Result<()> {
        match self.packet {
            Some(_) => self.asm.add_to_packet(&self.inst),
            None => self.asm.instruction(&self.inst),
        }
    }

    #[inline]
    fn repeat_outcome(&mut self, outcome: Outcome) -> Result<()> {
        self.lines.flush(self.asm);
        match outcome {
            Outcome::Bytes(len, bytes) => {
                let data = &mut self.asm.begin(true, 16)?.data;
                data.extend_from_slice(&bytes);
                data.truncate(data.len() - bytes.len() + usize::from(len));
                Ok(())
            }
            Outcome::Matched(form, marked, count, values) => {
                self.inst.reset(form, count);
                self.inst.marked = marked.into();
                self.inst.values[..values.len()].copy_from_slice(&values.map(i64::from));
                self.emit()
            }
        }
    }

    fn second_half(&mut self, text: &[u8]) -> Result<()> {
        if memchr::memmem::find(text, JOIN.as_bytes()).is_some() {
            fail!("only two instructions can share a word");
        }
        self.instruction(text, b"", Arguments::new(b"", self.asm.location))
    }

    /// Reads `name = value`, or says why `text` is no instruction.
    #[cold]
    fn unmatched(&mut self, text: &[u8], name: &[u8], args: Arguments) -> Result<()> {
        let isa = self.asm.isa;
        let mismatch = isa.mismatch(SpaceId::MAIN, text, &mut self.asm.scope());
        if let (0, [first, ..], [b'=', value @ ..]) = (mismatch.offset, name, args.peek()) {
            // Where instructions are written as assignments too, a misspelt one must not pass.
            let mut value = Arguments::new(value, args.location());
            let is_plain =
                !self.asm.packets.exist() || value.integer(self.asm).is_ok() && value.is_empty();
            if is_plain && !first.is_ascii_digit() {
                return self.assignment(name, args);
            }
        }
        if text.starts_with(b".") && mismatch.offset == 0 {
            return Err(self.unknown_directive(name));
        }
        let location = self.asm.location;
        Err(match location.is_expanded() {
            true => Error::new(format_args!("{}, in {}", mismatch.cause, quoted(text))),
            false => Error::new(mismatch.cause).at(location.advance(mismatch.offset)),
        })
    }

    #[inline]
    fn open_packet(&mut self) -> Result<()> {
        self.lines.flush(self.asm);
        self.asm.open_packet();
        match self.packet.replace(OpenPacket {
            location: self.asm.location,
            broken: false,
        }) {
            None => Ok(()),
            Some(outer) => {
                Err(Error::new("this packet is not closed before the next").at(outer.location))
            }
        }
    }

    #[inline]
    fn close_packet(&mut self, mut text: &[u8]) -> Result<()> {
        let Some(packet) = self.packet.take() else {
            fail!("no packet is open")
        };
        let mut suffixes = Suffixes::default();
        while !text.is_empty() {
            let Some((set, length)) = self.asm.packets.tables.suffix(text) else {
                fail!("{} is not a suffix of a packet", quoted(text));
            };
            (suffixes.0, text) = (suffixes.0 | set.0, text[length..].trim_ascii_start());
        }
        self.asm.location = packet.location;
        if packet.broken {
            Ok(())
        } else {
            self.asm.close_packet(suffixes)
        }
    }
}
