//! Compares two objects by what they mean to a linker and a debugger.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use isagen_harness::command;
use isagen_harness::process::Run;
use object::read::elf::SectionHeader;
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolSection};
use object::{ObjectComdat, SectionFlags, SectionKind, SymbolFlags, SymbolKind};

/// Tables whose bytes may differ, since they are compared by the rows that they decode to.
const DECODED: [&str; 4] = [
    ".debug_line",
    ".debug_line_str",
    ".debug_frame",
    ".eh_frame",
];

/// Sections that are compared through what they describe. We write no `.llvm_addrsig`, a hint.
fn is_bookkeeping(name: &str) -> bool {
    let tables = [
        "",
        ".symtab",
        ".strtab",
        ".shstrtab",
        ".group",
        ".llvm_addrsig",
    ];
    tables.contains(&name) || name.starts_with(".rela")
}

/// Fails with the first item that differs.
pub fn same<T: PartialEq + Debug>(what: &str, ours: &[T], theirs: &[T]) -> Result<()> {
    let count = ours.len().max(theirs.len());
    match (0..count).find(|&index| ours.get(index) != theirs.get(index)) {
        Some(index) => {
            let (ours, theirs) = (ours.get(index), theirs.get(index));
            bail!("{what}, item {index:#x}: ours {ours:x?}, expected {theirs:x?}")
        }
        None => Ok(()),
    }
}

/// Compares code, data, relocations, symbols, comdat groups and the rows of the debug tables.
pub fn compare(ours: &Path, theirs: &Path) -> Result<()> {
    compare_sections(ours, theirs, |section| {
        !DECODED.contains(&section.name().unwrap_or(""))
    })?;
    same("debug rows", &debug_rows(ours)?, &debug_rows(theirs)?)
}

/// Like [`compare`], but only for the code and data that a program loads.
pub fn compare_loaded(ours: &Path, theirs: &Path) -> Result<()> {
    compare_sections(ours, theirs, |section| {
        let loaded =
            matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & 2 != 0);
        loaded && section.name() != Ok(".eh_frame")
    })
}

/// Compares the bytes and the relocations of the program's own code and data, and the symbols.
/// Sections of a kind that only one processor has, such as its attributes, are left out.
pub fn compare_code(ours: &Path, theirs: &Path) -> Result<()> {
    let (ours, theirs) = (fs::read(ours)?, fs::read(theirs)?);
    let (ours, theirs) = (File::parse(&*ours)?, File::parse(&*theirs)?);
    let wanted = |section: &object::Section| {
        use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text, UninitializedData};
        let kinds = [Text, Data, ReadOnlyData, ReadOnlyString, UninitializedData];
        kinds.contains(&section.kind()) && section.size() > 0
    };
    same_contents(&ours, &theirs, wanted)?;
    same("symbols", &symbols(&ours)?, &symbols(&theirs)?)
}

/// Compares the bytes and the relocations of the `wanted` sections.
fn same_contents(ours: &File, theirs: &File, wanted: fn(&object::Section) -> bool) -> Result<()> {
    let (our_sections, their_sections) = (sections(ours, wanted)?, sections(theirs, wanted)?);
    let names = |all: &BTreeMap<String, _>| all.keys().cloned().collect::<Vec<_>>();
    same("sections", &names(&our_sections), &names(&their_sections))?;
    for ((name, our), their) in our_sections.iter().zip(their_sections.values()) {
        same(name, our.data()?, their.data()?)?;
        let what = format!("the relocations of {name}");
        same(
            &what,
            &relocations(ours, our)?,
            &relocations(theirs, their)?,
        )?;
    }
    Ok(())
}

fn compare_sections(
    ours: &Path,
    theirs: &Path,
    wanted: fn(&object::Section) -> bool,
) -> Result<()> {
    let (ours, theirs) = (fs::read(ours)?, fs::read(theirs)?);
    let (ours, theirs) = (File::parse(&*ours)?, File::parse(&*theirs)?);
    let header = |file: &File| (file.architecture(), file.is_64(), file.flags());
    ensure!(
        header(&ours) == header(&theirs),
        "{:x?} is not {:x?}",
        header(&ours),
        header(&theirs)
    );
    same_contents(&ours, &theirs, wanted)?;
    let (our_sections, their_sections) = (sections(&ours, wanted)?, sections(&theirs, wanted)?);
    for ((name, our), their) in our_sections.iter().zip(their_sections.values()) {
        same(
            &format!("the header of {name}"),
            &[section_header(&ours, our)?],
            &[section_header(&theirs, their)?],
        )?;
    }
    same("comdat groups", &groups(&ours)?, &groups(&theirs)?)?;
    // We may have more, since we mark the filling of `.org` as data.
    let missing = &mapping_symbols(&theirs)? - &mapping_symbols(&ours)?;
    ensure!(missing.is_empty(), "no mapping symbols for {missing:x?}");
    same("symbols", &symbols(&ours)?, &symbols(&theirs)?)
}

