//! What the assembler asks of a description, beyond matching and encoding.

use isagen_runtime::packet::{Hook, Packer};
use isagen_runtime::tables::form::{Cell, ClassKind};
use isagen_runtime::tables::object::{ObjectTables, RelocationRow, modifier_bit};
use isagen_runtime::{FormId, Isa, ModifierId};

use crate::error::{Result, fail};

/// A target on a CPU, with the Rust that forms its packets if its description names any.
#[derive(Clone, Copy)]
pub struct Machine<'t> {
    /// The target and the CPU.
    pub isa: Isa<'t>,
    /// The rules of the target's packets.
    pub packet_hook: Option<&'t dyn Hook<'t>>,
}

impl<'t> From<Isa<'t>> for Machine<'t> {
    fn from(isa: Isa<'t>) -> Self {
        Self {
            isa,
            packet_hook: None,
        }
    }
}

impl<'t> Machine<'t> {
    /// The packer of the target. It is an error if the description names a hook, and there is none.
    pub fn packer(&self) -> Result<Packer<'t>> {
        match (self.packet_hook, self.isa.features().hook) {
            (Some(hook), _) => Ok(Packer::new(self.isa, hook)),
            (None, "") => Ok(Packer::by_slots(self.isa)),
            (None, name) => fail!("packets need the hook `{name}`; give it in a `Machine`"),
        }
    }
}

/// What the assembler and the listing derive from a target's tables.
pub(crate) trait IsaExt<'t> {
    fn isa(&self) -> &Isa<'t>;

    #[inline]
    fn objects(&self) -> &'t ObjectTables<'t> {
        self.isa().target().object_tables()
    }

    #[inline]
    fn is_big_endian(&self) -> bool {
        self.isa().forms().big_endian
    }

    /// The bytes in an address of an object file.
    fn address_size(&self) -> u8 {
        let is_wide = self.isa().cpu().wrap_address(u64::MAX) > u32::MAX.into();
        if is_wide { 8 } else { 4 }
    }

    /// What one address holds.
    #[inline]
    fn cell(&self) -> Cell {
        self.isa().forms().cell
    }

    /// The position among the description's banks of the one that has the section `name`.
    fn bank_of(&self, name: &[u8]) -> Option<usize> {
        let tables = self.objects();
        let name = name.strip_prefix(b".")?.split(|&it| it == b'.').next()?;
        let bank = tables.meaning(tables.bank_sections, name)?;
        tables
            .banks
            .iter()
            .position(|it| it.name.text(tables.text) == bank)
    }

    /// Whether this `operand` of `form` is a branch target.
    #[inline]
    fn is_target(&self, form: FormId, operand: usize) -> bool {
        let kind = self.isa().forms().field(form, operand).kind;
        matches!(kind, ClassKind::Relative | ClassKind::Address)
    }

    /// Whether the length that `word` has is the one that its bits say, so that `.inst` can write
    /// it.
    fn states_own_length(&self, word: &[u8]) -> bool {
        self.isa().unknown_length(&[word, &[0; 64]].concat()) == word.len()
    }

    /// The text before and after the operand of `modifier`: `%hi(` and `)`.
    fn modifier_text(&self, modifier: ModifierId) -> [&'t str; 2] {
        let tables = self.isa().target().text_tables();
        let row = tables.modifiers[modifier.index()];
        [row.before, row.after].map(|it| it.text(tables.text))
    }

    /// What every instruction's address is a multiple of, on this CPU.
    fn code_align(&self) -> u64 {
        let (forms, cpu) = (self.isa().forms().forms.iter(), self.isa().cpu());
        let words = forms.filter(|it| it.space.0 == 0 && !it.is_alias() && cpu.satisfies(it.needs));
        let lengths = words.fold(0, |all, form| {
            all | self.cell().count(form.width.div_ceil(8).into())
        });
        (lengths & lengths.wrapping_neg()).max(1)
    }

    /// Whether the formula of `modifier` applies to an address as it is, and not to a distance.
    fn is_absolute(&self, modifier: ModifierId) -> bool {
        let rows = self.objects().relocations.iter();
        let mut own = rows.filter(|row| row.modifiers & modifier_bit(Some(modifier)) != 0);
        own.all(RelocationRow::is_of_address)
    }

    /// Appends `size` bytes that do nothing: zeros that no filler fits, then the shortest fillers.
    fn pad_code(&self, size: usize, out: &mut Vec<u8>) {
        let tables = self.objects();
        let mut end = out.len() + size;
        let start = out.len();
        out.resize(end, 0);
        for filler in tables.fillers.iter().map(|filler| filler.of(tables.bytes)) {
            let rooms = out[start..end].rchunks_exact_mut(filler.len());
            end -= rooms.len() * filler.len();
            rooms.for_each(|room| room.copy_from_slice(filler));
        }
    }
}

impl<'t> IsaExt<'t> for Isa<'t> {
    #[inline]
    fn isa(&self) -> &Isa<'t> {
        self
    }
}
