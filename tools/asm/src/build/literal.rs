//! Constants that an instruction loads from memory, where the assembler puts them.

use isagen_runtime::tables::object::LiteralRow;

use super::{Assembler, Definition, Expr, Term};
use crate::error::Result;
use crate::object::{Binding, SectionHeader};
use crate::target::IsaExt;

impl Assembler<'_> {
    /// The address of `value` in memory. Asking again for an equal value gives the same address.
    pub(crate) fn literal(&mut self, row: &LiteralRow, value: Expr) -> Result<Expr> {
        let text = self.isa.objects().text;
        let (name, section, binding) = match self.terms[value] {
            Term::Constant(number) => {
                let digits = 2 * usize::from(row.size);
                let bits = number as u64 & u64::MAX >> (64 - 4 * digits);
                let name = format!("{}{bits:0digits$X}", row.symbol.text(text));
                let section = format!("{}{name}", row.section.text(text));
                (name, section, Binding::Global)
            }
            term => {
                let key = match term {
                    Term::Symbol(symbol, addend) => {
                        format!("{}{addend:+}", self.symbols.position(symbol))
                    }
                    _ => format!("e{}", self.terms.position(value.0)),
                };
                let name = format!(".Lliteral{} {key}", row.size);
                (name, row.addresses.text(text).into(), Binding::Local)
            }
        };
        let symbol = self.symbol(name.as_bytes());
        if self.symbols[symbol].definition == Definition::Undefined {
            let section = self.declare_section(SectionHeader {
                flags: SectionHeader::ALLOC | SectionHeader::WRITE,
                ..SectionHeader::named(section.as_bytes())
            });
            self.symbols[symbol].binding = binding;
            self.within(section, |asm| {
                asm.align(row.size.into())?;
                asm.symbols[symbol].definition = Definition::Label(asm.place());
                asm.value(row.size, value)
            })?;
        }
        Ok(self.address(symbol, 0))
    }
}
