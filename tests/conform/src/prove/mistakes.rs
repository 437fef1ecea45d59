//! Plants mistakes in the shipped rules. Each has to be refuted, unless z3 agrees that the rule is
//! still right. z3 cannot say that of a few rules on wide products and rounded floats. Those have to
//! pass a million seeded cases, which owe nothing to the normaliser or the solver.
//!
//! The changed rules are appended to their description, so that it is read once for many. One that
//! the generator's own checks refuse never reaches the prover, and does not count.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use isagen_gen::Description;
use isagen_gen::model::{Form, Model};
use isagen_gen::select::Rule;
use isagen_gen::syntax::source::Place;
use isagen_harness::report::Tally;
use isagen_prove::{Claim, Prover, Verdict};

use super::z3::Agreement;
use super::{TARGETS, load};
use crate::Options;

/// A way to change the words of a rule. It gives `None` if the rule has nothing to change so.
type Change = fn(&Model, &Rule, &mut [String], &mut Rng) -> Option<()>;

const CHANGES: [Change; 5] = [sibling, swap, off_by_one, wider, other_nonterminal];

/// How many changes are drawn for each that is wanted, since most do not resolve.
const SPARE: usize = 10;

/// Of so many changed rules, at most one may be beyond z3.
const ONE_UNCONFIRMED_IN: usize = 200;

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, mut agreement, mut refuted) = (Tally::default(), Agreement::new(options), 0);
    let (total, mut tested) = (options.count(60, 2_000), 0);
    for (index, target) in TARGETS.into_iter().enumerate() {
        let (description, planted) = plant(target, (total + index) / TARGETS.len())?;
        let mut prover = Prover::new(&description.model).with_scripts();
        for rule in planted {
            let text = description
                .sources
                .text(description.model.rules.rules[rule].whole);
            let what = format!("{target}: {text}");
            let Some(proof) = prover.prove(Claim::Rule(rule)) else {
                bail!("{what}: there is no verdict");
            };
            let mut is_confirmed = true;
            for script in &proof.scripts {
                is_confirmed &= agreement.ask(&what, script)?;
            }
            refuted += usize::from(matches!(proof.verdict, Verdict::Refuted(_)));
            let passes = match proof.verdict {
                Verdict::Refuted(_) => true,
                Verdict::Proved if is_confirmed => true,
                Verdict::Proved | Verdict::Tested => {
                    tested += 1;
                    let mut tester = Prover::new(&description.model).without_solver();
                    (tester.prove(proof.claim)).is_some_and(|it| it.verdict == Verdict::Tested)
                }
                Verdict::Assumed | Verdict::Unknown(_) => false,
            };
            tally.case(passes, || {
                format!(
                    "{what}: {:?}, and neither z3 nor the cases say so",
                    proof.verdict
                )
            });
        }
    }
    let (planted, agreed) = (tally.finish("changed rules")?, agreement.finish()?);
    ensure!(
        2 * refuted > total,
        "only {refuted} of the changes are mistakes"
    );
    ensure!(
        tested <= total.div_ceil(ONE_UNCONFIRMED_IN),
        "z3 does not confirm {tested} of the rules that are still right"
    );
    Ok(format!(
        "{planted}: {refuted} are refuted, {tested} are beyond z3 and pass their cases, and z3 \
         confirms the others; {agreed}"
    ))
}

