//! Whole kernels: those in CUDA C, and a long chain of doubles in IR.

use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;

use super::build::{Module, driver};
use super::values::{Case, Kind, THREADS, random_bytes};

/// A file of one kernel, for `count` threads.
fn sample(name: &str, count: usize, input: Vec<u8>, cell: usize, kind: Kind) -> Result<Module> {
    let case = Case::new(
        name,
        count,
        input,
        (count, cell),
        vec![("its output".into(), kind)],
    );
    Module::of_cuda(name, &driver(&format!("{name}.cu"))?, vec![case])
}

/// The kernels that are measured beside ptxas, each on `count` threads.
pub fn measured(count: usize) -> Result<Vec<Module>> {
    // Sums of these are exact, whatever their order and whether or not they are fused.
    let mut random = Rng::with_seed(3);
    let eighths =
        (0..6 * count + 48).flat_map(|_| ((random.usize(..65) as f32 - 32.0) / 8.0).to_le_bytes());
    let (reals, bytes): (Vec<u8>, _) = (eighths.collect(), random_bytes(8 * count + 8));
    Ok(vec![
        sample("saxpy", count, reals.clone(), 4, Kind::Bits)?,
        sample("mix", count, bytes.clone(), 8, Kind::Bits)?,
        sample("reduce", count, reals.clone(), 4, Kind::Bits)?,
        sample("collatz", count, bytes, 4, Kind::Bits)?,
        sample("boxes", count, reals, 4, Kind::Float(32))?,
    ])
}

/// Kernels that turn random words into at most 10 words for each thread.
pub fn on_words(kernels: impl Iterator<Item = String>) -> Vec<Case> {
    let count = 2 * THREADS;
    let columns = || vec![("its output".into(), Kind::Bits)];
    kernels
        .map(|name| {
            Case::new(
                &name,
                count,
                random_bytes(40 * count),
                (10 * count, 4),
                columns(),
            )
        })
        .collect()
}

/// The kernels of a file in CUDA C that work [`on_words`].
pub fn kernels_of(file: &str, name: &str, left_out: &[&str]) -> Result<Module> {
    let source = driver(file)?;
    let names = source
        .lines()
        .filter_map(|line| line.strip_prefix("KERNEL ")?.split('(').next());
    Module::of_cuda(
        name,
        &source,
        on_words(names.filter(|it| !left_out.contains(it)).map(str::to_owned)),
    )
}

/// What shows that the simulator runs NVIDIA's own code rightly. It lacks what ptxas makes of
/// `__constant__`, and never gives up waiting for a lock.
pub fn for_ptxas() -> Result<Vec<Module>> {
    let mut modules = measured(2 * THREADS)?;
    modules.push(kernels_of(
        "features.cu",
        "features-ptxas",
        &["variables", "locked"],
    )?);
    modules.push(super::expressions::for_ptxas()?);
    Ok(modules)
}

/// Every sample module, at a size that the simulator runs quickly.
pub fn all() -> Result<Vec<Module>> {
    let mut modules = measured(2 * THREADS)?;
    modules.extend(others()?);
    Ok(modules)
}

/// The sample modules that are not measured.
pub fn others() -> Result<Vec<Module>> {
    Ok(vec![kernels_of("features.cu", "features", &[])?, chain()?])
}

/// A function with no mark of a kernel, typed pointers and two globals, in which 200 doubles stay
/// live to the end. All threads write the same.
fn chain() -> Result<Module> {
    const LENGTH: usize = 200;
    let mut ir = String::from(
        "@scale = global double 1.5\n@bias = global double -0.25\n\
         declare double @llvm.exp.f64(double)\n\
         define void @chain(double* %in, double* %out) {\n\
         %v0 = load double, double* @scale\n%v1 = load double, double* @bias\n\
         %v2 = load double, double* %in\n",
    );
    let mut random = Rng::with_seed(5);
    for at in 3..LENGTH {
        let op = ["fadd", "fsub", "fmul", "fadd", "fdiv"][random.usize(..5)];
        writeln!(
            ir,
            "%v{at} = {op} double %v{}, %v{}",
            at - 1 - random.usize(..2),
            random.usize(..at - 2)
        )?;
    }
    for at in (0..LENGTH).rev() {
        if at < 8 {
            writeln!(ir, "%e{at} = call double @llvm.exp.f64(double %v{at})")?;
        }
        for (name, place) in
            [('v', at), ('e', LENGTH + at)]
                .into_iter()
                .take(if at < 8 { 2 } else { 1 })
        {
            writeln!(
                ir,
                "%to{place} = getelementptr double, double* %out, i32 {place}"
            )?;
            writeln!(ir, "store double %{name}{at}, double* %to{place}")?;
        }
    }
    let columns = vec![
        ("values".into(), Kind::Float(64)),
        ("exp".into(), Kind::Near(64)),
    ];
    let case = Case::new(
        "chain",
        THREADS,
        0.7f64.to_le_bytes().into(),
        (LENGTH, 8),
        columns,
    );
    Module::of_ir("chain", &(ir + "ret void\n}\n"), vec![case])
}
