//! The calling convention of a description, and where it puts each argument.

use crate::error::{Fault, Result};
use crate::ir::Module;
use crate::llvm::triple_has;
use crate::mir::code::Physical;
use crate::mir::graph::Ty;
use crate::target::banks::numbers;
use isagen_runtime::select::Selector;
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use isagen_runtime::{Isa, Span};

/// The convention that the CPU has and a module asks for, by its `target-abi` flag or its triple.
pub fn choose<'t>(isa: &Isa<'t>, module: Option<&Module>) -> Result<&'t ConventionRow> {
    let abi = isa.target().abi_tables();
    let triple = module.map_or(&[][..], |it| &it.triple.value);
    let named = module.and_then(|it| it.flags.abi.as_ref());
    let at = named.map_or(module.map_or(0, |it| it.triple.at), |it| it.at);
    let is_asked = |row: &&ConventionRow| match named {
        Some(named) => *named.value == *row.name.text(abi.text).as_bytes(),
        None if triple.is_empty() || row.environment.1 == 0 => true,
        None => triple_has(triple, row.environment.text(abi.text)),
    };
    let asked: Vec<_> = abi.conventions.iter().filter(is_asked).collect();
    let suits = |row: &ConventionRow| isa.cpu().satisfies(row.needs);
    let rank = |row: &ConventionRow| {
        let by_triple = !triple.is_empty() && row.environment.1 != 0;
        (suits(row), by_triple, row.default)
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
    /// For each even word, the pair that starts there, if 64 bits take a pair.
    pub pairs: Vec<Physical>,
    pub floats: Vec<Physical>,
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
    /// Whether the CPU lacks float instructions, so that floats are held as integers and computed
    /// by calls.
    pub soft_float: bool,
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
    /// Looks up the convention `row`. `pair` gives the 64-bit register whose low half is a given
    /// 32-bit one.
    pub fn new(
        abi: &'t AbiTables<'t>,
        row: &'t ConventionRow,
        selector: &Selector,
        pair: impl Fn(Physical) -> Option<Physical>,
    ) -> Self {
        let load = selector.operator("load.i32");
        let pointer = load.and_then(|it| selector.signature(it).0.first().copied());
        let is_wide = pointer == selector.type_named("i64");
        let registers = |words: Span, floats: Span| {
            let words = numbers(words.of(abi.registers));
            PassingRegisters {
                pairs: words.iter().copied().step_by(2).map_while(&pair).collect(),
                floats: numbers(floats.of(abi.registers)),
                words,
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
            soft_float: selector.operator("value.f64").is_none(),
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

    /// The registers that any function with a call needs: those of arguments and results, and those
    /// with a job in the frame. The frame pointer is not among them.
    pub fn needed_registers(&self) -> impl Iterator<Item = Physical> {
        let passing = [&self.arguments, &self.results].into_iter();
        let passing = passing.flat_map(|it| it.words.iter().chain(&it.floats));
        let (scratch, tail) = (self.tables.scratch.0, self.tail_register);
        (passing.copied()).chain([self.stack_pointer, self.link, tail, scratch])
    }

    /// Starts to place the arguments of a call.
    pub fn place_arguments(&self) -> Placer<'_> {
        Placer::new(self, &self.arguments)
    }

    /// Starts to place the parts of a result.
    pub fn place_results(&self) -> Placer<'_> {
        Placer::new(self, &self.results)
    }
}

/// Where one part of an argument or result goes, and the type that it has there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Register(Physical, Ty),
    Stack(i64, Ty),
}

/// Hands out registers and stack slots in order.
pub struct Placer<'a> {
    convention: &'a Convention<'a>,
    registers: &'a PassingRegisters,
    words: usize,
    floats: usize,
    /// Bytes of the stack used so far.
    pub stack: i64,
}

impl<'a> Placer<'a> {
    /// A placer that hands out `registers`, which are the arguments or the results of `convention`.
    fn new(convention: &'a Convention, registers: &'a PassingRegisters) -> Self {
        Self {
            convention,
            registers,
            words: 0,
            floats: 0,
            stack: 0,
        }
    }

    /// Places one part of a value. `paired` says that the part is the low half of a scalar of two
    /// parts.
    pub fn place(&mut self, ty: Ty, paired: bool, variadic: bool) -> Location {
        let (convention, word) = (self.convention, self.convention.word);
        let is_float = ty.is_float() && ty.bits() <= convention.row.float_bits && !variadic;
        if let Some(&register) = self.registers.floats.get(self.floats).filter(|_| is_float) {
            self.floats += 1;
            return Location::Register(register, ty);
        }
        let double = ty.bits() > word.bits();
        let held = if double { Ty::I64 } else { word };
        let paired = paired && (!variadic || convention.row.even_variadic_pairs);
        if variadic && convention.row.variadic_on_stack {
            self.words = self.registers.words.len();
        }
        let mut register = None;
        if !is_float || self.registers.floats.is_empty() || convention.row.spare_floats_in_words {
            if double || paired && variadic {
                self.words = self.words.next_multiple_of(2);
            }
            register = match double {
                true => self.registers.pairs.get(self.words / 2),
                false => self.registers.words.get(self.words),
            };
            self.words += 1 + usize::from(double);
        }
        match register {
            Some(&register) => Location::Register(register, held),
            None => {
                let bytes = held.bits() / 8;
                let align = (bytes << u32::from(paired)).min(self.convention.stack_align);
                let offset = self.place_bytes(bytes.into(), align);
                Location::Stack(offset, if ty.is_float() { ty } else { held })
            }
        }
    }

    /// The offset of a `byval` argument on the stack.
    pub fn place_by_value(&mut self, size: u64, align: u32) -> i64 {
        self.place_bytes(size.max(self.convention.row.least_by_value.into()), align)
    }

    fn place_bytes(&mut self, size: u64, align: u32) -> i64 {
        let offset = (self.stack as u64).next_multiple_of(align.into());
        self.stack = (offset + size).min(1 << 60) as i64;
        offset as i64
    }

    /// The word registers that are left for variadic arguments.
    pub fn rest(&self) -> &'a [Physical] {
        let rest = self.registers.words.get(self.words..);
        rest.filter(|_| !self.convention.row.variadic_on_stack)
            .unwrap_or_default()
    }
}
