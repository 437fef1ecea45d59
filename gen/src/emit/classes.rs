//! A type for each class of registers or names, and a constant for each register.

use std::fmt::Write;

use isagen_runtime::tables::form::ClassKind;

use super::names::{self, Names, doc};
use crate::model::{Class, Model};

pub(super) fn write(model: &Model, names: &Names, out: &mut String) {
    *out += "/// A type for each class of registers or names, with a constant for each entry.\n\
             pub mod class {\n";
    for (class, name) in model.classes.values().zip(&names.classes) {
        if class.is_named() && class.base.is_none() {
            write_class(model, names, class, name, out);
        }
    }
    *out += "}\n\n/// The registers, each in the largest class that holds it.\npub mod reg {\n    \
             use super::class;\n";
    for (id, (register, name)) in model.registers.iter().zip(&names.registers).enumerate() {
        let class = &names.classes[register.class.index()];
        _ = writeln!(
            out,
            "    pub const {name}: class::{class} = class::{class}({id});"
        );
    }
    *out += "}\n\n";
}

fn write_class(model: &Model, names: &Names, class: &Class, name: &str, out: &mut String) {
    let is_registers = class.kind == ClassKind::Registers;
    _ = writeln!(
        out,
        "    {}\n    #[derive(Clone, Copy, Debug, PartialEq, Eq)]\n    pub struct {name}(pub(super) u16);\n    \
         impl {name} {{",
        doc(if class.doc.is_empty() {
            &class.called
        } else {
            &class.doc
        })
    );
    let mut entries: Vec<_> = class.entries.iter().collect();
    entries.sort_by_key(|entry| entry.value);
    entries.dedup_by_key(|entry| entry.value);
    let constants = entries.iter().map(|entry| match is_registers {
        true => names.registers[usize::from(entry.value)].clone(),
        false => names::entry(model, &entry.text),
    });
    for (entry, constant) in entries.iter().zip(names::distinct(constants, &[])) {
        _ = writeln!(
            out,
            "        pub const {constant}: Self = Self({});",
            entry.value
        );
    }
    let runs = entries.chunk_by(|a, b| b.value - a.value == 1 && b.code == a.code.wrapping_add(1));
    let runs: Vec<_> = runs.map(|run| (run[0], run[run.len() - 1])).collect();
    *out += "        /// The bits that stand for it in this class.\n        #[inline]\n        \
             pub const fn code(self) -> usize {\n            (match self.0 {\n";
    for (index, (first, last)) in runs.iter().enumerate() {
        let pattern = if index + 1 == runs.len() {
            "_".to_owned()
        } else {
            format!("..={}", last.value)
        };
        _ = writeln!(
            out,
            "                {pattern} => self.0 - {} + {},",
            first.value, first.code
        );
    }
    *out += "            }) as usize\n        }\n        /// The entry that `code` stands for.\n        \
             #[inline]\n        pub const fn from_code(code: usize) -> ::core::option::Option<Self> {\n            \
             match code {\n";
    for (first, last) in runs {
        let (low, high, value) = (first.code, last.code, first.value);
        _ = writeln!(
            out,
            "                {low}..={high} => Some(Self(code as u16 - {low} + {value})),"
        );
    }
    *out += "                _ => None,\n            }\n        }\n    }\n";
    let conversions = [
        ("Value", "Self::Number(entry.0 as i64)"),
        ("Register", "Self(entry.0)"),
    ];
    for (into, body) in &conversions[..1 + usize::from(is_registers)] {
        _ = writeln!(
            out,
            "    impl ::core::convert::From<{name}> for ::isagen_runtime::{into} {{\n        \
             #[inline]\n        fn from(entry: {name}) -> Self {{ {body} }}\n    }}"
        );
    }
}
