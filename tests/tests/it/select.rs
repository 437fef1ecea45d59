//! The selector on the shipped rules, and the generator's checks on rules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use isagen_gen::select::{Edge, Grammar, OperatorKind, Pattern, Production, Sampler, Tree};
use isagen_gen::{Description, Options};
use isagen_runtime::select::{Error, Ir, MAX_DEPTH, Operator, Registers, RuleId, Sink, Type};
use isagen_runtime::{Inst, Isa, ModifierId, Target, Value};

struct Trees<'t>(std::marker::PhantomData<&'t Tree>);

impl<'t> Ir for Trees<'t> {
    type Node = &'t Tree;

    fn operator(&self, node: &Tree) -> Operator {
        Operator(node.operator as u16)
    }

    fn operand(&self, node: &'t Tree, index: usize) -> &'t Tree {
        &node.operands[index]
    }

    fn constant(&self, node: &Tree) -> i64 {
        node.constant.unwrap()
    }

    fn value(&self, _: &Tree, _: usize) -> Value {
        Value::Symbol(0)
    }
}

#[derive(Debug, Default)]
struct Cover {
    cost: u32,
    insts: Vec<Inst>,
}

impl Sink for Cover {
    fn register(&mut self, _: Registers) -> Value {
        Value::Symbol(1)
    }

    fn tie(&mut self, _: Registers, _: Value) -> Option<Value> {
        Some(Value::Symbol(1))
    }

    fn part(&mut self, _: Value, _: usize) -> Option<Value> {
        Some(Value::Symbol(1))
    }

    fn join(&mut self, _: Registers, _: &[Value]) -> Option<Value> {
        Some(Value::Symbol(1))
    }

    fn symbol(&mut self, _: &str) -> Option<Value> {
        Some(Value::Symbol(2))
    }

    fn modify(&mut self, symbol: Value, _: ModifierId) -> Option<Value> {
        Some(symbol)
    }

    fn call(&mut self, _: &str, _: &[(Type, Value)], _: Type) -> Option<Value> {
        Some(Value::Symbol(1))
    }

    fn emit(&mut self, inst: &Inst) {
        self.insts.push(*inst);
    }

    fn covered(&mut self, _: RuleId, cost: u32, _: usize) {
        self.cost += cost;
    }
}

fn cover(isa: &Isa<'_, Description>, tree: &Tree) -> Result<Cover, Error> {
    let mut cover = Cover::default();
    isa.selector()?
        .select(&Trees(std::marker::PhantomData), tree, &mut cover)?;
    Ok(cover)
}

fn options() -> Options<'static> {
    Options {
        select: true,
        ..Options::default()
    }
}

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
    let prelude = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gen/src/select/prelude.isa");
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
                isagen_runtime::select::SelectTables {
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
    items.retain(|item| !item.starts_with("select udiv.i64("));
    let failure = Description::parse(
        path("riscv", "riscv"),
        &(main + &items.concat()),
        &options(),
    )
    .unwrap_err();
    let messages: Vec<_> = failure
        .report
        .diagnostics()
        .iter()
        .map(|it| it.message.clone())
        .collect();
    assert_eq!(
        messages,
        ["no rule covers `udiv.i64(value.i64, value.i64)`"; 2]
    );
}

const TOY: &str = r#"
    isa toy { word = 16 }
    feature mul
    feature tiny
    cpu small
    cpu large = mul
    registers R: 8 = r0..r7
    registers F: 16 = f0..f7
    inst ADD  { syntax "add {out d: R}, {s: R}, {t: R}",   bits 0000 000d ddss sttt }
    inst MUL  { syntax "mul {out d: R}, {s: R}, {t: R}",   bits 0000 001d ddss sttt, needs mul }
    inst NEG  { syntax "neg {out d: R}, {s: R}",           bits 0000 010d ddss s000, needs !tiny }
    inst ADDI { syntax "addi {out d: R}, {s: R}, {i: s4}", bits 0001 00dd dsss iiii }
    inst LI   { syntax "li {out d: R}, {i: s8}",           bits 0010 0ddd iiii iiii }

    type byte = signed 8
    type half
    hold byte in R
    hold half in F
    operator add mul <T: byte>(T, T) -> T commutes
    operator sub <T: byte>(T, T) -> T
    operator neg <T: byte>(T) -> T
    profile small
    profile large

    select const.byte(c) => LI(c)
    select add(a, b)     => ADD(a, b)
    select add(a, c: s4) => ADDI(a, c)
    select neg(x)        => NEG(x)
    select sub(a, b)     => add(a, neg(b))
    select mul(a, b)     => MUL(a, b)
    select mul(a, b)     => "multiply"(a, b)
"#;

