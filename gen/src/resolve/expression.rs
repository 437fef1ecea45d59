//! Builds the trees of expressions.

use isagen_runtime::ClassId;
use isagen_runtime::tables::program::Op;

use super::Resolver;
use crate::model::behaviour;
use crate::model::expression::{ExprId, INTEGER, MAX_STEPS};
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Path, Variable};

/// The most operations inside one another, through bindings too.
const MAX_DEPTH: usize = 256;

/// A compiled expression, and the class of its values if they are registers or names.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    /// The expression.
    pub id: ExprId,
    /// The register class or enum of the expression's values.
    pub class: Option<ClassId>,
}

impl From<ExprId> for Typed {
    fn from(id: ExprId) -> Self {
        Self { id, class: None }
    }
}

/// What a local name stands for.
pub enum Local<'a> {
    /// The operand with this index and class, and how many names of the path spell it.
    Operand(usize, Option<ClassId>, usize),
    /// An expression that is already compiled.
    Value(Typed),
    /// An expression, the frame that its own names are looked up in, and how many names of the
    /// path spell it.
    Expr(&'a Expr, usize, usize),
    /// A string.
    Text(String),
}

/// The names that an expression sees besides registers, features and functions.
pub trait Scope {
    /// What the start of `path` stands for, seen from `frame`.
    fn find(&self, path: &Path, frame: usize) -> Option<Local<'_>>;

    /// The names seen from `frame`, for suggestions.
    fn names(&self, frame: usize) -> Vec<String>;

    /// The string that `path` is bound to, if it is bound to one.
    fn text(&self, path: &Path, frame: usize) -> Option<String> {
        match self.find(path, frame)? {
            Local::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// Names for the operands 0, 1 and so on.
pub struct OperandNames<'a>(pub &'a [&'a str]);

impl Scope for OperandNames<'_> {
    fn find(&self, path: &Path, _: usize) -> Option<Local<'_>> {
        let index = self.0.iter().position(|name| *name == path.names[0].text)?;
        Some(Local::Operand(index, None, 1))
    }

    fn names(&self, _: usize) -> Vec<String> {
        self.0.iter().map(|&name| name.to_owned()).collect()
    }
}

/// A function's parameters or the name after a `let`, their values, and the scope around them.
pub(super) struct Variables<'a>(
    pub &'a [Variable],
    pub &'a [Typed],
    pub Option<(&'a dyn Scope, usize)>,
);

impl Scope for Variables<'_> {
    fn find(&self, path: &Path, frame: usize) -> Option<Local<'_>> {
        let index = self
            .0
            .iter()
            .position(|it| it.name.text == path.names[0].text);
        match (index, self.2) {
            // A binding is written outside the `let`, and does not see its name.
            (Some(index), outer) if outer.is_none() || frame == INSIDE_LET => {
                Some(Local::Value(self.1[index]))
            }
            (_, Some((outer, own))) => {
                outer.find(path, if frame == INSIDE_LET { own } else { frame })
            }
            _ => None,
        }
    }

    fn names(&self, frame: usize) -> Vec<String> {
        let outer = self
            .2
            .map(|(outer, own)| outer.names(if frame == INSIDE_LET { own } else { frame }));
        self.0
            .iter()
            .map(|it| it.name.text.clone())
            .chain(outer.unwrap_or_default())
            .collect()
    }
}

/// The frame of the expression that a `let` gives its name to.
const INSIDE_LET: usize = usize::MAX;

/// What a register's name gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The register itself, since the state cannot be seen: this is no `does`.
    Pure,
    /// The register's contents.
    Contents,
    /// The register itself, as in `code(r)`. Operations inside read contents again.
    Register,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The local names that the expression can use.
    pub scope: &'a dyn Scope,
    /// Which of the scope's frames it is in.
    pub frame: usize,
    /// The class whose entries it may name.
    pub class: Option<ClassId>,
    /// Names for 0, 1 and so on that come before all others: an attribute's values.
    pub values: &'a [String],
    /// The width of a number here, and what `sext(v)` and `zext(v)` extend to.
    pub width: u16,
    /// How many bindings it is inside of.
    pub depth: usize,
    /// How many operations it is inside of.
    pub nesting: usize,
    /// What a register's name gives here.
    pub reading: Reading,
}

impl<'a> Site<'a> {
    /// The top of an expression that sees `scope` from `frame`.
    pub fn new(scope: &'a dyn Scope, frame: usize) -> Self {
        Self {
            scope,
            frame,
            class: None,
            values: &[],
            width: INTEGER,
            depth: 0,
            nesting: 0,
            reading: Reading::Pure,
        }
    }

