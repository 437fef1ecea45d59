//! Adds instructions to a function, and checks their types. The LLVM reader and the public
//! [`FunctionBuilder`](crate::builder::FunctionBuilder) both make their functions through this.

use super::{Access, Binary, BlockId, Call, Compare, Conversion, Function, Inst, Op, Passing};
use super::{TypeId, Types, ValueId};
use crate::error::{Fault, Result};
use std::fmt::Display;

/// An operation whose operands have been added, and the type of its result.
pub type Operation = (Op, TypeId);

/// Builds one instruction: one method adds the operands and gives the [`Operation`], and then
/// [`Self::append`] ends the instruction.
pub struct Builder<'a, 's> {
    pub function: &'a mut Function<'s>,
    pub types: &'a Types,
    /// The position of the instruction in its source, for errors.
    pub at: usize,
}

impl Builder<'_, '_> {
    /// Adds the instruction to the current block. `result` is meaningless if its type is `void`.
    #[inline(always)]
    pub fn append(self, (op, ty): Operation, result: ValueId, contract: bool) -> Result<()> {
        let function = self.function;
        let body = &mut function.blocks[function.current as usize].insts;
        let follows_other = || function.insts.last().is_some_and(|it| it.op != Op::Phi);
        if op == Op::Phi && body.start < body.end && follows_other() {
            return Err(Fault::new(self.at, "a `phi` must start its block"));
        }
        let end = function.operands.len() as u32;
        let operands = std::mem::replace(&mut function.taken_operands, end)..end;
        body.end += 1;
        function.insts.push(Inst {
            op,
            ty,
            result,
            operands,
            contract,
            at: self.at as u32,
        });
        Ok(())
    }

    /// Ends an instruction that has a result, and gives it for [`Function::prepend`].
    pub fn detach(self, (op, ty): Operation) -> Inst {
        let end = self.function.operands.len() as u32;
        Inst {
            op,
            ty,
            result: self.function.add_value(ty, None),
            operands: std::mem::replace(&mut self.function.taken_operands, end)..end,
            contract: false,
            at: self.at as u32,
        }
    }

    /// Checks that `value` has the type `ty`. Messages call the value `what`.
    #[inline(always)]
    pub fn expect(&self, what: impl Display, value: ValueId, ty: TypeId) -> Result<()> {
        match self.function.ty(value) {
            found if found == ty => Ok(()),
            found => Err(self.mismatch(what, found, &self.types.show(ty))),
        }
    }

    #[cold]
    fn mismatch(&self, what: impl Display, found: TypeId, expected: &str) -> Fault {
        let found = self.types.show(found);
        Fault::new(
            self.at,
            format!("{what} is {found}, but must be {expected}"),
        )
    }

    /// Adds two operands of one type, and gives that type.
    #[inline(always)]
    fn pair(&mut self, a: ValueId, b: ValueId) -> Result<TypeId> {
        let ty = self.function.use_value(a);
        self.function.use_value(b);
        self.expect("the last operand", b, ty).map(|()| ty)
    }

    /// Adds an operand that is a pointer into any address space, and gives its type.
    #[inline(always)]
    fn address(&mut self, address: ValueId) -> Result<TypeId> {
        match self.function.use_value(address) {
            ty if ty == TypeId::PTR || self.types.space(ty).is_some() => Ok(ty),
            ty => Err(self.mismatch("the address", ty, "a pointer")),
        }
    }

    #[inline(always)]
    fn condition(&mut self, condition: ValueId) -> Result<()> {
        self.function.use_value(condition);
        self.expect("the condition", condition, TypeId::I1)
    }

    #[inline(always)]
    pub fn binary(&mut self, op: Binary, a: ValueId, b: ValueId) -> Result<Operation> {
        let ty = self.pair(a, b)?;
        op.check(self.types, ty, self.at)?;
        Ok((Op::Binary(op), ty))
    }

    /// `fneg`.
    pub fn negate(&mut self, value: ValueId) -> Result<Operation> {
        let ty = self.function.use_value(value);
        Binary::Fsub.check(self.types, ty, self.at)?;
        Ok((Op::Negate, ty))
    }

    #[inline(always)]
    pub fn compare(&mut self, compare: Compare, a: ValueId, b: ValueId) -> Result<Operation> {
        let ty = self.pair(a, b)?;
        if compare.has(Compare::FLOAT) {
            Binary::Fsub.check(self.types, ty, self.at)?;
        } else if self.types.space(ty).is_none() {
            Binary::Sub.check(self.types, ty, self.at)?;
        }
        Ok((Op::Compare(compare), TypeId::I1))
    }

    #[inline]
    pub fn convert(&mut self, how: Conversion, value: ValueId, to: TypeId) -> Result<Operation> {
        let from = self.function.use_value(value);
        how.check(self.types, [from, to], self.at)?;
        Ok((Op::Cast(how.cast()), to))
    }

    #[inline]
    pub fn select(&mut self, condition: ValueId, a: ValueId, b: ValueId) -> Result<Operation> {
        self.condition(condition)?;
        Ok((Op::Select, self.pair(a, b)?))
    }

    #[inline(always)]
    pub fn load(&mut self, ty: TypeId, address: ValueId, access: Access) -> Result<Operation> {
        self.address(address)?;
        Ok((Op::Load(access), ty))
    }

    #[inline(always)]
    pub fn store(&mut self, value: ValueId, address: ValueId, access: Access) -> Result<Operation> {
        self.function.use_value(value);
        self.address(address)?;
        Ok((Op::Store(access), TypeId::VOID))
    }

