//! Tables to Rust: the statics, and a typed interface over them. The derive and `isagen gen` both
//! write this text.

mod accessors;
mod classes;
mod constructors;
mod names;
mod opcodes;

use std::fmt::Write;

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::plan::Description;
use crate::plan::view::Writer;
use names::Names;

/// The type that becomes the target.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// Its name. Its items go in a module with this name in snake case.
    pub name: &'a str,
    /// Its visibility, which the module has too.
    pub visibility: &'a str,
}

impl Description {
    /// A file of readable Rust that declares a target named after the description.
    pub fn to_rust_file(&self) -> String {
        let name = names::identifier(self.model.settings.name.to_upper_camel_case());
        format!(
            "// Written by `isagen gen`. Edit the description, not this file.\n\n\
             /// The `{}` instruction set.\n#[derive(Clone, Copy, Debug)]\npub struct {name};\n\n{}",
            self.model.settings.name,
            self.write_rust(
                Item {
                    name: &name,
                    visibility: "pub"
                },
                true
            )
        )
    }

    /// The Rust that makes `item`, a unit struct, this description's target.
    pub fn to_rust(&self, item: Item<'_>) -> String {
        self.write_rust(item, false)
    }

    fn write_rust(&self, Item { name, visibility }: Item<'_>, explain: bool) -> String {
        let mut module = names::identifier(name.to_snake_case());
        module += if module == name { "_isa" } else { "" };
        let mut out = Writer {
            text: String::new(),
            explain: explain.then_some(&self.model),
        };
        _ = write!(
            out.text,
            "/// The opcodes, registers, constructors and accessors of [`{name}`].\n\
             #[allow(warnings, clippy::all, clippy::pedantic)]\n#[rustfmt::skip]\n\
             {visibility} mod {module} {{\n\
             use ::isagen_runtime as runtime;\n\
             use super::{name} as __Target;\n\n"
        );
        let names = Names::new(&self.model);
        opcodes::write(&self.model, &names, &mut out);
        classes::write(&self.model, &names, &mut out.text);
        constructors::write(&self.model, &names, &mut out.text);
        accessors::write(self, &names, &mut out.text);
        out.text += "#[doc(hidden)]\npub mod tables {\n";
        let methods = self.write_views(&mut out);
        out.text += "}\n\nimpl runtime::Target for __Target {\n";
        for (method, view) in methods {
            _ = writeln!(
                out.text,
                "    #[inline]\n    fn {method}(&self) -> &{view} {{ tables::{method}::KNOWN }}"
            );
        }
        out.text += "}

impl runtime::Opcodes for __Target {
    type Opcode = Opcode;

    #[inline]
    fn opcode(form: runtime::FormId) -> Opcode { Opcode::ALL[form.index()] }
}

impl __Target {
    /// This target on the CPU with this name; `\"\"` is the description's default.
    pub fn cpu(name: &str) -> Result<runtime::Isa<'static, Self>, runtime::CpuError<'static>> {
        runtime::Isa::new(&__Target {}, name)
    }
}
}
";
        out.text
    }
}
