//! Cuts a graph into trees, and has the description's selector turn each into instructions.

use crate::convention::{Location, Placer};
use crate::error::{Fault, Result};
use crate::graph::{Graph, Id, Motion, Node, Op, Ty};
use crate::machine::{Code, Kind, Operand, Physical, Reference, Role};
use crate::symbols::{Symbol, Symbols};
use crate::target::Target;
use isagen_runtime::select::{self, Ir, Operator, RuleId, Selector, Sink, Type};
use isagen_runtime::{FormId, Inst, ModifierId, Value};
use smallvec::SmallVec;

/// How deep a tree may grow.
const MAX_DEPTH: u8 = 24;

/// The high bits of a handle say what it stands for, and the next ones which part.
const LABEL: u32 = 2 << 30;
const REFERENCE: u32 = 3 << 30;
const PART_SHIFT: u32 = 26;
const INDEX: u32 = (1 << PART_SHIFT) - 1;

/// A rule that covered some IR.
#[derive(Clone, Copy)]
pub struct Cover {
    pub at: u32,
    pub rule: RuleId,
    pub cost: u32,
}

/// What is to become of a node.
#[derive(Clone, Copy, Default)]
struct Plan {
    /// Saturates at 2.
    uses: u8,
    depth: u8,
    /// It is computed within its user's tree.
    folded: bool,
    /// Numbers that change at each write to memory, and at each call; both at each block.
    writes: u32,
    calls: u32,
    /// The root of its last user's tree.
    root: u32,
    value: Option<Value>,
}

/// Selection's working memory.
#[derive(Default)]
pub struct Scratch {
    plans: Vec<Plan>,
    /// What covered what, if that is wanted.
    pub covers: Option<Vec<Cover>>,
}

/// The tree at one root.
struct Tree<'a, 't> {
    nodes: &'a [Node],
    plans: &'a [Plan],
    target: &'a Target<'t>,
}

impl Tree<'_, '_> {
    #[inline]
    fn ready(&self, node: Id) -> Option<Value> {
        self.plans.get(node.0 as usize)?.value
    }

    fn preorder(&self, node: Id, order: &mut Vec<u32>) {
        order.push(self.nodes[node.0 as usize].at);
        if self.ready(node).is_none() {
            self.nodes[node.0 as usize]
                .operands()
                .iter()
                .for_each(|&operand| self.preorder(operand, order));
        }
    }
}

impl Ir for Tree<'_, '_> {
    type Node = Id;

    #[inline]
    fn operator(&self, id: Id) -> Operator {
        let node = &self.nodes[id.0 as usize];
        match self.ready(id) {
            Some(_) => self.target.operators.get(Op::Register, node.ty, node.ty),
            None => self.target.operators.of(node),
        }
    }

    #[inline]
    fn operand(&self, id: Id, index: usize) -> Id {
        self.nodes[id.0 as usize].operands[index]
    }

    #[inline]
    fn constant(&self, id: Id) -> i64 {
        self.nodes[id.0 as usize].value
    }

    #[inline]
    fn value(&self, id: Id, _: usize) -> Value {
        let node = &self.nodes[id.0 as usize];
        self.ready(id).unwrap_or(match node.op {
            Op::Label => Value::Symbol(LABEL | node.value as u32),
            _ => Value::Number(node.value),
        })
    }
}

/// Takes the selector's instructions.
pub struct Emitter<'a, 't> {
    pub target: &'a Target<'t>,
    pub code: &'a mut Code,
    pub symbols: &'a mut Symbols,
    /// Registers are already allocated, so an instruction changes its operand where it is.
    pub in_place: bool,
    /// The rules used and their nodes' positions, if they are wanted.
    covered: Option<Vec<(RuleId, u32, usize)>>,
}

fn handle(operand: Operand) -> Value {
    Value::Symbol(operand.value as u32)
}

/// The operand for a value that is known to be a register, a label or a symbol.
#[inline]
pub fn operand(value: Value) -> Operand {
    match value {
        Value::Number(register) => Operand::new(Kind::Physical, register),
        Value::Symbol(handle @ REFERENCE..) => Operand::new(Kind::Reference, handle - REFERENCE),
        Value::Symbol(handle @ LABEL..) => Operand::new(Kind::Label, handle - LABEL),
        Value::Symbol(handle) => Operand {
            part: ((handle >> PART_SHIFT) as u8).checked_sub(1),
            ..Operand::new(Kind::Virtual, handle & INDEX)
        },
    }
}

