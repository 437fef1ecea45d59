//! Typed accessors for each form's operands, which compile to shifts and masks.
//!
//! rustc's time goes by the number of methods, and forms have most of theirs in common. So each
//! distinct accessor is written once, on a layer of its own, and a form's view is a stack of layers.
//! rustdoc cannot show such a stack, so for it alone each view is a struct with all its methods.

use proc_macro2::{Literal, TokenStream};
use quote::{TokenStreamExt, quote};

use super::names::{self, Names};
use super::readers::Readers;
use crate::model::pool::Distinct;
use crate::plan::Description;
use crate::plan::row::{sign, word};

pub(super) fn tokens(
    Description { model, .. }: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &mut Readers<'_>,
) -> TokenStream {
    let (mut accessors, mut views, mut shown) =
        (Distinct::default(), TokenStream::new(), Vec::new());
    for (id, form) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        let (opcode, mut methods) = (&names.opcodes[id.index()], TokenStream::new());
        views.extend(quote!(pub type #opcode<'i> =));
        for (index, name) in names::operands(&form.operands).into_iter().enumerate() {
            // This runs for every operand of every form, and `quote!` would make a stream each time.
            methods.append(word(&name));
            methods.append(match names::class_of(model, &form.operands[index]) {
                Some(class) => names.classes[class.index()].clone(),
                None => word("i64"),
            });
            let layer = accessors.insert_full((name, readers.of(id, index))).0;
            views.append(word("__W"));
            views.append(sign('<'));
            views.append(Literal::usize_unsuffixed(layer));
            views.append(sign(','));
        }
        let (ends, doc) = (form.operands.iter().map(|_| sign('>')), &docs[id.index()]);
        let id = Literal::u16_unsuffixed(id.0);
        views.extend(quote!(__F<'i, #id> #(#ends)*;));
        shown.push(quote!(#doc #opcode { #methods }));
    }
    let layers = accessors.iter().enumerate().map(|(layer, (name, reader))| {
        let (layer, name) = (Literal::usize_unsuffixed(layer), word(name));
        let (rust_type, value) = readers.body(*reader);
        quote! {
            impl<'i, V: View<'i>> With<#layer, V> {
                #[inline]
                pub fn #name(&self) -> #rust_type { let found = View::found(self); #value }
            }
        }
    });
    let (support, imports) = (layer_types(), Readers::imports());
    let doc = " For each form, a view of a decoded instruction with a method for each operand.";
    quote! {
        #[doc = #doc]
        #[cfg(not(doc))]
        pub use layer::views as fields;

        #[doc = #doc]
        #[cfg(doc)]
        pub mod fields {
            ::isagen_runtime::documented_views! { #(#shown)* }
        }

        /// What the types in `fields` are made of.
        #[doc(hidden)]
        pub mod layer {
            #imports
            #support
            #(#layers)*

            pub mod views {
                use super::{Form as __F, With as __W};
                #views
            }
        }
    }
}

/// The bottom of every stack, and the layer that the accessors are implemented on.
fn layer_types() -> TokenStream {
    quote! {
        /// An instruction that has this form.
        pub struct Form<'i, const FORM: u16>(&'i Found<'i>);

        /// One accessor more than the view that it derefs to.
        pub struct With<const ACCESSOR: u32, V>(V);

        pub trait View<'i>: Sized {
            fn new(found: &'i Found<'i>) -> Option<Self>;
            fn found(&self) -> &'i Found<'i>;
        }

        impl<'i, const FORM: u16> View<'i> for Form<'i, FORM> {
            #[inline(always)]
            fn new(found: &'i Found<'i>) -> Option<Self> { found.with_form(FORM).map(Self) }
            #[inline(always)]
            fn found(&self) -> &'i Found<'i> { self.0 }
        }

        impl<'i, const N: u32, V: View<'i>> View<'i> for With<N, V> {
            #[inline(always)]
            fn new(found: &'i Found<'i>) -> Option<Self> { V::new(found).map(Self) }
            #[inline(always)]
            fn found(&self) -> &'i Found<'i> { self.0.found() }
        }

        impl<const N: u32, V> ::core::ops::Deref for With<N, V> {
            type Target = V;
            #[inline(always)]
            fn deref(&self) -> &V { &self.0 }
        }

        impl<'i, const FORM: u16> Form<'i, FORM> {
            #[inline]
            pub fn of(found: &'i Found<'i>) -> Option<Self> { Self::new(found) }
        }

        impl<'i, const N: u32, V: View<'i>> With<N, V> {
            #[inline]
            pub fn of(found: &'i Found<'i>) -> Option<Self> { Self::new(found) }
        }
    }
}
