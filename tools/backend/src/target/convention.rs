//! The calling convention of a description: which one a module gets, and its registers.

use crate::error::{Fault, Result};
use crate::ir::Module;
use crate::llvm::{architecture_of, triple_has};
use crate::mir::code::{BankId, Physical};
use crate::mir::graph::Ty;
use crate::target::banks::{Banks, numbers};
use crate::target::operators::holds;
use crate::target::placer::Placer;
use crate::target::registers::Registers;
use isagen_runtime::select::Selector;
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use isagen_runtime::{Isa, Register, Span};

/// The convention that the CPU has and a module asks for, by its `target-abi` flag or its triple.
pub fn choose<'t>(isa: &Isa<'t>, module: Option<&Module>) -> Result<&'t ConventionRow> {
    let abi = isa.target().abi_tables();
    let triple = module.map_or(&[][..], |it| &it.triple.value);
    let named = module.and_then(|it| it.flags.abi.as_ref());
    let at = named.map_or(module.map_or(0, |it| it.triple.at), |it| it.at);
    let architecture = architecture_of(triple);
    let is_asked = |row: &&ConventionRow| match named {
        _ if !triple.is_empty() && row.architecture.text(abi.text).as_bytes() != architecture => {
            false
        }
        Some(named) => *named.value == *row.name.text(abi.text).as_bytes(),
        None if triple.is_empty() || row.environment.1 == 0 => true,
        None => triple_has(triple, row.environment.text(abi.text)),
    };
    let asked: Vec<_> = abi.conventions.iter().filter(is_asked).collect();
    let suits = |row: &ConventionRow| isa.cpu().satisfies(row.needs);
    let rank = |row: &ConventionRow| {
        let by_triple = !triple.is_empty() && row.environment.1 != 0;
        let float_bits = row.float_bits * u32::from(row.float_arguments.1 != 0);
        (suits(row), by_triple, row.default, float_bits)
    };
    let highest = asked.iter().map(|row| rank(row)).max();
    let mut best = asked;
    best.retain(|row| Some(rank(row)) == highest);
    let names = |rows: &mut dyn Iterator<Item = &ConventionRow>| {
        Vec::from_iter(rows.map(|row| row.name.text(abi.text))).join(", ")
    };
    let message = match best[..] {
        [row] if suits(row) => return Ok(row),
        [row, ..] if !suits(row) => {
            let needs = isa.features().condition_text(row.needs);
            let name = row.name.text(abi.text);
            format!("the calling convention `{name}` needs {needs}")
        }
        [] => {
            let asked = named.map_or(triple, |it| &it.value).escape_ascii();
            let all = names(&mut abi.conventions.iter());
            format!("unsupported: the ABI of `{asked}`; the calling conventions are {all}")
        }
        _ => {
            let all = names(&mut best.into_iter());
            format!("the module needs a `target-abi` flag, to choose among {all}")
        }
    };
    Err(Fault::new(at, message))
}

/// The registers of arguments, or those of results.
#[derive(Clone, Debug, Default)]
pub struct PassingRegisters {
    pub words: Vec<Physical>,
    /// For each word, the register that holds an `i32` in it.
    pub narrow: Vec<Physical>,
    /// For each even word, the pair that starts there, if 64 bits take a pair.
    pub pairs: Vec<Physical>,
    /// The float registers as they hold an `f32`, an `f64` and an `f128`.
    floats: [Vec<Physical>; 3],
}

impl PassingRegisters {
    /// The float registers, each as it holds the float type `ty`.
    pub fn floats(&self, ty: Ty) -> &[Physical] {
        &self.floats[ty as usize - Ty::F32 as usize]
    }
}

/// The float type in which a float of this width lies in a float register.
pub fn float_holding(bits: u32) -> Ty {
    match bits {
        ..=32 => Ty::F32,
        64 => Ty::F64,
        _ => Ty::F128,
    }
}

/// A description's `convention`, `frame` and `tuning` records, and what follows from them.
#[derive(Clone, Debug)]
pub struct Convention<'t> {
    pub row: &'t ConventionRow,
    pub tables: &'t AbiTables<'t>,
    /// The type of a pointer.
    pub word: Ty,
    pub arguments: PassingRegisters,
    pub results: PassingRegisters,
    /// The register of the pointer to a result in memory, unless that is the first argument.
    pub result_pointer: Option<Physical>,
    /// The widest integer type that the CPU holds. Wider integers are split into *limbs* of it.
    pub limb: Ty,
    /// The bank of each of [`Ty::VALUES`]; `None` for a type that the CPU lacks.
    homes: [Option<BankId>; Ty::VALUES.len()],
    pub stack_pointer: Physical,
    pub frame_pointer: Physical,
    pub link: Physical,
    pub tail_register: Physical,
    pub stack_align: u32,
    /// Bytes that `enter` pushes; 0 if there is no such operator.
    pub linked_bytes: i64,
    /// The largest frame that is made in one step.
    pub first_step: i64,
    /// Offsets below this fold into a load or store.
    pub near: u64,
}

