//! Reads `#[isa(...)]`.

use syn::{Data, DeriveInput, Error, LitStr, Result};

pub struct Attribute {
    pub path: LitStr,
    pub select: bool,
}

pub fn read(input: &DeriveInput) -> Result<Attribute> {
    let is_unit = matches!(&input.data, Data::Struct(data) if data.fields.is_empty());
    if !is_unit || !input.generics.params.is_empty() {
        let message = format!(
            "`InstrTable` needs a unit struct: `struct {};`",
            input.ident
        );
        return Err(Error::new(input.ident.span(), message));
    }
    let (mut path, mut select) = (None, false);
    for attribute in input
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("isa"))
    {
        attribute.parse_nested_meta(|meta| {
            if meta.path.is_ident("select") {
                select = true;
            } else if meta.path.is_ident("path") && path.is_none() {
                path = Some(meta.value()?.parse()?);
            } else {
                return Err(meta.error("expected one `path = \"...\"`, and perhaps `select`"));
            }
            Ok(())
        })?;
    }
    let missing = "name the description with `#[isa(path = \"...\")]`, relative to Cargo.toml";
    Ok(Attribute {
        path: path.ok_or_else(|| Error::new(input.ident.span(), missing))?,
        select,
    })
}
