//! Resolves each `select` into its instances, for each profile, in order of preference.

use std::cmp::Reverse;

use isagen_runtime::tables::select::Action;

use super::SharedByRules;
use super::body::BodyBuilder;
use super::declare::Declarations;
use super::pattern::{MAX_CHOICES, typings};
use super::profile::{plans, satisfies};
use crate::model::select::Instance;
use crate::model::select::body::Body;
use crate::model::select::grammar::Pattern;
use crate::model::select::{ProfileRules, Rule, Rules};
use crate::resolve::Lowering;
use crate::syntax::rules::{Items, Select};

const MAX_COST: i64 = 1_000;
const MAX_PRODUCTIONS: usize = 65_000;

impl Rules {
    /// Resolves and checks `items`.
    pub(crate) fn lower(lowering: &mut Lowering<'_>, items: &Items) -> Self {
        // Rules' expressions go in a pool of their own, so that other views do not carry them.
        let (shared, errors) = (lowering.model.expressions.clone(), lowering.report.errors());
        let declarations = Declarations::new(lowering, items);
        let mut plans = plans(lowering, &declarations, items);
        let mut selects: Vec<&Select> = items.rules.iter().collect();
        selects.sort_by_key(|select| &select.text);
        // Rules over a broken declaration would only repeat its error.
        if lowering.report.errors() > errors {
            selects.clear();
        } else if let (Some(select), []) = (selects.first(), &plans[..]) {
            let hint = "say where values live, as in `hold i32 in Gpr`";
            lowering
                .report
                .error(select.pattern.place, "there are rules, but no type is held")
                .hint(hint);
        }

        let (mut rules, mut pools, mut productions) = (Vec::new(), SharedByRules::default(), 0);
        for select in selects {
            let mut rule = Rule {
                place: select.pattern.place,
                is_fallback: true,
                whole: select.place,
                forms: Default::default(),
            };
            let mut resolver = RuleResolver {
                lowering,
                declarations: &declarations,
                pools: &mut pools,
                number: rules.len(),
            };
            productions += resolver
                .add(select, &mut rule, &mut plans)
                .unwrap_or(0)
                .max(1);
            rules.push(rule);
            if productions > MAX_PRODUCTIONS {
                let message = format!(
                    "the rules come to more than {MAX_PRODUCTIONS}, with their types and orders"
                );
                lowering
                    .report
                    .error(select.pattern.place, message)
                    .hint("list fewer profiles, or fewer types");
                break;
            }
        }
        lowering.model.expressions = shared;

        let grammar = declarations.grammar;
        for plan in &mut plans {
            plan.instances.sort_by_cached_key(|instance| {
                let (pattern, mut content) = (&instance.patterns[0], String::new());
                grammar.content(pattern, &mut content);
                (
                    Reverse(pattern.size()),
                    rules[instance.rule].is_fallback,
                    content,
                )
            });
        }
        Self {
            grammar,
            rules,
            plans,
            names: pools.names.into_iter().collect(),
            expressions: pools.expressions,
        }
    }
}

struct RuleResolver<'r, 'l> {
    lowering: &'r mut Lowering<'l>,
    declarations: &'r Declarations,
    pools: &'r mut SharedByRules,
    /// The number of the rule.
    number: usize,
}

impl RuleResolver<'_, '_> {
    /// Adds the instances of `select` to the profiles that enable them, and counts their patterns.
    fn add(
        &mut self,
        select: &Select,
        rule: &mut Rule,
        plans: &mut [ProfileRules],
    ) -> Option<usize> {
        let (declarations, errors) = (self.declarations, self.lowering.report.errors());
        let needs = self
            .lowering
            .model
            .features
            .condition(select.needs.as_ref(), self.lowering.report)?;
        if let Some((_, place)) = select
            .cost
            .filter(|(cost, _)| !(0..=MAX_COST).contains(cost))
        {
            let message = format!("a cost is 0 to {MAX_COST}");
            self.lowering
                .report
                .error(place, message)
                .hint("an instruction costs 1");
        }
        let typings = typings(self.lowering, declarations, select)?;
        let enabled = |model: &_, plan: &ProfileRules| satisfies(model, plan.features, needs);
        let anywhere = plans.iter().any(|plan| enabled(self.lowering.model, plan));
        let (mut choices, mut added) = (0, 0);
        for (pattern, result) in &typings.readings {
            let patterns: Vec<Pattern> = declarations.grammar.orders(pattern);
            choices += patterns.len();
            if choices > MAX_CHOICES {
                let message =
                    format!("this has more than {MAX_CHOICES} choices of types and orders");
                self.lowering
                    .report
                    .error(rule.place, message)
                    .hint("state some of its types");
            }
            for plan in plans.iter_mut() {
                // One reading's error stands for the others'.
                if self.lowering.report.errors() > errors {
                    return None;
                }
                // An operand's span can depend on features, so the body may not suit other
                // profiles.
                if anywhere && !enabled(self.lowering.model, plan) {
                    continue;
                }
                let builder = BodyBuilder {
                    lowering: self.lowering,
                    declarations,
                    pools: self.pools,
                    features: plan.features,
                    names: Vec::new(),
                    body: Body {
                        needs: vec![needs],
                        ..Body::default()
                    },
                };
                let Some(body) = builder.build(select, &typings.names, pattern, *result) else {
                    continue;
                };
                rule.forms.extend(body.forms());
                rule.is_fallback = body.count(Action::Emit) == 0
                    && (body.selects() || body.count(Action::Call) > 0);
                if body
                    .needs
                    .iter()
                    .all(|&needs| satisfies(self.lowering.model, plan.features, needs))
                {
                    let cost = select.cost.map(|(cost, _)| cost as u32);
                    plan.instances.push(Instance {
                        rule: self.number,
                        patterns: patterns.clone(),
                        result: *result,
                        body,
                        cost,
                    });
                    added += patterns.len();
                }
            }
        }
        Some(added)
    }
}
