//! Constants that an instruction loads from memory, where the assembler puts them.

use std::collections::BTreeMap;

use isagen_runtime::tables::object::LiteralRow;

use super::{Assembler, Definition, Expr, SectionId, SymbolId, Term};
use crate::error::{Location, Result};
use crate::object::{Binding, SectionHeader};
use crate::target::IsaExt;

/// The values that wait for the next literal pool of their section.
#[derive(Default)]
pub(crate) struct Pools {
    /// The values of each section, by its position, in the order of their first uses.
    waiting: BTreeMap<usize, Vec<Literal>>,
    /// The label of each waiting value, by its section and by what tells it from other values.
    labels: BTreeMap<usize, BTreeMap<(u8, String), SymbolId>>,
}

struct Literal {
    label: SymbolId,
    size: u8,
    value: Expr,
    /// The first use, which gets any error.
    location: Location,
}

impl Assembler<'_> {
    /// The address of `value` in memory. Asking again for an equal value gives the same address.
    pub(crate) fn literal(&mut self, row: &LiteralRow, value: Expr) -> Result<Expr> {
        let label = match row.pooled {
            true => self.pooled_literal(row.size, value),
            false => self.shared_literal(row, value)?,
        };
        Ok(self.address(label, 0))
    }

    /// Text that is the same for values that are plainly equal, and different for any others.
    fn literal_key(&self, value: Expr) -> String {
        match self.terms[value] {
            Term::Constant(number) => format!("n{number}"),
            Term::Symbol(symbol, addend) => format!("{}{addend:+}", self.symbols.position(symbol)),
            _ => format!("e{}", self.terms.position(value.0)),
        }
    }

    /// The label of `value` in the next pool of the current section.
    fn pooled_literal(&mut self, size: u8, value: Expr) -> SymbolId {
        let (section, key) = (
            self.current_section().index(),
            (size, self.literal_key(value)),
        );
        let labels = self.pools.labels.entry(section).or_default();
        *labels.entry(key).or_insert_with(|| {
            let (label, location) = (self.symbols.unlisted(b".Lliteral"), self.location);
            let waiting = self.pools.waiting.entry(section).or_default();
            waiting.push(Literal {
                label,
                size,
                value,
                location,
            });
            label
        })
    }

    /// The label of `value` in a section of literals.
    fn shared_literal(&mut self, row: &LiteralRow, value: Expr) -> Result<SymbolId> {
        let text = self.isa.objects().text;
        let (name, section, binding) = match self.terms[value] {
            Term::Constant(number) => {
                let digits = 2 * usize::from(row.size);
                let bits = number as u64 & u64::MAX >> (64 - 4 * digits);
                let name = format!("{}{bits:0digits$X}", row.symbol.text(text));
                let section = format!("{}{name}", row.section.text(text));
                (name, section, Binding::Global)
            }
            _ => {
                let name = format!(".Lliteral{} {}", row.size, self.literal_key(value));
                (name, row.addresses.text(text).into(), Binding::Local)
            }
        };
        let label = self.symbol(name.as_bytes());
        if self.symbols[label].definition == Definition::Undefined {
            let section = self.declare_section(SectionHeader {
                flags: SectionHeader::ALLOC | SectionHeader::WRITE,
                ..SectionHeader::named(section.as_bytes())
            });
            self.symbols[label].binding = binding;
            self.within(section, |asm| {
                asm.align_with(row.size.into(), Some(0), u64::MAX)?;
                asm.write_literal(label, row.size, value)
            })?;
        }
        Ok(label)
    }

    fn write_literal(&mut self, label: SymbolId, size: u8, value: Expr) -> Result<()> {
        self.symbols[label].definition = Definition::Label(self.place());
        self.value(size, value)
    }

    /// Writes here the values that the section's instructions have put in a literal pool since the
    /// last one. [`Self::finish`] writes a pool at the end of each section.
    pub fn literal_pool(&mut self) -> Result<()> {
        let (section, own) = (self.current_section().index(), self.location);
        self.pools.labels.remove(&section);
        for literal in self.pools.waiting.remove(&section).unwrap_or_default() {
            self.location = literal.location;
            self.align_unmarked(literal.size);
            let written = self.write_literal(literal.label, literal.size, literal.value);
            written.map_err(|error| error.at(literal.location))?;
        }
        self.location = own;
        Ok(())
    }

    /// Ends each section that has waiting values with their pool.
    pub(crate) fn last_literal_pools(&mut self) -> Result<()> {
        while let Some(&section) = self.pools.waiting.keys().next() {
            self.within(SectionId(section as u32), Self::literal_pool)?;
        }
        Ok(())
    }
}
