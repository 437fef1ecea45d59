//! What the Rust of a target for kernels supplies.

use crate::Format;
use isagen_runtime::Inst;

/// Why a container does not take something.
pub type Refusal = Box<dyn std::error::Error>;

/// The file that holds a module's kernels, and the layout that its loader expects.
///
/// The calls come in the order of the methods. Those from `open` to `close` repeat for each kernel.
pub trait Container {
    /// LLVM IR that defines `@isagen.NAME` for each instruction or intrinsic that has no rule.
    fn routines(&self) -> &'static [&'static str];

    /// Starts a module, and forgets any earlier one.
    fn start(&mut self, format: Format);

    /// Adds a global variable that starts with `bytes`, and then zeros. Gives the operand of the
    /// operator `variable`.
    fn variable(
        &mut self,
        name: &[u8],
        size: u64,
        align: u32,
        bytes: &[u8],
    ) -> Result<u32, Refusal>;

    /// Starts a kernel.
    fn open(&mut self, name: &[u8]) -> Result<(), Refusal>;

    /// Adds a parameter, and gives the operand of `constant` that reads it.
    fn parameter(&mut self, size: u32, align: u32) -> Result<u32, Refusal>;

    /// Sets shared memory aside, and gives its offset from `shared_base`.
    fn shared(&mut self, size: u32, align: u32) -> Result<u32, Refusal>;

    /// Ends the kernel. A symbol among the operands is the index of the instruction that it names.
    fn close(&mut self, stack: u32, code: &[Inst]) -> Result<(), Refusal>;

    /// The file's bytes.
    fn finish(&mut self) -> Result<Vec<u8>, Refusal>;
}
