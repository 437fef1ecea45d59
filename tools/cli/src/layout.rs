//! A form's bits as rows of fields, and its operands in words, for drawings and tables.

use isagen_gen::model::{Encoding, Form, Model, Operand};
use isagen_runtime::tables::form::{Access, ClassKind};

/// The bits in a row of a drawing.
pub const ROW: u8 = 32;

/// What a bit belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Fixed,
    Ignored,
    Framing,
    Operand(usize),
}

/// Neighbouring bits of one owner in one row.
pub struct Field {
    pub high: u8,
    pub low: u8,
    pub owner: Owner,
    /// An operand's name, with the bits of its value if they are not all here.
    pub label: String,
}

impl Field {
    pub fn width(&self) -> usize {
        usize::from(self.high - self.low) + 1
    }

    /// The field's bits in `word`, high first.
    pub fn digits(&self, word: u128) -> String {
        let bits = (self.low..=self.high).rev();
        String::from_iter(bits.map(|bit| if word >> bit & 1 == 1 { '1' } else { '0' }))
    }
}

/// The fields of `form`, high first, in rows of up to [`ROW`] bits.
pub fn rows(model: &Model, form: &Form, encoding: &Encoding) -> Vec<Vec<Field>> {
    let plain = |bit: u8| match (encoding.framing >> bit & 1, encoding.ignored >> bit & 1) {
        (1, _) => (bit, Owner::Framing, 0),
        (_, 1) => (bit, Owner::Ignored, 0),
        _ => (bit, Owner::Fixed, 0),
    };
    let mut bits: Vec<_> = (0..encoding.width).map(plain).collect();
    for (index, operand) in form.operands.iter().enumerate() {
        for (place, &bit) in operand.bits.iter().enumerate() {
            if operand.follows.is_none() {
                bits[usize::from(bit)] = (bit, Owner::Operand(index), place);
            }
        }
    }
    let field = |run: &[(u8, Owner, usize)]| {
        let ((low, owner, first), (high, _, last)) = (run[0], run[run.len() - 1]);
        let label = match owner {
            Owner::Fixed => String::new(),
            Owner::Ignored => "ignored".to_owned(),
            Owner::Framing => "packet".to_owned(),
            Owner::Operand(index) => {
                let (operand, name) = (&form.operands[index], &form.operands[index].name);
                let scale = usize::from(model.class(operand.class).scale);
                let (first, last) = (first + scale, last + scale);
                match run.len() {
                    whole if whole == operand.bits.len() => name.clone(),
                    1 => format!("{name}[{first}]"),
                    _ => format!("{name}[{last}:{first}]"),
                }
            }
        };
        Field {
            high,
            low,
            owner,
            label,
        }
    };
    let rows = bits.chunks(ROW.into()).rev().map(|row| {
        let runs = row
            .chunk_by(|a, b| a.1 == b.1 && (b.2 == a.2 + 1 || !matches!(a.1, Owner::Operand(_))));
        runs.rev().map(field).collect()
    });
    rows.collect()
}

/// `bits`, which are low first, as a description writes positions: `31,7,25..30`.
pub fn positions(bits: &[u8]) -> String {
    let runs = bits.chunk_by(|low, high| low + 1 == *high).rev();
    let runs = runs.map(|run| match run {
        [low, .., high] => format!("{low}..{high}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// What a form does with `operand`, if that is a register.
pub fn access(model: &Model, operand: &Operand) -> &'static str {
    match (model.class(operand.class).kind, operand.access) {
        (ClassKind::Registers, Access::In) => "read",
        (ClassKind::Registers, Access::Out) => "written",
        (ClassKind::Registers, Access::InOut) => "read and written",
        _ => "",
    }
}

/// How `value` of `operand` is written.
pub fn value_text(model: &Model, operand: &Operand, value: i64) -> String {
    let class = model.class(operand.class);
    let entry = class.entries.iter().find(|it| i64::from(it.value) == value);
    match (entry, class.kind) {
        (Some(entry), ClassKind::Enum) => format!("{:?}", entry.text),
        (Some(entry), _) => entry.text.clone(),
        (_, ClassKind::Float) => format!("{value:#x}"),
        _ if class.hex && value < 0 && class.signed => format!("-{:#x}", value.unsigned_abs()),
        _ if class.hex => format!("{value:#x}"),
        _ => value.to_string(),
    }
}

/// Some of a description's `text` on one line.
pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
