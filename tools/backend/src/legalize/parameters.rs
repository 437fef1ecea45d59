//! A function's own side of a call: its parameters, its variadic arguments and its result.

use super::passing::{Registers, scalars};
use super::{Lowerer, Parts, Shape, memory::Pointer};
use crate::error::{Fault, Result};
use crate::ir::{Access, Compare, Extension, TypeId};
use crate::mir::graph::{Exit, Id, Op, Ty};
use crate::target::convention::{Location, Placer};

/// Where a variadic function finds its unnamed arguments.
#[derive(Clone, Copy)]
pub struct Unnamed {
    /// The start and end of the variadic arguments that came in registers.
    first: Id,
    end: Id,
    /// The offset of the rest among the incoming arguments.
    overflow: i64,
}

impl Lowerer<'_, '_> {
    pub fn parameters(&mut self) -> Result<()> {
        let (function, word) = (self.function, Shape::whole(self.word));
        let mut placer = Placer::for_arguments(self.abi);
        let mut sources = Vec::with_capacity(function.params.len() + 1);
        let indirect = self
            .result_locations(&self.shapes(function.result))
            .is_none();
        if indirect {
            sources.push((placer.place(word.ty, false, false), word, Extension::Any));
        }
        let mut copies = Vec::new();
        for (passing, value) in function.params.iter().zip(0..) {
            if let Some((size, align)) = self
                .by_value(passing)
                .filter(|_| self.abi.row.by_value_on_stack)
            {
                copies.push((value, placer.place_by_value(size, align)));
                continue;
            }
            for scalar in scalars(&self.shapes(function.ty(value))) {
                let (shapes, extension) = match self.is_indirect(&scalar[0]) {
                    true => (&[word][..], Extension::Any),
                    false => (scalar, passing.extension),
                };
                sources.extend(shapes.iter().map(|&shape| {
                    let location = placer.place(shape.passed(), shape.is_paired(), false);
                    (location, shape, extension)
                }));
            }
        }
        self.check_frame(placer.stack)?;
        let spare = if function.variadic {
            placer.rest()
        } else {
            &[]
        };
        let registers = spare.iter().map(|&it| Location::Register(it, word.ty));
        sources.extend(registers.map(|location| (location, word, Extension::Any)));
        let room = (self.word_bytes() * spare.len() as u32).next_multiple_of(self.abi.stack_align);
        if self.abi.va_list_words == 1 {
            self.graph.needs.variadic_bytes = room.into();
        }
        let mut parts = self.receive(&sources).into_iter();
        self.base = if self.graph.needs.dynamic {
            self.stack_pointer()
        } else {
            self.register(self.abi.stack_pointer)
        };
        self.link = self
            .link
            .map(|_| self.node_with(Op::GetRegister, word.ty, &[], self.abi.link.into()));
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

    /// Stores the unnamed registers so that the last ends on an aligned address.
    fn store_unnamed(&mut self, values: &[Id], room: u32, overflow: i64) -> Result<()> {
        let (word, align) = (i64::from(self.word_bytes()), self.abi.stack_align);
        let bytes = word * values.len() as i64;
        let end = if self.abi.va_list_words > 1 {
            Pointer::new(self.reserve(room.into(), align)?, align).plus(room.into())
        } else if room > 0 && self.abi.linked_bytes > 0 {
            let what = "variadic registers above a linked frame, without `separate_va_list`";
            return Err(Fault::unsupported(self.at as usize, what));
        } else {
            self.incoming()
        };
        for (&value, index) in values.iter().zip(0..) {
            self.store_word(end.plus(index * word - bytes), value);
        }
        let first = if self.abi.va_list_words > 1 {
            -bytes
        } else {
            overflow - bytes
        };
        let [first, end] = [end.plus(first), end].map(|at| self.pointer_value(at));
        self.unnamed = Some(Unnamed {
            first,
            end,
            overflow,
        });
        Ok(())
    }

    pub fn va_start(&mut self, list: Id) -> Result<()> {
        let not_variadic = || Fault::new(self.at as usize, "the function is not variadic");
        let Unnamed {
            first,
            end,
            overflow,
        } = self.unnamed.ok_or_else(not_variadic)?;
        let overflow = self.incoming().plus(overflow);
        let fields = [first, end, self.pointer_value(overflow)];
        let (word, list) = (self.word_bytes(), Pointer::new(list, self.word_bytes()));
        for (field, index) in fields.into_iter().zip(0..self.abi.va_list_words) {
            self.store_word(list.plus((index * word).into()), field);
        }
        Ok(())
    }

    pub fn va_arg(&mut self, list: Id, ty: TypeId) -> Parts {
        if self
            .shapes(ty)
            .first()
            .is_some_and(|it| self.is_indirect(it))
            && self.module.types.is_int(ty)
        {
            let address = self.va_arg(list, TypeId::PTR)[0];
            return self.load(ty, address, Access::plain(8), false);
        }
        let (word, layout) = (self.word_bytes(), self.module.types.layout(ty));
        let most = if self.abi.row.even_variadic_pairs {
            2 * word
        } else {
            8
        };
        let align = (layout.align as u32).clamp(word, most);
        let size = layout.size.next_multiple_of(word.into()) as i64;
        let list = Pointer::new(list, word);
        let next = self.load_word(list);
        let mut address = self.round_up(next, align);
        let mut after = self.op_by(Op::Add, address, size);
        if self.abi.va_list_words > 1 {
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

    pub fn leave(&mut self, parts: &[Id]) {
        let function = self.function;
        let (shapes, mut registers) = (self.shapes(function.result), Registers::new());
        if let Some(address) = self.result_memory {
            self.store(
                function.result,
                parts,
                address,
                Access::plain(self.module.types.layout(function.result).align as u32),
            );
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
