//! Terms: formulas over bit vectors, in a pool that shares equal ones.
//!
//! Unlike an expression of the model, a term has no statements, calls or state. A condition is a
//! term of one bit. Only a [concatenation](Op::Concat) is ever wider than [`NARROW`] bits, so any
//! term that is computed fits a `u128`.

mod arithmetic;
mod bits;
pub mod evaluate;
mod float;
pub mod smtlib;

use std::cell::{Cell, RefCell};

use indexmap::IndexSet;
use isagen_run::float::Operation;
use isagen_runtime::tables::behaviour::FloatOp;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// The most bits in a term that is not a concatenation.
pub const NARROW: u16 = 128;

/// A term: its position in [`Terms`], which is after those of its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

impl Term {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a term does with its arguments. A `bool` says whether it reads them as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u128),
    /// The unknown with this number.
    Variable(u32),
    Not,
    And,
    Or,
    Xor,
    Add,
    Subtract,
    Multiply,
    /// A quotient of 64 bits, which is 0 if the divisor is.
    Divide(bool),
    /// A value and a count of any width. Bits that are shifted out are lost.
    ShiftLeft,
    ShiftRight(bool),
    Equal,
    Less(bool),
    /// The second argument if the first holds, else the third.
    Choose,
    /// A high part, which is no concatenation, and a low part.
    Concat,
    /// The bits from this position up.
    Extract(u16),
    SignExtend,
    /// The counts have 64 bits.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    /// A function of which solvers know only that equal arguments give equal results.
    Apply(Function),
}

/// A function that solvers do not look into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// The contents of memory, from the number of effects so far and an address.
    Load,
    /// The host's answer to the `outside` with this name, from the number of effects so far.
    Outside(u32),
    /// The answer to the `query` with this name, from the number of effects and the values.
    Query(u32),
    /// The description's function that has this body, and that calls itself.
    Recursive(u32),
    /// The result of float arithmetic, from its operands and its control value.
    Float(Operation),
    /// The exceptions that float arithmetic raises.
    Exceptions(Operation),
}

impl Op {
    /// Whether the first two arguments may change places, where a solver cannot see that.
    pub fn commutes(self) -> bool {
        match self {
            Self::Apply(Function::Float(it) | Function::Exceptions(it)) => {
                matches!(
                    it.op,
                    FloatOp::Add | FloatOp::Multiply | FloatOp::MultiplyAdd
                )
            }
            other => other == Self::Multiply,
        }
    }

    /// Whether nothing in the pool says what the value is, so that a test case has to.
    pub fn is_input(self) -> bool {
        match self {
            Self::Apply(Function::Float(_) | Function::Exceptions(_)) => false,
            Self::Variable(_) | Self::Apply(_) => true,
            _ => false,
        }
    }
}

/// One operation in the pool.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub width: u16,
    pub arguments: SmallVec<[Term; 4]>,
}

/// A pool of terms. Its methods fold constants, and bits that are only moved.
pub struct Terms {
    nodes: RefCell<IndexSet<Node, FxBuildHasher>>,
    variables: Cell<u32>,
    /// Whether arithmetic on more than [`NARROW`] bits was asked for. Its result is a variable.
    pub is_too_wide: Cell<bool>,
}

/// The number whose low `width` bits are set.
pub fn mask(width: u16) -> u128 {
    !u128::MAX.unbounded_shl(width.into())
}

/// The signed reading of the low `width` bits of `value`.
pub fn signed(value: u128, width: u16) -> i128 {
    (value << (NARROW - width)) as i128 >> (NARROW - width)
}

impl Default for Terms {
    fn default() -> Self {
        let terms = Self {
            nodes: RefCell::default(),
            variables: Cell::new(0),
            is_too_wide: Cell::new(false),
        };
        terms.constant(0, 1);
        terms.constant(1, 1);
        terms
    }
}

impl Terms {
    pub fn node(&self, term: Term) -> Node {
        self.nodes.borrow()[term.index()].clone()
    }

    pub fn width(&self, term: Term) -> u16 {
        self.nodes.borrow()[term.index()].width
    }

    /// The operation of `term` and its first three arguments, for matching.
    pub fn view(&self, term: Term) -> (Op, [Term; 3]) {
        let node = &self.nodes.borrow()[term.index()];
        let argument = |index| node.arguments.get(index).copied().unwrap_or_default();
        (node.op, [0, 1, 2].map(argument))
    }

    /// The value of `term`, if it is a constant.
    pub fn number(&self, term: Term) -> Option<u128> {
        match self.nodes.borrow()[term.index()].op {
            Op::Constant(number) => Some(number),
            _ => None,
        }
    }

    /// The nodes of `roots` and their positions, numbered anew. Equal outlines are the same
    /// formulas, whatever else their pools hold.
    pub fn outline(&self, roots: &[Term]) -> (Vec<Node>, Vec<Term>) {
        let cone = self.cone(roots);
        let position = |term| Term(cone.partition_point(|&it| it < term) as u32);
        let nodes = cone.iter().map(|&term| {
            let mut node = self.node(term);
            node.arguments.iter_mut().for_each(|it| *it = position(*it));
            if let Op::Variable(number) = &mut node.op {
                *number = 0;
            }
            node
        });
        (
            nodes.collect(),
            roots.iter().map(|&it| position(it)).collect(),
        )
    }

