//! Tables to Rust: the statics, and a typed interface over them. The derive and `isagen gen` both
//! expand to these tokens.

mod accessors;
mod classes;
mod compiled;
mod constructors;
mod docs;
mod expression;
mod names;
mod opcodes;
mod readers;
mod serde;
mod tables;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::plan::Description;
use crate::plan::view::Audience;
use names::Names;
use readers::Readers;

/// The type that becomes the target.
#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// The type's name. The generated items go in a module with this name in snake case.
    pub name: &'a str,
    /// The type's visibility, such as `pub(crate)`, which the module has too.
    pub visibility: &'a str,
}

impl Description {
    /// A file that declares a target named after the description. The rows of its tables have
    /// comments, so that people can read it once it is formatted.
    pub fn to_rust_file(&self) -> TokenStream {
        let name = names::identifier(self.model.settings.name.to_upper_camel_case());
        let item = Item {
            name: &name,
            visibility: "pub",
        };
        let module = self.module(item, Audience::People(&self.model));
        let doc = format!(" The `{}` instruction set.", self.model.settings.name);
        let name = format_ident!("{name}");
        quote! {
            #[doc = #doc]
            #[derive(Clone, Copy, Debug)]
            pub struct #name;

            #module
        }
    }

    /// The Rust that makes `item`, a unit struct, this description's target.
    ///
    /// # Panics
    /// If the name or the visibility of `item` is not Rust.
    pub fn to_rust(&self, item: Item<'_>) -> TokenStream {
        self.module(item, Audience::Compiler)
    }

    fn module(&self, Item { name, visibility }: Item<'_>, audience: Audience<'_>) -> TokenStream {
        let mut module = names::identifier(name.to_snake_case());
        module += if module == name { "_isa" } else { "" };
        let doc = format!(" The opcodes, registers, constructors and accessors of [`{name}`].");
        let (name, module) = (format_ident!("{name}"), format_ident!("{module}"));
        let visibility: TokenStream = visibility.parse().expect("a visibility");
        let names = Names::new(&self.model);
        let docs = docs::of_forms(self);
        let readers = &Readers::new(self, &names);
        let compiled = self
            .compiled
            .then(|| compiled::tokens(self, &names, &docs, readers));
        let compiled = compiled.unwrap_or_default();
        let items = [
            opcodes::tokens(&self.model, &names, &docs),
            classes::tokens(&self.model, &names),
            constructors::tokens(&self.model, &names, &docs, &compiled.has_encoder),
            accessors::tokens(self, &names, &docs, readers),
            compiled.items,
            match self.serde {
                true => serde::tokens(&self.model, &names),
                false => TokenStream::new(),
            },
            tables::tokens(self, audience, compiled.hook),
        ];
        quote! {
            #[doc = #doc]
            #[allow(warnings, clippy::all, clippy::pedantic)]
            #[rustfmt::skip]
            #visibility mod #module {
                use ::isagen_runtime as runtime;
                use super::#name as __Target;

                impl __Target {
                    /// This target on the CPU with this name; `""` is the description's default.
                    pub fn cpu(
                        name: &str,
                    ) -> Result<runtime::Isa<'static, Self>, runtime::CpuError<'static>> {
                        runtime::Isa::new(&__Target {}, name)
                    }
                }

                #(#items)*
            }
        }
    }
}
