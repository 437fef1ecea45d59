//! Features, and conditions on them in a normal form that shows whether two can hold together.

use indexmap::{IndexMap, IndexSet};
use isagen_runtime::Condition;
pub use isagen_runtime::FeatureSet;

use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Name};

const MAX_TERMS: usize = 256;

/// The features, CPUs and conditions of a description.
#[derive(Debug, Default)]
pub struct Features {
    /// The features, by bit and by name.
    pub features: IndexMap<String, Feature>,
    /// Each CPU's features, with all that they imply.
    pub cpus: IndexMap<String, FeatureSet>,
    /// The distinct conditions, by [`Condition`].
    pub conditions: IndexSet<Terms>,
}

/// A feature.
#[derive(Debug)]
pub struct Feature {
    /// The feature's doc comment.
    pub doc: String,
    /// Where the feature is declared.
    pub place: Place,
    /// The feature itself and all that it implies.
    pub implies: FeatureSet,
    /// The condition that turns the feature on.
    pub when: Terms,
}

/// Features that are all on, with what they imply, and features that are all off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// The features that have to be on.
    pub on: FeatureSet,
    /// The features that have to be off.
    pub off: FeatureSet,
}

/// A condition that holds when any of its terms does. With none, it never holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Terms(pub Vec<Term>);

impl Terms {
    /// The condition that always holds.
    pub fn always() -> Self {
        Self(vec![Term::default()])
    }

    /// Whether no CPU can satisfy the condition.
    pub fn is_never(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the condition holds with exactly these features on.
    pub fn holds(&self, features: FeatureSet) -> bool {
        let holds = |term: &Term| term.on.is_subset(&features) && (features & term.off).is_empty();
        self.0.iter().any(holds)
    }

    /// The condition that this one and `other` both hold.
    pub fn and(&self, other: &Self) -> Self {
        let both = |a: &Term, b: &Term| Term {
            on: a.on | b.on,
            off: a.off | b.off,
        };
        let with_each = |a| other.0.iter().map(move |b| both(a, b));
        Self::new(self.0.iter().flat_map(with_each).collect())
    }

    /// Drops the terms that cannot hold or that another covers.
    fn new(mut terms: Vec<Term>) -> Self {
        terms.retain(|term| (term.on & term.off).is_empty());
        terms.sort_unstable();
        terms.dedup();
        if terms.len() > 1 && terms.len() <= MAX_TERMS {
            let all = terms.clone();
            let covers =
                |a: &Term, b: &Term| a != b && a.on.is_subset(&b.on) && a.off.is_subset(&b.off);
            terms.retain(|term| !all.iter().any(|other| covers(other, term)));
        }
        Self(terms)
    }
}

impl Features {
    /// The bit of the feature that `name` names.
    pub fn bit(&self, name: &Name, report: &mut Report) -> Option<usize> {
        let bit = self.features.get_index_of(&name.text);
        bit.or_else(|| report.refuse_name("feature", name, self.features.keys()))
    }

    /// Whether `condition` holds with exactly these features on.
    pub fn satisfied(&self, condition: Condition, features: FeatureSet) -> bool {
        self.conditions[condition.index()].holds(features)
    }

    /// `features` with all that their `when`s turn on. As in the runtime, each round tests every
    /// `when` against the features before that round, so the order of features decides nothing.
    pub fn closure(&self, features: FeatureSet) -> FeatureSet {
        let turned_on = self.features.values().filter(|it| it.when.holds(features));
        match turned_on.fold(features, |all, it| all | it.implies) {
            more if more != features => self.closure(more),
            _ => features,
        }
    }

    /// The condition that `expr` states.
    pub fn terms(&self, expr: &Expr, report: &mut Report) -> Option<Terms> {
        self.signed_terms(expr, true, report)
    }