    /// The low `width` bits of `number`, extended with zeros.
    pub fn constant(&self, number: u128, width: u16) -> Term {
        if width > NARROW {
            let low = self.constant(number, NARROW);
            return self.concat(self.constant(0, width - NARROW), low);
        }
        self.add_node(Op::Constant(number & mask(width)), &[], width)
    }

    /// The low `width` bits of `number`, extended with its sign.
    pub fn integer(&self, number: i64, width: u16) -> Term {
        let narrow = self.constant(number as u128, width.min(NARROW));
        self.resize(narrow, width, true)
    }

    /// A new unknown.
    pub fn variable(&self, width: u16) -> Term {
        if width > NARROW {
            let low = self.variable(NARROW);
            return self.concat(self.variable(width - NARROW), low);
        }
        let number = self.variables.replace(self.variables.get() + 1);
        self.add_node(Op::Variable(number), &[], width)
    }

    pub fn apply(&self, function: Function, arguments: &[Term], width: u16) -> Term {
        let (op, mut arguments) = (Op::Apply(function), arguments.to_vec());
        if op.commutes() {
            (arguments[0], arguments[1]) = self.ordered(arguments[0], arguments[1]);
        }
        self.folded(op, &arguments, width)
    }

    /// The operation `op` on `arguments`, whose result has `width` bits.
    pub fn make(&self, op: Op, arguments: &[Term], width: u16) -> Term {
        match (op, arguments) {
            (Op::Not, &[a]) => self.not(a),
            (Op::And | Op::Or | Op::Xor, &[a, b]) => self.bitwise(op, a, b),
            (Op::Add, &[a, b]) => self.add(a, b),
            (Op::Subtract, &[a, b]) => self.subtract(a, b),
            (Op::Multiply, &[a, b]) => self.multiply(a, b),
            (Op::Divide(is_signed), &[a, b]) => self.divide(a, b, is_signed),
            (Op::ShiftLeft | Op::ShiftRight(_), &[a, count]) => self.shift(op, a, count),
            (Op::Equal, &[a, b]) => self.equal(a, b),
            (Op::Less(is_signed), &[a, b]) => self.less(a, b, is_signed),
            (Op::Choose, &[test, then, otherwise]) => self.choose(test, then, otherwise),
            (Op::Concat, &[high, low]) => self.concat(high, low),
            (Op::Extract(low), &[a]) => self.extract(a, low, width),
            (Op::SignExtend, &[a]) => self.resize(a, width, true),
            (Op::Apply(function), _) => self.apply(function, arguments, width),
            _ => self.folded(op, arguments, width),
        }
    }

    /// The node as it stands, or its value if its arguments are constants.
    fn folded(&self, op: Op, arguments: &[Term], width: u16) -> Term {
        if width > NARROW || arguments.iter().any(|&it| self.width(it) > NARROW) {
            self.is_too_wide.set(true);
            return self.variable(width);
        }
        let values = arguments.iter().map(|&it| self.number(it));
        match values.collect::<Option<SmallVec<[_; 4]>>>() {
            Some(values) if !op.is_input() => {
                let widths = [0, 1].map(|it| arguments.get(it).map_or(0, |&it| self.width(it)));
                self.constant(op.apply(&values, widths), width)
            }
            _ => self.add_node(op, arguments, width),
        }
    }

    fn add_node(&self, op: Op, arguments: &[Term], width: u16) -> Term {
        let node = Node {
            op,
            width,
            arguments: arguments.into(),
        };
        Term(self.nodes.borrow_mut().insert_full(node).0 as u32)
    }

    /// `roots` and all the terms that they are made of, each after its arguments.
    pub fn cone(&self, roots: &[Term]) -> Vec<Term> {
        self.cone_beyond(roots, |_| false)
    }

    /// The cone of `roots`, without the terms that are `known` and what only those are made of.
    fn cone_beyond(&self, roots: &[Term], known: impl Fn(Term) -> bool) -> Vec<Term> {
        let nodes = self.nodes.borrow();
        let (mut seen, mut open) = (IndexSet::<_, FxBuildHasher>::default(), roots.to_vec());
        while let Some(term) = open.pop() {
            if !known(term) && seen.insert(term) {
                open.extend(&nodes[term.index()].arguments);
            }
        }
        let mut cone = Vec::from_iter(seen);
        cone.sort_unstable();
        cone
    }

    /// `root` with each term that `images` has replaced by its image. `rebuild` makes the image of
    /// any other term from its node, whose arguments are images already, and that joins `images`.
    pub fn rewrite(
        &self,
        root: Term,
        images: &mut FxHashMap<Term, Term>,
        mut rebuild: impl FnMut(Term, &Node) -> Term,
    ) -> Term {
        for term in self.cone_beyond(&[root], |it| images.contains_key(&it)) {
            let mut node = self.node(term);
            node.arguments.iter_mut().for_each(|it| *it = images[it]);
            images.insert(term, rebuild(term, &node));
        }
        images[&root]
    }

    /// `root` with the terms that `images` has replaced. The images of the others join `images`.
    pub fn replace(&self, root: Term, images: &mut FxHashMap<Term, Term>) -> Term {
        self.rewrite(root, images, |term, node| {
            let is_unchanged = self.nodes.borrow()[term.index()].arguments == node.arguments;
            match is_unchanged {
                true => term,
                false => self.make(node.op, &node.arguments, node.width),
            }
        })
    }
}
