//! Compares the bytes and the relocations of lines that name an undefined symbol.

use anyhow::Result;
use isagen_asm::{Home, Image};
use isagen_runtime::{Target, Value};

use super::{Line, Peer, run, source};
use crate::samples::Sample;
use crate::workbench::{needs_linker, object, spaced_hex};

/// Stands for the symbol in a sample, which prints it as `%` and this number.
const HANDLE: u32 = 987_654_321;

/// Each of `samples` with a symbol in each operand, bare and under each modifier, where isagen has a
/// relocation for that.
pub fn lines<'s>(peer: &Peer, samples: impl Iterator<Item = Sample<'s>>) -> Vec<Line> {
    let (model, tables) = (&peer.description.model, peer.description.text_tables());
    let mut values = vec!["symbol".to_owned()];
    // A pool's modifier is how an alias asks for a literal. Other assemblers have only the alias.
    let literals = peer.description.object_tables().literals;
    let is_pooled = |index| (literals.iter()).any(|it| it.pooled && it.modifier.index() == index);
    let modifiers = tables.modifiers.iter().enumerate();
    for (index, modifier) in modifiers.filter(|it| !is_pooled(it.0)) {
        let [before, after] = [modifier.before, modifier.after].map(|it| it.text(tables.text));
        // A modifier may make its symbol thread-local, so each has its own.
        values.extend(
            (before.len() + after.len() > 0).then(|| format!("{before}symbol{index}{after}")),
        );
    }
    let mut lines = Vec::new();
    for sample in samples {
        let form = model.form(sample.inst.form);
        let operands = form.operands.iter().enumerate();
        // An alias puts its own modifiers around a symbol.
        let values = if form.encoding.is_some() {
            &values[..]
        } else {
            &values[..1]
        };
        for (index, _) in
            operands.filter(|it| !it.1.fixed && model.class(it.1.class).takes_symbols())
        {
            let mut symbolic = sample;
            symbolic.inst.set(index, Value::Symbol(HANDLE));
            let text = symbolic.text();
            let texts = values
                .iter()
                .map(|it| text.replace(&format!("%{HANDLE}"), it));
            lines.extend(
                texts
                    .filter(|it| needs_linker(peer.isa, it))
                    .map(|it| (sample.inst.form, it)),
            );
        }
    }
    lines
}

/// How the two assemblers' objects of `lines` differ, if they do.
pub fn difference(peer: &Peer, lines: &[Line]) -> Result<Option<String>> {
    let text = source(lines);
    let ours = match object(peer.isa, &text, None) {
        Ok(object) => contents(peer, &object.to_elf()?)?,
        Err(error) => return Ok(Some(format!("does not assemble here: {error}"))),
    };
    Ok(match run(peer.command, &text)? {
        Ok(file) => Some(contents(peer, &file)?)
            .filter(|theirs| *theirs != ours)
            .map(|theirs| format!("is {ours} here, and {theirs} there")),
        Err(complaint) => Some(format!("is {ours} here, and refused there: {complaint}")),
    })
}

/// The bytes and the relocations of the `.text` in an ELF `file`, as a message shows them.
fn contents(peer: &Peer, file: &[u8]) -> Result<String> {
    let (image, tables) = (Image::parse(file)?, peer.description.object_tables());
    let Some(code) = image.sections.iter().find(|it| it.header.name == b".text") else {
        return Ok("nothing".to_owned());
    };
    let mut text = format!("`{}`", spaced_hex(code.bytes));
    for relocation in &code.relocations {
        let row = tables
            .relocations
            .iter()
            .find(|it| it.number == relocation.kind);
        let kind = row.map_or(format!("relocation {}", relocation.kind), |it| {
            it.name.text(tables.text).to_owned()
        });
        // The only defined symbols are labels that the assembler made, and named as it likes.
        let (symbol, addend) = match image.symbols.get(relocation.symbol) {
            Some(it) if it.home == Home::Undefined => (it.name.escape_ascii().to_string(), 0),
            other => (".text".to_owned(), other.map_or(0, |it| it.address as i64)),
        };
        let (addend, offset) = (addend.wrapping_add(relocation.addend), relocation.address);
        text += &format!(" with {kind} of {symbol}{addend:+} at {offset}");
    }
    Ok(text)
}
