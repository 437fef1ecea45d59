//! Turns a function into a [`Graph`]: what the selector cannot take is gone afterwards.
//!
//! Aggregates and wide integers become several *parts*, narrow integers move into wider registers,
//! and switches, intrinsics and calls become plain operators.

mod address;
mod atomic;
mod barrier;
mod build;
mod bulk;
mod call;
mod classify;
mod control;
mod conversion;
mod custom;
mod float;
mod half;
mod instruction;
mod integer;
mod intrinsic;
mod memory;
mod parameters;
mod passing;
mod plain;
mod protect;
mod survey;
mod value;
mod variadic;
mod wide;
mod wide_atomic;

pub use bulk::MAX_PIECES;
pub use classify::Intrinsic;
pub use custom::Custom;
pub use memory::Pointer;
pub use value::Shape;

use crate::error::{Fault, Result};
use crate::ir::flow::{Flow, NONE};
use crate::ir::{self, BlockId, Function, Global, Module, TypeId};
use crate::lists::Lists;
use crate::mir::graph::{Block, Graph, Id, Label, Ty};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::Target;
use crate::target::convention::Convention;
use crate::target::operators::Operators;
use smallvec::{SmallVec, smallvec};
use value::Lowered;

/// The most nodes in a function. The later stages need a few hundred bytes for each.
const MAX_NODES: usize = 1 << 22;
/// Where the stack is probed, a local of more pages than this is made by a loop.
const MAX_PROBES: u64 = 8;

/// The nodes that stand for one value of the IR.
pub type Parts = SmallVec<[Id; 4]>;
type Variables = SmallVec<[u32; 4]>;

