//! The operators and operands that a description declares for kernels, looked up once.

use isagen_backend::ir::{TypeId, Types};
use isagen_backend::mir::code::Physical;
use isagen_backend::mir::graph::{Graph, Id, Node, Op, Ty};
use isagen_backend::select;
use isagen_backend::target::{Target, Template};
use isagen_runtime::select::Operator;
use isagen_runtime::{ClassId, FormId};
use std::cell::OnceCell;

/// The memory that a pointer leads into.
#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    /// Nothing has been found to flow into the pointer yet.
    Unseen,
    Global,
    Shared,
    Local,
    /// Global, shared or local memory.
    Any,
}

impl Space {
    /// The space of a pointer that may come from `self` or from `other`.
    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, only) | (only, Self::Unseen) => only,
            _ if self == other => self,
            _ => Self::Any,
        }
    }

    /// The type of an address within this memory, where a pointer has the type `word`.
    pub fn address(self, word: Ty) -> Ty {
        if matches!(self, Self::Shared | Self::Local) {
            Ty::I32
        } else {
            word
        }
    }
}

/// The text of a key of the `kernels` record; empty if the key is missing.
pub fn text<'t>(target: &Target<'t>, key: &str) -> &'t str {
    values(target, key).next().map_or("", |it| it.0)
}

/// The numbers that a key of the `kernels` record lists.
fn numbers(target: &Target, key: &str) -> impl Iterator<Item = i64> {
    values(target, key).map(|it| it.1)
}

fn values<'t>(target: &Target<'t>, key: &str) -> impl Iterator<Item = (&'t str, i64)> {
    Vec::from_iter(target.abi.setting(&format!("kernels.{key}"))).into_iter()
}

/// The memory that each address space of the IR stands for, but for the generic one.
pub fn address_spaces(target: &Target) -> Vec<(u32, Space)> {
    let keys = ["global_spaces", "shared_space", "local_space"];
    let numbered = |(key, space)| numbers(target, key).map(move |it| (it as u32, space));
    let all = keys.into_iter().zip(SPACES).flat_map(numbered);
    all.filter(|it| it.0 != 0).collect()
}

/// Where a form has its guard.
#[derive(Clone, Copy)]
pub struct Guard {
    /// The position of the operand that names the predicate.
    pub predicate: usize,
    /// The position of the operand that is 1 if the predicate is inverted.
    pub inverted: usize,
    /// The class of the predicate's operand.
    pub class: ClassId,
    /// The predicate of an instruction that always runs.
    pub always: i64,
}

/// What the `kernels` record and the rules give, by number.
pub struct Vocabulary {
    /// The operators that make a pointer into global, shared and local memory.
    spaces: [Operator; 3],
    /// The memory that each address space of the IR stands for.
    numbered: Vec<(u32, Space)>,
    /// The operators that give each thread its own value.
    varying: Vec<Operator>,
    /// The operators that wait for all the threads of the warp which have not ended.
    synchronising: Vec<Operator>,
    /// The instruction that records the active threads in a convergence barrier.
    pub diverge: Template,
    /// The instruction that waits for the threads of a convergence barrier.
    pub converge: Template,
    /// The convergence barrier registers.
    pub barriers: Vec<Physical>,
    /// The most instructions that run under a guard in place of a branch.
    pub most_guarded: usize,
    /// The answers of [`Self::guard`], by form.
    guards: Vec<OnceCell<Option<Guard>>>,
}

const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Local];

impl Vocabulary {
    pub fn new(target: &Target) -> Result<Self, String> {
        let selector = target.operators.selector();
        if target.abi.calls {
            return Err("the description has no `kernels` record".into());
        }
        let missing = |name| format!("kernels need the operator `{name}`");
        let find = |name| selector.operator(name).ok_or_else(|| missing(name));
        let nodes = [
            Node::new(Op::Label, Ty::Symbol, &[]),
            Node::declared(find("diverge")?, Ty::Void, &[Id(0)]),
            Node::declared(find("converge")?, Ty::Void, &[Id(1)]),
        ];
        let code = select::alone(target, &nodes).unwrap_or_default();
        let [diverge, converge] = &code.insts[..] else {
            return Err("`diverge` and `converge` must each select one instruction".into());
        };
        let operators = |key| values(target, key).filter_map(|it| selector.operator(it.0));
        let barriers = numbers(target, "convergence_barriers").map(|it| it as Physical);
        Ok(Self {
            numbered: address_spaces(target),
            spaces: [find("global")?, find("shared")?, find("local")?],
            varying: operators("varying").collect(),
            synchronising: operators("synchronising").collect(),
            diverge: Template::of(&code, diverge),
            converge: Template::of(&code, converge),
            barriers: barriers.collect(),
            most_guarded: numbers(target, "guarded").next().unwrap_or(0) as usize,
            guards: vec![OnceCell::new(); target.forms.forms.len()],
        })
    }

    /// The operator that makes a pointer into `space`, if there is one.
    pub fn pointer(&self, space: Space) -> Option<Operator> {
        Some(self.spaces[SPACES.iter().position(|&it| it == space)?])
    }

    /// The memory that an address space stands for. The generic one can be any.
    pub fn numbered(&self, number: u32) -> Space {
        let found = self.numbered.iter().find(|it| it.0 == number);
        found.map_or(Space::Any, |it| it.1)
    }

    /// The memory that a value of type `ty` points into by its type alone.
    pub fn typed(&self, types: &Types, ty: TypeId) -> Space {
        self.numbered(types.space(ty).unwrap_or(0))
    }

    /// The memory that a node is known to point into.
    pub fn space(&self, node: &Node) -> Space {
        let found = self.spaces.iter().position(|&it| node.is(it));
        found.map_or(Space::Any, |index| SPACES[index])
    }

    /// Whether `node` is one of the operators that give each thread its own value.
    pub fn varies(&self, node: &Node) -> bool {
        self.varying.iter().any(|&it| node.is(it))
    }

    /// For each block of `graph`, whether it waits for all the threads of the warp.
    pub fn synchronising_blocks(&self, graph: &Graph) -> Vec<bool> {
        let waits = |node: &Node| self.synchronising.iter().any(|&it| node.is(it));
        let blocks = 0..graph.blocks.len() as u32;
        blocks.map(|it| graph.body(it).iter().any(waits)).collect()
    }

    /// Where `form` has its guard; `None` if it cannot be guarded.
    pub fn guard(&self, target: &Target, form: FormId) -> Option<Guard> {
        *self.guards[form.index()].get_or_init(|| {
            let position = |key| {
                let name = text(target, key);
                target.isa.operand_names(form).position(|it| it == name)
            };
            let (predicate, inverted) = (position("guard")?, position("unless")?);
            let field = target.forms.field(form, predicate);
            Some(Guard {
                predicate,
                inverted,
                class: field.class,
                always: field.default,
            })
        })
    }
}
