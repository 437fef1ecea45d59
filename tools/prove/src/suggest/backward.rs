//! Finds sequences that are too long for a bank, by working backward from the result.
//!
//! An instruction that adds, subtracts or flips bits can be undone. What has to be in its operand
//! then follows from what has to be in its result, and is looked up in the bank. A pair is also
//! looked for half by half.

use std::cell::RefCell;
use std::rc::Rc;

use isagen_gen::select::Holder;
use isagen_runtime::FormId;
use isagen_runtime::select::Registers;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bank::Bank;
use super::formula::Reach;
use super::goal::Code;
use super::instructions::Instruction;
use super::ir::Known;
use super::registers::half;
use crate::term::mask;

/// The most instructions of a bank that an undone step may take as its other operand.
const MAX_PARTNERS: usize = 500;
/// The most steps that are undone two at a time.
const MAX_PAIRED: usize = 1_200;
/// Two numbers that show how an instruction treats an operand.
const PROBES: [u64; 2] = [0x243f_6a88_85a3_08d3, 0xe319_8a2e_f370_73c4];

/// How a step's result follows from its operand `x` and its offset.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Combination {
    /// `offset + x`
    Sum,
    /// `offset - x`
    Difference,
    /// `offset ^ x`
    Flip,
}

impl Combination {
    /// The operand for which a step with this `offset` gives `result`.
    fn undo(self, result: u64, offset: u64) -> u64 {
        match self {
            Self::Sum => result.wrapping_sub(offset),
            Self::Difference => offset.wrapping_sub(result),
            Self::Flip => result ^ offset,
        }
    }
}

/// An instruction with all its arguments but one, which can be worked out from its result.
struct Step {
    form: FormId,
    /// Entries of the bank. The one at `hole` is to be replaced.
    arguments: SmallVec<[usize; 4]>,
    hole: usize,
    combination: Combination,
    /// For each test input, the result if the hole holds 0.
    offsets: Rc<[u64]>,
    /// How many instructions the step has, with those in its arguments.
    length: u32,
}

pub struct Backward<'b, 't, 'm> {
    bank: &'b Bank<'t, 'm>,
    steps: RefCell<FxHashMap<Registers, Rc<[Step]>>>,
}

impl<'b, 't, 'm> Backward<'b, 't, 'm> {
    pub fn new(bank: &'b Bank<'t, 'm>) -> Self {
        let steps = RefCell::default();
        Self { bank, steps }
    }

    /// Code of at most `length` instructions whose register of `class` agrees with what is `known`
    /// of each test input.
    pub fn find(
        &self,
        class: Registers,
        known: &[(usize, Known)],
        length: u32,
    ) -> Option<Rc<Code>> {
        let model = self.bank.target.model;
        let whole = self.whole(class, known, length);
        let length = whole
            .as_ref()
            .map_or(Some(length), |it| length_of(it).checked_sub(1));
        let halves =
            half(model, class).filter(|_| known.iter().all(|it| it.1.mask == known[0].1.mask));
        let pair = halves.zip(length).and_then(|(half, mut length)| {
            let bits = model.bits_in(half);
            let halves = [0, bits].into_iter().map(|low| {
                let cut = |it: u64| it >> low & mask(bits) as u64;
                let part = |&(case, it): &(usize, Known)| {
                    (
                        case,
                        Known {
                            bits: cut(it.bits),
                            mask: cut(it.mask),
                        },
                    )
                };
                let code = self.whole(half, &Vec::from_iter(known.iter().map(part)), length)?;
                length -= length_of(&code);
                Some(code)
            });
            let (class, halves) = (class.class, halves.collect::<Option<_>>()?);
            Some(Rc::new(Code::Pair {
                class,
                bits,
                halves,
            }))
        });
        pair.or(whole)
    }

