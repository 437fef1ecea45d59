//! The text of registers and of enums' entries, for the types that stand for their classes.

use crate::cpu::Cpu;
use crate::tables::form::ClassKind;
use crate::target::Target;

/// How the entry of `class` with `value` prints.
pub fn entry_text(target: &impl Target, class: u16, value: u16) -> &str {
    let print = target.print_tables();
    entry(target, class, value).map_or("", |entry| print.entries[entry].text(print.text))
}

/// The value of the entry of `class` that prints as `text`, or of its register with that spelling.
pub fn entry_named(target: &impl Target, class: u16, text: &str) -> Option<u16> {
    let (forms, print) = (target.form_tables(), target.print_tables());
    let row = &forms.classes[usize::from(class)];
    let mut entries = row.entries.range();
    if let Some(entry) = entries.find(|&it| print.entries[it].text(print.text) == text) {
        return Some(forms.entries[entry].value);
    }
    let register = target.info_tables().register(text)?;
    (row.kind == ClassKind::Registers && has_entry(target, class, register.0)).then_some(register.0)
}

/// Whether `class` has an entry with `value` on any CPU.
pub fn has_entry(target: &impl Target, class: u16, value: u16) -> bool {
    entry(target, class, value).is_some()
}

fn entry(target: &impl Target, class: u16, value: u16) -> Option<usize> {
    let forms = target.form_tables();
    let class = &forms.classes[usize::from(class)];
    forms.entry_with_value(Cpu::UNCONDITIONAL, class, value.into())
}

/// Implements `Display`, `Debug` and `TryFrom` for the type of a class, in its module.
#[doc(hidden)]
#[macro_export]
macro_rules! class_traits {
    ($name:ident, $class:literal, $called:literal $(, $register:ident)?) => {
        impl ::core::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                super::__show($class, self.0, f)
            }
        }

        impl ::core::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                super::__show($class, self.0, f)
            }
        }

        impl ::core::convert::TryFrom<&str> for $name {
            type Error = super::Unexpected;

            #[inline]
            fn try_from(text: &str) -> ::core::result::Result<Self, super::Unexpected> {
                super::__named($class, text, $called).map(Self)
            }
        }

        $(
            impl ::core::convert::From<$name> for $crate::$register {
                #[inline]
                fn from(entry: $name) -> Self {
                    Self(entry.0)
                }
            }

            impl ::core::convert::TryFrom<$crate::$register> for $name {
                type Error = super::Unexpected;

                #[inline]
                fn try_from(it: $crate::$register) -> ::core::result::Result<Self, super::Unexpected> {
                    super::__member($class, it, $called).map(Self)
                }
            }
        )?
    };
}
