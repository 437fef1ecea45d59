//! Directives that choose the section.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::error::{Result, fail, quoted};
use crate::object::{Group, SectionHeader};
use crate::section::SectionId;
use crate::target::Facts;

impl Reader<'_, '_> {
    pub(super) fn enter(&mut self, section: SectionId) -> Result<()> {
        self.previous = self.asm.current_section();
        self.asm.switch_to(section);
        Ok(())
    }

    pub(super) fn enter_named(&mut self, name: &[u8]) -> Result<()> {
        let section = self.asm.declare_section(SectionHeader::named(name));
        self.enter(section)
    }

    pub(super) fn push_section(&mut self, args: &mut Arguments) -> Result<()> {
        self.section_stack
            .push((self.asm.current_section(), self.previous));
        self.section(args)
    }

    pub(super) fn pop_section(&mut self) -> Result<()> {
        let Some((current, previous)) = self.section_stack.pop() else {
            fail!("there is no `.pushsection` to undo");
        };
        self.asm.switch_to(current);
        self.previous = previous;
        Ok(())
    }

    pub(super) fn section(&mut self, args: &mut Arguments) -> Result<()> {
        let name = match args.peek() {
            [b'"', ..] => args.symbol_name()?,
            [] | [b',', ..] => return Err(args.expected("a section's name")),
            _ => args.until_comma().into(),
        };
        if name.contains(&0) {
            fail!("a name cannot hold a zero byte");
        }
        let mut header = SectionHeader::named(&name);
        if !args.comma() {
            return self.enter_named(&name);
        }
        let letters = args.string()?;
        let by_name = header.flags;
        header.flags = 0;
        for &letter in letters.iter() {
            header.flags |= self.section_flag(letter)?;
        }
        // The name's flags stand, except that the small-data sections have theirs stated in full.
        if !name.starts_with(b".s") {
            header.flags |= by_name;
        }
        if args.comma() {
            header.kind = self.section_kind(args)?;
        }
        if letters.contains(&b'M') {
            args.expect(b',')?;
            header.entry_size = args.number(self.asm, "an entry size")?;
        }
        if letters.contains(&b'o') {
            args.expect(b',')?;
            header.linked_to = Some(self.needed_symbol(args)?);
        }
        if letters.contains(&b'G') {
            args.expect(b',')?;
            let signature = self.needed_symbol(args)?;
            header.group = Some(Group {
                signature,
                comdat: args.keyword_after_comma(b"comdat"),
            });
        }
        if args.keyword_after_comma(b"unique") {
            args.expect(b',')?;
            header.unique = Some(args.number(self.asm, "a number")?);
        }
        let section = self.asm.declare_section(header.clone());
        self.enter(section)?;
        if *self.asm.header(section) != header {
            fail!(
                "{} already has another kind, other flags or another entry size",
                quoted(&name)
            );
        }
        Ok(())
    }

    /// The name of a symbol that a section's header refers to.
    fn needed_symbol(&mut self, args: &mut Arguments) -> Result<Vec<u8>> {
        let symbol = args.name(self.asm)?;
        self.asm.symbols[symbol].private = false;
        self.asm.symbols[symbol].needed = true;
        Ok(self.asm.symbols.name(symbol).to_vec())
    }

    fn section_flag(&self, letter: u8) -> Result<u64> {
        Ok(match letter {
            b'a' => SectionHeader::ALLOC,
            b'w' => SectionHeader::WRITE,
            b'x' => SectionHeader::EXECUTE,
            b'M' => SectionHeader::MERGE,
            b'S' => SectionHeader::STRINGS,
            b'T' => SectionHeader::TLS,
            b'R' => 0x20_0000,
            b'e' => 0x8000_0000,
            b'G' | b'o' => 0,
            _ => match self
                .asm
                .isa
                .objects()
                .section_flags
                .iter()
                .find(|it| it.letter == letter)
            {
                Some(own) => own.flag,
                None => fail!("{} is not a section flag", quoted(&[letter])),
            },
        })
    }

    fn section_kind(&mut self, args: &mut Arguments) -> Result<u32> {
        if let [b'0'..=b'9', ..] | [b'@' | b'%', b'0'..=b'9', ..] = args.peek() {
            let _ = args.eat(b'@') || args.eat(b'%');
            return args.number(self.asm, "a section type");
        }
        Ok(match &*args.type_name()? {
            b"progbits" => SectionHeader::PROGBITS,
            b"nobits" => SectionHeader::NOBITS,
            b"note" => SectionHeader::NOTE,
            name @ (b"init_array" | b"fini_array" | b"preinit_array") => {
                SectionHeader::named(&[b".", name].concat()).kind
            }
            other => fail!(
                "expected `@progbits`, `@nobits` or the like, not {}",
                quoted(other)
            ),
        })
    }

    pub(super) fn ident(&mut self, args: &mut Arguments) -> Result<()> {
        let text = args.string()?;
        let flags = SectionHeader::MERGE | SectionHeader::STRINGS;
        let header = SectionHeader {
            flags,
            entry_size: 1,
            ..SectionHeader::named(b".comment")
        };
        let section = self.asm.declare_section(header);
        self.asm.within(section, |asm| {
            let first: &[u8] = if asm.place().offset == 0 { &[0] } else { &[] };
            asm.bytes(&[first, &text, &[0]].concat())
        })
    }
}
