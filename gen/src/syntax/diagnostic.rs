//! Errors and warnings about a description. They accumulate, so one run reports all.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use indexmap::IndexMap;
use isagen_runtime::text::Speller;

use super::source::{Place, Sources};
use super::tree::Name;

/// The most diagnostics that are rendered.
const SHOWN: usize = 100;

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether the diagnostic stops the description from being used.
    pub is_error: bool,
    /// What is wrong.
    pub message: String,
    /// Where the mistake is; `None` if no file could be read.
    pub place: Option<Place>,
    /// Other places that have to do with the mistake, each with its label.
    pub labels: Vec<(Place, String)>,
    /// What to do next.
    pub hint: String,
}

impl Diagnostic {
    /// Says what to do next. A diagnostic that already has a hint is a repeat, and stays as it is.
    pub fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        if self.hint.is_empty() {
            self.hint = hint.into();
        }
        self
    }

    /// Points at another place, unless the diagnostic already has its hint.
    pub fn label(&mut self, place: Place, label: impl Into<String>) -> &mut Self {
        if self.hint.is_empty() {
            self.labels.push((place, label.into()));
        }
        self
    }

    fn render(&self, sources: &Sources, renderer: &Renderer) -> String {
        let level = match self.is_error {
            true => Level::ERROR,
            false => Level::WARNING,
        };
        let mut by_file = IndexMap::<u32, Vec<_>>::new();
        if let Some(place) = self.place {
            let annotation = AnnotationKind::Primary.span(place.range());
            by_file.insert(place.file, vec![annotation]);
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
        let title = level.primary_title(&self.message);
        renderer.render(&[title.elements(snippets).elements(hint)])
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

    /// Adds an error with its hint, and gives `None` for the caller to give up with.
    pub fn refuse<T>(
        &mut self,
        place: Place,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Option<T> {
        self.error(place, message).hint(hint);
        None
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
        let error = self.error(place, format!("unknown {what} `{name}`"));
        if !error.hint.is_empty() {
            return;
        }
        let known = Vec::from_iter(known);
        error.hint(match (nearest(name, known.iter().copied()), known.len()) {
            (Some(nearest), _) => format!("did you mean `{nearest}`?"),
            (None, 1..=12) => format!("expected one of `{}`", known.join("`, `")),
            (None, _) => "declare it, or include the file that does".to_owned(),
        });
    }

    /// Adds the error of [`Self::unknown`] at `name`, and gives `None` for the caller to give up
    /// with.
    pub fn refuse_name<'k, T>(
        &mut self,
        what: &str,
        name: &Name,
        known: impl IntoIterator<Item = &'k (impl AsRef<str> + ?Sized + 'k)>,
    ) -> Option<T> {
        let known = known.into_iter().map(AsRef::as_ref);
        self.unknown(name.place, what, &name.text, known);
        None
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
        let renderer = match colour {
            true => Renderer::styled(),
            false => Renderer::plain(),
        };
        let all = self.diagnostics();
        let shown = all.iter().take(SHOWN);
        let mut texts = Vec::from_iter(shown.map(|it| it.render(sources, &renderer)));
        if all.len() > SHOWN {
            texts.push(format!("and {} more", all.len() - SHOWN));
        }
        texts.join("\n\n")
    }
}

/// The one of `known` that `word` is most likely a misspelling of, if any is near enough.
pub(crate) fn nearest<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let mut speller = Speller::new(word.as_bytes());
    known.into_iter().for_each(|it| speller.consider(it));
    speller.nearest()
}
