//! A pool of expressions for the runtime's evaluator. It shares equal subtrees and folds constants.

use isagen_runtime::tables::program::{Inputs, Node, Op, Program, evaluate};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::features::Terms;

/// A pool of expressions.
#[derive(Clone, Debug)]
pub struct Programs {
    /// The nodes, by [`Program`].
    pub nodes: Vec<Node>,
    known: FxHashMap<Node, Program>,
}

/// What an expression reads.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// A bit for each operand.
    pub operands: u32,
    /// Whether it reads features.
    pub features: bool,
    /// The constants in it.
    pub constants: Vec<i64>,
}

impl Default for Programs {
    fn default() -> Self {
        let mut programs = Self {
            nodes: Vec::new(),
            known: FxHashMap::default(),
        };
        programs.number(1);
        programs
    }
}

impl Programs {
    /// The expression that is this one node.
    pub fn node(&mut self, op: Op, a: u32, b: u32) -> Program {
        let node = Node(op, a, b);
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Program(self.nodes.len() as u32 - 1)
        })
    }

    /// A constant.
    pub fn number(&mut self, number: i64) -> Program {
        self.node(Op::Constant, number as u32, (number >> 32) as u32)
    }

    /// The value of an operand.
    pub fn operand(&mut self, index: usize) -> Program {
        self.node(Op::Operand, index as u32, 0)
    }

    /// An arithmetic operation.
    pub fn binary(&mut self, op: Op, a: Program, b: Program) -> Program {
        match self
            .literal(a)
            .zip(self.literal(b))
            .and_then(|(a, b)| op.apply(a, b))
        {
            Some(number) => self.number(number),
            None => self.node(op, a.0, b.0),
        }
    }

    /// An operation whose right side is a constant.
    pub fn with(&mut self, op: Op, a: Program, number: i64) -> Program {
        let b = self.number(number);
        self.binary(op, a, b)
    }

    /// `then` if `test` is not 0, else `otherwise`.
    pub fn choose(&mut self, test: Program, then: Program, otherwise: Program) -> Program {
        match self.literal(test) {
            Some(0) => otherwise,
            Some(_) => then,
            None => {
                let pair = self.node(Op::Pair, then.0, otherwise.0);
                self.node(Op::If, test.0, pair.0)
            }
        }
    }

    /// 1 if both are not 0, else 0. `b` is evaluated only if need be.
    pub fn and(&mut self, a: Program, b: Program) -> Program {
        let (b, no) = (self.truth(b), self.number(0));
        if b == no { no } else { self.choose(a, b, no) }
    }

    /// 1 if either is not 0, else 0. `b` is evaluated only if need be.
    pub fn or(&mut self, a: Program, b: Program) -> Program {
        let b = self.truth(b);
        if b == Program::TRUE {
            b
        } else {
            self.choose(a, Program::TRUE, b)
        }
    }

    fn truth(&mut self, program: Program) -> Program {
        if self.is_truth(program.0) {
            program
        } else {
            self.with(Op::NotEqual, program, 0)
        }
    }

    fn is_truth(&self, node: u32) -> bool {
        match self.nodes[node as usize] {
            Node(Op::Constant, 0 | 1, 0) | Node(Op::Feature | Op::Symbolic, ..) => true,
            Node(Op::Equal | Op::NotEqual | Op::Less | Op::LessOrEqual, ..) => true,
            Node(Op::Greater | Op::GreaterOrEqual, ..) => true,
            Node(Op::If, _, pair) => self.is_truth(pair),
            Node(Op::Pair, then, otherwise) => self.is_truth(then) && self.is_truth(otherwise),
            _ => false,
        }
    }

    /// Whether the features satisfy `terms`.
    pub fn condition(&mut self, terms: &Terms) -> Program {
        let mut any = self.number(0);
        for term in &terms.0 {
            let mut all = Program::TRUE;
            for bit in (0..128).filter(|bit| (term.on | term.off) >> bit & 1 == 1) {
                let feature = self.node(Op::Feature, bit, 0);
                let holds = self.with(Op::Equal, feature, (term.on >> bit & 1) as i64);
                all = self.and(all, holds);
            }
            any = self.or(any, all);
        }
        any
    }

    /// The result that `rows` give for `key`. Each run of rows on one line becomes one formula.
    /// A key that no row has is a fault.
    pub fn table(&mut self, key: Program, mut rows: Vec<(i64, i64)>) -> Program {
        rows.sort_by_key(|row| row.0);
        rows.dedup_by_key(|row| row.0);
        self.search(key, &rows)
    }

    fn search(&mut self, key: Program, rows: &[(i64, i64)]) -> Program {
        let step = |pair: &[(i64, i64)]| (pair[1].0 - pair[0].0, pair[1].1.wrapping_sub(pair[0].1));
        let slope = rows.get(..2).map_or(0, |pair| step(pair).1);
        if !rows.windows(2).all(|pair| step(pair) == (1, slope)) {
            let (low, high) = rows.split_at(rows.len() / 2);
            let test = self.with(Op::Less, key, high[0].0);
            let (low, high) = (self.search(key, low), self.search(key, high));
            return self.choose(test, low, high);
        }
        let zero = self.number(0);
        let fault = self.node(Op::Divide, zero.0, zero.0);
        let Some(&(first, result)) = rows.first() else {
            return fault;
        };
        let place = self.with(Op::Subtract, key, first);
        let scaled = self.with(Op::Multiply, place, slope);
        let (above, below) = (
            self.with(Op::GreaterOrEqual, place, 0),
            self.with(Op::Less, place, rows.len() as i64),
        );
        let (inside, result) = (self.and(above, below), self.with(Op::Add, scaled, result));
        self.choose(inside, result, fault)
    }

    /// A function's body that is given later, by [`Self::define`].
    pub fn declare(&mut self) -> Program {
        self.nodes.push(Node(Op::Body, 0, 0));
        Program(self.nodes.len() as u32 - 1)
    }

    /// Gives a declared body its expression.
    pub fn define(&mut self, declared: Program, body: Program) {
        self.nodes[declared.0 as usize] = Node(Op::Body, body.0, 0);
    }

    /// A call of the function with this body.
    pub fn call(&mut self, body: Program, arguments: &[Program]) -> Program {
        let list = arguments.iter().rev();
        let list = list.fold(Program::TRUE, |rest, first| {
            self.node(Op::Pair, first.0, rest.0)
        });
        self.node(Op::Call, body.0, list.0)
    }

    /// The number, if `program` is just one.
    pub fn literal(&self, program: Program) -> Option<i64> {
        match self.nodes[program.0 as usize] {
            Node(Op::Constant, low, high) => Some(i64::from(high) << 32 | i64::from(low)),
            _ => None,
        }
    }

    /// The value of `program`, if it has one whatever the operands and features are.
    pub fn constant(&self, program: Program) -> Option<i64> {
        self.literal(program).or_else(|| {
            let reads = self.reads(program);
            let closed = reads.operands == 0 && !reads.features;
            closed.then(|| evaluate(&self.nodes, program, Inputs::default()).ok())?
        })
    }

    /// What `program` reads.
    pub fn reads(&self, program: Program) -> Reads {
        if let Some(constant) = self.literal(program) {
            return Reads {
                constants: vec![constant],
                ..Reads::default()
            };
        }
        let (mut reads, mut seen, mut open) =
            (Reads::default(), FxHashSet::default(), vec![program.0]);
        while let Some(node) = open.pop() {
            match self.nodes[node as usize] {
                _ if !seen.insert(node) => {}
                Node(Op::Constant, ..) => reads.constants.extend(self.literal(Program(node))),
                Node(Op::Operand | Op::Symbolic, index, _) => reads.operands |= 1 << index,
                Node(Op::Feature, ..) => reads.features = true,
                Node(Op::Parameter, ..) => {}
                Node(_, a, b) => open.extend([a, b]),
            }
        }
        reads
    }

    /// A copy in this pool of `program`, which is in `from`.
    pub fn import(&mut self, from: &Self, program: Program) -> Program {
        self.copy(from, program.0, &mut FxHashMap::default())
    }

    fn copy(&mut self, from: &Self, node: u32, copies: &mut FxHashMap<u32, Program>) -> Program {
        if let Some(&copy) = copies.get(&node) {
            return copy;
        }
        let copy = match from.nodes[node as usize] {
            Node(Op::Body, body, _) => {
                let declared = self.declare();
                copies.insert(node, declared);
                let body = self.copy(from, body, copies);
                self.define(declared, body);
                declared
            }
            Node(
                op @ (Op::Constant | Op::Operand | Op::Symbolic | Op::Parameter | Op::Feature),
                a,
                b,
            ) => self.node(op, a, b),
            Node(op, a, b) => {
                let (a, b) = (self.copy(from, a, copies), self.copy(from, b, copies));
                self.node(op, a.0, b.0)
            }
        };
        copies.insert(node, copy);
        copy
    }
}
