//! Benchmarks of the `kernels` area: `isagen compile` beside llc and ptxas.

use anyhow::Result;
use isagen_harness::measure::side_by_side;
use isagen_harness::report;
use isagen_harness::workspace;
use isagen_simulator::{self as simulator, Approximations, Kernel};

use isagen_conform::sass::kernels::build::{self, Compiler, Module};
use isagen_conform::sass::kernels::listing::instruction_lines;
use isagen_conform::sass::kernels::samples;

pub const BENCHES: &[crate::Bench] = &[("compile", compile), ("code", code)];

const CPU: u32 = 90;
const BOTH: [Compiler; 2] = [Compiler::Ours, Compiler::Ptxas];

/// From IR to a cubin. Each process's start-up is its time on a kernel that does nothing.
fn compile() -> Result<()> {
    let isagen = workspace::isagen_release()?;
    let empty = Module::of_ir(
        "empty",
        "define ptx_kernel void @empty() {\n  ret void\n}\n",
        Vec::new(),
    )?;
    let commands = |module: &Module| -> Result<_> {
        let [ptx, cubin] = ["ptx", "cubin"].map(|it| module.ir.with_extension(it));
        Ok([
            build::compile(isagen, CPU, &module.ir, &cubin),
            build::llc(CPU, &module.ir, &ptx),
            build::ptxas(CPU, &ptx, &cubin)?,
        ])
    };
    let (idle, mut totals) = (commands(&empty)?, [0.0; 2]);
    for module in samples::measured(256)? {
        let busy = commands(&module)?;
        // Ours differ by far less than one run does from the next, so they need many more rounds.
        let [ours, ours_idle] = side_by_side(200, [&busy[0], &idle[0]])?.map(|it| it.seconds * 1e3);
        let [llc, llc_idle, ptxas, ptxas_idle] =
            side_by_side(12, [&busy[1], &idle[1], &busy[2], &idle[2]])?.map(|it| it.seconds * 1e3);
        let (net, peer) = (
            (ours - ours_idle).max(0.0),
            llc - llc_idle + ptxas - ptxas_idle,
        );
        report::speed(
            &workspace::stem(&module.ir),
            "ms",
            net,
            ("llc and ptxas", peer),
            20.0,
        );
        println!(
            "    with start-up: {ours:.2} ms, llc and ptxas {:.1} ms",
            llc + ptxas
        );
        totals = [totals[0] + net, totals[1] + peer];
    }
    report::speed("all", "ms", totals[0], ("llc and ptxas", totals[1]), 20.0);
    Ok(())
}

/// The instructions in each kernel, and those that its warps issue in the simulator.
fn code() -> Result<()> {
    for module in samples::measured(256)? {
        let launch = &module.cases[0].launch;
        let [ours, theirs] = BOTH.map(|compiler| -> Result<_> {
            let cubin = module.cubin(compiler, CPU)?;
            let count = instruction_lines(&build::listing(&cubin)?, &launch.kernel)?.len();
            let kernel = Kernel::read(&std::fs::read(&cubin)?, &launch.kernel)?;
            let outcome = simulator::run(&kernel, launch, Approximations::Nearest)?;
            Ok((count as f64, outcome.issued))
        });
        let (ours, theirs) = (ours?, theirs?);
        report::size(
            &launch.kernel,
            "instructions",
            ours.0,
            ("ptxas", theirs.0),
            1.3,
        );
        println!(
            "    issued in the simulator: {}, ptxas {}",
            ours.1, theirs.1
        );
    }
    Ok(())
}
