//! The records about whole files: ELF, padding, directives and relocations.

mod cpu;
mod formats;
mod relocations;

use isagen_runtime::tables::object::{LiteralRow, SectionFlag, SymbolFlag, Synonym};
use isagen_runtime::{ModifierId, Span};

use crate::model::object::Objects;
use crate::resolve::Lowering;
use crate::resolve::record::Fields;
use crate::syntax::source::Place;
use crate::syntax::tree::{Datum, Name, Record};

/// The kinds of record that this reads.
pub const RECORDS: &[&str] = &[
    "directive",
    "elf",
    "elf_abi",
    "elf_attribute",
    "elf_extension",
    "elf_flags",
    "insn_field",
    "insn_format",
    "literal",
    "option",
    "padding",
    "relocation",
    "unwind",
];

const ELF_KEYS: &[&str] = &[
    "machine",
    "attributes",
    "vendor",
    "cpu32",
    "cpu64",
    "assume",
    "code_symbol",
    "data_symbol",
    "small_data",
    "small_data_section",
    "small_common",
    "plt_entry",
    "section_flags",
];

impl Objects {
    /// Reads the records of the model that `lowering` has.
    pub fn lower(lowering: &mut Lowering) -> Self {
        let mut objects = Self::default();
        let is_ours = |record: &&Record| RECORDS.contains(&record.kind.text.as_str());
        let records: Vec<_> = lowering
            .model
            .records
            .iter()
            .filter(is_ours)
            .cloned()
            .collect();
        for (index, record) in records.iter().enumerate() {
            let name = |record: &'_ Record| record.name.as_ref().map(|name| name.text.clone());
            let before = records[..index]
                .last()
                .filter(|it| it.kind.text == record.kind.text);
            if let Some(first) =
                before.filter(|it| name(it) == name(record) && it.kind.text != "relocation")
            {
                let name = name(record).unwrap_or_else(|| record.kind.text.clone());
                lowering
                    .report
                    .duplicate("record", &name, first.kind.place, record.kind.place);
            }
            let takes_condition = matches!(&record.kind.text[..], "elf_abi" | "elf_extension");
            if let Some(condition) = record.when.as_ref().filter(|_| !takes_condition) {
                let message = format!("a `{}` record has no condition", record.kind.text);
                lowering
                    .report
                    .error(condition.place, message)
                    .hint("remove `when` and what follows it");
            }
            objects.record(record, lowering);
        }
        objects
            .flags
            .sort_by_key(|row| (row.value, row.mask, row.feature));
        objects.relocations(&records, lowering);
        objects
    }

    fn span(&mut self, text: &str) -> Span {
        self.text.push_str(text);
        Span((self.text.len() - text.len()) as u32, text.len() as u32)
    }

    fn record(&mut self, record: &Record, lowering: &mut Lowering) -> Option<()> {
        let mut fields = |keys: &[&str]| lowering.fields(&record.fields, record.kind.place, keys);
        match record.kind.text.as_str() {
            "elf" => self.elf(fields(ELF_KEYS), lowering)?,
            "elf_flags" => self.header_flags(fields(cpu::FLAGS_KEYS), record, lowering)?,
            "elf_abi" => self.abi(fields(&["mask", "value"]), record, lowering)?,
            "elf_attribute" => self.attribute(fields(cpu::ATTRIBUTE_KEYS), record, lowering)?,
            "elf_extension" => self.extension(fields(&["version"]), record, lowering)?,
            "literal" => self.literal(
                fields(&["size", "symbol", "section", "addresses"]),
                record,
                lowering,
            )?,
            "padding" => self.padding(fields(&["fillers"]), lowering)?,
            "unwind" => {
                let fields = fields(&["return_address", "frame"]);
                self.frame = fields.get("frame").and_then(|datum| lowering.number(datum));
                self.return_address = Some(required_number(fields, "return_address", lowering)?);
            }
            "directive" => self.directive(fields(&["means", "symbol_flag"]), record, lowering)?,
            "insn_field" => self.format_field(fields(formats::FIELD_KEYS), record, lowering)?,
            "insn_format" => self.format(fields(&["length", "syntax"]), record, lowering)?,
            "option" => {
                let features = fields(&["features"]).get("features");
                let changes = features.map_or(Some(String::new()), |it| changes(it, lowering))?;
                let row = self.synonym(record, &changes, lowering)?;
                self.options.push(row);
            }
            _ => {}
        }
        Some(())
    }

