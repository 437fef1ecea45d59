//! What a search looks for, and what it finds.
//!
//! A *shape* is a pattern whose leaves are only numbered holes. With a [`Leaf`] for each hole and a
//! nonterminal to derive, it is a goal. Goals with the same leaves share their test inputs.

use std::rc::Rc;

use isagen_gen::select::{Constants, Grammar, OperatorKind, Pattern, Tree};
use isagen_runtime::{ClassId, FormId, Register};

/// What stands in a hole of a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Leaf {
    /// Any value, as this nonterminal.
    Held(usize),
    /// One constant of a type. A rule that is found for it is then widened to others.
    Constant(usize, i64),
}

impl Leaf {
    pub fn ty(self, grammar: &Grammar) -> usize {
        match self {
            Self::Held(nonterminal) => grammar.nonterminals[nonterminal].ty,
            Self::Constant(ty, _) => ty,
        }
    }

    pub fn number(self) -> Option<i64> {
        match self {
            Self::Held(_) => None,
            Self::Constant(_, number) => Some(number),
        }
    }

    /// The leaf as the one with this position in a pattern.
    pub fn pattern(self, leaf: usize) -> Pattern {
        match self {
            Self::Held(nonterminal) => Pattern::Nonterminal { nonterminal, leaf },
            Self::Constant(ty, number) => Pattern::Constant {
                ty,
                set: Constants::listed([number]),
                leaf: Some(leaf),
            },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub shape: &'a Pattern,
    pub leaves: &'a [Leaf],
    pub result: usize,
}

impl Goal<'_> {
    pub fn pattern(&self) -> Pattern {
        with_leaves(self.shape, &mut |index, _| {
            self.leaves[index].pattern(index)
        })
    }
}

/// `pattern` with each leaf replaced by what `replace` makes of its position and of it.
pub fn with_leaves(
    pattern: &Pattern,
    replace: &mut dyn FnMut(usize, &Pattern) -> Pattern,
) -> Pattern {
    fn visit(pattern: &Pattern, replace: &mut dyn FnMut(&Pattern) -> Pattern) -> Pattern {
        match pattern {
            Pattern::Operator { operator, operands } => Pattern::Operator {
                operator: *operator,
                operands: operands.iter().map(|it| visit(it, replace)).collect(),
            },
            leaf => replace(leaf),
        }
    }
    let mut positions = 0..;
    visit(pattern, &mut |leaf| {
        replace(positions.next().unwrap_or(0), leaf)
    })
}

/// The operator at the top of `pattern`, unless that is a leaf.
pub fn root(pattern: &Pattern) -> Option<usize> {
    match *pattern {
        Pattern::Operator { operator, .. } => Some(operator),
        _ => None,
    }
}

/// How many operators `pattern` has.
pub fn operators(pattern: &Pattern) -> usize {
    usize::from(root(pattern).is_some()) + pattern.operands().iter().map(operators).sum::<usize>()
}

/// A member of `set` that is far from its ends and from zero, and so has little that is special.
pub fn typical(set: &Constants) -> Option<i64> {
    set.nth((set.count() * 5 / 7) as u64)
}

/// The shape of `pattern`, and its leaves with a typical member for each set of constants.
pub fn take_apart(pattern: &Pattern) -> (Pattern, Vec<Leaf>) {
    let mut leaves = Vec::new();
    let shape = with_leaves(pattern, &mut |index, leaf| {
        leaves.push(match *leaf {
            Pattern::Constant { ty, ref set, .. } => Leaf::Constant(ty, typical(set).unwrap_or(0)),
            Pattern::Nonterminal { nonterminal, .. } => Leaf::Held(nonterminal),
            Pattern::Operator { .. } => unreachable!("an operator is no leaf"),
        });
        leaves[index].pattern(index)
    });
    (shape, leaves)
}

/// The pattern that matches just `tree`.
pub fn pattern_of(grammar: &Grammar, tree: &Tree) -> Pattern {
    let own = &grammar.operators[tree.operator];
    match (own.kind, tree.constant) {
        (OperatorKind::Value, _) => Leaf::Held(grammar.types[own.result].home()).pattern(0),
        (_, Some(number)) => Leaf::Constant(own.result, number).pattern(0),
        _ => Pattern::Operator {
            operator: tree.operator,
            operands: tree
                .operands
                .iter()
                .map(|it| pattern_of(grammar, it))
                .collect(),
        },
    }
}

/// A value in the body of a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// A field of a leaf, by their positions.
    Field(usize, usize),
    /// A constant register.
    Register(Register),
    Number(i64),
    /// A condition on the flags: an enum, and one of its values.
    Condition(ClassId, u16),
    /// What the derivation with this position makes of the constant leaf with that one.
    Derived {
        derivation: usize,
        leaf: usize,
    },
    /// `lo` or `hi` of a pair, with the bits in each.
    Half {
        pair: Rc<Code>,
        index: usize,
        bits: u16,
    },
    /// A register of so many bits in the width of a class, which has the second number of bits.
    View {
        whole: Rc<Code>,
        class: ClassId,
        bits: [u16; 2],
    },
    /// A pair of a class, made of two halves that have so many bits.
    Pair {
        class: ClassId,
        bits: u16,
        halves: Vec<Rc<Code>>,
    },
    /// The first output or the effect of an instruction.
    Apply(FormId, Vec<Rc<Code>>),
    /// The fields of this nonterminal.
    Fields(usize, Vec<Rc<Code>>),
}

impl Code {
    pub fn arguments(&self) -> &[Rc<Self>] {
        match self {
            Self::Half { pair: one, .. } | Self::View { whole: one, .. } => {
                std::slice::from_ref(one)
            }
            Self::Pair { halves: all, .. } | Self::Apply(_, all) | Self::Fields(_, all) => all,
            _ => &[],
        }
    }

    /// The code and all that it is made of, each once and after its arguments.
    pub fn nodes(&self) -> Vec<&Self> {
        let mut nodes = Vec::new();
        for node in self
            .arguments()
            .iter()
            .flat_map(|it| it.nodes())
            .chain([self])
        {
            nodes.extend((!nodes.contains(&node)).then_some(node));
        }
        nodes
    }

    /// The instructions, in order.
    pub fn forms(&self) -> Vec<FormId> {
        let forms = self.nodes().into_iter().filter_map(|node| match node {
            Self::Apply(form, _) => Some(*form),
            _ => None,
        });
        forms.collect()
    }

    /// The code with each [`Code::Number`] replaced by what `replace` makes of it.
    pub fn with_numbers(&self, replace: &dyn Fn(i64) -> Self) -> Self {
        let mut copy = self.clone();
        let arguments = match &mut copy {
            Self::Number(number) => return replace(*number),
            Self::Half { pair: one, .. } | Self::View { whole: one, .. } => {
                std::slice::from_mut(one)
            }
            Self::Pair { halves: all, .. } | Self::Apply(_, all) | Self::Fields(_, all) => all,
            _ => &mut [],
        };
        for argument in arguments {
            *argument = Rc::new(argument.with_numbers(replace));
        }
        copy
    }
}

/// A rule that agrees with the meanings on test inputs.
#[derive(Clone, Debug)]
pub struct Rule {
    pub pattern: Pattern,
    pub result: usize,
    pub code: Code,
    pub cost: u32,
}
