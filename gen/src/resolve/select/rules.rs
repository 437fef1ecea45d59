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
    let plans = plans(resolver, &declarations, items);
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
    for select in selects {
        let added = add(resolver, &declarations, &mut pools, select, &mut rules);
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
/// patterns those instances have.
fn add(
    resolver: &mut Resolver<'_>,
    declarations: &Declarations,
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
    let typings = typings(resolver, declarations, select)?;
    rules[number].leaves = typings.names.iter().map(|it| it.text.clone()).collect();
    let (mut choices, mut added) = (0, 0);
    for &(ref pattern, result) in &typings.readings {
        let patterns = declarations.grammar.orders(pattern);
        choices += patterns.len();
        if choices > MAX_CHOICES {
            let message = format!("this has more than {MAX_CHOICES} choices of types and orders");
            return resolver.refuse(place, message, "state some of its types");
        }
        // An operand's span can depend on features, so the body may not suit a profile that lacks
        // the rule. A rule that every profile lacks is still checked.
        let plans = plans.iter_mut().zip(&enables);
        for (plan, _) in plans.filter(|it| *it.1 || !enables.contains(&true)) {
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
            let Some(mut body) = builder.build(select, &typings.names, pattern, result) else {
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