/// A tree such as `add value 5`, with its operators before their operands.
fn tree(description: &Description, words: &mut dyn Iterator<Item = &str>) -> Tree {
    let (grammar, word) = (&description.model.rules.grammar, words.next().unwrap());
    let constant = word.parse().ok();
    let name = format!("{}.byte", if constant.is_some() { "const" } else { word });
    let operator = grammar.operator(&name).or(grammar.operator(word)).unwrap();
    let operands = grammar.operators[operator]
        .operands
        .iter()
        .map(|_| tree(description, words));
    Tree {
        operator,
        constant,
        operands: operands.collect(),
    }
}

fn toy(cpu: &str, words: &str) -> Result<String, Error> {
    let description = Description::parse("toy.isa", TOY, &options()).unwrap();
    let cover = cover(
        &Isa::new(&description, cpu).unwrap(),
        &tree(&description, &mut words.split(' ')),
    )?;
    let names: Vec<_> = cover
        .insts
        .iter()
        .map(|inst| description.model.form(inst.form).name.as_str())
        .collect();
    Ok(format!("{} for {}", names.join(" "), cover.cost))
}

#[test]
fn a_constant_folds_on_either_side_up_to_the_edge_of_its_class() {
    assert_eq!(toy("small", "add value 7").unwrap(), "ADDI for 1");
    assert_eq!(toy("small", "add -8 value").unwrap(), "ADDI for 1");
    assert_eq!(toy("small", "add value 8").unwrap(), "LI ADD for 2");
    assert_eq!(toy("small", "add -9 value").unwrap(), "LI ADD for 2");
}

#[test]
fn ir_in_a_body_costs_what_it_is_selected_as() {
    assert_eq!(toy("small", "sub value value").unwrap(), "NEG ADD for 2");
}

#[test]
fn a_cpu_takes_the_best_profile_that_it_satisfies() {
    assert_eq!(toy("large", "mul value value").unwrap(), "MUL for 1");
    assert_eq!(toy("small", "mul value value").unwrap(), " for 10");
    assert_eq!(toy("large_tiny", "value"), Err(Error::NoProfile));
}

#[test]
fn a_bad_tree_is_refused() {
    assert!(matches!(
        toy("small", "add value value.half"),
        Err(Error::IllTyped(_))
    ));
    assert_eq!(toy("small", "128"), Err(Error::Constant(128)));
    assert_eq!(toy("small", "-129"), Err(Error::Constant(-129)));
    assert!(toy("small", &("neg ".repeat(MAX_DEPTH) + "value")).is_ok());
    assert_eq!(
        toy("small", &("neg ".repeat(MAX_DEPTH + 1) + "value")),
        Err(Error::TooDeep)
    );
}

#[test]
fn without_select_there_is_no_selector() {
    let description = Description::parse("toy.isa", TOY, &Options::default()).unwrap();
    assert_eq!(
        Isa::new(&description, "").unwrap().selector().err(),
        Some(Error::NoRules)
    );
}

/// Each message about the toy with `lines` added, and the text that it and its labels point at.
fn messages(lines: &str) -> Vec<String> {
    let (report, sources) =
        match Description::parse("toy.isa", &format!("{TOY}{lines}"), &options()) {
            Ok(description) => (description.warnings, description.sources),
            Err(failure) => (failure.report, failure.sources),
        };
    let message = |it: &&isagen_gen::diagnostic::Diagnostic| {
        assert!(!it.hint.is_empty(), "{}", it.message);
        let places = it
            .place
            .iter()
            .chain(it.labels.iter().map(|(place, _)| place));
        let texts: Vec<&str> = places.map(|&place| sources.text(place)).collect();
        format!("{} @ {}", it.message, texts.join(" & "))
    };
    report.diagnostics().iter().map(message).collect()
}

