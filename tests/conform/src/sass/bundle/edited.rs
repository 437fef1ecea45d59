//! The launches of cubins from `isagen asm`: an unchanged kernel, a lengthened one, and one that was
//! written from nothing.

use anyhow::Result;
use fastrand::Rng;
use isagen_harness::workspace;
use isagen_simulator::Launch;

use super::writer::{Entry, Writer};
use crate::sass::cubins::{BY_HAND, DIVIDE, assemble, lengthen, source};
use crate::sass::kernels::values::{Case, Kind};
use crate::sass::snippets;

pub fn add(writer: &mut Writer) -> Result<()> {
    // Every eighth quotient is subnormal, so that the division calls its slow path.
    let x = |i: u8| {
        if i.is_multiple_of(8) {
            1e-300
        } else {
            f64::from(i)
        }
    };
    let y = |i: u8| 3e10 + f64::from(i);
    let result = |i| [x(i) / y(i), x(i) + y(i), x(i) * y(i), x(i)][usize::from(i % 4)];
    let doubles =
        |value: &dyn Fn(u8) -> f64| Vec::from_iter((0..64).flat_map(|i| value(i).to_le_bytes()));
    let data = [doubles(&x), doubles(&y), doubles(&result)];
    let original = snippets::compile("sm_90", DIVIDE)?;
    let (text, theirs) = (source(&original)?, writer.cubin("divide.ptxas", &original)?);
    let longer = lengthen(&text, &mut Rng::with_seed(1)).0;
    launch(writer, ["unchanged", "divide", &text, &theirs], &data)?;
    launch(writer, ["lengthened", "divide", &longer, &theirs], &data)?;

    let y = |i: u8| f32::from(128 + i);
    let sum = |i| y(i) + if i < 64 { 3.0 * f32::from(i) } else { 0.0 };
    let singles =
        |value: &dyn Fn(u8) -> f32| Vec::from_iter((0..128).flat_map(|i| value(i).to_le_bytes()));
    let data = [singles(&f32::from), singles(&y), singles(&sum)];
    launch(writer, ["written", "axpy", BY_HAND, ""], &data)
}

/// Adds `kernel(x, y, 3.0f, 64)` of the cubin of `text`, on one block of 64 threads. `theirs` is the
/// path of ptxas's cubin, or nothing.
fn launch(
    writer: &mut Writer,
    [name, kernel, text, theirs]: [&str; 4],
    [x, y, expected]: &[Vec<u8>; 3],
) -> Result<()> {
    let cubin = workspace::scratch("sass-gpu")?.join("kernel.cubin");
    assemble(text, &cubin)?;
    let launch = Launch {
        kernel: kernel.into(),
        blocks: 1,
        threads: 64,
        input: x.clone(),
        output: y.len(),
        rest: [3f32.to_le_bytes(), 64u32.to_le_bytes()].concat(),
    };
    let (cell, columns) = (8, vec![("y".into(), Kind::Bits)]);
    writer.add(&Entry {
        name: format!("assembled/{name}"),
        case: &Case {
            launch,
            cell,
            columns,
        },
        sizes: &[4, 4],
        output: [y, expected],
        cubins: [&writer.cubin(name, &cubin)?, theirs],
        is_timed: false,
    })
}
