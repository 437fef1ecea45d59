//! Cuts a `match` with an arm for each form into functions that rustc compiles quickly.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The forms whose arms are in one function.
pub(super) const FORMS_A_PART: usize = 32;
/// The most such functions that are inlined into one.
const MAX_CHAINED: usize = 40;

/// Whether a `match` on so many `forms` stays one, into which a caller's own can be joined.
pub(super) fn is_joined(forms: usize) -> bool {
    forms <= FORMS_A_PART * MAX_CHAINED
}

/// A function that is one `match` with an arm for each form. It is generic over `LONG`, so only a
/// crate that calls it compiles it.
pub(super) struct Match {
    name: &'static str,
    parameter: TokenStream,
    argument: TokenStream,
    result: TokenStream,
    /// The statements before the `match`.
    prelude: TokenStream,
    scrutinee: TokenStream,
    /// The id of the argument's form.
    form: TokenStream,
    /// The arm for a form that has none.
    otherwise: TokenStream,
}

impl Match {
    /// `read`, from a decoded instruction to an `Instr`.
    pub fn read() -> Self {
        Self {
            name: "read",
            parameter: quote!(found: &Found<'_>),
            argument: quote!(found),
            result: quote!(Instr),
            prelude: quote!(let (cpu, bits) = (found.isa().cpu(), found.bits);),
            scrutinee: quote!(found.form.0),
            form: quote!(found.form.0),
            otherwise: quote!(::core::panic!("this form has no bits")),
        }
    }

    /// `values`, from an `Instr` to an `Inst`.
    pub fn values() -> Self {
        Self {
            name: "values",
            parameter: quote!(instr: &Instr),
            argument: quote!(instr),
            result: quote!(runtime::Inst),
            prelude: TokenStream::new(),
            scrutinee: quote!(*instr),
            form: quote!(instr.opcode()),
            otherwise: quote!(::core::unreachable!()),
        }
    }

    /// The function, with a function of its own for each of `parts`, since the borrow checker is slow
    /// on a long one. A few parts are a chain, which the optimiser joins again. It takes minutes over
    /// thousands of arms, so more parts stay apart, in a table.
    pub fn in_parts(&self, parts: &[TokenStream]) -> TokenStream {
        let Self {
            parameter,
            argument,
            result,
            prelude,
            scrutinee,
            form,
            ..
        } = self;
        let is_chain = parts.len() <= MAX_CHAINED;
        let names = Vec::from_iter((0..parts.len()).map(|it| format_ident!("{}{it}", self.name)));
        let signature = quote!(<const LONG: bool>(#parameter) -> #result);
        let functions = names
            .iter()
            .zip(parts)
            .enumerate()
            .map(|(index, (name, arms))| {
                let rest = match names.get(index + 1).filter(|_| is_chain) {
                    Some(next) => quote!(#next::<LONG>(#argument)),
                    None => self.otherwise.clone(),
                };
                quote! {
                    #[inline(always)]
                    fn #name #signature { #prelude match #scrutinee { #arms _ => #rest } }
                }
            });
        let (name, first, count) = (format_ident!("{}", self.name), &names[0], names.len());
        let part = match is_chain {
            true => quote!(#first::<LONG>),
            false => quote! {
                let parts: &[fn(#parameter) -> #result; #count] = &[#(#names::<LONG>),*];
                parts[#form as usize / #FORMS_A_PART]
            },
        };
        quote!(#[inline] fn #name #signature { #part(#argument) } #(#functions)*)
    }
}
