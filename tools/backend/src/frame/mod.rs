//! Writes the allocated code with its prologue, spills and epilogues, by selecting small trees of
//! physical registers.

mod combine;
mod exchange;
mod plan;
mod probe;
mod prologue;

pub use plan::Request;
pub use probe::probe;

use crate::allocate::{Allocation, SpillLocation, Step};
use crate::mir::code::{BankId, Code, Inst, Kind, Physical, Role};
use crate::mir::graph::{Id, Node, Op, Ty};
use crate::select::{CachedSelector, Emitter};
use plan::Frame;
use smallvec::SmallVec;

/// An error is the reason why the description cannot make the frame.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const TWO_TEMPORARIES: &str = "the rules for a spill, a copy or the frame need two temporaries at \
    once, and there is one `scratch` register; give the access a rule that takes a base and an \
    offset";

const COPY_IN_BUNDLE: &str = "a rule needs a copy while the flags hold a value, and the rule for \
    `copy` changes them";

struct FrameWriter<'a, 't> {
    request: &'a Request,
    frame: &'a Frame,
    selector: &'a mut CachedSelector<'t>,
    out: Emitter<'a, 't>,
}

/// Writes `code` to `out` with physical registers only, and gives the size of the frame.
pub fn write<'t>(
    (code, allocation): (&mut Code, &Allocation),
    request: &Request,
    selector: &mut CachedSelector<'t>,
    out: Emitter<'_, 't>,
) -> Result<i64> {
    let frame = &Frame::new(out.target, request, allocation);
    out.code.clear();
    std::mem::swap(&mut out.code.operands, &mut code.operands);
    std::mem::swap(&mut out.code.references, &mut code.references);
    std::mem::swap(&mut out.code.blocks, &mut code.blocks);
    let mut writer = FrameWriter {
        request,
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
        if writer.out.target.abi.combine {
            combine::combine(writer.out.target, writer.out.code, start as usize);
        }
        let end = writer.out.code.insts.len() as u32;
        writer.out.code.blocks[block as usize].body = std::mem::replace(&mut start, end)..end;
    }
    std::mem::swap(&mut writer.out.code.order, &mut code.order);
    Ok(writer.frame.total)
}

impl FrameWriter<'_, '_> {
    fn step(&mut self, code: &Code, allocation: &Allocation, step: Step) -> Result {
        let (base, spills) = self.frame.spills;
        let slot = |offset: u32| spills + i64::from(offset);
        let (index, result) = match step {
            Step::Copy { to, from, bank } => return self.copy(to, from, bank),
            Step::Load { to, from, bank } => match from {
                SpillLocation::Slot(from) => {
                    return self.access(Op::Load, (to, bank), base, slot(from));
                }
                SpillLocation::Rematerialised(index) => (index, Some(to)),
            },
            Step::Store { to, from, bank } => {
                return self.access(Op::Store, (from, bank), base, slot(to));
            }
            Step::Inst(index) => (index, None),
        };
        let inst = &code.insts[index as usize];
        match inst.role {
            Role::Return if self.frame.linked => return self.leave_and_return(),
            Role::Return | Role::TailCall => {
                return self.epilogue(|writer| writer.allocated(*inst, allocation, None));
            }
            // Only the scheduler of packets moves instructions from here on.
            Role::Barrier if self.out.target.packer.is_none() => {}
            Role::CompareExchange => {
                let (out, registers) = (&*self.out.code, &self.out.target.registers);
                let operand = |index: usize| inst.first as usize + index;
                let ty = Ty::holding(out.operands[operand(5)].value as u32);
                let own =
                    std::array::from_fn(|at| allocation.register(out, registers, operand(at)));
                return self.compare_exchange(ty, own);
            }
            _ => self.allocated(*inst, allocation, result),
        }
        Ok(())
    }

