//! The list of directives, and those too small for a file of their own.

use std::sync::LazyLock;

use hashbrown::HashMap;
use isagen_runtime::Span;
use isagen_runtime::text::Speller;

use super::arguments::Arguments;
use super::frames;
use super::reader::{Flow, Reader};
use super::scan::Scanner;
use crate::error::{Error, Result, fail, quoted};
use crate::object::{Binding, Visibility};
use crate::target::IsaExt;

type Run = for<'a, 't> fn(&mut Reader<'a, 't>, &mut Arguments, &mut Scanner) -> Result<()>;

/// Whether a directive can stand inside a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It writes nothing here, so it can.
    Declares,
    /// It writes, or changes where or how things are written, so it cannot.
    Writes,
    /// It writes integers. They may stand between brackets in place of a packet's instructions.
    Integers,
}

/// The names of each directive, without their dots, and what it does.
const DIRECTIVES: &[(&str, Kind, Run)] = {
    use Kind::{Declares, Integers, Writes};
    &[
        ("byte dc.b", Integers, |r, args, _| r.integers(args, 1)),
        (
            "2byte half hword short value dc dc.w",
            Integers,
            |r, args, _| r.integers(args, 2),
        ),
        ("4byte word long int dc.l", Integers, |r, args, _| {
            r.integers(args, 4)
        }),
        ("8byte quad", Integers, |r, args, _| r.integers(args, 8)),
        ("dc.a", Integers, |r, args, _| {
            r.integers(args, r.asm.isa.address_size())
        }),
        ("octa", Writes, |r, args, _| {
            r.list(args, Reader::wide_integer)
        }),
        ("float single", Writes, |r, args, _| r.floats(args, 4)),
        ("double", Writes, |r, args, _| r.floats(args, 8)),
        ("ascii", Writes, |r, args, _| r.strings(args, b"")),
        ("asciz string", Writes, |r, args, _| r.strings(args, b"\0")),
        ("uleb128", Writes, |r, args, _| r.leb128(args, false)),
        ("sleb128", Writes, |r, args, _| r.leb128(args, true)),
        ("space skip zero", Writes, |r, args, _| r.space(args)),
        ("fill", Writes, |r, args, _| r.fill(args)),
        ("align balign", Writes, |r, args, _| r.align(args, false, 1)),
        ("balignw", Writes, |r, args, _| r.align(args, false, 2)),
        ("balignl", Writes, |r, args, _| r.align(args, false, 4)),
        ("p2align", Writes, |r, args, _| r.align(args, true, 1)),
        ("p2alignw", Writes, |r, args, _| r.align(args, true, 2)),
        ("p2alignl", Writes, |r, args, _| r.align(args, true, 4)),
        ("org", Writes, |r, args, _| r.org(args)),
        ("incbin", Writes, |r, args, _| r.include_bytes(args)),
        ("inst", Writes, |r, args, _| {
            r.list(args, Reader::raw_instruction)
        }),
        ("insn", Writes, |r, args, _| r.described_instruction(args)),
        ("reloc", Writes, |r, args, _| r.relocation(args)),
        ("text", Writes, |r, _, _| r.enter_named(b".text")),
        ("data", Writes, |r, _, _| r.enter_named(b".data")),
        ("bss", Writes, |r, _, _| r.enter_named(b".bss")),
        ("rodata", Writes, |r, _, _| r.enter_named(b".rodata")),
        ("tdata", Writes, |r, _, _| r.enter_named(b".tdata")),
        ("tbss", Writes, |r, _, _| r.enter_named(b".tbss")),
        ("section", Writes, |r, args, _| r.section(args)),
        ("pushsection", Writes, |r, args, _| r.push_section(args)),
        ("popsection", Writes, |r, _, _| r.pop_section()),
        ("previous", Writes, |r, _, _| r.enter(r.previous)),
        ("ident", Declares, |r, args, _| r.ident(args)),
        ("globl global", Declares, |r, args, _| {
            r.mark(args, |it| it.bind(Binding::Global))
        }),
        ("weak", Declares, |r, args, _| {
            r.mark(args, |it| it.bind(Binding::Weak))
        }),
        ("local", Declares, |r, args, _| r.local(args)),
        ("weakref", Declares, |r, args, _| r.weak_reference(args)),
        ("symver", Declares, |r, args, _| r.symbol_version(args)),
        ("hidden", Declares, |r, args, _| {
            r.mark(args, |it| it.visibility = Visibility::Hidden)
        }),
        ("internal", Declares, |r, args, _| {
            r.mark(args, |it| it.visibility = Visibility::Internal)
        }),
        ("protected", Declares, |r, args, _| {
            r.mark(args, |it| it.visibility = Visibility::Protected)
        }),
        // Every name that is not defined is external anyway.
        ("extern", Declares, |r, args, _| r.mark(args, |_| {})),
        // With no table of them, a linker takes every address to be significant, which is safe.
        ("addrsig", Declares, |_, _, _| Ok(())),
        ("addrsig_sym", Declares, |r, args, _| r.mark(args, |_| {})),
        ("type", Declares, |r, args, _| r.symbol_type(args)),
        ("size", Declares, |r, args, _| r.symbol_size(args)),
        ("set equ", Declares, |r, args, _| r.set(args, false)),
        ("equiv", Declares, |r, args, _| r.set(args, true)),
        ("unreq", Declares, |r, args, _| r.forget_register(args)),
        ("comm", Declares, |r, args, _| r.common(args, false)),
        ("lcomm", Declares, |r, args, _| r.common(args, true)),
        ("macro", Declares, |r, args, scanner| {
            r.define_macro(args, scanner)
        }),
        ("purgem", Declares, |r, args, _| r.purge_macro(args)),
        ("exitm", Declares, |r, _, _| r.leave(Flow::LeaveMacro)),
        ("endm endmacro", Declares, |_, _, _| {
            fail!("there is no open `.macro`")
        }),
        ("rept rep", Declares, |r, args, scanner| {
            r.repeat(args, scanner)
        }),
        ("irp", Declares, |r, args, scanner| {
            r.iterate(args, scanner, false)
        }),
        ("irpc", Declares, |r, args, scanner| {
            r.iterate(args, scanner, true)
        }),
        ("endr", Declares, |_, _, _| {
            fail!("there is no open `.rept` or `.irp`")
        }),
        ("include", Declares, |r, args, _| r.include(args)),
        ("end", Declares, |r, _, _| r.leave(Flow::End)),
        ("error err", Declares, |_, args, _| Err(message(args)?)),
        ("warning", Declares, |r, args, _| r.warn(args)),
        ("file", Declares, |r, args, _| r.file(args)),
        ("loc", Declares, |r, args, _| r.lines.loc(args, r.asm)),
        ("exact", Writes, |r, _, _| r.exact(true)),
        ("noexact", Writes, |r, _, _| r.exact(false)),
        ("option", Writes, |r, args, _| r.option(args)),
        ("attribute", Writes, |r, args, _| r.attribute(args)),
    ]
};

