//! Compiles the neutral functions with isagen.

use anyhow::{Context, Result};
use isagen_backend::Compiler;
use isagen_backend::builder::{Binary, Condition, Conversion, FunctionBuilder, Linkage};
use isagen_backend::builder::{Signature, Type, Value};
use isagen_riscv::Riscv;

use crate::CODE;
use crate::functions::{Function, HELPER, Operator, Relation, Step};

/// Compiles each function by itself, with a compiler that starts with empty caches.
pub fn compile(functions: &[Function]) -> Result<Vec<Vec<u8>>> {
    let mut compiler = Compiler::new(Riscv::cpu("rv64gc")?.erased())?;
    let (mut program, mut stack) = (compiler.program(), Vec::new());
    let signature = Signature::new(&[Type::Ptr, Type::I64, Type::I64], Type::I64);
    let one = |function| {
        program.clear();
        let id = program.declare("f", Linkage::Export, &signature)?;
        let mut builder = program.define(id)?;
        build(&mut builder, function, &mut stack).context("a step lacks an operand")?;
        builder.finish()?;
        Ok(compiler.compile_at(&program, CODE)?.bytes)
    };
    functions.iter().map(one).collect()
}

fn build(b: &mut FunctionBuilder, function: &Function, stack: &mut Vec<Value>) -> Option<()> {
    let blocks = Vec::from_iter((0..function.blocks).map(|_| b.block()));
    let variables = Vec::from_iter((0..function.variables).map(|_| b.variable(Type::I64)));
    let (memory, helper) = (b.parameter(0), Signature::new(&[Type::I64; 2], Type::I64));
    for &step in &function.steps {
        match step {
            Step::Number(number) => stack.push(b.int(Type::I64, number)),
            Step::Parameter(index) => stack.push(b.parameter(index)),
            Step::Get(variable) => stack.push(b.get(variables[variable])),
            Step::Set(variable) => b.set(variables[variable], stack.pop()?),
            Step::Binary(operator) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                stack.push(b.binary(binary(operator), left, right));
            }
            Step::LoadField(index) => stack.push(b.load(Type::I64, memory, 8 * index)),
            Step::StoreField(index) => b.store(stack.pop()?, memory, 8 * index),
            Step::LoadElement => {
                let address = b.element(memory, stack.pop()?, 4);
                let element = b.load(Type::I32, address, 0);
                stack.push(b.convert(Conversion::Sext, element, Type::I64));
            }
            Step::StoreElement => {
                let address = b.element(memory, stack.pop()?, 4);
                let element = b.convert(Conversion::Trunc, stack.pop()?, Type::I32);
                b.store(element, address, 0);
            }
            Step::Call => {
                let (right, left, callee) = (stack.pop()?, stack.pop()?, b.int(Type::Ptr, HELPER));
                stack.push(b.call_indirect(&helper, callee, &[left, right])?);
            }
            Step::Branch(relation, yes, no) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                let holds = b.compare(condition(relation), left, right);
                b.branch(holds, blocks[yes], blocks[no]);
            }
            Step::Jump(block) => b.jump(blocks[block]),
            Step::Start(block) => b.switch_to(blocks[block]),
            Step::Seal(_) => {}
            Step::Return => b.ret(stack.pop()?),
        }
    }
    Some(())
}

fn binary(operator: Operator) -> Binary {
    match operator {
        Operator::Add => Binary::Add,
        Operator::Sub => Binary::Sub,
        Operator::Mul => Binary::Mul,
        Operator::And => Binary::And,
        Operator::Or => Binary::Or,
        Operator::Xor => Binary::Xor,
        Operator::Shl => Binary::Shl,
        Operator::Lshr => Binary::Lshr,
        Operator::Ashr => Binary::Ashr,
        Operator::Udiv => Binary::Udiv,
    }
}

fn condition(relation: Relation) -> Condition {
    match relation {
        Relation::Eq => Condition::Eq,
        Relation::Ne => Condition::Ne,
        Relation::Slt => Condition::Slt,
        Relation::Sge => Condition::Sge,
        Relation::Ult => Condition::Ult,
    }
}
