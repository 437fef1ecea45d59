//! Raw code as text that has its addresses: Intel HEX, and what Verilog's `$readmemh` reads.
//!
//! An address in Intel HEX counts the bytes that keep the cells. One for `$readmemh` counts *rows*:
//! cells, or where those are bytes, the description's words.

use std::fmt::Write;

use ihex::Record;
use isagen_runtime::{Isa, Word};

use crate::build::read_word;
use crate::error::{Error, Result, fail, quoted};
use crate::hex::without_mark;
use crate::limits::MAX_FILL;
use crate::target::IsaExt;

/// The most bytes in a record that is written.
const RECORD: u64 = 16;

/// Fails unless `bytes` are whole cells of `isa`, with zeros above each.
pub fn check_cells(isa: &Isa, bytes: &[u8]) -> Result<()> {
    let (bits, size) = (isa.cell().bits, isa.cell().bytes() as usize);
    if !bytes.len().is_multiple_of(size) {
        fail!(
            "{} bytes are no whole number of cells of {size} bytes",
            bytes.len()
        );
    }
    let mut cells = bytes.chunks(size).take_while(|_| bits % 8 != 0);
    match cells.position(|it| read_word(it, isa.is_big_endian()) >> bits != 0) {
        Some(index) => fail!("cell {index} has more than {bits} bits; is the byte order right?"),
        None => Ok(()),
    }
}

/// `bytes`, which start at the address `base`, as Intel HEX.
pub fn ihex(isa: &Isa, base: u64, mut bytes: &[u8]) -> Result<Vec<u8>> {
    let mut offset = isa.cell().size(base);
    if offset.saturating_add(bytes.len() as u64) > 1 << 32 {
        fail!("Intel HEX holds only the first 4 GiB");
    }
    let (mut records, mut segment) = (Vec::new(), 0);
    while !bytes.is_empty() {
        if offset >> 16 != segment {
            segment = offset >> 16;
            records.push(Record::ExtendedLinearAddress(segment as u16));
        }
        let (own, rest) = bytes.split_at(bytes.len().min((RECORD - offset % RECORD) as usize));
        records.push(Record::Data {
            offset: offset as u16,
            value: own.to_vec(),
        });
        (offset, bytes) = (offset + own.len() as u64, rest);
    }
    records.push(Record::EndOfFile);
    let text = ihex::create_object_file_representation(&records).map_err(Error::new)?;
    Ok(text.into_bytes())
}

/// The first address of Intel HEX, and its bytes from there on, with zeros in any gaps.
pub fn read_ihex(isa: &Isa, file: &[u8]) -> Result<(u64, Vec<u8>)> {
    let (mut pieces, mut segment, mut has_ended) = (Vec::new(), 0, false);
    let text = String::from_utf8_lossy(without_mark(file)?).replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    for (number, line) in lines.filter(|it| !it.1.is_empty()) {
        let record = Record::from_record_string(line);
        match record.map_err(|error| Error::new(format_args!("line {number}: {error}")))? {
            _ if has_ended => fail!("line {number} follows the record that ends the file"),
            Record::Data { offset, value } => pieces.push((segment + u64::from(offset), value)),
            Record::ExtendedSegmentAddress(high) => segment = u64::from(high) << 4,
            Record::ExtendedLinearAddress(high) => segment = u64::from(high) << 16,
            Record::EndOfFile => has_ended = true,
            Record::StartSegmentAddress { .. } | Record::StartLinearAddress(_) => {}
        }
    }
    if !has_ended {
        fail!("no record ends the file; is it cut short?");
    }
    joined(isa, pieces)
}

/// The bits in a row of `$readmemh`, and the bytes that keep one.
fn row(isa: &Isa) -> (u32, u64) {
    match (isa.cell().bits, u64::from(isa.objects().word)) {
        (8, word) => (8 * word as u32, word),
        (bits, _) => (bits.into(), isa.cell().bytes()),
    }
}

