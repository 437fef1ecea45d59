//! The list of directives, and those too small for a file of their own.

use std::sync::LazyLock;

use hashbrown::HashMap;
use isagen_runtime::tables::form::Cell;
use isagen_runtime::text::Speller;

use super::arguments::Arguments;
use super::frames;
use super::options::changed_cpu;
use super::reader::{Flow, Reader};
use super::scan::Scanner;
use crate::build::{ONE_CELL, Symbol};
use crate::cache::Key;
use crate::error::{Error, Result, fail, listed, quoted};
use crate::object::{Binding, Visibility};
use crate::target::IsaExt;

/// What a directive does.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Writes integers of this many bytes, which may stand in a packet in place of instructions.
    Integers(u8),
    /// Writes integers of four bytes, or of one cell where addresses do not count bytes.
    Words,
    /// Writes integers that have the size of an address.
    Addresses,
    /// Writes, or changes where or how things are written, and so cannot stand in a packet.
    Writes(fn(&mut Reader, &mut Arguments) -> Result<()>),
    /// Switches to the section that has the directive's name.
    Enters,
    /// Writes nothing in the current place.
    Declares(fn(&mut Reader, &mut Arguments) -> Result<()>),
    /// Changes each symbol of a list.
    Marks(fn(&mut Symbol)),
    /// Reads the statements up to the end of its block.
    Block(fn(&mut Reader, &mut Arguments, &mut Scanner) -> Result<()>),
    /// Ends a block that one of these directives opens, so it is wrong wherever it is run.
    Ends(&'static str),
}

/// The names of each directive, without their dots, and what it does.
const DIRECTIVES: &[(&str, Action)] = {
    use Action::{Addresses, Block, Declares, Ends, Enters, Integers, Marks, Words, Writes};
    use Visibility::{Hidden, Internal, Protected};
    &[
        ("byte dc.b", Integers(1)),
        ("2byte half hword short value dc dc.w", Integers(2)),
        ("4byte long int dc.l", Integers(4)),
        ("word", Words),
        ("8byte quad", Integers(8)),
        ("dc.a", Addresses),
        ("octa", Writes(|r, args| r.list(args, Reader::wide_integer))),
        ("float single", Writes(|r, args| r.floats(args, 4))),
        ("double", Writes(|r, args| r.floats(args, 8))),
        ("ascii", Writes(|r, args| r.strings(args, b""))),
        ("asciz string", Writes(|r, args| r.strings(args, b"\0"))),
        ("uleb128", Writes(|r, args| r.leb128(args, false))),
        ("sleb128", Writes(|r, args| r.leb128(args, true))),
        ("space skip zero", Writes(|r, args| r.space(args))),
        ("fill", Writes(|r, args| r.fill(args))),
        ("align balign", Writes(|r, args| r.align(args, false, 1))),
        ("balignw", Writes(|r, args| r.align(args, false, 2))),
        ("balignl", Writes(|r, args| r.align(args, false, 4))),
        ("p2align", Writes(|r, args| r.align(args, true, 1))),
        ("p2alignw", Writes(|r, args| r.align(args, true, 2))),
        ("p2alignl", Writes(|r, args| r.align(args, true, 4))),
        ("org", Writes(|r, args| r.org(args))),
        ("incbin", Writes(|r, args| r.include_bytes(args))),
        ("inst", Writes(|r, args| r.list(args, Reader::inst))),
        ("insn", Writes(|r, args| r.insn(args))),
        ("reloc", Writes(|r, args| r.relocation(args))),
        ("text data bss rodata tdata tbss", Enters),
        ("section", Writes(|r, args| r.section(args))),
        ("pushsection", Writes(|r, args| r.push_section(args))),
        ("popsection", Writes(|r, _| r.pop_section())),
        ("previous", Writes(|r, _| r.enter(r.previous))),
        ("ident", Declares(|r, args| r.ident(args))),
        ("globl global", Marks(|it| it.bind(Binding::Global))),
        ("weak", Marks(|it| it.bind(Binding::Weak))),
        ("local", Declares(|r, args| r.local(args))),
        ("weakref", Declares(|r, args| r.weak_reference(args))),
        ("symver", Declares(|r, args| r.symbol_version(args))),
        ("hidden", Marks(|it| it.visibility = Hidden)),
        ("internal", Marks(|it| it.visibility = Internal)),
        ("protected", Marks(|it| it.visibility = Protected)),
        // Every name that is not defined is external anyway.
        ("extern", Marks(|_| {})),
        // With no table of them, a linker takes every address to be significant, which is safe.
        ("addrsig", Declares(|_, _| Ok(()))),
        ("addrsig_sym", Marks(|_| {})),
        ("type", Declares(|r, args| r.symbol_type(args))),
        ("size", Declares(|r, args| r.symbol_size(args))),
        ("set equ", Declares(|r, args| r.set(args, false))),
        ("equiv", Declares(|r, args| r.set(args, true))),
        ("unreq", Declares(|r, args| r.forget_register(args))),
        ("comm", Declares(|r, args| r.common(args, false))),
        ("lcomm", Declares(|r, args| r.common(args, true))),
        ("macro", Block(|r, args, text| r.define_macro(args, text))),
        ("purgem", Declares(|r, args| r.purge_macro(args))),
        ("exitm", Declares(|r, _| r.leave(Flow::LeaveMacro))),
        ("endm endmacro", Ends("`.macro`")),
        ("rept rep", Block(|r, args, text| r.repeat(args, text))),
        ("irp", Block(|r, args, text| r.iterate(args, text, false))),
        ("irpc", Block(|r, args, text| r.iterate(args, text, true))),
        ("endr", Ends("`.rept` or `.irp`")),
        ("include", Declares(|r, args| r.include(args))),
        ("end", Declares(|r, _| r.leave(Flow::End))),
        ("error err", Declares(|_, args| Err(message(args)?))),
        ("warning", Declares(|r, args| r.warn(args))),
        ("file", Declares(|r, args| r.file(args))),
        ("loc", Declares(|r, args| r.lines.loc(args, r.asm))),
        ("exact", Writes(|r, _| r.exact(true))),
        ("noexact", Writes(|r, _| r.exact(false))),
        ("option", Writes(|r, args| r.option(args))),
        ("arch", Writes(|r, args| r.architecture(args))),
        ("arch_extension", Writes(|r, args| r.extension(args.rest()))),
        ("attribute", Writes(|r, args| r.attribute(args))),
        (
            "subsection_header",
            Declares(|r, args| r.subsection_header(args)),
        ),
        ("subsection_tag", Declares(|r, args| r.subsection_tag(args))),
        ("ltorg", Writes(|r, _| r.asm.literal_pool())),
    ]
};

