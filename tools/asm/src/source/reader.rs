//! Reads statements, and tells labels, directives, macros, instructions and packets apart.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::take;
use std::rc::Rc;

use isagen_runtime::packet::JOIN;
use isagen_runtime::tables::form::FormTables;
use isagen_runtime::{Cpu, Inst, SpaceId};

use super::cache::StatementCache;
use super::conditions::Condition;
use super::directives::Action;
use super::instructions::OpenPacket;
use super::macros::Macro;
use super::registers::RegisterNames;
use super::scan::{Piece, Punctuation, Scanner, name_length};
use super::subsections::Subsections;
use super::versions::Version;
use super::{Arguments, Hooks, Sources};
use crate::build::{Assembler, Definition, Layout, SectionId, SymbolId};
use crate::cache::Cache;
use crate::error::{Error, Errors, Location, Result, fail};
use crate::layout::Lines;
use crate::limits::MAX_NESTING;

/// Whether to read on, or to stop for `.exitm` or `.end`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Read,
    LeaveMacro,
    End,
}

/// The state of reading source text, across its macros and includes.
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
    /// How many macros and repeats are open, which `.exitm` can leave.
    pub(super) macro_depth: usize,
    pub(super) register_names: RegisterNames,
    /// How many macros were expanded.
    pub(super) expansions: u64,
    /// The bytes of all expansions and includes.
    pub(super) expanded: usize,
    /// The section that `.previous` goes back to.
    pub(super) previous: SectionId,
    /// The current and the previous section at each `.pushsection`.
    pub(super) section_stack: Vec<(SectionId, SectionId)>,
    /// The CPU, and whether `.exact` held, at each `.option push`.
    pub(super) option_stack: Vec<(Cpu, bool)>,
    pub(super) subsections: Subsections,
    pub(super) versions: Vec<Version>,
    /// The original of each `.weakref`.
    pub(super) weak_references: Vec<SymbolId>,
    pub(super) lines: Lines,
    /// How many macros, repeats and includes are open.
    depth: usize,
    pub(super) forms: &'t FormTables<'t>,
    /// The instruction that was matched last.
    pub(super) inst: Inst,
    pub(super) cache: StatementCache,
    /// What the directives that were met do, where their names alone decide that.
    pub(super) actions: Cache<2, 256, Action>,
}

impl<'a, 't> Reader<'a, 't> {
    pub(crate) fn new(
        asm: &'a mut Assembler<'t>,
        sources: &'a mut Sources,
        hooks: &'a mut dyn Hooks,
    ) -> Self {
        let (text, packets) = (asm.isa.target().text_tables(), asm.packets.tables);
        let comments = Vec::from_iter(text.comments.iter().map(|sign| sign.text(text.text)));
        let brackets = packets.exist().then_some([packets.open, packets.close]);
        Self {
            signs: Punctuation::new(&comments, &[text.separator, packets.separator], brackets),
            previous: asm.current_section(),
            forms: asm.isa.forms(),
            cache: StatementCache::default(),
            actions: Cache::default(),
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
            subsections: Subsections::default(),
            versions: Vec::new(),
            weak_references: Vec::new(),
            lines: Lines::default(),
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
                Ok(Some(Piece::Statement(statement))) => {
                    let may_repeat =
                        matches!(statement, Cow::Borrowed([first, ..]) if *first != b'.');
                    let may_hit = may_repeat && !self.is_skipping();
                    match may_hit.then(|| self.write_cached(&statement, scanner.rest())) {
                        Some(Some(result)) => result,
                        _ => self.statement(&statement, &mut scanner),
                    }
                }
                Ok(Some(_)) if self.is_skipping() => Ok(()),
                Ok(Some(Piece::Open)) => self.open_packet(),
                Ok(Some(Piece::Close(suffixes))) => self.close_packet(&suffixes),
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                self.packet.iter_mut().for_each(|it| it.broken = true);
                self.errors.add(error.at(self.asm.location))?;
            }
        }
        match self
            .conditions
            .drain(conditions.min(self.conditions.len())..)
            .next()
        {
            Some(open) if self.flow == Flow::Read => self
                .errors
                .add(Error::new("this `.if` has no `.endif`").at(open.location)),
            _ => Ok(()),
        }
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
            self.errors.add(Error::new(message).at(location))?;
        }
        take(&mut self.errors).finish()
    }

    /// Lays out what was read, and adds the tables that depend on the layout.
    pub(super) fn finish(mut self) -> Result<Layout> {
        self.asm
            .frames
            .check_closed()
            .or_else(|error| self.errors.add(error))?;
        self.find_weakly_named();
        self.name_versions()?;
        self.check()?;
        self.write_subsections()?;
        let asm = self.asm;
        asm.location = Location::default();
        self.hooks.end(asm)?;
        // A section's name stands for its start, unless a symbol has the name.
        for (index, section) in (0..).zip(&asm.sections) {
            if let Some(id) = asm.symbols.find(&section.header.name)
                && let symbol = &mut asm.symbols[id]
                && symbol.definition == Definition::Undefined
            {
                symbol.definition = Definition::Label(SectionId(index).at(0u64));
                symbol.private = true;
            }
        }
        let layout = asm.complete()?;
        if asm.base.is_none() {
            self.lines.write(asm, &layout)?;
        }
        Ok(layout)
    }

    /// Reads a statement that the cache does not have, with the labels before it.
    #[inline(never)]
    fn statement(&mut self, mut text: &[u8], scanner: &mut Scanner) -> Result<()> {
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
                // As in other assemblers, skipped text has no labels, so `x: .else` is skipped too.
                [b':', ..] if self.is_skipping() => return Ok(()),
                _ if self.is_skipping() => {
                    let name = name.to_ascii_lowercase();
                    return self.conditional(&name, &mut args).map(drop);
                }
                [b':', after @ ..] if !name.is_empty() && self.is_label(text, after) => {
                    self.label(name)?;
                    args.advance(1);
                    (text, self.asm.location) = (args.peek(), args.location());
                    if text.is_empty() {
                        return Ok(());
                    }
                    continue;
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
        let next = after.trim_ascii_start();
        if next.first().is_some_and(u8::is_ascii_digit) {
            let after_number = next[name_length(next)..].trim_ascii_start();
            return after_number.starts_with(b":");
        }
        if !after.first().is_some_and(u8::is_ascii_alphanumeric) {
            return true;
        }
        let (isa, scope) = (self.asm.isa, &mut self.asm.scope());
        let text = &text[..memchr::memmem::find(text, JOIN.as_bytes()).unwrap_or(text.len())];
        !isa.match_into(SpaceId::MAIN, text, scope, &mut self.inst)
            && isa.mismatch(SpaceId::MAIN, text, scope).offset
                <= text.len().saturating_sub(after.len())
    }

    fn label(&mut self, name: &[u8]) -> Result<()> {
        let symbol = match name {
            [b'0'..=b'9', ..] => match str::from_utf8(name).map(str::parse) {
                Ok(Ok(number)) => self.asm.symbols.next_numbered(number),
                _ => fail!("a label is a number, or a name that starts with no digit"),
            },
            b"." => fail!("`.` cannot be a label"),
            _ => self.asm.symbol(name),
        };
        self.asm.define(symbol)
    }

    /// Reads `name = VALUE`, where `args` starts with the `=`.
    pub(super) fn assignment(&mut self, name: &[u8], mut args: Arguments) -> Result<()> {
        args.advance(1);
        let value = args.expression(self.asm)?;
        args.end()?;
        let symbol = self.asm.symbol(name);
        self.assign(symbol, value, false)
    }
}
