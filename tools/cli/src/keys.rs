//! Keys such as `IADD3_R_P_R_I_R`: an instruction's name, and the kinds of operand on its line.

use isagen_gen::model::{Form, Model, Part};
use isagen_runtime::tables::form::ClassKind;

/// The keys of `form`: with no optional part, and then with one more at a time from the left.
pub fn of(model: &Model, form: &Form) -> Vec<String> {
    let name = form.name.split('.').next().unwrap_or_default();
    // What is optional before anything else, such as a guard, is no part of a key.
    let is_optional = |part: &&Part| matches!(part, Part::Optional { .. });
    let parts = &form.syntax[form.syntax.iter().take_while(is_optional).count()..];
    // Variants such as `IADD3_X` go by the mnemonic that their names start with.
    let mnemonic = name.split('_').next().unwrap_or(name);
    let starts_it =
        |text: &str| text.split(|it: char| !it.is_alphanumeric()).next() == Some(mnemonic);
    let name = match parts.first() {
        Some(Part::Text(text)) if starts_it(text) => mnemonic,
        _ => name,
    };
    let mut keys = Vec::new();
    for shown in 0.. {
        let mut key = Key {
            model,
            form,
            text: name.to_owned(),
            depth: 0,
            to_show: shown,
        };
        key.parts(parts);
        if key.to_show > 0 {
            break;
        }
        keys.push(key.text);
    }
    keys.dedup();
    keys
}

/// A key in the making.
struct Key<'a> {
    model: &'a Model,
    form: &'a Form,
    text: String,
    /// How many square brackets are open.
    depth: usize,
    /// How many more optional parts are written.
    to_show: usize,
}

impl Key<'_> {
    fn parts(&mut self, parts: &[Part]) {
        for part in parts {
            match part {
                Part::Text(text) => self.literal(text),
                Part::Operand(index) => self.operand(*index),
                Part::Optional { hidden, parts } if !hidden && self.to_show > 0 => {
                    self.to_show -= 1;
                    self.parts(parts);
                }
                Part::Optional { .. } | Part::Tie(_) => {}
            }
        }
    }

    /// Keeps only addresses: square brackets, what is in them, and the word before them.
    fn literal(&mut self, text: &str) {
        for (at, sign) in text.char_indices().filter(|(_, sign)| *sign != ' ') {
            if sign == '[' && self.depth == 0 && !text[..at].ends_with(']') {
                let start = text[..at].trim_end_matches(char::is_alphabetic).len();
                self.text.extend(["_", &text[start..at]]);
            }
            self.depth += usize::from(sign == '[');
            self.text.extend((self.depth > 0).then_some(sign));
            self.depth = self.depth.saturating_sub(usize::from(sign == ']'));
        }
    }

    fn operand(&mut self, index: u8) {
        let class = self
            .model
            .class(self.form.operands[usize::from(index)].class);
        let kind = match class.kind {
            ClassKind::Enum => return,
            ClassKind::Registers => {
                // A subset goes by the name of its whole register file.
                let first = class.entries.first().map(|entry| usize::from(entry.value));
                let whole = first.map(|it| self.model.class(self.model.registers[it].class));
                let larger = whole.filter(|whole| whole.entries.len() > class.entries.len());
                &larger.unwrap_or(class).name
            }
            ClassKind::SubWord => &class.name,
            ClassKind::Float => "F",
            ClassKind::Integer | ClassKind::Relative | ClassKind::Address => "I",
        };
        self.text
            .extend([if self.depth == 0 { "_" } else { "" }, kind]);
    }
}
