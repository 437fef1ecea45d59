//! Reads instructions.

use super::Reader;
use super::expression::{binary, cast};
use crate::error::{Fault, Result};
use crate::ir::build::{Builder, Operation};
use crate::ir::{Access, BlockId, Cast, Compare, Function, Op, Tail, TypeId, ValueId};

/// An instruction that has been read up to its last operand.
pub type Read = Result<Operation>;

impl<'s> Reader<'s> {
    /// The builder of the instruction at the byte `at`.
    #[inline(always)]
    pub fn builder<'a>(&'a self, function: &'a mut Function<'s>, at: usize) -> Builder<'a, 's> {
        let types = &self.module.types;
        Builder {
            function,
            types,
            at,
        }
    }

    /// Reads one instruction into `f`, and gives its operation.
    pub fn instruction(&mut self, f: &mut Function<'s>) -> Result<Op> {
        let at = self.scan.at;
        let mut name = None;
        if self.scan.peek() == b'%' {
            name = Some(self.scan.name_after(b'%')?);
            self.scan.expect(b'=')?;
        }
        self.atomic_bytes = 0;
        let (mut op, ty) = self.operation(f)?;
        self.trailer(&mut op)?;
        let result = match name {
            None if ty == TypeId::VOID => 0,
            _ if ty == TypeId::VOID => return Err(Fault::new(at, "there is no result to name")),
            name => self.define_value(f, name, ty, at)?,
        };
        let contract = std::mem::take(&mut self.contract);
        self.builder(f, at).append((op, ty), result, contract)?;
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

    /// Reads a type, and a value of it.
    #[inline]
    pub fn typed(&mut self, f: &mut Function<'s>) -> Result<ValueId> {
        let ty = self.value_type()?;
        self.value(f, ty)
    }

    /// Reads a type and a value of it as the next operand, and gives the type.
    pub fn operand(&mut self, f: &mut Function<'s>) -> Result<TypeId> {
        self.typed(f).map(|value| f.use_value(value))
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

    /// A value after its type, which must be `ty`.
    #[inline]
    pub fn typed_as(&mut self, f: &mut Function<'s>, ty: TypeId) -> Result<ValueId> {
        self.expect_type(ty)?;
        self.value(f, ty)
    }

    /// A value after its type, which must be a pointer.
    #[inline]
    pub fn pointer(&mut self, f: &mut Function<'s>) -> Result<ValueId> {
        let ty = self.pointer_type()?;
        self.value(f, ty)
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

    fn label(&mut self, f: &mut Function<'s>) -> Result<BlockId> {
        self.scan.expect_word("label")?;
        let at = self.scan.at;
        match self.block_name(f)? {
            0 => Err(Fault::new(at, "nothing may branch to the entry block")),
            block => Ok(block),
        }
    }

    fn two_values(&mut self, f: &mut Function<'s>) -> Result<[ValueId; 2]> {
        let ty = self.value_type()?;
        let first = self.value(f, ty)?;
        self.scan.expect(b',')?;
        Ok([first, self.value(f, ty)?])
    }

    fn operation(&mut self, f: &mut Function<'s>) -> Read {
        let at = self.scan.at;
        let word = self.scan.word();
        let unsupported = |what| {
            let word = word.escape_ascii();
            Err(Fault::unsupported(at, format!("{what} (`{word}`)")))
        };
        match word {
            b"br" => self.branch(f, at),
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
                let value = (f.result != TypeId::VOID).then(|| self.value(f, f.result));
                self.builder(f, at).ret(value.transpose()?)
            }
            b"select" => {
                self.flags();
                let condition = self.typed_as(f, TypeId::I1)?;
                self.scan.expect(b',')?;
                let first = self.typed(f)?;
                self.scan.expect(b',')?;
                let second = self.typed_as(f, f.ty(first))?;
                self.builder(f, at).select(condition, first, second)
            }
            b"switch" => self.switch(f, at),
            b"alloca" => self.alloca(f),
            b"unreachable" => Ok((Op::Unreachable, TypeId::VOID)),
            b"freeze" => Ok((Op::Freeze, self.operand(f)?)),
            b"fneg" => {
                self.flags();
                let value = self.typed(f)?;
                self.builder(f, at).negate(value)
            }
            b"extractvalue" | b"insertvalue" => self.member(f, word == b"insertvalue"),
            b"indirectbr" => {
                self.typed_as(f, TypeId::PTR).map(|it| f.use_value(it))?;
                self.scan.expect(b',')?;
                self.scan.expect(b'[')?;
                self.list(b']', |reader| reader.label(f).map(|to| f.operands.push(to)))?;
                Ok((Op::IndirectJump, TypeId::VOID))
            }
            b"va_arg" => {
                self.typed_as(f, TypeId::PTR).map(|it| f.use_value(it))?;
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
            let [a, b] = self.two_values(f)?;
            self.builder(f, at).binary(op, a, b)
        } else if let Some(conversion) = cast(word) {
            let value = self.typed(f)?;
            self.scan.expect_word("to")?;
            let to = self.value_type()?;
            let operation = self.builder(f, at).convert(conversion, value, to)?;
            Ok(match flags.positive && word == b"zext" {
                true => (Op::Cast(Cast::ExtendPositive), to),
                false => operation,
            })
        } else {
            self.scan.at = at;
            Err(self.scan.expected("an instruction"))
        }
    }

    fn branch(&mut self, f: &mut Function<'s>, at: usize) -> Read {
        if self.scan.peek() == b'l' {
            return self.label(f).map(|to| self.builder(f, at).jump(to));
        }
        let (condition, mut targets) = (self.typed_as(f, TypeId::I1)?, [0; 2]);
        for target in &mut targets {
            self.scan.expect(b',')?;
            *target = self.label(f)?;
        }
        self.builder(f, at).branch(condition, targets)
    }

    fn switch(&mut self, f: &mut Function<'s>, at: usize) -> Read {
        let ty = self.integer_type()?;
        let value = self.value(f, ty)?;
        self.scan.expect(b',')?;
        let default = self.label(f)?;
        let switch = self.builder(f, at).switch(value, default)?;
        self.scan.expect(b'[')?;
        while !self.scan.eat(b']') {
            self.expect_type(ty)?;
            if !matches!(self.scan.peek(), b'-' | b'0'..=b'9' | b'f')
                && self.scan.peek_word() != b"true"
            {
                return Err(self.scan.expected("an integer"));
            }
            let case = self.value(f, ty)?;
            self.scan.expect(b',')?;
            let to = self.label(f)?;
            self.builder(f, at).case(case, to);
        }
        Ok(switch)
    }

    fn phi(&mut self, f: &mut Function<'s>) -> Read {
        self.flags();
        let ty = self.value_type()?;
        while self.scan.eat(b'[') {
            let value = self.value(f, ty)?;
            self.scan.expect(b',')?;
            let block = self.block_name(f)?;
            self.builder(f, self.scan.at).case(value, block);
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
        let [a, b] = self.two_values(f)?;
        self.builder(f, at).compare(compare, a, b)
    }

    /// `extractvalue`, or `insertvalue` if `insert` is set.
    fn member(&mut self, f: &mut Function<'s>, insert: bool) -> Read {
        let whole = self.operand(f)?;
        let mut inserted = None;
        if insert {
            self.scan.expect(b',')?;
            inserted = Some(self.operand(f)?);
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
