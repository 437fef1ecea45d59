//! What the stages need to know of each form, worked out when the form is first met.

use super::banks::Class;
use super::{Target, Views};
use crate::mir::code::{BankId, Operand, Physical, Role, SubsetId};
use isagen_runtime::select::{Constraints, Registers as Spans};
use isagen_runtime::tables::form::{Access, ClassKind, Field};
use isagen_runtime::{AttributeId, ClassId, Flow, FormId, Inst, Memory, Register, set_bits};

/// What the allocator may give a register operand.
#[derive(Clone, Copy, Default)]
pub struct OperandFacts {
    /// The bank for a new value of the operand's class, if any has a register of it.
    pub bank: Option<BankId>,
    pub subset: SubsetId,
}

/// What selection and scheduling need to know of a form.
#[derive(Clone)]
pub struct FormFacts<'t> {
    /// A bit for each operand that is a register.
    pub registers: u32,
    /// A bit for each operand that is read.
    pub reads: u32,
    /// A bit for each operand that is written.
    pub writes: u32,
    pub operands: Vec<OperandFacts>,
    pub constraints: Constraints<'t>,
    pub role: Role,
    pub flow: Flow,
    pub memory: Memory,
    /// Whether the form has effects beyond registers and memory, so that nothing may move past it.
    pub has_effects: bool,
    /// The units that the form reads without naming them.
    pub implicit_reads: Vec<Register>,
    /// The units that the form writes without naming them.
    pub implicit_writes: Vec<Register>,
}

impl FormFacts<'_> {
    /// `operand` as the form's operand `index`, which may be read and written.
    pub fn with_access(&self, index: usize, operand: Operand) -> Operand {
        Operand {
            reads: self.reads >> index & 1 == 1,
            writes: self.writes >> index & 1 == 1,
            ..operand
        }
    }
}

