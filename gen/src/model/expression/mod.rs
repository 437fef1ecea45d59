//! Expressions: typed trees over bit vectors, in a pool that shares equal subtrees.
//!
//! A value has a width and no sign; signedness belongs to operators. The pool is the input of the
//! [evaluator](Expressions::evaluate), of the [bit-blaster](super::logic) and of the runtime's
//! packed programs.

mod copy;
mod evaluate;

use isagen_runtime::tables::behaviour::{Action, FloatOp};
use isagen_runtime::tables::program::{Op, extend};
use rustc_hash::{FxHashMap, FxHashSet};

use super::features::Terms;
pub use evaluate::{MAX_CALLS, MAX_STEPS};
pub use isagen_runtime::tables::program::{Halt, Inputs};

/// The width of operands, of conditions, and of any number that nothing gives another width.
pub const INTEGER: u16 = 64;
/// The most bits in a value.
pub const MAX_WIDTH: u16 = 4096;

/// An expression: its position in [`Expressions`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExprId(pub u32);

impl ExprId {
    /// The integer 1, which every pool starts with. As a condition, it always holds.
    pub const TRUE: Self = Self(0);
}

/// One operation. Its arguments come before it in the pool, but for a [`Expr::Body`]'s.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A number, extended to the width with its sign.
    Constant(i64),
    /// The value of the operand with this index.
    Operand(u32),
    /// Whether the operand with this index is a symbol.
    Symbolic(u32),
    /// Whether the feature with this index is on.
    Feature(u32),
    /// The parameter with this index of the enclosing function.
    Parameter(u32),
    /// Arithmetic on two values of one width. A count of bits, as for a shift, is an integer, and
    /// so is the result of a comparison or of counting. Counting names its one argument twice.
    Binary(Op, ExprId, ExprId),
    /// A value cut to the width, or extended to it with its sign.
    Resize(ExprId),
    /// The second if the first is not 0, else the third. Only that one is evaluated.
    If(ExprId, ExprId, ExprId),
    /// A function's [`Expr::Body`], and its arguments.
    Call(ExprId, Box<[ExprId]>),
    /// Stands for a function's expression, which can so refer to itself.
    Body(ExprId),
    /// An operation that only a [behaviour](super::behaviour) has. A statement's width is 0.
    Action(Action, Box<[ExprId]>),
    /// Float arithmetic, which only a behaviour has.
    Float(FloatOp, Box<[ExprId]>),
}

impl Expr {
    /// The same operation on what `change` makes of each argument.
    fn map(&self, mut change: impl FnMut(ExprId) -> ExprId) -> Self {
        match self {
            &Self::Binary(op, a, b) => Self::Binary(op, change(a), change(b)),
            &Self::Resize(value) => Self::Resize(change(value)),
            &Self::If(test, a, b) => Self::If(change(test), change(a), change(b)),
            Self::Call(body, all) => {
                Self::Call(change(*body), all.iter().map(|it| change(*it)).collect())
            }
            &Self::Body(body) => Self::Body(change(body)),
            Self::Action(action, all) => {
                Self::Action(*action, all.iter().map(|it| change(*it)).collect())
            }
            Self::Float(op, all) => Self::Float(*op, all.iter().map(|it| change(*it)).collect()),
            leaf => leaf.clone(),
        }
    }
}

/// Whether `op` is a comparison.
pub fn compares(op: Op) -> bool {
    use Op::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    matches!(
        op,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual
    )
}

/// Whether `op` counts the bits of one value.
pub fn counts(op: Op) -> bool {
    matches!(op, Op::TrailingZeros | Op::LeadingZeros | Op::CountOnes)
}

/// A pool of expressions, each with its width. Its methods fold constants.
#[derive(Clone, Debug)]
pub struct Expressions {
    nodes: Vec<(Expr, u16)>,
    known: FxHashMap<(Expr, u16), ExprId>,
    has_wide: bool,
    /// The expressions that have an [`Expr::Action`] or an [`Expr::Float`] in them.
    dynamic: Vec<bool>,
}