/// A section's type, flags, size, alignment and size of an entry, and the section that it links to.
fn section_header(file: &File, section: &object::Section) -> Result<String> {
    let (index, endian) = (section.index(), file.endianness());
    let (entry, link) = match file {
        File::Elf32(elf) => {
            let header = elf.elf_section_table().section(index)?;
            (header.sh_entsize(endian).into(), header.link(endian))
        }
        File::Elf64(elf) => {
            let header = elf.elf_section_table().section(index)?;
            (header.sh_entsize(endian), header.link(endian))
        }
        _ => bail!("it is no ELF file"),
    };
    let link = file.section_by_index(link).and_then(|it| it.name()).ok();
    let (flags, size, align) = (section.flags(), section.size(), section.align());
    Ok(format!(
        "{flags:x?}, {size} bytes at {align}, entries of {entry}, linked to {link:?}"
    ))
}

/// Each comdat group's signature and sections.
fn groups(file: &File) -> Result<Vec<(String, Vec<String>)>> {
    let mut all = Vec::new();
    for group in file.comdats() {
        let mut members = Vec::new();
        for index in group.sections() {
            members.push(file.section_by_index(index)?.name()?.to_owned());
        }
        members.sort();
        let signature = file.symbol_by_index(group.symbol())?;
        let signature = match signature.kind() {
            SymbolKind::Section => home(file, &signature)?,
            _ => signature.name()?.to_owned(),
        };
        all.push((signature, members));
    }
    all.sort();
    Ok(all)
}

/// The section and the offset of each mapping symbol in code, with `$x` or `$d`. An ISA string
/// after `$x` is left out, since llvm-mc writes none.
fn mapping_symbols<'d>(file: &File<'d>) -> Result<BTreeSet<(&'d str, u64, &'d str)>> {
    let mut all = BTreeSet::new();
    for symbol in file.symbols() {
        if let Some(kind @ ("$x" | "$d")) = symbol.name()?.get(..2)
            && let Some(index) = symbol.section_index()
            && let section = file.section_by_index(index)?
            && section.kind() == SectionKind::Text
        {
            all.insert((section.name()?, symbol.address(), kind));
        }
    }
    Ok(all)
}

fn sections<'d, 'f>(
    file: &'f File<'d>,
    wanted: fn(&object::Section) -> bool,
) -> Result<BTreeMap<String, object::Section<'d, 'f>>> {
    let mut sections = BTreeMap::new();
    for section in file.sections().filter(wanted) {
        let mut name = section.name()?.to_owned();
        if !is_bookkeeping(&name) {
            while sections.contains_key(&name) {
                name.push('\'');
            }
            sections.insert(name, section);
        }
    }
    Ok(sections)
}

/// The name of the section that holds `symbol`, or what stands for one, such as `Undefined`.
fn home(file: &File, symbol: &object::Symbol) -> Result<String> {
    Ok(match symbol.section() {
        SymbolSection::Section(index) => file.section_by_index(index)?.name()?.to_owned(),
        other => format!("{other:?}"),
    })
}

/// Each relocation's offset, type and meaning: a local symbol counts as a place in its section.
fn relocations(file: &File, section: &object::Section) -> Result<Vec<(u64, String, String, i64)>> {
    let mut all = Vec::new();
    for (offset, relocation) in section.relocations() {
        let (referent, value) = match relocation.target() {
            RelocationTarget::Symbol(index) => match file.symbol_by_index(index)? {
                local if local.is_local() => (home(file, &local)?, local.address() as i64),
                global => (global.name()?.to_owned(), 0),
            },
            other => (format!("{other:?}"), 0),
        };
        let kind = format!("{:?}", relocation.flags());
        all.push((offset, kind, referent, value + relocation.addend()));
    }
    all.sort_by_key(|relocation| relocation.0);
    Ok(all)
}

fn symbols(file: &File) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for symbol in file
        .symbols()
        .filter(|symbol| symbol.kind() != SymbolKind::Section)
    {
        let name = symbol.name().context("a symbol's name")?;
        let private = name == "$t"
            || [".L", "$x", "$d"]
                .iter()
                .any(|prefix| name.starts_with(prefix));
        if let (false, flags @ SymbolFlags::Elf { .. }) =
            (private || name.is_empty(), symbol.flags())
        {
            let (home, value, size) = (home(file, &symbol)?, symbol.address(), symbol.size());
            all.push(format!(
                "{name} in {home} at {value:#x}, {size} bytes, {flags:?}"
            ));
        }
    }
    all.sort();
    Ok(all)
}

/// The rows of the line and unwind tables and the file names, as llvm-dwarfdump decodes them.
fn debug_rows(object: &Path) -> Result<Vec<String>> {
    const STARTS: [&str; 6] = [
        "0x",
        "name:",
        "md5_checksum:",
        "CFA=",
        "Augmentation:",
        "Return address column:",
    ];
    let text = command!("llvm-dwarfdump-22", "--debug-line", "--debug-frame", object).text()?;
    let row = |line: &str| match line.trim_start() {
        row if STARTS.iter().any(|it| row.starts_with(it)) => Some(row.to_owned()),
        other => other.split_once(" pc=").map(|(_, range)| range.to_owned()),
    };
    Ok(text.lines().filter_map(row).collect())
}
