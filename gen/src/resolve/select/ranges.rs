//! The values that a number in a rule's body can have, and whether all of them fit where it goes.
//!
//! A number is an expression over the constants of the rule's pattern, and each question about one
//! goes to the solver. The automaton also needs a number's values as a set, which the evaluator
//! lists where they are few. A set that lies within what is asked spares the solver.

use std::rc::Rc;

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::{ClassKind, Extension};
use rustc_hash::FxHashMap;

use super::SharedByRules;
use crate::model::expression::{ExprId, Inputs};
use crate::model::features::FeatureSet;
use crate::model::logic::{Bit, Formulas, Operands, Undecided, Word, constant};
use crate::model::select::body::Operand;
use crate::model::select::constants::{Constants, MAX_LISTED};
use crate::model::{Class, Model};

/// The most combinations of its arguments for which an expression's results are listed.
const MAX_COMBINATIONS: u128 = 8192;

/// The numbers that a value can be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Numbers {
    /// A set that holds all the numbers, if one is known.
    pub set: Option<Constants>,
    origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Origin {
    /// Any member of the set, or if there is no set, any number that the class takes.
    Given(Operand, Option<ClassId>),
    /// An expression of the rules' pool, and its operands.
    Computed(ExprId, Rc<[Numbers]>),
}

impl Numbers {
    /// The constant in `operand`, which can be any of `set`.
    pub fn any_of(operand: Operand, set: Constants) -> Self {
        let (set, origin) = (Some(set), Origin::Given(operand, None));
        Self { set, origin }
    }

    /// A value that is always `number`.
    pub fn only(number: i64) -> Self {
        Self::any_of(Operand::Number(number), Constants::listed([number]))
    }
}

/// Something that no constants of a pattern may bring about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Fault {
    /// The number is one that the class does not take.
    Refused(Numbers, ClassId),
    /// The number is outside these bounds.
    Outside(Numbers, (i64, i64)),
    /// The number has no value.
    NoValue(Numbers),
    /// A `where` is false for these operands, whatever those that are `None` turn out to be.
    Breaks(ExprId, Vec<Option<Numbers>>),
}

/// The number at fault, if there is one.
pub(super) type Verdict = Result<Option<i64>, Undecided>;

/// Answers questions about numbers for one profile.
#[derive(Clone, Copy)]
pub(super) struct Ranges<'a> {
    pub model: &'a Model,
    pub features: FeatureSet,
    pub pools: &'a SharedByRules,
}

impl Ranges<'_> {
    /// The number in `operand`, which can be anything that the class takes.
    pub fn member(self, operand: Operand, id: ClassId) -> Numbers {
        let (class, origin) = (self.model.class(id), Origin::Given(operand, Some(id)));
        let takes_more =
            class.wraps || class.extension != Extension::Never || class.kind == ClassKind::Address;
        let set = members(self.model, &self.features, class).filter(|_| !takes_more);
        Numbers { set, origin }
    }

    /// The result of the expression `id` on `arguments`.
    pub fn computed(self, id: ExprId, arguments: Vec<Numbers>) -> Numbers {
        let sets: Option<Vec<_>> = arguments.iter().map(|it| it.set.clone()).collect();
        let set = sets.and_then(|sets| {
            let mut known = self.pools.results.borrow_mut();
            let features = self
                .pools
                .expressions
                .reads(id)
                .features
                .then_some(self.features);
            let results = known.entry((id, sets, features));
            results
                .or_insert_with_key(|it| self.results(id, &it.1))
                .clone()
        });
        let origin = Origin::Computed(id, arguments.into());
        Numbers { set, origin }
    }

    /// What `id` gives for each combination of `sets`, if they are few and it always has a value.
    fn results(self, id: ExprId, sets: &[Constants]) -> Option<Constants> {
        let count = sets
            .iter()
            .map(Constants::count)
            .fold(1, u128::saturating_mul);
        if count > MAX_COMBINATIONS {
            return None;
        }
        let list = |set: &Constants| Vec::from_iter(set.iter().take(count as usize));
        let (lists, mut operands) = (Vec::from_iter(sets.iter().map(list)), vec![0; sets.len()]);
        let results = (0..count as usize).map(|mut combination| {
            for (operand, list) in operands.iter_mut().zip(&lists) {
                *operand = list[combination % list.len()];
                combination /= list.len();
            }
            let inputs = inputs(&self.features, &operands);
            self.pools.expressions.evaluate(id, inputs).ok()
        });
        Some(Constants::listed(results.collect::<Option<Vec<_>>>()?))
    }

    /// A set of numbers that an operand of `class` takes, which need not be all of them.
    fn some_taken(self, class: &Class) -> Option<Constants> {
        if class.extension == Extension::Never || !is_plain(class) {
            return members(self.model, &self.features, class);
        }
        let most = (1 << self.model.settings.prefix_width.clamp(1, 32) >> 1) - 1;
        Some(Constants::multiples(!most, most, class.scale.into()))
    }

    /// Whether some constants bring `fault` about.
    pub fn find(self, fault: Fault) -> Verdict {
        let lies_within = |numbers: &Numbers, allowed: Option<Constants>| {
            let sets = numbers.set.as_ref().zip(allowed);
            sets.is_some_and(|(set, allowed)| set.outside(&allowed).is_none())
        };
        if match fault {
            Fault::Refused(ref numbers, class) => {
                lies_within(numbers, self.some_taken(self.model.class(class)))
            }
            Fault::Outside(ref numbers, (low, high)) => {
                lies_within(numbers, Some(Constants::range(low, high)))
            }
            Fault::NoValue(ref numbers) => numbers.set.is_some(),
            Fault::Breaks(..) => false,
        } {
            return Ok(None);
        }
        let search = Search {
            formulas: Formulas::with_features(self.model, self.features),
            pools: self.pools,
            given: FxHashMap::default(),
            assumed: Bit::TRUE,
        };
        let mut known = self.pools.verdicts.borrow_mut();
        let verdict = known.entry((fault, self.features));
        *verdict.or_insert_with_key(|(fault, _)| search.find(fault))
    }
}

