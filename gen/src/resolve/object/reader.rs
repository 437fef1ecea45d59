//! Reads the values of one record into [`Objects`].

use isagen_runtime::{Condition, Span};

use crate::model::object::Objects;
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, Expr, Field, Name, Record};

/// A record that is being read. A method that gives `None` has reported why, unless it says that
/// the value is optional.
pub(crate) struct RecordReader<'a, 'm> {
    pub objects: &'a mut Objects,
    pub lowering: &'a mut Lowering<'m>,
    pub record: &'a Record,
    pub fields: Fields<'a>,
}

impl<'a, 'm> RecordReader<'a, 'm> {
    /// Starts to read `record`, in which only `keys` may stand.
    pub fn new(
        objects: &'a mut Objects,
        lowering: &'a mut Lowering<'m>,
        record: &'a Record,
        keys: &[&str],
    ) -> Self {
        let fields = lowering.fields(&record.fields, record.kind.place, keys);
        Self {
            objects,
            lowering,
            record,
            fields,
        }
    }

    /// Adds `text` to the pool of text.
    pub fn span(&mut self, text: &str) -> Span {
        let start = self.objects.text.len() as u32;
        self.objects.text.push_str(text);
        Span(start, text.len() as u32)
    }

    /// The name after the record's kind.
    pub fn name(&mut self) -> Option<&'a Name> {
        let Record { kind, name, .. } = self.record;
        let example = format!("{} NAME {{ }}", kind.text);
        name.as_ref().or_else(|| {
            self.lowering
                .expected(kind.place, "a name after this", &example)
        })
    }

    /// The record's name, in the pool of text.
    pub fn name_span(&mut self) -> Option<Span> {
        self.name().map(|name| self.span(&name.text))
    }

    /// The value of `key`, which has to be there.
    pub fn required(&mut self, key: &str) -> Option<&'a Datum> {
        self.lowering.required(self.fields, key)
    }

    /// The number that `key` has to have.
    pub fn number<T: TryFrom<i64>>(&mut self, key: &str) -> Option<T> {
        self.required(key).and_then(|it| self.lowering.number(it))
    }

    /// The number of the optional `key`.
    pub fn optional_number<T: TryFrom<i64>>(&mut self, key: &str) -> Option<T> {
        self.lowering.number(self.fields.get(key)?)
    }

    /// The string of the optional `key`, or else `""`.
    pub fn optional_text(&mut self, key: &str) -> String {
        let datum = self.fields.get(key);
        datum
            .and_then(|it| self.lowering.text(it))
            .unwrap_or_default()
    }

    pub fn flag(&mut self, key: &str) -> bool {
        self.lowering.flag(self.fields, key)
    }

    /// The entries of the optional `key`, whose value is a record such as `example`, by name.
    /// Messages call their names `what`.
    pub fn entries(&mut self, key: &str, what: &str, example: &str) -> Option<Vec<&'a Field>> {
        match self.fields.get(key) {
            Some(Datum::Record(entries, _)) => {
                Some(self.lowering.sorted(what, entries, |it| &it.key))
            }
            Some(other) => self.lowering.expected(other.place(), "a record", example),
            None => Some(Vec::new()),
        }
    }

    /// Reports that the record should have `what`, as in `example`.
    pub fn expected<T>(&mut self, what: &str, example: &str) -> Option<T> {
        self.lowering.expected(self.fields.place, what, example)
    }

    /// The bit of the feature `name`.
    pub fn feature(&mut self, name: &Name) -> Option<usize> {
        self.lowering.model.features.bit(name, self.lowering.report)
    }

    pub fn condition(&mut self, expr: Option<&Expr>) -> Option<Condition> {
        self.lowering
            .model
            .features
            .condition(expr, self.lowering.report)
    }

    /// The value of the optional `key`: a CPU's name, which the names of features may follow.
    pub fn cpu(&mut self, key: &str) -> Option<String> {
        let name = self.lowering.name(self.fields.get(key)?)?;
        let cpus = self.lowering.model.features.cpus.keys().map(String::as_str);
        if !cpus.clone().any(|cpu| name.text.starts_with(cpu)) {
            self.lowering
                .report
                .unknown(name.place, "CPU", &name.text, cpus);
        }
        Some(name.text)
    }

    /// The value of the optional `key`: changes to features, such as `"+a,-b"`.
    pub fn changes(&mut self, key: &str) -> String {
        let changes = self.optional_text(key);
        let place = self.fields.get(key).map_or(self.fields.place, Datum::place);
        for change in changes
            .split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty())
        {
            let text = change.trim_start_matches(['+', '-']).replace('-', "_");
            self.feature(&Name { text, place });
        }
        changes
    }
}

/// The word with these `bits` set.
pub fn mask(bits: &[u8]) -> u128 {
    bits.iter().fold(0, |mask, bit| mask | 1 << bit)
}

/// The span of what was added to `pool` since it had `start` entries.
pub fn since<T>(start: usize, pool: &[T]) -> Span {
    Span(start as u32, (pool.len() - start) as u32)
}
