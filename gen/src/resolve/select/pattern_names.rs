//! Resolves the names on the left side of a rule to all that they could mean.

use std::cell::OnceCell;

use super::declare::Declarations;
use super::pattern::{Shape, ShapeKind, type_list};
use super::ranges::members;
use crate::model::select::constants::Constants;
use crate::model::select::grammar::{Holder, OperatorKind};
use crate::resolve::Lowering;
use crate::syntax::rules::{self, PatternKind, TypedName};
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

const MAX_NODES: usize = 16;

pub(super) struct PatternResolver<'r, 'l, 'a> {
    pub lowering: &'r mut Lowering<'l>,
    pub declarations: &'r Declarations,
    pub names: Vec<&'a Name>,
    pub nodes: usize,
}

impl<'a> PatternResolver<'_, '_, 'a> {
    pub fn shape(&mut self, pattern: &'a rules::Pattern) -> Option<Shape> {
        let (grammar, place) = (&self.declarations.grammar, pattern.place);
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            let message = format!("a pattern has at most {MAX_NODES} nodes");
            return self
                .lowering
                .refuse(place, message, "make a part of it a nonterminal");
        }
        let types = (0..grammar.types.len()).collect();
        let kind = match &pattern.kind {
            PatternKind::Name(name, None) => ShapeKind::Nonterminal {
                choices: types,
                leaf: self.bind(name)?,
            },
            PatternKind::Name(name, Some(class)) => {
                let leaf = self.bind(name)?;
                self.constrained(leaf, class)?
            }
            PatternKind::Numbers(name, range) => {
                let leaf = match name {
                    Some(name) => Some(self.bind(name)?),
                    None => None,
                };
                ShapeKind::Constant {
                    types,
                    set: Constants::range(range.low, range.high),
                    leaf,
                }
            }
            PatternKind::Operator(name, operands) => {
                let choices =
                    self.declarations
                        .operators_named(self.lowering, name, operands.len(), place);
                let operands: Vec<_> = operands.iter().map(|operand| self.shape(operand)).collect();
                let (choices, mut operands) =
                    (choices?, operands.into_iter().collect::<Option<Vec<_>>>()?);
                match grammar.operators[choices[0]].kind {
                    OperatorKind::Inner => ShapeKind::Operator { choices, operands },
                    _ => self.constant(&choices, operands.pop()?)?,
                }
            }
        };
        Some(Shape {
            kind,
            place,
            known: vec![OnceCell::new(); grammar.types.len()],
        })
    }

    fn bind(&mut self, name: &'a Name) -> Option<usize> {
        if let Some(first) = self.names.iter().find(|known| known.text == name.text) {
            (self.lowering.report)
                .error(
                    name.place,
                    format!("`{}` stands twice in this pattern", name.text),
                )
                .label(first.place, "first here")
                .hint(
                    "a rule cannot ask that two trees are equal; declare an operator for the whole",
                );
            return None;
        }
        self.names.push(name);
        Some(self.names.len() - 1)
    }

    /// `const.T(inner)`.
    fn constant(&mut self, choices: &[usize], inner: Shape) -> Option<ShapeKind> {
        let grammar = &self.declarations.grammar;
        let mut types: Vec<usize> = choices
            .iter()
            .map(|&it| grammar.operators[it].result)
            .collect();
        match inner.kind {
            ShapeKind::Nonterminal { choices, leaf }
                if choices.iter().copied().eq(0..grammar.types.len()) =>
            {
                Some(ShapeKind::Constant {
                    types,
                    set: Constants::range(i64::MIN, i64::MAX),
                    leaf: Some(leaf),
                })
            }
            ShapeKind::Constant {
                types: inner,
                set,
                leaf,
            } => {
                types.retain(|ty| inner.contains(ty));
                Some(ShapeKind::Constant { types, set, leaf })
            }
            _ => self.lowering.refuse(
                inner.place,
                "expected a constant",
                "write `const(c)`, `const(c: s8)` or `const(0)`",
            ),
        }
    }

    /// The nonterminals that `name` stands for: its own, or the homes of some types.
    pub fn nonterminals(&self, name: &Name) -> Option<Vec<usize>> {
        let Declarations { grammar, types, .. } = self.declarations;
        let class = self.lowering.model.classes.get_index_of(&name.text);
        let is_named = |&index: &usize| {
            let nonterminal = &grammar.nonterminals[index];
            let is_in_class = match nonterminal.fields[..] {
                [(_, Holder::Registers(it))] => Some(it.class.index()) == class,
                _ => false,
            };
            nonterminal.name == name.text || is_in_class && index == nonterminal.ty
        };
        let named: Vec<usize> = (0..grammar.nonterminals.len()).filter(is_named).collect();
        types
            .get(&name.text)
            .cloned()
            .or((!named.is_empty()).then_some(named))
    }

    /// `name: class`.
    fn constrained(&mut self, leaf: usize, class: &TypedName) -> Option<ShapeKind> {
        let Declarations {
            grammar, constants, ..
        } = self.declarations;
        let (name, types) = match &class[..] {
            [names] if names.len() == 1 => (&names[0], (0..grammar.types.len()).collect()),
            [names, types] if names.len() == 1 => (
                &names[0],
                self.declarations.types_named(self.lowering, types)?,
            ),
            _ => {
                return self.lowering.refuse(
                    class[0][0].place,
                    "expected one name",
                    "write `x: Low` or `x: Low.i32|i64`",
                );
            }
        };
        if let Some(mut choices) = self.nonterminals(name) {
            choices.retain(|&choice| types.contains(&grammar.nonterminals[choice].ty));
            return Some(ShapeKind::Nonterminal { choices, leaf });
        }
        if let Some(set) = constants.get(&name.text) {
            return Some(ShapeKind::Constant {
                types,
                set: set.clone(),
                leaf: Some(leaf),
            });
        }
        // A class like `s12` that only patterns name stays out of the model.
        let declared = self.lowering.model.classes.len();
        let Some(class) = self.lowering.find_class(&name.text) else {
            let nonterminals = grammar.nonterminals.iter().map(|it| &it.name);
            let known = nonterminals
                .chain(constants.keys())
                .chain(self.lowering.model.classes.keys());
            self.lowering.report.unknown(
                name.place,
                "class or nonterminal",
                &name.text,
                known.map(String::as_str),
            );
            return None;
        };
        let (model, definition) = (&self.lowering.model, self.lowering.model.class(class));
        let is_plain =
            !definition.is_named() && !model.expressions.reads(definition.constraint).features;
        let set = members(model, Default::default(), class).filter(|_| is_plain);
        self.lowering.model.classes.truncate(declared);
        let message = format!(
            "`{}` is neither a home nor a class with a fixed list of numbers",
            name.text
        );
        let set = set.or_else(|| {
            self.lowering.refuse(
                name.place,
                message,
                "declare a `hold`, a `nonterminal` or `constants`",
            )
        })?;
        Some(ShapeKind::Constant {
            types,
            set,
            leaf: Some(leaf),
        })
    }

    /// Reports the innermost part of `shape` that has no type; `Some` if there is none.
    pub fn blame(&mut self, shape: &Shape) -> Option<()> {
        let grammar = &self.declarations.grammar;
        if !shape.types(grammar).is_empty() {
            return Some(());
        }
        let ShapeKind::Operator { choices, operands } = &shape.kind else {
            return self.lowering.refuse(
                shape.place,
                "nothing of this type matches this",
                "check its type and its range",
            );
        };
        operands
            .iter()
            .try_for_each(|operand| self.blame(operand))?;
        let mut choices = choices.clone();
        for (index, operand) in operands.iter().enumerate() {
            let (types, operator) = (operand.types(grammar), &grammar.operators[choices[0]]);
            let wanted = type_list(
                grammar,
                choices
                    .iter()
                    .map(|&it| grammar.operators[it].operands[index]),
            );
            let name = if choices.len() == 1 {
                &operator.name
            } else {
                &operator.base
            };
            choices.retain(|&it| types.contains(&grammar.operators[it].operands[index]));
            if choices.is_empty() {
                let message = format!(
                    "`{name}` takes {wanted} here, not {}",
                    type_list(grammar, types)
                );
                return self.lowering.refuse(
                    operand.place,
                    message,
                    "change a type, or match a conversion",
                );
            }
        }
        None
    }
}

