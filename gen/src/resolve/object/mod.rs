//! The records about whole files: ELF, padding, directives and relocations.

mod cpu;
mod file;
mod formats;
mod reader;
mod relaxation;
mod relocations;

use self::reader::RecordReader;
use crate::model::object::Objects;
use crate::resolve::Resolver;
use crate::syntax::tree::Record;

type Read = fn(&mut RecordReader) -> Option<()>;

/// Each kind of record that this module reads, with the keys that it takes.
pub(super) const KINDS: &[(&str, &[&str], Read)] = &[
    ("bank", &["start", "size", "sections"], file::bank),
    ("directive", &file::DIRECTIVE_KEYS, file::directive),
    ("elf", file::ELF_KEYS, file::elf),
    ("elf_abi", &["mask", "value"], cpu::abi),
    ("elf_attribute", cpu::ATTRIBUTE_KEYS, cpu::attribute),
    ("elf_extension", &["version"], cpu::extension),
    ("elf_flags", cpu::FLAGS_KEYS, cpu::header_flags),
    ("elf_section", &["like"], file::section),
    ("insn_field", formats::FIELD_KEYS, formats::field),
    ("insn_format", &["length", "syntax"], formats::format),
    ("literal", file::LITERAL_KEYS, file::literal),
    ("option", &["features"], file::option),
    ("padding", &["fillers"], file::padding),
    ("refusal", &["message"], file::refusal),
    ("relaxation", relaxation::KEYS, relaxation::relaxation),
    ("relocation", relocations::KEYS, relocations::relocation),
    ("unwind", &["return_address", "frame"], file::unwind),
];

impl Objects {
    /// Reads the records of the model that `resolver` has. They are sorted by kind and name, so
    /// each can use what the kinds before it declared.
    pub fn lower(resolver: &mut Resolver) -> Self {
        let (mut objects, mut before) = (Self::default(), None::<Record>);
        let mut relocation_places = Vec::new();
        for index in 0..resolver.model.records.len() {
            let record = &resolver.model.records[index];
            let Some(&(kind, keys, read)) = KINDS.iter().find(|it| it.0 == record.kind.text) else {
                continue;
            };
            let (record, place) = (record.clone(), record.kind.place);
            let name = |it: &Record| it.name.as_ref().unwrap_or(&it.kind).text.clone();
            let is_twin = |it: &Record| it.kind.text == kind && name(it) == name(&record);
            if let Some(first) = before.filter(|it| kind != "relocation" && is_twin(it)) {
                resolver
                    .report
                    .duplicate("record", &name(&record), first.kind.place, place);
            }
            let takes_condition = matches!(kind, "elf_abi" | "elf_extension");
            if let Some(condition) = record.when.as_ref().filter(|_| !takes_condition) {
                let message = format!("a `{kind}` record has no condition");
                resolver.refuse::<()>(
                    condition.place,
                    message,
                    "remove `when` and what follows it",
                );
            }
            read(&mut RecordReader::new(
                &mut objects,
                resolver,
                &record,
                keys,
            ));
            relocation_places.resize(objects.relocations.len(), place);
            before = Some(record);
        }
        if objects.sections.is_empty() {
            file::add_usual_sections(&mut objects);
        }
        file::add_bank_sections(&mut objects);
        objects
            .flags
            .sort_by_key(|row| (row.value, row.mask, row.feature));
        objects.word = resolver.model.settings.word.div_ceil(8);
        objects.relocates_known_targets = (objects.relocations.iter())
            .any(|it| it.relative && it.modifiers & 1 == 1 && (it.always || it.linker));
        relocations::check_and_sort(&mut objects, &relocation_places, resolver.report);
        objects
    }
}
