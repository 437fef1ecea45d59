//! Resolves the names in expressions, and builds their trees.

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::program::Op;

use super::Resolver;
use crate::model::behaviour;
use crate::model::expression::{self, ExprId, INTEGER, MAX_STEPS};
use crate::syntax::MAX_NESTING;
use crate::syntax::source::Place;
use crate::syntax::tree::{Expr, ExprKind, Name, Path, Variable};

/// The most bindings that one expression may expand, counting repeats.
const MAX_EXPANSIONS: usize = 10_000;

/// The most operations inside one another, through bindings too.
const MAX_DEPTH: usize = 256;

/// A compiled expression, and the class of its values if they are registers or names.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    /// The expression.
    pub id: ExprId,
    /// Its class.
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
    /// Its local names.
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

    fn entry(&mut self, text: &str, place: Place, site: Site<'_>) -> Option<Typed> {
        let Some(class) = site.class.map(|class| self.model.class(class)) else {
            self.report.error(place, "a string is not a number").hint(
                "compare it with an operand whose class has this entry, as in `z == \".64\"`",
            );
            return None;
        };
        let Some(value) = class.value_named(text) else {
            let known = class.entries.iter().map(|entry| entry.text.as_str());
            self.report
                .unknown(place, &format!("entry of {}", class.name), text, known);
            return None;
        };
        Some(Typed {
            id: self.model.expressions.number(value),
            class: site.class,
        })
    }

    fn path(&mut self, path: &Path, site: Site<'_>) -> Option<Typed> {
        let first = &path.names[0];
        if let Some(value) = site
            .values
            .iter()
            .position(|it| *it == first.text && !path.dollar)
        {
            return Some(self.model.expressions.number(value as i64).into());
        }
        let (mut typed, used) = match self.find(path, site) {
            Some(Local::Operand(index, class, used)) => {
                let id = self.model.expressions.operand(index);
                if site.frame != 0 {
                    self.note_operand(path.place.to(path.names[used - 1].place), index);
                }
                (Typed { id, class }, used)
            }
            Some(Local::Value(typed)) => (typed, 1),
            Some(Local::Text(text)) => (self.entry(&text, path.place, site)?, 1),
            Some(Local::Expr(expr, frame, used)) => {
                let is_whole = used == path.names.len();
                let site = if is_whole {
                    site
                } else {
                    site.reading(Reading::Register)
                };
                let typed = self.binding_value(path, (expr, frame, used), site)?;
                if is_whole {
                    return Some(typed);
                }
                (typed, used)
            }
            None => match self.program_counter(&first.text, site) {
                Some(address) => (address.into(), 1),
                None => (self.global(path, site)?, 1),
            },
        };
        for name in &path.names[used..] {
            typed = self.column(typed, name)?;
        }
        self.adapted(typed, path, site)
    }

    /// What the start of `path` stands for: a behaviour's local, or else a name of the site's scope.
    pub(super) fn find<'s>(&self, path: &Path, site: Site<'s>) -> Option<Local<'s>> {
        match self.behaviour_local(path) {
            Some((typed, _)) => Some(Local::Value(typed)),
            None => site.scope.find(path, site.frame),
        }
    }

    /// Compiles the value of the binding that the first `used` names of `path` spell.
    fn binding_value(
        &mut self,
        path: &Path,
        (expr, frame, used): (&Expr, usize, usize),
        site: Site<'_>,
    ) -> Option<Typed> {
        self.expansions = if site.depth == 0 {
            0
        } else {
            self.expansions + 1
        };
        if site.depth == MAX_NESTING || self.expansions > MAX_EXPANSIONS {
            self.too_nested(&path.names[0], site);
            self.expansions = MAX_EXPANSIONS;
            return None;
        }
        self.open_bindings.truncate(site.depth);
        self.open_bindings.push((expr.place, frame));
        self.note_binding(path.place.to(path.names[used - 1].place), expr);
        self.typed(
            expr,
            Site {
                frame,
                depth: site.depth + 1,
                ..site
            },
        )
    }

    /// Reports that the binding `name` cannot be expanded at `site`.
    fn too_nested(&mut self, name: &Name, site: Site<'_>) {
        let open = &self.open_bindings[..site.depth.min(self.open_bindings.len())];
        if (1..open.len()).any(|at| open[..at].contains(&open[at])) {
            return self.circular(name);
        }
        // The outermost binding is the same for every part that is too large.
        let place = open.first().map_or(name.place, |it| it.0);
        self.report.error(place, "this expression is too large with its bindings written out").hint(format!(
            "it may use {MAX_EXPANSIONS} bindings, {MAX_NESTING} deep; pass a repeated value to a function"
        ));
    }

    pub(super) fn circular(&mut self, name: &Name) {
        self.report
            .error(
                name.place,
                format!("`{}` is defined in terms of itself", name.text),
            )
            .hint(format!(
                "bindings and operand definitions nest at most {MAX_NESTING} deep"
            ));
    }

    fn global(&mut self, path: &Path, site: Site<'_>) -> Option<Typed> {
        let (name, model) = (&path.names[0], &mut self.model);
        let class = site.class.map(|class| &model.classes[class.index()]);
        if path.dollar {
        } else if let Some(value) = class.and_then(|class| class.value_named(&name.text)) {
            return Some(Typed {
                id: model.expressions.number(value),
                class: site.class,
            });
        } else if let Some(register) = model.register_names.get(&name.text) {
            let class = Some(model.registers[register.index()].class);
            return Some(Typed {
                id: model.expressions.number(register.0.into()),
                class,
            });
        } else if let Some(bit) = model.features.features.get_index_of(&name.text) {
            return Some(
                model
                    .expressions
                    .add(expression::Expr::Feature(bit as u32), INTEGER)
                    .into(),
            );
        }
        let mut locals = site.scope.names(site.frame);
        locals.extend(
            self.context
                .iter()
                .flat_map(|it| it.names())
                .map(str::to_owned),
        );
        let locals = locals.iter().chain(site.values);
        if path.dollar || !site.values.is_empty() {
            let what = if path.dollar { "binding" } else { "value" };
            let known = locals.filter(|it| path.dollar || site.values.contains(it));
            self.report
                .unknown(name.place, what, &name.text, known.map(String::as_str));
        } else {
            let globals = model
                .register_names
                .keys()
                .chain(model.features.features.keys());
            self.report.unknown(
                name.place,
                "name",
                &name.text,
                locals.chain(globals).map(String::as_str),
            );
        }
        None
    }

    /// `of.name`: an enum's column, or a half of a register.
    fn column(&mut self, of: Typed, name: &Name) -> Option<Typed> {
        let model = &mut self.model;
        let class = of.class.map(|class| &model.classes[class.index()]);
        let entries = class.map_or(&[][..], |class| &class.entries);
        let halves = |value: u16| &model.registers[usize::from(value)].parts;
        let has_halves = class.is_some_and(|class| class.kind == ClassKind::Registers)
            && entries.iter().all(|entry| halves(entry.value).len() == 2);
        let columns: Vec<&str> = match class {
            Some(_) if has_halves => vec!["lo", "hi"],
            Some(class) => class.columns.iter().map(String::as_str).collect(),
            None => Vec::new(),
        };
        let Some(column) = columns.iter().position(|column| *column == name.text) else {
            self.report
                .unknown(name.place, "field", &name.text, columns);
            return None;
        };
        let rows = entries.iter().map(|entry| match has_halves {
            true => (entry.value.into(), halves(entry.value)[column].0.into()),
            false => (entry.value.into(), entry.columns[column]),
        });
        let rows: Vec<(i64, i64)> = rows.collect();
        let class = rows
            .first()
            .filter(|_| has_halves)
            .map(|row| model.registers[row.1 as usize].class);
        Some(Typed {
            id: model.expressions.table(of.id, rows),
            class,
        })
    }
}
