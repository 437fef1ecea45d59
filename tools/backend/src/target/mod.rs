//! What the back end needs of a description, looked up once.

mod banks;
pub mod convention;
mod facts;
pub mod operators;
pub mod placer;
pub mod registers;

use crate::llvm::DataModel;
use crate::mir::code::{self, BankId, Code, Operand, Physical, Role};
use crate::mir::graph::Ty;
use banks::Banks;
use convention::Convention;
pub use facts::{FormFacts, OperandFacts};
use isagen_asm::Machine;
use isagen_runtime::packet::Packer;
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use isagen_runtime::tables::form::{ClassKind, FormTables};
use isagen_runtime::tables::info::InfoTables;
use isagen_runtime::{FormId, Isa, Register};
use operators::Operators;
use registers::Registers;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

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

/// How a branch becomes its opposite.
#[derive(Clone, Copy)]
pub enum Opposite {
    /// The branch is replaced by this form, with the same operands.
    Form(FormId),
    /// The operand with this index has these bits flipped.
    Code(u8, u16),
}

/// For each register, the one of some class that lies in the same units.
type Views = Box<[Option<Physical>]>;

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
    pub banks: Banks,
    /// Whether some register is the low bits of another, so that an operand's class decides its name.
    pub has_views: bool,
    /// Whether the checker runs on each allocation.
    pub verifies: bool,
    form_facts: Vec<OnceCell<Box<FormFacts<'t>>>>,
    /// The facts of the operands that ask only for their class.
    classes: RefCell<FxHashMap<Spans, OperandFacts>>,
    /// The answers of [`Self::in_class`], by class and register.
    views: Vec<OnceCell<Views>>,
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
        let banks = Banks::new(&isa, selector, row)?;
        let mut registers = (banks.registers(&isa, row))
            .ok_or("the registers that hold values overlap irregularly, or are too many")?;
        let packets = isa.target().packet_tables();
        (registers.scratch, registers.spread) = (abi.scratch.0, packets.words > 0);
        let convention = Convention::new(&isa, row, selector, (&banks, &registers));
        // The stack pointer may be in no home, if it shares its code with a constant register.
        let stack = &mut registers.all[abi.stack_pointer.index()];
        stack.bank.get_or_insert(banks.of_type(convention.word));
        let is_view = |it: Register| info.units(it).count() == 1 && !info.units(it).eq([it]);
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
            has_views: (0..info.registers.len() as u16).map(Register).any(is_view),
            verifies: false,
            classes: RefCell::default(),
            views: vec![OnceCell::new(); forms.classes.len()],
            form_facts: vec![OnceCell::new(); forms.forms.len()],
            forwarded,
        };
        if abi.calls {
            target.check_passing()?;
        }
        Ok(target)
    }

    /// Checks that calls can be made, and that each register they need holds some type.
    fn check_passing(&self) -> Result<(), String> {
        let (abi, convention) = (self.abi, &self.convention);
        convention.check()?;
        let mut needed = convention.needed_registers().chain([abi.frame_pointer.0]);
        match needed.find(|&it| self.registers.get(it).bank.is_none()) {
            Some(stray) => Err(format!("{} holds no type of the IR", self.name(stray))),
            None => Ok(()),
        }
    }

    /// A register's name in the description.
    pub fn name(&self, register: Physical) -> &'t str {
        self.info.register_name(Register(self.number_of(register)))
    }

    pub fn data_model(&self) -> DataModel<'t> {
        DataModel {
            isa: self.isa,
            abi: self.abi,
            convention: self.convention.row,
            pointer_bits: self.convention.word.bits(),
        }
    }

    #[inline]
    pub fn bank(&self, ty: Ty) -> BankId {
        self.banks.of_type(ty)
    }

    /// The description's number for a register, or for the first of a span.
    pub fn number_of(&self, register: Physical) -> Physical {
        let is_span = usize::from(register) >= self.info.registers.len();
        self.registers.part(register, is_span.then_some(0))
    }

    /// The bank of the largest values that a physical register holds.
    pub fn bank_of(&self, register: Physical) -> BankId {
        self.registers.get(register).bank.unwrap_or(0)
    }

    /// The type that copies and stores all of a value of `bank`, which is a home.
    #[inline]
    pub fn type_of(&self, bank: BankId) -> Ty {
        self.banks.widest_type(bank).unwrap_or(Ty::Void)
    }

    /// The largest preserved register that holds a unit and none of `reserved`. One store saves it.
    pub fn widest_preserved(&self, unit: Physical, reserved: &[Physical]) -> Physical {
        let parts = |id: &Physical| &self.registers.get(*id).parts;
        let holders = self.registers.get(unit).preserved_holders.iter().copied();
        let allowed = holders.filter(|id| !parts(id).iter().any(|it| reserved.contains(it)));
        let widest = allowed.max_by_key(|id| parts(id).len());
        widest.unwrap_or(unit)
    }

    /// How to make the branch that is taken exactly when one of `form` is not.
    pub fn opposite(&self, form: FormId) -> Option<Opposite> {
        let pairs = self.abi.opposites.iter();
        let mut both_ways = pairs.flat_map(|&(a, b)| [(a, b), (b, a)]);
        let other = both_ways
            .find(|it| it.0 == form)
            .map(|it| Opposite::Form(it.1));
        let flipped = || self.abi.opposite_codes.iter().find(|it| it.0 == form);
        other.or_else(|| flipped().map(|&(_, (operand, bits))| Opposite::Code(operand, bits)))
    }

    /// How many instructions a branch of `form` is sure to reach over, if the back end has to see to
    /// that.
    pub fn reach(&self, form: FormId) -> Option<usize> {
        let mut fields = self.forms.fields(form).filter(|_| self.abi.relay_branches);
        let class = self
            .forms
            .class(fields.find(|it| it.kind == ClassKind::Relative)?);
        Some(
            class.max.min(-class.min) as usize * 8
                / usize::from(self.forms.form(form).width.max(8)),
        )
    }

    /// The variant of `form` that takes an operand from its own packet, and that operand's
    /// position.
    #[inline]
    pub fn forwarded(&self, form: FormId) -> Option<(FormId, u8)> {
        self.forwarded[form.index()]
    }
}
