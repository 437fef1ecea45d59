//! The two ways into the encoders: the trait `Emit` for typed operands, and a hook for an `Inst`.

use isagen_runtime::generated::MAX_COMPILED_OPERANDS;
use isagen_runtime::tables::form::Role;
use isagen_runtime::tables::rewrite::Source;
use isagen_runtime::{ClassKind, FormId, SpaceId};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use crate::emit::names::{self, Names};
use crate::model::expression::ExprId;
use crate::model::{Form, Meaning, Model, Operand};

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
    let method = |id: FormId, name: &Ident, taken: Vec<usize>| {
        let form = model.form(id);
        let operands = &names.operands[id.index()];
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0u32);
        for index in taken {
            let (operand, name) = (&form.operands[index], &operands[index]);
            let (rust_type, value) = match names::class_of(model, operand) {
                None => (quote!(impl Immediate), quote!(#name.value())),
                class => (names.rust_type(class), quote!(Value::from(#name))),
            };
            parameters.push(quote!(#name: #rust_type));
            values.push(value);
            given |= 1 << index;
        }
        let doc = &docs[id.index()];
        let (number, given) = (
            Literal::u16_unsuffixed(id.0),
            Literal::u32_unsuffixed(given),
        );
        let target = branch_target(model, form).map_or(quote!(None), |it| quote!(Some(#it)));
        let body = match has_encoder[id.index()] {
            true => {
                quote!(Buffer::put_encoded(self, (#number, #given, #target), [#(#values),*], super::encoders::#name))
            }
            false => quote!(Buffer::put_values(self, FormId(#number), #given, &[#(#values),*])),
        };
        quote! {
            #doc
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn #name(&mut self, #(#parameters),*) -> Result<(), Self::Error> { #body }
        }
    };
    let methods = forms.map(|(id, form)| {
        let usual = method(id, &names.functions[id.index()], form.required().collect());
        let whole = names.whole_functions[id.index()].as_ref();
        let whole = whole.map(|name| method(id, name, (0..form.operands.len()).collect()));
        quote!(#usual #whole)
    });
    quote! {
        pub use emit::Emit;

        mod emit {
            use super::{__Target, class};
            use ::isagen_runtime::generated::{Buffer, Immediate};
            use ::isagen_runtime::{FormId, Value};

            /// Gives a code buffer a method for each instruction and alias, which takes the
            /// operands that have no default. One whose name ends in `_with` also takes the
            /// optional ones. A label can stand for any number.
            pub trait Emit: Buffer<__Target> { #(#methods)* }

            impl<B: Buffer<__Target>> Emit for B {}
        }
    }
}

/// Whether the encoder of `form` takes every operand, and so serves an `Inst` too.
fn is_hooked(form: &Form) -> bool {
    form.required().count() == form.operands.len() && form.operands.len() <= MAX_COMPILED_OPERANDS
}

/// The operand of `form` in which the distance to a label can stand for that label. It can if the
/// form is always one instruction, which gets the operand unchanged as its own target.
fn branch_target(model: &Model, form: &Form) -> Option<usize> {
    let is_distance = |it: &Operand| {
        let class = model.class(it.class);
        class.kind == ClassKind::Relative && class.align == 0
    };
    let target = form
        .operands
        .iter()
        .position(is_distance)
        .filter(|_| is_hooked(form))?;
    let reads_it = |id| model.expressions.reads(id).operands >> target & 1 == 1;
    let passes_it_on = |meaning: &Meaning| {
        let [(callee, arguments)] = &meaning.calls[..] else {
            return false;
        };
        let callee = model.form(*callee);
        let mut arguments = arguments.iter().zip(&callee.operands);
        callee.encoding.is_some()
            && !reads_it(meaning.condition)
            && arguments.all(|(it, operand)| match it.source {
                _ if it.modifier.is_some() => false,
                Source::Operand => it.value != target as i64 || is_distance(operand),
                Source::Computed => !reads_it(ExprId(it.value as u32)),
                Source::Constant | Source::Omitted => true,
                Source::Here => false,
            })
    };
    let is_one = form.encoding.is_some() || form.meanings.iter().all(passes_it_on);
    (is_one && !reads_it(form.constraint)).then_some(target)
}

/// `Target::encode_compiled`, and a function through which tests reach every encoder.
pub(super) fn dispatchers(model: &Model, names: &Names, has_encoder: &[bool]) -> [TokenStream; 2] {
    let dispatch = |is_hook: bool| {
        let forms = model.forms().filter(|(id, _)| has_encoder[id.index()]);
        let arms = forms.filter_map(|(id, form)| {
            let name = match &names.whole_functions[id.index()] {
                Some(whole) if is_hook => whole,
                _ if is_hook && !is_hooked(form) => return None,
                _ => &names.functions[id.index()],
            };
            let number = Literal::u16_unsuffixed(id.0);
            Some(quote!(#number => run_encoder(cpu, values, encoders::#name),))
        });
        quote! {
            (&self, cpu: &runtime::Cpu, form: runtime::FormId, values: &[i64]) -> Option<runtime::Word> {
                use runtime::generated::run_encoder;
                match form.0 { #(#arms)* _ => None }
            }
        }
    };
    let (hooked, all) = (dispatch(true), dispatch(false));
    [
        quote!(fn encode_compiled #hooked),
        quote!(impl __Target { #[doc(hidden)] #[inline] pub fn encode_required #all }),
    ]
}
