//! Replaces what has no rule by the description's routine for it.
//!
//! The routine for `fdiv float` is `@isagen.fdiv.f32`, and that for `@llvm.exp.f64` is
//! `@isagen.exp.f64`. It has one `ret`, in its last block. What it calls as `@isagen.NAME` is another
//! routine, or else the operator `NAME`.

use isagen_backend::error::{Fault, Result};
use isagen_backend::ir::{
    Binary, Block, BlockId, Call, Cast, Constant, Function, Inst, Name, Op, TypeId, Value, ValueId,
};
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
    known: FxHashMap<Vec<u8>, Option<Rc<Function<'s>>>>,
}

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
struct Copy<'f, 's> {
    from: &'f Function<'s>,
    arguments: &'f [ValueId],
    first_value: u32,
    blocks: Vec<BlockId>,
}

impl Copy<'_, '_> {
    fn value(&self, value: ValueId) -> ValueId {
        self.arguments
            .get(value as usize)
            .copied()
            .unwrap_or(self.first_value + value)
    }
}

impl<'s> Routines<'s> {
    pub fn new(texts: &'static [&'static str]) -> Self {
        Self {
            texts,
            known: FxHashMap::default(),
        }
    }

    fn find(
        &mut self,
        reader: &mut Reader<'s>,
        name: &[u8],
        at: u32,
    ) -> Result<Option<Rc<Function<'s>>>> {
        if let Some(known) = self.known.get(name) {
            return Ok(known.clone());
        }
        let needle = [b" @isagen.", name, b"("].concat();
        let finder = memmem::Finder::new(&needle);
        let found = self
            .texts
            .iter()
            .map(|text| text.as_bytes())
            .find_map(|text| {
                let line = |end| memchr::memrchr(b'\n', &text[..end]).map_or(0, |it| it + 1);
                let start = finder
                    .find_iter(text)
                    .map(line)
                    .find(|&it| text[it..].starts_with(b"define"))?;
                Some(&text[start..])
            });
        let read = found
            .map(|text| reader.routine(text).map_err(|fault| fault.locate(text)))
            .transpose();
        let why = |error| format!("cannot read the routine `{}`: {error}", name.escape_ascii());
        let routine = read
            .map_err(|error| Fault::new(at as usize, why(error)))?
            .map(Rc::new);
        self.known.insert(name.into(), routine.clone());
        Ok(routine)
    }

    /// A copy of `kernel` with its routines in it.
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
    fn new_block(&mut self) -> BlockId {
        self.out.blocks.push(Block {
            name: Name::Number(0),
            insts: 0..0,
            address: None,
        });
        self.out.blocks.len() as u32 - 1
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

    fn new_value(&mut self, ty: TypeId) -> ValueId {
        self.out.values.push(Value {
            ty,
            uses: 1,
            constant: None,
        });
        self.out.values.len() as u32 - 1
    }

    fn resized(&mut self, value: ValueId, ty: TypeId, cast: Cast) -> ValueId {
        if self.out.ty(value) == ty {
            return value;
        }
        let result = self.new_value(ty);
        self.derive(Op::Cast(cast), value, result);
        result
    }

    /// Copies `from`, whose entry goes on with the block being filled.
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
        let copy = Copy {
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
            for inst in insts
                .clone()
                .filter(early)
                .chain(insts.filter(|it| !early(it)))
            {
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
        let globals = &self.reader.module.globals;
        match op {
            Op::Load(_) | Op::Update(..) | Op::CompareExchange(_) => 0..1,
            Op::Store(_) => 1..2,
            Op::Call(_) => match self.out.values[operands[0] as usize].constant {
                Some(Constant::Address(callee, _))
                    if globals[callee as usize].name.starts_with(b"llvm.mem") =>
                {
                    1..operands.len()
                }
                _ => 0..0,
            },
            _ => 0..0,
        }
    }

    fn instruction(&mut self, copy: &Copy<'_, 's>, inst: &Inst) -> Result<()> {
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
            if self
                .reader
                .module
                .types
                .space(self.out.ty(operands[at]))
                .is_some()
            {
                operands[at] = self.resized(operands[at], TypeId::PTR, Cast::Space);
            }
        }
        match inst.op {
            Op::Binary(op) if self.binary(op, &inst, [operands[0], operands[1]])? => return Ok(()),
            Op::Offset(_) => {
                operands[1] = self.out.terms.len() as u32;
                let terms = from.terms[given[1] as usize..given[2] as usize].iter();
                self.out
                    .terms
                    .extend(terms.map(|&(index, stride)| (copy.value(index), stride)));
                operands[2] = self.out.terms.len() as u32;
            }
            Op::Call(call) => {
                let call = from.calls[call as usize];
                let passings = &from.passings[call.passings as usize..][..operands.len() - 1];
                let align = passings
                    .iter()
                    .zip(&operands[1..])
                    .filter(|it| self.out.ty(*it.1) == TypeId::PTR);
                let align = align.map(|it| it.0.align.max(1)).min().unwrap_or(1);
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
        let Some(routine) = self.routines.find(self.reader, name, self.at)? else {
            return Ok(false);
        };
        let wanted = (0..routine.params.len() as u32).map(|it| routine.ty(it));
        if routine.result != ty || !wanted.eq(arguments.iter().map(|&it| self.out.ty(it))) {
            return Err(Fault::new(
                self.at as usize,
                "the intrinsic is called with the wrong types",
            ));
        } else if self.depth == MAX_DEPTH {
            return Err(Fault::new(
                self.at as usize,
                "the description's routines call each other without end",
            ));
        }
        self.depth += 1;
        self.copy(&routine, arguments, (ty != TypeId::VOID).then_some(result))?;
        self.depth -= 1;
        Ok(true)
    }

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
        let result = if ty == inst.ty {
            inst.result
        } else {
            self.new_value(ty)
        };
        if !self.routine(
            format!("{name}.{suffix}").as_bytes(),
            &arguments,
            (ty, result),
        )? {
            let ty = self.reader.module.types.show(inst.ty);
            return Err(Fault::unsupported(
                self.at as usize,
                format!("`{name} {ty}` in a kernel"),
            ));
        } else if result != inst.result {
            self.derive(Op::Cast(Cast::Resize), result, inst.result);
        }
        Ok(true)
    }

    /// Inlines a call if it has a routine, and refuses it unless lowering may know it.
    fn call(&mut self, inst: &Inst, operands: &[ValueId], align: u32) -> Result<bool> {
        let Some(Constant::Address(callee, 0)) = self.out.values[operands[0] as usize].constant
        else {
            return Err(Fault::unsupported(
                self.at as usize,
                "a call through a pointer in a kernel",
            ));
        };
        let name = self.reader.module.globals[callee as usize].name.clone();
        let own = name.strip_prefix(b"isagen.").filter(|_| self.depth > 0);
        let Some(name) = own.or(name.strip_prefix(b"llvm.")) else {
            return Err(Fault::unsupported(
                self.at as usize,
                format!("a call to `{}` in a kernel", name.escape_ascii()),
            ));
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
        if few && (kind == b"memcpy." || self.out.int(from).is_some())
            || self.out.ty(size).small_int() == 0
        {
            return Ok(false);
        }
        let piece: &[u8] = if align >= 4 && bytes.is_some_and(|it| it % 4 == 0) {
            b"i32"
        } else {
            b"i8"
        };
        let size = self.resized(size, TypeId::I64, Cast::Resize);
        self.routine(&[kind, piece].concat(), &[to, from, size], result)
    }
}