    /// Adds `index * stride` to the address that the next [`Self::offset`] gives.
    #[inline]
    pub fn term(&mut self, index: ValueId, stride: i64) -> Result<()> {
        let value = &mut self.function.values[index as usize];
        value.uses += 1;
        let ty = value.ty;
        if !self.types.is_int(ty) {
            return Err(self.mismatch("the index", ty, "an integer"));
        }
        self.function.terms.push((index, stride));
        Ok(())
    }

    /// The address `bytes` past `base`, plus the last `terms` that were [added](Self::term).
    #[inline(always)]
    pub fn offset(&mut self, base: ValueId, bytes: i64, terms: u32) -> Result<Operation> {
        let ty = self.address(base)?;
        let end = self.function.terms.len() as u32;
        self.function.operands.extend([end - terms, end]);
        Ok((Op::Offset(bytes), ty))
    }

    /// Room in the frame for `count` values of the type `ty`.
    pub fn alloca(&mut self, ty: TypeId, count: ValueId, align: u32) -> Operation {
        self.function.use_value(count);
        (Op::Alloca { ty, align }, TypeId::PTR)
    }

    /// Starts a call, whose [arguments](Self::argument) come next.
    #[inline]
    pub fn callee(&mut self, callee: ValueId) -> Result<()> {
        self.function.use_value(callee);
        self.expect("the callee", callee, TypeId::PTR)
    }

    #[inline]
    pub fn argument(&mut self, value: ValueId, passing: Passing) {
        self.function.use_value(value);
        self.function.passings.push(passing);
    }

    /// Ends the call whose callee and arguments have been added.
    #[inline]
    pub fn call(&mut self, call: Call, result: TypeId) -> Operation {
        self.function.calls.push(call);
        (Op::Call(self.function.calls.len() as u32 - 1), result)
    }

    pub fn ret(&mut self, value: Option<ValueId>) -> Result<Operation> {
        let found = value.map_or(TypeId::VOID, |it| self.function.use_value(it));
        if found != self.function.result {
            let expected = self.types.show(self.function.result);
            return Err(self.mismatch("the result", found, &expected));
        }
        Ok((Op::Return, TypeId::VOID))
    }

    #[inline]
    pub fn jump(&mut self, to: BlockId) -> Operation {
        self.function.operands.push(to);
        (Op::Jump, TypeId::VOID)
    }

    /// A branch to the first of `targets` if `condition` holds, and otherwise to the second.
    #[inline]
    pub fn branch(&mut self, condition: ValueId, targets: [BlockId; 2]) -> Result<Operation> {
        self.condition(condition)?;
        self.function.operands.extend(targets);
        Ok((Op::Branch { profile: None }, TypeId::VOID))
    }

    /// Starts a `switch`, whose [cases](Self::case) come next.
    pub fn switch(&mut self, value: ValueId, default: BlockId) -> Result<Operation> {
        let ty = self.function.use_value(value);
        if !self.types.is_int(ty) {
            return Err(self.mismatch("the value", ty, "an integer"));
        }
        self.function.operands.push(default);
        Ok((Op::Switch, TypeId::VOID))
    }

    /// Adds a value and a block: a case of a `switch`, or an input of a `phi`.
    #[inline]
    pub fn case(&mut self, value: ValueId, block: BlockId) {
        self.function.use_value(value);
        self.function.operands.push(block);
    }
}

impl Function<'_> {
    /// Makes `block`, which is empty, the one that instructions are added to.
    #[inline]
    pub fn start_block(&mut self, block: BlockId) {
        let start = self.insts.len() as u32;
        (self.current, self.blocks[block as usize].insts) = (block, start..start);
    }

    /// Adds `value` as an operand of the next instruction, and gives its type.
    #[inline(always)]
    pub fn use_value(&mut self, value: ValueId) -> TypeId {
        self.operands.push(value);
        let value = &mut self.values[value as usize];
        value.uses += 1;
        value.ty
    }

    /// Makes each use of a value one of its replacement. The function may hold only what the
    /// function builder makes, and no phi.
    pub(crate) fn replace_values(&mut self, replacements: &[ValueId]) {
        let values = &mut self.values;
        let mut replace = |value: &mut ValueId| {
            let new = replacements[*value as usize];
            if new != std::mem::replace(value, new) {
                values[new as usize].uses += 1;
            }
        };
        for inst in &self.insts {
            let end = match inst.op {
                Op::Jump => continue,
                Op::Branch { .. } | Op::Switch | Op::Offset(_) => inst.operands.start + 1,
                _ => inst.operands.end,
            };
            let operands = &mut self.operands[inst.operands.start as usize..end as usize];
            operands.iter_mut().for_each(&mut replace);
        }
        self.terms.iter_mut().for_each(|term| replace(&mut term.0));
    }

    /// Moves each instruction of `heads` to the start of its block. `order` has all the blocks, in
    /// the order of their instructions.
    pub(crate) fn prepend(&mut self, order: &[BlockId], heads: &mut Vec<(BlockId, Inst)>) {
        heads.sort_by_key(|head| self.blocks[head.0 as usize].insts.start);
        self.insts.extend(heads.iter().map(|head| head.1.clone()));
        for &block in order.iter().rev() {
            if heads.is_empty() {
                break;
            }
            let body = &mut self.blocks[block as usize].insts;
            let (start, end, shift) = (body.start as usize, body.end as usize, heads.len());
            for index in (start..end).rev() {
                self.insts[index + shift] = self.insts[index].clone();
            }
            while let Some((_, inst)) = heads.pop_if(|head| head.0 == block) {
                self.insts[start + heads.len()] = inst;
            }
            *body = (start + heads.len()) as u32..(end + shift) as u32;
        }
    }
}