    fn signed_terms(&self, expr: &Expr, holds: bool, report: &mut Report) -> Option<Terms> {
        let (sides, all) = match (&expr.kind, expr.name()) {
            (ExprKind::Not(inner), _) => return self.signed_terms(inner, !holds, report),
            (ExprKind::And(sides), _) => (sides, holds),
            (ExprKind::Or(sides), _) => (sides, !holds),
            (_, Some(name)) => {
                let (bit, mut term) = (self.bit(name, report)?, Term::default());
                match holds {
                    true => term.on = self.features[bit].implies,
                    false => term.off = FeatureSet::of(bit),
                }
                return Some(Terms(vec![term]));
            }
            _ => {
                let hint = "combine features with `&&`, `||` and `!`; use `where` for operands";
                return report.refuse(expr.place, "this is not a condition on features", hint);
            }
        };
        let left = self.signed_terms(&sides[0], holds, report);
        let right = self.signed_terms(&sides[1], holds, report)?;
        let terms = match all {
            true => left?.and(&right),
            false => Terms::new([left?.0, right.0].concat()),
        };
        within_limit(terms, expr.place, report)
    }

    /// The condition that `terms` and `expr` both hold.
    pub fn also(&self, terms: &Terms, expr: &Expr, report: &mut Report) -> Option<Terms> {
        within_limit(terms.and(&self.terms(expr, report)?), expr.place, report)
    }

    /// The id of `terms`, which are written at `place`.
    pub fn intern(&mut self, terms: Terms, place: Place, report: &mut Report) -> Option<Condition> {
        if !self.conditions.contains(&terms) && self.conditions.len() >= Condition::CAPACITY {
            let most = Condition::CAPACITY;
            let message = format!("there are more than {most} distinct conditions on features");
            let hint = "name common combinations with `feature NAME when CONDITION`";
            return report.refuse(place, message, hint);
        }
        Some(Condition(self.conditions.insert_full(terms).0 as u16))
    }

    /// The id of the condition that `expr` states; with none, of the one that always holds.
    pub fn condition(&mut self, expr: Option<&Expr>, report: &mut Report) -> Option<Condition> {
        let Some(expr) = expr else {
            return Some(Condition::ALWAYS);
        };
        let terms = self.terms(expr, report)?;
        self.intern(terms, expr.place, report)
    }

    /// The condition that `a` and `b` both hold.
    pub fn both(&self, a: Condition, b: Condition) -> Terms {
        self.conditions[a.index()].and(&self.conditions[b.index()])
    }

    /// The bits of `features` that no other of them implies.
    pub fn strongest(&self, features: FeatureSet) -> impl Iterator<Item = usize> {
        let implies = |a: usize, b: usize| self.features[a].implies.contains(b);
        features.iter().filter(move |&bit| {
            !features
                .iter()
                .any(|other| implies(other, bit) && (!implies(bit, other) || other < bit))
        })
    }

    /// The name of the feature with this bit.
    pub fn name(&self, bit: usize) -> &str {
        self.features.get_index(bit).map_or("", |(name, _)| name)
    }

    /// False if the features that `a` and `b` name rule each other out.
    pub fn can_meet(&self, a: Condition, b: Condition) -> bool {
        let [a, b] = [a, b].map(|it| &self.conditions[it.index()].0);
        let agree = |a: &Term, b: &Term| ((a.on | b.on) & (a.off | b.off)).is_empty();
        a.iter().any(|a| b.iter().any(|b| agree(a, b)))
    }

    /// `condition` in words; empty if it always holds.
    pub fn text(&self, condition: Condition) -> String {
        let name = |bit: usize| self.name(bit);
        let terms = self.conditions[condition.index()].0.iter().map(|term| {
            let on = self.strongest(term.on).map(|bit| name(bit).to_owned());
            let off = term.off.iter();
            let off = off.map(|bit| format!("a CPU without {}", name(bit)));
            on.chain(off).collect::<Vec<_>>().join(" and ")
        });
        terms.collect::<Vec<_>>().join(" or ")
    }
}

fn within_limit(terms: Terms, place: Place, report: &mut Report) -> Option<Terms> {
    if terms.0.len() <= MAX_TERMS {
        return Some(terms);
    }
    let message = format!("this condition has more than {MAX_TERMS} cases");
    let hint = "name parts of it with `feature NAME when CONDITION`";
    report.refuse(place, message, hint)
}
