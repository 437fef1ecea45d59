//! Rust that reads one operand of a decoded instruction, with shifts and masks.

use isagen_runtime::tables::form::{Class, Coding, Entry, Field, FormTables, Segment};
use isagen_runtime::{ClassId, Condition, FormId, Target};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use rustc_hash::FxHashMap;

use super::expression::{ExpressionWriter, Term, or_fail};
use super::names::{self, Names};
use crate::model::Model;
use crate::model::pool::Distinct;
use crate::plan::Description;

/// The distinct ways in which operands are read.
pub(super) struct Readers<'a> {
    model: &'a Model,
    forms: &'a FormTables<'a>,
    names: &'a Names,
    pub expressions: ExpressionWriter<'a>,
    readers: Distinct<Reader>,
    /// The position in `readers` for each row of the tables' fields, and whether a prefix widens it.
    known: FxHashMap<([u8; 4], bool), usize>,
}

/// All that decides the Rust that reads an operand.
#[derive(PartialEq, Eq, Hash)]
struct Reader {
    field: Field,
    is_extendable: bool,
    /// The operand's [type](names::class_of).
    class: Option<ClassId>,
}

impl<'a> Readers<'a> {
    pub fn new(description: &'a Description, names: &'a Names) -> Self {
        let mut readers = Self {
            model: &description.model,
            forms: description.form_tables(),
            names,
            expressions: ExpressionWriter::new(&description.model.expressions),
            readers: Distinct::default(),
            known: FxHashMap::default(),
        };
        for (id, form) in description
            .model
            .forms()
            .filter(|it| it.1.encoding.is_some())
        {
            (0..form.operands.len()).for_each(|operand| readers.add(id, operand));
        }
        readers
    }

    /// What a module beside `class` needs in scope for the Rust of readers and of expressions.
    pub fn imports() -> TokenStream {
        quote! {
            use super::{class, runtime, tables::form_tables::KNOWN as FORMS};
            use ::isagen_runtime::{Condition, Op, generated::take, tables::program::Program};
            type Found<'i> = runtime::Instruction<'i, super::__Target, runtime::Decoded>;
        }
    }

    /// The number of the reader of this `operand` of `form`, which has bits.
    pub fn of(&self, form: FormId, operand: usize) -> usize {
        self.known[&self.key(form, operand)]
    }

    fn key(&self, form: FormId, operand: usize) -> ([u8; 4], bool) {
        let is_extendable = self.forms.form(form).extendable() == Some(operand);
        (self.forms.field_ids(form)[operand], is_extendable)
    }

    fn add(&mut self, form: FormId, operand: usize) {
        let key @ (_, is_extendable) = self.key(form, operand);
        self.known.entry(key).or_insert_with(|| {
            let reader = Reader {
                field: without_use(self.forms.field(form, operand)),
                is_extendable,
                class: names::class_of(self.model, &self.model.form(form).operands[operand]),
            };
            self.readers.insert_full(reader).0
        });
    }

    /// How many readers there are.
    pub fn count(&self) -> usize {
        self.readers.len()
    }

    /// Whether a reader's Rust needs `bits` alone.
    pub fn is_plain(&self, reader: usize) -> bool {
        let reader = &self.readers[reader];
        reader.field.coding.is_direct() && !reader.is_extendable
    }

