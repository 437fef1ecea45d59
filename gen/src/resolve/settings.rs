//! The `isa` record.

use super::Resolver;
use super::record::Fields;
use crate::model::Settings;
use crate::syntax::source::{Place, Sources};
use crate::syntax::tree::{Datum, Definitions, Name};

const KEYS: &[&str] = &[
    "cell",
    "word",
    "endian",
    "word_order",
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

impl Resolver<'_> {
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
        let records = |kind| {
            definitions
                .records
                .iter()
                .filter(move |it| it.kind.text == kind)
        };
        let mut own = Vec::from_iter(records("isa"));
        own.sort_by_key(|record| is_own(record.kind.place));
        if own.is_empty() {
            let message = "this description has no `isa` record";
            let hint = "start it with `isa NAME { word = 32 }`, or include a file that has one";
            self.complain(Place::default(), message, hint);
        }
        for [a, b] in own
            .windows(2)
            .map(|it| [it[0].kind.place, it[1].kind.place])
        {
            if is_own(a) == is_own(b) {
                self.report.duplicate("record", "isa", a, b);
            }
        }
        for record in own {
            let place = record.kind.place;
            match &record.name {
                Some(name) => self.model.settings.name.clone_from(&name.text),
                None => drop(self.expected::<()>(place, "a name after `isa`", "isa toy { }")),
            }
            if let Some(when) = &record.when {
                let message = "the `isa` record holds on every CPU";
                self.complain(when.place, message, "remove the condition");
            }
            self.model.settings.doc.clone_from(&record.doc);
            let fields = self.fields(&record.fields, place, KEYS);
            for (key, datum) in KEYS.iter().filter_map(|key| Some((key, fields.get(key)?))) {
                self.setting(fields, key, datum);
            }
        }
        let has_cells = self.model.settings.cell.bits != 8;
        for Name { text, place } in ["packet", "elf", "convention", "linux"]
            .into_iter()
            .flat_map(records)
            .map(|it| &it.kind)
        {
            if has_cells {
                let message =
                    format!("the `{text}` record is for machines whose addresses count bytes");
                self.complain(*place, message, "remove it, or the setting `cell`");
            }
        }
        self.model.settings.bytes = crate::model::tokens::bytes(&self.model.settings);
        for record in records("packet") {
            let get = |key| Some(&record.fields.iter().find(|it| it.key.text == key)?.value);
            if let Some((frame, last)) = get("frame").zip(get("last"))
                && let Some((bits, last)) = self.bit_positions(frame).zip(self.number::<i64>(last))
            {
                self.model.settings.lone_framing = super::bits::deposit(last, &bits);
            }
        }
    }

    /// Applies `key = datum`, which is one of `fields`.
    fn setting(&mut self, fields: Fields<'_>, key: &str, datum: &Datum) -> Option<()> {
        match key {
            "cell" => match self.number(datum)? {
                bits @ 4..=64 => {
                    (self.model.settings.cell.bits, self.model.settings.word) = (bits, bits)
                }
                _ => return self.expected(datum.place(), "from 4 to 64 bits", "cell = 12"),
            },
            "word" => {
                let bits = self.number(datum)?;
                self.model.settings.word = self.width(bits, datum.place())?;
            }
            "endian" => {
                self.model.settings.big_endian = self.choice(datum, &["little", "big"])? == 1
            }
            "word_order" => {
                let (is_big, settings) = (
                    self.choice(datum, &["little", "big"])? == 1,
                    &mut self.model.settings,
                );
                settings.swaps_words = is_big != settings.big_endian;
                if !settings.word.is_multiple_of(settings.cell.bits) {
                    return self.expected(
                        datum.place(),
                        "a `word` of whole bytes or cells",
                        "word = 16",
                    );
                }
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
                    return self.report.refuse_name("CPU", &name, cpus.keys());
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
            _ => self.model.settings.hook = Some(Name::new(self.text(datum)?, datum.place())),
        }
        Some(())
    }

    /// A string of at most `most` signs.
    fn signs(&mut self, datum: &Datum, most: usize) -> Option<String> {
        let text = self.text(datum)?;
        let is_sign = |byte: u8| byte.is_ascii_punctuation() && byte != b'_';
        match text.len() <= most && text.bytes().all(is_sign) {
            true => Some(text),
            false => self.expected(datum.place(), "a sign", "\"$\""),
        }
    }

    /// `bits` as the width of an instruction.
    pub(super) fn width(&mut self, bits: i64, place: Place) -> Option<u8> {
        if !(1..=128).contains(&bits) {
            let message = format!("an instruction cannot have {bits} bits");
            return self.refuse(place, message, "it has from 1 to 128");
        }
        Some(bits as u8)
    }
}
