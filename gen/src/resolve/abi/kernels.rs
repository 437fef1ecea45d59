//! The `kernels` record, which says that a target's functions are entry points that many threads run.
//! Its keys become the settings `kernels.KEY`, which only `isagen-gpu` reads.

use super::conventions::Pools;
use crate::resolve::Lowering;
use crate::syntax::tree::{Datum, Field, Record};

/// Each key of the `kernels` record, then the other record in which the key may stand instead, and
/// its name there.
const KEYS: [(&str, &str, &str); 11] = [
    ("convention", "convention", "kernel"),
    ("annotations", "llvm", "annotations"),
    ("global_spaces", "convention", "global_spaces"),
    ("shared_space", "convention", "shared_space"),
    ("local_space", "convention", "local_space"),
    ("convergence_barriers", "frame", "parties"),
    ("guard", "tuning", "guard"),
    ("unless", "tuning", "unless"),
    ("guarded", "tuning", "guarded"),
    ("varying", "", ""),
    ("synchronising", "", ""),
];

/// Removes the keys of kernels from the back end's other records, and gives them their own names.
pub fn take_older_keys<'r>(records: impl Iterator<Item = &'r mut Record>) -> Vec<Field> {
    let mut taken = Vec::new();
    for record in records {
        for (key, _, older) in KEYS.iter().filter(|it| it.1 == record.kind.text) {
            for mut field in record.fields.extract_if(.., |it| it.key.text == *older) {
                field.key.text = key.to_string();
                taken.push(field);
            }
        }
    }
    taken
}

impl Lowering<'_> {
    /// Adds the settings of `record` and of the `older` keys. Gives whether the target is for kernels.
    pub(super) fn kernels(
        &mut self,
        record: Option<&Record>,
        mut older: Vec<Field>,
        pools: &mut Pools,
    ) -> bool {
        let convention = older.iter().find(|it| it.key.text == "convention");
        let place = record.map(|it| it.kind.place);
        let Some(place) = place.or(convention.map(|it| it.key.place)) else {
            return false;
        };
        older.extend(record.iter().flat_map(|it| it.fields.clone()));
        let keys = KEYS.map(|it| it.0);
        let fields = self.fields(&older, place, &keys);
        self.required(fields, "convention");
        for key in keys {
            for datum in fields.list(key) {
                if let Some((text, number)) = self.kernel_value(key, datum) {
                    pools.set(("kernels", key), &text, number);
                }
            }
        }
        if record.is_none() {
            for operator in &self.model.rules.grammar.operators {
                let key = match &*operator.base {
                    "barrier" => "synchronising",
                    base if base.starts_with("thread_") => "varying",
                    _ => continue,
                };
                pools.set(("kernels", key), &operator.name, 0);
            }
        }
        true
    }

    /// One value of the key `key`, as the text and the number of a setting.
    fn kernel_value(&mut self, key: &str, datum: &Datum) -> Option<(String, i64)> {
        Some(match key {
            "convention" | "annotations" => (self.text(datum)?, 0),
            "convergence_barriers" => (String::new(), self.register_in(datum)?.0.into()),
            "guard" | "unless" => (self.operand_in(datum)?, 0),
            "varying" | "synchronising" => {
                let name = self.name(datum)?;
                let operators = self.model.rules.grammar.operators.iter();
                let known = operators.map(|it| &*it.name);
                if !known.clone().any(|it| it == name.text) {
                    self.report
                        .unknown(name.place, "operator", &name.text, known);
                }
                (name.text, 0)
            }
            _ => (String::new(), self.number::<u16>(datum)?.into()),
        })
    }
}
