//! The `roles` record, through which a target's Rust finds definitions whatever they are called.
//!
//! Each section holds keys that the Rust chooses. `classes = { hint = Hint }` becomes the setting
//! `classes.hint`, once `Hint` has been found to be a class.

use super::conventions::Pools;
use crate::resolve::Lowering;
use crate::syntax::tree::{Datum, Expr, ExprKind};

const SECTIONS: &[&str] = &[
    "attributes",
    "classes",
    "features",
    "fields",
    "numbers",
    "operands",
];

/// The last part of the name of a nested operand: `value` of `b.value`.
fn last_part(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |it| it.1)
}

impl Lowering<'_> {
    pub(super) fn roles(&mut self, pools: &mut Pools) {
        let Some(record) = self.only_record("roles") else {
            return;
        };
        let sections = self.fields(&record.fields, record.kind.place, SECTIONS);
        for &section in SECTIONS {
            let fields = match sections.get(section) {
                Some(Datum::Record(fields, _)) => &fields[..],
                Some(other) => self
                    .expected(other.place(), "a record", "{ key = value }")
                    .unwrap_or_default(),
                None => &[],
            };
            for field in self.sorted("key", fields, |it| &it.key) {
                for datum in field.value.items() {
                    let (text, numbers) = self.role_value(section, datum).unwrap_or_default();
                    for number in numbers {
                        pools.set((section, &field.key.text), &text, number);
                    }
                }
            }
        }
    }

    /// The name that `datum` gives, and its numbers: an id, or the position of each bit of a field.
    fn role_value(&mut self, section: &str, datum: &Datum) -> Option<(String, Vec<i64>)> {
        match section {
            "numbers" => return Some((String::new(), vec![self.number(datum)?])),
            "operands" => return Some((self.operand_in(datum)?, vec![0])),
            "fields" => return Some((String::new(), self.fixed_field(datum)?)),
            _ => {}
        }
        let name = self.name(datum)?;
        let (noun, known) = match section {
            "attributes" => ("attribute", Vec::from_iter(self.model.attributes.keys())),
            "features" => ("feature", self.model.features.features.keys().collect()),
            _ => {
                let class = self.class_named(&name)?;
                return Some((name.text, vec![class.0.into()]));
            }
        };
        let Some(id) = known.iter().position(|it| **it == name.text) else {
            let known = known.iter().map(|it| it.as_str());
            self.report.unknown(name.place, noun, &name.text, known);
            return None;
        };
        Some((name.text, vec![id as i64]))
    }

    /// The name, bare or in quotes, of an operand that some form has at any depth.
    pub(super) fn operand_in(&mut self, datum: &Datum) -> Option<String> {
        let name = match datum {
            Datum::Expr(Expr {
                kind: ExprKind::Text(text),
                ..
            }) => text.clone(),
            _ => self.name(datum)?.text,
        };
        let operands = self.model.forms.iter().flat_map(|it| &it.operands);
        let known = operands.map(|it| last_part(&it.name));
        if !known.clone().any(|it| it == name) && self.failed.is_empty() {
            let known = std::collections::BTreeSet::from_iter(known);
            self.report.unknown(datum.place(), "operand", &name, known);
        }
        Some(name)
    }

    /// The bits of an operand that lies in the same adjacent bits of every form that encodes it.
    fn fixed_field(&mut self, datum: &Datum) -> Option<Vec<i64>> {
        let name = self.operand_in(datum)?;
        let operands = self.model.forms.iter().flat_map(|it| &it.operands);
        let mut own = operands.filter(|it| it.name == name && !it.bits.is_empty());
        let first = own.next()?;
        let is_split = first.bits.windows(2).any(|it| it[0] + 1 != it[1]);
        let stray = own.find(|it| it.bits != first.bits);
        if let Some(stray) = stray.or(is_split.then_some(first)) {
            let message = format!("`{name}` has to lie in the same adjacent bits of every form");
            self.report
                .error(stray.place, message)
                .hint("`roles` lists it among the `fields`");
        }
        Some(first.bits.iter().map(|&bit| bit.into()).collect())
    }
}
