//! What a description says about whole files: ELF, directives and relocations.

use super::pool::Span;
use crate::id::{AttributeId, ClassId, Condition, FormId, ModifierId};

/// What an assembler and a listing need beyond single instructions. Absent text is `""`.
#[derive(Clone, Copy, Debug)]
pub struct ObjectTables<'t> {
    /// The ELF machine number; 0 if the target has no ELF files.
    pub machine: u16,
    /// Whether a relocation's addend stands in the place that it changes, as in `.rel` sections.
    pub addends_in_place: bool,
    /// Whether an undefined symbol may have a register's name with no declaration.
    pub symbols_like_registers: bool,
    /// Whether the address of a function has its low bit set, in a symbol and in data.
    pub function_bit: bool,
    /// Whether some branch targets with no modifier have a relocation though their value is known.
    pub relocates_known_targets: bool,
    /// The bytes in the description's `word`.
    pub word: u8,
    /// The name of the section of build attributes.
    pub attributes_section: &'t str,
    /// The name of the section of build attributes that are in named subsections.
    pub subsections_section: &'t str,
    /// The vendor name that the build attributes stand under, such as `riscv`.
    pub vendor: &'t str,
    /// The CPU of a 32-bit file that names none.
    pub cpu32: &'t str,
    /// The CPU of a 64-bit file that names none.
    pub cpu64: &'t str,
    /// The changes to the features of a file that has no attributes.
    pub assume: &'t str,
    /// The name of the symbols that mark where code starts.
    pub code_symbol: &'t str,
    /// The name of the symbols that mark where data starts among code.
    pub data_symbol: &'t str,
    /// A sign that keeps the labels that start with it out of the symbol table, as `.L` does.
    pub private_sign: Option<u8>,
    /// The size of the largest variable that counts as small data.
    pub small_data: u32,
    /// The name of the section for a small local variable of zeros, where `{access}` stands for its
    /// access size.
    pub small_data_section: &'t str,
    /// The section index of a small common symbol of no usual access size; 0 if there is none.
    /// The indices for accesses of 1, 2, 4 and more bytes follow it.
    pub small_common: u16,
    /// The bytes in an entry of the procedure linkage table; 0 if that is not known.
    pub plt_entry: u32,
    /// The bytes before the first entry of that table, if they are known.
    pub plt_header: Option<u32>,
    /// The DWARF number of the register with the return address.
    pub return_address: Option<u16>,
    /// The DWARF number of the register with the frame's address on entry.
    pub frame: Option<u16>,
    /// How a linker is allowed to shorten code, if it ever is.
    pub relaxation: Option<Relaxation>,
    /// The header's flags, by value.
    pub flags: &'t [HeaderFlags],
    /// The ABIs that can be chosen by name.
    pub abis: &'t [AbiRow],
    /// The build attributes.
    pub attributes: &'t [BuildAttribute],
    /// The words that can start an ISA string. With none, the target has no such strings.
    pub bases: &'t [IsaWord],
    /// The extensions that an ISA string can name.
    pub extensions: &'t [IsaWord],
    /// The starts of extensions' names, in the order that an ISA string has them.
    pub extension_order: &'t [Span],
    /// The letter between the two numbers of a version, as in `2p1`. If it is empty, any letter is.
    pub version_separator: &'t str,
    /// The target's own sections, each with the standard section whose kind and flags it has. The
    /// names lack their first dot.
    pub sections: &'t [Synonym],
    /// The target's own letters in `.section`.
    pub section_flags: &'t [SectionFlag],
    /// What pads code, longest first, in `bytes`.
    pub fillers: &'t [Span],
    /// Directives, with the built-in one that each stands for.
    pub directives: &'t [Synonym],
    /// Directives, each with arguments that have no effect but that of an option of their name.
    /// `*` stands for any.
    pub directive_arguments: &'t [Synonym],
    /// Directives, each with the name of the relocation that it gives the next instruction.
    pub directive_relocations: &'t [Synonym],
    /// The attributes of the instructions that source text cannot have, each with its message.
    pub refusals: &'t [(AttributeId, Span)],
    /// The banks beside the main one.
    pub banks: &'t [Bank],
    /// The names of sections, without their dots, each with the name of its bank.
    pub bank_sections: &'t [Synonym],
    /// The directives that set the target's own bits of a symbol's `st_other`.
    pub symbol_flags: &'t [SymbolFlag],
    /// The named formats of `.insn`, one row for each way to write one.
    pub formats: &'t [InsnFormat],
    /// The fields that the formats of `.insn` are made of.
    pub format_fields: &'t [InsnField],
    /// The pool of the names of the fields' values.
    pub field_values: &'t [(Span, u32)],
    /// The pool of the fields' classes of registers.
    pub field_classes: &'t [ClassId],
    /// The pool of the operands that fields are like: a form, and an operand's position in it.
    pub field_operands: &'t [(FormId, u32)],
    /// The words after `.option`, with the changes to features that each stands for.
    pub options: &'t [Synonym],
    /// The modifiers that put their values in memory.
    pub literals: &'t [LiteralRow],
    /// The relocations. The first row that matches a fixup is the one to use.
    pub relocations: &'t [RelocationRow],
    /// The pool of the relocations' forms.
    pub forms: &'t [FormId],
    /// The pool of the fillers' bytes.
    pub bytes: &'t [u8],
    /// The pool of text.
    pub text: &'t str,
}

