//! Whether each offset of a lengthened cubin points where it did, judged by cuobjdump's text.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, packages};
use object::{Object, ObjectSection, ObjectSymbol};

/// For each section of code, the new offset of each instruction.
pub type Moves = HashMap<String, Vec<i64>>;

/// How the offsets of one section have changed.
struct Map<'a> {
    /// The new offset of each instruction.
    moves: &'a [i64],
    /// The new size of the section.
    size: i64,
}

impl Map<'_> {
    /// The new offset of the byte at `offset`.
    fn instruction(&self, offset: i64) -> i64 {
        self.moves
            .get(offset as usize / 16)
            .map_or(self.size, |moved| moved + offset % 16)
    }

    /// The new offset of a label at `offset`. The section's start stays 0, even before a new NOP.
    fn place(&self, offset: i64) -> i64 {
        if offset == 0 {
            0
        } else {
            self.instruction(offset)
        }
    }

    /// The new end of the instruction that ended at `offset`, such as a return address.
    fn after(&self, offset: i64) -> i64 {
        self.instruction(offset - 16) + 16
    }
}

fn number(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
    Some(sign * i64::from_str_radix(text.strip_prefix("0x")?, 16).ok()?)
}

/// The items of an old and a new cubin, side by side. It is an error if one has more.
fn paired<T>(
    things: &str,
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
) -> Result<Vec<(T, T)>> {
    let (old, new) = (Vec::from_iter(old), Vec::from_iter(new));
    let (before, after) = (old.len(), new.len());
    ensure!(before == after, "{before} {things} became {after}");
    Ok(old.into_iter().zip(new).collect())
}

/// Counts the symbols, instructions, attributes, frames and jump tables of `new` that are those of
/// `old`, with their offsets changed by `moves`.
pub fn compare(old: &Path, new: &Path, moves: &Moves, tally: &mut Tally) -> Result<()> {
    let bytes = [fs::read(old)?, fs::read(new)?];
    let [before, after] = [
        object::File::parse(&*bytes[0])?,
        object::File::parse(&*bytes[1])?,
    ];
    let mut maps = HashMap::new();
    for section in after.sections() {
        let (name, size) = (section.name()?, section.size() as i64);
        if let Some(kernel) = name.strip_prefix(".text.") {
            let moves = moves.get(name);
            let moves = moves.with_context(|| format!("no source for {name}"))?;
            maps.insert(kernel, Map { moves, size });
        }
    }
    if maps.is_empty() {
        return Ok(());
    }
    let mut functions = HashMap::new();
    for (old, new) in paired("symbols", before.symbols(), after.symbols())? {
        let section = old
            .section_index()
            .and_then(|index| before.section_by_index(index).ok());
        let name = section.and_then(|section| section.name().ok()?.strip_prefix(".text."));
        if let Some(map) = name.and_then(|name| maps.get(name)) {
            let (start, end) = (old.address() as i64, (old.address() + old.size()) as i64);
            let found = [new.address() as i64, (new.address() + new.size()) as i64];
            tally.equal(old.name()?, found, [map.place(start), map.place(end)]);
            functions.insert(old.name()?, map);
        }
    }
    let nvdisasm = packages::nvdisasm()?.with_file_name("");
    let dump = |option, path| {
        command!(packages::cuobjdump()?, option, path)
            .env("NVDISASM_PATH", &nvdisasm)
            .text()
    };
    code(&dump("-sass", old)?, &dump("-sass", new)?, &maps, tally)?;
    let (old, new) = (dump("-elf", old)?, dump("-elf", new)?);
    let targets = attributes(&old, &new, &maps, tally)?;
    frames(&old, &new, &functions, tally)?;
    for (kernel, targets) in targets {
        let name = format!(".nv.constant2.{kernel}");
        let words = |file: &object::File| -> Result<Vec<i64>> {
            let data = file
                .section_by_name(&name)
                .context("no jump table")?
                .data()?;
            Ok(data
                .as_chunks()
                .0
                .iter()
                .map(|word| u32::from_le_bytes(*word).into())
                .collect())
        };
        let moved = |word| {
            if targets.contains(&word) {
                maps[kernel].instruction(word)
            } else {
                word
            }
        };
        tally.equal(
            &name,
            words(&after)?,
            words(&before)?.into_iter().map(moved).collect(),
        );
    }
    Ok(())
}

/// Each function's name and its instructions' words, without reuse flags, which a NOP clears.
fn functions(dump: &str) -> impl Iterator<Item = (&str, Vec<Vec<&str>>)> {
    dump.split("Function : ").skip(1).map(|function| {
        let texts = function
            .lines()
            .filter_map(|line| line.split_once("*/")?.1.split_once(';'));
        let words = texts.map(|(text, _)| {
            let words = text.split([' ', ',']).flat_map(|word| word.split(".reuse"));
            words
                .flat_map(|word| word.split_inclusive(['|', '.']))
                .flat_map(|word| word.split('.'))
        });
        let lines = words.map(|words| words.filter(|word| !word.is_empty()).collect());
        (
            function.lines().next().unwrap_or_default().trim(),
            lines.collect(),
        )
    })
}

