//! Reads the instructions that address, access and order memory.

use super::expression::{Walk, binary};
use super::{Reader, instruction::Read};
use crate::error::{Fault, Result};
use crate::ir::Update;
use crate::ir::{Access, Binary, Compare, Constant, Function, Op, Order, Scope, Type, TypeId};

impl<'s> Reader<'s> {
    /// `load` if `load` is set, and otherwise `store`.
    pub fn access(&mut self, f: &mut Function<'s>, load: bool) -> Read {
        let atomic = self.scan.eat_word("atomic");
        let exact = self.scan.eat_word("volatile") || atomic;
        let at = self.scan.at;
        let ty = self.value_type()?;
        let stored = (!load).then(|| self.value(f, ty)).transpose()?;
        self.scan.expect(b',')?;
        let address = self.pointer(f)?;
        let mut order = Order::default();
        if atomic {
            order = self.order()?;
            self.check_atomic(ty, at)?;
        }
        let access = Access {
            align: self.module.types.layout(ty).align as u32,
            exact,
            atomic,
            order,
        };
        match stored {
            None => self.builder(f, at).load(ty, address, access),
            Some(value) => self.builder(f, at).store(value, address, access),
        }
    }

    fn check_atomic(&mut self, ty: TypeId, at: usize) -> Result<()> {
        let bits = self.module.types.bits(ty);
        if !matches!(bits, 8 | 16 | 32 | 64) {
            let ty = self.module.types.show(ty);
            return Err(Fault::unsupported(at, format!("atomic {ty}")));
        }
        self.atomic_bytes = bits / 8;
        Ok(())
    }

    /// A memory ordering, after its `syncscope` if it has one.
    pub fn order(&mut self) -> Result<Order> {
        let scope = match self.scan.eat_word("syncscope") {
            true => self.scope()?,
            false => Scope::System,
        };
        let word = self.scan.peek_word();
        let (acquire, release) = match word {
            b"unordered" | b"monotonic" => (false, false),
            b"acquire" => (true, false),
            b"release" => (false, true),
            b"acq_rel" | b"seq_cst" => (true, true),
            _ => return Err(self.scan.expected("a memory ordering")),
        };
        self.scan.take(word);
        Ok(Order {
            acquire,
            release,
            sequential: word == b"seq_cst",
            scope,
        })
    }

    fn scope(&mut self) -> Result<Scope> {
        self.scan.expect(b'(')?;
        let (at, name, scopes) = (self.scan.at, self.scan.string()?, &mut self.module.scopes);
        self.scan.expect(b')')?;
        if name.is_empty() {
            return Ok(Scope::System);
        }
        let index = scopes.iter().position(|it| *it == name).unwrap_or_else(|| {
            scopes.push(name);
            scopes.len() - 1
        });
        let index = index.try_into().map(Scope::Named);
        index.map_err(|_| Fault::unsupported(at, "more than 256 names in `syncscope`"))
    }

    fn atomic_operands(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        self.pointer(f).map(|it| f.use_value(it))?;
        self.scan.expect(b',')?;
        let at = self.scan.at;
        let ty = self.operand(f)?;
        self.check_atomic(ty, at)?;
        Ok(ty)
    }

    /// `atomicrmw`.
    pub fn update(&mut self, f: &mut Function<'s>) -> Read {
        use Binary::{Add, And, Fadd, Fsub, Or, Sub, Xor};
        self.scan.eat_word("volatile");
        let at = self.scan.at;
        let (update, like) = match self.scan.word() {
            b"xchg" => (Update::Exchange, None),
            b"nand" => (Update::Nand, Some(And)),
            b"max" => (Update::Keep(Compare::SGT), Some(Sub)),
            b"min" => (Update::Keep(Compare::SLT), Some(Sub)),
            b"umax" => (Update::Keep(Compare::UGT), Some(Sub)),
            b"umin" => (Update::Keep(Compare::ULT), Some(Sub)),
            b"fmax" => (Update::FloatMax, Some(Fsub)),
            b"fmin" => (Update::FloatMin, Some(Fsub)),
            word => match binary(word) {
                Some(op @ (Add | Sub | And | Or | Xor | Fadd | Fsub)) => {
                    (Update::Binary(op), Some(op))
                }
                _ => {
                    let what = format!("`atomicrmw {}`", word.escape_ascii());
                    return Err(Fault::unsupported(at, what));
                }
            },
        };
        let ty = self.atomic_operands(f)?;
        like.map_or(Ok(()), |like| like.check(&self.module.types, ty, at))?;
        Ok((Op::Update(update, self.order()?), ty))
    }

    pub fn compare_exchange(&mut self, f: &mut Function<'s>) -> Read {
        let at = self.scan.at;
        self.scan.eat_word("weak");
        self.scan.eat_word("volatile");
        let ty = self.atomic_operands(f)?;
        if self.module.types.space(ty).is_none() {
            Binary::Sub.check(&self.module.types, ty, at)?;
        }
        self.scan.expect(b',')?;
        self.typed_as(f, ty).map(|it| f.use_value(it))?;
        let (mut order, failure) = (self.order()?, self.order()?);
        order.acquire |= failure.acquire;
        order.release |= failure.sequential;
        order.sequential |= failure.sequential;
        let pair = Type::Struct {
            fields: [ty, TypeId::I1].into(),
            packed: false,
        };
        let pair = self.module.types.intern(pair);
        self.check_sized(pair, at)?;
        Ok((Op::CompareExchange(order), pair))
    }

    pub fn alloca(&mut self, f: &mut Function<'s>) -> Read {
        let ty = self.sized_type()?;
        let count = match self.more() {
            true => self.integer_type().and_then(|ty| self.value(f, ty))?,
            false => f.add_value(TypeId::I32, Some(Constant::Int(1))),
        };
        let align = self.module.types.layout(ty).align as u32;
        Ok(self.builder(f, self.scan.at).alloca(ty, count, align))
    }

    /// `getelementptr`. Its constant indices are summed, and the others become terms.
    pub fn offset(&mut self, f: &mut Function<'s>) -> Read {
        self.flags();
        let mut walk = Walk::new(self.sized_type()?);
        self.scan.expect(b',')?;
        let (start, base, mut terms) = (self.scan.at, self.pointer(f)?, 0);
        while self.more() {
            let at = self.scan.at;
            let ty = self.integer_type()?;
            let index = self.value(f, ty)?;
            let known = f.int(index);
            let stride = self.step(&mut walk, known, at)?;
            if known.is_some() {
                f.values.pop();
            } else {
                self.builder(f, at)
                    .term(index, self.module.types.wrap_offset(stride))?;
                terms += 1;
            }
        }
        let bytes = self.module.types.wrap_offset(walk.offset);
        self.builder(f, start).offset(base, bytes, terms)
    }
}
