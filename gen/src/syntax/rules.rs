//! The syntax tree of the selection items, and how it is built.

#![allow(
    missing_docs,
    reason = "fields mirror the grammar, which docs/selection.md explains"
)]

use super::tree::{Expr, Name, Path};
use super::{Builder, Pair, Rule};
use crate::syntax::source::Place;

/// The selection items of a description.
#[derive(Debug, Default)]
pub struct Items {
    pub types: Vec<Type>,
    pub operators: Vec<Operator>,
    pub meanings: Vec<Meaning>,
    /// Each `hold`, whose name is empty.
    pub holds: Vec<Nonterminal>,
    pub nonterminals: Vec<Nonterminal>,
    pub constants: Vec<Constants>,
    pub profiles: Vec<Profile>,
    pub rules: Vec<Select>,
}

/// A `type`: one of the IR, or a set of those.
#[derive(Debug)]
pub struct Type {
    pub name: Name,
    /// Whether the type's constants are signed, and how many bits they have.
    pub bits: Option<(bool, i64)>,
    /// The types in the set, if the name stands for a set.
    pub members: Vec<Name>,
    /// The types after each `else`. A profile that is without the members takes the first of these
    /// that it has.
    pub fallbacks: Vec<Name>,
}

/// An `operator` item, which declares each of `names` for each choice of its type parameters.
#[derive(Debug)]
pub struct Operator {
    pub names: Vec<Name>,
    pub parameters: Vec<(Name, Vec<Name>)>,
    pub operands: Vec<Name>,
    pub result: Name,
    /// For each name, the operator that it becomes when its first two operands change places. An
    /// operator that commutes becomes itself.
    pub swaps: Vec<Name>,
}

/// A `meaning`, of some operators or of a modifier.
#[derive(Debug)]
pub struct Meaning {
    pub name: TypedName,
    /// Where the name is written.
    pub place: Place,
    pub is_modifier: bool,
    pub parameters: Vec<Name>,
    pub value: Expr,
    pub assumes: Option<Expr>,
    pub allows: Option<Expr>,
}

/// A `nonterminal` or a `hold`.
#[derive(Debug)]
pub struct Nonterminal {
    pub name: Name,
    pub types: Vec<Name>,
    pub fields: Vec<Holder>,
    /// The condition after `where`, which says how the fields stand for a value.
    pub relation: Option<Expr>,
}

/// A field of a nonterminal or of a home, such as `base: Gpr` or `R[2]`.
#[derive(Debug)]
pub struct Holder {
    /// Empty in a lone field.
    pub name: Name,
    pub class: Name,
    pub span: Option<i64>,
}

/// A set such as `constants Bit = 1 << n for n in 0..63`.
#[derive(Debug)]
pub struct Constants {
    pub name: Name,
    pub formula: Expr,
    pub variable: Name,
    pub range: Interval,
}

/// A number or a range of numbers, with both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
    pub place: Place,
}

/// A `profile`.
#[derive(Debug)]
pub struct Profile {
    /// The profile's CPUs and features, joined by spaces.
    pub name: Name,
    pub features: Vec<Name>,
    /// The operators after `only` or `without`.
    pub operators: Vec<Name>,
    pub without: bool,
}

impl Profile {
    /// Whether `name` stands after the profile's `without`.
    pub fn is_without(&self, name: &str) -> bool {
        self.without && self.operators.iter().any(|it| it.text == name)
    }
}

/// A `select` rule.
#[derive(Debug)]
pub struct Select {
    /// Where the whole rule is.
    pub place: Place,
    /// The rule's text, with single spaces.
    pub text: String,
    pub pattern: Pattern,
    pub result: Option<Name>,
    /// Each line of the body, after the names that its `let` binds.
    pub body: Vec<(Vec<Name>, Value)>,
    pub cost: Option<(i64, Place)>,
    pub needs: Option<Expr>,
}

#[derive(Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub place: Place,
}

#[derive(Debug)]
pub enum PatternKind {
    /// A name, with the class, set, type or nonterminal after it.
    Name(Name, Option<TypedName>),
    Numbers(Option<Name>, Interval),
    Operator(TypedName, Vec<Pattern>),
}

/// Names joined by dots, each of which may be a choice: `fma|fmuladd.f32`.
pub type TypedName = Vec<Vec<Name>>;

/// A line of a rule's body, or an argument in one.
#[derive(Debug)]
pub enum Value {
    Expr(Expr),
    Call(Call),
    /// A library function, and the call of it.
    Library(Name, Call),
    List(Vec<Value>, Place),
}

