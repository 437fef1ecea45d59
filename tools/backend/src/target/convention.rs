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
    let best = asked.iter().map(|row| rank(row)).max();
    let best: Vec<_> = asked
        .into_iter()
        .filter(|it| Some(rank(it)) == best)
        .collect();
    let names = |rows: &mut dyn Iterator<Item = &ConventionRow>| {
        Vec::from_iter(rows.map(|row| row.name.text(abi.text))).join(", ")
    };
    let message = match best[..] {
        [row] if suits(row) => return Ok(row),
        [row, ..] if !suits(row) => {
            let needs = isa.features().condition_text(row.needs);
            format!(
                "the calling convention `{}` needs {needs}",
                row.name.text(abi.text)
            )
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

/// The registers that carry values one way across a call.
#[derive(Clone, Debug, Default)]
pub struct Carriers {
    pub words: Vec<Physical>,
    /// For each even word, the pair that starts there, if 64 bits take a pair.
    pub pairs: Vec<Physical>,
    pub floats: Vec<Physical>,
}

/// A description's `convention`, `frame` and `tuning` records.
#[derive(Clone, Debug)]
pub struct Convention {
    pub word: Ty,
    /// Every function is a kernel.
    pub kernel: bool,
    pub arguments: Carriers,
    pub results: Carriers,
    /// The most registers that a result takes.
    pub result_parts: usize,
    /// The widest float that goes in a float register.
    pub float_bits: u32,
    /// The CPU has no float instructions, so floats are held as integers and computed by calls.
    pub soft_float: bool,
    pub by_value_on_stack: bool,
    /// The fewest bytes that a `byval` argument takes on the stack.
    pub least_by_value: u64,
    /// A scalar of more than two words is passed as a pointer to a copy.
    pub wide_by_reference: bool,
    pub variadic_on_stack: bool,
    pub va_list_words: u32,
    pub clear_cache: String,
    /// What the name of a C math function ends in when it takes `fp128`.
    pub quad_suffix: String,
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
    pub constant_bits: u32,
    pub branch_for_select: bool,
    pub branch_for_logic: bool,
    pub constants_before_branches: bool,
}

impl Convention {
    /// `pair` gives the register of 64 bits that starts at a word's.
    pub fn new(
        abi: &AbiTables,
        row: &ConventionRow,
        selector: &Selector,
        pair: impl Fn(Physical) -> Option<Physical>,
    ) -> Self {
        let load = selector.operator("load.i32");
        let pointer = load.and_then(|it| selector.signature(it).0.first().copied());
        let is_wide = pointer == selector.type_named("i64");
        let carriers = |words: Span, floats: Span| {
            let words = numbers(words.of(abi.registers));
            Carriers {
                pairs: words.iter().copied().step_by(2).map_while(&pair).collect(),
                floats: numbers(floats.of(abi.registers)),
                words,
            }
        };
        Self {
            word: if is_wide { Ty::I64 } else { Ty::I32 },
            kernel: !abi.kernel.is_empty(),
            arguments: carriers(row.arguments, row.float_arguments),
            results: carriers(row.results, row.float_results),
            result_parts: row.result_parts as usize,
            float_bits: row.float_bits,
            soft_float: selector.operator("value.f64").is_none(),
            by_value_on_stack: row.by_value_on_stack,
            least_by_value: row.least_by_value.into(),
            wide_by_reference: row.wide_by_reference,
            variadic_on_stack: row.variadic_on_stack,
            va_list_words: if row.separate_va_list { 3 } else { 1 },
            clear_cache: row.clear_cache.text(abi.text).into(),
            quad_suffix: row.quad_suffix.text(abi.text).into(),
            stack_pointer: abi.stack_pointer.0,
            frame_pointer: abi.frame_pointer.0,
            link: abi.link.0,
            tail_register: abi.tail.0,
            stack_align: abi.stack_align,
            linked_bytes: abi.linked_bytes.into(),
            first_step: abi.first_step.into(),
            near: abi.near.into(),
            constant_bits: abi.constant_bits,
            branch_for_select: abi.branch_for_select,
            branch_for_logic: abi.branch_for_logic,
            constants_before_branches: abi.constants_before_branches,
        }
    }

    /// The type of the stack pointer. A kernel's is an address within local memory.
    pub fn stack_word(&self) -> Ty {
        if self.kernel { Ty::I32 } else { self.word }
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
    convention: &'a Convention,
    carriers: &'a Carriers,
    words: usize,
    floats: usize,
    /// Bytes of the stack used so far.
    pub stack: i64,
}

impl<'a> Placer<'a> {
    pub fn for_arguments(convention: &'a Convention) -> Self {
        Self {
            convention,
            carriers: &convention.arguments,
            words: 0,
            floats: 0,
            stack: 0,
        }
    }

    pub fn for_results(convention: &'a Convention) -> Self {
        Self {
            carriers: &convention.results,
            ..Self::for_arguments(convention)
        }
    }

    /// Places a part; `paired` if it is the first of a scalar's two.
    pub fn place(&mut self, ty: Ty, paired: bool, variadic: bool) -> Location {
        let word = self.convention.word;
        if let (Some(&register), true) = (
            self.carriers.floats.get(self.floats),
            ty.is_float() && ty.bits() <= self.convention.float_bits && !variadic,
        ) {
            self.floats += 1;
            return Location::Register(register, ty);
        }
        let double = ty.bits() > word.bits();
        if variadic && self.convention.variadic_on_stack {
            self.words = self.carriers.words.len();
        }
        if double || paired && variadic {
            self.words = self.words.next_multiple_of(2);
        }
        let (held, register) = match double {
            true => (Ty::I64, self.carriers.pairs.get(self.words / 2)),
            false => (word, self.carriers.words.get(self.words)),
        };
        self.words += 1 + usize::from(double);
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
        self.place_bytes(size.max(self.convention.least_by_value), align)
    }

    fn place_bytes(&mut self, size: u64, align: u32) -> i64 {
        let offset = (self.stack as u64).next_multiple_of(align.into());
        self.stack = (offset + size).min(1 << 60) as i64;
        offset as i64
    }

    /// The word registers that are left for variadic arguments.
    pub fn rest(&self) -> &'a [Physical] {
        let rest = self.carriers.words.get(self.words..);
        rest.filter(|_| !self.convention.variadic_on_stack)
            .unwrap_or_default()
    }
}
