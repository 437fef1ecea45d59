//! Reads instructions.

use super::Reader;
use super::expression::{binary, cast};
use crate::error::{Fault, Result};
use crate::ir::{Access, Binary, Cast, Compare, Function, Inst, Op, Tail, TypeId};

/// An operation and the type of its result.
pub type Read = Result<(Op, TypeId)>;

impl<'s> Reader<'s> {
    /// Reads one instruction into `f`, and gives its operation.
    pub fn instruction(&mut self, f: &mut Function<'s>) -> Result<Op> {
        let at = self.scan.at;
        let mut name = None;
        if self.scan.peek() == b'%' {
            name = Some(self.scan.name_after(b'%')?);
            self.scan.expect(b'=')?;
        }
        let start = f.operands.len() as u32;
        self.atomic_bytes = 0;
        let (mut op, ty) = self.operation(f)?;
        self.trailer(&mut op)?;
        let result = match name {
            None if ty == TypeId::VOID => 0,
            _ if ty == TypeId::VOID => return Err(Fault::new(at, "there is no result to name")),
            name => self.define_value(f, name, ty, at)?,
        };
        let operands = start..f.operands.len() as u32;
        f.insts.push(Inst {
            op,
            ty,
            result,
            operands,
            contract: std::mem::take(&mut self.contract),
            at: at as u32,
        });
        Ok(op)
    }

    /// Alignment and metadata, after the operands.
    fn trailer(&mut self, op: &mut Op) -> Result<()> {
        while self.scan.eat(b',') {
            if self.scan.eat_word("align") {
                let (at, stated) = (self.scan.at, self.alignment()?);
                if stated < self.atomic_bytes {
                    return Err(Fault::unsupported(at, "a misaligned atomic access"));
                }
                if let Op::Load(Access { align, .. })
                | Op::Store(Access { align, .. })
                | Op::Alloca { align, .. } = op
                {
                    *align = stated;
                }
            } else if self.scan.peek_word() == b"addrspace" {
                let at = self.scan.at;
                self.scan.word();
                if self.address_space()? != 0 {
                    return Err(Fault::unsupported(at, "`alloca` in an address space"));
                }
            } else if let (Some(node), Op::Branch { profile }) = (self.attachment()?, &mut *op) {
                *profile = Some(node);
            }
        }
        Ok(())
    }

    /// Takes a comma if an operand follows it, and not `align`, `addrspace` or metadata.
    pub fn more(&mut self) -> bool {
        let at = self.scan.at;
        if !self.scan.eat(b',') {
            return false;
        }
        let more = self.scan.peek() != b'!' && self.scan.peek() != b'a';
        if !more {
            self.scan.at = at;
        }
        more
    }

    /// Reads a value of the type `ty` as the next operand.
    #[inline]
    pub fn operand(&mut self, f: &mut Function<'s>, ty: TypeId) -> Result<()> {
        let value = self.value(f, ty)?;
        f.operands.push(value);
        Ok(())
    }

    /// Reads a type and a value of it as the next operand, and gives the type.
    #[inline]
    pub fn typed(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        let ty = self.value_type()?;
        self.operand(f, ty)?;
        Ok(ty)
    }

    #[inline]
    fn expect_type(&mut self, ty: TypeId) -> Result<()> {
        let at = self.scan.at;
        if self.ty()? != ty {
            let message = format!("expected {}", self.module.types.show(ty));
            return Err(Fault::new(at, message));
        }
        Ok(())
    }

    /// An operand after its type, which must be `ty`.
    #[inline]
    pub fn typed_as(&mut self, f: &mut Function<'s>, ty: TypeId) -> Result<()> {
        self.expect_type(ty)?;
        self.operand(f, ty)
    }

    /// An operand after its type, which must be a pointer.
    #[inline]
    pub fn pointer(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        let ty = self.pointer_type()?;
        self.operand(f, ty).map(|()| ty)
    }

