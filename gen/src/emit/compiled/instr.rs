//! The enum `Instr`: a variant for each form that has bits, with a typed field for each operand.

use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::rewrite::{Call, Source};
use isagen_runtime::{FormId, Target};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{TokenStreamExt, format_ident, quote};

use crate::emit::expression::Term;
use crate::emit::names::{self, Names};
use crate::emit::readers::{Readers, satisfies};
use crate::plan::Description;
use crate::plan::row::{sign, word};

pub(super) fn tokens(
    description: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &mut Readers<'_>,
) -> TokenStream {
    let model = &description.model;
    let [mut variants, mut reads, mut values, mut opcodes] = <[TokenStream; 4]>::default();
    let mut calls = Vec::new();
    for (id, form) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        let (opcode, doc) = (&names.opcodes[id.index()], &docs[id.index()]);
        let [mut declared, mut read, mut bound, mut numbers] = <[TokenStream; 4]>::default();
        for (index, name) in names::operands(&form.operands).iter().enumerate() {
            let (name, reader) = (word(name), readers.of(id, index));
            while calls.len() <= reader {
                let function = reader_name(calls.len());
                calls.push(quote!(: #function(found),));
            }
            let class = names::class_of(model, &form.operands[index]);
            let rust_type = names.rust_type(class);
            declared.extend(quote!(#name: #rust_type,));
            read.append(name.clone());
            read.extend([calls[reader].clone()]);
            bound.append(name.clone());
            bound.append(sign(','));
            numbers.extend(class.map_or_else(|| quote!(#name,), |_| quote!(#name.0 as i64,)));
        }
        let (long, number) = (
            longer(description, names, readers, id),
            Literal::u16_unsuffixed(id.0),
        );
        variants.extend(quote!(#doc #opcode { #declared },));
        reads.extend(quote!(#number => { #long Instr::#opcode { #read } }));
        values.extend(quote!(Instr::#opcode { #bound } => __inst(#number, &[#numbers]),));
        opcodes.extend(quote!(Self::#opcode { .. } => Opcode::#opcode,));
    }
    let functions = (0..readers.count()).map(|reader| {
        let (name, (rust_type, value)) = (reader_name(reader), readers.body(reader));
        quote!(#[inline(always)] fn #name(found: &Found<'_>) -> #rust_type { #value })
    });
    let (imports, traits) = (Readers::imports(), traits());
    quote! {
        pub use instr::Instr;

        mod instr {
            #imports
            use super::Opcode;

            /// An instruction that has bits of its own, with its operands. A branch target is a
            /// distance unless its class holds addresses, and a prefix is part of the operand that
            /// it widens.
            #[derive(Copy)]
            pub enum Instr { #variants }

            impl Instr {
                /// The instruction that was decoded.
                #[inline]
                pub fn of(found: &Found<'_>) -> Self { read::<false>(found) }

                /// Like [`Self::of`], but a compressed instruction or a sub-word gives its long form.
                #[inline]
                pub fn long(found: &Found<'_>) -> Self { read::<true>(found) }

                /// The instruction's form.
                #[inline]
                pub fn opcode(&self) -> Opcode { match *self { #opcodes } }
            }

            #[inline]
            fn read<const LONG: bool>(found: &Found<'_>) -> Instr {
                let cpu = found.isa().cpu();
                match found.form.0 { #reads _ => ::core::panic!("this form has no bits") }
            }

            impl ::core::convert::From<Instr> for runtime::Inst {
                #[inline]
                fn from(instr: Instr) -> Self { match instr { #values } }
            }

            #traits
            #(#functions)*
        }
    }
}

fn reader_name(reader: usize) -> Ident {
    format_ident!("operand{reader}")
}

/// Statements that, under `LONG`, return the long form of `short` if one of its `means` applies.
fn longer(
    description: &Description,
    names: &Names,
    readers: &mut Readers<'_>,
    short: FormId,
) -> Option<TokenStream> {
    let (model, forms) = (&description.model, description.form_tables());
    let tables = description.rewrite_tables();
    let meanings = tables.of(short).forwards.of(tables.meanings).iter();
    let meanings = Vec::from_iter(meanings.filter_map(|it| Some((it, tables.longer(forms, it)?))));
    meanings.first()?;
    let operands = model.form(short).operands.iter().enumerate();
    let operands = Vec::from_iter(operands.map(|(index, operand)| {
        let function = reader_name(readers.of(short, index));
        Term::Rust(match names::class_of(model, operand) {
            Some(_) => quote!((#function(found).0 as i64)),
            None => quote!(#function(found)),
        })
    }));
    let fail = quote!(break 'meaning);
    let write = |program| readers.expressions.write(program, &operands, &fail);
    let instruction = |call: &Call| {
        let (long, opcode) = (model.form(call.form), &names.opcodes[call.form.index()]);
        let arguments = call
            .arguments
            .of(tables.arguments)
            .iter()
            .zip(&long.operands);
        let values = arguments.map(|(argument, operand)| {
            let value = match argument.source {
                _ if argument.modifier.is_some() => return None,
                Source::Constant | Source::Omitted => Term::Constant(argument.value),
                Source::Operand => operands[argument.value as usize].clone(),
                Source::Computed => write(Program(argument.value as u32)),
                Source::Here => return None,
            };
            let class = names::class_of(model, operand).map(|it| names.rust_type(Some(it)));
            Some(class.map_or_else(|| quote!(#value), |class| quote!(#class((#value) as u16))))
        });
        let values = values.collect::<Option<Vec<_>>>()?;
        let fields = names::operands(&long.operands)
            .into_iter()
            .map(|it| word(&it));
        Some(quote!(Instr::#opcode { #(#fields: #values),* }))
    };
    let tries = meanings.into_iter().filter_map(|(meaning, call)| {
        let needs = satisfies(forms.form(call.form).needs).into_iter();
        let (holds, long) = (write(meaning.condition), instruction(call)?);
        Some(quote!('meaning: { if #(#needs &&)* #holds != 0 { return #long; } }))
    });
    Some(quote!(if LONG { #(#tries)* }))
}

/// The usual traits. They go through `Inst`, since deriving them for every field takes rustc long.
fn traits() -> TokenStream {
    quote! {
        #[inline]
        fn __inst(form: u16, values: &[i64]) -> runtime::Inst {
            FORMS.instance(runtime::FormId(form), ((1u64 << values.len()) - 1) as u32, values)
        }

        impl ::core::clone::Clone for Instr {
            #[inline]
            fn clone(&self) -> Self { *self }
        }

        impl ::core::cmp::PartialEq for Instr {
            #[inline]
            fn eq(&self, other: &Self) -> bool { runtime::Inst::from(*self) == (*other).into() }
        }

        impl ::core::cmp::Eq for Instr {}

        impl ::core::hash::Hash for Instr {
            fn hash<H: ::core::hash::Hasher>(&self, state: &mut H) {
                let inst = runtime::Inst::from(*self);
                ::core::hash::Hash::hash(&(inst.form, inst.values()), state);
            }
        }

        /// Shows the instruction as source text.
        impl ::core::fmt::Display for Instr {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let isa = runtime::Isa::on(&super::__Target {}, *runtime::Cpu::UNCONDITIONAL);
                ::core::fmt::Display::fmt(&isa.bind(runtime::Inst::from(*self)), f)
            }
        }

        impl ::core::fmt::Debug for Instr {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::write!(f, "{:?} `{self}`", self.opcode())
            }
        }
    }
}
