//! Builds expressions, strings and bit positions.

use std::iter::Peekable;

use isagen_runtime::tables::program::Op;
use pest::iterators::Pairs;

use super::items::Children;
use super::tree::{Expr, ExprKind, Name, Path, Position, Positions, Variable};
use super::{Builder, Pair, Rule};
use crate::syntax::source::Place;

/// The most terms and operators in an expression, which bounds the depth of its tree.
const MAX_TERMS: usize = 1024;

/// The operators, by rising precedence. `&&` and `||` are told from `&` and `|` by their text.
const OPERATORS: [&[(&str, Op)]; 9] = [
    &[("||", Op::Or)],
    &[("&&", Op::And)],
    &[
        ("==", Op::Equal),
        ("!=", Op::NotEqual),
        ("<", Op::Less),
        ("<=", Op::LessOrEqual),
        (">", Op::Greater),
        (">=", Op::GreaterOrEqual),
    ],
    &[("|", Op::Or)],
    &[("^", Op::Xor)],
    &[("&", Op::And)],
    &[("<<", Op::ShiftLeft), (">>", Op::ShiftRight)],
    &[("+", Op::Add), ("-", Op::Subtract)],
    &[("*", Op::Multiply), ("/", Op::Divide), ("%", Op::Remainder)],
];

fn operator(text: &str) -> Option<(usize, Op)> {
    OPERATORS
        .iter()
        .enumerate()
        .find_map(|(precedence, level)| {
            level
                .iter()
                .find(|(sign, _)| *sign == text)
                .map(|&(_, op)| (precedence, op))
        })
}

/// The pairs within `pair`. Of a block, only the longest statement counts: the others add no depth.
fn terms(pair: Pair<'_>) -> usize {
    let is_block = pair.as_rule() == Rule::block;
    let inner = pair.into_inner().map(|it| 1 + terms(it));
    if is_block {
        inner.max().unwrap_or(0)
    } else {
        inner.sum()
    }
}

pub(crate) fn number_at(number: i64, place: Place) -> Expr {
    Expr {
        kind: ExprKind::Number(number),
        place,
    }
}

