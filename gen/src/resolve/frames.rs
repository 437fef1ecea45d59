//! The names that a form's statements see: a frame for the instruction and one for each use of an
//! operand definition.

use std::cell::Cell;

use isagen_runtime::tables::form::Access;

use super::expression::{Local, Scope};
use crate::model::Operand;
use crate::syntax::tree::{Expr, ExprKind, Name, Path, Piece, Statement, StatementKind, Value};

/// What a name is bound to.
pub(super) struct Binding<'t> {
    pub name: &'t Name,
    pub value: &'t Value,
    /// For a parameter, the frame of its argument. Other bindings are read where they are used.
    pub home: Option<usize>,
    pub used: Cell<bool>,
}

/// The instruction, or one use of an operand definition.
#[derive(Default)]
pub(super) struct Frame<'t> {
    pub parent: Option<usize>,
    /// What the names of its operands start with.
    pub prefix: String,
    /// The word's bits that its own positions count within, low first.
    pub window: Option<Vec<u8>>,
    pub access: Option<Access>,
    /// Its bindings; of two with one name, the later wins.
    pub bindings: Vec<Binding<'t>>,
    pub bodies: Vec<&'t [Statement]>,
}

/// The frames and operands of one form.
#[derive(Default)]
pub(super) struct Frames<'t> {
    /// The instruction's name.
    pub place: crate::syntax::source::Place,
    /// The position of that name among those that share the definition.
    pub twin: usize,
    pub frames: Vec<Frame<'t>>,
    pub operands: Vec<Operand>,
}

impl<'t> Frames<'t> {
    /// Adds `frame`, with the bindings of its bodies after any that it has.
    pub fn push(&mut self, mut frame: Frame<'t>) -> usize {
        for statement in frame.bodies.iter().copied().flatten() {
            if let StatementKind::Binding(name, value) = &statement.kind {
                let value = match value {
                    Value::Each(values, _) => values.get(self.twin).unwrap_or(value),
                    _ => value,
                };
                frame.bindings.push(Binding {
                    name,
                    value,
                    home: None,
                    used: Cell::new(false),
                });
            }
        }
        self.frames.push(frame);
        self.frames.len() - 1
    }

