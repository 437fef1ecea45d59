//! The tables of the records about whole files.

use isagen_runtime::ClassId;
use isagen_runtime::tables::object::{
    AbiRow, BuildAttribute, HeaderFlags, InsnField, InsnFormat, IsaWord, LiteralRow, RelocationRow,
    SectionFlag, SymbolFlag, Synonym,
};

use super::Description;
use super::view::{rows, view};
pub use crate::model::object::Objects as Data;

view!(object::ObjectTables lends {
    machine, attributes_section, vendor, cpu32, cpu64, assume, code_symbol, data_symbol, small_data,
    small_common, plt_entry, return_address, frame, flags, abis, attributes, bases, extensions,
    extension_order, section_flags, fillers, directives, symbol_flags, formats, format_fields,
    field_values, field_classes, field_operands, options, literals, relocations, forms, bytes, text,
});
rows!(HeaderFlags; LiteralRow; BuildAttribute: AttributeKind; SectionFlag; Synonym; RelocationRow: Site);
rows!(AbiRow; IsaWord; SymbolFlag; InsnFormat; InsnField; ClassId);

/// Builds the view.
pub fn build(description: &Description) -> Data {
    description.model.objects.clone()
}
