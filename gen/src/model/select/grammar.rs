//! The rules as a tree grammar: every name resolved, and every type chosen.

use std::collections::BTreeMap;

use isagen_runtime::select::Registers;
pub(crate) use isagen_runtime::tables::select::MAX_OPERANDS;

use super::constants::Constants;
use crate::syntax::source::Place;

/// What a description declares about its IR. Each list is sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Grammar {
    /// The types.
    pub types: Vec<Type>,
    /// The operators, one for each choice of types.
    pub operators: Vec<Operator>,
    /// The nonterminals, one for each of their types. The homes come first, in the types' order.
    pub nonterminals: Vec<Nonterminal>,
}

/// A type of the IR.
#[derive(Clone, Debug)]
pub struct Type {
    /// The type's name.
    pub name: String,
    /// The type's least and greatest constant, if it has constants.
    pub constants: Option<(i64, i64)>,
    /// Whether the target has a home for the type. Nothing is selected for other types.
    pub held: bool,
    /// The type's nonterminals, the home first.
    pub nonterminals: Vec<usize>,
}

impl Type {
    /// The nonterminal that holds a value of the type between trees.
    pub fn home(&self) -> usize {
        self.nonterminals[0]
    }
}

/// An operator with its types.
#[derive(Clone, Debug)]
pub struct Operator {
    /// The operator's name without types: `zext`.
    pub base: String,
    /// The types that follow `base` in the full name.
    pub suffix: Vec<usize>,
    /// The operator's full name: `zext.i64.i32`.
    pub name: String,
    /// Where the operator's name is declared; nowhere for a leaf.
    pub place: Place,
    /// Whether the operator is a leaf.
    pub kind: OperatorKind,
    /// The types of the operands.
    pub operands: Vec<usize>,
    /// The type of the result.
    pub result: usize,
    /// The operator that gives the same result with the first two operands exchanged.
    pub swapped: Option<usize>,
}

impl Operator {
    /// The types of the operands and of the result.
    pub(crate) fn types(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().copied().chain([self.result])
    }

    /// How many arguments the operator is written with: its operands, or the number of a `const`.
    pub(crate) fn arguments(&self) -> usize {
        self.operands.len() + usize::from(self.kind == OperatorKind::Constant)
    }
}

/// Whether an operator is one of the two leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatorKind {
    /// `value`: something that is already in its home.
    Value,
    /// `const`.
    Constant,
    /// A declared operator.
    Inner,
}

/// A way in which a value of one type can be at hand.
#[derive(Clone, Debug)]
pub struct Nonterminal {
    /// The nonterminal's name. A home has the name of its type.
    pub name: String,
    /// The type of the value.
    pub ty: usize,
    /// What the value consists of, with names if there are several fields.
    pub fields: Vec<(String, Holder)>,
}

/// What can be in a field of a nonterminal, or in an operand of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// A register.
    Registers(Registers),
    /// A member of this class of immediates or names; a symbol too, unless the class is `known`.
    Number(isagen_runtime::ClassId),
    /// A symbol.
    Symbol,
}

/// The left side of a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Any tree that the nonterminal derives.
    Nonterminal {
        /// The nonterminal.
        nonterminal: usize,
        /// The leaf's position among the rule's named leaves.
        leaf: usize,
    },
    /// A constant.
    Constant {
        /// The constant's type.
        ty: usize,
        /// The values that match.
        set: Constants,
        /// The constant's position among the rule's named leaves, if it has a name.
        leaf: Option<usize>,
    },
    /// An operator.
    Operator {
        /// The operator.
        operator: usize,
        /// The patterns of the operands.
        operands: Vec<Pattern>,
    },
}

/// A rule for one choice of types and one order of operands, in one profile.
#[derive(Clone, Debug)]
pub struct Production {
    /// The position of the `select` that the production comes from.
    pub rule: usize,
    /// The trees that the production matches.
    pub pattern: Pattern,
    /// The nonterminal that the production derives.
    pub result: usize,
    /// What the production costs, without its leaves.
    pub cost: u32,
    /// The position of the production's body among those of its profile.
    pub(crate) body: usize,
}

/// A tree of the IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// The operator at the root.
    pub operator: usize,
    /// The number, if the operator is `const`.
    pub constant: Option<i64>,
    /// The trees under the root.
    pub operands: Vec<Tree>,
}

impl Grammar {
    /// The operator with this full name. Where profiles choose one of its types, as in
    /// `type ptr = i64 else i32`, each choice has an operator of the name, and this is the first.
    pub fn operator(&self, name: &str) -> Option<usize> {
        let first = self.operators.partition_point(|it| it.name.as_str() < name);
        (self.operators.get(first)?.name == name).then_some(first)
    }

    /// The operators whose name without types is `base`.
    pub fn family<'a>(&'a self, base: &'a str) -> impl Iterator<Item = usize> + 'a {
        let start = self.operators.partition_point(|it| it.name.as_str() < base);
        (start..self.operators.len()).take_while(move |&index| self.operators[index].base == base)
    }