    /// This site for a value of `class`, whose entries may then be named.
    pub fn of(self, class: Option<ClassId>) -> Self {
        Self { class, ..self }
    }

    /// The site of an operator's argument, which has this site's width.
    pub fn within(self) -> Self {
        Self {
            class: None,
            ..self.reading(Reading::Contents)
        }
    }

    /// The site of an argument whose width does not depend on this site's.
    pub fn plain(self) -> Self {
        Self {
            width: INTEGER,
            ..self.within()
        }
    }

    /// This site with another reading of registers, if it sees the state at all.
    pub fn reading(self, reading: Reading) -> Self {
        let reading = if self.reading == Reading::Pure {
            Reading::Pure
        } else {
            reading
        };
        Self { reading, ..self }
    }
}

impl Resolver<'_> {
    /// Compiles `expr`, in which `operands` name the operands 0, 1 and so on.
    pub fn program(&mut self, expr: &Expr, operands: &[&str]) -> Option<ExprId> {
        Some(
            self.compile(expr, Site::new(&OperandNames(operands), 0))?
                .id,
        )
    }

    /// The value of `expr`, which may not depend on operands or features.
    pub fn constant(&mut self, expr: &Expr, site: Site<'_>) -> Option<i64> {
        if let ExprKind::Number(number) = expr.kind {
            return Some(number);
        }
        let program = self.compile(expr, site)?.id;
        let constant = self.model.expressions.constant(program);
        if constant.is_none() {
            self.report
                .error(expr.place, "this has no constant value")
                .hint("it may use numbers, bindings and functions, but no operand or feature");
        }
        constant
    }

    /// Compiles `expr` to an integer that the runtime can compute. A narrower value is extended
    /// with zeros.
    pub fn compile(&mut self, expr: &Expr, site: Site<'_>) -> Option<Typed> {
        let typed = self.value(
            expr,
            Site {
                width: INTEGER,
                ..site
            },
        )?;
        let expressions = &mut self.model.expressions;
        if expressions.width(typed.id) > INTEGER {
            return self.wrong_width(expr.place, typed.id, INTEGER);
        }
        let mut id = expressions.resize(typed.id, INTEGER, false);
        if site.nesting == 0 && self.context.is_none() && expressions.is_wide(id) {
            let Some(number) = expressions.constant(id) else {
                let message = "this computes with more than 64 bits on operands or features";
                return self.refuse(
                    expr.place,
                    message,
                    "only a constant may here; work on 64 bits at a time",
                );
            };
            id = expressions.number(number);
        }
        Some(Typed { id, ..typed })
    }

    /// Compiles `expr` to a value of any width.
    pub(super) fn value(&mut self, expr: &Expr, site: Site<'_>) -> Option<Typed> {
        let typed = self.typed(expr, site)?;
        match self.model.expressions.width(typed.id) {
            0 => self.wrong_width(expr.place, typed.id, site.width),
            _ => Some(typed),
        }
    }

    /// Compiles `expr` to a value of any width, or in a behaviour to a statement.
    pub(super) fn typed(&mut self, expr: &Expr, site: Site<'_>) -> Option<Typed> {
        if site.nesting == MAX_DEPTH {
            return self.refuse(
                expr.place,
                "this expression is too long",
                "move parts of it into functions; in `does`, look for one that calls itself",
            );
        }
        if let Some(context) = &mut self.context {
            context.size += 1;
            if context.size > behaviour::MAX_STEPS {
                return self.too_many_steps(expr.place);
            }
        }
        let typed = self.operation(
            expr,
            Site {
                nesting: site.nesting + 1,
                ..site
            },
        )?;
        let expressions = &mut self.model.expressions;
        Some(match site.reading {
            Reading::Contents if typed.class.is_some() => self.contents(typed, expr.place)?,
            Reading::Contents if site.width != INTEGER && expressions.is_truth(typed.id) => {
                expressions.resize(typed.id, site.width, true).into()
            }
            _ => typed,
        })
    }

    fn operation(&mut self, expr: &Expr, site: Site<'_>) -> Option<Typed> {
        let (plain, in_behaviour) = (site.plain(), self.context.is_some());
        Some(match &expr.kind {
            ExprKind::Number(number) => self.literal(*number, site.width, expr.place)?.into(),
            ExprKind::Text(text) => self.entry(text, expr.place, site)?,
            ExprKind::Path(path) => self.path(path, site)?,
            ExprKind::Call(path, arguments) => self.call(path, arguments, site.of(None))?,
            ExprKind::Binary(op, sides) => {
                self.binary(*op, sides.each_ref(), site.within())?.into()
            }
            ExprKind::And(sides) | ExprKind::Or(sides) => {
                let a = self.value(&sides[0], plain);
                let b = self.conditionally(|this| this.value(&sides[1], plain));
                match expr.kind {
                    ExprKind::And(_) => self.model.expressions.and(a?.id, b?.id).into(),
                    _ => self.model.expressions.or(a?.id, b?.id).into(),
                }
            }
            ExprKind::Not(inner) => {
                let (inner, expressions) =
                    (self.value(inner, plain)?.id, &mut self.model.expressions);
                let zero = expressions.sized(0, expressions.width(inner));
                expressions.binary(Op::Equal, inner, zero).into()
            }
            ExprKind::If(parts) => self.conditional(parts, site)?,
            ExprKind::Slice(parts) => self.slice(parts, plain)?.into(),
            ExprKind::Block(steps) if in_behaviour => {
                self.statements_in_order(steps, expr.place, site)?
            }
            ExprKind::Block(steps) => self.pure_block(steps, expr.place, site)?,
            ExprKind::Lane(parts) if in_behaviour => {
                let (value, bits) = (
                    self.value(&parts[0], plain)?,
                    self.constant(&parts[1], plain)?,
                );
                self.lane(value.id, bits, &parts[2], plain)?.into()
            }
            ExprKind::Assign(op, sides) if in_behaviour => {
                self.assignment(*op, sides, site)?.into()
            }
            ExprKind::For(name, parts) if in_behaviour => self.for_loop(name, parts, site)?.into(),
            ExprKind::Lane(_) | ExprKind::Assign(..) | ExprKind::For(..) | ExprKind::Let(..) => {
                return self.only_in_does(expr.place);
            }
        })
    }

    pub(super) fn only_in_does<T>(&mut self, place: Place) -> Option<T> {
        let hint = "a function that has such a part is written `fn name(v) does ...`";
        self.refuse(place, "this can stand only in a `does`", hint)
    }

    /// Compiles something that runs only under a condition.
    fn conditionally<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.context.iter_mut().for_each(|it| it.conditions += 1);
        let compiled = compile(self);
        self.context.iter_mut().for_each(|it| it.conditions -= 1);
        compiled
    }

    fn conditional(
        &mut self,
        [test, then, otherwise]: &[Expr; 3],
        site: Site<'_>,
    ) -> Option<Typed> {
        let test = self.value(test, site.plain());
        let known = test.and_then(|it| self.model.expressions.literal(it.id));
        if let (Some(holds), true) = (known, self.context.is_some()) {
            return self.typed(if holds != 0 { then } else { otherwise }, site);
        }
        let [then, otherwise] =
            self.conditionally(|this| this.branches([then, otherwise], site, None))?;
        let id = self
            .model
            .expressions
            .choose(test?.id, then.id, otherwise.id);
        Some(Typed { id, ..then })
    }

    /// Compiles `let`s and the expression after them, outside a behaviour.
    fn pure_block(&mut self, steps: &[Expr], place: Place, site: Site<'_>) -> Option<Typed> {
        let (variable, value, rest) = match steps {
            [
                Expr {
                    kind: ExprKind::Let(variable, value),
                    ..
                },
                rest @ ..,
            ] if !variable.mutable => (variable, value, rest),
            [last] => return self.typed(last, site),
            [first, ..] => return self.only_in_does(first.place),
            [] => {
                return self.refuse(
                    place,
                    "this gives no value",
                    "give each `if` an `else`, and end each block in an expression",
                );
            }
        };
        let value = match self.variable_type(variable)? {
            Some(ty) => self.of_type(value, site.plain(), ty)?,
            None => self.typed(value, site.plain())?,
        };
        let scope = Variables(
            std::slice::from_ref(variable),
            &[value],
            Some((site.scope, site.frame)),
        );
        let inner = Site {
            scope: &scope,
            frame: INSIDE_LET,
            nesting: (site.nesting + 1).min(MAX_DEPTH),
            ..site
        };
        let result = self.pure_block(rest, place, inner)?;
        if self
            .model
            .expressions
            .steps(result.id, &mut Default::default())
            > MAX_STEPS
        {
            let hint = "a `let` is worked out at each use; pass the value to a function instead";
            return self.refuse(
                rest[0].place,
                format!("this takes more than {MAX_STEPS} steps"),
                hint,
            );
        }
        Some(result)
    }
}
