//! The values that a number in a rule's body can have, and whether all of them fit where it goes.
//!
//! Listed sets answer most questions. The others go to the solver, over the pattern's constants.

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
    /// A set that holds all of them, if one is known.
    pub set: Option<Constants>,
    origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Origin {
    /// Any member of the set, or if there is none, any number that the class takes.
    Given(Operand, Option<ClassId>),
    /// An expression of the rules' pool, and its operands.
    Computed(ExprId, Rc<[Numbers]>),
}

impl Numbers {
    /// A value that can be any of `set`.
    pub fn any_of(operand: Operand, set: Constants) -> Self {
        Self {
            set: Some(set),
            origin: Origin::Given(operand, None),
        }
    }

    pub fn only(number: i64) -> Self {
        Self::any_of(Operand::Number(number), Constants::listed([number]))
    }

    /// Its set, if it can be every member. Two arguments may depend on each other.
    fn exact_set(&self) -> Option<&Constants> {
        self.set.as_ref().filter(|_| match &self.origin {
            Origin::Given(..) => true,
            Origin::Computed(_, arguments) => {
                matches!(&arguments[..], [only] if only.exact_set().is_some())
            }
        })
    }
}

/// Something that no constants of a pattern may bring about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Fault {
    /// The number is one that the class does not take.
    OperandError(Numbers, ClassId),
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
    /// A value that can be anything that `class` takes.
    pub fn member(self, operand: Operand, class: ClassId) -> Numbers {
        Numbers {
            set: taken(self.model, self.features, class),
            origin: Origin::Given(operand, Some(class)),
        }
    }

    /// The result of `id` on `arguments`.
    pub fn computed(self, id: ExprId, arguments: Vec<Numbers>) -> Numbers {
        let sets = arguments
            .iter()
            .map(|it| it.set.clone())
            .collect::<Option<Vec<_>>>();
        let set = sets.and_then(|sets| {
            let mut known = self.pools.results.borrow_mut();
            known
                .entry((id, sets))
                .or_insert_with_key(|(_, sets)| self.results(id, sets))
                .clone()
        });
        Numbers {
            set,
            origin: Origin::Computed(id, arguments.into()),
        }
    }

    /// What `id` gives for each combination of `sets`, if they are few and it always has a value.
    fn results(self, id: ExprId, sets: &[Constants]) -> Option<Constants> {
        let count = sets
            .iter()
            .fold(1u128, |count, set| count.saturating_mul(set.count()));
        if count > MAX_COMBINATIONS || self.pools.expressions.reads(id).features {
            return None;
        }
        let lists = Vec::from_iter(
            sets.iter()
                .map(|set| Vec::from_iter(set.iter().take(count as usize))),
        );
        let mut operands = vec![0; lists.len()];
        let results = (0..count as usize).map(|mut combination| {
            for (operand, list) in operands.iter_mut().zip(&lists) {
                (*operand, combination) =
                    (list[combination % list.len()], combination / list.len());
            }
            self.pools
                .expressions
                .evaluate(
                    id,
                    Inputs {
                        operands: &operands,
                        ..Inputs::default()
                    },
                )
                .ok()
        });
        Some(Constants::listed(results.collect::<Option<Vec<_>>>()?))
    }

    /// Whether some constants bring `fault` about.
    pub fn find(self, fault: Fault) -> Verdict {
        let listed = match &fault {
            Fault::OperandError(_, class)
                if self.model.class(*class).kind == ClassKind::Address =>
            {
                return Ok(None);
            }
            Fault::NoValue(numbers) if numbers.set.is_some() => return Ok(None),
            Fault::OperandError(numbers, class) => {
                taken(self.model, self.features, *class).map(|it| (numbers, it))
            }
            Fault::Outside(numbers, (low, high)) => Some((numbers, Constants::range(*low, *high))),
            _ => None,
        };
        if let Some((numbers @ Numbers { set: Some(set), .. }, allowed)) = listed {
            let outside = set.outside(&allowed);
            if outside.is_none() || numbers.exact_set().is_some() {
                return Ok(outside);
            }
        }
        let mut known = self.pools.verdicts.borrow_mut();
        *known
            .entry((fault, self.features))
            .or_insert_with_key(|(fault, _)| {
                let formulas = Formulas::with_features(self.model, self.features);
                Search {
                    formulas,
                    pools: self.pools,
                    given: FxHashMap::default(),
                    assumed: Vec::new(),
                }
                .find(fault)
            })
    }
}

/// A search for constants that bring a fault about.
struct Search<'a> {
    formulas: Formulas<'a>,
    pools: &'a SharedByRules,
    /// The inputs for each slot of the body that holds a constant.
    given: FxHashMap<Operand, Word>,
    /// What is known of those.
    assumed: Vec<Bit>,
}

