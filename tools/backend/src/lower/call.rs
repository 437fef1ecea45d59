//! Calls, parameters and returns, placed as the calling convention says.

use super::{Lowerer, Parts, Shape, Shapes, integer::Int, memory::Pointer};
use crate::convention::{Location, Placer};
use crate::error::{Fault, Result};
use crate::graph::{Exit, Id, Op, Ty};
use crate::ir::{self, Compare, Constant, Extension, Passing, Tail, TypeId};
use crate::symbols::Symbol;
use smallvec::SmallVec;

/// Values, each bound for a register.
type Registers = SmallVec<[(u16, Id); 8]>;

/// Where a variadic function finds its unnamed arguments.
#[derive(Clone, Copy)]
pub struct Unnamed {
    /// The start and end of those that came in registers.
    first: Id,
    end: Id,
    /// The offset of the rest among the incoming arguments.
    overflow: i64,
}

impl Lowerer<'_, '_> {
    /// The incoming arguments on the stack.
    fn incoming(&mut self) -> Pointer {
        self.graph.needs.frame_pointer = true;
        let base = self.register(self.abi.frame_pointer);
        Pointer::new(base, self.abi.stack_align).plus(self.abi.linked_bytes)
    }

    fn pointer_value(&mut self, at: Pointer) -> Id {
        self.op_by(Op::Add, at.base, at.offset)
    }

    /// A part as a register or stack slot of type `to` holds it.
    fn widen(&mut self, part: Id, shape: &Shape, extension: Extension, to: Ty) -> Id {
        if to.is_float() && shape.half {
            let boxed = self.op_by(Op::Or, part, -1 << 16);
            return self.convert(Op::Bitcast, to, boxed);
        } else if to.is_float() {
            return part;
        }
        let part = self.convert(Op::Bitcast, Ty::holding(shape.ty.bits()), part);
        let stated = extension != Extension::Any || shape.bits == 1;
        let bits = if stated { shape.bits } else { shape.ty.bits() };
        let signed = extension == Extension::Sign || !stated;
        let part = self.extend_within(part, bits, signed);
        self.convert(if signed { Op::Sext } else { Op::Zext }, to, part)
    }

    /// Takes values from their registers, all at once.
    fn receive(&mut self, from: &[(Location, Shape, Extension)]) -> Parts {
        let mut parts = Parts::new();
        for &(location, shape, extension) in from {
            let Location::Register(register, mut ty) = location else {
                parts.push(Id::default());
                continue;
            };
            // An extended value is already as a 32-bit register holds it.
            let extended =
                extension == Extension::Sign || extension == Extension::Zero && shape.bits < 32;
            if extended && shape.bits <= 32 && !shape.ty.is_float() {
                ty = Ty::I32;
            }
            let part = self.node_with(Op::Received, ty, &[], register.into());
            let spare = ty.bits() - shape.bits;
            parts.push(match extension {
                Extension::Zero if !ty.is_float() => self.knowing(part, spare, 1),
                Extension::Sign if !ty.is_float() => self.knowing(part, 0, spare + 1),
                _ => part,
            });
        }
        for (part, &(location, shape, _)) in parts.iter_mut().zip(from) {
            *part = match location {
                Location::Stack(offset, _) => {
                    let at = self.incoming().plus(offset);
                    let ty = if shape.ty == Ty::I1 {
                        Ty::I32
                    } else {
                        shape.ty
                    };
                    let value = self.load_aligned(ty, at, ty.bits() / 8, false);
                    self.convert(Op::Trunc, shape.ty, value)
                }
                _ if self.ty(*part).is_float() => self.convert(Op::Bitcast, shape.ty, *part),
                _ if shape.ty == Ty::I1 && self.zeros(*part) == 31 => {
                    self.test_by(Compare::NE, *part, 0)
                }
                _ => {
                    let integer = self.convert(Op::Trunc, Ty::holding(shape.ty.bits()), *part);
                    self.convert(Op::Bitcast, shape.ty, integer)
                }
            };
        }
        parts
    }

    fn word_shape(&self) -> Shape {
        Shape::whole(self.word)
    }

    /// Where the parts of a result go; `None` if the caller passes memory for them.
    fn result_locations(&self, shapes: &[Shape]) -> Option<SmallVec<[Location; 2]>> {
        let mut placer = Placer::for_results(self.abi);
        let locations = shapes
            .iter()
            .map(|shape| placer.place(shape.passed(), shape.paired, false));
        Some(locations.collect()).filter(|_| placer.stack == 0)
    }

