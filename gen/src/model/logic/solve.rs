//! Finds inputs that set a bit, or shows that there are none.
//!
//! The work is counted in the solver's steps and in gates, so answers do not depend on the machine.

use std::cell::Cell;

use batsat::{Callbacks, Lit, Solver, SolverInterface, SolverOpts, lbool};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Bit, Circuit};

/// The most steps of the solver on one question.
const MAX_STEPS: u64 = 20_000;
/// The most gates in a circuit that is still solved.
pub(super) const MAX_GATES: usize = 8 << 20;
/// The most free inputs whose values are all tried, 64 at a time.
const ENUMERATED: usize = 14;
/// For each of six inputs, its value in each of their 64 combinations.
const COMBINATIONS: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// A question took more work than its budget allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecided;

/// An answer to a question: the inputs that are set. All others are not.
#[derive(Clone, Debug, Default)]
pub struct Assignment(FxHashSet<usize>);

/// What the solver keeps between questions.
#[derive(Debug, Default)]
pub(super) struct SolverState {
    answers: FxHashMap<Bit, Result<bool, Undecided>>,
    /// For each node, its position in the current [`Cone`], or 0.
    positions: Vec<u32>,
}

/// The part of a circuit that some bits depend on, numbered anew. Position 0 is the constant.
struct Cone {
    nodes: Vec<usize>,
    gates: Vec<Option<[Bit; 2]>>,
    roots: Vec<Bit>,
}

/// The steps that the SAT solver has left for one question.
struct Budget<'a>(&'a Cell<u64>);

impl Callbacks for Budget<'_> {
    fn stop(&self) -> bool {
        self.0.replace(self.0.get().saturating_sub(1)) == 0
    }
}

impl Circuit {
    /// Whether some inputs set `bit`.
    pub fn is_possible(&mut self, bit: Bit) -> Result<bool, Undecided> {
        if let Some(&answer) = self.solver.answers.get(&bit) {
            return answer;
        }
        let answer = self.solve(bit).map(|found| found.is_some());
        self.solver.answers.insert(bit, answer);
        answer
    }

    /// Whether some inputs set `a` and not `b`.
    pub fn exceeds(&mut self, a: Bit, b: Bit) -> Result<bool, Undecided> {
        let given = self.conjuncts(a);
        let mut open = self.conjuncts(b);
        open.retain(|it| given.binary_search(it).is_err());
        let rest = self.all(open);
        let beyond = self.and(a, !rest);
        self.is_possible(beyond)
    }

    /// Inputs that set `bit`, if there are any.
    pub fn solve(&mut self, bit: Bit) -> Result<Option<Assignment>, Undecided> {
        self.solve_within(bit, &mut { MAX_STEPS })
    }

    /// As [`Self::solve`], with a budget of the caller's. The solver's steps are taken from
    /// `steps`.
    pub fn solve_within(
        &mut self,
        bit: Bit,
        steps: &mut u64,
    ) -> Result<Option<Assignment>, Undecided> {
        if self.gates.len() > MAX_GATES {
            return Err(Undecided);
        }
        let conjuncts = self.conjuncts(bit);
        if bit == Bit::FALSE || conjuncts.windows(2).any(|pair| pair[0] == !pair[1]) {
            return Ok(None);
        }
        let cone = self.cone(&conjuncts);
        let budget = Budget(Cell::from_mut(steps));
        let values = cone
            .simulate()
            .or_else(|Undecided| cone.ask_solver(budget))?;
        Ok(values.map(|values| {
            let nodes = cone.nodes.iter().zip(values);
            let set = nodes.filter(|&(&node, is_set)| is_set && self.gates[node].is_none());
            Assignment(set.map(|(&node, _)| node).collect())
        }))
    }

    /// Inputs that set `bit` and leave each of `order` unset where they can, earlier ones first.
    pub fn least(&mut self, mut bit: Bit, order: &[Bit]) -> Result<Option<Assignment>, Undecided> {
        let Some(mut best) = self.solve(bit)? else {
            return Ok(None);
        };
        for &next in order {
            let without = self.and(bit, !next);
            let better = match self.value(&best, &[next]) {
                0 => Some(best.clone()),
                _ => self.solve(without).unwrap_or(None),
            };
            (bit, best) =
                better.map_or_else(|| (self.and(bit, next), best), |better| (without, better));
        }
        Ok(Some(best))
    }

    /// The least number that `word` can be while `bit` is set, with the inputs that give it.
    pub fn least_value(
        &mut self,
        bit: Bit,
        word: &[Bit],
    ) -> Result<Option<(i64, Assignment)>, Undecided> {
        let found = self.least(bit, &Vec::from_iter(word.iter().rev().copied()))?;
        Ok(found.map(|found| (self.value(&found, word) as i64, found)))
    }

    /// The inputs, or their inverses, that are set whenever `bit` is. Some may be missing if the
    /// budget runs out.
    pub fn forced_inputs(&mut self, bit: Bit) -> Vec<Bit> {
        let conjuncts = self.conjuncts(bit).into_iter();
        let (mut forced, others): (Vec<_>, Vec<_>) = conjuncts.partition(|&it| self.is_input(it));
        let Ok(Some(first)) = self.solve(bit) else {
            return forced;
        };
        let as_in = |found: &Assignment, node| Bit(2 * node as u32).is(found.0.contains(&node));
        let nodes = self.cone(&others).nodes.into_iter();
        let mut open = Vec::from_iter(nodes.map(|node| as_in(&first, node)));
        open.retain(|&it| self.is_input(it));
        // Each answer rules out some of the open ones, until no inputs can break any that is left.
        loop {
            let all = self.all(open.iter().copied());
            let broken = self.and(bit, !all);
            match self.solve(broken) {
                Ok(Some(other)) => open.retain(|&it| as_in(&other, it.node()) == it),
                Ok(None) => break forced.extend(open),
                Err(Undecided) => break,
            }
        }
        forced
    }

