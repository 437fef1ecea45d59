//! Expands a template for one choice of alternatives: its bindings, operand definitions and
//! operands.

use std::cell::Cell;

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::{ClassId, MAX_OPERANDS};
use rustc_hash::FxHashMap;

use super::Resolver;
use super::frames::{Binding, Frame, Frames};
use super::groups::{FlatInstruction, Named};
use crate::model::expression::ExprId;
use crate::model::{Operand, Part};
use crate::syntax::MAX_NESTING;
use crate::syntax::diagnostic::nearest;
use crate::syntax::tree::{Expr, Name, OperandDefinition, Path, Piece, Placeholder, Value};

/// The most pieces that a template may expand to.
const MAX_PIECES: usize = 1000;

/// The operand definitions and the named groups, which every form can refer to.
pub(super) struct Library<'t> {
    pub operands: FxHashMap<&'t str, &'t OperandDefinition>,
    pub groups: Named<'t>,
}

/// One form in the making.
pub(super) struct Expansion<'a, 't> {
    pub library: &'a Library<'t>,
    pub flat: &'a FlatInstruction<'t>,
    pub scope: Frames<'t>,
    /// For each body with `form`s and each use of an operand definition, the alternative to take
    /// and how many there are. The list grows as those are met.
    pub choices: &'a mut Vec<(usize, usize)>,
    /// How many of `choices` are taken so far.
    pub chosen: usize,
    /// The form's name so far.
    pub name: String,
    /// What is written of each operand, and can be compiled only when all are known.
    pub written: Vec<Written<'t>>,
    /// How many pieces are expanded so far.
    pub pieces: usize,
    /// What the template of each use of an operand definition came to, by its frame.
    pub uses: Vec<(usize, Vec<Part>)>,
}

impl Expansion<'_, '_> {
    /// The one of `alternatives` that this form takes.
    pub fn choose<T>(&mut self, mut alternatives: impl Iterator<Item = T> + Clone) -> Option<T> {
        if self.chosen == self.choices.len() {
            self.choices.push((0, alternatives.clone().count()));
        }
        self.chosen += 1;
        alternatives.nth(self.choices[self.chosen - 1].0)
    }
}

/// The expressions that are written in an operand, and where they stand.
pub(super) struct Written<'t> {
    pub frame: usize,
    pub span: Option<&'t Expr>,
    pub default: Option<&'t Expr>,
    pub optional: bool,
}

/// Where a piece of a template stands.
#[derive(Clone, Copy, Default)]
pub(super) struct TemplateContext {
    /// The frame that the piece's operands belong to.
    owner: usize,
    /// The frame that the piece's names are looked up in.
    frame: usize,
    optional: bool,
    /// How many bindings and operand definitions the piece is inside of.
    depth: usize,
}

impl TemplateContext {
    /// The start of a template that stands in `frame`.
    pub fn of(frame: usize) -> Self {
        Self {
            owner: frame,
            frame,
            ..Self::default()
        }
    }
}

