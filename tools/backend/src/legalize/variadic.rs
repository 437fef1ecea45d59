//! The unnamed arguments of a variadic function, and the three kinds of `va_list` that find them.
//!
//! The plain kind is one pointer, which runs from the saved registers on into the arguments on the
//! stack. A *separate* list holds the next saved register, their end and the next stack argument. A
//! *banked* list holds the next stack argument, the ends of the saved words and of the saved floats,
//! and for each of those a negative 32-bit offset from the end.

use super::passing::{Cargo, Carrier, Carriers};
use super::{Lowerer, Parts, memory::Pointer};
use crate::error::Result;
use crate::ir::{Access, Compare, TypeId};
use crate::mir::graph::{Id, Op, Ty};
use crate::target::placer::{Location, Placer};

/// Where a variadic function finds its unnamed arguments.
#[derive(Clone, Copy)]
pub struct Unnamed {
    /// For the word registers and for the float registers, the end of their stored copies and the
    /// bytes that those take.
    saved: [(Pointer, i64); 2],
    /// The offset, among the incoming arguments, of the first unnamed one on the stack.
    overflow: i64,
}

impl Lowerer<'_, '_> {
    /// Whether the saved registers lie among the locals, and not just below the incoming arguments.
    fn saves_apart(&self) -> bool {
        self.abi.row.separate_va_list || self.abi.row.banked_va_list
    }

    /// Adds a carrier for each register that an unnamed argument may come in. Gives how many of them
    /// are for words, which come before those for floats.
    pub fn place_unnamed(&mut self, placer: &mut Placer, to: &mut Carriers) -> usize {
        let [words, floats] = placer.rest();
        for (registers, ty) in [(words, self.word), (floats, self.abi.widest_float())] {
            let carrier = |&it| Carrier::whole(Location::Register(it, ty), ty, Cargo::Part);
            to.extend(registers.iter().map(carrier));
        }
        if !self.saves_apart() {
            let bytes = self.word_bytes() * words.len() as u32;
            self.graph.needs.variadic_bytes = bytes.next_multiple_of(self.abi.stack_align).into();
        }
        words.len()
    }

    /// Stores the unnamed `words` and `floats` that came in registers. The named arguments take
    /// `named` bytes of the stack.
    pub fn store_unnamed(&mut self, (words, floats): (&[Id], &[Id]), named: i64) -> Result<()> {
        let overflow = (named as u64).next_multiple_of(self.word_bytes().into()) as i64;
        let saved = [self.save(words)?, self.save(floats)?];
        self.unnamed = Some(Unnamed { saved, overflow });
        Ok(())
    }

    /// Stores `values` so that the last ends on an aligned address. Gives that address, and their bytes.
    fn save(&mut self, values: &[Id]) -> Result<(Pointer, i64)> {
        let (size, align) = (
            values.first().map_or(0, |&it| self.ty(it).bits() / 8),
            self.abi.stack_align,
        );
        let bytes = i64::from(size) * values.len() as i64;
        let end = if self.saves_apart() {
            let room = (bytes as u64).next_multiple_of(align.into());
            Pointer::new(self.reserve(room, align)?, align).plus(room as i64)
        } else if bytes > 0 && self.abi.linked_bytes > 0 {
            let what = "variadic registers above a linked frame, \
                without `separate_va_list` or `banked_va_list`";
            return Err(self.unsupported(what));
        } else {
            self.incoming()
        };
        for (&value, index) in values.iter().zip(0..) {
            self.store_aligned(end.plus(index * i64::from(size) - bytes), value, size);
        }
        Ok((end, bytes))
    }

    /// The size of a `va_list`.
    pub fn va_list_bytes(&self) -> u32 {
        let words = if self.saves_apart() { 3 } else { 1 };
        words * self.word_bytes() + if self.abi.row.banked_va_list { 8 } else { 0 }
    }

    /// The pointer with this position in the `va_list` at `list`.
    fn va_pointer(&self, list: Id, position: u32) -> Pointer {
        Pointer::new(list, self.word_bytes()).plus((position * self.word_bytes()).into())
    }

    /// The offset for words (bank 0) or for floats (bank 1) in the banked `va_list` at `list`.
    fn va_offset(&self, list: Id, bank: u32) -> Pointer {
        self.va_pointer(list, 3).plus((4 * bank).into())
    }

