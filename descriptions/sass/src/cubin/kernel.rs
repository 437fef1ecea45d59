//! The cubin of kernels that are written from nothing, shaped as ptxas shapes it.

use std::borrow::Cow;

use isagen_asm::{Arguments, Assembler, Error, Object, Result, SectionId};
use isagen_runtime::{Context, Isa};

use super::file::{self, ALLOC, Cubin, EXECUTE, Header, INFO_LINK, Section, Segment, WRITE, put};
use super::records::{self, Record, Value};
use super::resources::{self, ENTRY};

/// CUDA 13.0.
const API_VERSION: u32 = 130;
const CODE_ALIGN: u64 = 128;
const MOST_PARAMETER_BYTES: u32 = 4096;
/// More than this has to be asked for at launch.
const MOST_SHARED_BYTES: u32 = 48 << 10;
const MOST_STACK_BYTES: u32 = 512 << 10;

/// The record in `.nv.compat` that is 1 for the `a` of `sm_90a`.
const SPECIFIC: u8 = 9;

pub struct Kernel {
    name: Vec<u8>,
    pub section: SectionId,
    /// Each one's offset from the first, and its size.
    parameters: Vec<(u32, u32)>,
    shared: u32,
    stack: u32,
}

/// The number in the name of the architecture.
fn architecture(isa: &Isa) -> u32 {
    let numbers = isa
        .features()
        .enabled(isa.cpu())
        .filter_map(|name| name.strip_prefix("sm_")?.parse().ok());
    numbers.max().unwrap_or(80)
}

/// The CPU that `cubin` is for.
pub fn cpu_name(cubin: &Cubin) -> String {
    let Header {
        flags, abi_version, ..
    } = cubin.header;
    let compatibility = cubin
        .sections
        .iter()
        .filter(|section| section.kind == file::COMPAT);
    let mut records = compatibility
        .filter_map(|section| records::parse(&section.data))
        .flatten();
    let suffix = if records.any(|record| record == Record(SPECIFIC, Value::Byte(1))) {
        "a"
    } else {
        ""
    };
    // Before CUDA 13 the number stood in the low byte.
    format!(
        "sm_{}{suffix}",
        if abi_version < 8 { flags } else { flags >> 8 } & 0xff
    )
}

/// Where parameters start in constant bank 0.
fn first_parameter(architecture: u32) -> u32 {
    match architecture {
        ..90 => 0x160,
        90..100 => 0x210,
        100.. => 0x380,
    }
}

/// The shared memory that the system keeps for itself, at the start.
fn reserved_shared(architecture: u32) -> u32 {
    if architecture >= 90 { 0x400 } else { 0 }
}

impl Kernel {
    pub fn open(args: &mut Arguments, asm: &mut Assembler) -> Result<Self> {
        let symbol = args.name(asm)?;
        let name = asm.name(symbol).to_vec();
        let section = asm.section(&format!(".text.{}", String::from_utf8_lossy(&name)));
        asm.switch_to(section);
        asm.define(symbol)?;
        Ok(Self {
            name,
            section,
            parameters: Vec::new(),
            shared: 0,
            stack: 0,
        })
    }

    /// Runs `.param NAME, SIZE`, `.shared NAME, SIZE` or `.stack SIZE`. The first two take an
    /// alignment too, and make the name stand for an address.
    pub fn declare(
        &mut self,
        directive: &[u8],
        args: &mut Arguments,
        asm: &mut Assembler,
    ) -> Result<()> {
        let architecture = architecture(asm.isa());
        let within = |end: Option<u32>, most: u32| {
            let message =
                || Error::new(format!("a kernel can declare at most {most} bytes of this"));
            end.filter(|&end| end <= most).ok_or_else(message)
        };
        if directive == b".stack" {
            self.stack = within(
                args.number::<u32>(asm, "a size")?
                    .checked_next_multiple_of(8),
                MOST_STACK_BYTES,
            )?;
            return Ok(());
        }
        let symbol = args.name(asm)?;
        args.expect(b',')?;
        let size: u32 = args.number(asm, "a size")?;
        let align = args
            .comma()
            .then(|| args.number::<u32>(asm, "an alignment"))
            .transpose()?;
        let align = align.unwrap_or(
            1 << size
                .trailing_zeros()
                .min(if directive == b".param" { 3 } else { 4 }),
        );
        if size == 0 || !align.is_power_of_two() || align > 1024 {
            return Err(Error::new(
                "expected a size above 0, and a power of two up to 1024 as alignment",
            ));
        }
        let address = if directive == b".param" {
            let offset = self.parameter_bytes().next_multiple_of(align);
            within(offset.checked_add(size), MOST_PARAMETER_BYTES)?;
            self.parameters.push((offset, size));
            first_parameter(architecture) + offset
        } else {
            let offset = self.shared.next_multiple_of(align);
            self.shared = within(offset.checked_add(size), MOST_SHARED_BYTES)?;
            reserved_shared(architecture) + offset
        };
        let address = asm.constant(address.into());
        asm.assign(symbol, address)
    }

