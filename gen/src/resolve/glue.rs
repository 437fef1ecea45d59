//! Enums that are part of a word, as the condition is in `b{c: Cond}`.
//!
//! The matcher reads whole words. So the text around such an operand moves into a class of its own,
//! whose entries are `beq`, `bne` and so on. That is the last step, so that expressions still name
//! the entries `eq` and `ne`.

use isagen_runtime::ClassId;
use isagen_runtime::tables::form::ClassKind;

use super::Resolver;
use crate::model::tokens::{Ends, is_in_word};
use crate::model::{Class, Entry, Model, Part};

impl Resolver<'_> {
    /// Joins each enum to the text that it makes one word with.
    pub(super) fn glue_suffixes(&mut self) {
        let ends = Vec::from_iter(self.model.classes.values().map(|class| {
            // Only an enum is joined to its neighbours.
            let entries = class
                .entries
                .iter()
                .filter(|_| class.kind == ClassKind::Enum);
            Ends::of(&self.model.settings, entries.map(|it| it.text.as_str()))
        }));
        for index in 0..self.model.forms.len() {
            for position in 0..self.model.forms[index].syntax.len() {
                if let Some(glued) = Glued::at(self.model, &ends, index, position) {
                    self.glue(index, &glued);
                }
            }
        }
    }

    /// Gives the operand its new class, and takes the text out of the templates of its form.
    fn glue(&mut self, form: usize, glued: &Glued) {
        let own = &self.model.forms[form];
        // A spelling has to have the same word.
        if !own.templates().all(|it| glued.position_in(it).is_some()) {
            return;
        }
        let class = self.glued_class(own.operands[usize::from(glued.operand)].class, glued);
        let form = &mut self.model.forms[form];
        form.operands[usize::from(glued.operand)].class = class;
        for parts in form.spellings.iter_mut().chain([&mut form.syntax]) {
            let position = glued.position_in(parts).expect("it was found above");
            let (earlier, later) = parts.split_at_mut(position);
            if let Some(Part::Text(text)) = earlier.last_mut() {
                text.truncate(text.len() - glued.before.len());
            }
            if let Some(Part::Text(text)) = later.get_mut(1) {
                text.drain(..glued.after.len());
            }
        }
    }

    fn glued_class(&mut self, id: ClassId, Glued { before, after, .. }: &Glued) -> ClassId {
        let base = self.model.class(id);
        let joined = |entry: &Entry| Entry {
            text: format!("{before}{}{after}", entry.text),
            ..entry.clone()
        };
        self.add_class(Class {
            name: format!("{before}{{{}}}{after}", base.name),
            entries: base.entries.iter().map(joined).collect(),
            base: base.base.or(Some(id)),
            is_glued: true,
            place: None,
            ..base.clone()
        })
    }
}

/// An operand, and the text of its word on each side.
struct Glued {
    operand: u8,
    before: String,
    after: String,
}

impl Glued {
    /// The part at `position` in the template of `form`, if it is an enum within a longer word.
    fn at(model: &Model, ends: &[Ends], form: usize, position: usize) -> Option<Self> {
        let form = &model.forms[form];
        let Part::Operand(operand) = form.syntax[position] else {
            return None;
        };
        let ends = *ends.get(form.operands[usize::from(operand)].class.index())?;
        let ([earlier, later], in_word) = (neighbours(&form.syntax, position), |it| {
            is_in_word(&model.settings, it)
        });
        // A word may start with a dot.
        let rest = earlier.trim_end_matches(in_word);
        let before = &earlier[rest.strip_suffix('.').unwrap_or(rest).len()..];
        let after = &later[..later.len() - later.trim_start_matches(in_word).len()];
        let bridges = ends.may_be_empty && !before.is_empty() && !after.is_empty();
        let before = if ends.starts_word || bridges {
            before
        } else {
            ""
        };
        let after = if ends.ends_word || bridges { after } else { "" };
        if before.is_empty() && after.is_empty() {
            return None;
        }
        let mut is_repeated = false;
        Part::leaves(&form.syntax, &mut |it| {
            is_repeated |= *it == Part::Tie(operand)
        });
        (!is_repeated).then(|| Self {
            operand,
            before: before.to_owned(),
            after: after.to_owned(),
        })
    }

    /// The position of the operand in `parts`, if it has this text around it there.
    fn position_in(&self, parts: &[Part]) -> Option<usize> {
        let position = parts
            .iter()
            .position(|it| *it == Part::Operand(self.operand))?;
        let [earlier, later] = neighbours(parts, position);
        (earlier.ends_with(&self.before) && later.starts_with(&self.after)).then_some(position)
    }
}

/// The text just before and just after the part at `position`.
fn neighbours(parts: &[Part], position: usize) -> [&str; 2] {
    [position.wrapping_sub(1), position + 1].map(|it| match parts.get(it) {
        Some(Part::Text(text)) => text,
        _ => "",
    })
}
