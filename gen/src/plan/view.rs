//! The owned columns of a view. One declaration both lends them to the runtime and writes them as
//! Rust, so tables built at start-up and static ones cannot differ.

use proc_macro2::{Delimiter, Group, Literal, TokenStream};
use quote::{TokenStreamExt, quote};

use super::row::{self, Row};
use crate::model::Model;

/// Who will read the generated Rust.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// Only rustc, as in the derive.
    Compiler,
    /// People too, so rows get comments from this model.
    People(&'a Model),
}

/// A field of a view: a scalar, a slice of rows, or text.
pub trait Column {
    /// The type that the runtime's view holds.
    type Lent<'t>
    where
        Self: 't;

    /// Borrows the column as the runtime's view holds it.
    fn lend(&self) -> Self::Lent<'_>;

    /// A constant expression for what [`Self::lend`] gives.
    fn tokens(&self, audience: Audience<'_>) -> TokenStream;
}

impl<T: Row> Column for T {
    type Lent<'t> = T;

    fn lend(&self) -> T {
        *self
    }

    fn tokens(&self, _: Audience<'_>) -> TokenStream {
        let mut out = TokenStream::new();
        self.write(&mut out);
        out
    }
}

impl<T: Row> Column for Vec<T> {
    type Lent<'t> = &'t [T];

    fn lend(&self) -> &[T] {
        self
    }

    /// The rows stand in a static, since rustc copies a bare literal into each unit of code that
    /// refers to it.
    fn tokens(&self, audience: Audience<'_>) -> TokenStream {
        if let Some((bytes, regroup)) = T::as_bytes(self) {
            let len = Literal::usize_unsuffixed(bytes.len());
            let bytes = Literal::byte_string(bytes);
            return quote!({ static BYTES: [u8; #len] = *#bytes; &BYTES } #regroup);
        }
        let mut rows = TokenStream::new();
        for (index, row) in self.iter().enumerate() {
            if let Audience::People(model) = audience {
                comment(if index == 0 { T::ABOUT } else { "" }, &mut rows);
                comment(&row.note(index, model).unwrap_or_default(), &mut rows);
            }
            row.write(&mut rows);
            rows.append(row::sign(','));
        }
        let (name, len) = (T::name(), Literal::usize_unsuffixed(self.len()));
        let rows = Group::new(Delimiter::Bracket, rows);
        quote!({ static ROWS: [#name; #len] = #rows; &ROWS })
    }
}

impl Column for String {
    type Lent<'t> = &'t str;

    fn lend(&self) -> &str {
        self
    }

    fn tokens(&self, _: Audience<'_>) -> TokenStream {
        quote!(#self)
    }
}

/// Appends `text`, if there is any, as a doc comment: the only kind that tokens can hold.
fn comment(text: &str, out: &mut TokenStream) {
    if !text.is_empty() {
        out.extend(quote!(#[doc = #text]));
    }
}

/// The expression for the view `name`, whose fields have these names and values.
pub fn view_tokens(name: &str, columns: Vec<(&str, TokenStream)>) -> TokenStream {
    let (fields, values): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let (name, fields) = (row::word(name), fields.into_iter().map(row::word));
    quote!(#name { #(#fields: #values),* })
}

/// Declares `Data`, the owned fields of a view of the runtime, and `Cell`, which holds both.
macro_rules! view {
    ($module:ident :: $view:ident { $($field:ident : $type:ty),* $(,)? }) => {
        /// The owned fields of [`View`].
        #[derive(Clone, Debug, Default)]
        #[allow(missing_docs, reason = "the view documents them")]
        pub struct Data {
            $(pub $field: $type),*
        }

        $crate::plan::view::view!($module::$view lends { $($field),* });
    };
    // For a `Data` that is declared elsewhere.
    ($module:ident :: $view:ident lends { $($field:ident),* $(,)? }) => {
        /// The view.
        pub type View<'t> = isagen_runtime::tables::$module::$view<'t>;

        self_cell::self_cell!(
            pub(crate) struct Cell {
                owner: Data,
                #[covariant]
                dependent: View,
            }
        );

        impl Data {
            /// The path of the view's type in the runtime.
            pub const PATH: (&str, &str) = (stringify!($module), stringify!($view));

            /// The view of these fields.
            pub fn lend(&self) -> View<'_> {
                View { $($field: $crate::plan::view::Column::lend(&self.$field)),* }
            }

            /// A constant expression for the view.
            pub fn tokens(
                &self,
                audience: $crate::plan::view::Audience<'_>,
            ) -> proc_macro2::TokenStream {
                use $crate::plan::view::{Column, view_tokens};
                let columns = vec![$((stringify!($field), Column::tokens(&self.$field, audience))),*];
                view_tokens(stringify!($view), columns)
            }
        }
    };
}
pub(crate) use view;