/// The description of `target` with changed rules, and the positions of `count` of those among its
/// rules.
fn plant(target: &str, count: usize) -> Result<(Description, Vec<usize>)> {
    let (shipped, mut random) = (load(target, "")??, Rng::with_seed(16));
    let text = |rule: &Rule| shipped.sources.text(rule.whole);
    // A library call is assumed, whatever is done to it.
    let rules = Vec::from_iter(
        shipped
            .model
            .rules
            .rules
            .iter()
            .filter(|it| !text(it).contains("=> \"")),
    );
    let mut seen = BTreeSet::from_iter(rules.iter().map(|it| text(it).trim_end().to_owned()));
    let (drawn, mut changed) = (SPARE * count / CHANGES.len(), Vec::new());
    for (kind, change) in CHANGES.iter().enumerate() {
        let attempts = (0..100 * drawn).filter_map(|_| {
            let rule = random.choice(&rules)?;
            let mut words = words(text(rule));
            change(&shipped.model, rule, &mut words, &mut random)?;
            seen.insert(words.concat())
                .then(|| (kind, words.concat() + "\n"))
        });
        changed.extend(attempts.take(drawn));
    }
    loop {
        let lengths = changed.iter().map(|it| it.1.len());
        let ends = Vec::from_iter(
            lengths.scan(shipped.sources.files[0].text.len(), |end, it| {
                *end += it;
                Some(*end)
            }),
        );
        let change_at = |place: Place| {
            let is_appended =
                place.file == 0 && place.start as usize >= shipped.sources.files[0].text.len();
            is_appended.then(|| ends.partition_point(|&it| it <= place.start as usize))
        };
        let failure = match load(
            target,
            &String::from_iter(changed.iter().map(|it| &it.1[..])),
        )? {
            Err(failure) => failure,
            Ok(description) => {
                let rules = &description.model.rules;
                let enabled = rules
                    .plans
                    .iter()
                    .flat_map(|it| &it.instances)
                    .map(|it| it.rule);
                let enabled = BTreeSet::from_iter(
                    enabled.filter_map(|it| Some((change_at(rules.rules[it].whole)?, it))),
                );
                // The kinds take turns, as long as each has changes left.
                let mut turns = CHANGES.map(|_| 0..);
                let mut planted = Vec::from_iter(
                    enabled
                        .into_iter()
                        .map(|it| (turns[changed[it.0].0].next(), it.1)),
                );
                planted.sort_unstable();
                let planted = Vec::from_iter(planted.into_iter().map(|it| it.1).take(count));
                ensure!(
                    planted.len() == count,
                    "only {} of {count} changes to {target} resolve",
                    planted.len()
                );
                return Ok((description, planted));
            }
        };
        let errors = failure
            .report
            .diagnostics()
            .into_iter()
            .filter(|it| it.is_error);
        let faults = BTreeSet::from_iter(errors.filter_map(|it| change_at(it.place?)));
        ensure!(!faults.is_empty(), "{failure}");
        faults
            .into_iter()
            .rev()
            .for_each(|it| _ = changed.remove(it));
    }
}

/// `text` as names, numbers and single signs, with its spaces.
fn words(text: &str) -> Vec<String> {
    let is_letter = |it: &char| it.is_alphanumeric() || *it == '_';
    let letters = Vec::from_iter(text.trim_end().chars());
    let words = letters.chunk_by(|a, b| is_letter(a) && is_letter(b) || a == b);
    words.map(String::from_iter).collect()
}

/// The position of some word from `first` on for which `suits` holds.
fn pick(
    words: &[String],
    first: usize,
    random: &mut Rng,
    suits: impl Fn(usize) -> bool,
) -> Option<usize> {
    random.choice(Vec::from_iter((first..words.len()).filter(|&it| suits(it))))
}

/// The position of the `>` of `=>`.
fn arrow(words: &[String]) -> usize {
    words.iter().position(|it| it == ">").unwrap_or(0)
}