impl Builder<'_> {
    /// The value of a `number`, or of a rule that puts a minus sign before one.
    pub fn number(&mut self, pair: &Pair<'_>) -> i64 {
        let text = pair.as_str();
        let digits = text.trim_start_matches(['-', ' ']).replace('_', "");
        let parsed = match digits.split_at_checked(2) {
            Some(("0x", digits)) => u64::from_str_radix(digits, 16),
            Some(("0b", digits)) => u64::from_str_radix(digits, 2),
            _ => digits.parse(),
        };
        let magnitude = parsed.unwrap_or_else(|_| {
            self.report
                .error(
                    self.place(pair),
                    format!("`{text}` is not a number of at most 64 bits"),
                )
                .hint("write it as in 42, 0x2a or 0b10_1010");
            0
        }) as i64;
        if text.starts_with('-') {
            magnitude.wrapping_neg()
        } else {
            magnitude
        }
    }

    /// The text of a `string`, or of a `name`.
    pub fn string(&self, pair: Pair<'_>) -> Name {
        if pair.as_rule() == Rule::name {
            return self.name(&pair);
        }
        let place = self.place(&pair);
        let pieces = pair.into_inner().map(|piece| match piece.as_rule() {
            Rule::escape => &piece.as_str()[1..],
            Rule::plain => piece.as_str(),
            _ => "",
        });
        Name {
            text: pieces.collect(),
            place,
        }
    }

    /// A `path`, or a rule of the same shape.
    pub fn path(&self, pair: Pair<'_>) -> Path {
        Path {
            dollar: pair.as_str().starts_with('$'),
            place: self.place(&pair),
            names: self.names(pair),
        }
    }

    pub fn positions(&mut self, pair: Pair<'_>) -> Positions {
        let place = self.place(&pair);
        let parts = pair.into_inner().map(|part| match part.as_rule() {
            Rule::name => Position::Variable(self.name(&part)),
            _ if part.as_str().contains('(') => {
                let ends = Vec::from_iter(part.into_inner().map(|end| self.word(end)));
                Position::Computed([0, ends.len() - 1].map(|it| ends[it].clone()).into())
            }
            _ => {
                let ends: Vec<_> = part.into_inner().map(|end| self.number(&end)).collect();
                Position::Range(ends[0], ends[ends.len() - 1])
            }
        });
        Positions {
            parts: parts.collect(),
            place,
        }
    }

    /// A term, or an expression that is `computed` in parentheses.
    pub fn word(&mut self, pair: Pair<'_>) -> Expr {
        let inner = pair.clone().into_inner().next();
        let inner = inner.filter(|_| pair.as_rule() == Rule::computed);
        self.expr(inner.unwrap_or(pair))
    }

    /// The expressions among the children of `pair`.
    pub fn exprs(&mut self, pair: Pair<'_>) -> Vec<Expr> {
        let exprs = pair
            .into_inner()
            .filter(|it| matches!(it.as_rule(), Rule::expr | Rule::test | Rule::block));
        exprs.map(|expr| self.expr(expr)).collect()
    }

    /// An `expr` or a `test`, or any one term of them.
    pub fn expr(&mut self, pair: Pair<'_>) -> Expr {
        let place = self.place(&pair);
        let kind = match pair.as_rule() {
            Rule::number | Rule::word => ExprKind::Number(self.number(&pair)),
            Rule::string => ExprKind::Text(self.string(pair).text),
            Rule::name => ExprKind::Path(Path {
                dollar: false,
                names: vec![self.name(&pair)],
                place,
            }),
            Rule::path => ExprKind::Path(self.path(pair)),
            Rule::reference => {
                let mut children = pair.into_inner();
                let path = children
                    .next()
                    .map(|path| self.path(path))
                    .unwrap_or_default();
                match children.next() {
                    Some(arguments) => ExprKind::Call(path, self.exprs(arguments)),
                    None => ExprKind::Path(path),
                }
            }
            Rule::conditional => return self.conditional(pair),
            Rule::block => {
                let mut steps = self.steps(pair.into_inner());
                match &steps[..] {
                    [only] if !matches!(only.kind, ExprKind::Let(..)) => return steps.remove(0),
                    _ => ExprKind::Block(steps),
                }
            }
            _ if pair.as_str().len() > MAX_TERMS && terms(pair.clone()) > MAX_TERMS => {
                self.report
                    .error(place, "this expression is too long")
                    .hint("move parts of it into functions");
                ExprKind::Number(0)
            }
            _ => return self.operation(&mut pair.into_inner().peekable(), 0, place),
        };
        Expr { kind, place }
    }

    /// A `typed`.
    pub fn variable(&mut self, pair: Pair<'_>) -> Option<Variable> {
        let mut parts = pair.into_inner();
        Some(Variable {
            name: self.name(&parts.next()?),
            ty: parts.nth(1).map(|ty| self.expr(ty)),
            mutable: false,
        })
    }

    /// The statements among `pairs`, which are the children of a `block` or a `does`.
    pub fn steps<'i>(&mut self, pairs: impl Iterator<Item = Pair<'i>>) -> Vec<Expr> {
        let (mut pairs, mut steps) = (pairs.peekable(), Vec::new());
        while let Some(pair) = pairs.next() {
            let place = self.place(&pair);
            let child = |rule| pair.clone().into_inner().find(|it| it.as_rule() == rule);
            let kind = match pair.as_rule() {
                Rule::let_step => {
                    let mutable = child(Rule::kw_mut).is_some();
                    let variable = child(Rule::typed).and_then(|it| self.variable(it));
                    let parts = variable.zip(self.exprs(pair).pop());
                    parts.map(|(it, value)| {
                        ExprKind::Let(Box::new(Variable { mutable, ..it }), Box::new(value))
                    })
                }
                Rule::for_loop => {
                    let name = child(Rule::name).map(|it| self.name(&it));
                    let parts = name.zip(self.exprs(pair).try_into().ok());
                    parts.map(|(name, parts)| ExprKind::For(name, parts))
                }
                Rule::expr => {
                    let first = self.expr(pair);
                    let sign = pairs.next_if(|it| it.as_rule() == Rule::assign);
                    steps.push(match sign.and_then(|sign| Some((sign, pairs.next()?))) {
                        Some((sign, value)) => {
                            let op = operator(sign.as_str().trim_end_matches('='));
                            let value = self.expr(value);
                            Expr {
                                place: first.place.to(value.place),
                                kind: ExprKind::Assign(op.map(|it| it.1), Box::new([first, value])),
                            }
                        }
                        None => first,
                    });
                    None
                }
                _ => None,
            };
            steps.extend(kind.map(|kind| Expr { kind, place }));
        }
        steps
    }

    fn conditional(&mut self, pair: Pair<'_>) -> Expr {
        let whole = self.place(&pair);
        let mut parts = self.exprs(pair);
        let has_else = parts.len() % 2 == 1;
        let mut result = parts.pop_if(|_| has_else).unwrap_or(Expr {
            kind: ExprKind::Block(Vec::new()),
            place: whole,
        });
        while let (Some(then), Some(test)) = (parts.pop(), parts.pop()) {
            result = Expr {
                kind: ExprKind::If(Box::new([test, then, result])),
                place: whole,
            };
        }
        result
    }

    fn operation(
        &mut self,
        pairs: &mut Peekable<Pairs<'_, Rule>>,
        least: usize,
        whole: Place,
    ) -> Expr {
        let mut left = self.unary(pairs, whole);
        while let Some((precedence, op)) = pairs.peek().and_then(|it| operator(it.as_str()))
            && precedence >= least
        {
            pairs.next();
            let right = self.operation(pairs, precedence + 1, whole);
            let (place, sides) = (left.place.to(right.place), Box::new([left, right]));
            let kind = match precedence {
                0 => ExprKind::Or(sides),
                1 => ExprKind::And(sides),
                _ => ExprKind::Binary(op, sides),
            };
            left = Expr { kind, place };
        }
        left
    }

    fn unary(&mut self, pairs: &mut Peekable<Pairs<'_, Rule>>, whole: Place) -> Expr {
        let signs: Vec<_> =
            std::iter::from_fn(|| pairs.next_if(|it| it.as_rule() == Rule::prefix)).collect();
        let mut result = pairs
            .next()
            .map_or(number_at(0, whole), |term| self.expr(term));
        if let Some(close) = pairs.next_if(|it| it.as_rule() == Rule::close_paren) {
            let open = self.text[..result.place.start as usize]
                .rfind('(')
                .unwrap_or(0);
            result.place = self.between(open, close.as_span().end());
        }
        while let Some(suffix) =
            pairs.next_if(|it| matches!(it.as_rule(), Rule::slice | Rule::lane))
        {
            let (place, is_lane) = (
                result.place.to(self.place(&suffix)),
                suffix.as_rule() == Rule::lane,
            );
            let parts = Vec::from_iter(Children::of(suffix).map(|it| self.expr(it)));
            let parts = Box::new([result, parts[0].clone(), parts[parts.len() - 1].clone()]);
            let kind = if is_lane {
                ExprKind::Lane(parts)
            } else {
                ExprKind::Slice(parts)
            };
            result = Expr { kind, place };
        }
        for sign in signs.iter().rev() {
            let place = self.place(sign).to(result.place);
            let kind = match (sign.as_str(), &result.kind) {
                ("-", ExprKind::Number(number)) => ExprKind::Number(number.wrapping_neg()),
                ("-", _) => ExprKind::Binary(Op::Subtract, Box::new([number_at(0, place), result])),
                ("~", _) => ExprKind::Binary(Op::Xor, Box::new([number_at(-1, place), result])),
                _ => ExprKind::Not(Box::new(result)),
            };
            result = Expr { kind, place };
        }
        result
    }
}