impl<'a, 't> Emitter<'a, 't> {
    pub fn new(target: &'a Target<'t>, code: &'a mut Code, symbols: &'a mut Symbols) -> Self {
        Self {
            target,
            code,
            symbols,
            in_place: false,
            covered: None,
        }
    }

    /// Selects the last of some nodes, none of which has been computed before.
    pub fn select_all(
        &mut self,
        selector: &mut Selector<'t>,
        nodes: &[Node],
    ) -> std::result::Result<Option<Value>, select::Error> {
        let tree = Tree {
            nodes,
            plans: &[],
            target: self.target,
        };
        Ok(selector
            .select(&tree, Id(nodes.len() as u32 - 1), self)?
            .first()
            .copied())
    }

    fn reference(&mut self, symbol: Symbol, addend: i64, modifier: Option<ModifierId>) -> Value {
        self.code.references.push(Reference {
            symbol,
            addend,
            modifier,
        });
        Value::Symbol(REFERENCE | (self.code.references.len() as u32 - 1))
    }

    fn temporary(&mut self, ty: Ty) -> Operand {
        self.code.add_virtual(self.target.bank(ty), false)
    }

    fn copy(&mut self, to: Operand, from: Value) -> Value {
        self.code.push_moves([(to, operand(from))]);
        handle(to)
    }

    pub fn set_role(&mut self, role: Role) {
        if let Some(last) = self.code.insts.last_mut() {
            last.role = role;
        }
    }
}

impl Sink for Emitter<'_, '_> {
    #[inline]
    fn register(&mut self, class: select::Registers) -> Value {
        handle(
            self.code
                .add_virtual(self.target.bank_of_class(class.class), false),
        )
    }

    fn tie(&mut self, class: select::Registers, from: Value) -> Value {
        if self.in_place {
            return from;
        }
        let to = operand(self.register(class));
        self.copy(to, from)
    }

    fn part(&mut self, whole: Value, index: usize) -> Value {
        match whole {
            Value::Symbol(handle) => {
                Value::Symbol(handle & INDEX | (index as u32 + 1) << PART_SHIFT)
            }
            Value::Number(register) => Value::Number(
                self.target
                    .registers
                    .part(register as Physical, Some(index as u8))
                    .into(),
            ),
        }
    }

    fn join(&mut self, class: select::Registers, parts: &[Value]) -> Value {
        let whole = operand(self.register(class));
        let moves = parts.iter().zip(0..).map(|(&from, part)| {
            (
                Operand {
                    part: Some(part),
                    ..whole
                },
                operand(from),
            )
        });
        self.code.push_moves(moves);
        handle(whole)
    }

    fn symbol(&mut self, name: &str) -> Value {
        let symbol = self.symbols.named(name);
        self.reference(symbol, 0, None)
    }

    fn modify(&mut self, symbol: Value, modifier: ModifierId) -> Value {
        let plain = self.code.references[operand(symbol).value as usize];
        self.reference(plain.symbol, plain.addend, Some(modifier))
    }

    fn call(&mut self, name: &str, arguments: &[(Type, Value)], result: Type) -> Value {
        let target = self.target;
        let place = |placer: &mut Placer, ty: Type| match placer.place(
            target.operators.ty(ty),
            false,
            false,
        ) {
            Location::Register(register, _) => Operand::new(Kind::Physical, register),
            Location::Stack(..) => {
                unreachable!("the convention has registers for three values of any type")
            }
        };
        let mut placer = Placer::for_arguments(&target.convention);
        self.code.push_moves(
            arguments
                .iter()
                .map(|&(ty, value)| (place(&mut placer, ty), operand(value))),
        );
        let callee = operand(self.symbol(name));
        target.call.push(self.code, callee, Role::Call);
        let to = self.temporary(target.operators.ty(result));
        self.code.push_moves([(
            to,
            place(&mut Placer::for_results(&target.convention), result),
        )]);
        handle(to)
    }

