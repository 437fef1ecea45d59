//! The `isa` record.

use super::Lowering;
use super::record::Fields;
use crate::model::Settings;
use crate::syntax::source::{Place, Sources};
use crate::syntax::tree::{Datum, Definitions, Name};

const KEYS: &[&str] = &[
    "word",
    "endian",
    "comment",
    "separator",
    "ignore_case",
    "optional",
    "numbers",
    "hex",
    "binary",
    "greedy_modifiers",
    "cpu",
    "address_width",
    "unknown_length",
    "hook",
];

impl Lowering<'_> {
    pub(super) fn settings(&mut self, sources: &Sources, definitions: &Definitions) {
        self.model.settings = Settings {
            word: 32,
            comments: vec!["#".to_owned()],
            separator: ";".to_owned(),
            address_width: self.model.expressions.number(64),
            ..Settings::default()
        };
        // An extension may have a record of its own, which then changes the shipped one.
        let is_own = |place| sources.file(place).location.shipped.is_none();
        let mut records: Vec<_> = definitions
            .records
            .iter()
            .filter(|it| it.kind.text == "isa")
            .collect();
        records.sort_by_key(|record| is_own(record.kind.place));
        if records.is_empty() {
            self.report
                .error(Place::default(), "this description has no `isa` record")
                .hint("start it with `isa NAME { word = 32 }`, or include a file that has one");
        }
        for pair in records.windows(2) {
            if is_own(pair[0].kind.place) == is_own(pair[1].kind.place) {
                self.report
                    .duplicate("record", "isa", pair[0].kind.place, pair[1].kind.place);
            }
        }
        for record in records {
            match &record.name {
                Some(name) => self.model.settings.name.clone_from(&name.text),
                None => drop(self.expected::<()>(
                    record.kind.place,
                    "a name after `isa`",
                    "isa toy { }",
                )),
            }
            self.model.settings.doc.clone_from(&record.doc);
            let fields = self.fields(&record.fields, record.kind.place, KEYS);
            for key in KEYS {
                fields
                    .get(key)
                    .and_then(|datum| self.setting(fields, key, datum));
            }
        }
        self.model.settings.bytes = crate::model::tokens::bytes(&self.model.settings);
        for record in definitions
            .records
            .iter()
            .filter(|it| it.kind.text == "packet")
        {
            let get = |key| {
                record
                    .fields
                    .iter()
                    .find(|it| it.key.text == key)
                    .map(|it| &it.value)
            };
            if let Some((frame, last)) = get("frame").zip(get("last"))
                && let Some((bits, last)) = self.bit_positions(frame).zip(self.number::<i64>(last))
            {
                self.model.settings.lone_framing = super::bits::deposit(last, &bits);
            }
        }
    }

    fn setting(&mut self, fields: Fields<'_>, key: &str, datum: &Datum) -> Option<()> {
        match key {
            "word" => {
                let bits = self.number(datum)?;
                self.model.settings.word = self.width(bits, datum.place())?;
            }
            "endian" => {
                self.model.settings.big_endian = self.choice(datum, &["little", "big"])? == 1
            }
            "comment" => {
                let comments = datum.items().iter().map(|item| self.text(item));
                self.model.settings.comments =
                    comments.flatten().filter(|it| !it.is_empty()).collect();
            }
            "separator" => self.model.settings.separator = self.text(datum)?,
            "ignore_case" => self.model.settings.ignore_case = self.flag(fields, key),
            "greedy_modifiers" => self.model.settings.greedy_modifiers = self.flag(fields, key),
            "optional" => self.model.settings.optional = self.signs(datum, usize::MAX)?,
            "numbers" => {
                self.model.settings.hex_numbers = self.choice(datum, &["decimal", "hex"])? == 1
            }
            "hex" => self.model.settings.hex = self.signs(datum, 1)?.bytes().next()?,
            "binary" => self.model.settings.binary = self.signs(datum, 1)?.bytes().next()?,
            "cpu" => {
                let name = self.name(datum)?;
                let cpus = &self.model.features.cpus;
                if !cpus.contains_key(&name.text) {
                    self.report.unknown(
                        name.place,
                        "CPU",
                        &name.text,
                        cpus.keys().map(String::as_str),
                    );
                }
                self.model.settings.cpu = name.text;
            }
            "address_width" => {
                let expr = self.expr(datum)?;
                self.model.settings.address_width = self.program(expr, &[])?;
            }
            "unknown_length" => {
                let expr = self.expr(datum)?;
                self.model.settings.unknown_length = self.program(expr, &["bits"]);
            }
            _ => {
                self.model.settings.hook = Some(Name {
                    text: self.text(datum)?,
                    place: datum.place(),
                })
            }
        }
        Some(())
    }

    fn signs(&mut self, datum: &Datum, most: usize) -> Option<String> {
        let text = self.text(datum)?;
        match text.len() <= most
            && text
                .bytes()
                .all(|byte| byte.is_ascii_punctuation() && byte != b'_')
        {
            true => Some(text),
            false => self.expected(datum.place(), "a sign", "\"$\""),
        }
    }

    /// `bits` as the width of an instruction.
    pub(super) fn width(&mut self, bits: i64, place: Place) -> Option<u8> {
        if !(1..=128).contains(&bits) {
            self.report
                .error(place, format!("an instruction cannot have {bits} bits"))
                .hint("it has from 1 to 128");
            return None;
        }
        Some(bits as u8)
    }
}
