//! Checks of the `kernels` area: LLVM IR compiled for SASS, against the same IR run on the CPU.

pub mod build;
pub(super) mod expressions;
pub mod listing;
pub(super) mod programs;
mod records;
pub mod samples;
pub mod values;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};
use isagen_simulator::{self as simulator, Approximations, Kernel};

use super::bundle;
use crate::Options;
use build::{Compiler, Module};
use listing::{Listing, instruction_lines};
use values::Case;

pub(crate) const CHECKS: &[crate::Check] = &[
    ("simulator", |_| {
        compare(&samples::for_ptxas()?, Compiler::Ptxas, &CPUS)
    }),
    ("samples", |_| {
        compare(&samples::all()?, Compiler::Ours, &CPUS)
    }),
    ("rules", rules),
    ("routines", |options| {
        compare(
            &[expressions::routines(options)?],
            Compiler::Ours,
            &CPUS[..1],
        )
    }),
    ("programs", |options| {
        compare(&programs::all(options)?, Compiler::Ours, &CPUS[..1])
    }),
    ("modes", modes),
    ("text", text),
    ("records", records::check),
    ("bundle", bundle::on_mock_driver),
];

/// Checks that need hardware, and so run only when they are named in full.
pub(crate) const ON_REQUEST: &[crate::Check] = &[("gpu", bundle::on_gpu)];

const CPUS: [u32; 2] = [90, 89];

/// Rules that the proof of coverage needs or that frames use, and so that no line of IR shows.
const UNSEEN: &[&str] = &[
    "copy.Word(x)",
    "copy.Long(x)",
    "copy.i1(c)",
    "jump(to)",
    "enter(0)",
    "enter(const(bytes))",
    "enter(bytes)",
    "diverge(to)",
    "converge(convergence)",
    "load.i1(p: InLocal)",
    "store.i1(p: InLocal, c)",
    "load.i1(p)",
    "store.i1(p, c)",
    "constant.Long(at)",
    "at: Generic",
];

/// What each case of `module` writes in the simulator.
pub(super) fn simulated(module: &Module, compiler: Compiler, cpu: u32) -> Result<Vec<Vec<u8>>> {
    let cubin = fs::read(module.cubin(compiler, cpu)?)?;
    let approximations = match compiler {
        Compiler::Ours => Approximations::Perturbed,
        Compiler::Ptxas => Approximations::Nearest,
    };
    let run = |case: &Case| {
        let kernel = Kernel::read(&cubin, &case.launch.kernel)?;
        Ok(simulator::run(&kernel, &case.launch, approximations)?.output)
    };
    module.cases.iter().map(run).collect()
}

/// Counts the cells in which `module` writes what is `expected` of each case.
fn compare_with(
    (module, expected): (&Module, &[Vec<u8>]),
    compiler: Compiler,
    cpus: &[u32],
    tally: &mut Tally,
) -> Result<()> {
    for &cpu in cpus {
        let outputs = simulated(module, compiler, cpu)?;
        for ((case, output), expected) in module.cases.iter().zip(outputs).zip(expected) {
            case.compare(&format!("sm_{cpu}"), &output, expected, tally);
        }
    }
    Ok(())
}

/// Compares what `modules` write in the simulator with what they write on the CPU.
fn compare(modules: &[Module], compiler: Compiler, cpus: &[u32]) -> Result<String> {
    let mut tally = Tally::default();
    for module in modules {
        compare_with((module, &module.on_cpu()?), compiler, cpus, &mut tally)?;
    }
    tally.finish("results")
}

/// Kernels that no CPU runs alike: those that flush subnormal numbers, or use address spaces.
pub(super) fn unlike_the_cpu(options: &Options) -> Result<[Module; 2]> {
    let spaces = samples::kernels_of("spaces.cu", "spaces", &[])?;
    Ok([expressions::flushing(options)?, spaces])
}

/// The kernels of [`unlike_the_cpu`], against ptxas's code in the simulator.
fn modes(options: &Options) -> Result<String> {
    let mut tally = Tally::default();
    for module in unlike_the_cpu(options)? {
        for cpu in CPUS {
            let expected = simulated(&module, Compiler::Ptxas, cpu)?;
            compare_with((&module, &expected), Compiler::Ours, &[cpu], &mut tally)?;
        }
    }
    tally.finish("results")
}

