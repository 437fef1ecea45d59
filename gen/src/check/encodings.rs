//! Finds forms that take the same word.
//!
//! Fixed bits decide it exactly. Where a form also has a `where` or a class with gaps, seeded
//! samples of each form are tried on the other.

use isagen_runtime::{Context, Cpu, Decoded, Target, Word};

use super::overlap::{Overlap, settle};
use crate::plan::Description;
use crate::plan::decode::{Pattern, has_gaps, patterns};
use crate::sample::Sampler;
use crate::syntax::diagnostic::Report;

const SAMPLES: usize = 96;
/// After this many errors' worth of overlaps in one group, the rest would only repeat them.
const MAX_PAIRS: usize = 20_000;

pub(super) fn check(description: &Description, report: &mut Report) -> Vec<u16> {
    let mut pairs = Vec::new();
    for mut space in patterns(&description.model) {
        compatible(description, &mut space, 0, &mut pairs);
    }
    let overlaps = pairs
        .into_iter()
        .filter_map(|pair| overlap(description, pair))
        .collect();
    settle(&description.model, "their encodings", overlaps, report)
}

/// Adds the pairs whose fixed bits agree, splitting first by the bits that all of `group` fix.
fn compatible(
    description: &Description,
    group: &mut [Pattern],
    tested: u128,
    pairs: &mut Vec<[Pattern; 2]>,
) {
    let shared = group
        .iter()
        .fold(!tested, |shared, pattern| shared & pattern.mask);
    if shared != 0 && group.len() > 2 {
        group.sort_by_key(|pattern| pattern.value & shared);
        for group in group.chunk_by_mut(|a, b| (a.value ^ b.value) & shared == 0) {
            compatible(description, group, tested | shared, pairs);
        }
        return;
    }
    let model = &description.model;
    let needs = |pattern: &Pattern| model.form(pattern.form).needs;
    for (index, a) in group.iter().enumerate() {
        for b in group[..index]
            .iter()
            .filter(|b| (a.value ^ b.value) & a.mask & b.mask == 0)
        {
            if pairs.len() < MAX_PAIRS + 20 * model.forms.len()
                && !model.features.both(needs(a), needs(b)).is_never()
            {
                pairs.push([*b, *a]);
            }
        }
    }
}

fn overlap(description: &Description, pair @ [a, b]: [Pattern; 2]) -> Option<Overlap> {
    let (model, forms) = (&description.model, description.form_tables());
    let rows = pair.map(|pattern| forms.form(pattern.form));
    let prefix = [false, true]
        .into_iter()
        .find(|&prefix| rows.iter().all(|row| row.takes(prefix)))?;
    let (window, has_more) = match pair.iter().any(|pattern| has_gaps(forms, pattern.form)) {
        false => (
            a.value | b.value,
            [b.mask & !a.mask != 0, a.mask & !b.mask != 0],
        ),
        true => {
            let context = Context {
                prefix: prefix.then_some(0),
                distance: 2,
                ..Context::default()
            };
            let cpus = description.cpus_for(&model.features.both(rows[0].needs, rows[1].needs));
            sample(description, &cpus, &context, pair)?
        }
    };
    let longer = if a.len > b.len { a } else { b };
    let framing = model.form(longer.form).encoding?.framing & model.settings.lone_framing;
    let word = Word::new(
        window >> longer.shift | framing,
        longer.len,
        forms.big_endian,
    );
    let witness = format!(
        "the word {:#0digits$x}",
        word.bits(),
        digits = 2 + 2 * word.len()
    );
    Some(Overlap {
        forms: [a.form, b.form],
        has_more,
        witness,
    })
}

fn sample(
    description: &Description,
    cpus: &[Cpu],
    context: &Context,
    pair: [Pattern; 2],
) -> Option<(u128, [bool; 2])> {
    let (forms, encoder) = (description.form_tables(), description.encode_tables());
    let mut sampler = Sampler::new(description, 1);
    sampler.favour(&pair.map(|pattern| pattern.form));
    let (mut both, mut has_more) = (None, [false; 2]);
    for (round, cpu) in cpus.iter().cycle().take(SAMPLES).enumerate() {
        let takes = |pattern: &Pattern, window: u128| {
            let decoded = Decoded {
                bits: window >> pattern.shift,
                context: *context,
                form: pattern.form,
                ..Decoded::default()
            };
            window & pattern.mask == pattern.value && forms.admits(cpu, &decoded)
        };
        for side in 0..2 {
            let (own, other) = (&pair[side], &pair[1 - side]);
            if has_more[side] && both.is_some() {
                continue;
            }
            let inst = sampler.inst(cpu, own.form);
            let Some(word) = inst.and_then(|inst| encoder.encode(forms, cpu, &inst, context).ok())
            else {
                continue;
            };
            let encoding = description.model.form(own.form).encoding?;
            let free =
                encoding.ignored << own.shift | !(u128::MAX >> (128 - encoding.width) << own.shift);
            let noise = u128::from(sampler.bits()) << 64 | u128::from(sampler.bits());
            let window = word << own.shift ^ if round % 2 == 1 { noise & free } else { 0 };
            has_more[side] |= !takes(other, window);
            let forced = window & !other.mask | other.value;
            both = both.or(Some(forced).filter(|&it| takes(own, it) && takes(other, it)));
        }
    }
    both.map(|window| (window, has_more))
}
