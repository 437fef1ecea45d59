//! The records about a file's header, sections and directives.

use isagen_runtime::tables::object::{Bank, LiteralRow, SectionFlag, SymbolFlag, Synonym};
use isagen_runtime::{AttributeId, ModifierId, Span};

use super::reader::{RecordReader, intern};
use crate::model::object::Objects;

pub const ELF_KEYS: &[&str] = &[
    "machine",
    "rel",
    "function_bit",
    "symbols_like_registers",
    "attributes",
    "attribute_subsections",
    "vendor",
    "cpu32",
    "cpu64",
    "assume",
    "code_symbol",
    "data_symbol",
    "private",
    "small_data",
    "small_data_section",
    "small_common",
    "plt_entry",
    "plt_header",
    "section_flags",
];
const STANDARD: [&str; 6] = ["text", "rodata", "data", "bss", "tdata", "tbss"];

pub const LITERAL_KEYS: &[&str] = &["size", "pooled", "symbol", "section", "addresses"];
pub const DIRECTIVE_KEYS: [&str; 4] = ["means", "symbol_flag", "takes", "relocation"];

pub fn elf(reader: &mut RecordReader) -> Option<()> {
    reader.objects.attributes_section = reader.optional_text("attributes");
    reader.objects.subsections_section = reader.optional_text("attribute_subsections");
    reader.objects.addends_in_place = reader.flag("rel");
    reader.objects.symbols_like_registers = reader.flag("symbols_like_registers");
    reader.objects.function_bit = reader.flag("function_bit");
    reader.objects.vendor = reader.optional_text("vendor");
    reader.objects.code_symbol = reader.optional_text("code_symbol");
    reader.objects.data_symbol = reader.optional_text("data_symbol");
    reader.objects.private_sign = match reader.optional_text("private").as_bytes() {
        [] => None,
        &[sign] => Some(sign),
        _ => return reader.expected("one sign for `private`", "{ private = \"$\" }"),
    };
    reader.objects.cpu32 = reader.cpu("cpu32").unwrap_or_default();
    reader.objects.cpu64 = reader.cpu("cpu64").unwrap_or_default();
    reader.objects.assume = reader.changes("assume");
    reader.objects.plt_entry = reader.optional_number("plt_entry").unwrap_or(0);
    reader.objects.plt_header = reader.optional_number("plt_header");
    reader.objects.small_data = reader.optional_number("small_data").unwrap_or(0);
    reader.objects.small_common = reader.optional_number("small_common").unwrap_or(0);
    reader.objects.small_data_section =
        small_data_section(reader).unwrap_or(".sbss.{access}".into());
    reader.objects.machine = reader.number("machine")?;
    let example = "{ s = 0x10000000 }";
    for field in reader.entries("section_flags", "letter", example)? {
        let &[letter] = field.key.text.as_bytes() else {
            return reader
                .resolver
                .expected(field.key.place, "one letter", example);
        };
        let flag = reader.resolver.number(&field.value)?;
        reader
            .objects
            .section_flags
            .push(SectionFlag { letter, flag });
    }
    Some(())
}

/// The name of a section, in which `{access}` may stand for a variable's access size.
fn small_data_section(reader: &mut RecordReader) -> Option<String> {
    let datum = reader.fields.get("small_data_section")?;
    let (name, place) = (reader.resolver.text(datum)?, datum.place());
    if reader.objects.small_data == 0 {
        let hint = "give the size of the largest small variable, as in `small_data = 8`";
        return reader
            .resolver
            .refuse(place, "no variable is small data", hint);
    }
    let is_in_name = |c: char| c.is_ascii_graphic() && !"{}\",".contains(c);
    if name.is_empty() || !name.replace("{access}", "").chars().all(is_in_name) {
        let what = "a section's name, with nothing in braces but `{access}`";
        return reader.resolver.expected(place, what, "\".sbss.{access}\"");
    }
    Some(name)
}

/// The record's name as a word that stands for `means`.
fn synonym(reader: &mut RecordReader, means: &str) -> Option<Synonym> {
    let (name, means) = (reader.name_span()?, reader.span(means));
    Some(Synonym { name, means })
}

pub fn section(reader: &mut RecordReader) -> Option<()> {
    let like = reader.required("like")?;
    let like = STANDARD[reader.resolver.choice(like, &STANDARD)?];
    synonym(reader, like).map(|row| reader.objects.sections.push(row))
}

/// Adds the sections of a description that declares none: the names that ELF targets commonly give
/// to small data. Without them, `.section .sdata` would silently not be loaded.
pub fn add_usual_sections(objects: &mut Objects) {
    for like in ["bss", "data", "rodata"] {
        let (name, means) = (intern(objects, &format!("s{like}")), intern(objects, like));
        objects.sections.push(Synonym { name, means });
    }
}

pub fn bank(reader: &mut RecordReader) -> Option<()> {
    let name = reader.name()?;
    let mut sections = Vec::new();
    for datum in reader.fields.list("sections") {
        sections.push(reader.resolver.name(datum)?);
    }
    if sections.is_empty() {
        sections.push(name.clone());
    }
    if name.text == "main" {
        return reader.resolver.refuse(
            name.place,
            "`main` is the bank that has `.text`",
            "choose another name",
        );
    }
    let bank = Bank {
        name: reader.name_span()?,
        start: reader.optional_number("start").unwrap_or(0),
        size: reader.optional_number("size"),
    };
    reader.objects.banks.push(bank);
    for section in sections {
        let objects = &*reader.objects;
        let mut taken = objects
            .bank_sections
            .iter()
            .map(|it| it.name.text(&objects.text));
        if section.text == "text" || taken.any(|it| it == section.text) {
            let message = format!("`.{}` is in another bank", section.text);
            return reader.resolver.refuse(
                section.place,
                message,
                "list each section once, and not `text`",
            );
        }
        let (name, means) = (reader.span(&section.text), bank.name);
        reader.objects.bank_sections.push(Synonym { name, means });
    }
    Some(())
}

