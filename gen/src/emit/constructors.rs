//! A typed constructor for each form.
//!
//! Forms with the same operands share a body, since rustc's time goes by the number of expressions.

use isagen_runtime::{ClassId, FormId};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use super::names::{self, Names};
use crate::model::expression::ExprId;
use crate::model::{Form, Model};

/// What two forms must have in common to share a body.
#[derive(PartialEq, Eq, Hash)]
struct Signature<'a> {
    /// The index, the name and the [type](names::class_of) of each operand that has no default.
    parameters: Vec<(usize, &'a str, Option<ClassId>)>,
    /// The number of operands, with those that have a default.
    count: u8,
    /// Whether some values of those types do not fit.
    can_fail: bool,
}

/// A shared body, and the tokens that each constructor that calls it repeats.
struct Body {
    name: Ident,
    /// The parameters and the result type.
    head: TokenStream,
    arguments: TokenStream,
    /// For a body that can fail, the operands as an array of numbers.
    checked: Option<TokenStream>,
}

/// `has_encoder` tells, as far as it goes, which forms have a compiled encoder.
pub(super) fn tokens(
    model: &Model,
    names: &Names,
    docs: &[TokenStream],
    has_encoder: &[bool],
) -> TokenStream {
    let (mut bodies, mut definitions) = (FxHashMap::default(), TokenStream::new());
    let constructors = model
        .forms()
        .zip(&names.functions)
        .map(|((id, form), function)| {
            let count = bodies.len();
            let body = bodies.entry(Signature::of(model, form));
            let body =
                body.or_insert_with_key(|it| it.define(names, (id, count), &mut definitions));
            let (name, head, arguments) = (&body.name, &body.head, &body.arguments);
            // A compiled encoder's tests fold to a few comparisons, which spare the tables' check.
            let fit = body
                .checked
                .as_ref()
                .map(|values| match has_encoder.get(id.index()) {
                    Some(true) => {
                        quote!(, super::encoders::#function(Cpu::RICHEST, #values).is_some())
                    }
                    _ => quote!(, false),
                });
            let (doc, id) = (&docs[id.index()], Literal::u16_unsuffixed(id.0));
            quote!(#doc #[inline] pub fn #function #head { #name(#id #arguments #fit) })
        });
    let constructors = TokenStream::from_iter(constructors);
    quote! {
        /// A constructor for each form. It takes the operands that have no default, and gives a
        /// `Result` if some values of their types do not fit.
        pub mod build {
            use super::{class, tables::form_tables::KNOWN};
            use ::isagen_runtime::{Cpu, FormId, Inst};
            type Checked = Result<Inst, ::isagen_runtime::EncodeError<'static>>;
            #constructors
            #definitions
        }
    }
}

impl<'a> Signature<'a> {
    fn of(model: &Model, form: &'a Form) -> Self {
        let mut parameters = Vec::new();
        let mut can_fail = form.constraint != ExprId::TRUE;
        for index in form.required() {
            let operand = &form.operands[index];
            let class = names::class_of(model, operand);
            can_fail |= class.is_none() || operand.span != ExprId::TRUE;
            parameters.push((index, operand.name.as_str(), class));
        }
        Self {
            parameters,
            count: form.operands.len() as u8,
            can_fail,
        }
    }

    /// Appends the body with this `number`, which `form` is the first to need, to `definitions`.
    fn define(
        &self,
        names: &Names,
        (form, number): (FormId, usize),
        definitions: &mut TokenStream,
    ) -> Body {
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0);
        let mut arguments = TokenStream::new();
        for (index, _, class) in &self.parameters {
            let (name, rust_type) = (
                &names.operands[form.index()][*index],
                names.rust_type(*class),
            );
            parameters.push(quote!(#name: #rust_type));
            values.push(class.map_or(quote!(#name), |_| quote!(#name.0 as i64)));
            arguments.extend(quote!(, #name));
            given |= 1u32 << index;
        }
        let (count, values) = (self.count, quote!([#(#values),*]));
        let (name, shape) = (
            format_ident!("__{number}"),
            quote!((FormId(__form), #count, #given)),
        );
        let (result, fit, call) = match self.can_fail {
            true => (
                quote!(Checked),
                quote!(__fit: bool),
                quote!(checked_instance(#shape, #values, __fit)),
            ),
            false => (quote!(Inst), quote!(), quote!(instance(#shape, &#values))),
        };
        definitions.extend(quote! {
            #[inline(always)]
            fn #name(__form: u16, #(#parameters,)* #fit) -> #result { KNOWN.#call }
        });
        Body {
            name,
            head: quote!((#(#parameters),*) -> #result),
            arguments,
            checked: self.can_fail.then_some(values),
        }
    }
}
