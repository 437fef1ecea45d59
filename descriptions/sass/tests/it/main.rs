//! SASS against recorded words, and the assembler's hooks.

mod attributes;
mod behaviours;
mod compile;
mod control;
mod cubin;
mod hazards;
mod memory;
mod records;
mod simulator;
mod vectors;

use std::path::Path;

use isagen_asm::{Assembler, Hooks, Sources};
use isagen_runtime::{Context, Style};
use isagen_sass::{Sass, SassHooks};

/// Raw code for sm_90, or a cubin, or the messages.
fn assemble(text: &str, as_cubin: bool) -> Result<Vec<u8>, String> {
    let (isa, mut hooks) = (Sass::cpu("sm_90").unwrap().erased(), SassHooks::new(&Sass));
    let asm = if as_cubin {
        Assembler::new(isa)
    } else {
        Assembler::at(isa, 0)
    };
    let object = Sources::default().assemble(asm, Path::new("k.s"), text.into(), &mut hooks);
    let bytes = object.and_then(|object| match as_cubin {
        true => hooks.container(&object).unwrap(),
        false => Ok(object.into_image()),
    });
    bytes.map_err(|error| error.to_string())
}

/// The warnings about raw code for sm_90: for each, its message and the lines that it points at.
fn warnings(text: &str) -> Vec<(String, Vec<usize>)> {
    let (asm, mut sources) = (
        Assembler::at(Sass::cpu("sm_90").unwrap().erased(), 0),
        Sources::default(),
    );
    sources
        .assemble(
            asm,
            Path::new("k.s"),
            text.into(),
            &mut SassHooks::new(&Sass),
        )
        .unwrap();
    let all = sources.warnings.into_iter();
    all.map(|it| (it.message, it.excerpts.iter().map(|at| at.line).collect()))
        .collect()
}

/// The text of one word at `address`.
fn print(cpu: &str, word: &[u8], address: u64, style: Style) -> String {
    let (isa, mut text) = (Sass::cpu(cpu).unwrap(), Vec::new());
    let decoded = isa.decode_word(word, &Context::at(address));
    isa.bind(decoded.unwrap_or_else(|| panic!("{word:02x?} is unknown")))
        .print(style, &mut text);
    String::from_utf8(text).unwrap()
}

/// The source text of each word of `code` for sm_90.
fn lines(code: &[u8]) -> Vec<String> {
    let words = code.chunks(16).zip((0..).step_by(16));
    words
        .map(|(word, address)| print("sm_90", word, address, Style::Source))
        .collect()
}
