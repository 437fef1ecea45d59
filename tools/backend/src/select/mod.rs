//! Cuts a graph into trees, and has the description's selector turn each into instructions.

mod bundle;
mod cache;
mod constraints;
mod emitter;
mod hoist;
mod key;
mod plan;
mod template;
mod tree;

pub use cache::CachedSelector;
pub use emitter::Emitter;
pub use hoist::Hoister;
pub use template::{alone, with_templates};

use crate::error::{Fault, Result};
use crate::mir::code::{Kind, Operand, Role};
use crate::mir::graph::{Graph, Id, Motion, Node, Op, Ty};
use emitter::Handle;
use isagen_runtime::select::RuleId;
use plan::Plan;
use smallvec::SmallVec;
use tree::Tree;

/// A rule that covered the IR at the byte `at`.
#[derive(Clone, Copy)]
pub struct Cover {
    pub at: u32,
    pub rule: RuleId,
    pub cost: u32,
}

/// Selection's working memory.
#[derive(Default)]
pub struct Scratch {
    plan: Plan,
    /// The rules that have covered the function, if an explanation is wanted.
    pub covers: Option<Vec<Cover>>,
}

struct Driver<'a, 't> {
    graph: &'a Graph,
    selector: &'a mut CachedSelector<'t>,
    scratch: &'a mut Scratch,
    out: Emitter<'a, 't>,
    /// The pending moves of arguments or results, as pairs of a destination and a source.
    moves: SmallVec<[Operand; 16]>,
    /// Whether a rule may keep a value in registers that cannot be spilled.
    may_crowd: bool,
}

/// Selects `graph` into the code of `out`, which takes the graph's blocks.
pub fn select<'t>(
    graph: &mut Graph,
    selector: &mut CachedSelector<'t>,
    scratch: &mut Scratch,
    mut out: Emitter<'_, 't>,
) -> Result<()> {
    scratch.plan.make(graph);
    out.covered = scratch.covers.as_ref().map(|_| Vec::new());
    out.code.clear();

    std::mem::swap(&mut out.code.blocks, &mut graph.blocks);
    out.code.order.clone_from(&graph.order);
    let graph = &*graph;
    for &ty in &graph.variables {
        out.code.add_virtual(out.target.bank(ty), true);
    }
    let mut driver = Driver {
        graph,
        selector,
        scratch,
        may_crowd: out.target.registers.banks.iter().any(|it| it.bytes == 0),
        out,
        moves: SmallVec::new(),
    };
    for &block in &graph.order {
        let start = driver.out.code.insts.len() as u32;
        let end = driver.out.code.blocks[block as usize].body.end;
        while let Some(root) = driver.scratch.plan.roots.pop_if(|root| root.0 < end) {
            let handle = driver.root(root, &graph[root])?;
            driver.scratch.plan.handles[root.0 as usize] = handle.unwrap_or(Handle::NONE);
            let code = &driver.out.code;
            if code.virtuals.len().max(code.references.len()) >= Handle::INDEX as usize / 2 {
                let at = graph[root].at as usize;
                return Err(Fault::unsupported(at, "functions of so many values"));
            }
        }
        driver.out.code.blocks[block as usize].body = start..driver.out.code.insts.len() as u32;
    }
    Ok(())
}

impl Driver<'_, '_> {
    fn undefine(&mut self, register: Operand) {
        (self.out.code).push_pseudo(Role::Undefined, [register.written()]);
    }

    fn flush_moves(&mut self) {
        let moves = self.moves.iter().copied();
        self.out.code.push_pseudo(Role::Moves, moves);
        self.moves.clear();
    }

    /// Copies a parameter or a result from its register. A run of them becomes one parallel move.
    fn received(&mut self, id: Id) -> Handle {
        let node = &self.graph[id];
        let to = self.out.temporary(node.ty);
        if self.scratch.plan.is_used(id) {
            self.moves.push(to.operand().written());
            self.moves.push(Operand::physical(node.value));
        }
        let next = self.graph.nodes.get(id.0 as usize + 1);
        if next.is_none_or(|next| next.op != Op::Received) && !self.moves.is_empty() {
            self.flush_moves();
        }
        to
    }

