//! Reads constants: it passes numbers and expressions on, and reads the other kinds itself.

use super::Reader;
use crate::error::{Fault, Result};
use crate::ir::{Constant, Global, GlobalKind, Linkage, Type, TypeId};

impl Reader<'_> {
    /// A constant of a type that has been laid out.
    #[inline]
    pub fn constant(&mut self, ty: TypeId) -> Result<Constant> {
        if let (bits @ 1..=64, Some((number, end))) =
            (ty.small_int(), self.scan.short_number(self.scan.at))
            && u64::from(number) >> (bits - 1) == 0
        {
            self.scan.move_to(end);
            return Ok(Constant::Int(number.into()));
        }
        match self.scan.peek() {
            b'0'..=b'9' | b'-' | b'+' => match *self.module.types.get(ty) {
                Type::Int(bits) => self.integer(bits),
                Type::Float(bits) => self.float(ty, bits),
                _ => Err(self.not_a(ty, self.scan.at)),
            },
            b'@' if self.module.types.space(ty).is_some() => {
                Ok(Constant::Address(self.global()?, 0))
            }
            _ => self.nested(|reader| reader.rare_constant(ty)),
        }
    }

    fn not_a(&self, ty: TypeId, at: usize) -> Fault {
        let ty = self.module.types.show(ty);
        Fault::new(at, format!("expected a value of type {ty}"))
    }

    /// A constant that is neither a number nor the name of a global.
    fn rare_constant(&mut self, ty: TypeId) -> Result<Constant> {
        let at = self.scan.at;
        if matches!(self.scan.peek(), b'[' | b'{' | b'<') {
            return self.aggregate(ty);
        }
        let word = self.scan.word();
        let (constant, found) = match word {
            b"null" if self.module.types.space(ty).is_some() => (Constant::Int(0), ty),
            b"true" => (Constant::Int(-1), TypeId::I1),
            b"false" => (Constant::Int(0), TypeId::I1),
            b"zeroinitializer" => (Constant::Zero, ty),
            b"undef" | b"poison" => (Constant::Undefined, ty),
            b"c" => {
                let bytes = self.scan.string()?;
                let array = Type::Array(bytes.len() as u64, self.module.types.int(8));
                let found = self.module.types.intern(array);
                (Constant::Bytes(bytes.into()), found)
            }
            b"dso_local_equivalent" | b"no_cfi" => {
                (Constant::Address(self.global()?, 0), TypeId::PTR)
            }
            b"blockaddress" => (self.block_address()?, TypeId::PTR),
            b"getelementptr" => self.constant_offset()?,
            b"asm" => return Err(Fault::unsupported(at, "inline assembly")),
            b"icmp" | b"select" => {
                let what = format!("constant `{}`", word.escape_ascii());
                return Err(Fault::unsupported(at, what));
            }
            _ => self
                .expression(word, at)?
                .ok_or_else(|| self.not_a(ty, at))?,
        };
        if found != ty {
            return Err(self.not_a(ty, at));
        }
        Ok(constant)
    }

    /// A constant after its type, and that type.
    pub fn typed_constant(&mut self) -> Result<(Constant, TypeId)> {
        let ty = self.sized_type()?;
        Ok((self.constant(ty)?, ty))
    }

    /// A constant after its type, which must be `ty`.
    pub fn constant_of(&mut self, ty: TypeId) -> Result<Constant> {
        let at = self.scan.at;
        if self.ty()? != ty {
            return Err(self.not_a(ty, at));
        }
        self.constant(ty)
    }

    fn aggregate(&mut self, ty: TypeId) -> Result<Constant> {
        let at = self.scan.at;
        let (open, close, packed) = match *self.module.types.get(ty) {
            Type::Array(..) => (b'[', b']', false),
            Type::Struct { packed, .. } => (b'{', b'}', packed),
            _ => return Err(self.not_a(ty, at)),
        };
        if packed {
            self.scan.expect(b'<')?;
        }
        self.scan.expect(open)?;
        let mut count = 0;
        let members = self.list(close, |reader| {
            let member = reader.module.types.member(ty, count);
            count += 1;
            reader.constant_of(member.ok_or_else(|| reader.not_a(ty, at))?.0)
        })?;
        if packed {
            self.scan.expect(b'>')?;
        }
        if self.module.types.count(ty) != Some(count) {
            return Err(self.not_a(ty, at));
        }
        Ok(Constant::Aggregate(members.into()))
    }

    /// What follows the word `blockaddress`. The block gets a private global as its label.
    fn block_address(&mut self) -> Result<Constant> {
        let at = self.scan.at;
        self.scan.expect(b'(')?;
        let function = self.global()?;
        self.scan.expect(b',')?;
        let block = self.scan.name_after(b'%')?;
        self.scan.expect(b')')?;
        let labels = self.labels.entry(function).or_default();
        let label = *labels.entry(block).or_insert_with(|| {
            let id = self.module.globals.len() as u32;
            self.module.globals.push(Global {
                name: format!("address.{id}").into_bytes().into(),
                at,
                kind: GlobalKind::Label,
                linkage: Linkage::Private,
                local: true,
                ..Global::default()
            });
            id
        });
        Ok(Constant::Address(label, 0))
    }
}
