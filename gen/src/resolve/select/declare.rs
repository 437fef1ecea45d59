//! Resolves `type`, `operator`, `hold`, `nonterminal` and `constants`.

use indexmap::IndexMap;
use isagen_runtime::select::Registers;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::MAX_ARGUMENTS;

use crate::model::expression::Inputs;
use crate::model::select::constants::{Constants, MAX_LISTED};
use crate::model::select::grammar::{
    Grammar, Holder, MAX_OPERANDS, Nonterminal, Operator, OperatorKind, Type,
};
use crate::resolve::Lowering;
use crate::syntax::rules::{self, Items};
use crate::syntax::source::Place;
use crate::syntax::tree::Name;

const MAX_TYPES: usize = 255;
const MAX_NONTERMINALS: usize = 64;
const MAX_OPERATORS: usize = 65_000;
const LEAVES: [&str; 2] = ["const", "value"];

/// The types of an operator's suffix, of its operands and of its result.
type Signature = (Vec<usize>, Vec<usize>, usize);

/// The grammar, and the names that only rules use.
#[derive(Default)]
pub(super) struct Declarations {
    pub grammar: Grammar,
    /// The types that each name of a type or a set stands for.
    pub types: IndexMap<String, Vec<usize>>,
    pub constants: IndexMap<String, Constants>,
    pub symbol: usize,
    pub void: usize,
}

impl Declarations {
    pub fn new(lowering: &mut Lowering<'_>, items: &Items) -> Self {
        let mut declarations = Self::default();
        declarations.declare_types(lowering, items);
        declarations.declare_homes(lowering, items);
        declarations.declare_nonterminals(lowering, items);
        declarations.declare_operators(lowering, items);
        for set in lowering.sorted("set of constants", &items.constants, |set| &set.name) {
            let members = members(lowering, set).unwrap_or_default();
            declarations
                .constants
                .insert(set.name.text.clone(), Constants::listed(members));
        }
        declarations
    }

    /// The types that any of `names` stands for.
    pub fn types_named(&self, lowering: &mut Lowering<'_>, names: &[Name]) -> Option<Vec<usize>> {
        let mut types = Vec::new();
        for name in names {
            let Some(members) = self.types.get(&name.text) else {
                lowering.report.unknown(
                    name.place,
                    "type",
                    &name.text,
                    self.types.keys().map(String::as_str),
                );
                return None;
            };
            types.extend(members);
        }
        types.sort_unstable();
        types.dedup();
        Some(types)
    }

