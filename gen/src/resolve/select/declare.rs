//! Resolves `type`, `operator`, `hold`, `nonterminal` and `constants`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::MAX_ARGUMENTS;

use super::ranges::inputs;
use super::variants::{Variant, Variants};
use crate::model::features::FeatureSet;
use crate::model::select::constants::{Constants, MAX_LISTED};
use crate::model::select::grammar::{
    Grammar, Holder, MAX_OPERANDS, Nonterminal, Operator, OperatorKind, Type, product,
};
use crate::resolve::Resolver;
use crate::syntax::rules::{self, Items};
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

const MAX_TYPES: usize = 255;
const MAX_NONTERMINALS: usize = 64;
const MAX_OPERATORS: usize = 65_000;

/// The types of an operator's suffix, of its operands and of its result.
type Signature = (Vec<usize>, Vec<usize>, usize);

/// The grammar, and the names that only rules use.
#[derive(Clone, Default)]
pub(super) struct Declarations {
    pub grammar: Grammar,
    /// The types that each name of a type or a set stands for, in any of the visible variants.
    pub types: IndexMap<String, Vec<usize>>,
    /// The sets that `constants` declares.
    pub constants: IndexMap<String, Constants>,
    /// The type `void`.
    pub void: usize,
    pub variants: Vec<Variant>,
    /// The variants whose operators and nonterminals rules can name.
    pub visible: Variants,
    /// The variants that have each operator.
    pub operator_variants: Vec<Variants>,
    /// The variants that have each nonterminal.
    pub nonterminal_variants: Vec<Variants>,
}

impl Declarations {
    pub fn new(resolver: &mut Resolver<'_>, items: &Items) -> Self {
        let mut declarations = Self {
            variants: Variant::all(items),
            visible: Variants::MAX,
            ..Self::default()
        };
        declarations.declare_types(resolver, items);
        declarations.declare_homes(resolver, items);
        declarations.declare_nonterminals(resolver, items);
        declarations.declare_operators(resolver, items);
        for set in resolver.sorted("set of constants", &items.constants, |set| &set.name) {
            let members = Constants::listed(members(resolver, set).unwrap_or_default());
            declarations
                .constants
                .insert(set.name.text.clone(), members);
        }
        declarations
    }

    /// The types that any of `names` stands for.
    pub fn types_named(&self, resolver: &mut Resolver<'_>, names: &[Name]) -> Option<Vec<usize>> {
        types_in(&self.types, resolver, names)
    }

    fn declare_types(&mut self, resolver: &mut Resolver<'_>, items: &Items) {
        let mut ranges = vec![("symbol", None), ("void", None)];
        let mut sets = Vec::new();
        for ty in resolver.sorted("type", &items.types, |ty| &ty.name) {
            let Name { text, place } = &ty.name;
            if text == "symbol" || text == "void" {
                resolver.complain(
                    *place,
                    format!("the type `{text}` is built in"),
                    "remove this",
                );
            } else if ranges.len() == MAX_TYPES {
                let message = format!("there are more than {MAX_TYPES} types");
                resolver.complain(*place, message, "leave out those that no rule needs");
            } else if ty.members.is_empty() {
                ranges.push((text, ty.bits.and_then(|bits| range(resolver, bits, *place))));
            } else {
                sets.push(ty);
            }
        }
        ranges.sort_unstable();
        for (index, (name, constants)) in ranges.into_iter().enumerate() {
            let fields =
                Vec::from_iter((name == "symbol").then(|| (String::new(), Holder::Symbol)));
            let (held, name) = (name == "symbol" || name == "void", name.to_owned());
            self.types.insert(name.clone(), vec![index]);
            self.grammar.nonterminals.push(Nonterminal {
                name: name.clone(),
                ty: index,
                fields,
            });
            self.grammar.types.push(Type {
                name,
                constants,
                held,
                nonterminals: vec![index],
            });
        }
        self.void = self.types["void"][0];
        self.nonterminal_variants = vec![Variants::MAX; self.grammar.types.len()];
        self.declare_sets(resolver, items, sets);
    }

