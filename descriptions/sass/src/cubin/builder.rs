//! The directives that describe a cubin, and the file that they make.

use std::borrow::Cow;

use isagen_asm::{Arguments, Assembler, Error, Object, Result, SectionHeader, SectionId};
use isagen_runtime::{Isa, Target};

use super::bounds::Bound;
use super::file::{ALLOC, Cubin, EXECUTE, Header, MOST_ALIGN, NOBITS, PROGBITS, Section, Segment};
use super::kernel::{self, CODE_ALIGN, Kernel};
use super::variables::Variables;
use super::{module, number, records, resources};
use crate::WORD;
use crate::control::reader::Reader;

/// Collects what the directives say. A file has either `.part`s or `.kernel`s.
pub struct Builder<'t> {
    target: &'t dyn Target,
    /// Known once the source has ended.
    isa: Option<Isa<'t>>,
    /// Whether there is anything yet that depends on the CPU.
    pub has_begun: bool,
    header: Option<Header>,
    segments: Vec<Segment>,
    /// The sections from number 1 on, without their contents.
    parts: Vec<(SectionId, Section<'static>)>,
    kernels: Vec<(SectionId, Kernel)>,
    variables: Variables,
    /// Why each fixed part may not move.
    fixed: Vec<(usize, String)>,
    /// For each label that may not move, its offset and its position in `fixed`. Where it has
    /// really come to stand is written to a section of its own.
    pins: Vec<(u64, usize)>,
    pin_section: Option<SectionId>,
}

fn next<T: TryFrom<i64>>(args: &mut Arguments, asm: &mut Assembler, what: &str) -> Result<T> {
    args.expect(b',')?;
    args.number(asm, what)
}

impl<'t> Builder<'t> {
    pub fn new(target: &'t dyn Target) -> Self {
        let (segments, parts, kernels, variables, fixed, pins) = Default::default();
        Self {
            target,
            isa: None,
            has_begun: false,
            header: None,
            segments,
            parts,
            kernels,
            variables,
            fixed,
            pins,
            pin_section: None,
        }
    }

