//! The builder of one function: its blocks and variables, and the checks of its shape.

use super::error::BuildError;
use super::program::{Body, Owner, Program};
use super::types::{Type, passing};
use super::variables::Variables;
use crate::error::{Fault, Result};
use crate::ir::build::{Builder, Operation};
use crate::ir::flow::NONE;
use crate::ir::{BlockId, Constant, GlobalId, Inst, Name, Op, TypeId, ValueId};

/// A parameter, a constant or the result of an instruction, in one function.
///
/// It may be used wherever every path from the entry has passed its instruction. A value that
/// depends on the path goes through a [`Variable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) id: ValueId,
    /// The block that defines the value; the entry for one that may be used anywhere.
    home: BlockId,
    owner: Owner,
}

/// A basic block of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    id: BlockId,
    owner: Owner,
}

impl Block {
    /// The number by which errors name the block. The entry is 0, and the others follow in the order
    /// in which they were made.
    pub fn index(self) -> u32 {
        self.id
    }
}

/// A local variable of one function, which may be set any number of times. It has no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    id: u32,
    owner: Owner,
}

/// A use of a value outside the block that defines it.
struct DistantUse {
    home: BlockId,
    block: BlockId,
    at: usize,
}

/// What is noted while a function is built, in memory that the next function uses again.
#[derive(Default)]
pub(super) struct Scratch {
    variables: Variables,
    distant_uses: Vec<DistantUse>,
    /// The blocks that have been started, in the order of their instructions.
    started: Vec<BlockId>,
    /// For each block, the position of the first branch to it; 0 if there is none.
    first_branches: Vec<usize>,
    /// The instructions that go at the start of blocks once all are built, each after its block.
    pub heads: Vec<(BlockId, Inst)>,
}

/// Builds the body of one function, block by block.
///
/// Each block ends in [`jump`](Self::jump), [`branch`](Self::branch), [`switch`](Self::switch),
/// [`ret`](Self::ret) or [`trap`](Self::trap), and only then may [another](Self::switch_to) start.
/// No method panics or returns an error: [`finish`](Self::finish) reports the first mistake, with
/// its place.
#[must_use = "a function has no body until `finish` is called"]
pub struct FunctionBuilder<'p> {
    pub(super) program: &'p mut Program,
    pub(super) body: Body,
    owner: Owner,
    /// Whether the current block has yet to end.
    is_open: bool,
    /// The first mistake. Nothing is added after it.
    error: Option<Fault>,
}

impl<'p> FunctionBuilder<'p> {
    pub(super) fn new(program: &'p mut Program, global: GlobalId) -> Self {
        let mut body = program.spare.pop().unwrap_or_default();
        let function = &mut body.function;
        let signature = &program.declarations[global as usize].signature;
        function.clear();
        (function.global, function.result) = (global, signature.result_id());
        function.result_extension = passing(function.result).extension;
        for ty in &signature.parameters {
            function.params.push(passing(ty.id()));
            function.add_value(ty.id(), None);
        }
        let scratch = &mut program.scratch;
        scratch.variables.clear();
        scratch.distant_uses.clear();
        scratch.started.clear();
        scratch.first_branches.clear();
        scratch.heads.clear();
        let mut builder = Self {
            program,
            body,
            owner: Owner::new(),
            is_open: false,
            error: None,
        };
        let entry = builder.block();
        builder.start(entry.id);
        builder
    }

    /// The parameter with this index, from 0.
    #[track_caller]
    pub fn parameter(&mut self, index: usize) -> Value {
        match self.body.function.params.len() {
            count if index < count => self.anywhere(index as u32),
            count => self.refuse(format!("there is no parameter {index}, but only {count}")),
        }
    }

    /// A new block, which can be branched to before it is [filled](Self::switch_to).
    pub fn block(&mut self) -> Block {
        self.program.scratch.first_branches.push(0);
        let id = self.body.function.add_block(Name::Number(0));
        let owner = self.owner;
        Block { id, owner }
    }

