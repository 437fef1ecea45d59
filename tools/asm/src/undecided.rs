//! A form's `where` that reads a symbol cannot be decided when the instruction is written. Such
//! instructions are kept, and checked once the layout has given their symbols values.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::{Halt, Inputs, evaluate, evaluate_resolved};
use isagen_runtime::{Cpu, Inst, Isa, Value, set_bits};

use crate::assembler::Assembler;
use crate::error::{Error, Errors, Location, Result};
use crate::expression::Expr;
use crate::layout::Layout;

/// An instruction whose `where` waits for a symbol.
pub(crate) struct Undecided {
    inst: Inst,
    cpu: Cpu,
    location: Location,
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
    #[inline]
    pub(crate) fn keep_if_undecided(&mut self, inst: &Inst) {
        if is_undecided(&self.isa, inst) {
            self.undecided.push(Undecided {
                inst: *inst,
                cpu: *self.isa.cpu(),
                location: self.location,
            });
        }
    }

    /// Whether the current statement has such an instruction, so that its bytes cannot serve another.
    #[inline]
    pub(crate) fn statement_is_undecided(&self) -> bool {
        (self.undecided.last()).is_some_and(|it| it.location == self.location)
    }

    pub(crate) fn check_undecided(&self, layout: &Layout) -> Result<()> {
        let (tables, mut errors) = (self.isa.target().match_tables(), Errors::default());
        for Undecided {
            inst,
            cpu,
            location,
        } in &self.undecided
        {
            let known = self.with_values(inst, layout);
            let (nodes, inputs) = (self.isa.forms().nodes, Inputs::of(cpu, &known));
            let row = &tables.rows[inst.form.index()];
            for &(condition, text) in row.conditions.of(tables.conditions) {
                let holds = evaluate_resolved(nodes, condition, inputs, inst.symbolic);
                if let Ok(0) | Err(Halt::Fault) = holds {
                    let text = text.text(tables.text);
                    let error = Error::new(format_args!(
                        "a symbol here turns out to break the condition `{text}`; \
                         another form may fit if its value is known before this line"
                    ));
                    errors.note(Err(error.at(*location)))?;
                }
            }
        }
        errors.finish()
    }

    /// `inst` with a number for each symbol that has one. What is left to the linker stays a symbol,
    /// and so does the target of a branch, which is encoded as a distance.
    fn with_values(&self, inst: &Inst, layout: &Layout) -> Inst {
        let value = |operand: usize| {
            let sum = self.evaluate(Expr(inst.values[operand] as u32), Some(layout));
            let sum = sum.ok().filter(|sum| sum.modifier.is_none())?;
            let address = || self.base.and_then(|_| self.absolute(&sum, layout).ok());
            sum.number().or_else(address)
        };
        let mut known = *inst;
        for operand in set_bits(inst.symbolic) {
            let is_distance =
                self.isa.forms().field(inst.form, operand).kind == ClassKind::Relative;
            if let Some(number) = value(operand).filter(|_| !is_distance) {
                known.set(operand, Value::Number(number));
            }
        }
        known
    }
}