    pub fn parameters(&mut self) -> Result<()> {
        let function = self.function;
        let mut placer = Placer::for_arguments(self.abi);
        let word = self.word_shape();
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
                .filter(|_| self.abi.by_value_on_stack)
            {
                copies.push((value, placer.place_bytes(size, align)));
                continue;
            }
            for shape in self.shapes(function.ty(value)) {
                sources.push((
                    placer.place(shape.passed(), shape.paired, false),
                    shape,
                    passing.extension,
                ));
            }
        }
        self.check_frame(placer.stack)?;
        let spare = if function.variadic {
            placer.rest()
        } else {
            &[]
        };
        sources.extend(
            spare
                .iter()
                .map(|&spare| (Location::Register(spare, word.ty), word, Extension::Any)),
        );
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
        for value in 0..function.params.len() as u32 {
            let own = match copies.iter().find(|copy| copy.0 == value) {
                Some(&(_, offset)) => {
                    let at = self.incoming().plus(offset);
                    Parts::from_slice(&[self.pointer_value(at)])
                }
                None => parts
                    .by_ref()
                    .take(self.shapes(function.ty(value)).len())
                    .collect(),
            };
            self.define(value, own);
        }
        if function.variadic {
            self.store_unnamed(&parts.collect::<Parts>(), placer.stack)?;
        }
        Ok(())
    }

    /// Stores the unnamed registers so that the last ends on an aligned address.
    fn store_unnamed(&mut self, values: &[Id], overflow: i64) -> Result<()> {
        let (word, align) = (i64::from(self.word_bytes()), self.abi.stack_align);
        let bytes = word * values.len() as i64;
        let room = (bytes as u64).next_multiple_of(align.into());
        let end = if self.abi.va_list_words > 1 {
            Pointer::new(self.reserve(room, align)?, align).plus(room as i64)
        } else {
            self.graph.needs.variadic_bytes = room as i64;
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
        let (word, layout) = (self.word_bytes(), self.module.types.layout(ty));
        let align = (layout.align as u32).clamp(word, 2 * word);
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
        self.load(
            ty,
            address,
            ir::Access {
                align,
                exact: false,
                fenced: false,
            },
            false,
        )
    }

    fn by_value(&self, passing: &Passing) -> Option<(u64, u32)> {
        let layout = self.module.types.layout(passing.by_value?);
        Some((
            layout.size,
            if passing.align > 0 {
                passing.align
            } else {
                layout.align as u32
            },
        ))
    }

    fn pass(
        &mut self,
        part: Id,
        (shape, extension): (&Shape, Extension),
        to: Location,
        registers: &mut Registers,
    ) {
        match to {
            Location::Register(register, ty) => {
                registers.push((register, self.widen(part, shape, extension, ty)));
            }
            Location::Stack(offset, ty) => {
                let value = self.widen(part, shape, extension, ty);
                let at = Pointer::new(self.register(self.abi.stack_pointer), self.abi.stack_align);
                self.store_aligned(at.plus(offset), value, ty.bits() / 8);
            }
        }
    }

    fn transfer(&mut self, op: Op, operands: &[Id], registers: &[(u16, Id)]) {
        for &(register, value) in registers {
            self.node_with(Op::Argument, Ty::Void, &[value], register.into());
        }
        self.node(op, Ty::Void, operands);
    }

    fn results(&mut self, shapes: &[Shape], locations: &[Location], extension: Extension) -> Parts {
        let sources = locations
            .iter()
            .zip(shapes)
            .map(|(&location, &shape)| (location, shape, extension));
        self.receive(&sources.collect::<SmallVec<[_; 2]>>())
    }

    /// Calls a C function whose arguments and results all fit in registers.
    pub fn call_library(&mut self, name: &str, arguments: &[&[Id]], results: &[Ty]) -> Parts {
        if self.abi.kernel {
            self.refuse(format!("a call to `{name}`"));
            return results.iter().map(|&ty| self.number(ty, 0)).collect();
        }
        let (mut placer, mut registers) = (Placer::for_arguments(self.abi), Registers::new());
        for argument in arguments {
            for (index, &part) in argument.iter().enumerate() {
                let shape = Shape::whole(self.ty(part));
                let to = placer.place(shape.ty, index + 2 == argument.len(), false);
                self.pass(part, (&shape, Extension::Any), to, &mut registers);
            }
        }
        self.outgoing = self.outgoing.max(placer.stack);
        let shapes: Shapes = results.iter().map(|&ty| Shape::whole(ty)).collect();
        let locations = self.result_locations(&shapes).unwrap_or_default();
        let callee = self.symbols.named(name);
        let callee = self.symbol(callee, 0);
        self.transfer(Op::Call, &[callee], &registers);
        self.results(&shapes, &locations, Extension::Any)
    }

    /// Lowers a call; `None` if it became a jump that ends the block.
    pub fn call(&mut self, inst: &ir::Inst, call: ir::Call, last: bool) -> Result<Option<Parts>> {
        let function = self.function;
        let operands = function.operands_of(inst);
        let (mut placer, mut registers) = (Placer::for_arguments(self.abi), Registers::new());
        let (shapes, word) = (self.shapes(inst.ty), self.word_shape());
        let locations = self.result_locations(&shapes);
        let mut memory = None;
        if locations.is_none() {
            let layout = self.module.types.layout(inst.ty);
            let address = self.reserve(layout.size, layout.align as u32)?;
            self.pass(
                address,
                (&word, Extension::Any),
                placer.place(word.ty, false, false),
                &mut registers,
            );
            memory = Some(address);
        }
        let mut copied = false;
        let passings = &function.passings[call.passings as usize..];
        for ((&value, passing), index) in operands[1..].iter().zip(passings).zip(0..) {
            let mut parts = self.parts(value)?;
            if let Some((size, align)) = self.by_value(passing) {
                let copy = if self.abi.by_value_on_stack {
                    let at =
                        Pointer::new(self.register(self.abi.stack_pointer), self.abi.stack_align);
                    at.plus(placer.place_bytes(size, align))
                } else {
                    Pointer::new(self.reserve(size, align)?, align)
                };
                let size = self.number(self.word, size as i64);
                self.copy_bytes("memcpy", copy, Pointer::new(parts[0], align), size);
                parts = Some(copy.base)
                    .filter(|_| !self.abi.by_value_on_stack)
                    .into_iter()
                    .collect();
                copied = true;
            }
            for (shape, &part) in self.shapes(function.ty(value)).iter().zip(&parts) {
                let to = placer.place(shape.passed(), shape.paired, index >= call.fixed);
                self.pass(part, (shape, passing.extension), to, &mut registers);
            }
            self.check_frame(placer.stack)?;
        }
        self.outgoing = self.outgoing.max(placer.stack);
        let (direct, callee) = match function.values[operands[0] as usize].constant {
            Some(Constant::Address(global, 0)) => (true, self.symbol(Symbol(global), 0)),
            _ => (false, self.scalar(operands[0])?),
        };
        let extends = [Extension::Any, call.result_extension].contains(&function.result_extension);
        let simple =
            placer.stack == 0 && !copied && memory.is_none() && !self.graph.needs.returns_twice;
        if last && call.tail != Tail::No && simple && extends {
            self.check_guard();
            if direct {
                self.transfer(Op::TailCall, &[callee], &registers);
            } else {
                registers.push((self.abi.tail_register, callee));
                let callee = self.register(self.abi.tail_register);
                self.transfer(Op::TailJump, &[callee], &registers);
            }
            self.end(Exit::None);
            return Ok(None);
        } else if call.tail == Tail::Must {
            return Err(Fault::unsupported(
                inst.at as usize,
                "`musttail` with values on the stack",
            ));
        }
        self.transfer(
            if direct { Op::Call } else { Op::CallIndirect },
            &[callee],
            &registers,
        );
        Ok(Some(match memory {
            Some(address) => self.load(inst.ty, address, self.natural_access(inst.ty), false),
            None => self.results(
                &shapes,
                &locations.unwrap_or_default(),
                call.result_extension,
            ),
        }))
    }

    fn natural_access(&self, ty: TypeId) -> ir::Access {
        ir::Access {
            align: self.module.types.layout(ty).align as u32,
            exact: false,
            fenced: false,
        }
    }

    pub fn leave(&mut self, parts: &[Id]) {
        let function = self.function;
        let (shapes, mut registers) = (self.shapes(function.result), Registers::new());
        if let Some(address) = self.result_memory {
            self.store(
                function.result,
                parts,
                address,
                self.natural_access(function.result),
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

    /// An integer as a C `int` or `size_t` argument.
    pub fn size_argument(&mut self, size: &Int) -> Id {
        self.resize_to(size, self.word, false)
    }
}
