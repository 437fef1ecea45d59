//! Finds the selector's operator for each node of a graph.

use crate::ir::Compare;
use crate::mir::graph::{Node, Op, Ty};
use isagen_runtime::select::{Operator, Selector, Type};
use std::cell::OnceCell;

const TYPES: usize = Ty::Void as usize + 1;
/// Stands for an operator that the description lacks, which the selector then refuses.
pub const MISSING: Operator = Operator(u16::MAX);

/// Whether the selector's profile has values of the type `ty`.
pub fn holds(selector: &Selector, ty: Ty) -> bool {
    selector.operator(&format!("value.{}", ty.name())).is_some()
}

/// The selector's operators, each looked up when it is first needed.
pub struct Operators<'t> {
    selector: Selector<'t>,
    known: Vec<OnceCell<Operator>>,
    types: [Option<Type>; Ty::VALUES.len()],
}

impl<'t> Operators<'t> {
    pub fn new(selector: &Selector<'t>) -> Self {
        Self {
            selector: selector.clone(),
            known: vec![OnceCell::new(); (Op::NAMES.len() + 64) * TYPES * TYPES],
            types: Ty::VALUES.map(|ty| selector.type_named(ty.name())),
        }
    }

    /// Whether the CPU's profile has an operator that it may lack.
    pub fn has(&self, op: Op, ty: Ty) -> bool {
        self.get(op, ty, ty) != MISSING
    }

    /// Whether a rule for `op` on the type `ty` calls a library function.
    pub fn may_call(&self, op: Op, ty: Ty) -> bool {
        self.has(op, ty) && self.selector.may_call(self.get(op, ty, ty))
    }

    pub fn selector(&self) -> &Selector<'t> {
        &self.selector
    }

    /// The operator of `node`, or [`MISSING`].
    #[inline]
    pub fn of(&self, node: &Node) -> Operator {
        if node.op == Op::Declared {
            return Operator(node.value as u16);
        } else if node.op != Op::Compare {
            return self.get(node.op, node.ty, node.from);
        }
        let compare = node.compare();
        let name = || match Compare::INTEGERS.iter().find(|known| known.1 == compare) {
            Some(known) => known.0.into(),
            None => format!("f{}", Compare::FLOAT_NAMES[usize::from(compare.0 & 15)]),
        };
        let row = Op::NAMES.len() + usize::from(compare.0);
        self.find(row, node.ty, node.from, name)
    }

    /// The operator `op` with the result `ty` and the operand type `from`, or [`MISSING`].
    #[inline]
    pub fn get(&self, op: Op, ty: Ty, from: Ty) -> Operator {
        self.find(op as usize, ty, from, || Op::NAMES[op as usize].into())
    }

    #[inline]
    fn find(&self, row: usize, ty: Ty, from: Ty, name: impl FnOnce() -> String) -> Operator {
        *self.known[(row * TYPES + ty as usize) * TYPES + from as usize].get_or_init(|| {
            let (name, ty, from) = (name(), ty.name(), from.name());
            let find = |name: String| self.selector.operator(&name);
            let typed =
                find(format!("{name}.{ty}.{from}")).or_else(|| find(format!("{name}.{from}")));
            typed.or_else(|| find(name)).unwrap_or(MISSING)
        })
    }

    /// The graph's type for one of the selector's.
    pub fn ty(&self, ty: Type) -> Ty {
        let position = self.types.iter().position(|&known| known == Some(ty));
        position.map_or(Ty::I32, |it| Ty::VALUES[it])
    }
}