impl<'t> ObjectTables<'t> {
    /// A [bit](modifier_bit) for each modifier whose formula applies to a distance or to a table's
    /// entry, and so cannot be applied to a number until the instruction has an address.
    pub fn waiting_modifiers(&self) -> u64 {
        let modifiers = |of_addresses| {
            let rows = self.relocations.iter();
            let rows = rows.filter(|row| row.is_of_address() == of_addresses);
            rows.fold(0, |all, row| all | row.modifiers)
        };
        modifiers(false) & !modifiers(true)
    }

    /// Whether the text at `span` is `name`.
    #[inline]
    pub fn spells(&self, span: Span, name: &[u8]) -> bool {
        span.of(self.text.as_bytes()) == name
    }

    /// Whether the build attribute with this `tag` is a string that names a CPU.
    pub fn names_cpu(&self, tag: u32) -> bool {
        self.attributes
            .iter()
            .any(|it| it.tag == tag && it.kind == AttributeKind::Cpu)
    }

    /// What `name` stands for, if one of `synonyms` has that name.
    #[inline]
    pub fn meaning(&self, synonyms: &[Synonym], name: &[u8]) -> Option<&'t str> {
        let found = synonyms.iter().find(|it| self.spells(it.name, name));
        found.map(|it| it.means.text(self.text))
    }
}

/// The value of some bits of the ELF header's flags when a feature is on.
#[derive(Clone, Copy, Debug)]
pub struct HeaderFlags {
    /// The feature's bit.
    pub feature: u16,
    /// The CPU of a file that has this value.
    pub cpu: Span,
    /// The bits of the header's flags that this row is about.
    pub mask: u32,
    /// The value of the bits in `mask`.
    pub value: u32,
    /// Whether it is enough that the feature is on for some of the file's code.
    pub anywhere: bool,
}

/// Linker relaxation: the relocations that let a linker shorten code and mend what spans it.
#[derive(Clone, Copy, Debug)]
pub struct Relaxation {
    /// The bit of the feature under which code may be shortened.
    pub feature: u16,
    /// The number of the relocation that follows a [relaxed](RelocationRow::relaxed) one.
    pub mark: u32,
    /// The number of the relocation on padding that the linker trims. The addend is the size.
    pub padding: u32,
    /// The relocations of a distance in unsigned LEB128.
    pub leb128: RelocationPair,
    /// The relocations of an unwind table's advances of 6, 8, 16 and 32 bits.
    pub advances: [RelocationPair; 4],
}

