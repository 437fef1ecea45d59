//! The attributes of one form, gathered so that a rule costs one look-up.

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::tables::info::InfoTables;
use isagen_runtime::tables::program::{Inputs, evaluate};
use isagen_runtime::{AttributeId, FormId, Isa, SpaceId};

use super::Undeclared;

/// What `units.isa` says about a form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub flags: Flags,
    /// A bit for each register operand that the form writes. A `.tmp` result is not written.
    pub writes: u8,
    /// Whether some half of a duplex means the form.
    pub has_half: bool,
    /// A bit for each slot that the form can issue in.
    pub slots: u8,
    /// The row of [`PIPES`] with the vector pipes that the form can use.
    pub pipes: u8,
}

impl Facts {
    /// The facts of a duplex word, which may hold a branch.
    pub fn of_duplex(branches: bool) -> Self {
        Self {
            flags: Flags(DUPLEX | if branches { BRANCH } else { 0 }),
            slots: 1,
            ..Self::default()
        }
    }
}

/// A set of the constants below, so that one test asks about a whole packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flags(pub u32);

impl Flags {
    /// Whether the set has any of `flags`.
    #[inline]
    pub const fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }
}

/// Declares a bit for each flag attribute, and for each value of the others that a rule asks about.
macro_rules! flags {
    ($($flag:ident = $attribute:literal $(is $value:literal)?,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($flag,)* Next }
        $(pub const $flag: u32 = 1 << Bit::$flag as u32;)*
        const NAMES: &[(&str, &str)] = &[$(($attribute, concat!($($value)?)),)*];
    };
}

flags! {
    ALU32 = "unit" is "alu32",
    XTYPE = "unit" is "xtype",
    LOAD_UNIT = "unit" is "load",
    STORE_UNIT = "unit" is "store",
    MEMOP = "unit" is "memop",
    GATHER = "unit" is "gather",
    NEW_VALUE_JUMP = "unit" is "new_value_jump",
    READS_MEMORY = "memory" is "load",
    WRITES_MEMORY = "memory" is "store",
    IF_TRUE = "guard" is "if_true",
    IF_FALSE = "guard" is "if_false",
    NEVER_DUAL = "dual" is "never",
    SECOND_DUAL = "dual" is "second",
    EITHER_DUAL = "dual" is "either",
    Z_BUFFER = "pipes" is "z",
    VECTOR = "vector",
    GUARD_NEW = "guard_new",
    LATE = "late",
    SOLO = "solo",
    ONLY_WITH_ALU = "only_with_alu",
    SLOT1_ALU = "slot1_alu",
    NO_SLOT1_STORE = "no_slot1_store",
    UNALIGNED = "unaligned",
    PREFERS_SLOT3 = "prefers_slot3",
    SECOND_HALF = "second_half",
    FLOAT = "float",
    STICKY = "sticky",
    TEMPORARY = "temporary",
    ACCUMULATES = "accumulates",
}

/// The form writes registers that it does not name.
pub const IMPLICIT: u32 = 1 << Bit::Next as u32;
/// The word is a duplex. No form has this flag; see [`super::order`].
pub const DUPLEX: u32 = IMPLICIT << 1;
pub const BRANCH: u32 = NEVER_DUAL | SECOND_DUAL | EITHER_DUAL;
pub const LOADS: u32 = LOAD_UNIT | GATHER | MEMOP;
pub const STORES: u32 = STORE_UNIT | MEMOP;
pub const ACCESSES: u32 = LOADS | STORES | NEW_VALUE_JUMP;

/// The sets of pipes that each value of `pipes` can choose from. From the low bit, the pipes are
/// permute, shift and the two multipliers.
pub const PIPES: [(&str, &[u8]); 10] = [
    ("no_pipe", &[]),
    ("any", &[0b0001, 0b0010, 0b0100, 0b1000]),
    ("permute", &[0b0001]),
    ("shift", &[0b0010]),
    ("permute_or_shift", &[0b0001, 0b0010]),
    ("multiply", &[0b0100, 0b1000]),
    ("any_pair", &[0b0011, 0b1100]),
    ("permute_pair", &[0b0011]),
    ("multiply_pair", &[0b1100]),
    ("all", &[0b1111]),
];

/// The ids that one description has for the attributes behind [`Facts`].
pub struct Attributes {
    /// For each flag, its attribute and the value that sets it.
    flags: [(AttributeId, i64); NAMES.len()],
    pipes: [(AttributeId, i64); PIPES.len()],
}

impl Attributes {
    pub fn find(info: &InfoTables<'_>) -> Result<Self, Undeclared> {
        let find = |name, value| {
            let attribute = info.attribute(name).ok_or(Undeclared(name))?;
            let number = match value {
                "" => Some(1),
                _ => info.attribute_value(attribute, value),
            };
            Ok((attribute, number.ok_or(Undeclared(value))?))
        };
        let mut found = Self {
            flags: [Default::default(); NAMES.len()],
            pipes: Default::default(),
        };
        for (slot, &(name, value)) in found.flags.iter_mut().zip(NAMES) {
            *slot = find(name, value)?;
        }
        for (slot, (value, _)) in found.pipes.iter_mut().zip(PIPES) {
            *slot = find("pipes", value)?;
        }
        Ok(found)
    }

    /// The facts of `form` on the CPU of `isa`. None of them depends on an operand's value.
    pub fn read(&self, isa: &Isa<'_>, form: FormId) -> Facts {
        let (forms, info) = (isa.forms(), isa.info());
        let inputs = Inputs::numbers(isa.cpu(), &[]);
        let value =
            |attribute| evaluate(forms.nodes, info.attribute_program(form, attribute), inputs);
        let holds = |&(attribute, wanted): &(AttributeId, i64)| value(attribute) == Ok(wanted);
        let mut flags = Flags(bits(self.flags.iter().map(holds)));
        if flags.has(MEMOP) {
            flags.0 |= READS_MEMORY | WRITES_MEMORY;
        }
        // A scatter that adds, and the release of scatters, keep their order as stores do.
        if flags.has(VECTOR) && flags.has(STORE_UNIT) {
            flags.0 |= WRITES_MEMORY;
        }
        // No rule counts a float's flags, or what a vector instruction changes without naming it.
        if !flags.has(FLOAT | VECTOR) && info.implicit_writes(form).next().is_some() {
            flags.0 |= IMPLICIT;
        }
        let fields = forms.fields(form).take(8);
        let outputs =
            bits(fields.map(|it| it.kind == ClassKind::Registers && it.access != Access::In));
        let rewrites = isa.target().rewrite_tables();
        let mut shorter = rewrites.of(form).backwards.of(rewrites.meanings).iter();
        // A `.tmp` result is the first output.
        let kept = outputs.wrapping_sub(flags.has(TEMPORARY).into());
        Facts {
            flags,
            writes: (outputs & kept) as u8,
            has_half: shorter.any(|it| forms.form(it.form).space != SpaceId::MAIN),
            slots: value(AttributeId::SLOTS).unwrap_or(0) as u8 & 0b1111,
            pipes: self.pipes.iter().position(holds).unwrap_or(0) as u8,
        }
    }
}

/// A bit for each true value, the first lowest.
#[inline]
pub fn bits(values: impl Iterator<Item = bool>) -> u32 {
    let placed = values.enumerate().map(|(at, it)| u32::from(it) << at);
    placed.fold(0, |bits, bit| bits | bit)
}
