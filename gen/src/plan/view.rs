//! A view's owned rows. One declaration both lends them to the runtime and writes them as Rust, so
//! tables built at start-up and static ones cannot differ.

use std::fmt::{Debug, Write};

use isagen_runtime::tables::program::{Node, Program};
use isagen_runtime::{Condition, FormId, Register, SpaceId, Span};

use crate::model::Model;

/// Gathers Rust text.
pub struct Writer<'a> {
    /// The text so far.
    pub text: String,
    /// The model, if rows should have comments that explain them.
    pub explain: Option<&'a Model>,
}

/// A row or a scalar of a view. Its `Debug` text is its Rust expression.
pub trait Row: Copy + Debug + 'static {
    /// The enums whose variants that text names.
    const USES: &'static [&'static str] = &[];

    /// A comment on the row at `index`.
    fn note(&self, _index: usize, _model: &Model) -> Option<String> {
        None
    }

    /// Writes an expression for a slice of `rows`. They stand in a static, since rustc copies a
    /// bare literal into each unit of code that refers to it.
    fn write_all(rows: &[Self], out: &mut Writer<'_>) {
        let paths = std::any::type_name::<Self>().split_inclusive(['<', '(', ' ']);
        let name: String = paths.filter_map(|path| path.rsplit("::").next()).collect();
        _ = writeln!(out.text, "{{ static ROWS: [{name}; {}] = [", rows.len());
        for (index, row) in rows.iter().enumerate() {
            if let Some(note) = out.explain.and_then(|model| row.note(index, model)) {
                _ = writeln!(out.text, "            // {note}");
            }
            _ = writeln!(out.text, "            {row:?},");
        }
        out.text += "        ]; &ROWS }";
    }
}

/// Declares rows and scalars, each with the enums that it holds.
macro_rules! rows {
    ($($row:ty $(: $($uses:ident),+)?);* $(;)?) => {$(
        impl $crate::plan::view::Row for $row {
            const USES: &'static [&'static str] = &[$($(stringify!($uses)),+)?];
        }
    )*};
}
pub(crate) use rows;

rows!(bool; u16; u32; u64; i64; Span; Program; Node: Op; Condition; FormId; Register; SpaceId);

impl<T: Row> Row for Option<T> {
    const USES: &'static [&'static str] = T::USES;
}

impl<A: Row, B: Row> Row for (A, B) {}

impl Row for u8 {
    fn write_all(rows: &[Self], out: &mut Writer<'_>) {
        _ = write!(out.text, "{{ static BYTES: [u8; {}] = *b\"", rows.len());
        for (index, line) in rows
            .chunks(if out.explain.is_some() { 20 } else { 1 << 16 })
            .enumerate()
        {
            if index != 0 && out.explain.is_some() {
                out.text += "\\\n            ";
            }
            // A line that goes on from another loses the spaces at its start.
            let space = line.strip_prefix(b" ");
            out.text += if space.is_some() { "\\x20" } else { "" };
            _ = write!(out.text, "{}", space.unwrap_or(line).escape_ascii());
        }
        out.text += "\"; &BYTES }";
    }
}

impl<const N: usize> Row for [u8; N] {
    fn write_all(rows: &[Self], out: &mut Writer<'_>) {
        u8::write_all(rows.as_flattened(), out);
        out.text += ".as_chunks().0";
    }
}

/// A field of a view.
pub trait Column {
    /// What the view holds of it.
    type Lent<'t>
    where
        Self: 't;

    /// That.
    fn lend(&self) -> Self::Lent<'_>;

    /// Writes an expression for that.
    fn write(&self, out: &mut Writer<'_>);
}

fn using(enums: &[&str], out: &mut Writer<'_>, write: impl FnOnce(&mut Writer<'_>)) {
    if !enums.is_empty() {
        _ = write!(out.text, "{{ use {{{}::*}}; ", enums.join("::*, "));
    }
    write(out);
    out.text += if enums.is_empty() { "" } else { " }" };
}

impl<T: Row> Column for T {
    type Lent<'t> = T;

    fn lend(&self) -> T {
        *self
    }

    fn write(&self, out: &mut Writer<'_>) {
        using(T::USES, out, |out| _ = write!(out.text, "{self:?}"));
    }
}

impl<T: Row> Column for Vec<T> {
    type Lent<'t> = &'t [T];

    fn lend(&self) -> &[T] {
        self
    }

    fn write(&self, out: &mut Writer<'_>) {
        using(T::USES, out, |out| T::write_all(self, out));
    }
}

impl Column for String {
    type Lent<'t> = &'t str;

    fn lend(&self) -> &str {
        self
    }

    fn write(&self, out: &mut Writer<'_>) {
        _ = write!(out.text, "{self:?}");
    }
}

/// Declares `Data`, the owned fields of a view of the runtime, and `Cell`, which holds both.
macro_rules! view {
    ($module:ident :: $view:ident { $($field:ident : $type:ty),* $(,)? }) => {
        #[doc = concat!("The owned fields of [`isagen_runtime::tables::", stringify!($module), "::", stringify!($view), "`].")]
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

            /// Writes the view's fields as Rust.
            pub fn write(&self, out: &mut $crate::plan::view::Writer<'_>) {
                $(
                    out.text += concat!("        ", stringify!($field), ": ");
                    $crate::plan::view::Column::write(&self.$field, out);
                    out.text += ",\n";
                )*
            }
        }
    };
}
pub(crate) use view;
