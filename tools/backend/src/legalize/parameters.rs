//! A function's own side of a call: its parameters, its variadic arguments and its result.

use super::passing::{BoundValues, scalars};
use super::{Lowerer, Parts, Shape, memory::Pointer};
use crate::error::Result;
use crate::ir::{Access, Compare, IntExtension, TypeId};
use crate::mir::graph::{Exit, Id, Op, Ty};
use crate::target::convention::Location;

/// Where a variadic function finds its unnamed arguments.
#[derive(Clone, Copy)]
pub struct Unnamed {
    /// The start of the stored copies of those that came in registers.
    first: Id,
    /// The end of those copies.
    end: Id,
    /// The offset, among the incoming arguments, of the first unnamed one on the stack.
    overflow: i64,
}

impl Lowerer<'_, '_> {
    /// Receives the parameters, and defines their values.
    pub fn parameters(&mut self) -> Result<()> {
        let (function, word) = (self.function, Shape::whole(self.word));
        let mut placer = self.abi.place_arguments();
        let mut sources = smallvec::SmallVec::<[_; 8]>::new();
        let result = self.shapes(function.result);
        let indirect = self.result_locations(&result).is_none();
        if indirect {
            sources.push((placer.place(word.ty, false, false), word, IntExtension::Any));
        }
        let mut copies = Vec::new();
        for (passing, value) in function.params.iter().zip(0..) {
            if let (Some((size, align)), true) =
                (self.by_value(passing), self.abi.row.by_value_on_stack)
            {
                copies.push((value, placer.place_by_value(size, align)));
                continue;
            }
            for scalar in scalars(&self.shapes(function.ty(value))) {
                let (shapes, extension) = match self.is_indirect(&scalar[0]) {
                    true => (&[word][..], IntExtension::Any),
                    false => (scalar, passing.extension),
                };
                let source = |shape: &Shape| (shape.place(&mut placer, false), *shape, extension);
                sources.extend(shapes.iter().map(source));
            }
        }
        self.check_frame(placer.stack)?;
        let spare = match function.variadic {
            true => placer.rest(),
            false => &[],
        };
        let registers = spare.iter().map(|&it| Location::Register(it, word.ty));
        sources.extend(registers.map(|location| (location, word, IntExtension::Any)));
        let room = (self.word_bytes() * spare.len() as u32).next_multiple_of(self.abi.stack_align);
        if !self.abi.row.separate_va_list {
            self.graph.needs.variadic_bytes = room.into();
        }
        let mut parts = self.receive(&sources).into_iter();
        self.base = match self.graph.needs.dynamic {
            true => self.stack_pointer(),
            false => self.register(self.abi.stack_pointer),
        };
        if self.link.is_some() {
            self.link = Some(self.node_with(Op::GetRegister, word.ty, &[], self.abi.link.into()));
        }
        self.result_memory = if indirect { parts.next() } else { None };
        let mut copies = copies.into_iter().peekable();
        for value in 0..function.params.len() as u32 {
            let own = match copies.next_if(|copy| copy.0 == value) {
                Some((_, offset)) => {
                    let at = self.incoming().plus(offset);
                    Parts::from_slice(&[self.pointer_value(at)])
                }
                None => self.parameter(function.ty(value), &mut parts),
            };
            self.define(value, own);
        }
        if function.variadic {
            let overflow = (placer.stack as u64).next_multiple_of(self.word_bytes().into());
            self.store_unnamed(&parts.collect::<Parts>(), room, overflow as i64)?;
        }
        Ok(())
    }

    /// A parameter's parts, from the next of those that were `received`.
    fn parameter(&mut self, ty: TypeId, received: &mut impl Iterator<Item = Id>) -> Parts {
        let mut parts = Parts::new();
        for scalar in scalars(&self.shapes(ty)) {
            if !self.is_indirect(&scalar[0]) {
                parts.extend(received.take(scalar.len()));
            } else if let Some(address) = received.next() {
                let limbs =
                    (0..scalar.len() as i64).map(|it| Pointer::new(address, 8).plus(8 * it));
                parts.extend(limbs.map(|at| self.load_aligned(Ty::I64, at, 8, false)));
            }
        }
        parts
    }

