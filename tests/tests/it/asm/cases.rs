//! The cases of `assembly/cases`, whose results were recorded from other assemblers.

use isagen_asm::{Assembler, Home, Image, ImageSection, ImageSymbol, Machine, assemble};
use isagen_runtime::Isa;

const SECTION_SYMBOL: u8 = 3;
const INDIRECT_FUNCTION: u8 = 10;
const ATTRIBUTES: u32 = 0x7000_0003;
/// The kinds of section that only describe others: symbols, strings, relocations and groups.
const BOOKKEEPING: [u32; 4] = [2, 3, 4, 17];

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn home(image: &Image, symbol: &ImageSymbol) -> String {
    match symbol.home {
        Home::Section(section) => text(&image.sections[section].header.name),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn section_line(section: &ImageSection) -> String {
    let (header, hex) = (&section.header, |byte| format!("{byte:02x}"));
    let words = section.bytes.chunks(4);
    let contents = match header.is_zeros() {
        true => format!("{} zeros", section.size),
        false => Vec::from_iter(words.map(|it| String::from_iter(it.iter().map(hex)))).join(" "),
    };
    let (name, kind, flags) = (text(&header.name), header.kind, header.flags);
    format!("section {name} type {kind} flags {flags:#x}: {contents}")
}

/// A local symbol counts as its place, as assemblers differ in which they keep.
fn relocation_lines(isa: &Isa, image: &Image, section: &ImageSection) -> Vec<String> {
    let (tables, mut lines) = (isa.target().object_tables(), Vec::new());
    for relocation in &section.relocations {
        let (symbol, addend) = (&image.symbols[relocation.symbol], relocation.addend);
        let value = match (symbol.binding, symbol.kind, symbol.home) {
            (1.., ..) | (_, INDIRECT_FUNCTION, _) => format!("{}{addend:+}", text(symbol.name)),
            (.., Home::Undefined) => format!("absolute{addend:+}"),
            _ => format!(
                "{}{:+}",
                home(image, symbol),
                symbol.address as i64 + addend
            ),
        };
        let mut rows = tables.relocations.iter();
        let kind = rows.find(|it| it.number == relocation.kind).unwrap().name;
        let (name, address) = (text(&section.header.name), relocation.address);
        lines.push(format!(
            "relocation {name}+{address} {} {value}",
            kind.text(tables.text)
        ));
    }
    lines
}

fn symbol_line(home: &str, symbol: &ImageSymbol) -> String {
    let binding = ["local", "global", "weak"].get(usize::from(symbol.binding));
    let (name, binding) = (text(symbol.name), binding.unwrap_or(&"unique"));
    let mut line = format!("symbol {name} {home}+{} {binding}", symbol.address);
    let (kind, other) = (symbol.kind.into(), symbol.other.into());
    for (what, value) in [("type", kind), ("other", other), ("size", symbol.size)] {
        if value != 0 {
            line += &format!(" {what} {value}");
        }
    }
    line
}

/// What the object of `source` holds, in any order; or its first error.
fn outcome(machine: Machine, source: &str) -> Result<Vec<String>, isagen_asm::Error> {
    let object = assemble(Assembler::new(machine), source)?;
    let file = object.to_elf()?;
    let (image, mut lines) = (Image::parse(&file)?, Vec::new());
    lines.extend((file[7] != 0).then(|| "GNU extensions".into()));
    for section in image.sections.iter().filter(|it| it.size != 0) {
        if section.header.kind == ATTRIBUTES {
            let last = section.bytes.split(|&byte| byte < b' ').nth_back(1);
            lines.push(format!("arch {}", text(last.unwrap())));
            lines.push(format!("header flags {:#x}", image.flags));
        } else if !BOOKKEEPING.contains(&section.header.kind) {
            lines.push(section_line(section));
            lines.extend(relocation_lines(&machine.isa, &image, section));
        }
    }
    for symbol in image.symbols.iter().filter(|it| it.kind != SECTION_SYMBOL) {
        if !matches!(symbol.name, [] | [b'.', b'L', ..] | [b'$', ..]) {
            let own = object.symbols.iter().find(|it| it.name == symbol.name);
            let small = own.and_then(|it| it.small_common);
            let home = small.map_or_else(|| home(&image, symbol), |index| format!("{index:#x}"));
            lines.push(symbol_line(&home, symbol));
        }
    }
    Ok(lines)
}

fn check(machine: Machine, cases: &str) {
    let mut failures = String::new();
    for case in cases.split("\n\n").skip(1) {
        let source = Vec::from_iter(case.lines().filter_map(|it| it.strip_prefix("> "))).join("\n");
        let mut expected = Vec::from_iter(case.lines().filter(|it| !it.starts_with(['>', '#'])));
        let refusal = expected[0]
            .strip_prefix("error ")
            .and_then(|it| it.split_once(' '));
        let wrong = match (outcome(machine, &source), refusal) {
            (Err(error), Some((place, message))) => {
                let first = &error.diagnostics()[0];
                let own = format!("{}:{}", first.excerpts[0].line, first.excerpts[0].column);
                (own != place || !first.message.contains(message)).then(|| error.to_string())
            }
            (Err(error), None) => Some(error.to_string()),
            (Ok(mut lines), _) => {
                lines.sort();
                expected.sort();
                (lines != expected).then(|| lines.join("\n"))
            }
        };
        failures.extend(wrong.map(|ours| format!("\n{case}\nbut we give:\n{ours}\n")));
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn riscv_objects_hold_what_llvm_mcs_do() {
    check(
        super::riscv().into(),
        include_str!("../../../assembly/cases/riscv.txt"),
    );
}

#[test]
fn riscv_objects_follow_gnu_as_where_llvm_mc_is_no_guide() {
    check(
        super::riscv().into(),
        include_str!("../../../assembly/cases/riscv-gnu.txt"),
    );
}

#[test]
fn hexagon_objects_hold_what_llvm_mcs_do() {
    super::on_hexagon(|machine| {
        check(machine, include_str!("../../../assembly/cases/hexagon.txt"))
    });
}

#[test]
fn aarch64_objects_hold_what_llvm_mcs_do() {
    let isa = isagen_aarch64::Aarch64::cpu("").unwrap().erased();
    check(
        isa.into(),
        include_str!("../../../assembly/cases/aarch64.txt"),
    );
}
