//! The caller's interface for values that are not known yet, and modifiers applied to them.

use crate::cpu::Cpu;
use crate::id::ModifierId;
use crate::inst::Value;
use crate::isa::Isa;
use crate::tables::form::FormTables;
use crate::tables::program::{Op, Program};
use crate::tables::text::TextTables;
use crate::target::Target;

/// Builds the parts of expressions that are not constant. `None` means that it cannot.
///
/// The matcher backtracks, so it also builds expressions that it then drops: a name counts as used
/// only if the instruction that matched refers to it.
pub trait Symbols {
    /// The value of a name, of `.`, or of a local label such as `1f`.
    fn symbol(&mut self, name: &[u8]) -> Option<Value>;

    /// An operation with at least one symbolic side. `-x` comes as `0 - x`, `~x` as `x ^ -1`.
    fn binary(&mut self, op: Op, left: Value, right: Value) -> Option<Value>;

    /// A modifier on a symbolic value, or on a number that it does not [fold](Self::folds).
    fn modify(&mut self, modifier: ModifierId, value: Value) -> Option<Value>;

    /// Whether the formula of `modifier` is now to be applied to a number. One that counts from an
    /// instruction's address has to wait for that address.
    fn folds(&mut self, modifier: ModifierId) -> bool {
        let _ = modifier;
        true
    }

    /// The address of the first instruction that the current statement expands to.
    fn here(&mut self) -> Option<Value>;

    /// Forbids a prefix for the symbol `handle`. The matcher calls this when only a part of the
    /// mark for a prefix stood before the symbol, such as one `#` of `##`.
    fn pin(&mut self, handle: u32) {
        let _ = handle;
    }
}

/// [`Symbols`] for text that has none: every name is refused.
#[derive(Clone, Copy, Debug)]
pub struct NoSymbols;

impl Symbols for NoSymbols {
    fn symbol(&mut self, _: &[u8]) -> Option<Value> {
        None
    }

    fn binary(&mut self, _: Op, _: Value, _: Value) -> Option<Value> {
        None
    }

    fn modify(&mut self, _: ModifierId, _: Value) -> Option<Value> {
        None
    }

    fn here(&mut self) -> Option<Value> {
        None
    }
}

/// The tables and the CPU with which expressions are read and modifiers applied.
#[derive(Clone, Copy)]
pub(crate) struct Syntax<'a> {
    pub tables: &'a TextTables<'a>,
    pub forms: &'a FormTables<'a>,
    pub cpu: &'a Cpu,
}

impl Syntax<'_> {
    pub fn modify(self, id: ModifierId, value: Value, symbols: &mut dyn Symbols) -> Option<Value> {
        let formula = self.tables.modifiers[id.index()].formula;
        match value {
            Value::Number(number) if formula != Program::TRUE && symbols.folds(id) => {
                let folded = self.forms.compute(self.cpu, formula, number);
                folded.map(Value::Number)
            }
            _ => symbols.modify(id, value),
        }
    }
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// The name of the modifier `id` in the description.
    pub fn modifier_name(&self, id: ModifierId) -> &'t str {
        let tables = self.target().text_tables();
        tables.modifiers[id.index()].name.text(tables.text)
    }
    pub(crate) fn syntax(&self) -> Syntax<'_> {
        let (tables, forms, cpu) = (self.target().text_tables(), self.forms(), self.cpu());
        Syntax { tables, forms, cpu }
    }

    /// The modifier `id` applied to `value`: by its formula if it has one and `value` is a number.
    #[doc(hidden)]
    pub fn modify(&self, id: ModifierId, value: Value, symbols: &mut dyn Symbols) -> Option<Value> {
        self.syntax().modify(id, value, symbols)
    }
}