    /// Whether the target holds every type of `operator`.
    pub fn holds(&self, operator: usize) -> bool {
        self.operators[operator]
            .types()
            .all(|ty| self.types[ty].held)
    }

    /// Whether `nonterminal` is the home of its type.
    pub fn is_home(&self, nonterminal: usize) -> bool {
        self.types[self.nonterminals[nonterminal].ty].home() == nonterminal
    }

    /// The type of what `pattern` matches.
    pub fn type_of(&self, pattern: &Pattern) -> usize {
        match *pattern {
            Pattern::Nonterminal { nonterminal, .. } => self.nonterminals[nonterminal].ty,
            Pattern::Constant { ty, .. } => ty,
            Pattern::Operator { operator, .. } => self.operators[operator].result,
        }
    }

    /// `tree` as a pattern would spell it.
    pub fn show(&self, tree: &Tree) -> String {
        let operator = &self.operators[tree.operator];
        let operands = Vec::from_iter(tree.operands.iter().map(|it| self.show(it)));
        match (operator.kind, tree.constant) {
            (OperatorKind::Value, _) => operator.name.clone(),
            (_, Some(value)) => format!("{}({value})", operator.name),
            _ => format!("{}({})", operator.name, operands.join(", ")),
        }
    }

    /// `pattern` and every other order of its operands that matches other trees.
    pub fn orders(&self, pattern: &Pattern) -> Vec<Pattern> {
        let Pattern::Operator { operator, operands } = pattern else {
            return vec![pattern.clone()];
        };
        let choices = Vec::from_iter(operands.iter().map(|it| self.orders(it)));
        let lists = product(choices.iter().map(Vec::as_slice), usize::MAX);
        let swaps = self.operators[*operator].swapped.map(|it| (it, true));
        let mut orders: Vec<Pattern> = Vec::new();
        for (operator, is_swapped) in [(*operator, false)].into_iter().chain(swaps) {
            for mut operands in lists.iter().cloned() {
                if is_swapped {
                    operands.swap(0, 1);
                }
                let order = Pattern::Operator { operator, operands };
                if !orders.iter().any(|known| known.matches_like(&order)) {
                    orders.push(order);
                }
            }
        }
        orders
    }
}

impl Pattern {
    /// How many operators and constants the pattern covers.
    pub fn size(&self) -> usize {
        match self {
            Self::Nonterminal { .. } => 0,
            Self::Constant { .. } => 1,
            Self::Operator { operands, .. } => 1 + operands.iter().map(Self::size).sum::<usize>(),
        }
    }

    /// Calls `visit` with the pattern and each pattern within it, and with the indices of the
    /// operands that lead there.
    pub fn walk<'a>(&'a self, path: &mut Vec<usize>, visit: &mut impl FnMut(&'a Self, &[usize])) {
        visit(self, path);
        for (index, operand) in self.operands().iter().enumerate() {
            path.push(index);
            operand.walk(path, visit);
            path.pop();
        }
    }

    /// The pattern's named leaves in the order in which they were written, each with the indices of
    /// the operands that lead to it.
    pub fn leaves(&self) -> Vec<(&Self, Vec<usize>)> {
        let mut leaves = BTreeMap::new();
        self.walk(&mut Vec::new(), &mut |pattern, path| {
            let leaf = match *pattern {
                Self::Nonterminal { leaf, .. } => Some(leaf),
                Self::Constant { leaf, .. } => leaf,
                Self::Operator { .. } => None,
            };
            leaves.extend(leaf.map(|leaf| (leaf, (pattern, path.to_vec()))));
        });
        leaves.into_values().collect()
    }

    /// Whether the pattern is `other` but for the names of their leaves.
    fn matches_like(&self, other: &Self) -> bool {
        use Pattern::{Constant, Nonterminal, Operator};
        match (self, other) {
            (Nonterminal { nonterminal: a, .. }, Nonterminal { nonterminal: b, .. }) => a == b,
            (Constant { set: a, .. }, Constant { set: b, .. }) => a == b,
            (Operator { operator: a, .. }, Operator { operator: b, .. }) => {
                let mut pairs = self.operands().iter().zip(other.operands());
                a == b && pairs.all(|(x, y)| x.matches_like(y))
            }
            _ => false,
        }
    }

    /// The patterns of the operands; none at a leaf.
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Operator { operands, .. } => operands,
            _ => &[],
        }
    }
}

/// Each way to take one item from each of `lists`, up to the `most` first ways.
pub fn product<'a, T: Clone + 'a>(
    lists: impl Iterator<Item = &'a [T]>,
    most: usize,
) -> Vec<Vec<T>> {
    lists.fold(vec![Vec::new()], |ways, list| {
        let pairs = ways
            .iter()
            .flat_map(|way| list.chunks(1).map(move |it| [way, it]));
        pairs.take(most).map(|pair| pair.concat()).collect()
    })
}
