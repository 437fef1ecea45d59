//! A type for each class of registers or names, and a constant for each register.

use isagen_runtime::ClassKind;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::names::{self, Names, doc};
use crate::model::{Class, Entry, Model};

pub(super) fn tokens(model: &Model, names: &Names) -> TokenStream {
    let classes = (model.classes.values().zip(&names.classes))
        .filter(|(class, _)| class.is_named() && class.base.is_none())
        .map(|(class, name)| class_type(model, names, class, name));
    let registers = model.registers.iter().zip(&names.registers).enumerate();
    let registers = registers.map(|(id, (register, name))| {
        let class = &names.classes[register.class.index()];
        let id = Literal::usize_unsuffixed(id);
        quote!(pub const #name: class::#class = class::#class(#id);)
    });
    quote! {
        /// A type for each class of registers or names, with a constant for each entry.
        pub mod class { #(#classes)* }

        /// The registers, each in the largest class that holds it.
        pub mod reg {
            use super::class;
            #(#registers)*
        }
    }
}

fn class_type(model: &Model, names: &Names, class: &Class, name: &Ident) -> TokenStream {
    let is_registers = class.kind == ClassKind::Registers;
    let doc = doc(match &*class.doc {
        "" => &class.called,
        own => own,
    });
    let mut entries: Vec<_> = class.entries.iter().collect();
    entries.sort_by_key(|entry| entry.value);
    entries.dedup_by_key(|entry| entry.value);
    let constants = entries.iter().map(|entry| match is_registers {
        true => names.registers[usize::from(entry.value)].to_string(),
        false => names::entry(model, &entry.text),
    });
    let constants = names::distinct(constants, &[]);
    let values = entries.iter().map(|it| Literal::u16_unsuffixed(it.value));
    let codes = code_methods(&entries);
    let into_register = is_registers.then(|| {
        quote! {
            impl ::core::convert::From<#name> for ::isagen_runtime::Register {
                #[inline]
                fn from(entry: #name) -> Self { Self(entry.0) }
            }
        }
    });
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct #name(pub(super) u16);

        impl #name {
            #(pub const #constants: Self = Self(#values);)*
            #codes
        }

        impl ::core::convert::From<#name> for ::isagen_runtime::Value {
            #[inline]
            fn from(entry: #name) -> Self { Self::Number(entry.0 as i64) }
        }

        #into_register
    }
}

/// `code` and `from_code`, with an arm for each run of `entries` whose values and codes both count up.
fn code_methods(entries: &[&Entry]) -> TokenStream {
    let runs = entries.chunk_by(|a, b| b.value - a.value == 1 && b.code == a.code.wrapping_add(1));
    let (mut runs, mut to_code, mut from_code) = (runs.peekable(), Vec::new(), Vec::new());
    while let Some(run) = runs.next() {
        let (first, last) = (run[0], run[run.len() - 1]);
        let [value, last_value, code, last_code] =
            [first.value, last.value, first.code, last.code].map(Literal::u16_unsuffixed);
        let pattern = runs.peek().map_or(quote!(_), |_| quote!(..=#last_value));
        to_code.push(quote!(#pattern => self.0 - #value + #code,));
        from_code.push(quote!(#code..=#last_code => Some(Self(code as u16 - #code + #value)),));
    }
    quote! {
        /// The bits that stand for this entry in this class.
        #[inline]
        pub const fn code(self) -> usize {
            (match self.0 { #(#to_code)* }) as usize
        }

        /// The entry that `code` stands for.
        #[inline]
        pub const fn from_code(code: usize) -> ::core::option::Option<Self> {
            match code { #(#from_code)* _ => None }
        }
    }
}
