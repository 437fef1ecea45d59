//! The tutorial's `src/compiler.rs`, which here returns the lines that it printed.

use isagen_runtime::select::{Ir, Operator, Registers, Selector, Sink};
use isagen_runtime::{Inst, Isa, Value};

use super::Toy;
use super::toy::{class::Gpr, reg};

enum Expr {
    Number(i64),
    In(Gpr),
    Apply(&'static str, Vec<Expr>),
}

struct Trees<'a>(Selector<'a>);

impl<'a> Ir for Trees<'a> {
    type Node = &'a Expr;

    fn operator(&self, node: &Expr) -> Operator {
        let name = match node {
            Expr::Number(_) => "const.i16",
            Expr::In(_) => "value.i16",
            Expr::Apply(name, _) => name,
        };
        self.0.operator(name).expect("toy.isa declares it")
    }
    fn operand(&self, node: &'a Expr, index: usize) -> &'a Expr {
        let Expr::Apply(_, operands) = node else {
            unreachable!()
        };
        &operands[index]
    }
    fn constant(&self, node: &Expr) -> i64 {
        let Expr::Number(number) = node else {
            unreachable!()
        };
        *number
    }
    fn value(&self, node: &Expr, _: usize) -> Value {
        let Expr::In(register) = node else {
            unreachable!()
        };
        (*register).into()
    }
}

struct Code {
    free: Vec<Gpr>,
    insts: Vec<Inst>,
}

impl Sink for Code {
    fn register(&mut self, _: Registers) -> Value {
        self.free.pop().expect("a free register").into()
    }
    fn emit(&mut self, inst: &Inst) {
        self.insts.push(*inst);
    }
}

/// Selects `load(4 + sp) * 1000`.
pub fn demonstrate(isa: Isa<'_, Toy>) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    use Expr::{Apply, In, Number};
    let address = Apply("add.i16", vec![Number(4), In(reg::R7)]);
    let tree = Apply(
        "mul.i16",
        vec![Apply("load.i16", vec![address]), Number(1000)],
    );

    let mut selector = isa.selector()?;
    let mut code = Code {
        free: vec![reg::R4, reg::R3, reg::R2, reg::R1],
        insts: Vec::new(),
    };
    selector.select(&Trees(selector.clone()), &tree, &mut code)?;
    Ok(code
        .insts
        .iter()
        .map(|inst| isa.bind(*inst).to_string())
        .collect())
}