impl Declarations {
    /// The operators that `name` could be when it has `count` operands. `const` has one.
    pub fn operators_named(
        &self,
        lowering: &mut Lowering<'_>,
        name: &TypedName,
        count: usize,
        place: Place,
    ) -> Option<Vec<usize>> {
        let operators = &self.grammar.operators;
        let suffix = name[1..]
            .iter()
            .map(|types| self.types_named(lowering, types));
        let suffix = suffix.collect::<Option<Vec<_>>>()?;
        let mut found = Vec::new();
        for base in &name[0] {
            let family: Vec<usize> = self.grammar.family(&base.text).collect();
            if family.is_empty()
                || base.text == "value"
                || base.text == "const" && name[0].len() > 1
            {
                let inner = operators.iter().filter(|it| it.kind == OperatorKind::Inner);
                lowering.report.unknown(
                    base.place,
                    "operator",
                    &base.text,
                    inner.map(|it| it.base.as_str()),
                );
                return None;
            }
            let before = found.len();
            found.extend(family.iter().filter(|&&index| {
                let own = &operators[index].suffix;
                own.len() >= suffix.len()
                    && suffix.iter().zip(own).all(|(types, ty)| types.contains(ty))
            }));
            if found.len() == before {
                let names: Vec<&str> = family
                    .iter()
                    .take(12)
                    .map(|&it| operators[it].name.as_str())
                    .collect();
                let message = format!("`{}` has no such types", base.text);
                lowering
                    .report
                    .error(base.place, message)
                    .hint(format!("there is `{}`", names.join("`, `")));
                return None;
            }
        }
        let first = &operators[found[0]];
        found.retain(|&index: &usize| self.grammar.operators[index].arguments() == count);
        if found.is_empty() {
            let message = format!(
                "`{}` takes {} operands, not {count}",
                first.base,
                first.arguments()
            );
            lowering
                .report
                .error(place, message)
                .hint("give one for each");
            return None;
        }
        Some(found)
    }
}
