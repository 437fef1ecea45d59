//! Reads constant expressions, and what instructions share with them: the names of operations, their
//! flags and the indices of `getelementptr`.

use super::Reader;
use crate::error::{Fault, Result};
use crate::ir::{Binary, Cast, Constant, Conversion, Type, TypeId};

/// Each index of a constant `getelementptr` that is not a number nests its result deeper.
const MAX_TERMS: u32 = 4;

/// The binary operation with this name, such as `add`.
pub fn binary(word: &[u8]) -> Option<Binary> {
    Some(match word {
        b"add" => Binary::Add,
        b"sub" => Binary::Sub,
        b"mul" => Binary::Mul,
        b"sdiv" => Binary::Sdiv,
        b"udiv" => Binary::Udiv,
        b"srem" => Binary::Srem,
        b"urem" => Binary::Urem,
        b"shl" => Binary::Shl,
        b"lshr" => Binary::Lshr,
        b"ashr" => Binary::Ashr,
        b"and" => Binary::And,
        b"or" => Binary::Or,
        b"xor" => Binary::Xor,
        b"fadd" => Binary::Fadd,
        b"fsub" => Binary::Fsub,
        b"fmul" => Binary::Fmul,
        b"fdiv" => Binary::Fdiv,
        b"frem" => Binary::Frem,
        _ => return None,
    })
}

/// The conversion with this name, such as `trunc`.
pub fn cast(word: &[u8]) -> Option<Conversion> {
    Some(match word {
        b"trunc" => Conversion::Trunc,
        b"zext" => Conversion::Zext,
        b"sext" => Conversion::Sext,
        b"ptrtoint" | b"ptrtoaddr" => Conversion::Ptrtoint,
        b"inttoptr" => Conversion::Inttoptr,
        b"bitcast" => Conversion::Bitcast,
        b"addrspacecast" => Conversion::Addrspacecast,
        b"fpext" => Conversion::Fpext,
        b"fptrunc" => Conversion::Fptrunc,
        b"fptosi" => Conversion::Fptosi,
        b"fptoui" => Conversion::Fptoui,
        b"sitofp" => Conversion::Sitofp,
        b"uitofp" => Conversion::Uitofp,
        _ => return None,
    })
}