    /// Selects a node that is computed where it stands, and gives what holds its value.
    #[inline]
    fn root(&mut self, id: Id, node: &Node) -> Result<Option<Handle>> {
        let variable = Operand::new(Kind::Virtual, node.value);
        let register = Operand::physical(node.value);
        let role = match node.op {
            Op::Received => return Ok(Some(self.received(id))),
            Op::Symbol => return Ok(Some(self.out.reference(node.symbol(), node.value, None))),
            Op::Get => return Ok(Some(self.out.copy(node.ty, variable))),
            Op::GetRegister => return Ok(Some(self.out.copy(node.ty, register))),
            Op::Set if node.arity == 0 => {
                self.undefine(variable);
                return Ok(None);
            }
            Op::Set | Op::SetRegister | Op::Argument => {
                let value = self.value(node.operands[0])?.operand();
                match node.op {
                    Op::Argument => {
                        self.moves.push(register.written());
                        self.moves.push(value);
                    }
                    Op::Set => self.out.code.push_move(variable, value),
                    _ => self.out.code.push_move(register, value),
                }
                return Ok(None);
            }
            Op::Barrier => {
                self.out.code.push_pseudo(Role::Barrier, []);
                return Ok(None);
            }
            Op::CompareExchange => return self.compare_exchange(node).map(Some),
            Op::Call | Op::CallIndirect | Op::TlsDescriptor => Role::Call,
            Op::Return => Role::Return,
            Op::TailCall | Op::TailJump => Role::TailCall,
            Op::Load | Op::LoadU8 | Op::LoadS8 | Op::LoadU16 | Op::LoadS16
                if node.motion == Motion::Effect =>
            {
                Role::Ordered
            }
            _ if node.exact && self.out.target.abi.combine => Role::Ordered,
            Op::RoundingMode => {
                // What reads the mode must be neither shared nor moved, though it names no memory.
                let first = self.out.code.insts.len();
                let value = self.tree(id)?;
                let own = self.out.code.insts[first..].iter_mut();
                own.filter(|inst| inst.role == Role::Pure)
                    .for_each(|inst| inst.role = Role::Ordered);
                return Ok(value);
            }
            _ => {
                // A part that is not copied out keeps the whole register alive.
                return Ok(self.tree(id)?.map(|value| match value.operand() {
                    part @ Operand { part: Some(_), .. } if !self.out.target.abi.parts_in_place => {
                        self.out.copy(node.ty, part)
                    }
                    _ => value,
                }));
            }
        };
        let callee = node.operands[0].0 as usize;
        let held = self.scratch.plan.handles[callee];
        if node.op == Op::CallIndirect {
            self.scratch.plan.handles[callee] = self.value(node.operands[0])?;
        }
        if role != Role::Ordered {
            self.flush_moves();
        }
        let value = self.tree(id)?;
        self.scratch.plan.handles[callee] = held;
        self.out.set_role(role);
        Ok(value)
    }

    fn compare_exchange(&mut self, node: &Node) -> Result<Handle> {
        let [address, expected, new] = node.operands.map(|operand| self.value(operand));
        let inputs = [address?, expected?, new?].map(Handle::operand);
        // The loop writes these before it has read its inputs for the last time. Reading them as
        // well keeps them out of the inputs' registers.
        let [found, condition] = [node.ty, Ty::I1].map(|ty| self.out.temporary(ty));
        let own = [found, condition].map(|it| Operand {
            writes: true,
            ..it.operand()
        });
        own.into_iter().for_each(|it| self.undefine(it));
        let bits = Operand::new(Kind::Number, node.ty.bits());
        let operands = own.into_iter().chain(inputs).chain([bits]);
        self.out.code.push_pseudo(Role::CompareExchange, operands);
        Ok(found)
    }

    /// The register that holds the node `id`. A node that was folded into its user is computed now.
    #[inline]
    fn value(&mut self, id: Id) -> Result<Handle> {
        match self.scratch.plan.handles[id.0 as usize] {
            Handle::NONE => self
                .tree(id)?
                .ok_or_else(|| Fault::new(self.graph[id].at as usize, "a rule gives no value")),
            handle => Ok(handle),
        }
    }

    #[inline]
    fn tree(&mut self, root: Id) -> Result<Option<Handle>> {
        let start = self.out.code.insts.len();
        let value = self.whole_tree(root)?;
        if self.may_crowd && bundle::crowds(self.out.target, self.out.code, start) {
            self.out.code.insts.truncate(start);
            return self.cut_tree(root);
        }
        Ok(value)
    }

    /// Selects the operands of `root` as trees of their own, so that each passes through its home.
    #[cold]
    fn cut_tree(&mut self, root: Id) -> Result<Option<Handle>> {
        let mut before = SmallVec::<[_; 3]>::new();
        for &operand in self.graph[root].operands() {
            let (value, handles) = (self.value(operand)?, &mut self.scratch.plan.handles);
            before.push((
                operand,
                std::mem::replace(&mut handles[operand.0 as usize], value),
            ));
        }
        let value = self.whole_tree(root);
        for (operand, handle) in before.into_iter().rev() {
            self.scratch.plan.handles[operand.0 as usize] = handle;
        }
        value
    }

    #[inline(always)]
    fn whole_tree(&mut self, root: Id) -> Result<Option<Handle>> {
        let graph = self.graph;
        let tree = Tree {
            nodes: &graph.nodes,
            handles: &self.scratch.plan.handles,
            target: self.out.target,
            general: false,
        };
        let value = self
            .selector
            .select(&tree, root, &mut self.out)
            .map_err(|error| tree.explain(root, &error))?;
        if let (Some(covers), Some(covered)) = (&mut self.scratch.covers, &mut self.out.covered) {
            let mut order = Vec::new();
            tree.preorder(root, &mut order);
            covers.extend(covered.drain(..).map(|(rule, cost, node)| Cover {
                at: graph[order[node]].at,
                rule,
                cost,
            }));
        }
        Ok(value)
    }
}
