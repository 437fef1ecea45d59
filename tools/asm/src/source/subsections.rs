//! Build attributes in named subsections, each of which says what type its values have and whether
//! a linker has to understand them.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::build::leb128;
use crate::error::{Result, fail, quoted};
use crate::object::{ATTRIBUTES_KIND, SectionHeader};
use crate::target::IsaExt;

/// The subsections of a file, in the order of their first headers.
#[derive(Default)]
pub(super) struct Subsections {
    all: Vec<Subsection>,
    /// The position of the subsection that attributes go to.
    current: usize,
}

struct Subsection {
    name: Vec<u8>,
    kind: Kind,
    /// Each tag, with its encoded value.
    attributes: Vec<(u32, Vec<u8>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    is_optional: bool,
    has_strings: bool,
}

/// Reads one of two `words`, or its position, and tells whether it is the second.
fn is_second(args: &mut Arguments, words: [&str; 2]) -> Result<bool> {
    args.expect(b',')?;
    let given = args.peek_word().to_ascii_lowercase();
    let is_given = |&at: &usize| given == words[at].as_bytes() || given == [b'0' + at as u8];
    let Some(position) = (0..2).find(is_given) else {
        return Err(args.expected(&format!("`{}` or `{}`", words[0], words[1])));
    };
    args.advance(given.len());
    Ok(position == 1)
}

impl Reader<'_, '_> {
    /// Starts a subsection, or goes back to one.
    pub(super) fn subsection_header(&mut self, args: &mut Arguments) -> Result<()> {
        if self.asm.isa.objects().subsections_section.is_empty() {
            fail!("this target has no subsections of build attributes");
        }
        let (name, mut kind) = (args.word()?, None);
        if !args.is_empty() {
            kind = Some(Kind {
                is_optional: is_second(args, ["required", "optional"])?,
                has_strings: is_second(args, ["uleb128", "ntbs"])?,
            });
        }
        let Subsections { all, current } = &mut self.subsections;
        let known = all.iter().position(|it| it.name == name);
        match (known, kind) {
            (Some(at), Some(kind)) if all[at].kind != kind => {
                fail!("{} was declared otherwise before", quoted(name))
            }
            (None, None) => fail!("a new subsection needs its kind, as in `, optional, uleb128`"),
            (None, Some(kind)) => all.push(Subsection {
                name: name.to_vec(),
                kind,
                attributes: Vec::new(),
            }),
            _ => {}
        }
        *current = known.unwrap_or(all.len() - 1);
        Ok(())
    }

    /// Gives the current subsection an attribute, in place of any with its tag.
    pub(super) fn subsection_tag(&mut self, args: &mut Arguments) -> Result<()> {
        let tag = self.tag(args)?;
        args.expect(b',')?;
        let Some(subsection) = self.subsections.all.get_mut(self.subsections.current) else {
            fail!("this attribute is in no subsection");
        };
        let value = if subsection.kind.has_strings {
            let text = args.string()?;
            if text.contains(&0) {
                fail!("an attribute cannot hold a zero byte");
            }
            [&text[..], &[0]].concat()
        } else {
            let number: u32 = args.number(self.asm, "an attribute's value")?;
            leb128(number.into(), false, 1).collect()
        };
        match subsection.attributes.iter_mut().find(|it| it.0 == tag) {
            Some(old) => old.1 = value,
            None => subsection.attributes.push((tag, value)),
        }
        Ok(())
    }

    /// Adds the section of subsections, if the file has any.
    pub(super) fn write_subsections(&mut self) -> Result<()> {
        if self.subsections.all.is_empty() || self.asm.base.is_some() {
            return Ok(());
        }
        let name = self.asm.isa.objects().subsections_section;
        let section = self.asm.declare_section(SectionHeader {
            kind: ATTRIBUTES_KIND,
            ..SectionHeader::named(name.as_bytes())
        });
        self.asm.within(section, |asm| {
            // The version of the format.
            asm.bytes(b"A")?;
            for Subsection {
                name,
                kind,
                attributes,
            } in &self.subsections.all
            {
                let mut bytes = [
                    name,
                    &[0, kind.is_optional.into(), kind.has_strings.into()][..],
                ]
                .concat();
                for (tag, value) in attributes {
                    bytes.extend(leb128((*tag).into(), false, 1).chain(value.iter().copied()));
                }
                let length = asm.constant(4 + bytes.len() as i64);
                asm.value(4, length)?;
                asm.bytes(&bytes)?;
            }
            Ok(())
        })
    }
}
