//! The cubin of kernels that are written from nothing, shaped as ptxas shapes it.

use std::borrow::Cow;
use std::collections::HashSet;

use isagen_asm::{Error, Result};
use isagen_runtime::Isa;

use super::architecture::{architecture, first_parameter, notes, reserved_shared};
use super::file::{self, ALLOC, Cubin, EXECUTE, Header, INFO_LINK, Section, Segment, WRITE, put};
use super::kernel::{self, CODE_ALIGN, Kernel};
use super::records::{self, Record, Value};
use super::resources::{self, ENTRY};
use super::variables::Variables;
use crate::control::step::Reader;
use crate::{WORD, control};

// The sections that every cubin has.
const NAMES: u16 = 1;
const STRINGS: u32 = 2;
pub(super) const SYMBOLS: u32 = 3;
const TOOL: u32 = 4;
const TARGET: u32 = 5;
const ATTRIBUTES: usize = 6;
const COMPATIBILITY: u32 = 7;

// A symbol's binding and type.
const LOCAL_SECTION: u8 = 0x03;
const GLOBAL_OBJECT: u8 = 0x11;
const GLOBAL_FUNCTION: u8 = 0x12;
const SYMBOL_SIZE: usize = 24;

/// Kernels and global variables that become one cubin: what a compiler writes to.
///
/// ```
/// use isagen_runtime::Context;
/// use isagen_sass::{Kernel, Module, Sass};
///
/// let isa = Sass::cpu("sm_90").unwrap().erased();
/// let exit = isa.encode(&isa.parse("EXIT").unwrap(), &Context::at(0)).unwrap();
/// let (mut module, mut kernel) = (Module::new(isa), Kernel::new(&isa, b"nothing"));
/// assert_eq!(kernel.parameter(8, 8)?, 0x210);
/// module.add(kernel, exit.to_vec());
/// assert!(module.write()?.starts_with(b"\x7fELF"));
/// # Ok::<(), isagen_asm::Error>(())
/// ```
pub struct Module<'t> {
    reader: Reader<'t>,
    kernels: Vec<(Kernel, Vec<u8>)>,
    variables: Variables,
}

impl<'t> Module<'t> {
    /// An empty module for the CPU of `isa`.
    pub fn new(isa: Isa<'t>) -> Self {
        Self {
            reader: Reader::new(isa),
            kernels: Vec::new(),
            variables: Variables::default(),
        }
    }

    /// Adds a global variable that starts with `bytes` and goes on with zeros. It gives the offset in
    /// constant bank 4 at which the driver puts the variable's address.
    pub fn variable(&mut self, name: &[u8], size: u64, align: u32, bytes: &[u8]) -> Result<u32> {
        self.variables.add(name, size, align, bytes)
    }

    /// Adds a kernel, and chooses all the control fields of its `code`, which has their defaults.
    /// Branch targets count from the start of `code`.
    pub fn add(&mut self, kernel: Kernel, mut code: Vec<u8>) {
        control::assign_with(&mut self.reader, &mut code, &|_| true);
        self.kernels.push((kernel, code));
    }

    /// The cubin.
    pub fn write(mut self) -> Result<Vec<u8>> {
        let ending = kernel::ending(&self.reader.isa)?;
        for (_, code) in &mut self.kernels {
            if !code.len().is_multiple_of(WORD) {
                return Err(Error::new("a kernel's code ends within an instruction"));
            }
            code.extend(&ending);
            while !(code.len() as u64).is_multiple_of(CODE_ALIGN) {
                code.extend_from_within(code.len() - WORD..);
            }
        }
        let kernels: Vec<_> = self.kernels.iter().map(|it| (&it.0, &it.1[..])).collect();
        cubin(&mut self.reader, &kernels, &self.variables)?.write()
    }
}

/// A symbol table in the making. The local symbols come first.
struct Symbols {
    names: Vec<u8>,
    table: Vec<u8>,
}

impl Symbols {
    /// Adds a symbol, and gives its number.
    fn add(
        &mut self,
        name: &[u8],
        (info, other): (u8, u8),
        section: usize,
        value: u64,
        size: u64,
    ) -> u32 {
        let name_at = self.names.len() as u64;
        self.names.extend(name.iter().chain(&[0]));
        put(
            &mut self.table,
            &[(4, name_at), (1, info.into()), (1, other.into())],
        );
        put(
            &mut self.table,
            &[(2, section as u64), (8, value), (8, size)],
        );
        self.count() - 1
    }

    fn count(&self) -> u32 {
        (self.table.len() / SYMBOL_SIZE) as u32
    }
}

pub(super) fn section(
    name: impl Into<Vec<u8>>,
    kind: u32,
    align: u64,
    data: Vec<u8>,
) -> Section<'static> {
    Section {
        name: name.into(),
        kind,
        align,
        data: data.into(),
        ..Section::default()
    }
}

/// The sections that every cubin has, with no symbols and no attributes yet.
fn first_sections(isa: &Isa) -> Vec<Section<'static>> {
    let [tool, target, compatibility] = notes(isa);
    let has_compatibility = architecture(isa) >= 90;
    let (target_flags, target_info) = if has_compatibility {
        (INFO_LINK, COMPATIBILITY)
    } else {
        (0, 0)
    };
    let mut sections = vec![
        Section::default(),
        section(".shstrtab", file::STRTAB, 1, Vec::new()),
        section(".strtab", file::STRTAB, 1, Vec::new()),
        Section {
            link: STRINGS,
            entry_size: SYMBOL_SIZE as u64,
            ..section(".symtab", file::SYMTAB, 8, Vec::new())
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
            ..section(".nv.info", file::INFO, 4, Vec::new())
        },
    ];
    sections
        .extend(has_compatibility.then(|| section(".nv.compat", file::COMPAT, 4, compatibility)));
    sections
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| name.is_empty() || name.contains(&0) || !seen.insert(*name)) {
        Some(name) => Err(Error::new(format!(
            "each kernel and variable needs a name of its own, with no zero byte: `{}`",
            name.escape_ascii()
        ))),
        None => Ok(()),
    }
}

