//! Benchmarks of the `run` area: `isagen run` beside qemu, on clang's code.

use anyhow::{Context, Result};
use isagen_harness::backend::TARGETS;
use isagen_harness::corpus::Program;
use isagen_harness::cross::Target;
use isagen_harness::emulated::Job;
use isagen_harness::measure;
use isagen_harness::process::Run;
use isagen_harness::report::{self, Goal};
use isagen_harness::workspace::{isagen_release, root, scratch};

pub const BENCHES: &[crate::Bench] = &[("speed", speed), ("file", file)];

const ROUNDS: u32 = 5;

fn each(mut bench: impl FnMut(Job, Target) -> Result<()>) -> Result<()> {
    let folder = scratch("run-bench")?;
    for target in TARGETS {
        for program in Program::ALL {
            bench(Job::from_clang(program, target, &folder)?, target)?;
        }
    }
    for program in Program::ALL {
        let job = Job::vectorised(program, Target::Aarch64, &["-O2"], &folder)?;
        bench(job, Target::Aarch64)?;
    }
    Ok(())
}

/// The time of a whole run with a built-in target.
fn speed() -> Result<()> {
    each(|job, target| {
        let ours = job.emulated(isagen_release()?, &[]);
        let [ours, theirs] = measure::side_by_side(ROUNDS, [&ours, &job.qemu])?;
        let goal = if target == Target::HexagonMusl {
            2.0
        } else {
            0.25
        };
        report::processes(&job.name, ours, ("qemu", theirs), goal);
        Ok(())
    })
}

/// With `--isa FILE`: the time to the first instruction, and the rate from there on.
fn file() -> Result<()> {
    each(|job, target| {
        let file = root().join(format!("descriptions/{0}/{0}.isa", target.isa()));
        let (isagen, file) = (isagen_release()?, file.to_string_lossy());
        let counted = job.emulated(isagen, &["--count"]).attempt(b"")?.stderr;
        let counted = String::from_utf8(counted)?;
        let count = counted.trim().strip_suffix(" instructions");
        let count: f64 = count.with_context(|| counted.clone())?.parse()?;

        // A run that ends at the address on the trace's second line is all start-up.
        let traced = job
            .emulated(isagen, &["--trace", "--limit", "2"])
            .attempt(b"")?
            .stderr;
        let traced = String::from_utf8(traced)?;
        let second = traced.lines().nth(1).and_then(|it| it.split_once(':'));
        let until = format!("0x{}", second.with_context(|| traced.clone())?.0);
        let start = job.emulated(isagen, &["--isa", &file, "--until", &until]);
        let whole = job.emulated(isagen, &["--isa", &file]);
        let [start, whole] = measure::side_by_side(ROUNDS, [&start, &whole])?;

        let rate = count / 1e6 / (whole.seconds - start.seconds);
        let what = format!("{}, {:.0} million instructions", job.name, count / 1e6);
        report::figure(&what, rate, "million a second", Goal::AtLeast(100.0));
        report::figure("start-up", start.seconds, "s", Goal::AtMost(0.3));
        Ok(())
    })
}
