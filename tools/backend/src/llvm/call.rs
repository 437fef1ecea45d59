//! Reads calls, with their attributes and operand bundles.

use super::instruction::Read;
use super::no_effect::NameKind;
use super::{Reader, refusal};
use crate::error::{Fault, Result};
use crate::ir::{Attributes, Call, Function, IntExtension, Op, Passing, Tail, Type, TypeId};
use smallvec::SmallVec;

/// Whether `word` starts an instruction that may follow a call on its line with no name for a result.
fn starts_unnamed(word: &[u8]) -> bool {
    matches!(
        word,
        b"ret" | b"br" | b"switch" | b"call" | b"tail" | b"store" | b"fence" | b"unreachable"
    )
}

/// Fails unless at most one of `passings` is `sret`, and then the `result` is `void`.
pub(super) fn check_result_pointer(passings: &[Passing], result: TypeId, at: usize) -> Result<()> {
    match passings.iter().filter(|it| it.is_result).count() {
        1 if result != TypeId::VOID => {
            Err(Fault::new(at, "with `sret`, the result has to be `void`"))
        }
        0 | 1 => Ok(()),
        _ => Err(Fault::new(at, "only one pointer can be `sret`")),
    }
}

impl<'s> Reader<'s> {
    /// Reads what follows the word `call`.
    pub fn call(&mut self, f: &mut Function<'s>, tail: Tail) -> Read {
        self.flags();
        let mut result_extension = self.value_attributes()?.extension;
        let (at, ty) = (self.scan.at, self.ty()?);
        let (ty, fixed) = match *self.module.types.get(ty) {
            Type::Function { result, fixed } => (result, fixed.unwrap_or(u32::MAX)),
            _ => (ty, u32::MAX),
        };
        if ty != TypeId::VOID {
            self.check_value_type(ty, at)?;
        }
        if self.scan.sees(b"asm ") {
            let barrier = self.assembly(f, ty)?;
            self.call_attributes(false)?;
            return Ok((Op::Barrier(barrier), ty));
        }
        let callee = self.value(f, TypeId::PTR)?;
        self.builder(f, at).callee(callee)?;
        let passings = f.passings.len();
        let types = self.arguments(f)?;
        let (mut returns_twice, mut assumes) = (false, false);
        if let Some(global) = f.named_global(callee).map(|id| self.module.global(id)) {
            // What the function's own header says holds at each call.
            let (result, parameters) = &global.signature;
            if result_extension == IntExtension::Any {
                result_extension = *result;
            }
            let arguments = f.passings[passings..].iter_mut().zip(&types);
            for ((argument, &ty), parameter) in arguments.zip(parameters) {
                let is_pointer = self.module.types.space(ty).is_some();
                if argument.extension == IntExtension::Any {
                    argument.extension = parameter.extension;
                }
                if is_pointer && argument.by_value.is_none() && parameter.by_value.is_some() {
                    *argument = *parameter;
                }
                if argument.stack_align == 0 {
                    argument.stack_align = parameter.stack_align;
                }
                argument.is_result |= is_pointer && parameter.is_result;
            }
            returns_twice = global.attributes().returns_twice;
            assumes = *global.name == *b"llvm.assume";
        }
        check_result_pointer(&f.passings[passings..], ty, at)?;
        returns_twice |= self.call_attributes(assumes)?;
        let call = Call {
            passings: passings as u32,
            fixed,
            result_extension,
            tail,
            returns_twice,
        };
        Ok(self.builder(f, at).call(call, ty))
    }

    /// Reads the arguments in their parentheses, and gives their types. Metadata is left out, since
    /// only hints take it.
    pub fn arguments(&mut self, f: &mut Function<'s>) -> Result<SmallVec<[TypeId; 8]>> {
        let mut types = SmallVec::new();
        self.scan.expect(b'(')?;
        self.list(b')', |reader| {
            if reader.scan.eat_word("metadata") {
                while !matches!(reader.scan.peek(), b',' | b')') {
                    reader.scan.skip_group()?;
                }
                return Ok(());
            }
            let ty = reader.value_type()?;
            let (passing, value) = (reader.passing(ty)?, reader.value(f, ty)?);
            reader.builder(f, reader.scan.at).argument(value, passing);
            types.push(ty);
            Ok(())
        })?;
        Ok(types)
    }

    /// Reads what follows the arguments, and says whether the call may return twice. Only on
    /// `llvm.assume` is an operand bundle a mere promise.
    fn call_attributes(&mut self, assumes: bool) -> Result<bool> {
        let mut returns_twice = false;
        loop {
            match self.scan.peek() {
                b'[' if assumes => self.scan.skip_group()?,
                b'[' => {
                    self.scan.expect(b'[')?;
                    let at = self.scan.at;
                    return Err(refusal(NameKind::Bundle, &self.scan.string()?, at));
                }
                b'#' if self.scan.byte(self.scan.at + 1).is_ascii_digit() => {
                    self.scan.expect(b'#')?;
                    let group = self.groups.get(&self.scan.number()?);
                    returns_twice |= group.is_some_and(|group| group.0.returns_twice);
                }
                b'"' | b'a'..=b'z'
                    if !self.scan.new_line && !starts_unnamed(self.scan.peek_word()) =>
                {
                    let mut attributes = Attributes::default();
                    self.attribute(&mut attributes)?;
                    returns_twice |= attributes.returns_twice;
                }
                _ => return Ok(returns_twice),
            }
        }
    }
}
