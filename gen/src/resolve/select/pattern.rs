//! Finds every way to give types to the left side of a rule.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::declare::Declarations;
use super::pattern_names::PatternResolver;
use crate::model::select::constants::Constants;
use crate::model::select::grammar::{Grammar, Pattern, product};
use crate::resolve::Lowering;
use crate::syntax::rules::Select;
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

/// The most choices of types and orders of operands for one rule.
pub(super) const MAX_CHOICES: usize = 4096;

/// A rule's left side.
pub(super) struct Typings<'a> {
    /// The names of the pattern's leaves, in the order in which they are written.
    pub names: Vec<&'a Name>,
    /// Each well-typed reading whose types the target holds, and the nonterminal that it derives.
    pub readings: Vec<(Pattern, usize)>,
}

/// A pattern with its names resolved to all that they could mean.
pub(super) struct Shape {
    pub kind: ShapeKind,
    pub place: Place,
    /// The shape's readings by type. Without them, a chain of conversions would take exponential
    /// time.
    pub known: Vec<OnceCell<Vec<Pattern>>>,
}

/// One node of a [`Shape`]. A leaf has its position among the pattern's named leaves.
pub(super) enum ShapeKind {
    /// Any of these nonterminals.
    Nonterminal(Vec<usize>, usize),
    /// A constant of any of these types that is in the set.
    Constant(Vec<usize>, Constants, Option<usize>),
    /// Any of these operators, over these operands.
    Operator(Vec<usize>, Vec<Shape>),
}

/// Resolves the pattern of `rule`, and finds each way to give it types.
pub(super) fn typings<'a>(
    lowering: &mut Lowering<'_>,
    declarations: &Declarations,
    rule: &'a Select,
) -> Option<Typings<'a>> {
    let grammar = &declarations.grammar;
    let mut resolver = PatternResolver {
        lowering,
        declarations,
        names: Vec::new(),
        nodes: 0,
    };
    let shape = resolver.shape(&rule.pattern)?;
    let results = match &rule.result {
        None => grammar.types.iter().map(|ty| ty.home()).collect(),
        Some(name) => resolver.nonterminals(name).or_else(|| {
            let known = grammar.nonterminals.iter().map(|it| &it.name);
            resolver
                .lowering
                .report
                .refuse_name("nonterminal", name, known)
        })?,
    };
    let mut readings = Vec::new();
    for &result in &results {
        let patterns = shape.readings(grammar, grammar.nonterminals[result].ty);
        readings.extend(patterns.iter().map(|pattern| (pattern.clone(), result)));
    }
    if readings.is_empty() {
        resolver.blame(&shape)?;
        let wanted = type_list(
            grammar,
            results.iter().map(|&it| grammar.nonterminals[it].ty),
        );
        let found = type_list(grammar, shape.types(grammar));
        let message =
            format!("this pattern has the type {found}, but its nonterminal has {wanted}");
        let hint = "add the type to the nonterminal";
        return resolver.lowering.refuse(shape.place, message, hint);
    }
    readings.retain(|(pattern, _)| {
        let mut held = true;
        pattern.walk(&mut Vec::new(), &mut |it, _| {
            held &= grammar.types[grammar.type_of(it)].held
        });
        held
    });
    let names = resolver.names;
    Some(Typings { names, readings })
}

/// The names of `types` for a message: "`i32` or `i64`".
pub(super) fn type_list(grammar: &Grammar, types: impl IntoIterator<Item = usize>) -> String {
    let names = BTreeSet::from_iter(types.into_iter().map(|ty| &grammar.types[ty].name[..]));
    format!("`{}`", Vec::from_iter(names).join("` or `"))
}

impl Shape {
    /// The shape's readings of the type `ty`; one more than [`MAX_CHOICES`] if there are too
    /// many.
    pub fn readings(&self, grammar: &Grammar, ty: usize) -> &[Pattern] {
        self.known[ty].get_or_init(|| self.read(grammar, ty))
    }

    fn read(&self, grammar: &Grammar, ty: usize) -> Vec<Pattern> {
        match self.kind {
            ShapeKind::Nonterminal(ref choices, leaf) => (choices.iter())
                .filter(|&&choice| grammar.nonterminals[choice].ty == ty)
                .map(|&nonterminal| Pattern::Nonterminal { nonterminal, leaf })
                .collect(),
            ShapeKind::Constant(ref types, ref set, leaf) => {
                let range = grammar.types[ty].constants.filter(|_| types.contains(&ty));
                let set = range.map(|it| set.of_type(it)).filter(|it| it.count() > 0);
                Vec::from_iter(set.map(|set| Pattern::Constant { ty, set, leaf }))
            }
            ShapeKind::Operator(ref choices, ref operands) => {
                let choices = choices
                    .iter()
                    .filter(|&&it| grammar.operators[it].result == ty);
                let readings = choices.flat_map(|&operator| {
                    let typed = operands.iter().zip(&grammar.operators[operator].operands);
                    let lists = typed.map(|(operand, &ty)| operand.readings(grammar, ty));
                    let lists = product(lists, MAX_CHOICES + 1).into_iter();
                    lists.map(move |operands| Pattern::Operator { operator, operands })
                });
                readings.take(MAX_CHOICES + 1).collect()
            }
        }
    }

    /// The types that the shape has a reading of.
    pub fn types(&self, grammar: &Grammar) -> Vec<usize> {
        (0..grammar.types.len())
            .filter(|&ty| !self.readings(grammar, ty).is_empty())
            .collect()
    }
}