    pub fn integer_type(&mut self) -> Result<TypeId> {
        let at = self.scan.at;
        let ty = self.value_type()?;
        if self.module.types.is_int(ty) {
            Ok(ty)
        } else {
            Err(Fault::new(at, "expected an integer type"))
        }
    }

    fn label(&mut self, f: &mut Function<'s>) -> Result<()> {
        self.scan.expect_word("label")?;
        let at = self.scan.at;
        match self.block_name(f)? {
            0 => return Err(Fault::new(at, "nothing may branch to the entry block")),
            block => f.operands.push(block),
        }
        Ok(())
    }

    fn two_operands(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        let ty = self.typed(f)?;
        self.scan.expect(b',')?;
        self.operand(f, ty)?;
        Ok(ty)
    }

    fn operation(&mut self, f: &mut Function<'s>) -> Read {
        let at = self.scan.at;
        let word = self.scan.word();
        let unsupported = |what| {
            let word = word.escape_ascii();
            Err(Fault::unsupported(at, format!("{what} (`{word}`)")))
        };
        match word {
            b"br" => self.branch(f),
            b"load" | b"store" => self.access(f, word == b"load"),
            b"getelementptr" => self.offset(f),
            b"icmp" | b"fcmp" => self.compare(f, word == b"fcmp"),
            b"call" => self.call(f, Tail::No),
            b"tail" | b"musttail" | b"notail" => {
                self.scan.expect_word("call")?;
                match word {
                    b"tail" => self.call(f, Tail::May),
                    b"musttail" => self.call(f, Tail::Must),
                    _ => self.call(f, Tail::No),
                }
            }
            b"phi" => self.phi(f),
            b"ret" => {
                self.expect_type(f.result)?;
                if f.result != TypeId::VOID {
                    self.operand(f, f.result)?;
                }
                Ok((Op::Return, TypeId::VOID))
            }
            b"select" => {
                self.flags();
                self.typed_as(f, TypeId::I1)?;
                self.scan.expect(b',')?;
                let ty = self.typed(f)?;
                self.scan.expect(b',')?;
                self.typed_as(f, ty)?;
                Ok((Op::Select, ty))
            }
            b"switch" => self.switch(f),
            b"alloca" => self.alloca(f),
            b"unreachable" => Ok((Op::Unreachable, TypeId::VOID)),
            b"freeze" => Ok((Op::Freeze, self.typed(f)?)),
            b"fneg" => {
                self.flags();
                let ty = self.typed(f)?;
                self.check_binary(Binary::Fsub, ty, at)?;
                Ok((Op::Negate, ty))
            }
            b"extractvalue" | b"insertvalue" => self.member(f, word == b"insertvalue"),
            b"indirectbr" => {
                self.typed_as(f, TypeId::PTR)?;
                self.scan.expect(b',')?;
                self.scan.expect(b'[')?;
                self.list(b']', |reader| reader.label(f))?;
                Ok((Op::IndirectJump, TypeId::VOID))
            }
            b"va_arg" => {
                self.typed_as(f, TypeId::PTR)?;
                self.scan.expect(b',')?;
                Ok((Op::VaArg, self.value_type()?))
            }
            b"fence" => Ok((Op::Fence(self.order()?), TypeId::VOID)),
            b"atomicrmw" => self.update(f),
            b"cmpxchg" => self.compare_exchange(f),
            b"invoke" | b"landingpad" | b"resume" | b"catchswitch" | b"catchpad" | b"catchret"
            | b"cleanuppad" | b"cleanupret" => unsupported("exceptions"),
            b"extractelement" | b"insertelement" | b"shufflevector" => unsupported("vectors"),
            b"callbr" => unsupported("inline assembly"),
            _ => self.arithmetic(f, word, at),
        }
    }

