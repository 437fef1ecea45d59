//! Reads the values of records, with an error for each that has the wrong shape.

use isagen_runtime::{ClassId, FormId, Register};

use super::Lowering;
use super::expression::{OperandNames, Site};
use crate::syntax::source::Place;
use crate::syntax::tree::{Datum, Expr, ExprKind, Field, Name, Position};

/// The fields of a record, whose keys have been checked.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    fields: &'a [Field],
    /// Where the record is.
    pub place: Place,
}

impl<'a> Fields<'a> {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&'a Datum> {
        self.fields
            .iter()
            .find(|field| field.key.text == key)
            .map(|field| &field.value)
    }

    /// The values of `key`: those of its list, itself if it is no list, or none.
    pub fn list(&self, key: &str) -> &'a [Datum] {
        self.get(key).map_or(&[], Datum::items)
    }
}

impl Datum {
    /// The values of this list, or itself if it is no list.
    pub fn items(&self) -> &[Datum] {
        match self {
            Self::List(items, _) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl Lowering<'_> {
    /// The `fields` of the record at `place`, in which only `keys` may stand, each once.
    pub fn fields<'f>(&mut self, fields: &'f [Field], place: Place, keys: &[&str]) -> Fields<'f> {
        for Field { key, .. } in self.sorted("key", fields, |field| &field.key) {
            if !keys.contains(&key.text.as_str()) {
                self.report
                    .unknown(key.place, "key", &key.text, keys.iter().copied());
            }
        }
        Fields { fields, place }
    }

