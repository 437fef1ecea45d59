//! A function for each distinct field, which checks a value and moves it to its bits.

use isagen_runtime::generated::Bounds;
use isagen_runtime::tables::form::{ClassKind, Coding, Extension, Field, FormTables, Segment};
use isagen_runtime::{Condition, Cpu};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::emit::expression::{ExpressionWriter, Term};
use crate::emit::readers::{look_up, segments, without_use};
use crate::model::expression::{ExprId, Expressions};
use crate::model::pool::Distinct;

/// What becomes of a value in a field.
pub(super) enum Placed {
    /// The value is a constant that fits, and these are its bits.
    Bits(u128),
    /// The value is a constant that fits on no CPU.
    Never,
    /// This Rust gives the bits as an `Option<u128>`.
    Rust(TokenStream),
}

/// The fields that encoders use.
pub(super) struct Fields<'a> {
    forms: &'a FormTables<'a>,
    pool: &'a Expressions,
    used: Distinct<Field>,
}

impl<'a> Fields<'a> {
    pub fn new(forms: &'a FormTables<'a>, pool: &'a Expressions) -> Self {
        let used = Distinct::default();
        Self { forms, pool, used }
    }

    /// `value` in `field`; `None` if its bits depend on an address, a prefix or a producer.
    pub fn place(&mut self, field: &Field, value: &Term) -> Option<Placed> {
        let (forms, class) = (self.forms, self.forms.class(field));
        let stands_alone = class.kind != ClassKind::Address && field.coding != Coding::Produced;
        (stands_alone && class.extension == Extension::Never).then_some(())?;
        Some(match *value {
            Term::Constant(number) if field.is_certain(number) || self.is_settled(field) => {
                let scaled = forms.code(Cpu::UNCONDITIONAL, field, number, 0);
                scaled.map_or(Placed::Never, |it| Placed::Bits(forms.place(field, it)))
            }
            _ => {
                let name = name(self.used.insert_full(without_use(field)).0);
                Placed::Rust(quote!(#name(cpu, #value)))
            }
        })
    }

    /// Whether the class of `field` is the same on every CPU.
    fn is_settled(&self, field: &Field) -> bool {
        let class = self.forms.class(field);
        let mut entries = class.entries.of(self.forms.entries).iter();
        let programs = [class.constraint, class.decode, class.encode];
        entries.all(|it| it.needs == Condition::ALWAYS)
            && !programs
                .iter()
                .any(|it| self.pool.reads(ExprId(it.0)).features)
    }

    /// The function of each field that was used.
    pub fn functions(&self, expressions: &ExpressionWriter<'_>) -> TokenStream {
        let functions = self.used.iter().enumerate().map(|(number, field)| {
            let (name, code) = (name(number), self.scaled(field, expressions));
            let segments = segments(self.forms, field).map(|Segment { mask, rotate, high }| {
                let [rotate, half] = [rotate, 64 * u8::from(high)].map(Literal::u8_unsuffixed);
                quote!(| ((scaled & #mask).rotate_left(#rotate) as u128) << #half)
            });
            quote! {
                #[inline(always)]
                fn #name(cpu: &Cpu, key: i64) -> Option<u128> {
                    let scaled = #code as u64;
                    Some(0 #(#segments)*)
                }
            }
        });
        functions.collect()
    }

    /// The scaled field for the value `key`. The Rust returns `None` if the value does not fit.
    fn scaled(&self, field: &Field, expressions: &ExpressionWriter<'_>) -> TokenStream {
        let (class, bias) = (self.forms.class(field), field.bias);
        if field.coding == Coding::Fixed {
            return quote!((key == #bias).then_some(0)?);
        }
        if let ClassKind::Registers | ClassKind::Enum = field.kind {
            let code = look_up(self.forms, class, |it| (it.value, it.code));
            return quote!(#code?);
        }
        let write =
            |program, value| expressions.write(program, &[Term::Rust(value)], &quote!(return None));
        let Bounds {
            min,
            max,
            scale,
            wraps,
        } = Bounds::of(class, field);
        let wraps = wraps.map_or(
            quote!(None),
            |(size, signed)| quote!(Some((#size, #signed))),
        );
        let bounds = quote!(Bounds { min: #min, max: #max, scale: #scale, wraps: #wraps });
        let (encoded, decoded) = match field.coding {
            Coding::Computed => (
                write(class.encode, quote!(key)),
                write(class.decode, quote!(number)),
            ),
            _ => (Term::Rust(quote!(key)), Term::Rust(quote!(key))),
        };
        let holds = write(class.constraint, quote!(key));
        quote!({
            let number = #bounds.fit(#encoded)?;
            (#decoded == key && #holds != 0).then_some(number.wrapping_sub(#bias))?
        })
    }
}

fn name(number: usize) -> Ident {
    format_ident!("__field{number}")
}