    /// A binary operation or a cast, after its name `word`.
    fn arithmetic(&mut self, f: &mut Function<'s>, word: &[u8], at: usize) -> Read {
        let flags = self.flags();
        self.contract = flags.contract;
        if let Some(op) = binary(word) {
            let ty = self.two_operands(f)?;
            self.check_binary(op, ty, at)?;
            Ok((Op::Binary(op), ty))
        } else if let Some(op) = cast(word) {
            let from = self.typed(f)?;
            let is_positive = word == b"zext" && flags.positive;
            let op = if is_positive {
                Cast::ExtendPositive
            } else {
                op
            };
            Ok((Op::Cast(op), self.cast_target(word, from, at)?))
        } else {
            self.scan.at = at;
            Err(self.scan.expected("an instruction"))
        }
    }

    fn branch(&mut self, f: &mut Function<'s>) -> Read {
        if self.scan.peek() == b'l' {
            return self.label(f).map(|()| (Op::Jump, TypeId::VOID));
        }
        self.typed_as(f, TypeId::I1)?;
        for _ in 0..2 {
            self.scan.expect(b',')?;
            self.label(f)?;
        }
        Ok((Op::Branch { profile: None }, TypeId::VOID))
    }

    fn switch(&mut self, f: &mut Function<'s>) -> Read {
        let ty = self.integer_type()?;
        self.operand(f, ty)?;
        self.scan.expect(b',')?;
        self.label(f)?;
        self.scan.expect(b'[')?;
        while !self.scan.eat(b']') {
            self.expect_type(ty)?;
            if !matches!(self.scan.peek(), b'-' | b'0'..=b'9' | b'f')
                && self.scan.peek_word() != b"true"
            {
                return Err(self.scan.expected("an integer"));
            }
            self.operand(f, ty)?;
            self.scan.expect(b',')?;
            self.label(f)?;
        }
        Ok((Op::Switch, TypeId::VOID))
    }

    fn phi(&mut self, f: &mut Function<'s>) -> Read {
        self.flags();
        let ty = self.value_type()?;
        while self.scan.eat(b'[') {
            self.operand(f, ty)?;
            self.scan.expect(b',')?;
            let block = self.block_name(f)?;
            f.operands.push(block);
            self.scan.expect(b']')?;
            if !self.more() {
                break;
            }
        }
        Ok((Op::Phi, ty))
    }

    fn compare(&mut self, f: &mut Function<'s>, float: bool) -> Read {
        self.flags();
        let (at, word) = (self.scan.at, self.scan.peek_word());
        let compare = if float {
            let mut names = Compare::FLOAT_NAMES.iter();
            let outcomes = names.position(|name| name.as_bytes() == word);
            outcomes.map(|outcomes| Compare::float(outcomes as u8))
        } else {
            let mut known = Compare::INTEGERS.iter();
            known.find(|it| it.0.as_bytes() == word).map(|it| it.1)
        };
        let compare = compare.ok_or_else(|| self.scan.expected("a comparison"))?;
        self.scan.take(word);
        let ty = self.two_operands(f)?;
        if float || ty != TypeId::PTR && self.module.types.space(ty).is_none() {
            self.check_binary(if float { Binary::Fsub } else { Binary::Sub }, ty, at)?;
        }
        Ok((Op::Compare(compare), TypeId::I1))
    }

    /// `extractvalue`, or `insertvalue` if `insert` is set.
    fn member(&mut self, f: &mut Function<'s>, insert: bool) -> Read {
        let whole = self.typed(f)?;
        let mut inserted = None;
        if insert {
            self.scan.expect(b',')?;
            inserted = Some(self.typed(f)?);
        }
        self.scan.expect(b',')?;
        let mut ty = whole;
        loop {
            let at = self.scan.at;
            let index = self.scan.number()?;
            let member = self.module.types.member(ty, index);
            (ty, _) = member.ok_or_else(|| Fault::new(at, "there is no such member"))?;
            f.operands.push(index as u32);
            if self.more() {
                continue;
            }
            return match inserted {
                None => Ok((Op::Extract, ty)),
                Some(inserted) if inserted == ty => Ok((Op::Insert, whole)),
                Some(_) => Err(Fault::new(at, "the member has another type")),
            };
        }
    }
}
