//! The forms that a failing line is most like, and why each refuses it.
//!
//! Shared words pick the candidates. The matcher itself then gives each one's reason.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt::Write;

use isagen_gen::Description;
use isagen_gen::model::{Form, Model, Part, tokens};
use isagen_runtime::text::{Cause, Speller};
use isagen_runtime::{Cpu, FormId, Isa, SpaceId};

use super::drawing::{self, BOLD, WRONG};
use super::line::AnySymbols;

/// How many forms the matcher is asked about.
const CANDIDATES: usize = 64;
/// How many of the nearest forms are shown.
pub const SHOWN: usize = 4;
/// Only this many of a line's tokens are compared.
const TOKENS: usize = 64;

/// Why one form does not take the line, and where in the line.
struct Refusal {
    form: FormId,
    /// Greater is nearer.
    nearness: (u8, i32, bool, usize),
    offset: usize,
    len: usize,
    cause: String,
}

/// Draws the forms that are nearest to `line`, each with a caret under what it refuses.
pub fn forms(description: &mut Description, cpu: Cpu, line: &str, out: &mut String) {
    let candidates = candidates(&description.model, line).into_iter();
    let refusals = candidates.map(|(likeness, form)| {
        let enabled = cpu.satisfies(description.model.form(form).needs);
        description.with_only(form, |narrow| {
            let symbols = &mut AnySymbols(&narrow.model);
            let mut miss = Isa::on(narrow, cpu).mismatch(SpaceId::MAIN, line.as_bytes(), symbols);
            if let Cause::Expected(expected) = &mut miss.cause {
                // With one form, it would only repeat what is expected.
                expected.suggestion = None;
            }
            let shape = match miss.cause {
                Cause::Needs(_) => 2,
                Cause::Operand(_) | Cause::Constraint(_) => 1,
                _ => 0,
            };
            Refusal {
                form,
                nearness: (shape, likeness, enabled, miss.offset),
                offset: miss.offset,
                len: miss.len.max(1),
                cause: miss.cause.to_string(),
            }
        })
    });
    let mut refusals: Vec<_> = refusals.collect();
    refusals.sort_by_key(|refusal| Reverse(refusal.nearness));
    if !refusals.is_empty() {
        _ = writeln!(out, "{BOLD}The nearest forms{BOLD:#}\n");
    }
    for refusal in refusals.iter().take(SHOWN) {
        drawing::heading(description, description.model.form(refusal.form), out);
        drawing::fact("line", &line.replace('\t', " "), out);
        let column = line
            .get(..refusal.offset)
            .map_or(0, |it| it.chars().count());
        let (indent, carets) = (" ".repeat(column), "^".repeat(refusal.len));
        let marks = format!("{indent}{WRONG}{carets} {}{WRONG:#}\n", refusal.cause);
        drawing::fact("", &marks, out);
    }
}

/// The forms that have the most in common with `line`, each with a score.
fn candidates(model: &Model, line: &str) -> Vec<(i32, FormId)> {
    let line: Vec<_> = tokens(model, line).take(TOKENS).collect();
    let names = Vec::from_iter(model.classes.values().map(|class| {
        HashSet::from_iter(class.entries.iter().flat_map(|it| tokens(model, &it.text)))
    }));
    let forms = model.forms().filter(|it| it.1.space == SpaceId::MAIN);
    let scored = forms.map(|(id, form)| (likeness(model, form, &line, &names), id));
    let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.truncate(CANDIDATES);
    scored
}

fn tokens<'a>(model: &'a Model, text: &'a str) -> impl Iterator<Item = String> {
    tokens::split(&model.settings.bytes, text).map(|(token, _)| token.to_lowercase())
}

/// Points for the words, signs and names that `form` shares with `line`, less those that it lacks.
fn likeness(model: &Model, form: &Form, line: &[String], names: &[HashSet<String>]) -> i32 {
    let (mut rest, mut score) = (line.iter().collect::<Vec<_>>(), 0);
    let mut take = |is_wanted: &dyn Fn(&str) -> bool| {
        let found = rest.iter().position(|token| is_wanted(token));
        found.map(|at| rest.remove(at)).is_some()
    };
    for part in &form.syntax {
        let Part::Text(text) = part else { continue };
        for token in tokens(model, text) {
            let is_word = token.contains(char::is_alphanumeric);
            let is_slip = |word: &str| {
                let mut speller = Speller::new(word.as_bytes());
                speller.consider(&token);
                speller.nearest().is_some()
            };
            score += match (take(&|it| it == token), is_word) {
                (true, true) => 12,
                (true, false) => 1,
                (false, true) if take(&is_slip) => 6,
                (false, true) => -6,
                (false, false) => -1,
            };
        }
    }
    for operand in &form.operands {
        let (class, names) = (model.class(operand.class), &names[operand.class.index()]);
        let is_number = |it: &str| it.starts_with(|first: char| first.is_ascii_digit());
        let found = take(&|it| match class.is_named() {
            true => names.contains(it) && it.contains(char::is_alphabetic),
            false => is_number(it),
        });
        let is_required = operand.default.is_none();
        score += if found { 2 } else { -i32::from(is_required) };
    }
    score
}
