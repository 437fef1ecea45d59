//! The bit-blaster: expressions and conditions on features as circuits.

use isagen_runtime::Condition;
use rustc_hash::FxHashMap;

use super::solve::MAX_GATES;
use super::{Assignment, Bit, Circuit, Undecided, Word, constant, resized};
use crate::model::Model;
use crate::model::expression::{Expr, ExprId, Expressions, MAX_CALLS};
use crate::model::features::{FeatureSet, Terms};

/// The most operations that one expression may come to with its calls written out, and the most
/// inside one another.
const MAX_OPERATIONS: usize = 20_000;
const MAX_DEPTH: usize = 600;

/// A circuit, with the features of a model among its inputs.
pub struct Formulas<'m> {
    /// The model whose features, classes and expressions the formulas are about.
    pub model: &'m Model,
    /// The gates.
    pub circuit: Circuit,
    /// Whether each feature is on; empty until one is asked for.
    features: Vec<Bit>,
    conditions: FxHashMap<Condition, Bit>,
}

/// What an expression reads of its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Operands {
    /// The value of each operand that the expression reads; empty for the others.
    pub values: Vec<Word>,
    /// Whether each operand is a symbol. An operand past the end is not one.
    pub symbolic: Vec<Bit>,
}

impl Operands {
    /// One operand that is no symbol, such as a class's `value`.
    pub fn only(value: &[Bit]) -> Self {
        Self {
            values: vec![value.to_vec()],
            symbolic: Vec::new(),
        }
    }
}

/// A value, and whether working it out fails: it divides by zero or passes the limit on calls.
type Outcome = (Word, Bit);

impl<'m> Formulas<'m> {
    /// Formulas in which the features are those of any CPU that `--features` can make.
    pub fn new(model: &'m Model) -> Self {
        Self {
            model,
            circuit: Circuit::default(),
            features: Vec::new(),
            conditions: FxHashMap::default(),
        }
    }

    /// Formulas in which exactly these features are on.
    pub fn with_features(model: &'m Model, on: FeatureSet) -> Self {
        let features = (0..model.features.features.len()).map(|it| on.contains(it).into());
        Self {
            features: features.collect(),
            ..Self::new(model)
        }
    }

    /// Whether the feature with this index is on.
    pub fn feature(&mut self, index: usize) -> Bit {
        if self.features.is_empty() {
            self.close_features();
        }
        self.features[index]
    }

    /// Gives each feature an input that asks for it, and turns on what the runtime would: the
    /// features that those imply, and those whose `when` then holds.
    fn close_features(&mut self) {
        let declared = &self.model.features.features;
        let mut asked = self.circuit.inputs(declared.len());
        loop {
            self.features = vec![Bit::FALSE; declared.len()];
            for (feature, &asked) in declared.values().zip(&asked) {
                for implied in feature.implies.iter() {
                    self.features[implied] = self.circuit.or(self.features[implied], asked);
                }
            }
            let mut is_closed = true;
            for (index, feature) in declared.values().enumerate() {
                let when = self.terms(&feature.when);
                let missing = self.circuit.and(when, !self.features[index]);
                if self.circuit.is_possible(missing) == Ok(true) {
                    (asked[index], is_closed) = (self.circuit.or(asked[index], when), false);
                }
            }
            if is_closed {
                return;
            }
        }
    }

    fn terms(&mut self, terms: &Terms) -> Bit {
        let mut any = Bit::FALSE;
        for term in &terms.0 {
            let on = self.model.features.strongest(term.on).map(|it| (it, true));
            let wanted = on.chain(term.off.iter().map(|it| (it, false)));
            let bits = Vec::from_iter(wanted.map(|(it, is_on)| self.feature(it).is(is_on)));
            let all = self.circuit.all(bits);
            any = self.circuit.or(any, all);
        }
        any
    }

    /// Whether the features satisfy `condition`.
    pub fn satisfies(&mut self, condition: Condition) -> Bit {
        if condition == Condition::ALWAYS {
            return Bit::TRUE;
        } else if let Some(&known) = self.conditions.get(&condition) {
            return known;
        }
        let holds = self.terms(&self.model.features.conditions[condition.index()]);
        self.conditions.insert(condition, holds);
        holds
    }

    /// Whether each feature is on, or nothing if no formula has asked.
    pub fn features(&self) -> &[Bit] {
        &self.features
    }

    /// The features that are on under `assignment`.
    pub fn features_in(&mut self, assignment: &Assignment) -> FeatureSet {
        let is_on = |&it: &usize| self.circuit.value(assignment, &self.features[it..=it]) == 1;
        (0..self.features.len()).filter(is_on).collect()
    }

    /// The value of `id`, which is in `pool`, and whether it has none.
    pub fn value_in(
        &mut self,
        pool: &Expressions,
        id: ExprId,
        operands: &Operands,
    ) -> Result<(Word, Bit), Undecided> {
        let mut blaster = Blaster {
            formulas: self,
            pool,
            operands,
            calls: Vec::new(),
            operations: 0,
            depth: 0,
            pruned: 0,
        };
        blaster.value(id, &mut Activation::default(), Bit::TRUE)
    }

    /// The value of the model's expression `id`, and whether it has none.
    pub fn value(&mut self, id: ExprId, operands: &Operands) -> Result<(Word, Bit), Undecided> {
        self.value_in(&self.model.expressions, id, operands)
    }