    /// `frame` and those around it, innermost first.
    fn outwards(&self, frame: usize) -> impl Iterator<Item = &Frame<'t>> {
        std::iter::successors(Some(&self.frames[frame]), |it| {
            Some(&self.frames[it.parent?])
        })
    }

    /// Every statement with its frame, in the order in which later ones win.
    pub fn statements(&self) -> impl Iterator<Item = (usize, &'t Statement)> {
        self.frames.iter().enumerate().flat_map(|(index, frame)| {
            frame
                .bodies
                .iter()
                .copied()
                .flatten()
                .map(move |statement| (index, statement))
        })
    }

    /// What `name` is bound to in `frame`, and the frame to read that in.
    pub fn binding(&self, name: &str, frame: usize) -> Option<(&'t Value, usize)> {
        let all = self.outwards(frame).flat_map(|it| it.bindings.iter().rev());
        let mut named = all
            .filter(|binding| binding.name.text == name)
            .inspect(|it| it.used.set(true));
        let found = named.next()?;
        // A default that a member overrides has done its job.
        named.for_each(drop);
        Some((found.value, found.home.unwrap_or(frame)))
    }

    /// What `name` is bound to in `frame`, followed through bindings that are only `$other`.
    pub fn resolved(&self, name: &str, frame: usize) -> Option<(&'t Value, usize)> {
        let mut found = self.binding(name, frame)?;
        for _ in 0..crate::syntax::MAX_NESTING {
            match found.0 {
                Value::Expr(Expr {
                    kind: ExprKind::Path(path),
                    ..
                }) if path.dollar && path.names.len() == 1 => {
                    match self.binding(&path.names[0].text, found.1) {
                        Some(next) => found = next,
                        None => break,
                    }
                }
                _ => break,
            }
        }
        Some(found)
    }

    /// The names of the bindings that `frame` sees.
    pub fn binding_names(&self, frame: usize) -> Vec<&'t str> {
        let all = self.outwards(frame).flat_map(|it| &it.bindings);
        let mut names: Vec<_> = all.map(|binding| binding.name.text.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The place of each binding, and whether this form used it.
    pub fn uses(&self) -> impl Iterator<Item = (&'t Name, bool)> {
        let all = self.frames.iter().flat_map(|frame| &frame.bindings);
        all.filter(|binding| binding.home.is_none())
            .map(|binding| (binding.name, binding.used.get()))
    }

    /// Counts every binding as used by this form.
    pub fn mark_all_used(&self) {
        let all = self.frames.iter().flat_map(|frame| &frame.bindings);
        all.for_each(|binding| binding.used.set(true));
    }

    /// For a `path` that starts with the use of an operand definition: the binding of its
    /// alternative that the rest names, or else the one called `value`. The path may go on through
    /// uses within that alternative.
    fn alternative_binding(&self, path: &Path, frame: usize) -> Option<Local<'_>> {
        let use_within = |outer: &Frame<'_>, name: &Name| {
            self.frames.iter().position(|it| {
                let own = it.prefix.strip_prefix(&outer.prefix);
                own.and_then(|it| it.strip_suffix('.')) == Some(&name.text)
            })
        };
        let (first, mut rest) = path.names.split_first()?;
        let mut inner = self.outwards(frame).find_map(|it| use_within(it, first))?;
        while let Some(nested) = (rest.first()).and_then(|it| use_within(&self.frames[inner], it)) {
            (inner, rest) = (nested, &rest[1..]);
        }
        let used = path.names.len() - rest.len().saturating_sub(1);
        let name = rest.first().map_or("value", |it| &it.text);
        self.frames[inner]
            .bindings
            .iter()
            .find(|it| it.name.text == name)?;
        match self.resolved(name, inner)? {
            (Value::Expr(expr), home) => Some(Local::Expr(expr, home, used)),
            _ => None,
        }
    }

    /// The index of the operand that `name` is in `frame`.
    pub fn operand(&self, name: &str, frame: usize) -> Option<usize> {
        self.outwards(frame).find_map(|frame| {
            self.operands
                .iter()
                .position(|it| it.name.strip_suffix(name) == Some(&frame.prefix))
        })
    }
}

impl Scope for Frames<'_> {
    fn find(&self, path: &Path, frame: usize) -> Option<Local<'_>> {
        let mut name = String::new();
        for (used, part) in path.names.iter().enumerate().filter(|_| !path.dollar) {
            name.extend([if used == 0 { "" } else { "." }, &part.text]);
            if let Some(index) = self.operand(&name, frame) {
                return Some(Local::Operand(
                    index,
                    Some(self.operands[index].class),
                    used + 1,
                ));
            }
        }
        let bound = self.resolved(&path.names[0].text, frame);
        if !matches!(bound, Some((Value::Expr(_), _)))
            && let Some(found) = self.alternative_binding(path, frame)
        {
            return Some(found);
        }
        match bound? {
            (Value::Expr(expr), home) => Some(Local::Expr(expr, home, 1)),
            (Value::Template(template), _) => {
                let texts = template.pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => Some(text.text.as_str()),
                    _ => None,
                });
                texts.collect::<Option<_>>().map(Local::Text)
            }
            (Value::Positions(_) | Value::Each(..), _) => None,
        }
    }

    fn names(&self, frame: usize) -> Vec<String> {
        let operands = self.outwards(frame).flat_map(|frame| {
            self.operands
                .iter()
                .filter_map(|operand| operand.name.strip_prefix(&frame.prefix))
        });
        operands
            .chain(self.binding_names(frame))
            .map(str::to_owned)
            .collect()
    }
}