    /// The number that the low 128 bits of `word` are under `assignment`.
    pub fn value(&mut self, assignment: &Assignment, word: &[Bit]) -> u128 {
        let cone = self.cone(word);
        let inputs = cone.nodes.iter().map(|it| assignment.0.contains(it).into());
        let mut values = Vec::from_iter(inputs);
        cone.run(&mut values);
        cone.roots.iter().rev().fold(0, |number, &bit| {
            number << 1 | u128::from(read(&values, bit) & 1)
        })
    }

    fn cone(&mut self, roots: &[Bit]) -> Cone {
        let positions = &mut self.solver.positions;
        positions.resize(self.gates.len(), 0);
        let (mut nodes, mut open) = (vec![0], Vec::from_iter(roots.iter().map(|it| it.node())));
        while let Some(node) = open.pop() {
            if node != 0 && positions[node] == 0 {
                positions[node] = 1;
                nodes.push(node);
                if let Some([a, b]) = self.gates[node] {
                    open.extend([a.node(), b.node()]);
                }
            }
        }
        nodes.sort_unstable();
        for (position, &node) in (0..).zip(&nodes) {
            positions[node] = position;
        }
        let moved = |bit: Bit| Bit(positions[bit.node()] << 1 | bit.0 & 1);
        let gates = nodes.iter().map(|&it| Some(self.gates[it]?.map(moved)));
        let (gates, roots) = (gates.collect(), roots.iter().map(|&it| moved(it)).collect());
        nodes.iter().for_each(|&node| positions[node] = 0);
        Cone {
            nodes,
            gates,
            roots,
        }
    }
}

/// The value of `bit` under each of the 64 assignments that `values` has for every node.
fn read(values: &[u64], bit: Bit) -> u64 {
    values[(bit.0 >> 1) as usize] ^ ((bit.0 & 1) as u64).wrapping_neg()
}

impl Cone {
    /// Works out the gates from the inputs, for 64 assignments at once.
    fn run(&self, values: &mut [u64]) {
        for (node, gate) in self.gates.iter().enumerate() {
            if let Some([a, b]) = *gate {
                values[node] = read(values, a) & read(values, b);
            }
        }
    }

    /// Values of the nodes that set all the roots, from the SAT solver.
    fn ask_solver(&self, budget: Budget<'_>) -> Result<Option<Vec<bool>>, Undecided> {
        let mut solver = Solver::new(SolverOpts::default(), budget);
        let variables = Vec::from_iter(self.gates.iter().map(|_| solver.new_var_default()));
        let literal = |bit: &Bit| Lit::new(variables[bit.node()], !bit.is_inverted());
        let mut clause = Vec::new();
        let mut require = |bits: &[Bit]| {
            clause.clear();
            clause.extend(bits.iter().map(literal));
            solver.add_clause_reuse(&mut clause);
        };
        for &root in self.roots.iter().chain([&Bit::TRUE]) {
            require(&[root]);
        }
        for (node, gate) in (0..).zip(&self.gates) {
            if let Some([a, b]) = *gate {
                let own = Bit(2 * node);
                require(&[!own, a]);
                require(&[!own, b]);
                require(&[own, !a, !b]);
            }
        }
        let answer = solver.solve_limited(&[]);
        if answer == lbool::UNDEF {
            return Err(Undecided);
        }
        let is_set = |&variable| solver.value_var(variable) == lbool::TRUE;
        Ok((answer == lbool::TRUE).then(|| variables.iter().map(is_set).collect()))
    }

    /// Values of the nodes that set all the roots. This tries every input if they are few, and
    /// otherwise some that are likely, so that only a hard question needs the solver.
    fn simulate(&self) -> Result<Option<Vec<bool>>, Undecided> {
        let mut values = vec![0; self.gates.len()];
        let mut free = Vec::from_iter(self.gates.iter().map(Option::is_none));
        for root in self.roots.iter().filter(|it| it.node() != 0) {
            values[root.node()] = if root.is_inverted() { 0 } else { u64::MAX };
            free[root.node()] = false;
        }
        let free = Vec::from_iter((1..free.len()).filter(|&node| free[node]));
        let (is_complete, mut random) = (free.len() <= ENUMERATED, fastrand::Rng::with_seed(0));
        let rounds = match is_complete {
            true => 1 << free.len().saturating_sub(6),
            false => 4,
        };
        for round in 0..rounds {
            for (index, &node) in free.iter().enumerate() {
                values[node] = match COMBINATIONS.get(index) {
                    // Ever fewer bits are set, since small numbers fit the most classes.
                    _ if !is_complete => (0..=round).fold(!1, |bits, _| bits & random.u64(..)),
                    Some(&combinations) => combinations,
                    None => (round >> (index - 6) & 1u64).wrapping_neg(),
                };
            }
            self.run(&mut values);
            let roots = self.roots.iter();
            let found = roots.fold(u64::MAX, |all, &root| all & read(&values, root));
            if found != 0 {
                let is_set = |value| value >> found.trailing_zeros() & 1 == 1;
                return Ok(Some(values.iter().map(is_set).collect()));
            }
        }
        is_complete.then_some(None).ok_or(Undecided)
    }
}