/// Every rule, on boundary values.
fn rules(options: &Options) -> Result<String> {
    let mut modules = vec![expressions::rules(options)?];
    let agreed = compare(&modules, Compiler::Ours, &CPUS)?;
    modules.extend(samples::all()?);
    modules.extend(unlike_the_cpu(options)?);
    let mut explained = String::new();
    for (module, cpu) in modules.iter().flat_map(|it| CPUS.map(|cpu| (it, cpu))) {
        let cpu = format!("sm_{cpu}");
        explained += &command!(
            workspace::isagen()?,
            "explain",
            "--isa",
            "sass",
            "--cpu",
            cpu,
            module.ir
        )
        .text()?;
    }
    let places = explained
        .lines()
        .filter_map(|line| line.rsplit_once("  (")?.1.split_once(", cost"));
    let used: BTreeSet<_> = places.filter_map(|it| it.0.rsplit('/').next()).collect();

    let folder = workspace::root().join("descriptions/sass");
    let (mut reached, mut missed) = (0, Vec::new());
    for file in [
        vec![folder.join("select.isa")],
        workspace::files(&folder.join("select"), ".isa")?,
    ]
    .concat()
    {
        for (line, number) in fs::read_to_string(&file)?.lines().zip(1..) {
            let Some(rule) = line.strip_prefix("select ") else {
                continue;
            };
            let place = format!("{}.isa:{number}", workspace::stem(&file));
            let pattern = rule.split("=>").next().unwrap_or_default().trim();
            if used.contains(place.as_str()) {
                reached += 1;
            } else if !UNSEEN.contains(&pattern) {
                missed.push(format!("{place}: {pattern}"));
            }
        }
    }
    ensure!(
        missed.is_empty(),
        "no kernel reaches\n  {}",
        missed.join("\n  ")
    );
    Ok(format!("{agreed}, through {reached} rules"))
}

/// Every module that the CPU runs alike.
fn everything(options: &Options) -> Result<Vec<Module>> {
    let mut modules = samples::all()?;
    modules.extend([
        expressions::rules(options)?,
        expressions::routines(options)?,
    ]);
    modules.extend(programs::all(options)?);
    Ok(modules)
}

/// nvdisasm prints what `-f asm` gave, that text assembles to the same cubin, and the hazard
/// checker finds nothing in the cubin's own control fields.
fn text(options: &Options) -> Result<String> {
    let (isagen, mut tally) = (workspace::isagen()?, Tally::default());
    for module in everything(options)?
        .into_iter()
        .chain(unlike_the_cpu(options)?)
    {
        for cpu in CPUS {
            let (cubin, name) = (
                module.cubin(Compiler::Ours, cpu)?,
                format!("{} on sm_{cpu}", workspace::stem(&module.ir)),
            );
            let text = command!(
                isagen,
                "compile",
                "--isa",
                "sass",
                "--cpu",
                format!("sm_{cpu}"),
                module.ir
            )
            .text()?;
            let (ours, theirs) = (Listing::new(&text), build::listing(&cubin)?);
            tally.equal(&name, ours.names(), theirs.names());
            for kernel in ours.names() {
                let [ours, theirs] = [&ours, &theirs].map(|it| instruction_lines(it, kernel));
                let (ours, theirs) = (ours?, theirs?);
                let differing = ours.iter().zip(&theirs).find(|it| it.0 != it.1);
                tally.equal(
                    format!("{name}, {kernel}"),
                    (differing, ours.len()),
                    (None, theirs.len()),
                );
            }

            let assemble = || command!(isagen, "asm", "--isa", "sass", "-f", "elf", "-o", "-", "-");
            let same = assemble().pipe(text.as_bytes())? == fs::read(&cubin)?;
            tally.case(same, || format!("{name}: the text gives another cubin"));
            let source = command!(isagen, "disasm", "--source", cubin).pipe(b"")?;
            let checked = assemble().attempt(&source)?;
            let warnings = String::from_utf8_lossy(&checked.stderr);
            tally.case(checked.status.success() && warnings.is_empty(), || {
                format!("{name}: {warnings:.600}")
            });
        }
    }
    tally.finish("listings, cubins and hazard checks")
}
