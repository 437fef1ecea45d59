//! Typed accessors for each form's operands, which compile to shifts and masks.
//!
//! rustc's time goes by the number of methods, and forms have most of theirs in common. So each
//! distinct accessor is written once, on a layer of its own, and a form's view is a stack of layers.

use isagen_runtime::tables::form::{Coding, Field, FormTables, Segment};
use isagen_runtime::{ClassId, Target};
use proc_macro2::{Literal, TokenStream};
use quote::{TokenStreamExt, format_ident, quote};
use rustc_hash::FxHashMap;

use super::names::{self, Names};
use crate::model::pool::Distinct;
use crate::plan::Description;
use crate::plan::row::{sign, word};

/// All that decides the text of an accessor.
#[derive(PartialEq, Eq, Hash)]
struct Accessor {
    name: String,
    /// The [type](names::class_of) that the accessor returns.
    class: Option<ClassId>,
    value: Value,
}

/// How an accessor gets its operand's value.
#[derive(PartialEq, Eq, Hash)]
enum Value {
    /// The accessor gathers these segments, extends this sign bit, and adds this bias.
    Bits(Vec<Segment>, u64, i64),
    /// The accessor asks the tables for the operand with this index.
    Operand(usize),
}

pub(super) fn tokens(description: &Description, names: &Names) -> TokenStream {
    let (model, forms) = (&description.model, description.form_tables());
    let (mut accessors, mut known) = (Distinct::default(), FxHashMap::default());
    let mut views = TokenStream::new();
    for (id, form) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        let opcode = &names.opcodes[id.index()];
        views.extend(quote!(pub type #opcode<'i> =));
        for (index, name) in names::operands(&form.operands).into_iter().enumerate() {
            let key = (forms.field_ids(id)[index], index, form.extended, name);
            let layer = known.entry(key).or_insert_with_key(|(.., name)| {
                let is_extendable = forms.form(id).extendable() == Some(index);
                let bits = Value::bits(forms, forms.field(id, index)).filter(|_| !is_extendable);
                let accessor = Accessor {
                    name: name.clone(),
                    class: names::class_of(model, &form.operands[index]),
                    value: bits.unwrap_or(Value::Operand(index)),
                };
                Literal::usize_unsuffixed(accessors.insert_full(accessor).0)
            });
            // This runs for every operand of every form, and `quote!` would make a stream each time.
            views.append(word("__W"));
            views.append(sign('<'));
            views.append(layer.clone());
            views.append(sign(','));
        }
        let ends = form.operands.iter().map(|_| sign('>'));
        let id = Literal::u16_unsuffixed(id.0);
        views.extend(quote!(__F<'i, #id> #(#ends)*;));
    }
    let layers = accessors.iter().enumerate().map(|(layer, accessor)| {
        let (layer, method) = (Literal::usize_unsuffixed(layer), accessor.method(names));
        quote!(impl<'i, V: View<'i>> With<#layer, V> { #method })
    });
    let support = layer_types();
    quote! {
        /// For each form, a view of a decoded instruction with a method for each operand. `of` gives
        /// the view if the instruction has that form.
        pub mod fields {
            use super::layer::{Form as __F, With as __W};
            #views
        }

        /// What the types in `fields` are made of.
        pub mod layer {
            #support
            #(#layers)*
        }
    }
}

impl Accessor {
    fn method(&self, names: &Names) -> TokenStream {
        let (name, rust_type) = (format_ident!("{}", self.name), names.rust_type(self.class));
        let mut value = self.value.tokens();
        if self.class.is_some() {
            value = quote!(#rust_type((#value) as u16));
        }
        quote!(#[inline] pub fn #name(&self) -> #rust_type { #value })
    }
}

impl Value {
    /// The value of `field`, if its bits alone give that.
    fn bits(forms: &FormTables<'_>, field: &Field) -> Option<Self> {
        let [first, second] = &field.segments;
        let others = std::iter::once(second).chain(field.further().of(forms.segments));
        let segments = [first].into_iter().chain(others.filter(|it| it.mask != 0));
        matches!(field.coding, Coding::Linear | Coding::Sparse)
            .then(|| Self::Bits(segments.copied().collect(), field.sign, field.bias))
    }

    fn tokens(&self) -> TokenStream {
        let (segments, sign, bias) = match self {
            Self::Bits(segments, sign, bias) => (segments, *sign, *bias),
            Self::Operand(index) => return quote!(View::found(self).operand(#index)),
        };
        let segments = segments.iter().map(
            |&Segment { mask, rotate, high }| quote!(View::found(self).take(#high, #rotate, #mask)),
        );
        let mut value = quote!(#(#segments)|*);
        if sign != 0 {
            let spare = sign.leading_zeros();
            value = quote!((#value) << #spare >> #spare);
        }
        if bias != 0 {
            value = quote!((#value).wrapping_add(#bias));
        }
        value
    }
}

/// The bottom of every stack, and the layer that the accessors are implemented on.
fn layer_types() -> TokenStream {
    quote! {
        use super::{class, runtime};
        type Found<'i> = runtime::Instruction<'i, super::__Target, runtime::Decoded>;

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
