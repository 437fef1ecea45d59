//! Runs an instruction of a rule, whose registers the allocator has yet to choose.
//!
//! Each such operand gets a register that stands in for all: one that nothing else in the
//! instruction names. Where the choice can matter, the other choices are handed back as [`Pin`]s,
//! and the rule is proved for each.

use isagen_gen::select::Holder;
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{Access, span_alignment};
use isagen_runtime::{ClassId, FormId, Register};
use smallvec::SmallVec;

use super::{Argument, Machine, Run};
use crate::term::Term;

/// What a rule gives an operand.
pub enum Given {
    /// A number, a symbol, or a register that the rule names.
    Fixed(Argument),
    /// A register of the allocator's that holds this value.
    Input(Registers, Term),
    /// A register of the allocator's that the instruction writes, with what it holds before.
    Output(Registers, Term),
    /// A register that the rule names, and that the instruction changes in place.
    InPlace(Registers, Register),
}

/// A choice of the allocator's: an operand's position, and its register.
pub type Pin = (usize, Register);

/// A register of `class` whose units are not `taken`, which they then are. The search starts
/// within the class, since its first and last registers are often special.
pub fn stand_in(
    machine: &Machine,
    class: Registers,
    taken: &mut Vec<Register>,
) -> Option<Register> {
    let (model, entries) = (machine.model, &machine.model.class(class.class).entries);
    let (early, late) = entries.split_at(entries.len() / 3);
    let (count, alignment) = (class.span.into(), span_alignment(class.span.into()) as u16);
    late.iter().chain(early).find_map(|entry| {
        let is_on = model.features.satisfied(entry.needs, machine.features);
        if !is_on || !entry.code.is_multiple_of(alignment) {
            return None;
        }
        let units = machine.span(Register(entry.value), class.class, count);
        let definitions = || units.iter().map(|it| &model.registers[it.index()]);
        let is_free = definitions().all(|it| it.constant.is_none())
            && definitions().map(|it| it.width).sum::<u16>() >= model.bits_in(class)
            && !units.iter().any(|it| taken.contains(it));
        is_free.then(|| {
            taken.extend(units);
            Register(entry.value)
        })
    })
}

