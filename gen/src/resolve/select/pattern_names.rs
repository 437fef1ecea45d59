//! Resolves the names on the left side of a rule to all that they could mean.

use std::cell::OnceCell;

use super::declare::Declarations;
use super::pattern::{Shape, ShapeKind, type_list};
use super::ranges::members;
use crate::model::expression::ExprId;
use crate::model::select::constants::Constants;
use crate::model::select::grammar::{Holder, OperatorKind};
use crate::resolve::Resolver;
use crate::syntax::rules::{self, PatternKind, TypedName};
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

const MAX_NODES: usize = 16;

/// Resolves one pattern.
pub(super) struct PatternResolver<'r, 'l, 'a> {
    pub resolver: &'r mut Resolver<'l>,
    pub declarations: &'r Declarations,
    /// The names of the leaves so far.
    pub names: Vec<&'a Name>,
    /// How many nodes the pattern has so far.
    pub nodes: usize,
}

impl<'a> PatternResolver<'_, '_, 'a> {
    /// `pattern` with its names resolved.
    pub fn shape(&mut self, pattern: &'a rules::Pattern) -> Option<Shape> {
        let (grammar, place) = (&self.declarations.grammar, pattern.place);
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            let message = format!("a pattern has at most {MAX_NODES} nodes");
            let hint = "make a part of it a nonterminal";
            return self.resolver.refuse(place, message, hint);
        }
        let types = (0..grammar.types.len()).collect();
        let kind = match &pattern.kind {
            // The homes have the numbers of their types.
            PatternKind::Name(name, None) => ShapeKind::Nonterminal(types, self.bind(name)?),
            PatternKind::Name(name, Some(class)) => {
                let leaf = self.bind(name)?;
                self.constrained(leaf, class)?
            }
            PatternKind::Numbers(name, range) => {
                let leaf = name.as_ref().and_then(|name| self.bind(name));
                ShapeKind::Constant(types, Constants::range(range.low, range.high), leaf)
            }
            PatternKind::Operator(name, operands) => {
                let (declarations, count) = (self.declarations, operands.len());
                let choices = declarations.operators_named(self.resolver, name, count, place);
                let operands = Vec::from_iter(operands.iter().map(|it| self.shape(it)));
                let mut operands: Vec<_> = operands.into_iter().collect::<Option<_>>()?;
                match grammar.operators[choices.as_ref()?[0]].kind {
                    OperatorKind::Inner => ShapeKind::Operator(choices?, operands),
                    _ => self.constant(&choices?, operands.pop()?)?,
                }
            }
        };
        let known = vec![OnceCell::new(); grammar.types.len()];
        Some(Shape { kind, place, known })
    }

    /// Gives the next leaf its `name`, and returns the leaf's position.
    fn bind(&mut self, name: &'a Name) -> Option<usize> {
        if let Some(first) = self.names.iter().find(|known| known.text == name.text) {
            let message = format!("`{}` stands twice in this pattern", name.text);
            let hint =
                "a rule cannot ask that two trees are equal; declare an operator for the whole";
            let error = self.resolver.report.error(name.place, message);
            error.label(first.place, "first here").hint(hint);
            return None;
        }
        self.names.push(name);
        Some(self.names.len() - 1)
    }

    /// The pattern `const(inner)`, where `choices` are the operators that `const` could be.
    fn constant(&mut self, choices: &[usize], inner: Shape) -> Option<ShapeKind> {
        let grammar = &self.declarations.grammar;
        let mut types = Vec::from_iter(choices.iter().map(|&it| grammar.operators[it].result));
        let (set, leaf) = match inner.kind {
            ShapeKind::Nonterminal(all, leaf) if all.iter().copied().eq(0..grammar.types.len()) => {
                (Constants::range(i64::MIN, i64::MAX), Some(leaf))
            }
            ShapeKind::Constant(inner, set, leaf) => {
                types.retain(|ty| inner.contains(ty));
                (set, leaf)
            }
            _ => {
                let hint = "write `const(c)`, `const(c: s8)` or `const(0)`";
                return self
                    .resolver
                    .refuse(inner.place, "expected a constant", hint);
            }
        };
        Some(ShapeKind::Constant(types, set, leaf))
    }

    /// The nonterminals that `name` stands for: those with that name, or the homes of a type, of a
    /// set of types or in a register class.
    pub fn nonterminals(&self, name: &Name) -> Option<Vec<usize>> {
        let Declarations { grammar, types, .. } = self.declarations;
        let class = self.resolver.model.classes.get_index_of(&name.text);
        let is_named = |&index: &usize| {
            let nonterminal = &grammar.nonterminals[index];
            let is_in_class = match nonterminal.fields[..] {
                [(_, Holder::Registers(it))] => Some(it.class.index()) == class,
                _ => false,
            };
            self.declarations.has_nonterminal(index)
                && (nonterminal.name == name.text || is_in_class && index == nonterminal.ty)
        };
        let named: Vec<usize> = (0..grammar.nonterminals.len()).filter(is_named).collect();
        let homes = types.get(&name.text).cloned();
        homes.or((!named.is_empty()).then_some(named))
    }

    /// The pattern `name: class`, where `leaf` is the position of the name.
    fn constrained(&mut self, leaf: usize, class: &TypedName) -> Option<ShapeKind> {
        let (declarations, grammar) = (self.declarations, &self.declarations.grammar);
        let (name, types) = match (&class[0][..], &class[1..]) {
            ([name], []) => (name, (0..grammar.types.len()).collect()),
            ([name], [types]) => (name, declarations.types_named(self.resolver, types)?),
            (names, _) => {
                let hint = "write `x: Low` or `x: Low.i32|i64`";
                return self
                    .resolver
                    .refuse(names[0].place, "expected one name", hint);
            }
        };
        if let Some(mut choices) = self.nonterminals(name) {
            choices.retain(|&choice| types.contains(&grammar.nonterminals[choice].ty));
            return Some(ShapeKind::Nonterminal(choices, leaf));
        }
        let set = declarations.constants.get(&name.text).cloned();
        let set = set.or_else(|| self.class_members(name))?;
        Some(ShapeKind::Constant(types, set, Some(leaf)))
    }

    /// The numbers of the class `name`, which may not depend on features.
    fn class_members(&mut self, name: &Name) -> Option<Constants> {
        let declared = self.resolver.model.classes.len();
        let Some(class) = self.resolver.find_class(&name.text) else {
            let nonterminals = self.declarations.grammar.nonterminals.iter();
            let known = (nonterminals.map(|it| &it.name))
                .chain(self.declarations.constants.keys())
                .chain(self.resolver.model.classes.keys());
            return self
                .resolver
                .report
                .refuse_name("class or nonterminal", name, known);
        };
        let (model, class) = (&self.resolver.model, self.resolver.model.class(class));
        let decode = class.mapping.map_or(ExprId::TRUE, |(decode, _)| decode);
        let varies = |id| model.expressions.reads(id).features;
        let is_fixed = !class.is_named() && !varies(class.constraint) && !varies(decode);
        let set = members(model, &Default::default(), class).filter(|_| is_fixed);
        // A class like `s12` that only patterns name stays out of the model.
        self.resolver.model.classes.truncate(declared);
        set.or_else(|| {
            let Name { text, place } = name;
            let message =
                format!("`{text}` is neither a home nor a class with a fixed list of numbers");
            let hint = "declare a `hold`, a `nonterminal` or `constants`";
            self.resolver.refuse(*place, message, hint)
        })
    }

    /// Reports the innermost part of `shape` that has no type. Gives `Some` if every part has one.
    pub fn blame(&mut self, shape: &Shape) -> Option<()> {
        let grammar = &self.declarations.grammar;
        if !shape.types(grammar).is_empty() {
            return Some(());
        }
        let ShapeKind::Operator(choices, operands) = &shape.kind else {
            let message = "nothing of this type matches this";
            return self
                .resolver
                .refuse(shape.place, message, "check its type and its range");
        };
        operands.iter().try_for_each(|it| self.blame(it))?;
        let mut choices = Vec::from_iter(choices.iter().map(|&it| &grammar.operators[it]));
        for (index, operand) in operands.iter().enumerate() {
            let name = match choices[..] {
                [only] => &only.name,
                _ => &choices[0].base,
            };
            let types = operand.types(grammar);
            let wanted = type_list(grammar, choices.iter().map(|it| it.operands[index]));
            choices.retain(|it| types.contains(&it.operands[index]));
            if choices.is_empty() {
                let found = type_list(grammar, types);
                let message = format!("`{name}` takes {wanted} here, not {found}");
                let hint = "change a type, or match a conversion";
                return self.resolver.refuse(operand.place, message, hint);
            }
        }
        None
    }
}

