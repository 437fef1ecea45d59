//! Control fields: choosing them, and checking those that were chosen by hand.
//!
//! The hardware does not track dependences. An instruction states how long to stall after it, and
//! one whose latency varies counts itself on a barrier that others wait on. [`assign`] chooses
//! these fields (`graph`, then `barriers`, then `stalls`), and [`hazards`] checks them. The two
//! share what an instruction reads and writes (`reader`) and what the description declares
//! (`timing`), and nothing else.

mod barriers;
mod fields;
mod graph;
mod hazards;
mod outstanding;
pub(crate) mod reader;
mod stalls;
mod timing;
mod warning;

use isagen_runtime::Isa;

#[cfg(feature = "asm")]
pub(crate) use self::hazards::UNKNOWN_FORM;
pub(crate) use self::hazards::find as hazards_with;
use self::reader::Reader;
pub use self::warning::{Hazard, Missing};

/// Chooses the control fields of the words of `code` for whose index `is_unstated` holds. Those
/// words have their defaults so far. Branch targets count from the start of `code`.
///
/// The other words state their fields, and change only where they meet unstated ones.
/// Nothing is reordered.
///
/// It is an error if the description of `isa` fails [`check_roles`](crate::check_roles).
pub fn assign(
    isa: Isa,
    code: &mut [u8],
    is_unstated: impl Fn(usize) -> bool,
) -> Result<(), String> {
    crate::check_roles(isa.target())?;
    assign_with(&mut Reader::new(isa), code, &is_unstated);
    Ok(())
}

pub(crate) fn assign_with(
    reader: &mut Reader,
    code: &mut [u8],
    is_unstated: &dyn Fn(usize) -> bool,
) {
    let mut graph = graph::Graph::new(reader, code, is_unstated);
    barriers::allocate(&mut graph);
    barriers::wait(&mut graph);
    stalls::choose(&mut graph);
    graph.write(&reader.layout, code);
}

/// The missing waits and the stalls that are too short in `code`, in order. Each instruction is
/// blamed once, and after a thousand the search stops.
///
/// It is an error if the description of `isa` fails [`check_roles`](crate::check_roles).
pub fn hazards(isa: Isa, code: &[u8]) -> Result<Vec<Hazard>, String> {
    crate::check_roles(isa.target())?;
    Ok(hazards_with(&mut Reader::new(isa), code, &[]))
}
