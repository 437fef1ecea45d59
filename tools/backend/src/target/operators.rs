//! Finds the selector's operator for each node of a graph.

use crate::ir::Compare;
use crate::mir::graph::{Node, Op, Ty};
use isagen_runtime::select::{Operator, Selector, Type};
use std::cell::OnceCell;

const TYPES: usize = Ty::Void as usize + 1;
/// Stands for an operator that the description lacks, which the selector then refuses.
pub const MISSING: Operator = Operator(u16::MAX);

/// The selector's operators, each looked up when it is first needed.
pub struct Operators<'t> {
    selector: Selector<'t>,
    known: Vec<OnceCell<Operator>>,
    types: [Option<Type>; 5],
}

impl<'t> Operators<'t> {
    pub fn new(selector: &Selector<'t>) -> Self {
        Self {
            selector: selector.clone(),
            known: vec![OnceCell::new(); (Op::NAMES.len() + 64) * TYPES * TYPES],
            types: Ty::VALUES.map(|ty| selector.type_named(ty.name())),
        }
    }

    /// Whether the description has an operator that it may leave out.
    pub fn has(&self, op: Op, ty: Ty) -> bool {
        self.get(op, ty, ty) != MISSING
    }

    pub fn selector(&self) -> &Selector<'t> {
        &self.selector
    }

    #[inline]
    pub fn of(&self, node: &Node) -> Operator {
        if node.op == Op::Declared {
            return Operator(node.value as u16);
        } else if node.op != Op::Compare {
            return self.get(node.op, node.ty, node.from);
        }
        let compare = node.compare();
        self.find(
            Op::NAMES.len() + usize::from(compare.0),
            node.ty,
            node.from,
            || match Compare::INTEGERS.iter().find(|known| known.1 == compare) {
                Some(known) => known.0.into(),
                None => format!("f{}", Compare::FLOAT_NAMES[usize::from(compare.0 & 15)]),
            },
        )
    }

    #[inline]
    pub fn get(&self, op: Op, ty: Ty, from: Ty) -> Operator {
        self.find(op as usize, ty, from, || Op::NAMES[op as usize].into())
    }

    #[inline]
    fn find(&self, row: usize, ty: Ty, from: Ty, name: impl FnOnce() -> String) -> Operator {
        *self.known[(row * TYPES + ty as usize) * TYPES + from as usize].get_or_init(|| {
            let (name, ty, from) = (name(), ty.name(), from.name());
            let names = [
                format!("{name}.{ty}.{from}"),
                format!("{name}.{from}"),
                name,
            ];
            names
                .iter()
                .find_map(|name| self.selector.operator(name))
                .unwrap_or(MISSING)
        })
    }

    pub fn ty(&self, ty: Type) -> Ty {
        Ty::VALUES[self
            .types
            .iter()
            .position(|&known| known == Some(ty))
            .unwrap_or(1)]
    }
}