    /// Stores the unnamed arguments that came in registers, in `room` bytes, so that the last ends
    /// on an aligned address.
    fn store_unnamed(&mut self, values: &[Id], room: u32, overflow: i64) -> Result<()> {
        let (word, align) = (i64::from(self.word_bytes()), self.abi.stack_align);
        let bytes = word * values.len() as i64;
        let is_separate = self.abi.row.separate_va_list;
        let end = if is_separate {
            Pointer::new(self.reserve(room.into(), align)?, align).plus(room.into())
        } else if room > 0 && self.abi.linked_bytes > 0 {
            let what = "variadic registers above a linked frame, without `separate_va_list`";
            return Err(self.unsupported(what));
        } else {
            self.incoming()
        };
        for (&value, index) in values.iter().zip(0..) {
            self.store_word(end.plus(index * word - bytes), value);
        }
        let first = if is_separate { 0 } else { overflow } - bytes;
        let [first, end] = [end.plus(first), end].map(|at| self.pointer_value(at));
        self.unnamed = Some(Unnamed {
            first,
            end,
            overflow,
        });
        Ok(())
    }

    pub fn va_start(&mut self, list: Id) -> Result<()> {
        let not_variadic = || self.error("the function is not variadic");
        let unnamed = self.unnamed.ok_or_else(not_variadic)?;
        let overflow = self.incoming().plus(unnamed.overflow);
        let (word, list) = (self.word_bytes(), Pointer::new(list, self.word_bytes()));
        self.store_word(list, unnamed.first);
        if self.abi.row.separate_va_list {
            self.store_word(list.plus(word.into()), unnamed.end);
            let overflow = self.pointer_value(overflow);
            self.store_word(list.plus((2 * word).into()), overflow);
        }
        Ok(())
    }

    pub fn va_arg(&mut self, list: Id, ty: TypeId) -> Parts {
        if self.module.types.is_int(ty) && self.is_indirect(&self.shapes(ty)[0]) {
            let address = self.va_arg(list, TypeId::PTR)[0];
            return self.load(ty, address, Access::plain(8), false);
        }
        let (word, layout) = (self.word_bytes(), self.module.types.layout(ty));
        let even_pairs = self.abi.row.even_variadic_pairs;
        let most = if even_pairs { 2 * word } else { 8 };
        let align = (layout.align as u32).clamp(word, most);
        let size = layout.size.next_multiple_of(word.into()) as i64;
        let list = Pointer::new(list, word);
        let next = self.load_word(list);
        let mut address = self.round_up(next, align);
        let mut after = self.op_by(Op::Add, address, size);
        if self.abi.row.separate_va_list {
            let [end, overflow] =
                [word, 2 * word].map(|field| self.load_word(list.plus(field.into())));
            let spilled = self.round_up(overflow, align);
            let spilled_after = self.op_by(Op::Add, spilled, size);
            let fits = self.test(Compare::ULE, after, end);
            let chosen = self.choose(fits, &[address, overflow], &[spilled, spilled_after]);
            self.store_word(list.plus((2 * word).into()), chosen[1]);
            after = self.op_by(Op::Add, chosen[0], size);
            let exhausted = self.choose(fits, &[after], &[end])[0];
            (address, after) = (chosen[0], exhausted);
        }
        self.store_word(list, after);
        self.load(ty, address, Access::plain(align), false)
    }

    /// Returns the value `parts`.
    pub fn leave(&mut self, parts: &[Id]) {
        let function = self.function;
        let (shapes, mut registers) = (self.shapes(function.result), BoundValues::new());
        if let Some(address) = self.result_memory {
            let access = self.natural_access(function.result);
            self.store(function.result, parts, address, access);
        }
        self.check_guard();
        let locations = self.result_locations(&shapes).unwrap_or_default();
        for ((shape, &part), to) in shapes.iter().zip(parts).zip(locations) {
            self.pass(part, (shape, function.result_extension), to, &mut registers);
        }
        self.transfer(Op::Return, &[], &registers);
        self.end(Exit::None);
    }
}
