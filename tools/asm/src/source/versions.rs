//! `.symver`, which gives a symbol a name with a version of a shared library in it.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::build::{Definition, SymbolId};
use crate::error::{Location, Result, fail, quoted};

/// A `.symver`, which waits for the end of the file to learn whether its symbol is defined.
pub(super) struct Version {
    location: Location,
    original: SymbolId,
    name: Vec<u8>,
    /// How many `@` stand between the name and the version. Two make the version the default, and
    /// three do so if the symbol is defined.
    signs: usize,
    version: Vec<u8>,
    /// Whether the original name leaves the symbol table.
    removes: bool,
}

impl Reader<'_, '_> {
    pub(super) fn symbol_version(&mut self, args: &mut Arguments) -> Result<()> {
        let original = args.name(self.asm)?;
        args.expect(b',')?;
        let text = match args.peek() {
            [b'"', ..] => args.symbol_name()?,
            _ => args.until_comma().into(),
        };
        let (name, rest) = text.split_at(memchr::memchr(b'@', &text).unwrap_or(text.len()));
        let signs = rest.iter().take_while(|&&byte| byte == b'@').count();
        if name.is_empty() || !(1..=3).contains(&signs) || text.iter().any(u8::is_ascii_whitespace)
        {
            fail!("expected a name with a version, such as `name@V1` or `name@@V2`");
        }
        self.versions.push(Version {
            location: self.asm.location,
            original,
            name: name.to_vec(),
            signs,
            version: rest[signs..].to_vec(),
            removes: args.keyword_after_comma(b"remove") || signs == 3,
        });
        Ok(())
    }

    /// Adds the symbols that `.symver` asked for, or renames their originals.
    pub(super) fn name_versions(&mut self) -> Result<()> {
        let mut renamed = std::collections::HashMap::new();
        for version in std::mem::take(&mut self.versions) {
            let named = self.versioned_name(&version).and_then(|(name, renames)| {
                if !renames {
                    let copy = self.asm.symbols.duplicate(version.original, &name);
                    self.asm.origins.push((copy, version.location));
                } else if *renamed.entry(version.original).or_insert(name.clone()) != name {
                    let name = quoted(self.asm.name(version.original));
                    fail!("another version already takes the place of {name}");
                }
                Ok(())
            });
            self.errors.note(named, version.location)?;
        }
        for (symbol, name) in renamed {
            self.asm.symbols.rename(symbol, &name);
            self.asm.symbols[symbol].private = false;
        }
        Ok(())
    }

    /// The name in the symbol table, and whether it replaces the original's.
    fn versioned_name(&self, version: &Version) -> Result<(Vec<u8>, bool)> {
        let is_defined = self.asm.symbols[version.original].definition != Definition::Undefined;
        let signs: &[u8] = match (version.signs, is_defined) {
            (2, false) => fail!("a default version has to be defined in this file"),
            (1, _) | (_, false) => b"@",
            _ => b"@@",
        };
        let name = [&version.name, signs, &version.version].concat();
        Ok((name, version.removes || !is_defined))
    }
}
