//! Features, CPUs, attributes, functions and modifiers.

use std::sync::Arc;

use isagen_runtime::tables::program::MAX_PARAMETERS;

use super::Resolver;
use super::expression::{Site, Typed, Variables};
use crate::model::expression::{Expr, INTEGER};
use crate::model::features::{Feature, FeatureSet, Features, Terms};
use crate::model::{Attribute, Function, Modifier};
use crate::syntax::diagnostic::Report;
use crate::syntax::tree::{self, Definitions, Name, Piece};

/// The built-in attributes, in the order of the runtime's ids and enums.
const ATTRIBUTES: [(&str, bool, &[&str]); 4] = [
    (
        "flow",
        false,
        &["next", "jump", "branch", "call", "return", "stop"],
    ),
    ("memory", false, &["none", "load", "store", "both"]),
    ("effects", true, &[]),
    ("slots", false, &[]),
];

impl Resolver<'_> {
    pub(super) fn features(&mut self, definitions: &Definitions) {
        let mut declared = self.sorted("feature", &definitions.features, |it| &it.name);
        let most = FeatureSet::CAPACITY;
        self.at_most(most, "features", &mut declared, |it| &it.name);
        let known = &mut self.model.features;
        known.conditions.insert(Terms::always());
        for (bit, tree::Feature { doc, name, .. }) in declared.iter().enumerate() {
            let feature = Feature {
                doc: doc.clone(),
                place: name.place,
                implies: FeatureSet::of(bit),
                when: Terms::default(),
            };
            known.features.insert(name.text.clone(), feature);
        }
        for (bit, feature) in declared.iter().enumerate() {
            let implied = feature_set(known, &feature.implies, self.report);
            known.features[bit].implies |= implied;
        }
        let features = &mut known.features;
        for through in 0..features.len() {
            let implied = features[through].implies;
            let all = features.values_mut().map(|it| &mut it.implies);
            all.filter(|it| it.contains(through))
                .for_each(|it| *it |= implied);
        }
        for (bit, feature) in declared.iter().enumerate() {
            if let Some(when) = &feature.when {
                known.features[bit].when = known.terms(when, self.report).unwrap_or_default();
            }
        }
        for cpu in self.sorted("CPU", &definitions.cpus, |it| &it.name) {
            let known = &mut self.model.features;
            let features = feature_set(known, &cpu.features, self.report);
            known.cpus.insert(cpu.name.text.clone(), features);
        }
    }

    /// Reports and drops what `items` has beyond the `most` that there may be of `what`.
    pub(super) fn at_most<T>(
        &mut self,
        most: usize,
        what: &str,
        items: &mut Vec<&T>,
        name: fn(&T) -> &Name,
    ) {
        if let Some(extra) = items.get(most) {
            let message = format!("there are more than {most} {what}");
            self.complain(name(extra).place, message, "merge or remove some");
            items.truncate(most);
        }
    }

    pub(super) fn attributes(&mut self, definitions: &Definitions) {
        for (name, is_flag, values) in ATTRIBUTES {
            let attribute = self.model.attributes.entry(name.to_owned()).or_default();
            attribute.is_flag = is_flag;
            attribute
                .values
                .extend(values.iter().map(|&it| it.to_owned()));
        }
        let mut declared = self.sorted("attribute", &definitions.attributes, |it| &it.name);
        self.at_most(1000, "attributes", &mut declared, |it| &it.name);
        for tree::Attribute { doc, name, values } in declared {
            if self.model.attributes.contains_key(&name.text) {
                let message = format!("the attribute `{}` is built in", name.text);
                let hint = "remove this declaration, or choose another name";
                self.complain(name.place, message, hint);
                continue;
            }
            self.sorted("value", values, |value| value);
            let is_number = matches!(&values[..], [only] if only.text == "number");
            let named = if is_number { &[] } else { &values[..] };
            let attribute = Attribute {
                doc: doc.clone(),
                place: Some(name.place),
                is_flag: values.is_empty(),
                values: named.iter().map(|it| it.text.clone()).collect(),
            };
            self.model.attributes.insert(name.text.clone(), attribute);
        }
    }

    /// Resolves the functions and the modifiers, whose formulas are functions too.
    pub(super) fn functions(&mut self, definitions: &Definitions) {
        let mut declared = self.sorted("modifier", &definitions.modifiers, |it| &it.name);
        self.at_most(255, "modifiers", &mut declared, |it| &it.name);
        let formulas = Vec::from_iter(declared.into_iter().filter_map(|it| self.modifier(it)));
        let all = definitions.functions.iter().chain(&formulas);
        for function in self.sorted("function", all, |it| &it.name) {
            let mut parameters = self.sorted("parameter", &function.parameters, |it| &it.name);
            self.at_most(MAX_PARAMETERS, "parameters", &mut parameters, |it| &it.name);
            if function.sees_state {
                let functions = &mut self.model.behaviours.functions;
                functions.insert(function.name.text.clone(), Arc::new(function.clone()));
                continue;
            }
            let width = function.result.as_ref().and_then(|it| self.stated_bits(it));
            let body = self.model.expressions.declare(width.unwrap_or(INTEGER));
            let (name, definition) = (function.name.text.clone(), Arc::new(function.clone()));
            self.model
                .functions
                .insert(name, Function { definition, body });
        }
        for index in 0..self.model.functions.len() {
            let Function { definition, body } = &self.model.functions[index];
            let (definition, declared) = (Arc::clone(definition), *body);
            let parameters = (0..).zip(&definition.parameters).map(|(index, parameter)| {
                let (width, class) = self.variable_type(parameter)?.unwrap_or((INTEGER, None));
                let id = self.model.expressions.add(Expr::Parameter(index), width);
                Some(Typed { id, class })
            });
            let Some(parameters) = parameters.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let scope = Variables(&definition.parameters, &parameters, None);
            let width = self.model.expressions.width(declared);
            if let Some(body) = self.exactly(&definition.body, Site::new(&scope, 0), width) {
                self.model.expressions.define(declared, body.id);
            }
        }
        for formula in formulas {
            let (name, expressions) = (&formula.name.text, &mut self.model.expressions);
            let (body, operand) = (self.model.functions[name].body, expressions.operand(0));
            self.model.modifiers[name].formula = Some(expressions.call(body, &[operand]));
            if expressions.is_wide(body) {
                let message = "a modifier cannot compute with more than 64 bits";
                self.complain(formula.body.place, message, "work on 64 bits at a time");
            }
        }
    }

    /// Adds `modifier` to the model, and gives its formula.
    fn modifier(&mut self, modifier: &tree::Modifier) -> Option<tree::Function> {
        let (mut sides, mut parameters) = ([String::new(), String::new()], Vec::new());
        let mut is_plain = true;
        for piece in &modifier.template.pieces {
            match piece {
                Piece::Text(text) => sides[parameters.len().min(1)].push_str(text.text.trim()),
                Piece::Again(name) => parameters.push(tree::Variable {
                    name: name.clone(),
                    ty: None,
                    mutable: false,
                }),
                _ => is_plain = false,
            }
        }
        let [before, after] = sides;
        let encloses = before.ends_with('(') && after == ")";
        if !is_plain || parameters.len() != 1 || !encloses && before.is_empty() == after.is_empty()
        {
            let what = "text before one `{x}`, after it, or around it with parentheses";
            return self.expected(modifier.template.place, what, "\"%hi({x})\"");
        }
        let name = modifier.name.clone();
        let resolved = Modifier {
            place: name.place,
            before,
            after,
            formula: None,
        };
        self.model.modifiers.insert(name.text.clone(), resolved);
        Some(tree::Function {
            name,
            parameters,
            result: None,
            sees_state: false,
            body: modifier.formula.clone()?,
        })
    }
}

/// The features with these `names`, and those that they are known to imply.
fn feature_set(known: &Features, names: &[Name], report: &mut Report) -> FeatureSet {
    let bits = names.iter().filter_map(|name| known.bit(name, report));
    bits.fold(FeatureSet::EMPTY, |all, it| {
        all | known.features[it].implies
    })
}
