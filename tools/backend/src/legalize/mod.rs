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
mod wide;

pub use bulk::MAX_PIECES;
pub use classify::Intrinsic;
pub use custom::Custom;
pub use memory::Pointer;
pub use value::Shape;

use crate::error::{Fault, Result};
use crate::ir::flow::{Flow, NONE};
use crate::ir::{self, BlockId, Constant, Function, Module, TypeId};
use crate::lists::Lists;
use crate::mir::graph::{Block, Graph, Id, Label, Ty};
use crate::mir::symbols::{Symbol, Symbols};
use crate::target::Target;
use crate::target::convention::Convention;
use crate::target::operators::Operators;
use smallvec::{SmallVec, smallvec};
use value::{Lowered, Shapes};

/// The most nodes in a function. The later stages need a few hundred bytes for each.
const MAX_NODES: usize = 1 << 22;
/// Where the stack is probed, a local of more pages than this is made by a loop.
const MAX_PROBES: u64 = 8;

/// The nodes that stand for one value of the IR.
pub type Parts = SmallVec<[Id; 4]>;
type Variables = SmallVec<[u32; 4]>;

/// For each global, the intrinsic that it names and its signature, if lowering knows it.
pub struct Intrinsics(Vec<Option<(Intrinsic, &'static str)>>);

impl Intrinsics {
    pub fn new(module: &Module) -> Self {
        let names = module
            .globals
            .iter()
            .map(|global| global.name.strip_prefix(b"llvm."));
        Self(names.map(|name| classify::classify(name?)).collect())
    }
}

/// The state of one function. What is public is there for a [`Custom`] lowering.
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
    pub slots: Vec<Lowered>,
    /// The parts of the values that have none or several.
    pool: Vec<Id>,
    /// The IR block and instruction being lowered, and the block being filled.
    pub source: BlockId,
    pub at: u32,
    current: Label,
    /// For each IR block, the phi inputs that it gives.
    inputs: &'a Lists<control::Input>,
    /// For each IR block, the last source with a block on its edge here, and that block.
    edges: Vec<(BlockId, Label)>,
    pending_edges: Vec<BlockId>,
    /// The stack pointer as the prologue left it.
    pub base: Id,
    locals: i64,
    outgoing: i64,
    local_offsets: Vec<Id>,
    result_memory: Option<Id>,
    /// The return address, if the function asks for it.
    link: Option<Id>,
    unnamed: Option<parameters::Unnamed>,
    /// The address of the stack protector's word.
    guard: Option<Id>,
    custom: Option<&'a dyn Custom>,
    /// How far apart the stack is touched as it grows, if it is.
    probe_interval: Option<i64>,
    /// The first thing that could not be lowered, found where no error can be returned.
    pub refused: Option<Fault>,
}

pub fn lower(
    (module, function, flow): (&Module, &Function, &Flow),
    intrinsics: &Intrinsics,
    (target, custom): (&Target, Option<&dyn Custom>),
    symbols: &mut Symbols,
    graph: &mut Graph,
) -> Result<()> {
    let mut nodes = std::mem::take(&mut graph.nodes);
    nodes.clear();
    let blocks = function
        .blocks
        .iter()
        .zip(&flow.blocks)
        .map(|(block, place)| Block {
            frequency: place.frequency,
            address: block.address.map(Symbol),
            unreachable: place.rank == NONE,
            ..Block::default()
        });
    *graph = Graph {
        nodes,
        blocks: blocks.collect(),
        ..Graph::default()
    };
    let (abi, attributes) = (
        &target.convention,
        module.globals[function.global as usize].attributes(),
    );
    let lowerer = Lowerer {
        attributes,
        operators: &target.operators,
        probe_interval: attributes.probe_interval(abi.stack_align),
        module,
        function,
        intrinsics,
        abi,
        flow,
        symbols,
        graph,
        word: abi.word,
        slots: vec![Lowered::default(); function.values.len()],
        pool: Vec::new(),
        source: 0,
        at: module.globals[function.global as usize].at as u32,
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
        guard: None,
        custom,
        refused: None,
    };
    lowerer.run()
}

impl Lowerer<'_, '_> {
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
        if self.abi.soft_float {
            self.hold_floats_as_integers();
        }
        let needs = &mut self.graph.needs;
        needs.bytes = outgoing + self.locals;
        needs.frame_pointer |= needs.dynamic;
        self.refused.map_or(Ok(()), Err)
    }

    /// The size of an `alloca` of the entry block that needs no code.
    pub fn fixed_size(&self, inst: &ir::Inst) -> Option<(u64, u32)> {
        let ir::Op::Alloca { ty, align } = inst.op else {
            return None;
        };
        let count = self.function.operands_of(inst)[0];
        let bits = self.module.types.bits(self.function.ty(count)).min(64);
        let count = (self.function.int(count)? & build::mask(bits)) as u64;
        let size = self.module.types.layout(ty).size.saturating_mul(count);
        let is_small = |interval: i64| size <= MAX_PROBES * interval as u64;
        self.probe_interval
            .is_none_or(is_small)
            .then_some((size, align))
    }

    /// Small locals come first, where short offsets reach them.
    fn fixed_allocas(&mut self) -> Result<()> {
        let insts = self.function.insts_of(0).iter();
        let mut allocas: Vec<_> = insts
            .filter_map(|inst| Some((self.fixed_size(inst)?, inst)))
            .collect();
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
                return Err(Fault::unsupported(inst.at as usize, what));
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

    pub fn callee(&self, inst: &ir::Inst) -> Option<usize> {
        let ir::Op::Call(_) = inst.op else {
            return None;
        };
        match self.function.values[self.function.operands_of(inst)[0] as usize].constant {
            Some(Constant::Address(global, _)) => Some(global as usize),
            _ => None,
        }
    }

    pub fn intrinsic_of(&self, inst: &ir::Inst) -> Option<(Intrinsic, &'static str)> {
        self.intrinsics.0[self.callee(inst)?]
    }

    /// Refuses a call of an unknown intrinsic, or of a function that may not be called.
    fn check_callee(&self, inst: &ir::Inst) -> Result<()> {
        let Some(callee) = self.callee(inst).map(|it| &self.module.globals[it]) else {
            return Ok(());
        };
        let (at, name) = (inst.at as usize, callee.name.escape_ascii());
        if callee.name.starts_with(b"llvm.") {
            return Err(Fault::unsupported(at, format!("the intrinsic `{name}`")));
        } else if let Some(why) = &callee.attributes().forbidden {
            let why = String::from_utf8_lossy(why);
            return Err(Fault::new(
                at,
                format!("`{name}` may not be called: {}", why.escape_debug()),
            ));
        }
        Ok(())
    }

    /// Whether the function does nothing after this call but return its result.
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
                    (next, jumped) = (
                        function.blocks[operands[0] as usize].insts.start as usize,
                        true,
                    );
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