    pub fn isa(&self) -> Option<Isa<'t>> {
        self.isa
    }

    pub fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        match name {
            b".target" => self.set_target(args, asm)?,
            b".kernel" if self.header.is_none() => self.kernel(args, asm)?,
            b".variable" if self.header.is_none() => self.declare(name, args, asm)?,
            b".param" | b".shared" => self.declare(name, args, asm)?,
            b".managed" => {
                let symbol = args.name(asm)?;
                self.variables.manage(asm.name(symbol))?;
            }
            b".stack" => {
                let kernel = self.last_kernel(args)?;
                kernel.set_stack(args.number(asm, "a size")?)?;
            }
            b".cubin"
                if self.kernels.is_empty()
                    && self.variables.is_empty()
                    && self.header.is_none() =>
            {
                self.header = Some(Header {
                    kind: args.number(asm, "a file type")?,
                    abi: next(args, asm, "an ABI")?,
                    abi_version: next(args, asm, "an ABI version")?,
                    version: next(args, asm, "a version")?,
                    flags: next(args, asm, "flags")?,
                    names: next(args, asm, "a section number")?,
                });
            }
            b".kernel" | b".variable" | b".cubin" => {
                return Err(
                    args.error("a file has one `.cubin`, or else `.kernel`s and `.variable`s")
                );
            }
            b".segment" => {
                let (kind, flags) = (
                    args.number(asm, "a segment type")?,
                    next(args, asm, "flags")?,
                );
                let first = args
                    .comma()
                    .then(|| args.number(asm, "a section number"))
                    .transpose()?;
                let last = first
                    .map(|_| next(args, asm, "a section number"))
                    .transpose()?;
                self.segments.push(Segment {
                    kind,
                    flags,
                    sections: first.zip(last),
                });
            }
            b".part" => self.part(args, asm)?,
            b".fixed" => {
                self.fixed.push((
                    self.parts.len(),
                    String::from_utf8_lossy(&args.string()?).into_owned(),
                ));
                let size = next(args, asm, "a size")?;
                self.pin("end", size, asm)?;
            }
            b".stays" => loop {
                let offset: u64 = args.number(asm, "an offset")?;
                if self
                    .fixed
                    .last()
                    .is_some_and(|fixed| fixed.0 == self.parts.len())
                {
                    self.pin(&format!("{offset:x}"), offset, asm)?;
                }
                if !args.comma() {
                    break;
                }
            },
            b".symbol" => {
                for (index, width) in [4, 1, 1, 2, 8, 8].into_iter().enumerate() {
                    (index > 0).then(|| args.expect(b',')).transpose()?;
                    let value = args.expression(asm)?;
                    asm.value(width, value)?;
                }
            }
            b".nvinfo0" => record(1, args, asm)?,
            b".nvinfo8" => record(2, args, asm)?,
            b".nvinfo16" => record(3, args, asm)?,
            b".nvinfo" => record(4, args, asm)?,
            _ => return self.bound(name, args, asm),
        }
        Ok(true)
    }

    fn set_target(&self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let name = String::from_utf8_lossy(args.word()?);
        let cpu = self
            .target
            .feature_tables()
            .cpu(&name)
            .map_err(Error::new)?;
        if self.has_begun && cpu != *asm.isa().cpu() {
            return Err(Error::new(
                "a file is for one CPU: put `.target` before all kernels and code",
            ));
        }
        asm.set_cpu(cpu);
        asm.set_file_cpu();
        Ok(())
    }

    /// Runs `directive` if it states a launch bound.
    fn bound(
        &mut self,
        directive: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        let mut bounds = self
            .kernels
            .last()
            .map(|it| it.1.bounds())
            .unwrap_or_default();
        let Some(bound) = bounds.field(directive) else {
            return Ok(false);
        };
        let (kernel, mut numbers) = (self.last_kernel(args)?, Vec::new());
        if !matches!(bound, Bound::Flag(_)) {
            numbers.push(args.number(asm, "a count")?);
            while args.comma() {
                numbers.push(args.number(asm, "a count")?);
            }
        }
        bound.set(&numbers)?;
        kernel.set_bounds(bounds).map(|()| true)
    }

    fn kernel(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        self.close_kernel(asm)?;
        let symbol = args.name(asm)?;
        let name = asm.name(symbol).to_vec();
        let section = asm.declare_section(SectionHeader::named(&[b".text.", &name[..]].concat()));
        asm.switch_to(section);
        asm.define(symbol)?;
        self.has_begun = true;
        self.kernels.push((section, Kernel::new(asm.isa(), &name)));
        Ok(())
    }

    fn last_kernel(&mut self, args: &Arguments) -> Result<&mut Kernel> {
        let kernel = self.kernels.last_mut().map(|it| &mut it.1);
        kernel.ok_or_else(|| args.error("this belongs after `.kernel NAME`"))
    }

    /// Runs `.param`, `.shared` or `.variable`, which make a name stand for an address.
    fn declare(
        &mut self,
        directive: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<()> {
        if directive != b".variable" {
            self.last_kernel(args)?;
        }
        let symbol = args.name(asm)?;
        let size: u64 = next(args, asm, "a size")?;
        let align = args
            .comma()
            .then(|| args.number::<u32>(asm, "an alignment"))
            .transpose()?;
        let natural = size
            .trailing_zeros()
            .min(if directive == b".param" { 3 } else { 4 });
        let (align, small) = (
            align.unwrap_or(1 << natural),
            size.try_into().unwrap_or(u32::MAX),
        );
        let (symbol, address) = match directive {
            // The next kernel may use the name again.
            b".param" => (
                asm.reassignable(symbol),
                self.last_kernel(args)?.parameter(small, align)?,
            ),
            b".shared" => (
                asm.reassignable(symbol),
                self.last_kernel(args)?.shared(small, align)?,
            ),
            _ => {
                let bytes = args
                    .comma()
                    .then(|| args.string())
                    .transpose()?
                    .unwrap_or_default();
                (
                    symbol,
                    self.variables.add(asm.name(symbol), size, align, &bytes)?,
                )
            }
        };
        let address = asm.constant(address.into());
        asm.assign(symbol, address)
    }

    fn close_kernel(&self, asm: &mut Assembler) -> Result<()> {
        let Some(&(section, _)) = self.kernels.last() else {
            return Ok(());
        };
        let ending = kernel::ending(asm.isa())?;
        asm.within(section, |asm| {
            ending
                .chunks(WORD)
                .try_for_each(|word| asm.raw_instruction(word))?;
            asm.align(CODE_ALIGN)
        })
    }

    fn part(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let index = self.parts.len() + 1;
        if self.header.is_none() || args.number::<usize>(asm, "a section number")? != index {
            return Err(Error::new(format!(
                "expected part {index}: they follow `.cubin`, in order"
            )));
        }
        args.expect(b',')?;
        let part = Section {
            name: args.string()?.into_owned(),
            kind: next(args, asm, "a section type")?,
            flags: next(args, asm, "flags")?,
            link: next(args, asm, "a link")?,
            info: next(args, asm, "a number")?,
            align: next(args, asm, "an alignment")?,
            entry_size: next(args, asm, "an entry size")?,
            same_as: args
                .comma()
                .then(|| args.number(asm, "a section number"))
                .transpose()?,
            ..Section::default()
        };
        if part.align > MOST_ALIGN || part.same_as.is_some_and(|same| same >= index) {
            let rule =
                format!("is aligned to at most {MOST_ALIGN}, and can share only an earlier one");
            return Err(Error::new(format!("a part {rule}")));
        }
        self.close_part(asm)?;
        let section = asm.declare_section(SectionHeader {
            name: part.name.clone(),
            kind: if part.kind == NOBITS {
                NOBITS
            } else {
                PROGBITS
            },
            flags: if part.is_code() { ALLOC | EXECUTE } else { 0 },
            unique: Some(index as u32),
            ..SectionHeader::default()
        });
        self.parts.push((section, part));
        asm.switch_to(section);
        let start = asm.symbol(format!(".L{index}").as_bytes());
        asm.define(start)
    }

    fn close_part(&self, asm: &mut Assembler) -> Result<()> {
        let Some((section, _)) = self.parts.last() else {
            return Ok(());
        };
        let end = asm.symbol(format!(".L{}_end", self.parts.len()).as_bytes());
        asm.within(*section, |asm| asm.define(end))
    }

    fn pin(&mut self, label: &str, offset: u64, asm: &mut Assembler) -> Result<()> {
        let [start, label] = [String::new(), format!("_{label}")].map(|suffix| {
            let symbol = asm.symbol(format!(".L{}{suffix}", self.parts.len()).as_bytes());
            asm.address(symbol, 0)
        });
        let (distance, section) = (asm.subtract(label, start), asm.section(".note.pins"));
        self.pins.push((offset, self.fixed.len() - 1));
        self.pin_section = Some(section);
        asm.within(section, |asm| asm.value(8, distance))
    }

    pub fn end(&mut self, asm: &mut Assembler) -> Result<()> {
        self.isa = Some(super::isa(self.target, asm));
        self.close_part(asm)?;
        self.close_kernel(asm)
    }

    pub fn cubin(&self, object: &Object) -> Result<Vec<u8>> {
        let isa = self
            .isa
            .ok_or_else(|| Error::new("the source has not ended"))?;
        self.check(object)?;
        let reader = &mut Reader::new(isa);
        let Some(header) = self.header else {
            let kernels = self.kernels.iter();
            let kernels =
                kernels.map(|(id, kernel)| (kernel, &object.sections[id.index()].data[..]));
            return module::cubin(reader, &Vec::from_iter(kernels), &self.variables)?.write();
        };
        let mut sections = vec![Section::default()];
        for (id, part) in &self.parts {
            let section = &object.sections[id.index()];
            let zeros = if part.kind == NOBITS { section.size } else { 0 };
            sections.push(Section {
                zeros,
                data: Cow::Borrowed(&section.data),
                ..part.clone()
            });
        }
        let mut cubin = Cubin {
            header,
            segments: self.segments.clone(),
            sections,
        };
        resources::update(reader, &mut cubin)?;
        cubin.write()
    }

    /// Refuses what the cubin would lose or get wrong.
    fn check(&self, object: &Object) -> Result<()> {
        let mut is_kept = vec![false; object.sections.len()];
        let parts = self
            .parts
            .iter()
            .filter(|part| part.1.same_as.is_none())
            .map(|part| part.0);
        let kept = parts
            .chain(self.kernels.iter().map(|it| it.0))
            .chain(self.pin_section);
        kept.for_each(|section| is_kept[section.index()] = true);
        for (section, is_kept) in object.sections.iter().zip(is_kept) {
            let name = section.header.name.escape_ascii();
            if section.size > 0 && !is_kept {
                let advice = "start each kernel with `.kernel NAME`, or ask for `-f bin`";
                return Err(Error::new(format!(
                    "the cubin has no place for what is in {name}: {advice}"
                )));
            } else if let Some(relocation) = section.relocations.first() {
                let (at, rule) = (
                    relocation.offset,
                    "write a label's offset as a difference of two",
                );
                return Err(Error::new(format!(
                    "{name} needs an address at {at:#x}: {rule}"
                )));
            }
        }
        let found = self
            .pin_section
            .map_or(&[][..], |it| &object.sections[it.index()].data);
        let moved = (0..)
            .zip(&self.pins)
            .find(|(at, pin)| number(found, 8 * at, 8) != Some(pin.0));
        let Some((part, why)) = moved.map(|(_, pin)| &self.fixed[pin.1]) else {
            return Ok(());
        };
        let name = self.parts[part - 1].1.name.escape_ascii();
        Err(Error::new(format!(
            "the code in {name} has moved, but {why} may hold offsets that cannot follow; \
             change instructions in place, and add or remove none"
        )))
    }
}

/// Writes one attribute in the format with this number.
fn record(format: i64, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
    let attribute = match args.peek().first() {
        Some(b'A'..=b'Z') => {
            let unknown = args.error("no attribute has this name; give its number");
            records::named(args.word()?).ok_or(unknown)?
        }
        _ => args.number(asm, "an attribute")?,
    };
    let mut words = Vec::new();
    while format == 4 && args.comma() {
        words.push(args.expression(asm)?);
    }
    if words.len() > records::MOST_WORDS {
        return Err(Error::new(format!(
            "an attribute has at most {} words",
            records::MOST_WORDS
        )));
    }
    let half: u16 = if matches!(format, 2 | 3) {
        next(args, asm, "a value")?
    } else {
        4 * words.len() as u16
    };
    asm.integer(
        4,
        format | i64::from(attribute) << 8 | i64::from(half) << 16,
    )?;
    words.into_iter().try_for_each(|word| asm.value(4, word))
}
