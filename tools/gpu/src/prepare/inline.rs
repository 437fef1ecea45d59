//! Replaces what has no rule by the description's routine for it.
//!
//! The routine for `fdiv float` is `@isagen.fdiv.f32`, and the one for `@llvm.exp.f64` is
//! `@isagen.exp.f64`. A routine has one `ret`, in its last block. What it calls as `@isagen.NAME`
//! is another routine, or else the operator `NAME`.

use isagen_backend::error::{Error, Fault, Result};
use isagen_backend::ir::{Binary, BlockId, Call, Cast, Function, Inst, Name, Op, TypeId, ValueId};
use isagen_backend::legalize::MAX_PIECES;
use isagen_backend::llvm::Reader;
use memchr::memmem;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// How deeply routines may use each other.
const MAX_DEPTH: u32 = 16;

/// The description's routines, each read when it is first needed.
pub struct Routines<'s> {
    texts: &'static [&'static str],
    known: FxHashMap<Vec<u8>, Found<'s>>,
}

type Found<'s> = Option<Rc<Function<'s>>>;

struct Inliner<'a, 's> {
    routines: &'a mut Routines<'s>,
    reader: &'a mut Reader<'s>,
    out: Function<'s>,
    /// The block being filled.
    block: BlockId,
    /// The line of the kernel that is being copied.
    at: u32,
    depth: u32,
}

/// What a function's values and blocks have become in its copy.
struct Renaming<'f, 's> {
    from: &'f Function<'s>,
    arguments: &'f [ValueId],
    first_value: u32,
    blocks: Vec<BlockId>,
}

impl Renaming<'_, '_> {
    fn value(&self, value: ValueId) -> ValueId {
        let argument = self.arguments.get(value as usize).copied();
        argument.unwrap_or(self.first_value + value)
    }
}

impl<'s> Routines<'s> {
    pub fn new(texts: &'static [&'static str]) -> Self {
        Self {
            texts,
            known: FxHashMap::default(),
        }
    }

    /// The routine `@isagen.NAME`, if there is one; or why its text cannot be read.
    fn find(&mut self, reader: &mut Reader<'s>, name: &[u8]) -> Result<Found<'s>, Error> {
        if let Some(known) = self.known.get(name) {
            return Ok(known.clone());
        }
        let needle = [b" @isagen.", name, b"("].concat();
        let finder = memmem::Finder::new(&needle);
        let found = self.texts.iter().find_map(|text| {
            let text = text.as_bytes();
            let line = |end| &text[memchr::memrchr(b'\n', &text[..end]).map_or(0, |it| it + 1)..];
            let mut lines = finder.find_iter(text).map(line);
            lines.find(|it| it.starts_with(b"define"))
        });
        let read = found.map(|text| reader.routine(text).map_err(|fault| fault.locate(text)));
        let routine = read.transpose()?.map(Rc::new);
        self.known.insert(name.into(), routine.clone());
        Ok(routine)
    }

    /// A copy of `kernel` in which the routines that it needs have been inlined.
    pub fn inline(
        &mut self,
        reader: &mut Reader<'s>,
        kernel: &Function<'s>,
    ) -> Result<Function<'s>> {
        // Room for the routines too.
        let out = Function {
            global: kernel.global,
            params: kernel.params.clone(),
            values: Vec::with_capacity(3 * kernel.values.len()),
            insts: Vec::with_capacity(3 * kernel.insts.len()),
            operands: Vec::with_capacity(3 * kernel.operands.len()),
            ..Function::default()
        };
        let mut inliner = Inliner {
            routines: self,
            reader,
            out,
            block: 0,
            at: 0,
            depth: 0,
        };
        inliner.new_block();
        inliner.copy(kernel, &[], None)?;
        Ok(inliner.out)
    }
}