#[test]
fn a_mistake_in_a_rule_is_named_where_it_is() {
    let cases = [
        ("select ad(a, b) => ADD(a, b)", "unknown operator `ad` @ ad"),
        (
            "select add.half(a, b) => a",
            "`add` has no such types @ add",
        ),
        (
            "select neg(a, b) => a",
            "`neg` takes 1 operands, not 2 @ neg(a, b)",
        ),
        (
            "select add(a, b: half) => a",
            "`add.byte` takes `byte` here, not `half` @ b: half",
        ),
        (
            "select add(a, a) => a",
            "`a` stands twice in this pattern @ a & a",
        ),
        (
            "select add(a, 300) => a",
            "nothing of this type matches this @ 300",
        ),
        (
            "select add(a, b: Adress) => a",
            "unknown class or nonterminal `Adress` @ Adress",
        ),
        (
            "select neg(a) as Other => a",
            "unknown nonterminal `Other` @ Other",
        ),
        (
            "select neg(a) => NEGG(a)",
            "unknown instruction, operator or function `NEGG` @ NEGG",
        ),
        (
            "select neg(a) => ADD(a)",
            "`ADD` takes 2 arguments, not 1 @ ADD(a)",
        ),
        ("select neg(a) => NEG(b)", "unknown name `b` @ b"),
        (
            "select neg(a) => NEG(f1)",
            "expected a register of `R`, found `f1` @ f1",
        ),
        (
            "select neg(a) => ADDI(a, a)",
            "expected a value of `s4`, found a register of `R` @ a",
        ),
        (
            "select neg(a) => ADDI(a, a + 1)",
            "expected a constant, found a register of `R` @ a",
        ),
        (
            "select neg(a) => NEG(a.lo)",
            "a register of `R` has no parts @ lo",
        ),
        (
            "select neg(a) => NEG(a, x: 1)",
            "`NEG` has no operand `x` left to set @ x",
        ),
        (
            "select neg(a) => { let b, c = NEG(a); b }",
            "`NEG` gives 1 results, not 2 @ NEG(a)",
        ),
        (
            "select neg(a) => (a, a)",
            "expected 1 values, found 2 @ (a, a)",
        ),
        (
            "select neg(a) => 0",
            "expected a register of `R`, found a number @ 0",
        ),
        (
            "select neg(a) => add(a, 300)",
            "this can be 300, which `byte` does not take @ 300",
        ),
        (
            "select neg(a) => NEG(\"f\"(a))",
            "the type of this call's result is not known @ \"f\"(a)",
        ),
        (
            "select neg(a) => NEG(a) cost 5000",
            "a cost is 0 to 1000 @ 5000",
        ),
        (
            "select add(a, c: s5) => ADDI(a, c)",
            "this can be -16, which `s4` does not take @ c",
        ),
        (
            "select sub(a, c: s4) => ADDI(a, -c)",
            "this can be 8, which `s4` does not take @ -c",
        ),
        (
            "select sub(a, c: s4) => ADDI(a, 1 / c)",
            "this has no value for some constants @ 1 / c",
        ),
        ("select neg(a) NEG(a)", "expected `=>`, found `NEG` @ NEG"),
        (
            "select neg(a) => NEG(a) cost 2",
            "this rule never wins @ neg(a)",
        ),
        (
            "select neg(a) => NEG(a) cost 0 needs tiny",
            "this rule never wins @ neg(a)",
        ),
        ("type a = b\ntype b = byte | c", "unknown type `c` @ c"),
        (
            "type a = a",
            "the type `a` is defined in terms of itself @ a",
        ),
        (
            "type huge = signed 65",
            "this type's constants do not fit 64 signed bits @ huge",
        ),
        (
            "operator odd (byte, half) -> byte commutes",
            "its first two operands cannot change places @ odd",
        ),
        (
            "operator neg <T: byte>(T) -> T",
            "the operator `neg.byte` is defined twice @ neg & neg",
        ),
        (
            "constants All = n for n in 0..99999",
            "a set of constants has 1 to 65536 members @ 0..99999",
        ),
        ("profile medium", "unknown CPU or feature `medium` @ medium"),
    ];
    let wrong = cases.map(|(line, expected)| (line, messages(line), expected));
    let wrong: Vec<_> = wrong
        .iter()
        .filter(|(_, found, expected)| found != &[*expected])
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_uncovered_tree_is_the_smallest_and_has_the_constant_that_no_rule_takes() {
    let lines = "type word = signed 16\nhold word in F\nselect const.word(c: -32768..99) => f0";
    let expected = ["small", "large"].map(|it| format!("no rule covers `const.word(100)` @ {it}"));
    assert_eq!(messages(lines), expected);
}

#[test]
fn rules_that_only_need_each_other_cover_nothing() {
    let lines = "operator up down (byte) -> byte\nselect up(x) => down(x)\nselect down(x) => up(x)";
    let found = messages(lines);
    assert_eq!(found.len(), 4);
    assert!(
        found.contains(&"no rule covers `up(value.byte)` @ small & up(x)".to_owned()),
        "{found:?}"
    );
}

#[test]
fn costs_that_drift_apart_are_refused_with_their_rules() {
    let lines = "nonterminal Free: byte in R\nselect x: byte as Free => x\n\
                 select neg(x: Free) as Free => x";
    let found = messages(lines);
    let message = "the rules of this profile make too many states";
    assert_eq!(
        found,
        ["small", "large"].map(|it| format!("{message} @ {it} & neg(x) & neg(x: Free)"))
    );
}

#[test]
fn a_long_chain_of_conversions_is_refused_quickly() {
    let types: String = (0..8).map(|n| format!("type t{n}\n")).collect();
    let cast = "type T = t0|t1|t2|t3|t4|t5|t6|t7\noperator cast <A: T, B: T>(B) -> A\n";
    let rule = format!(
        "select {}x: byte{} => x",
        "cast(".repeat(15),
        ")".repeat(15)
    );
    let found = messages(&format!("{types}{cast}{rule}"));
    assert!(
        matches!(&found[..], [it] if it.ends_with("here, not `byte` @ x: byte")),
        "{found:?}"
    );
}
