//! Explains bytes: each instruction in them, or the encodings that they are nearest to.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use isagen_gen::Description;
use isagen_gen::model::{Encoding, Form};
use isagen_runtime::{Context, Decoded, FormId, Isa, SpaceId};

use super::drawing::{self, BOLD, WRONG};
use super::nearest::SHOWN;
use crate::layout;
use crate::workbench::spaced_hex;

pub fn explain(
    description: &Description,
    isa: Isa,
    bytes: &[u8],
    base: u64,
    out: &mut String,
) -> Result<()> {
    ensure!(!bytes.is_empty(), "there are no bytes to explain");
    let from = |address: u64| &bytes[address.wrapping_sub(base) as usize..];
    for decoded in isa.decode_all(bytes, base) {
        match decoded {
            Ok(decoded) => known(description, isa, &decoded, from(decoded.address()), out),
            Err(unknown) => {
                let why = unknown_packet(description, isa, from(unknown.address), out);
                bail!("{unknown}{why}");
            }
        }
    }
    Ok(())
}

/// Draws an instruction that was `decoded` from the start of `bytes`.
fn known(description: &Description, isa: Isa, decoded: &Decoded, bytes: &[u8], out: &mut String) {
    let (instruction, hex) = (isa.bind(*decoded), spaced_hex(&bytes[..decoded.len.into()]));
    _ = writeln!(out, "{BOLD}{instruction}{BOLD:#}    {hex}\n");
    let (inst, bits) = (instruction.to_inst(), Some(decoded.bits));
    drawing::instruction(description, isa, &inst, bits, out);
}

/// The first `len` of `bytes` as one integer, with zeros for those that are missing.
fn word(isa: Isa, bytes: &[u8], len: usize) -> u128 {
    let mut own = bytes[..len.min(bytes.len())].to_vec();
    own.resize(len, 0);
    if !isa.forms().big_endian {
        own.reverse();
    }
    own.iter()
        .fold(0, |word, &byte| word << 8 | u128::from(byte))
}

/// Explains the words that start `bytes` up to the one at fault, and gives the end of the message.
fn unknown_packet(
    description: &Description,
    isa: Isa,
    bytes: &[u8],
    out: &mut String,
) -> &'static str {
    let packets = isa.target().packet_tables();
    if !packets.exist() {
        nearest(description, isa, SpaceId::MAIN, bytes, None, out);
        return "";
    }
    let (len, pair) = (usize::from(packets.word_bytes), &packets.pair);
    for bytes in bytes.chunks(len).take(packets.words.into()) {
        let bits = word(isa, bytes, len) as u64;
        let frame = packets.frame.take(bits) as u8;
        if frame == pair.frame && !packets.spaces.is_empty() && bytes.len() == len {
            let [high, low] = pair.select;
            let select = high.take(bits) << low.width | low.take(bits);
            let Some(&(first, second)) = packets.spaces.get(select as usize) else {
                return ": its framing says that it holds two sub-words, but of no known spaces";
            };
            for (space, half) in [(first, pair.first), (second, pair.second)] {
                let half = half.take(bits);
                match isa.decode_bits(space, half.into(), &Context::default()) {
                    Some(mut decoded) => {
                        decoded.len = len as u8;
                        known(description, isa, &decoded, bytes, out);
                    }
                    None => nearest(description, isa, space, bytes, Some(half.into()), out),
                }
            }
            return ": its framing says that it holds two sub-words";
        }
        let Some(decoded) = isa.decode_word(bytes, &Context::default()) else {
            nearest(description, isa, SpaceId::MAIN, bytes, None, out);
            return "";
        };
        known(description, isa, &decoded, bytes, out);
        if frame == packets.last {
            return ": each word is known, but a prefix, a producer or the framing is out of place";
        }
    }
    ": no word's framing ends the packet"
}

