//! Decides what a function's stack frame holds, and where.
//!
//! From the incoming arguments down, a frame holds: variadic arguments from registers or what
//! `enter` pushes, saved registers, spill slots, locals and outgoing arguments. Where frames are
//! chained, the first two words that are saved or pushed are the link and the frame pointer.

use crate::allocate::Allocation;
use crate::error::{Fault, Result};
use crate::ir::{FramePointer, Global};
use crate::mir::code::{Code, Physical, Role};
use crate::mir::graph::{FrameNeeds, Graph, Op, Ty};
use crate::target::Target;
use isagen_runtime::select::Operator;

/// What a function's code and its attributes ask of its frame, before registers are allocated.
#[derive(Default)]
pub struct Request {
    pub needs: FrameNeeds,
    /// Whether the function calls another.
    calls: bool,
    /// Whether the frame joins the chain of frame pointers if the function has a frame at all.
    chain_if_framed: bool,
    /// The registers that the allocator may not use.
    pub reserved: Vec<Physical>,
    /// The registers that `target-features` reserves. Not even a restore may write them.
    untouched: Vec<Physical>,
    /// The preserved registers that inline assembly destroys.
    clobbered: Vec<Physical>,
    /// How many bytes apart the growing stack has to be touched, if it has to be.
    pub probe_interval: Option<i64>,
    /// Whether the function has unwind tables.
    pub unwinds: bool,
    /// The type of the stack pointer.
    pub stack_word: Ty,
    /// The operator that makes a pointer of an address in the stack, if those differ.
    pub stack_pointer_cast: Option<Operator>,
}

impl Request {
    pub fn new(target: &Target, function: &Global, graph: &Graph, code: &Code) -> Result<Self> {
        let (abi, attributes, mut needs) = (&target.convention, function.attributes(), graph.needs);
        let calls = code.insts.iter().any(|inst| inst.role == Role::Call);
        let asked = attributes.frame_pointer;
        let chain_if_framed = asked == FramePointer::All;
        needs.chain |= calls && asked == FramePointer::NonLeaf
            || chain_if_framed && (calls || !target.abi.frameless_leaves);
        // Past large locals, the frame pointer reaches spill slots in one instruction.
        needs.frame_pointer |=
            needs.chain || target.abi.calls && needs.bytes as u64 > abi.near / 4 * 3;
        // A frame pointer that a walk may come upon has to lead somewhere.
        needs.chain |= needs.frame_pointer && asked != FramePointer::None;

        let untouched: Vec<_> = attributes.reserved.iter().map(|it| it.0).collect();
        let frame_pointer = needs.frame_pointer.then_some(abi.frame_pointer);
        let mut needed = abi.needed_registers().chain(frame_pointer);
        if let Some(register) = needed.find(|it| untouched.contains(it)) {
            let name = target.name(register);
            let at = attributes.features.as_ref().map_or(function.at, |it| it.at);
            let what = format!("reserving `{name}`, which calls or frames need");
            return Err(Fault::unsupported(at, what));
        }
        let parts = graph.clobbers.iter().map(|&it| target.registers.get(it));
        let clobbered = parts.filter(|it| it.preserved).flat_map(|it| &it.parts);
        let mut clobbered: Vec<_> = clobbered.copied().collect();
        clobbered.retain(|it| !untouched.contains(it));
        let mut reserved = [&untouched[..], &clobbered].concat();
        if needs.frame_pointer || asked != FramePointer::None {
            reserved.push(abi.frame_pointer);
        }
        reserved.retain(|&it| target.registers.get(it).free);
        let reserving = code.insts.iter().filter(|it| it.role == Role::Reserve);
        let mut named = reserving
            .flat_map(|it| code.operands_of(it))
            .map(|it| it.value as Physical);
        if let Some(register) = named.find(|it| reserved.contains(it) && !clobbered.contains(it)) {
            let what = format!(
                "an instruction that writes `{}`, which is reserved",
                target.name(register)
            );
            return Err(Fault::unsupported(function.at, what));
        }
        let has_tables = target.isa.target().object_tables().return_address.is_some();
        Ok(Self {
            needs,
            calls,
            chain_if_framed,
            reserved,
            untouched,
            clobbered,
            probe_interval: attributes.probe_interval(abi.stack_align),
            stack_word: abi.word,
            stack_pointer_cast: None,
            unwinds: has_tables && (attributes.unwind_table || !attributes.no_unwind),
        })
    }
}

/// The layout of a frame, once registers are allocated. Its *top* is the stack pointer on entry.
#[derive(Default)]
pub struct Frame {
    pub needs: FrameNeeds,
    /// Whether the operators `enter` and `leave` keep the link and the frame pointer.
    pub linked: bool,
    /// How far below the top the frame pointer points.
    pub pointer_depth: i64,
    /// The saved registers, each with its distance below the top.
    pub saves: Vec<(Physical, i64)>,
    /// How far the stack pointer falls before the registers are saved.
    pub first: i64,
    /// How far the stack pointer falls in all.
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
        let below = align(needs.bytes, 8);
        let spills = align(allocation.spill_bytes.into(), 8);
        if request.chain_if_framed && (below + spills > 0 || preserved.clone().count() > 0) {
            (needs.chain, needs.frame_pointer) = (true, true);
        }
        let enters = abi.linked_bytes > 0 && target.operators.has(Op::Enter, Ty::Void);
        let linked = enters && (request.calls || needs.frame_pointer);
        let mut saved = Vec::new();
        saved.extend(((request.calls || needs.chain) && !linked).then_some(abi.link));
        saved.extend((needs.frame_pointer && !linked).then_some(abi.frame_pointer));
        for &unit in preserved {
            let widest = target.widest_preserved(unit, &request.untouched);
            saved.extend((!saved.contains(&widest)).then_some(widest));
        }
        let pointer_depth = abi.linked_bytes + needs.variadic_bytes;
        let mut top = if linked {
            pointer_depth
        } else {
            needs.variadic_bytes
        };
        let saves = saved.into_iter().map(|register| {
            let bank = registers.get(register).bank.unwrap_or(0);
            let bytes = registers.bank(bank).bytes;
            top = align(top + i64::from(bytes), bytes);
            (register, top)
        });
        let mut saves: Vec<_> = saves.collect();
        let total = align(top + spills + below, abi.stack_align);
        let is_probed = request.probe_interval.is_some_and(|it| total > it / 2);
        let first = if total <= abi.first_step && !is_probed {
            total
        } else {
            align(top, abi.stack_align)
        };
        // A store at the very bottom may move the stack pointer too. The link stays in its place.
        if let [_, _, .., last] | [last] = &mut saves[..]
            && target.abi.combine
            && below + spills == 0
        {
            last.1 = total;
        }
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
