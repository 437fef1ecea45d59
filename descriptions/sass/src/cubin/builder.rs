//! The directives that describe a cubin, and the file that they make.

use std::borrow::Cow;

use isagen_asm::{Arguments, Assembler, Error, Object, Result, SectionHeader, SectionId, fail};
use isagen_runtime::{Isa, Target};

use super::bounds::Bound;
use super::file::{ALLOC, Cubin, EXECUTE, Header, MOST_ALIGN, NOBITS, PROGBITS, Section, Segment};
use super::kernel::{self, CODE_ALIGN, Kernel};
use super::records::{self, MOST_WORDS};
use super::variables::Variables;
use super::{module, number, resources};

use crate::control::reader::Reader;

/// Collects what the directives say. A file has either `.part`s or `.kernel`s.
pub struct Builder<'t> {
    target: &'t dyn Target,
    /// The file's CPU, once the source has ended.
    pub isa: Option<Isa<'t>>,
    /// Whether there is anything yet that depends on the CPU.
    pub has_begun: bool,
    header: Option<Header>,
    segments: Vec<Segment>,
    /// The sections from number 1 on, without their contents.
    parts: Vec<(SectionId, Section<'static>)>,
    kernels: Vec<(SectionId, Kernel)>,
    variables: Variables,
    /// The number of each part that may not move, and the reason.
    fixed: Vec<(usize, String)>,
    /// For each label that may not move, its offset and its position in `fixed`. The offsets that
    /// the
    /// labels really get are written to `pin_section`.
    pins: Vec<(u64, usize)>,
    pin_section: Option<SectionId>,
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

    /// Runs the directive `name`, and tells whether it is one of a cubin's.
    pub fn directive(
        &mut self,
        name: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<bool> {
        let is_new = self.header.is_none();
        match name {
            b".target" => self.set_target(args, asm)?,
            b".kernel" if is_new => self.kernel(args, asm)?,
            b".variable" if is_new => self.variable(args, asm)?,
            b".param" => self.declare(args, asm, 8, Kernel::parameter)?,
            b".shared" => self.declare(args, asm, 16, Kernel::shared)?,
            b".managed" => {
                let symbol = args.name(asm)?;
                self.variables.manage(asm.name(symbol))?;
            }
            b".stack" => self
                .last_kernel(args)?
                .set_stack(args.number(asm, "a size")?)?,
            b".cubin" if is_new && self.kernels.is_empty() && self.variables.all.is_empty() => {
                self.header = Some(Header {
                    kind: args.number(asm, "a file type")?,
                    abi: args.next_number(asm, "an ABI")?,
                    abi_version: args.next_number(asm, "an ABI version")?,
                    version: args.next_number(asm, "a version")?,
                    flags: args.next_number(asm, "flags")?,
                    names: args.next_number(asm, "a section number")?,
                });
            }
            b".kernel" | b".variable" | b".cubin" => {
                let rule = "a file has one `.cubin`, or else `.kernel`s and `.variable`s";
                return Err(args.error(rule));
            }
            b".segment" => self.segments.push(Segment {
                kind: args.number(asm, "a segment type")?,
                flags: args.next_number(asm, "flags")?,
                sections: match args.optional_number(asm, "a section number")? {
                    Some(first) => Some((first, args.next_number(asm, "a section number")?)),
                    None => None,
                },
            }),
            b".part" => self.part(args, asm)?,
            b".fixed" => {
                let why = String::from_utf8_lossy(&args.string()?).into_owned();
                self.fixed.push((self.parts.len(), why));
                self.pin("end", args.next_number(asm, "a size")?, asm)?;
            }
            b".stays" => {
                let is_fixed = self.fixed.last().is_some_and(|it| it.0 == self.parts.len());
                let offsets = args.numbers::<u64>(asm, "an offset")?.into_iter();
                for offset in offsets.filter(|_| is_fixed) {
                    self.pin(&format!("{offset:x}"), offset, asm)?;
                }
            }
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
            fail!("a file is for one CPU: put `.target` before all kernels and code");
        }
        asm.set_cpu(cpu);
        asm.set_file_cpu();
        Ok(())
    }

    /// Runs the directive `name` if it states a launch bound.
    fn bound(&mut self, name: &[u8], args: &mut Arguments, asm: &mut Assembler) -> Result<bool> {
        let mut bounds = self
            .kernels
            .last()
            .map(|it| it.1.bounds())
            .unwrap_or_default();
        let Some(bound) = bounds.field(name) else {
            return Ok(false);
        };
        let kernel = self.last_kernel(args)?;
        match bound {
            Bound::Flag(flag) => *flag = true,
            _ => bound.set(&args.numbers(asm, "a count")?)?,
        }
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

    /// Runs `.param` or `.shared`: makes a name stand for the address that `add` gives for a size
    /// and an alignment. An alignment that is not stated is at most `usual`.
    fn declare(
        &mut self,
        args: &mut Arguments,
        asm: &mut Assembler,
        usual: u32,
        add: fn(&mut Kernel, u32, u32) -> Result<u32>,
    ) -> Result<()> {
        let (kernel, symbol) = (self.last_kernel(args)?, args.name(asm)?);
        let (size, align) = size_and_alignment(args, asm, usual)?;
        let address = add(kernel, size.try_into().unwrap_or(u32::MAX), align)?;
        // The next kernel may use the name again.
        let (symbol, address) = (asm.reassignable(symbol), asm.constant(address.into()));
        asm.assign(symbol, address)
    }

    /// Runs `.variable`: makes a name stand for the offset of a variable's address in its bank.
    fn variable(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let (symbol, (size, align)) = (args.name(asm)?, size_and_alignment(args, asm, 16)?);
        let bytes = args.comma().then(|| args.string()).transpose()?;
        let bytes = bytes.unwrap_or_default();
        let offset = self.variables.add(asm.name(symbol), size, align, &bytes)?;
        let offset = asm.constant(offset.into());
        asm.assign(symbol, offset)
    }

    fn close_kernel(&self, asm: &mut Assembler) -> Result<()> {
        let Some(&(section, _)) = self.kernels.last() else {
            return Ok(());
        };
        let ending = kernel::ending(asm.isa())?;
        asm.within(section, |asm| {
            asm.raw_instruction(&ending)?;
            asm.align(CODE_ALIGN)
        })
    }

    fn part(&mut self, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
        let index = self.parts.len() + 1;
        if self.header.is_none() || args.number::<usize>(asm, "a section number")? != index {
            fail!("expected part {index}: they follow `.cubin`, in order");
        }
        args.expect(b',')?;
        let part = Section {
            name: args.string()?.into_owned(),
            kind: args.next_number(asm, "a section type")?,
            flags: args.next_number(asm, "flags")?,
            link: args.next_number(asm, "a link")?,
            info: args.next_number(asm, "a number")?,
            align: args.next_number(asm, "an alignment")?,
            entry_size: args.next_number(asm, "an entry size")?,
            same_as: args.optional_number(asm, "a section number")?,
            ..Section::default()
        };
        if part.align > MOST_ALIGN || part.same_as.is_some_and(|same| same >= index) {
            fail!("a part is aligned to at most {MOST_ALIGN}, and can share only an earlier one");
        }
        self.close_part(asm)?;
        let is_zeros = part.kind == NOBITS;
        let section = asm.declare_section(SectionHeader {
            name: part.name.clone(),
            kind: if is_zeros { NOBITS } else { PROGBITS },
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

    /// Has the label `.LPART_{label}` of the last part checked for standing at `offset`.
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
        self.isa = Some(Isa::on(self.target, *asm.isa().cpu()));
        self.close_part(asm)?;
        self.close_kernel(asm)
    }

    pub fn cubin(&self, object: &Object) -> Result<Vec<u8>> {
        let isa = self.isa.ok_or(Error::new("the source has not ended"))?;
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
        let parts = self.parts.iter().filter(|it| it.1.same_as.is_none());
        let kept = parts.map(|it| it.0).chain(self.pin_section);
        for section in kept.chain(self.kernels.iter().map(|it| it.0)) {
            is_kept[section.index()] = true;
        }
        for (section, is_kept) in object.sections.iter().zip(is_kept) {
            let name = section.header.name.escape_ascii();
            if section.size > 0 && !is_kept {
                let advice = "start each kernel with `.kernel NAME`, or ask for `-f bin`";
                fail!("the cubin has no place for what is in {name}: {advice}");
            } else if let Some(at) = section.relocations.first().map(|it| it.offset) {
                let rule = "write a label's offset as a difference of two";
                fail!("{name} needs an address at {at:#x}: {rule}");
            }
        }
        let found = self
            .pin_section
            .map_or(&[][..], |it| &object.sections[it.index()].data);
        let mut pins = self.pins.iter().enumerate();
        let moved = pins.find(|(at, pin)| number(found, 8 * at, 8) != Some(pin.0));
        let Some((part, why)) = moved.map(|(_, pin)| &self.fixed[pin.1]) else {
            return Ok(());
        };
        let name = self.parts[part - 1].1.name.escape_ascii();
        fail!(
            "the code in {name} has moved, but {why} may hold offsets that cannot follow; \
             change instructions in place, and add or remove none"
        )
    }
}

/// Reads `, SIZE[, ALIGNMENT]`. The default is the greatest power of two, up to `usual`, that
/// divides the size.
fn size_and_alignment(args: &mut Arguments, asm: &mut Assembler, usual: u32) -> Result<(u64, u32)> {
    let size: u64 = args.next_number(asm, "a size")?;
    let align = args.optional_number(asm, "an alignment")?;
    Ok((
        size,
        align.unwrap_or(1 << size.trailing_zeros().min(usual.ilog2())),
    ))
}

/// Writes one attribute in the format with this number.
fn record(format: u8, args: &mut Arguments, asm: &mut Assembler) -> Result<()> {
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
    if words.len() > MOST_WORDS {
        fail!("an attribute has at most {MOST_WORDS} words");
    }
    let half: u16 = match format {
        2 | 3 => args.next_number(asm, "a value")?,
        _ => 4 * words.len() as u16,
    };
    asm.bytes(&[[format, attribute], half.to_le_bytes()].concat())?;
    words.into_iter().try_for_each(|word| asm.value(4, word))
}
