//! Features, CPUs, attributes, functions and modifiers.

use std::sync::Arc;

use isagen_runtime::tables::program::MAX_PARAMETERS;

use super::Lowering;
use super::expression::{Site, Typed, Variables};
use crate::model::expression::{Expr, INTEGER};
use crate::model::features::{Feature, FeatureSet, Terms};
use crate::model::{Attribute, Function, Modifier};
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

impl Lowering<'_> {
    pub(super) fn features(&mut self, definitions: &Definitions) {
        let mut declared = self.sorted("feature", &definitions.features, |it| &it.name);
        self.at_most(FeatureSet::CAPACITY, "features", &mut declared, |it| {
            &it.name
        });
        self.model.features.conditions.insert(Terms::always());
        for (bit, feature) in declared.iter().enumerate() {
            let (doc, place) = (feature.doc.clone(), feature.name.place);
            let lowered = Feature {
                doc,
                place,
                implies: FeatureSet::of(bit),
                when: Terms::default(),
            };
            self.model
                .features
                .features
                .insert(feature.name.text.clone(), lowered);
        }
        for (bit, feature) in declared.iter().enumerate() {
            let implied = self.feature_set(&feature.implies);
            self.model.features.features[bit].implies = implied | FeatureSet::of(bit);
        }
        let features = &mut self.model.features.features;
        for through in 0..features.len() {
            let implied = features[through].implies;
            for feature in features
                .values_mut()
                .filter(|it| it.implies.contains(through))
            {
                feature.implies |= implied;
            }
        }
        for (bit, feature) in declared.iter().enumerate() {
            let when = feature
                .when
                .as_ref()
                .and_then(|it| self.model.features.terms(it, self.report));
            self.model.features.features[bit].when = when.unwrap_or_default();
        }
        for cpu in self.sorted("CPU", &definitions.cpus, |it| &it.name) {
            let features = self.feature_set(&cpu.features);
            self.model
                .features
                .cpus
                .insert(cpu.name.text.clone(), features);
        }
    }

    fn feature_set(&mut self, names: &[Name]) -> FeatureSet {
        let features = &self.model.features;
        let bits = names
            .iter()
            .filter_map(|name| features.bit(name, self.report));
        bits.fold(FeatureSet::default(), |set, bit| {
            set | features.features[bit].implies
        })
    }

    pub(super) fn at_most<T>(
        &mut self,
        most: usize,
        what: &str,
        items: &mut Vec<&T>,
        name: fn(&T) -> &Name,
    ) {
        if let Some(extra) = items.get(most) {
            self.report
                .error(
                    name(extra).place,
                    format!("there are more than {most} {what}"),
                )
                .hint("merge or remove some");
            items.truncate(most);
        }
    }

    pub(super) fn attributes(&mut self, definitions: &Definitions) {
        for (name, is_flag, values) in ATTRIBUTES {
            let values = values.iter().map(|&value| value.to_owned()).collect();
            self.model.attributes.insert(
                name.to_owned(),
                Attribute {
                    is_flag,
                    values,
                    ..Attribute::default()
                },
            );
        }
        let mut declared = self.sorted("attribute", &definitions.attributes, |it| &it.name);
        self.at_most(1000, "attributes", &mut declared, |it| &it.name);
        for tree::Attribute { doc, name, values } in declared {
            if self.model.attributes.contains_key(&name.text) {
                self.report
                    .error(
                        name.place,
                        format!("the attribute `{}` is built in", name.text),
                    )
                    .hint("remove this declaration, or choose another name");
                continue;
            }
            self.sorted("value", values, |value| value);
            let is_number = matches!(&values[..], [only] if only.text == "number");
            let attribute = Attribute {
                doc: doc.clone(),
                place: Some(name.place),
                is_flag: values.is_empty(),
                values: values
                    .iter()
                    .filter(|_| !is_number)
                    .map(|it| it.text.clone())
                    .collect(),
            };
            self.model.attributes.insert(name.text.clone(), attribute);
        }
    }

    /// Functions, and modifiers, whose formulas are functions too.
    pub(super) fn functions(&mut self, definitions: &Definitions) {
        let mut declared = self.sorted("modifier", &definitions.modifiers, |it| &it.name);
        self.at_most(255, "modifiers", &mut declared, |it| &it.name);
        let formulas: Vec<_> = declared
            .into_iter()
            .filter_map(|it| self.modifier(it))
            .collect();
        let all = definitions.functions.iter().chain(&formulas);
        for function in self.sorted("function", all, |it| &it.name) {
            let mut parameters = self.sorted("parameter", &function.parameters, |it| &it.name);
            self.at_most(MAX_PARAMETERS, "parameters", &mut parameters, |it| &it.name);
            if function.sees_state {
                let functions = &mut self.model.behaviours.functions;
                functions.insert(function.name.text.clone(), Arc::new(function.clone()));
                continue;
            }
            let width = function
                .result
                .as_ref()
                .and_then(|bits| self.stated_bits(bits));
            let (definition, body) = (
                Arc::new(function.clone()),
                self.model.expressions.declare(width.unwrap_or(INTEGER)),
            );
            self.model
                .functions
                .insert(function.name.text.clone(), Function { definition, body });
        }
        for index in 0..self.model.functions.len() {
            let Function { definition, body } = &self.model.functions[index];
            let (definition, declared) = (Arc::clone(definition), *body);
            let parameters = (0..).zip(&definition.parameters).map(|(index, parameter)| {
                let (width, class) = self.variable_type(parameter)?.unwrap_or((INTEGER, None));
                Some(Typed {
                    id: self.model.expressions.add(Expr::Parameter(index), width),
                    class,
                })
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
            let operand = expressions.operand(0);
            if expressions.is_wide(self.model.functions[name].body) {
                self.report
                    .error(
                        formula.body.place,
                        "a modifier cannot compute with more than 64 bits",
                    )
                    .hint("work on 64 bits at a time");
            }
            self.model.modifiers[name].formula =
                Some(expressions.call(self.model.functions[name].body, &[operand]));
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
        let (name, place) = (modifier.name.clone(), modifier.name.place);
        self.model.modifiers.insert(
            name.text.clone(),
            Modifier {
                place,
                before,
                after,
                formula: None,
            },
        );
        Some(tree::Function {
            name,
            parameters,
            result: None,
            sees_state: false,
            body: modifier.formula.clone()?,
        })
    }
}