static BY_NAME: LazyLock<HashMap<&[u8], (Kind, Run), foldhash::fast::FixedState>> =
    LazyLock::new(|| {
        let spellings = |&(names, kind, run): &(&'static str, _, _)| {
            names
                .split(' ')
                .map(move |name| (name.as_bytes(), (kind, run)))
        };
        DIRECTIVES.iter().flat_map(spellings).collect()
    });

fn message(args: &mut Arguments) -> Result<Error> {
    let text = if args.is_empty() {
        b"the source asks for this message".into()
    } else {
        args.string()?
    };
    Ok(Error::new(
        String::from_utf8_lossy(&text).replace(char::is_control, " "),
    ))
}

impl Reader<'_, '_> {
    /// Runs the directive `name`, dot and all, if there is one.
    pub(super) fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        scanner: &mut Scanner,
    ) -> Result<bool> {
        let tables = self.asm.isa.objects();
        let is_named = |own: Span| own.of(tables.text.as_bytes()) == &name[1..];
        let synonym = tables.directives.iter().find(|it| is_named(it.name));
        let built_in = synonym.map_or(&name[1..], |it| it.means.of(tables.text.as_bytes()));
        let found = if let Some(rest) = built_in.strip_prefix(b"cfi_") {
            frames::directive(rest, args, self.asm)?
        } else if let Some(&(kind, run)) = BY_NAME.get(built_in) {
            match (kind, &mut self.packet) {
                (Kind::Declares, _) | (_, None) => {}
                (Kind::Integers, Some(packet)) => packet.has_data = true,
                (Kind::Writes, Some(_)) => self.check_outside_packet()?,
            }
            run(self, args, scanner).map(|()| true)?
        } else if let Some(flag) = tables.symbol_flags.iter().find(|it| is_named(it.name)) {
            self.mark(args, |it| it.other |= flag.bits).map(|()| true)?
        } else if name.iter().any(u8::is_ascii_uppercase)
            && self.directive(&name.to_ascii_lowercase(), args, scanner)?
        {
            true
        } else {
            synonym.is_some() && built_in.is_empty()
                || self.conditional(name, args)?
                || self.hooks.directive(name, args, self.asm)?
        };
        if found {
            args.end().map(|()| true)
        } else {
            Ok(false)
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
        DIRECTIVES
            .iter()
            .flat_map(|row| row.0.split(' '))
            .for_each(|known| speller.consider(known));
        let hint = speller
            .nearest()
            .map(|near| format!("; did you mean `.{near}`?"));
        Error::new(format_args!(
            "unknown directive {}{}",
            quoted(name),
            hint.unwrap_or_default()
        ))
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
