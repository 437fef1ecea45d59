//! The operators and operands that a description declares for kernels, looked up once.

use isagen_backend::ir::{TypeId, Types};
use isagen_backend::mir::code::{Inst, Kind, Operand, Physical};
use isagen_backend::mir::graph::{Id, Node, Op, Ty};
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
    /// Any of the three.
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
    target.abi.setting(key).next().map_or("", |it| it.0)
}

/// The memory that each address space of the IR stands for, but for the generic one.
pub fn address_spaces(target: &Target) -> Vec<(u32, Space)> {
    let keys = [
        "kernels.global_spaces",
        "kernels.shared_space",
        "kernels.local_space",
    ];
    let numbered = |(key, space)| target.abi.setting(key).map(move |it| (it.1 as u32, space));
    keys.into_iter()
        .zip(SPACES)
        .flat_map(numbered)
        .filter(|it| it.0 != 0)
        .collect()
}

/// Where a form has its guard.
#[derive(Clone, Copy)]
pub struct Guard {
    /// The operand that names the predicate, and the one that is 1 if that is inverted.
    pub predicate: usize,
    pub inverted: usize,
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
    pub diverge: Template,
    pub converge: Template,
    /// The convergence barrier registers.
    pub barriers: Vec<Physical>,
    /// The most instructions that run under a guard in place of a branch.
    pub most_guarded: usize,
    /// For each form, where it has its guard.
    guards: Vec<OnceCell<Option<Guard>>>,
}

const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Local];

impl Vocabulary {
    pub fn new(target: &Target) -> Result<Self, String> {
        let (abi, selector) = (target.abi, target.operators.selector());
        if abi.calls {
            return Err("the description has no `kernels` record".into());
        }
        let find = |name| {
            selector
                .operator(name)
                .ok_or_else(|| format!("kernels need the operator `{name}`"))
        };
        let declared = |name, operand| {
            let node = Node::new(Op::Declared, Ty::Void, &[Id(operand)]);
            find(name).map(|operator| Node {
                value: operator.0.into(),
                ..node
            })
        };
        let nodes = [
            Node::new(Op::Label, Ty::Symbol, &[]),
            declared("diverge", 0)?,
            declared("converge", 1)?,
        ];
        let code = select::alone(target, &nodes).unwrap_or_default();
        let [diverge, converge] = &code.insts[..] else {
            return Err("`diverge` and `converge` must each select one instruction".into());
        };
        let template = |inst: &Inst| Template {
            form: inst.form,
            operands: code.operands_of(inst).into(),
        };
        let varying = abi
            .setting("kernels.varying")
            .filter_map(|it| selector.operator(it.0));
        Ok(Self {
            numbered: address_spaces(target),
            spaces: [find("global")?, find("shared")?, find("local")?],
            varying: varying.collect(),
            diverge: template(diverge),
            converge: template(converge),
            barriers: abi
                .setting("kernels.convergence_barriers")
                .map(|it| it.1 as Physical)
                .collect(),
            most_guarded: abi
                .setting("kernels.guarded")
                .next()
                .map_or(0, |it| it.1 as usize),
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
        let is = |it: &Operator| node.op == Op::Declared && node.value == i64::from(it.0);
        self.spaces
            .iter()
            .position(is)
            .map_or(Space::Any, |index| SPACES[index])
    }

    pub fn varies(&self, node: &Node) -> bool {
        node.op == Op::Declared && self.varying.contains(&Operator(node.value as u16))
    }

    pub fn guard(&self, target: &Target, form: FormId) -> Option<Guard> {
        *self.guards[form.index()].get_or_init(|| {
            let position = |key| {
                let name = text(target, key);
                target.isa.operand_names(form).position(|it| it == name)
            };
            let (predicate, inverted) = (position("kernels.guard")?, position("kernels.unless")?);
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

/// A template's operands, with `barrier` for its register and `label` for its label.
pub fn filled(template: &Template, barrier: Physical, label: u32) -> impl Iterator<Item = Operand> {
    template
        .operands
        .iter()
        .map(move |&operand| match operand.kind {
            Kind::Virtual => Operand {
                kind: Kind::Physical,
                value: barrier.into(),
                ..operand
            },
            Kind::Label => Operand {
                value: label.into(),
                ..operand
            },
            _ => operand,
        })
}