/// `bytes`, which start at the address `base`, for `$readmemh`. Zeros fill the last row.
pub fn memh(isa: &Isa, base: u64, bytes: &[u8]) -> Result<Vec<u8>> {
    let ((bits, size), offset) = (row(isa), isa.cell().size(base));
    if !offset.is_multiple_of(size) {
        fail!("the address {base:#x} does not start a word of {size} bytes");
    }
    let (mut text, digits) = (format!("@{:x}\n", offset / size), bits.div_ceil(4) as usize);
    for row in bytes.chunks(size as usize) {
        let mut row = row.to_vec();
        row.resize(size as usize, 0);
        _ = writeln!(text, "{:0digits$x}", read_word(&row, isa.is_big_endian()));
    }
    Ok(text.into_bytes())
}

/// The first address of text for `$readmemh`, if it has any, and its bytes with zeros in any gaps.
pub fn read_memh(isa: &Isa, file: &[u8]) -> Result<(Option<u64>, Vec<u8>)> {
    let ((bits, size), text) = (row(isa), String::from_utf8_lossy(without_mark(file)?));
    let (mut pieces, mut rest) = (vec![(0, Vec::new())], text.trim_start());
    while !rest.is_empty() {
        let line = || 1 + text[..text.len() - rest.len()].matches('\n').count();
        let end = match rest.as_bytes() {
            [b'/', b'/', ..] => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(length) => length + 4,
                None => fail!("line {}: this comment is not closed", line()),
            },
            _ => {
                let is_last = |it: char| it.is_whitespace() || it == '/';
                let ends = rest.char_indices().skip(1).find(|it| is_last(it.1));
                let word = &rest[..ends.map_or(rest.len(), |it| it.0)];
                let digits = word.strip_prefix('@').unwrap_or(word).replace('_', "");
                let number = u128::from_str_radix(&digits, 16)
                    .ok()
                    .filter(|_| !digits.starts_with('+'));
                let word_fault = |what: &str| {
                    Error::new(format_args!(
                        "line {}: {} {what}",
                        line(),
                        quoted(word.as_bytes())
                    ))
                };
                let number = number.ok_or_else(|| word_fault("is no number in hex"))?;
                if word.starts_with('@') {
                    let offset = u64::try_from(number)
                        .ok()
                        .and_then(|it| it.checked_mul(size));
                    pieces.push((
                        offset.ok_or_else(|| word_fault("is past the last address"))?,
                        Vec::new(),
                    ));
                } else if number.unbounded_shr(bits) != 0 {
                    return Err(word_fault(&format!("has more than {bits} bits")));
                } else if let Some((_, bytes)) = pieces.last_mut() {
                    bytes.extend(Word::new(number, size as u8, isa.is_big_endian()).iter());
                }
                word.len()
            }
        };
        rest = rest[end..].trim_start();
    }
    let has_address = pieces.len() > 1;
    joined(isa, pieces).map(|(base, bytes)| (has_address.then_some(base), bytes))
}

/// The least address of `pieces`, each of which is bytes at an offset, and all of them in place.
fn joined(isa: &Isa, mut pieces: Vec<(u64, Vec<u8>)>) -> Result<(u64, Vec<u8>)> {
    pieces.retain(|it| !it.1.is_empty());
    pieces.sort_by_key(|it| it.0);
    let (cell, mut image) = (isa.cell(), Vec::new());
    let base = cell.count(pieces.first().map_or(0, |it| it.0));
    for (offset, bytes) in pieces {
        let (address, start) = (cell.count(offset), offset - base * cell.bytes());
        if start < image.len() as u64 {
            fail!("the address {address:#x} is given twice");
        } else if start > MAX_FILL {
            fail!(
                "the address {address:#x} is more than {} MiB past the first",
                MAX_FILL >> 20
            );
        }
        image.resize(start as usize, 0);
        image.extend(bytes);
    }
    Ok((base, image))
}
