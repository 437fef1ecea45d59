//! What the back end needs of a description, looked up once.

mod banks;
pub mod convention;
pub mod operators;
pub mod registers;

use crate::llvm::DataModel;
use crate::mir::code::{BankId, Code, Kind, Operand, Physical, Role};
use crate::mir::graph::Ty;
use convention::{Convention, PassingRegisters};
use isagen_asm::Machine;
use isagen_runtime::packet::Packer;
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use isagen_runtime::tables::form::{Access, ClassKind, Field, FormTables};
use isagen_runtime::tables::info::InfoTables;
use isagen_runtime::{AttributeId, Flow, FormId, Inst, Isa, Memory};
use operators::Operators;
use registers::Registers;
use std::cell::OnceCell;

/// An instruction with a hole for a label or symbol.
#[derive(Default)]
pub struct Template {
    pub form: FormId,
    pub operands: Vec<Operand>,
}

impl Template {
    pub fn push(&self, code: &mut Code, filling: Operand, role: Role) {
        code.push(
            self.form,
            role,
            self.operands
                .iter()
                .map(|&it| if it.kind == Kind::Label { filling } else { it }),
        );
    }
}

/// What selection needs to know of a form. Each mask has a bit for each operand.
#[derive(Clone, Copy)]
pub struct FormFacts {
    pub registers: u32,
    pub reads: u32,
    pub writes: u32,
    pub role: Role,
    /// The form reads memory, and does not write it.
    pub loads: bool,
}