    fn directive(
        &mut self,
        fields: Fields,
        record: &Record,
        lowering: &mut Lowering,
    ) -> Option<()> {
        match (fields.get("means"), fields.get("symbol_flag")) {
            (means, None) => {
                let means = means.map_or(Some(String::new()), |it| lowering.text(it))?;
                let row = self.synonym(record, means.trim_start_matches('.'), lowering)?;
                self.directives.push(row);
            }
            (None, Some(bits)) => {
                let name = self.span(&name_of(record, lowering)?.text);
                let bits = lowering.number(bits)?;
                self.symbol_flags.push(SymbolFlag { name, bits });
            }
            _ => {
                let what = "only one of `means` and `symbol_flag`";
                return lowering.expected(fields.place, what, "{ symbol_flag = 0x80 }");
            }
        }
        Some(())
    }

    fn synonym(
        &mut self,
        record: &Record,
        means: &str,
        lowering: &mut Lowering,
    ) -> Option<Synonym> {
        Some(Synonym {
            name: self.span(&name_of(record, lowering)?.text),
            means: self.span(means),
        })
    }

    fn elf(&mut self, fields: Fields, lowering: &mut Lowering) -> Option<()> {
        type Read = fn(&Datum, &mut Lowering) -> Option<String>;
        let mut read = |key, read: Read| {
            fields
                .get(key)
                .and_then(|it| read(it, lowering))
                .unwrap_or_default()
        };
        let text: Read = |datum, lowering| lowering.text(datum);
        (self.attributes_section, self.vendor) = (read("attributes", text), read("vendor", text));
        (self.code_symbol, self.data_symbol) =
            (read("code_symbol", text), read("data_symbol", text));
        (self.cpu32, self.cpu64) = (read("cpu32", cpu), read("cpu64", cpu));
        self.assume = read("assume", changes);
        let mut size = |key| {
            fields
                .get(key)
                .and_then(|it| lowering.number(it))
                .unwrap_or(0)
        };
        (self.small_data, self.plt_entry) = (size("small_data"), size("plt_entry"));
        let section = fields.get("small_data_section");
        let section = section.and_then(|it| self.small_data_section(it, lowering));
        self.small_data_section = section.unwrap_or_else(|| ".sbss".into());
        let small_common = fields.get("small_common");
        self.small_common = small_common.and_then(|it| lowering.number(it)).unwrap_or(0);
        self.machine = required_number(fields, "machine", lowering)?;
        let letters = fields.get("section_flags")?;
        let Datum::Record(letters, _) = letters else {
            return lowering.expected(letters.place(), "a record", "{ s = 0x10000000 }");
        };
        for field in lowering.sorted("letter", letters, |field| &field.key) {
            let &[letter] = field.key.text.as_bytes() else {
                return lowering.expected(field.key.place, "one letter", "{ s = 0x10000000 }");
            };
            self.section_flags.push(SectionFlag {
                letter,
                flag: lowering.number(&field.value)?,
            });
        }
        Some(())
    }

    /// The name of a section, in which `{access}` may stand for a variable's access size.
    fn small_data_section(&self, datum: &Datum, lowering: &mut Lowering) -> Option<String> {
        let name = lowering.text(datum)?;
        if self.small_data == 0 {
            let hint = "give the size of the largest small variable, as in `small_data = 8`";
            return lowering.refuse(datum.place(), "no variable is small data", hint);
        }
        let is_in_name = |c: char| c.is_ascii_graphic() && !"{}\",".contains(c);
        if name.is_empty() || !name.replace("{access}", "").chars().all(is_in_name) {
            let what = "a section's name, with nothing in braces but `{access}`";
            return lowering.expected(datum.place(), what, "\".sbss.{access}\"");
        }
        Some(name)
    }

