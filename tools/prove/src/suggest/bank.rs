//! Code over some leaves, indexed by its results on test inputs.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use indexmap::IndexSet;
use isagen_gen::select::Holder;
use isagen_runtime::Register;
use isagen_runtime::select::Registers;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::MAX_LENGTH;
use super::formula::{Demand, Reach, Work};
use super::goal::{Code, Leaf};
use super::instructions::Instruction;
use super::ir::{Case, Known};
use super::registers::{half, is_view};
use super::target::{Target, viewed};
use crate::term::mask;

/// The test inputs of a bank.
const CASES: usize = 32;
/// The numbers that an instruction is given where no pattern has them. With more than one leaf, it
/// is given only the first three.
const LITERALS: [i64; 13] = [0, 1, -1, 8, 16, 24, 31, 32, 48, 56, 63, 0xff, 0xffff];
/// The most lists of arguments that one instruction is tried on.
const MAX_CALLS: usize = 4096;
/// The most calls that are tried for sequences of more than one instruction.
const MAX_GROWTH: usize = 100_000;

/// Which code a bank holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// One instruction that takes each leaf once, and no number but what follows from a constant.
    Direct,
    /// One instruction that takes every leaf.
    Single,
    /// Sequences of instructions.
    Deep,
}

/// What holds the value of some code; `None` for an effect or a number that is known.
pub type Kind = Option<Holder>;

pub struct Entry {
    pub code: Rc<Code>,
    pub kind: Kind,
    /// The result for each test input.
    pub column: Rc<[u64]>,
    /// How many instructions the code has.
    pub length: u32,
    /// A bit for each field of a leaf that the code uses.
    uses: u32,
}

/// The entries that have each value, for one kind, test input and mask.
type Index = FxHashMap<u64, Vec<usize>>;

pub struct Bank<'t, 'm> {
    pub target: &'t Target<'m>,
    pub leaves: &'t [Leaf],
    pub cases: Vec<Case>,
    /// The code with no instruction, and then longer and longer code.
    pub entries: Vec<Entry>,
    /// How many entries are fields, constant registers and numbers.
    atoms: usize,
    depth: Depth,
    pub work: Work,
    /// The results that entries have, in a deep bank. Code that repeats one is not grown.
    seen: FxHashSet<(Kind, Rc<[u64]>)>,
    choices: RefCell<FxHashMap<Holder, Rc<[usize]>>>,
    indexes: RefCell<FxHashMap<(Kind, usize, u64), Index>>,
}