#[derive(Debug)]
pub struct Call {
    pub target: Path,
    pub arguments: Vec<(Option<Name>, Value)>,
    pub place: Place,
}

impl Value {
    /// Where the value is written.
    pub fn place(&self) -> Place {
        match self {
            Self::Expr(expr) => expr.place,
            Self::Call(call) | Self::Library(_, call) => call.place,
            Self::List(_, place) => *place,
        }
    }
}

/// The children of `pair` that are a `rule`.
fn all<'i>(pair: &Pair<'i>, rule: Rule) -> impl Iterator<Item = Pair<'i>> + use<'i> {
    pair.clone()
        .into_inner()
        .filter(move |child| child.as_rule() == rule)
}

fn first<'i>(pair: &Pair<'i>, rule: Rule) -> Option<Pair<'i>> {
    all(pair, rule).next()
}

impl Builder<'_> {
    /// Adds a `rule_item` to `items`.
    pub(super) fn rule_item(&mut self, pair: &Pair<'_>, items: &mut Items) -> Option<()> {
        let name = self.name_in(pair);
        match pair.as_rule() {
            Rule::type_item => {
                let signed = first(pair, Rule::kw_signed).is_some();
                items.types.push(Type {
                    name,
                    bits: self.number_in(pair).map(|bits| (signed, bits)),
                    members: self.names_in(pair, Rule::name_choice),
                    fallbacks: self.names_in(pair, Rule::fallbacks),
                });
            }
            Rule::operator_item => items.operators.push(self.operator(pair, name)?),
            Rule::meaning_item => items.meanings.push(self.meaning(pair)?),
            Rule::hold_item => items.holds.push(self.nonterminal(pair, name)),
            Rule::nonterminal_item => items.nonterminals.push(self.nonterminal(pair, name)),
            Rule::constants_item => items.constants.push(Constants {
                name,
                formula: self.expr(first(pair, Rule::expr)?),
                variable: self.names(pair.clone()).pop()?,
                range: self.interval(first(pair, Rule::interval)?),
            }),
            Rule::profile_item => {
                let features = self.names(pair.clone());
                let words = Vec::from_iter(features.iter().map(|word| word.text.as_str()));
                let listed =
                    all(pair, Rule::operator_list).flat_map(|it| all(&it, Rule::full_name));
                items.profiles.push(Profile {
                    name: Name::new(words.join(" "), name.place.to(features.last()?.place)),
                    features,
                    operators: listed.map(|it| self.name(&it)).collect(),
                    without: first(pair, Rule::kw_without).is_some(),
                });
            }
            _ => items.rules.push(self.select(pair)?),
        }
        Some(())
    }

    fn nonterminal(&mut self, pair: &Pair<'_>, name: Name) -> Nonterminal {
        let types = self.names_in(pair, Rule::name_choice);
        let fields = all(pair, Rule::named_holder).chain(first(pair, Rule::holder));
        let fields = fields.map(|field| {
            let (name, holder) = match first(&field, Rule::holder) {
                Some(holder) => (self.name_in(&field), holder),
                None => (Name::default(), field),
            };
            let (class, span) = (self.name_in(&holder), self.number_in(&holder));
            Holder { name, class, span }
        });
        Nonterminal {
            name,
            types,
            fields: fields.collect(),
            relation: self.expr_after(pair, Rule::constraint),
        }
    }

    fn meaning(&mut self, pair: &Pair<'_>) -> Option<Meaning> {
        let name = first(pair, Rule::typed_name)?;
        Some(Meaning {
            place: self.place(&name),
            name: name.into_inner().map(|it| self.names(it)).collect(),
            is_modifier: first(pair, Rule::kw_modifier).is_some(),
            parameters: self.names_in(pair, Rule::parameters),
            value: self.expr(first(pair, Rule::expr)?),
            assumes: self.expr_after(pair, Rule::assumes),
            allows: self.expr_after(pair, Rule::allows),
        })
    }

    /// The expression in the child of `pair` that is a `rule`, such as `needs`.
    fn expr_after(&mut self, pair: &Pair<'_>, rule: Rule) -> Option<Expr> {
        first(pair, rule).and_then(|clause| self.exprs(clause).pop())
    }

    /// The first name among the children of `pair`; an empty one at `pair` if there is none.
    fn name_in(&self, pair: &Pair<'_>) -> Name {
        let nameless = || Name::new("", self.place(pair));
        first(pair, Rule::name).map_or_else(nameless, |name| self.name(&name))
    }

    fn names_in(&self, pair: &Pair<'_>, rule: Rule) -> Vec<Name> {
        first(pair, rule).map_or(Vec::new(), |names| self.names(names))
    }

    fn number_in(&mut self, pair: &Pair<'_>) -> Option<i64> {
        first(pair, Rule::number).map(|number| self.number(&number))
    }

    fn interval(&mut self, pair: Pair<'_>) -> Interval {
        let place = self.place(&pair);
        let ends: Vec<i64> = pair.into_inner().map(|end| self.number(&end)).collect();
        Interval {
            low: ends[0],
            high: ends[ends.len() - 1],
            place,
        }
    }

    fn operator(&self, pair: &Pair<'_>, result: Name) -> Option<Operator> {
        let mut runs = all(pair, Rule::name_run).map(|run| self.names(run));
        let names = runs.next()?;
        let commutes = first(pair, Rule::kw_commutes).map(|_| names.clone());
        let parameters =
            all(pair, Rule::type_parameters).flat_map(|it| all(&it, Rule::type_parameter));
        Some(Operator {
            swaps: runs.next().or(commutes).unwrap_or_default(),
            names,
            parameters: parameters
                .map(|it| (self.name_in(&it), self.names_in(&it, Rule::name_choice)))
                .collect(),
            operands: self.names_in(pair, Rule::parameters),
            result,
        })
    }

    fn select(&mut self, pair: &Pair<'_>) -> Option<Select> {
        let block = first(pair, Rule::rule_block).unwrap_or_else(|| pair.clone());
        let body = block.into_inner().filter_map(|line| {
            let names = self.names_in(&line, Rule::names);
            match line.as_rule() {
                Rule::rule_let => Some((names, self.rule_values(line).pop()?)),
                _ => Some((names, self.rule_value(line)?)),
            }
        });
        Some(Select {
            body: body.collect(),
            place: self.place(pair),
            text: Vec::from_iter(pair.as_str().split_whitespace()).join(" "),
            pattern: self.pattern(first(pair, Rule::pattern)?)?,
            result: self.names(pair.clone()).pop(),
            cost: first(pair, Rule::number).map(|cost| (self.number(&cost), self.place(&cost))),
            needs: self.expr_after(pair, Rule::needs),
        })
    }

    fn pattern(&mut self, pair: Pair<'_>) -> Option<Pattern> {
        let (place, name) = (self.place(&pair), self.names(pair.clone()).pop());
        let typed = first(&pair, Rule::typed_name);
        let typed: Option<TypedName> =
            typed.map(|it| it.into_inner().map(|it| self.names(it)).collect());
        let kind = match (name, typed, first(&pair, Rule::patterns)) {
            (name, None, _) => {
                PatternKind::Numbers(name, self.interval(first(&pair, Rule::interval)?))
            }
            (Some(name), typed, _) => PatternKind::Name(name, typed),
            (None, Some(typed), Some(operands)) => {
                let operands = all(&operands, Rule::pattern).map(|operand| self.pattern(operand));
                PatternKind::Operator(typed, operands.collect::<Option<_>>()?)
            }
            (None, Some(typed), None) => match &typed.concat()[..] {
                [name] => PatternKind::Name(name.clone(), None),
                _ => {
                    self.unexpected(place.end as usize, "`(`", place.start as usize);
                    return None;
                }
            },
        };
        Some(Pattern { kind, place })
    }

    fn rule_values(&mut self, pair: Pair<'_>) -> Vec<Value> {
        pair.into_inner()
            .filter_map(|child| self.rule_value(child))
            .collect()
    }

    /// `pair` as a value, if it is one.
    fn rule_value(&mut self, pair: Pair<'_>) -> Option<Value> {
        let place = self.place(&pair);
        Some(match pair.as_rule() {
            Rule::expr => Value::Expr(self.expr(pair)),
            Rule::rule_list => Value::List(self.rule_values(pair), place),
            Rule::rule_call => {
                let arguments = all(&pair, Rule::rule_argument).filter_map(|argument| {
                    let label = first(&argument, Rule::label).map(|label| self.name(&label));
                    Some((label, self.rule_values(argument).pop()?))
                });
                let call = Call {
                    arguments: arguments.collect(),
                    target: first(&pair, Rule::path).map_or(Path::default(), |it| self.path(it)),
                    place,
                };
                match first(&pair, Rule::string) {
                    Some(name) => Value::Library(self.string(name), call),
                    None => Value::Call(call),
                }
            }
            _ => return None,
        })
    }
}
