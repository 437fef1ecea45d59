//! The stages of a probe. Each asks nvdisasm about all opcodes at once, as a run takes a third of
//! a second to start.

use anyhow::Result;

use super::fields::{self, Field, free_bits, neighbours};
use super::line::{BASE, Line};
use super::nvdisasm::Answer;
use super::oracle::Oracle;
use super::report::{ranges, skeleton, template, values};

/// Guard 0, so that it shows, and control fields that every instruction accepts.
const BLANK: u128 = 0x000f_e200 << 96;

/// Values of bits 72 to 90 to try where an opcode is unknown with all of them clear.
const BACKGROUNDS: [u128; 24] = [
    0x1, 0x2, 0x4, 0x8, 0x10, 0x20, 0x40, 0x80, 0x100, 0x1000, 0x2000, 0x4000, 0x8000, 0x10000,
    0x20000, 0x40000, 0x2008, 0x2010, 0x1010, 0x3010, 0x2018, 0x38e00, 0x3fe00, 0x7ffff,
];

/// The findings about one opcode.
pub struct Opcode {
    /// Bits 0 to 11, with bit 91 on top.
    pub number: u32,
    pub mnemonic: String,
    /// The probed word's text with the operands' bits, then one entry for each field.
    pub findings: Vec<String>,
}

