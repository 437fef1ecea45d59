//! Resolves and checks the right side of a rule, for one reading of its pattern in one profile.

use isagen_runtime::select::{Registers, Type};
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::select::{Action, Argument, MAX_ARGUMENTS};
use isagen_runtime::{ClassId, Register};

use super::SharedByRules;
use super::declare::Declarations;
use super::ranges::{Numbers, Ranges};
use super::value::{Value, ValueKind};
use crate::model::features::FeatureSet;
use crate::model::select::body::{Body, Operand};
use crate::model::select::grammar::{Holder, Pattern};
use crate::resolve::Resolver;
use crate::syntax::rules::{self, Call, Select};
use crate::syntax::source::Place;
use crate::syntax::tree::{ExprKind, Name, Path};

/// A body in the making. A method that gives `None` has reported why, unless the body needs a type
/// that the target does not hold.
pub(super) struct BodyBuilder<'a, 'l> {
    pub resolver: &'a mut Resolver<'l>,
    pub declarations: &'a Declarations,
    pub pools: &'a mut SharedByRules,
    /// The profile's features.
    pub features: FeatureSet,
    /// The values of the pattern's leaves and of each `let` so far. Of two with one name, the later
    /// counts.
    pub names: Vec<(&'a Name, Value)>,
    pub body: Body,
}

/// What the position of a value in a body says about the value.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub ty: Option<usize>,
    /// The class whose entries the value may name.
    pub class: Option<ClassId>,
}

