//! Runs every selection rule under qemu, and compares with the meanings of the tree's operators.
//!
//! Trees come from the rules' own patterns, with their constants at the edges. The selector's
//! instructions get registers here, not from the back end, which would simplify some trees away.

mod cases;
mod code;
mod driver;
mod machine;

use std::collections::BTreeSet;

use anyhow::{Context, Error, Result, bail};
use fastrand::Rng;
use isagen_gen::select::{
    Edge, Grammar, OperatorKind, Pattern, Production, Profile, Sampler, Tree,
};
use isagen_gen::{Description, Options};
use isagen_harness::report::Tally;
use isagen_harness::workspace;
use isagen_prove::Evaluator;
use isagen_runtime::{Isa, Target};

use cases::Bench;
use code::Code;
use driver::Driver;
use machine::Machine;

/// How often a production's tree is drawn again before it counts as out of reach.
const TRIES: usize = 400;
/// The size of the driver's `in`.
const MAX_INPUTS: usize = 8;

/// The features that qemu 7.2 does not have. A profile with one is counted, and not run.
const BEYOND_QEMU: [&str; 2] = ["zicond", "zfa"];

/// A tree, and the selector's code for it.
struct Test {
    tree: Tree,
    code: Code,
}

pub const CHECKS: &[crate::Check] = &[
    ("aarch64", |options| rules(&machine::AARCH64, options.quick)),
    ("hexagon", |options| rules(&machine::HEXAGON, options.quick)),
    ("riscv", |options| rules(&machine::RISCV, options.quick)),
    ("riscv32", |options| rules(&machine::RISCV32, options.quick)),
];

/// Runs trees that between them take every rule that can win, on each profile.
fn rules(machine: &Machine, quick: bool) -> Result<String> {
    let path = format!("descriptions/{0}/{0}.isa", machine.name);
    let options = Options {
        select: true,
        base: workspace::root(),
        ..Options::default()
    };
    let description = Description::load(workspace::root().join(path), &options)?;

    let (mut tally, mut cases, mut beyond) = (Tally::default(), 0, 0);
    let mut unreached = BTreeSet::new();
    let mut reached = BTreeSet::new();
    for profile in &description.profiles {
        let grammar = &description.model.rules.grammar;
        let has_i64 = grammar
            .operator("value.i64")
            .is_some_and(|it| profile.present[it]);
        if has_i64 != (machine.widest == "i64") {
            continue;
        }
        let bits = BEYOND_QEMU.map(|name| description.feature_tables().feature(name));
        if bits
            .iter()
            .flatten()
            .any(|&it| profile.features.contains(it))
        {
            beyond += 1;
            continue;
        }
        unreached.extend(winners(machine, grammar, profile).map(|production| production.rule));
        let tests = tests(machine, &description, profile, quick)?;
        let mut driver = Driver::start(machine, tests.iter().map(|it| &it.code.text[..]))?;
        for (number, Test { tree, code }) in tests.iter().enumerate() {
            let model = &description.model;
            let mut meaning = Evaluator::new(model, profile.features, tree).map_err(Error::msg)?;
            let bench = Bench::new(machine, model, tree, driver.addresses);
            let expected = bench.cases(&mut meaning);
            let got = driver.run(number, expected.iter().map(|it| &it.0));
            let got = got.with_context(|| format!("{}\n{}", grammar.show(tree), code.text))?;
            let wrong = expected.iter().zip(got).find(|((case, expected), got)| {
                let is_rest_same = (got.memory, got.exits) == (expected.memory, expected.exits);
                let is_float = type_of(grammar, tree).starts_with('f');
                !(is_rest_same
                    && (got.out == expected.out || is_float && meaning.allows(case, got.out)))
            });
            if !expected.is_empty() {
                cases += expected.len();
                reached.extend(code.rules.iter().copied());
                tally.case(wrong.is_none(), || {
                    let wrong = wrong.map(|((case, expected), got)| (&case.inputs, got, expected));
                    let tree = grammar.show(tree);
                    format!(
                        "{tree}: inputs, ours and expected: {wrong:x?}\n{}",
                        code.text
                    )
                });
            }
        }
    }
    let agreement = tally.finish("trees")?;
    let place = |&rule: &usize| {
        description
            .sources
            .locate(description.model.rules.rules[rule].place)
    };
    let missed: Vec<String> = unreached.difference(&reached).map(place).collect();
    if !missed.is_empty() {
        bail!("no test reaches the rules at {}", missed.join(", "));
    }
    Ok(format!(
        "{agreement} on {cases} inputs, and reach all {} rules that can win; \
         profiles that qemu cannot run: {beyond}",
        reached.len()
    ))
}

