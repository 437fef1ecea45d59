//! What the Rust of a target for kernels supplies.

use isagen_backend::Format;
use isagen_runtime::{Inst, Register};

/// Why a container refuses a name, a size or an attribute.
pub type Refusal = Box<dyn std::error::Error>;

/// The file that holds a module's kernels, and the layout that its loader expects.
///
/// The calls come in the order of the methods. Those from `open` to `close` repeat for each kernel.
///
/// An *attribute* is a string attribute of the IR that the back end does not judge itself, or an
/// entry of the module's annotations. It has a key, and a value that may be empty.
pub trait Container: Send {
    /// LLVM IR that defines `@isagen.NAME` for each instruction or intrinsic that has no rule.
    fn routines(&self) -> &'static [&'static str];

    /// Starts a module, and forgets any earlier one.
    fn start(&mut self, format: Format) -> Result<(), Refusal>;

    /// Whether an attribute makes a function a kernel, as the calling convention does.
    fn marks_kernel(&self, _key: &[u8], _value: &[u8]) -> bool {
        false
    }

    /// Adds a global variable that starts with `bytes`, and then zeros. Gives the operand of the
    /// operator `variable`.
    fn variable(
        &mut self,
        name: &[u8],
        size: u64,
        align: u32,
        bytes: &[u8],
    ) -> Result<u32, Refusal>;

    /// Obeys an attribute of the variable `name`. Gives false for an unknown attribute, which the
    /// back end then refuses.
    fn variable_attribute(
        &mut self,
        _name: &[u8],
        _key: &[u8],
        _value: &[u8],
    ) -> Result<bool, Refusal> {
        Ok(false)
    }

    /// Starts a kernel.
    fn open(&mut self, name: &[u8]) -> Result<(), Refusal>;

    /// Obeys an attribute of the open kernel. Gives false for an unknown attribute, which the back
    /// end then refuses.
    fn kernel_attribute(&mut self, _key: &[u8], _value: &[u8]) -> Result<bool, Refusal> {
        Ok(false)
    }

    /// Makes the arithmetic of the kernel on `float` take and give zero for a subnormal number. The
    /// description then needs the operator `flush`.
    fn flush_subnormals(&mut self) -> Result<(), Refusal> {
        Err("this target does not flush subnormal numbers".into())
    }

    /// The registers that the open kernel may not use, because of its attributes.
    fn withheld(&self) -> Vec<Register> {
        Vec::new()
    }

    /// Adds a parameter, and gives the operand with which the operator `constant` reads the
    /// parameter.
    fn parameter(&mut self, size: u32, align: u32) -> Result<u32, Refusal>;

    /// Sets shared memory aside, and gives its offset from `shared_base`. A `size` of 0 asks where
    /// the memory starts that the launch adds, and comes last.
    fn shared(&mut self, size: u32, align: u32) -> Result<u32, Refusal>;

    /// Ends the kernel. A symbol among the operands is the index of the instruction that it names.
    fn close(&mut self, stack: u32, code: &[Inst]) -> Result<(), Refusal>;

    /// The file's bytes.
    fn finish(&mut self) -> Result<Vec<u8>, Refusal>;
}
