//! Between operand values and bits: checking, encoding, decoding and rewriting by `means`.

mod alias;
mod decode;
mod encode;
mod field;
pub(crate) mod fit;
mod operands;
pub(crate) mod symbols;
