//! The selector and the generator on the shipped rules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use isagen_gen::Description;
use isagen_gen::select::{Edge, Grammar, OperatorKind, Pattern, Production, Sampler, Tree};
use isagen_runtime::{Isa, Target};

use super::{cover, options};

fn path(target: &str, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../descriptions/{target}/{file}.isa"))
}

/// SplitMix64.
fn random(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// A node with the least cost of each nonterminal, by dynamic programming.
struct Costs<'t> {
    tree: &'t Tree,
    operands: Vec<Costs<'t>>,
    least: BTreeMap<usize, u32>,
}

impl<'t> Costs<'t> {
    fn of(grammar: &Grammar, productions: &[Production], tree: &'t Tree) -> Self {
        let operands = tree
            .operands
            .iter()
            .map(|it| Self::of(grammar, productions, it))
            .collect();
        let mut node = Self {
            tree,
            operands,
            least: BTreeMap::new(),
        };
        let operator = &grammar.operators[tree.operator];
        if operator.kind == OperatorKind::Value {
            node.least.insert(grammar.types[operator.result].home(), 0);
        }
        loop {
            let before = node.least.clone();
            for production in productions {
                if let Some(cost) = node.matching(grammar, &production.pattern) {
                    let least = node.least.entry(production.result).or_insert(u32::MAX);
                    *least = (*least).min(cost + production.cost);
                }
            }
            if node.least == before {
                return node;
            }
        }
    }

    fn matching(&self, grammar: &Grammar, pattern: &Pattern) -> Option<u32> {
        match pattern {
            Pattern::Nonterminal { nonterminal, .. } => self.least.get(nonterminal).copied(),
            Pattern::Constant { ty, set, .. } => {
                let has_type = grammar.operators[self.tree.operator].result == *ty;
                (has_type && set.contains(self.tree.constant?)).then_some(0)
            }
            Pattern::Operator { operator, operands } if *operator == self.tree.operator => self
                .operands
                .iter()
                .zip(operands)
                .map(|(node, it)| node.matching(grammar, it))
                .sum(),
            Pattern::Operator { .. } => None,
        }
    }
}

fn is_present(present: &[bool], tree: &Tree) -> bool {
    present[tree.operator]
        && tree
            .operands
            .iter()
            .all(|operand| is_present(present, operand))
}

#[test]
fn the_automatons_cover_costs_what_dynamic_programmings_does_and_its_operands_fit() {
    for target in ["hexagon", "riscv", "sass"] {
        let description = Description::load(path(target, target), &options()).unwrap();
        assert_eq!(description.warnings.render(&description.sources, false), "");
        let grammar = &description.model.rules.grammar;
        for profile in &description.profiles {
            let isa = Isa::on(
                &description,
                description.feature_tables().cpu_with(profile.features),
            );
            assert_eq!(isa.selector().unwrap().profile(), profile.name);
            let mut random = random(8);
            let mut sampler = Sampler::new(grammar, profile, &mut random);
            let mut trees = Vec::new();
            for production in &profile.productions {
                let shapes = [(Edge::Lowest, 0), (Edge::Highest, 0)];
                let shapes = shapes
                    .into_iter()
                    .chain([0, 1, 1, 2, 3, 4].map(|depth| (Edge::Any, depth)));
                trees.extend(
                    shapes.filter_map(|(edge, depth)| sampler.tree(production, edge, depth)),
                );
            }
            trees.retain(|tree| is_present(&profile.present, tree));
            assert!(trees.len() > 4 * profile.winners.len());
            for tree in &trees {
                let (cover, shown) = (cover(&isa, tree).unwrap(), grammar.show(tree));
                let home = grammar.types[grammar.operators[tree.operator].result].home();
                assert_eq!(
                    cover.cost,
                    Costs::of(grammar, &profile.productions, tree).least[&home],
                    "{shown}"
                );
                for inst in &cover.insts {
                    assert!(isa.require(inst.form).is_ok(), "{shown}");
                    assert_eq!(
                        isa.forms().check(isa.cpu(), inst, !inst.symbolic),
                        Ok(()),
                        "{shown}"
                    );
                }
            }
        }
    }
}

/// A shipped description with its rules and the prelude in its main file, as a list of their items.
fn with_rules_apart(target: &str, files: &[&str]) -> (String, Vec<String>) {
    let read = |path: PathBuf| std::fs::read_to_string(path).unwrap();
    let prelude = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gen/src/syntax/prelude.isa");
    let text: String = files
        .iter()
        .map(|file| path(target, file))
        .chain([prelude])
        .map(read)
        .collect();
    let mut items: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with("include")) {
        match items.last_mut().filter(|_| line.starts_with([' ', '}'])) {
            Some(item) => *item += &format!("{line}\n"),
            None => items.push(format!("{line}\n")),
        }
    }
    (
        read(path(target, target)).replace("include \"select.isa\"", ""),
        items,
    )
}

#[test]
fn shuffling_the_rules_changes_no_table() {
    let hexagon = [
        "select",
        "select/condition",
        "select/float",
        "select/integer",
        "select/memory",
    ];
    for (target, files) in [("hexagon", &hexagon[..]), ("riscv", &["select"])] {
        let (main, mut items) = with_rules_apart(target, files);
        let tables = |items: &[String]| {
            let text = format!("{main}{}", items.concat());
            let description = Description::parse(path(target, target), &text, &options()).unwrap();
            // The rules' lines are all that may differ.
            format!(
                "{:?}",
                isagen_runtime::tables::select::SelectTables {
                    rules: &[],
                    ..*description.select_tables()
                }
            )
        };
        let before = tables(&items);
        let mut random = random(3);
        items.sort_by_cached_key(|_| random());
        assert!(tables(&items) == before, "{target}");
    }
}

#[test]
fn deleting_a_needed_rule_shows_the_tree_that_has_no_cover() {
    let (main, mut items) = with_rules_apart("riscv", &["select"]);
    items.retain(|item| !item.starts_with("select udiv.Xlen("));
    let failure = Description::parse(
        path("riscv", "riscv"),
        &(main + &items.concat()),
        &options(),
    )
    .unwrap_err();
    let mut messages: Vec<_> = failure
        .report
        .diagnostics()
        .iter()
        .map(|it| it.message.clone())
        .collect();
    messages.sort();
    // Three profiles of RV32, and four of RV64.
    let lacks =
        |ty, count| vec![format!("no rule covers `udiv.{ty}(value.{ty}, value.{ty})`"); count];
    assert_eq!(messages, [lacks("i32", 3), lacks("i64", 4)].concat());
}
