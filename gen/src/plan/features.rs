//! Features, CPUs and conditions.

use isagen_runtime::Condition;
use isagen_runtime::tables::features::{ConditionRow, CpuRow, FeatureRow};
use isagen_runtime::tables::program::{Node, Program};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::expression::Expressions;
use crate::model::pool::Texts;

view!(features::FeatureTables {
    name: String,
    hook: String,
    default_cpu: String,
    address_width: Program,
    features: Vec<FeatureRow>,
    cpus: Vec<CpuRow>,
    conditions: Vec<ConditionRow>,
    nodes: Vec<Node>,
    text: String,
});

rows! {
    features::FeatureRow { name, implies, when };
    features::CpuRow { name, features };
    features::ConditionRow { text, test };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (features, settings) = (&model.features, &model.settings);
    let (mut texts, mut expressions) = (Texts::default(), Expressions::default());
    Data {
        name: settings.name.clone(),
        hook: settings
            .hook
            .as_ref()
            .map(|hook| hook.text.clone())
            .unwrap_or_default(),
        default_cpu: settings.cpu.clone(),
        address_width: expressions
            .import(&model.expressions, settings.address_width)
            .program(),
        features: Vec::from_iter(features.features.iter().map(|(name, feature)| FeatureRow {
            name: texts.add(name),
            implies: feature.implies,
            when: expressions.condition(&feature.when).program(),
        })),
        cpus: Vec::from_iter(features.cpus.iter().map(|(name, &features)| CpuRow {
            name: texts.add(name),
            features,
        })),
        conditions: Vec::from_iter(
            features
                .conditions
                .iter()
                .enumerate()
                .map(|(index, terms)| {
                    let text = texts.add(&features.text(Condition(index as u16)));
                    ConditionRow {
                        text,
                        test: expressions.condition(terms).program(),
                    }
                }),
        ),
        nodes: super::programs::pack(&expressions),
        text: texts.text,
    }
}
