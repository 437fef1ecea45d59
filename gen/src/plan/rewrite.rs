//! The rewrites of assembling and of listings, each indexed in both directions.

use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::rewrite::{Argument, Call, Meaning, Rewrites, Source};
use isagen_runtime::{FormId, Le16, SpaceId, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::pool::Runs;
use crate::model::{self, Form, Model, Part, is_reversible};

view!(rewrite::RewriteTables {
    index: Vec<Le16>,
    rows: Vec<Rewrites>,
    meanings: Vec<Meaning>,
    calls: Vec<Call>,
    arguments: Vec<Argument>,
    inverses: Vec<(u8, Program)>,
});

rows! {
    rewrite::Rewrites { forwards, backwards };
    rewrite::Meaning { form, condition, calls, inverses, guard } with {
        fn note(&self, _: usize, model: &Model) -> Option<String> {
            Some(model.form(self.form).name.clone())
        }
    };
    rewrite::Call { form, arguments, is_plain };
    rewrite::Argument { source, value, modifier };
    rewrite::Source[Constant, Omitted, Operand, Computed, Here];
}

/// Forwards, every `means`. Backwards, those of forms that are shorter or stand in a space.
pub fn for_assembling(Description { model, .. }: &Description) -> Data {
    let width = |form: &Form| form.encoding.map_or(0, |it| usize::from(it.width));
    let is_shorter = |form: &Form, meaning: &model::Meaning| {
        let meant: usize = meaning.calls.iter().map(|it| width(model.form(it.0))).sum();
        form.encoding.is_some() && (form.space != SpaceId::MAIN || width(form) < meant)
    };
    build(model, |_, _| true, is_shorter)
}

/// Forwards, the `means` of `unlisted` instructions. Backwards, those of `listed` aliases.
pub fn for_listing(Description { model, .. }: &Description) -> Data {
    let is_one = |meaning: &model::Meaning| meaning.calls.len() == 1;
    build(
        model,
        |form, meaning| form.encoding.is_some() && !form.listed && is_one(meaning),
        |form, meaning| form.encoding.is_none() && form.listed && is_one(meaning),
    )
}

fn is_plain(argument: &Argument) -> bool {
    matches!(argument.source, Source::Constant | Source::Operand) && argument.modifier.is_none()
}

fn guard(meaning: &model::Meaning) -> Option<(u8, i32)> {
    let mut arguments = meaning.calls.first()?.1.iter().zip(0..);
    let (constant, operand) =
        arguments.find(|(argument, _)| argument.source == Source::Constant)?;
    Some((operand, constant.value as i32))
}

type Chosen<'a> = Vec<(FormId, &'a model::Meaning)>;

fn build(
    model: &Model,
    forwards: impl Fn(&Form, &model::Meaning) -> bool,
    backwards: impl Fn(&Form, &model::Meaning) -> bool,
) -> Data {
    let mut chosen: Vec<[Chosen<'_>; 2]> = vec![Default::default(); model.forms.len()];
    for (id, form) in model.forms() {
        for meaning in &form.meanings {
            if forwards(form, meaning) {
                chosen[id.index()][0].push((id, meaning));
            }
            if backwards(form, meaning) && is_reversible(form, meaning) {
                chosen[meaning.calls[0].0.index()][1].push((id, meaning));
            }
        }
    }
    let (mut calls, mut arguments) = (Runs::default(), Runs::default());
    let mut inverses = Runs::default();
    let mut row = |(form, meaning): (FormId, &model::Meaning)| Meaning {
        form,
        condition: meaning.condition.program(),
        guard: guard(meaning),
        inverses: inverses.add(meaning.inverses.iter().map(|it| (it.0, it.1.program()))),
        calls: calls.add(meaning.calls.iter().map(|(form, given)| Call {
            form: *form,
            arguments: arguments.add(given.clone()),
            is_plain: given.iter().all(is_plain),
        })),
    };
    let (mut index, mut rows, mut meanings) = (Vec::new(), vec![Rewrites::default()], Vec::new());
    for (form, [forwards, mut backwards]) in chosen.into_iter().enumerate() {
        if forwards.is_empty() && backwards.is_empty() {
            continue;
        }
        best_first(model, &mut backwards);
        let [forwards, backwards] = [forwards, backwards].map(|run| {
            let span = Span(meanings.len() as u32, run.len() as u32);
            meanings.extend(run.into_iter().map(&mut row));
            span
        });
        index.resize(form, [0; 2]);
        index.push((rows.len() as u16).to_le_bytes());
        rows.push(Rewrites {
            forwards,
            backwards,
        });
    }
    Data {
        index,
        rows,
        meanings,
        calls: calls.rows,
        arguments: arguments.rows,
        inverses: inverses.rows,
    }
}

/// Shorter forms first, then those with fewer free operands, but each after those that beat it. A
/// tie goes by template and bits, never by name.
fn best_first(model: &Model, chosen: &mut Chosen<'_>) {
    chosen.sort_by_cached_key(|&(id, meaning)| {
        let (form, encoding) = (model.form(id), model.form(id).encoding);
        let free = form.operands.iter().filter(|it| !it.fixed).count();
        let mut text = String::new();
        Part::leaves(&form.syntax, &mut |part| match part {
            Part::Text(literal) => text += literal,
            _ => text += "{}",
        });
        let arguments = meaning.calls.iter().flat_map(|it| &it.1);
        let passed = arguments.filter(|it| it.source == Source::Operand);
        let (width, bits) = encoding.map(|it| (it.width, it.value)).unzip();
        let passed = Vec::from_iter(passed.map(|it| it.value));
        (width, free, text, bits, passed)
    });
    for next in 0..chosen.len() {
        let rest = &mut chosen[next..];
        let is_beaten = |loser| rest.iter().any(|it| model.beats(it.0, loser));
        let unbeaten = rest.iter().position(|it| !is_beaten(it.0));
        rest[..=unbeaten.unwrap_or(0)].rotate_right(1);
    }
}
