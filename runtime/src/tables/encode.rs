//! The fixed bits of each form.

use super::pool::Le64;

/// The fixed bits of every form, with ignored and framing bits at their canonical values.
#[derive(Clone, Copy, Debug)]
pub struct EncodeTables<'t> {
    /// Bits 0 to 63, by `FormId`.
    pub low: &'t [Le64],
    /// Bits 64 to 127; empty if no form has them.
    pub high: &'t [Le64],
}
