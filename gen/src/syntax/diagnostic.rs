//! Errors and warnings about a description. They accumulate, so one run reports all.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use indexmap::IndexMap;
use isagen_runtime::text::Speller;

use crate::syntax::source::{Place, Sources};

/// The most diagnostics that are rendered.
const SHOWN: usize = 100;

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it stops the description from being used.
    pub is_error: bool,
    /// What is wrong.
    pub message: String,
    /// Where; `None` if no file could be read.
    pub place: Option<Place>,
    /// Other places that have to do with it.
    pub labels: Vec<(Place, String)>,
    /// What to do next.
    pub hint: String,
}

impl Diagnostic {
    /// Says what to do next.
    pub fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        if self.hint.is_empty() {
            self.hint = hint.into();
        }
        self
    }

    /// Points at another place.
    pub fn label(&mut self, place: Place, label: impl Into<String>) -> &mut Self {
        if self.hint.is_empty() {
            self.labels.push((place, label.into()));
        }
        self
    }

    fn render(&self, sources: &Sources, renderer: &Renderer) -> String {
        let level = if self.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let mut by_file = IndexMap::<u32, Vec<_>>::new();
        if let Some(place) = self.place {
            by_file.insert(
                place.file,
                vec![AnnotationKind::Primary.span(place.range())],
            );
        }
        for (place, label) in &self.labels {
            let annotation = AnnotationKind::Context.span(place.range()).label(label);
            by_file.entry(place.file).or_default().push(annotation);
        }
        let snippets = by_file.into_iter().map(|(file, annotations)| {
            let file = &sources.files[file as usize];
            Snippet::source(&file.text)
                .path(&file.shown)
                .annotations(annotations)
        });
        let hint = (!self.hint.is_empty()).then(|| Level::HELP.message(&self.hint));
        renderer.render(&[level
            .primary_title(&self.message)
            .elements(snippets)
            .elements(hint)])
    }
}

/// The diagnostics so far. One that repeats a place and a message is dropped, so a mistake in a
/// group is reported once and not for each member.
#[derive(Clone, Debug, Default)]
pub struct Report {
    diagnostics: IndexMap<(Option<Place>, String), Diagnostic>,
    raised: usize,
}

impl Report {
    /// Adds an error. Give it its labels first and its hint last.
    pub fn error(&mut self, place: Place, message: impl Into<String>) -> &mut Diagnostic {
        self.add(true, Some(place), message.into())
    }

    /// Adds a warning.
    pub fn warning(&mut self, place: Place, message: impl Into<String>) -> &mut Diagnostic {
        self.add(false, Some(place), message.into())
    }

    pub(crate) fn add(
        &mut self,
        is_error: bool,
        place: Option<Place>,
        message: String,
    ) -> &mut Diagnostic {
        self.raised += usize::from(is_error);
        self.diagnostics
            .entry((place, message.clone()))
            .or_insert(Diagnostic {
                is_error,
                message,
                place,
                labels: Vec::new(),
                hint: String::new(),
            })
    }

    /// How many diagnostics there are, for [`Self::label_since`].
    pub(crate) fn len(&self) -> usize {
        self.diagnostics.len()
    }

    /// Points each diagnostic after the first `known` at `place` too.
    pub(crate) fn label_since(&mut self, known: usize, place: Place, label: &str) {
        for diagnostic in self.diagnostics[known..].values_mut() {
            diagnostic.labels.push((place, label.to_owned()));
        }
    }

    /// Adds the error that `name` is no `what`, and suggests the nearest of `known`.
    pub fn unknown<'k>(
        &mut self,
        place: Place,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        let is_new = !self
            .diagnostics
            .contains_key(&(Some(place), unknown_message(what, name)));
        let error = self.error(place, unknown_message(what, name));
        if !is_new {
            return;
        }
        let known: Vec<_> = known.into_iter().collect();
        let mut speller = Speller::new(name.as_bytes());
        known
            .iter()
            .for_each(|candidate| speller.consider(candidate));
        error.hint(match (speller.nearest(), known.len()) {
            (Some(nearest), _) => format!("did you mean `{nearest}`?"),
            (None, 1..=12) => format!("expected one of `{}`", known.join("`, `")),
            (None, _) => "declare it, or include the file that does".to_owned(),
        });
    }

    /// Adds the error that two definitions have one name.
    pub fn duplicate(&mut self, what: &str, name: &str, a: Place, b: Place) {
        let (first, second) = if a.is_newer_than(b) { (b, a) } else { (a, b) };
        self.error(second, format!("the {what} `{name}` is defined twice"))
            .label(first, "the other definition")
            .hint("rename or remove one of them");
    }

    /// How often an error was added, repeats included. Compare two counts to see if a step failed.
    pub fn errors(&self) -> usize {
        self.raised
    }

    /// The diagnostics, by file and position.
    pub fn diagnostics(&self) -> Vec<&Diagnostic> {
        let mut all: Vec<_> = self.diagnostics.values().collect();
        all.sort_by_key(|diagnostic| diagnostic.place);
        all
    }

    /// The diagnostics as text, with source lines and carets.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let all = self.diagnostics();
        let mut texts: Vec<_> = all
            .iter()
            .take(SHOWN)
            .map(|it| it.render(sources, &renderer))
            .collect();
        if all.len() > SHOWN {
            texts.push(format!("and {} more", all.len() - SHOWN));
        }
        texts.join("\n\n")
    }
}

fn unknown_message(what: &str, name: &str) -> String {
    format!("unknown {what} `{name}`")
}
