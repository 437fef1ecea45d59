//! What generated Rust calls, so that each crate holds only what is particular to its target.

mod buffer;
mod names;

pub use crate::codec::fit::Bounds;
pub use buffer::{Buffer, Immediate, join, run_encoder};
pub use names::{entry_named, entry_text, has_entry};

/// Declares, for rustdoc, a struct with the methods of each view in the module `fields`.
#[doc(hidden)]
#[macro_export]
macro_rules! documented_views {
    ($($(#[$doc:meta])* $view:ident { $($operand:ident $class:ident)* })*) => {
        mod __types {
            pub use super::super::class::*;
            pub use ::core::primitive::i64;
        }

        $(
            $(#[$doc])*
            pub struct $view<'i>(super::layer::views::$view<'i>);

            impl<'i> $view<'i> {
                /// The view of `found`, if that has this form.
                pub fn of(
                    found: &'i $crate::Instruction<'i, super::__Target, $crate::Decoded>,
                ) -> ::core::option::Option<Self> {
                    super::layer::views::$view::of(found).map(Self)
                }

                $(
                    #[doc = ::core::concat!("The operand `", ::core::stringify!($operand), "`.")]
                    pub fn $operand(&self) -> __types::$class {
                        self.0.$operand()
                    }
                )*
            }
        )*
    };
}
