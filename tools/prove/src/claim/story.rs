//! The text of a counterexample, with terms in the places of its values.

use crate::term::evaluate::Interpretation;
use crate::term::{NARROW, Term, Terms, signed};

/// The greatest magnitude that is shown in decimal.
const MAX_DECIMAL: u128 = 4096;

/// Some text and values.
#[derive(Clone, Default)]
pub struct Line(Vec<(String, Option<Term>)>);

impl Line {
    pub fn new(text: impl Into<String>) -> Self {
        Self(vec![(text.into(), None)])
    }

    /// This line, then `text`.
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.0.push((text.into(), None));
        self
    }

    /// This line, then `text` and `value`.
    pub fn value(mut self, text: impl Into<String>, value: Term) -> Self {
        self.0.push((text.into(), Some(value)));
        self
    }

    /// This line, then `items` with commas between them.
    pub fn list(mut self, items: impl IntoIterator<Item = Self>) -> Self {
        for (index, item) in items.into_iter().enumerate() {
            self.0.extend((index > 0).then(|| (", ".to_owned(), None)));
            self.0.extend(item.0);
        }
        self
    }

    /// The line with the values that `inputs` give.
    pub fn show(&self, terms: &Terms, inputs: &Interpretation) -> String {
        let piece = |(text, value): &(String, Option<Term>)| match value {
            Some(value) => text.clone() + &show(terms, inputs, *value),
            None => text.clone(),
        };
        self.0.iter().map(piece).collect()
    }
}

impl From<Term> for Line {
    fn from(value: Term) -> Self {
        Self::default().value("", value)
    }
}

/// The value of `term`: in decimal if it is small, and otherwise as its bits.
fn show(terms: &Terms, inputs: &Interpretation, term: Term) -> String {
    let width = terms.width(term);
    if width > NARROW {
        let (high, low) = terms.split(term, NARROW);
        let low = inputs.value(terms, low);
        return match &show(terms, inputs, terms.resize(high, width, false))[..] {
            "0" => format!("{low:#x}"),
            high => format!("{high}_{low:032x}"),
        };
    }
    let value = inputs.value(terms, term);
    match signed(value, width) {
        _ if width < 8 => value.to_string(),
        small if small.unsigned_abs() <= MAX_DECIMAL => small.to_string(),
        _ => format!("{value:#x}"),
    }
}

/// What a counterexample tells before it says what is wrong.
#[derive(Default)]
pub struct Story {
    /// The value of each leaf or operand.
    pub inputs: Vec<Line>,
    /// Other values that the claim starts from, by name. Only those that are not 0 are told.
    pub state: Vec<(String, Term)>,
    /// What happens on the way, each with the condition under which it does.
    pub steps: Vec<(Term, Line)>,
}

impl Story {
    /// The lines of the story for `inputs`.
    pub fn tell(&self, terms: &Terms, inputs: &Interpretation) -> Vec<String> {
        let holds = |condition| inputs.value(terms, condition) == 1;
        let state = self.state.iter().filter(|it| holds(terms.truth(it.1)));
        let state = state.map(|(name, value)| Line::new(name).value(" = ", *value));
        let given = Line::default().list(self.inputs.iter().cloned().chain(state));
        let given = Some(given.show(terms, inputs)).filter(|it| !it.is_empty());
        let steps = self.steps.iter().filter(|it| holds(it.0));
        let steps = steps.map(|it| it.1.show(terms, inputs));
        [given.unwrap_or("any state".to_owned())]
            .into_iter()
            .chain(steps)
            .collect()
    }
}
