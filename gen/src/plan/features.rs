//! Features, CPUs and conditions.

use isagen_runtime::Condition;
use isagen_runtime::tables::features::{ConditionRow, CpuRow, FeatureRow};
use isagen_runtime::tables::program::{Node, Program};

use super::Description;
use super::view::{rows, view};
use crate::model::pool::Texts;
use crate::model::programs::Programs;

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

rows!(FeatureRow; CpuRow; ConditionRow);

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (features, settings) = (&model.features, &model.settings);
    let (mut texts, mut programs) = (Texts::default(), Programs::default());
    Data {
        name: settings.name.clone(),
        hook: settings
            .hook
            .as_ref()
            .map(|hook| hook.text.clone())
            .unwrap_or_default(),
        default_cpu: settings.cpu.clone(),
        address_width: programs.import(&model.programs, settings.address_width),
        features: Vec::from_iter(features.features.iter().map(|(name, feature)| FeatureRow {
            name: texts.add(name),
            implies: feature.implies,
            when: programs.condition(&feature.when),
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
                    let text = texts.add(&features.text(Condition(index as u8)));
                    ConditionRow {
                        text,
                        test: programs.condition(terms),
                    }
                }),
        ),
        nodes: programs.nodes,
        text: texts.text,
    }
}
