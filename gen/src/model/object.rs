//! The records about whole files, resolved.

use isagen_runtime::tables::object::{
    AbiRow, Bank, BuildAttribute, HeaderFlags, InsnField, InsnFormat, IsaWord, LiteralRow,
    RelocationRow, SectionFlag, SymbolFlag, Synonym,
};
use isagen_runtime::{AttributeId, ClassId, FormId, Span};

/// The records about whole files. The runtime's
/// [`ObjectTables`](isagen_runtime::tables::object::ObjectTables) documents the fields.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the runtime documents them")]
pub struct Objects {
    pub machine: u16,
    pub addends_in_place: bool,
    pub symbols_like_registers: bool,
    pub relocates_known_targets: bool,
    pub function_bit: bool,
    pub word: u8,
    pub attributes_section: String,
    pub subsections_section: String,
    pub vendor: String,
    pub cpu32: String,
    pub cpu64: String,
    pub assume: String,
    pub code_symbol: String,
    pub data_symbol: String,
    pub private_sign: Option<u8>,
    pub small_data: u32,
    pub small_data_section: String,
    pub small_common: u16,
    pub plt_entry: u32,
    pub plt_header: Option<u32>,
    pub return_address: Option<u16>,
    pub frame: Option<u16>,
    pub flags: Vec<HeaderFlags>,
    pub abis: Vec<AbiRow>,
    pub attributes: Vec<BuildAttribute>,
    pub bases: Vec<IsaWord>,
    pub extensions: Vec<IsaWord>,
    pub extension_order: Vec<Span>,
    pub version_separator: String,
    pub sections: Vec<Synonym>,
    pub section_flags: Vec<SectionFlag>,
    pub fillers: Vec<Span>,
    pub directives: Vec<Synonym>,
    pub directive_arguments: Vec<Synonym>,
    pub directive_relocations: Vec<Synonym>,
    pub refusals: Vec<(AttributeId, Span)>,
    pub banks: Vec<Bank>,
    pub bank_sections: Vec<Synonym>,
    pub symbol_flags: Vec<SymbolFlag>,
    pub formats: Vec<InsnFormat>,
    pub format_fields: Vec<InsnField>,
    pub field_values: Vec<(Span, u32)>,
    pub field_classes: Vec<ClassId>,
    pub field_operands: Vec<(FormId, u32)>,
    pub options: Vec<Synonym>,
    pub literals: Vec<LiteralRow>,
    pub relocations: Vec<RelocationRow>,
    pub forms: Vec<FormId>,
    pub bytes: Vec<u8>,
    pub text: String,
}
