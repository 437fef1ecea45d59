//! Whole cubins through `--source` and `asm`: unchanged, with NOPs put in, and from nothing.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, packages, workspace};
use object::LittleEndian as Le;
use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader};

use super::moved::{Moves, compare};
use super::{CPUS, corpus, snippets};
use crate::Options;

/// A kernel that divides doubles and has a jump table.
pub const DIVIDE: &str = include_str!("divide.ptx");

/// A kernel with no control prefixes.
pub const BY_HAND: &str = include_str!("../../../../descriptions/sass/examples/axpy.s");

/// The cubins that are checked for `cpu`: those of the libraries, and two that ptxas makes.
pub fn all(cpu: &str, options: &Options) -> Result<Vec<PathBuf>> {
    let mut cubins = corpus::cubins(&packages::nvjpeg()?, cpu)?;
    cubins.extend([snippets::compile(cpu, DIVIDE)?, snippets::cubin(cpu)?]);
    if options.large {
        cubins.extend(corpus::cubins(
            &packages::cublas()?.join("libcublas.so.13"),
            cpu,
        )?);
    }
    Ok(cubins)
}

/// What `isagen disasm --source` prints for `cubin`.
pub fn source(cubin: &Path) -> Result<String> {
    command!(workspace::isagen()?, "disasm", "--source", cubin).text()
}

/// Saves `source` beside `cubin`, and gives the command that assembles it.
pub fn assembler(source: &str, cubin: &Path) -> Result<std::process::Command> {
    let path = cubin.with_extension("s");
    fs::write(&path, source)?;
    let isagen = workspace::isagen()?;
    Ok(command!(isagen, "asm", "--isa", "sass", "-o", cubin, path))
}

pub fn assemble(source: &str, cubin: &Path) -> Result<()> {
    assembler(source, cubin)?.run()
}

/// A cubin's header, sections and segments, each with its bytes, without their offsets in the file.
fn contents(path: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let file = fs::read(path)?;
    let elf = ElfFile64::<Le>::parse(&*file)?;
    let (table, mut all) = (elf.elf_section_table(), Vec::new());
    // Bytes 32 to 47 say where the tables of segments and sections stand.
    all.push(("header".to_owned(), [&file[..32], &file[48..64]].concat()));
    for section in table.iter() {
        let name = table.section_name(Le, section)?.escape_ascii().to_string();
        let (kind, flags) = (section.sh_type(Le), section.sh_flags(Le));
        let numbers = (
            section.sh_link(Le),
            section.sh_info(Le),
            section.sh_addralign(Le),
        );
        let rest = (section.sh_size(Le), section.sh_entsize(Le));
        if name != ".shstrtab" {
            let header = format!("{name} {kind:?} {flags:?} {numbers:?} {rest:?}");
            all.push((header, section.data(Le, &*file)?.to_vec()));
        }
    }
    for segment in elf.elf_program_headers() {
        let (start, size) = segment.file_range(Le);
        let covered = table.iter().map(|section| {
            let is_inside = (start..start + size).contains(&section.sh_offset(Le));
            u8::from(is_inside && section.file_range(Le).is_some_and(|(_, size)| size > 0))
        });
        let (kind, flags) = (segment.p_type(Le), segment.p_flags(Le));
        all.push((
            format!("{kind:?} {flags:?} {}", segment.p_memsz(Le) - size),
            covered.collect(),
        ));
    }
    Ok(all)
}

/// Each cubin comes back from its source text, which has no raw word.
pub fn unchanged(options: &Options) -> Result<String> {
    let (again, mut tally) = (
        workspace::scratch("sass-cubins")?.join("again.cubin"),
        Tally::default(),
    );
    for cpu in CPUS {
        for cubin in all(cpu, options)? {
            let text = source(&cubin)?;
            assemble(&text, &again).with_context(|| cubin.display().to_string())?;
            let (old, new) = (contents(&cubin)?, contents(&again)?);
            let differs = old.iter().zip(&new).find(|(old, new)| old != new);
            let differs = differs.map(|(old, new)| format!("{} became {}", old.0, new.0));
            let passed = old == new && !text.contains("\t.inst ");
            tally.case(passed, || format!("{}: {differs:?}", cubin.display()));
        }
    }
    tally.finish("cubins")
}

