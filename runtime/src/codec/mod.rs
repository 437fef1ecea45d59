//! Between operand values and bits: checking, encoding, decoding and rewriting by `means`.

mod alias;
mod decode;
mod encode;
mod field;
mod fit;
mod operands;
pub(crate) mod symbols;
pub(crate) mod word;
