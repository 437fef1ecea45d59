//! Which of two overlapping forms wins, in bits or in syntax alike.
//!
//! A form wins if it `beats` the other, or else if it takes a strict subset of what the other
//! takes.

use isagen_runtime::FormId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::Model;
use crate::model::logic::{Assignment, Bit, Formulas, Undecided};
use crate::syntax::diagnostic::Report;

/// The most pairs of forms that are compared one by one.
const MAX_PAIRS: usize = 1 << 20;
/// The most errors about overlaps; the description is refused whatever the other pairs are.
const MAX_ERRORS: usize = 200;
/// The most of those about pairs that could not be decided, each of which took a whole budget.
const MAX_UNDECIDED: usize = 4;
/// From this many forms that look alike, it pays to work out the inputs that each one forces.
pub(super) const CROWD: usize = 12;

/// Who wins where forms overlap.
#[derive(Debug, Default)]
pub struct Precedence {
    /// For each form, a number above those of all that win over it; 0 if none does.
    pub ranks: Vec<u16>,
    /// For each form, those that win over it.
    pub winners: Vec<Vec<FormId>>,
}

/// A way to compare forms: by the words or by the lines that they take.
pub(super) trait Comparison {
    /// What the forms overlap in, for messages.
    const WHAT: &str;

    /// Whether some CPU has both forms take the same input.
    fn overlap(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided>;

    /// Whether each takes an input that the other does not, on a CPU that has both.
    fn has_more(&mut self, forms: [FormId; 2]) -> Result<[bool; 2], Undecided>;

    /// An input that both take, for a message.
    fn witness(&mut self, forms: [FormId; 2]) -> Result<String, Undecided>;
}

/// The pairs of forms that may overlap.
#[derive(Default)]
pub(super) struct Pairs {
    pairs: Vec<[FormId; 2]>,
    /// A pair that there was no room for.
    excess: Option<[FormId; 2]>,
}

/// A form, some of the inputs that it tests, and the values that it needs them to have.
#[derive(Clone, Copy)]
pub(super) struct Cube {
    pub form: FormId,
    pub mask: u128,
    pub value: u128,
}

impl Pairs {
    /// Adds a pair, unless no CPU has both. False once there are too many.
    pub fn add(&mut self, model: &Model, a: FormId, b: FormId) -> bool {
        if self.pairs.len() == MAX_PAIRS {
            self.excess = Some([a, b]);
        } else if a != b
            && model
                .features
                .can_meet(model.form(a).needs, model.form(b).needs)
        {
            self.pairs.push([a.min(b), a.max(b)]);
        }
        self.excess.is_none()
    }

    /// Adds the pairs of `cubes` that agree.
    pub fn add_agreeing(&mut self, model: &Model, cubes: &mut [Cube]) {
        for_each_group(cubes, 0, &mut |group| {
            for (index, a) in group.iter().enumerate() {
                let mut agreeing = group[..index]
                    .iter()
                    .filter(|b| (a.value ^ b.value) & a.mask & b.mask == 0);
                if !agreeing.all(|b| self.add(model, a.form, b.form)) {
                    return;
                }
            }
        });
    }

