//! Expands a template for one choice of alternatives: its bindings, operand definitions and
//! operands.

use std::cell::Cell;

use isagen_runtime::MAX_OPERANDS;
use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::text::Speller;
use rustc_hash::FxHashMap;

use super::Lowering;
use super::frames::{Binding, Frame, Frames};
use super::groups::{FlatInstruction, Named};
use crate::model::expression::ExprId;
use crate::model::{Operand, Part};
use crate::syntax::MAX_NESTING;
use crate::syntax::tree::{
    Expr, ExprKind, Name, OperandDefinition, Path, Piece, Placeholder, Value,
};

/// The most pieces that a template may expand to.
const MAX_PIECES: usize = 1000;

/// What every form can refer to.
pub(super) struct Library<'t> {
    pub operands: FxHashMap<&'t str, &'t OperandDefinition>,
    pub groups: Named<'t>,
}

/// One form in the making.
pub(super) struct Expansion<'a, 't> {
    pub library: &'a Library<'t>,
    pub flat: &'a FlatInstruction<'t>,
    pub scope: Frames<'t>,
    /// The alternative to take at each choice, and how many there are. It grows as choices are met.
    pub choices: &'a mut Vec<(usize, usize)>,
    pub chosen: usize,
    pub name: String,
    /// What is written of each operand, and can be compiled only when all are known.
    pub written: Vec<Written<'t>>,
    pub pieces: usize,
}

pub(super) struct Written<'t> {
    pub frame: usize,
    pub span: Option<&'t Expr>,
    pub default: Option<&'t Expr>,
    pub optional: bool,
}

/// Where a piece stands.
#[derive(Clone, Copy, Default)]
pub(super) struct TemplateContext {
    /// The frame that its operands belong to.
    owner: usize,
    /// The frame that its names are looked up in.
    frame: usize,
    optional: bool,
    depth: usize,
}

