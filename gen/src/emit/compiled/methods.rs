//! The two ways into the encoders: the trait `Emit` for typed operands, and a hook for an `Inst`.

use isagen_runtime::SpaceId;
use isagen_runtime::tables::form::Role;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::emit::names::{self, Names};
use crate::model::Model;
use crate::plan::row::word;

/// The trait `Emit`. `has_encoder` has an entry for each form.
pub(super) fn emit(
    model: &Model,
    names: &Names,
    docs: &[TokenStream],
    has_encoder: &[bool],
) -> TokenStream {
    // The packer writes sub-words and prefixes.
    let forms = model
        .forms()
        .filter(|(_, it)| it.space == SpaceId::MAIN && it.role != Role::Prefix);
    let methods = forms.map(|(id, form)| {
        let operands = names::operands(&form.operands);
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0u32);
        for index in form.required() {
            let (operand, name) = (&form.operands[index], word(&operands[index]));
            let (rust_type, value) = match names::class_of(model, operand) {
                None => (quote!(impl Immediate), quote!(#name.value())),
                class => (names.rust_type(class), quote!(Value::from(#name))),
            };
            parameters.push(quote!(#name: #rust_type));
            values.push(value);
            given |= 1 << index;
        }
        let (name, doc) = (&names.functions[id.index()], &docs[id.index()]);
        let (number, given) = (Literal::u16_unsuffixed(id.0), Literal::u32_unsuffixed(given));
        let body = match has_encoder[id.index()] {
            true => quote!(Buffer::put_encoded(self, #number, #given, [#(#values),*], super::encoders::#name)),
            false => quote!(Buffer::put_values(self, FormId(#number), #given, &[#(#values),*])),
        };
        quote! {
            #doc
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn #name(&mut self, #(#parameters),*) -> Result<(), Self::Error> { #body }
        }
    });
    quote! {
        pub use emit::Emit;

        mod emit {
            use super::{__Target, class};
            use ::isagen_runtime::{Buffer, FormId, Immediate, Value};

            /// Gives a code buffer a method for each instruction and alias, which takes the
            /// operands that have no default. A label can stand for any number.
            pub trait Emit: Buffer<__Target> { #(#methods)* }

            impl<B: Buffer<__Target>> Emit for B {}
        }
    }
}

/// `Target::encode_compiled`, for the forms whose encoders take every operand.
pub(super) fn hook(model: &Model, names: &Names, has_encoder: &[bool]) -> TokenStream {
    let forms = model.forms().filter(|(id, _)| has_encoder[id.index()]);
    let forms = forms.filter(|(_, form)| form.required().count() == form.operands.len());
    let arms = forms.map(|(id, _)| {
        let (number, name) = (Literal::u16_unsuffixed(id.0), &names.functions[id.index()]);
        quote!(#number => runtime::generated::run_encoder(cpu, inst, encoders::#name),)
    });
    quote! {
        fn encode_compiled(&self, cpu: &runtime::Cpu, inst: &runtime::Inst) -> Option<runtime::Word> {
            match inst.form.0 { #(#arms)* _ => None }
        }
    }
}
