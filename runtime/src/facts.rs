//! What an instruction does: its attributes, its registers and its branch target.
//!
//! An alias has the facts of the instructions that it means with its operands on this CPU. Nothing
//! may allocate, so each question expands the alias again.

use core::borrow::Borrow;

use crate::id::{AttributeId, FormId, Register};
use crate::inst::{Inst, Value};
use crate::isa::Isa;
use crate::tables::form::{Access, ClassKind};
use crate::tables::info::{Flow, Memory};
use crate::tables::pool::set_bits;
use crate::tables::program::{Halt, Inputs, evaluate};
use crate::target::Target;

/// One way to use a register.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

/// The methods of this block panic if they are given another target's instruction.
impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// The names of the operands of `form`.
    #[doc(hidden)]
    pub fn operand_names(&self, form: FormId) -> impl Iterator<Item = &'t str> + use<'t, T> {
        self.info().operand_names(self.forms(), form)
    }

    /// The value of `attribute` for `inst`; 0 if it depends on a symbolic operand. An alias that
    /// states none has [that of its instructions](AttributeId::of_sequence).
    #[inline]
    pub fn attribute(&self, inst: &Inst, attribute: AttributeId) -> i64 {
        self.assert_own(inst.stamp);
        match self.stated_attribute(inst, attribute) {
            0 if self.forms().form(inst.form).is_alias() => self.meant_attribute(inst, attribute),
            value => value,
        }
    }

    #[inline]
    fn stated_attribute(&self, inst: &Inst, attribute: AttributeId) -> i64 {
        let program = self.info().attribute_program(inst.form, attribute);
        let value = |inst| evaluate(self.forms().nodes, program, Inputs::of(self.cpu(), inst));
        match (value(inst), attribute) {
            (Err(Halt::Unknown), AttributeId::FLOW | AttributeId::MEMORY) => {
                value(&self.with_unnamed_registers(inst)).unwrap_or(0)
            }
            (value, _) => value.unwrap_or(0),
        }
    }

    /// `inst` with a number for each virtual register that equals no real one. A jump through such a
    /// register is then a jump, though the description asks whether it is the link register.
    #[cold]
    fn with_unnamed_registers(&self, inst: &Inst) -> Inst {
        let mut known = *inst;
        for operand in set_bits(inst.symbolic) {
            if self.forms().field(inst.form, operand).kind == ClassKind::Registers {
                known.set(operand, Value::Number(-1 - inst.values[operand]));
            }
        }
        known
    }

    #[inline(never)]
    fn meant_attribute(&self, alias: &Inst, attribute: AttributeId) -> i64 {
        let mut value = 0;
        self.likely_meaning(alias, &mut |meant| {
            value = attribute.of_sequence(value, self.stated_attribute(meant, attribute));
        });
        value
    }

    /// Where execution goes after `inst`.
    #[doc(hidden)]
    pub fn flow(&self, inst: &Inst) -> Flow {
        Flow::of(self.attribute(inst, AttributeId::FLOW))
    }

    /// What `inst` does to memory.
    #[doc(hidden)]
    pub fn memory(&self, inst: &Inst) -> Memory {
        match self.attribute(inst, AttributeId::MEMORY) {
            1 => Memory::Load,
            2 => Memory::Store,
            3 => Memory::Both,
            _ => Memory::None,
        }
    }

    /// The absolute address that a branch-target operand of `inst` names, counting from `address`.
    /// For an alias it is that of the last of its instructions to have such an operand.
    #[doc(hidden)]
    pub fn branch_target(&self, inst: &Inst, mut address: u64) -> Option<u64> {
        self.assert_own(inst.stamp);
        let (forms, mut target) = (self.forms(), None);
        self.likely_instructions(inst, &mut |meant| {
            for (operand, field) in forms.fields(meant.form).enumerate() {
                let base = match field.kind {
                    ClassKind::Relative => forms.class(field).origin(address, 0),
                    ClassKind::Address => 0,
                    _ => continue,
                };
                target = match meant.get(operand) {
                    Value::Number(number) => Some(base.wrapping_add_signed(number)),
                    Value::Symbol(_) => None,
                };
                if target.is_some() {
                    break;
                }
            }
            if !self.target().packet_tables().exist() {
                let size = forms.form(meant.form).width.div_ceil(8);
                address = address.wrapping_add(forms.cell.count(size.into()));
            }
        });
        target.map(|target| self.cpu().wrap_address(target))
    }

    /// The registers that `inst` reads, each of a span by itself. Constant ones are left out, and
    /// so are those that an alias writes before it reads them.
    #[doc(hidden)]
    pub fn reads<I: Borrow<Inst>>(&self, inst: I) -> impl Iterator<Item = Register> {
        self.registers(inst, Use::Read)
    }

    /// The registers that `inst` writes, each of a span by itself. Constant ones are left out.
    #[doc(hidden)]
    pub fn writes<I: Borrow<Inst>>(&self, inst: I) -> impl Iterator<Item = Register> {
        self.registers(inst, Use::Write)
    }

    /// Gives `emit` the instructions with bits that `inst` stands for: itself, unless it is an alias.
    #[inline]
    fn likely_instructions(&self, inst: &Inst, emit: &mut dyn FnMut(&Inst)) {
        match self.forms().form(inst.form).is_alias() {
            true => self.likely_meaning(inst, emit),
            false => emit(inst),
        }
    }

    #[inline]
    fn registers(&self, inst: impl Borrow<Inst>, used: Use) -> impl Iterator<Item = Register> {
        let own = inst.borrow();
        self.assert_own(own.stamp);
        let alias = self.forms().form(own.form).is_alias().then_some(*own);
        let is_plain = alias.is_none();
        let meant = (0..).map_while(move |index| self.alias_register(alias.as_ref()?, used, index));
        let stated = self.stated_registers(inst, used);
        stated.take_while(move |_| is_plain).chain(meant)
    }

    /// The register with this `index` among those that `alias` uses. Working each out afresh keeps
    /// the iterator small for the instructions that are no aliases.
    #[inline(never)]
    fn alias_register(&self, alias: &Inst, used: Use, index: usize) -> Option<Register> {
        let mut count = 0;
        self.likely_meaning(alias, &mut |_| count += 1);
        let meant = || (0..count).flat_map(|position| self.first_uses(alias, position, used));
        let implicit = self.info().implicit(alias.form, used == Use::Write);
        let more = implicit.filter(|register| meant().all(|it| it != *register));
        meant().chain(more).nth(index)
    }

    /// The registers that the instruction at `position` in the meaning of `alias` is the first to use.
    fn first_uses(&self, alias: &Inst, position: u32, used: Use) -> impl Iterator<Item = Register> {
        let (mut at, mut inst) = (0, Inst::default());
        self.likely_meaning(alias, &mut |meant| {
            if at == position {
                inst.copy_from(meant);
            }
            at += 1;
        });
        // Within a packet every read sees the old value, and after a branch a write may be skipped.
        let in_order = !self.target().packet_tables().exist();
        let is_covered = move |unit: Register| {
            let (mut at, mut is_covered, mut writes_count) = (0, false, in_order);
            self.likely_meaning(alias, &mut |earlier| {
                let has = |used| {
                    let mut registers = self.stated_registers(earlier, used);
                    registers.any(|it| self.info().units(it).any(|it| it == unit))
                };
                is_covered |= at < position && (has(used) || writes_count && has(Use::Write));
                writes_count &= self.stated_attribute(earlier, AttributeId::FLOW) == 0;
                at += 1;
            });
            is_covered
        };
        self.stated_registers(inst, used)
            .filter(move |&it| position == 0 || !self.info().units(it).all(is_covered))
    }

    /// The registers that the form of `inst` names or states, with no look at what an alias means.
    fn stated_registers<I>(&self, inst: I, used: Use) -> impl Iterator<Item = Register>
    where
        I: Borrow<Inst>,
    {
        let implicit = self.info().implicit(inst.borrow().form, used == Use::Write);

        let (forms, cpu) = (self.forms(), self.cpu());
        let unused = match used {
            Use::Read => Access::Out,
            Use::Write => Access::In,
        };
        let fields = forms.fields(inst.borrow().form).enumerate();
        let named = fields.flat_map(move |(operand, field)| {
            let (inst, class) = (inst.borrow(), forms.class(field));
            let counts = class.kind == ClassKind::Registers
                && field.access != unused
                && inst.symbolic >> operand & 1 == 0;
            let first = counts.then(|| forms.entry_with_value(cpu, class, inst.values[operand]));
            let codes = match first.flatten().map(|index| &forms.entries[index]) {
                Some(first) if !first.constant => {
                    first.code.into()..u32::from(first.code) + forms.span(cpu, inst, field)
                }
                _ => 0..0,
            };
            codes
                .filter_map(move |code| forms.entry_with_code(cpu, class, code.into()))
                .map(|index| &forms.entries[index])
                .filter_map(|entry| (!entry.constant).then_some(Register(entry.value)))
        });
        named.chain(implicit)
    }
}