    #[inline]
    fn emit(&mut self, inst: &Inst) {
        let outline = self.target.outline(inst);
        let operands = inst.values().iter().enumerate().map(|(index, &value)| {
            let has = |mask: u32| mask >> index & 1 == 1;
            let plain = match has(inst.symbolic) {
                true => operand(Value::Symbol(value as u32)),
                false if has(outline.registers) => Operand::new(Kind::Physical, value),
                false => Operand::new(Kind::Number, value),
            };
            Operand {
                reads: has(outline.reads),
                writes: has(outline.writes),
                ..plain
            }
        });
        self.code.push(inst.form, outline.role, operands);
    }

    #[inline]
    fn covered(&mut self, rule: RuleId, cost: u32, node: usize) {
        if let Some(covered) = &mut self.covered {
            covered.push((rule, cost, node));
        }
    }
}

/// Finds the dead nodes, and those that fold into their only user.
fn plan(graph: &Graph, plans: &mut Vec<Plan>) {
    plans.clear();
    let (mut writes, mut calls) = (0, 0);
    for &block in &graph.order {
        let body = &graph.blocks[block as usize].body;
        (writes, calls) = (writes + 1, calls + 1);
        plans.extend(
            graph.nodes[body.start as usize..body.end as usize]
                .iter()
                .map(|node| {
                    let plan = Plan {
                        writes,
                        calls,
                        ..Plan::default()
                    };
                    writes += u32::from(
                        node.motion == Motion::Effect && !matches!(node.op, Op::Argument | Op::Set),
                    );
                    calls += u32::from(matches!(node.op, Op::Call | Op::CallIndirect));
                    plan
                }),
        );
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let mut plan = plans[index];
        let user = plans[plan.root as usize];
        plan.folded = match node.motion {
            Motion::Effect => false,
            _ if plan.uses == 0 => continue,
            Motion::Free => true,
            _ if plan.uses > 1 || plan.depth > MAX_DEPTH => false,
            Motion::Pure => user.calls == plan.calls,
            Motion::Read => user.writes == plan.writes,
            Motion::Pinned => false,
        };
        if !plan.folded {
            (plan.root, plan.depth, plan.uses) = (index as u32, 0, plan.uses.max(1));
        }
        plans[index] = plan;
        // What a repeated node reads has to be computed once, outside it.
        let uses = if node.motion == Motion::Free {
            plan.uses
        } else {
            1
        };
        for operand in node.operands() {
            let below = &mut plans[operand.0 as usize];
            (below.uses, below.root, below.depth) =
                ((below.uses + uses).min(2), plan.root, plan.depth + 1);
        }
    }
}

struct Driver<'a, 't> {
    graph: &'a Graph,
    selector: &'a mut Selector<'t>,
    scratch: &'a mut Scratch,
    out: Emitter<'a, 't>,
    /// Arguments or results that are to be moved together.
    moves: SmallVec<[(Operand, Operand); 8]>,
}

pub fn select<'t>(
    graph: &mut Graph,
    selector: &mut Selector<'t>,
    scratch: &mut Scratch,
    mut out: Emitter<'_, 't>,
) -> Result<()> {
    plan(graph, &mut scratch.plans);
    out.covered = scratch.covers.as_ref().map(|_| Vec::new());
    out.code.clear();
    out.code.blocks = std::mem::take(&mut graph.blocks);
    out.code.order.clone_from(&graph.order);
    let graph = &*graph;
    for &ty in &graph.variables {
        out.code.add_virtual(out.target.bank(ty), true);
    }
    let mut driver = Driver {
        graph,
        selector,
        scratch,
        out,
        moves: SmallVec::new(),
    };
    for &block in &graph.order {
        let start = driver.out.code.insts.len() as u32;
        for index in driver.out.code.blocks[block as usize].body.clone() {
            driver.node(Id(index))?;
        }
        driver.out.code.blocks[block as usize].body = start..driver.out.code.insts.len() as u32;
    }
    Ok(())
}

impl Driver<'_, '_> {
    #[inline]
    fn node(&mut self, id: Id) -> Result<()> {
        let (node, plan) = (&self.graph[id], &self.scratch.plans[id.0 as usize]);
        let value = match node.op {
            Op::Received => Some(self.received(id)),
            _ if plan.uses == 0 => return Ok(()),
            Op::Symbol => Some(self.out.reference(node.symbol(), node.value, None)),
            _ if plan.folded => return Ok(()),
            _ => self.root(id, node)?,
        };
        if self.out.code.virtuals.len() > INDEX as usize {
            return Err(Fault::unsupported(
                node.at as usize,
                "functions of so many values",
            ));
        }
        self.scratch.plans[id.0 as usize].value = value;
        Ok(())
    }