/// The cubin of kernels whose code is complete.
pub(super) fn cubin<'a>(
    reader: &mut Reader,
    kernels: &[(&Kernel, &'a [u8])],
    variables: &'a Variables,
) -> Result<Cubin<'a>> {
    if kernels.is_empty() {
        return Err(Error::new(
            "a cubin needs a kernel: start one with `.kernel NAME`",
        ));
    }
    check_names(
        kernels
            .iter()
            .map(|it| &it.0.name[..])
            .chain(variables.names()),
    )?;
    let (architecture, count) = (architecture(&reader.isa), kernels.len());
    let mut sections: Vec<Section> = first_sections(&reader.isa);

    // Then come the kernels' attributes, the relocations, and what is loaded, in four segments.
    let first_info = sections.len();
    let addresses = first_info + count + usize::from(!variables.is_empty());
    let first_code = addresses + usize::from(!variables.is_empty());
    let (first_bank, first_data) = (first_code + count, first_code + 2 * count);
    let [initialised, zeroed] = variables.sections();
    let sharing = kernels.iter().filter(|it| it.0.shared > 0).count();
    let homes = [
        first_data,
        first_data + usize::from(initialised.is_some()) + sharing,
    ];

    let mut symbols = Symbols {
        names: vec![0],
        table: vec![0; SYMBOL_SIZE],
    };
    let name = |prefix: &str, kernel: &Kernel| [prefix.as_bytes(), &kernel.name].concat();
    let mut own = |name: &[u8], section| symbols.add(name, (LOCAL_SECTION, 0), section, 0, 0);
    let mut bank_symbols = Vec::new();
    for (index, (kernel, _)) in kernels.iter().enumerate() {
        own(&name(".text.", kernel), first_code + index);
        bank_symbols.push(own(&name(".nv.constant0.", kernel), first_bank + index));
    }
    let address_bank = variables.address_bank();
    for (section, at) in [
        (&initialised, homes[0]),
        (&address_bank, addresses),
        (&zeroed, homes[1]),
    ] {
        section.iter().for_each(|it| _ = own(&it.name, at));
    }
    sections[SYMBOLS as usize].info = symbols.count();

    let (mut attributes, [mut codes, mut banks, mut data]) =
        (Vec::new(), [const { Vec::new() }; 3]);
    data.extend(initialised);
    for (index, &(kernel, code)) in kernels.iter().enumerate() {
        let (at, size) = (first_code + index, code.len() as u64);
        let symbol = symbols.add(&kernel.name, (GLOBAL_FUNCTION, ENTRY), at, 0, size);
        let usage = resources::usage(reader, code);
        if usage.reallocates {
            let advice = "edit the source of a compiled one, which states the count to launch with";
            return Err(Error::new(format!(
                "a new kernel cannot change its count of registers: {advice}"
            )));
        }
        let registers = usage.registers.max(4);
        let sizes = [records::FRAME_SIZE, records::MIN_STACK_SIZE].map(|it| (it, kernel.stack));
        for (attribute, value) in [(records::REGCOUNT, registers)].into_iter().chain(sizes) {
            attributes.push(Record(attribute, Value::Words(vec![symbol, value])));
        }
        let mut records = kernel.records(bank_symbols[index], usage.any_barrier);
        resources::update_function(&mut records, &usage)?;
        let owned = |prefix, kind, flags, data: Vec<u8>| Section {
            flags: flags | INFO_LINK,
            info: at as u32,
            ..section(name(prefix, kernel), kind, 4, data)
        };
        sections.push(Section {
            link: SYMBOLS,
            ..owned(".nv.info.", file::INFO, 0, records::write(&records))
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
            ..section(
                name(".text.", kernel),
                file::PROGBITS,
                CODE_ALIGN,
                Vec::new(),
            )
        });
        let bank = vec![0; (first_parameter(architecture) + kernel.parameter_bytes()) as usize];
        banks.push(owned(".nv.constant0.", file::PROGBITS, ALLOC, bank));
        data.extend((kernel.shared > 0).then(|| Section {
            zeros: (reserved_shared(architecture) + kernel.shared).into(),
            align: 16,
            ..owned(".nv.shared.", file::NOBITS, WRITE | ALLOC, Vec::new())
        }));
    }
    data.extend(zeroed);

    sections.extend(variables.relocations(architecture, symbols.count(), addresses as u32));
    for it in variables.iter() {
        symbols.add(
            &it.name,
            (GLOBAL_OBJECT, 0),
            homes[usize::from(it.is_zero)],
            it.offset,
            it.size,
        );
    }
    sections[STRINGS as usize].data = symbols.names.into();
    sections[SYMBOLS as usize].data = symbols.table.into();
    sections[ATTRIBUTES].data = records::write(&attributes).into();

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
    for (members, flags) in [
        (Vec::from_iter(address_bank), 4),
        (codes, 5),
        (banks, 4),
        (data, 6),
    ] {
        let range = Some((sections.len(), sections.len() + members.len() - 1));
        segments.extend((!members.is_empty()).then_some(Segment {
            kind: load,
            flags,
            sections: range,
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