    /// Makes `block`, which has to be empty, the one that instructions are added to.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        let id = block.id;
        if block.owner != self.owner {
            self.refuse("the block belongs to another function");
        } else if self.is_open {
            self.refuse(format!("block {id} starts before this block has ended"));
        } else if !self.body.function.blocks[id as usize].insts.is_empty() {
            self.refuse(format!("block {id} has already been filled"));
        } else {
            self.start(id);
        }
    }

    /// Whether the current block has ended, so that nothing more can be added to it.
    pub fn has_ended(&self) -> bool {
        !self.is_open
    }

    /// A new variable, which every path has to [set](Self::set) before it [gets](Self::get) it.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let id = self.program.scratch.variables.add(ty.id());
        let owner = self.owner;
        Variable { id, owner }
    }

    /// Gives `variable` a new value.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.step(&[value], |this, at| {
            let id = this.own_variable(variable, at)?;
            let (variables, function) =
                (&mut this.program.scratch.variables, &mut this.body.function);
            let ty = variables.set(id, function.current, value.id);
            this.builder(at)
                .expect("the variable's new value", value.id, ty)?;
            Ok(value)
        });
    }

    /// The value that `variable` has here.
    #[inline]
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        self.step(&[], |this, at| {
            let id = this.own_variable(variable, at)?;
            let value = (this.program.scratch.variables).get(id, &mut this.body.function, at);
            Ok(this.here(value))
        })
    }

    /// Checks the function, and adds it to the program.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), BuildError> {
        if self.is_open {
            self.refuse("the block does not end in `jump`, `branch`, `switch`, `ret` or `trap`");
        }
        if let Err(fault) = self.error.take().map_or_else(|| self.complete(), Err) {
            self.program.spare.push(self.body);
            return Err(self.program.locate(fault));
        }
        self.program.declarations[self.body.function.global as usize].lacks_body = false;
        self.program.bodies.push(self.body);
        Ok(())
    }

    /// Checks what depends on the whole function, and puts it in SSA form.
    fn complete(&mut self) -> Result<()> {
        for id in 0..self.body.function.blocks.len() {
            if !self.body.function.blocks[id].insts.is_empty() {
                continue;
            } else if let at @ 1.. = self.program.scratch.first_branches[id] {
                return Err(Fault::new(at, format!("block {id} is never filled")));
            }
            self.start(id as BlockId);
            (self.builder(0)).append((Op::Unreachable, TypeId::VOID), 0, false)?;
        }
        let (Body { function, flow }, scratch) = (&mut self.body, &mut self.program.scratch);
        flow.analyse(&self.program.module, function);
        for &DistantUse { home, block, at } in &scratch.distant_uses {
            let is_reached = |block| flow.block(block).rank != NONE;
            if is_reached(block) && !(is_reached(home) && flow.dominates(home, block)) {
                let message = format!(
                    "an operand comes from block {home}, which not every path to here passes; \
                     use a variable"
                );
                return Err(Fault::new(at, message));
            }
        }
        (scratch.variables).resolve(function, flow, &mut scratch.heads)?;
        function.prepend(&scratch.started, &mut scratch.heads);
        Ok(())
    }

    fn start(&mut self, block: BlockId) {
        self.body.function.start_block(block);
        self.program.scratch.started.push(block);
        (self.program.calls).enter(self.body.function.global, Some(block));
        self.is_open = true;
    }

    /// Notes a mistake of the caller's, unless there was one before, and gives a value that stands
    /// in for a result.
    #[cold]
    #[track_caller]
    pub(super) fn refuse(&mut self, message: impl ToString) -> Value {
        let at = self.program.calls.add();
        self.fail(Fault::new(at, message))
    }

    #[cold]
    fn fail(&mut self, fault: Fault) -> Value {
        self.error.get_or_insert(fault);
        self.anywhere(NONE)
    }

    /// Runs `add`, which uses `inputs` in the current block, with the caller's position.
    #[inline(always)]
    #[track_caller]
    pub(super) fn step(
        &mut self,
        inputs: &[Value],
        add: impl FnOnce(&mut Self, usize) -> Result<Value>,
    ) -> Value {
        if !self.is_open || self.error.is_some() {
            return self.refuse("the block has already ended; `switch_to` another");
        }
        let at = self.program.calls.add();
        let checked = inputs.iter().try_for_each(|&it| self.note_use(it, at));
        (checked.and_then(|()| add(self, at))).unwrap_or_else(|fault| self.fail(fault))
    }

    /// Checks that `value` is this function's, and notes a use that its block has to dominate.
    #[inline(always)]
    pub(super) fn note_use(&mut self, value: Value, at: usize) -> Result<()> {
        let (home, block) = (value.home, self.body.function.current);
        if value.owner != self.owner {
            return Err(Fault::new(at, "an operand belongs to another function"));
        } else if home != block && home != 0 {
            (self.program.scratch.distant_uses).push(DistantUse { home, block, at });
        }
        Ok(())
    }

    /// Appends the instruction that `make` describes, and gives its result.
    #[inline(always)]
    pub(super) fn append(
        &mut self,
        at: usize,
        make: impl FnOnce(&mut Builder) -> Result<Operation>,
    ) -> Result<Value> {
        let mut builder = self.builder(at);
        let operation @ (op, ty) = make(&mut builder)?;
        let result = match ty {
            TypeId::VOID => 0,
            _ => builder.function.add_value(ty, None),
        };
        builder.append(operation, result, false)?;
        self.is_open = !op.ends_block();
        Ok(self.here(result))
    }

    #[inline(always)]
    pub(super) fn builder(&mut self, at: usize) -> Builder<'_, 'static> {
        Builder {
            function: &mut self.body.function,
            types: &self.program.module.types,
            at,
        }
    }

    /// The id of `block`, to which the instruction at the position `at` branches.
    #[inline]
    pub(super) fn target(&mut self, block: Block, at: usize) -> Result<BlockId> {
        if block.owner != self.owner {
            return Err(Fault::new(at, "a target belongs to another function"));
        }
        let first = &mut self.program.scratch.first_branches[block.id as usize];
        *first = if *first == 0 { at } else { *first };
        Ok(block.id)
    }

    #[inline]
    fn own_variable(&self, variable: Variable, at: usize) -> Result<u32> {
        match variable.owner == self.owner {
            true => Ok(variable.id),
            false => Err(Fault::new(at, "the variable belongs to another function")),
        }
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: TypeId, constant: Constant) -> Value {
        let id = self.body.function.add_value(ty, Some(constant));
        self.anywhere(id)
    }

    /// The handle of a value that every block may use.
    #[inline]
    pub(super) fn anywhere(&self, id: ValueId) -> Value {
        let (home, owner) = (0, self.owner);
        Value { id, home, owner }
    }

    /// The handle of a value that the current block defines.
    #[inline]
    fn here(&self, id: ValueId) -> Value {
        let (home, owner) = (self.body.function.current, self.owner);
        Value { id, home, owner }
    }
}