    fn received(&mut self, id: Id) -> Value {
        let node = &self.graph[id];
        let to = self.out.temporary(node.ty);
        if self.scratch.plans[id.0 as usize].uses > 0 {
            self.moves
                .push((to, Operand::new(Kind::Physical, node.value)));
        }
        let last = self
            .graph
            .nodes
            .get(id.0 as usize + 1)
            .is_none_or(|next| next.op != Op::Received);
        if last && !self.moves.is_empty() {
            self.out.code.push_moves(self.moves.drain(..));
        }
        handle(to)
    }

    fn root(&mut self, id: Id, node: &Node) -> Result<Option<Value>> {
        let (variable, register) = (
            Operand::new(Kind::Virtual, node.value),
            Operand::new(Kind::Physical, node.value),
        );
        let role = match node.op {
            Op::Get | Op::GetRegister => {
                let to = self.out.temporary(node.ty);
                self.out.code.push_moves([(
                    to,
                    if node.op == Op::Get {
                        variable
                    } else {
                        register
                    },
                )]);
                return Ok(Some(handle(to)));
            }
            Op::Set if node.arity == 0 => {
                self.out
                    .code
                    .push(FormId(0), Role::Undefined, [variable.written()]);
                return Ok(None);
            }
            Op::Set | Op::SetRegister | Op::Argument => {
                let value = self.value(node.operands[0])?;
                match node.op {
                    Op::Argument => self.moves.push((register, operand(value))),
                    _ => {
                        _ = self.out.copy(
                            if node.op == Op::Set {
                                variable
                            } else {
                                register
                            },
                            value,
                        )
                    }
                }
                return Ok(None);
            }
            Op::Call | Op::CallIndirect => Role::Call,
            Op::Return => Role::Return,
            Op::TailCall | Op::TailJump => Role::TailCall,
            Op::Load | Op::LoadU8 | Op::LoadS8 | Op::LoadU16 | Op::LoadS16 | Op::LoadReserved
                if node.motion == Motion::Effect =>
            {
                Role::Ordered
            }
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
                let value = self.tree(id)?;
                // A part on its own would keep the whole alive.
                let part = value.filter(|&value| operand(value).part.is_some());
                let Some(part) = part else { return Ok(value) };
                let to = self.out.temporary(node.ty);
                return Ok(Some(self.out.copy(to, part)));
            }
        };
        let callee = node.operands[0].0 as usize;
        let held = self.scratch.plans[callee].value;
        if node.op == Op::CallIndirect {
            self.scratch.plans[callee].value = Some(self.value(node.operands[0])?);
        }
        if role != Role::Ordered {
            self.out.code.push_moves(self.moves.drain(..));
        }
        let value = self.tree(id)?;
        self.scratch.plans[callee].value = held;
        self.out.set_role(role);
        Ok(value)
    }

    /// The register that holds a node, computing it if it is folded.
    fn value(&mut self, id: Id) -> Result<Value> {
        match self.scratch.plans[id.0 as usize].value {
            Some(value) => Ok(value),
            None => self
                .tree(id)?
                .ok_or_else(|| Fault::new(self.graph[id].at as usize, "a rule gives no value")),
        }
    }

    fn tree(&mut self, root: Id) -> Result<Option<Value>> {
        let tree = Tree {
            nodes: &self.graph.nodes,
            plans: &self.scratch.plans,
            target: self.out.target,
        };
        let value = match self.selector.select(&tree, root, &mut self.out) {
            Ok(values) => values.first().copied(),
            Err(error) => {
                return Err(Fault::new(
                    self.graph[root].at as usize,
                    format!("cannot select: {error}"),
                ));
            }
        };
        if let (Some(covers), Some(covered)) = (&mut self.scratch.covers, &mut self.out.covered) {
            let mut order = Vec::new();
            tree.preorder(root, &mut order);
            covers.extend(covered.drain(..).map(|(rule, cost, node)| Cover {
                at: order[node],
                rule,
                cost,
            }));
        }
        Ok(value)
    }
}
