//! Reads constants and constant expressions.

use super::{Reader, scan::decimal};
use crate::error::{Fault, Result};
use crate::ir::{Binary, Cast, Constant, GlobalKind, Type, TypeId};

/// Each index of a constant `getelementptr` that is not a number nests its result deeper.
const MAX_TERMS: u32 = 4;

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

pub fn cast(word: &[u8]) -> Option<Cast> {
    Some(match word {
        b"trunc" | b"zext" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => Cast::Resize,
        b"sext" => Cast::SignExtend,
        b"bitcast" => Cast::Bits,
        b"addrspacecast" => Cast::Space,
        b"fpext" | b"fptrunc" => Cast::Float,
        b"fptosi" => Cast::ToSigned,
        b"fptoui" => Cast::ToUnsigned,
        b"sitofp" => Cast::FromSigned,
        b"uitofp" => Cast::FromUnsigned,
        _ => return None,
    })
}

/// The 16-bit float with the same value as a 32-bit one, if there is one.
fn exact_half(single: u32, fraction: u32) -> Option<u16> {
    let (size, dropped) = (f32::from_bits(single).abs(), 23 - fraction);
    // Scaling by the difference of the biases lines the two formats up, subnormals included.
    let scale = f32::from_bits((126 + (1 << (14 - fraction))) << 23) / f32::from_bits(254 << 23);
    let pattern = if size.is_finite() {
        (size * scale).to_bits()
    } else {
        size.to_bits()
    } >> dropped;
    let back = f32::from_bits((pattern & 0x7fff) << dropped);
    let exact = match size.is_finite() {
        true => pattern >> fraction < 0x7fff >> fraction && back / scale == size,
        false => single.trailing_zeros() >= dropped,
    };
    exact.then_some((single >> 16 & 0x8000 | pattern & 0x7fff) as u16)
}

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
        Fault::new(
            at,
            format!("expected a value of type {}", self.module.types.show(ty)),
        )
    }

    fn integer(&mut self, bits: u32) -> Result<Constant> {
        let word = self.scan.peek_word();
        let (negative, digits) = word
            .strip_prefix(b"-")
            .map_or((false, word), |rest| (true, rest));
        let too_large = || {
            self.scan
                .error(format!("the number does not fit in i{bits}"))
        };
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(self.scan.expected("an integer"));
        }
        let constant = if bits <= 64 {
            let limit = if negative {
                1 << (bits - 1)
            } else {
                u64::MAX >> (64 - bits)
            };
            let size = decimal(digits)
                .filter(|&size| size <= limit)
                .ok_or_else(too_large)? as i64;
            let value = if negative { size.wrapping_neg() } else { size };
            Constant::Int(value << (64 - bits) >> (64 - bits))
        } else {
            let mut limbs = vec![0u64; bits.div_ceil(64) as usize];
            for digit in digits {
                let mut carry = u128::from(digit - b'0');
                for limb in &mut limbs {
                    carry += u128::from(*limb) * 10;
                    (*limb, carry) = (carry as u64, carry >> 64);
                }
                if carry != 0 || limbs[limbs.len() - 1].leading_zeros() < bits.wrapping_neg() % 64 {
                    return Err(too_large());
                }
            }
            let mut carry = true;
            for limb in limbs.iter_mut().filter(|_| negative) {
                (*limb, carry) = (!*limb).overflowing_add(carry.into());
            }
            Constant::Wide(limbs.into())
        };
        self.scan.take(word);
        Ok(constant)
    }

    fn float(&mut self, ty: TypeId, bits: u32) -> Result<Constant> {
        let at = self.scan.at;
        let mut text = String::new();
        while let byte @ (b'+' | b'-' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z') =
            self.scan.byte(at + text.len())
        {
            text.push(byte as char);
        }
        self.scan.move_to(at + text.len());
        let bad = || Fault::new(at, format!("this is not exactly a {bits}-bit float"));
        if bits == 128 {
            let digits = text.strip_prefix("0xL").filter(|digits| digits.len() == 32);
            let whole = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
            let whole = whole.ok_or_else(bad)?;
            // The low half is written first.
            return Ok(Constant::Wide([(whole >> 64) as u64, whole as u64].into()));
        }
        let prefix = if ty == TypeId::F16 { "0xH" } else { "0xR" };
        if let (16, Some(digits)) = (bits, text.strip_prefix(prefix)) {
            let pattern = u16::from_str_radix(digits, 16).map_err(|_| bad())?;
            return Ok(Constant::Int((pattern as i16).into()));
        }
        let double = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse::<f64>().ok().map(f64::to_bits),
        };
        let double = double.ok_or_else(bad)?;
        if bits == 64 {
            return Ok(Constant::Int(double as i64));
        }
        let value = f64::from_bits(double);
        let single = if value.is_nan() {
            // A cast could change the payload.
            (double >> 32) as u32 & 0xff80_0000 | (double >> 29) as u32 & 0x007f_ffff
        } else if f64::from(value as f32) == value {
            (value as f32).to_bits()
        } else {
            return Err(bad());
        };
        Ok(Constant::Int(match ty.half_fraction() {
            Some(fraction) => (exact_half(single, fraction).ok_or_else(bad)? as i16).into(),
            None => (single as i32).into(),
        }))
    }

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
                let byte = self.module.types.int(8);
                let found = self
                    .module
                    .types
                    .intern(Type::Array(bytes.len() as u64, byte));
                (Constant::Bytes(bytes.into()), found)
            }
            b"dso_local_equivalent" | b"no_cfi" => {
                (Constant::Address(self.global()?, 0), TypeId::PTR)
            }
            b"blockaddress" => (self.block_address()?, TypeId::PTR),
            b"getelementptr" => self.constant_offset()?,
            b"asm" => return Err(Fault::unsupported(at, "inline assembly")),
            b"icmp" | b"select" => {
                return Err(Fault::unsupported(
                    at,
                    format!("constant `{}`", word.escape_ascii()),
                ));
            }
            _ => self
                .expression(word, at)?
                .ok_or_else(|| self.not_a(ty, at))?,
        };
        if found == ty {
            Ok(constant)
        } else {
            Err(self.not_a(ty, at))
        }
    }

    fn expression(&mut self, word: &[u8], at: usize) -> Result<Option<(Constant, TypeId)>> {
        if let Some(op) = binary(word) {
            self.flags();
            self.scan.expect(b'(')?;
            let (left, ty) = self.typed_constant()?;
            self.check_binary(op, ty, at)?;
            self.scan.expect(b',')?;
            let right = self.constant_of(ty)?;
            self.scan.expect(b')')?;
            Ok(Some((Constant::Binary(op, Box::new([left, right])), ty)))
        } else if let Some(op) = cast(word) {
            self.scan.expect(b'(')?;
            let (value, from) = self.typed_constant()?;
            let to = self.cast_target(word, from, at)?;
            self.scan.expect(b')')?;
            let types = &self.module.types;
            let same =
                matches!(op, Cast::Resize | Cast::Bits) && types.bits(from) == types.bits(to);
            // A bare address is always in the address space of its global.
            let flat = |ty| !types.is_float(ty) && types.space(ty).is_none_or(|it| it == 0);
            let plain = same && flat(from) && flat(to);
            Ok(Some((
                if plain {
                    value
                } else {
                    Constant::Cast(op, from, Box::new(value))
                },
                to,
            )))
        } else {
            Ok(None)
        }
    }

    pub fn check_binary(&self, op: Binary, ty: TypeId, at: usize) -> Result<()> {
        use Binary::*;
        let types = &self.module.types;
        match op {
            Fadd | Fsub | Fmul | Fdiv | Frem if types.is_float(ty) => Ok(()),
            Fadd | Fsub | Fmul | Fdiv | Frem => Err(Fault::new(at, "the operands must be floats")),
            _ if types.is_int(ty) => Ok(()),
            _ => Err(Fault::new(at, "the operands must be integers")),
        }
    }

    /// Reads `to TYPE`, and checks that the cast named `word` can give it.
    pub fn cast_target(&mut self, word: &[u8], from: TypeId, at: usize) -> Result<TypeId> {
        self.scan.expect_word("to")?;
        let to = self.value_type()?;
        let types = &self.module.types;
        let valid = match (word, types.get(from), types.get(to)) {
            (b"trunc", Type::Int(from), Type::Int(to))
            | (b"fptrunc", Type::Float(from), Type::Float(to)) => from > to,
            (b"zext" | b"sext", Type::Int(from), Type::Int(to))
            | (b"fpext", Type::Float(from), Type::Float(to)) => from < to,
            (b"bitcast", Type::Int(from) | Type::Float(from), Type::Int(to) | Type::Float(to)) => {
                from == to
            }
            (b"bitcast", Type::Ptr(from), Type::Ptr(to)) => from == to,
            (b"addrspacecast", Type::Ptr(_), Type::Ptr(_))
            | (b"ptrtoint" | b"ptrtoaddr", Type::Ptr(_), Type::Int(_))
            | (b"inttoptr", Type::Int(_), Type::Ptr(_))
            | (b"fptosi" | b"fptoui", Type::Float(_), Type::Int(_))
            | (b"sitofp" | b"uitofp", Type::Int(_), Type::Float(_)) => true,
            _ => false,
        };
        if !valid {
            let (name, from, to) = (word.escape_ascii(), types.show(from), types.show(to));
            return Err(Fault::new(
                at,
                format!("`{name}` cannot turn {from} into {to}"),
            ));
        }
        Ok(to)
    }

    pub fn typed_constant(&mut self) -> Result<(Constant, TypeId)> {
        let ty = self.sized_type()?;
        Ok((self.constant(ty)?, ty))
    }

    /// A constant after its type, which must be `ty`.
    fn constant_of(&mut self, ty: TypeId) -> Result<Constant> {
        let at = self.scan.at;
        if self.ty()? == ty {
            self.constant(ty)
        } else {
            Err(self.not_a(ty, at))
        }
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
        let mut indices = 0..;
        let members = self.list(close, |reader| {
            match indices
                .next()
                .and_then(|index| reader.module.types.member(ty, index))
            {
                Some((member, _)) => reader.constant_of(member),
                None => Err(reader.not_a(ty, at)),
            }
        })?;
        if packed {
            self.scan.expect(b'>')?;
        }
        if self.module.types.count(ty) != Some(members.len() as u64) {
            return Err(self.not_a(ty, at));
        }
        Ok(Constant::Aggregate(members.into()))
    }

    fn block_address(&mut self) -> Result<Constant> {
        let at = self.scan.at;
        self.scan.expect(b'(')?;
        let function = self.global()?;
        self.scan.expect(b',')?;
        let block = self.scan.name_after(b'%')?;
        self.scan.expect(b')')?;
        let labels = self.labels.entry(function).or_default();
        let label = *labels.entry(block).or_insert_with(|| {
            self.module.globals.push(crate::ir::Global {
                name: format!("address.{}", self.module.globals.len())
                    .into_bytes()
                    .into(),
                at,
                kind: GlobalKind::Label,
                linkage: crate::ir::Linkage::Private,
                local: true,
                ..Default::default()
            });
            self.module.globals.len() as u32 - 1
        });
        Ok(Constant::Address(label, 0))
    }

    fn constant_offset(&mut self) -> Result<(Constant, TypeId)> {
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
                return Err(Fault::unsupported(
                    at,
                    "so many constant indices that are not numbers",
                ));
            }
            let mut term = Constant::Cast(Cast::SignExtend, ty, Box::new(index));
            match self.step(&mut walk, None, at)? {
                1 => {}
                stride => {
                    term = Constant::Binary(Binary::Mul, Box::new([term, Constant::Int(stride)]))
                }
            }
            base = Constant::Binary(Binary::Add, Box::new([base, term]));
        }
        self.scan.expect(b')')?;
        Ok((self.displaced(base, self.wrap_offset(walk.offset)), pointer))
    }

    /// The address `offset` bytes past `base`.
    fn displaced(&self, base: Constant, offset: i64) -> Constant {
        match base {
            Constant::Cast(Cast::Space, from, inner) if matches!(*inner, Constant::Address(..)) => {
                Constant::Cast(Cast::Space, from, Box::new(self.displaced(*inner, offset)))
            }
            Constant::Address(global, addend) => {
                Constant::Address(global, self.wrap_offset(addend.wrapping_add(offset)))
            }
            Constant::Int(address) => Constant::Int(self.wrap_offset(address.wrapping_add(offset))),
            base => Constant::Binary(Binary::Add, Box::new([base, Constant::Int(offset)])),
        }
    }

    pub fn wrap_offset(&self, offset: i64) -> i64 {
        let spare = 64 - self.module.types.bits(TypeId::PTR);
        offset << spare >> spare
    }

    /// Applies one index of a `getelementptr`, and returns its stride.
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
        walk.offset = walk
            .offset
            .wrapping_add(stride.wrapping_mul(index.unwrap_or(0)));
        Ok(stride)
    }

    /// Reads flags such as `nuw` and `fast`.
    #[inline]
    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        while !matches!(self.scan.peek(), b'%' | b'p' | b'[')
            && !self.scan.byte(self.scan.at + 1).is_ascii_digit()
        {
            if self.scan.eat_word("inbounds")
                || self.scan.eat_word("nuw")
                || self.scan.eat_word("nsw")
            {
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
pub struct Flags {
    /// `nneg`.
    pub positive: bool,
    pub contract: bool,
}

/// Where the indices of a `getelementptr` have led so far.
pub struct Walk {
    ty: TypeId,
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
