//! Resolves `profile`: which features are on, and which operators trees may hold.

use super::declare::Declarations;
use super::variants::passed_by;

use crate::model::features::FeatureSet;
use crate::model::select::{OperatorKind, ProfileRules, Type};
use crate::resolve::Resolver;
use crate::syntax::rules::{self, Items};
use crate::syntax::tree::Name;

const MAX_PROFILES: usize = 16;

/// The profiles with no rules yet, and the variant of each. A description that lists none has one, for
/// its default CPU.
pub(super) fn plans(
    resolver: &mut Resolver<'_>,
    declarations: &Declarations,
    items: &Items,
) -> (Vec<ProfileRules>, Vec<usize>) {
    let mut listed = resolver.sorted("profile", &items.profiles, |it| &it.name);
    if let Some(extra) = listed.get(MAX_PROFILES) {
        let message = format!("there are more than {MAX_PROFILES} profiles");
        let hint = "each has an automaton; keep the few that matter";
        resolver.complain(extra.name.place, message, hint);
        listed.truncate(MAX_PROFILES);
    }
    let first_home = items.holds.iter().map(|hold| hold.name.place).min();
    let default = first_home.filter(|_| listed.is_empty()).map(|place| {
        let cpu = Some(&resolver.model.settings.cpu).filter(|cpu| !cpu.is_empty());
        rules::Profile {
            name: Name::new("default", place),
            features: Vec::from_iter(cpu.map(|cpu| Name::new(cpu, place))),
            operators: Vec::new(),
            without: true,
        }
    });
    let profiles = listed.into_iter().chain(&default);
    let plans = profiles.filter_map(|profile| {
        let passed = passed_by(profile, items);
        let variant = declarations
            .variants
            .iter()
            .position(|it| it.passed == passed)?;
        Some((plan(resolver, (declarations, variant), profile)?, variant))
    });
    plans.unzip()
}

fn plan(
    resolver: &mut Resolver<'_>,
    (declarations, variant): (&Declarations, usize),
    profile: &rules::Profile,
) -> Option<ProfileRules> {
    let (known, grammar) = (&resolver.model.features, &declarations.grammar);
    let mut features = FeatureSet::default();
    for name in &profile.features {
        let feature = known.features.get(&name.text).map(|it| &it.implies);
        let Some(named) = known.cpus.get(&name.text).or(feature) else {
            let names = known.cpus.keys().chain(known.features.keys());
            return resolver.report.refuse_name("CPU or feature", name, names);
        };
        features |= *named;
    }
    let is_listed = |name: &str| profile.operators.iter().any(|it| it.text == name);
    // After `without`, a type stands for all the operators that take or give it.
    let is_type = |name: &str| profile.without && grammar.types.iter().any(|it| it.name == name);
    for name in &profile.operators {
        let is_operator = grammar
            .family(&name.text)
            .next()
            .or(grammar.operator(&name.text))
            .is_some();
        if !is_operator && !is_type(&name.text) {
            let known = grammar.operators.iter().map(|it| &it.base);
            resolver.report.refuse_name::<()>("operator", name, known);
        }
    }
    let has_type = |ty: &Type| ty.held && !profile.is_without(&ty.name);
    let operators = grammar
        .operators
        .iter()
        .zip(&declarations.operator_variants);
    let present = operators.map(|(operator, variants)| {
        let is_named = is_listed(&operator.base) || is_listed(&operator.name);
        let is_wanted = match operator.kind {
            OperatorKind::Value => true,
            OperatorKind::Constant => !profile.is_without(&operator.name),
            OperatorKind::Inner => profile.operators.is_empty() || is_named != profile.without,
        };
        is_wanted
            && variants >> variant & 1 == 1
            && operator.types().all(|ty| has_type(&grammar.types[ty]))
    });
    Some(ProfileRules {
        name: profile.name.clone(),
        features: known.closure(features),
        present: present.collect(),
        instances: Vec::new(),
    })
}
