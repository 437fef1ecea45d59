//! Other ways to write a form: `also` in its own bodies, and the `spelling` records, which apply to
//! every template that has a run of tokens.

use isagen_runtime::ClassId;

use super::Resolver;
use super::template::{Expansion, TemplateContext};
use crate::model::{Form, Model, Part, tokens};
use crate::syntax::tree::{Datum, Name, Record, StatementKind, Template};

/// A token of a record's `text` or `also`.
#[derive(PartialEq)]
enum Token {
    Text(String),
    /// Any operand of this class.
    Operand(ClassId),
}

impl Resolver<'_> {
    /// A template for each `also` of `form`, whose own template is `syntax`.
    pub(super) fn stated_spellings(
        &mut self,
        form: &mut Expansion<'_, '_>,
        syntax: &[Part],
    ) -> Option<Vec<Vec<Part>>> {
        let statements = form.scope.statements();
        let stated = Vec::from_iter(statements.filter_map(|(frame, it)| match &it.kind {
            StatementKind::Also(template) => Some((frame, template)),
            _ => None,
        }));
        let spellings = stated.into_iter();
        spellings
            .map(|(frame, also)| self.stated_spelling(form, syntax, frame, also))
            .collect()
    }

    /// `syntax`, with `also` in place of the template of `frame`.
    fn stated_spelling<'t>(
        &mut self,
        form: &mut Expansion<'_, 't>,
        syntax: &[Part],
        frame: usize,
        also: &'t Template,
    ) -> Option<Vec<Part>> {
        let (place, mut other) = (also.place, Vec::new());
        self.expand(form, &also.pieces, TemplateContext::of(frame), &mut other)?;
        let own = form.uses.iter().find(|it| it.0 == frame);
        let own = split(self.model, own.map_or(syntax, |it| &it.1));
        let mut whole = split(self.model, syntax);
        let runs = Vec::from_iter((0..whole.len()).filter(|&at| whole[at..].starts_with(&own)));
        let is_optional = |it: &Part| matches!(it, Part::Optional { .. });
        let (&[start], false) = (&runs[..], own.iter().chain(&other).any(is_optional)) else {
            let message = "`also` cannot stand for this part of the template";
            let hint = "spell a template that stands once, with no optional part in or around it";
            return self.refuse(place, message, hint);
        };
        if other.iter().any(|it| matches!(it, Part::Operand(_))) {
            let hint = "name an operand of the template by itself, as in `{d}`";
            return self.refuse(place, "`also` cannot add an operand", hint);
        }
        let operands = own.iter().flat_map(Part::operands);
        let (mut operands, all) = (operands.peekable(), &form.scope.operands);
        for part in &mut other {
            let Part::Tie(index) = *part else { continue };
            let is_passed = |&it: &usize| it < index.into() && all[it].formula.is_some();
            while operands.next_if(is_passed).is_some() {}
            if operands.next_if_eq(&index.into()).is_some() {
                *part = Part::Operand(index);
            } else if operands.peek().is_some_and(|&it| it < index.into()) {
                break;
            }
        }
        let mut missing = operands.find(|&it| all[it].formula.is_none());
        whole.splice(start..start + own.len(), split(self.model, &other));
        // The matcher can compare an operand only with a value that it has read.
        let mut read = 0u32;
        Part::leaves(&whole, &mut |part| match *part {
            Part::Operand(index) => read |= 1 << index,
            Part::Tie(index) if read >> index & 1 == 0 => missing = missing.or(Some(index.into())),
            _ => {}
        });
        if let Some(missing) = missing {
            let message = format!("`also` passes over the operand `{}`", all[missing].name);
            let hint = "name the operands in their order, and leave out only registers that \
                        follow from another";
            return self.refuse(place, message, hint);
        }
        Some(whole)
    }

    pub(super) fn spelling_records(&mut self) {
        let records = self.model.records.iter();
        let records = Vec::from_iter(records.filter(|it| it.kind.text == "spelling").cloned());
        if records.is_empty() {
            return;
        }
        let forms = self.model.forms.iter();
        let templates: Vec<_> = forms.map(|form| split(self.model, &form.syntax)).collect();
        for record in &records {
            self.spelling_record(record, &templates);
        }
    }

    /// Adds `record` to the forms, whose `templates` have a part for each token.
    fn spelling_record(&mut self, record: &Record, templates: &[Vec<Part>]) -> Option<()> {
        if let Some(when) = &record.when {
            let hint = "remove the condition; each form keeps its own `needs`";
            return self.refuse(when.place, "a spelling holds on every CPU", hint);
        }
        let fields = self.fields(&record.fields, record.kind.place, &["text", "also"]);
        let data = [self.required(fields, "text"), self.required(fields, "also")];
        let (text, also) = (self.tokens(data[0]?)?, self.tokens(data[1]?)?);
        let is_operand = |token: &&Token| matches!(token, Token::Operand(_));
        if !(text.iter().filter(is_operand)).eq(also.iter().filter(is_operand)) {
            let hint = "name the same classes, in the same order";
            return self.refuse(
                data[1]?.place(),
                "this has other operands than `text`",
                hint,
            );
        }
        let (ignore_case, mut is_used) = (self.model.settings.ignore_case, false);
        for (form, template) in self.model.forms.iter_mut().zip(templates) {
            let respelt = respell(form, template, (&text, &also), ignore_case);
            is_used |= respelt.is_some();
            form.spellings.extend(respelt);
        }
        if !is_used && self.failed.is_empty() {
            let hint = "write it as a template does, with `{Class}` for each operand";
            return self.refuse(data[0]?.place(), "no template has this text", hint);
        }
        Some(())
    }

    /// The tokens of a string such as `"if (!{PredRegs})"`.
    fn tokens(&mut self, datum: &Datum) -> Option<Vec<Token>> {
        let (text, mut tokens) = (self.text(datum)?, Vec::new());
        let mut rest = text.as_str();
        loop {
            let (words, operand) = rest.split_once('{').unwrap_or((rest, ""));
            let split = tokens::split(&self.model.settings.bytes, words);
            tokens.extend(split.map(|(word, _)| Token::Text(word.to_owned())));
            if words.len() == rest.len() {
                break;
            }
            let Some((name, after)) = operand.split_once('}') else {
                return self.expected(datum.place(), "`}` after the class", "\"({Gpr})\"");
            };
            let class = self.class_named(&Name::new(name, datum.place()))?;
            tokens.push(Token::Operand(class));
            rest = after;
        }
        if tokens.is_empty() {
            return self.expected(datum.place(), "at least one token", "\"({Gpr})\"");
        }
        Some(tokens)
    }
}

