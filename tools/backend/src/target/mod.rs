//! What the back end needs of a description, looked up once.

mod banks;
pub mod convention;
pub mod operators;
pub mod registers;

use crate::llvm::DataModel;
use crate::mir::code::{self, BankId, Code, Operand, Physical, Role};
use crate::mir::graph::Ty;
use convention::{Convention, PassingRegisters};
use isagen_asm::Machine;
use isagen_runtime::packet::Packer;
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use isagen_runtime::tables::form::{Access, ClassKind, Field, FormTables};
use isagen_runtime::tables::info::InfoTables;
use isagen_runtime::{AttributeId, Flow, FormId, Inst, Isa, Memory, Register};
use operators::Operators;
use registers::Registers;
use std::cell::OnceCell;

/// An instruction whose label, and perhaps a register, are filled in at each use.
#[derive(Default)]
pub struct Template {
    pub form: FormId,
    pub operands: Vec<Operand>,
}

impl Template {
    /// The template of an instruction of `code`.
    pub fn of(code: &Code, inst: &code::Inst) -> Self {
        Self {
            form: inst.form,
            operands: code.operands_of(inst).into(),
        }
    }

    /// Adds the instruction to `code`, with each operand passed through `fill`.
    pub fn push(&self, code: &mut Code, role: Role, fill: impl Fn(Operand) -> Operand) {
        code.push(self.form, role, self.operands.iter().copied().map(fill));
    }
}

/// What selection and scheduling need to know of a form.
#[derive(Clone)]
pub struct FormFacts {
    /// A bit for each operand that is a register.
    pub registers: u32,
    /// A bit for each operand that is read.
    pub reads: u32,
    /// A bit for each operand that is written.
    pub writes: u32,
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

/// A target with one CPU and one calling convention.
pub struct Target<'t> {
    pub machine: Machine<'t>,
    pub isa: Isa<'t>,
    pub forms: &'t FormTables<'t>,
    pub info: &'t InfoTables<'t>,
    pub abi: &'t AbiTables<'t>,
    pub operators: Operators<'t>,
    pub convention: Convention<'t>,
    pub registers: Registers,
    /// The judge of packets, if the target has them.
    pub packer: Option<Packer<'t>>,
    /// Whether selection and scheduling cache their answers.
    pub caches: bool,
    /// The unconditional jump. `select::with_templates` fills in this and the next two.
    pub jump: Template,
    /// The call of a symbol.
    pub call: Template,
    /// The jump over more than `abi.jump_reach` instructions, if `jump` has such a limit.
    pub far_jump: Option<Template>,
    /// Each bank's class, and the widest type that it holds.
    banks: Vec<(Spans, Ty)>,
    /// The bank of each of [`Ty::VALUES`].
    homes: [BankId; 5],
    form_facts: Vec<OnceCell<FormFacts>>,
    /// The answers of [`Self::forwarded`], by form.
    forwarded: Vec<Option<(FormId, u8)>>,
}

impl<'t> Target<'t> {
    pub fn new(
        machine: Machine<'t>,
        selector: &Selector<'t>,
        row: &'t ConventionRow,
    ) -> Result<Self, String> {
        let isa = machine.isa;
        let (abi, forms, info) = (isa.target().abi_tables(), isa.forms(), isa.info());
        let (banks, homes) = banks::of_types(selector)?;
        let mut registers = banks::registers(&isa, &banks, row)
            .ok_or("the registers that hold values overlap irregularly, or are too many")?;
        let packets = isa.target().packet_tables();
        (registers.scratch, registers.spread) = (abi.scratch.0, packets.words > 0);
        let pair = |low: Physical| registers.around(homes[Ty::I64 as usize], low, 0);
        let convention = Convention::new(abi, row, selector, pair);
        let mut forwarded = vec![None; forms.forms.len()];
        for &(plain, early) in abi.forwarded {
            let first = (forms.fields(early)).position(|it| it.kind == ClassKind::Registers);
            let operand = packets.traits(early).consumes.map(usize::from).or(first);
            forwarded[plain.index()] = operand.map(|operand| (early, operand as u8));
        }
        let hook = machine.packet_hook.filter(|_| packets.words > 0);
        let target = Self {
            machine,
            isa,
            forms,
            info,
            abi,
            operators: Operators::new(selector),
            convention,
            registers,
            packer: hook.map(|hook| Packer::new(isa, hook)),
            caches: true,
            jump: Template::default(),
            call: Template::default(),
            far_jump: None,
            banks,
            homes,
            form_facts: vec![OnceCell::new(); forms.forms.len()],
            forwarded,
        };
        if abi.calls {
            target.check_passing()?;
        }
        Ok(target)
    }

