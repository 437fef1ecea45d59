//! What a kernel lowers in its own way, to operators that the description declares.

mod atomic;
mod flush;
mod logic;
mod parameters;
mod pointers;

use crate::prepare::KernelFacts;
use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::error::{Fault, Result};
use isagen_backend::ir::{self, Binary, GlobalId, TypeId, ValueId};
use isagen_backend::legalize::{Custom, Intrinsic, Lowerer, Parts, Pointer};
use isagen_backend::mir::graph::{Id, Motion, Node, Ty};
use isagen_runtime::select::Operator;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};

/// What is known of the kernel that is being lowered.
pub struct Kernel<'a> {
    facts: &'a KernelFacts,
    vocabulary: &'a Vocabulary,
    /// The node that gives the start of shared memory.
    shared_base: Cell<Id>,
    /// The values that point into `byval` parameters, with their addresses in constant memory.
    in_parameters: RefCell<FxHashMap<ValueId, u32>>,
    /// Whether a thread may be spinning until another acts. No thread may then wait at a
    /// convergence barrier.
    pub waits: Cell<bool>,
}

impl<'a> Kernel<'a> {
    pub fn new(facts: &'a KernelFacts, vocabulary: &'a Vocabulary) -> Self {
        Self {
            facts,
            vocabulary,
            shared_base: Cell::default(),
            in_parameters: RefCell::default(),
            waits: Cell::default(),
        }
    }

    fn on<'k, 'l, 's>(&'k self, out: &'k mut Lowerer<'l, 's>) -> Builder<'k, 'l, 's> {
        Builder { kernel: self, out }
    }
}

impl Custom for Kernel<'_> {
    fn parameters(&self, out: &mut Lowerer) -> Result<()> {
        self.on(out).kernel_parameters(&self.facts.parameters)
    }

    fn instruction(&self, out: &mut Lowerer, index: u32, inst: &ir::Inst) -> Result<Option<Parts>> {
        self.on(out).in_kernel(index, inst)
    }

    fn refuse_call(&self, out: &mut Lowerer, name: &str) {
        self.on(out).refuse(format!("a call to `{name}`"));
    }

    fn flushes_singles(&self) -> bool {
        self.facts.flushes
    }

    fn global_address(&self, out: &mut Lowerer, global: GlobalId, addend: i64) -> Id {
        self.on(out).kernel_global(global, addend)
    }

    fn stack_pointer_cast(&self, out: &mut Lowerer, address: Id) -> Id {
        self.on(out).pointer_into(Space::Local, address)
    }

    fn change_space(&self, out: &mut Lowerer, pointer: Id, from: TypeId, to: TypeId) -> Id {
        self.on(out).change_space(pointer, from, to)
    }

    fn access_address(&self, out: &mut Lowerer, at: Pointer) -> Id {
        self.on(out).kernel_address(at)
    }

    fn compare_exchange(&self, out: &mut Lowerer, address: Id, expected: Id, new: Id) -> Id {
        self.on(out).exchange(address, expected, new)[0]
    }

    fn phi_type(&self, phi: ValueId, usual: Ty) -> Ty {
        self.facts.spaces[phi as usize].address(usual)
    }

    fn phi_input(&self, out: &mut Lowerer, phi: ValueId, pointer: Id) -> Id {
        let space = self.facts.spaces[phi as usize];
        self.on(out).address_within(space, pointer)
    }
}

/// The back end's [`Lowerer`], with the further methods that a kernel needs.
struct Builder<'k, 'l, 's> {
    kernel: &'k Kernel<'k>,
    out: &'k mut Lowerer<'l, 's>,
}

impl<'l, 's> Deref for Builder<'_, 'l, 's> {
    type Target = Lowerer<'l, 's>;

    fn deref(&self) -> &Self::Target {
        self.out
    }
}

impl DerefMut for Builder<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.out
    }
}

