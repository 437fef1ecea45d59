//! Runs every selection rule under qemu, beside what clang makes of the same tree.
//!
//! Trees come from the rules' own patterns, with their constants at the edges. The selector's
//! instructions get registers here, not from the back end, which would simplify some trees away.

mod code;
mod machine;
mod reference;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use isagen_gen::select::{
    Edge, Grammar, OperatorKind, Pattern, Production, Profile, Sampler, Tree,
};
use isagen_gen::{Description, Options};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::{cache, workspace};
use isagen_runtime::{Isa, Target};

use code::Code;
use machine::Machine;

/// How often a production's tree is drawn again before it counts as out of reach.
const TRIES: usize = 400;
/// The size of the driver's `in`.
const MAX_INPUTS: usize = 8;

/// A tree, and the selector's code for it.
struct Test {
    tree: Tree,
    code: Code,
}

pub const CHECKS: &[crate::Check] = &[
    ("hexagon", |options| rules(&machine::HEXAGON, options.quick)),
    ("riscv", |options| rules(&machine::RISCV, options.quick)),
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

    let (mut tally, mut cases) = (Tally::default(), 0);
    let mut unreached = BTreeSet::new();
    let mut reached = BTreeSet::new();
    for profile in &description.profiles {
        let grammar = &description.model.rules.grammar;
        unreached.extend(winners(machine, grammar, profile).map(|production| production.rule));
        let tests = tests(machine, &description, profile, quick)?;
        let output = run(machine, grammar, &tests)?;
        ensure!(
            output.lines().count() == tests.len(),
            "the driver stopped early:\n{output}"
        );
        for (test, line) in tests.iter().zip(output.lines()) {
            let (count, difference) = line.split_once(' ').unwrap_or((line, ""));
            if count != "0" {
                cases += count.parse::<usize>()?;
                reached.extend(test.code.rules.iter().copied());
                tally.case(difference.is_empty(), || {
                    let tree = grammar.show(&test.tree);
                    format!("{tree}: {difference}\n{}", test.code.text)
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
        "{agreement} on {cases} inputs, and reach all {} rules that can win",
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

/// Builds and runs the driver, and gives its output: a line for each test.
fn run(machine: &Machine, grammar: &Grammar, tests: &[Test]) -> Result<String> {
    let (mut ours, mut theirs) = (machine.trampoline.to_owned(), reference::HEADER.to_owned());
    let (mut declarations, mut table) = (String::new(), String::new());
    for (number, Test { tree, code }) in tests.iter().enumerate() {
        write!(
            ours,
            ".globl ours{number}\n.p2align 4\nours{number}:\n{}",
            code.text
        )?;
        theirs += &reference::function(grammar, machine.pointer, number, tree)?;
        let kind = |node| type_of(grammar, node).to_uppercase();
        let kinds: String = inputs(grammar, tree)
            .into_iter()
            .map(|node| kind(node) + ", ")
            .collect();
        let constants = nodes(tree)
            .into_iter()
            .filter_map(|node| node.constant)
            .take(2);
        let constants: String = constants
            .map(|constant| format!("{constant:#x}ull, "))
            .collect();
        writeln!(
            declarations,
            "void ours{number}(void); int theirs{number}(void);"
        )?;
        writeln!(
            table,
            "{{ours{number}, theirs{number}, {}, {{{kinds}VOID}}, {{{constants}0}}}},",
            kind(tree)
        )?;
    }
    let driver = format!(
        "{}{declarations}const struct test tests[] = {{\n{table}{{0}}}};\n",
        include_str!("driver.c")
    );

    let folder = workspace::scratch(&format!("rules-{}", machine.name))?;
    let mut objects = Vec::new();
    for (name, text, options) in [
        ("ours.s", ours, machine.options),
        ("theirs.ll", theirs, &["-O0"]),
        ("driver.c", driver, &["-O1"]),
    ] {
        let source = folder.join(name);
        fs::write(&source, &text)?;
        let entry = format!(
            "rules/{}-{}/{name}.o",
            machine.name,
            cache::digest((&text, options))
        );
        objects.push(cache::entry(&entry, |object| {
            machine
                .target
                .clang()?
                .args(options)
                .args(["-w", "-c", "-o"])
                .arg(object)
                .arg(&source)
                .run()
        })?);
    }
    let program = folder.join("rules");
    machine.target.link(&objects, &program)?;
    machine.target.qemu().arg(program).text()
}