    /// Checks that the convention has registers for the library calls in rules, which take up to three
    /// values of any type and have no stack for them.
    fn check_passing(&self) -> Result<(), String> {
        let (abi, convention) = (self.abi, &self.convention);
        let wide = |it: &PassingRegisters| match convention.word {
            Ty::I64 => it.words.len(),
            _ => it.pairs.len(),
        };
        let both = [&convention.arguments, &convention.results];
        if wide(&convention.arguments) < 3 || wide(&convention.results) < 1 {
            let message = "the convention needs registers for three 64-bit arguments and a result";
            return Err(message.into());
        } else if convention.soft_float && both.iter().any(|it| !it.floats.is_empty()) {
            let message = "the convention has float registers, and the CPU's profile no floats";
            return Err(message.into());
        }
        let mut needed = convention.needed_registers().chain([abi.frame_pointer.0]);
        match needed.find(|&it| self.registers.get(it).bank.is_none()) {
            Some(stray) => Err(format!("{} holds no type of the IR", self.name(stray))),
            None => Ok(()),
        }
    }

    /// A register's name in the description.
    pub fn name(&self, register: Physical) -> &'t str {
        self.info.register_name(Register(register))
    }

    pub fn data_model(&self) -> DataModel<'t> {
        DataModel {
            isa: self.isa,
            abi: self.abi,
            pointer_bits: self.convention.word.bits(),
        }
    }

    #[inline]
    pub fn bank(&self, ty: Ty) -> BankId {
        self.homes[ty as usize]
    }

    /// The bank of a class. A class that holds no type gets the bank of its first register.
    #[inline]
    pub fn bank_of_class(&self, class: Spans) -> BankId {
        if let Some(own) = self.banks.iter().position(|bank| bank.0 == class) {
            return own as BankId;
        }
        let entries = self.forms.classes[class.class.index()].entries;
        let mut entries = entries.of(self.forms.entries).iter();
        let first = entries.find_map(|entry| self.registers.get(entry.value).bank);
        first.unwrap_or(0)
    }

    /// The description's number for a register, or for the first of a span.
    pub fn number_of(&self, register: Physical) -> Physical {
        let is_span = usize::from(register) >= self.info.registers.len();
        self.registers.part(register, is_span.then_some(0))
    }

    /// The type that copies and stores all of a register.
    pub fn type_of(&self, register: Physical) -> Ty {
        self.banks[usize::from(self.registers.get(register).bank.unwrap_or(0))].1
    }

    /// The largest preserved register that holds a unit and none of `reserved`. One store saves it.
    pub fn widest_preserved(&self, unit: Physical, reserved: &[Physical]) -> Physical {
        let parts = |id: &Physical| &self.registers.get(*id).parts;
        let suits = |id: &Physical| {
            let is_reserved = parts(id).iter().any(|it| reserved.contains(it));
            self.registers.get(*id).preserved && parts(id).contains(&unit) && !is_reserved
        };
        let all = self.registers.banks.iter().flat_map(|bank| &bank.order);
        let widest = all.copied().filter(suits).max_by_key(|id| parts(id).len());
        widest.unwrap_or(unit)
    }

    /// The facts of the form of `inst`, worked out when the form is first met.
    #[inline]
    pub fn facts(&self, inst: &Inst) -> &FormFacts {
        self.form_facts[inst.form.index()].get_or_init(|| self.find_facts(inst))
    }

    fn find_facts(&self, inst: &Inst) -> FormFacts {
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
        FormFacts {
            registers: mask(|field| field.kind == ClassKind::Registers),
            reads: mask(|field| field.access != Access::Out),
            writes: mask(|field| field.access != Access::In),
            role: if pure { Role::Pure } else { Role::Plain },
            flow,
            memory,
            has_effects,
            implicit_reads,
            implicit_writes,
        }
    }

    /// Whether a form that has been selected reads memory, and does not write it.
    pub fn loads(&self, form: FormId) -> bool {
        let facts = self.form_facts[form.index()].get();
        facts.is_some_and(|it| it.memory == Memory::Load)
    }

    /// The branch that is taken exactly when `form` is not.
    pub fn opposite(&self, form: FormId) -> Option<FormId> {
        let pairs = self.abi.opposites.iter();
        let mut both_ways = pairs.flat_map(|&(a, b)| [(a, b), (b, a)]);
        both_ways.find(|it| it.0 == form).map(|it| it.1)
    }

    /// The variant of `form` that takes an operand from its own packet, and that operand's
    /// position.
    #[inline]
    pub fn forwarded(&self, form: FormId) -> Option<(FormId, u8)> {
        self.forwarded[form.index()]
    }
}