/// Makes each section that only a bank names like `.text`. It would otherwise not be loaded.
pub fn add_bank_sections(objects: &mut Objects) {
    let means = intern(objects, "text");
    for Synonym { name, .. } in objects.bank_sections.clone() {
        let declared = objects
            .sections
            .iter()
            .map(|it| it.name.text(&objects.text));
        if !declared
            .chain(STANDARD)
            .any(|it| it == name.text(&objects.text))
        {
            objects.sections.push(Synonym { name, means });
        }
    }
}

pub fn option(reader: &mut RecordReader) -> Option<()> {
    let changes = reader.changes("features");
    synonym(reader, &changes).map(|row| reader.objects.options.push(row))
}

pub fn directive(reader: &mut RecordReader) -> Option<()> {
    match DIRECTIVE_KEYS.map(|key| reader.fields.get(key)) {
        [_, None, None, None] => {
            let means = reader.optional_text("means");
            let row = synonym(reader, means.trim_start_matches('.'))?;
            reader.objects.directives.push(row);
        }
        [None, Some(_), None, None] => {
            let (name, bits) = (reader.name_span()?, reader.number("symbol_flag")?);
            reader.objects.symbol_flags.push(SymbolFlag { name, bits });
        }
        [None, None, Some(texts), None] => {
            for datum in texts.items() {
                let text = reader.resolver.text(datum)?;
                let row = synonym(reader, &text)?;
                reader.objects.directive_arguments.push(row);
            }
        }
        [None, None, None, Some(relocation)] => {
            let name = reader.resolver.name(relocation)?;
            let records = reader.resolver.model.records("relocation");
            let known = Vec::from_iter(records.filter_map(|it| Some(&*it.name.as_ref()?.text)));
            if !known.contains(&&*name.text) {
                let report = &mut reader.resolver.report;
                report.unknown(name.place, "relocation", &name.text, known);
            }
            let row = synonym(reader, &name.text)?;
            reader.objects.directive_relocations.push(row);
        }
        _ => {
            let what = "only one of `means`, `symbol_flag`, `takes` and `relocation`";
            return reader.expected(what, "{ symbol_flag = 0x80 }");
        }
    }
    Some(())
}

pub fn refusal(reader: &mut RecordReader) -> Option<()> {
    let (name, message) = (reader.name()?, reader.required("message")?);
    let (message, known) = (
        reader.resolver.text(message)?,
        &reader.resolver.model.attributes,
    );
    let Some(index) = known.get_index_of(&name.text) else {
        return (reader.resolver.report).refuse_name("attribute", name, known.keys());
    };
    let row = (AttributeId(index as u16), reader.span(&message));
    reader.objects.refusals.push(row);
    Some(())
}

pub fn unwind(reader: &mut RecordReader) -> Option<()> {
    reader.objects.frame = reader.optional_number("frame");
    reader.objects.return_address = Some(reader.number("return_address")?);
    Some(())
}

pub fn literal(reader: &mut RecordReader) -> Option<()> {
    let name = reader.name()?;
    let found = reader.resolver.model.modifiers.get_full(&name.text);
    let Some((index, ..)) = found.filter(|found| found.2.formula.is_none()) else {
        let (what, example) = ("a modifier with no formula", "modifier pool \"%pool({x})\"");
        return reader.resolver.expected(name.place, what, example);
    };
    let size @ (1 | 2 | 4 | 8) = reader.number("size")? else {
        return reader.expected("a size of 1, 2, 4 or 8", "size = 4");
    };
    let pooled = reader.flag("pooled");
    let mut text = |key| match reader.fields.get(key) {
        None if pooled => Some(Span::default()),
        Some(_) if pooled => reader.expected(
            &format!("no `{key}` beside `pooled`"),
            "{ size = 8, pooled }",
        ),
        _ => {
            let datum = reader.required(key)?;
            let text = reader.resolver.text(datum)?;
            Some(reader.span(&text))
        }
    };
    let row = LiteralRow {
        modifier: ModifierId(index as u8),
        size,
        pooled,
        symbol: text("symbol")?,
        section: text("section")?,
        addresses: text("addresses")?,
    };
    reader.objects.literals.push(row);
    Some(())
}

pub fn padding(reader: &mut RecordReader) -> Option<()> {
    let mut fillers = Vec::new();
    for datum in reader.required("fillers")?.items() {
        let text = reader.resolver.text(datum)?;
        let digits = Vec::from_iter(text.split_whitespace().flat_map(str::chars));
        let byte =
            |pair: &[char]| Some((pair[0].to_digit(16)? << 4 | pair.get(1)?.to_digit(16)?) as u8);
        match digits.chunks(2).map(byte).collect::<Option<Vec<_>>>() {
            Some(bytes) if !bytes.is_empty() => fillers.push(bytes),
            _ => {
                return reader
                    .resolver
                    .expected(datum.place(), "bytes in hex", "\"13 00 00 00\"");
            }
        }
    }
    fillers.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    for filler in fillers {
        let span = Span(reader.objects.bytes.len() as u32, filler.len() as u32);
        reader.objects.fillers.push(span);
        reader.objects.bytes.extend(filler);
    }
    Some(())
}
