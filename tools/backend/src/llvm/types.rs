//! Reads types.

use super::{Reader, scan::decimal};
use crate::error::{Fault, Result};
use crate::ir::{MAX_BITS, MAX_DEPTH, Name, Type, TypeId};

/// The most members, at any depth, in an aggregate that is held in registers, and the most bytes.
const MAX_MEMBERS: u64 = 4096;
const MAX_BYTES: u64 = 1 << 16;

impl<'s> Reader<'s> {
    /// The type with this name, which is opaque until it is defined.
    pub fn named_type(&mut self, name: Name<'s>) -> TypeId {
        let known = self.named.entry(name);
        *known.or_insert_with(|| self.module.types.opaque())
    }
    #[inline]
    pub fn ty(&mut self) -> Result<TypeId> {
        let (at, scan) = (self.scan.at, &self.scan);
        let (ty, end) = if scan.sees(b"ptr ") || scan.sees(b"ptr,") {
            (TypeId::PTR, at + 3)
        } else if let (b'i', Some((bits @ 1..=128, end))) = (scan.peek(), scan.short_number(at + 1))
        {
            (self.module.types.int(bits), end)
        } else {
            let ty = self.nested(Self::rare_type)?;
            return self.type_suffixes(ty);
        };
        self.scan.move_to(end);
        if matches!(self.scan.peek(), b'*' | b'(' | b'a') {
            self.type_suffixes(ty)
        } else {
            Ok(ty)
        }
    }

    /// Runs a recursive step, within the limit on nesting.
    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            let message = format!("nested more than {MAX_DEPTH} deep");
            return Err(self.scan.error(message));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// A type other than `ptr` and the integers of up to 128 bits, without its suffixes.
    fn rare_type(&mut self) -> Result<TypeId> {
        let at = self.scan.at;
        match self.scan.peek() {
            b'%' => return self.scan.name_after(b'%').map(|it| self.named_type(it)),
            b'[' => {
                self.scan.expect(b'[')?;
                let count = self.scan.number()?;
                self.scan.expect_word("x")?;
                let element = self.ty()?;
                self.scan.expect(b']')?;
                return Ok(self.module.types.intern(Type::Array(count, element)));
            }
            b'{' | b'<' => {
                let body = self.structure()?;
                return Ok(self.module.types.intern(body));
            }
            _ => {}
        }
        let word = self.scan.peek_word();
        let ty = match word {
            b"void" => TypeId::VOID,
            b"ptr" => TypeId::PTR,
            b"float" => TypeId::F32,
            b"double" => TypeId::F64,
            b"fp128" => TypeId::F128,
            b"metadata" => TypeId::METADATA,
            b"half" => TypeId::F16,
            b"bfloat" => TypeId::BF16,
            b"x86_fp80" | b"ppc_fp128" | b"token" | b"target" => {
                let what = format!("the type `{}`", word.escape_ascii());
                return Err(Fault::unsupported(at, what));
            }
            _ => match word.strip_prefix(b"i").and_then(decimal) {
                Some(bits @ 1..) if bits <= MAX_BITS.into() => self.module.types.int(bits as u32),
                Some(_) => {
                    let message = format!("integers have 1 to {MAX_BITS} bits");
                    return Err(Fault::new(at, message));
                }
                None => return Err(self.scan.expected("a type")),
            },
        };
        self.scan.take(word);
        Ok(ty)
    }

    pub fn structure(&mut self) -> Result<Type> {
        let at = self.scan.at;
        let packed = self.scan.eat(b'<');
        if packed && self.scan.peek() != b'{' {
            return Err(Fault::unsupported(at, "vector types"));
        }
        self.scan.expect(b'{')?;
        let fields = self.list(b'}', Self::ty)?.into();
        if packed {
            self.scan.expect(b'>')?;
        }
        Ok(Type::Struct { fields, packed })
    }

