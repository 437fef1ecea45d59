//! The IR's operators and nonterminals as formulas, and test inputs for the leaves of a pattern.

use fastrand::Rng;
use isagen_gen::model::Model;
use isagen_gen::model::features::FeatureSet;
use isagen_gen::select::{Holder, Pattern};
use isagen_runtime::tables::form::ClassKind;
use smallvec::SmallVec;

use super::formula::{Demand, Formula, Reach, Work, outcome};
use super::goal::Leaf;
use super::registers::{Flags, usual};
use crate::decide::cases::edge_leaning;
use crate::decide::substitute::solution;
use crate::execute::Machine;
use crate::term::{NARROW, Op, Term, mask};

/// How often fields are drawn for a value before it counts as one that they cannot stand for.
const DRAWS: usize = 16;

/// The fields of a nonterminal.
pub type Fields = SmallVec<[u64; 3]>;

/// One test input: each leaf's value, and the fields that stand for it. A constant has none.
#[derive(Default)]
pub struct Case {
    pub values: SmallVec<[u128; 4]>,
    pub fields: SmallVec<[Fields; 4]>,
}

/// What is known of a register's contents: the `bits` under a `mask`.
#[derive(Clone, Copy)]
pub struct Known {
    pub bits: u64,
    pub mask: u64,
}

struct Operation {
    value: Formula,
    /// Whether the operator has a meaning and only one result, unless that is always so.
    is_defined: Option<Formula>,
    reach: Reach,
    /// Whether the operator gives its only operand.
    is_identity: bool,
    /// Whether the meaning has at most two operations or constants, and neither chooses nor counts.
    is_simple: bool,
}

/// How a nonterminal stands for a value. Each formula takes the value, and then the fields.
struct Holding {
    /// What the fields hold, and then the flags if the relation reads them.
    holders: Vec<Holder>,
    relation: Formula,
    /// For each field, the bits that the relation decides, and their mask.
    fields: Vec<[Formula; 2]>,
}

/// The meanings of a description for one CPU. What a search cannot work with is `None`.
pub struct Ir<'m> {
    pub model: &'m Model,
    pub flags: Option<Flags>,
    operators: Vec<Option<Operation>>,
    holdings: Vec<Option<Holding>>,
}

impl<'m> Ir<'m> {
    /// The meanings of the operators that are `present`, on a CPU with `features`.
    pub fn new(model: &'m Model, features: FeatureSet, present: &[bool]) -> Self {
        let (grammar, machine) = (&model.rules.grammar, || Machine::new(model, features, &[]));
        let operators = (present.iter().enumerate())
            .map(|(operator, is_present)| is_present.then(|| operation(&machine(), operator))?);
        let flags = Flags::of(model, features);
        let holdings = (0..grammar.nonterminals.len()).map(|it| holding(&machine(), it, flags));
        Self {
            model,
            flags,
            operators: operators.collect(),
            holdings: holdings.collect(),
        }
    }

    /// How far `operator` reaches, if a search can work with it.
    pub fn reach(&self, operator: usize) -> Option<Reach> {
        Some(self.operators[operator].as_ref()?.reach)
    }

    /// What the operators of `pattern` ask together, if a search can work with them all.
    pub fn demand(&self, pattern: &Pattern) -> Option<Demand> {
        let Pattern::Operator { operator, operands } = pattern else {
            return Some((Reach::Pure, Work::default()));
        };
        let own = self.operators[*operator].as_ref()?;
        operands
            .iter()
            .try_fold((own.reach, own.value.work), |(reach, work), operand| {
                let below = self.demand(operand)?;
                Some((reach.max(below.0), work.with(below.1)))
            })
    }

    /// Whether `operator` gives its only operand, as a copy or a bit cast does.
    pub fn is_identity(&self, operator: usize) -> bool {
        self.operators[operator]
            .as_ref()
            .is_some_and(|it| it.is_identity)
    }

    /// Whether `operator` is as simple as a sum, a shift or an extension.
    pub fn is_simple(&self, operator: usize) -> bool {
        self.operators[operator]
            .as_ref()
            .is_some_and(|it| it.is_simple)
    }

    /// Whether a search can work with `nonterminal`.
    pub fn knows(&self, nonterminal: usize) -> bool {
        self.holdings[nonterminal].is_some()
    }

    /// What the fields of `nonterminal` hold, if a search can work with it.
    pub fn holders(&self, nonterminal: usize) -> &[Holder] {
        let holding = self.holdings[nonterminal].as_ref();
        holding.map_or(&[], |it| &it.holders)
    }

    /// Whether `nonterminal` has its value in the flags.
    pub fn is_in_flags(&self, nonterminal: usize) -> bool {
        let holders = self.holders(nonterminal);
        self.flags.is_some_and(|it| holders.contains(&it.holder()))
    }

    /// Whether `nonterminal` holds one bit, and has just one pattern of bits for each value of
    /// that.
    pub fn is_exact_flag(&self, nonterminal: usize) -> bool {
        let rules = &self.model.rules;
        rules.meanings.widths[rules.grammar.nonterminals[nonterminal].ty] == 1
            && [0, 1]
                .iter()
                .all(|&it| self.known(nonterminal, it).mask != 0)
    }

