//! Which of two overlapping forms wins, in bits or in syntax alike.
//!
//! A form wins if it `beats` the other, or else if it takes a strict subset of what the other
//! takes.

use isagen_runtime::FormId;
use rustc_hash::FxHashSet;

use crate::model::Model;
use crate::model::logic::{Assignment, Bit, Formulas, Undecided};
use crate::model::patterns::FixedBits;
use crate::model::pool::Distinct;
use crate::syntax::diagnostic::Report;

/// The most pairs of forms that are compared one by one.
const MAX_PAIRS: usize = 1 << 20;
/// The most errors about overlaps; the description is refused whatever the other pairs are.
const MAX_ERRORS: usize = 200;
/// The most errors about pairs that could not be decided, each of which took a whole budget.
const MAX_UNDECIDED: usize = 4;
/// From this many forms that look alike, it pays to work out the inputs that each one forces.
pub(super) const CROWD: usize = 12;

/// Who wins where forms overlap.
#[derive(Debug, Default)]
pub struct Precedence {
    /// For each form, a number above the ranks of all the forms that win over it; 0 if none does.
    pub ranks: Vec<u16>,
    /// For each form, the forms that win over it.
    pub winners: Vec<Vec<FormId>>,
}

/// A way to compare forms: by the words or by the lines that they take.
pub(super) trait Comparison {
    /// What the forms overlap in, for messages.
    const WHAT: &str;

    /// Whether some CPU has both forms take the same input.
    fn overlap(&mut self, forms: [FormId; 2]) -> Result<bool, Undecided>;

    /// For each of `forms`, whether it takes an input that the other does not, on a CPU that has
    /// both.
    fn has_more(&mut self, forms: [FormId; 2]) -> Result<[bool; 2], Undecided>;

    /// An input that both `forms` take, for a message.
    fn witness(&mut self, forms: [FormId; 2]) -> Result<String, Undecided>;
}

/// The pairs of forms that may overlap.
#[derive(Default)]
pub(super) struct Pairs {
    pairs: Vec<[FormId; 2]>,
    /// A form of the first pair that there was no room for.
    excess: Option<FormId>,
}

impl Pairs {
    /// Adds those of `pairs` that some CPU has both forms of, until there are too many.
    pub fn add(&mut self, model: &Model, pairs: impl Iterator<Item = [FormId; 2]>) {
        for [a, b] in pairs {
            let needs = [a, b].map(|it| model.form(it).needs);
            if self.pairs.len() == MAX_PAIRS {
                self.excess.get_or_insert(a);
                return;
            } else if a != b && model.features.can_meet(needs[0], needs[1]) {
                self.pairs.push([a.min(b), a.max(b)]);
            }
        }
    }

    /// Adds the pairs of `cubes` that agree in the bits which both fix.
    pub fn add_agreeing(&mut self, model: &Model, cubes: &mut [FixedBits]) {
        for_each_group(cubes, 0, &mut |group| {
            for (index, a) in group.iter().enumerate() {
                let agrees = |b: &&FixedBits| (a.value ^ b.value) & a.mask & b.mask == 0;
                let agreeing = group[..index].iter().filter(agrees);
                self.add(model, agreeing.map(|b| [a.form, b.form]));
            }
        });
    }

    /// Adds the pairs of `forms` in which neither forces an input that the other rules out.
    pub fn add_unopposed(&mut self, model: &Model, forms: &[(FormId, Vec<Bit>)]) {
        let all: FxHashSet<Bit> = forms.iter().flat_map(|it| &it.1).copied().collect();
        // Only the inputs that some two forms force apart get a position.
        let mut positions = Distinct::default();
        let mut cubes = vec![FixedBits::default(); forms.len()];
        for (cube, (form, forced)) in cubes.iter_mut().zip(forms) {
            cube.form = *form;
            for &bit in forced.iter().filter(|&&it| all.contains(&!it)) {
                force(cube, positions.insert_full(bit.node()).0, bit);
            }
        }
        self.add_agreeing(model, &mut cubes);
    }
}

/// Fixes `position` of `cube` at the value that sets the input `bit`. A position past 127 stays
/// free, which only leaves more pairs to compare.
pub(super) fn force(cube: &mut FixedBits, position: usize, bit: Bit) {
    let own = 1u128.unbounded_shl(position as u32);
    cube.mask |= own;
    cube.value |= if bit.is_inverted() { 0 } else { own };
}

