//! Reads the instructions that address, access and order memory.

use super::constant::{Walk, binary};
use super::{Reader, instruction::Read};
use crate::error::{Fault, Result};
use crate::ir::{Access, Binary, Compare, Constant, Function, Op, Type, TypeId, Update, Value};

impl<'s> Reader<'s> {
    pub fn access(&mut self, f: &mut Function<'s>, load: bool) -> Read {
        let atomic = self.scan.eat_word("atomic");
        let exact = self.scan.eat_word("volatile") || atomic;
        let at = self.scan.at;
        let ty = if load {
            self.value_type()?
        } else {
            self.typed(f)?
        };
        self.scan.expect(b',')?;
        self.typed_as(f, TypeId::PTR)?;
        let fenced = atomic && self.ordering()?;
        if atomic {
            self.check_atomic(ty, at)?;
        }
        let access = Access {
            align: self.module.types.layout(ty).align as u32,
            exact,
            fenced,
        };
        Ok(if load {
            (Op::Load(access), ty)
        } else {
            (Op::Store(access), TypeId::VOID)
        })
    }

    fn check_atomic(&self, ty: TypeId, at: usize) -> Result<()> {
        match self.module.types.bits(ty) {
            8 | 16 | 32 | 64 => Ok(()),
            _ => Err(Fault::unsupported(
                at,
                format!("atomic {}", self.module.types.show(ty)),
            )),
        }
    }

    /// Whether an atomic operation orders other accesses.
    pub fn ordering(&mut self) -> Result<bool> {
        if self.scan.eat_word("syncscope") {
            self.scan.skip_group()?;
        }
        let word = self.scan.peek_word();
        let fenced = match word {
            b"unordered" | b"monotonic" => false,
            b"acquire" | b"release" | b"acq_rel" | b"seq_cst" => true,
            _ => return Err(self.scan.expected("a memory ordering")),
        };
        self.scan.take(word);
        Ok(fenced)
    }

    fn atomic_operands(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        self.typed_as(f, TypeId::PTR)?;
        self.scan.expect(b',')?;
        let at = self.scan.at;
        let ty = self.typed(f)?;
        self.check_atomic(ty, at)?;
        Ok(ty)
    }

    pub fn update(&mut self, f: &mut Function<'s>) -> Read {
        self.scan.eat_word("volatile");
        let at = self.scan.at;
        let (update, like) = match self.scan.word() {
            b"xchg" => (Update::Exchange, None),
            b"nand" => (Update::Nand, Some(Binary::And)),
            b"max" => (Update::Keep(Compare::SGT), Some(Binary::Sub)),
            b"min" => (Update::Keep(Compare::SLT), Some(Binary::Sub)),
            b"umax" => (Update::Keep(Compare::UGT), Some(Binary::Sub)),
            b"umin" => (Update::Keep(Compare::ULT), Some(Binary::Sub)),
            b"fmax" => (Update::FloatMax, Some(Binary::Fsub)),
            b"fmin" => (Update::FloatMin, Some(Binary::Fsub)),
            word => match binary(word) {
                Some(op) => (Update::Binary(op), Some(op)),
                None => {
                    return Err(Fault::unsupported(
                        at,
                        format!("`atomicrmw {}`", word.escape_ascii()),
                    ));
                }
            },
        };
        let ty = self.atomic_operands(f)?;
        like.map_or(Ok(()), |like| self.check_binary(like, ty, at))?;
        self.ordering()?;
        Ok((Op::Update(update), ty))
    }

    pub fn compare_exchange(&mut self, f: &mut Function<'s>) -> Read {
        let at = self.scan.at;
        self.scan.eat_word("weak");
        self.scan.eat_word("volatile");
        let ty = self.atomic_operands(f)?;
        if ty != TypeId::PTR {
            self.check_binary(Binary::Sub, ty, at)?;
        }
        self.scan.expect(b',')?;
        self.typed_as(f, ty)?;
        self.ordering()?;
        self.ordering()?;
        let pair = Type::Struct {
            fields: [ty, TypeId::I1].into(),
            packed: false,
        };
        let pair = self.module.types.intern(pair);
        self.check_sized(pair, at)?;
        Ok((Op::CompareExchange, pair))
    }

    pub fn alloca(&mut self, f: &mut Function<'s>) -> Read {
        let ty = self.sized_type()?;
        if self.more() {
            let count = self.integer_type()?;
            self.operand(f, count)?;
        } else {
            f.operands.push(f.values.len() as u32);
            f.values.push(Value {
                ty: TypeId::I32,
                uses: 1,
                constant: Some(Constant::Int(1)),
            });
        }
        Ok((
            Op::Alloca {
                ty,
                align: self.module.types.layout(ty).align as u32,
            },
            TypeId::PTR,
        ))
    }

    pub fn offset(&mut self, f: &mut Function<'s>) -> Read {
        self.flags();
        let mut walk = Walk::new(self.sized_type()?);
        self.scan.expect(b',')?;
        self.typed_as(f, TypeId::PTR)?;
        f.operands.push(f.terms.len() as u32);
        while self.more() {
            let at = self.scan.at;
            let ty = self.integer_type()?;
            let index = self.value(f, ty)?;
            let known = f.int(index);
            let stride = self.step(&mut walk, known, at)?;
            match known {
                Some(_) => drop(f.values.pop()),
                None => f.terms.push((index, self.wrap_offset(stride))),
            }
        }
        f.operands.push(f.terms.len() as u32);
        Ok((Op::Offset(self.wrap_offset(walk.offset)), TypeId::PTR))
    }
}
