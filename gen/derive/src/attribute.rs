//! Reads `#[isa(...)]`.

use syn::{Data, DeriveInput, Error, LitStr, Result};

const FLAGS: [&str; 4] = ["select", "run", "compiled", "serde"];

/// What `#[isa(...)]` says.
pub struct Attribute {
    /// The description, relative to `Cargo.toml`.
    pub path: LitStr,
    /// Whether to build the selector's automata.
    pub select: bool,
    /// Whether to add the behaviours, for the emulator.
    pub run: bool,
    /// Whether to add the compiled codecs.
    pub compiled: bool,
    /// Whether to implement serde's traits.
    pub serde: bool,
}

pub fn read(input: &DeriveInput) -> Result<Attribute> {
    let is_unit = matches!(&input.data, Data::Struct(data) if data.fields.is_empty());
    if !is_unit || !input.generics.params.is_empty() {
        let name = &input.ident;
        let message = format!("`InstrTable` needs a unit struct: `struct {name};`");
        return Err(Error::new(name.span(), message));
    }
    let (mut path, mut flags) = (None, [false; FLAGS.len()]);
    for attribute in input.attrs.iter().filter(|it| it.path().is_ident("isa")) {
        attribute.parse_nested_meta(|meta| {
            if let Some(flag) = FLAGS.iter().position(|name| meta.path.is_ident(name)) {
                flags[flag] = true;
            } else if meta.path.is_ident("path") && path.is_none() {
                path = Some(meta.value()?.parse()?);
            } else {
                let flags = FLAGS.join("`, `");
                let message = format!("expected one `path = \"...\"`, and any of `{flags}`");
                return Err(meta.error(message));
            }
            Ok(())
        })?;
    }
    let [select, run, compiled, serde] = flags;
    let missing = "name the description with `#[isa(path = \"...\")]`, relative to Cargo.toml";
    Ok(Attribute {
        path: path.ok_or_else(|| Error::new(input.ident.span(), missing))?,
        select,
        run,
        compiled,
        serde,
    })
}