/// What an expression reads.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// A bit for each operand.
    pub operands: u32,
    /// Whether it reads features.
    pub features: bool,
    /// Whether a value in it is wider than an integer.
    pub wide: bool,
    /// The constants in it.
    pub constants: Vec<i64>,
}

impl Default for Expressions {
    fn default() -> Self {
        let mut pool = Self {
            nodes: Vec::new(),
            known: FxHashMap::default(),
            has_wide: false,
            dynamic: Vec::new(),
        };
        pool.number(1);
        pool
    }
}

impl std::ops::Index<ExprId> for Expressions {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.nodes[id.0 as usize].0
    }
}

/// How much the result grows from the first of `rows` to the second, if there are two.
fn slope(rows: &[(i64, i64)]) -> i64 {
    rows.get(..2)
        .map_or(0, |pair| pair[1].1.wrapping_sub(pair[0].1))
}

impl Expressions {
    /// Every expression, in order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = ExprId> + use<> {
        (0..self.nodes.len() as u32).map(ExprId)
    }

    /// The bits in the value of `id`.
    pub fn width(&self, id: ExprId) -> u16 {
        self.nodes[id.0 as usize].1
    }

    /// The expression that is `expr` as it stands, with a value of `width` bits.
    pub fn add(&mut self, expr: Expr, width: u16) -> ExprId {
        self.has_wide |= width > INTEGER;
        let is_static = match expr {
            Expr::Action(..) | Expr::Float(..) => false,
            Expr::Binary(_, a, b) => self.is_static(a) && self.is_static(b),
            Expr::Resize(value) => self.is_static(value),
            Expr::If(test, a, b) => [test, a, b].into_iter().all(|it| self.is_static(it)),
            _ => true,
        };
        *self.known.entry((expr, width)).or_insert_with_key(|node| {
            if !is_static {
                self.dynamic.resize(self.nodes.len(), false);
                self.dynamic.push(true);
            }
            self.nodes.push(node.clone());
            ExprId(self.nodes.len() as u32 - 1)
        })
    }

    /// Whether operands and features alone decide `id`, as they do everywhere but in a behaviour.
    pub fn is_static(&self, id: ExprId) -> bool {
        self.dynamic.get(id.0 as usize) != Some(&true)
    }

    /// A constant integer.
    pub fn number(&mut self, number: i64) -> ExprId {
        self.add(Expr::Constant(number), INTEGER)
    }

    /// The constant of `width` bits that is the low bits of `number`, or its signed extension.
    pub fn sized(&mut self, number: i64, width: u16) -> ExprId {
        self.add(
            Expr::Constant(extend(number, width.min(INTEGER).into(), true)),
            width,
        )
    }

    /// The value of an operand.
    pub fn operand(&mut self, index: usize) -> ExprId {
        self.add(Expr::Operand(index as u32), INTEGER)
    }

    /// An arithmetic operation; see [`Expr::Binary`].
    pub fn binary(&mut self, op: Op, a: ExprId, b: ExprId) -> ExprId {
        let width = self.width(a);
        // On a narrow value, the operations that fill with zeros go through an integer.
        if width < INTEGER && (counts(op) || op == Op::LogicalShiftRight) {
            let a = self.resize(a, INTEGER, false);
            let result = self.binary(op, a, if counts(op) { a } else { b });
            return match op {
                Op::TrailingZeros => self.with(Op::Min, result, width.into()),
                Op::LeadingZeros => self.with(Op::Subtract, result, (INTEGER - width).into()),
                Op::CountOnes => result,
                _ => self.resize(result, width, true),
            };
        }
        let numbers = self
            .literal(a)
            .zip(self.literal(b))
            .filter(|_| width <= INTEGER);
        let width = if compares(op) || counts(op) {
            INTEGER
        } else {
            width
        };
        match numbers.and_then(|(a, b)| op.apply(a, b)) {
            Some(number) => self.sized(number, width),
            None => self.add(Expr::Binary(op, a, b), width),
        }
    }

    /// An operation whose right side is a constant integer.
    pub fn with(&mut self, op: Op, a: ExprId, number: i64) -> ExprId {
        let b = self.number(number);
        self.binary(op, a, b)
    }

    /// `value` cut to `width` bits, or extended to them with its sign or with zeros.
    pub fn resize(&mut self, value: ExprId, width: u16, signed: bool) -> ExprId {
        let own = self.width(value);
        let resized = match self.literal(value) {
            _ if own == width => return value,
            Some(number) => self.sized(number, width),
            None => self.add(Expr::Resize(value), width),
        };
        match signed || width < own {
            true => resized,
            false => self.with(Op::ZeroExtend, resized, own.into()),
        }
    }

    /// The bits of `value` from `low` to `high`.
    pub fn slice(&mut self, value: ExprId, low: u16, high: u16) -> ExprId {
        let lowered = self.with(Op::ShiftRight, value, low.into());
        self.resize(lowered, high - low + 1, true)
    }

    /// `then` if `test` is not 0, else `otherwise`.
    pub fn choose(&mut self, test: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        let test = if self.width(test) == INTEGER {
            test
        } else {
            self.truth(test)
        };
        match self.literal(test) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.add(Expr::If(test, then, otherwise), self.width(then)),
        }
    }

    /// 1 if both are not 0, else 0. `b` is evaluated only if need be.
    pub fn and(&mut self, a: ExprId, b: ExprId) -> ExprId {
        let (b, no) = (self.truth(b), self.number(0));
        if b == no && self.is_static(a) {
            no
        } else {
            self.choose(a, b, no)
        }
    }

    /// 1 if either is not 0, else 0. `b` is evaluated only if need be.
    pub fn or(&mut self, a: ExprId, b: ExprId) -> ExprId {
        let b = self.truth(b);
        if b == ExprId::TRUE && self.is_static(a) {
            b
        } else {
            self.choose(a, ExprId::TRUE, b)
        }
    }

    /// 1 if `value` is not 0, else 0.
    pub fn truth(&mut self, value: ExprId) -> ExprId {
        if self.is_truth(value) {
            return value;
        }
        let zero = self.sized(0, self.width(value));
        self.binary(Op::NotEqual, value, zero)
    }

    /// Whether `id` is an integer that is always 0 or 1.
    pub fn is_truth(&self, id: ExprId) -> bool {
        match self[id] {
            _ if self.width(id) != INTEGER => false,
            Expr::Constant(0 | 1) | Expr::Feature(_) | Expr::Symbolic(_) => true,
            Expr::Binary(op, ..) => compares(op),
            Expr::Action(action, _) => action == Action::LessUnsigned,
            Expr::If(_, then, otherwise) => self.is_truth(then) && self.is_truth(otherwise),
            _ => false,
        }
    }

    /// The result that `rows` give for `key`. Each run of rows on one line becomes one formula.
    /// A key that no row has is a fault.
    pub fn table(&mut self, key: ExprId, mut rows: Vec<(i64, i64)>) -> ExprId {
        rows.sort_by_key(|row| row.0);
        rows.dedup_by_key(|row| row.0);
        let (mut runs, mut rest) = (Vec::new(), &rows[..]);
        while !rest.is_empty() {
            let steps = rest.windows(2);
            let along =
                steps.take_while(|pair| pair[1].0 - pair[0].0 == 1 && slope(pair) == slope(rest));
            let run;
            (run, rest) = rest.split_at(along.count() + 1);
            runs.push(run);
        }
        self.search(key, &runs)
    }

    /// A binary search for `key` among `runs` of rows.
    fn search(&mut self, key: ExprId, runs: &[&[(i64, i64)]]) -> ExprId {
        if runs.len() > 1 {
            let (low, high) = runs.split_at(runs.len() / 2);
            let test = self.with(Op::Less, key, high[0][0].0);
            let (low, high) = (self.search(key, low), self.search(key, high));
            return self.choose(test, low, high);
        }
        let rows = runs.first().copied().unwrap_or_default();
        let zero = self.number(0);
        let fault = self.binary(Op::Divide, zero, zero);
        let Some(&(first, result)) = rows.first() else {
            return fault;
        };
        let place = self.with(Op::Subtract, key, first);
        let scaled = self.with(Op::Multiply, place, slope(rows));
        let (above, below) = (
            self.with(Op::GreaterOrEqual, place, 0),
            self.with(Op::Less, place, rows.len() as i64),
        );
        let (inside, result) = (self.and(above, below), self.with(Op::Add, scaled, result));
        self.choose(inside, result, fault)
    }

    /// Whether the features satisfy `terms`.
    pub fn condition(&mut self, terms: &Terms) -> ExprId {
        let mut any = self.number(0);
        for term in &terms.0 {
            let mut all = ExprId::TRUE;
            for bit in (term.on | term.off).iter() {
                let feature = self.add(Expr::Feature(bit as u32), INTEGER);
                let holds = self.with(Op::Equal, feature, term.on.contains(bit).into());
                all = self.and(all, holds);
            }
            any = self.or(any, all);
        }
        any
    }

    /// The body of a function with a result of `width` bits, which [`Self::define`] gives later.
    pub fn declare(&mut self, width: u16) -> ExprId {
        let until_then = self.sized(1, width);
        self.nodes.push((Expr::Body(until_then), width));
        ExprId(self.nodes.len() as u32 - 1)
    }

    /// Gives a declared body its expression.
    pub fn define(&mut self, declared: ExprId, body: ExprId) {
        self.nodes[declared.0 as usize].0 = Expr::Body(body);
    }

    /// A call of the function with this body.
    pub fn call(&mut self, body: ExprId, arguments: &[ExprId]) -> ExprId {
        self.add(Expr::Call(body, arguments.into()), self.width(body))
    }

    /// The number, if `id` is just one.
    pub fn literal(&self, id: ExprId) -> Option<i64> {
        match self[id] {
            Expr::Constant(number) => Some(number),
            _ => None,
        }
    }

    /// The value of the integer `id`, if it has one whatever the operands and features are.
    pub fn constant(&self, id: ExprId) -> Option<i64> {
        self.literal(id).or_else(|| {
            let reads = self.reads(id);
            let closed = reads.operands == 0 && !reads.features && self.is_static(id);
            closed.then(|| self.evaluate(id, Inputs::default()).ok())?
        })
    }

    /// Whether a value in `id` is wider than an integer.
    pub fn is_wide(&self, id: ExprId) -> bool {
        self.has_wide && self.reads(id).wide
    }

    /// The most steps that evaluating `id` takes outside its calls. A shared part counts each time.
    pub fn steps(&self, id: ExprId, known: &mut FxHashMap<ExprId, u32>) -> u32 {
        if let Some(&steps) = known.get(&id) {
            return steps;
        }
        let mut of = |part| self.steps(part, known);
        let steps = match self[id] {
            Expr::Binary(_, a, b) => 1 + of(a) + of(b),
            Expr::Resize(value) => 1 + of(value),
            Expr::If(test, then, otherwise) => 1 + of(test) + of(then).max(of(otherwise)),
            Expr::Call(_, ref arguments) => 1 + arguments.iter().map(|&it| of(it)).sum::<u32>(),
            _ => 0,
        };
        *known.entry(id).or_insert(steps.min(MAX_STEPS + 1))
    }

    /// What `id` reads.
    pub fn reads(&self, id: ExprId) -> Reads {
        let (mut reads, mut seen, mut open) = (Reads::default(), FxHashSet::default(), Vec::new());
        let mut next = Some(id);
        while let Some(id) = next {
            reads.wide |= self.width(id) > INTEGER;
            match self[id] {
                Expr::Constant(number) => reads.constants.push(number),
                Expr::Operand(index) | Expr::Symbolic(index) => reads.operands |= 1 << index,
                Expr::Feature(_) => reads.features = true,
                ref other => drop(other.map(|argument| {
                    open.extend(seen.insert(argument).then_some(argument));
                    argument
                })),
            }
            next = open.pop();
        }
        reads
    }

    /// Whether `part` is `id` or a part of it.
    pub fn contains(&self, id: ExprId, part: ExprId) -> bool {
        let (mut seen, mut open) = (FxHashSet::from_iter([id]), vec![id]);
        while let Some(id) = open.pop() {
            self[id].map(|argument| {
                open.extend(seen.insert(argument).then_some(argument));
                argument
            });
        }
        seen.contains(&part)
    }
}
