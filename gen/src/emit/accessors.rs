//! Typed accessors for each form's operands, which compile to shifts and masks.
//!
//! rustc's time goes by the number of methods, and forms have most of theirs in common. So each
//! distinct accessor is written once, on a layer of its own, and a form's view is a stack of layers.
//! rustdoc cannot show such a stack, so for it alone each view is a struct with all its methods.

use proc_macro2::{Literal, TokenStream};
use quote::{TokenStreamExt, quote};
use rustc_hash::FxHashMap;

use super::names::{self, Names};
use super::readers::Readers;
use crate::plan::Description;
use crate::plan::row::{sign, word};

pub(super) fn tokens(
    Description { model, .. }: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &Readers<'_>,
) -> TokenStream {
    let forms = Vec::from_iter(model.forms().filter(|(_, form)| form.encoding.is_some()));
    let (mut known, mut accessors) = (FxHashMap::default(), Vec::new());
    let stacks = Vec::from_iter(forms.iter().map(|&(id, _)| {
        Vec::from_iter(
            names.operands[id.index()]
                .iter()
                .enumerate()
                .map(|(index, name)| {
                    let reader = readers.of(id, index);
                    *known.entry((reader, name.to_string())).or_insert_with(|| {
                        accessors.push((name, reader));
                        accessors.len() - 1
                    })
                }),
        )
    }));
    // The operands that every form starts with, such as a guard, are the bottom of every stack.
    let first = stacks.first().map_or(&[][..], Vec::as_slice);
    let shared = stacks
        .iter()
        .map(|it| it.iter().zip(first).take_while(|(a, b)| a == b).count());
    let shared = shared.min().unwrap_or(0);
    let bottom = stack(&first[..shared], quote!(super::Form<'i, FORM>));
    let (mut views, mut shown) = (TokenStream::new(), TokenStream::new());
    for (&(id, form), layers) in forms.iter().zip(&stacks) {
        let mut methods = TokenStream::new();
        for (operand, name) in form.operands.iter().zip(&names.operands[id.index()]) {
            methods.append(name.clone());
            methods.append(match names::class_of(model, operand) {
                Some(class) => names.classes[class.index()].clone(),
                None => word("i64"),
            });
        }
        let (opcode, doc) = (&names.opcodes[id.index()], &docs[id.index()]);
        let id = Literal::u16_unsuffixed(id.0);
        let view = stack(&layers[shared..], quote!(__Bottom<'i, #id>));
        views.extend(quote!(pub type #opcode<'i> = #view;));
        shown.extend(quote!(#doc #opcode { #methods }));
    }
    let layers = accessors.iter().enumerate().map(|(layer, (name, reader))| {
        let layer = Literal::usize_unsuffixed(layer);
        let (rust_type, value) = readers.body(*reader);
        quote! {
            impl<'i, V: View<'i>> With<#layer, V> {
                #[inline]
                pub fn #name(&self) -> #rust_type { let found = View::found(self); let bits = found.bits; #value }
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
            ::isagen_runtime::documented_views! { #shown }
        }

        /// What the types in `fields` are made of.
        #[doc(hidden)]
        pub mod layer {
            #imports
            #support
            #(#layers)*

            pub mod views {
                use super::With as __W;
                type __Bottom<'i, const FORM: u16> = #bottom;
                #views
            }
        }
    }
}

/// The type that has these `layers` over `bottom`.
fn stack(layers: &[usize], bottom: TokenStream) -> TokenStream {
    // This runs for every operand of every form, and `quote!` would make a stream each time.
    let mut stack = TokenStream::new();
    for &layer in layers {
        stack.append(word("__W"));
        stack.append(sign('<'));
        stack.append(Literal::usize_unsuffixed(layer));
        stack.append(sign(','));
    }
    stack.extend(bottom);
    stack.append_all(layers.iter().map(|_| sign('>')));
    stack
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
