//! The constants and the instructions of a [`FunctionBuilder`].

use super::function::{Block, FunctionBuilder, Value};
use super::program::{FunctionId, Symbol, check_alignment};
use super::types::{Access, Condition, Signature, Type, check_passable, passing};
use crate::error::{At, Fault, Result};
use crate::ir::build::{Builder, Operation};
use crate::ir::{self, Binary, Call, Constant, Conversion, Op, Tail, TypeId, ValueId};
use rustc_hash::FxHashSet;

/// Constants, which belong to no block and may be used anywhere in the function.
impl FunctionBuilder<'_> {
    /// An integer or a pointer. `number` has to fit the type, as signed or as unsigned; an `I128`
    /// gets its sign.
    #[inline]
    #[track_caller]
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        match self.integer(ty.id(), number) {
            Ok(value) => value,
            Err(message) => self.refuse(message),
        }
    }

    /// An `F32`.
    pub fn f32(&mut self, number: f32) -> Value {
        self.constant(TypeId::F32, Constant::Int(number.to_bits().into()))
    }

    /// An `F64`.
    pub fn f64(&mut self, number: f64) -> Value {
        self.constant(TypeId::F64, Constant::Int(number.to_bits() as i64))
    }

    /// The address of a function or of data.
    #[inline]
    #[track_caller]
    pub fn address(&mut self, symbol: impl Into<Symbol>) -> Value {
        let Some(id) = self.program.own(symbol.into()) else {
            return self.refuse("the function or the data belongs to another program");
        };
        let module = &self.program.module;
        let address = match module.global(id).fixed_address {
            Some(address) => Constant::Int(module.types.wrap_offset(address as i64)),
            None => Constant::Address(id, 0),
        };
        self.constant(TypeId::PTR, address)
    }

    /// The address of `bytes` new bytes in the function's frame, which start undefined.
    #[track_caller]
    pub fn stack_slot(&mut self, bytes: u32, align: u32) -> Value {
        if let Err(message) = check_alignment(align) {
            return self.refuse(message);
        }
        let count = self.constant(TypeId::I64, Constant::Int(bytes.into()));
        let at = self.program.calls.add();
        let mut builder = self.builder(at);
        let alloca = builder.alloca(TypeId::I8, count.id, align);
        let inst = builder.detach(alloca);
        let address = self.anywhere(inst.result);
        self.program.scratch.heads.push((0, inst));
        address
    }

    #[inline]
    fn integer(&mut self, ty: TypeId, number: i64) -> Result<Value, String> {
        let types = &self.program.module.types;
        let spare = 64u32.saturating_sub(types.bits(ty));
        let signed = number << spare >> spare;
        if types.is_float(ty) {
            Err("`int` makes integers and pointers; use `f32` or `f64`".into())
        } else if signed != number && (number as u64).leading_zeros() < spare {
            Err(format!("{number} does not fit {}", types.show(ty)))
        } else {
            Ok(self.constant(ty, Constant::Int(signed)))
        }
    }
}

/// Instructions that compute.
impl FunctionBuilder<'_> {
    /// `a op b`, for two values of one type.
    #[track_caller]
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.instruction(&[a, b], |it| it.binary(op, a.id, b.id))
    }

    /// The float `value` with the other sign.
    #[track_caller]
    pub fn negate(&mut self, value: Value) -> Value {
        self.instruction(&[value], |it| it.negate(value.id))
    }

    /// An `I1` that tells whether `condition` holds between two values of one type.
    #[track_caller]
    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.instruction(&[a, b], |it| it.compare(condition.compare(), a.id, b.id))
    }

    /// `value` as the type `to`.
    #[track_caller]
    pub fn convert(&mut self, conversion: Conversion, value: Value, to: Type) -> Value {
        self.instruction(&[value], |it| it.convert(conversion, value.id, to.id()))
    }

    /// `yes` if the `I1` `condition` holds, and otherwise `no`.
    #[track_caller]
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.instruction(&[condition, yes, no], |it| {
            it.select(condition.id, yes.id, no.id)
        })
    }

    #[inline(always)]
    #[track_caller]
    fn instruction(
        &mut self,
        inputs: &[Value],
        make: impl FnOnce(&mut Builder) -> Result<Operation>,
    ) -> Value {
        self.step(inputs, |this, at| this.append(at, make))
    }
}

/// Instructions for memory.
impl FunctionBuilder<'_> {
    /// The pointer `base + index * stride`, where `index` is a signed integer of any width.
    #[track_caller]
    pub fn element(&mut self, base: Value, index: Value, stride: i32) -> Value {
        self.instruction(&[base, index], |it| {
            it.term(index.id, stride.into())?;
            it.offset(base.id, 0, 1)
        })
    }

    /// The value at `address + offset`, which has to be [aligned](Access::Aligned).
    #[inline]
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value, offset: i32) -> Value {
        self.load_as(Access::Aligned, ty, address, offset)
    }

    /// Writes `value` to `address + offset`, which has to be [aligned](Access::Aligned).
    #[inline]
    #[track_caller]
    pub fn store(&mut self, value: Value, address: Value, offset: i32) {
        self.store_as(Access::Aligned, value, address, offset);
    }

    /// The value at `address + offset`, read as `access` says.
    #[track_caller]
    pub fn load_as(&mut self, access: Access, ty: Type, address: Value, offset: i32) -> Value {
        self.step(&[address], |this, at| {
            let address = this.displaced(address, offset, at)?;
            let access = this.access(access, ty.id());
            this.append(at, |it| it.load(ty.id(), address, access))
        })
    }

    /// Writes `value` to `address + offset`, as `access` says.
    #[track_caller]
    pub fn store_as(&mut self, access: Access, value: Value, address: Value, offset: i32) {
        self.step(&[value, address], |this, at| {
            let address = this.displaced(address, offset, at)?;
            let access = this.access(access, this.body.function.ty(value.id));
            this.append(at, |it| it.store(value.id, address, access))
        });
    }

    #[inline]
    fn displaced(&mut self, address: Value, offset: i32, at: usize) -> Result<ValueId> {
        match offset {
            0 => Ok(address.id),
            _ => Ok(self
                .append(at, |it| it.offset(address.id, offset.into(), 0))?
                .id),
        }
    }

    #[inline]
    fn access(&self, access: Access, ty: TypeId) -> ir::Access {
        let align = match access {
            Access::Unaligned => 1,
            _ => self.program.module.types.layout(ty).align as u32,
        };
        ir::Access {
            exact: access == Access::Volatile,
            ..ir::Access::plain(align)
        }
    }
}