impl Wanted {
    /// A value of the type `ty`.
    pub fn of_type(ty: usize) -> Self {
        let ty = Some(ty);
        Self { ty, class: None }
    }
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
        let (mut lines, mut place) = (&rule.body[..], rule.pattern.place);
        let mut last = None;
        if let [before @ .., (names, value)] = lines {
            place = value.place();
            if names.is_empty() && !result.fields.is_empty() {
                (lines, last) = (before, Some(value));
            }
        }
        for (names, value) in lines {
            let ty = Some(self.declarations.void).filter(|_| names.is_empty());
            let values = self.values(value, names.len(), Wanted { ty, class: None })?;
            self.names.extend(names.iter().zip(values));
        }
        let values = match last {
            Some(rules::Value::List(values, _)) if values.len() == result.fields.len() => {
                let fields = values.iter().zip(&result.fields);
                let values =
                    fields.map(|(value, field)| self.value(value, self.wanted(None, field.1)));
                values
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .flat_map(Value::spread)
                    .collect()
            }
            Some(value) => self
                .value(value, self.wanted(Some(result.ty), result.fields[0].1))?
                .spread(),
            None => Vec::new(),
        };
        self.body.results = self.fill(&values, &result.fields, &result.name, place)?;
        Some(self.body)
    }

    /// A value of the type `ty` that goes to `holder`, and so may name an entry of its enum.
    fn wanted(&self, ty: Option<usize>, holder: Holder) -> Wanted {
        let class = match holder {
            Holder::Number(class) => Some(class),
            _ => None,
        };
        let class = class.filter(|&it| self.resolver.model.class(it).kind == ClassKind::Enum);
        Wanted { ty, class }
    }

    /// What answers questions about the numbers in this body.
    pub fn ranges(&self) -> Ranges<'_> {
        Ranges {
            model: self.resolver.model,
            features: self.features,
            pools: self.pools,
        }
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
            return self.resolver.refuse(place, message, hint);
        }
        let pairs = values.iter().zip(fields);
        let operands = pairs.map(|(value, (_, holder))| value.fit(self.ranges(), *holder));
        match operands.collect() {
            Ok(operands) => Some(operands),
            Err(message) => self.resolver.refuse(place, message, hint),
        }
    }

    /// The one result of `value`, after the steps that make it.
    pub fn value(&mut self, value: &rules::Value, wanted: Wanted) -> Option<Value> {
        self.values(value, 1, wanted)?.pop()
    }

    /// The first `count` results of `value`. Only an instruction has more than one.
    fn values(&mut self, value: &rules::Value, count: usize, wanted: Wanted) -> Option<Vec<Value>> {
        let result = match value {
            rules::Value::Expr(expr) => self.expression(expr, wanted.class),
            rules::Value::List(values, _) => {
                let field = |it| Some((String::new(), self.value(it, Wanted::default())?));
                let fields = values.iter().map(field).collect::<Option<_>>()?;
                Some(ValueKind::Fields(fields).into())
            }
            rules::Value::Library(name, call) => self.library(name, call, wanted.ty),
            rules::Value::Call(call) => {
                let (model, name) = (&self.resolver.model, &call.target.names[0].text);
                let class = model.classes.get_index_of(name);
                let class = class.filter(|&it| model.classes[it].kind == ClassKind::Registers);
                if model.instructions.contains_key(name) {
                    return self.instruction(call, count);
                } else if let Some(class) = class {
                    self.join(ClassId(class as u16), call)
                } else if let Some(modifier) = self.modifier(call) {
                    self.modify(modifier, call)
                } else if self.is_operator(call) {
                    self.select(value, wanted.ty.filter(|_| count > 0))
                } else {
                    let expr = self.as_expression(call)?;
                    self.expression(&expr, wanted.class)
                }
            }
        };
        if count > 1 && result.is_some() {
            let message = format!("this gives one value, not {count}");
            return self
                .resolver
                .refuse(value.place(), message, "name only one");
        }
        Some(vec![result?])
    }

    /// The value that `path` names, which starts with a name of the body and goes on with fields
    /// and halves.
    pub fn local(&mut self, path: &Path) -> Option<Value> {
        let first = self.find(&path.names[0])?.clone();
        path.names[1..]
            .iter()
            .try_fold(first, |value, name| self.part(value, name))
    }

    /// The field or the half of `value` that has this `name`.
    fn part(&mut self, value: Value, name: &Name) -> Option<Value> {
        let (model, report) = (&self.resolver.model, &mut self.resolver.report);
        if let ValueKind::Fields(fields) = &value.kind {
            let found = fields.iter().find(|it| it.0 == name.text);
            let unknown = || report.refuse_name("field", name, fields.iter().map(|it| &it.0));
            return Some(found.or_else(unknown)?.1.clone());
        } else if let ValueKind::Registers(whole, class) = value.kind
            && let Some((half, 2)) = model.parts(class)
        {
            let index = ["lo", "hi"].iter().position(|it| *it == name.text);
            let index = index.or_else(|| report.refuse_name("field", name, ["lo", "hi"]))?;
            let slot = self.body.make(Action::Part, index, &[whole]);
            return Some(ValueKind::Registers(slot, half).into());
        }
        let message = format!("{} has no parts", value.describe(model));
        let hint = "a nonterminal has fields, and a pair has `lo` and `hi`";
        report.refuse(name.place, message, hint)
    }

    /// The value of a leaf or of a `let` that has this `name`.
    pub fn find(&self, name: &Name) -> Option<&Value> {
        Some(&self.names.iter().rfind(|it| it.0.text == name.text)?.1)
    }

    /// The arguments of a call that names none of them.
    pub fn plain<'c>(&mut self, call: &'c Call) -> Option<Vec<&'c rules::Value>> {
        if let Some(label) = call.arguments.iter().find_map(|(label, _)| label.as_ref()) {
            let message = "only an instruction's arguments have names";
            return self
                .resolver
                .refuse(label.place, message, "leave the name out");
        } else if call.arguments.len() >= MAX_ARGUMENTS {
            let message = format!("this has more than {} arguments", MAX_ARGUMENTS - 1);
            return self.resolver.refuse(call.place, message, "split the rule");
        }
        Some(call.arguments.iter().map(|(_, value)| value).collect())
    }

    /// One register of `class`, or a span of them, that is made of the arguments of `call`.
    fn join(&mut self, class: ClassId, call: &Call) -> Option<Value> {
        let values = self.plain(call)?;
        if let [value] = values[..] {
            return self.view(class, value);
        }
        let mut whole = Registers { class, span: 1 };
        let (part, count) = self.resolver.model.parts(whole).unwrap_or_else(|| {
            whole.span = values.len().max(2) as u8;
            (Registers { class, span: 1 }, whole.span.into())
        });
        let values = values.iter().map(|it| self.value(it, Wanted::default()));
        let values = values.collect::<Option<Vec<_>>>()?;
        let fields = vec![(String::new(), Holder::Registers(part)); count];
        let operands = self.fill(&values, &fields, &call.target.text(), call.place)?;
        let arguments = operands.iter().map(|operand| Argument {
            class: whole,
            ..operand.argument()
        });
        let slots = self.body.run(Action::Join, 0, arguments.collect());
        Some(ValueKind::Registers(slots[0], whole).into())
    }

    /// The register of `class` that `value` is the low bits of, or that is the low bits of `value`.
    fn view(&mut self, class: ClassId, value: &rules::Value) -> Option<Value> {
        let (place, value) = (value.place(), self.value(value, Wanted::default())?);
        let (model, to) = (&*self.resolver.model, Registers { class, span: 1 });
        match value.kind {
            ValueKind::Named(register) => {
                if let Some(view) = model.view(register, class) {
                    return Some(ValueKind::Named(view).into());
                }
            }
            ValueKind::Registers(operand, from @ Registers { span: 1, .. }) => {
                let mut entries = model.class(from.class).entries.iter();
                if entries.any(|it| model.view(Register(it.value), class).is_some()) {
                    let argument = Argument {
                        class: to,
                        ..operand.argument()
                    };
                    let slots = self
                        .body
                        .run(Action::View, from.class.0.into(), vec![argument]);
                    return Some(ValueKind::Registers(slots[0], to).into());
                }
            }
            _ => {}
        }
        let (found, name) = (value.describe(model), &model.class(class).name);
        let message = format!("{found} does not lie where one of `{name}` does");
        let hint = "one argument changes between a class and a `low` one; give all parts of a pair";
        self.resolver.refuse(place, message, hint)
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
        let modifiers = &self.resolver.model.modifiers;
        is_symbol.then(|| modifiers.get_index_of(&call.target.text()))?
    }

    /// The symbol that is the argument of `call`, under `modifier`.
    fn modify(&mut self, modifier: usize, call: &Call) -> Option<Value> {
        let symbol = self.value(&call.arguments[0].1, Wanted::default())?;
        let symbol = symbol.fit(self.ranges(), Holder::Symbol).ok()?;
        Some(ValueKind::Symbol(self.body.make(Action::Modify, modifier, &[symbol])).into())
    }

    /// The result of the library function `name` on the arguments of `call`, which has the type
    /// `ty`.
    fn library(&mut self, name: &Name, call: &Call, ty: Option<usize>) -> Option<Value> {
        let grammar = &self.declarations.grammar;
        let Some(ty) = ty.filter(|&ty| grammar.nonterminals[ty].fields.len() <= 1) else {
            let hint =
                "make it the rule's result, or an operand of IR, of a type that one register holds";
            let message = "the type of this call's result is not known";
            return self.resolver.refuse(call.place, message, hint);
        };
        let typed = |ty: usize, operand: Operand| Argument {
            ty: Type(ty as u8),
            ..operand.argument()
        };
        // The first argument only carries the type of the result.
        let mut arguments = vec![typed(ty, Operand::Number(0))];
        for argument in self.plain(call)? {
            let value = self.value(argument, Wanted::default())?;
            let (ValueKind::Registers(operand, _), Some(ty)) = (value.kind, value.ty) else {
                let message = "the type of this argument is not known";
                let hint =
                    "pass a leaf of the pattern that is in its home, or IR such as `const.i32(1)`";
                return self.resolver.refuse(argument.place(), message, hint);
            };
            arguments.push(typed(ty, operand));
        }
        let name = self.pools.names.insert_full(name.text.clone()).0;
        let slots = self.body.run(Action::Call, name as u32, arguments);
        Some(Value::of(&grammar.nonterminals[ty], &slots, Some(ty)))
    }
}
