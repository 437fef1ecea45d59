//! What our cubins tell the driver, against what those of llc and ptxas do, as cuobjdump reads
//! both.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, packages, workspace};

use super::build::{Compiler, Module, driver};
use crate::Options;

/// The attributes that are not compared. The first two hold a code offset or a symbol's number. The
/// others ptxas alone writes, and they are 0 or a version in these kernels.
const LEFT_OUT: [&str; 5] = [
    "EIATTR_EXIT_INSTR_OFFSETS",
    "EIATTR_PARAM_CBANK",
    "EIATTR_SPARSE_MMA_MASK",
    "EIATTR_VRC_CTA_INIT_COUNT",
    "unknown Attribute Format: EIFMT_HVAL",
];

/// The CPUs that `isagen compile` serves.
const COMPILED: [u32; 4] = [80, 86, 89, 90];
/// The CPUs for which kernels can only be written as source text.
const WRITTEN: [u32; 2] = [100, 120];

/// Kernels with launch bounds on both sides of each step in the count of registers.
fn bounds(quick: bool) -> Result<String> {
    let mut lists = Vec::from_iter([8, 24, 37, 255, 300].map(|it| format!("maxnreg={it}")));
    let threads: &[u32] = if quick {
        &[32, 65, 288, 513, 768, 1024]
    } else {
        &[
            1, 32, 33, 65, 96, 128, 256, 257, 384, 385, 512, 513, 640, 641, 768, 769, 896, 897,
            1024, 2048,
        ]
    };
    for threads in threads {
        lists.extend(["maxntid", "reqntid"].map(|it| format!("{it}={threads}")));
        for blocks in [2, 3, 7, 16, 17, 24, 25, 32, 33] {
            lists.push(format!("maxntid={threads} minctasm={blocks}"));
        }
    }
    lists.extend(
        [
            "maxntid=16,8,3",
            "reqntid=32,9 minctasm=2",
            "minctasm=4",
            "maxntid=1024 maxnreg=40",
            "maxntid=256 minctasm=4 maxnreg=100",
            "maxntid=128 maxclusterrank=4",
        ]
        .map(String::from),
    );
    with_attributes(&lists)
}

/// A kernel for each list of attributes, written as `maxntid=32 minctasm=2`.
fn with_attributes(lists: &[impl AsRef<str>]) -> Result<String> {
    let mut ir = String::new();
    for (index, list) in lists.iter().enumerate() {
        write!(ir, "define ptx_kernel void @k{index}(ptr %p)")?;
        for attribute in list.as_ref().split(' ') {
            write!(ir, " \"nvvm.{}\"", attribute.replace('=', "\"=\""))?;
        }
        ir += " {\n store i32 1, ptr %p\n ret void\n}\n";
    }
    Ok(ir)
}

/// What cuobjdump says of a cubin, each fact with the section, function or symbol that it is about.
fn facts(cubin: &Path) -> Result<BTreeSet<String>> {
    let dump = command!(packages::cuobjdump()?, "-elf", "-res-usage", cubin).text()?;
    let (mut facts, mut owner, mut attribute) = (BTreeSet::new(), "", String::new());
    for line in dump.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        // What a pointer parameter points into is a hint that ptxas alone gives.
        if line.contains("Pointee's") {
            continue;
        } else if line.starts_with('\t') && !line.starts_with("\t<") {
            attribute += &format!(" {}", words.join(" "));
            continue;
        }
        let is_compared = !LEFT_OUT.iter().any(|it| attribute.contains(it));
        if owner.starts_with(".nv.info.") && !attribute.is_empty() && is_compared {
            facts.insert(format!("{owner}{attribute}"));
        }
        attribute.clear();
        match words[..] {
            [name] if name.starts_with('.') => owner = name,
            ["Function", name] => owner = name,
            [.., "NOBITS", flags, _, _, name] if name.starts_with(".nv.shared.") => {
                let (size, align) = (words[2], words[4]);
                facts.insert(format!("{name}: {size} bytes at {align}, flags {flags}"));
            }
            // Kernels, variables and the marks of reserved shared memory.
            [_, _, _, "0x12", other, _, name] => _ = facts.insert(format!("{name}: {other}")),
            [_, _, size, "0x11", other, _, name] => {
                facts.insert(format!("{name}: {size} bytes, {other}"));
            }
            [_, value, size, info @ ("0x20" | "0x21"), other, _, name] => {
                facts.insert(format!("{name}: {value} {size} {info} {other}"));
            }
            [first, ..] if first.starts_with("REG:") => {
                let is_size =
                    |it: &&&str| it.starts_with("SHARED") || it.starts_with("CONSTANT[0]");
                let sizes = words.iter().filter(is_size);
                facts.extend(sizes.map(|it| format!("{owner} {it}")));
            }
            _ => {}
        }
    }
    Ok(facts)
}

/// The cubin for `cpu` of kernels that declare what those of `module` do on sm_90, and only exit.
fn written(module: &Module, cpu: u32) -> Result<PathBuf> {
    let isagen = workspace::isagen()?;
    let compiled = command!(isagen, "compile", "--isa", "sass", module.ir).text()?;
    let mut text = format!(".target sm_{cpu}\n");
    for line in compiled.lines().skip(1) {
        if !line.starts_with('\t') || line.contains("EXIT") || line.contains("BAR.SYNC") {
            writeln!(text, "{line}")?;
        }
    }
    let cubin = module.ir.with_extension(format!("sm_{cpu}.cubin"));
    command!(isagen, "asm", "--isa", "sass", "-o", cubin, "-").pipe(text.as_bytes())?;
    Ok(cubin)
}

pub fn check(options: &Options) -> Result<String> {
    let clusters = [
        "cluster_dim=2,3,1 reqntid=128,1,1 maxnreg=32",
        "cluster_dim=4",
        "cluster_dim=0,0,0",
        "blocksareclusters cluster_dim=2 reqntid=64",
    ];
    let mut tally = Tally::default();
    for (name, ir, first_cpu) in [
        ("bounds", bounds(options.quick)?, 80),
        ("clusters", with_attributes(&clusters)?, 90),
        ("declarations", driver("declarations.ll")?, 80),
        ("launch-sized", driver("launch_sized.ll")?, 80),
    ] {
        let module = Module::of_ir(name, &ir, Vec::new())?;
        for cpu in COMPILED
            .into_iter()
            .chain(WRITTEN)
            .filter(|&it| it >= first_cpu)
        {
            let ours = match WRITTEN.contains(&cpu) {
                true => written(&module, cpu)?,
                false => module.cubin(Compiler::Ours, cpu)?,
            };
            let ours = facts(&ours)?;
            let theirs = facts(&module.cubin(Compiler::Ptxas, cpu)?)?;
            for fact in ours.union(&theirs) {
                let owner = if ours.contains(fact) {
                    "we"
                } else {
                    "llc and ptxas"
                };
                tally.case(ours.contains(fact) && theirs.contains(fact), || {
                    format!("{name} on sm_{cpu}: only {owner} have {fact}")
                });
            }
        }
    }
    tally.finish("records, sizes and symbols")
}