fn number(word: &str) -> Option<i128> {
    let digits = word.replace('_', "");
    match digits.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// Puts another instruction with the same classes of operands in the place of one.
fn sibling(model: &Model, rule: &Rule, words: &mut [String], random: &mut Rng) -> Option<()> {
    let form = model.form(*random.choice(Vec::from_iter(&rule.forms))?);
    let classes = |form: &Form| Vec::from_iter(form.positional().map(|it| form.operands[it].class));
    let name = |form: &Form| form.name.split('.').next().map(str::to_owned);
    let siblings = model.forms.iter().filter(|it| {
        classes(it) == classes(form) && it.instruction != form.instruction && it.behaviour.is_some()
    });
    let other = name(random.choice(Vec::from_iter(siblings))?)?;
    let at = pick(words, arrow(words), random, |it| {
        Some(&words[it]) == name(form).as_ref()
    })?;
    words[at] = other;
    Some(())
}

/// Exchanges two leaves in the body.
fn swap(_: &Model, rule: &Rule, words: &mut [String], random: &mut Rng) -> Option<()> {
    let is_leaf = |at: usize| rule.leaves.contains(&words[at]) && words[at - 1] != ".";
    let first = pick(words, arrow(words), random, is_leaf)?;
    let second = pick(words, arrow(words), random, |it| {
        is_leaf(it) && words[it] != words[first]
    })?;
    words.swap(first, second);
    Some(())
}

/// Adds 1 to a number or to a leaf that is a constant, or takes 1 from it.
fn off_by_one(_: &Model, rule: &Rule, words: &mut [String], random: &mut Rng) -> Option<()> {
    let (end, body) = (
        words
            .iter()
            .position(|it| it == "cost")
            .unwrap_or(words.len()),
        arrow(words),
    );
    let is_bound =
        |at: usize| words[at - 1] == ".." || words.get(at + 1).is_some_and(|it| it == "..");
    let is_leaf = |at: usize| at > body && rule.leaves.contains(&words[at]);
    let at = pick(&words[..end], 1, random, |it| {
        number(&words[it]).is_some() && !is_bound(it) || is_leaf(it)
    })?;
    let step = [-1, 1][random.usize(..2)];
    words[at] = match number(&words[at]) {
        Some(number) => (number + step).to_string(),
        None => format!("({} + {step})", words[at]),
    };
    Some(())
}

/// Lets a constant of the pattern have more values: one more at an end of its range, or twice as
/// many in its class, or any in a class in place of one number or of a set.
fn wider(model: &Model, _: &Rule, words: &mut [String], random: &mut Rng) -> Option<()> {
    let bits = |word: &str| {
        word.strip_prefix(['s', 'u'])?
            .split('x')
            .next()?
            .parse::<u32>()
            .ok()
    };
    let is_set = |word: &str| bits(word).is_some() || model.rules.constants.contains_key(word);
    let at = pick(&words[..arrow(words)], 1, random, |it| {
        is_set(&words[it]) || number(&words[it]).is_some()
    })?;
    let (word, is_negative) = (words[at].clone(), words[at - 1] == "-");
    let is_low = words[at + 1] == "..";
    let is_high = words[at - 1 - usize::from(is_negative)] == "..";
    let by = [1, 1, 2, 3, 8, 32][random.usize(..6)];
    words[at] = match (number(&word), bits(&word)) {
        (Some(end), _) if is_low || is_high => {
            (end + if is_low == is_negative { by } else { -by }).to_string()
        }
        (Some(_), _) if is_negative => format!("{word}..{}", by - 1),
        (Some(only), _) => format!("{word}..{}", only + by),
        (_, Some(bits)) if random.bool() => {
            word.replacen(&bits.to_string(), &(i128::from(bits) + by).to_string(), 1)
        }
        (_, Some(bits)) => format!(
            "{}{}",
            ["s", "u"][random.usize(..2)],
            i128::from(bits) + by.min(2)
        ),
        _ => format!("u{}", random.u8(2..32)),
    };
    Some(())
}

/// Names another nonterminal for a leaf or for the result.
fn other_nonterminal(
    model: &Model,
    rule: &Rule,
    words: &mut [String],
    random: &mut Rng,
) -> Option<()> {
    let grammar = &model.rules.grammar;
    let named = Vec::from_iter(
        grammar.nonterminals[grammar.types.len()..]
            .iter()
            .map(|it| &it.name),
    );
    let (other, end) = (random.choice(&named)?, arrow(words) - 1);
    let is_bare = |at: usize| rule.leaves.contains(&words[at]) && words[at + 1] != ":";
    let at = pick(&words[..=end], 1, random, |it| {
        it == end || named.contains(&&words[it]) || is_bare(it)
    })?;
    words[at] = match &words[at] {
        sign if at == end => format!("as {other} {sign}"),
        leaf if is_bare(at) => format!("{leaf}: {other}"),
        _ => other.to_string(),
    };
    (at < end || !words[..end].iter().any(|it| it == "as")).then_some(())
}
