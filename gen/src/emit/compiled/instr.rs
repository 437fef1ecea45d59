//! The enum `Instr`: a variant for each form that has bits, with a typed field for each operand.

use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::rewrite::{Call, Source};
use isagen_runtime::{FormId, Target};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{TokenStreamExt, format_ident, quote};

use super::parts::{FORMS_A_PART, Match};
use super::words::Words;
use crate::emit::expression::Term;
use crate::emit::names::{self, Names};
use crate::emit::readers::{Readers, satisfies};
use crate::plan::Description;
use crate::plan::row::sign;

pub(super) fn tokens(
    description: &Description,
    names: &Names,
    docs: &[TokenStream],
    readers: &Readers<'_>,
    words: &Words,
) -> TokenStream {
    let model = &description.model;
    let (mut variants, mut opcodes) = (TokenStream::new(), TokenStream::new());
    let mut reads = vec![TokenStream::new(); model.forms.len().div_ceil(FORMS_A_PART).max(1)];
    let mut values = reads.clone();
    let types = Vec::from_iter(names.classes.iter().map(|it| quote!(: class::#it,)));
    let calls = Vec::from_iter((0..readers.count()).map(|it| reader_call(readers, it)));
    let (integer, cast) = (quote!(: i64,), quote!(.0 as i64));
    for (id, form) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        let (opcode, doc) = (&names.opcodes[id.index()], &docs[id.index()]);
        // This runs for every operand of every form, and `quote!` would make a stream each time.
        let [mut declared, mut read, mut bound, mut numbers] = <[TokenStream; 4]>::default();
        for (index, name) in names.operands[id.index()].iter().enumerate() {
            let class = names::class_of(model, &form.operands[index]);
            for list in [&mut declared, &mut read, &mut bound, &mut numbers] {
                list.append(name.clone());
            }
            declared.extend(class.map_or(&integer, |it| &types[it.index()]).clone());
            read.append(sign(':'));
            read.extend(calls[readers.of(id, index)].clone());
            numbers.extend(class.map(|_| cast.clone()));
            for list in [&mut read, &mut bound, &mut numbers] {
                list.append(sign(','));
            }
        }
        let (long, number) = (
            longer(description, names, readers, id),
            Literal::u16_unsuffixed(id.0),
        );
        variants.extend(quote!(#doc #opcode { #declared },));
        let part = id.index() / FORMS_A_PART;
        reads[part].extend(quote!(#number => { #long Instr::#opcode { #read } }));
        values[part].extend(quote!(Instr::#opcode { #bound } => __inst(#number, [#numbers]),));
        opcodes.extend(quote!(Self::#opcode { .. } => Opcode::#opcode,));
    }
    let functions = (0..readers.count()).map(|reader| {
        let (name, (rust_type, value)) = (reader_name(reader), readers.body(reader));
        let found = (!readers.is_plain(reader)).then(|| quote!(found: &Found<'_>));
        quote!(#[inline(always)] fn #name(bits: u128, #found) -> #rust_type { #value })
    });
    let (reads, values) = (
        Match::read().in_parts(&reads),
        Match::values().in_parts(&values),
    );
    let (imports, traits) = (Readers::imports(), traits());
    // An instruction of a packet cannot be decoded without its neighbours.
    let decoders = (!description.packet_tables().exist()).then(|| decoders(description, words));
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

            #reads
            #values

            impl ::core::convert::From<Instr> for runtime::Inst {
                #[inline]
                fn from(instr: Instr) -> Self { values::<false>(&instr) }
            }

            #decoders
            #traits
            #(#functions)*
        }
    }
}

/// The functions that go from bytes to an `Instr` at once.
fn decoders(description: &Description, words: &Words) -> TokenStream {
    let tree = super::tree::tokens(description, words);
    quote! {
        type Isa<'t> = runtime::Isa<'t, super::__Target>;

        impl Instr {
            /// The instruction that `bytes` starts with at `address`, and its length in bytes.
            #[inline]
            pub fn decode(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Option<(Self, usize)> {
                decode::<false>(isa, bytes, address)
            }

            /// Like [`Self::decode`], but a compressed instruction gives its long form, with its
            /// own length.
            #[inline]
            pub fn decode_long(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Option<(Self, usize)> {
                decode::<true>(isa, bytes, address)
            }
        }

        #[inline]
        fn decode<const LONG: bool>(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Option<(Instr, usize)> {
            let decoded = isa.decode_word_by(bytes, &runtime::Context::at(address), tree)?;
            Some((read::<LONG>(&isa.bind(decoded)), decoded.len as usize))
        }

        #tree
    }
}

fn reader_call(readers: &Readers<'_>, reader: usize) -> TokenStream {
    let (name, found) = (
        reader_name(reader),
        (!readers.is_plain(reader)).then(|| quote!(, found)),
    );
    quote!(#name(bits #found))
}

fn reader_name(reader: usize) -> Ident {
    format_ident!("operand{reader}")
}

/// Statements that, under `LONG`, return the long form of `short` if one of its `means` applies.
fn longer(
    description: &Description,
    names: &Names,
    readers: &Readers<'_>,
    short: FormId,
) -> Option<TokenStream> {
    let (model, forms) = (&description.model, description.form_tables());
    let tables = description.rewrite_tables();
    let meanings = tables.of(short).forwards.of(tables.meanings).iter();
    let meanings = Vec::from_iter(meanings.filter_map(|it| Some((it, tables.longer(forms, it)?))));
    meanings.first()?;
    let operands = model.form(short).operands.iter().enumerate();
    let operands = Vec::from_iter(operands.map(|(index, operand)| {
        let reader = readers.of(short, index);
        let value = reader_call(readers, reader);
        Term::Rust(match names::class_of(model, operand) {
            Some(_) => quote!((#value.0 as i64)),
            None => value,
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
        let fields = &names.operands[call.form.index()];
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
        fn __inst<const N: usize>(form: u16, values: [i64; N]) -> runtime::Inst {
            FORMS.instance((runtime::FormId(form), N as u8, u32::MAX), &values)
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