impl Search<'_> {
    fn find(mut self, fault: &Fault) -> Verdict {
        let model = self.formulas.model;
        let (shown, is_fault) = match fault {
            Fault::NoValue(numbers) => self.value(numbers)?,
            Fault::OperandError(numbers, class) => {
                let value = self.value(numbers)?.0;
                let takes = self.formulas.takes(model.class(*class), &value, false)?;
                (value, !takes)
            }
            Fault::Outside(numbers, (low, high)) => {
                let value = self.value(numbers)?.0;
                let is_between = self.formulas.is_between(&value, *low, *high);
                (value, !is_between)
            }
            Fault::Breaks(condition, operands) => {
                let values = operands.iter().map(|it| {
                    it.as_ref()
                        .map_or(Ok(Word::new()), |it| Ok(self.value(it)?.0))
                });
                let values: Vec<Word> = values.collect::<Result<_, _>>()?;
                let reads = model.expressions.reads(*condition).operands;
                let read = || {
                    values
                        .iter()
                        .enumerate()
                        .filter(|it| reads >> it.0 & 1 == 1)
                        .map(|it| it.1)
                };
                let (is_whole, shown) = (
                    read().all(|it| !it.is_empty()),
                    read()
                        .find(|it| it.iter().any(|bit| bit.node() != 0))
                        .cloned(),
                );
                let symbolic = values.iter().map(|it| it.is_empty().into()).collect();
                let (result, fails) = self
                    .formulas
                    .value(*condition, &Operands { values, symbolic })?;
                let is_zero = !self.formulas.circuit.nonzero(&result);
                (
                    shown.unwrap_or_default(),
                    self.formulas
                        .circuit
                        .choose(fails, is_whole.into(), is_zero),
                )
            }
        };
        let circuit = &mut self.formulas.circuit;
        let goal = circuit.all(self.assumed.into_iter().chain([is_fault]));
        let found = circuit.least(goal, &Word::from_iter(shown.iter().rev().copied()))?;
        Ok(found.map(|found| circuit.value(&found, &shown) as i64))
    }

    /// The value of `numbers`, and whether it has none.
    fn value(&mut self, numbers: &Numbers) -> Result<(Word, Bit), Undecided> {
        let (operand, class) = match &numbers.origin {
            Origin::Given(Operand::Number(number), _) => {
                return Ok((constant(*number, 64), Bit::FALSE));
            }
            Origin::Given(operand, class) => (*operand, class),
            Origin::Computed(id, arguments) => {
                let values = arguments
                    .iter()
                    .map(|it| Ok(self.value(it)?.0))
                    .collect::<Result<_, _>>()?;
                return self.formulas.value_in(
                    &self.pools.expressions,
                    *id,
                    &Operands {
                        values,
                        symbolic: Vec::new(),
                    },
                );
            }
        };
        let value = self
            .given
            .entry(operand)
            .or_insert_with(|| self.formulas.circuit.inputs(64))
            .clone();
        if let Some(set) = &numbers.set {
            let (ranges, zeros) = set.parts();
            let within = Vec::from_iter(
                ranges
                    .iter()
                    .map(|&(low, high)| self.formulas.is_between(&value, low, high)),
            );
            let circuit = &mut self.formulas.circuit;
            self.assumed.extend([
                circuit.any(within),
                !circuit.nonzero(&value[..zeros as usize]),
            ]);
        } else if let Some(class) = class {
            self.assumed.push(self.formulas.takes(
                self.formulas.model.class(*class),
                &value,
                false,
            )?);
        }
        Ok((value, Bit::FALSE))
    }
}

/// The values of `class` with no prefix; `None` if only a formula tells them and they are too many.
pub(super) fn members(model: &Model, features: FeatureSet, id: ClassId) -> Option<Constants> {
    let class = model.class(id);
    let (min, max) = class.range();
    if class.is_named() {
        return Some(Constants::listed(
            class.entries.iter().map(|entry| entry.value.into()),
        ));
    } else if min > max && is_plain(class) {
        return Some(Constants::multiples(i64::MIN, i64::MAX, class.scale.into()));
    }
    let is_aligned = class.bias.trailing_zeros() >= class.scale.into();
    if is_plain(class) && is_aligned {
        return Some(Constants::multiples(min, max, class.scale.into()));
    }
    let run = |program, value| {
        model
            .expressions
            .evaluate(
                program,
                Inputs {
                    features: &features,
                    operands: &[value],
                    symbolic: 0,
                },
            )
            .ok()
    };
    let count = Some(1u128 << class.width).filter(|&count| count <= MAX_LISTED)?;
    let values = (0..count as i64).map(|field| min.wrapping_add(field << class.scale));
    let values = values.filter_map(|value| {
        class
            .mapping
            .map_or(Some(value), |(decode, _)| run(decode, value))
    });
    Some(Constants::listed(values.filter(|&value| {
        run(class.constraint, value).is_some_and(|it| it != 0)
    })))
}

/// The numbers that an operand of `class` takes, with a prefix or under either sign if it can;
/// `None` if only a formula tells them.
fn taken(model: &Model, features: FeatureSet, id: ClassId) -> Option<Constants> {
    let class = model.class(id);
    let either_sign = |bits: u8, zeros: u8| {
        let high = (1i128 << bits) - 1;
        Some(Constants::multiples(
            -1 << (bits.clamp(1, 64) - 1),
            high.min(i64::MAX.into()) as i64,
            zeros.into(),
        ))
    };
    match class.extension {
        _ if (class.wraps || class.extension != Extension::Never)
            && !(is_plain(class) && class.bias == 0) =>
        {
            None
        }
        Extension::Always => either_sign(model.settings.prefix_width, 0),
        Extension::Optional => either_sign(model.settings.prefix_width, class.scale),
        Extension::Never if class.kind == ClassKind::Address => None,
        Extension::Never if class.wraps => either_sign(class.width + class.scale, class.scale),
        Extension::Never => members(model, features, id),
    }
}

fn is_plain(class: &Class) -> bool {
    class.mapping.is_none() && class.constraint == ExprId::TRUE
}
