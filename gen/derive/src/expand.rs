//! Runs the generator, and gives its tokens or its errors.

use std::path::{Path, PathBuf};

use isagen_gen::emit::Item;
use isagen_gen::syntax::source::Sources;
use isagen_gen::{Description, Options};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{DeriveInput, Error};

use crate::attribute;

pub fn expand(input: &DeriveInput) -> TokenStream {
    let attribute = match attribute::read(input) {
        Ok(attribute) => attribute,
        Err(error) => return error.into_compile_error(),
    };
    let base = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let path = base.join(attribute.path.value());
    let options = Options {
        base: &base,
        select: attribute.select,
        ..Options::default()
    };
    let name = &input.ident.to_string();
    let visibility = &input.vis.to_token_stream().to_string();
    let item = Item { name, visibility };
    let (rust, sources, error) = match Description::load(&path, &options) {
        Ok(mut description) => {
            description.emulated = attribute.run;
            description.compiled = attribute.compiled;
            description.serde = attribute.serde;
            (description.to_rust(item), description.sources, None)
        }
        Err(failure) => {
            // An empty target stands in, so that its uses add no errors of their own.
            let stub = Description::parse("", "isa stub { }", &Options::default());
            let message = format!("this description has errors\n\n{failure}");
            let rust = stub.map(|stub| stub.to_rust(item)).unwrap_or_default();
            let error = Error::new(attribute.path.span(), message).into_compile_error();
            (rust, failure.sources, Some(error))
        }
    };
    let sources = embed(input, &path, &sources);
    quote!(#error #sources #rust)
}

/// Embeds every file that was read, which is also what makes Cargo rebuild after an edit.
fn embed(input: &DeriveInput, main: &Path, sources: &Sources) -> TokenStream {
    let files = sources.files.iter().filter_map(|file| {
        let name = file.location.shown(main.parent()?);
        let path = file.location.on_disk()?.to_str()?.to_owned();
        Some(quote!((#name, ::core::include_str!(#path))))
    });
    let name = &input.ident;
    quote! {
        impl #name {
            /// The description's files, as relative paths and their text.
            #[allow(dead_code)]
            pub const SOURCES: &'static [(&'static str, &'static str)] = &[#(#files),*];
        }
    }
}
