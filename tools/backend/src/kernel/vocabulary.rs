//! The operators and operands that a description declares for kernels, looked up once.

use super::Space;
use crate::ir::{TypeId, Types};
use crate::mir::code::{Code, Inst, Kind, Operand, Physical};
use crate::mir::graph::{Id, Node, Op, Ty};
use crate::mir::symbols::Symbols;
use crate::select::{Emitter, Memo};
use crate::target::{Target, Template};
use isagen_runtime::select::{Operator, Selector};
use isagen_runtime::{ClassId, FormId};
use std::cell::OnceCell;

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

pub struct Vocabulary {
    /// The operators that make a pointer into global, shared and local memory.
    spaces: [Operator; 3],
    /// The memory that each address space of the IR stands for.
    numbered: Vec<(u32, Space)>,
    /// The operators that give each thread its own value.
    varying: Vec<Operator>,
    pub diverge: Template,
    pub converge: Template,
    pub parties: Vec<Physical>,
    guards: Vec<OnceCell<Option<Guard>>>,
}

const SPACES: [Space; 3] = [Space::Global, Space::Shared, Space::Local];

impl Vocabulary {
    pub fn new<'t>(target: &Target<'t>, selector: &Selector<'t>) -> Result<Self, String> {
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
        let (mut code, mut symbols) = (Code::default(), Symbols::default());
        let selected = Memo::new(selector.clone())
            .select_all(&nodes, &mut Emitter::new(target, &mut code, &mut symbols));
        let (Ok(_), [diverge, converge]) = (selected, &code.insts[..]) else {
            return Err("`diverge` and `converge` must each select one instruction".into());
        };
        let template = |inst: &Inst| Template {
            form: inst.form,
            operands: code.operands_of(inst).into(),
        };
        let varying = selector
            .operators()
            .filter(|&it| selector.name(it).starts_with("thread_"));
        let abi = target.abi;
        let global = abi.global_spaces.iter().map(|&it| (it, Space::Global));
        let own = [
            (abi.shared_space, Space::Shared),
            (abi.local_space, Space::Local),
        ];
        Ok(Self {
            numbered: global.chain(own).filter(|it| it.0 != 0).collect(),
            spaces: [find("global")?, find("shared")?, find("local")?],
            varying: varying.collect(),
            diverge: template(diverge),
            converge: template(converge),
            parties: target.abi.parties.iter().map(|it| it.0).collect(),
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
            let position = |name| target.isa.operand_names(form).position(|it| it == name);
            let (predicate, inverted) = (position(target.abi.guard)?, position(target.abi.unless)?);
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

/// A template's operands, with `party` for its register and `label` for its label.
pub fn filled(template: &Template, party: Physical, label: u32) -> impl Iterator<Item = Operand> {
    template
        .operands
        .iter()
        .map(move |&operand| match operand.kind {
            Kind::Virtual => Operand {
                kind: Kind::Physical,
                value: party.into(),
                ..operand
            },
            Kind::Label => Operand {
                value: label.into(),
                ..operand
            },
            _ => operand,
        })
}
