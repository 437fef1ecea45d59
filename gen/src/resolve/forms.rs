//! Instructions to forms: one for each choice of alternatives.

use std::collections::BTreeMap;

use isagen_runtime::tables::form::{Extension, Role};
use isagen_runtime::{FormId, SpaceId};

use super::Lowering;
use super::frames::{Frame, Frames};
use super::groups::FlatInstruction;
use super::statements::KEYWORDS;
use super::template::{Expansion, Library, TemplateContext};
use crate::model::{Form, Instruction};
use crate::syntax::source::Place;
use crate::syntax::tree::{Definitions, MemberKind, Name, StatementKind};

const MAX_FORMS: usize = 65_000;
const MAX_CHOICES: usize = 4096;

/// A form, and the names that its `means` will see.
type PendingForm<'t> = (Form, Frames<'t>);

/// Each binding by its place, and whether any form may have used it.
type Uses<'t> = BTreeMap<Place, (&'t Name, bool)>;

fn note_uses<'t>(uses: &mut Uses<'t>, scope: &Frames<'t>, all: bool) {
    for (name, used) in scope.uses() {
        uses.entry(name.place).or_insert((name, false)).1 |= used || all;
    }
}

impl Lowering<'_> {
    pub(super) fn forms(&mut self, definitions: &Definitions) {
        let (flats, groups) = self.flatten(definitions);
        for definition in &definitions.operands {
            self.sorted("alternative", &definition.alternatives, |it| &it.name);
        }
        let operands = definitions
            .operands
            .iter()
            .map(|it| (it.name.text.as_str(), it))
            .collect();
        let library = Library { operands, groups };
        self.space_classes(&library);

        let (mut drafts, mut uses) = (Vec::new(), Uses::new());
        for (index, flat) in flats.iter().enumerate() {
            let (name, first) = (&flat.member.name, drafts.len());
            if self.failed.contains(&name.text)
                || self
                    .instruction(&library, flat, index, &mut drafts, &mut uses)
                    .is_none()
            {
                self.failed.insert(name.text.clone());
                drafts.truncate(first);
            }
            if drafts.len() > MAX_FORMS {
                self.report
                    .error(name.place, format!("there are more than {MAX_FORMS} forms"))
                    .hint(FEWER_FORMS);
                return;
            }
            let groups = flat
                .groups
                .iter()
                .filter(|it| matches!(it.kind, MemberKind::Group | MemberKind::Space));
            let instruction = Instruction {
                place: name.place,
                doc: flat.member.doc.clone(),
                group_docs: flat.docs.clone(),
                groups: groups
                    .map(|it| it.name.text.clone())
                    .filter(|it| !it.is_empty())
                    .collect(),
                forms: Vec::new(),
            };
            self.model
                .instructions
                .insert(name.text.clone(), instruction);
        }

        drafts.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        let scopes: Vec<_>;
        (self.model.forms, scopes) = drafts.into_iter().unzip();
        for (index, form) in self.model.forms.iter().enumerate() {
            self.model.instructions[form.instruction]
                .forms
                .push(FormId(index as u16));
        }
        self.prefixes();
        for (index, scope) in scopes.iter().enumerate() {
            let errors = self.report.errors();
            self.form_behaviour(FormId(index as u16), scope);
            self.model.forms[index].meanings = self.meanings(scope);
            self.check_names(
                index,
                &library,
                self.report.errors() == errors && self.failed.is_empty(),
            );
            note_uses(&mut uses, scope, self.report.errors() != errors);
        }
        if self.report.errors() == 0 {
            self.meant_facts(&scopes);
        }
        for (name, _) in uses
            .values()
            .filter(|(_, used)| !used && self.failed.is_empty())
        {
            let known = self
                .model
                .attributes
                .keys()
                .map(String::as_str)
                .chain(KEYWORDS)
                .chain(["rest"]);
            let mut speller = isagen_runtime::text::Speller::new(name.text.as_bytes());
            known.for_each(|candidate| speller.consider(candidate));
            self.report
                .error(name.place, format!("nothing uses `{}`", name.text))
                .hint(match speller.nearest() {
                    _ if KEYWORDS.contains(&name.text.as_str()) => {
                        format!("`{}` takes no `=`", name.text)
                    }
                    Some(nearest) => format!("did you mean `{nearest}`?"),
                    None => format!(
                        "write `${}` in a template, declare the attribute, or remove this",
                        name.text
                    ),
                });
        }
    }

    fn space_classes(&mut self, library: &Library<'_>) {
        for index in 1..self.model.spaces.len() {
            let path = &library.groups[self.model.spaces[index].as_str()];
            let mut scope = Frames::default();
            scope.push(Frame {
                bodies: path.iter().map(|it| &it.statements[..]).collect(),
                ..Frame::default()
            });
            let width = self
                .stated_width(&scope)
                .flatten()
                .unwrap_or(self.model.settings.word);
            self.sub_words(&path[path.len() - 1].name, SpaceId(index as u8), width);
        }
    }

    fn instruction<'t>(
        &mut self,
        library: &Library<'t>,
        flat: &FlatInstruction<'t>,
        instruction: usize,
        drafts: &mut Vec<PendingForm<'t>>,
        uses: &mut Uses<'t>,
    ) -> Option<()> {
        let (name, first, mut choices) = (&flat.member.name, drafts.len(), Vec::new());
        for _ in 0..MAX_CHOICES {
            let mut expansion = Expansion {
                library,
                flat,
                scope: Frames {
                    place: name.place,
                    ..Frames::default()
                },
                choices: &mut choices,
                chosen: 0,
                name: name.text.clone(),
                written: Vec::new(),
                pieces: 0,
            };
            expansion.scope.push(Frame {
                bodies: flat.bodies.clone(),
                ..Frame::default()
            });
            match self.form(&mut expansion, instruction)? {
                Some(form) => drafts.push((form, expansion.scope)),
                None => note_uses(uses, &expansion.scope, true),
            }
            while choices
                .pop_if(|(chosen, count)| *chosen + 1 >= *count)
                .is_some()
            {}
            match choices.last_mut() {
                Some((chosen, _)) => *chosen += 1,
                None if drafts.len() > first => return Some(()),
                None => {
                    self.report
                        .error(name.place, format!("`{}` can never be used", name.text))
                        .hint("its `needs` contradict each other, or its `where` is always false");
                    return None;
                }
            }
        }
        self.report
            .error(
                name.place,
                format!("`{}` has more than {MAX_CHOICES} forms", name.text),
            )
            .hint(FEWER_FORMS);
        None
    }

    /// The form for the current choices; `Some(None)` if it can never be used.
    fn form(
        &mut self,
        expansion: &mut Expansion<'_, '_>,
        instruction: usize,
    ) -> Option<Option<Form>> {
        let (member, space) = (expansion.flat.member, expansion.flat.space);
        let (place, is_alias) = (member.name.place, member.kind == MemberKind::Alias);
        let template = expansion
            .scope
            .statements()
            .filter_map(|(_, it)| match &it.kind {
                StatementKind::Syntax(template) => Some(template),
                _ => None,
            });
        let Some(template) = template.last() else {
            if let Some((value, _)) = expansion.scope.binding("syntax", 0) {
                return self.expected(value.place(), "no `=` after `syntax`", "syntax \"nop\"");
            }
            self.report
                .error(place, format!("`{}` has no syntax", member.name.text))
                .hint("add `syntax \"...\"` here or in a group around it");
            return None;
        };
        let mut syntax = Vec::new();
        self.expand(
            expansion,
            &template.pieces,
            TemplateContext::default(),
            &mut syntax,
        )?;
        let needs = self.needs(&expansion.scope)?;
        if needs.is_never() {
            return Some(None);
        }
        let layout = match is_alias {
            true => None,
            false => {
                let width = self.stated_width(&expansion.scope)?;
                Some(self.lay_out(&mut expansion.scope, width, place)?)
            }
        };
        if is_alias {
            expansion
                .scope
                .operands
                .iter_mut()
                .for_each(|operand| operand.bits.clear());
        }
        let mut form = Form {
            name: std::mem::take(&mut expansion.name),
            instruction,
            place,
            syntax,
            spellings: Vec::new(),
            operands: Vec::new(),
            encoding: None,
            space,
            needs: self.model.features.intern(needs, place, self.report)?,
            constraint: self.finish_operands(expansion, is_alias)?,
            constraints: Vec::new(),
            role: Role::Ordinary,
            extended: None,
            produces: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            attributes: Vec::new(),
            meanings: Vec::new(),
            behaviour: None,
            listed: !is_alias,
            beats: Vec::new(),
        };
        let stated = self.statements(&expansion.scope, &mut form);
        if self.model.expressions.literal(form.constraint) == Some(0) {
            return stated.map(|()| None);
        }
        if let Some(layout) = layout {
            form.encoding =
                Some(self.encoding(&expansion.scope, layout, space != SpaceId::MAIN)?);
        }
        form.operands.clone_from(&expansion.scope.operands);
        stated.map(|()| Some(form))
    }

    /// Checks what a form `beats`, and with `resolved` that it has the `means` that it relies on.
    fn check_names(&mut self, index: usize, library: &Library<'_>, resolved: bool) {
        let (model, form) = (&*self.model, &self.model.forms[index]);
        for name in &form.beats {
            let siblings = model.instructions[form.instruction].forms.iter();
            let known = model
                .instructions
                .keys()
                .map(String::as_str)
                .chain(library.groups.keys().copied());
            let alternatives = library.operands.values().flat_map(|it| &it.alternatives);
            let is_known = model.instructions.contains_key(&name.text)
                || library.groups.contains_key(name.text.as_str())
                || { alternatives }.any(|it| it.name.text == name.text);
            if !is_known {
                let known = known.chain(siblings.flat_map(|&it| model.form(it).alternatives()));
                self.report
                    .unknown(name.place, "instruction or group", &name.text, known);
            }
        }
        let name = form.name.split('.').next().unwrap_or("");
        if resolved && form.encoding.is_none() && form.meanings.is_empty() {
            self.report
                .error(form.place, format!("the alias `{name}` means nothing"))
                .hint("add `means INSTRUCTION(operands)`");
        }
    }

    /// Takes the shape of an extended operand from the prefix instructions.
    fn prefixes(&mut self) {
        let model = &mut *self.model;
        let mut shapes = model
            .forms
            .iter()
            .filter(|form| form.role == Role::Prefix)
            .filter_map(|form| {
                let class =
                    &model.classes[form.operands[usize::from(form.extended?)].class.index()];
                Some((form.place, class.scale, class.scale + class.width))
            });
        let Some((first, shift, width)) = shapes.next() else {
            let extendable = model
                .classes
                .values()
                .filter(|class| class.extension != Extension::Never);
            for place in extendable
                .filter_map(|class| class.place)
                .filter(|_| self.failed.is_empty())
            {
                self.report
                    .error(
                        place,
                        "this class `extends`, but no instruction is a prefix",
                    )
                    .hint("add `prefix OPERAND` to the instruction that supplies the high bits");
            }
            return;
        };
        let odd = shapes
            .find(|shape| (shape.1, shape.2) != (shift, width))
            .map(|shape| shape.0);
        if let Some(place) = odd.or((width > 32).then_some(first)) {
            self.report
                .error(place, "this prefix has an operand of another shape")
                .hint("all prefixes supply the same high bits of a value of at most 32 bits");
        }
        (model.settings.prefix_shift, model.settings.prefix_width) = (shift, width);
    }
}

const FEWER_FORMS: &str =
    "use enums and optional parts, which add no forms, in place of alternatives";