    fn declare_sets(
        &mut self,
        resolver: &mut Resolver<'_>,
        items: &Items,
        mut sets: Vec<&rules::Type>,
    ) {
        for variant in &mut self.variants {
            variant.types.clone_from(&self.types);
        }
        let is_ready = |sets: &[&rules::Type], set: &rules::Type| {
            let is_waiting = |name: &Name| sets.iter().any(|it| it.name.text == name.text);
            !set.members.iter().chain(&set.fallbacks).any(is_waiting)
        };
        while let Some(ready) = sets.iter().position(|set| is_ready(&sets, set)) {
            let set = sets.remove(ready);
            let is_known = self.types_named(resolver, &[&set.members[..], &set.fallbacks].concat());
            let mut all = BTreeSet::new();
            for variant in &mut self.variants {
                let (chosen, passed) = variant.members(set, items);
                let [members, lacks] = [chosen, &passed.concat()].map(|names| {
                    let types = is_known
                        .as_ref()
                        .and_then(|_| types_in(&variant.types, resolver, names));
                    types.unwrap_or_default()
                });
                all.extend(members.iter().copied());
                variant.lacks.extend(lacks);
                variant.types.insert(set.name.text.clone(), members);
            }
            self.types
                .insert(set.name.text.clone(), all.into_iter().collect());
        }
        for set in sets {
            let message = format!("the type `{}` is defined in terms of itself", set.name.text);
            let hint = "list types that have a range of their own";
            resolver.complain(set.name.place, message, hint);
            let tables = self.variants.iter_mut().map(|it| &mut it.types);
            for types in tables.chain([&mut self.types]) {
                types.insert(set.name.text.clone(), Vec::new());
            }
        }
    }

    fn declare_homes(&mut self, resolver: &mut Resolver<'_>, items: &Items) {
        let mut places: Vec<Option<Place>> = vec![None; self.grammar.types.len()];
        for hold in &items.holds {
            let types = self.types_named(resolver, &hold.types).unwrap_or_default();
            let Some(fields) = fields(resolver, hold) else {
                continue;
            };
            let place = hold.name.place;
            if !(fields.iter()).all(|it| matches!(it.1, Holder::Registers(_))) {
                let hint = "make this a `nonterminal`";
                resolver.complain(place, "a home is made of registers", hint);
            }
            for ty in types {
                let name = &self.grammar.types[ty].name;
                match places[ty].replace(place) {
                    Some(first) => resolver.report.duplicate("home of", name, first, place),
                    None if self.grammar.types[ty].held => {
                        let message = format!("`{name}` is not held in registers");
                        resolver.complain(place, message, "leave it out");
                    }
                    None => {
                        self.grammar.types[ty].held = true;
                        self.grammar.nonterminals[ty].fields = fields.clone();
                    }
                }
            }
        }
    }

    fn declare_nonterminals(&mut self, resolver: &mut Resolver<'_>, items: &Items) {
        let (mut sorted, mut places) = (Vec::from_iter(&items.nonterminals), BTreeMap::new());
        sorted.sort_by_key(|item| &item.name.text);
        for item in sorted {
            let Name { text: name, place } = &item.name;
            let types = self.types_named(resolver, &item.types).unwrap_or_default();
            let fields = fields(resolver, item).unwrap_or_default();
            let is_set = items.constants.iter().any(|set| set.name.text == *name);
            if is_set || self.types.contains_key(name) || resolver.model.classes.contains_key(name)
            {
                let message = format!("`{name}` is also a type, a class or a set of constants");
                let hint = "patterns could not tell them apart; rename one";
                resolver.complain(*place, message, hint);
            }
            for ty in types {
                if let Some(first) = places.insert((name, ty), *place) {
                    resolver
                        .report
                        .duplicate("nonterminal", name, first, *place);
                    break;
                }
                let own = &mut self.grammar.types[ty].nonterminals;
                if own.len() == MAX_NONTERMINALS {
                    let message = format!("a type has more than {MAX_NONTERMINALS} nonterminals");
                    resolver.complain(*place, message, "merge some of them");
                    continue;
                }
                own.push(self.grammar.nonterminals.len());
                self.nonterminal_variants
                    .push(self.variants_with(&item.types, ty));
                self.grammar.nonterminals.push(Nonterminal {
                    name: name.clone(),
                    ty,
                    fields: fields.clone(),
                });
            }
        }
    }