impl Lowering<'_> {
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
                self.report
                    .error(
                        form.flat.member.name.place,
                        "this instruction's template is too long",
                    )
                    .hint(format!("it may expand to at most {MAX_PIECES} pieces"));
                return None;
            }
            whole = self.piece(form, piece, context, parts).and(whole);
        }
        whole
    }

    fn piece<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        piece: &'t Piece,
        context: TemplateContext,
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
                    self.expand(
                        form,
                        &template.pieces,
                        TemplateContext {
                            frame,
                            depth: context.depth + 1,
                            ..context
                        },
                        parts,
                    )?;
                }
                (
                    Value::Expr(Expr {
                        kind: ExprKind::Number(number),
                        ..
                    }),
                    _,
                ) => {
                    push_text(parts, &number.to_string());
                }
                (value, _) => return self.wrong_binding(name, value, "a string"),
            },
            Piece::Optional { hidden, pieces } => {
                let mut inner = Vec::new();
                self.expand(
                    form,
                    pieces,
                    TemplateContext {
                        optional: true,
                        ..context
                    },
                    &mut inner,
                )?;
                parts.push(Part::Optional {
                    hidden: *hidden,
                    parts: inner,
                });
            }
            Piece::Again(name) => match form.scope.operand(&name.text, context.owner) {
                Some(index) => parts.push(Part::Tie(index as u8)),
                None => {
                    self.report
                        .error(
                            name.place,
                            format!("the operand `{}` has no class", name.text),
                        )
                        .hint(format!(
                            "where it first stands, write `{{{}: Class}}`",
                            name.text
                        ));
                    return None;
                }
            },
            Piece::Constant(value) => {
                let name = Name {
                    text: format!("_{}", form.scope.operands.len()),
                    place: value.place,
                };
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

    pub(super) fn bound<'t>(
        &mut self,
        scope: &Frames<'t>,
        name: &Name,
        frame: usize,
    ) -> Option<(&'t Value, usize)> {
        let found = scope.resolved(&name.text, frame);
        let missing = match found {
            Some((
                Value::Expr(Expr {
                    kind: ExprKind::Path(path),
                    ..
                }),
                _,
            )) if path.dollar => &path.names[0],
            Some(found) => return Some(found),
            None => name,
        };
        let frame = found.map_or(frame, |found| found.1);
        if scope.binding(&missing.text, frame).is_some() {
            self.circular(missing);
            return None;
        }
        let mut speller = Speller::new(missing.text.as_bytes());
        let unused = || scope.uses().filter(|(_, used)| !used).map(|(name, _)| name);
        unused().for_each(|name| speller.consider(&name.text));
        match unused().find(|name| Some(name.text.as_str()) == speller.nearest()) {
            Some(near) => self
                .report
                .error(
                    near.place,
                    format!(
                        "this binds `{}`, but `{}` is wanted",
                        near.text, missing.text
                    ),
                )
                .label(missing.place, "wanted here")
                .hint("spell both alike"),
            None => self
                .report
                .error(
                    scope.place,
                    format!("this instruction does not bind `{}`", missing.text),
                )
                .label(missing.place, "wanted here")
                .hint(format!(
                    "add `{} = ...` to it or to a group around it",
                    missing.text
                )),
        };
        None
    }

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

    /// The path that `path` stands for: itself, or what its binding is.
    pub(super) fn named<'t>(
        &mut self,
        scope: &Frames<'t>,
        path: &'t Path,
        frame: usize,
    ) -> Option<&'t Path> {
        if !path.dollar {
            return Some(path);
        }
        match self.bound(scope, &path.names[0], frame)?.0 {
            Value::Expr(Expr {
                kind: ExprKind::Path(path),
                ..
            }) => Some(path),
            value => self.wrong_binding(&path.names[0], value, "a name"),
        }
    }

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
            let only = if operand.class.names.len() > 1 {
                &operand.class
            } else {
                path
            };
            return self.use_definition(
                form,
                (definition, &only.names[1..]),
                operand,
                frame,
                context,
                parts,
            );
        }
        let Some(id) = self.find_class(&class.text) else {
            if !self.failed.contains(&class.text) {
                let known = self.model.classes.keys().map(String::as_str);
                let known = known.chain(form.library.operands.keys().copied());
                self.report
                    .unknown(class.place, "class", &class.text, known);
            }
            return None;
        };
        let is_register = self.model.class(id).kind == ClassKind::Registers;
        let misplaced = match operand {
            _ if !operand.arguments.is_empty() || path.names.len() > 1 => {
                "arguments or alternatives"
            }
            Placeholder { span: Some(_), .. } if !is_register => "span",
            Placeholder {
                access: Some(Access::Out | Access::InOut),
                ..
            } if !is_register => "`out`",
            _ => "",
        };
        if !misplaced.is_empty() {
            self.report
                .error(class.place, format!("an operand of `{}` takes no {misplaced}", class.text))
                .hint("only registers have spans and are written; only operand definitions have arguments");
            return None;
        }
        let (span, default) = (operand.span.as_ref(), operand.default.as_ref());
        let written = Written {
            frame: context.frame,
            span,
            default,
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
        class: isagen_runtime::ClassId,
        written: Written<'t>,
        context: TemplateContext,
        parts: &mut Vec<Part>,
    ) -> Option<&'f mut Operand> {
        let whole = [form.scope.frames[context.owner].prefix.as_str(), &name.text].concat();
        let operands = &mut form.scope.operands;
        if let Some(other) = operands.iter().find(|other| other.name == whole) {
            self.report
                .error(
                    name.place,
                    format!("two operands are named `{}`", name.text),
                )
                .label(other.place, "the other one")
                .hint(format!(
                    "rename one, or write `{{{}}}` for the same operand again",
                    name.text
                ));
            return None;
        }
        if operands.len() == MAX_OPERANDS {
            self.report
                .error(
                    form.flat.member.name.place,
                    format!("this has more than {MAX_OPERANDS} operands"),
                )
                .hint("join neighbouring enums into one");
            return None;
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
            span: ExprId::TRUE,
        });
        operands.last_mut()
    }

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
            self.report
                .error(
                    operand.class.place,
                    format!(
                        "`{}` takes {wanted} arguments, and no span or default",
                        name.text
                    ),
                )
                .label(name.place, "it is defined here")
                .hint("give one argument for each parameter");
            return None;
        }
        if let Some(unknown) = only
            .iter()
            .find(|it| all.iter().all(|known| known.name.text != it.text))
        {
            let known = all.iter().map(|it| it.name.text.as_str());
            self.report
                .unknown(unknown.place, "alternative", &unknown.text, known);
            return None;
        }
        let open = all
            .iter()
            .filter(|it| only.is_empty() || only.iter().any(|one| one.text == it.name.text));
        if form.chosen == form.choices.len() {
            form.choices.push((0, open.clone().count()));
        }
        let Some(alternative) = open.clone().nth(form.choices[form.chosen].0) else {
            return self.expected(
                name.place,
                "at least one alternative",
                "reg \"{r: Gpr @0..4}\"",
            );
        };
        form.chosen += 1;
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
        let mut flat = FlatInstruction {
            bodies: Vec::new(),
            groups: Vec::new(),
            docs: Vec::new(),
            ..*form.flat
        };
        self.add_body(&alternative.statements, &form.library.groups, &mut flat, 0);
        frame.bodies = flat.bodies;
        let owner = form.scope.push(frame);
        let context = TemplateContext {
            owner,
            frame: owner,
            depth: context.depth + 1,
            ..context
        };
        self.expand(form, &alternative.template.pieces, context, parts)
    }
}

fn push_text(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(before)) => before.push_str(text),
        _ => parts.push(Part::Text(text.to_owned())),
    }
}
