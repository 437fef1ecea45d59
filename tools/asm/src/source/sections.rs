//! Directives that choose the section.

use std::borrow::Cow;

use super::arguments::Arguments;
use super::reader::Reader;
use crate::build::SectionId;
use crate::error::{Error, Result, fail, quoted};
use crate::object::{Group, SectionHeader};

impl Reader<'_, '_> {
    pub(super) fn enter(&mut self, section: SectionId) -> Result<()> {
        self.previous = self.asm.current_section();
        self.asm.switch_to(section);
        Ok(())
    }

    pub(super) fn enter_named(&mut self, name: &[u8]) -> Result<()> {
        let header = SectionHeader::named_for(&self.asm.isa, name);
        let section = self.asm.declare_section(header);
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
            text => {
                let ends = |byte: &u8| b",\"".contains(byte) || byte.is_ascii_whitespace();
                Cow::from(args.advance(text.iter().position(ends).unwrap_or(text.len())))
            }
        };
        if name.contains(&0) {
            fail!("a name cannot hold a zero byte");
        }
        if !args.comma() {
            return self.enter_named(&name);
        }
        let mut letters = args.string()?.into_owned();
        let joins_group = letters.contains(&b'?');
        letters.retain(|&letter| letter != b'?');
        let mut header = self.asm.section_header(&name, &letters)?;
        let states_kind = args.comma();
        if states_kind {
            header.kind = self.section_kind(args)?;
        }
        if joins_group {
            header.group = self.asm.header(self.asm.current_section()).group.clone();
        }
        if letters.contains(&b'M') {
            header.entry_size = args.next_number(self.asm, "an entry size")?;
        }
        if letters.contains(&b'o') {
            args.expect(b',')?;
            header.linked_to = Some(name_or_number(args)?);
        }
        if letters.contains(&b'G') {
            args.expect(b',')?;
            let (signature, comdat) = (name_or_number(args)?, args.keyword_after_comma(b"comdat"));
            header.group = Some(Group { signature, comdat });
        }
        if args.keyword_after_comma(b"unique") {
            header.unique = Some(args.next_number(self.asm, "a number")?);
        }
        if let Some(earlier) = self.asm.find_section(&header).filter(|_| !states_kind) {
            if letters.is_empty() {
                return self.enter(earlier);
            }
            header.kind = self.asm.header(earlier).kind;
        }
        let section = self.asm.declare_section_exactly(&header)?;
        self.enter(section)
    }

    fn section_kind(&mut self, args: &mut Arguments) -> Result<u32> {
        if let [b'0'..=b'9', ..] | [b'@' | b'%', b'0'..=b'9', ..] = args.peek() {
            let _ = args.eat(b'@') || args.eat(b'%');
            return args.number(self.asm, "a section type");
        }
        let name = args.type_name()?;
        let message = || {
            format!(
                "expected `@progbits`, `@nobits` or the like, not {}",
                quoted(&name)
            )
        };
        SectionHeader::kind_named(&name).ok_or_else(|| Error::new(message()))
    }

    pub(super) fn ident(&mut self, args: &mut Arguments) -> Result<()> {
        let text = args.string()?;
        let section = self.asm.declare_section(SectionHeader {
            flags: SectionHeader::MERGE | SectionHeader::STRINGS,
            entry_size: 1,
            ..SectionHeader::named(b".comment")
        });
        self.asm.within(section, |asm| {
            let first: &[u8] = if asm.place().offset == 0 { &[0] } else { &[] };
            asm.bytes(&[first, &text, &[0]].concat())
        })
    }
}

fn name_or_number(args: &mut Arguments) -> Result<Vec<u8>> {
    Ok(match args.peek() {
        [b'0'..=b'9', ..] => args.word()?.to_vec(),
        _ => args.symbol_name()?.into_owned(),
    })
}