    /// The value of `shape` in `case`, if it has just one.
    pub fn value(&self, shape: &Pattern, case: &Case) -> Option<u128> {
        let (operator, operands) = match *shape {
            Pattern::Operator {
                operator,
                ref operands,
            } => (operator, operands),
            Pattern::Nonterminal { leaf, .. } => return Some(case.values[leaf]),
            Pattern::Constant { leaf, .. } => return Some(case.values[leaf?]),
        };
        let (own, mut values) = (self.operators[operator].as_ref()?, [0; 3]);
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.value(operand, case)?;
        }
        let is_defined = own
            .is_defined
            .as_ref()
            .is_none_or(|it| it.value(&values) == 1);
        is_defined.then(|| own.value.value(&values))
    }

    /// Whether `fields` stand for `value` as `nonterminal`.
    pub fn stands_for(&self, nonterminal: usize, fields: &[u64], value: u128) -> bool {
        let holding = self.holdings[nonterminal].as_ref();
        holding.is_some_and(|it| it.relation.value(&arguments(value, fields)) == 1)
    }

    /// What is known of the one field of `nonterminal` if it stands for `value`. For `void`, that
    /// is the hash of the effect.
    pub fn known(&self, nonterminal: usize, value: u128) -> Known {
        let fields = self.holdings[nonterminal].as_ref().map(|it| &it.fields[..]);
        let [bits, mask] = match fields {
            Some([field]) => field.each_ref().map(|it| it.value(&[value, 0]) as u64),
            _ => [value as u64, u64::MAX],
        };
        Known { bits, mask }
    }

    /// The test input for `leaves` that has this `number`. The first is evenly random, and the next
    /// few have each value at or beside another. The rest lean to edges and to what operators
    /// assume.
    pub fn draw(&self, leaves: &[Leaf], random: &mut Rng, number: usize) -> Option<Case> {
        let (rules, mut case) = (&self.model.rules, Case::default());
        let width = |leaf: &Leaf| rules.meanings.widths[leaf.ty(&rules.grammar)];
        case.values.extend(leaves.iter().map(|leaf| match *leaf {
            Leaf::Constant(_, number) => number as u128 & mask(width(leaf)),
            Leaf::Held(_) => random.u128(..) & mask(width(leaf)),
        }));
        for (index, leaf) in leaves.iter().enumerate() {
            let Leaf::Held(nonterminal) = *leaf else {
                case.fields.push(Fields::new());
                continue;
            };
            let is_set = |&other: &usize| other < index || leaves[other].number().is_some();
            let others = SmallVec::<[_; 4]>::from_iter((0..leaves.len()).filter(is_set));
            let other = random.choice(others).map_or(0, |it| case.values[it]);
            let (own, bit) = (case.values[index], 1 << random.u16(..width(leaf).max(1)));
            let value = match (number, random.u8(..16)) {
                _ if number == 0 || width(leaf) == 1 => own,
                (1, _) | (7.., 0..=1) => other,
                (2, _) | (7.., 2) => other.wrapping_sub(1),
                (3, _) | (7.., 3) => other.wrapping_add(1),
                (4, _) | (7.., 4) => other ^ 1 << (width(leaf) - 1),
                (5, _) => 0,
                (6, _) | (_, 5) => other ^ bit,
                (_, 6) => random.u128(1..3),
                (_, 7..=9) => random.u128(..32),
                (_, 10..=12) => own & !15,
                _ => edge_leaning(random, width(leaf)),
            };
            case.values[index] = value & mask(width(leaf));
            case.fields
                .push(self.fields(nonterminal, case.values[index], random)?);
        }
        Some(case)
    }

    /// Some fields that stand for `value` as `nonterminal`.
    fn fields(&self, nonterminal: usize, value: u128, random: &mut Rng) -> Option<Fields> {
        let (model, holding) = (self.model, self.holdings[nonterminal].as_ref()?);
        (0..DRAWS).find_map(|_| {
            let mut fields =
                Fields::from_iter(holding.holders.iter().map(|&holder| match holder {
                    Holder::Number(class) if model.class(class).kind == ClassKind::Enum => {
                        let entry = random.choice(model.class(class).entries.iter());
                        entry.map_or(0, |it| it.value.into())
                    }
                    Holder::Number(class) => model.class(class).number(random.i64(..)) as u64,
                    Holder::Registers(class) if random.bool() => {
                        let (bits, is_unit) = (model.bits_in(class), random.bool());
                        let unit = [1, mask(bits)][random.usize(..2)];
                        (if is_unit {
                            unit
                        } else {
                            edge_leaning(random, bits)
                        }) as u64
                    }
                    other => random.u64(..) & mask(field_width(model, other)) as u64,
                }));
            for (index, known) in holding.fields.iter().enumerate() {
                let all = arguments(value, &fields);
                let [bits, mask] = known.each_ref().map(|it| it.value(&all) as u64);
                fields[index] = fields[index] & !mask | bits;
            }
            self.stands_for(nonterminal, &fields, value)
                .then_some(fields)
        })
    }
}

