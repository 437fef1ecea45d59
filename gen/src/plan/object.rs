//! The tables of the records about whole files.

use super::Description;
use super::row::rows;
use super::view::view;
pub use crate::model::object::Objects as Data;

view!(object::ObjectTables lends {
    machine, addends_in_place, symbols_like_registers, relocates_known_targets, word,
    function_bit, directive_arguments, directive_relocations, banks, bank_sections, subsections_section,
    attributes_section, vendor, cpu32, cpu64, assume, code_symbol, data_symbol, private_sign, small_data,
    small_data_section, small_common, plt_entry, plt_header,
    return_address, frame, relaxation, flags, abis, attributes,
    bases, extensions, extension_order, version_separator, sections, section_flags, fillers,
    directives, symbol_flags, formats, format_fields, field_values, field_classes, field_operands,
    options, refusals, literals, relocations, forms, bytes, text,
});

rows! {
    object::HeaderFlags { feature, cpu, mask, value, anywhere };
    object::Relaxation { feature, mark, padding, leb128, advances };
    object::RelocationPair { set, subtract };
    object::AbiRow { name, needs, mask, value };
    object::BuildAttribute { name, tag, kind, feature, value };
    object::AttributeKind[Nothing, Cpu, Version, Feature];
    object::IsaWord { name, version, when };
    object::Bank { name, start, size };
    object::SectionFlag { letter, flag };
    object::Synonym { name, means };
    object::SymbolFlag { name, bits };
    object::InsnFormat { name, length, syntax };
    object::InsnField { name, bits, values, classes, operands };
    object::LiteralRow { modifier, size, pooled, symbol, section, addresses };
    object::RelocationRow { name, number, site, modifiers, widths, scale, signed, bits, forms,
        formula, offset,
        before, named, within, unbiased, relative, always, relaxed, linker, tls, paired, narrow, far, covers,
        small_data };
    object::Site[Data, Plus, Minus, Whole, Prefix, Extended, Marker, Unused];
}

/// Builds the tables about whole files.
pub fn build(description: &Description) -> Data {
    description.model.objects.clone()
}
