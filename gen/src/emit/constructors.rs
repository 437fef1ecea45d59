//! A typed constructor for each form.
//!
//! Forms with the same operands share a body, since rustc's time goes by the number of expressions.

use isagen_runtime::ClassId;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use rustc_hash::FxHashMap;

use super::names::{self, Names};
use crate::model::expression::ExprId;
use crate::model::{Form, Model};

/// What two forms must have in common to share a body.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    /// The index, the name and the [type](names::class_of) of each operand that has no default.
    parameters: Vec<(usize, String, Option<ClassId>)>,
    /// Whether some values of those types do not fit.
    can_fail: bool,
}

/// A shared body, and the tokens that each constructor that calls it repeats.
struct Body {
    name: Ident,
    /// The parameters and the result type.
    head: TokenStream,
    arguments: TokenStream,
}

pub(super) fn tokens(model: &Model, names: &Names, docs: &[TokenStream]) -> TokenStream {
    let (mut bodies, mut definitions) = (FxHashMap::default(), TokenStream::new());
    let constructors = model
        .forms()
        .zip(&names.functions)
        .map(|((id, form), function)| {
            let count = bodies.len();
            let body = bodies.entry(Signature::of(model, form));
            let body = body.or_insert_with_key(|it| it.define(names, count, &mut definitions));
            let (name, head, arguments) = (&body.name, &body.head, &body.arguments);
            let (doc, id) = (&docs[id.index()], Literal::u16_unsuffixed(id.0));
            quote!(#doc #[inline] pub fn #function #head { #name(#id #arguments) })
        });
    let constructors = TokenStream::from_iter(constructors);
    quote! {
        /// A constructor for each form. It takes the operands that have no default, and gives a
        /// `Result` if some values of their types do not fit.
        pub mod build {
            use super::{class, tables::form_tables::KNOWN};
            use ::isagen_runtime::{FormId, Inst};
            type Checked = Result<Inst, ::isagen_runtime::EncodeError<'static>>;
            #constructors
            #definitions
        }
    }
}

impl Signature {
    fn of(model: &Model, form: &Form) -> Self {
        let (mut names, mut parameters) = (names::operands(&form.operands), Vec::new());
        let mut can_fail = form.constraint != ExprId::TRUE;
        for index in form.required() {
            let operand = &form.operands[index];
            let class = names::class_of(model, operand);
            can_fail |= class.is_none() || operand.span != ExprId::TRUE;
            parameters.push((index, std::mem::take(&mut names[index]), class));
        }
        Self {
            parameters,
            can_fail,
        }
    }

    /// Appends the body with this `number` to `definitions`.
    fn define(&self, names: &Names, number: usize, definitions: &mut TokenStream) -> Body {
        let (mut parameters, mut values, mut given) = (Vec::new(), Vec::new(), 0);
        let mut arguments = TokenStream::new();
        for (index, name, class) in &self.parameters {
            let (name, rust_type) = (format_ident!("{name}"), names.rust_type(*class));
            parameters.push(quote!(#name: #rust_type));
            values.push(class.map_or(quote!(#name), |_| quote!(#name.0 as i64)));
            arguments.extend(quote!(, #name));
            given |= 1u32 << index;
        }
        let (result, method) = match self.can_fail {
            true => (quote!(Checked), quote!(checked_instance)),
            false => (quote!(Inst), quote!(instance)),
        };
        let name = format_ident!("__{number}");
        definitions.extend(quote! {
            #[inline]
            fn #name(__form: u16, #(#parameters),*) -> #result {
                KNOWN.#method(FormId(__form), #given, &[#(#values),*])
            }
        });
        Body {
            name,
            head: quote!((#(#parameters),*) -> #result),
            arguments,
        }
    }
}