/// For each global that is an intrinsic which lowering knows, the intrinsic and its signature.
#[derive(Default)]
pub struct Intrinsics(Vec<Option<(Intrinsic, &'static str)>>);

impl Intrinsics {
    /// Finds the intrinsics of `module`, and forgets any others.
    pub fn start(&mut self, module: &Module) {
        let known = |global: &Global| classify::classify(global.name.strip_prefix(b"llvm.")?);
        self.0.clear();
        self.0.extend(module.globals.iter().map(known));
    }
}

/// The state of lowering one function. The public fields are there for a [`Custom`] lowering.
pub struct Lowerer<'a, 's> {
    pub module: &'a Module<'s>,
    pub function: &'a Function<'s>,
    intrinsics: &'a Intrinsics,
    attributes: &'a ir::Attributes<'s>,
    pub abi: &'a Convention<'a>,
    pub operators: &'a Operators<'a>,
    pub flow: &'a Flow,
    symbols: &'a mut Symbols,
    pub graph: &'a mut Graph,
    /// The type of a pointer.
    pub word: Ty,
    /// The widest integer type that the CPU holds. A wider integer has several parts of this type.
    limb: Ty,
    /// What each value of the IR has become.
    pub slots: Vec<Lowered>,
    /// The parts of the values that have none or several.
    pool: Vec<Id>,
    /// The IR block that is being lowered.
    pub source: BlockId,
    /// The byte offset of the instruction that is being lowered.
    pub at: u32,
    /// The graph's block that is being filled.
    current: Label,
    /// For each IR block, the inputs that it gives to phis.
    inputs: &'a Lists<control::Input>,
    /// For each IR block with phis, the last source that needed a block on its edge to there, and
    /// that block.
    edges: Vec<(BlockId, Label)>,
    /// The targets of the edge blocks that are yet to be filled.
    pending_edges: Vec<BlockId>,
    /// The stack pointer as the prologue left it.
    pub base: Id,
    /// The bytes of the frame that locals take so far.
    locals: i64,
    /// The most bytes of the stack that a call's arguments take.
    outgoing: i64,
    /// The constants of the [`Op::Local`](crate::mir::graph::Op::Local) nodes, to which `outgoing`
    /// is added at the end.
    local_offsets: Vec<Id>,
    /// Where the result is stored, if it does not fit its registers.
    result_memory: Option<Id>,
    /// The return address, if the function asks for it.
    link: Option<Id>,
    unnamed: Option<variadic::Unnamed>,
    /// The address of the slot through which bits move between registers of different widths.
    transit: Option<Id>,
    /// The address of the stack protector's word.
    guard: Option<Id>,
    custom: Option<&'a dyn Custom>,
    /// How many bytes apart the growing stack has to be touched, if it has to be.
    probe_interval: Option<i64>,
    /// Whether an access may be at any address.
    takes_unaligned: bool,
    /// The first thing that could not be lowered, found where no error can be returned.
    pub refused: Option<Fault>,
}

/// Lowers `function` into `graph`, whose memory is reused.
pub fn lower(
    (module, function, flow): (&Module, &Function, &Flow),
    intrinsics: &Intrinsics,
    (target, custom): (&Target, Option<&dyn Custom>),
    (symbols, graph): (&mut Symbols, &mut Graph),
) -> Result<()> {
    graph.clear();
    let blocks = function.blocks.iter().zip(&flow.blocks);
    let blocks = blocks.map(|(block, facts)| Block {
        frequency: facts.frequency,
        address: block.address.map(Symbol),
        unreachable: facts.rank == NONE,
        ..Block::default()
    });
    graph.blocks.extend(blocks);
    let (abi, global) = (&target.convention, module.global(function.global));
    let attributes = global.attributes();
    let lowerer = Lowerer {
        attributes,
        operators: &target.operators,
        takes_unaligned: !abi.tables.unaligned_unless.is_empty() && !attributes.aligns_strictly,
        probe_interval: attributes.probe_interval(abi.stack_align),
        module,
        function,
        intrinsics,
        abi,
        flow,
        symbols,
        graph,
        word: abi.word,
        limb: abi.limb,
        slots: vec![Lowered::default(); function.values.len()],
        pool: Vec::new(),
        source: 0,
        at: global.at as u32,
        current: 0,
        inputs: &control::inputs(function, flow),
        edges: vec![(NONE, 0); function.blocks.len()],
        pending_edges: Vec::new(),
        base: Id::default(),
        locals: 0,
        outgoing: 0,
        local_offsets: Vec::new(),
        result_memory: None,
        link: None,
        unnamed: None,
        transit: None,
        guard: None,
        custom,
        refused: None,
    };
    lowerer.run()
}

impl<'a, 's> Lowerer<'a, 's> {
    /// An error at the current instruction.
    pub fn error(&self, message: impl ToString) -> Fault {
        Fault::new(self.at as usize, message)
    }

    /// Refuses the current instruction, which is valid IR.
    pub fn unsupported(&self, what: impl std::fmt::Display) -> Fault {
        Fault::unsupported(self.at as usize, what)
    }

    fn run(mut self) -> Result<()> {
        self.survey();
        // For each IR block, the last of its own blocks.
        let mut ends = vec![0; self.function.blocks.len()];
        for &block in &self.flow.order {
            self.source = block;
            let header = self.flow.block(block).header;
            if header != NONE {
                let before = self.flow.block(header).dominator;
                self.graph.blocks[block as usize].preheader = Some(ends[before as usize]);
            }
            self.start(block);
            if let (0, Some(custom)) = (block, self.custom) {
                custom.parameters(&mut self)?;
                self.fixed_allocas()?;
            } else if block == 0 {
                self.parameters()?;
                self.fixed_allocas()?;
                self.protect()?;
            }
            ends[block as usize] = self.block()?;
            self.finish_edges()?;
        }
        let outgoing = (self.outgoing as u64).next_multiple_of(self.abi.stack_align.into()) as i64;
        for &offset in &self.local_offsets {
            let node = &mut self.graph.nodes[offset.0 as usize];
            node.value = node.ty.wrap(node.value.wrapping_add(outgoing));
        }
        if !self.abi.holds(Ty::F32) || !self.abi.holds(Ty::F64) {
            self.hold_floats_as_integers();
        }
        let needs = &mut self.graph.needs;
        needs.bytes = outgoing + self.locals;
        needs.frame_pointer |= needs.dynamic;
        self.refused.map_or(Ok(()), Err)
    }

    /// The size and the alignment of an `alloca`, if it could lie in the fixed part of the frame.
    pub fn fixed_size(&self, inst: &ir::Inst) -> Option<(u64, u32)> {
        let ir::Op::Alloca { ty, align } = inst.op else {
            return None;
        };
        let count = self.function.operands_of(inst)[0];
        let bits = self.module.types.bits(self.function.ty(count)).min(64);
        let count = (self.function.int(count)? & build::mask(bits)) as u64;
        let size = self.module.types.layout(ty).size.saturating_mul(count);
        let is_large = |interval: i64| size > MAX_PROBES * interval as u64;
        (!self.probe_interval.is_some_and(is_large)).then_some((size, align))
    }

    /// Puts the `alloca`s of the entry block in the frame. Small ones come first, where short
    /// offsets reach them.
    fn fixed_allocas(&mut self) -> Result<()> {
        let sized = |inst| Some((self.fixed_size(inst)?, inst));
        let mut allocas: Vec<_> = self.function.insts_of(0).iter().filter_map(sized).collect();
        allocas.sort_by_key(|alloca| alloca.0);
        for ((size, align), inst) in allocas {
            self.at = inst.at;
            let address = self.reserve(size.max(1), align)?;
            self.define(inst.result, smallvec![address]);
        }
        Ok(())
    }

    /// Lowers the source block, and returns the block that its terminator starts in.
    fn block(&mut self) -> Result<Label> {
        let function = self.function;
        let mut last = self.current;
        for index in function.blocks[self.source as usize].insts.clone() {
            let inst = &function.insts[index as usize];
            (self.at, last) = (inst.at, self.current);
            let first = self.graph.nodes.len() as u32;
            if let Some(custom) = self.custom
                && let Some(parts) = custom.instruction(self, index, inst)?
            {
                self.give(inst, parts, first);
                continue;
            } else if let Some(node) = self.plain(index, inst)? {
                if inst.ty != TypeId::VOID {
                    self.mark(inst, node, first);
                    self.define_node(inst.result, node);
                }
                continue;
            }
            if first as usize > MAX_NODES {
                let what = format!("functions of over {MAX_NODES} machine operations");
                return Err(self.unsupported(what));
            }
            let parts = match inst.op {
                ir::Op::Phi => self.phi(index),
                ir::Op::Alloca { .. } if self.source == 0 && self.fixed_size(inst).is_some() => {
                    continue;
                }
                ir::Op::Call(call) => {
                    let call = function.calls[call as usize];
                    match self.intrinsic_of(inst) {
                        Some(intrinsic) => self.intrinsic(inst, call, intrinsic)?,
                        None => {
                            self.check_callee(inst)?;
                            let is_last =
                                call.tail != ir::Tail::No && self.only_returns_after(index);
                            let Some(parts) = self.call(inst, call, is_last)? else {
                                break;
                            };
                            parts
                        }
                    }
                }
                op if op.ends_block() => return self.terminator(inst).map(|()| last),
                _ => self.instruction(inst)?,
            };
            self.give(inst, parts, first);
        }
        Ok(last)
    }

    /// Makes `parts` the result of `inst`, whose nodes start at `first`.
    #[inline]
    fn give(&mut self, inst: &ir::Inst, parts: Parts, first: u32) {
        if inst.ty != TypeId::VOID {
            parts.iter().for_each(|&part| self.mark(inst, part, first));
            self.define(inst.result, parts);
        }
    }

    /// Notes how the IR uses a part of an instruction's result, whose nodes start at `first`.
    #[inline]
    fn mark(&mut self, inst: &ir::Inst, part: Id, first: u32) {
        let sole = self.function.values[inst.result as usize].uses == 1;
        let steps = self.slots[inst.result as usize].steps;
        let node = self.node_mut(part);
        node.sole = sole & ((part.0 >= first) | node.sole);
        node.steps |= steps;
    }

    /// The function that `inst` calls by name, if it is such a call.
    fn callee_id(&self, inst: &ir::Inst) -> Option<ir::GlobalId> {
        let ir::Op::Call(_) = inst.op else {
            return None;
        };
        (self.function).named_global(self.function.operands_of(inst)[0])
    }

    /// The global of the function that `inst` calls by name, if it is such a call.
    pub fn callee(&self, inst: &ir::Inst) -> Option<&'a Global<'s>> {
        Some(self.module.global(self.callee_id(inst)?))
    }

    /// The intrinsic that `inst` calls, and its signature.
    pub fn intrinsic_of(&self, inst: &ir::Inst) -> Option<(Intrinsic, &'static str)> {
        self.intrinsics.0[self.callee_id(inst)? as usize]
    }

    /// Refuses a call of an unknown intrinsic, or of a function that may not be called.
    fn check_callee(&self, inst: &ir::Inst) -> Result<()> {
        let Some(callee) = self.callee(inst) else {
            return Ok(());
        };
        let name = callee.name.escape_ascii();
        if callee.name.starts_with(b"llvm.") {
            return Err(self.unsupported(format!("the intrinsic `{name}`")));
        } else if let Some(why) = &callee.attributes().forbidden {
            let why = String::from_utf8_lossy(why);
            return Err(self.error(format!(
                "`{name}` may not be called: {}",
                why.escape_debug()
            )));
        }
        Ok(())
    }

    /// Whether the function does nothing after the call with this index but return the call's
    /// result.
    fn only_returns_after(&self, index: u32) -> bool {
        let function = self.function;
        let call = &function.insts[index as usize];
        let mut result = (call.ty != TypeId::VOID).then_some(call.result);
        let (mut next, mut jumped) = (index as usize + 1, false);
        for _ in 0..16 {
            let inst = &function.insts[next];
            let operands = function.operands_of(inst);
            next += 1;
            match inst.op {
                ir::Op::Return => {
                    return operands.is_empty() || operands.first().copied() == result;
                }
                ir::Op::Jump if !jumped => {
                    next = function.blocks[operands[0] as usize].insts.start as usize;
                    jumped = true;
                }
                ir::Op::Phi => {
                    let inputs = self.inputs.of(self.source).iter();
                    let mut own = inputs.filter(|input| input.phi as usize == next - 1);
                    if own.next().map(|input| input.value) == result {
                        result = Some(inst.result);
                    }
                }
                _ if matches!(self.intrinsic_of(inst), Some((Intrinsic::Nothing, _))) => {}
                _ => break,
            }
        }
        false
    }
}
