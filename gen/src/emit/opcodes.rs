//! The enums of opcodes and of match classes.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::names::Names;
use crate::model::pool::Distinct;
use crate::model::{Model, match_classes};
use crate::plan::row::word;
use crate::plan::view::{Audience, Column};

pub(super) fn tokens(model: &Model, names: &Names, docs: &[TokenStream]) -> TokenStream {
    let (mut classes, mut runs, mut starts) = (Distinct::default(), Vec::new(), vec![[0; 4]]);
    for form in &model.forms {
        let ids = match_classes::of(model, form).into_iter();
        runs.extend(ids.map(|name| (classes.insert_full(name).0 as u32).to_le_bytes()));
        starts.push((runs.len() as u32).to_le_bytes());
    }
    let [runs, starts] = [runs, starts].map(|it| it.tokens(Audience::Compiler));
    let classes = Vec::from_iter(classes.iter().map(|it| word(it)));
    let opcodes = &names.opcodes;
    let opcode_impls = enum_impls(&format_ident!("Opcode"), opcodes);
    let class_impls = enum_impls(&format_ident!("MatchClass"), &classes);
    quote! {
        /// A form of an instruction or an alias.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode { #(#docs #opcodes,)* }

        /// A word, a sign or a class that the matcher reads.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum MatchClass { #(#classes,)* }

        impl Opcode {
            /// The form's id in the tables.
            #[inline]
            pub const fn form(self) -> runtime::FormId {
                runtime::FormId(self as u16)
            }

            /// The form's name in the description.
            pub fn name(self) -> &'static str {
                tables::info_tables::VIEW.form_name(self.form())
            }

            /// The index of the operand with this name, for `Inst::set`.
            pub fn operand(self, name: &str) -> Option<usize> {
                let (info, forms) = (&tables::info_tables::VIEW, &tables::form_tables::VIEW);
                info.operand_names(forms, self.form()).position(|it| it == name)
            }

            /// The form's match classes, in the order of its template.
            pub fn match_classes(self) -> MatchClasses {
                static STARTS: &[runtime::Le32] = #starts;
                static RUNS: &[runtime::Le32] = #runs;
                let start = |form: usize| u32::from_le_bytes(STARTS[form]) as usize;
                MatchClasses(&RUNS[start(self as usize)..start(self as usize + 1)])
            }
        }

        /// Shows the form's name in the description.
        impl ::core::fmt::Display for Opcode {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl ::core::convert::TryFrom<runtime::FormId> for Opcode {
            type Error = Unexpected;

            fn try_from(form: runtime::FormId) -> Result<Self, Unexpected> {
                Self::ALL.get(form.index()).copied().ok_or(Unexpected("the number of a form"))
            }
        }

        /// Takes a form's name in the description.
        impl ::core::convert::TryFrom<&str> for Opcode {
            type Error = Unexpected;

            fn try_from(name: &str) -> Result<Self, Unexpected> {
                let form = tables::info_tables::VIEW.form(name);
                form.ok_or(Unexpected("the name of a form"))?.try_into()
            }
        }

        /// The match classes of one form.
        #[derive(Clone, Copy)]
        pub struct MatchClasses(&'static [runtime::Le32]);

        impl MatchClasses {
            /// The classes, in the order of the form's template.
            pub fn iter(&self) -> impl ExactSizeIterator<Item = MatchClass> + use<> {
                self.0.iter().map(|&id| MatchClass::ALL[u32::from_le_bytes(id) as usize])
            }

            /// Whether the form has `class`.
            pub fn contains(&self, class: &MatchClass) -> bool {
                self.iter().any(|it| it == *class)
            }
        }

        impl ::core::fmt::Debug for MatchClasses {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_list().entries(self.iter()).finish()
            }
        }

        #opcode_impls
        #class_impls
    }
}

/// `ALL` and `Debug` for a fieldless enum. `Debug` reads a string, since a derived one is a large
/// `match`.
fn enum_impls(name: &Ident, variants: &[Ident]) -> TokenStream {
    let text = Vec::from_iter(variants.iter().map(Ident::to_string)).join(" ");
    quote! {
        impl #name {
            /// Every variant, in order.
            pub const ALL: &'static [Self] = &[#(#name::#variants,)*];
        }

        impl ::core::fmt::Debug for #name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let names = #text;
                f.write_str(names.split(' ').nth(*self as usize).unwrap_or(""))
            }
        }
    }
}
