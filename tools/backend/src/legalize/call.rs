//! Calls, with their arguments and results placed as the calling convention says.

use super::passing::{BoundValues, scalars};
use super::{Lowerer, Parts, Shape, Shapes, memory::Pointer};
use crate::error::Result;
use crate::ir::{self, CodeModel, IntExtension, Passing, Tail};
use crate::mir::graph::{Exit, Id, Op, Ty};
use crate::mir::symbols::Symbol;
use crate::target::convention::{Location, Placer};
use smallvec::SmallVec;

/// A call whose arguments are being placed.
struct Site<'a> {
    placer: Placer<'a>,
    registers: BoundValues,
    result: Returned,
    /// Whether an argument points into the caller's frame.
    copied: bool,
}

/// Where a call leaves its result.
enum Returned {
    InRegisters(SmallVec<[Location; 2]>),
    InMemory(Pointer),
}

impl<'a> Lowerer<'a, '_> {
    /// Puts values in their `registers`, and then calls, jumps or returns with `op`.
    pub fn transfer(&mut self, op: Op, operands: &[Id], registers: &[(u16, Id)]) {
        for &(register, value) in registers {
            self.node_with(Op::Argument, Ty::Void, &[value], register.into());
        }
        self.node(op, Ty::Void, operands);
    }

    /// Starts a call whose result has the parts `result`. If the result goes through memory, it has
    /// this size and alignment there.
    fn site(&mut self, result: &[Shape], size: u64, align: u32) -> Result<Site<'a>> {
        let locations = self.result_locations(result);
        let mut site = Site {
            placer: self.abi.place_arguments(),
            registers: BoundValues::new(),
            copied: locations.is_none(),
            result: Returned::InRegisters(locations.unwrap_or_default()),
        };
        if site.copied {
            let address = self.reserve(size, align)?;
            self.place_plain(&mut site, address, false, false);
            site.result = Returned::InMemory(Pointer::new(address, align));
        }
        Ok(site)
    }

    /// Places a part that has no attributes. It is `paired` if it is the low half of a scalar.
    fn place_plain(&mut self, site: &mut Site, part: Id, paired: bool, variadic: bool) {
        let shape = Shape::whole(self.ty(part));
        let to = site.placer.place(shape.ty, paired, variadic);
        self.pass(part, (&shape, IntExtension::Any), to, &mut site.registers);
    }

    /// The parts of the result of the call that has just been made.
    fn results(&mut self, site: &Site, shapes: &[Shape], extension: IntExtension) -> Parts {
        match site.result {
            Returned::InRegisters(ref locations) => {
                let sources = locations.iter().zip(shapes);
                let sources = sources.map(|(&location, &shape)| (location, shape, extension));
                self.receive(&sources.collect::<SmallVec<[_; 2]>>())
            }
            Returned::InMemory(at) => {
                let load =
                    |it: &Shape| self.load_part(it.ty, at.plus(it.offset), it.bytes(), false);
                shapes.iter().map(load).collect()
            }
        }
    }

    /// The operator that calls a function, and its operand.
    fn callee_named(&mut self, function: Symbol) -> (Op, Id) {
        match self.module.flags.code_model {
            CodeModel::Large => (Op::CallIndirect, self.own_address(function)),
            _ => (Op::Call, self.symbol(function, 0)),
        }
    }

    /// Calls a C function. Each argument is a scalar, and so is the result.
    pub fn call_library(&mut self, name: &str, arguments: &[&[Id]], results: &[Ty]) -> Parts {
        if let Some(custom) = self.custom {
            custom.refuse_call(self, name);
            return results.iter().map(|&ty| self.number(ty, 0)).collect();
        }
        let callee = self.symbols.named(name.as_bytes());
        let (op, callee) = self.callee_named(callee);
        let limbs = results.iter().zip(0..).map(|(&ty, limb)| Shape {
            offset: 8 * limb,
            ..Shape::whole(ty)
        });
        let shapes: Shapes = limbs.collect();
        let mut site = match self.site(&shapes, 8 * results.len() as u64, 16) {
            Ok(site) => site,
            Err(fault) => {
                self.refused.get_or_insert(fault);
                return results.iter().map(|&ty| self.number(ty, 0)).collect();
            }
        };
        for argument in arguments {
            for (index, &part) in argument.iter().enumerate() {
                self.place_plain(&mut site, part, index + 2 == argument.len(), false);
            }
        }
        self.outgoing = self.outgoing.max(site.placer.stack);
        self.transfer(op, &[callee], &site.registers);
        self.results(&site, &shapes, IntExtension::Any)
    }

    /// The alignment that the stack pointer needs for a call's `byval` arguments, if it is more
    /// than the usual one.
    pub fn realignment(&self, inst: &ir::Inst, call: ir::Call) -> Option<u32> {
        if !self.abi.row.by_value_on_stack {
            return None;
        }
        let passings = &self.function.passings[call.passings as usize..][..inst.operands.len() - 1];
        let aligns = passings.iter().filter_map(|it| Some(self.by_value(it)?.1));
        aligns.max().filter(|&align| align > self.abi.stack_align)
    }

    fn place_argument(
        &mut self,
        site: &mut Site,
        (value, passing): (ir::ValueId, &Passing),
        variadic: bool,
    ) -> Result<()> {
        let parts = self.parts(value)?;
        if let Some((size, align)) = self.by_value(passing) {
            let on_stack = self.abi.row.by_value_on_stack;
            let copy = match on_stack.then(|| site.placer.place_by_value(size, align)) {
                Some(offset) => self.outgoing().plus(offset),
                None => Pointer::new(self.reserve(size, align)?, align),
            };
            let size = self.number(self.word, size as i64);
            self.copy_bytes("memcpy", copy, Pointer::new(parts[0], align), size);
            if !on_stack {
                self.place_plain(site, copy.base, false, variadic);
            }
            site.copied = true;
            return Ok(());
        }
        let mut parts = parts.into_iter();
        for scalar in scalars(&self.shapes(self.function.ty(value))) {
            if !self.is_indirect(&scalar[0]) {
                for (shape, part) in scalar.iter().zip(&mut parts) {
                    let to = shape.place(&mut site.placer, variadic);
                    self.pass(part, (shape, passing.extension), to, &mut site.registers);
                }
                continue;
            }
            let copy = self.reserve(8 * scalar.len() as u64, self.abi.stack_align)?;
            for ((shape, part), limb) in scalar.iter().zip(&mut parts).zip(0..) {
                let part = self.widen(part, shape, passing.extension, Ty::I64);
                self.store_aligned(Pointer::new(copy, 8).plus(8 * limb), part, 8);
            }
            self.place_plain(site, copy, false, variadic);
            site.copied = true;
        }
        Ok(())
    }

    /// Lowers a call, and gives its result. `last` says that only a return follows. `None` if the
    /// call became a jump that ends the block.
    pub fn call(&mut self, inst: &ir::Inst, call: ir::Call, last: bool) -> Result<Option<Parts>> {
        let (function, shapes) = (self.function, self.shapes(inst.ty));
        let operands = function.operands_of(inst);
        let layout = (!shapes.is_empty()).then(|| self.module.types.layout(inst.ty));
        let (size, align) = layout.map_or((0, 1), |it| (it.size, it.align as u32));
        let mut site = self.site(&shapes, size, align)?;
        if let Some(align) = self.realignment(inst, call) {
            // The stack pointer may stay where this leaves it: the locals are found from `base`.
            let stack = self.stack_pointer();
            let aligned = self.op_by(Op::And, stack, -i64::from(align));
            self.set_stack_pointer(aligned);
        }
        let passings = &function.passings[call.passings as usize..];
        for (index, argument) in (0..).zip(operands[1..].iter().copied().zip(passings)) {
            self.place_argument(&mut site, argument, index >= call.fixed)?;
            self.check_frame(site.placer.stack)?;
        }
        self.outgoing = self.outgoing.max(site.placer.stack);
        let (op, callee) = match function.named_global(operands[0]) {
            Some(global) => self.callee_named(Symbol(global)),
            _ => (Op::CallIndirect, self.scalar(operands[0])?),
        };
        let extends =
            [IntExtension::Any, call.result_extension].contains(&function.result_extension);
        // A `va_list` may outlive its function's code, and it points into the frame.
        let frame_is_free = site.placer.stack == 0
            && !site.copied
            && !self.graph.needs.returns_twice
            && (!function.variadic || call.tail == Tail::Must);
        let is_wanted = call.tail == Tail::Must || !self.attributes.no_tail_calls;
        if last && is_wanted && frame_is_free && extends {
            self.tail_call(op, callee, site.registers);
            return Ok(None);
        } else if call.tail == Tail::Must {
            return Err(self.unsupported("`musttail` with values on the stack"));
        }
        self.transfer(op, &[callee], &site.registers);
        Ok(Some(self.results(&site, &shapes, call.result_extension)))
    }

    fn tail_call(&mut self, op: Op, callee: Id, mut registers: BoundValues) {
        self.check_guard();
        if op == Op::Call {
            self.transfer(Op::TailCall, &[callee], &registers);
        } else {
            registers.push((self.abi.tail_register, callee));
            let callee = self.register(self.abi.tail_register);
            self.transfer(Op::TailJump, &[callee], &registers);
        }
        self.end(Exit::None);
    }
}
