//! Reads the attributes of functions, variables, calls and values.

use super::no_effect::NameKind;
use super::{Reader, refusal};
use crate::error::{Fault, Result};
use crate::ir::{Attributes, FramePointer, IntExtension, Passing, Protection, Setting};
use std::sync::Arc;

impl<'s> Reader<'s> {
    /// Reads `attributes #1 = { ... }`.
    pub fn attribute_group(&mut self) -> Result<()> {
        self.scan.word();
        self.scan.expect(b'#')?;
        let (at, number) = (self.scan.at, self.scan.number()?);
        self.scan.expect(b'=')?;
        self.scan.expect(b'{')?;
        let (start, mut attributes) = (self.scan.at, Attributes::default());
        self.group_body(&mut attributes)?;
        match self.groups.insert(number, (Arc::new(attributes), start)) {
            Some(_) => Err(Fault::new(at, format!("#{number} is defined twice"))),
            None => Ok(()),
        }
    }

    fn group_body(&mut self, attributes: &mut Attributes<'s>) -> Result<()> {
        while !self.scan.eat(b'}') {
            self.attribute(attributes)?;
        }
        Ok(())
    }

    /// Gives each global the attributes of its groups, which usually stand after it.
    pub fn apply_groups(&mut self) -> Result<()> {
        for (id, number) in std::mem::take(&mut self.members) {
            let Some((group, start)) = self.groups.get(&number).cloned() else {
                continue;
            };
            let attributes = match self.module.globals[id as usize].attributes.take() {
                None => group,
                Some(mut own) => {
                    self.scan.move_to(start);
                    self.group_body(Arc::make_mut(&mut own))?;
                    own
                }
            };
            self.module.globals[id as usize].attributes = Some(attributes);
        }
        Ok(())
    }

    /// One attribute of a function, a variable or a call.
    pub fn attribute(&mut self, attributes: &mut Attributes<'s>) -> Result<()> {
        if self.scan.peek() == b'"' {
            let setting = self.setting()?;
            return self.string_attribute(setting, attributes);
        }
        let (at, word) = (self.scan.at, self.scan.peek_word());
        match word {
            b"" => return Err(self.scan.expected("an attribute")),
            b"returns_twice" => attributes.returns_twice = true,
            b"nounwind" => attributes.no_unwind = true,
            // The tables are right at every instruction, which serves `uwtable(sync)` too.
            b"uwtable" => attributes.unwind_table = true,
            b"ssp" | b"sspstrong" => {
                attributes.protection = attributes.protection.max(Protection::Exposed);
            }
            b"sspreq" => attributes.protection = Protection::Always,
            _ => self.ignore_word(NameKind::Attribute, word, at)?,
        }
        self.scan.take(word);
        if self.scan.peek() == b'(' {
            self.scan.skip_group()?;
        }
        Ok(())
    }

