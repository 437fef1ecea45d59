//! Writes the rows of tables as Rust expressions.
//!
//! A table has up to a million tokens, and the derive runs unoptimised. So rows append their tokens
//! to one stream, and do not each build a stream of their own with `quote!`.

use isagen_runtime::tables::program::{Node, Op, Program};
use isagen_runtime::{
    AttributeId, ClassId, Condition, FeatureSet, FormId, ModifierId, Register, SpaceId, Span,
};
use proc_macro2::{Delimiter, Group, Ident, Literal, Punct, Spacing, TokenStream};
use quote::{TokenStreamExt, quote};

use crate::model::Model;

/// A row of a table, a field of a row, or a scalar of a view.
pub trait Row: Copy + 'static {
    /// The comment at the start of a table of these rows, for people who read a generated file.
    const ABOUT: &str = "";

    /// The type, as the generated module of its view names it.
    fn name() -> TokenStream;

    /// Appends a constant expression for this value.
    fn write(&self, out: &mut TokenStream);

    /// The comment above the row at `index`.
    fn note(&self, _index: usize, _model: &Model) -> Option<String> {
        None
    }

    /// If `rows` are plain bytes, those bytes and the method calls that turn a byte string back
    /// into rows. rustc compiles a byte string ten times as fast as an array of numbers.
    fn as_bytes(_rows: &[Self]) -> Option<(&[u8], TokenStream)> {
        None
    }

    /// `items` as bytes, if this type is `u8`. Arrays use this to tell whether they are plain bytes.
    fn bytes_of(_items: &[Self]) -> Option<&[u8]> {
        None
    }
}

/// The identifier or keyword `text`.
pub fn word(text: &str) -> Ident {
    Ident::new(text, proc_macro2::Span::call_site())
}

/// A punctuation mark that stands alone.
pub fn sign(sign: char) -> Punct {
    Punct::new(sign, Spacing::Alone)
}

/// Writes a value of any row type.
pub type Write<'a> = &'a dyn Fn(&mut TokenStream);

