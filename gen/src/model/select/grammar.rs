//! The rules as a tree grammar: every name resolved, and every type chosen.

use std::fmt::Write;

use isagen_runtime::select::Registers;
pub(crate) use isagen_runtime::tables::select::MAX_OPERANDS;

use super::constants::Constants;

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
    /// Its name.
    pub name: String,
    /// Its least and greatest constant, if it has constants.
    pub constants: Option<(i64, i64)>,
    /// Whether the target has a place for it. Nothing is selected for other types.
    pub held: bool,
    /// Its nonterminals, the home first.
    pub nonterminals: Vec<usize>,
}

impl Type {
    /// The nonterminal that holds it between trees.
    pub fn home(&self) -> usize {
        self.nonterminals[0]
    }
}

/// An operator with its types.
#[derive(Clone, Debug)]
pub struct Operator {
    /// Its name without types: `zext`.
    pub base: String,
    /// The types that follow that in its full name.
    pub suffix: Vec<usize>,
    /// Its full name: `zext.i64.i32`.
    pub name: String,
    /// Whether it is a leaf.
    pub kind: OperatorKind,
    /// Its operands' types.
    pub operands: Vec<usize>,
    /// Its result's type.
    pub result: usize,
    /// The operator that gives the same result with the first two operands exchanged.
    pub swapped: Option<usize>,
}

impl Operator {
    /// How many arguments it is written with.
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
    /// Its name; a home has its type's.
    pub name: String,
    /// Its type.
    pub ty: usize,
    /// What it consists of, with names if there are several.
    pub fields: Vec<(String, Holder)>,
}

/// What can be in a field of a nonterminal, or in an operand of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// A register.
    Registers(Registers),
    /// A member of this class of immediates or names; a symbol too, unless the class is `known`.
    Number(isagen_runtime::ClassId),
    /// A symbol.
    Symbol,
}

/// The left side of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Any tree that the nonterminal derives.
    Nonterminal {
        /// The nonterminal.
        nonterminal: usize,
        /// Its place among the rule's named leaves.
        leaf: usize,
    },
    /// A constant.
    Constant {
        /// Its type.
        ty: usize,
        /// The values that match.
        set: Constants,
        /// Its place among the rule's named leaves, if it has a name.
        leaf: Option<usize>,
    },
    /// An operator.
    Operator {
        /// The operator.
        operator: usize,
        /// The patterns of its operands.
        operands: Vec<Pattern>,
    },
}

/// A rule for one choice of types and one order of operands, in one profile.
#[derive(Clone, Debug)]
pub struct Production {
    /// Which `select` it comes from.
    pub rule: usize,
    /// What it matches.
    pub pattern: Pattern,
    /// The nonterminal that it derives.
    pub result: usize,
    /// What it costs, without its leaves.
    pub cost: u32,
    /// Its position among the profile's bodies.
    pub(crate) body: usize,
}

/// A tree of the IR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// The operator at its root.
    pub operator: usize,
    /// The number, if that is `const`.
    pub constant: Option<i64>,
    /// Its operands.
    pub operands: Vec<Tree>,
}

impl Grammar {
    /// The operator with this full name.
    pub fn operator(&self, name: &str) -> Option<usize> {
        self.operators
            .binary_search_by(|operator| operator.name.as_str().cmp(name))
            .ok()
    }

    /// The operators whose name without types is `base`.
    pub fn family<'a>(&'a self, base: &'a str) -> impl Iterator<Item = usize> + 'a {
        let start = self
            .operators
            .partition_point(|operator| operator.name.as_str() < base);
        (start..self.operators.len()).take_while(move |&index| self.operators[index].base == base)
    }

    /// Whether the target holds every type of `operator`.
    pub fn holds(&self, operator: usize) -> bool {
        let Operator {
            operands, result, ..
        } = &self.operators[operator];
        operands
            .iter()
            .chain([result])
            .all(|&ty| self.types[ty].held)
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
        let operands: Vec<String> = tree
            .operands
            .iter()
            .map(|operand| self.show(operand))
            .collect();
        match (operator.kind, tree.constant) {
            (OperatorKind::Value, _) => operator.name.clone(),
            (_, Some(value)) => format!("{}({value})", operator.name),
            _ => format!("{}({})", operator.name, operands.join(", ")),
        }
    }

