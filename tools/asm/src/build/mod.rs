//! The builder, [`Assembler`], which source text, a compiler and a JIT all write to.
//!
//! The builder encodes each instruction at once. A value that is not known yet becomes a fixup, and
//! a piece whose size is not known yet becomes a fragment. The layout stage settles both.

mod assembler;
#[cfg(feature = "elf")]
mod attributes;
#[cfg(feature = "elf")]
mod call_frame;
mod code;
mod conditions;
mod data;
mod define;
mod evaluate;
mod expression;
#[cfg(feature = "elf")]
mod frames;
mod gap;
mod identity;
mod ids;
mod literal;
mod movable;
mod offsets;
mod packet;
mod reduce;
mod section;
mod section_table;
mod symbol;

pub use self::assembler::Assembler;
pub(crate) use self::assembler::too_large;
#[cfg(feature = "elf")]
pub use self::call_frame::{CallFrame, EncodedPointer};
pub(crate) use self::code::{CodeWriter, Relaxable, save_inst};
pub(crate) use self::conditions::{PendingCondition, is_undecided};
pub use self::data::ONE_CELL;
pub(crate) use self::data::{checked_alignment, padding};
pub(crate) use self::evaluate::Sum;
pub use self::expression::Expr;
pub(crate) use self::expression::{Folding, Scope, Term};
#[cfg(feature = "elf")]
pub(crate) use self::frames::{Frame, Frames};
pub(crate) use self::gap::{fills_too_much, moves_back, negative};
pub(crate) use self::identity::CodeIdentity;
pub(crate) use self::ids::IdList;
pub(crate) use self::offsets::{Layout, SectionLayout};
pub(crate) use self::packet::Packets;
pub use self::section::SectionId;
pub(crate) use self::section::{
    Fixup, FixupKind, Fragment, FragmentKind, Operand, Pattern, Section, SectionOffset, leb128,
    read_word, store,
};
pub(crate) use self::symbol::{Definition, Role, SymbolTable};
pub use self::symbol::{Symbol, SymbolId};