    fn declare_operators(&mut self, resolver: &mut Resolver<'_>, items: &Items) {
        let (mut all, errors) = (
            Vec::<(Operator, Option<String>, Variants)>::new(),
            resolver.report.errors(),
        );
        for index in 0..self.variants.len() {
            let own = self.operators_of(resolver, items, &self.variants[index].types);
            all.extend(
                own.into_iter()
                    .map(|(operator, swap)| (operator, swap, 1 << index)),
            );
            // The other variants would only repeat an error.
            if resolver.report.errors() > errors {
                break;
            }
        }
        all.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        all.dedup_by(|(a, _, more), (b, _, variants)| {
            let is_same = a.name == b.name && a.types().eq(b.types());
            *variants |= if is_same { *more } else { 0 };
            is_same
        });
        for (operator, swap, variants) in &all {
            let swapped = swap.as_ref().and_then(|name| {
                let first = all.partition_point(|it| it.0.name < *name);
                (first..all.len()).find(|&it| all[it].2 & variants != 0)
            });
            self.grammar.operators.push(Operator {
                swapped,
                ..operator.clone()
            });
            self.operator_variants.push(*variants);
        }
    }

    /// Each operator of the variant that has these `types`, with the name of its swapped form.
    fn operators_of(
        &self,
        resolver: &mut Resolver<'_>,
        items: &Items,
        types: &IndexMap<String, Vec<usize>>,
    ) -> Vec<(Operator, Option<String>)> {
        let mut found = BTreeMap::<String, (Operator, Option<String>)>::new();
        for (ty, Type { constants, .. }) in self.grammar.types.iter().enumerate() {
            let constant = constants.map(|_| ("const", OperatorKind::Constant));
            let value = (ty != self.void).then_some(("value", OperatorKind::Value));
            for (base, kind) in constant.into_iter().chain(value) {
                let mut leaf = self.operator(base, &(vec![ty], Vec::new(), ty));
                leaf.kind = kind;
                found.insert(leaf.name.clone(), (leaf, None));
            }
        }
        for item in &items.operators {
            let mut names = Vec::new();
            for (index, name) in item.names.iter().enumerate() {
                let other = item.swaps.get(index);
                names.push((name, other));
                names.extend(
                    other
                        .filter(|it| it.text != name.text)
                        .map(|it| (it, Some(name))),
                );
            }
            let room = MAX_OPERATORS.saturating_sub(found.len()) / names.len();
            for signature in self
                .signatures(resolver, (item, types), room)
                .unwrap_or_default()
            {
                for (name, other) in &names {
                    let mut own = self.operator(&name.text, &signature);
                    own.place = name.place;
                    let other = other.map(|it| self.operator(&it.text, &signature).name);
                    match found.get(&own.name) {
                        Some((first, _)) => (resolver.report).duplicate(
                            "operator",
                            &own.name,
                            first.place,
                            own.place,
                        ),
                        None => _ = found.insert(own.name.clone(), (own, other)),
                    }
                }
            }
        }
        found.into_values().collect()
    }

    fn operator(&self, base: &str, (suffix, operands, result): &Signature) -> Operator {
        let types = suffix
            .iter()
            .map(|&ty| self.grammar.types[ty].name.as_str());
        Operator {
            base: base.to_owned(),
            suffix: suffix.clone(),
            name: types.fold(base.to_owned(), |name, ty| name + "." + ty),
            place: Place::default(),
            kind: OperatorKind::Inner,
            operands: operands.clone(),
            result: *result,
            swapped: None,
        }
    }

    /// A signature for each choice of the type parameters of `item`, if there is `room` for all.
    fn signatures(
        &self,
        resolver: &mut Resolver<'_>,
        (item, known): (&rules::Operator, &IndexMap<String, Vec<usize>>),
        room: usize,
    ) -> Option<Vec<Signature>> {
        let (place, mut names) = (item.names[0].place, item.names.iter().chain(&item.swaps));
        let swappable = matches!(&item.operands[..], [a, b, ..] if a.text == b.text);
        if names.any(|name| name.text == "const" || name.text == "value") {
            let message = "`const` and `value` are built in";
            return resolver.refuse(place, message, "choose another name");
        } else if item.operands.len() > MAX_OPERANDS {
            let message = "an operator takes at most 3 operands";
            return resolver.refuse(place, message, "group some under another operator");
        } else if !item.swaps.is_empty() && !swappable {
            let message = "its first two operands cannot change places";
            return resolver.refuse(place, message, "give them the same type");
        } else if !item.swaps.is_empty() && item.swaps.len() != item.names.len() {
            let message = "`swaps` needs one name for each operator";
            return resolver.refuse(place, message, "list them in the same order");
        }
        let choices = item
            .parameters
            .iter()
            .map(|it| types_in(known, resolver, &it.1));
        let choices: Vec<_> = choices.collect::<Option<_>>()?;
        let suffixes = product(choices.iter().map(Vec::as_slice), room + 1);
        if suffixes.len() > room {
            let message = format!("there are more than {MAX_OPERATORS} operators with their types");
            return resolver.refuse(place, message, "give the parameters fewer types");
        }
        let signature = |suffix: Vec<usize>| {
            let mut resolve = |name: &Name, is_operand: bool| {
                let mut parameters = item.parameters.iter();
                let types = match parameters.position(|(it, _)| it.text == name.text) {
                    Some(parameter) => vec![suffix[parameter]],
                    None => types_in(known, resolver, std::slice::from_ref(name))?,
                };
                let hint = match types[..] {
                    [ty] if ty == self.void && is_operand => "`void` is only a result",
                    [ty] => return Some(ty),
                    _ => "make a set of types a parameter, as in `<T: Int>`",
                };
                resolver.refuse(name.place, "expected the type of a value", hint)
            };
            let operands = item.operands.iter().map(|name| resolve(name, true));
            let operands = operands.collect::<Option<_>>()?;
            let result = resolve(&item.result, false)?;
            Some((suffix, operands, result))
        };
        suffixes.into_iter().map(signature).collect()
    }
}

