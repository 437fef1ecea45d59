//! The selector, on a toy machine.

mod flags;
mod mistakes;
mod shipped;
mod ties;
mod variants;

use isagen_gen::select::Tree;
use isagen_gen::{Description, Options};
use isagen_runtime::select::{Error, Ir, MAX_DEPTH, Operator, Registers, RuleId, Sink, Type};
use isagen_runtime::{Inst, Isa, ModifierId, Value};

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

    fn view(&mut self, value: Value, _: Registers, _: Registers) -> Option<Value> {
        Some(value)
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
    let message = |tree| toy("small", tree).unwrap_err().to_string();
    assert_eq!(
        message("add value value.half"),
        "operand 1 of `add.byte` is `half`, but must be `byte`"
    );
    assert_eq!(message("128"), "128 does not fit `const.byte`");
    assert_eq!(message("-129"), "-129 does not fit `const.byte`");
    assert!(toy("small", &("neg ".repeat(MAX_DEPTH) + "value")).is_ok());
    assert_eq!(
        toy("small", &("neg ".repeat(MAX_DEPTH + 1) + "value")),
        Err(Error::TooDeep)
    );
}

#[test]
fn a_profile_may_list_the_operators_that_it_has_or_those_that_it_lacks() {
    for list in ["only add sub neg", "without mul", "only (\nadd\nsub neg\n)"] {
        let text = TOY.replace("profile small", &format!("profile small {list}"));
        let description = Description::parse("toy.isa", &text, &options()).unwrap();
        let selector = Isa::new(&description, "small").unwrap().selector().unwrap();
        let has = ["add.byte", "neg.byte", "const.byte", "mul.byte"]
            .map(|it| selector.operator(it).is_some());
        assert_eq!(has, [true, true, true, false], "{list}");
    }
}

#[test]
fn a_sink_needs_only_the_methods_that_its_rules_do() {
    struct Plain;
    impl Sink for Plain {
        fn register(&mut self, _: Registers) -> Value {
            Value::Symbol(1)
        }
        fn emit(&mut self, _: &Inst) {}
    }
    let description = Description::parse("toy.isa", TOY, &options()).unwrap();
    let mut selector = Isa::new(&description, "small").unwrap().selector().unwrap();
    let [sum, product] = ["add value 1", "mul value value"].map(|words| {
        let tree = tree(&description, &mut words.split(' '));
        selector
            .select(&Trees(std::marker::PhantomData), &tree, &mut Plain)
            .err()
    });
    assert_eq!(sum, None);
    let Some(Error::Declined { pattern, place, .. }) = product else {
        panic!("{product:?}")
    };
    let line: usize = place.strip_prefix("toy.isa:").unwrap().parse().unwrap();
    let line = TOY.lines().nth(line - 1).unwrap();
    assert!(
        pattern.starts_with("mul") && line.contains(&pattern),
        "{pattern}"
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
