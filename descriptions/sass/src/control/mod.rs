//! Control fields: choosing them, and checking those that were chosen by hand.
//!
//! The hardware does not track dependences. An instruction states how long to stall after it, and one
//! whose latency varies counts itself on a barrier that others wait on. [`assign`] chooses these fields
//! (`graph`, then `barriers`, then `stalls`), and [`hazards`] checks them. The two share what an
//! instruction reads and writes (`step`) and what the description declares (`timing`), and nothing else.

mod barriers;
mod fields;
mod flights;
mod graph;
mod hazards;
mod stalls;
pub(crate) mod step;
mod timing;

use isagen_runtime::Isa;

#[cfg(feature = "asm")]
pub(crate) use self::hazards::UNTOLD;
pub(crate) use self::hazards::find as hazards_with;
pub use self::hazards::{Hazard, Missing};
use self::step::Reader;

/// Chooses the control fields of the words of `code` for whose index `is_unstated` holds. They have
/// their defaults so far. Branch targets count from the start of `code`.
///
/// The other words state their fields, and change only where they meet these. Nothing is reordered.
pub fn assign(isa: Isa, code: &mut [u8], is_unstated: impl Fn(usize) -> bool) {
    assign_with(&mut Reader::new(isa), code, &is_unstated);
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
    graph.write(code);
}

/// The missing waits and the stalls that are too short in `code`, in order. Each instruction is
/// blamed once, and after a thousand the search stops.
pub fn hazards(isa: Isa, code: &[u8]) -> Vec<Hazard> {
    hazards_with(&mut Reader::new(isa), code, &[])
}
