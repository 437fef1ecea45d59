//! Resolves `profile`: which features are on, and which operators trees may hold.

use isagen_runtime::Condition;

use super::declare::Declarations;
use crate::model::Model;
use crate::model::features::FeatureSet;
use crate::model::select::ProfileRules;
use crate::model::select::grammar::OperatorKind;
use crate::resolve::Lowering;
use crate::syntax::rules::{self, Items};
use crate::syntax::tree::Name;

const MAX_PROFILES: usize = 16;

/// The profiles, best first. A description that lists none has one, for its default CPU.
pub(super) fn plans(
    lowering: &mut Lowering<'_>,
    declarations: &Declarations,
    items: &Items,
) -> Vec<ProfileRules> {
    let mut plans = Vec::new();
    for profile in lowering.sorted("profile", &items.profiles, |profile| &profile.name) {
        if plans.len() == MAX_PROFILES {
            let message = format!("there are more than {MAX_PROFILES} profiles");
            lowering
                .report
                .error(profile.name.place, message)
                .hint("each has an automaton; keep the few that matter");
            break;
        }
        plans.extend(plan(lowering, declarations, profile));
    }
    if let ([], Some(place)) = (
        &items.profiles[..],
        items.holds.iter().map(|hold| hold.name.place).min(),
    ) {
        let cpu = Name {
            text: lowering.model.settings.cpu.clone(),
            place,
        };
        let features = Some(cpu.clone())
            .filter(|cpu| !cpu.text.is_empty())
            .into_iter()
            .collect();
        let name = Name {
            text: "default".to_owned(),
            ..cpu
        };
        plans.extend(plan(
            lowering,
            declarations,
            &rules::Profile {
                name,
                features,
                operators: Vec::new(),
                without: true,
            },
        ));
    }
    plans.sort_by_key(|plan| std::cmp::Reverse(plan.features.iter().count()));
    plans
}

fn plan(
    lowering: &mut Lowering<'_>,
    declarations: &Declarations,
    profile: &rules::Profile,
) -> Option<ProfileRules> {
    let (known, grammar) = (&lowering.model.features, &declarations.grammar);
    let mut features = FeatureSet::default();
    for Name { text, place } in &profile.features {
        let Some(named) = known
            .cpus
            .get(text)
            .or(known.features.get(text).map(|it| &it.implies))
        else {
            let names = known.cpus.keys().chain(known.features.keys());
            lowering
                .report
                .unknown(*place, "CPU or feature", text, names.map(String::as_str));
            return None;
        };
        features |= *named;
    }
    while let Some(feature) = known
        .features
        .values()
        .find(|it| !it.implies.is_subset(&features) && it.when.holds(features))
    {
        features |= feature.implies;
    }
    // After `without`, a type stands for all the operators that take or give it.
    let lacks_type = |name: &str| {
        let is_listed = profile.operators.iter().any(|it| it.text == name);
        profile.without && is_listed && grammar.types.iter().any(|it| it.name == name)
    };
    for Name { text, place } in &profile.operators {
        if grammar.family(text).next().is_none() && !lacks_type(text) {
            lowering.report.unknown(
                *place,
                "operator",
                text,
                grammar.operators.iter().map(|it| it.base.as_str()),
            );
        }
    }
    let present = grammar
        .operators
        .iter()
        .enumerate()
        .map(|(index, operator)| {
            let is_listed = profile
                .operators
                .iter()
                .any(|name| name.text == operator.base);
            let is_wanted = profile.operators.is_empty() || is_listed != profile.without;
            let mut types = operator.operands.iter().chain([&operator.result]);
            grammar.holds(index)
                && !types.any(|&ty| lacks_type(&grammar.types[ty].name))
                && (is_wanted || operator.kind != OperatorKind::Inner)
        });
    Some(ProfileRules {
        name: profile.name.clone(),
        features,
        present: present.collect(),
        instances: Vec::new(),
    })
}

pub(super) fn satisfies(model: &Model, features: FeatureSet, condition: Condition) -> bool {
    model.features.conditions[condition.index()].holds(features)
}
