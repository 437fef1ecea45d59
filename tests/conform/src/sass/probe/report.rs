//! Writes what was found about an opcode in a few lines.

use super::fields::{Field, free_bits};
use super::line::{Line, Number, is_invalid};
use super::oracle::Oracle;

/// `16..23,40` for a list of bits.
pub fn ranges(bits: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}..{last}"),
        _ => run[0].to_string(),
    };
    bits.chunk_by(|a, b| a + 1 == *b)
        .map(range)
        .collect::<Vec<_>>()
        .join(",")
}

/// The operands of `word`, with each number replaced by its bits, lowest first: `s` marks a
/// signed field, `*4` a scale, `pc` a relative one and `f-45` a float that starts near 1e-45.
pub fn template(oracle: &Oracle, word: u128) -> String {
    let Some(base) = oracle.line(word) else {
        return String::new();
    };
    let mut places = (0..base.numbers.len()).map(|at| place(oracle, word, base, at));
    let fill = |c| {
        if c == '#' {
            places.next().unwrap_or_default()
        } else {
            String::from(c)
        }
    };
    base.operands.join(", ").chars().map(fill).collect()
}

fn place(oracle: &Oracle, word: u128, base: &Line, at: usize) -> String {
    let value = |line: &Line| match line.numbers[at] {
        Number::Integer(value) | Number::Relative(value) => value as f64,
        Number::Float(value) => value,
    };
    let float = matches!(base.numbers[at], Number::Float(_));
    let mut weights: Vec<(u32, f64)> = free_bits()
        .filter_map(|bit| {
            let line = oracle
                .line(word ^ 1 << bit)
                .filter(|line| line.same_shape(base))?;
            let sign = if word >> bit & 1 == 1 { -1.0 } else { 1.0 };
            let changed = value(line).to_bits() != value(base).to_bits();
            changed.then(|| (bit, sign * (value(line) - value(base))))
        })
        .collect();
    if !float {
        weights.sort_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
    }
    let (Some(&(_, low)), Some(&(_, high))) = (weights.first(), weights.last()) else {
        return format!("{{={}}}", value(base));
    };
    let bits: Vec<u32> = weights.iter().map(|&(bit, _)| bit).collect();
    let note = match base.numbers[at] {
        Number::Float(_) => format!("f{:.0}", low.abs().log10()),
        _ if low != 1.0 => format!("*{low}"),
        _ => String::new(),
    };
    let signed = if high < 0.0 && !float { "s" } else { "" };
    let relative = if matches!(base.numbers[at], Number::Relative(_)) {
        "pc"
    } else {
        ""
    };
    format!("{{{}{signed}{note}{relative}}}", ranges(&bits))
}

/// The operands without signs and suffixes. Lines that differ here have different operand fields.
pub fn skeleton(line: &Line) -> Vec<String> {
    let registers = |operand: &String| {
        let words = operand.split(|c: char| !c.is_ascii_alphabetic() && c != '#');
        words.filter(|word| word.contains('#')).collect()
    };
    line.operands.iter().map(registers).collect()
}

/// What each value of `field` prints: `_` nothing, `x` illegal, `2:-R#` a changed operand, `*3`
/// a value repeated, and a template in brackets where the operands are other ones.
pub fn values(oracle: &Oracle, word: u128, field: &Field) -> String {
    let Some(base) = oracle.line(word) else {
        return String::new();
    };
    let lines: Vec<_> = field
        .words(word)
        .map(|word| (word, oracle.line(word)))
        .collect();
    let mut seen = vec![skeleton(base)];
    let mut describe = |word: u128, line: &Line| {
        let common = |modifier: &&String| {
            lines
                .iter()
                .filter_map(|(_, line)| *line)
                .all(|line| line.modifiers.contains(modifier))
        };
        let mut text: String = if line.mnemonic == base.mnemonic {
            ""
        } else {
            &line.mnemonic
        }
        .into();
        text.extend(
            line.modifiers
                .iter()
                .filter(|m| !common(m))
                .map(|m| format!(".{m}")),
        );
        let kind = skeleton(line);
        if kind != seen[0] {
            match seen.iter().position(|other| *other == kind) {
                Some(_) => text += &format!("({} operands)", kind.len()),
                None => text += &format!("({})", template(oracle, word)),
            }
            seen.push(kind);
        } else {
            for (at, operand) in line.operands.iter().enumerate() {
                let differs = |line: &Line| skeleton(line) == kind && line.operands[at] != *operand;
                let plain = operand.trim_start_matches(['U', 'R', 'P']) == "#";
                if !plain && lines.iter().filter_map(|(_, line)| *line).any(differs) {
                    text += &format!("{at}:{operand}");
                }
            }
        }
        match text {
            text if is_invalid(&text) => "x".to_owned(),
            text if text.is_empty() => "_".to_owned(),
            text => text,
        }
    };
    let texts: Vec<String> = lines
        .iter()
        .map(|&(word, line)| line.map_or("x".into(), |l| describe(word, l)))
        .collect();
    let run = |run: &[String]| match run.len() {
        1 => run[0].clone(),
        count => format!("{}*{count}", run[0]),
    };
    texts
        .chunk_by(|a, b| a == b)
        .map(run)
        .collect::<Vec<_>>()
        .join(" ")
}
