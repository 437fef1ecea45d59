//! A type for each class of registers or names, and a constant for each register.

use isagen_runtime::{ClassId, ClassKind};
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::names::{self, Names, doc};
use crate::model::{Entry, Model};

pub(super) fn tokens(model: &Model, names: &Names) -> TokenStream {
    let classes = typed(model).map(|id| class_type(model, names, id));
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

        /// A text, a number or a register that does not convert to an opcode or to a class's type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Unexpected(&'static str);

        impl ::core::fmt::Display for Unexpected {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::write!(f, "expected {}", self.0)
            }
        }

        impl ::core::error::Error for Unexpected {}

        fn __show(class: u16, value: u16, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
            f.pad(runtime::generated::entry_text(&__Target {}, class, value))
        }

        fn __named(class: u16, text: &str, called: &'static str) -> Result<u16, Unexpected> {
            runtime::generated::entry_named(&__Target {}, class, text).ok_or(Unexpected(called))
        }

        fn __member(class: u16, it: runtime::Register, called: &'static str) -> Result<u16, Unexpected> {
            let is_member = runtime::generated::has_entry(&__Target {}, class, it.0);
            is_member.then_some(it.0).ok_or(Unexpected(called))
        }
    }
}

/// The classes that have a type of their own.
pub(super) fn typed(model: &Model) -> impl Iterator<Item = ClassId> {
    let classes = model.classes.values().zip(0..=u16::MAX);
    classes.filter_map(|(it, id)| (it.is_named() && it.base.is_none()).then_some(ClassId(id)))
}

fn class_type(model: &Model, names: &Names, id: ClassId) -> TokenStream {
    let (class, name) = (model.class(id), &names.classes[id.index()]);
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
    let (id, called) = (Literal::u16_unsuffixed(id.0), &class.called);
    let (register, number) = (is_registers.then(|| quote!(, Register)), number(&entries));
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct #name(pub(super) u16);

        impl #name {
            #(pub const #constants: Self = Self(#values);)*
            #codes
        }

        impl ::core::convert::From<#name> for ::isagen_runtime::Value {
            #[inline]
            fn from(entry: #name) -> Self { Self::Number(#number) }
        }

        ::isagen_runtime::class_traits!(#name, #id, #called #register);
    }
}

/// The value of `entry`. Where a mask can say that it is one of `entries`, the optimiser is told
/// so, and drops a compiled encoder's own check.
fn number(entries: &[&Entry]) -> TokenStream {
    match entries {
        [first, .., last]
            if entries.len().is_power_of_two()
                && usize::from(last.value - first.value) == entries.len() - 1 =>
        {
            let [first, mask] =
                [first.value, last.value - first.value].map(Literal::u16_unsuffixed);
            quote!((entry.0 as i64 - #first & #mask) + #first)
        }
        _ => quote!(entry.0 as i64),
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
