//! Prints, matches, encodes and decodes every form at its operands' boundaries.

use isagen_gen::Description;
use isagen_gen::model::{Class, Form, Model};
use isagen_gen::syntax::diagnostic::Report;
use isagen_runtime::tables::program::{Inputs, evaluate};
use isagen_runtime::{FormId, Inst, Isa, MAX_OPERANDS, NoSymbols, SpaceId};

use crate::progress;
use crate::samples::{Sample, Samples, end_numbers};
use crate::workbench::spaced_hex;

/// Reports each form's first failure, and gives the number of instances that were tried.
pub fn check(description: &Description, samples: &Samples, report: &mut Report) -> usize {
    let (model, mut tried) = (&description.model, 0);
    let isa = Isa::on(description as _, isagen_runtime::Cpu::unconditional(0));
    let errors = report.errors();
    for class in model.classes.values() {
        check_mapping(isa, class, report);
    }
    if report.errors() > errors {
        return 0;
    }
    progress::during("round trips", |bar| {
        bar.set_length(model.forms.len() as u64);
        for (id, _) in bar.wrap_iter(model.forms()) {
            tried += check_form(model, samples, id, report);
        }
    });
    tried
}

/// Bits that decode to a value which does not encode could never be assembled again.
fn check_mapping(isa: Isa, class: &Class, report: &mut Report) {
    let (Some((decode, encode)), Some(place)) = (class.mapping, class.place) else {
        return;
    };
    let compute = |program, number| isa.forms().compute(isa.cpu(), program, number);
    let (least, greatest) = class.range();
    let encodes = |value| {
        let number = compute(encode, value);
        let fits = |it: &i64| it.wrapping_sub(least) as u64 <= greatest.wrapping_sub(least) as u64;
        number.filter(fits).and_then(|it| compute(decode, it)) == Some(value)
    };
    let lost = end_numbers(class).into_iter().flatten().find_map(|number| {
        let value = compute(decode, number)?;
        (compute(class.constraint, value)? != 0 && !encodes(value)).then_some((number, value))
    });
    if let Some((number, value)) = lost {
        let message = format!(
            "`encode` does not undo `decode` in the class `{}`",
            class.name
        );
        let back = compute(encode, value).map_or("nothing".into(), |it| it.to_string());
        let hint = format!("{number} decodes to {value}, which encodes to {back}");
        report.error(place, message).hint(hint);
    }
}

fn check_form(model: &Model, samples: &Samples, id: FormId, report: &mut Report) -> usize {
    let form = model.form(id);
    let never = format!("`{}` can never match", form.name);
    let Some(typical) = samples.typical(id) else {
        if takes_only_symbols(model, form) {
            return 0;
        }
        let warning = report.warning(form.place, never);
        for &(place, _) in &form.constraints {
            warning.label(place, "this must hold");
        }
        warning.hint("no values of its operands were found that meet all its conditions");
        return 0;
    };
    if typical.holds_sub_words() {
        return 0;
    }
    let all = samples.boundaries(typical);
    let round_trip = |sample| through_bits(sample).and_then(|()| through_text(sample));
    match all.iter().map(round_trip).collect::<Result<Vec<_>, _>>() {
        Ok(winners) if winners.contains(&id) => {}
        Ok(winners) => {
            let winner = model.form(winners[0]);
            let label = format!("`{}` takes `{}`", winner.name, typical.brief());
            (report.warning(form.place, never).label(winner.place, label))
                .hint("other forms win every line that was tried; give it a syntax of its own");
        }
        Err(failure) => {
            let message = format!("`{}` does not survive a round trip", form.name);
            report.error(form.place, message).hint(failure);
        }
    }
    all.len()
}

/// Whether a symbol, which no sample has, is what a condition of `form` asks for.
fn takes_only_symbols(model: &Model, form: &Form) -> bool {
    let classes = form
        .operands
        .iter()
        .map(|it| model.class(it.class).constraint);
    let inputs = Inputs {
        operands: &[0; MAX_OPERANDS],
        ..Inputs::default()
    };
    let holds = |program, symbolic| {
        let result = evaluate(
            &model.programs.nodes,
            program,
            Inputs { symbolic, ..inputs },
        );
        result.is_ok_and(|value| value != 0)
    };
    classes.chain([form.constraint]).any(|program| {
        !holds(program, 0) && (0..form.operands.len()).any(|index| holds(program, 1 << index))
    })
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
    let back = Sample {
        inst: read,
        ..*sample
    };
    match read.form != sample.inst.form || read == sample.inst || back.words() == sample.words() {
        true => Ok(read.form),
        false => Err(format!(
            "it prints `{text}`, which matches {}",
            change(sample, &back)
        )),
    }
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
        Some(inst) => format!("decodes {}", change(sample, &Sample { inst, ..*sample })),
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
