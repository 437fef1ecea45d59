//! What the tables would leave to the evaluator when a word is decoded and listed: the checks on its
//! operands, and the choice of an alias that takes arithmetic.
//!
//! Only forms of up to 32 bits that stand alone are covered. For any other, the hooks give `None`.

use isagen_runtime::tables::decode::Candidate;
use isagen_runtime::tables::form::{ClassKind, Coding, FormTables, Role};
use isagen_runtime::tables::layout::LISTED_OPERANDS;
use isagen_runtime::{FormId, SpaceId, Target, set_bits};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::encoders::{Attempt, Gap, Writer};
use crate::emit::expression::Term;
use crate::emit::readers::{Readers, look_up};
use crate::model::pool::Distinct;
use crate::plan::Description;

/// The module `words`, and the methods of `Target` that call it.
#[derive(Default)]
pub(super) struct Words {
    pub module: TokenStream,
    pub hooks: TokenStream,
    /// For each form, the function of the module that tests its operands in a word.
    pub checks: Vec<Option<Ident>>,
}

pub(super) fn write(description: &Description, readers: &Readers<'_>) -> Words {
    let forms = description.form_tables();
    let stands_alone = |&id: &FormId| {
        let form = forms.form(id);
        (1..=32).contains(&form.width)
            && (form.space, form.role, form.extendable()) == (SpaceId::MAIN, Role::Ordinary, None)
            && !description.packet_tables().exist()
    };
    let covered = || {
        description
            .model
            .forms()
            .map(|it| it.0)
            .filter(stands_alone)
    };
    let (mut checks, mut distinct) = (vec![None; forms.forms.len()], Distinct::default());
    let (mut functions, mut tests) = (TokenStream::new(), TokenStream::new());
    for id in covered().filter(|&it| forms.form(it).constraints != 0) {
        let Some(body) = check(forms, readers, id) else {
            continue;
        };
        let (index, is_new) = distinct.insert_full(body.to_string());
        let (name, number) = (format_ident!("check{index}"), Literal::u16_unsuffixed(id.0));
        if is_new {
            functions
                .extend(quote!(#[inline] pub fn #name(cpu: &Cpu, word: u32) -> bool { #body }));
        }
        tests.extend(quote!(#number => words::#name(cpu, word),));
        checks[id.index()] = Some(name);
    }
    let mut writer = Writer::new(
        description,
        description.listing_tables(),
        &readers.expressions,
    );
    let listings = covered().filter(|&it| is_slow_to_list(description, it));
    let listings = TokenStream::from_iter(listings.filter_map(|id| {
        let (number, body) = (
            Literal::u16_unsuffixed(id.0),
            listing(description, readers, &mut writer, id)?,
        );
        Some(quote!(#number => { #body }))
    }));
    let (imports, fields) = (
        Readers::imports(),
        writer.fields.functions(&readers.expressions),
    );
    let module = quote! {
        mod words {
            #imports
            use ::isagen_runtime::{ClassId, Cpu, FormId, generated::{Bounds, join as __join}};

            pub fn list(cpu: &Cpu, form: FormId, bits: u128, values: &mut [i64; #LISTED_OPERANDS]) -> Option<FormId> {
                match form.0 { #listings _ => None }
            }

            #functions
            #fields
        }
    };
    let hooks = quote! {
        fn admits_compiled(&self, cpu: &runtime::Cpu, form: runtime::FormId, word: u32) -> Option<bool> {
            Some(match form.0 { #tests _ => return None })
        }

        #[inline]
        fn list_compiled(
            &self, cpu: &runtime::Cpu, form: runtime::FormId, word: u32, values: &mut [i64; #LISTED_OPERANDS],
        ) -> Option<runtime::FormId> {
            words::list(cpu, form, word.into(), values)
        }
    };
    Words {
        module,
        hooks,
        checks,
    }
}

impl Words {
    /// For a `candidate` whose operands are to be checked: the test of the form's own `word` that does
    /// so, and the candidate that is left.
    pub fn test(
        &self,
        forms: &FormTables<'_>,
        candidate: Candidate,
    ) -> Option<(TokenStream, Candidate)> {
        let (id, form) = (candidate.form(), forms.form(candidate.form()));
        let (name, plain) = (
            self.checks[id.index()].as_ref()?,
            Candidate::new(id, form, false, candidate.is_last()),
        );
        let spare = if forms.big_endian {
            32 - form.width.next_multiple_of(8)
        } else {
            0
        };
        (plain.0 != candidate.0).then(|| (quote!(super::words::#name(cpu, word >> #spare)), plain))
    }
}

fn operand_name(operand: usize) -> Ident {
    format_ident!("operand{operand}")
}

/// The body of a function that does for `id` what [`FormTables::admits`] does.
fn check(forms: &FormTables<'_>, readers: &Readers<'_>, id: FormId) -> Option<TokenStream> {
    let constraints = forms.constraints[usize::from(forms.form(id).constraints)];
    let (fail, mut body) = (quote!(return false), quote!(let bits = word as u128;));
    let mut operands = vec![Term::Constant(0); forms.fields(id).len()];
    for operand in set_bits(constraints.checks) {
        let (field, name) = (forms.field(id, operand), operand_name(operand));
        let (class, value) = (forms.class(field), readers.value_or(field, &fail)?);
        operands[operand] = Term::Rust(name.to_token_stream());
        let holds = match (field.coding, field.kind) {
            (Coding::Sparse, ClassKind::Registers | ClassKind::Enum) => {
                let entry = look_up(forms, class, |it| (it.value, it.value));
                quote!({ let key = #name; #entry.is_some() })
            }
            _ => {
                let holds = (readers.expressions).write(
                    class.constraint,
                    &operands[operand..=operand],
                    &fail,
                );
                quote!(#holds != 0)
            }
        };
        body.extend(quote!(let #name: i64 = #value; if !(#holds) { #fail }));
    }
    let holds = readers
        .expressions
        .write(constraints.constraint, &operands, &fail);
    Some(quote!(#body #holds != 0))
}

/// Whether the tables list some words of `id` by running expressions or the alias engine.
fn is_slow_to_list(description: &Description, id: FormId) -> bool {
    let tables = description.decode_tables();
    let row = |column: &[[u8; 2]]| {
        column
            .get(id.index())
            .map_or(usize::MAX, |it| u16::from_le_bytes(*it).into())
    };
    match tables.alias_patterns.get(row(tables.alias_patterns_of)..) {
        Some(patterns) => {
            let own = patterns.split_inclusive(|it| it.mask == 0).next();
            own.unwrap_or_default()
                .iter()
                .any(|it| it.layout == u16::MAX)
        }
        None => {
            let mut fields = description.form_tables().fields(id);
            row(tables.layout_of) >= tables.layouts.len()
                && fields.any(|it| it.coding == Coding::Computed)
        }
    }
}

/// Statements that do for `id` what [`isagen_runtime::Isa::as_listed`] does.
fn listing(
    description: &Description,
    readers: &Readers<'_>,
    writer: &mut Writer<'_>,
    id: FormId,
) -> Option<TokenStream> {
    let (forms, tables) = (description.form_tables(), description.listing_tables());
    let rewrites = Some(tables.of(id)).filter(|it| it.forwards.1 == 0)?;
    let show = |form: FormId, operands: &[Term]| {
        let (number, count) = (form.0, operands.len());
        match count <= LISTED_OPERANDS {
            true => {
                quote!(values[..#count].copy_from_slice(&[#(#operands),*]); return Some(FormId(#number));)
            }
            false => quote!(return None;),
        }
    };
    let (mut body, mut operands) = (TokenStream::new(), Vec::new());
    for (operand, field) in forms.fields(id).enumerate() {
        let (name, value) = (
            operand_name(operand),
            readers.value_or(field, &quote!(return None))?,
        );
        body.extend(quote!(let #name: i64 = #value;));
        operands.push(Term::Rust(name.into_token_stream()));
    }
    for meaning in rewrites.backwards.of(tables.meanings) {
        let label = writer.label("alias");
        let mut attempt = Attempt::new(quote!(break #label));
        let shown = match writer.contract(meaning, &operands, &mut attempt) {
            Ok(alias) => show(meaning.form, &alias.operands),
            Err(Gap::Tables) => quote!(return None;),
            Err(Gap::Never) => continue,
        };
        let statements = attempt.statements;
        body.extend(quote!(#label: { #statements #shown }));
    }
    body.extend(show(id, &operands));
    Some(body)
}
