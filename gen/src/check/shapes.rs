//! Checks that each form, by itself, is one that the engines can run.

use isagen_runtime::tables::lexicon::{BLANK, MAX_TOKENS};

use crate::model::is_reversible;
use crate::model::tokens;
use crate::model::{Form, Model, Part};
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;

/// A `listed` alias has to be recognisable from one instruction.
pub(super) fn listed_aliases(model: &Model, report: &mut Report) {
    for form in model
        .forms
        .iter()
        .filter(|form| form.encoding.is_none() && form.listed)
    {
        let can_list = form
            .meanings
            .iter()
            .any(|it| it.calls.len() == 1 && is_reversible(form, it));
        if let Some(meaning) = form.meanings.first().filter(|_| !can_list) {
            report
                .error(meaning.place, format!("`{}` is `listed`, but cannot be read back from this", form.name))
                .hint("a listed alias means one instruction, and passes each of its operands unchanged");
        }
    }
}

/// How the text of a piece can start and end.
#[derive(Clone, Copy, Default)]
struct Ends {
    starts_word: bool,
    ends_word: bool,
    may_be_empty: bool,
}

/// Two pieces of a template may not print as one word, which would then match neither.
pub(super) fn word_boundaries(model: &Model, report: &mut Report) {
    let in_word =
        |byte: Option<&u8>| byte.is_some_and(|&it| model.settings.bytes[usize::from(it)] > BLANK);
    let of_text = |text: &str| Ends {
        starts_word: in_word(text.as_bytes().first()),
        ends_word: in_word(text.as_bytes().last()) || text.ends_with('.'),
        may_be_empty: text.is_empty(),
    };
    let classes = model.classes.values().map(|class| {
        let number = if class.is_named() {
            Ends::default()
        } else {
            of_text("0")
        };
        class
            .entries
            .iter()
            .map(|entry| of_text(&entry.text))
            .fold(number, |a, b| Ends {
                starts_word: a.starts_word || b.starts_word,
                ends_word: a.ends_word || b.ends_word,
                may_be_empty: a.may_be_empty || b.may_be_empty,
            })
    });
    let classes: Vec<_> = classes.collect();
    for form in &model.forms {
        let ends = |part: &Part| match part {
            Part::Operand(index) | Part::Tie(index) => {
                let operand = &form.operands[usize::from(*index)];
                (classes[operand.class.index()], Some(operand.place))
            }
            Part::Text(text) => (of_text(text), None),
            Part::Optional { .. } => (Ends::default(), None),
        };
        run_together(form, &form.syntax, None, &ends, report);
    }
}

/// `open` is the place of an operand, or of the form, whose word may not have ended yet.
fn run_together(
    form: &Form,
    parts: &[Part],
    mut open: Option<Place>,
    ends: &dyn Fn(&Part) -> (Ends, Option<Place>),
    report: &mut Report,
) -> Option<Place> {
    for part in parts {
        if let Part::Optional { parts, .. } = part {
            open = run_together(form, parts, open, ends, report).or(open);
            continue;
        }
        let (
            Ends {
                starts_word,
                ends_word,
                may_be_empty,
            },
            place,
        ) = ends(part);
        if let Some(before) = open.filter(|_| starts_word) {
            report
                .error(place.unwrap_or(before), "this can run together with its neighbour into one word")
                .hint("put a space or a sign between them, or make the whole word one entry of an enum");
        }
        open = ends_word
            .then(|| place.unwrap_or(form.place))
            .or(open.filter(|_| may_be_empty));
    }
    open
}

/// The matcher may have to try each choice of optional parts.
const MAX_OPTIONAL: usize = 12;

fn optional_parts(parts: &[Part]) -> usize {
    let counts = parts.iter().map(|part| match part {
        Part::Optional { parts, .. } => 1 + optional_parts(parts),
        _ => 0,
    });
    counts.sum()
}

/// Whether every template and name is within what the matcher and the printer can hold.
pub(super) fn template_lengths(model: &Model, report: &mut Report) -> bool {
    const LONGEST: usize = u8::MAX as usize;
    let errors = report.errors();
    // Text that is too long for the printer counts as too many tokens.
    let tokens = |text: &str| match text.len() {
        ..=LONGEST => tokens::split(&model.settings.bytes, text).count(),
        _ => MAX_TOKENS,
    };
    let classes = model
        .classes
        .values()
        .map(|it| it.entries.iter().map(|it| tokens(&it.text)).max());
    let classes: Vec<_> = classes.map(|longest| longest.unwrap_or(0).max(1)).collect();
    for (class, _) in model
        .classes
        .values()
        .zip(&classes)
        .filter(|it| *it.1 >= MAX_TOKENS)
    {
        let hint = format!(
            "a name has at most {LONGEST} bytes and {} tokens",
            MAX_TOKENS - 1
        );
        report
            .error(
                class.place.unwrap_or_default(),
                "a name of this class is too long",
            )
            .hint(hint);
    }
    for form in &model.forms {
        let mut count = 0;
        Part::leaves(&form.syntax, &mut |part| match part {
            Part::Operand(index) | Part::Tie(index) => {
                count += classes[form.operands[usize::from(*index)].class.index()]
            }
            Part::Text(text) => count += tokens(text),
            Part::Optional { .. } => {}
        });
        if !(1..MAX_TOKENS).contains(&count) || optional_parts(&form.syntax) > MAX_OPTIONAL {
            report
                .error(
                    form.place,
                    format!("the template of `{}` is empty or too long", form.name),
                )
                .hint(format!(
                    "it has from 1 to {} tokens, and at most {MAX_OPTIONAL} optional parts",
                    MAX_TOKENS - 1
                ));
        }
    }
    report.errors() == errors
}
