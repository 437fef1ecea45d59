//! The kinds of page. Each fills the template of its name.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use indicatif::ProgressBar;
use isagen_gen::model::expression::ExprId;
use isagen_gen::model::{Class, Model};
use isagen_runtime::tables::form::{ClassKind, Extension};
use isagen_runtime::{Condition, FormId};

use super::folder::Folder;
use super::form::FormView;
use super::{Link, Site};
use crate::keys;

/// A class with more forms than this lists only their names.
const MAX_BRIEFS: usize = 500;
/// An operand's row names this many of its class's entries.
const MAX_ENTRIES: usize = 8;

/// What the template that every page extends needs.
struct Frame<'a> {
    isa: &'a str,
    title: &'a str,
    /// The way up to the top of the site.
    root: &'static str,
}

/// A line in a list.
struct Item<'a> {
    link: Link,
    text: &'a str,
    /// What else a search finds the line by.
    terms: String,
}

#[derive(Template)]
#[template(path = "doc/index.html")]
struct IndexPage<'a> {
    frame: Frame<'a>,
    model: &'a Model,
    sections: BTreeMap<(bool, &'a str), Vec<Item<'a>>>,
}

#[derive(Template)]
#[template(path = "doc/instruction.html")]
struct InstructionPage<'a> {
    frame: Frame<'a>,
    docs: Vec<&'a str>,
    forms: Vec<FormView>,
}

#[derive(Template)]
#[template(path = "doc/class.html")]
struct ClassPage<'a> {
    frame: Frame<'a>,
    doc: &'a str,
    about: String,
    place: Option<Link>,
    /// Each entry's code, text and condition.
    entries: Vec<(u16, &'a str, String)>,
    /// Each form, its example and its place.
    forms: Vec<(Link, &'a str, Option<Link>)>,
}

#[derive(Template)]
#[template(path = "doc/source.html")]
struct SourcePage<'a> {
    frame: Frame<'a>,
    text: &'a str,
}

impl<'a> Site<'a> {
    pub(super) fn write(&self, folder: &mut Folder, bar: &ProgressBar) -> Result<()> {
        let (model, files) = (self.model, &self.description.sources.files);
        bar.set_length((model.instructions.len() + self.match_classes.len()) as u64);
        folder.write("style.css", include_str!("../../templates/doc/style.css"));
        folder.write("search.js", include_str!("../../templates/doc/search.js"));
        folder.write("index.html", &self.index().render()?);
        let instructions = model.instructions.iter().zip(&self.instruction_pages);
        for ((name, instruction), path) in bar.wrap_iter(instructions) {
            let groups = instruction.group_docs.iter().map(|doc| &**doc);
            let docs = groups.chain([&*instruction.doc]);
            let page = InstructionPage {
                frame: self.frame(name, "../"),
                docs: docs.filter(|doc| !doc.is_empty()).collect(),
                forms: instruction.forms.iter().map(|&id| self.form(id)).collect(),
            };
            folder.write(path, &page.render()?);
        }
        for (name, (path, forms)) in bar.wrap_iter(self.match_classes.iter()) {
            folder.write(path, &self.class(name, forms).render()?);
        }
        for (index, (file, path)) in files.iter().zip(&self.source_pages).enumerate() {
            let frame = self.frame(self.places.path(index as u32), "../");
            if !frame.title.is_empty() {
                let text = &file.text;
                folder.write(path, &SourcePage { frame, text }.render()?);
            }
        }
        Ok(())
    }

    fn frame(&'a self, title: &'a str, root: &'static str) -> Frame<'a> {
        let isa = &self.model.settings.name;
        Frame { isa, title, root }
    }

    /// The class behind a match class such as `MCK_Gpr`, unless that is literal text.
    fn declared(&self, match_class: &str) -> Option<&'a Class> {
        self.model.classes.get(match_class.strip_prefix("MCK_")?)
    }