impl<'t, 'm> Bank<'t, 'm> {
    /// The code over `leaves` for goals that make one demand, from the instructions that are
    /// `allowed`.
    pub fn new(
        target: &'t Target<'m>,
        (leaves, (reach, work)): (&'t [Leaf], Demand),
        depth: Depth,
        allowed: &dyn Fn(&Instruction) -> bool,
    ) -> Self {
        let mut random = Rng::with_seed(16);
        let count = if leaves.iter().all(|it| it.number().is_some()) {
            1
        } else {
            CASES
        };
        let cases = (0..count).filter_map(|it| target.ir.draw(leaves, &mut random, it));
        let mut bank = Self {
            target,
            leaves,
            cases: cases.collect(),
            entries: Vec::new(),
            atoms: 0,
            depth,
            work,
            seen: FxHashSet::default(),
            choices: RefCell::default(),
            indexes: RefCell::default(),
        };
        bank.add_atoms();
        let (all, is_deep) = (
            bank.entries.iter().fold(0, |all, it| all | it.uses),
            depth == Depth::Deep,
        );
        let mut instructions = Vec::from_iter(target.instructions.iter().filter(|it| {
            allowed(it)
                && (it.reach == reach || is_deep && it.reach == Reach::Pure)
                && work.includes(it.formula.work)
                && (depth > Depth::Direct
                    || work == it.formula.work && target.model.form(it.form).encoding.is_some())
                && (!it.clobbers || depth == Depth::Single || work.includes(Work::FLOATS))
        }));
        instructions.sort_by_key(|it| it.reach != reach);
        for instruction in &instructions {
            for arguments in bank.calls(&instruction.operands, &[]) {
                let uses = || arguments.iter().map(|&it| bank.entries[it].uses);
                let is_once = uses().map(u32::count_ones).sum::<u32>() == all.count_ones();
                let has_all = uses().fold(0, |all, it| all | it) == all;
                if is_deep || has_all && (is_once || depth == Depth::Single) {
                    bank.add_call(instruction, &arguments);
                }
            }
        }
        if depth == Depth::Single {
            bank.add_views(bank.atoms);
        }
        if is_deep {
            // Code for a store or a jump ends in one, and code for a load starts with one.
            instructions.retain(|it| (it.reach == Reach::Effect) == (reach == Reach::Effect));
            bank.grow(&instructions);
        }
        bank
    }

    fn add_atoms(&mut self) {
        let (target, model) = (self.target, self.target.model);
        let (mut bits, mut numbers) = ((0..32).map(|it| 1 << it), IndexSet::new());
        for (index, &leaf) in self.leaves.iter().enumerate() {
            match leaf {
                Leaf::Held(nonterminal) => {
                    for (field, holder) in
                        target.ir.holders(nonterminal).iter().copied().enumerate()
                    {
                        self.add_plain(
                            Code::Field(index, field),
                            Some(holder),
                            bits.next().unwrap_or(0),
                        );
                    }
                }
                Leaf::Constant(_, number) => {
                    let derived = target.derivations.of(number, self.leaves.len() == 1);
                    numbers.extend(derived.map(|it| it.1));
                }
            }
        }
        self.add_halves(0);
        self.add_views(0);
        for &class in &target.conditions {
            let values = BTreeSet::from_iter(model.class(class).entries.iter().map(|it| it.value));
            for value in values {
                self.add_plain(
                    Code::Condition(class, value),
                    Some(Holder::Number(class)),
                    0,
                );
            }
        }
        if self.depth > Depth::Direct {
            let is_unary = matches!(self.leaves, [Leaf::Held(_)]);
            numbers.extend(&LITERALS[..if is_unary { LITERALS.len() } else { 3 }]);
            for class in self
                .target
                .classes
                .iter()
                .copied()
                .filter(|it| it.span == 1)
            {
                let registers = model
                    .class(class.class)
                    .entries
                    .iter()
                    .map(|it| Register(it.value));
                for register in
                    registers.filter(|it| model.registers[it.index()].constant.is_some())
                {
                    self.add_plain(Code::Register(register), Some(Holder::Registers(class)), 0);
                }
            }
        }
        numbers
            .into_iter()
            .for_each(|it| self.add_plain(Code::Number(it), None, 0));
        self.atoms = self.entries.len();
    }

    /// Adds `code`, which has no instruction.
    fn add_plain(&mut self, code: Code, kind: Kind, uses: u32) {
        let column = self
            .cases
            .iter()
            .map(|it| self.target.value(&code, self.leaves, it));
        let (column, code) = (column.collect(), Rc::new(code));
        self.add(Entry {
            code,
            kind,
            column,
            length: 0,
            uses,
        });
    }

    fn add(&mut self, entry: Entry) {
        let is_new =
            self.depth < Depth::Deep || self.seen.insert((entry.kind, entry.column.clone()));
        // Where a constant makes two results equal, the other code may suit more constants.
        if is_new || entry.length == 0 || self.leaves.iter().any(|it| it.number().is_some()) {
            self.entries.push(entry);
        }
    }

    /// Adds `lo` and `hi` of each pair among the entries from `start` on.
    fn add_halves(&mut self, start: usize) {
        let model = self.target.model;
        let halves = FxHashMap::from_iter(
            self.target
                .classes
                .iter()
                .filter_map(|&it| Some((Some(Holder::Registers(it)), half(model, it)?))),
        );
        for position in start..self.entries.len() {
            let Some(&class) = halves.get(&self.entries[position].kind) else {
                continue;
            };
            for index in [0, 1] {
                let (pair, bits) = (&self.entries[position], model.bits_in(class));
                let cut = |it: &u64| it >> (index as u16 * bits) & mask(bits) as u64;
                self.add(Entry {
                    code: Rc::new(Code::Half {
                        pair: pair.code.clone(),
                        index,
                        bits,
                    }),
                    kind: Some(Holder::Registers(class)),
                    column: pair.column.iter().map(cut).collect(),
                    ..*pair
                });
            }
        }
    }

    /// Adds each register among the entries from `start` on in its other widths.
    fn add_views(&mut self, start: usize) {
        let (model, classes, end) = (self.target.model, &self.target.classes, self.entries.len());
        let pairs = classes
            .iter()
            .flat_map(|&from| classes.iter().map(move |&to| [from, to]));
        for [from, to] in pairs.filter(|it| is_view(model, it[0], it[1])) {
            let bits = [from, to].map(|it| model.bits_in(it));
            for position in start..end {
                let own = &self.entries[position];
                if own.kind == Some(Holder::Registers(from)) {
                    let (whole, class) = (own.code.clone(), to.class);
                    self.add(Entry {
                        column: own
                            .column
                            .iter()
                            .map(|&it| viewed(&whole, it, bits))
                            .collect(),
                        code: Rc::new(Code::View { whole, class, bits }),
                        kind: Some(Holder::Registers(to)),
                        ..*own
                    });
                }
            }
        }
    }

    /// The results of `instruction` on the entries `arguments`, with `replaced` in the place of
    /// one.
    pub fn column(
        &self,
        instruction: &Instruction,
        arguments: &[usize],
        replaced: Option<(usize, u64)>,
    ) -> Rc<[u64]> {
        let mut values = SmallVec::<[u128; 4]>::from_elem(0, arguments.len());
        let results = (0..self.cases.len()).map(|case| {
            for (value, &argument) in values.iter_mut().zip(arguments) {
                *value = self.entries[argument].column[case].into();
            }
            if let Some((position, value)) = replaced {
                values[position] = value.into();
            }
            instruction.formula.value(&values) as u64
        });
        results.collect()
    }

    fn add_call(&mut self, instruction: &Instruction, arguments: &[usize]) {
        let given = || arguments.iter().map(|&it| &self.entries[it]);
        self.add(Entry {
            code: Rc::new(Code::Apply(
                instruction.form,
                given().map(|it| it.code.clone()).collect(),
            )),
            kind: instruction.output.map(Holder::Registers),
            column: self.column(instruction, arguments, None),
            length: 1 + given().map(|it| it.length).max().unwrap_or(0),
            uses: given().fold(0, |all, it| all | it.uses),
        });
    }

    /// The atoms that `holder` takes.
    pub fn choices(&self, holder: Holder) -> Rc<[usize]> {
        let takes = |&index: &usize| match (holder, &*self.entries[index].code) {
            (Holder::Number(class), code) if self.target.conditions.contains(&class) => {
                match (code, self.entries[index].kind) {
                    (Code::Field(..), Some(Holder::Number(own))) => {
                        let model = self.target.model;
                        self.target.conditions.contains(&own)
                            && model.class(own).lies_within(model.class(class))
                    }
                    (_, kind) => kind == Some(holder),
                }
            }
            (Holder::Number(class), &Code::Number(it)) => self.target.prefixes(class, it).is_some(),
            _ => self.entries[index].kind == Some(holder),
        };
        let mut known = self.choices.borrow_mut();
        let choices = known.entry(holder);
        choices
            .or_insert_with(|| (0..self.atoms).filter(takes).collect())
            .clone()
    }

    /// Each list of atoms and of the entries `others` that `holders` take.
    pub fn calls(&self, holders: &[Holder], others: &[usize]) -> Vec<SmallVec<[usize; 4]>> {
        let mut calls = vec![SmallVec::new()];
        for &holder in holders {
            let others = others
                .iter()
                .filter(|&&it| self.entries[it].kind == Some(holder));
            let choices = Vec::from_iter(others.chain(&*self.choices(holder)).copied());
            let longer = calls.iter().flat_map(|call: &SmallVec<[usize; 4]>| {
                choices
                    .iter()
                    .map(|&it| call.iter().copied().chain([it]).collect())
            });
            calls = longer.take(MAX_CALLS).collect();
        }
        calls
    }

    /// Adds chains of more and more instructions, each of which takes the result before it. Where
    /// there are too many, the best instructions are paired with each other first.
    fn grow(&mut self, instructions: &[&Instruction]) {
        let (mut room, mut start) = (MAX_GROWTH, self.atoms);
        for length in 1..MAX_LENGTH {
            self.add_halves(start);
            self.add_views(start);
            start = self.entries.len();
            let mut seen = FxHashSet::default();
            let last = Vec::from_iter((self.atoms..self.entries.len()).filter(|&index| {
                let it = &self.entries[index];
                it.length == length
                    && it.kind.is_some()
                    && seen.insert((it.kind, it.column.clone()))
            }));
            // Each round takes the pairs whose ranks have a product up to twice that of the last.
            let mut done = 0;
            while done < last.len() * instructions.len() {
                let limit = 2 * done + 1;
                for (rank, &entry) in (1..=limit).zip(&last) {
                    for instruction in instructions.iter().take(limit / rank).skip(done / rank) {
                        let calls = self.calls(&instruction.operands, &[entry]);
                        for arguments in calls.iter().filter(|it| it.contains(&entry)) {
                            let Some(left) = room.checked_sub(1) else {
                                return;
                            };
                            room = left;
                            self.add_call(instruction, arguments);
                        }
                    }
                }
                done = limit;
            }
        }
    }

    /// The entries of `kind` that agree with what is `known` of each test input, shortest first. It
    /// stops asking once there is none.
    pub fn matching(
        &self,
        kind: Kind,
        known: impl IntoIterator<Item = (usize, Known)>,
    ) -> Vec<usize> {
        let mut known = known.into_iter().filter(|it| it.1.mask != 0);
        let is_of_kind = |it: &Entry| {
            it.kind == kind && (it.length > 0 || kind.is_some() && self.depth > Depth::Direct)
        };
        let is_bare = self.depth == Depth::Direct && self.entries.len() == self.atoms;
        let Some((case, Known { bits, mask })) = (!is_bare).then(|| known.next()).flatten() else {
            return Vec::new();
        };
        let mut indexes = self.indexes.borrow_mut();
        let index = indexes.entry((kind, case, mask)).or_insert_with(|| {
            let mut index = Index::default();
            for (position, entry) in self
                .entries
                .iter()
                .enumerate()
                .filter(|it| is_of_kind(it.1))
            {
                index
                    .entry(entry.column[case] & mask)
                    .or_default()
                    .push(position);
            }
            index
        });
        let mut found = index.get(&(bits & mask)).cloned().unwrap_or_default();
        while !found.is_empty()
            && let Some((case, Known { bits, mask })) = known.next()
        {
            found.retain(|&it| (self.entries[it].column[case] ^ bits) & mask == 0);
        }
        found
    }

    /// The entries of `class` that have one instruction.
    pub fn singles(&self, class: Registers) -> impl Iterator<Item = usize> {
        (self.atoms..self.entries.len()).filter(move |&index| {
            let entry = &self.entries[index];
            entry.length == 1 && entry.kind == Some(Holder::Registers(class))
        })
    }
}