    /// Ends the code with a branch to itself and with padding, as the hardware fetches ahead.
    pub fn close(&self, asm: &mut Assembler) -> Result<()> {
        let isa = *asm.isa();
        let word = |line| {
            let inst = isa.parse(line).map_err(Error::new)?;
            isa.encode(&inst, &Context::at(0)).map_err(Error::new)
        };
        let (branch, nop) = (
            word("[B------:R-:W-:Y:S00] BRA 0")?,
            word("[B------:R-:W-:Y:S00] NOP")?,
        );
        asm.within(self.section, |asm| {
            [branch]
                .iter()
                .chain(&[nop; 8])
                .try_for_each(|word| asm.raw_instruction(word))?;
            asm.align(CODE_ALIGN)
        })
    }

    fn parameter_bytes(&self) -> u32 {
        self.parameters
            .last()
            .map_or(0, |(offset, size)| offset + size)
    }

    /// Its own attributes. `bank` is the symbol of its constants.
    fn records(&self, architecture: u32, bank: u32, any_barrier: bool) -> Vec<Record> {
        let bytes = self.parameter_bytes();
        let mut all = vec![Record(
            records::CUDA_API_VERSION,
            Value::Words(vec![API_VERSION]),
        )];
        for (index, &(offset, size)) in (0..self.parameters.len() as u32)
            .zip(&self.parameters)
            .rev()
        {
            let words = vec![0, offset << 16 | index, size << 18 | 0x1f << 12];
            all.push(Record(records::KPARAM_INFO, Value::Words(words)));
        }
        all.push(Record(records::MAXREG_COUNT, Value::Half(0xff)));
        all.extend(any_barrier.then_some(Record(records::NUM_BARRIERS, Value::Byte(16))));
        all.push(Record(
            records::EXIT_INSTR_OFFSETS,
            Value::Words(Vec::new()),
        ));
        all.push(Record(records::CBANK_PARAM_SIZE, Value::Half(bytes as u16)));
        let place = bytes << 16 | first_parameter(architecture);
        all.push(Record(
            records::PARAM_CBANK,
            Value::Words(vec![bank, place]),
        ));
        all
    }
}

