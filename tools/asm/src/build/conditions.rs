//! A form's `where` that reads a symbol cannot be decided when the instruction is written. Such
//! instructions are kept, and checked once the layout has given their symbols values.

use isagen_runtime::tables::program::{Halt, Inputs, evaluate};
use isagen_runtime::{Inst, Isa};

use super::{Assembler, SectionOffset};
use crate::error::Location;

/// An instruction whose `where` waits for a symbol.
pub(crate) struct PendingCondition {
    pub inst: Inst,
    /// The position of the instruction's CPU in the assembler's `cpus`.
    pub cpu: usize,
    /// The start of the instruction or of its packet, which its branch targets count from.
    pub place: SectionOffset,
    pub location: Location,
}

/// Whether the `where` of `inst` needs the value of one of its symbols.
#[inline]
pub(crate) fn is_undecided(isa: &Isa, inst: &Inst) -> bool {
    let (forms, inputs) = (isa.forms(), || Inputs::of(isa.cpu(), inst));
    let form = forms.form(inst.form);
    inst.symbolic != 0
        && form.constraints != 0
        && evaluate(forms.nodes, forms.constraint(form), inputs()) == Err(Halt::Unknown)
}

impl Assembler<'_> {
    /// Has the `where` of `inst` checked after the layout, if it needs a symbol's value.
    #[inline]
    pub(crate) fn keep_if_undecided(&mut self, inst: &Inst) {
        if is_undecided(&self.isa, inst) {
            self.undecided.push(PendingCondition {
                inst: *inst,
                cpu: self.cpus.len() - 1,
                place: self.place(),
                location: self.location,
            });
        }
    }

    /// Whether the current statement has an undecided `where`, so that it cannot become a template.
    #[inline]
    pub(crate) fn statement_is_undecided(&self) -> bool {
        (self.undecided.last()).is_some_and(|it| it.location == self.location)
    }
}
