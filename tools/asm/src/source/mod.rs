//! Source text in the GNU assembler's style: statements, labels, directives and macros.

mod arguments;
mod cache;
mod conditions;
mod data;
mod directives;
mod files;
mod floats;
mod formats;
mod frames;
mod instructions;
mod lines;
mod macros;
mod options;
mod reader;
mod registers;
mod scan;
mod sections;
mod subsections;
mod symbols;
mod template;
mod versions;

use std::io;
use std::path::Path;

use isagen_runtime::FormId;

pub use self::arguments::Arguments;
pub use self::directives::is_built_in_directive;
pub use self::files::Sources;
pub(crate) use self::reader::Reader;
use crate::build::Assembler;
use crate::error::{Error, Location, Result};
use crate::object::Object;

/// The Rust that a target adds to the assembler: algorithms that no description can state.
pub trait Hooks {
    /// Runs a directive that is not built in, such as `.kernel`; false if it is not the target's.
    fn directive(
        &mut self,
        _name: &[u8],
        _args: &mut Arguments,
        _asm: &mut Assembler,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Is called for each instruction just before it is written, in source order.
    fn instruction(&mut self, _text: &[u8], _form: FormId, _asm: &mut Assembler) -> Result<()> {
        Ok(())
    }

    /// Runs after the last statement, while symbols and sections can still be added.
    fn end(&mut self, _asm: &mut Assembler) -> Result<()> {
        Ok(())
    }

    /// Changes the finished object, whatever format it is then written in.
    fn finish(&mut self, _object: &mut Object) -> Result<()> {
        Ok(())
    }

    /// The target's warnings, once [`Self::finish`] has run.
    fn warnings(&mut self) -> Vec<Error> {
        Vec::new()
    }

    /// The target's own file for `object`, in place of a relocatable ELF file.
    fn container(&mut self, _object: &Object) -> Option<Result<Vec<u8>>> {
        None
    }

    /// What to do with a file that holds the target's code in a form that isagen does not read.
    fn advice(&self, _file: &[u8]) -> Option<String> {
        None
    }

    /// Writes the source text of one of the target's own files.
    fn source(&self, _file: &[u8], _out: &mut dyn io::Write) -> Option<Result<()>> {
        None
    }
}

/// The [`Hooks`] of a target that needs none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHooks;

impl Hooks for NoHooks {}

impl Sources {
    /// Assembles `text`, which messages call `name`.
    pub fn assemble(
        &mut self,
        asm: Assembler,
        name: &Path,
        text: Vec<u8>,
        hooks: &mut dyn Hooks,
    ) -> Result<Object> {
        self.assemble_held(asm, name, text, hooks)
    }

    /// Like [`Self::assemble`], for text that is held in any other way, such as a mapped file.
    pub fn assemble_held(
        &mut self,
        asm: Assembler,
        name: &Path,
        text: impl AsRef<[u8]> + 'static,
        hooks: &mut dyn Hooks,
    ) -> Result<Object> {
        let (text, origin) = self.add(name, text)?;
        self.run(asm, &text, origin, hooks)
            .map_err(|error| self.quote(error))
    }

    fn run(
        &mut self,
        mut asm: Assembler,
        text: &[u8],
        origin: Location,
        hooks: &mut dyn Hooks,
    ) -> Result<Object> {
        // Compilers write a label for every 200 bytes or so.
        asm.symbols.reserve(text.len().min(1 << 24) / 200);
        let mut reader = Reader::new(&mut asm, self, hooks);
        reader.read(text, origin)?;
        let layout = reader.finish()?;
        let mut object = asm.resolve(&layout)?;
        hooks.finish(&mut object)?;
        hooks.warnings().into_iter().for_each(|it| self.warn(it));
        Ok(object)
    }
}

/// Assembles `text` for a target that needs no [`Hooks`].
pub fn assemble(asm: Assembler, text: impl Into<Vec<u8>>) -> Result<Object> {
    Sources::default().assemble(asm, Path::new("<text>"), text.into(), &mut NoHooks)
}