/// Appends `items` between `delimiter`s, with commas. An item with a name is a struct's field.
pub fn list(delimiter: Delimiter, items: &[(Option<&str>, Write<'_>)], out: &mut TokenStream) {
    let (mut inner, mut rest) = (TokenStream::new(), items);
    while let [(name, write), more @ ..] = rest {
        if let Some(name) = name {
            inner.append(word(name));
            inner.append(sign(':'));
        }
        write(&mut inner);
        if !more.is_empty() {
            inner.append(sign(','));
        }
        rest = more;
    }
    out.append(Group::new(delimiter, inner));
}

/// Appends `Enum::Variant`.
pub fn variant(enumeration: &str, variant: &str, out: &mut TokenStream) {
    out.append(word(enumeration));
    out.append(Punct::new(':', Spacing::Joint));
    out.append(sign(':'));
    out.append(word(variant));
}

/// Implements [`Row`] for structs and fieldless enums of a module of `isagen_runtime::tables`:
///
/// ```text
/// rows! {
///     form::Entry { code, value, needs, constant };
///     info::FormInfo(name, effects);
///     form::Access[In, Out, InOut];
///     form::Class { kind, min } with { fn note(..) .. };
/// }
/// ```
///
/// The lists are patterns, so one that misses a field or a variant does not compile.
macro_rules! rows {
    ($($($module:ident)?::$row:ident $shape:tt $(with { $($extra:item)* })?;)*) => {$(
        const _: () = {
            $(use isagen_runtime::tables::$module::$row;)?
            use proc_macro2::TokenStream;
            use $crate::plan::row;

            impl row::Row for $row {
                fn name() -> TokenStream {
                    quote::quote!($row)
                }

                fn write(&self, out: &mut TokenStream) {
                    row::rows!(@write self, out, $row $shape);
                }

                $($($extra)*)?
            }
        };
    )*};
    (@write $value:ident, $out:ident, $row:ident { $($field:ident),* $(,)? }) => {
        let Self { $($field),* } = *$value;
        quote::TokenStreamExt::append($out, row::word(stringify!($row)));
        let fields: &[(_, row::Write<'_>)] =
            &[$((Some(stringify!($field)), &|out| row::Row::write(&$field, out))),*];
        row::list(proc_macro2::Delimiter::Brace, fields, $out)
    };
    (@write $value:ident, $out:ident, $row:ident ( $($field:ident),* )) => {
        let Self($($field),*) = *$value;
        quote::TokenStreamExt::append($out, row::word(stringify!($row)));
        let fields: &[(_, row::Write<'_>)] = &[$((None, &|out| row::Row::write(&$field, out))),*];
        row::list(proc_macro2::Delimiter::Parenthesis, fields, $out)
    };
    (@write $value:ident, $out:ident, $row:ident [ $($variant:ident),* $(,)? ]) => {
        let name = match $value { $(Self::$variant => stringify!($variant)),* };
        row::variant(stringify!($row), name, $out)
    };
}
pub(crate) use rows;

rows! {
    ::Span(start, len);
    ::Program(root);
    ::Node(op, a, b);
    ::Condition(index);
    ::FormId(index);
    ::Register(index);
    ::SpaceId(index);
    ::ClassId(index);
    ::ModifierId(index);
    ::AttributeId(index);
    ::Op[Constant, Operand, Symbolic, Parameter, Feature, If, Pair, Call, Compare, Body, Add,
        Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight,
        LogicalShiftRight, Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, SignExtend,
        ZeroExtend, Min, Max, TrailingZeros, LeadingZeros, CountOnes];
}

macro_rules! integers {
    ($($type:ident => $literal:ident $({ $($extra:item)* })?),*) => {$(
        impl Row for $type {
            fn name() -> TokenStream {
                quote!($type)
            }

            fn write(&self, out: &mut TokenStream) {
                out.append(Literal::$literal(*self));
            }

            $($($extra)*)?
        }
    )*};
}

integers! {
    u8 => u8_unsuffixed {
        fn as_bytes(rows: &[u8]) -> Option<(&[u8], TokenStream)> {
            Some((rows, TokenStream::new()))
        }

        fn bytes_of(items: &[u8]) -> Option<&[u8]> {
            Some(items)
        }
    },
    u16 => u16_unsuffixed,
    u32 => u32_unsuffixed,
    u64 => u64_unsuffixed,
    u128 => u128_unsuffixed,
    i32 => i32_unsuffixed,
    i64 => i64_unsuffixed
}

impl Row for bool {
    fn name() -> TokenStream {
        quote!(bool)
    }

    fn write(&self, out: &mut TokenStream) {
        out.append(word(if *self { "true" } else { "false" }));
    }
}

impl Row for FeatureSet {
    fn name() -> TokenStream {
        quote!(FeatureSet)
    }

    fn write(&self, out: &mut TokenStream) {
        let words = self.words().iter().copied().map(Literal::u64_unsuffixed);
        out.extend(quote!(FeatureSet::from_words(&[#(#words),*])));
    }
}

impl<T: Row> Row for Option<T> {
    fn name() -> TokenStream {
        let inner = T::name();
        quote!(Option<#inner>)
    }

    fn write(&self, out: &mut TokenStream) {
        out.append(word(if self.is_some() { "Some" } else { "None" }));
        if let Some(inner) = self {
            let inner: Write<'_> = &|out| inner.write(out);
            list(Delimiter::Parenthesis, &[(None, inner)], out);
        }
    }
}

impl<A: Row, B: Row> Row for (A, B) {
    fn name() -> TokenStream {
        let (a, b) = (A::name(), B::name());
        quote!((#a, #b))
    }

    fn write(&self, out: &mut TokenStream) {
        let (a, b): (Write<'_>, Write<'_>) = (&|out| self.0.write(out), &|out| self.1.write(out));
        list(Delimiter::Parenthesis, &[(None, a), (None, b)], out);
    }
}

impl<T: Row, const N: usize> Row for [T; N] {
    fn name() -> TokenStream {
        let (item, len) = (T::name(), Literal::usize_unsuffixed(N));
        quote!([#item; #len])
    }

    fn write(&self, out: &mut TokenStream) {
        // A few bytes are a number, and more are text.
        if let Some(bytes) = T::bytes_of(self).filter(|_| N > 4) {
            out.append(sign('*'));
            return out.append(Literal::byte_string(bytes));
        }
        let mut items = TokenStream::new();
        for item in self {
            item.write(&mut items);
            items.append(sign(','));
        }
        out.append(Group::new(Delimiter::Bracket, items));
    }

    fn as_bytes(rows: &[Self]) -> Option<(&[u8], TokenStream)> {
        Some((T::bytes_of(rows.as_flattened())?, quote!(.as_chunks().0)))
    }
}
