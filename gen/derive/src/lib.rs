//! `#[derive(InstrTable)]`: makes a unit struct the target that a description describes.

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
    expand::expand(&input)
}
