//! Compiles the neutral functions with Cranelift, set up as a JIT that wants speed would have it.

use anyhow::{Context as _, Result, anyhow};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::{self, CallConv};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, control::ControlPlane};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use crate::functions::{Function, HELPER, Operator, Relation, Step};

/// Compiles each function by itself, with the register allocator of this name.
pub fn compile(functions: &[Function], allocator: &str) -> Result<Vec<Vec<u8>>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "none")?;
    flags.set("regalloc_algorithm", allocator)?;
    flags.set("enable_verifier", "false")?;
    flags.set("unwind_info", "false")?;
    let mut target = isa::lookup_by_name("riscv64")?;
    // The G extensions are on by default, and these two make up C.
    target.enable("has_zca")?;
    target.enable("has_zcd")?;
    let target = target.finish(settings::Flags::new(flags))?;
    let (mut context, mut memory) = (Context::new(), FunctionBuilderContext::new());
    let (mut control, mut stack) = (ControlPlane::default(), Vec::new());
    let one = |function| {
        context.clear();
        fill(&mut context.func.signature, 3);
        let mut builder = FunctionBuilder::new(&mut context.func, &mut memory);
        build(&mut builder, function, &mut stack).context("a step lacks an operand")?;
        builder.finalize(target.frontend_config());
        let code = context.compile(&*target, &mut control);
        Ok(code.map_err(|it| anyhow!("{it:?}"))?.code_buffer().to_vec())
    };
    functions.iter().map(one).collect()
}

/// Gives an empty signature this many integer parameters, and an integer result.
fn fill(signature: &mut Signature, parameters: usize) {
    signature.call_conv = CallConv::SystemV;
    signature.params.resize(parameters, AbiParam::new(I64));
    signature.returns.push(AbiParam::new(I64));
}

fn build(b: &mut FunctionBuilder, function: &Function, stack: &mut Vec<Value>) -> Option<()> {
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let blocks = Vec::from_iter((0..function.blocks).map(|_| b.create_block()));
    let variables = Vec::from_iter((0..function.variables).map(|_| b.declare_var(I64)));
    let (memory, flags, mut helper) = (b.block_params(entry)[0], MemFlagsData::trusted(), None);
    let element = |b: &mut FunctionBuilder, index| {
        let two = b.ins().iconst(I64, 2);
        let offset = b.ins().ishl(index, two);
        b.ins().iadd(memory, offset)
    };
    for &step in &function.steps {
        match step {
            Step::Number(number) => stack.push(b.ins().iconst(I64, number)),
            Step::Parameter(index) => stack.push(b.block_params(entry)[index]),
            Step::Get(variable) => stack.push(b.use_var(variables[variable])),
            Step::Set(variable) => b.def_var(variables[variable], stack.pop()?),
            Step::Binary(operator) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                stack.push(binary(b, operator, left, right));
            }
            Step::LoadField(index) => stack.push(b.ins().load(I64, flags, memory, 8 * index)),
            Step::StoreField(index) => _ = b.ins().store(flags, stack.pop()?, memory, 8 * index),
            Step::LoadElement => {
                let address = element(b, stack.pop()?);
                stack.push(b.ins().sload32(flags, address, 0));
            }
            Step::StoreElement => {
                let address = element(b, stack.pop()?);
                let low = b.ins().ireduce(I32, stack.pop()?);
                b.ins().store(flags, low, address, 0);
            }
            Step::Call => {
                let signature = *helper.get_or_insert_with(|| {
                    let mut signature = Signature::new(CallConv::SystemV);
                    fill(&mut signature, 2);
                    b.import_signature(signature)
                });
                let (right, left, callee) =
                    (stack.pop()?, stack.pop()?, b.ins().iconst(I64, HELPER));
                let call = b.ins().call_indirect(signature, callee, &[left, right]);
                stack.push(b.inst_results(call)[0]);
            }
            Step::Branch(relation, yes, no) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                let holds = b.ins().icmp(condition(relation), left, right);
                b.ins().brif(holds, blocks[yes], &[], blocks[no], &[]);
            }
            Step::Jump(block) => _ = b.ins().jump(blocks[block], &[]),
            Step::Start(block) => b.switch_to_block(blocks[block]),
            Step::Seal(block) => b.seal_block(blocks[block]),
            Step::Return => _ = b.ins().return_(&[stack.pop()?]),
        }
    }
    Some(())
}

fn binary(b: &mut FunctionBuilder, operator: Operator, left: Value, right: Value) -> Value {
    match operator {
        Operator::Add => b.ins().iadd(left, right),
        Operator::Sub => b.ins().isub(left, right),
        Operator::Mul => b.ins().imul(left, right),
        Operator::And => b.ins().band(left, right),
        Operator::Or => b.ins().bor(left, right),
        Operator::Xor => b.ins().bxor(left, right),
        Operator::Shl => b.ins().ishl(left, right),
        Operator::Lshr => b.ins().ushr(left, right),
        Operator::Ashr => b.ins().sshr(left, right),
        Operator::Udiv => b.ins().udiv(left, right),
    }
}

fn condition(relation: Relation) -> IntCC {
    match relation {
        Relation::Eq => IntCC::Equal,
        Relation::Ne => IntCC::NotEqual,
        Relation::Slt => IntCC::SignedLessThan,
        Relation::Sge => IntCC::SignedGreaterThanOrEqual,
        Relation::Ult => IntCC::UnsignedLessThan,
    }
}
