//! `isagen doc`: a static site with a page for each instruction, match class and source file.
//!
//! The templates escape all text, and the script only copies nodes that they made.

mod folder;
mod form;
mod pages;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use isagen_gen::Description;
use isagen_gen::model::{Model, match_classes};
use isagen_gen::select::Rule;
use isagen_gen::syntax::source::Place;
use isagen_runtime::FormId;

use crate::places::Places;
use crate::samples::{Sample, Samples};
use crate::targets::Choice;
use crate::{failure, progress, workbench};
use folder::Folder;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Choice,
    /// The folder to write: a new or empty one, or one that this command wrote before
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

/// Some text that may lead to another page.
#[derive(Clone, PartialEq)]
struct Link {
    text: String,
    /// The path from the top of the site; empty for plain text.
    href: String,
}

impl Link {
    fn new(text: impl Into<String>, href: impl Into<String>) -> Self {
        let (text, href) = (text.into(), href.into());
        Self { text, href }
    }

    fn plain(text: impl Into<String>) -> Self {
        Self::new(text, "")
    }
}

/// What every page is made from.
struct Site<'a> {
    description: &'a Description,
    model: &'a Model,
    places: Places,
    /// Each form's example.
    examples: Vec<Option<Sample<'a>>>,
    /// A short line for each form: its example, or else its template.
    briefs: Vec<String>,
    /// The rules that emit each form.
    rules: Vec<Vec<&'a Rule>>,
    /// The path of each instruction's page.
    instruction_pages: Vec<String>,
    /// The path of each source file's page.
    source_pages: Vec<String>,
    /// Each match class's page, and the forms that use it.
    match_classes: BTreeMap<String, (String, Vec<FormId>)>,
}

pub fn run(args: Args) -> Result<()> {
    let description = &workbench::describe(&args.target)?;
    let samples = Samples::new(description, args.target.isa(description)?);
    let mut folder = Folder::open(&args.output)?;
    progress::during("writing pages", |bar| {
        Site::new(description, &samples).write(&mut folder, bar)
    })?;
    folder.close()?;
    let index = args.output.join("index.html");
    failure::show(format_args!("wrote {}", index.display()));
    Ok(())
}

impl<'a> Site<'a> {
    fn new(description: &'a Description, samples: &'a Samples<'a>) -> Self {
        let (model, places) = (&description.model, Places::new(&description.sources));
        let mut paths = Paths::default();
        let declared = model.classes.keys().map(|it| format!("MCK_{it}"));
        let mut users = BTreeMap::from_iter(declared.map(|name| (name, Vec::new())));
        for (id, form) in model.forms() {
            for name in match_classes::of(model, form) {
                let forms = users.entry(name).or_default();
                forms.extend((forms.last() != Some(&id)).then_some(id));
            }
        }
        let mut rules = vec![Vec::new(); model.forms.len()];
        for rule in &model.rules.rules {
            rule.forms
                .iter()
                .for_each(|form| rules[form.index()].push(rule));
        }
        let examples = Vec::from_iter(model.forms().map(|(id, _)| samples.example(id)));
        let briefs = model.forms.iter().zip(&examples).map(|(form, example)| {
            example.map_or_else(|| model.template(form), |sample| sample.brief())
        });
        let files = 0..description.sources.files.len() as u32;
        Self {
            description,
            model,
            briefs: briefs.collect(),
            examples,
            rules,
            instruction_pages: (model.instructions.keys())
                .map(|name| paths.fresh("inst", name))
                .collect(),
            source_pages: files
                .map(|it| paths.fresh("source", places.path(it)))
                .collect(),
            match_classes: (users.into_iter())
                .map(|(name, forms)| (name.clone(), (paths.fresh("class", &name), forms)))
                .collect(),
            places,
        }
    }

    fn form_link(&self, id: FormId) -> Link {
        let form = self.model.form(id);
        let page = &self.instruction_pages[form.instruction];
        match form.alternatives().next() {
            Some(_) => Link::new(&form.name, format!("{page}#{}", form.name)),
            None => Link::new(&form.name, page),
        }
    }

    fn class_link(&self, name: &str) -> Link {
        Link::new(name, &self.match_classes[name].0)
    }

    fn place_link(&self, place: Place) -> Link {
        let line = self.places.line(place);
        let (file, page) = (
            self.places.path(place.file),
            &self.source_pages[place.file as usize],
        );
        Link::new(format!("{file}:{line}"), format!("{page}#L{line}"))
    }
}

/// Gives out paths that stay apart on a file system that ignores case.
#[derive(Default)]
struct Paths(HashSet<String>);

impl Paths {
    const LONGEST: usize = 100;

    fn fresh(&mut self, folder: &str, name: &str) -> String {
        let plain = |it: char| if it.is_ascii_alphanumeric() { it } else { '_' };
        let name: String = name.chars().take(Self::LONGEST).map(plain).collect();
        let (mut path, mut count) = (format!("{folder}/{name}.html"), 1);
        while !self.0.insert(path.to_ascii_lowercase()) {
            count += 1;
            path = format!("{folder}/{name}-{count}.html");
        }
        path
    }
}