    /// `pattern` and every other order of its operands that matches other trees.
    pub(crate) fn orders(&self, pattern: &Pattern) -> Vec<Pattern> {
        let Pattern::Operator { operator, operands } = pattern else {
            return vec![pattern.clone()];
        };
        let mut lists = vec![Vec::new()];
        for operand in operands {
            let orders = self.orders(operand);
            let extend = |list: &Vec<Pattern>| -> Vec<Vec<Pattern>> {
                orders
                    .iter()
                    .map(|order| [list, std::slice::from_ref(order)].concat())
                    .collect()
            };
            lists = lists.iter().flat_map(extend).collect();
        }
        let mut orders: Vec<Pattern> = Vec::new();
        let swaps = self.operators[*operator]
            .swapped
            .map(|swapped| (swapped, 1));
        for (operator, first) in [(*operator, 0)].into_iter().chain(swaps) {
            for mut operands in lists.iter().cloned() {
                if first == 1 {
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

    /// `pattern` in words that do not depend on the order of definitions.
    pub(crate) fn content(&self, pattern: &Pattern, text: &mut String) {
        match pattern {
            Pattern::Nonterminal { nonterminal, .. } => {
                let Nonterminal { name, ty, .. } = &self.nonterminals[*nonterminal];
                let _ = write!(text, "{name}.{},", self.types[*ty].name);
            }
            Pattern::Constant { ty, .. } => {
                let _ = write!(text, "#{},", self.types[*ty].name);
            }
            Pattern::Operator { operator, operands } => {
                let _ = write!(text, "{}(", self.operators[*operator].name);
                operands
                    .iter()
                    .for_each(|operand| self.content(operand, text));
                text.push(')');
            }
        }
    }
}

impl Pattern {
    /// How many operators and constants it covers.
    pub fn size(&self) -> usize {
        match self {
            Self::Nonterminal { .. } => 0,
            Self::Constant { .. } => 1,
            Self::Operator { operands, .. } => 1 + operands.iter().map(Self::size).sum::<usize>(),
        }
    }

    /// Calls `visit` with itself and each pattern in it, and the operand indices that lead there.
    pub fn walk<'a>(&'a self, path: &mut Vec<usize>, visit: &mut impl FnMut(&'a Self, &[usize])) {
        visit(self, path);
        if let Self::Operator { operands, .. } = self {
            for (index, operand) in operands.iter().enumerate() {
                path.push(index);
                operand.walk(path, visit);
                path.pop();
            }
        }
    }

    /// Its named leaves in the order in which they were written, each with the way to it.
    pub fn leaves(&self) -> Vec<(&Self, Vec<usize>)> {
        let mut leaves = Vec::new();
        self.walk(&mut Vec::new(), &mut |pattern, path| {
            if let Self::Nonterminal { leaf, .. }
            | Self::Constant {
                leaf: Some(leaf), ..
            } = pattern
            {
                leaves.push((*leaf, (pattern, path.to_vec())));
            }
        });
        leaves.sort_by_key(|(leaf, _)| *leaf);
        leaves.into_iter().map(|(_, leaf)| leaf).collect()
    }

    /// Whether the two are the same but for their names.
    fn matches_like(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Nonterminal { nonterminal: a, .. },
                Self::Nonterminal { nonterminal: b, .. },
            ) => a == b,
            (Self::Constant { set: a, .. }, Self::Constant { set: b, .. }) => a == b,
            (
                Self::Operator {
                    operator: a,
                    operands: x,
                },
                Self::Operator {
                    operator: b,
                    operands: y,
                },
            ) => a == b && x.iter().zip(y).all(|(x, y)| x.matches_like(y)),
            _ => false,
        }
    }
}