    fn literal(&mut self, fields: Fields, record: &Record, lowering: &mut Lowering) -> Option<()> {
        let name = name_of(record, lowering)?;
        let modifiers = &lowering.model.modifiers;
        let Some((index, ..)) = modifiers
            .get_full(&name.text)
            .filter(|it| it.2.formula.is_none())
        else {
            return lowering.expected(
                name.place,
                "a modifier with no formula",
                "modifier pool \"%pool({x})\"",
            );
        };
        let size @ (1 | 2 | 4 | 8) = required_number(fields, "size", lowering)? else {
            return lowering.expected(fields.place, "a size of 1, 2, 4 or 8", "size = 4");
        };
        let mut text = |key| {
            Some(
                self.span(
                    &lowering
                        .required(fields, key)
                        .and_then(|it| lowering.text(it))?,
                ),
            )
        };
        let (symbol, section, addresses) = (text("symbol")?, text("section")?, text("addresses")?);
        self.literals.push(LiteralRow {
            modifier: ModifierId(index as u8),
            size,
            symbol,
            section,
            addresses,
        });
        Some(())
    }

    fn padding(&mut self, fields: Fields, lowering: &mut Lowering) -> Option<()> {
        let mut fillers = Vec::new();
        for datum in lowering.required(fields, "fillers")?.items() {
            let digits: Vec<_> = lowering
                .text(datum)?
                .split_whitespace()
                .flat_map(str::chars)
                .collect();
            let byte = |pair: &[char]| {
                Some((pair[0].to_digit(16)? << 4 | pair.get(1)?.to_digit(16)?) as u8)
            };
            match digits.chunks(2).map(byte).collect::<Option<Vec<_>>>() {
                Some(bytes) if !bytes.is_empty() => fillers.push(bytes),
                _ => return lowering.expected(datum.place(), "bytes in hex", "\"13 00 00 00\""),
            }
        }
        fillers.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        for filler in fillers {
            self.fillers
                .push(Span(self.bytes.len() as u32, filler.len() as u32));
            self.bytes.extend(filler);
        }
        Some(())
    }
}

fn name_of<'r>(record: &'r Record, lowering: &mut Lowering) -> Option<&'r Name> {
    let example = format!("{} NAME {{ }}", record.kind.text);
    record
        .name
        .as_ref()
        .or_else(|| lowering.expected(record.kind.place, "a name after this", &example))
}

fn required_number<T: TryFrom<i64>>(
    fields: Fields,
    key: &str,
    lowering: &mut Lowering,
) -> Option<T> {
    lowering
        .required(fields, key)
        .and_then(|datum| lowering.number(datum))
}

/// The name of a CPU, which the names of features may follow.
fn cpu(datum: &Datum, lowering: &mut Lowering) -> Option<String> {
    let name = lowering.name(datum)?;
    let cpus = &lowering.model.features.cpus;
    if !cpus.keys().any(|cpu| name.text.starts_with(cpu)) {
        lowering.report.unknown(
            name.place,
            "CPU",
            &name.text,
            cpus.keys().map(String::as_str),
        );
    }
    Some(name.text)
}

/// Changes to features, such as `"+a,-b"`.
fn changes(datum: &Datum, lowering: &mut Lowering) -> Option<String> {
    let (text, place): (_, Place) = (lowering.text(datum)?, datum.place());
    for change in text
        .split(',')
        .map(str::trim)
        .filter(|change| !change.is_empty())
    {
        let name = Name {
            text: change.trim_start_matches(['+', '-']).replace('-', "_"),
            place,
        };
        lowering.model.features.bit(&name, lowering.report);
    }
    Some(text)
}
