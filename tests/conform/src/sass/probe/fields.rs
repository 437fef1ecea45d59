//! Finds the fields of an opcode by flipping bits of one legal word, alone and in pairs.
//!
//! A bit that changes only a number belongs to that operand. Two other bits belong to one field
//! when flipping both does something else than flipping each.

use std::collections::BTreeMap;

use super::oracle::Oracle;

/// The bits that are neither opcode, guard nor control fields, but for the reuse flags.
pub fn free_bits() -> impl Iterator<Item = u32> + Clone {
    (16..91).chain(92..105).chain(122..126)
}

/// `word` and every word one free bit away.
pub fn neighbours(word: u128) -> impl Iterator<Item = u128> {
    free_bits().map(move |bit| word ^ 1 << bit).chain([word])
}

/// The widest field whose values are all tried.
const WIDEST: usize = 8;

/// Bits that together choose a modifier or the shape of an operand.
pub struct Field(pub Vec<u32>);

impl Field {
    /// `word` with each value of this field in turn.
    pub fn words(&self, word: u128) -> impl Iterator<Item = u128> {
        (0..1u128 << self.0.len()).map(move |value| {
            let place = |word: u128, (at, bit): (usize, &u32)| {
                word & !(1 << bit) | (value >> at & 1) << bit
            };
            self.0.iter().enumerate().fold(word, place)
        })
    }
}

/// The bits whose flip changes more than a number.
fn shaping_bits(oracle: &Oracle, word: u128) -> Vec<u32> {
    let same = |bit: &u32| match (oracle.line(word), oracle.line(word ^ 1 << bit)) {
        (Some(base), Some(line)) => line.same_shape(base),
        _ => false,
    };
    free_bits().filter(|bit| !same(bit)).collect()
}

/// The pairs of bits that might share a field: two that shape the text, or one that does and a
/// near one that seems to be ignored.
pub fn pairs(oracle: &Oracle, word: u128) -> Vec<(u32, u32)> {
    let shaping = shaping_bits(oracle, word);
    let ignored = |bit: &u32| oracle.line(word ^ 1 << bit) == oracle.line(word);
    let mut pairs = Vec::new();
    for &a in shaping.iter().filter(|&&bit| bit < 122) {
        pairs.extend(
            shaping
                .iter()
                .filter(|&&b| a < b && b < 122)
                .map(|&b| (a, b)),
        );
        pairs.extend(
            free_bits()
                .filter(|b| a.abs_diff(*b) <= 3 && ignored(b))
                .map(|b| (a, b)),
        );
    }
    pairs
}

/// Groups the bits that shape the text into fields. The words of [`pairs`] must have been asked.
pub fn fields(oracle: &Oracle, word: u128) -> Vec<Field> {
    let mut fields: Vec<Vec<u32>> = shaping_bits(oracle, word)
        .iter()
        .map(|&bit| vec![bit])
        .collect();
    let mut pairs = pairs(oracle, word);
    pairs.sort_by_key(|(a, b)| a.abs_diff(*b));
    for (a, b) in pairs
        .into_iter()
        .filter(|&(a, b)| interact(oracle, word, a, b))
    {
        let touched = |field: &&Vec<u32>| field.contains(&a) || field.contains(&b);
        let mut merged: Vec<u32> = fields.iter().filter(touched).flatten().copied().collect();
        merged.extend([a, b]);
        merged.sort_unstable();
        merged.dedup();
        if merged.len() <= WIDEST {
            fields.retain(|field| !touched(&field));
            fields.push(merged);
        }
    }
    fields.sort();
    fields.into_iter().map(Field).collect()
}

fn interact(oracle: &Oracle, word: u128, a: u32, b: u32) -> bool {
    let lines = [0, 1 << a, 1 << b, 1 << a | 1 << b].map(|flip| oracle.line(word ^ flip));
    let [Some(base), Some(first), Some(second), Some(both)] = lines else {
        let hidden = lines[1] == lines[0] || lines[2] == lines[0];
        return a.abs_diff(b) == 1 && !(hidden && lines[3].is_none());
    };
    let mut balance = BTreeMap::new();
    for (line, sign) in [(base, 1), (both, 1), (first, -1), (second, -1)] {
        let operands = line.operands.iter().filter(|_| a.abs_diff(b) <= 3);
        let parts = operands.flat_map(|text| text.split(['.', '|', '-', '~', '!', '#', ']']));
        for part in parts
            .chain(line.modifiers.iter().map(String::as_str))
            .filter(|p| !p.is_empty())
        {
            *balance.entry(part).or_insert(0) += sign;
        }
    }
    balance.values().any(|&count| count != 0)
}