/// `source` with a NOP before one instruction in eight, and where each instruction has gone.
pub fn lengthen(source: &str, random: &mut Rng) -> (String, Moves) {
    let (mut text, mut moves) = (String::new(), Moves::default());
    let (mut section, mut offset) = ("", 0);
    for line in source.lines() {
        if line.starts_with(".part") {
            (section, offset) = (line.split('"').nth(1).unwrap_or_default(), 0);
        } else if line.contains("\t[B") {
            if random.usize(..8) == 0 {
                text += "\tNOP\n";
                offset += 16;
            }
            moves.entry(section.to_owned()).or_default().push(offset);
            offset += 16;
        }
        text.extend([line, "\n"]);
    }
    (text, moves)
}

/// With NOPs put into each cubin, every offset still points where it did.
pub fn lengthened(options: &Options) -> Result<String> {
    let longer = workspace::scratch("sass-edits")?.join("longer.cubin");
    let (mut tally, mut random, mut refused) = (Tally::default(), Rng::with_seed(4), 0);
    let cpus: &[&str] = match options.quick {
        true => &["sm_80", "sm_90a", "sm_120a"],
        false => &CPUS,
    };
    for cpu in cpus {
        let mut cubins = all(cpu, options)?;
        if options.quick {
            cubins.retain(|cubin| fs::metadata(cubin).is_ok_and(|file| file.len() < 60_000));
        }
        for cubin in cubins {
            let (text, moves) = lengthen(&source(&cubin)?, &mut random);
            // An edit to code marked `.fixed` has to be refused. Without the marks, every offset
            // that isagen understands still has to follow.
            let (fixed, free): (Vec<&str>, Vec<&str>) =
                text.lines().partition(|it| it.contains(".fixed"));
            if !fixed.is_empty() {
                let error = assemble(&text, &longer)
                    .err()
                    .map(|error| error.to_string());
                ensure!(
                    error.is_some_and(|it| it.contains("has moved")),
                    "{cubin:?} was not refused"
                );
                refused += 1;
            }
            let is_excused =
                |line: &&str| line.contains(".nv.capmerc") || line.contains("computed address");
            tally.case(fixed.iter().all(is_excused), || {
                format!("{}: {fixed:?}", cubin.display())
            });
            assemble(&free.join("\n"), &longer)?;
            compare(&cubin, &longer, &moves, &mut tally)
                .with_context(|| cubin.display().to_string())?;
        }
    }
    Ok(format!(
        "{}; {refused} cubins with fixed code were refused first",
        tally.finish("offsets and instructions")?
    ))
}

/// NVIDIA's tools read a kernel that was written from nothing.
pub fn written(_: &Options) -> Result<String> {
    let cubin = workspace::scratch("sass-written")?.join("axpy.cubin");
    assemble(BY_HAND, &cubin)?;
    let mut dump = command!(packages::cuobjdump()?, "-elf", "-res-usage", &cubin).text()?;
    dump += &command!(packages::nvdisasm()?, &cubin).text()?;
    let (dump, mut tally) = (
        dump.split_whitespace().collect::<Vec<_>>().join(" "),
        Tally::default(),
    );
    for expected in [
        "Function axpy: REG:10 STACK:0 SHARED:0",
        "CONSTANT[0]:552",
        "Ordinal : 0x3 Offset : 0x14 Size : 0x4",
        "EIATTR_EXIT_INSTR_OFFSETS Format: EIFMT_SVAL Value: 0x70 0x110",
        "STO_CUDA_ENTRY",
        "LDC.64 R2, c[0x0][0x210]",
    ] {
        tally.case(dump.contains(expected), || format!("no `{expected}`"));
    }
    tally.finish("facts")
}