impl Machine<'_> {
    /// The contents of the register `first`, or of the span that it starts, after `run`.
    pub fn contents(&self, run: &Run, first: Register, class: Registers) -> Term {
        let units = self.span(first, class.class, class.span.into());
        let contents = self.read(&units, &[&run.registers]);
        (self.terms).resize(contents, self.model.bits_in(class), false)
    }

    /// The low `width` bits of `value`, with any bits past its end.
    pub fn padded(&self, value: Term, width: u16) -> Term {
        match width.saturating_sub(self.terms.width(value)) {
            0 => self.terms.resize(value, width, false),
            more => self.terms.join([value, self.terms.variable(more)]),
        }
    }

    /// How many bits of a unit of `class` outlast a copy or a spill: those of the widest home of
    /// at most 64 bits that lies there.
    pub fn kept_bits(&self, class: ClassId) -> u16 {
        let (model, grammar) = (self.model, &self.model.rules.grammar);
        let entries = || {
            model
                .class(class)
                .entries
                .iter()
                .map(|it| Register(it.value))
        };
        let homes = grammar
            .types
            .iter()
            .flat_map(|it| &grammar.nonterminals[it.home()].fields);
        let widths = homes.filter_map(|field| match field.1 {
            Holder::Registers(home) if entries().any(|it| model.view(it, home.class).is_some()) => {
                Some(model.bits_in(home))
            }
            _ => None,
        });
        widths.filter(|&it| it <= 64).max().unwrap_or(0)
    }

    /// The units that the allocator gives to no operand of `form`.
    pub fn reserved(&self, form: FormId) -> Vec<Register> {
        let (model, form) = (self.model, self.model.form(form));
        let named = form.reads.iter().chain(&form.writes);
        let named = named.chain(&model.rules.meanings.observed);
        named.flat_map(|&it| model.units(it)).collect()
    }

    /// Runs `form` on `given`, with the choice `pin`. Gives the value of each output with the
    /// contents of its units, and the other choices that may change those.
    pub fn emit(
        &self,
        run: &mut Run,
        form: FormId,
        given: &[Given],
        pin: Option<Pin>,
    ) -> (Vec<(Term, Term)>, Vec<Pin>) {
        let own = self.model.form(form);
        let constraints = self
            .model
            .rules
            .constraints
            .get(&form)
            .cloned()
            .unwrap_or_default();
        let mut named = self.reserved(form);
        for (operand, given) in own.operands.iter().zip(given) {
            if let Given::Fixed(Argument::Register(register)) | Given::InPlace(_, register) = *given
            {
                // A span that depends on operands is given the most room that is usual.
                let span = self.model.expressions.literal(operand.span).unwrap_or(4);
                named.extend(self.span(register, operand.class, span as u16));
            }
        }
        let (mut taken, mut placed) = (named.clone(), Vec::new());
        let arguments = given.iter().enumerate().map(|(index, given)| match *given {
            Given::Fixed(ref argument) => argument.clone(),
            Given::InPlace(_, register) => Argument::Register(register),
            Given::Input(class, value) | Given::Output(class, value) => {
                // In a class of few registers, a meaning may mention each.
                let free = stand_in(self, class, &mut taken);
                let free = free.or_else(|| {
                    taken.retain(|it| !self.model.rules.meanings.observed.contains(it));
                    stand_in(self, class, &mut taken)
                });
                let register = pin.filter(|it| it.0 == index).map(|it| it.1).or(free);
                let register = register.unwrap_or_else(|| {
                    self.give_up(format!(
                        "`{}` has too few registers to choose from",
                        own.name
                    ));
                    Register(0)
                });
                placed.push((index, register, class, value));
                Argument::Register(register)
            }
        });
        let mut call = (form, Vec::from_iter(arguments));
        for &(output, input) in &constraints.tied {
            let find = |operand: u8| placed.iter().position(|it| it.0 == usize::from(operand));
            if let Some((output, input)) = find(output).zip(find(input)) {
                placed[output].1 = placed[input].1;
                call.1[placed[output].0] = Argument::Register(placed[input].1);
            }
        }

        // An input is put last, since an output may share its register.
        let is_input = |index: usize| matches!(given[index], Given::Input(..));
        let mut saved = SmallVec::<[_; 8]>::new();
        for inputs in [false, true] {
            for &(_, register, class, value) in placed.iter().filter(|it| is_input(it.0) == inputs)
            {
                let units = self.span(register, class.class, class.span.into());
                let widths = units
                    .iter()
                    .map(|it| self.model.registers[it.index()].width);
                let value = self.padded(value, widths.sum());
                for (unit, part) in self.distribute(&units, value) {
                    saved.push((unit, run.registers.insert(unit, part)));
                }
            }
        }
        let issued = self.issued.get();
        self.compared.borrow_mut().clear();
        self.issue(run, &call);
        let values = Vec::from_iter(given.iter().zip(&call.1).filter_map(|pair| match pair {
            (&(Given::Output(class, _) | Given::InPlace(class, _)), &Argument::Register(it)) => {
                let units = self.span(it, class.class, class.span.into());
                Some((
                    self.contents(run, it, class),
                    self.read(&units, &[&run.registers]),
                ))
            }
            _ => None,
        }));
        for (unit, old) in saved.into_iter().rev() {
            match old {
                Some(old) => run.registers.insert(unit, old),
                None => run.registers.remove(&unit),
            };
        }

        let (compared, is_sequence) = (self.compared.borrow(), self.issued.get() > issued + 2);
        let are_compared = |a, b| compared.contains(&[a, b]) || compared.contains(&[b, a]);
        let mut pins = Vec::new();
        for &(index, register, class, _) in &placed {
            if own.operands[index].access == Access::Out && constraints.early >> index & 1 == 0 {
                let inputs = placed
                    .iter()
                    .filter(|it| is_input(it.0) && it.2.span == class.span);
                let shared = inputs.filter(|it| is_sequence || are_compared(register, it.1));
                pins.extend(
                    shared.filter_map(|it| Some((index, self.model.view(it.1, class.class)?))),
                );
            }
            let others = compared
                .iter()
                .filter(|it| it.contains(&register))
                .flatten();
            let others = others.filter(|&&it| !constraints.excluded.contains(&(index as u8, it)));
            let allocated = others.filter(|&&it| self.may_allocate(it, class, &taken));
            pins.extend(allocated.map(|&it| (index, it)));
        }
        pins.sort_unstable();
        pins.dedup();
        (values, pins)
    }

    /// Whether the allocator may choose `register` for a value of `class`, beside `taken`.
    fn may_allocate(&self, register: Register, class: Registers, taken: &[Register]) -> bool {
        let model = self.model;
        class.span == 1
            && model.class(class.class).holds(register.0.into())
            && model.may_allocate(register)
            && model.units(register).iter().all(|it| !taken.contains(it))
    }
}
