//! A folder with all that is run on a real GPU, and a script that runs it with only NVIDIA's driver.

mod edited;
mod writer;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::{command, workspace};

use self::writer::{Role, Writer};
use super::kernels::build::Compiler;
use super::kernels::{self, expressions, programs, samples};
use crate::Options;

/// The architecture of every cubin in a bundle.
const CPU: u32 = 90;
/// The threads of a timed launch.
const TIMED_THREADS: usize = 1 << 19;

const FULL: Options = Options {
    quick: false,
    large: false,
};

/// Writes the bundle to `folder`, and says what it holds. Division, square root and `exp` get the
/// operands of a quick check, since all of them would take over 100 MB.
pub fn write(folder: &Path) -> Result<String> {
    write_with(
        folder,
        &Options {
            quick: true,
            ..FULL
        },
    )
}

fn write_with(folder: &Path, routines: &Options) -> Result<String> {
    let mut writer = Writer::new(folder)?;
    edited::add(&mut writer)?;
    // llc has no `exp`, so the groups that call it have no cubins from ptxas.
    let modules = [
        (samples::measured(256)?, Role::BesidePtxas),
        (samples::others()?, Role::Alone),
        (vec![expressions::rules(&FULL)?], Role::Alone),
        (vec![expressions::routines(routines)?], Role::Alone),
        (programs::all(&FULL)?, Role::BesidePtxas),
    ];
    for (modules, role) in modules {
        for module in modules {
            writer.module(&module, &module.on_cpu()?, role)?;
        }
    }
    for module in kernels::unlike_the_cpu(&FULL)? {
        let expected = kernels::simulated(&module, Compiler::Ptxas, CPU)?;
        writer.module(&module, &expected, Role::BesidePtxas)?;
    }
    for module in samples::measured(TIMED_THREADS)? {
        writer.module(&module, &module.on_cpu()?, Role::Timed)?;
    }
    writer.finish()
}

fn script(folder: &Path) -> Command {
    command!("python3", folder.join("run.py"))
}

/// Writes a bundle with every operand, and runs it on this machine's GPU.
pub(super) fn on_gpu(options: &Options) -> Result<String> {
    let folder = workspace::scratch("kernels-gpu")?;
    let summary = write_with(&folder, options)?;
    script(&folder).show()?;
    Ok(summary)
}

/// The script, with a driver that runs kernels on the CPU, passes right results and fails wrong ones.
pub(super) fn on_mock_driver(_: &Options) -> Result<String> {
    let folder = workspace::scratch("kernels-bundle")?;
    let module = samples::measured(256)?.pop().expect("there are samples");
    let right = module.on_cpu()?;
    let mut wrong = right.clone();
    wrong[0][4 * 7] ^= 1;
    let verdicts = [
        (right, Role::Timed, 0, "2.00 us, ptxas 2.00 us: 1.00 times"),
        (wrong, Role::Alone, 1, "its output, row 7: "),
    ];
    for (expected, role, status, part) in verdicts {
        let mut writer = Writer::new(&folder)?;
        writer.module(&module, &expected, role)?;
        writer.finish()?;
        fs::copy(module.mock_driver()?, folder.join("libcuda.so.1"))?;
        let run = script(&folder)
            .env("LD_LIBRARY_PATH", &folder)
            .attempt(b"")?;
        let printed = String::from_utf8([run.stdout, run.stderr].concat())?;
        let is_expected = run.status.code() == Some(status) && printed.contains(part);
        ensure!(is_expected, "expected `{part}`, but it printed\n{printed}");
    }
    Ok("the script passes and times a right result, and fails a wrong one".into())
}
