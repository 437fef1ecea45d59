//! All that a search knows about one profile, and how it tests code against a goal.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use isagen_gen::model::Model;
use isagen_gen::model::features::FeatureSet;
use isagen_gen::select::{Holder, Profile};
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::{ClassId, FormId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::constants::Derivations;
use super::formula::{Formula, MIXER};
use super::goal::{Code, Goal, Leaf};
use super::instructions::{Instruction, usable};
use super::ir::{Case, Fields, Ir};
use super::registers::held_classes;
use crate::execute::Machine;
use crate::term::mask;

/// The fewest test inputs for which a pattern has to have a meaning.
pub const LEAST_CASES: usize = 3;
/// How many inputs may be drawn for each that the pattern has to have a meaning for.
const DRAWS: usize = 12;

pub struct Target<'m> {
    pub model: &'m Model,
    pub features: FeatureSet,
    pub ir: Ir<'m>,
    pub instructions: Vec<Instruction>,
    /// The classes of the registers that hold values.
    pub classes: BTreeSet<Registers>,
    /// The enums whose values are conditions on the flags.
    pub conditions: BTreeSet<ClassId>,
    pub derivations: Derivations,
    /// The position of each form in `instructions`.
    positions: FxHashMap<FormId, usize>,
    /// For each class that has been asked about, whether it takes a number.
    takes: RefCell<FxHashMap<ClassId, Option<Formula>>>,
}

impl<'m> Target<'m> {
    pub fn new(model: &'m Model, profile: &Profile) -> Self {
        let (features, ir) = (
            profile.features,
            Ir::new(model, profile.features, &profile.present),
        );
        let instructions = usable(model, features, ir.flags);
        let nonterminals = (0..model.rules.grammar.nonterminals.len()).map(|it| ir.holders(it));
        let readers = nonterminals
            .chain(instructions.iter().map(|it| &it.operands[..]))
            .filter(|all| ir.flags.is_some_and(|it| all.contains(&it.holder())));
        let conditions = readers.flatten().filter_map(|&holder| match holder {
            Holder::Number(class) if model.class(class).kind == ClassKind::Enum => Some(class),
            _ => None,
        });
        Self {
            model,
            features,
            conditions: conditions.collect(),
            ir,
            positions: instructions.iter().map(|it| it.form).zip(0..).collect(),
            instructions,
            classes: held_classes(model),
            derivations: Derivations::new(model, features),
            takes: RefCell::default(),
        }
    }

    pub fn instruction(&self, form: FormId) -> &Instruction {
        &self.instructions[self.positions[&form]]
    }

    /// Whether the target has `form`, and short encodings that stand for it.
    pub fn is_short(&self, form: FormId) -> bool {
        let position = self.positions.get(&form);
        position.is_some_and(|&it| self.instructions[it].short_forms > 0)
    }

    /// How many prefixes an operand of `class` needs for `number`, if it takes that.
    pub fn prefixes(&self, id: ClassId, number: i64) -> Option<u32> {
        let (class, mut known) = (self.model.class(id), self.takes.borrow_mut());
        let takes = known.entry(id).or_insert_with(|| {
            let machine = Machine::new(self.model, self.features, &[]);
            let number = machine.terms.variable(64);
            Formula::new(&machine, &[number], machine.takes(class, number))
        });
        let (low, high) = class.range();
        (takes.as_ref()?.value(&[number as u128]) == 1).then_some(match class.extension {
            Extension::Never => 0,
            Extension::Optional => (!(low..=high).contains(&number)).into(),
            Extension::Always => 1,
        })
    }

    /// The number that `code` is for these `leaves`, if it is one and has a value.
    fn number(&self, code: &Code, leaves: &[Leaf]) -> Option<i64> {
        match *code {
            Code::Number(number) => Some(number),
            Code::Condition(_, value) => Some(value.into()),
            Code::Derived { derivation, leaf } => {
                self.derivations.value(derivation, leaves[leaf].number()?)
            }
            _ => None,
        }
    }