impl Reader<'_> {
    /// The rest of a binary operation or a cast that starts with `word`, and its type. `None` for
    /// any other word.
    pub fn expression(&mut self, word: &[u8], at: usize) -> Result<Option<(Constant, TypeId)>> {
        if let Some(op) = binary(word) {
            self.flags();
            self.scan.expect(b'(')?;
            let (left, ty) = self.typed_constant()?;
            op.check(&self.module.types, ty, at)?;
            self.scan.expect(b',')?;
            let right = self.constant_of(ty)?;
            self.scan.expect(b')')?;
            Ok(Some((Constant::Binary(op, Box::new([left, right])), ty)))
        } else if let Some(conversion) = cast(word) {
            self.scan.expect(b'(')?;
            let (value, from) = self.typed_constant()?;
            self.scan.expect_word("to")?;
            let to = self.value_type()?;
            let (types, op) = (&self.module.types, conversion.cast());
            conversion.check(types, [from, to], at)?;
            self.scan.expect(b')')?;
            let same =
                matches!(op, Cast::Resize | Cast::Bits) && types.bits(from) == types.bits(to);
            // A bare address is always in the address space of its global.
            let flat = |ty| !types.is_float(ty) && types.space(ty).is_none_or(|it| it == 0);
            let plain = same && flat(from) && flat(to);
            let constant = match plain {
                true => value,
                false => Constant::Cast(op, from, Box::new(value)),
            };
            Ok(Some((constant, to)))
        } else {
            Ok(None)
        }
    }

    /// The rest of a constant `getelementptr`, and its type.
    pub fn constant_offset(&mut self) -> Result<(Constant, TypeId)> {
        self.flags();
        if self.scan.eat_word("inrange") {
            self.scan.skip_group()?;
        }
        self.scan.expect(b'(')?;
        let mut walk = Walk::new(self.sized_type()?);
        self.scan.expect(b',')?;
        let pointer = self.pointer_type()?;
        let mut base = self.constant(pointer)?;
        let mut terms = 0;
        while self.scan.eat(b',') {
            let (at, ty) = (self.scan.at, self.integer_type()?);
            let index = self.constant(ty)?;
            if let Constant::Int(index) = index {
                self.step(&mut walk, Some(index), at)?;
                continue;
            }
            terms += 1;
            if terms > MAX_TERMS {
                let what = "so many constant indices that are not numbers";
                return Err(Fault::unsupported(at, what));
            }
            let mut term = Constant::Cast(Cast::SignExtend, ty, Box::new(index));
            let stride = self.step(&mut walk, None, at)?;
            if stride != 1 {
                term = Constant::Binary(Binary::Mul, Box::new([term, Constant::Int(stride)]));
            }
            base = Constant::Binary(Binary::Add, Box::new([base, term]));
        }
        self.scan.expect(b')')?;
        Ok((
            self.displaced(base, self.module.types.wrap_offset(walk.offset)),
            pointer,
        ))
    }

    /// The address `offset` bytes past `base`.
    fn displaced(&self, base: Constant, offset: i64) -> Constant {
        match base {
            Constant::Cast(Cast::Space, from, inner) if matches!(*inner, Constant::Address(..)) => {
                Constant::Cast(Cast::Space, from, Box::new(self.displaced(*inner, offset)))
            }
            Constant::Address(global, addend) => Constant::Address(
                global,
                self.module.types.wrap_offset(addend.wrapping_add(offset)),
            ),
            Constant::Int(address) => {
                Constant::Int(self.module.types.wrap_offset(address.wrapping_add(offset)))
            }
            base => Constant::Binary(Binary::Add, Box::new([base, Constant::Int(offset)])),
        }
    }

    /// Applies one index of a `getelementptr` to `walk`, and gives the index's stride. `index` is
    /// `None` if it is no number.
    pub fn step(&mut self, walk: &mut Walk, index: Option<i64>, at: usize) -> Result<i64> {
        let types = &self.module.types;
        match *types.get(walk.ty) {
            _ if !walk.started => walk.started = true,
            Type::Array(_, element) => walk.ty = element,
            _ => {
                let member = index.and_then(|index| types.member(walk.ty, index as u64));
                let missing =
                    || Fault::new(at, format!("{} has no such member", types.show(walk.ty)));
                let (member, offset) = member.ok_or_else(missing)?;
                (walk.ty, walk.offset) = (member, walk.offset.wrapping_add(offset as i64));
                return Ok(0);
            }
        }
        let stride = types.layout(walk.ty).size as i64;
        let distance = stride.wrapping_mul(index.unwrap_or(0));
        walk.offset = walk.offset.wrapping_add(distance);
        Ok(stride)
    }

    /// Reads flags such as `nuw` and `fast`.
    #[inline]
    pub fn flags(&mut self) -> InstFlags {
        let mut flags = InstFlags::default();
        while !matches!(self.scan.peek(), b'%' | b'p' | b'[')
            && !self.scan.byte(self.scan.at + 1).is_ascii_digit()
        {
            let scan = &mut self.scan;
            if scan.eat_word("inbounds") || scan.eat_word("nuw") || scan.eat_word("nsw") {
                continue;
            }
            let word = self.scan.peek_word();
            match word {
                b"nneg" => flags.positive = true,
                b"contract" | b"fast" => flags.contract = true,
                b"nusw" | b"exact" | b"disjoint" | b"samesign" | b"nnan" | b"ninf" | b"nsz"
                | b"arcp" | b"afn" | b"reassoc" => {}
                _ => break,
            }
            self.scan.take(word);
        }
        flags
    }
}

/// The flags that change what is selected.
#[derive(Clone, Copy, Default)]
pub struct InstFlags {
    /// `nneg`.
    pub positive: bool,
    /// `contract` or `fast`.
    pub contract: bool,
}

/// Where the indices of a `getelementptr` have led so far.
pub struct Walk {
    ty: TypeId,
    /// Whether the first index, which steps over whole values, has been applied.
    started: bool,
    pub offset: i64,
}

impl Walk {
    pub fn new(ty: TypeId) -> Self {
        Self {
            ty,
            started: false,
            offset: 0,
        }
    }
}