    /// The fields of a record within a record, checked against `keys`.
    pub fn nested<'f>(&mut self, datum: &'f Datum, keys: &[&str]) -> Option<Fields<'f>> {
        match datum {
            Datum::Record(fields, place) => Some(self.fields(fields, *place, keys)),
            _ => self.expected(datum.place(), "a record", "{ key = value }"),
        }
    }

    /// The value of `key`, which has to be there.
    pub fn required<'f>(&mut self, fields: Fields<'f>, key: &str) -> Option<&'f Datum> {
        let datum = fields.get(key);
        if datum.is_none() {
            self.report
                .error(fields.place, format!("this record has no `{key}`"))
                .hint(format!("add `{key} = ...`"));
        }
        datum
    }

    /// Reports that `what`, written as in `example`, should stand at `place`.
    pub fn expected<T>(&mut self, place: Place, what: &str, example: &str) -> Option<T> {
        self.report
            .error(place, format!("expected {what}"))
            .hint(format!("write it as in `{example}`"));
        None
    }

    /// An expression.
    pub fn expr<'d>(&mut self, datum: &'d Datum) -> Option<&'d Expr> {
        match datum {
            Datum::Expr(expr) => Some(expr),
            _ => self.expected(datum.place(), "a single value", "4"),
        }
    }

    /// A constant that fits `T`.
    pub fn number<T: TryFrom<i64>>(&mut self, datum: &Datum) -> Option<T> {
        let expr = self.expr(datum)?;
        let number = self.constant(expr, Site::new(&OperandNames(&[]), 0))?;
        let fitted = T::try_from(number).ok();
        if fitted.is_none() {
            let hint = format!("it has to fit in a {}", std::any::type_name::<T>());
            self.report
                .error(expr.place, format!("{number} is out of range here"))
                .hint(hint);
        }
        fitted
    }

    /// Whether the flag `key` is there and not 0.
    pub fn flag(&mut self, fields: Fields<'_>, key: &str) -> bool {
        fields
            .get(key)
            .and_then(|datum| self.number::<i64>(datum))
            .is_some_and(|it| it != 0)
    }

    /// A string.
    pub fn text(&mut self, datum: &Datum) -> Option<String> {
        match datum {
            Datum::Expr(Expr {
                kind: ExprKind::Text(text),
                ..
            }) => Some(text.clone()),
            _ => self.expected(datum.place(), "a string", "\"text\""),
        }
    }

    /// A name, with any dots in it.
    pub fn name(&mut self, datum: &Datum) -> Option<Name> {
        match datum {
            Datum::Expr(Expr {
                kind: ExprKind::Path(path),
                place,
            }) => Some(Name {
                text: path.text(),
                place: *place,
            }),
            _ => self.expected(datum.place(), "a name", "name"),
        }
    }

    /// The position among `choices` of a name.
    pub fn choice(&mut self, datum: &Datum, choices: &[&str]) -> Option<usize> {
        let name = self.name(datum)?;
        let found = choices.iter().position(|choice| *choice == name.text);
        if found.is_none() {
            self.report
                .unknown(name.place, "value", &name.text, choices.iter().copied());
        }
        found
    }

    /// Bit positions, low bit first.
    pub fn bit_positions(&mut self, datum: &Datum) -> Option<Vec<u8>> {
        let Datum::Positions(positions) = datum else {
            return self.expected(datum.place(), "bit positions", "@14..15");
        };
        let mut bits = Vec::new();
        for part in positions.parts.iter().rev() {
            match part {
                Position::Range(low, high) => {
                    bits.extend(self.bit_range(*low, *high, positions.place)?)
                }
                Position::Variable(name) => {
                    return self.expected(name.place, "a number", "@14..15");
                }
            }
        }
        Some(bits)
    }

    pub(super) fn bit_range(
        &mut self,
        low: i64,
        high: i64,
        place: Place,
    ) -> Option<std::ops::RangeInclusive<u8>> {
        let (message, hint) = match (low, high) {
            (0..128, 0..128) if low <= high => return Some(low as u8..=high as u8),
            (0..128, 0..128) => (
                "this range of bits runs backwards",
                format!("write `{high}..{low}`"),
            ),
            _ => (
                "a bit is past the longest word",
                "bits are numbered from 0 to 127".to_owned(),
            ),
        };
        self.report.error(place, message).hint(hint);
        None
    }

    /// The register with this name or spelling.
    pub fn register_named(&mut self, name: &Name) -> Option<Register> {
        let found = self.model.register_names.get(&name.text).copied();
        if found.is_none() {
            let known = self.model.register_names.keys().map(String::as_str);
            self.report
                .unknown(name.place, "register", &name.text, known);
        }
        found
    }

    /// The register that a name or a string spells.
    pub fn register(&mut self, expr: &Expr) -> Option<Register> {
        match (&expr.kind, expr.name()) {
            (ExprKind::Text(text), _) => self.register_named(&Name {
                text: text.clone(),
                place: expr.place,
            }),
            (_, Some(name)) => self.register_named(name),
            _ => self.expected(expr.place, "a register", "r0"),
        }
    }

    /// The class with this name, which may be one like `u5`.
    pub fn class_named(&mut self, name: &Name) -> Option<ClassId> {
        let found = self.find_class(&name.text);
        if found.is_none() && !self.failed.contains(&name.text) {
            let known = self.model.classes.keys().map(String::as_str);
            self.report.unknown(name.place, "class", &name.text, known);
        }
        found
    }

    /// The one form that `name` names: an instruction, and enough of its alternatives after dots.
    pub fn form_named(&mut self, name: &Name) -> Option<FormId> {
        if let Some(form) = self.model.form_named(&name.text) {
            return Some(form);
        }
        let (first, rest) = name.text.split_once('.').unwrap_or((&name.text, ""));
        let Some(instruction) = self.model.instructions.get(first) else {
            let known = self.model.instructions.keys().map(String::as_str);
            self.report.unknown(name.place, "instruction", first, known);
            return None;
        };
        let forms = instruction
            .forms
            .iter()
            .map(|&form| (form, self.model.form(form)));
        let chosen = forms.clone().filter(|(_, form)| {
            let mut alternatives = form.alternatives();
            rest.split_terminator('.')
                .all(|wanted| alternatives.any(|it| it == wanted))
        });
        match chosen.collect::<Vec<_>>()[..] {
            [(form, _)] => return Some(form),
            _ if self.failed.contains(first) => {}
            [] => self.report.unknown(
                name.place,
                "form",
                &name.text,
                forms.map(|it| it.1.name.as_str()),
            ),
            ref several => {
                let message = format!("`{}` has {} forms", name.text, several.len());
                let hint = format!("name one, such as `{}`", several[0].1.name);
                self.report.error(name.place, message).hint(hint);
            }
        }
        None
    }
}
