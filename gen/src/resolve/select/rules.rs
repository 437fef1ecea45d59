//! Resolves each `select` into its instances, for each profile.

use isagen_runtime::FormId;
use isagen_runtime::tables::select::Action;

use super::SharedByRules;
use super::body::BodyBuilder;
use super::declare::Declarations;
use super::pattern::{MAX_CHOICES, typings};
use super::profile::plans;
use crate::model::select::body::Body;
use crate::model::select::{Instance, Meanings, Rule, Rules};
use crate::resolve::Resolver;
use crate::syntax::rules::{Items, Select};
use crate::syntax::source::Sources;

/// The greatest cost that a rule may state.
const MAX_COST: i64 = 1_000;
/// The most rules in all profiles, counting each choice of types and each order of operands.
const MAX_PRODUCTIONS: usize = 65_000;

/// Resolves and checks `items`.
pub(crate) fn resolve(resolver: &mut Resolver<'_>, sources: &Sources, items: &Items) -> Rules {
    // Rules' expressions go in a pool of their own, so that other views do not carry them.
    let (shared, errors) = (resolver.model.expressions.clone(), resolver.report.errors());
    let declarations = Declarations::new(resolver, items);
    let (plans, variant_of) = plans(resolver, &declarations, items);
    let mut selects: Vec<&Select> = items.rules.iter().collect();
    selects.sort_by_key(|select| &select.text);
    // Rules over a broken declaration would only repeat its error.
    if resolver.report.errors() > errors {
        selects.clear();
    } else if let (Some(select), []) = (selects.first(), &plans[..]) {
        let hint = "say where values live, as in `hold i32 in Gpr`";
        resolver.complain(
            select.pattern.place,
            "there are rules, but no type is held",
            hint,
        );
    }

    let meanings = match resolver.report.errors() > errors {
        true => Meanings::default(),
        false => super::meanings::resolve(resolver, sources, &declarations, items),
    };

    let (mut pools, mut productions) = (SharedByRules::default(), 0);
    let mut rules = Rules {
        plans,
        meanings,
        ..Rules::default()
    };
    let variants =
        Vec::from_iter((0..declarations.variants.len()).map(|it| declarations.variant(it)));
    for select in selects {
        let added = add(
            resolver,
            (&variants, &variant_of),
            &mut pools,
            select,
            &mut rules,
        );
        productions += added.unwrap_or(0).max(1);
        if productions > MAX_PRODUCTIONS {
            let most = MAX_PRODUCTIONS;
            let message =
                format!("the rules come to more than {most}, with their types and orders");
            resolver.complain(
                select.pattern.place,
                message,
                "list fewer profiles, or fewer types",
            );
            break;
        }
    }
    resolver.model.expressions = shared;

    Rules {
        grammar: declarations.grammar,
        constants: declarations.constants,
        names: pools.names.into_iter().collect(),
        expressions: pools.expressions,
        ..rules
    }
}

/// Adds `select` to `rules`, with its instances in the profiles that enable them. Gives how many
/// patterns those instances have. `variant_of` gives each profile's position in `variants`.
fn add(
    resolver: &mut Resolver<'_>,
    (variants, variant_of): (&[Declarations], &[usize]),
    pools: &mut SharedByRules,
    select: &Select,
    Rules { rules, plans, .. }: &mut Rules,
) -> Option<usize> {
    let (number, place, errors) = (rules.len(), select.pattern.place, resolver.report.errors());
    rules.push(Rule {
        place,
        is_fallback: true,
        whole: select.place,
        forms: Default::default(),
        leaves: Vec::new(),
    });
    let features = &mut resolver.model.features;
    let needs = features.condition(select.needs.as_ref(), resolver.report)?;
    let enables = Vec::from_iter(
        plans
            .iter()
            .map(|it| features.satisfied(needs, it.features)),
    );
    if let Some((_, place)) = select.cost.filter(|it| !(0..=MAX_COST).contains(&it.0)) {
        let message = format!("a cost is 0 to {MAX_COST}");
        resolver.complain(place, message, "an instruction costs 1");
    }
    // An operand's span can depend on features, so the body may not suit a profile that lacks the
    // rule. A rule that every profile lacks is still checked.
    let is_built = |plan: usize, variant| {
        variant_of[plan] == variant && (enables[plan] || !enables.contains(&true))
    };
    let is_wanted =
        |variant: &usize| plans.is_empty() || (0..plans.len()).any(|it| is_built(it, *variant));
    let wanted = Vec::from_iter((0..variants.len()).filter(is_wanted));
    // A pattern that is well typed in one variant just does not apply in the others.
    let report = std::mem::take(resolver.report);
    let typed = wanted
        .iter()
        .filter_map(|&it| Some((it, typings(resolver, &variants[it], select)?)));
    let all = Vec::from_iter(typed);
    let complaints = std::mem::replace(resolver.report, report).errors();
    if complaints > 0 && all.len() == wanted.len() || all.is_empty() {
        typings(resolver, &variants[*wanted.first()?], select);
        return None;
    }
    let names = &all.first()?.1.names;
    rules[number].leaves = names.iter().map(|it| it.text.clone()).collect();
    let (mut choices, mut added) = (0, 0);
    let readings = all
        .iter()
        .flat_map(|(variant, it)| it.readings.iter().map(|it| (*variant, it)));
    for (variant, &(ref pattern, result)) in readings {
        let declarations = &variants[variant];
        let patterns = declarations.grammar.orders(pattern);
        choices += patterns.len();
        if choices > MAX_CHOICES {
            let message = format!("this has more than {MAX_CHOICES} choices of types and orders");
            return resolver.refuse(place, message, "state some of its types");
        }
        for (_, plan) in plans
            .iter_mut()
            .enumerate()
            .filter(|it| is_built(it.0, variant))
        {
            // One reading's error stands for the others'.
            if resolver.report.errors() > errors {
                return None;
            }
            let builder = BodyBuilder {
                resolver,
                declarations,
                pools,
                features: plan.features,
                names: Vec::new(),
                body: Body::default(),
            };
            let Some(mut body) = builder.build(select, names, pattern, result) else {
                continue;
            };
            body.needs.push(needs);
            let (rule, emitted) = (&mut rules[number], body.numbers(Action::Emit));
            rule.forms.extend(emitted.map(|form| FormId(form as u16)));
            rule.is_fallback =
                body.count(Action::Emit) == 0 && (body.selects() || body.count(Action::Call) > 0);
            let has = |&needs| resolver.model.features.satisfied(needs, plan.features);
            if body.needs.iter().all(has) {
                added += patterns.len();
                plan.instances.push(Instance {
                    rule: number,
                    patterns: patterns.clone(),
                    result,
                    body,
                    cost: select.cost.map(|(cost, _)| cost as u32),
                });
            }
        }
    }
    Some(added)
}