/// Splits `cubes` by the bits that all of a group fix, for as long as there are any that are not
/// `tested` yet, and calls `visit` with each group that is left.
pub(super) fn for_each_group(
    cubes: &mut [FixedBits],
    tested: u128,
    visit: &mut impl FnMut(&mut [FixedBits]),
) {
    let shared = cubes.iter().fold(!tested, |shared, it| shared & it.mask);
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
    match names[..] {
        [] => String::new(),
        _ => format!(", with {}", names.join(" and ")),
    }
}

/// Compares each of `pairs`, and reports the overlaps that nothing settles.
pub(super) fn settle<C: Comparison>(
    model: &Model,
    comparison: &mut C,
    mut pairs: Pairs,
    report: &mut Report,
) -> Precedence {
    let (mut winners, what) = (vec![Vec::new(); model.forms.len()], C::WHAT);
    if let Some(form) = pairs.excess {
        let message =
            format!("cannot decide which forms overlap in {what}: more than {MAX_PAIRS} pairs may");
        let hint = "tell forms like this one apart by fixed bits and by words of their templates";
        report.error(model.form(form).place, message).hint(hint);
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
            // A form that beats the other counts as the narrower.
            (_, [true, false] | [false, true]) | (Ok(true), [true, true]) => {
                Ok([beats[1], beats[0]])
            }
            (overlap, _) => overlap.and_then(|_| comparison.has_more(pair)),
        };
        let hint = match has_more {
            Ok([a_has_more, b_has_more]) if a_has_more != b_has_more => {
                let (winner, loser) = if a_has_more { (b, a) } else { (a, b) };
                winners[loser.index()].push(winner);
                continue;
            }
            _ if beats == [true; 2] => "each `beats` the other; only one can",
            Ok([false, _]) => {
                "they match exactly the same; change one, or say which `beats` the other"
            }
            _ => "neither lies within the other; narrow one, or say which `beats` the other",
        };
        reported.insert(instructions);
        undecided += usize::from(has_more.is_err());
        let [mut first, mut second] = pair.map(|form| model.form(form));
        if !second.place.is_newer_than(first.place) {
            (first, second) = (second, first);
        }
        let overlap = format!("`{}` and `{}` overlap in {what}", first.name, second.name);
        match has_more.and_then(|_| comparison.witness(pair)) {
            Ok(witness) => report
                .error(second.place, overlap)
                .label(first.place, format!("this also matches {witness}"))
                .hint(hint),
            Err(Undecided) => report
                .error(second.place, format!("cannot decide whether {overlap}"))
                .label(first.place, "the other form")
                .hint("make their conditions simpler, or say which `beats` the other"),
        };
    }
    let ranks = ranks(model, &winners, report);
    Precedence { ranks, winners }
}

/// Ranks each form above its `winners`, and reports a circle of forms that win over one another.
fn ranks(model: &Model, winners: &[Vec<FormId>], report: &mut Report) -> Vec<u16> {
    let mut losers = vec![Vec::new(); winners.len()];
    for (loser, winners) in winners.iter().enumerate() {
        winners.iter().for_each(|it| losers[it.index()].push(loser));
    }
    let mut ranks = vec![0; winners.len()];
    let mut waiting = Vec::from_iter(winners.iter().map(Vec::len));
    let mut ready = Vec::from_iter((0..waiting.len()).filter(|&form| waiting[form] == 0));
    while let Some(winner) = ready.pop() {
        for &loser in &losers[winner] {
            ranks[loser] = ranks[loser].max(ranks[winner] + 1);
            waiting[loser] -= 1;
            ready.extend((waiting[loser] == 0).then_some(loser));
        }
    }
    let stuck = model.forms.iter().zip(waiting).filter(|it| it.1 != 0);
    if let Some((form, _)) = stuck.min_by_key(|(form, _)| form.beats.is_empty()) {
        let name = &form.name;
        let message = format!("`{name}` is part of a circle of forms that each win over the next");
        let hint = "remove a `beats`; a form that lies within another wins without one";
        report.error(form.place, message).hint(hint);
    }
    ranks
}
