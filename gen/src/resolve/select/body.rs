//! Resolves and checks the right side of a rule, for one reading of its pattern in one profile.

use isagen_runtime::select::{Registers, Type};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::{Action, Argument, MAX_ARGUMENTS};
use isagen_runtime::{ClassId, Condition};

use super::SharedByRules;
use super::declare::Declarations;
use super::ranges::{Numbers, Ranges};
use super::value::{Value, ValueKind, parts};
use crate::model::features::FeatureSet;
use crate::model::select::body::{Body, Operand};
use crate::model::select::grammar::{Holder, Pattern};
use crate::resolve::Lowering;
use crate::syntax::rules::{self, Call, Select};
use crate::syntax::source::Place;
use crate::syntax::tree::{ExprKind, Name, Path};

/// A body in the making. A method that gives `None` has reported why, unless the body needs a type
/// that the target does not hold.
pub(super) struct BodyBuilder<'a, 'l> {
    pub lowering: &'a mut Lowering<'l>,
    pub declarations: &'a Declarations,
    pub pools: &'a mut SharedByRules,
    /// The profile's features.
    pub features: FeatureSet,
    pub names: Vec<(&'a Name, Value)>,
    pub body: Body,
}

/// What the place of a value says about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub ty: Option<usize>,
    /// The class whose entries it may name.
    pub class: Option<ClassId>,
}