/// Draws the forms of `space` whose fixed bits differ least from `bytes`, or from `sub_word`.
fn nearest(
    description: &Description,
    isa: Isa,
    space: SpaceId,
    bytes: &[u8],
    sub_word: Option<u128>,
    out: &mut String,
) {
    let model = &description.model;
    let forms = model.forms().filter(|(_, form)| form.space == space);
    let near = forms.filter_map(|(id, form)| {
        let encoding = form.encoding?;
        let len = usize::from(encoding.width.div_ceil(8));
        let bits = sub_word.unwrap_or_else(|| word(isa, bytes, len));
        let given = word(isa, &[0xff; 16][..bytes.len().min(16)], len);
        let wrong = (bits ^ encoding.value) & encoding.mask & given;
        // A short form has few bits that could differ, so the length that was given counts too.
        let misfit = usize::from(sub_word.is_none() && len < bytes.len() && bytes.len() <= 16);
        let distance = wrong.count_ones() as usize + 2 * misfit;
        let lacks_features = !isa.cpu().satisfies(form.needs);
        let order = (distance, len > bytes.len(), lacks_features);
        Some((order, id, encoding, bits, wrong))
    });
    let mut near: Vec<_> = near.collect();
    near.sort_by_key(|it| it.0);
    let shown = spaced_hex(&bytes[..bytes.len().min(16)]);
    _ = writeln!(out, "{BOLD}The nearest encodings to {shown}{BOLD:#}\n");
    for (_, id, encoding, bits, wrong) in near.into_iter().take(SHOWN) {
        let form = model.form(id);
        drawing::heading(description, form, out);
        let mut faults = Vec::new();
        if usize::from(encoding.width) > 8 * bytes.len() {
            faults.push(format!("it takes {} bytes", encoding.width.div_ceil(8)));
        }
        if !isa.cpu().satisfies(form.needs) {
            faults.push(format!("it needs {}", model.features.text(form.needs)));
        }
        faults.extend(wrong_bits(&encoding, wrong));
        if faults.is_empty() {
            faults.push(refusal(description, isa, id, form, bits));
        }
        let faults = format!("{WRONG}{}{WRONG:#}", faults.join("; "));
        drawing::fact("but", &faults, out);
        for row in layout::rows(model, form, &encoding) {
            if wrong == 0 || row.iter().any(|field| field.digits(wrong).contains('1')) {
                drawing::fields(&row, bits, wrong, out);
            }
        }
        out.push('\n');
    }
}

fn wrong_bits(encoding: &Encoding, wrong: u128) -> impl Iterator<Item = String> {
    [(wrong & encoding.value, 1), (wrong & !encoding.value, 0)]
        .into_iter()
        .filter(|(mask, _)| *mask != 0)
        .map(|(mask, value)| {
            let bits: Vec<_> = (0..128).filter(|bit| mask >> bit & 1 == 1).collect();
            let noun = if bits.len() == 1 { "bit" } else { "bits" };
            format!("{noun} {} should be {value}", layout::positions(&bits))
        })
}

/// Why `form` does not take `bits`, although its fixed bits match.
fn refusal(description: &Description, isa: Isa, id: FormId, form: &Form, bits: u128) -> String {
    let (forms, cpu) = (isa.forms(), isa.cpu());
    for (field, operand) in forms.fields(id).zip(&form.operands) {
        let value = forms.read(cpu, field, bits, &Context::default());
        if value.is_none_or(|value| forms.code(cpu, field, value, 0).is_err()) {
            let (name, class) = (&operand.name, description.model.class(operand.class));
            let code = forms.take(field, bits) >> class.scale;
            return format!("`{name}` is {code}, which `{}` does not have", class.name);
        }
    }
    if !forms.form(id).takes(false) {
        return "it stands only after a prefix".to_owned();
    }
    let conditions = form
        .constraints
        .iter()
        .map(|it| description.sources.text(it.0));
    format!(
        "it requires `{}`",
        Vec::from_iter(conditions).join("` and `")
    )
}