/// Calls, and the instructions that end a block.
impl FunctionBuilder<'_> {
    /// Calls `function`, and gives its result if its signature has one.
    #[track_caller]
    pub fn call(&mut self, function: FunctionId, arguments: &[Value]) -> Option<Value> {
        let callee = self.address(function);
        let Some(id) = self.program.own(function.into()) else {
            return Some(callee);
        };
        let signature = &mut self.program.declarations[id as usize].signature;
        let signature = std::mem::take(signature);
        let result = self.step(arguments, |this, at| {
            this.append(at, |it| call(it, &signature, callee, arguments))
        });
        let result = signature.result.map(|_| result);
        self.program.declarations[id as usize].signature = signature;
        result
    }

    /// Calls the function at the pointer `callee`, and gives its result if `signature` has one.
    #[track_caller]
    pub fn call_indirect(
        &mut self,
        signature: &Signature,
        callee: Value,
        arguments: &[Value],
    ) -> Option<Value> {
        let result = self.step(arguments, |this, at| {
            this.note_use(callee, at)?;
            signature.check().at(at)?;
            this.append(at, |it| call(it, signature, callee, arguments))
        });
        signature.result.map(|_| result)
    }

    /// Ends the block with a jump to `block`.
    #[track_caller]
    pub fn jump(&mut self, block: Block) {
        self.step(&[], |this, at| {
            let to = this.target(block, at)?;
            this.append(at, |it| Ok(it.jump(to)))
        });
    }

    /// Ends the block with a branch: to `yes` if the `I1` `condition` holds, and otherwise to `no`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.step(&[condition], |this, at| {
            let targets = [this.target(yes, at)?, this.target(no, at)?];
            this.append(at, |it| it.branch(condition.id, targets))
        });
    }

    /// Ends the block with a branch to the case whose number the integer `value` is, or else to
    /// `default`.
    #[track_caller]
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        self.step(&[value], |this, at| {
            let default = this.target(default, at)?;
            let switch = this.builder(at).switch(value.id, default)?;
            let (ty, mut seen) = (this.body.function.ty(value.id), FxHashSet::default());
            for &(number, block) in cases {
                let (case, to) = (this.integer(ty, number).at(at)?, this.target(block, at)?);
                if !seen.insert(this.body.function.int(case.id)) {
                    return Err(Fault::new(at, format!("two cases have the value {number}")));
                }
                this.builder(at).case(case.id, to);
            }
            this.append(at, |_| Ok(switch))
        });
    }

    /// Ends the block with a return of `value`, or of `None` from a function with no result.
    #[track_caller]
    pub fn ret(&mut self, value: impl Into<Option<Value>>) {
        let value = value.into();
        self.instruction(value.as_slice(), |it| it.ret(value.map(|it| it.id)));
    }

    /// Ends the block with the target's instruction that stops the program.
    #[track_caller]
    pub fn trap(&mut self) {
        self.step(&[], |this, at| {
            let trap = Constant::Address(this.program.trap(at), 0);
            let trap = this.constant(TypeId::PTR, trap);
            this.append(at, |it| call(it, &Signature::default(), trap, &[]))?;
            this.append(at, |_| Ok((Op::Unreachable, TypeId::VOID)))
        });
    }
}

/// Adds the operands of a call, and checks them against `signature`.
fn call(
    builder: &mut Builder,
    signature: &Signature,
    callee: Value,
    arguments: &[Value],
) -> Result<Operation> {
    let (fixed, given) = (signature.parameters.len(), arguments.len());
    if given < fixed || given > fixed && !signature.variadic {
        let message = format!("the call has {given} arguments, but the signature takes {fixed}");
        return Err(Fault::new(builder.at, message));
    }
    builder.callee(callee.id)?;
    let passings = builder.function.passings.len() as u32;
    for (index, argument) in arguments.iter().enumerate() {
        let ty = builder.function.ty(argument.id);
        match signature.parameters.get(index) {
            Some(wanted) => {
                builder.expect(format_args!("argument {index}"), argument.id, wanted.id())?;
            }
            None if ty == TypeId::F32 => {
                let message = "C takes no variadic float; extend it to double";
                return Err(Fault::new(builder.at, message));
            }
            None => check_passable(ty).at(builder.at)?,
        }
        builder.argument(argument.id, passing(ty));
    }
    let result = signature.result_id();
    let call = Call {
        passings,
        fixed: fixed as u32,
        result_extension: passing(result).extension,
        tail: Tail::No,
        returns_twice: false,
    };
    Ok(builder.call(call, result))
}
