//! Where `.debug_frame` holds code offsets. A DWARF reader tells what the entries mean but not
//! where their fields stand, so this walks them.

use super::number;

/// The description of one function's frames.
#[derive(Debug)]
pub struct Entry {
    /// Where the function's address stands. Its length follows, and both have 8 bytes.
    pub at: usize,
    pub length: u64,
    /// The bytes in a unit of an advance.
    pub factor: u64,
    /// Where each advance of 4 bytes stands, and how far it goes in bytes.
    pub advances: Vec<(usize, u64)>,
}

/// The entries of `data`, unless it has something that NVIDIA's compiler does not write.
pub fn entries(data: &[u8]) -> Option<Vec<Entry>> {
    let (mut entries, mut at, mut factor) = (Vec::new(), 0, None);
    while at < data.len() {
        let is_64 = number(data, at, 4)? == 0xffff_ffff;
        let end = (at + 12).checked_add(number(data, at + 4, 8).filter(|_| is_64)? as usize)?;
        let data = data.get(..end)?;
        if number(data, at + 12, 8)? == u64::MAX {
            let [3, 0, this @ 1..0x80, ..] = *data.get(at + 20..)? else {
                return None;
            };
            // Entries share a factor, so which of them a function refers to does not matter.
            if *factor.get_or_insert(u64::from(this)) != u64::from(this) {
                return None;
            }
        } else {
            let (length, factor) = (number(data, at + 28, 8)?, factor?);
            entries.push(Entry {
                at: at + 20,
                length,
                factor,
                advances: advances(data, at + 36, factor)?,
            });
        }
        at = end;
    }
    Some(entries)
}

fn advances(data: &[u8], mut at: usize, factor: u64) -> Option<Vec<(usize, u64)>> {
    let mut advances = Vec::new();
    while let Some(&operation) = data.get(at) {
        at += 1;
        let (numbers, has_block) = match operation {
            0x04 => {
                advances.push((at, number(data, at, 4)? * factor));
                at += 4;
                (0, false)
            }
            0x00 | 0x0a | 0x0b | 0xc0.. => (0, false),
            0x06..=0x08 | 0x0d | 0x0e | 0x13 | 0x80.. => (1, false),
            0x05 | 0x09 | 0x0c | 0x11 | 0x12 | 0x14 | 0x15 => (2, false),
            0x0f => (0, true),
            0x10 | 0x16 => (1, true),
            _ => return None,
        };
        for _ in 0..numbers {
            at += data.get(at..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        if has_block {
            at += usize::from(*data.get(at).filter(|&&length| length < 0x80)?) + 1;
        }
    }
    Some(advances)
}