    /// `"key"` or `"key"="value"`.
    fn setting(&mut self) -> Result<Setting<'s>> {
        let (at, key) = (self.scan.at, self.scan.string()?);
        let value = self.scan.eat(b'=').then(|| self.scan.string());
        let value = value.transpose()?.unwrap_or_default();
        Ok(Setting { key, value, at })
    }

    fn string_attribute(&mut self, setting: Setting<'s>, into: &mut Attributes<'s>) -> Result<()> {
        let (sections, text) = (&mut into.sections, || Some(setting.value.clone()));
        let has_dialect = self.dialect.is_some();
        match (&*setting.key, &*setting.value) {
            (b"target-cpu", _) => into.cpu = Some(setting),
            (b"target-features", _) => self.features(setting, into)?,
            (b"frame-pointer", b"none") => into.frame_pointer = FramePointer::None,
            (b"frame-pointer", b"reserved") => into.frame_pointer = FramePointer::Reserved,
            (b"frame-pointer", b"non-leaf" | b"non-leaf-no-reserve") => {
                into.frame_pointer = FramePointer::NonLeaf;
            }
            (b"frame-pointer", b"all") => into.frame_pointer = FramePointer::All,
            (b"no-jump-tables", value) => into.no_jump_tables = value != b"false",
            (b"disable-tail-calls", value) => into.no_tail_calls = value != b"false",
            (b"probe-stack", b"inline-asm") => into.probe_stack = true,
            (b"stack-probe-size", value) => {
                let size = super::scan::decimal(value).filter(|size| (64..1 << 30).contains(size));
                into.probe_size = Some(size.ok_or_else(|| unsupported_value(&setting))? as u32);
            }
            (b"dontcall-error", _) => into.forbidden = text(),
            (b"implicit-section-name", _) => sections.code = text(),
            (b"bss-section", _) => sections.zeros = text(),
            (b"data-section", _) => sections.data = text(),
            (b"rodata-section", _) => sections.read_only = text(),
            (b"relro-section", _) => sections.relocated = text(),
            // These values turn off what the attribute's other values would ask for.
            (b"use-soft-float", b"false")
            | (b"patchable-function-entry" | b"patchable-function-prefix", b"0")
            | (b"function-instrument", b"xray-never")
            | (b"zero-call-used-regs", b"skip") => {}
            // On a CPU this describes a mode that the program sets, and no instruction depends on it.
            (b"denormal-fp-math" | b"denormal-fp-math-f32", _) if !has_dialect => {}
            (b"frame-pointer" | b"probe-stack", _) => return Err(unsupported_value(&setting)),
            (key, value) if self.setting_has_no_effect(NameKind::StringAttribute, key, value) => {}
            _ if has_dialect => into.for_extension.push(setting),
            (key, _) => return Err(refusal(NameKind::StringAttribute, key, setting.at)),
        }
        Ok(())
    }

    /// The attributes and the calling convention before a value or its type.
    pub fn value_attributes(&mut self) -> Result<Passing> {
        let mut passing = Passing::default();
        let convention = self.dialect.as_ref().map(|it| it.convention.as_bytes());
        loop {
            if self.scan.peek() == b'"' {
                let Setting { key, at, .. } = self.setting()?;
                self.ignore(NameKind::StringAttribute, &key, at)?;
                continue;
            } else if !self.scan.peek().is_ascii_lowercase() {
                return Ok(passing);
            } else if self.scan.eat_word("noundef") {
                continue;
            }
            let (at, word) = (self.scan.at, self.scan.peek_word());
            if starts_type_or_value(word, self.scan.byte(at + word.len())) {
                return Ok(passing);
            }
            self.scan.take(word);
            match word {
                b"nonnull" => {}
                b"signext" => passing.extension = IntExtension::Sign,
                b"zeroext" => passing.extension = IntExtension::Zero,
                b"align" => passing.align = self.alignment()?,
                b"addrspace" => drop(self.address_space()?),
                b"byval" => {
                    self.scan.expect(b'(')?;
                    passing.by_value = Some(self.sized_type()?);
                    self.scan.expect(b')')?;
                }
                b"sret" => {
                    passing.is_result = true;
                    if self.scan.peek() == b'(' {
                        self.scan.skip_group()?;
                    }
                }
                b"alignstack" => {
                    let too_large = |_| Fault::unsupported(at, "so great an `alignstack`");
                    passing.stack_align = self.alignment()?.try_into().map_err(too_large)?;
                }
                _ if Some(word) == convention => self.saw_dialect_convention = true,
                _ => {
                    self.ignore_word(NameKind::ValueAttribute, word, at)?;
                    if self.scan.peek() == b'(' {
                        self.scan.skip_group()?;
                    }
                }
            }
        }
    }
}

#[cold]
fn unsupported_value(Setting { key, value, at }: &Setting) -> Fault {
    let [key, value] = [key, value].map(|it| it.escape_ascii());
    Fault::unsupported(
        *at,
        format!("the attribute `{key}` with the value `{value}`"),
    )
}

/// Whether `word`, which the byte `next` follows, ends a list of attributes.
fn starts_type_or_value(word: &[u8], next: u8) -> bool {
    match word {
        [b'i', digit, ..] if digit.is_ascii_digit() => true,
        b"c" => next == b'"',
        // Types.
        b"ptr" | b"void" | b"float" | b"double" | b"fp128" | b"half" | b"bfloat" | b"x86_fp80"
        | b"ppc_fp128" | b"token" | b"target" | b"metadata" | b"label" => true,
        // Constants.
        b"null" | b"true" | b"false" | b"undef" | b"poison" | b"zeroinitializer" | b"splat"
        | b"icmp" | b"select" => true,
        // Addresses and callees.
        b"getelementptr" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"asm" => true,
        _ => super::expression::binary(word).is_some() || super::expression::cast(word).is_some(),
    }
}
