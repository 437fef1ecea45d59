//! Variables in seeded control flow of any shape, against an interpreter.

use fastrand::Rng;
use isagen_backend::builder::{Binary, Condition, FunctionBuilder, Program, Type, Value};

use super::{CODE, function, on_both};

/// How many blocks a function passes before it returns.
const FUEL: i32 = 60;

/// `to = left op right`, or a copy of `left`. The numbers are variables.
type Assignment = (usize, usize, Option<(Binary, usize)>);

/// Assignments, and then a branch by the low bit of a variable.
struct Node {
    assignments: Vec<Assignment>,
    tested: usize,
    next: [usize; 2],
}

/// Nodes that may branch anywhere, so some loops have several entries and some nodes have none.
struct Graph {
    variables: usize,
    nodes: Vec<Node>,
}

impl Graph {
    fn random(rng: &mut Rng) -> Self {
        let (variables, count) = (rng.choice([2, 5, 20, 140]).unwrap(), rng.usize(1..14));
        let assignment = |rng: &mut Rng| {
            let op = rng.choice([Binary::Add, Binary::Sub, Binary::Xor, Binary::Mul]);
            let right = op
                .zip(Some(rng.usize(..variables)))
                .filter(|_| rng.u8(..4) > 0);
            (rng.usize(..variables), rng.usize(..variables), right)
        };
        let node = |_| Node {
            assignments: (0..rng.usize(..6)).map(|_| assignment(rng)).collect(),
            tested: rng.usize(..variables),
            next: [rng.usize(..count), rng.usize(..count)],
        };
        let nodes = (0..count).map(node).collect();
        Self { variables, nodes }
    }

    fn interpret(&self, [x, y]: [i32; 2]) -> i32 {
        let start = |index| x.wrapping_add(y.wrapping_mul(index));
        let (mut values, mut at) = (Vec::from_iter((0..self.variables as i32).map(start)), 0);
        for _ in 0..FUEL {
            let node = &self.nodes[at];
            for &(to, left, right) in &node.assignments {
                values[to] = match right {
                    None => values[left],
                    Some((Binary::Add, right)) => values[left].wrapping_add(values[right]),
                    Some((Binary::Sub, right)) => values[left].wrapping_sub(values[right]),
                    Some((Binary::Mul, right)) => values[left].wrapping_mul(values[right]),
                    Some((_, right)) => values[left] ^ values[right],
                };
            }
            at = node.next[values[node.tested] as usize & 1];
        }
        (values.iter()).fold(0, |sum: i32, &it| sum.wrapping_mul(3).wrapping_add(it))
    }

    fn build(&self, b: &mut FunctionBuilder, x: Value, y: Value) -> Value {
        let variables = Vec::from_iter((0..self.variables).map(|_| b.variable(Type::I32)));
        let (blocks, done) = (
            Vec::from_iter(self.nodes.iter().map(|_| b.block())),
            b.block(),
        );
        let [zero, one, three, all] = [0, 1, 3, FUEL].map(|it| b.int(Type::I32, it.into()));
        let (fuel, mut value) = (b.variable(Type::I32), x);
        b.set(fuel, all);
        for &variable in &variables {
            b.set(variable, value);
            value = b.binary(Binary::Add, value, y);
        }
        b.jump(blocks[0]);
        // Backwards, so that a block is filled before the one that dominates it.
        for (node, &block) in self.nodes.iter().zip(&blocks).rev() {
            b.switch_to(block);
            for &(to, left, right) in &node.assignments {
                let mut value = b.get(variables[left]);
                if let Some((op, right)) = right {
                    let right = b.get(variables[right]);
                    value = b.binary(op, value, right);
                }
                b.set(variables[to], value);
            }
            let (tested, left) = (b.get(variables[node.tested]), b.get(fuel));
            let left = b.binary(Binary::Sub, left, one);
            b.set(fuel, left);
            let (is_over, choice) = (b.compare(Condition::Eq, left, zero), b.block());
            b.branch(is_over, done, choice);
            b.switch_to(choice);
            let bit = b.binary(Binary::And, tested, one);
            let is_even = b.compare(Condition::Eq, bit, zero);
            b.branch(is_even, blocks[node.next[0]], blocks[node.next[1]]);
        }
        b.switch_to(done);
        variables.iter().fold(zero, |sum, &variable| {
            let (tripled, value) = (b.binary(Binary::Mul, sum, three), b.get(variable));
            b.binary(Binary::Add, tripled, value)
        })
    }

    fn replace(&self, program: &mut Program) {
        program.clear();
        function(program, "f", |b, x, y| self.build(b, x, y));
    }
}

#[test]
fn a_variable_has_the_value_that_it_was_last_given() {
    on_both(|bench| {
        let mut program = bench.compiler.program();
        for seed in 0..150 {
            let mut rng = Rng::with_seed(seed);
            let graph = Graph::random(&mut rng);
            graph.replace(&mut program);
            bench.load(&program, CODE);
            for arguments in [(); 3].map(|()| [rng.i32(..), rng.i32(..)]) {
                let expected = graph.interpret(arguments);
                assert_eq!(bench.call(CODE, arguments), Ok(expected), "seed {seed}");
            }
        }
    });
}

#[test]
fn what_a_compiler_keeps_between_programs_changes_no_code() {
    let graphs = Vec::from_iter((0..25).map(|seed| Graph::random(&mut Rng::with_seed(seed))));
    let all = |caches| {
        super::super::on_both(|compiler| {
            compiler.set_caches(caches);
            let mut program = compiler.program();
            let code = |graph: &Graph| {
                graph.replace(&mut program);
                if !caches {
                    // An object in between makes the compiler start with a new assembler.
                    compiler
                        .compile(b"", isagen_backend::Format::Object)
                        .unwrap();
                }
                compiler.compile_at(&program, CODE).unwrap().bytes
            };
            Vec::from_iter(graphs.iter().map(code))
        })
    };
    assert!(all(true) == all(false));
}
