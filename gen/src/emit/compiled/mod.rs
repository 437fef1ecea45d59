//! Compiled codecs: the forms' fields and their `means` as Rust code, from the rows of the tables.

mod encoders;
mod fields;
mod instr;
mod methods;
mod parts;
mod tree;
mod words;

use proc_macro2::TokenStream;
use quote::quote;

use super::names::Names;
use super::readers::Readers;
use crate::plan::Description;

/// What the option `compiled` adds.
#[derive(Default)]
pub(super) struct Compiled {
    /// Items of the target's module.
    pub items: TokenStream,
    /// Methods of the target's `Target`.
    pub hook: TokenStream,
    /// For each form, whether it has an encoder.
    pub has_encoder: Vec<bool>,
}

pub(super) fn tokens(
    description: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &Readers<'_>,
) -> Compiled {
    let words = words::write(description, readers);
    let instr = instr::tokens(description, names, docs, readers, &words);
    let encoders = encoders::write(description, names, &readers.expressions);
    let methods = methods::emit(&description.model, names, docs, &encoders.exists);
    let [hook, for_tests] = methods::dispatchers(&description.model, names, &encoders.exists);
    let (encoding, listing, hooks) = (encoders.module, words.module, words.hooks);
    Compiled {
        items: quote!(#instr #methods #encoding #listing #for_tests),
        hook: quote!(#hook #hooks),
        has_encoder: encoders.exists,
    }
}
