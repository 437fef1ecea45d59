//! Decides what a function's stack frame holds, and where.
//!
//! From the incoming arguments down, a frame holds: variadic arguments from registers or what
//! `enter` pushes, saved registers, spill slots, locals and outgoing arguments. Where frames are
//! chained, the first two words that are saved or pushed are the link and the frame pointer.

use crate::allocate::Allocation;
use crate::error::{Fault, Result};
use crate::ir::{Attributes, FramePointer, Global};
use crate::mir::code::{Code, Physical, Role};
use crate::mir::graph::{Graph, Needs};
use crate::target::Target;

/// The bytes between two probes of the stack, unless the function says otherwise.
const PAGE: u32 = 4096;

/// How far apart a function has to touch its stack as that grows, if it has to.
pub fn probe_interval(attributes: &Attributes, stack_align: u32) -> Option<i64> {
    let bytes = attributes.probe_size.unwrap_or(PAGE).max(stack_align);
    let aligned = bytes / stack_align * stack_align;
    attributes.probe_stack.then_some(aligned.into())
}

/// What a function's code and its attributes ask of its frame, before registers are allocated.
pub struct Request {
    pub needs: Needs,
    calls: bool,
    /// The frame joins the chain if it is needed for any other reason.
    chain_if_framed: bool,
    /// The registers that the allocator may not use.
    pub reserved: Vec<Physical>,
    /// The registers that `target-features` reserves. Not even a restore may write them.
    untouched: Vec<Physical>,
    /// The preserved registers that inline assembly destroys.
    clobbered: Vec<Physical>,
    pub probe_interval: Option<i64>,
    /// Whether the function has unwind tables.
    pub unwinds: bool,
}

impl Request {
    pub fn new(target: &Target, function: &Global, graph: &Graph, code: &Code) -> Result<Self> {
        let (abi, attributes, mut needs) = (&target.convention, function.attributes(), graph.needs);
        let calls = code.insts.iter().any(|inst| inst.role == Role::Call);
        let asked = if abi.kernel {
            FramePointer::None
        } else {
            attributes.frame_pointer
        };
        let chain_if_framed = asked == FramePointer::All;
        needs.chain |= calls && asked == FramePointer::NonLeaf
            || chain_if_framed && (calls || !target.abi.frameless_leaves);
        // Past large locals, the frame pointer reaches spill slots in one instruction.
        needs.frame_pointer |= needs.chain || !abi.kernel && needs.bytes as u64 > abi.near / 4 * 3;
        // A frame pointer that a walk may come upon has to lead somewhere.
        needs.chain |= needs.frame_pointer && asked != FramePointer::None;

        let untouched: Vec<_> = attributes.reserved.iter().map(|it| it.0).collect();
        let carried = [&abi.arguments, &abi.results].map(|it| it.words.iter().chain(&it.floats));
        let roles = [
            abi.stack_pointer,
            abi.link,
            abi.tail_register,
            target.registers.scratch,
        ];
        let mut needed = (carried.into_iter().flatten().chain(&roles))
            .chain(needs.frame_pointer.then_some(&abi.frame_pointer));
        if let Some(&register) = needed.find(|it| untouched.contains(it)) {
            let name = target
                .info
                .register_name(isagen_runtime::Register(register));
            let at = attributes.features.as_ref().map_or(function.at, |it| it.at);
            let what = format!("reserving `{name}`, which calls or frames need");
            return Err(Fault::unsupported(at, what));
        }
        let parts = graph.clobbers.iter().map(|&it| target.registers.get(it));
        let clobbered = parts.filter(|it| it.preserved).flat_map(|it| &it.parts);
        let clobbered: Vec<_> = clobbered
            .filter(|it| !untouched.contains(it))
            .copied()
            .collect();
        let mut reserved = [&untouched[..], &clobbered].concat();
        if needs.frame_pointer || asked != FramePointer::None {
            reserved.push(abi.frame_pointer);
        }
        reserved.retain(|&it| target.registers.get(it).free);
        let has_tables = target.isa.target().object_tables().return_address.is_some();
        Ok(Self {
            needs,
            calls,
            chain_if_framed,
            reserved,
            untouched,
            clobbered,
            probe_interval: probe_interval(attributes, abi.stack_align).filter(|_| !abi.kernel),
            unwinds: has_tables
                && !abi.kernel
                && (attributes.unwind_table || !attributes.no_unwind),
        })
    }
}

pub struct Frame {
    pub needs: Needs,
    /// `enter` and `leave` keep the link and the frame pointer.
    pub linked: bool,
    /// How far below the top the frame pointer points.
    pub pointer_depth: i64,
    /// Registers, each with its distance below the top.
    pub saves: Vec<(Physical, i64)>,
    /// How far the stack pointer falls before the saves, and in all.
    pub first: i64,
    pub total: i64,
    /// The register and offset of the spill area.
    pub spills: (Physical, i64),
}

fn align(bytes: i64, to: u32) -> i64 {
    (bytes as u64).next_multiple_of(to.into()) as i64
}

impl Frame {
    pub fn new(target: &Target, request: &Request, allocation: &Allocation) -> Self {
        let (abi, registers, mut needs) = (&target.convention, &target.registers, request.needs);
        let preserved = allocation.preserved.iter().chain(&request.clobbered);
        let (below, spills) = (
            align(needs.bytes, 8),
            align(allocation.spill_bytes.into(), 8),
        );
        if request.chain_if_framed && (below + spills > 0 || preserved.clone().count() > 0) {
            (needs.chain, needs.frame_pointer) = (true, true);
        }
        let linked = abi.linked_bytes > 0 && (request.calls || needs.frame_pointer);
        let mut saved = Vec::new();
        saved.extend(((request.calls || needs.chain) && !linked).then_some(abi.link));
        saved.extend((needs.frame_pointer && !linked).then_some(abi.frame_pointer));
        for &unit in preserved {
            let widest = target.widest_preserved(unit, &request.untouched);
            saved.extend((!saved.contains(&widest)).then_some(widest));
        }
        let pointer_depth = if linked {
            abi.linked_bytes
        } else {
            needs.variadic_bytes
        };
        let mut top = pointer_depth;
        let saves = saved.into_iter().map(|register| {
            let bytes = registers
                .bank(registers.get(register).bank.unwrap_or(0))
                .bytes;
            top = align(top + i64::from(bytes), bytes);
            (register, top)
        });
        let saves = saves.collect();
        let total = align(top + spills + below, abi.stack_align);
        let is_probed = request.probe_interval.is_some_and(|it| total > it / 2);
        let first = if total <= abi.first_step && !is_probed || abi.kernel {
            total
        } else {
            align(top, abi.stack_align)
        };
        let spills = if needs.dynamic || needs.frame_pointer && below + spills > abi.first_step {
            (abi.frame_pointer, pointer_depth - align(top, 8) - spills)
        } else {
            (abi.stack_pointer, below)
        };
        Self {
            needs,
            linked,
            pointer_depth,
            saves,
            first,
            total,
            spills,
        }
    }
}
