//! Kernels on a real sm_90 GPU: an unchanged one, a lengthened one, and one written by hand.

use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{command, workspace};

use super::cubins::{BY_HAND, DIVIDE, assemble, lengthen, source};
use super::snippets;
use crate::Options;

pub fn kernels(_: &Options) -> Result<String> {
    let folder = workspace::scratch("sass-gpu")?;
    let (launch, cubin) = (folder.join("launch"), folder.join("kernel.cubin"));
    let launcher = Path::new(file!()).with_file_name("launch.c");
    command!(
        "cc",
        workspace::root().join(launcher),
        "-ldl",
        "-o",
        &launch
    )
    .run()?;
    let run = |text: &str, kernel: &str, input: Vec<u8>| {
        assemble(text, &cubin)?;
        command!(&launch, &cubin, kernel).pipe(&input)
    };
    let mut tally = Tally::default();

    // Every eighth quotient is subnormal, so that the division calls its slow path.
    let x: Vec<f64> = (0..64)
        .map(|i| if i % 8 == 0 { 1e-300 } else { f64::from(i) })
        .collect();
    let y: Vec<f64> = (0..64).map(|i| 3e10 + f64::from(i)).collect();
    let results = (0..64).map(|i| [x[i] / y[i], x[i] + y[i], x[i] * y[i], x[i]][i % 4]);
    let expected: Vec<u8> = results.flat_map(f64::to_le_bytes).collect();
    let input: Vec<u8> = x
        .iter()
        .chain(&y)
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let text = source(&snippets::compile("sm_90", DIVIDE)?)?;
    tally.equal(
        "unchanged",
        &run(&text, "divide", input.clone())?,
        &expected,
    );
    tally.equal(
        "lengthened",
        &run(&lengthen(&text, &mut Rng::with_seed(1)).0, "divide", input)?,
        &expected,
    );

    let input = (0..=255)
        .flat_map(|i: u8| f32::from(i).to_le_bytes())
        .collect();
    let sums =
        (0..128).map(|i: u8| f32::from(128 + i) + if i < 64 { 3.0 * f32::from(i) } else { 0.0 });
    tally.equal(
        "by hand",
        run(BY_HAND, "axpy", input)?,
        sums.flat_map(f32::to_le_bytes).collect(),
    );
    tally.finish("kernels")
}