pub struct Target<'t> {
    pub machine: Machine<'t>,
    pub isa: Isa<'t>,
    pub forms: &'t FormTables<'t>,
    pub info: &'t InfoTables<'t>,
    pub abi: &'t AbiTables<'t>,
    pub operators: Operators<'t>,
    pub convention: Convention<'t>,
    pub registers: Registers,
    pub packer: Option<Packer<'t>>,
    pub packet_words: u8,
    pub code_align: u64,
    /// Whether selection and scheduling remember their answers.
    pub caches: bool,
    /// The templates, which `select::with_templates` fills in.
    pub jump: Template,
    pub call: Template,
    /// The jump over more instructions than this number, if `jump` cannot reach so far.
    pub far_jump: Option<(usize, Template)>,
    /// Each bank's class, and the widest type that it holds.
    banks: Vec<(Spans, Ty)>,
    homes: [BankId; 5],
    form_facts: Vec<OnceCell<FormFacts>>,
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
        let packet_words = isa.target().packet_tables().words;
        (registers.scratch, registers.spread) = (abi.scratch.0, packet_words > 0);
        let pair = |low: Physical| registers.around(homes[Ty::I64 as usize], low, 0);
        let convention = Convention::new(abi, row, selector, pair);
        let mut forwarded = vec![None; forms.forms.len()];
        for &(plain, early) in abi.forwarded {
            let first = forms
                .fields(early)
                .position(|field| field.kind == ClassKind::Registers);
            let operand = isa
                .target()
                .packet_tables()
                .traits(early)
                .consumes
                .map(usize::from)
                .or(first);
            forwarded[plain.index()] = operand.map(|operand| (early, operand as u8));
        }
        let target = Self {
            machine,
            isa,
            forms,
            info,
            abi,
            operators: Operators::new(selector),
            convention,
            registers,
            packer: machine
                .packet_hook
                .filter(|_| packet_words > 0)
                .map(|hook| Packer::new(isa, hook)),
            packet_words,
            code_align: abi.code_align.into(),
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

    /// A rule may call the library with up to three values of any type, and has no stack for them.
    fn check_passing(&self) -> Result<(), String> {
        let Convention {
            row,
            word,
            arguments,
            results,
            ..
        } = &self.convention;
        let wide = |it: &PassingRegisters| {
            if *word == Ty::I64 {
                it.words.len()
            } else {
                it.pairs.len()
            }
        };
        if wide(arguments) < 3 || wide(results) < 1 {
            return Err(
                "the convention needs registers for three 64-bit arguments and a result".into(),
            );
        }
        if self.convention.soft_float && !(arguments.floats.is_empty() && results.floats.is_empty())
        {
            return Err(
                "the convention has float registers, and the CPU's profile no floats".into(),
            );
        }
        let abi = self.abi;
        let named = [
            abi.stack_pointer,
            abi.frame_pointer,
            abi.link,
            abi.scratch,
            abi.tail,
        ];
        let lists = [
            row.arguments.of(abi.registers),
            row.results.of(abi.registers),
            row.float_arguments.of(abi.registers),
            row.float_results.of(abi.registers),
            &named,
        ];
        match lists
            .into_iter()
            .flatten()
            .find(|register| self.registers.get(register.0).bank.is_none())
        {
            Some(&stray) => Err(format!(
                "{} holds no type of the IR",
                self.info.register_name(stray)
            )),
            None => Ok(()),
        }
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

    /// The bank of a class, or of its first register if no type is held in it.
    #[inline]
    pub fn bank_of_class(&self, class: Spans) -> BankId {
        let own = self
            .banks
            .iter()
            .position(|bank| bank.0 == class)
            .map(|bank| bank as BankId);
        let entries = || {
            self.forms.classes[class.class.index()]
                .entries
                .of(self.forms.entries)
                .iter()
        };
        own.or_else(|| entries().find_map(|entry| self.registers.get(entry.value).bank))
            .unwrap_or(0)
    }

    /// The description's number for a register, or for the first of a span.
    pub fn name_of(&self, register: Physical) -> Physical {
        let is_span = usize::from(register) >= self.info.registers.len();
        self.registers.part(register, is_span.then_some(0))
    }

    /// The type that copies and stores all of a register.
    pub fn type_of(&self, register: Physical) -> Ty {
        self.banks[usize::from(self.registers.get(register).bank.unwrap_or(0))].1
    }

    /// The largest preserved register that holds a unit and none of `reserved`. One store saves it.
    pub fn widest_preserved(&self, unit: Physical, reserved: &[Physical]) -> Physical {
        let all = self
            .registers
            .banks
            .iter()
            .flat_map(|bank| &bank.order)
            .map(|&id| (self.registers.get(id), id));
        let around =
            all.filter(|(register, _)| register.preserved && register.parts.contains(&unit));
        around
            .filter(|(register, _)| !register.parts.iter().any(|it| reserved.contains(it)))
            .max_by_key(|(register, _)| register.parts.len())
            .map_or(unit, |(_, id)| id)
    }

    #[inline]
    pub fn facts(&self, inst: &Inst) -> &FormFacts {
        self.form_facts[inst.form.index()].get_or_init(|| {
            let (isa, form) = (&self.isa, inst.form);
            let quiet = isa.flow(inst) == Flow::Next
                && (isa.memory(inst) == Memory::None || self.abi.invariant.contains(&form));
            let hidden = self
                .info
                .implicit_reads(form)
                .chain(self.info.implicit_writes(form));
            let pure =
                quiet && hidden.count() == 0 && isa.attribute(inst, AttributeId::EFFECTS) == 0;
            let mask = |test: fn(&Field) -> bool| {
                self.forms
                    .fields(form)
                    .enumerate()
                    .map(|(index, field)| u32::from(test(field)) << index)
                    .sum()
            };
            FormFacts {
                registers: mask(|field| field.kind == ClassKind::Registers),
                reads: mask(|field| field.access != Access::Out),
                writes: mask(|field| field.access != Access::In),
                role: if pure { Role::Pure } else { Role::Plain },
                loads: isa.memory(inst) == Memory::Load,
            }
        })
    }

    /// Whether a form that has been selected only loads.
    pub fn loads(&self, form: FormId) -> bool {
        self.form_facts[form.index()]
            .get()
            .is_some_and(|it| it.loads)
    }

    /// The branch that is taken when this one is not.
    pub fn opposite(&self, form: FormId) -> Option<FormId> {
        self.abi.opposites.iter().find_map(|&(a, b)| {
            if a == form {
                Some(b)
            } else {
                (b == form).then_some(a)
            }
        })
    }

    /// The form that takes one operand from its own packet, and which operand that is.
    #[inline]
    pub fn forwarded(&self, form: FormId) -> Option<(FormId, u8)> {
        self.forwarded[form.index()]
    }
}