    fn declare_types(&mut self, lowering: &mut Lowering<'_>, items: &Items) {
        let mut ranges = vec![("symbol", None), ("void", None)];
        let mut sets = Vec::new();
        for ty in lowering.sorted("type", &items.types, |ty| &ty.name) {
            let Name { text, place } = &ty.name;
            if text == "symbol" || text == "void" {
                lowering
                    .report
                    .error(*place, format!("the type `{text}` is built in"))
                    .hint("remove this");
            } else if ranges.len() == MAX_TYPES {
                let message = format!("there are more than {MAX_TYPES} types");
                lowering
                    .report
                    .error(*place, message)
                    .hint("leave out those that no rule needs");
            } else if ty.members.is_empty() {
                ranges.push((text, ty.bits.and_then(|bits| range(lowering, bits, *place))));
            } else {
                sets.push(ty);
            }
        }
        ranges.sort_unstable();
        for (index, (name, constants)) in ranges.into_iter().enumerate() {
            let fields = (name == "symbol")
                .then(|| (String::new(), Holder::Symbol))
                .into_iter()
                .collect();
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
        (self.symbol, self.void) = (self.types["symbol"][0], self.types["void"][0]);

        let is_waiting =
            |sets: &[&rules::Type], name: &Name| sets.iter().any(|set| set.name.text == name.text);
        while let Some(ready) = sets
            .iter()
            .position(|set| !set.members.iter().any(|it| is_waiting(&sets, it)))
        {
            let set = sets.remove(ready);
            let members = self.types_named(lowering, &set.members).unwrap_or_default();
            self.types.insert(set.name.text.clone(), members);
        }
        for set in sets {
            let message = format!("the type `{}` is defined in terms of itself", set.name.text);
            lowering
                .report
                .error(set.name.place, message)
                .hint("list types that have a range of their own");
            self.types.insert(set.name.text.clone(), Vec::new());
        }
    }

    fn declare_homes(&mut self, lowering: &mut Lowering<'_>, items: &Items) {
        let mut places: Vec<Option<Place>> = vec![None; self.grammar.types.len()];
        for hold in &items.holds {
            let types = self.types_named(lowering, &hold.types).unwrap_or_default();
            let Some(fields) = fields(lowering, hold) else {
                continue;
            };
            let place = hold.name.place;
            if fields
                .iter()
                .any(|(_, holder)| !matches!(holder, Holder::Registers(_)))
            {
                lowering
                    .report
                    .error(place, "a home is made of registers")
                    .hint("make this a `nonterminal`");
            }
            for ty in types {
                let name = &self.grammar.types[ty].name;
                match places[ty].replace(place) {
                    Some(first) => lowering.report.duplicate("home of", name, first, place),
                    None if self.grammar.types[ty].held => {
                        let message = format!("`{name}` is not held in registers");
                        lowering.report.error(place, message).hint("leave it out");
                    }
                    None => {
                        self.grammar.types[ty].held = true;
                        self.grammar.nonterminals[ty].fields = fields.clone();
                    }
                }
            }
        }
    }

    fn declare_nonterminals(&mut self, lowering: &mut Lowering<'_>, items: &Items) {
        for item in lowering.sorted("nonterminal", &items.nonterminals, |item| &item.name) {
            let Name { text: name, place } = &item.name;
            let types = self.types_named(lowering, &item.types).unwrap_or_default();
            let fields = fields(lowering, item).unwrap_or_default();
            let is_set = items.constants.iter().any(|set| set.name.text == *name);
            if is_set || self.types.contains_key(name) || lowering.model.classes.contains_key(name)
            {
                lowering
                    .report
                    .error(
                        *place,
                        format!("`{name}` is also a type, a class or a set of constants"),
                    )
                    .hint("patterns could not tell them apart; rename one");
            }
            for ty in types {
                if self.grammar.types[ty].nonterminals.len() == MAX_NONTERMINALS {
                    let message = format!("a type has more than {MAX_NONTERMINALS} nonterminals");
                    lowering
                        .report
                        .error(*place, message)
                        .hint("merge some of them");
                    continue;
                }
                self.grammar.types[ty]
                    .nonterminals
                    .push(self.grammar.nonterminals.len());
                self.grammar.nonterminals.push(Nonterminal {
                    name: name.clone(),
                    ty,
                    fields: fields.clone(),
                });
            }
        }
    }

    fn declare_operators(&mut self, lowering: &mut Lowering<'_>, items: &Items) {
        // Each operator, the name of its swapped form, and where it is declared.
        let mut found: Vec<(Operator, Option<String>, Place)> = Vec::new();
        for (ty, Type { constants, .. }) in self.grammar.types.iter().enumerate() {
            let kinds = [
                (OperatorKind::Constant, constants.is_some()),
                (OperatorKind::Value, ty != self.void),
            ];
            for (base, (kind, _)) in LEAVES
                .into_iter()
                .zip(kinds)
                .filter(|(_, (_, exists))| *exists)
            {
                found.push((
                    Operator {
                        kind,
                        ..self.operator(base, &[ty], &[], ty)
                    },
                    None,
                    Place::default(),
                ));
            }
        }
        for item in &items.operators {
            let room =
                MAX_OPERATORS.saturating_sub(found.len()) / (item.names.len() + item.swaps.len());
            for (suffix, operands, result) in
                self.signatures(lowering, item, room).unwrap_or_default()
            {
                let mut add = |name: &Name, other: Option<&Name>, operands: &[usize]| {
                    let other = other
                        .map(|other| self.operator(&other.text, &suffix, operands, result).name);
                    found.push((
                        self.operator(&name.text, &suffix, operands, result),
                        other,
                        name.place,
                    ));
                };
                for (index, name) in item.names.iter().enumerate() {
                    let other = item.swaps.get(index);
                    add(name, other, &operands);
                    if let Some(other) = other.filter(|other| other.text != name.text) {
                        add(other, Some(name), &operands);
                    }
                }
            }
        }
        found.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        found.dedup_by(|later, first| {
            if later.0.name == first.0.name {
                lowering
                    .report
                    .duplicate("operator", &first.0.name, first.2, later.2);
            }
            later.0.name == first.0.name
        });
        let (operators, swaps): (_, Vec<_>) =
            found.into_iter().map(|(it, swap, _)| (it, swap)).unzip();
        self.grammar.operators = operators;
        for (index, swap) in swaps.iter().enumerate() {
            self.grammar.operators[index].swapped =
                swap.as_ref().and_then(|name| self.grammar.operator(name));
        }
    }

    fn operator(
        &self,
        base: &str,
        suffix: &[usize],
        operands: &[usize],
        result: usize,
    ) -> Operator {
        let types = suffix
            .iter()
            .flat_map(|&ty| [".", &self.grammar.types[ty].name]);
        Operator {
            base: base.to_owned(),
            suffix: suffix.to_vec(),
            name: std::iter::once(base).chain(types).collect(),
            kind: OperatorKind::Inner,
            operands: operands.to_vec(),
            result,
            swapped: None,
        }
    }

    /// A signature for each choice of an operator's parameters.
    fn signatures(
        &self,
        lowering: &mut Lowering<'_>,
        item: &rules::Operator,
        room: usize,
    ) -> Option<Vec<Signature>> {
        let place = item.names[0].place;
        let mut refuse = |message: &str, hint: &str| {
            lowering.report.error(place, message).hint(hint);
            None
        };
        let swappable = matches!(&item.operands[..], [a, b, ..] if a.text == b.text);
        if item
            .names
            .iter()
            .chain(&item.swaps)
            .any(|name| LEAVES.contains(&name.text.as_str()))
        {
            return refuse("`const` and `value` are built in", "choose another name");
        } else if item.operands.len() > MAX_OPERANDS {
            return refuse(
                "an operator takes at most 3 operands",
                "group some under another operator",
            );
        } else if !item.swaps.is_empty() && !swappable {
            return refuse(
                "its first two operands cannot change places",
                "give them the same type",
            );
        } else if !item.swaps.is_empty() && item.swaps.len() != item.names.len() {
            return refuse(
                "`swaps` needs one name for each operator",
                "list them in the same order",
            );
        }
        let mut suffixes = vec![Vec::new()];
        for (_, names) in &item.parameters {
            let types = self.types_named(lowering, names)?;
            if suffixes.len() * types.len() > room {
                let message =
                    format!("there are more than {MAX_OPERATORS} operators with their types");
                lowering
                    .report
                    .error(place, message)
                    .hint("give the parameters fewer types");
                return None;
            }
            let extend = |suffix: &Vec<usize>| -> Vec<_> {
                types
                    .iter()
                    .map(|&ty| [&suffix[..], &[ty]].concat())
                    .collect()
            };
            suffixes = suffixes.iter().flat_map(extend).collect();
        }
        let signature = |suffix: Vec<usize>| {
            let mut resolve = |name: &Name, is_operand: bool| {
                let parameter = item
                    .parameters
                    .iter()
                    .position(|(it, _)| it.text == name.text);
                let types = match parameter {
                    Some(parameter) => vec![suffix[parameter]],
                    None => self.types_named(lowering, std::slice::from_ref(name))?,
                };
                let hint = match types[..] {
                    [ty] if ty == self.void && is_operand => "`void` is only a result",
                    [ty] => return Some(ty),
                    _ => "make a set of types a parameter, as in `<T: Int>`",
                };
                lowering
                    .report
                    .error(name.place, "expected the type of a value")
                    .hint(hint);
                None
            };
            let operands = item
                .operands
                .iter()
                .map(|name| resolve(name, true))
                .collect::<Option<_>>()?;
            let result = resolve(&item.result, false)?;
            Some((suffix, operands, result))
        };
        suffixes.into_iter().map(signature).collect()
    }
}

fn range(
    lowering: &mut Lowering<'_>,
    (signed, bits): (bool, i64),
    place: Place,
) -> Option<(i64, i64)> {
    match (signed, bits) {
        (true, 1..=64) => Some((-1 << (bits - 1), !(-1 << (bits - 1)))),
        (false, 1..=63) => Some((0, !(-1 << bits))),
        _ => {
            let hint = "it is `signed 1` to `signed 64`, or `unsigned 1` to `unsigned 63`";
            lowering
                .report
                .error(place, "this type's constants do not fit 64 signed bits")
                .hint(hint);
            None
        }
    }
}

fn fields(lowering: &mut Lowering<'_>, item: &rules::Nonterminal) -> Option<Vec<(String, Holder)>> {
    if let Some(extra) = item.fields.get(MAX_ARGUMENTS) {
        let message = format!("there are more than {MAX_ARGUMENTS} fields");
        lowering
            .report
            .error(extra.name.place, message)
            .hint("put some in one register");
        return None;
    }
    lowering.sorted("field", &item.fields, |field| &field.name);
    let field = |field: &rules::Holder| {
        let class = lowering.class_named(&field.class)?;
        let holder = match (lowering.model.class(class).kind, field.span) {
            (ClassKind::Registers, None | Some(1..=255)) => Holder::Registers(Registers {
                class,
                span: field.span.unwrap_or(1) as u8,
            }),
            (_, None) => Holder::Number(class),
            _ => {
                let hint = "a span is 1 to 255 registers of a register class";
                lowering
                    .report
                    .error(field.class.place, "this cannot have this span")
                    .hint(hint);
                return None;
            }
        };
        Some((field.name.text.clone(), holder))
    };
    item.fields.iter().map(field).collect()
}

fn members(lowering: &mut Lowering<'_>, set: &rules::Constants) -> Option<Vec<i64>> {
    let rules::Interval { low, high, place } = set.range;
    if low > high || u128::from(high.abs_diff(low)) >= MAX_LISTED {
        let message = format!("a set of constants has 1 to {MAX_LISTED} members");
        lowering
            .report
            .error(place, message)
            .hint("a pattern takes a range of any size: `c: 0..99999`");
        return None;
    }
    let program = lowering.program(&set.formula, &[&set.variable.text])?;
    let expressions = &lowering.model.expressions;
    let member = |value| {
        expressions.evaluate(
            program,
            Inputs {
                operands: &[value],
                ..Inputs::default()
            },
        )
    };
    let members = (low..=high)
        .map(|value| member(value).ok())
        .collect::<Option<_>>();
    if members.is_none() || expressions.reads(program).features {
        let hint = "it may not test features, divide by zero or recurse without end";
        lowering
            .report
            .error(
                set.formula.place,
                "this does not give a constant for each number",
            )
            .hint(hint);
    }
    members
}
