//! Features, CPUs and conditions.

use isagen_runtime::tables::features::{ConditionRow, CpuRow, FeatureRow};
use isagen_runtime::tables::program::{Node, Program};
use isagen_runtime::{Condition, FeatureSet, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::expression::Expressions;
use crate::model::features::Terms;
use crate::model::pool::{Runs, Texts};

view!(features::FeatureTables {
    name: String,
    hook: String,
    default_cpu: String,
    address_width: Program,
    features: Vec<FeatureRow>,
    cpus: Vec<CpuRow>,
    conditions: Vec<ConditionRow>,
    terms: Vec<(Span, Span)>,
    nodes: Vec<Node>,
    sets: Vec<u64>,
    text: String,
});

rows! {
    features::FeatureRow { name, implies, when };
    features::CpuRow { name, features };
    features::ConditionRow { text, terms };
}

#[derive(Default)]
struct Pools {
    sets: Runs<u64>,
    terms: Runs<(Span, Span)>,
}

impl Pools {
    fn set(&mut self, features: FeatureSet) -> Span {
        self.sets.add(features.words().iter().copied())
    }

    fn terms(&mut self, Terms(terms): &Terms) -> Span {
        let rows = Vec::from_iter(terms.iter().map(|it| (self.set(it.on), self.set(it.off))));
        self.terms.add(rows)
    }
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (features, settings) = (&model.features, &model.settings);
    let (mut texts, mut expressions) = (Texts::default(), Expressions::default());
    let mut pools = Pools::default();
    let hook = settings.hook.as_ref().map_or("", |hook| &hook.text);
    let address_width = expressions.import(&model.expressions, settings.address_width);
    let conditions = features.conditions.iter().zip(0..);
    Data {
        name: settings.name.clone(),
        hook: hook.to_owned(),
        default_cpu: settings.cpu.clone(),
        address_width: address_width.program(),
        features: Vec::from_iter(features.features.iter().map(|(name, feature)| FeatureRow {
            name: texts.add(name),
            implies: pools.set(feature.implies),
            when: pools.terms(&feature.when),
        })),
        cpus: Vec::from_iter(features.cpus.iter().map(|(name, &features)| CpuRow {
            name: texts.add(name),
            features: pools.set(features),
        })),
        conditions: Vec::from_iter(conditions.map(|(terms, id)| ConditionRow {
            text: texts.add(&features.text(Condition(id))),
            terms: pools.terms(terms),
        })),
        nodes: super::programs::pack(&expressions),
        sets: pools.sets.rows,
        terms: pools.terms.rows,
        text: texts.text,
    }
}
