//! Decides where the trees are cut: which nodes are dead, and which fold into their only user.

use super::emitter::Handle;
use crate::mir::graph::{Graph, Id, Motion, Op};

/// How deep a tree may grow.
const MAX_DEPTH: u8 = 24;

/// What the users of a node ask of it.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The number of uses, which saturates at 2.
    uses: u8,
    /// How far the node would lie below the root of its user's tree.
    depth: u8,
    /// At the root of the user's tree, a number that changes at each write to memory and at each
    /// block.
    writes: u32,
    /// At the root of the user's tree, a number that changes at each call and at each block.
    calls: u32,
}

#[derive(Default)]
pub struct Plan {
    demands: Vec<Demand>,
    /// The nodes that are computed where they stand, the last first.
    pub roots: Vec<Id>,
    /// What holds each node, once it is computed.
    pub handles: Vec<Handle>,
}

impl Plan {
    pub fn is_used(&self, node: Id) -> bool {
        self.demands[node.0 as usize].uses > 0
    }

    pub fn make(&mut self, graph: &Graph) {
        self.roots.clear();
        self.demands.clear();
        self.demands.resize(graph.nodes.len(), Demand::default());
        self.handles.clear();
        self.handles.resize(graph.nodes.len(), Handle::NONE);
        let demands = &mut self.demands[..];
        let (mut writes, mut calls) = (0, 0);
        for &block in graph.order.iter().rev() {
            let body = graph.blocks[block as usize].range();
            (writes, calls) = (writes + 1, calls + 1);
            for (node, index) in graph.nodes[body.clone()].iter().zip(body).rev() {
                let mut demand = demands[index];
                let alone = demand.uses == 1 && demand.depth <= MAX_DEPTH;
                let (mut folded, mut uses) = (false, 1);
                match node.motion {
                    Motion::Effect => {
                        writes += u32::from(!matches!(node.op, Op::Argument | Op::Set));
                        calls += u32::from(matches!(
                            node.op,
                            Op::Call | Op::CallIndirect | Op::TlsDescriptor
                        ));
                    }
                    Motion::Free if node.op == Op::Const => continue,
                    _ if demand.uses == 0 && node.op != Op::Received => continue,
                    Motion::Free => {
                        // What a repeated node reads has to be computed once, outside it.
                        (folded, uses) = (node.op != Op::Symbol, demand.uses);
                        self.handles[index] = super::tree::leaf(node);
                    }
                    Motion::Pure => folded = alone && demand.calls == calls,
                    Motion::Read => folded = alone && demand.writes == writes,
                    Motion::Pinned => {}
                }
                if !folded {
                    self.roots.push(Id(index as u32));
                    demand = Demand {
                        uses: 0,
                        depth: 0,
                        writes,
                        calls,
                    };
                }
                for operand in node.operands() {
                    let below = &mut demands[operand.0 as usize];
                    *below = Demand {
                        uses: (below.uses + uses).min(2),
                        depth: demand.depth + 1,
                        ..demand
                    };
                }
            }
        }
    }
}