impl Resolver<'_> {
    /// Appends to `parts` what `pieces` come to in `form`.
    pub(super) fn expand<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        pieces: &'t [Piece],
        context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<()> {
        let mut whole = Some(());
        for piece in pieces {
            form.pieces += 1;
            if form.pieces > MAX_PIECES {
                let message = "this instruction's template is too long";
                let hint = format!("it may expand to at most {MAX_PIECES} pieces");
                return self.refuse(form.scope.place, message, hint);
            }
            whole = self.piece(form, piece, context, parts).and(whole);
        }
        whole
    }

    fn piece<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        piece: &'t Piece,
        mut context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<()> {
        match piece {
            Piece::Text(text) => push_text(parts, &text.text),
            Piece::Variable(name) => match self.bound(&form.scope, name, context.frame)? {
                _ if context.depth == MAX_NESTING => {
                    self.circular(name);
                    return None;
                }
                (Value::Template(template), frame) => {
                    (context.frame, context.depth) = (frame, context.depth + 1);
                    self.expand(form, &template.pieces, context, parts)?;
                }
                (value, _) => match value.expr().and_then(Expr::number) {
                    Some(number) => push_text(parts, &number.to_string()),
                    None => return self.wrong_binding(name, value, "a string"),
                },
            },
            &Piece::Optional { hidden, ref pieces } => {
                let mut inner = Vec::new();
                context.optional = true;
                self.expand(form, pieces, context, &mut inner)?;
                parts.push(Part::Optional {
                    hidden,
                    parts: inner,
                });
            }
            Piece::Again(Name { text, place }) => {
                let Some(index) = form.scope.operand(text, context.owner) else {
                    let hint = format!("where it first stands, write `{{{text}: Class}}`");
                    return self.refuse(*place, format!("the operand `{text}` has no class"), hint);
                };
                parts.push(Part::Tie(index as u8));
            }
            Piece::Constant(value) => {
                let name = Name::new(format!("_{}", form.scope.operands.len()), value.place);
                let (class, frame) = (self.find_class("s64")?, context.frame);
                let written = Written {
                    frame,
                    span: None,
                    default: Some(value),
                    optional: false,
                };
                self.add_operand(form, &name, class, written, context, parts)?;
            }
            Piece::Operand(operand) => self.placeholder(form, operand, context, parts)?,
        }
        Some(())
    }

    /// What `name` is bound to in `frame`, and the frame to read that in. Reports a name that is
    /// not bound.
    pub(super) fn bound<'t>(
        &mut self,
        scope: &Frames<'t>,
        name: &Name,
        frame: usize,
    ) -> Option<(&'t Value, usize)> {
        let found = scope.resolved(&name.text, frame);
        let path = found.and_then(|(value, _)| value.expr()?.path());
        let missing = match (path, found) {
            (Some(path), _) if path.dollar => &path.names[0],
            (_, Some(found)) => return Some(found),
            _ => name,
        };
        let (text, frame) = (&missing.text, found.map_or(frame, |found| found.1));
        if scope.binding(text, frame).is_some() {
            self.circular(missing);
            return None;
        }
        let unused = || scope.uses().filter(|(_, used)| !used).map(|(name, _)| name);
        let near = nearest(text, unused().map(|name| name.text.as_str()));
        let (place, message, hint) = match unused().find(|it| Some(it.text.as_str()) == near) {
            Some(near) => (
                near.place,
                format!("this binds `{}`, but `{text}` is wanted", near.text),
                "spell both alike".to_owned(),
            ),
            None => (
                scope.place,
                format!("this instruction does not bind `{text}`"),
                format!("add `{text} = ...` to it or to a group around it"),
            ),
        };
        let error = self.report.error(place, message);
        error.label(missing.place, "wanted here").hint(hint);
        None
    }

    /// Reports that `name` is bound to `value`, which is not the kind of value that is `wanted`.
    pub(super) fn wrong_binding<T>(
        &mut self,
        name: &Name,
        value: &Value,
        wanted: &str,
    ) -> Option<T> {
        self.report
            .error(value.place(), format!("`{}` has to be {wanted}", name.text))
            .label(name.place, "it is used here")
            .hint(format!("bind it to {wanted}"));
        None
    }

    /// The path that `path` stands for: what it is bound to if it is `$name`, or else `path`
    /// itself.
    pub(super) fn named<'t>(
        &mut self,
        scope: &Frames<'t>,
        path: &'t Path,
        frame: usize,
    ) -> Option<&'t Path> {
        if !path.dollar {
            return Some(path);
        }
        let (value, _) = self.bound(scope, &path.names[0], frame)?;
        let bound = value.expr().and_then(Expr::path);
        bound.or_else(|| self.wrong_binding(&path.names[0], value, "a name"))
    }

    /// Expands `operand`, whose class may be an operand definition.
    fn placeholder<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        operand: &'t Placeholder,
        context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<()> {
        let path = self.named(&form.scope, &operand.class, context.frame)?;
        let class = &path.names[0];
        let bits = match &operand.positions {
            Some(positions) => Some(self.positions(&form.scope, positions, context.frame, 0)?),
            None => None,
        };
        let access = operand.access.or(form.scope.frames[context.owner].access);
        if let Some(&definition) = form.library.operands.get(class.text.as_str()) {
            let outer = &form.scope.frames[context.owner];
            let frame = Frame {
                parent: Some(context.owner),
                prefix: format!("{}{}.", outer.prefix, operand.name.text),
                window: bits.or_else(|| outer.window.clone()),
                access,
                ..Frame::default()
            };
            let only = match &operand.class.names[1..] {
                [] => &path.names[1..],
                only => only,
            };
            return self.use_definition(form, (definition, only), operand, frame, context, parts);
        }
        let Some(id) = self.find_class(&class.text) else {
            if !self.failed.contains(&class.text) {
                let known = self.model.classes.keys().map(String::as_str);
                let known = known.chain(form.library.operands.keys().copied());
                return self.report.refuse_name("class", class, known);
            }
            return None;
        };
        let is_register = self.model.class(id).kind == ClassKind::Registers;
        let misplaced = match operand.access {
            _ if !operand.arguments.is_empty() || path.names.len() > 1 => {
                "arguments or alternatives"
            }
            _ if operand.span.is_some() && !is_register => "span",
            Some(Access::Out | Access::InOut) if !is_register => "`out`",
            _ => "",
        };
        if !misplaced.is_empty() {
            let message = format!("an operand of `{}` takes no {misplaced}", class.text);
            let hint = "only registers have spans and are written; only operand definitions have \
                        arguments";
            return self.refuse(class.place, message, hint);
        }
        let written = Written {
            frame: context.frame,
            span: operand.span.as_ref(),
            default: operand.default.as_ref(),
            optional: context.optional,
        };
        let added = self.add_operand(form, &operand.name, id, written, context, parts)?;
        added.bits = bits.unwrap_or_default();
        added.access = access.filter(|_| is_register).unwrap_or(Access::In);
        Some(())
    }

    fn add_operand<'f, 't>(
        &mut self,
        form: &'f mut Expansion<'_, 't>,
        name: &Name,
        class: ClassId,
        written: Written<'t>,
        context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<&'f mut Operand> {
        let (text, operands) = (&name.text, &mut form.scope.operands);
        let whole = format!("{}{text}", form.scope.frames[context.owner].prefix);
        if let Some(other) = operands.iter().find(|other| other.name == whole) {
            let hint = format!("rename one, or write `{{{text}}}` for the same operand again");
            self.report
                .error(name.place, format!("two operands are named `{text}`"))
                .label(other.place, "the other one")
                .hint(hint);
            return None;
        } else if operands.len() == MAX_OPERANDS {
            let message = format!("this has more than {MAX_OPERANDS} operands");
            return self.refuse(
                form.scope.place,
                message,
                "join neighbouring enums into one",
            );
        }
        parts.push(Part::Operand(operands.len() as u8));
        form.written.push(written);
        operands.push(Operand {
            name: whole,
            place: name.place,
            class,
            access: Access::In,
            bits: Vec::new(),
            default: None,
            fixed: false,
            follows: None,
            formula: None,
            span: ExprId::TRUE,
        });
        operands.last_mut()
    }

    /// Expands the next choice among the alternatives of `definition`, or among `only` those named,
    /// in a new `frame`.
    fn use_definition<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        (definition, only): (&'t OperandDefinition, &[Name]),
        operand: &'t Placeholder,
        mut frame: Frame<'t>,
        context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<()> {
        let (name, all) = (&definition.name, &definition.alternatives);
        if context.depth == MAX_NESTING {
            self.circular(name);
            return None;
        }
        let (wanted, given) = (definition.parameters.len(), operand.arguments.len());
        if wanted != given || operand.span.is_some() || operand.default.is_some() {
            let text = &name.text;
            let message = format!("`{text}` takes {wanted} arguments, and no span or default");
            self.report
                .error(operand.class.place, message)
                .label(name.place, "it is defined here")
                .hint("give one argument for each parameter");
            return None;
        }
        let known = || all.iter().map(|it| &it.name.text);
        if let Some(unknown) = only.iter().find(|it| known().all(|own| *own != it.text)) {
            return self.report.refuse_name("alternative", unknown, known());
        }
        let is_wanted = |it: &Name| only.is_empty() || only.iter().any(|one| one.text == it.text);
        let open = all.iter().filter(|it| is_wanted(&it.name));
        let Some(alternative) = form.choose(open) else {
            let example = "reg \"{r: Gpr @0..4}\"";
            return self.expected(name.place, "at least one alternative", example);
        };
        if all.len() > 1 {
            form.name.extend([".", &alternative.name.text]);
        }
        let arguments = definition.parameters.iter().zip(&operand.arguments);
        let bind = |(name, value)| Binding {
            name,
            value,
            home: Some(context.frame),
            used: Cell::new(true),
        };
        frame.bindings = arguments.map(bind).collect();
        let bodies = self.with_likes(form, &alternative.statements);
        frame.bodies = self.with_forms(form, bodies)?;
        let owner = form.scope.push(frame);
        let context = TemplateContext {
            owner,
            frame: owner,
            depth: context.depth + 1,
            ..context
        };
        let mut own = Vec::new();
        let whole = self.expand(form, &alternative.template.pieces, context, &mut own);
        for part in &own {
            match part {
                Part::Text(text) => push_text(parts, text),
                _ => parts.push(part.clone()),
            }
        }
        form.uses.push((owner, own));
        whole
    }
}

/// Appends `text` to `parts`, joined to any text that they end with.
fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(before)) => before.push_str(text),
        _ => parts.push(Part::Text(text.to_owned())),
    }
}
