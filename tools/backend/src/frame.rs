//! Lays out the stack frame, and writes the allocated code with its prologue, spills and epilogues.
//!
//! From the incoming arguments down, a frame holds: variadic arguments from registers or what
//! `enter` pushes, saved registers, spill slots, locals and outgoing arguments.

use crate::allocate::{Allocation, Home, Step};
use crate::graph::{Id, Needs, Node, Op, Ty};
use crate::kernel::Space;
use crate::machine::{Code, Kind, Physical, Role};
use crate::select::{Emitter, Memo};
use crate::target::Target;
use isagen_runtime::select::Error;
use smallvec::SmallVec;

type Result<T = ()> = std::result::Result<T, Error>;

struct Frame {
    needs: Needs,
    /// `enter` and `leave` keep the link and the frame pointer.
    linked: bool,
    /// Registers, each with its distance below the top.
    saves: Vec<(Physical, i64)>,
    /// How far the stack pointer falls before the saves, and in all.
    first: i64,
    total: i64,
    /// The register and offset of the spill area.
    spills: (Physical, i64),
}

fn align(bytes: i64, to: u32) -> i64 {
    (bytes as u64).next_multiple_of(to.into()) as i64
}

impl Frame {
    fn new(target: &Target, needs: Needs, calls: bool, allocation: &Allocation) -> Self {
        let (abi, registers) = (&target.convention, &target.registers);
        let linked = abi.linked_bytes > 0 && (calls || needs.frame_pointer);
        let mut saved = Vec::new();
        saved.extend((calls && !linked).then_some(abi.link));
        saved.extend((needs.frame_pointer && !linked).then_some(abi.frame_pointer));
        for &unit in &allocation.preserved {
            let widest = target.widest_preserved(unit);
            saved.extend((!saved.contains(&widest)).then_some(widest));
        }
        let mut top = if linked {
            abi.linked_bytes
        } else {
            needs.variadic_bytes
        };
        let saves = saved.into_iter().map(|register| {
            let bytes = registers
                .bank(registers.get(register).bank.unwrap_or(0))
                .bytes;
            top = align(top + i64::from(bytes), bytes);
            (register, top)
        });
        let saves = saves.collect();
        let (below, spills) = (
            align(needs.bytes, 8),
            align(allocation.spill_bytes.into(), 8),
        );
        let total = align(top + spills + below, abi.stack_align);
        let first = if total <= abi.first_step || abi.kernel {
            total
        } else {
            align(top, abi.stack_align)
        };
        let spills = if needs.dynamic || needs.frame_pointer && below + spills > abi.first_step {
            (abi.frame_pointer, abi.linked_bytes - align(top, 8) - spills)
        } else {
            (abi.stack_pointer, below)
        };
        Self {
            needs,
            linked,
            saves,
            first,
            total,
            spills,
        }
    }
}

struct Writer<'a, 't> {
    frame: Frame,
    selector: &'a mut Memo<'t>,
    out: Emitter<'a, 't>,
}

/// Writes `code` to `out` with physical registers only, and gives the size of the frame.
pub fn write<'t>(
    (code, allocation): (&mut Code, &Allocation),
    needs: Needs,
    selector: &mut Memo<'t>,
    out: Emitter<'_, 't>,
) -> Result<i64> {
    let calls = code.insts.iter().any(|inst| inst.role == Role::Call);
    let frame = Frame::new(out.target, needs, calls, allocation);
    out.code.clear();
    std::mem::swap(&mut out.code.operands, &mut code.operands);
    std::mem::swap(&mut out.code.references, &mut code.references);
    std::mem::swap(&mut out.code.blocks, &mut code.blocks);
    let mut writer = Writer {
        frame,
        selector,
        out,
    };
    writer.out.in_place = true;
    writer.prologue()?;
    let mut start = 0;
    for &block in &code.order {
        let body = &allocation.bodies[block as usize];
        for &step in &allocation.steps[body.start as usize..body.end as usize] {
            writer.step(code, allocation, step)?;
        }
        let end = writer.out.code.insts.len() as u32;
        writer.out.code.blocks[block as usize].body = std::mem::replace(&mut start, end)..end;
    }
    std::mem::swap(&mut writer.out.code.order, &mut code.order);
    Ok(writer.frame.total)
}

impl Writer<'_, '_> {
    fn step(&mut self, code: &Code, allocation: &Allocation, step: Step) -> Result {
        let (base, spills) = self.frame.spills;
        let (index, result) = match step {
            Step::Copy { to, from } => {
                let ty = self.out.target.type_of(to);
                return self.tree(
                    &[register(from, ty), Node::new(Op::Copy, ty, &[Id(0)])],
                    Some(to),
                );
            }
            Step::Load {
                to,
                from: Home::Slot(slot),
            } => return self.access(Op::Load, to, base, spills + i64::from(slot)),
            Step::Store { to, from } => {
                return self.access(Op::Store, from, base, spills + i64::from(to));
            }
            Step::Load {
                to,
                from: Home::Recipe(index),
            } => (index, Some(to)),
            Step::Inst(index) => (index, None),
        };
        let inst = &code.insts[index as usize];
        if matches!(inst.role, Role::Return | Role::TailCall) {
            let returns = inst.role == Role::Return && self.frame.linked;
            self.epilogue(if returns { Op::LeaveReturn } else { Op::Leave })?;
            if returns {
                self.out.set_role(Role::Return);
                return Ok(());
            }
        }
        // An instruction keeps its operands, but one that is repeated needs a copy of them.
        let (registers, out, mut inst) = (&self.out.target.registers, &mut *self.out.code, *inst);
        if result.is_some() {
            let first = out.operands.len() as u32;
            out.operands.extend_from_within(inst.operands());
            inst.first = first;
        }
        for index in inst.operands() {
            if out.operands[index].kind == Kind::Virtual {
                let register = result.unwrap_or_else(|| allocation.register(out, registers, index));
                let operand = &mut out.operands[index];
                (operand.kind, operand.value, operand.part) =
                    (Kind::Physical, register.into(), None);
            }
        }
        out.insts.push(inst);
        Ok(())
    }