    /// Writes `inst` with its allocated registers. With a `result`, the instruction is being
    /// rematerialised into that register.
    #[inline(always)]
    fn allocated(&mut self, mut inst: Inst, allocation: &Allocation, result: Option<Physical>) {
        // An instruction keeps its operands, but one that is repeated needs a copy of them.
        let (registers, out) = (&self.out.target.registers, &mut *self.out.code);
        if result.is_some() {
            inst = out.with_own_operands(inst);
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
    }

    /// Selects the tree whose root is the last of `nodes`, with its value in `to`. Its leaves are
    /// physical registers, and its temporaries all become the scratch register.
    fn tree(&mut self, nodes: &[Node], to: Option<Physical>) -> Result {
        self.tree_with(nodes, to, self.out.target.registers.scratch)
    }

    /// [`Self::tree`], with `spare` for the temporaries that its bank can hold.
    fn tree_with(&mut self, nodes: &[Node], to: Option<Physical>, spare: Physical) -> Result {
        let start = self.out.code.insts.len();
        let result = self.selector.select_all(nodes, &mut self.out)?;
        let result = result.and_then(|value| value.operand().as_virtual());
        let (registers, code) = (&self.out.target.registers, &mut *self.out.code);
        // Each temporary with its register, and with the first and the last instruction that has
        // it.
        let mut lives = SmallVec::<[(i64, Physical, usize, usize); 2]>::new();
        for (position, inst) in code.insts[start..].iter().enumerate() {
            let operands = code.operands[inst.operands()].iter_mut();
            for operand in operands.filter(|it| it.kind == Kind::Virtual) {
                let bank = code.virtuals[operand.value as usize].bank;
                let register = match to {
                    Some(to) if operand.as_virtual() == result => to,
                    _ if registers.get(spare).bank == Some(bank) => spare,
                    _ => registers.scratch,
                };
                match lives.iter_mut().find(|it| it.0 == operand.value) {
                    Some(life) => life.3 = position,
                    None => lives.push((operand.value, register, position, position)),
                }
                (operand.kind, operand.value) = (Kind::Physical, register.into());
            }
        }
        let clashes = |&(_, register, first, last): &(_, Physical, usize, usize)| {
            lives
                .iter()
                .any(|it| it.1 == register && first < it.2 && it.2 < last)
        };
        if lives.iter().any(clashes) {
            return Err(TWO_TEMPORARIES.into());
        }
        Ok(())
    }

    /// The nodes of the address `base + offset`.
    fn sum(&self, base: Physical, offset: i64) -> [Node; 3] {
        let word = self.request.stack_word;
        let add = Node::new(Op::Add, word, &[Id(0), Id(1)]);
        [
            register(base, word),
            Node::leaf(Op::Const, word, offset),
            add,
        ]
    }

    /// Copies a value of `bank`. Where the rule for that cannot name the stack pointer, adds 0.
    fn copy(&mut self, to: Physical, from: Physical, bank: BankId) -> Result {
        let (target, start) = (self.out.target, self.out.code.insts.len());
        let ty = target.type_of(bank);
        self.tree(
            &[register(from, ty), Node::new(Op::Copy, ty, &[Id(0)])],
            Some(to),
        )?;
        let (stack, code) = (target.convention.stack_pointer, &*self.out.code);
        let misfits = |inst: &Inst| {
            let mut operands = code.operands_of(inst).iter().enumerate();
            operands.any(|(at, it)| {
                it.kind == Kind::Physical && !target.takes(inst.form, at, it.value as Physical)
            })
        };
        if (to == stack || from == stack) && code.insts[start..].iter().any(misfits) {
            self.out.code.insts.truncate(start);
            return self.add(to, from, 0);
        }
        let (before, own) = code.insts.split_at(start);
        let sets_flags = |it: &Inst| {
            target
                .facts_of(it.form)
                .is_some_and(|it| !it.implicit_writes.is_empty())
        };
        if before.last().is_some_and(|it| it.role == Role::Joined) && own.iter().any(sets_flags) {
            return Err(COPY_IN_BUNDLE.into());
        }
        Ok(())
    }

    /// Loads or stores all of the register `value` at `base + offset`.
    fn access_whole(&mut self, op: Op, value: Physical, base: Physical, offset: i64) -> Result {
        self.access(op, (value, self.out.target.bank_of(value)), base, offset)
    }

    /// Loads or stores the register `value`, as one of `bank`, at `base + offset`.
    fn access(
        &mut self,
        op: Op,
        (value, bank): (Physical, BankId),
        base: Physical,
        offset: i64,
    ) -> Result {
        let target = self.out.target;
        let mut nodes = SmallVec::<[_; 6]>::from_slice(&self.sum(base, offset));
        // A sum with 0 could be selected as the base plus a register that is always zero.
        nodes.truncate(if offset == 0 { 1 } else { nodes.len() });
        let (ty, sum) = (target.type_of(bank), Id(nodes.len() as u32 - 1));
        if let Some(local) = self.request.stack_pointer_cast {
            nodes.push(Node::declared(local, target.convention.word, &[sum]));
        }
        let address = nodes.len() as u32 - 1;
        if op == Op::Load {
            nodes.push(Node::new(op, ty, &[Id(address)]));
            return self.tree(&nodes, Some(value));
        }
        let store = Node::new(op, Ty::Void, &[Id(address), Id(address + 1)]);
        nodes.extend([register(value, ty), store.with_from(ty)]);
        self.tree(&nodes, None)
    }

    /// Sets `to` to `base + offset`.
    fn add(&mut self, to: Physical, base: Physical, offset: i64) -> Result {
        if to == base && offset == 0 {
            return Ok(());
        }
        self.tree(&self.sum(base, offset), Some(to))
    }
}

fn register(register: Physical, ty: Ty) -> Node {
    Node::leaf(Op::Register, ty, register)
}
