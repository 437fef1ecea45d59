//! Compares the text that the bytes of lines are listed as.

use anyhow::Result;
use isagen_runtime::{Isa, Style};

use super::{Line, Peer, run};
use crate::workbench::{assemble, spaced_hex};

/// How the two disassemblers differ on the bytes of `lines`, if they do.
pub fn difference(peer: &Peer, lines: &[Line]) -> Result<Option<String>> {
    let (mut input, mut ours, mut all) = (String::new(), Vec::new(), Vec::new());
    for (_, line) in lines {
        let bytes = assemble(peer.isa, line, 0)?;
        input.extend(
            bytes
                .iter()
                .map(|byte| format!("{byte:#04x} "))
                .chain(["\n".to_owned()]),
        );
        all.extend(bytes);
    }
    // For data that is no instruction, such as a literal, neither side has a line.
    for inst in peer.isa.decode_all(&all, 0).flatten() {
        ours.push(spellings(&peer.isa, &inst.to_inst(), inst.address()));
    }
    let theirs = match run(peer.command, &input)? {
        Ok(output) => instructions(peer, &String::from_utf8_lossy(&output)),
        Err(complaint) => return Ok(Some(format!("is refused there: {complaint}"))),
    };
    let squeezed = |text: &str| String::from_iter(text.split_whitespace());
    // A distance may have an optional sign, such as `#`, that an address lacks.
    let signs = &peer.description.model.settings.optional;
    let agree = |(ours, found): (&[String; 2], &String)| {
        let ([address, distance], found) =
            (ours.each_ref().map(|it| squeezed(it)), squeezed(found));
        let before = address
            .bytes()
            .zip(distance.bytes())
            .take_while(|it| it.0 == it.1)
            .count();
        // The address may start with the digits of the distance, as `0x10` does with those of `0`.
        let same = distance.get(..before).unwrap_or_default();
        let start = same.trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let signed = |sign| format!("{}{sign}{}", &distance[..start], &distance[start..]);
        found == address
            || address != distance
                && (found == distance || signs.chars().any(|it| found == signed(it)))
    };
    if ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agree) {
        return Ok(None);
    }
    let ours = Vec::from_iter(ours.iter().map(|it| it[1].as_str())).join("; ");
    let (bytes, theirs) = (spaced_hex(&all), theirs.join("; "));
    Ok(Some(format!(
        "is `{bytes}`, which lists as `{ours}` here, and as `{theirs}` there"
    )))
}

/// The text of a listing for `inst` at `address`, and that text with a distance for any branch target.
fn spellings(isa: &Isa, inst: &isagen_runtime::Inst, address: u64) -> [String; 2] {
    [Style::Listing, Style::Source].map(|style| {
        let mut text = Vec::new();
        isa.as_listed(inst, |listed| isa.print(listed, address, style, &mut text));
        String::from_utf8_lossy(&text).into_owned()
    })
}

/// The lines of a disassembler's `output`, without comments, directives and the brackets of packets.
fn instructions(peer: &Peer, output: &str) -> Vec<String> {
    let comments = &peer.description.model.settings.comments;
    let has_packets = peer.isa.target().packet_tables().exist();
    let lines = output.lines().map(|line| {
        let end = comments
            .iter()
            .filter_map(|it| line.find(it.as_str()))
            .min();
        let is_spare = |it: char| it.is_whitespace() || has_packets && "{}".contains(it);
        let words = line[..end.unwrap_or(line.len())]
            .trim_matches(is_spare)
            .split_whitespace();
        Vec::from_iter(words).join(" ")
    });
    lines
        .filter(|it| !it.is_empty() && !it.starts_with('.'))
        .collect()
}