/// A search for constants that bring a fault about.
struct Search<'a> {
    formulas: Formulas<'a>,
    pools: &'a SharedByRules,
    /// The inputs for each slot of the body that holds a constant.
    given: FxHashMap<Operand, Word>,
    /// Whether each of those constants is in its set or class.
    assumed: Bit,
}

impl Search<'_> {
    fn find(mut self, fault: &Fault) -> Verdict {
        let (shown, is_fault) = match *fault {
            Fault::NoValue(ref numbers) => self.value(numbers)?,
            Fault::Refused(ref numbers, class) => {
                let (value, class) = (self.value(numbers)?.0, self.formulas.model.class(class));
                let takes = self.formulas.takes(class, &value, false)?;
                (value, !takes)
            }
            Fault::Outside(ref numbers, (low, high)) => {
                let value = self.value(numbers)?.0;
                let is_between = self.formulas.is_between(&value, low, high);
                (value, !is_between)
            }
            Fault::Breaks(condition, ref operands) => self.breaks(condition, operands)?,
        };
        let goal = self.formulas.circuit.and(self.assumed, is_fault);
        let found = self.formulas.circuit.least_value(goal, &shown)?;
        Ok(found.map(|(number, _)| number))
    }

    /// The first of `numbers` that varies, and whether they break `condition`.
    fn breaks(
        &mut self,
        condition: ExprId,
        numbers: &[Option<Numbers>],
    ) -> Result<(Word, Bit), Undecided> {
        let reads = self.formulas.model.expressions.reads(condition).operands;
        let (mut operands, mut is_whole) = (Operands::default(), true);
        for (index, numbers) in numbers.iter().enumerate() {
            let value = numbers.as_ref().map(|it| self.value(it)).transpose()?;
            is_whole &= value.is_some() || reads >> index & 1 == 0;
            operands.symbolic.push(value.is_none().into());
            operands.values.push(value.map_or(Word::new(), |it| it.0));
        }
        let (result, fails) = self.formulas.value(condition, &operands)?;
        let is_zero = !self.formulas.circuit.nonzero(&result);
        let varies = |value: &Word| value.iter().any(|bit| bit.node() != 0);
        let shown = operands.values.into_iter().find(varies).unwrap_or_default();
        // A condition that needs an unknown operand has no value yet, which is no fault.
        Ok((
            shown,
            self.formulas
                .circuit
                .choose(fails, is_whole.into(), is_zero),
        ))
    }

    /// The value of `numbers`, and whether it has none.
    fn value(&mut self, numbers: &Numbers) -> Result<(Word, Bit), Undecided> {
        let (operand, class) = match numbers.origin {
            Origin::Given(Operand::Number(it), _) => return Ok((constant(it, 64), Bit::FALSE)),
            Origin::Given(operand, class) => (operand, class),
            Origin::Computed(id, ref arguments) => {
                let mut operands = Operands::default();
                for argument in arguments.iter() {
                    operands.values.push(self.value(argument)?.0);
                }
                return self
                    .formulas
                    .value_in(&self.pools.expressions, id, &operands);
            }
        };
        let (formulas, value) = (&mut self.formulas, self.given.entry(operand));
        let value = value.or_insert_with(|| formulas.circuit.inputs(64)).clone();
        let holds = match (&numbers.set, class) {
            (Some(set), _) => formulas.is_member(&value, set),
            (_, Some(class)) => formulas.takes(formulas.model.class(class), &value, false)?,
            _ => Bit::TRUE,
        };
        self.assumed = formulas.circuit.and(self.assumed, holds);
        Ok((value, Bit::FALSE))
    }
}

/// What an expression reads when it has these `features` and no operand is a symbol.
pub(super) fn inputs<'a>(features: &'a FeatureSet, operands: &'a [i64]) -> Inputs<'a> {
    Inputs {
        features,
        operands,
        symbolic: 0,
    }
}

/// Whether the values of `class` are all the multiples of its scale within its range.
fn is_plain(class: &Class) -> bool {
    let is_aligned = class.bias.trailing_zeros() >= class.scale.into();
    is_aligned && class.mapping.is_none() && class.constraint == ExprId::TRUE
}

/// The values that the fields of `class` decode to; `None` if they are too many to list.
pub(super) fn members(model: &Model, features: &FeatureSet, class: &Class) -> Option<Constants> {
    if class.is_named() {
        let values = class.entries.iter().map(|entry| entry.value.into());
        return Some(Constants::listed(values));
    }
    let ((min, max), scale) = (class.range(), class.scale.into());
    if is_plain(class) {
        if class.width + class.scale == 64 {
            return Some(Constants::multiples(i64::MIN, i64::MAX, scale));
        } else if min <= max {
            return Some(Constants::multiples(min, max, scale));
        }
    }
    let run = |id, value| {
        model
            .expressions
            .evaluate(id, inputs(features, &[value]))
            .ok()
    };
    let decode = |value| class.mapping.map_or(Some(value), |it| run(it.0, value));
    let count = Some(1u128 << class.width).filter(|&count| count <= MAX_LISTED)?;
    let values = (0..count as i64).filter_map(|field| decode(class.number(field)));
    let meets = |&value: &i64| run(class.constraint, value).is_some_and(|it| it != 0);
    Some(Constants::listed(values.filter(meets)))
}