fn note(kind: u64, contents: &[u8]) -> Vec<u8> {
    let mut note = Vec::new();
    put(
        &mut note,
        &[
            (4, 12),
            (4, contents.len().next_multiple_of(4) as u64),
            (4, kind),
        ],
    );
    note.extend(b"NVIDIA Corp\0".iter().chain(contents));
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The notes that name the tool and the architecture, and what the code asks of the driver.
fn notes(isa: &Isa) -> [Vec<u8>; 3] {
    let mut tool = Vec::new();
    put(&mut tool, &[(4, 2), (4, 0), (4, 1), (4, 8), (4, 0), (4, 0)]);
    tool.extend(concat!("\0isagen\0", env!("CARGO_PKG_VERSION"), "\0").bytes());
    let mut target = Vec::new();
    put(
        &mut target,
        &[
            (2, 2),
            (2, architecture(isa).into()),
            (4, API_VERSION.into()),
        ],
    );
    let specific = isa
        .features()
        .enabled(isa.cpu())
        .any(|name| name == "specific");
    let bytes = [(SPECIFIC, specific.into()), (2, 1), (5, 5), (3, 0), (6, 1)];
    let mut compatibility =
        Vec::from(bytes.map(|(attribute, value)| Record(attribute, Value::Byte(value))));
    compatibility.extend([
        Record(7, Value::Half(0x101)),
        Record(0xb, Value::Words(vec![0, 0])),
    ]);
    [
        note(2000, &tool),
        note(1000, &target),
        records::write(&compatibility),
    ]
}

pub fn cubin<'a>(isa: &Isa, kernels: &[Kernel], object: &'a Object) -> Result<Cubin<'a>> {
    // The sections that every cubin has; then, for each kind, one for each kernel.
    const NAMES: u16 = 1;
    const STRINGS: u32 = 2;
    const SYMBOLS: u32 = 3;
    const TOOL: u32 = 4;
    const TARGET: u32 = 5;
    const COMPATIBILITY: u32 = 7;
    if kernels.is_empty() {
        return Err(Error::new(
            "a cubin needs a kernel: start one with `.kernel NAME`",
        ));
    }
    let (architecture, count) = (architecture(isa), kernels.len() as u32);
    let has_compatibility = architecture >= 90;
    let first_info = COMPATIBILITY + u32::from(has_compatibility);
    let first_code = first_info + count;
    let first_bank = first_code + count;

    let (mut strings, mut symbols, mut all) = (vec![0], vec![0; 24], Vec::new());
    let mut globals = Vec::new();
    let [mut infos, mut codes, mut banks, mut shared] = [const { Vec::new() }; 4];
    for (index, kernel) in (0..).zip(kernels) {
        let name = |prefix: &str| [prefix.as_bytes(), &kernel.name].concat();
        let code = &object.sections[kernel.section.index()].data;
        let (bank_symbol, symbol, info) =
            (2 + 2 * index, 1 + 2 * count + index, first_code + index);
        let mut add =
            |table: &mut Vec<u8>, name: Vec<u8>, kind: u64, other: u8, section: u32, size| {
                put(
                    table,
                    &[
                        (4, strings.len() as u64),
                        (1, kind),
                        (1, other.into()),
                        (2, section.into()),
                    ],
                );
                put(table, &[(8, 0), (8, size)]);
                strings.extend(name.iter().chain(&[0]));
            };
        add(&mut symbols, name(".text."), 0x03, 0, info, 0);
        add(
            &mut symbols,
            name(".nv.constant0."),
            0x03,
            0,
            first_bank + index,
            0,
        );
        add(&mut globals, name(""), 0x12, ENTRY, info, code.len() as u64);

        let usage = resources::usage(isa, code);
        if usage.reallocates {
            let advice = "edit the source of a compiled one, which states the count to launch with";
            return Err(Error::new(format!(
                "a new kernel cannot change its count of registers: {advice}"
            )));
        }
        let registers = usage.registers.max(4);
        let sizes = [records::FRAME_SIZE, records::MIN_STACK_SIZE].map(|it| (it, kernel.stack));
        for (attribute, value) in [(records::REGCOUNT, registers)].into_iter().chain(sizes) {
            all.push(Record(attribute, Value::Words(vec![symbol, value])));
        }
        let records = records::write(&kernel.records(architecture, bank_symbol, usage.any_barrier));
        let owned = |prefix, kind, flags, data: Vec<u8>| Section {
            flags: flags | INFO_LINK,
            info,
            ..section(name(prefix), kind, 4, data)
        };
        infos.push(Section {
            link: SYMBOLS,
            ..owned(".nv.info.", file::INFO, 0, records)
        });
        codes.push(Section {
            flags: ALLOC | EXECUTE,
            link: SYMBOLS,
            info: symbol
                | if architecture < 90 {
                    registers << 24
                } else {
                    0
                },
            data: Cow::Borrowed(code),
            ..section(name(".text."), file::PROGBITS, CODE_ALIGN, Vec::new())
        });
        let bank = vec![0; (first_parameter(architecture) + kernel.parameter_bytes()) as usize];
        banks.push(owned(".nv.constant0.", file::PROGBITS, ALLOC, bank));
        if kernel.shared > 0 {
            let zeros = (reserved_shared(architecture) + kernel.shared).into();
            let section = owned(".nv.shared.", file::NOBITS, WRITE | ALLOC, Vec::new());
            shared.push(Section {
                zeros,
                align: 16,
                ..section
            });
        }
    }

    let [tool, target, compatibility] = notes(isa);
    let (target_flags, target_info) = if has_compatibility {
        (INFO_LINK, COMPATIBILITY)
    } else {
        (0, 0)
    };
    let mut sections = vec![
        Section::default(),
        section(".shstrtab", file::STRTAB, 1, Vec::new()),
        section(".strtab", file::STRTAB, 1, strings),
        Section {
            link: STRINGS,
            info: 1 + 2 * count,
            entry_size: 24,
            ..section(".symtab", file::SYMTAB, 8, [symbols, globals].concat())
        },
        Section {
            flags: 0x200_0000,
            ..section(".note.nv.tkinfo", file::NOTE, 4, tool)
        },
        Section {
            flags: 0x100_0000 | target_flags,
            link: TOOL,
            info: target_info,
            ..section(".note.nv.cuinfo", file::NOTE, 4, target)
        },
        Section {
            link: SYMBOLS,
            ..section(".nv.info", file::INFO, 4, records::write(&all))
        },
    ];
    sections
        .extend(has_compatibility.then(|| section(".nv.compat", file::COMPAT, 4, compatibility)));
    let (table, load) = (
        Segment {
            kind: 6,
            flags: 4,
            sections: None,
        },
        1,
    );
    let mut segments = vec![
        table,
        Segment {
            kind: load,
            ..table
        },
    ];
    sections.extend(infos);
    for (members, flags) in [(codes, 5), (banks, 4), (shared, 6)] {
        let range = (sections.len(), sections.len() + members.len() - 1);
        segments.extend((!members.is_empty()).then_some(Segment {
            kind: load,
            flags,
            sections: Some(range),
        }));
        sections.extend(members);
    }
    let flags = TARGET << 24 | architecture << 8 | if architecture < 100 { 4 } else { 2 };
    let header = Header {
        kind: 2,
        abi: 0x41,
        abi_version: 8,
        version: 1,
        flags,
        names: NAMES,
    };
    Ok(Cubin {
        header,
        segments,
        sections,
    })
}

fn section(name: impl Into<Vec<u8>>, kind: u32, align: u64, data: Vec<u8>) -> Section<'static> {
    Section {
        name: name.into(),
        kind,
        align,
        data: data.into(),
        ..Section::default()
    }
}