/// The types that any of `names` stands for, by the table `known`.
fn types_in(
    known: &IndexMap<String, Vec<usize>>,
    resolver: &mut Resolver<'_>,
    names: &[Name],
) -> Option<Vec<usize>> {
    let mut types = BTreeSet::new();
    for name in names {
        let unknown = || resolver.report.refuse_name("type", name, known.keys());
        types.extend(known.get(&name.text).or_else(unknown)?);
    }
    Some(types.into_iter().collect())
}

/// The least and the greatest constant of a type that is signed or not and has so many bits.
fn range(resolver: &mut Resolver<'_>, size: (bool, i64), place: Place) -> Option<(i64, i64)> {
    match size {
        (true, bits @ 1..=64) => Some((-1 << (bits - 1), !(-1 << (bits - 1)))),
        (false, bits @ 1..=63) => Some((0, !(-1 << bits))),
        _ => {
            let hint = "it is `signed 1` to `signed 64`, or `unsigned 1` to `unsigned 63`";
            resolver.refuse(
                place,
                "this type's constants do not fit 64 signed bits",
                hint,
            )
        }
    }
}

/// The fields of a nonterminal or of a home.
fn fields(resolver: &mut Resolver<'_>, item: &rules::Nonterminal) -> Option<Vec<(String, Holder)>> {
    if let Some(extra) = item.fields.get(MAX_ARGUMENTS) {
        let message = format!("there are more than {MAX_ARGUMENTS} fields");
        return resolver.refuse(extra.name.place, message, "put some in one register");
    }
    resolver.sorted("field", &item.fields, |field| &field.name);
    let field = |field: &rules::Holder| {
        let class = resolver.class_named(&field.class)?;
        let holder = match (resolver.model.class(class).kind, field.span) {
            (ClassKind::Registers, None | Some(1..=255)) => Holder::Registers(Registers {
                class,
                span: field.span.unwrap_or(1) as u8,
            }),
            (_, None) => Holder::Number(class),
            _ => {
                let hint = "a span is 1 to 255 registers of a register class";
                return resolver.refuse(field.class.place, "this cannot have this span", hint);
            }
        };
        Some((field.name.text.clone(), holder))
    };
    item.fields.iter().map(field).collect()
}

/// The value of the formula of `set` for each number in its range.
fn members(resolver: &mut Resolver<'_>, set: &rules::Constants) -> Option<Vec<i64>> {
    let rules::Interval { low, high, place } = set.range;
    if low > high || u128::from(high.abs_diff(low)) >= MAX_LISTED {
        let message = format!("a set of constants has 1 to {MAX_LISTED} members");
        let hint = "a pattern takes a range of any size: `c: 0..99999`";
        return resolver.refuse(place, message, hint);
    }
    let id = resolver.program(&set.formula, &[&set.variable.text])?;
    let expressions = &resolver.model.expressions;
    let member = |value| expressions.evaluate(id, inputs(&FeatureSet::EMPTY, &[value]));
    let members = (low..=high).map(member).collect::<Result<_, _>>().ok();
    if members.is_none() || expressions.reads(id).features {
        let message = "this does not give a constant for each number";
        let hint = "it may not test features, divide by zero or recurse without end";
        return resolver.refuse(set.formula.place, message, hint);
    }
    members
}
