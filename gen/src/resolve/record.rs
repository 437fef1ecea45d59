//! Reads the values of records, with an error for each that has the wrong shape.

use std::ops::Range;

use isagen_runtime::{ClassId, FormId, Register};

use super::Resolver;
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
        let field = self.fields.iter().find(|field| field.key.text == key)?;
        Some(&field.value)
    }

    /// The values of `key`: the items of its list, its one value if that is no list, or none.
    pub fn list(&self, key: &str) -> &'a [Datum] {
        self.get(key).map_or(&[], Datum::items)
    }
}

impl Datum {
    /// The items of this list, or just this value if it is no list.
    pub fn items(&self) -> &[Datum] {
        match self {
            Self::List(items, _) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl Resolver<'_> {
    /// The `fields` of the record at `place`, in which only `keys` may stand, each once.
    pub fn fields<'f>(&mut self, fields: &'f [Field], place: Place, keys: &[&str]) -> Fields<'f> {
        for Field { key, .. } in self.sorted("key", fields, |field| &field.key) {
            if !keys.contains(&key.text.as_str()) {
                self.report.refuse_name::<()>("key", key, keys);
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
        fields.get(key).or_else(|| {
            let message = format!("this record has no `{key}`");
            self.refuse(fields.place, message, format!("add `{key} = ...`"))
        })
    }

    /// Reports that `what`, written as in `example`, should stand at `place`.
    pub fn expected<T>(&mut self, place: Place, what: &str, example: &str) -> Option<T> {
        let hint = format!("write it as in `{example}`");
        self.refuse(place, format!("expected {what}"), hint)
    }

    /// `datum` as an expression.
    pub fn expr<'d>(&mut self, datum: &'d Datum) -> Option<&'d Expr> {
        match datum {
            Datum::Expr(expr) => Some(expr),
            _ => self.expected(datum.place(), "a single value", "4"),
        }
    }

    /// `datum` as a constant that fits `T`.
    pub fn number<T: TryFrom<i64>>(&mut self, datum: &Datum) -> Option<T> {
        let expr = self.expr(datum)?;
        let number = self.constant(expr, Site::new(&OperandNames(&[]), 0))?;
        T::try_from(number).ok().or_else(|| {
            let hint = format!("it has to fit in a {}", std::any::type_name::<T>());
            self.refuse(expr.place, format!("{number} is out of range here"), hint)
        })
    }

    /// Whether the flag `key` is there and not 0.
    pub fn flag(&mut self, fields: Fields<'_>, key: &str) -> bool {
        let number = fields.get(key).and_then(|it| self.number::<i64>(it));
        number.is_some_and(|it| it != 0)
    }

    /// `datum` as a string.
    pub fn text(&mut self, datum: &Datum) -> Option<String> {
        match datum {
            Datum::Expr(Expr {
                kind: ExprKind::Text(text),
                ..
            }) => Some(text.clone()),
            _ => self.expected(datum.place(), "a string", "\"text\""),
        }
    }

    /// `datum` as a name, with any dots in it.
    pub fn name(&mut self, datum: &Datum) -> Option<Name> {
        match datum {
            Datum::Expr(expr) if expr.path().is_some() => {
                Some(Name::new(expr.path()?.text(), expr.place))
            }
            _ => self.expected(datum.place(), "a name", "name"),
        }
    }

    /// The position among `choices` of the name that `datum` is.
    pub fn choice(&mut self, datum: &Datum, choices: &[&str]) -> Option<usize> {
        let name = self.name(datum)?;
        let found = choices.iter().position(|choice| *choice == name.text);
        found.or_else(|| self.report.refuse_name("value", &name, choices))
    }

    /// `datum` as bit positions, low bit first.
    pub fn bit_positions(&mut self, datum: &Datum) -> Option<Vec<u8>> {
        let Datum::Positions(positions) = datum else {
            return self.expected(datum.place(), "bit positions", "@14..15");
        };
        let mut bits = Vec::new();
        for part in positions.parts.iter().rev() {
            bits.extend(match *part {
                Position::Range(low, high) => self.bit_range(low, high, positions.place)?,
                _ => self.expected(positions.place, "only numbers", "@14..15")?,
            });
        }
        Some(bits)
    }

    /// The bits from `low` to `high`, which are written at `place`.
    pub(super) fn bit_range(&mut self, low: i64, high: i64, place: Place) -> Option<Range<u8>> {
        if !(0..128).contains(&low) || !(0..128).contains(&high) {
            let hint = "bits are numbered from 0 to 127";
            return self.refuse(place, "a bit is past the longest word", hint);
        } else if low > high {
            let hint = format!("write `{high}..{low}`");
            return self.refuse(place, "this range of bits runs backwards", hint);
        }
        Some(low as u8..high as u8 + 1)
    }

    /// The register with this name or spelling.
    pub fn register_named(&mut self, name: &Name) -> Option<Register> {
        let known = &self.model.register_names;
        let found = known.get(&name.text).copied();
        found.or_else(|| self.report.refuse_name("register", name, known.keys()))
    }

    /// The register that a name or a string spells.
    pub fn register(&mut self, expr: &Expr) -> Option<Register> {
        match (&expr.kind, expr.name()) {
            (ExprKind::Text(text), _) => self.register_named(&Name::new(text, expr.place)),
            (_, Some(name)) => self.register_named(name),
            _ => self.expected(expr.place, "a register", "r0"),
        }
    }

    /// The class with this name, which may be one like `u5`.
    pub fn class_named(&mut self, name: &Name) -> Option<ClassId> {
        let found = self.find_class(&name.text);
        if found.is_none() && !self.failed.contains(&name.text) {
            return self
                .report
                .refuse_name("class", name, self.model.classes.keys());
        }
        found
    }

    /// The one form that `name` names: an instruction, and enough of its alternatives after dots.
    pub fn form_named(&mut self, name: &Name) -> Option<FormId> {
        if let Some(form) = self.model.form_named(&name.text) {
            return Some(form);
        }
        match self.forms_named(name)?[..] {
            [form] => Some(form),
            ref several => {
                let message = format!("`{}` has {} forms", name.text, several.len());
                let hint = format!("name one, such as `{}`", self.model.form(several[0]).name);
                self.refuse(name.place, message, hint)
            }
        }
    }

    /// The forms of the instruction that `name` starts with, which have the alternatives after its
    /// dots. There is at least one.
    pub(super) fn forms_named(&mut self, name: &Name) -> Option<Vec<FormId>> {
        let (model, mut words) = (&*self.model, name.text.split('.'));
        let first = Name::new(words.next()?, name.place);
        let Some(instruction) = model.instructions.get(&first.text) else {
            return self
                .report
                .refuse_name("instruction", &first, model.instructions.keys());
        };
        let mut forms = instruction.forms.clone();
        forms.retain(|&it| model.form(it).has_alternatives(words.clone()));
        if forms.is_empty() && !self.failed.contains(&first.text) {
            let known = instruction.forms.iter().map(|&it| &model.form(it).name);
            return self.report.refuse_name("form", name, known);
        }
        Some(forms).filter(|it| !it.is_empty())
    }
}