    /// Adds the pairs of `forms` in which neither forces an input that the other rules out.
    pub fn add_unopposed(&mut self, model: &Model, forms: &[(FormId, Vec<Bit>)]) {
        let all: FxHashSet<Bit> = forms.iter().flat_map(|it| &it.1).copied().collect();
        let (mut positions, mut cubes) = (FxHashMap::default(), Vec::new());
        for (form, forced) in forms {
            let mut cube = Cube {
                form: *form,
                mask: 0,
                value: 0,
            };
            for bit in forced.iter().filter(|&&it| all.contains(&!it)) {
                let next = positions.len() as u32;
                let own = 1u128.unbounded_shl(*positions.entry(bit.node()).or_insert(next));
                cube.mask |= own;
                cube.value |= if bit.is_inverted() { 0 } else { own };
            }
            cubes.push(cube);
        }
        self.add_agreeing(model, &mut cubes);
    }
}

/// Splits `cubes` by the inputs that all of a group test, for as long as there are any.
pub(super) fn for_each_group(
    cubes: &mut [Cube],
    tested: u128,
    visit: &mut impl FnMut(&mut [Cube]),
) {
    let shared = cubes
        .iter()
        .fold(!tested, |shared, cube| shared & cube.mask);
    if shared == 0 || cubes.len() <= 2 {
        return visit(cubes);
    }
    cubes.sort_by_key(|cube| cube.value & shared);
    for group in cubes.chunk_by_mut(|a, b| (a.value ^ b.value) & shared == 0) {
        for_each_group(group, tested | shared, visit);
    }
}

/// The features that `assignment` turns on, as the end of a message.
pub(super) fn with_features(formulas: &mut Formulas<'_>, assignment: &Assignment) -> String {
    let (on, features) = (formulas.features_in(assignment), &formulas.model.features);
    let names = Vec::from_iter(features.strongest(on).map(|it| features.name(it)));
    if names.is_empty() {
        String::new()
    } else {
        format!(", with {}", names.join(" and "))
    }
}

/// Compares each of `pairs`, and reports the overlaps that nothing settles.
pub(super) fn settle<C: Comparison>(
    model: &Model,
    comparison: &mut C,
    mut pairs: Pairs,
    report: &mut Report,
) -> Precedence {
    let mut winners = vec![Vec::new(); model.forms.len()];
    if let Some([form, _]) = pairs.excess {
        let message = format!(
            "cannot decide which forms overlap in {}: more than {MAX_PAIRS} pairs may",
            C::WHAT
        );
        report
            .error(model.form(form).place, message)
            .hint("tell forms like this one apart by fixed bits and by words of their templates");
        pairs.pairs.clear();
    }
    pairs.pairs.sort_unstable();
    pairs.pairs.dedup();
    // The forms of two instructions tend to overlap all for one reason.
    let (mut reported, mut undecided) = (FxHashSet::default(), 0);
    for pair @ [a, b] in pairs.pairs {
        let instructions = pair.map(|form| model.form(form).instruction);
        if reported.len() == MAX_ERRORS || undecided == MAX_UNDECIDED {
            break;
        } else if reported.contains(&instructions) {
            continue;
        }
        let beats = [model.beats(a, b), model.beats(b, a)];
        let has_more = match (comparison.overlap(pair), beats) {
            (Ok(false), _) => continue,
            (_, [true, false] | [false, true]) => Ok([beats[1], beats[0]]),
            (Ok(true), [true, true]) => Ok(beats),
            (overlap, _) => overlap.and_then(|_| comparison.has_more(pair)),
        };
        match has_more {
            Ok([false, true]) if beats != [true; 2] => winners[b.index()].push(a),
            Ok([true, false]) if beats != [true; 2] => winners[a.index()].push(b),
            _ => {
                reported.insert(instructions);
                undecided += usize::from(has_more.is_err());
                let fault =
                    has_more.and_then(|it| Ok((comparison.witness(pair)?, advice(beats[0], it))));
                refuse(model, C::WHAT, pair, fault, report);
            }
        }
    }
    Precedence {
        ranks: ranks(model, &winners, report),
        winners,
    }
}

fn advice(each_beats: bool, has_more: [bool; 2]) -> &'static str {
    match (each_beats, has_more) {
        (true, _) => "each `beats` the other; only one can",
        (_, [false, false]) => {
            "they match exactly the same; change one, or say which `beats` the other"
        }
        _ => "neither lies within the other; narrow one, or say which `beats` the other",
    }
}

/// Reports an overlap with its witness and a hint, or that it could not be decided.
fn refuse(
    model: &Model,
    what: &str,
    pair: [FormId; 2],
    fault: Result<(String, &str), Undecided>,
    report: &mut Report,
) {
    let [a, b] = pair.map(|form| model.form(form));
    let (first, second) = if b.place.is_newer_than(a.place) {
        (a, b)
    } else {
        (b, a)
    };
    let overlap = format!("`{}` and `{}` overlap in {what}", first.name, second.name);
    match fault {
        Ok((witness, hint)) => report
            .error(second.place, overlap)
            .label(first.place, format!("this also matches {witness}"))
            .hint(hint),
        Err(Undecided) => report
            .error(second.place, format!("cannot decide whether {overlap}"))
            .label(first.place, "the other form")
            .hint("make their conditions simpler, or say which `beats` the other"),
    };
}

fn ranks(model: &Model, winners: &[Vec<FormId>], report: &mut Report) -> Vec<u16> {
    let mut losers = vec![Vec::new(); winners.len()];
    for (loser, winners) in winners.iter().enumerate() {
        winners
            .iter()
            .for_each(|winner| losers[winner.index()].push(loser));
    }
    let (mut ranks, mut waiting) = (
        vec![0; winners.len()],
        Vec::from_iter(winners.iter().map(Vec::len)),
    );
    let mut ready = Vec::from_iter((0..waiting.len()).filter(|&form| waiting[form] == 0));
    while let Some(winner) = ready.pop() {
        for &loser in &losers[winner] {
            ranks[loser] = ranks[loser].max(ranks[winner] + 1);
            waiting[loser] -= 1;
            ready.extend((waiting[loser] == 0).then_some(loser));
        }
    }
    let stuck = model
        .forms
        .iter()
        .zip(waiting)
        .filter(|(_, waiting)| *waiting != 0);
    if let Some((form, _)) = stuck.min_by_key(|(form, _)| form.beats.is_empty()) {
        report
            .error(
                form.place,
                format!(
                    "`{}` is part of a circle of forms that each win over the next",
                    form.name
                ),
            )
            .hint("remove a `beats`; a form that lies within another wins without one");
    }
    ranks
}