    /// The instructions and prefixes of `code` for these `leaves`, if its operands take its
    /// numbers.
    pub fn cost(&self, code: &Code, leaves: &[Leaf]) -> Option<u32> {
        let mut cost = 0;
        for node in code.nodes() {
            let holders = match *node {
                Code::Apply(form, ref arguments) => {
                    self.takes_registers(form, arguments).then_some(())?;
                    cost += self.instruction(form).cost;
                    self.instruction(form).operands.clone()
                }
                Code::Fields(nonterminal, _) => self.ir.holders(nonterminal).to_vec(),
                _ => continue,
            };
            for (holder, argument) in holders.into_iter().zip(node.arguments()) {
                if let (Holder::Number(class), Code::Number(_) | Code::Derived { .. }) =
                    (holder, &**argument)
                {
                    cost += self.prefixes(class, self.number(argument, leaves)?)?;
                }
            }
        }
        Some(cost)
    }

    /// Whether `form` takes the constant registers among its `arguments`. An operand whose class is a
    /// home's twin may not.
    fn takes_registers(&self, form: FormId, arguments: &[Rc<Code>]) -> bool {
        let (operands, own) = (&self.model.form(form).operands, self.instruction(form));
        let given = own.positions.iter().map(|&it| &operands[it]);
        given.zip(arguments).all(|(operand, code)| match **code {
            Code::Register(it) => self.model.class(operand.class).holds(it.0.into()),
            _ => true,
        })
    }

    /// The value of `code`, which is no list of fields, in `case`.
    pub fn value(&self, code: &Code, leaves: &[Leaf], case: &Case) -> u64 {
        let arguments = code
            .arguments()
            .iter()
            .map(|it| self.value(it, leaves, case).into());
        let arguments = SmallVec::<[u128; 4]>::from_iter(arguments);
        match *code {
            Code::Field(leaf, field) => case.fields[leaf][field],
            Code::Register(register) => {
                let own = &self.model.registers[register.index()];
                (own.constant.unwrap_or(0) as u128 & mask(own.width)) as u64
            }
            Code::Half { index, bits, .. } => {
                (arguments[0] >> (index as u16 * bits) & mask(bits)) as u64
            }
            Code::View {
                ref whole, bits, ..
            } => viewed(whole, arguments[0] as u64, bits),
            Code::Pair { bits, .. } => (arguments[1] << bits | arguments[0]) as u64,
            Code::Apply(form, _) => self.instruction(form).formula.value(&arguments) as u64,
            _ => self.number(code, leaves).unwrap_or(0) as u64,
        }
    }

    /// Whether `code` is right for `goal` in `case`, if the goal has a meaning there.
    pub fn is_right(&self, code: &Code, goal: Goal, case: &Case) -> Option<bool> {
        let (expected, value) = (self.ir.value(goal.shape, case)?, |it| {
            self.value(it, goal.leaves, case)
        });
        let fields = match code {
            Code::Fields(_, fields) => Fields::from_iter(fields.iter().map(|it| value(it))),
            _ => Fields::from_slice(&[value(code)]),
        };
        Some(
            match self.model.rules.grammar.nonterminals[goal.result]
                .fields
                .is_empty()
            {
                true => u128::from(fields[0]) == expected,
                false => self.ir.stands_for(goal.result, &fields, expected),
            },
        )
    }

    /// Whether `code` is right for `goal` on up to `count` seeded inputs, and on enough of them.
    pub fn passes(&self, code: &Code, goal: Goal, count: usize) -> bool {
        let mut random = Rng::with_seed(count as u64);
        let (count, least) = match goal.leaves.iter().all(|it| it.number().is_some()) {
            true => (1, 1),
            false => (count, LEAST_CASES),
        };
        let cases = (0..count * DRAWS).filter_map(|it| self.ir.draw(goal.leaves, &mut random, it));
        let mut verdicts = cases
            .filter_map(|it| self.is_right(code, goal, &it))
            .take(count);
        verdicts.try_fold(0, |passed, it| it.then_some(passed + 1)) >= Some(least)
    }
}

/// What a register holds in the second width of `bits`, if `code` gives it `value` in the first. An
/// instruction clears the rest of a register; a leaf may have anything there.
pub fn viewed(code: &Code, value: u64, [from, to]: [u16; 2]) -> u64 {
    let rest = match code {
        Code::Apply(..) => 0,
        _ => (!value).wrapping_mul(MIXER) & !(mask(from) as u64),
    };
    (value | rest) & mask(to) as u64
}