impl Declarations {
    /// The operators that `name` could be when it has `count` operands. `const` has one.
    pub fn operators_named(
        &self,
        resolver: &mut Resolver<'_>,
        name: &TypedName,
        count: usize,
        place: Place,
    ) -> Option<Vec<usize>> {
        let operators = &self.grammar.operators;
        let suffix = name[1..].iter().map(|it| self.types_named(resolver, it));
        let suffix = suffix.collect::<Option<Vec<_>>>()?;
        let mut found = Vec::new();
        for base in &name[0] {
            let family = Vec::from_iter(
                self.grammar
                    .family(&base.text)
                    .filter(|&it| self.has_operator(it)),
            );
            let is_leaf = base.text == "value" || base.text == "const" && name[0].len() > 1;
            if family.is_empty() || is_leaf {
                let inner = operators.iter().filter(|it| it.kind == OperatorKind::Inner);
                return resolver
                    .report
                    .refuse_name("operator", base, inner.map(|it| &it.base));
            }
            let before = found.len();
            found.extend(family.iter().filter(|&&index| {
                let own = &operators[index].suffix;
                own.len() >= suffix.len()
                    && suffix.iter().zip(own).all(|(types, ty)| types.contains(ty))
            }));
            if found.len() == before {
                let names = family.iter().take(12).map(|&it| &operators[it].name[..]);
                let hint = format!("there is `{}`", Vec::from_iter(names).join("`, `"));
                let message = format!("`{}` has no such types", base.text);
                return resolver.refuse(base.place, message, hint);
            }
        }
        let first = &operators[found[0]];
        found.retain(|&index: &usize| self.grammar.operators[index].arguments() == count);
        if found.is_empty() {
            let (name, wanted) = (&first.base, first.arguments());
            let message = format!("`{name}` takes {wanted} operands, not {count}");
            return resolver.refuse(place, message, "give one for each");
        }
        Some(found)
    }
}