    pub fn va_start(&mut self, list: Id) -> Result<()> {
        let not_variadic = || self.error("the function is not variadic");
        let Unnamed { saved, overflow } = self.unnamed.ok_or_else(not_variadic)?;
        let ([(end, bytes), (float_end, _)], stack) = (saved, self.incoming().plus(overflow));
        let pointers: &[Pointer] = match self.abi.row {
            row if row.banked_va_list => &[stack, end, float_end],
            row if row.separate_va_list => &[end.plus(-bytes), end, stack],
            _ => &[stack.plus(-bytes)],
        };
        for (&pointer, position) in pointers.iter().zip(0..) {
            let value = self.pointer_value(pointer);
            self.store_word(self.va_pointer(list, position), value);
        }
        for ((_, bytes), bank) in saved.into_iter().zip(0..) {
            if self.abi.row.banked_va_list {
                let offset = self.number(Ty::I32, -bytes);
                self.store_aligned(self.va_offset(list, bank), offset, 4);
            }
        }
        Ok(())
    }

    /// The instruction `va_arg`.
    pub fn va_arg(&mut self, list: Id, ty: TypeId) -> Result<Parts> {
        let (types, row, word) = (&self.module.types, self.abi.row, self.word_bytes());
        let scalar = (types.bits(ty) > 0).then(|| self.shapes(ty)[0].scalar());
        let mut placer = self.abi.place_arguments();
        placer.start_variadic();
        let is_float = scalar.is_some_and(|it| placer.float_type(it).is_some());
        if !is_float && scalar.is_some_and(|it| self.is_indirect(it)) {
            let address = self.va_arg(list, TypeId::PTR)?[0];
            return Ok(self.load(ty, address, Access::plain(self.limb_bytes()), false));
        }
        let layout = types.layout(ty);
        let most = if row.even_variadic_pairs {
            2 * word
        } else {
            self.limb_bytes()
        };
        let align = (layout.align as u32).clamp(word, most);
        let size = layout.size.next_multiple_of(word.into()) as i64;
        let address = if row.banked_va_list {
            let stays_whole =
                is_float || size <= align.into() || row.whole_pairs && size <= (2 * word).into();
            if scalar.is_none() || !stays_whole {
                return Err(self.unsupported(format!("`va_arg` of {}", types.show(ty))));
            }
            self.next_banked(list, is_float, (size, align))
        } else if row.separate_va_list {
            self.next_separate(list, (size, align))
        } else {
            let (_, address, after) = self.next_at(self.va_pointer(list, 0), (size, align));
            self.store_word(self.va_pointer(list, 0), after);
            address
        };
        Ok(self.load(ty, address, Access::plain(align), false))
    }

    /// The pointer in `field`, and the start and the end of the next argument from there.
    fn next_at(&mut self, field: Pointer, (size, align): (i64, u32)) -> (Id, Id, Id) {
        let pointer = self.load_word(field);
        let address = self.round_up(pointer, align);
        (pointer, address, self.op_by(Op::Add, address, size))
    }

    /// Takes the address of the next argument from a separate `va_list`.
    fn next_separate(&mut self, list: Id, layout: (i64, u32)) -> Id {
        let [next, end, stack] = [0, 1, 2].map(|it| self.va_pointer(list, it));
        let ((_, saved, after), end) = (self.next_at(next, layout), self.load_word(end));
        let (overflow, spilled, spilled_after) = self.next_at(stack, layout);
        let fits = self.test(Compare::ULE, after, end);
        let chosen = self.choose(
            fits,
            &[saved, after, overflow],
            &[spilled, end, spilled_after],
        );
        self.store_word(next, chosen[1]);
        self.store_word(stack, chosen[2]);
        chosen[0]
    }

    /// Takes the address of the next argument from a banked `va_list`.
    fn next_banked(&mut self, list: Id, is_float: bool, (size, align): (i64, u32)) -> Id {
        let (bank, stack) = (u32::from(is_float), self.va_pointer(list, 0));
        let end = self.load_word(self.va_pointer(list, 1 + bank));
        let offset = self.load_aligned(Ty::I32, self.va_offset(list, bank), 4, false);
        let (offset, step) = match is_float {
            true => (offset, i64::from(self.abi.widest_float().bits() / 8)),
            false => (self.round_up(offset, align), size),
        };
        let after = self.op_by(Op::Add, offset, step);
        let offset = self.convert(Op::Sext, self.word, offset);
        let (saved, none_left) = (self.op(Op::Add, end, offset), self.number(Ty::I32, 0));
        let (overflow, spilled, spilled_after) = self.next_at(stack, (size, align));
        let fits = self.test_by(Compare::SLT, after, 1);
        let chosen = self.choose(
            fits,
            &[saved, after, overflow],
            &[spilled, none_left, spilled_after],
        );
        self.store_aligned(self.va_offset(list, bank), chosen[1], 4);
        self.store_word(stack, chosen[2]);
        chosen[0]
    }
}
