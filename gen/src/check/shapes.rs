//! Checks that each form, by itself, is one that the engines can run.

use isagen_runtime::tables::lexicon::MAX_TOKENS;

use crate::model::tokens::Ends;
use crate::model::{Class, Form, Model, Part, is_reversible, tokens};
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Place;

/// The most optional parts in a template. The matcher may have to try each choice of them.
const MAX_OPTIONAL: usize = 12;
/// The most bytes that the printer holds of one name, or of one run of literal text.
const MAX_TEXT: usize = u8::MAX as usize;

/// Reports each `listed` alias that cannot be recognised from one instruction.
pub(super) fn listed_aliases(model: &Model, report: &mut Report) {
    let aliases = model.forms.iter().filter(|form| form.encoding.is_none());
    for form in aliases.filter(|form| form.listed) {
        let mut meanings = form.meanings.iter();
        let can_list = meanings.any(|it| it.calls.len() == 1 && is_reversible(form, it));
        if let Some(meaning) = form.meanings.first().filter(|_| !can_list) {
            let name = &form.name;
            let message = format!("`{name}` is `listed`, but cannot be read back from this");
            let hint = "a listed alias means one instruction; each of its operands has at most 8 bits and is \
                 an argument's only operand, or is passed through sums, `^`, `*` and `<<`";
            report.error(meaning.place, message).hint(hint);
        }
    }
}

/// The texts that an operand of `class` can have, with `0` standing for every number.
fn texts(class: &Class) -> impl Iterator<Item = &str> {
    let names = class.entries.iter().map(|entry| entry.text.as_str());
    names.chain((!class.is_named()).then_some("0"))
}

/// Reports two pieces of a template that can print as one word, which would then match neither.
pub(super) fn word_boundaries(model: &Model, report: &mut Report) {
    let classes = Vec::from_iter(
        model
            .classes
            .values()
            .map(|it| Ends::of(&model.settings, texts(it))),
    );
    for form in &model.forms {
        run_together(model, &classes, form, &form.syntax, None, report);
    }
}

/// Checks `parts`, where `classes` has the ends of each class. `open` is the place of an operand,
/// or of the form, whose word may not have ended before `parts`; the result is the same for after.
fn run_together(
    model: &Model,
    classes: &[Ends],
    form: &Form,
    parts: &[Part],
    mut open: Option<Place>,
    report: &mut Report,
) -> Option<Place> {
    for part in parts {
        let (ends, place) = match part {
            Part::Text(text) => (Ends::of(&model.settings, [text.as_str()]), None),
            Part::Operand(index) | Part::Tie(index) => {
                let operand = &form.operands[usize::from(*index)];
                (classes[operand.class.index()], Some(operand.place))
            }
            Part::Optional { parts, .. } => {
                open = run_together(model, classes, form, parts, open, report).or(open);
                continue;
            }
        };
        if let Some(before) = open.filter(|_| ends.starts_word) {
            let message = "this can run together with its neighbour into one word";
            let hint = "put a space or a sign between them; a word can hold only text and one \
                        enum, so make another enum an `operand` with alternatives";
            report.error(place.unwrap_or(before), message).hint(hint);
        }
        let own = ends.ends_word.then(|| place.unwrap_or(form.place));
        open = own.or(open.filter(|_| ends.may_be_empty));
    }
    open
}

/// Reports each operand whose class has `sign`, and that does not follow a `+`.
pub(super) fn signs(model: &Model, report: &mut Report) {
    fn visit(model: &Model, form: &Form, parts: &[Part], report: &mut Report) {
        for (index, part) in parts.iter().enumerate() {
            let operand = match part {
                Part::Operand(it) | Part::Tie(it) => &form.operands[usize::from(*it)],
                Part::Optional { parts, .. } => {
                    visit(model, form, parts, report);
                    continue;
                }
                Part::Text(_) => continue,
            };
            let follows_plus =
                matches!(&parts[..index], [.., Part::Text(it)] if Part::before_sign(it).is_some());
            if model.class(operand.class).has_sign && !follows_plus {
                let message = "this operand's class has `sign`, but no `+` stands before it";
                let hint = "write it as in `[{b: Gpr} + {k: offset}]`";
                report.error(operand.place, message).hint(hint);
            }
        }
    }
    if model.classes.values().any(|it| it.has_sign) {
        for form in &model.forms {
            form.templates()
                .for_each(|it| visit(model, form, it, report));
        }
    }
}

fn optional_parts(parts: &[Part]) -> usize {
    let counts = parts.iter().map(|part| match part {
        Part::Optional { parts, .. } => 1 + optional_parts(parts),
        _ => 0,
    });
    counts.sum()
}

/// Whether every template and name is within what the matcher and the printer can hold.
pub(super) fn template_lengths(model: &Model, report: &mut Report) -> bool {
    let (errors, most) = (report.errors(), MAX_TOKENS - 1);
    // Text that is too long for the printer counts as too many tokens.
    let tokens = |text: &str| match text.len() {
        ..=MAX_TEXT => tokens::split(&model.settings.bytes, text).count(),
        _ => MAX_TOKENS,
    };
    let mut longest = Vec::new();
    for class in model.classes.values() {
        longest.push(texts(class).map(tokens).fold(1, usize::max));
        if longest[longest.len() - 1] > most {
            let place = class.place.unwrap_or_default();
            let error = report.error(place, "a name of this class is too long");
            error.hint(format!(
                "a name has at most {MAX_TEXT} bytes and {most} tokens"
            ));
        }
    }
    for form in &model.forms {
        let fits = |template| {
            let mut count = 0;
            Part::leaves(template, &mut |part| match part {
                Part::Operand(index) | Part::Tie(index) => {
                    count += longest[form.operands[usize::from(*index)].class.index()]
                }
                Part::Text(text) => count += tokens(text),
                Part::Optional { .. } => {}
            });
            (1..=most).contains(&count) && optional_parts(template) <= MAX_OPTIONAL
        };
        if !form.templates().all(fits) {
            let message = format!("the template of `{}` is empty or too long", form.name);
            let hint = format!(
                "it has from 1 to {most} tokens, and at most {MAX_OPTIONAL} optional parts"
            );
            report.error(form.place, message).hint(hint);
        }
    }
    report.errors() == errors
}
