//! Resolves an expression that sees the state and belongs to no instruction, as a `meaning` does.

use isagen_runtime::ClassId;

use super::NamedValue;
use crate::model::behaviour::{Behaviour, Facts};
use crate::model::expression::ExprId;
use crate::resolve::Resolver;
use crate::resolve::expression::{OperandNames, Reading, Site, Typed};
use crate::syntax::tree::Expr;

/// A variable that such an expression starts with.
#[derive(Clone, Copy)]
pub(in crate::resolve) struct Named<'a> {
    /// The variable's name; empty if the expression does not see it.
    pub name: &'a str,
    pub width: u16,
    /// The enum that the value is an entry of.
    pub class: Option<ClassId>,
    /// Whether the expression may use only the variable's width.
    pub is_unknown: bool,
}

impl<'a> Named<'a> {
    pub fn new(name: &'a str, width: u16) -> Self {
        Self {
            name,
            width,
            class: None,
            is_unknown: false,
        }
    }
}

impl Resolver<'_> {
    /// Compiles `expr`, whose first variables are `locals`, to a value of `width` bits: with 0 to a
    /// statement, and with `None` to an integer.
    pub(in crate::resolve) fn definition(
        &mut self,
        expr: &Expr,
        locals: &[Named<'_>],
        width: Option<u16>,
    ) -> Option<(Behaviour, Facts)> {
        self.seeing_state(expr.place, &[], |this| {
            let ids = Vec::from_iter(locals.iter().map(|it| this.declare_local(it)));
            let site = Site {
                reading: Reading::Contents,
                ..Site::new(&OperandNames(&[]), 0)
            };
            let root = match width {
                Some(width) => this.exactly(expr, site, width)?.id,
                None => this.compile(expr, site)?.id,
            };
            let is_read = |id| this.model.expressions.contains(root, id);
            match locals
                .iter()
                .zip(ids)
                .find(|it| it.0.is_unknown && is_read(it.1))
            {
                Some((Named { name, .. }, _)) => {
                    let hint = format!("only `width({name})` is; `assumes` and `allows` have both");
                    this.refuse(expr.place, format!("`{name}` is not known here"), hint)
                }
                None => Some(root),
            }
        })
    }

    fn declare_local(&mut self, local: &Named<'_>) -> ExprId {
        let (id, class) = (self.variable(false, local.width).1, local.class);
        self.context().locals.push(NamedValue {
            name: local.name.to_owned(),
            value: Typed { id, class },
            range: None,
        });
        id
    }
}