/// The two relocations that make a place hold the distance between two symbols.
#[derive(Clone, Copy, Debug)]
pub struct RelocationPair {
    /// The number of the relocation that puts the later address there.
    pub set: u32,
    /// The number of the relocation that takes the earlier address away.
    pub subtract: u32,
}

/// A named ABI, and the value that it gives some bits of the ELF header's flags.
#[derive(Clone, Copy, Debug)]
pub struct AbiRow {
    /// The name that `--abi` takes.
    pub name: Span,
    /// What the ABI needs of a CPU.
    pub needs: Condition,
    /// The bits of the header's flags that this row is about.
    pub mask: u32,
    /// The value of the bits in `mask`.
    pub value: u32,
}

/// A base or an extension in an ISA string such as `base64a2p1_b1p0`.
#[derive(Clone, Copy, Debug)]
pub struct IsaWord {
    /// The word. An extension has the name of a feature, and is written when that feature is on.
    pub name: Span,
    /// The version that follows an extension's name.
    pub version: Span,
    /// The CPUs that have the base, or that have the extension though its feature is off.
    pub when: Condition,
}

/// A build attribute.
#[derive(Clone, Copy, Debug)]
pub struct BuildAttribute {
    /// The name that `.attribute` takes.
    pub name: Span,
    /// The attribute's number in the ABI.
    pub tag: u32,
    /// What the attribute's value says about the CPU.
    pub kind: AttributeKind,
    /// The feature's name; for a [`AttributeKind::Version`], the part before the number.
    pub feature: Span,
    /// The value that a compiler gives the attribute on every CPU.
    pub value: Option<u32>,
}

/// What the value of a [`BuildAttribute`] says about the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeKind {
    /// The value is a number that says nothing about the CPU.
    Nothing,
    /// The value is a string: the CPU's name, and features after `_`, perhaps with versions.
    Cpu,
    /// The value is the number that ends a feature's name: 68 for `v68`.
    Version,
    /// Unless the value is 0, a feature is on.
    Feature,
}

/// A memory whose addresses are its own, though other banks may have the same.
#[derive(Clone, Copy, Debug)]
pub struct Bank {
    /// The name that `--bank` takes.
    pub name: Span,
    /// The address of the bank's first section.
    pub start: u64,
    /// How many addresses the bank has.
    pub size: Option<u64>,
}

/// A letter in `.section`, and the flag that it sets.
#[derive(Clone, Copy, Debug)]
pub struct SectionFlag {
    /// The letter.
    pub letter: u8,
    /// The bits of `sh_flags`.
    pub flag: u64,
}

/// A directive that sets bits in the `st_other` of the symbols that it names.
#[derive(Clone, Copy, Debug)]
pub struct SymbolFlag {
    /// The directive's name, without the dot.
    pub name: Span,
    /// The bits of `st_other`.
    pub bits: u8,
}

/// A way to write an instruction as its fields: `.insn NAME SYNTAX`.
#[derive(Clone, Copy, Debug)]
pub struct InsnFormat {
    /// The word after `.insn`.
    pub name: Span,
    /// The instruction's length in bytes.
    pub length: u8,
    /// The names of [fields](InsnField), and the signs between them.
    pub syntax: Span,
}

/// A field of an [`InsnFormat`]: an unsigned number, a register, or like an instruction's operand.
#[derive(Clone, Copy, Debug)]
pub struct InsnField {
    /// The field's name in a format's syntax.
    pub name: Span,
    /// The bits that a number or a register's code goes to, in their order.
    pub bits: u128,
    /// The names that can stand for numbers, in [`ObjectTables::field_values`].
    pub values: Span,
    /// The classes of the registers that the field takes, in [`ObjectTables::field_classes`].
    pub classes: Span,
    /// The operands that the field is like, in [`ObjectTables::field_operands`]. The first that has
    /// a relocation for the value's modifier is used.
    pub operands: Span,
}

/// A word, and the text that it stands for.
#[derive(Clone, Copy, Debug)]
pub struct Synonym {
    /// The word, such as `dword`.
    pub name: Span,
    /// What the word stands for, such as `8byte`.
    pub means: Span,
}

