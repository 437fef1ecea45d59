//! `#[derive(InstrTable)]`: makes a unit struct the target that a description describes.
//!
//! With this `toy.isa` beside `Cargo.toml`:
//!
//! ```text toy.isa
//! isa toy { word = 8 }
//! registers R: 8 = r0..r3
//! inst INC { syntax "inc {inout x: R}", bits 1010 00xx }
//! ```
//!
//! ```toml
//! [dependencies]
//! isagen-derive = "0.1"
//! isagen-runtime = "0.1"
//! ```
//!
//! ```
//! #[derive(isagen_derive::InstrTable)]
//! #[isa(path = "toy.isa")]
//! struct Toy;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let isa = Toy::cpu("")?;
//!     let bytes = isa.encode_alone(&toy::build::inc(toy::reg::R2), 0)?;
//!     assert_eq!(*bytes, [0b1010_0010]);
//!
//!     let decoded = isa.decode_all(&bytes, 0).next().unwrap()?;
//!     assert_eq!(decoded.opcode(), toy::Opcode::Inc);
//!     Ok(())
//! }
//! ```

mod attribute;
mod expand;

use proc_macro::TokenStream;

/// Checks a description at compile time and implements `isagen_runtime::Target` with its tables.
///
/// `#[isa(path = "isa/toy.isa")]` names the description, relative to `Cargo.toml`. Add `select` to
/// build the selector's automata too. The opcodes, registers, constructors and accessors go in a
/// module that is named after the struct, in snake case.
#[proc_macro_derive(InstrTable, attributes(isa))]
pub fn derive_instr_table(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    expand::expand(&input).into()
}
