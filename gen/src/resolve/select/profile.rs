//! Resolves `profile`: which features are on, and which operators trees may hold.

use super::declare::Declarations;

use crate::model::features::FeatureSet;
use crate::model::select::{OperatorKind, ProfileRules, Type};
use crate::resolve::Lowering;
use crate::syntax::rules::{self, Items};
use crate::syntax::tree::Name;

const MAX_PROFILES: usize = 16;

/// The profiles, with no rules yet. A description that lists none has one, for its default CPU.
pub(super) fn plans(
    lowering: &mut Lowering<'_>,
    declarations: &Declarations,
    items: &Items,
) -> Vec<ProfileRules> {
    let mut listed = lowering.sorted("profile", &items.profiles, |it| &it.name);
    if let Some(extra) = listed.get(MAX_PROFILES) {
        let message = format!("there are more than {MAX_PROFILES} profiles");
        let hint = "each has an automaton; keep the few that matter";
        lowering.complain(extra.name.place, message, hint);
        listed.truncate(MAX_PROFILES);
    }
    let first_home = items.holds.iter().map(|hold| hold.name.place).min();
    let default = first_home.filter(|_| listed.is_empty()).map(|place| {
        let cpu = Some(&lowering.model.settings.cpu).filter(|cpu| !cpu.is_empty());
        rules::Profile {
            name: Name::new("default", place),
            features: Vec::from_iter(cpu.map(|cpu| Name::new(cpu, place))),
            operators: Vec::new(),
            without: true,
        }
    });
    let profiles = listed.into_iter().chain(&default);
    Vec::from_iter(profiles.filter_map(|it| plan(lowering, declarations, it)))
}

fn plan(
    lowering: &mut Lowering<'_>,
    declarations: &Declarations,
    profile: &rules::Profile,
) -> Option<ProfileRules> {
    let (known, grammar) = (&lowering.model.features, &declarations.grammar);
    let mut features = FeatureSet::default();
    for name in &profile.features {
        let feature = known.features.get(&name.text).map(|it| &it.implies);
        let Some(named) = known.cpus.get(&name.text).or(feature) else {
            let names = known.cpus.keys().chain(known.features.keys());
            return lowering.report.refuse_name("CPU or feature", name, names);
        };
        features |= *named;
    }
    let is_listed = |name: &str| profile.operators.iter().any(|it| it.text == name);
    // After `without`, a type stands for all the operators that take or give it.
    let is_type = |name: &str| profile.without && grammar.types.iter().any(|it| it.name == name);
    for name in &profile.operators {
        if grammar.family(&name.text).next().is_none() && !is_type(&name.text) {
            let known = grammar.operators.iter().map(|it| &it.base);
            lowering.report.refuse_name::<()>("operator", name, known);
        }
    }
    let has_type = |ty: &Type| ty.held && !(profile.without && is_listed(&ty.name));
    let present = grammar.operators.iter().map(|operator| {
        let is_wanted =
            profile.operators.is_empty() || is_listed(&operator.base) != profile.without;
        operator.types().all(|ty| has_type(&grammar.types[ty]))
            && (is_wanted || operator.kind != OperatorKind::Inner)
    });
    Some(ProfileRules {
        name: profile.name.clone(),
        features: known.closure(features),
        present: present.collect(),
        instances: Vec::new(),
    })
}
