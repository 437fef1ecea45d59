//! The `relaxation` record, which lets a linker shorten code.

use isagen_runtime::tables::object::{Relaxation, RelocationPair};

use super::reader::RecordReader;
use super::relocations::number_of;

pub const KEYS: &[&str] = &[
    "feature",
    "mark",
    "padding",
    "leb128",
    "advance6",
    "advance8",
    "advance16",
    "advance32",
];

pub fn relaxation(reader: &mut RecordReader) -> Option<()> {
    let feature = reader.required("feature")?;
    let feature = reader.resolver.name(feature)?;
    let [mark, padding] =
        ["mark", "padding"].map(|key| number_of(reader.required(key)?, reader.resolver));
    let [leb128, six, eight, sixteen, thirty_two] =
        std::array::from_fn(|index| pair(reader, KEYS[3 + index]));
    reader.objects.relaxation = Some(Relaxation {
        feature: reader.feature(&feature)? as u16,
        mark: mark?,
        padding: padding?,
        leb128: leb128?,
        advances: [six?, eight?, sixteen?, thirty_two?],
    });
    Some(())
}

fn pair(reader: &mut RecordReader, key: &str) -> Option<RelocationPair> {
    let datum = reader.required(key)?;
    let [set, subtract] = datum.items() else {
        let what = "two relocations: one that sets a value, and one that subtracts";
        return (reader.resolver).expected(datum.place(), what, &format!("{key} = [SET, SUB]"));
    };
    Some(RelocationPair {
        set: number_of(set, reader.resolver)?,
        subtract: number_of(subtract, reader.resolver)?,
    })
}
