//! What a kernel lowers in its own way, to operators that the description declares.

mod atomic;
mod flush;
mod logic;
mod parameters;
mod pointers;

use super::classify::Intrinsic;
use super::{Lowerer, Parts};
use crate::error::{Fault, Result};
use crate::ir::{self, Binary, TypeId};
use crate::kernel::{Entry, Space, Vocabulary};
use crate::mir::graph::{Exit, Id, Motion, Node, Op, Ty};
use isagen_runtime::select::{Operator, Selector};
use smallvec::smallvec;

/// What is known of the kernel that is being lowered.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub entry: &'a Entry,
    pub vocabulary: &'a Vocabulary,
    pub selector: &'a Selector<'a>,
}

impl Lowerer<'_, '_> {
    /// Notes that the instruction in hand cannot be compiled. Lowering goes on regardless.
    pub fn refuse(&mut self, what: impl std::fmt::Display) {
        let at = self.at as usize;
        self.refused
            .get_or_insert_with(|| Fault::unsupported(at, format!("{what} in a kernel")));
    }

    fn operator(&self, name: &str) -> Option<Operator> {
        self.kernel?.selector.operator(name)
    }

    fn apply(&mut self, operator: Operator, (ty, motion): (Ty, Motion), operands: &[Id]) -> Id {
        self.push(Node {
            motion,
            value: operator.0.into(),
            ..Node::new(Op::Declared, ty, operands)
        })
    }

    /// A node of the operator with this name.
    fn declared(&mut self, name: &str, kind: (Ty, Motion), operands: &[Id]) -> Id {
        let operator = self.operator(name).unwrap_or_else(|| {
            self.refuse(format!("the operator `{name}`"));
            Operator(u16::MAX)
        });
        self.apply(operator, kind, operands)
    }

    /// Lowers an instruction, unless it is the same in a kernel as anywhere.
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
                self.pointer_into(self.space_of_value(inst.result), inner)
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
        Fault::unsupported(self.at as usize, format!("{what} in a kernel"))
    }

    /// A routine's call of an operator. One that gives nothing is there for its effect.
    fn kernel_call(&mut self, inst: &ir::Inst, operands: &[u32]) -> Result<Option<Parts>> {
        use Intrinsic::*;
        let module = self.module;
        let name = self
            .callee(inst)
            .map_or(&[][..], |it| &module.globals[it].name);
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
        let arguments = operands[1..]
            .iter()
            .map(|&it| self.scalar(it))
            .collect::<Result<Parts>>()?;
        let kind = self
            .shapes(inst.ty)
            .first()
            .map_or((Ty::Void, Motion::Effect), |it| (it.ty, Motion::Pure));
        let node = self.declared(&String::from_utf8_lossy(operator), kind, &arguments);
        Ok(Some(smallvec![node]))
    }

    pub fn leave_kernel(&mut self) {
        self.node(Op::Return, Ty::Void, &[]);
        self.end(Exit::None);
    }

    pub fn space_of_value(&self, value: u32) -> Space {
        self.kernel
            .map_or(Space::Any, |it| it.entry.spaces[value as usize])
    }
}