impl<'t> Target<'t> {
    /// The facts of the form of `inst`.
    #[inline]
    pub fn facts(&self, inst: &Inst) -> &FormFacts<'t> {
        self.form_facts[inst.form.index()].get_or_init(|| Box::new(self.find_facts(inst)))
    }

    /// The facts of a form that has been selected.
    #[inline]
    pub fn facts_of(&self, form: FormId) -> Option<&FormFacts<'t>> {
        Some(self.form_facts[form.index()].get()?)
    }

    fn find_facts(&self, inst: &Inst) -> FormFacts<'t> {
        let (isa, info, form) = (&self.isa, self.info, inst.form);
        let (flow, memory) = (isa.flow(inst), isa.memory(inst));
        let has_effects = isa.attribute(inst, AttributeId::EFFECTS) != 0;
        // The IR assumes the default rounding mode, and does not observe exception flags.
        let matters = |unit: &Register| {
            let mut environment = self.abi.float_environment.iter();
            !environment.any(|&it| info.units(it).any(|it| it == *unit))
        };
        let units = |register| info.units(register).filter(matters);
        let implicit_reads: Vec<_> = info.implicit_reads(form).flat_map(units).collect();
        let implicit_writes: Vec<_> = info.implicit_writes(form).flat_map(units).collect();
        let pure = flow == Flow::Next
            && (memory == Memory::None || self.abi.invariant.contains(&form))
            && !has_effects
            && implicit_reads.is_empty()
            && implicit_writes.is_empty();
        let mask = |test: fn(&Field) -> bool| {
            let fields = self.forms.fields(form).enumerate();
            fields.map(|(index, it)| u32::from(test(it)) << index).sum()
        };
        let registers: u32 = mask(|field| field.kind == ClassKind::Registers);
        let mut constraints = self.operators.selector().constraints(form);
        let mut operands = vec![OperandFacts::default(); inst.values().len()];
        for index in set_bits(registers) {
            operands[index] = self.operand_facts(inst, index, constraints.excluded);
        }
        // One value may be in two operands whose classes have no register in common.
        let subsets = || {
            operands
                .iter()
                .map(|it| it.subset)
                .filter(|&it| it != SubsetId::ALL)
        };
        if subsets().min() != subsets().max() {
            let narrowed = set_bits(registers).filter(|&it| operands[it].subset != SubsetId::ALL);
            constraints.distinct |= narrowed.map(|it| 1 << it).sum::<u32>();
        }
        FormFacts {
            registers,
            reads: mask(|field| field.access != Access::Out),
            writes: mask(|field| field.access != Access::In),
            operands,
            constraints,
            role: if pure { Role::Pure } else { Role::Plain },
            flow,
            memory,
            has_effects,
            implicit_reads,
            implicit_writes,
        }
    }

    fn operand_facts(
        &self,
        inst: &Inst,
        index: usize,
        excluded: &[(u8, Register)],
    ) -> OperandFacts {
        let field = self.forms.field(inst.form, index);
        let spans = Spans {
            class: field.class,
            span: self.forms.span(self.isa.cpu(), inst, field) as u8,
        };
        let excluded = excluded.iter().filter(|it| usize::from(it.0) == index);
        let excluded = Vec::from_iter(excluded.map(|it| it.1.0));
        let known = self.classes.borrow().get(&spans).copied();
        if let Some(known) = known.filter(|_| excluded.is_empty()) {
            return known;
        }
        let mut class = Class::new(&self.isa, spans);
        class.members.retain(|it| !excluded.contains(&it.0));
        let mut left_out = Vec::new();
        for bank in &self.registers.banks {
            let members = bank.order.iter().map(|&it| self.registers.get(it));
            let (inside, outside): (Vec<_>, Vec<_>) =
                members.partition(|it| class.find(&it.parts).is_some());
            left_out.extend(
                outside
                    .iter()
                    .filter(|_| !inside.is_empty())
                    .map(|it| it.mask),
            );
        }
        let facts = OperandFacts {
            bank: self.banks.of_class(&self.isa, spans),
            subset: self.registers.subset(left_out),
        };
        if excluded.is_empty() {
            self.classes.borrow_mut().insert(spans, facts);
        }
        facts
    }

    /// The bank for a new value of `class`.
    pub fn bank_of_class(&self, class: Spans) -> Option<BankId> {
        let known = self.classes.borrow().get(&class).map(|it| it.bank);
        known.unwrap_or_else(|| self.banks.of_class(&self.isa, class))
    }

    /// The register of `class` that lies where `register` does, as `w0` does for `x0`.
    #[inline]
    pub fn in_class(&self, class: ClassId, register: Physical) -> Option<Physical> {
        let views = self.views[class.index()].get_or_init(|| self.find_views(class));
        views[usize::from(self.number_of(register))]
    }

    fn find_views(&self, class: ClassId) -> Views {
        let (info, entries) = (self.info, self.forms.classes[class.index()].entries);
        let first = |register: Physical| info.units(Register(register)).next().unwrap_or_default();
        let mut by_unit = vec![None; info.registers.len()];
        for entry in entries.of(self.forms.entries) {
            by_unit[first(entry.value).index()] = Some(entry.value);
        }
        let view = |register: Physical| {
            let found = by_unit[first(register).index()];
            found.filter(|&it| info.units(Register(it)).eq(info.units(Register(register))))
        };
        let mut views = Box::from_iter((0..info.registers.len() as Physical).map(view));
        for entry in entries.of(self.forms.entries) {
            views[usize::from(entry.value)] = Some(entry.value);
        }
        views
    }

    /// The name that `register` has as the operand `index` of `form`.
    #[inline]
    pub fn named(&self, form: FormId, index: usize, register: Physical) -> Physical {
        let view = || self.in_class(self.forms.field(form, index).class, register);
        self.has_views.then(view).flatten().unwrap_or(register)
    }

    /// Whether the operand `index` of `form`, which has been selected, can be `register`.
    pub fn takes(&self, form: FormId, index: usize, register: Physical) -> bool {
        let excluded = self
            .facts_of(form)
            .map_or(&[][..], |it| it.constraints.excluded);
        let view = self.in_class(self.forms.field(form, index).class, register);
        view.is_some_and(|it| !excluded.contains(&(index as u8, Register(it))))
    }

    /// Whether a form that has been selected reads memory, and does not write it.
    pub fn loads(&self, form: FormId) -> bool {
        self.facts_of(form)
            .is_some_and(|it| it.memory == Memory::Load)
    }
}
