//! Finds every way to give types to the left side of a rule.

use std::cell::OnceCell;

use super::declare::Declarations;
use super::pattern_names::PatternResolver;
use crate::model::select::constants::Constants;
use crate::model::select::grammar::{Grammar, Pattern};
use crate::resolve::Lowering;
use crate::syntax::rules::Select;
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

/// The most choices of types and orders of operands for one rule.
pub(super) const MAX_CHOICES: usize = 4096;

/// A rule's left side.
pub(super) struct Typings<'a> {
    /// The names of its leaves, in the order in which they are written.
    pub names: Vec<&'a Name>,
    /// Each well-typed reading whose types the target holds, and the nonterminal that it derives.
    pub readings: Vec<(Pattern, usize)>,
}

/// A pattern with its names resolved to all that they could mean.
pub(super) struct Shape {
    pub kind: ShapeKind,
    pub place: Place,
    /// Its readings by type. Without them, a chain of conversions would take exponential time.
    pub known: Vec<OnceCell<Vec<Pattern>>>,
}

pub(super) enum ShapeKind {
    Nonterminal {
        choices: Vec<usize>,
        leaf: usize,
    },
    Constant {
        types: Vec<usize>,
        set: Constants,
        leaf: Option<usize>,
    },
    Operator {
        choices: Vec<usize>,
        operands: Vec<Shape>,
    },
}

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
            let known = grammar.nonterminals.iter().map(|it| it.name.as_str());
            resolver
                .lowering
                .report
                .unknown(name.place, "nonterminal", &name.text, known);
            None
        })?,
    };
    let mut readings = Vec::new();
    for &result in &results {
        let patterns = shape.readings(grammar, grammar.nonterminals[result].ty);
        readings.extend(patterns.iter().map(|pattern| (pattern.clone(), result)));
    }
    if readings.is_empty() && resolver.blame(&shape).is_some() {
        let wanted = type_list(
            grammar,
            results
                .iter()
                .map(|&result| grammar.nonterminals[result].ty),
        );
        let found = type_list(grammar, shape.types(grammar));
        let message =
            format!("this pattern has the type {found}, but its nonterminal has {wanted}");
        resolver
            .lowering
            .report
            .error(shape.place, message)
            .hint("add the type to the nonterminal");
    }
    if readings.is_empty() {
        return None;
    }
    readings.retain(|(pattern, _)| {
        let mut held = true;
        pattern.walk(&mut Vec::new(), &mut |it, _| {
            held &= grammar.types[grammar.type_of(it)].held
        });
        held
    });
    Some(Typings {
        names: resolver.names,
        readings,
    })
}

pub(super) fn type_list(grammar: &Grammar, types: impl IntoIterator<Item = usize>) -> String {
    let mut types: Vec<&str> = types
        .into_iter()
        .map(|ty| grammar.types[ty].name.as_str())
        .collect();
    types.sort_unstable();
    types.dedup();
    format!("`{}`", types.join("` or `"))
}

impl Shape {
    /// Its readings of the type `ty`; a few more than [`MAX_CHOICES`] if there are too many.
    pub fn readings(&self, grammar: &Grammar, ty: usize) -> &[Pattern] {
        self.known[ty].get_or_init(|| self.read(grammar, ty))
    }

    fn read(&self, grammar: &Grammar, ty: usize) -> Vec<Pattern> {
        match &self.kind {
            ShapeKind::Nonterminal { choices, leaf } => (choices.iter())
                .filter(|&&choice| grammar.nonterminals[choice].ty == ty)
                .map(|&nonterminal| Pattern::Nonterminal {
                    nonterminal,
                    leaf: *leaf,
                })
                .collect(),
            ShapeKind::Constant { types, set, leaf } => {
                let range = grammar.types[ty].constants.filter(|_| types.contains(&ty));
                let set = range
                    .map(|range| set.of_type(range))
                    .filter(|set| set.count() > 0);
                set.map(|set| Pattern::Constant {
                    ty,
                    set,
                    leaf: *leaf,
                })
                .into_iter()
                .collect()
            }
            ShapeKind::Operator { choices, operands } => {
                let mut readings = Vec::new();
                for &operator in choices
                    .iter()
                    .filter(|&&it| grammar.operators[it].result == ty)
                {
                    let mut lists = vec![Vec::new()];
                    for (operand, &ty) in operands.iter().zip(&grammar.operators[operator].operands)
                    {
                        let last = operand.readings(grammar, ty);
                        let longer = lists.iter().flat_map(|list: &Vec<Pattern>| {
                            last.iter()
                                .map(move |last| [list, std::slice::from_ref(last)].concat())
                        });
                        lists = longer.take(MAX_CHOICES + 1).collect();
                    }
                    readings.extend(
                        lists
                            .into_iter()
                            .map(|operands| Pattern::Operator { operator, operands }),
                    );
                    if readings.len() > MAX_CHOICES {
                        break;
                    }
                }
                readings
            }
        }
    }

    /// The types that it has a reading of.
    pub fn types(&self, grammar: &Grammar) -> Vec<usize> {
        (0..grammar.types.len())
            .filter(|&ty| !self.readings(grammar, ty).is_empty())
            .collect()
    }
}