/// Probes every opcode whose mnemonic `wanted` accepts, starting from words that have the bits
/// `set` set.
pub fn survey(
    oracle: &mut Oracle,
    set: u128,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Opcode>> {
    let mut words = legal_words(oracle, set)?;
    words.retain(|&word| oracle.line(word).is_some_and(|line| wanted(&line.mnemonic)));
    for _ in 0..3 {
        oracle.ask(words.iter().flat_map(|&word| neighbours(word)))?;
        words
            .iter_mut()
            .for_each(|word| *word = improve(oracle, *word));
    }
    oracle.ask(words.iter().flat_map(|&word| neighbours(word)))?;

    let flips = |&word: &u128| {
        fields::pairs(oracle, word)
            .into_iter()
            .map(move |(a, b)| word ^ 1 << a ^ 1 << b)
    };
    oracle.ask(words.iter().flat_map(flips).collect::<Vec<_>>())?;
    let probed: Vec<_> = words
        .iter()
        .map(|&word| (word, fields::fields(oracle, word)))
        .collect();
    let variants = |(word, fields): &(u128, Vec<Field>)| {
        fields
            .iter()
            .flat_map(|field| field.words(*word))
            .collect::<Vec<_>>()
    };
    oracle.ask(probed.iter().flat_map(variants))?;

    let mut reshaped = Vec::new();
    for entry in &probed {
        let kind = |word| oracle.line(word).map(skeleton);
        reshaped.extend(
            variants(entry)
                .into_iter()
                .filter(|&word| kind(word) != kind(entry.0)),
        );
    }
    reshaped.retain(|&word| oracle.valid(word).is_some());
    oracle.ask(reshaped.into_iter().flat_map(neighbours))?;

    let fullest = fullest_words(oracle, &probed)?;
    let describe = |((word, fields), full): (&(u128, Vec<Field>), u128)| {
        let line = oracle.line(*word)?;
        let dotted = |line: &Line| {
            line.modifiers
                .iter()
                .map(|m| format!(".{m}"))
                .collect::<String>()
        };
        let mut findings = vec![format!("{} {}", dotted(line), template(oracle, *word))];
        let entry =
            |field: &Field| format!("@{} {}", ranges(&field.0), values(oracle, *word, field));
        findings.extend(fields.iter().map(entry));
        let full = oracle.line(full).filter(|line| line.modifiers.len() > 1);
        findings.extend(full.map(|line| format!("order {}", dotted(line))));
        let number = (word & 0xfff | (word >> 91 & 1) << 12) as u32;
        Some(Opcode {
            number,
            mnemonic: line.mnemonic.clone(),
            findings,
        })
    };
    Ok(probed.iter().zip(fullest).filter_map(describe).collect())
}

/// For each opcode that exists, a word that nvdisasm prints.
fn legal_words(oracle: &mut Oracle, set: u128) -> Result<Vec<u128>> {
    let all: Vec<u128> = (0..1 << 13)
        .map(|n| BLANK | set | n & 0xfff | n >> 12 << 91)
        .collect();
    let (mut words, mut unknown) = (Vec::new(), all);
    // Some opcodes exist only with certain modifiers, such as the two types of a conversion.
    for backgrounds in [&[0][..], &BACKGROUNDS] {
        let vary = |&word: &u128| backgrounds.iter().map(move |bits| word | bits << 72);
        let tried: Vec<u128> = unknown.iter().flat_map(vary).collect();
        let answers = oracle.nvdisasm.disassemble(&tried, BASE)?;
        let mut tries = tried
            .chunks(backgrounds.len())
            .zip(answers.chunks(backgrounds.len()));
        unknown.retain(|_| {
            let Some((tried, answers)) = tries.next() else {
                return true;
            };
            let printed = answers
                .iter()
                .position(|answer| matches!(answer, Answer::Text(_)));
            let found = printed.or(answers.iter().position(|answer| *answer == Answer::Illegal));
            words.extend(found.map(|at| tried[at]));
            found.is_none()
        });
    }
    words.sort_by_key(|word| word & (0xfff | 1 << 91));
    oracle.ask(words.iter().copied())?;
    let refused: Vec<u128> = words
        .iter()
        .copied()
        .filter(|&w| oracle.line(w).is_none())
        .collect();
    // Some instructions insist on a stall or on a barrier.
    let near = |word: u128| {
        let controls = [0, 1 << 109, 7 << 110, 7 << 113, 3 << 106];
        controls
            .into_iter()
            .flat_map(move |control| neighbours(word ^ control))
    };
    oracle.ask(refused.iter().flat_map(|&word| near(word)))?;
    for word in words
        .iter_mut()
        .filter(|word| oracle.line(**word).is_none())
    {
        *word = near(*word)
            .find(|&word| oracle.line(word).is_some())
            .unwrap_or(*word);
    }
    Ok(words)
}

/// A neighbour that has fewer undefined values, or that shows an offset which is left out when
/// zero.
fn improve(oracle: &Oracle, word: u128) -> u128 {
    let Some(base) = oracle.line(word) else {
        return word;
    };
    let undefined = |line: &Line| {
        line.modifiers
            .iter()
            .chain(&line.operands)
            .filter(|text| super::line::is_invalid(text))
            .count()
    };
    let names = |line: &Line| {
        line.operands
            .concat()
            .replace(|c: char| !c.is_alphabetic(), "")
    };
    let better = |line: &Line| {
        let offset = line.modifiers == base.modifiers
            && line.numbers.len() == base.numbers.len() + 1
            && !line.operands.concat().contains('{')
            && names(line) == names(base);
        undefined(line) < undefined(base) || offset
    };
    let mut flipped = free_bits().map(|bit| word ^ 1 << bit);
    flipped
        .find(|&word| oracle.line(word).is_some_and(better))
        .unwrap_or(word)
}

/// For each opcode, a word with as many modifiers as can be found, which shows their order.
fn fullest_words(oracle: &mut Oracle, probed: &[(u128, Vec<Field>)]) -> Result<Vec<u128>> {
    let mut fullest: Vec<u128> = probed.iter().map(|(word, _)| *word).collect();
    for round in 0..probed
        .iter()
        .map(|(_, fields)| fields.len())
        .max()
        .unwrap_or(0)
    {
        let choices = |at: usize, word| {
            let field = probed[at].1.get(round).filter(|field| field.0[0] < 122);
            field.into_iter().flat_map(move |field| field.words(word))
        };
        oracle.ask(
            fullest
                .iter()
                .enumerate()
                .flat_map(|(at, &word)| choices(at, word)),
        )?;
        for (at, word) in fullest.iter_mut().enumerate() {
            let count = |word| oracle.valid(word).map(|line| line.modifiers.len());
            let keep = |best, next| {
                if count(next) > count(best) {
                    next
                } else {
                    best
                }
            };
            *word = choices(at, *word).fold(*word, keep);
        }
    }
    Ok(fullest)
}