    /// As [`Self::find`], with the result in one register.
    fn whole(&self, class: Registers, known: &[(usize, Known)], length: u32) -> Option<Rc<Code>> {
        let (bank, kind) = (self.bank, Some(Holder::Registers(class)));
        // A lookup starts with the first test input, which had better tell entries apart.
        let mut known = known.to_vec();
        known.sort_by_key(|it| std::cmp::Reverse((it.1.bits ^ it.1.bits >> 1).count_ones()));
        let (mut best, mut most) = (None, length);
        let mut attempt = |steps: &[&Step]| {
            let own: u32 = steps.iter().map(|it| it.length).sum();
            if own > most || own == most && best.is_some() {
                return;
            }
            let undone = known.iter().map(|&(case, Known { bits, mask })| {
                let bits = steps
                    .iter()
                    .fold(bits, |bits, it| it.combination.undo(bits, it.offsets[case]));
                (case, Known { bits, mask })
            });
            if let Some(&found) = bank.matching(kind, undone).first() {
                let start = bank.entries[found].code.clone();
                let code = steps
                    .iter()
                    .rev()
                    .fold(start, |inner, it| self.around(it, inner));
                if length_of(&code) + u32::from(best.is_some()) <= most {
                    (most, best) = (length_of(&code), Some(code));
                }
            }
        };
        attempt(&[]);
        // Only a sum's low bits follow from the low bits of its operands, and few bits say little.
        let is_word =
            |it: &(usize, Known)| it.1.mask > 0xff && it.1.mask & it.1.mask.wrapping_add(1) == 0;
        if known.len() > 1 && known.iter().all(is_word) {
            let steps = self.steps(class);
            steps.iter().for_each(|it| attempt(&[it]));
            let short = Vec::from_iter(steps.iter().filter(|it| it.length == 1).take(MAX_PAIRED));
            for (index, &outer) in short.iter().enumerate() {
                // Two steps of one combination can change places.
                let is_new =
                    |it: &(usize, &&Step)| it.0 >= index || it.1.combination != outer.combination;
                short
                    .iter()
                    .enumerate()
                    .filter(is_new)
                    .for_each(|it| attempt(&[outer, it.1]));
            }
        }
        best
    }

    /// The code of `step` with `inner` in its hole.
    fn around(&self, step: &Step, inner: Rc<Code>) -> Rc<Code> {
        let mut arguments = Vec::from_iter(
            step.arguments
                .iter()
                .map(|&it| self.bank.entries[it].code.clone()),
        );
        arguments[step.hole] = inner;
        Rc::new(Code::Apply(step.form, arguments))
    }

    /// The steps that take and give a register of `class`, shortest and best first.
    fn steps(&self, class: Registers) -> Rc<[Step]> {
        let mut known = self.steps.borrow_mut();
        known
            .entry(class)
            .or_insert_with(|| self.find_steps(class).into())
            .clone()
    }

    fn find_steps(&self, class: Registers) -> Vec<Step> {
        let (bank, holder) = (self.bank, Holder::Registers(class));
        let partners = Vec::from_iter(bank.singles(class).take(MAX_PARTNERS));
        let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
        let instructions = bank.target.instructions.iter();
        for instruction in instructions
            .filter(|it| it.output == Some(class) && bank.work.includes(it.formula.work))
        {
            let operands = &instruction.operands;
            for hole in (0..operands.len()).filter(|&it| operands[it] == holder) {
                let Some(combination) = self.combination(instruction, hole, class) else {
                    continue;
                };
                let mut others = operands.clone();
                others.remove(hole);
                let partners = if others == [holder] {
                    &partners[..]
                } else {
                    &[]
                };
                for mut arguments in bank.calls(&others, partners) {
                    let length = 1 + arguments
                        .iter()
                        .map(|&it| bank.entries[it].length)
                        .sum::<u32>();
                    arguments.insert(hole, 0);
                    let offsets = bank.column(instruction, &arguments, Some((hole, 0)));
                    if seen.insert((combination, length, offsets.clone())) {
                        let form = instruction.form;
                        steps.push(Step {
                            form,
                            arguments,
                            hole,
                            combination,
                            offsets,
                            length,
                        });
                    }
                }
            }
        }
        // An offset that is the same for all inputs is less often wanted than one of the leaves.
        steps.sort_by_key(|it| {
            (
                it.length,
                it.arguments
                    .iter()
                    .any(|&it| bank.entries[it].kind.is_none()),
            )
        });
        steps
    }

    /// How the result of `instruction` follows from the operand at `hole`, if that can be undone.
    fn combination(
        &self,
        instruction: &Instruction,
        hole: usize,
        class: Registers,
    ) -> Option<Combination> {
        if instruction.reach != Reach::Pure || instruction.clobbers || instruction.cost > 1 {
            return None;
        }
        let ones = mask(self.bank.target.model.bits_in(class)) as u64;
        let result = |operand: u64, others: u64| {
            let values =
                instruction
                    .operands
                    .iter()
                    .enumerate()
                    .map(|(index, holder)| match holder {
                        _ if index == hole => operand.into(),
                        Holder::Number(_) => 3,
                        _ => others.rotate_left(7 * index as u32).into(),
                    });
            instruction.formula.value(&Vec::from_iter(values)) as u64
        };
        let all = [Combination::Sum, Combination::Difference, Combination::Flip];
        all.into_iter().find(|combination| {
            [
                (PROBES[0], PROBES[1]),
                (PROBES[1], PROBES[0]),
                (!0, !PROBES[0]),
            ]
            .into_iter()
            .all(|(x, others)| {
                (combination.undo(result(x, others), result(0, others)) ^ x) & ones == 0
            })
        })
    }
}

fn length_of(code: &Code) -> u32 {
    code.forms().len() as u32
}
