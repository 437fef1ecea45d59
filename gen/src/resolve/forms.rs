//! Instructions to forms: one for each choice of alternatives.

use std::collections::BTreeMap;

use isagen_runtime::tables::form::{Extension, Role};
use isagen_runtime::{FormId, SpaceId};

use super::Resolver;
use super::frames::{Frame, Frames};
use super::groups::FlatInstruction;
use super::statements::KEYWORDS;
use super::template::{Expansion, Library, TemplateContext};
use crate::model::{Form, Instruction};
use crate::syntax::diagnostic::nearest;
use crate::syntax::source::Place;
use crate::syntax::tree::{Definitions, Member, MemberKind, Name, StatementKind, Value};

const MAX_FORMS: usize = 65_000;
/// The most forms of one instruction.
const MAX_CHOICES: usize = 4096;

/// A form, and the names that its `means` will see once every form has its id.
type PendingForm<'t> = (Form, Frames<'t>);

/// Each binding by its place, and whether any form may have used it.
type Uses<'t> = BTreeMap<Place, (&'t Name, bool)>;

/// Adds the bindings of one form to `uses`. With `all`, each counts as used.
fn note_uses<'t>(uses: &mut Uses<'t>, scope: &Frames<'t>, all: bool) {
    for (name, used) in scope.uses() {
        uses.entry(name.place).or_insert((name, false)).1 |= used || all;
    }
}