fn arguments(value: u128, fields: &[u64]) -> SmallVec<[u128; 4]> {
    [value]
        .into_iter()
        .chain(fields.iter().map(|&it| it.into()))
        .collect()
}

fn field_width(model: &Model, holder: Holder) -> u16 {
    match holder {
        Holder::Registers(class) => model.bits_in(class),
        Holder::Number(_) | Holder::Symbol => 64,
    }
}

/// A variable for a value of `ty`, if that has no more bits than a formula's parameter.
fn variable(machine: &Machine, ty: usize) -> Option<Term> {
    let width = machine.model.rules.meanings.widths[ty];
    (width <= NARROW).then(|| machine.terms.variable(width.max(1)))
}

fn operation(machine: &Machine, operator: usize) -> Option<Operation> {
    let (terms, rules, mut run) = (&machine.terms, &machine.model.rules, machine.run());
    rules.meanings.operators[operator].as_ref()?;
    let own = &rules.grammar.operators[operator];
    let parameters = own.operands.iter().map(|&ty| variable(machine, ty));
    let parameters = parameters.collect::<Option<Vec<_>>>()?;
    let operands = own.operands.iter().zip(&parameters).map(|(&ty, &it)| {
        match rules.grammar.types[ty].name == "symbol" {
            true => machine.wrapped(it),
            false => it,
        }
    });
    let result = machine.operate(&mut run, operator, &Vec::from_iter(operands), machine.start);
    let value = (rules.meanings.widths[own.result] > 0).then_some(result.value);
    let (reach, value) = outcome(machine, &run, value).filter(|_| run.registers.is_empty())?;
    // Another NaN or the other zero is one bit away from the result.
    let ends = [0, terms.width(value) - 1].map(|it| terms.constant(1 << it, terms.width(value)));
    let others = ends.into_iter().filter(|_| result.has_alternatives());
    let is_open = terms.any(others.map(|it| machine.allows(&result, terms.xor(value, it))));
    let is_defined = match terms.and(result.assumed, terms.not(is_open)) {
        Term::TRUE => None,
        condition => Some(Formula::new(machine, &parameters, condition)?),
    };
    let cone = terms.cone(&[value]);
    let is_involved = |&it: &Term| {
        matches!(
            terms.view(it).0,
            Op::Choose | Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros
        )
    };
    Some(Operation {
        value: Formula::new(machine, &parameters, value)?,
        is_defined,
        reach,
        is_identity: parameters == [value],
        is_simple: cone.len() <= parameters.len() + 2 && !cone.iter().any(is_involved),
    })
}

fn holding(machine: &Machine, nonterminal: usize, flags: Option<Flags>) -> Option<Holding> {
    let (terms, model) = (&machine.terms, machine.model);
    let own = &model.rules.grammar.nonterminals[nonterminal];
    let widths = Vec::from_iter(own.fields.iter().map(|it| field_width(model, it.1)));
    if !model.rules.grammar.types[own.ty].held || widths.iter().any(|&it| it > 64) {
        return None;
    }
    let value = variable(machine, own.ty)?;
    let fields = Vec::from_iter(widths.iter().map(|&it| terms.variable(it)));
    let known = |field: Term, value: Term| {
        let (zero, relation) = (
            terms.constant(0, 64),
            machine.stands_for(nonterminal, &fields, value),
        );
        solution(terms, relation, &|it| it.input == field).map_or([zero; 2], |solved| {
            let low = terms.constant(solved.low.into(), 64);
            let ones = terms.integer(-1, terms.width(solved.value));
            [solved.value, ones].map(|it| terms.insert(zero, low, it))
        })
    };
    let relation = machine.stands_for(nonterminal, &fields, value);
    let mut holders = Vec::from_iter(own.fields.iter().map(|it| usual(model, it.1)));
    let mut parameters = [&[value], &fields[..]].concat();
    if let Some(flags) = flags
        && let found = machine.read(&[flags.register], &[])
        && terms.cone(&[relation]).contains(&found)
    {
        holders.push(flags.holder());
        parameters.push(found);
    }
    let formula = |term| Formula::new(machine, &parameters, term);
    let each = parameters[1..]
        .iter()
        .zip(&holders)
        .map(|(&field, holder)| {
            let [bits, mask] = match holder {
                Holder::Number(_) => [terms.constant(0, 64); 2],
                // A condition may decide the register for only one of its two values.
                _ if terms.width(value) == 1 => {
                    let [then, otherwise] = [Term::TRUE, Term::FALSE].map(|it| known(field, it));
                    [0, 1].map(|it| terms.choose(value, then[it], otherwise[it]))
                }
                _ => known(field, value),
            };
            Some([formula(bits)?, formula(mask)?])
        });
    Some(Holding {
        fields: each.collect::<Option<_>>()?,
        relation: formula(relation)?,
        holders,
    })
}
