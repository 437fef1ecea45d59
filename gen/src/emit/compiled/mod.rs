//! Compiled codecs: the forms' fields and their `means` as Rust code, from the rows of the tables.

mod encoders;
mod fields;
mod instr;
mod methods;

use proc_macro2::TokenStream;
use quote::quote;

use super::names::Names;
use super::readers::Readers;
use crate::plan::Description;

/// The items of the target's module, and the methods that its `Target` gains.
pub(super) fn tokens(
    description: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &mut Readers<'_>,
) -> (TokenStream, TokenStream) {
    let instr = instr::tokens(description, names, docs, readers);
    let encoders = encoders::write(description, names, &readers.expressions);
    let methods = methods::emit(&description.model, names, docs, &encoders.exists);
    let hook = methods::hook(&description.model, names, &encoders.exists);
    let module = encoders.module;
    (quote!(#instr #methods #module), hook)
}
