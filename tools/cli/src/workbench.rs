//! What the author's tools work with: a target's whole description, and the real assembler.

use std::path::Path;

use anyhow::{Result, bail};
use isagen_asm::{Object, Sources};
use isagen_gen::{Description, Options};
use isagen_runtime::Isa;

use crate::targets::{self, Choice, Loaded};

/// The description of the target that `--isa` names. A built-in one is read from its own source.
pub fn describe(choice: &Choice) -> Result<Description> {
    let name = match choice.load(false)? {
        Loaded::File(description) => return Ok(*description),
        Loaded::BuiltIn(target) => target.feature_tables().name,
    };
    let options = Options {
        shipped: &targets::shipped,
        ..Options::default()
    };
    let text = format!("include <{name}>");
    Ok(Description::parse("", &text, &options)?)
}

/// The bytes that `isagen asm -f bin` gives for `text`. The error is one line, with no place.
pub fn assemble(isa: Isa, text: &str, base: u64) -> Result<Vec<u8>> {
    object(isa, text, Some(base)).map(Object::into_image)
}

/// Whether an object file of `text` leaves some of its bits to the linker.
pub fn needs_linker(isa: Isa, text: &str) -> bool {
    let sections = object(isa, text, None).map(|object| object.sections);
    sections.is_ok_and(|all| all.iter().any(|it| !it.relocations.is_empty()))
}

/// Assembles `text` at a fixed address, or for a linker.
pub fn object(isa: Isa, text: &str, base: Option<u64>) -> Result<Object> {
    let mut hooks = targets::hooks(isa.target());
    targets::with_machine(isa, |machine| {
        let asm = crate::asm::assembler(machine, base);
        match Sources::default().assemble(asm, Path::new("<line>"), text.into(), &mut *hooks) {
            Ok(object) => Ok(object),
            Err(error) => bail!("{}", error.diagnostics()[0].message),
        }
    })
}

/// `bytes` in hex, with spaces between them.
pub fn spaced_hex(bytes: &[u8]) -> String {
    let digits: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    digits.join(" ")
}
