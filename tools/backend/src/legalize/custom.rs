//! The places at which an extension lowers a function in its own way.

use super::{Lowerer, Parts, Pointer};
use crate::error::Result;
use crate::ir::{GlobalId, Inst, TypeId, ValueId};
use crate::mir::graph::{Id, Ty};

/// Lowering for entry points that call nothing, and whose pointers lead into several memories.
///
/// Each method adds nodes through `out`, and may call back into the usual lowering.
pub trait Custom {
    /// Defines the parameters, and sets `out.base`.
    fn parameters(&self, out: &mut Lowerer) -> Result<()>;

    /// Lowers the instruction with this index, or gives `None` to have it lowered as usual.
    fn instruction(&self, out: &mut Lowerer, index: u32, inst: &Inst) -> Result<Option<Parts>>;

    /// Sets `out.refused`, since lowering needs the library function `name`.
    fn refuse_call(&self, out: &mut Lowerer, name: &str);

    /// Whether arithmetic on `float` takes and gives zero for a subnormal number.
    fn flushes_singles(&self) -> bool;

    /// A pointer to `addend` bytes past the start of a global.
    fn global_address(&self, out: &mut Lowerer, global: GlobalId, addend: i64) -> Id;

    /// The pointer to an address in the stack.
    fn stack_pointer_cast(&self, out: &mut Lowerer, address: Id) -> Id;

    /// `addrspacecast`.
    fn change_space(&self, out: &mut Lowerer, pointer: Id, from: TypeId, to: TypeId) -> Id;

    /// The address operand of a load or a store.
    fn access_address(&self, out: &mut Lowerer, at: Pointer) -> Id;

    /// Stores `new` at `address` if that holds `expected`, and gives what it held.
    fn compare_exchange(&self, out: &mut Lowerer, address: Id, expected: Id, new: Id) -> Id;

    /// The type of the variable that holds a part of `phi`, where `usual` would be the part's own.
    fn phi_type(&self, phi: ValueId, usual: Ty) -> Ty;

    /// What the variable of `phi`, which is a pointer, holds of one of its inputs.
    fn phi_input(&self, out: &mut Lowerer, phi: ValueId, pointer: Id) -> Id;
}