impl<'t> Convention<'t> {
    /// Looks up the convention `row`.
    pub fn new(
        isa: &Isa<'t>,
        row: &'t ConventionRow,
        selector: &Selector,
        (banks, registers): (&Banks, &Registers),
    ) -> Self {
        let abi = isa.target().abi_tables();
        let homes = Ty::VALUES.map(|ty| holds(selector, ty).then(|| banks.of_type(ty)));
        let load = selector.operator("load.i32");
        let pointer = load.and_then(|it| selector.signature(it).0.first().copied());
        let is_wide = pointer == selector.type_named("i64");
        let holding = |ty: Ty, register: &Register| {
            let unit = isa.info().units(*register).next()?;
            registers.around(homes[ty as usize]?, unit.0, 0)
        };
        let views = |ty: Ty, list: Span| {
            let listed = list.of(abi.registers).iter();
            Vec::from_iter(listed.map(|it| holding(ty, it).unwrap_or(it.0)))
        };
        let registers = |words: Span, floats: Span| {
            let even = words.of(abi.registers).iter().step_by(2);
            PassingRegisters {
                words: numbers(words.of(abi.registers)),
                narrow: views(Ty::I32, words),
                pairs: even.map_while(|it| holding(Ty::I64, it)).collect(),
                floats: [Ty::F32, Ty::F64, Ty::F128].map(|ty| views(ty, floats)),
            }
        };
        // An entry point saves no registers, so it has no use for a first step.
        let first_step = match abi.calls {
            true => abi.first_step.into(),
            false => i64::MAX,
        };
        Self {
            word: if is_wide { Ty::I64 } else { Ty::I32 },
            row,
            tables: abi,
            arguments: registers(row.arguments, row.float_arguments),
            results: registers(row.results, row.float_results),
            result_pointer: row.result_pointer.of(abi.registers).first().map(|it| it.0),
            limb: homes[Ty::I64 as usize].map_or(Ty::I32, |_| Ty::I64),
            homes,
            stack_pointer: abi.stack_pointer.0,
            frame_pointer: abi.frame_pointer.0,
            link: abi.link.0,
            tail_register: abi.tail.0,
            stack_align: abi.stack_align,
            linked_bytes: abi.linked_bytes.into(),
            first_step,
            near: abi.near.into(),
        }
    }

    /// Whether registers hold the type `ty`. A float that they do not is held as integers, and
    /// computed by calls.
    #[inline]
    pub fn holds(&self, ty: Ty) -> bool {
        self.homes[ty as usize].is_some()
    }

    /// Whether one bank holds both types.
    #[inline]
    pub fn share_home(&self, a: Ty, b: Ty) -> bool {
        self.homes[a as usize] == self.homes[b as usize]
    }

    /// Whether the CPU has no float instructions at all.
    pub fn is_soft(&self) -> bool {
        !self.holds(Ty::F32) && !self.holds(Ty::F64)
    }

    /// The type of the widest float that goes in a float register.
    pub fn widest_float(&self) -> Ty {
        float_holding(self.row.float_bits)
    }

    /// Checks that the CPU holds what the float registers pass, and that there are registers for the
    /// library calls in rules, which take up to three values of any type and have no stack for them.
    pub fn check(&self) -> std::result::Result<(), String> {
        let limbs = |it: &PassingRegisters| match self.limb == self.word {
            true => it.words.len(),
            false => it.pairs.len(),
        };
        if limbs(&self.arguments) < 3 || limbs(&self.results) < 1 || self.row.result_parts < 1 {
            let bits = self.limb.bits();
            return Err(format!(
                "the convention needs registers for three {bits}-bit arguments and a result"
            ));
        }
        let has_floats = self.row.float_arguments.1 + self.row.float_results.1 > 0;
        let is_passed = |ty: &Ty| has_floats && ty.is_float() && ty.bits() <= self.row.float_bits;
        let mut passed = Ty::VALUES.into_iter().filter(is_passed);
        match passed.find(|&ty| !self.holds(ty)).map(Ty::name) {
            Some(ty) => Err(format!(
                "the convention passes {ty} in float registers, and the CPU's profile has no {ty}"
            )),
            None => Ok(()),
        }
    }

    /// The registers that any function with a call needs: those of arguments and results, and those
    /// with a job in the frame. The frame pointer is not among them.
    pub fn needed_registers(&self) -> impl Iterator<Item = Physical> {
        let passing = [&self.arguments, &self.results].into_iter();
        let passing = passing.flat_map(|it| it.words.iter().chain(it.floats(self.widest_float())));
        let passing = passing.chain(&self.result_pointer);
        let (scratch, tail) = (self.tables.scratch.0, self.tail_register);
        (passing.copied()).chain([self.stack_pointer, self.link, tail, scratch])
    }

    /// Starts to place the arguments of a call.
    pub fn place_arguments(&self) -> Placer<'_> {
        Placer::new(self, &self.arguments, self.row.even_pairs)
    }

    /// Starts to place the parts of a result.
    pub fn place_results(&self) -> Placer<'_> {
        Placer::new(self, &self.results, false)
    }
}