    /// Selects a small tree of physical registers. Its temporaries all become the scratch register.
    fn tree(&mut self, nodes: &[Node], to: Option<Physical>) -> Result {
        let start = self.out.code.operands.len();
        let result = self
            .selector
            .select_all(nodes, &mut self.out)?
            .and_then(|value| value.operand().as_virtual());
        let scratch = self.out.target.registers.scratch;
        for operand in self.out.code.operands[start..]
            .iter_mut()
            .filter(|it| it.kind == Kind::Virtual)
        {
            let register = to
                .filter(|_| operand.as_virtual() == result)
                .unwrap_or(scratch);
            (operand.kind, operand.value) = (Kind::Physical, register.into());
        }
        Ok(())
    }

    fn sum(&self, base: Physical, offset: i64) -> [Node; 3] {
        let word = self.out.target.convention.stack_word();
        [
            register(base, word),
            number(offset, word),
            Node::new(Op::Add, word, &[Id(0), Id(1)]),
        ]
    }

    fn access(&mut self, op: Op, value: Physical, base: Physical, offset: i64) -> Result {
        let target = self.out.target;
        let (mut nodes, ty) = (
            SmallVec::<[_; 6]>::from_slice(&self.sum(base, offset)),
            target.type_of(value),
        );
        if let Some(local) = target
            .vocabulary
            .as_ref()
            .and_then(|it| it.pointer(Space::Local))
        {
            let node = Node::new(Op::Declared, target.convention.word, &[Id(2)]);
            nodes.push(Node {
                value: local.0.into(),
                ..node
            });
        }
        let address = nodes.len() as u32 - 1;
        if op == Op::Load {
            nodes.push(Node::new(op, ty, &[Id(address)]));
            return self.tree(&nodes, Some(value));
        }
        let store = Node::new(op, Ty::Void, &[Id(address), Id(address + 1)]);
        nodes.extend([register(value, ty), Node { from: ty, ..store }]);
        self.tree(&nodes, None)
    }

    fn add(&mut self, to: Physical, base: Physical, offset: i64) -> Result {
        if to == base && offset == 0 {
            Ok(())
        } else {
            self.tree(&self.sum(base, offset), Some(to))
        }
    }

    fn saves(&mut self, op: Op, base: Physical, top: i64) -> Result {
        for index in 0..self.frame.saves.len() {
            let (register, depth) = self.frame.saves[index];
            self.access(op, register, base, top - depth)?;
        }
        Ok(())
    }

    fn prologue(&mut self) -> Result {
        let abi = &self.out.target.convention;
        let (
            stack,
            Frame {
                first,
                total,
                linked,
                needs,
                ..
            },
        ) = (abi.stack_pointer, &self.frame);
        let (first, total, linked, needs) = (*first, *total, *linked, *needs);
        if linked || abi.kernel {
            let enter = Node {
                from: Ty::Void,
                ..Node::new(Op::Enter, Ty::Void, &[Id(0)])
            };
            self.tree(
                &[number(first - abi.linked_bytes, abi.stack_word()), enter],
                None,
            )?;
        } else {
            self.add(stack, stack, -first)?;
        }
        self.saves(Op::Store, stack, first)?;
        if needs.frame_pointer && !linked {
            self.add(abi.frame_pointer, stack, first)?;
        }
        self.add(stack, stack, first - total)
    }

    fn epilogue(&mut self, leave: Op) -> Result {
        let abi = &self.out.target.convention;
        let (stack, first, total) = (abi.stack_pointer, self.frame.first, self.frame.total);
        if abi.kernel {
            return Ok(());
        } else if self.frame.linked {
            match self.frame.needs.dynamic || first < total {
                true => self.saves(Op::Load, abi.frame_pointer, abi.linked_bytes)?,
                false => self.saves(Op::Load, stack, first)?,
            }
            return self.tree(&[Node::new(leave, Ty::Void, &[])], None);
        } else if self.frame.needs.dynamic || self.frame.needs.frame_pointer && first < total {
            self.add(stack, abi.frame_pointer, -first)?;
        } else {
            self.add(stack, stack, total - first)?;
        }
        self.saves(Op::Load, stack, first)?;
        self.add(stack, stack, first)
    }
}

fn register(register: Physical, ty: Ty) -> Node {
    Node {
        value: register.into(),
        ..Node::new(Op::Register, ty, &[])
    }
}

fn number(value: i64, ty: Ty) -> Node {
    Node {
        value,
        ..Node::new(Op::Const, ty, &[])
    }
}