    fn index(&'a self) -> IndexPage<'a> {
        let (model, mut sections) = (self.model, BTreeMap::<_, Vec<_>>::new());
        let mut forms: Vec<_> = model.forms().collect();
        forms.sort_by_key(|(_, form)| form.place);
        for (id, form) in forms {
            let section = (false, self.places.path(form.place.file));
            sections.entry(section).or_default().push(Item {
                link: self.form_link(id),
                text: &self.briefs[id.index()],
                terms: keys::of(model, form).join(" "),
            });
        }
        let classes = self.match_classes.keys().map(|name| Item {
            link: self.class_link(name),
            text: self.declared(name).map_or("", |class| &class.called),
            terms: String::new(),
        });
        sections.insert((true, "Match classes"), classes.collect());
        IndexPage {
            frame: self.frame(&model.settings.name, ""),
            model,
            sections,
        }
    }

    fn class(&'a self, name: &'a str, forms: &[FormId]) -> ClassPage<'a> {
        let (model, class) = (self.model, self.declared(name));
        let entries = class.iter().flat_map(|it| it.entries.iter()).map(|entry| {
            let needs =
                (entry.needs != Condition::ALWAYS).then(|| model.features.text(entry.needs));
            (entry.code, &*entry.text, needs.unwrap_or_default())
        });
        let rows = forms.iter().map(|&id| match forms.len() <= MAX_BRIEFS {
            true => {
                let place = self.place_link(model.form(id).place);
                (self.form_link(id), &*self.briefs[id.index()], Some(place))
            }
            false => (self.form_link(id), "", None),
        });
        let first_use = forms.iter().map(|&id| model.form(id).place).min();
        let (about, place) = match class.map(|class| (values(model, class), class.place)) {
            Some((values, Some(place))) => (format!("Values: {values}. Defined at"), Some(place)),
            Some((values, None)) => (format!("Values: {values}. Its name defines it."), None),
            None => {
                let about = "Literal text, defined by each template that has it; the first is at";
                (about.to_owned(), first_use)
            }
        };
        ClassPage {
            frame: self.frame(name, "../"),
            doc: class.map_or("", |class| &class.doc),
            about,
            place: place.map(|place| self.place_link(place)),
            entries: entries.collect(),
            forms: rows.collect(),
        }
    }
}

/// The values of `class`, in a few words.
pub fn values(model: &Model, class: &Class) -> String {
    let (least, greatest) = class.range();
    let range = || match 1u64 << class.scale {
        _ if class.width == 64 && !class.signed => "any 64 bits".to_owned(),
        1 => format!("{least} to {greatest}"),
        step => format!("{least} to {greatest} in steps of {step}"),
    };
    let members = class.members.map(|it| model.class(it).name.as_str());
    let mut text = match class.kind {
        ClassKind::Registers | ClassKind::Enum => {
            let texts = class.entries.iter().map(|entry| match &*entry.text {
                "" => "nothing",
                text => text,
            });
            match &texts.collect::<Vec<_>>()[..] {
                all @ [first, .., last] if all.len() > MAX_ENTRIES => format!("{first} … {last}"),
                all => all.join(", "),
            }
        }
        ClassKind::Float => format!("a float of {} bits", class.width),
        ClassKind::SubWord => format!("a form of {}", model.spaces[class.space.index()]),
        _ if members.is_some() => format!("a set of {}", members.unwrap_or_default()),
        _ if class.align != 0 => format!("a distance from a multiple of {}", 1u64 << class.align),
        _ if class.mapping.is_some() => format!("computed from {}", range()),
        ClassKind::Relative | ClassKind::Address => format!("a distance, {}", range()),
        ClassKind::Integer => range(),
    };
    let is_extendable = class.extension != Extension::Never;
    let notes = [
        (class.constraint != ExprId::TRUE, ", with exceptions"),
        (is_extendable, ", or wider with a prefix"),
        (class.produced, ", produced in the packet"),
    ];
    text.extend(notes.iter().filter(|note| note.0).map(|note| note.1));
    text
}