    /// Whether the model's expression `id` has a value that is not 0.
    pub fn holds(&mut self, id: ExprId, operands: &Operands) -> Result<Bit, Undecided> {
        if id == ExprId::TRUE {
            return Ok(Bit::TRUE);
        }
        let (value, fails) = self.value(id, operands)?;
        let nonzero = self.circuit.nonzero(&value);
        Ok(self.circuit.and(nonzero, !fails))
    }
}

/// One call of a function: its arguments, and the outcomes of the parts of its body so far.
#[derive(Default)]
struct Activation {
    parameters: Vec<Word>,
    done: FxHashMap<ExprId, Outcome>,
}

/// Turns one expression into gates.
struct Blaster<'a, 'm> {
    formulas: &'a mut Formulas<'m>,
    pool: &'a Expressions,
    operands: &'a Operands,
    /// The bodies of the calls in progress.
    calls: Vec<ExprId>,
    operations: usize,
    depth: usize,
    /// How many calls were left out because no input reaches them.
    pruned: usize,
}

impl Blaster<'_, '_> {
    /// The outcome of `id`, which has to be right only where `reached` is set.
    fn value(
        &mut self,
        id: ExprId,
        frame: &mut Activation,
        reached: Bit,
    ) -> Result<Outcome, Undecided> {
        if let Some(done) = frame.done.get(&id) {
            return Ok(done.clone());
        }
        (self.operations, self.depth) = (self.operations + 1, self.depth + 1);
        if self.operations > MAX_OPERATIONS
            || self.depth > MAX_DEPTH
            || self.formulas.circuit.gates.len() > MAX_GATES
        {
            return Err(Undecided);
        }
        let pruned = self.pruned;
        let outcome = self.operation(id, frame, reached)?;
        self.depth -= 1;
        if self.pruned == pruned {
            frame.done.insert(id, outcome.clone());
        }
        Ok(outcome)
    }

    fn operation(
        &mut self,
        id: ExprId,
        frame: &mut Activation,
        reached: Bit,
    ) -> Result<Outcome, Undecided> {
        let (pool, width) = (self.pool, usize::from(self.pool.width(id)));
        let truth = |bit| (resized(&[bit], width, false), Bit::FALSE);
        let given = |word: Option<&Word>| match word.filter(|it| it.len() == width) {
            Some(word) => (word.clone(), Bit::FALSE),
            None => (constant(0, width), Bit::TRUE),
        };
        Ok(match pool[id] {
            Expr::Constant(number) => (constant(number, width), Bit::FALSE),
            Expr::Operand(index) => given(self.operands.values.get(index as usize)),
            Expr::Parameter(index) => given(frame.parameters.get(index as usize)),
            Expr::Symbolic(index) => {
                let is_symbol = self.operands.symbolic.get(index as usize);
                truth(is_symbol.copied().unwrap_or(Bit::FALSE))
            }
            Expr::Feature(index) => truth(self.formulas.feature(index as usize)),
            Expr::Body(body) => self.value(body, frame, reached)?,
            Expr::Action(..) | Expr::Float(..) => unreachable!("behaviours have their own pool"),
            Expr::Resize(value) => {
                let (value, fails) = self.value(value, frame, reached)?;
                (resized(&value, width, true), fails)
            }
            Expr::Binary(op, a, b) => {
                let a = self.value(a, frame, reached)?;
                let b = self.value(b, frame, reached)?;
                let (value, fails) = self.formulas.circuit.apply(op, &a.0, &b.0);
                (value, self.formulas.circuit.any([a.1, b.1, fails]))
            }
            Expr::If(test, then, otherwise) => {
                self.choice([test, then, otherwise], frame, reached)?
            }
            Expr::Call(body, ref arguments) => self.call(body, arguments, frame, reached)?,
        })
    }

    fn choice(
        &mut self,
        [test, then, otherwise]: [ExprId; 3],
        frame: &mut Activation,
        reached: Bit,
    ) -> Result<Outcome, Undecided> {
        let (test, test_fails) = self.value(test, frame, reached)?;
        let holds = self.formulas.circuit.nonzero(&test);
        let mut side = |id, taken| {
            let reached = self.formulas.circuit.and(reached, taken);
            match taken {
                Bit::FALSE => Ok((constant(0, self.pool.width(id).into()), Bit::FALSE)),
                _ => self.value(id, frame, reached),
            }
        };
        let (then, otherwise) = (side(then, holds)?, side(otherwise, !holds)?);
        let circuit = &mut self.formulas.circuit;
        let fails = circuit.choose(holds, then.1, otherwise.1);
        let value = circuit.select(holds, &then.0, &otherwise.0);
        Ok((value, circuit.or(test_fails, fails)))
    }

    /// Writes a call out. A function that calls itself is followed as deep as some input goes.
    fn call(
        &mut self,
        body: ExprId,
        arguments: &[ExprId],
        frame: &mut Activation,
        reached: Bit,
    ) -> Result<Outcome, Undecided> {
        let nothing = (constant(0, self.pool.width(body).into()), Bit::TRUE);
        if self.calls.len() == MAX_CALLS as usize {
            return Ok(nothing);
        } else if self.calls.contains(&body) && !self.formulas.circuit.is_possible(reached)? {
            self.pruned += 1;
            return Ok(nothing);
        }
        let arguments = arguments.iter().map(|&it| self.value(it, frame, reached));
        let (parameters, mut fails): (Vec<_>, Vec<_>) = arguments.collect::<Result<_, _>>()?;
        self.calls.push(body);
        let done = FxHashMap::default();
        let outcome = self.value(body, &mut Activation { parameters, done }, reached)?;
        self.calls.pop();
        fails.push(outcome.1);
        Ok((outcome.0, self.formulas.circuit.any(fails)))
    }
}
