//! The cubin of kernels that are written from nothing, shaped as ptxas shapes it.

use std::borrow::Cow;
use std::collections::HashSet;

use isagen_asm::{Error, Result, fail};
use isagen_runtime::Isa;

use super::architecture::{
    architecture, first_parameter, notes, reserved_section, reserved_shared,
};
use super::file::{self, ALLOC, Cubin, EXECUTE, Header, INFO_LINK, Section, Segment, WRITE};
use super::kernel::{self, CODE_ALIGN, Kernel};
use super::records::{self, Record};
use super::resources;
use super::symbols::{self, Kind, Symbols};
use super::variables::Variables;
use crate::control::reader::Reader;
use crate::{WORD, control};

// The sections that every cubin has.
const NAMES: u16 = 1;
const STRINGS: u32 = 2;
pub(super) const SYMBOLS: u32 = 3;
const TOOL: u32 = 4;
const TARGET: u32 = 5;
const ATTRIBUTES: usize = 6;
const COMPATIBILITY: u32 = 7;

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

    /// Adds a global variable that starts with `bytes` and goes on with zeros. Gives the offset in
    /// constant bank 4 at which the driver puts the variable's address.
    pub fn variable(&mut self, name: &[u8], size: u64, align: u32, bytes: &[u8]) -> Result<u32> {
        self.variables.add(name, size, align, bytes)
    }

    /// Makes the variable with this name managed: the host and the device share it.
    pub fn manage(&mut self, name: &[u8]) -> Result<()> {
        self.variables.manage(name)
    }

    /// Adds a kernel, and chooses all the control fields of its `code`, which has their defaults.
    /// Branch targets count from the start of `code`.
    pub fn add(&mut self, kernel: Kernel, mut code: Vec<u8>) {
        control::assign_with(&mut self.reader, &mut code, &|_| true);
        self.kernels.push((kernel, code));
    }

    /// The bytes of the cubin.
    pub fn write(mut self) -> Result<Vec<u8>> {
        crate::check_roles(self.reader.isa.target()).map_err(Error::new)?;
        let ending = kernel::ending(&self.reader.isa)?;
        for (_, code) in &mut self.kernels {
            if !code.len().is_multiple_of(WORD) {
                fail!("a kernel's code ends within an instruction");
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
    let (target_flags, target_info) = match has_compatibility {
        true => (INFO_LINK, COMPATIBILITY),
        false => (0, 0),
    };
    let mut sections = vec![
        Section::default(),
        section(".shstrtab", file::STRTAB, 1, Vec::new()),
        section(".strtab", file::STRTAB, 1, Vec::new()),
        Section {
            link: STRINGS,
            entry_size: symbols::ENTRY_SIZE as u64,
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
    if let Some(name) = names.find(|it| it.is_empty() || it.contains(&0) || !seen.insert(*it)) {
        let name = name.escape_ascii();
        fail!("each kernel and variable needs a name of its own, with no zero byte: `{name}`");
    }
    Ok(())
}

/// The numbers of the sections that others name before they exist.
struct Numbers {
    /// The bank of the variables' addresses.
    addresses: usize,
    first_code: usize,
    /// The shared memory that the system keeps.
    reserved: usize,
    /// The variables that have initial values, and the others.
    homes: [usize; 2],
}

/// A cubin in the making.
struct Parts<'a> {
    architecture: u32,
    numbers: Numbers,
    symbols: Symbols,
    /// The records of `.nv.info`.
    attributes: Vec<Record>,
    /// The sections that are not loaded.
    sections: Vec<Section<'a>>,
    /// The sections of each segment.
    codes: Vec<Section<'a>>,
    banks: Vec<Section<'a>>,
    data: Vec<Section<'a>>,
}

fn named(prefix: &str, kernel: &Kernel) -> Vec<u8> {
    [prefix.as_bytes(), &kernel.name].concat()
}

impl<'a> Parts<'a> {
    /// Numbers the sections, and adds their symbols. After the sections that every cubin has come
    /// the kernels' attributes, the relocations, and what is loaded, in four segments.
    fn new(isa: &Isa, kernels: &[(&Kernel, &[u8])], variables: &'a Variables) -> Self {
        let (architecture, count) = (architecture(isa), kernels.len());
        let mut sections: Vec<Section> = first_sections(isa);
        let addresses = sections.len() + count + usize::from(!variables.all.is_empty());
        let first_code = addresses + usize::from(!variables.all.is_empty());
        let (first_bank, first_data) = (first_code + count, first_code + 2 * count);
        let [initialised, zeroed] = variables.sections();
        let sharing = kernels.iter().filter(|it| it.0.shared.is_some()).count();
        let reserved = first_data + usize::from(initialised.is_some()) + sharing;
        let has_reserved = reserved_section(architecture).is_some();
        let homes = [first_data, reserved + usize::from(has_reserved)];

        let mut symbols = Symbols::new();
        let mut own = |name: &[u8], section| _ = symbols.add(name, Kind::SECTION, section, 0, 0);
        for (index, (kernel, _)) in kernels.iter().enumerate() {
            own(&named(".text.", kernel), first_code + index);
            own(&named(".nv.constant0.", kernel), first_bank + index);
        }
        for (section, at) in [
            (&initialised, homes[0]),
            (&variables.address_bank(), addresses),
            (&zeroed, homes[1]),
        ] {
            section.iter().for_each(|it| own(&it.name, at));
        }
        sections[SYMBOLS as usize].info = symbols.count();
        Self {
            architecture,
            numbers: Numbers {
                addresses,
                first_code,
                reserved,
                homes,
            },
            symbols,
            attributes: Vec::new(),
            sections,
            codes: Vec::new(),
            banks: Vec::new(),
            data: Vec::from_iter(initialised),
        }
    }

    fn add_kernel(&mut self, reader: &mut Reader, kernel: &Kernel, code: &'a [u8]) -> Result<()> {
        let (architecture, index) = (self.architecture, self.codes.len());
        let at = self.numbers.first_code + index;
        let symbol = self
            .symbols
            .add(&kernel.name, Kind::KERNEL, at, 0, code.len() as u64);
        let usage = resources::usage(reader, code);
        let (registers, limit) = (usage.registers.max(4), kernel.register_limit());
        if usage.reallocates {
            let advice = "edit the source of a compiled one, which states the count to launch with";
            fail!("a new kernel cannot change its count of registers: {advice}");
        } else if registers > limit {
            let name = kernel.name.escape_ascii();
            fail!("`{name}` needs {registers} registers, but its launch bounds leave it {limit}");
        }
        let sizes = [records::FRAME_SIZE, records::MIN_STACK_SIZE].map(|it| (it, kernel.stack));
        for (attribute, value) in [(records::REGCOUNT, registers)].into_iter().chain(sizes) {
            self.attributes
                .push(Record::words(attribute, [symbol, value]));
        }
        // The symbols of each kernel's code and bank follow the null symbol.
        let mut records = kernel.records(2 * index as u32 + 2, usage.any_barrier)?;
        resources::update_function(&mut records, &usage)?;
        let owned = |prefix, kind, flags, data: Vec<u8>| Section {
            flags: flags | INFO_LINK,
            info: at as u32,
            ..section(named(prefix, kernel), kind, 4, data)
        };
        self.sections.push(Section {
            link: SYMBOLS,
            ..owned(".nv.info.", file::INFO, 0, records::write(&records))
        });
        // Before sm_90 the count of registers also stands in the top byte of the code's `sh_info`.
        let stated = if architecture < 90 { registers } else { 0 };
        self.codes.push(Section {
            link: SYMBOLS,
            info: symbol | stated << 24,
            flags: ALLOC | EXECUTE,
            align: CODE_ALIGN,
            data: Cow::Borrowed(code),
            ..owned(".text.", file::PROGBITS, 0, Vec::new())
        });
        let bank = vec![0; (first_parameter(architecture) + kernel.parameter_bytes()) as usize];
        self.banks
            .push(owned(".nv.constant0.", file::PROGBITS, ALLOC, bank));
        self.data.extend(kernel.shared.map(|(size, align)| Section {
            zeros: (reserved_shared(architecture) + size).into(),
            align: align.into(),
            ..owned(".nv.shared.", file::NOBITS, WRITE | ALLOC, Vec::new())
        }));
        Ok(())
    }

    /// Describes the shared memory that the system keeps, as ptxas does in every cubin from sm_90
    /// on.
    fn add_reserved_shared(&mut self, is_shared_used: bool) {
        let Some(size) = reserved_section(self.architecture) else {
            return;
        };
        self.data.push(Section {
            flags: WRITE | ALLOC,
            zeros: size,
            ..section(".nv.shared.reserved.0", file::NOBITS, 1, Vec::new())
        });
        let (symbols, at) = (&mut self.symbols, self.numbers.reserved);
        symbols.add(b".nv.reservedSmem.offset0", Kind::WEAK, 0, size, 4);
        let alias = b"__nv_reservedSMEM_offset_0_alias";
        symbols.add(alias, Kind::RESERVED_SHARED, at, size, 0);
        if self.architecture >= 100 && is_shared_used {
            let all = reserved_shared(self.architecture).into();
            symbols.add(b".nv.reservedSmem.cap", Kind::WEAK, 0, all, 4);
        }
    }

    fn add_variables(&mut self, variables: &'a Variables) {
        let [_, zeroed] = variables.sections();
        self.data.extend(zeroed);
        let (first, bank) = (self.symbols.count(), self.numbers.addresses as u32);
        self.sections
            .extend(variables.relocations(self.architecture, first, bank));
        for it in &variables.all {
            let kind = match it.is_managed {
                true => Kind::MANAGED,
                false => Kind::VARIABLE,
            };
            let home = self.numbers.homes[usize::from(it.is_zero)];
            self.symbols.add(&it.name, kind, home, it.offset, it.size);
        }
    }

    fn finish(self, address_bank: Option<Section<'a>>) -> Cubin<'a> {
        let mut sections = self.sections;
        sections[STRINGS as usize].data = self.symbols.names.into();
        sections[SYMBOLS as usize].data = self.symbols.table.into();
        sections[ATTRIBUTES].data = records::write(&self.attributes).into();
        let segment = |kind, flags, sections| Segment {
            kind,
            flags,
            sections,
        };
        let (table, load) = (6, 1);
        let mut segments = vec![segment(table, 4, None), segment(load, 4, None)];
        for (members, flags) in [
            (Vec::from_iter(address_bank), 4),
            (self.codes, 5),
            (self.banks, 4),
            (self.data, 6),
        ] {
            let range = Some((sections.len(), sections.len() + members.len() - 1));
            segments.extend((!members.is_empty()).then_some(segment(load, flags, range)));
            sections.extend(members);
        }
        let architecture = self.architecture;
        let header = Header {
            kind: 2,
            abi: 0x41,
            abi_version: 8,
            version: 1,
            flags: TARGET << 24 | architecture << 8 | if architecture < 100 { 4 } else { 2 },
            names: NAMES,
        };
        Cubin {
            header,
            segments,
            sections,
        }
    }
}

/// The cubin of kernels whose code is complete.
pub(super) fn cubin<'a>(
    reader: &mut Reader,
    kernels: &[(&Kernel, &'a [u8])],
    variables: &'a Variables,
) -> Result<Cubin<'a>> {
    if kernels.is_empty() {
        fail!("a cubin needs a kernel: start one with `.kernel NAME`");
    }
    let names = kernels.iter().map(|it| &it.0.name[..]);
    check_names(names.chain(variables.all.iter().map(|it| &it.name[..])))?;
    let mut parts = Parts::new(&reader.isa, kernels, variables);
    for &(kernel, code) in kernels {
        parts.add_kernel(reader, kernel, code)?;
    }
    parts.add_reserved_shared(kernels.iter().any(|it| it.0.shared.is_some()));
    parts.add_variables(variables);
    Ok(parts.finish(variables.address_bank()))
}
