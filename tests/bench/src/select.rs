//! The selector's speed on seeded trees, and the time that its automata take to build.

use std::hint::black_box;

use anyhow::{Context, Result};
use fastrand::Rng;
use isagen_gen::select::{Edge, Sampler, Tree};
use isagen_gen::{Description, Options};
use isagen_harness::report::{self, Goal};
use isagen_harness::{measure, workspace};
use isagen_runtime::select::{Ir, Operator, Registers, Sink, Type};
use isagen_runtime::{Inst, Isa, ModifierId, Target, Value};

pub const BENCHES: &[crate::Bench] = &[("trees", trees)];

const NODES: usize = 500_000;

struct Node {
    operator: Operator,
    operands: [u32; 3],
    constant: i64,
}

/// Trees in one list, as a compiler would hold them.
#[derive(Default)]
struct Trees {
    nodes: Vec<Node>,
    roots: Vec<u32>,
}

impl Trees {
    fn add(&mut self, tree: &Tree) -> u32 {
        let mut operands = [0; 3];
        for (slot, operand) in operands.iter_mut().zip(&tree.operands) {
            *slot = self.add(operand);
        }
        let (operator, constant) = (Operator(tree.operator as u16), tree.constant.unwrap_or(0));
        self.nodes.push(Node {
            operator,
            operands,
            constant,
        });
        self.nodes.len() as u32 - 1
    }
}

impl Ir for Trees {
    type Node = u32;

    fn operator(&self, node: u32) -> Operator {
        self.nodes[node as usize].operator
    }

    fn operand(&self, node: u32, index: usize) -> u32 {
        self.nodes[node as usize].operands[index]
    }

    fn constant(&self, node: u32) -> i64 {
        self.nodes[node as usize].constant
    }

    fn value(&self, node: u32, _: usize) -> Value {
        Value::Symbol(node)
    }
}

/// A sink that keeps every instruction's form and operands.
#[derive(Default)]
struct Code {
    handles: u32,
    forms: Vec<(u16, u32)>,
    operands: Vec<i64>,
}

impl Code {
    fn handle(&mut self) -> Value {
        self.handles += 1;
        Value::Symbol(self.handles)
    }
}

impl Sink for Code {
    fn register(&mut self, _: Registers) -> Value {
        self.handle()
    }

    fn tie(&mut self, _: Registers, _: Value) -> Option<Value> {
        Some(self.handle())
    }

    fn part(&mut self, _: Value, _: usize) -> Option<Value> {
        Some(self.handle())
    }

    fn join(&mut self, _: Registers, _: &[Value]) -> Option<Value> {
        Some(self.handle())
    }

    fn symbol(&mut self, _: &str) -> Option<Value> {
        Some(self.handle())
    }

    fn modify(&mut self, _: Value, _: ModifierId) -> Option<Value> {
        Some(self.handle())
    }

    fn call(&mut self, _: &str, _: &[(Type, Value)], _: Type) -> Option<Value> {
        Some(self.handle())
    }

    fn emit(&mut self, inst: &Inst) {
        self.forms.push((inst.form.0, inst.symbolic));
        self.operands.extend_from_slice(inst.values());
    }
}

fn trees() -> Result<()> {
    for name in ["hexagon", "riscv", "sass"] {
        let path = workspace::root().join(format!("descriptions/{name}/{name}.isa"));
        let description = Description::load(
            &path,
            &Options {
                select: true,
                ..Options::default()
            },
        )?;
        let model = &description.model;
        let seconds = measure::seconds(5, || model.build_profiles(&mut Default::default()))?;
        let each = seconds / description.profiles.len() as f64;
        report::figure(
            &format!("{name}, a profile's automaton"),
            each,
            "s",
            Goal::AtMost(0.5),
        );

        // Every rule is as likely as any other, which leaves the processor little to predict.
        let profile = description.profiles.last().context("no profile")?;
        let (mut seed, mut choices, mut trees) =
            (Rng::with_seed(1), Rng::with_seed(2), Trees::default());
        let mut random = || seed.u64(..);
        let mut sampler = Sampler::new(&model.rules.grammar, profile, &mut random);
        while trees.nodes.len() < NODES {
            let production =
                &profile.productions[profile.winners[choices.usize(..profile.winners.len())]];
            if let Some(tree) = sampler.tree(production, Edge::Any, choices.usize(..3)) {
                let root = trees.add(&tree);
                trees.roots.push(root);
            }
        }
        let isa = Isa::on(
            &description,
            description.feature_tables().cpu_with(profile.features),
        );
        let (mut selector, mut code) = (isa.selector()?, Code::default());
        let seconds = measure::seconds(15, || {
            code.forms.clear();
            code.operands.clear();
            for &root in &trees.roots {
                black_box(
                    selector
                        .select(&trees, root, &mut code)
                        .expect("the tree is well typed"),
                );
            }
        })?;
        let what = format!(
            "{name}, {} nodes to {} instructions",
            trees.nodes.len(),
            code.forms.len()
        );
        report::figure(
            &what,
            seconds * 1e9 / trees.nodes.len() as f64,
            "ns a node",
            Goal::AtMost(50.0),
        );
    }
    Ok(())
}