impl Resolver<'_> {
    /// Resolves every instruction and alias into its forms.
    pub(super) fn forms(&mut self, definitions: &Definitions) {
        let (flats, groups) = self.flatten(definitions);
        for definition in &definitions.operands {
            self.sorted("alternative", &definition.alternatives, |it| &it.name);
        }
        let operands = definitions.operands.iter();
        let operands = operands.map(|it| (it.name.text.as_str(), it)).collect();
        let library = Library { operands, groups };
        self.space_classes(&library);

        let (mut drafts, mut uses) = (Vec::new(), Uses::new());
        for flat in &flats {
            let (name, first) = (&flat.member.name, drafts.len());
            let has_failed = self.failed.contains(&name.text);
            if has_failed || (self.instruction(&library, flat, &mut drafts, &mut uses)).is_none() {
                self.failed.insert(name.text.clone());
                drafts.truncate(first);
            }
            if drafts.len() > MAX_FORMS {
                let message = format!("there are more than {MAX_FORMS} forms");
                return self.complain(name.place, message, FEWER_FORMS);
            }
            let groups = flat
                .groups
                .iter()
                .filter(|it| !std::ptr::eq(**it, flat.member));
            let groups = groups.map(|it| it.name.text.clone());
            let instruction = Instruction {
                place: name.place,
                doc: flat.member.doc.clone(),
                group_docs: flat.docs.clone(),
                groups: groups.filter(|it| !it.is_empty()).collect(),
                forms: Vec::new(),
            };
            self.model
                .instructions
                .insert(name.text.clone(), instruction);
        }

        drafts.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        let scopes: Vec<_>;
        (self.model.forms, scopes) = drafts.into_iter().unzip();
        for (form, id) in self.model.forms.iter().zip((0..).map(FormId)) {
            self.model.instructions[form.instruction].forms.push(id);
        }
        self.prefixes();
        for (index, scope) in scopes.iter().enumerate() {
            let errors = self.report.errors();
            self.form_behaviour(FormId(index as u16), scope);
            self.model.forms[index].meanings = self.meanings(FormId(index as u16), scope);
            super::inverses::add(self.model, index);
            let resolved = self.report.errors() == errors && self.failed.is_empty();
            self.check_names(index, &library, resolved);
            note_uses(&mut uses, scope, self.report.errors() != errors);
        }
        if self.report.errors() == 0 {
            self.meant_facts(&scopes);
        }
        for (name, used) in uses.into_values() {
            if !used && self.failed.is_empty() {
                self.refuse_unused(name);
            }
        }
    }

    /// Reports a binding that no form uses, which is often a misspelt attribute.
    fn refuse_unused(&mut self, Name { text, place }: &Name) {
        let attributes = self.model.attributes.keys().map(String::as_str);
        let hint = match nearest(text, attributes.chain(KEYWORDS).chain(["rest"])) {
            _ if KEYWORDS.contains(&text.as_str()) => format!("`{text}` takes no `=`"),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("write `${text}` in a template, declare the attribute, or remove this"),
        };
        self.complain(*place, format!("nothing uses `{text}`"), hint);
    }

    /// Adds the class of each space's sub-words.
    fn space_classes(&mut self, library: &Library<'_>) {
        for index in 1..self.model.spaces.len() {
            let path = &library.groups[self.model.spaces[index].as_str()];
            let mut scope = Frames::default();
            scope.push(Frame {
                bodies: path.iter().map(|it| &it.statements[..]).collect(),
                ..Frame::default()
            });
            let width = self.stated_width(&scope).flatten();
            let width = width.unwrap_or(self.model.settings.word);
            self.sub_words(&path[path.len() - 1].name, SpaceId(index as u8), width);
        }
    }

    /// Adds to `drafts` a form for each choice of alternatives in the next instruction, `flat`.
    fn instruction<'t>(
        &mut self,
        library: &Library<'t>,
        flat: &FlatInstruction<'t>,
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
                    twin: flat.member.twin.0,
                    ..Frames::default()
                },
                choices: &mut choices,
                chosen: 0,
                name: name.text.clone(),
                written: Vec::new(),
                pieces: 0,
                uses: Vec::new(),
            };
            let bodies = self.with_forms(&mut expansion, flat.bodies.clone())?;
            expansion.scope.push(Frame {
                bodies,
                ..Frame::default()
            });
            match self.form(&mut expansion)? {
                Some(form) => drafts.push((form, expansion.scope)),
                None => note_uses(uses, &expansion.scope, true),
            }
            while choices.pop_if(|it| it.0 + 1 >= it.1).is_some() {}
            match choices.last_mut() {
                Some((chosen, _)) => *chosen += 1,
                None if drafts.len() > first => return Some(()),
                None => {
                    let message = format!("`{}` can never be used", name.text);
                    let hint = "its `needs` contradict each other, or its `where` is always false";
                    return self.refuse(name.place, message, hint);
                }
            }
        }
        let message = format!("`{}` has more than {MAX_CHOICES} forms", name.text);
        self.refuse(name.place, message, FEWER_FORMS)
    }

    /// The form for the current choices; `Some(None)` if it can never be used.
    fn form(&mut self, expansion: &mut Expansion<'_, '_>) -> Option<Option<Form>> {
        let (member, space) = (expansion.flat.member, expansion.flat.space);
        let (place, is_alias) = (member.name.place, member.kind == MemberKind::Alias);
        let statements = expansion.scope.statements();
        let templates = statements.filter_map(|(_, it)| match &it.kind {
            StatementKind::Syntax(template) => Some(template),
            _ => None,
        });
        let Some(template) = templates.last() else {
            if let Some((value, _)) = expansion.scope.binding("syntax", 0) {
                return self.expected(value.place(), "no `=` after `syntax`", "syntax \"nop\"");
            }
            let hint = "add `syntax \"...\"` here or in a group around it";
            return self.refuse(place, format!("`{}` has no syntax", member.name.text), hint);
        };
        let (mut syntax, context) = (Vec::new(), TemplateContext::default());
        self.check_lists(&expansion.scope, member)?;
        self.expand(expansion, &template.pieces, context, &mut syntax)?;
        // The alternatives that the template has chosen may have lists too.
        self.check_lists(&expansion.scope, member)?;
        let needs = self.needs(&expansion.scope)?;
        if needs.is_never() {
            return Some(None);
        }
        let layout = match is_alias {
            true => None,
            false => Some(self.lay_out(&mut expansion.scope)?),
        };
        for operand in expansion.scope.operands.iter_mut().filter(|_| is_alias) {
            operand.bits.clear();
        }
        let mut form = Form {
            name: std::mem::take(&mut expansion.name),
            instruction: self.model.instructions.len(),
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
        form.spellings = self.stated_spellings(expansion, &form.syntax)?;
        if space == SpaceId::MAIN {
            self.store_bits(&mut form)?;
        }
        stated.map(|()| Some(form))
    }

    /// Refuses a binding that lists more or fewer values than `member` has names.
    fn check_lists(&mut self, scope: &Frames<'_>, member: &Member) -> Option<()> {
        let (_, names) = member.twin;
        for (_, statement) in scope.statements() {
            if let StatementKind::Binding(_, Value::Each(values, place)) = &statement.kind
                && values.len() != names
            {
                let message = format!("this lists {} values, for {names} names", values.len());
                self.report
                    .error(*place, message)
                    .label(member.name.place, "in this instruction")
                    .hint("give one value for each name, as in `inst ADDW | ADDX { size = [32, 64] }`");
                return None;
            }
        }
        Some(())
    }

    /// Checks the names in the `beats` of the form at `index`. If the form's `means` were
    /// `resolved` with no error, also checks that an alias has one.
    fn check_names(&mut self, index: usize, library: &Library<'_>, resolved: bool) {
        let (model, form) = (&*self.model, &self.model.forms[index]);
        for name in &form.beats {
            let mut alternatives = library.operands.values().flat_map(|it| &it.alternatives);
            let siblings = model.instructions[form.instruction].forms.iter();
            let is_named = |alternative: &str| alternative == name.text;
            let is_known = model.instructions.contains_key(&name.text)
                || library.groups.contains_key(name.text.as_str())
                || alternatives.any(|it| it.name.text == name.text)
                || (siblings.clone()).any(|&it| model.form(it).alternatives().any(is_named));
            if !is_known {
                let known = (model.instructions.keys().map(String::as_str))
                    .chain(library.groups.keys().copied())
                    .chain(siblings.flat_map(|&it| model.form(it).alternatives()));
                self.report
                    .refuse_name::<()>("instruction or group", name, known);
            }
        }
        let name = form.name.split('.').next().unwrap_or("");
        if resolved && form.encoding.is_none() && form.meanings.is_empty() {
            let message = format!("the alias `{name}` means nothing");
            self.complain(form.place, message, "add `means INSTRUCTION(operands)`");
        }
    }

    /// Takes from the prefix instructions how many low bits a widened operand keeps, and how many
    /// bits it has in all.
    fn prefixes(&mut self) {
        let model = &*self.model;
        let prefixes = model.forms.iter().filter(|form| form.role == Role::Prefix);
        let mut shapes = prefixes.filter_map(|form| {
            let class = model.operand_class(form, form.extended?);
            Some((form.place, (class.scale, class.scale + class.width)))
        });
        let Some((first, shape @ (_, width))) = shapes.next() else {
            let classes = model.classes.values().filter(|_| self.failed.is_empty());
            for class in classes.filter(|it| it.extension != Extension::Never) {
                let message = "this class `extends`, but no instruction is a prefix";
                let hint = "add `prefix OPERAND` to the instruction that supplies the high bits";
                let place = class.place.unwrap_or_default();
                self.report.error(place, message).hint(hint);
            }
            return;
        };
        let odd = shapes.find(|it| it.1 != shape).map(|it| it.0);
        if let Some(place) = odd.or((width > 32).then_some(first)) {
            let hint = "all prefixes supply the same high bits of a value of at most 32 bits";
            self.complain(place, "this prefix has an operand of another shape", hint);
        }
        let settings = &mut self.model.settings;
        (settings.prefix_shift, settings.prefix_width) = shape;
    }
}

const FEWER_FORMS: &str =
    "use enums and optional parts, which add no forms, in place of alternatives";