/// A modifier that puts its value in memory, and stands for the address.
#[derive(Clone, Copy, Debug)]
pub struct LiteralRow {
    /// The modifier.
    pub modifier: ModifierId,
    /// The value's size in bytes.
    pub size: u8,
    /// Whether the value goes in the next literal pool of the code's own section. The names below
    /// are then empty.
    pub pooled: bool,
    /// What the name of a number's global symbol has before the number's hex digits.
    pub symbol: Span,
    /// What the name of a number's section has before the symbol's. A linker keeps one copy.
    pub section: Span,
    /// The section for values that are not numbers.
    pub addresses: Span,
}

impl RelocationRow {
    /// Whether the relocation's value is an address as it is: no distance, and no table entry.
    pub fn is_of_address(&self) -> bool {
        !(self.relative || self.paired || self.linker || self.site == Site::Marker)
    }
}

/// The bit of a modifier in a relocation's set.
#[inline]
pub fn modifier_bit(modifier: Option<ModifierId>) -> u64 {
    1u64.unbounded_shl(modifier.map_or(0, |id| u32::from(id.0) + 1))
}

/// What a relocation changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// Data.
    Data,
    /// Data, to which the linker adds the first symbol of a difference.
    Plus,
    /// Data, from which the linker takes the second symbol of a difference.
    Minus,
    /// An operand that has no prefix.
    Whole,
    /// The prefix of an operand.
    Prefix,
    /// The bits that an operand keeps after a prefix.
    Extended,
    /// Nothing: the relocation marks an instruction for the linker.
    Marker,
    /// The assembler never chooses the relocation, and only knows its name.
    Unused,
}

/// A relocation, and the fixups that it is chosen for.
#[derive(Clone, Copy, Debug)]
pub struct RelocationRow {
    /// The name in listings and `.reloc`.
    pub name: Span,
    /// The relocation's number in the ABI.
    pub number: u32,
    /// What the relocation changes.
    pub site: Site,
    /// Bit 0 for a value with no modifier, and bit `1 + id` for each modifier.
    pub modifiers: u64,
    /// The modifier that has to stand around one of those, if any.
    pub within: Option<ModifierId>,
    /// Bit `n - 1` for a field of `n` bits, or for data of `n` bytes.
    pub widths: u64,
    /// The logarithm of the field's scale.
    pub scale: Option<u8>,
    /// Whether the field is signed.
    pub signed: Option<bool>,
    /// The field's bits in its word; 0 for any.
    pub bits: u128,
    /// The forms, in [`ObjectTables::forms`]; none for any.
    pub forms: Span,
    /// The modifier whose formula applies when the text has none.
    pub formula: Option<ModifierId>,
    /// How many bytes into its instruction the relocation stands, if the description says.
    pub offset: Option<u8>,
    /// The number of the relocation that has to follow this one, with the rest of the addend.
    pub before: Option<u32>,
    /// Whether the relocation names even a local symbol, and not its section and an offset.
    pub named: bool,
    /// Whether a linker allows for the bias of the operand's class, so that the addend does not.
    pub unbiased: bool,
    /// Whether the value counts from the place that is changed.
    pub relative: bool,
    /// Whether an object has the relocation even when the assembler knows the value.
    pub always: bool,
    /// Whether a linker may shorten the instruction, where the CPU has [`Relaxation`].
    pub relaxed: bool,
    /// Whether only a linker can work out the value.
    pub linker: bool,
    /// Whether the symbol is thread-local.
    pub tls: bool,
    /// Whether the symbol labels another fixup, whose value is shared, as with `%pcrel_lo`.
    pub paired: bool,
    /// Whether a value with this modifier is meant to fit, and so gets no prefix unless it asks.
    pub narrow: bool,
    /// Whether a linker can reach any target, so that a branch need not grow for an unknown one.
    pub far: bool,
    /// Whether the relocation also changes the fixups that are paired with it.
    pub covers: bool,
    /// Whether the relocation reaches only small data.
    pub small_data: bool,
}