    /// The type of a reader's value, and the Rust that reads it from `found`, a `&Found`, and its `bits`.
    pub fn body(&self, reader: usize) -> (TokenStream, TokenStream) {
        let Reader {
            field,
            is_extendable,
            class,
        } = &self.readers[reader];
        let (rust_type, mut value) = (self.names.rust_type(*class), self.value(field));
        if *is_extendable {
            let (bits, scale) = (self.bits(field), self.forms.class(field).scale);
            let signed = field.sign != 0;
            value = quote! {
                match found.context.prefix {
                    Some(prefix) => FORMS.extended(#bits as u64 >> #scale, prefix, #signed),
                    None => #value,
                }
            };
        }
        if class.is_some() {
            value = quote!(#rust_type((#value) as u16));
        }
        (rust_type, value)
    }

    /// The scaled field.
    fn bits(&self, field: &Field) -> TokenStream {
        let segments = segments(self.forms, field);
        let segments = segments
            .map(|Segment { mask, rotate, high }| quote!(take(bits, #high, #rotate, #mask)));
        match Vec::from_iter(segments).as_slice() {
            [] => quote!(0i64),
            segments => quote!((#(#segments)|*)),
        }
    }

    /// The scaled field with its sign, without and with its bias.
    fn numbers(&self, field: &Field) -> [TokenStream; 2] {
        let (bias, mut number) = (field.bias, self.bits(field));
        if field.sign != 0 {
            let spare = field.sign.leading_zeros();
            number = quote!((#number << #spare >> #spare));
        }
        let biased = match bias {
            0 => number.clone(),
            _ => quote!(#number.wrapping_add(#bias)),
        };
        [number, biased]
    }

    /// The value of `field` in `bits` on `cpu`, if nothing else decides it. Where the bits stand for
    /// no value, the Rust runs `fail`. The class's `where` is not tested.
    pub fn value_or(&self, field: &Field, fail: &TokenStream) -> Option<TokenStream> {
        let (class, [number, biased]) = (self.forms.class(field), self.numbers(field));
        Some(match field.coding {
            Coding::Linear | Coding::Sparse | Coding::Fixed => biased,
            Coding::Distance | Coding::Produced => return None,
            Coding::Listed => {
                let value = or_fail(look_up(self.forms, class, |it| (it.code, it.value)), fail);
                quote!({ let key = #number; #value })
            }
            Coding::Computed => {
                let value =
                    (self.expressions).write(class.decode, &[Term::Rust(quote!(number))], fail);
                quote!({ let number = #biased; #value })
            }
        })
    }

    fn value(&self, field: &Field) -> TokenStream {
        let (class, bias, [number, biased]) =
            (self.forms.class(field), field.bias, self.numbers(field));
        match field.coding {
            Coding::Linear | Coding::Sparse | Coding::Fixed => biased,
            Coding::Distance if class.align != 0 => {
                let mask = -1i64 << class.align;
                quote!(#number.wrapping_add((found.context.address as i64).wrapping_add(#bias) & #mask))
            }
            Coding::Distance => quote!(#biased.wrapping_add(found.context.address as i64)),
            Coding::Produced => quote!(found.context.produced.0 as i64),
            Coding::Listed | Coding::Computed => {
                let value = self.value_or(field, &quote!(break 'value 0));
                quote!('value: { let cpu = found.isa().cpu(); #value })
            }
        }
    }
}

/// `field` with nothing but what decides how values and bits map to one another.
pub(super) fn without_use(field: &Field) -> Field {
    Field {
        certain: 0,
        holes: 0,
        default: 0,
        span: Default::default(),
        access: isagen_runtime::Access::In,
        varies: false,
        ..*field
    }
}

/// The segments of `field` that have any bits.
pub(super) fn segments<'a>(
    forms: &FormTables<'a>,
    field: &'a Field,
) -> impl Iterator<Item = Segment> {
    let all = field
        .segments
        .iter()
        .chain(field.further().of(forms.segments));
    all.copied().filter(|it| it.mask != 0)
}

/// A `match` on `key` that gives the result of the first entry of `class` on `cpu` with that key, or
/// `None`. `pair` gives an entry's key and result. Entries in which both count up share an arm.
pub(super) fn look_up(
    forms: &FormTables<'_>,
    class: &Class,
    pair: impl Fn(&Entry) -> (u16, u16),
) -> TokenStream {
    let pair = |entry: &Entry| <[u16; 2]>::from(pair(entry)).map(i64::from);
    let follows = |a: &Entry, b: &Entry| a.needs == b.needs && pair(a).map(|it| it + 1) == pair(b);
    let arms = class
        .entries
        .of(forms.entries)
        .chunk_by(follows)
        .map(|run| {
            let ([first, result], needs) = (pair(&run[0]), run[0].needs);
            let guard = satisfies(needs).map(|test| quote!(if #test));
            let last = first + run.len() as i64 - 1;
            let [first, last, step] = [first, last, result - first].map(Literal::i64_unsuffixed);
            quote!(#first..=#last #guard => Some(key + #step),)
        });
    quote!((match key { #(#arms)* _ => None::<i64> }))
}

/// The test that `cpu` satisfies `condition`, unless every CPU does.
pub(super) fn satisfies(condition: Condition) -> Option<TokenStream> {
    let number = Literal::u16_unsuffixed(condition.0);
    (condition != Condition::ALWAYS).then(|| quote!(cpu.satisfies(Condition(#number))))
}
