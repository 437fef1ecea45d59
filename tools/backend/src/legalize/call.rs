//! Calls, with their arguments and results placed as the calling convention says.

use super::passing::{BoundValues, Cargo, Carrier, Carriers};
use super::{Lowerer, Parts, memory::Pointer};
use crate::error::Result;
use crate::ir::{self, CodeModel, IntExtension, Passing, Tail, TypeId};
use crate::mir::graph::{Exit, Id, Op, Ty};
use crate::mir::symbols::Symbol;
use crate::target::placer::Placer;

/// An argument of a library function: its type and its parts.
pub type Argument<'p> = (TypeId, &'p [Id]);

/// A call whose arguments are being placed.
struct Site<'a> {
    placer: Placer<'a>,
    registers: BoundValues,
    /// Where the result is stored, if it does not fit its registers.
    result_memory: Option<Id>,
    /// Whether an argument points into the caller's frame.
    copied: bool,
}

impl<'a> Lowerer<'a, '_> {
    /// Puts values in their `registers`, and then calls, jumps or returns with `op`.
    pub fn transfer(&mut self, op: Op, operands: &[Id], registers: &[(u16, Id)]) {
        for &(register, value) in registers {
            self.node_with(Op::Argument, Ty::Void, &[value], register.into());
        }
        self.node(op, Ty::Void, operands);
    }

    /// Starts a call, with no arguments yet.
    #[inline]
    fn site(&self) -> Site<'a> {
        Site {
            placer: self.abi.place_arguments(),
            registers: BoundValues::new(),
            result_memory: None,
            copied: false,
        }
    }

    /// Passes memory for a result of the type `ty`, if that does not fit its registers.
    #[inline]
    fn add_result_pointer(&mut self, site: &mut Site, ty: TypeId) -> Result<()> {
        if self.returns_in_memory(ty) {
            let layout = self.module.types.layout(ty);
            let address = self.reserve(layout.size, layout.align as u32)?;
            let carrier =
                Carrier::whole(site.placer.place_result_pointer(), self.word, Cargo::Part);
            self.pass(address, &carrier, &mut site.registers);
            (site.result_memory, site.copied) = (Some(address), true);
        }
        Ok(())
    }

    /// Places the next argument, and passes it.
    fn add_argument(
        &mut self,
        site: &mut Site,
        (ty, parts): Argument,
        passing: &Passing,
    ) -> Result<()> {
        let (shapes, mut carriers) = (self.shapes(ty), Carriers::new());
        self.place_argument(&mut site.placer, (ty, &shapes, passing), &mut carriers);
        site.copied |= self.send((&shapes, parts), &carriers, &mut site.registers)?;
        Ok(())
    }

    /// The parts of the result, of the type `ty`, of the call that has just been made.
    fn results(&mut self, site: &Site, ty: TypeId, extension: IntExtension) -> Parts {
        if ty == TypeId::VOID {
            return Parts::new();
        } else if let Some(address) = site.result_memory {
            return self.load(ty, address, self.natural_access(ty), false);
        } else if let Some(carrier) = self.place_plain(&mut self.abi.place_results(), ty, extension)
        {
            return self.receive(&[carrier]);
        }
        let shapes = self.shapes(ty);
        let carriers = self.place_result(&shapes, extension).unwrap_or_default();
        let received = self.receive(&carriers);
        self.gather(&shapes, &mut carriers.iter().zip(received))
    }

    /// The operator that calls a function, and its operand.
    fn callee_named(&mut self, function: Symbol) -> (Op, Id) {
        match self.module.flags.code_model {
            CodeModel::Large => (Op::CallIndirect, self.own_address(function)),
            _ => (Op::Call, self.symbol(function, 0)),
        }
    }

    /// Calls the C function `name`, whose result has the type `result`.
    pub fn call_library(&mut self, name: &str, arguments: &[Argument], result: TypeId) -> Parts {
        if let Some(custom) = self.custom {
            custom.refuse_call(self, name);
            return self.zero(result);
        }
        let callee = self.symbols.named(name.as_bytes());
        let callee = self.callee_named(callee);
        self.call_plainly(callee, arguments, result)
    }

    /// Calls by an operator and its operand, with arguments that have no attributes.
    pub fn call_plainly(
        &mut self,
        (op, callee): (Op, Id),
        arguments: &[Argument],
        result: TypeId,
    ) -> Parts {
        let (mut site, plain) = (self.site(), Passing::default());
        let placed = self.add_result_pointer(&mut site, result).and_then(|()| {
            arguments
                .iter()
                .try_for_each(|&it| self.add_argument(&mut site, it, &plain))
        });
        if let Err(fault) = placed {
            self.refused.get_or_insert(fault);
            return self.zero(result);
        }
        self.outgoing = self.outgoing.max(site.placer.stack);
        self.transfer(op, &[callee], &site.registers);
        self.results(&site, result, IntExtension::Any)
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

    /// Copies the `byval` argument at `from`, and passes the copy.
    fn add_by_value(&mut self, site: &mut Site, from: Id, (size, align): (u64, u32)) -> Result<()> {
        let on_stack = self.abi.row.by_value_on_stack;
        let copy = match on_stack.then(|| site.placer.place_by_value(size, align)) {
            Some(offset) => self.outgoing().plus(offset),
            None => Pointer::new(self.reserve(size, align)?, align),
        };
        let size = self.number(self.word, size as i64);
        self.copy_bytes("memcpy", copy, Pointer::new(from, align), size);
        site.copied = true;
        match on_stack {
            true => Ok(()),
            false => self.add_argument(site, (TypeId::PTR, &[copy.base]), &Passing::default()),
        }
    }

    /// Lowers a call, and gives its result. `last` says that only a return follows. `None` if the
    /// call became a jump that ends the block.
    pub fn call(&mut self, inst: &ir::Inst, call: ir::Call, last: bool) -> Result<Option<Parts>> {
        let (function, mut site) = (self.function, self.site());
        self.add_result_pointer(&mut site, inst.ty)?;
        let operands = function.operands_of(inst);
        if let Some(align) = self.realignment(inst, call) {
            // The stack pointer may stay where this leaves it: the locals are found from `base`.
            let stack = self.stack_pointer();
            let aligned = self.op_by(Op::And, stack, -i64::from(align));
            self.set_stack_pointer(aligned);
        }
        let passings = &function.passings[call.passings as usize..];
        for (index, (&value, passing)) in (0..).zip(operands[1..].iter().zip(passings)) {
            if index == call.fixed {
                site.placer.start_variadic();
            }
            if passing.is_plain()
                && let Some(carrier) =
                    self.place_plain(&mut site.placer, function.ty(value), passing.extension)
            {
                let value = self.scalar(value)?;
                self.pass(value, &carrier, &mut site.registers);
                continue;
            }
            let parts = self.parts(value)?;
            match self.by_value(passing) {
                Some(layout) => self.add_by_value(&mut site, parts[0], layout)?,
                None => self.add_argument(&mut site, (function.ty(value), &parts), passing)?,
            }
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
        Ok(Some(self.results(&site, inst.ty, call.result_extension)))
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