/// `template` with a part for each token of its text.
fn split(model: &Model, template: &[Part]) -> Vec<Part> {
    let parts = template.iter().flat_map(|part| match part {
        Part::Text(text) => tokens::split(&model.settings.bytes, text)
            .map(|(token, _)| Part::Text(token.to_owned()))
            .collect(),
        _ => vec![part.clone()],
    });
    parts.collect()
}

/// `template` with `also` in place of each run that is `text`, if it has any.
fn respell(
    form: &Form,
    template: &[Part],
    (text, also): (&[Token], &[Token]),
    ignore_case: bool,
) -> Option<Vec<Part>> {
    let is_same = |pair: (&Part, &Token)| match pair {
        (Part::Text(a), Token::Text(b)) => a == b || ignore_case && a.eq_ignore_ascii_case(b),
        (Part::Operand(index) | Part::Tie(index), Token::Operand(class)) => {
            form.operands[usize::from(*index)].class == *class
        }
        _ => false,
    };
    let find = |parts: &[Part]| {
        let mut runs = parts.windows(text.len());
        runs.position(|run| run.iter().zip(text).all(is_same))
    };
    let (mut rest, mut parts) = (template, Vec::new());
    while let Some(start) = find(rest) {
        let (before, run) = rest[..start + text.len()].split_at(start);
        let mut operands = run.iter().filter(|it| !matches!(it, Part::Text(_)));
        parts.extend_from_slice(before);
        parts.extend(also.iter().filter_map(|token| match token {
            Token::Text(text) => Some(Part::Text(text.clone())),
            Token::Operand(_) => operands.next().cloned(),
        }));
        rest = &rest[start + text.len()..];
    }
    (!parts.is_empty()).then(|| [&parts[..], rest].concat())
}