    /// Items separated by commas, up to and including a closing sign.
    pub fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.scan.eat(close) {
            if !items.is_empty() && !self.scan.eat(b',') {
                return Err(self.scan.expected(&format!("`,` or `{}`", close as char)));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Applies what may follow the type `ty`: a `*`, a list of parameters or an address space.
    fn type_suffixes(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            if self.scan.eat(b'*') {
                ty = TypeId::PTR;
            } else if self.scan.eat(b'(') {
                let (mut fixed, mut variadic) = (0, false);
                self.list(b')', |reader| {
                    variadic = reader.scan.eat_word("...");
                    if !variadic {
                        reader.nested(Self::ty)?;
                        fixed += 1;
                    }
                    Ok(())
                })?;
                let (result, fixed) = (ty, variadic.then_some(fixed));
                ty = self.module.types.intern(Type::Function { result, fixed });
            } else if self.scan.eat_word("addrspace") {
                // The `*` of a typed pointer follows its address space.
                let space = self.address_space()?;
                self.scan.eat(b'*');
                ty = self.module.types.pointer(space);
            } else {
                return Ok(ty);
            }
        }
    }

    /// The `(3)` after `addrspace`.
    pub fn address_space(&mut self) -> Result<u32> {
        self.scan.expect(b'(')?;
        let (at, space) = (self.scan.at, self.scan.number()?);
        let mut known = self.dialect.iter().flat_map(|it| &it.address_spaces);
        if space != 0 && !known.any(|&it| u64::from(it) == space) {
            return Err(Fault::unsupported(at, format!("address space {space}")));
        } else if self.odd_spaces.contains(&space) {
            let what = format!("the size that the data layout gives `ptr addrspace({space})`");
            return Err(Fault::unsupported(at, what));
        }
        self.scan.expect(b')').map(|()| space as u32)
    }

    /// A pointer into any address space.
    #[inline]
    pub fn pointer_type(&mut self) -> Result<TypeId> {
        let (at, ty) = (self.scan.at, self.ty()?);
        match ty == TypeId::PTR || self.module.types.space(ty).is_some() {
            true => Ok(ty),
            false => Err(Fault::new(at, "expected ptr")),
        }
    }

    /// A type that memory can hold.
    pub fn sized_type(&mut self) -> Result<TypeId> {
        let at = self.scan.at;
        let ty = self.ty()?;
        self.check_sized(ty, at)?;
        Ok(ty)
    }

    /// Lays out `ty`, or refuses it. Gives the number of its members, itself included.
    #[inline]
    pub fn check_sized(&mut self, ty: TypeId, at: usize) -> Result<u64> {
        if let Some(layout) = self.module.types.lay_out(ty) {
            return Ok(layout.members);
        }
        let name = self.module.types.show(ty);
        let message = format!("{name} has no size, or is recursive or too large");
        Err(Fault::new(at, message))
    }

    /// A type that a local value can have.
    #[inline]
    pub fn value_type(&mut self) -> Result<TypeId> {
        let at = self.scan.at;
        let ty = self.ty()?;
        self.check_value_type(ty, at)?;
        Ok(ty)
    }

    /// Refuses a type that a local value cannot have.
    #[inline]
    pub fn check_value_type(&mut self, ty: TypeId, at: usize) -> Result<()> {
        match ty == TypeId::PTR || (1..=128).contains(&ty.small_int()) {
            true => Ok(()),
            false => self.check_members(ty, at),
        }
    }

    #[inline(never)]
    fn check_members(&mut self, ty: TypeId, at: usize) -> Result<()> {
        if self.check_sized(ty, at)? - 1 > MAX_MEMBERS {
            let what = format!("values of over {MAX_MEMBERS} members");
            return Err(Fault::unsupported(at, what));
        } else if self.module.types.layout(ty).size > MAX_BYTES {
            return Err(Fault::unsupported(at, "values of over 64 KiB"));
        }
        Ok(())
    }

    pub fn alignment(&mut self) -> Result<u32> {
        let at = self.scan.at;
        let bracketed = self.scan.eat(b'(');
        let align = self.scan.number()?;
        if bracketed {
            self.scan.expect(b')')?;
        }
        if !align.is_power_of_two() || align > 1 << 24 {
            let message = "an alignment is a power of two, at most 16777216";
            return Err(Fault::new(at, message));
        }
        Ok(align as u32)
    }
}