fn each_directive() -> impl Iterator<Item = (&'static str, Action)> {
    (DIRECTIVES.iter()).flat_map(|&(names, action)| names.split(' ').map(move |it| (it, action)))
}

static BY_NAME: LazyLock<HashMap<&[u8], Action, foldhash::fast::FixedState>> =
    LazyLock::new(|| each_directive().map(|it| (it.0.as_bytes(), it.1)).collect());

/// Whether the assembler has a directive with this `name`, which lacks its dot.
pub fn is_built_in_directive(name: &str) -> bool {
    BY_NAME.contains_key(name.as_bytes()) || name.starts_with("cfi_")
}

/// The error or the warning that `.error` or `.warning` asks for.
fn message(args: &mut Arguments) -> Result<Error> {
    let text = match args.is_empty() {
        true => "the source asks for this message".into(),
        false => String::from_utf8_lossy(&args.string()?).replace(char::is_control, " "),
    };
    Ok(Error::new(text))
}

impl Reader<'_, '_> {
    /// Runs the directive `name`, dot and all, if there is one.
    pub(super) fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        scanner: &mut Scanner,
    ) -> Result<bool> {
        let key = Key::new(scanner.rest(), name.len(), false);
        let key = key.filter(|_| std::ptr::eq(name.as_ptr(), scanner.rest().as_ptr()));
        if let Some(&action) = key.and_then(|key| self.actions.get(&key)) {
            self.run(action, name, args, scanner)?;
            return args.end().map(|()| true);
        }
        let (tables, bare) = (self.asm.isa.objects(), &name[1..]);
        let synonym = tables.meaning(tables.directives, bare);
        let built_in = synonym.map_or(bare, str::as_bytes);
        let mut flags = tables.symbol_flags.iter();
        let found = if self.listed_arguments(bare, args)? {
            true
        } else if let Some(rest) = built_in.strip_prefix(b"cfi_") {
            frames::directive(rest, args, self.asm)?
        } else if let Some(&action) = BY_NAME.get(built_in) {
            let mut listed = tables.directive_arguments.iter();
            let is_plain =
                !matches!(action, Action::Enters) && !listed.any(|it| tables.spells(it.name, bare));
            if let Some(key) = key.filter(|_| is_plain) {
                self.actions.put(key, action);
            }
            self.run(action, built_in, args, scanner).map(|()| true)?
        } else if let Some(flag) = flags.find(|it| tables.spells(it.name, bare)) {
            self.mark(args, |it| it.other |= flag.bits).map(|()| true)?
        } else if let Some(relocation) = tables.meaning(tables.directive_relocations, bare) {
            self.relocate_next(relocation, args).map(|()| true)?
        } else {
            let has_capitals = name.iter().any(u8::is_ascii_uppercase);
            has_capitals && self.directive(&name.to_ascii_lowercase(), args, scanner)?
                || synonym == Some("")
                || self.conditional(name, args)?
                || self.hooks.directive(name, args, self.asm)?
        };
        if found {
            args.end().map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// Obeys the directive `name`, if the description lists its arguments. Other arguments are an
    /// error, unless a built-in directive has the name.
    #[inline]
    fn listed_arguments(&mut self, name: &[u8], args: &mut Arguments) -> Result<bool> {
        let (isa, tables) = (self.asm.isa, self.asm.isa.objects());
        let rows = tables
            .directive_arguments
            .iter()
            .filter(|it| tables.spells(it.name, name));
        let mut texts = rows.map(|it| it.means.text(tables.text)).peekable();
        if texts.peek().is_none() {
            return Ok(false);
        }
        let given = args.peek().trim_ascii_end();
        if !texts.clone().any(|it| it == "*" || it.as_bytes() == given) {
            return match BY_NAME.contains_key(name) {
                true => Ok(false),
                false => {
                    Err(args.error(format_args!("this directive takes only {}", listed(texts))))
                }
            };
        }
        if let Some(changes) = tables.meaning(tables.options, given) {
            self.asm.set_cpu(changed_cpu(&isa, changes)?);
        }
        args.rest();
        Ok(true)
    }

    #[inline]
    fn run(
        &mut self,
        action: Action,
        name: &[u8],
        args: &mut Arguments,
        scanner: &mut Scanner,
    ) -> Result<()> {
        if let Action::Writes(_) | Action::Enters = action {
            self.check_outside_packet()?;
        }
        match action {
            Action::Integers(width) => self.integers(args, width),
            Action::Words if self.asm.isa.cell() == Cell::BYTE => self.integers(args, 4),
            Action::Words => self.integers(args, ONE_CELL),
            Action::Addresses => self.integers(args, self.asm.isa.address_size()),
            Action::Writes(run) | Action::Declares(run) => run(self, args),
            Action::Enters => self.enter_named(&[b".", name].concat()),
            Action::Marks(change) => self.mark(args, change),
            Action::Block(run) => run(self, args, scanner),
            Action::Ends(opener) => fail!("there is no open {opener}"),
        }
    }

    pub(super) fn check_outside_packet(&self) -> Result<()> {
        if self.packet.is_some() {
            fail!("this directive cannot stand inside a packet");
        }
        Ok(())
    }

    pub(super) fn unknown_directive(&self, name: &[u8]) -> Error {
        let mut speller = Speller::new(name.get(1..).unwrap_or(name));
        each_directive().for_each(|(known, _)| speller.consider(known));
        let hint = speller
            .nearest()
            .map(|it| format!("; did you mean `.{it}`?"));
        let (name, hint) = (quoted(name), hint.unwrap_or_default());
        Error::new(format_args!("unknown directive {name}{hint}"))
    }

    fn leave(&mut self, flow: Flow) -> Result<()> {
        if flow == Flow::LeaveMacro && self.macro_depth == 0 {
            fail!("`.exitm` stands only in a macro or a repeat");
        }
        self.flow = flow;
        Ok(())
    }

    fn include(&mut self, args: &mut Arguments) -> Result<()> {
        let (path, contents) = self.sources.load(&args.string()?, self.asm.location)?;
        // Opening a file costs as much as reading many lines.
        self.spend(self.cost(&contents).max(4096))?;
        let (text, origin) = self.sources.add(&path, contents)?;
        self.nested(&text, origin)
    }

    fn warn(&mut self, args: &mut Arguments) -> Result<()> {
        self.sources.warn(message(args)?.at(self.asm.location));
        Ok(())
    }

    fn file(&mut self, args: &mut Arguments) -> Result<()> {
        match args.peek() {
            [b'"', ..] => self.file_symbol(&args.string()?),
            _ => self.lines.file(args, self.asm),
        }
    }

    fn exact(&mut self, exact: bool) -> Result<()> {
        self.asm.set_exact(exact);
        Ok(())
    }
}
