//! Compares the bytes of lines that have no symbols.

use anyhow::Result;
use isagen_asm::{Image, hex};

use super::{Line, Peer, run, source};
use crate::workbench::{assemble, spaced_hex};

/// How the two assemblers differ on `lines`, if they do.
pub fn difference(peer: &Peer, lines: &[Line]) -> Result<Option<String>> {
    let text = source(lines);
    // A branch to an address near 0 may not reach from further down.
    let ours = match assemble(peer.isa, &text, 0) {
        Ok(bytes) => bytes,
        Err(error) => return Ok(Some(format!("does not assemble here: {error}"))),
    };
    let theirs = match run(peer.command, &text)? {
        Ok(output) if output == ours => return Ok(None),
        Ok(output) => match code(output) {
            bytes if bytes == ours => return Ok(None),
            bytes if bytes.is_empty() => "nothing there".to_owned(),
            bytes => format!("`{}` there", spaced_hex(&bytes[..bytes.len().min(64)])),
        },
        Err(complaint) => format!("refused there: {complaint}"),
    };
    let ours = spaced_hex(&ours);
    Ok(Some(format!("is `{ours}` here, and {theirs}")))
}

/// The code in an ELF file, in a listing with `encoding: [...]` comments, in hex, or else raw.
fn code(output: Vec<u8>) -> Vec<u8> {
    if let Ok(image) = Image::parse(&output) {
        let text = image.sections.iter().find(|it| it.header.name == b".text");
        return text.map_or(Vec::new(), |section| section.bytes.to_vec());
    }
    let text = String::from_utf8_lossy(&output);
    let lists = text.lines().filter_map(|it| it.split_once("encoding: ["));
    let lists: String = lists.map(|(_, list)| list).collect();
    match lists.is_empty() {
        true => hex::read(&output).unwrap_or(output),
        false => hex::read(lists.as_bytes()).unwrap_or(output),
    }
}