impl Builder<'_, '_, '_> {
    /// Notes that the current instruction cannot be compiled. Lowering goes on regardless.
    pub fn refuse(&mut self, what: impl std::fmt::Display) {
        let refusal = self.refusal(what);
        self.refused.get_or_insert(refusal);
    }

    fn operator(&self, name: &str) -> Option<Operator> {
        self.operators.selector().operator(name)
    }

    /// A node of an operator that the description declares.
    fn apply(&mut self, operator: Operator, (ty, motion): (Ty, Motion), operands: &[Id]) -> Id {
        self.push(Node::declared(operator, ty, operands).with_motion(motion))
    }

    /// A node of the operator with this name.
    fn declared(&mut self, name: &str, kind: (Ty, Motion), operands: &[Id]) -> Id {
        let operator = self.operator(name).unwrap_or_else(|| {
            self.refuse(format!("the operator `{name}`"));
            Operator(u16::MAX)
        });
        self.apply(operator, kind, operands)
    }

    /// Lowers an instruction in a kernel's own way, or gives `None` to have it lowered as usual.
    pub fn in_kernel(&mut self, index: u32, inst: &ir::Inst) -> Result<Option<Parts>> {
        let function = self.function;
        let operands = function.operands_of(inst);
        self.pause_before(inst);
        if self.flushes()
            && let Some(parts) = self.with_flush(inst, operands)?
        {
            return Ok(Some(parts));
        }
        let node = match inst.op {
            ir::Op::Offset(offset) => self.kernel_offset(inst, operands, offset)?,
            ir::Op::Phi if inst.ty == TypeId::PTR => {
                let inner = self.plain_phi(index);
                self.pointer_into(self.kernel.facts.spaces[inst.result as usize], inner)
            }
            ir::Op::Select if inst.ty == TypeId::PTR => {
                let (condition, (space, [a, b])) = (
                    self.scalar(operands[0])?,
                    self.within_one_space(&operands[1..])?,
                );
                let chosen = self.choose(condition, &[a], &[b])[0];
                self.pointer_into(space, chosen)
            }
            ir::Op::Compare(compare) if function.ty(operands[0]) == TypeId::PTR => {
                let (_, [a, b]) = self.within_one_space(operands)?;
                self.test(compare, a, b)
            }
            ir::Op::Load(_) => return self.load_parameter(inst, operands[0]),
            ir::Op::Binary(op @ (Binary::And | Binary::Or | Binary::Xor))
                if self.plain_bits(inst.ty).is_some() =>
            {
                let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
                self.logic(op, a, b)
            }
            ir::Op::Update(_, order) | ir::Op::CompareExchange(order) => {
                return self.kernel_atomic(inst, operands, order).map(Some);
            }
            ir::Op::Fence(order) => {
                self.kernel_fence(order.scope, Space::Any);
                return Ok(Some(Parts::new()));
            }
            ir::Op::Call(_) => return self.kernel_call(inst, operands),
            ir::Op::Alloca { .. } if self.source != 0 || self.fixed_size(inst).is_none() => {
                return Err(self.refusal("an `alloca` whose size or number varies"));
            }
            ir::Op::IndirectJump => return Err(self.refusal("`indirectbr`")),
            ir::Op::VaArg => return Err(self.refusal("`va_arg`")),
            _ => return Ok(None),
        };
        Ok(Some(smallvec![node]))
    }

    fn refusal(&self, what: impl std::fmt::Display) -> Fault {
        self.unsupported(format!("{what} in a kernel"))
    }

    /// Lowers a routine's call of an operator, and refuses the intrinsics that need a call stack.
    /// An operator with no result is there for its effect.
    fn kernel_call(&mut self, inst: &ir::Inst, operands: &[u32]) -> Result<Option<Parts>> {
        use Intrinsic::*;
        let name = self.callee(inst).map_or(&[][..], |it| &it.name);
        let Some(operator) = name.strip_prefix(b"isagen.") else {
            return match self.intrinsic_of(inst) {
                Some((
                    VaStart | VaCopy | FrameAddress | ReturnAddress | StackSave | StackRestore
                    | Declared(_),
                    _,
                )) => Err(self.refusal(format!("`{}`", name.escape_ascii()))),
                _ => Ok(None),
            };
        };
        let arguments = operands[1..].iter().map(|&it| self.scalar(it));
        let arguments = arguments.collect::<Result<Parts>>()?;
        let result = self.shapes(inst.ty).first().map(|it| (it.ty, Motion::Pure));
        let kind = result.unwrap_or((Ty::Void, Motion::Effect));
        let node = self.declared(&String::from_utf8_lossy(operator), kind, &arguments);
        Ok(Some(smallvec![node]))
    }
}