impl<'s> Inliner<'_, 's> {
    fn error(&self, message: impl ToString) -> Fault {
        Fault::new(self.at as usize, message)
    }

    fn refusal(&self, what: impl std::fmt::Display) -> Fault {
        Fault::unsupported(self.at as usize, format!("{what} in a kernel"))
    }

    fn new_block(&mut self) -> BlockId {
        self.out.add_block(Name::Number(0))
    }

    fn push(&mut self, inst: &Inst, operands: &[u32]) {
        let start = self.out.operands.len() as u32;
        self.out.operands.extend(operands);
        self.out.insts.push(Inst {
            operands: start..self.out.operands.len() as u32,
            at: self.at,
            ..*inst
        });
        self.out.blocks[self.block as usize].insts.end = self.out.insts.len() as u32;
    }

    /// Sets `result` to what `op` makes of `value`.
    fn derive(&mut self, op: Op, value: ValueId, result: ValueId) {
        let inst = Inst {
            op,
            ty: self.out.ty(result),
            result,
            operands: 0..0,
            contract: false,
            at: 0,
        };
        self.push(&inst, &[value]);
    }

    fn resized(&mut self, value: ValueId, ty: TypeId, cast: Cast) -> ValueId {
        if self.out.ty(value) == ty {
            return value;
        }
        let result = self.out.add_value(ty, None);
        self.derive(Op::Cast(cast), value, result);
        result
    }

    /// Copies the function `from`, with `arguments` for its parameters and `result` for what it
    /// returns. Its entry block continues the block being filled.
    fn copy(
        &mut self,
        from: &Function<'s>,
        arguments: &[ValueId],
        result: Option<ValueId>,
    ) -> Result<()> {
        let first_value = self.out.values.len() as u32;
        self.out.values.extend(from.values.iter().cloned());
        for (&argument, parameter) in arguments.iter().zip(&from.values) {
            let uses = &mut self.out.values[argument as usize].uses;
            *uses = (*uses + parameter.uses).saturating_sub(1);
        }
        let mut blocks = vec![self.block];
        blocks.extend((1..from.blocks.len()).map(|_| self.new_block()));
        let copy = Renaming {
            from,
            arguments,
            first_value,
            blocks,
        };
        let mut order: Vec<_> = (0..from.blocks.len() as u32).collect();
        order.sort_by_key(|&block| from.blocks[block as usize].insts.start);

        let (mut ends, mut phis) = (copy.blocks.clone(), Vec::new());
        for block in order {
            if block != 0 {
                self.block = copy.blocks[block as usize];
                self.out.blocks[self.block as usize].insts.start = self.out.insts.len() as u32;
            }
            // A routine may end the entry block, where the frame's variables have to stay.
            let early = |inst: &&Inst| {
                block == 0
                    && matches!(inst.op, Op::Alloca { .. })
                    && from.int(from.operands_of(inst)[0]).is_some()
            };
            let insts = from.insts_of(block).iter();
            let late = insts.clone().filter(|it| !early(it));
            for inst in insts.filter(early).chain(late) {
                self.at = if self.depth == 0 { inst.at } else { self.at };
                match (inst.op, result) {
                    (Op::Return, Some(result)) => {
                        self.derive(Op::Freeze, copy.value(from.operands_of(inst)[0]), result)
                    }
                    (Op::Return, None) if self.depth > 0 => {}
                    _ => self.instruction(&copy, inst)?,
                }
                phis.extend((inst.op == Op::Phi).then(|| self.out.insts.len() - 1));
            }
            ends[block as usize] = self.block;
        }
        for phi in phis {
            for at in self.out.insts[phi].operands.clone().skip(1).step_by(2) {
                self.out.operands[at as usize] = ends[self.out.operands[at as usize] as usize];
            }
        }
        Ok(())
    }

    /// The operands through which an instruction may access memory. Lowering wants those as generic
    /// pointers, and finds their memory again from the cast.
    fn addresses(&self, op: Op, operands: &[ValueId]) -> Range<usize> {
        let is_bulk = |callee| {
            self.reader
                .module
                .global(callee)
                .name
                .starts_with(b"llvm.mem")
        };
        match op {
            Op::Load(_) | Op::Update(..) | Op::CompareExchange(_) => 0..1,
            Op::Store(_) => 1..2,
            Op::Call(_) if self.out.named_global(operands[0]).is_some_and(is_bulk) => {
                1..operands.len()
            }
            _ => 0..0,
        }
    }

    fn instruction(&mut self, copy: &Renaming<'_, 's>, inst: &Inst) -> Result<()> {
        let (from, given) = (copy.from, copy.from.operands_of(inst));
        let operand = |(index, &operand): (usize, &u32)| match (inst.op, index) {
            (Op::Jump, _) | (Op::Branch { .. } | Op::IndirectJump, 1..) => {
                copy.blocks[operand as usize]
            }
            (Op::Switch, _) if index % 2 == 1 => copy.blocks[operand as usize],
            (Op::Phi, _) if index % 2 == 1 => operand,
            (Op::Offset(_) | Op::Extract, 1..) | (Op::Insert, 2..) => operand,
            _ => copy.value(operand),
        };
        let mut operands: smallvec::SmallVec<[u32; 6]> =
            given.iter().enumerate().map(operand).collect();
        let mut inst = Inst {
            result: copy.value(inst.result),
            ..inst.clone()
        };
        for at in self.addresses(inst.op, &operands) {
            let ty = self.out.ty(operands[at]);
            if self.reader.module.types.space(ty).is_some() {
                operands[at] = self.resized(operands[at], TypeId::PTR, Cast::Space);
            }
        }
        match inst.op {
            Op::Binary(op) if self.binary(op, &inst, [operands[0], operands[1]])? => return Ok(()),
            Op::Offset(_) => {
                operands[1] = self.out.terms.len() as u32;
                let terms = from.terms_of(given).iter();
                let terms = terms.map(|&(index, stride)| (copy.value(index), stride));
                self.out.terms.extend(terms);
                operands[2] = self.out.terms.len() as u32;
            }
            Op::Call(call) => {
                let call = from.calls[call as usize];
                let passings = &from.passings[call.passings as usize..][..operands.len() - 1];
                let arguments = passings.iter().zip(&operands[1..]);
                let pointers = arguments.filter(|it| self.out.ty(*it.1) == TypeId::PTR);
                let align = pointers.map(|it| it.0.align.max(1)).min().unwrap_or(1);
                if self.call(&inst, &operands, align)? {
                    return Ok(());
                }
                inst.op = Op::Call(self.out.calls.len() as u32);
                self.out.calls.push(Call {
                    passings: self.out.passings.len() as u32,
                    ..call
                });
                self.out.passings.extend(passings);
            }
            _ => {}
        }
        self.push(&inst, &operands);
        Ok(())
    }

    /// Inlines the routine with this name, if there is one.
    fn routine(
        &mut self,
        name: &[u8],
        arguments: &[ValueId],
        (ty, result): (TypeId, ValueId),
    ) -> Result<bool> {
        let found = self.routines.find(self.reader, name).map_err(|why| {
            let name = name.escape_ascii();
            self.error(format!("cannot read the routine `{name}`: {why}"))
        });
        let Some(routine) = found? else {
            return Ok(false);
        };
        let wanted = (0..routine.params.len() as u32).map(|it| routine.ty(it));
        if routine.result != ty || !wanted.eq(arguments.iter().map(|&it| self.out.ty(it))) {
            return Err(self.error("the intrinsic is called with the wrong types"));
        } else if self.depth == MAX_DEPTH {
            return Err(self.error("the description's routines call each other without end"));
        }
        self.depth += 1;
        self.copy(&routine, arguments, (ty != TypeId::VOID).then_some(result))?;
        self.depth -= 1;
        Ok(true)
    }

    /// Inlines the routine for a division or a remainder. Gives false if the operation needs none.
    fn binary(&mut self, op: Binary, inst: &Inst, operands: [ValueId; 2]) -> Result<bool> {
        let (name, cast) = match op {
            Binary::Fdiv => ("fdiv", Cast::Bits),
            Binary::Frem => ("frem", Cast::Bits),
            Binary::Sdiv => ("sdiv", Cast::SignExtend),
            Binary::Srem => ("srem", Cast::SignExtend),
            Binary::Udiv => ("udiv", Cast::Resize),
            Binary::Urem => ("urem", Cast::Resize),
            _ => return Ok(false),
        };
        let by_constant = self.out.int(operands[1]).is_some_and(|it| it != 0);
        let (suffix, ty) = match (inst.ty, inst.ty.small_int()) {
            (TypeId::F32, _) => ("f32", inst.ty),
            (TypeId::F64, _) => ("f64", inst.ty),
            (_, 1..=64) if by_constant => return Ok(false),
            (_, 1..=32) => ("i32", TypeId::I32),
            (_, 33..=64) => ("i64", TypeId::I64),
            _ => ("", inst.ty),
        };
        let arguments = operands.map(|it| self.resized(it, ty, cast));
        let result = match ty == inst.ty {
            true => inst.result,
            false => self.out.add_value(ty, None),
        };
        let routine = format!("{name}.{suffix}");
        if !self.routine(routine.as_bytes(), &arguments, (ty, result))? {
            let ty = self.reader.module.types.show(inst.ty);
            return Err(self.refusal(format!("`{name} {ty}`")));
        } else if result != inst.result {
            self.derive(Op::Cast(Cast::Resize), result, inst.result);
        }
        Ok(true)
    }

    /// Inlines the routine for a call, whose pointers have at least the alignment `align`. Gives
    /// false for an intrinsic or an operator with no routine, and refuses any other call.
    fn call(&mut self, inst: &Inst, operands: &[ValueId], align: u32) -> Result<bool> {
        let Some(callee) = self.out.named_global(operands[0]) else {
            return Err(self.refusal("a call through a pointer"));
        };
        let name = self.reader.module.global(callee).name.clone();
        let own = name.strip_prefix(b"isagen.").filter(|_| self.depth > 0);
        let Some(name) = own.or(name.strip_prefix(b"llvm.")) else {
            return Err(self.refusal(format!("a call to `{}`", name.escape_ascii())));
        };
        let (arguments, result) = (&operands[1..], (inst.ty, inst.result));
        let (Some(kind @ (b"memcpy." | b"memset.")), &[to, from, size, _]) =
            (name.get(..7), arguments)
        else {
            return self.routine(name, arguments, result);
        };
        let bytes = self.out.int(size).map(|it| it as u64);
        let step = u64::from(align.min(8));
        let few = bytes
            .is_some_and(|it| it / step + u64::from((it % step).count_ones()) <= MAX_PIECES as u64);
        // Lowering refuses a size that is no integer, and the variants for atomic elements.
        let is_usual = self.reader.module.types.is_int(self.out.ty(size))
            && !name[7..].starts_with(b"element");
        if !is_usual || few && (kind == b"memcpy." || self.out.int(from).is_some()) {
            return Ok(false);
        }
        let by_words = align >= 4 && bytes.is_some_and(|it| it % 4 == 0);
        let piece: &[u8] = if by_words { b"i32" } else { b"i8" };
        let size = self.resized(size, TypeId::I64, Cast::Resize);
        self.routine(&[kind, piece].concat(), &[to, from, size], result)
    }
}