/// Compares the instructions of two listings, in which only offsets into the code may change.
fn code(old: &str, new: &str, maps: &HashMap<&str, Map>, tally: &mut Tally) -> Result<()> {
    let functions = paired("functions", functions(old), functions(new))?;
    ensure!(functions.len() == maps.len(), "cuobjdump omits a function");
    for ((name, old), (_, new)) in functions {
        let map = maps
            .get(name)
            .with_context(|| format!("no source for {name}"))?;
        ensure!(
            old.len() == map.moves.len(),
            "{name} has {} instructions",
            old.len()
        );
        let is_call = |offset: i64| {
            old.get(offset as usize / 16)
                .is_some_and(|it| it.contains(&"CALL"))
        };
        for (line, offset) in old.iter().zip((0..).step_by(16)) {
            let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
            let moved = &new[map.instruction(offset) as usize / 16];
            let expected = line.last().and_then(|last| number(last)).map(|value| {
                let is_return = value % 16 == 0 && value > offset && is_call(value - 16);
                if has(&["BRX", "BRXU"]) {
                    map.place(value + offset + 16) - map.instruction(offset) - 16
                } else if is_return && (has(&["LEPC"]) || has(&["MOV"]) && !has(&["IMAD"])) {
                    map.after(value)
                } else if has(&["BRA", "BSSY", "REL", "COLLECTIVE", "LEPC"]) {
                    map.place(value)
                } else {
                    value
                }
            });
            let same = match expected {
                Some(value) => {
                    moved[..moved.len() - 1] == line[..line.len() - 1]
                        && moved.last().and_then(|last| number(last)) == Some(value)
                }
                None => moved == line,
            };
            tally.case(same, || {
                format!("{name}+{offset:#x}: {line:?} became {moved:?}")
            });
        }
    }
    Ok(())
}

/// Checks the attributes that list offsets, and returns each kernel's indirect targets.
fn attributes<'a>(
    old: &'a str,
    new: &'a str,
    maps: &HashMap<&str, Map>,
    tally: &mut Tally,
) -> Result<HashMap<&'a str, Vec<i64>>> {
    let mut targets = HashMap::<_, Vec<_>>::new();
    let sections = |dump: &'a str| dump.split("\n.nv.info.").skip(1);
    for (old, new) in paired("`.nv.info` sections", sections(old), sections(new))? {
        let kernel = old.lines().next().unwrap_or_default().trim();
        let map = maps
            .get(kernel)
            .with_context(|| format!("no source for {kernel}"))?;
        let [old, new] = [old, new].map(|text| text.split("\n.").next().unwrap_or_default());
        let [old, new] = [old, new].map(|text| text.split("Attribute:").skip(1));
        for (old, new) in paired("attributes", old, new)? {
            let name = old.split_whitespace().next().unwrap_or_default();
            let [old, new] = [old, new].map(|text| {
                text.split_whitespace()
                    .filter_map(number)
                    .collect::<Vec<_>>()
            });
            let stride = match name.trim_start_matches("EIATTR_") {
                "UNUSED_LOAD_BYTE_OFFSET" => 2,
                "INSTR_REG_MAP" => 3,
                name if ["OFFSETS", "TARGETS", "ANNOTATIONS"]
                    .iter()
                    .any(|it| name.ends_with(it)) =>
                {
                    1
                }
                _ => 0,
            };
            let moved = |(index, &value): (usize, &i64)| match index.checked_rem(stride) {
                Some(0) if name.contains("SYSCALL") => map.after(value),
                Some(0) => map.instruction(value),
                _ => value,
            };
            tally.equal(
                format!("{name} of {kernel}"),
                new,
                old.iter().enumerate().map(moved).collect(),
            );
            if name.ends_with("TARGETS") {
                targets.entry(kernel).or_default().extend(old);
            }
        }
    }
    Ok(targets)
}

/// The function of each entry in `.debug_frame`, and its start, its end and its rows' offsets.
fn rows(dump: &str) -> impl Iterator<Item = (&str, Vec<i64>)> {
    let frames = dump
        .split(".section .debug_frame\n")
        .nth(1)
        .unwrap_or_default();
    let frames = frames.split("\n.").next().unwrap_or_default();
    frames
        .split("Frame Description Entry")
        .skip(1)
        .filter_map(|entry| {
            let value = |key| entry.split_once(key)?.1.split_whitespace().next();
            let start = number(value("initial_location:")?)?;
            let mut offsets = vec![start + number(value("address_range:")?)?, start];
            for advance in entry.split("advance_loc4 delta").skip(1) {
                let advance: i64 = advance.split_whitespace().next()?.parse().ok()?;
                // An advance goes backwards by wrapping at 32 bits.
                offsets.push((offsets.last()? + 4 * advance) & 0xffff_ffff);
            }
            Some((value("function:")?, offsets))
        })
}

fn frames(old: &str, new: &str, functions: &HashMap<&str, &Map>, tally: &mut Tally) -> Result<()> {
    let frames = paired("frames", rows(old), rows(new))?;
    ensure!(!frames.is_empty(), "cuobjdump shows no frames");
    for ((name, old), (_, new)) in frames {
        let map = functions.get(name);
        let map = map.with_context(|| format!("no symbol for the frame of {name}"))?;
        let moved = old.iter().map(|&row| map.place(row)).collect();
        tally.equal(format!("frames of {name}"), new, moved);
    }
    Ok(())
}
