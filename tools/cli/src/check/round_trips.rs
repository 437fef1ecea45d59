//! Prints, matches, encodes and decodes every form at its operands' boundaries.

use isagen_gen::syntax::diagnostic::Report;
use isagen_gen::{Description, Reach};
use isagen_runtime::{FormId, Inst, NoSymbols, SpaceId};

use crate::progress;
use crate::samples::{Sample, Samples};
use crate::workbench::spaced_hex;

/// Reports each form's first failure, and gives the number of instances that were tried.
pub fn check(description: &Description, samples: &Samples, report: &mut Report) -> usize {
    progress::during("round trips", |bar| {
        bar.set_length(description.model.forms.len() as u64);
        let forms = bar.wrap_iter(description.model.forms());
        forms
            .map(|it| check_form(description, samples, it.0, report))
            .sum()
    })
}

fn check_form(
    description: &Description,
    samples: &Samples,
    id: FormId,
    report: &mut Report,
) -> usize {
    let form = description.model.form(id);
    let all = match samples.typical(id) {
        Some(typical) if typical.holds_sub_words() => return 0,
        Some(typical) => samples.boundaries(typical),
        None => Vec::new(),
    };
    let round_trip = |sample| through_bits(sample).and_then(|()| through_text(sample));
    match all.iter().map(round_trip).collect::<Result<Vec<_>, _>>() {
        Ok(winners) if winners.contains(&id) => {}
        Ok(_) => check_reach(description, id, report),
        Err(failure) => {
            let message = format!("`{}` does not survive a round trip", form.name);
            report.error(form.place, message).hint(failure);
        }
    }
    all.len()
}

/// Decides whether a form that won none of its samples wins any line at all.
fn check_reach(description: &Description, id: FormId, report: &mut Report) {
    let form = description.model.form(id);
    let never = format!("`{}` can never match", form.name);
    match description.reach(id) {
        Ok(Reach::Wins(_)) => {}
        Ok(Reach::NoValues) => {
            let warning = report.warning(form.place, never);
            for &(place, _) in &form.constraints {
                warning.label(place, "this must hold");
            }
            warning.hint("no values of its operands meet all its conditions");
        }
        Ok(Reach::Loses(winner, line)) => {
            let winner = description.model.form(winner);
            let warning = report.warning(form.place, never);
            warning.label(winner.place, format!("`{}` takes `{line}`", winner.name));
            warning.hint("other forms win all its lines; give it a syntax of its own");
        }
        Err(_) => {
            let message = format!("cannot decide whether `{}` can match", form.name);
            report
                .error(form.place, message)
                .hint("make its conditions simpler");
        }
    }
}

/// Prints and matches `sample`, and gives the form that wins its text.
fn through_text(sample: &Sample) -> Result<FormId, String> {
    let (isa, text, mut read) = (sample.isa, sample.text(), Inst::default());
    let space = isa.forms().form(sample.inst.form).space;
    if !isa.match_into(space, text.as_bytes(), &mut NoSymbols, &mut read) {
        let mismatch = isa.mismatch(space, text.as_bytes(), &mut NoSymbols);
        return Err(format!(
            "it prints `{text}`, which does not match: {mismatch}"
        ));
    }
    let back = sample.holding(read);
    if read.form != sample.inst.form || read == sample.inst || back.words() == sample.words() {
        return Ok(read.form);
    }
    let change = change(sample, &back);
    Err(format!("it prints `{text}`, which matches {change}"))
}

/// Encodes and decodes `sample`, unless it is an alias.
fn through_bits(sample: &Sample) -> Result<(), String> {
    let (isa, context) = (sample.isa, sample.context());
    let form = isa.forms().form(sample.inst.form);
    if form.is_alias() {
        return Ok(());
    }
    let word = (isa.encode(&sample.inst, &context))
        .map_err(|error| format!("`{}` does not encode: {error}", sample.text()))?;
    let decoded = match form.space {
        SpaceId::MAIN => isa.decode_word(&word, &context),
        space => isa.decode_bits(space, word.bits(), &context),
    };
    let outcome = match decoded.map(|decoded| isa.bind(decoded).to_inst()) {
        Some(inst) if inst.form != sample.inst.form || inst == sample.inst => return Ok(()),
        Some(inst) => format!("decodes {}", change(sample, &sample.holding(inst))),
        None => "does not decode".to_owned(),
    };
    let (text, bytes) = (sample.text(), spaced_hex(&word));
    Err(format!("`{text}` encodes to `{bytes}`, which {outcome}"))
}

/// Names the operands in which two instances of one form differ.
fn change(before: &Sample, after: &Sample) -> String {
    let values = before.inst.values().iter().zip(after.inst.values());
    let names = before.isa.operand_names(before.inst.form).zip(values);
    let changed = names.filter(|(_, (old, new))| old != new).map(|it| it.0);
    let changed = changed.collect::<Vec<_>>().join("` and `");
    format!("with another `{changed}`, as `{}`", after.text())
}