impl<'a> BodyBuilder<'a, '_> {
    /// The body of `rule`, whose `pattern` has leaves with `names` and derives `result`.
    pub fn build(
        mut self,
        rule: &'a Select,
        names: &[&'a Name],
        pattern: &Pattern,
        result: usize,
    ) -> Option<Body> {
        let grammar = &self.declarations.grammar;
        for (&name, (leaf, _)) in names.iter().zip(pattern.leaves()) {
            let value = match leaf {
                &Pattern::Nonterminal { nonterminal, .. } => self.take(nonterminal),
                Pattern::Constant { set, .. } => {
                    let slot = self.body.take(1)[0];
                    ValueKind::Number(slot, Numbers::any_of(slot, set.clone())).into()
                }
                Pattern::Operator { .. } => continue,
            };
            self.names.push((name, value));
        }
        self.body.inputs = self.body.slots;

        let result = &grammar.nonterminals[result];
        let last = rule
            .body
            .last()
            .filter(|(names, _)| names.is_empty() && !result.fields.is_empty());
        for (names, value) in &rule.body[..rule.body.len() - usize::from(last.is_some())] {
            let ty = Some(self.declarations.void).filter(|_| names.is_empty());
            let values = self.values(value, names.len(), Wanted { ty, class: None })?;
            self.names.extend(names.iter().zip(values));
        }
        let place = rule
            .body
            .last()
            .map_or(rule.pattern.place, |(_, value)| value.place());
        let values = match last {
            Some((_, value)) => self
                .value(
                    value,
                    Wanted {
                        ty: Some(result.ty),
                        class: None,
                    },
                )?
                .spread(),
            None => Vec::new(),
        };
        self.body.results = self.fill(&values, &result.fields, &result.name, place)?;
        Some(self.body)
    }

    pub fn ranges(&self) -> Ranges<'_> {
        Ranges {
            model: self.lowering.model,
            features: self.features,
            pools: self.pools,
        }
    }

    pub fn satisfies(&self, condition: Condition) -> bool {
        super::profile::satisfies(self.lowering.model, self.features, condition)
    }

    /// The value of `nonterminal` in the next slots.
    pub fn take(&mut self, nonterminal: usize) -> Value {
        let grammar = &self.declarations.grammar;
        let definition = &grammar.nonterminals[nonterminal];
        let ty = Some(definition.ty).filter(|&ty| grammar.types[ty].home() == nonterminal);
        Value::of(definition, &self.body.take(definition.fields.len()), ty)
    }

    /// `values` as the fields of the nonterminal called `name`.
    pub fn fill(
        &mut self,
        values: &[Value],
        fields: &[(String, Holder)],
        name: &str,
        place: Place,
    ) -> Option<Vec<Operand>> {
        let hint = format!("this is where `{name}` is held");
        if values.len() != fields.len() {
            let message = format!("expected {} values, found {}", fields.len(), values.len());
            return self.lowering.refuse(place, message, hint);
        }
        let operands = values
            .iter()
            .zip(fields)
            .map(|(value, (_, holder))| value.fit(self.ranges(), *holder));
        operands
            .collect::<Result<_, _>>()
            .map_or_else(|message| self.lowering.refuse(place, message, hint), Some)
    }

    pub fn value(&mut self, value: &rules::Value, wanted: Wanted) -> Option<Value> {
        self.values(value, 1, wanted)?.pop()
    }

    /// The first `count` results of `value`. Only an instruction has more than one.
    fn values(&mut self, value: &rules::Value, count: usize, wanted: Wanted) -> Option<Vec<Value>> {
        let result = match value {
            rules::Value::Expr(expr) => self.expression(expr, wanted.class),
            rules::Value::List(values, _) => {
                let values = values
                    .iter()
                    .map(|it| Some((String::new(), self.value(it, Wanted::default())?)));
                Some(ValueKind::Fields(values.collect::<Option<_>>()?).into())
            }
            rules::Value::Library(name, call) => self.library(name, call, wanted.ty),
            rules::Value::Call(call) => {
                let (model, name) = (&self.lowering.model, &call.target.names[0].text);
                let class = model
                    .classes
                    .get_full(name)
                    .filter(|(.., class)| class.kind == ClassKind::Registers);
                if model.instructions.contains_key(name) {
                    return self.instruction(call, count);
                } else if let Some((class, ..)) = class {
                    self.join(ClassId(class as u16), call)
                } else if let Some(modifier) = self.modifier(call) {
                    self.modify(modifier, call)
                } else if self.is_operator(call) {
                    self.select(value, wanted.ty.filter(|_| count > 0))
                } else {
                    self.function(call, wanted.class)
                }
            }
        };
        let result = result?;
        if count > 1 {
            return self.lowering.refuse(
                value.place(),
                format!("this gives one value, not {count}"),
                "name only one",
            );
        }
        Some(vec![result])
    }

    /// The value with this name, or a field or a half of it.
    pub fn local(&mut self, path: &Path) -> Option<Option<Value>> {
        let Some(mut value) = self.find(&path.names[0]).cloned() else {
            return Some(None);
        };
        for name in &path.names[1..] {
            let known: Vec<(String, Option<Value>)> = match &value.kind {
                ValueKind::Fields(fields) => fields
                    .iter()
                    .map(|(name, it)| (name.clone(), Some(it.clone())))
                    .collect(),
                &ValueKind::Registers(_, class)
                    if matches!(parts(self.lowering.model, class), Some((_, 2))) =>
                {
                    vec![("lo".to_owned(), None), ("hi".to_owned(), None)]
                }
                _ => {
                    let message = format!("{} has no parts", value.describe(self.lowering.model));
                    return self.lowering.refuse(
                        name.place,
                        message,
                        "a nonterminal has fields, and a pair has `lo` and `hi`",
                    );
                }
            };
            let Some(index) = known.iter().position(|(known, _)| *known == name.text) else {
                self.lowering.report.unknown(
                    name.place,
                    "field",
                    &name.text,
                    known.iter().map(|it| it.0.as_str()),
                );
                return None;
            };
            value = match (&known[index].1, &value.kind) {
                (None, &ValueKind::Registers(whole, class)) => {
                    let half = self
                        .body
                        .run(Action::Part, index as u32, vec![whole.argument()])[0];
                    ValueKind::Registers(half, parts(self.lowering.model, class)?.0).into()
                }
                (field, _) => field.clone()?,
            };
        }
        Some(Some(value))
    }

    pub fn find(&self, name: &Name) -> Option<&Value> {
        self.names
            .iter()
            .rev()
            .find(|(known, _)| known.text == name.text)
            .map(|(_, value)| value)
    }

    /// The arguments of a call that names none of them.
    pub fn plain<'c>(&mut self, call: &'c Call) -> Option<Vec<&'c rules::Value>> {
        if let Some(label) = call.arguments.iter().find_map(|(label, _)| label.as_ref()) {
            return self.lowering.refuse(
                label.place,
                "only an instruction's arguments have names",
                "leave the name out",
            );
        } else if call.arguments.len() >= MAX_ARGUMENTS {
            let message = format!("this has more than {} arguments", MAX_ARGUMENTS - 1);
            return self.lowering.refuse(call.place, message, "split the rule");
        }
        Some(call.arguments.iter().map(|(_, value)| value).collect())
    }

    fn join(&mut self, class: ClassId, call: &Call) -> Option<Value> {
        let values = self.plain(call)?;
        let mut whole = Registers { class, span: 1 };
        let (part, count) = parts(self.lowering.model, whole).unwrap_or_else(|| {
            whole.span = values.len().max(2) as u8;
            (Registers { class, span: 1 }, whole.span.into())
        });
        let values = values
            .iter()
            .map(|value| self.value(value, Wanted::default()))
            .collect::<Option<Vec<_>>>()?;
        let fields = vec![(String::new(), Holder::Registers(part)); count];
        let operands = self.fill(&values, &fields, &call.target.text(), call.place)?;
        let arguments = operands.iter().map(|operand| Argument {
            class: whole,
            ..operand.argument()
        });
        Some(
            ValueKind::Registers(
                self.body.run(Action::Join, 0, arguments.collect())[0],
                whole,
            )
            .into(),
        )
    }

    /// The modifier that `call` applies, if its argument is a symbol.
    pub fn modifier(&self, call: &Call) -> Option<usize> {
        let is_symbol = match &call.arguments[..] {
            [(None, rules::Value::Expr(expr))] => match expr.name() {
                Some(name) => matches!(self.find(name)?.kind, ValueKind::Symbol(_)),
                None => matches!(expr.kind, ExprKind::Text(_)),
            },
            _ => false,
        };
        self.lowering
            .model
            .modifiers
            .get_index_of(&call.target.text())
            .filter(|_| is_symbol)
    }

    fn modify(&mut self, modifier: usize, call: &Call) -> Option<Value> {
        let ValueKind::Symbol(symbol) = self.value(&call.arguments[0].1, Wanted::default())?.kind
        else {
            return None;
        };
        Some(
            ValueKind::Symbol(
                self.body
                    .run(Action::Modify, modifier as u32, vec![symbol.argument()])[0],
            )
            .into(),
        )
    }

    fn library(&mut self, name: &Name, call: &Call, ty: Option<usize>) -> Option<Value> {
        let grammar = &self.declarations.grammar;
        let Some(ty) = ty.filter(|&ty| grammar.nonterminals[ty].fields.len() <= 1) else {
            let hint =
                "make it the rule's result, or an operand of IR, of a type that one register holds";
            return self.lowering.refuse(
                call.place,
                "the type of this call's result is not known",
                hint,
            );
        };
        let mut arguments = vec![Argument {
            ty: Type(ty as u8),
            ..Operand::Number(0).argument()
        }];
        for argument in self.plain(call)? {
            let Value {
                kind: ValueKind::Registers(operand, _),
                ty: Some(ty),
            } = self.value(argument, Wanted::default())?
            else {
                let hint =
                    "pass a leaf of the pattern that is in its home, or IR such as `const.i32(1)`";
                return self.lowering.refuse(
                    argument.place(),
                    "the type of this argument is not known",
                    hint,
                );
            };
            arguments.push(Argument {
                ty: Type(ty as u8),
                ..operand.argument()
            });
        }
        let name = self.pools.names.insert_full(name.text.clone()).0;
        let slots = self.body.run(Action::Call, name as u32, arguments);
        Some(Value::of(&grammar.nonterminals[ty], &slots, Some(ty)))
    }
}