/// The productions that can win, but for those that `machine` cannot run.
fn winners<'p>(
    machine: &Machine,
    grammar: &Grammar,
    profile: &'p Profile,
) -> impl Iterator<Item = &'p Production> {
    let winners = profile
        .winners
        .iter()
        .map(|&index| &profile.productions[index]);
    winners.filter(|production| match production.pattern {
        Pattern::Operator { operator, .. } => can_run(machine, grammar, operator),
        _ => true,
    })
}

fn can_run(machine: &Machine, grammar: &Grammar, operator: usize) -> bool {
    !machine
        .left_out
        .contains(&grammar.operators[operator].base.as_str())
}

/// For each production, a tree at each edge of its constants, and small trees that it covers.
fn tests(
    machine: &Machine,
    description: &Description,
    profile: &Profile,
    quick: bool,
) -> Result<Vec<Test>> {
    let grammar = &description.model.rules.grammar;
    let isa = Isa::on(
        description,
        description.feature_tables().cpu_with(profile.features),
    );
    let mut selector = isa.selector()?;
    let mut seed = Rng::with_seed(6);
    let mut random = || seed.u64(..);
    let mut sampler = Sampler::new(grammar, profile, &mut random);
    let (mut tests, mut seen, mut rules) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for production in winners(machine, grammar, profile) {
        if !rules.insert(production.rule) && quick {
            continue;
        }
        let mut draw = |edge, depth| {
            let tree = sampler.tree(production, edge, depth)?;
            if nodes(&tree)
                .iter()
                .any(|node| !can_run(machine, grammar, node.operator))
            {
                return None;
            }
            Evaluator::new(&description.model, profile.features, &tree).ok()?;
            let code = Code::select(machine, &isa, &mut selector, &tree)?;
            (inputs(grammar, &tree).len() <= MAX_INPUTS).then_some(Test { tree, code })
        };
        let wins = |test: &Test| test.code.rules.contains(&production.rule);
        let mut drawn: Vec<Test> = (0..TRIES)
            .filter_map(|n| draw(Edge::Any, n / 100))
            .filter(wins)
            .take(8)
            .collect();
        drawn.sort_by_key(|test| test.code.text.len());
        drawn.truncate(if quick { 2 } else { 8 });
        drawn.extend(
            [Edge::Lowest, Edge::Highest]
                .into_iter()
                .filter_map(|edge| draw(edge, 0)),
        );
        tests.extend(
            drawn
                .into_iter()
                .filter(|test| seen.insert(grammar.show(&test.tree))),
        );
    }
    Ok(tests)
}

/// The nodes of `tree` in pre-order.
fn nodes(tree: &Tree) -> Vec<&Tree> {
    std::iter::once(tree)
        .chain(tree.operands.iter().flat_map(nodes))
        .collect()
}

/// The leaves that the driver gives values to, in the order of `in`.
fn inputs<'t>(grammar: &Grammar, tree: &'t Tree) -> Vec<&'t Tree> {
    let is_input = |node: &&Tree| {
        grammar.operators[node.operator].kind == OperatorKind::Value
            && type_of(grammar, node) != "symbol"
    };
    nodes(tree).into_iter().filter(is_input).collect()
}

fn type_of<'g>(grammar: &'g Grammar, tree: &Tree) -> &'g str {
    &grammar.types[grammar.operators[tree.operator].result].name
}

/// The symbol that the operator with this base name is tested on.
fn symbol_for(operator: &str) -> &'static str {
    match operator {
        "tls" | "tls_local_exec" => "local",
        "call" | "tail_call" => "reached",
        "jump" | "jump_far" | "brif" | "brunless" => "1f",
        _ => "memory",
    }
}
