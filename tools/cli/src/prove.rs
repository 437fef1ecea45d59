//! `isagen prove`: the verdict on each selection rule, as text or as JSON.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_prove::{Claim, Proof, Prover, Verdict};
use serde_json::{Map, Value, json};

use crate::failure::{Rendered, Usage};
use crate::staging::Staging;
use crate::targets::Choice;
use crate::{files, progress, workbench};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in target (aarch64, hexagon, riscv, sass), or the path of a .isa file
    #[arg(long)]
    isa: Option<PathBuf>,
    /// Prints a row for each rule, and the counts, as JSON
    #[arg(long)]
    json: bool,
    /// Proves only what stands at this place, such as select.isa:40
    #[arg(long, value_name = "FILE:LINE")]
    rule: Vec<String>,
    /// Writes each query to a file of SMT-LIB in this folder
    #[arg(long, value_name = "DIR")]
    smtlib: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let description = &workbench::describe(&Choice::named(args.isa))?;
    let (model, mut prover) = (&description.model, Prover::new(&description.model));
    if args.smtlib.is_some() {
        prover = prover.with_scripts();
    }
    let proofs = prove(prover, &chosen(description, &args.rule)?);
    if let Some(folder) = &args.smtlib {
        write_scripts(description, &proofs, folder)?;
    }
    let text = match args.json {
        true => format!("{:#}\n", as_json(description, &proofs)),
        false => as_text(description, &proofs, !args.rule.is_empty()),
    };
    files::print(text.as_bytes())?;

    let refuted = proofs
        .into_iter()
        .filter(|it| matches!(it.verdict, Verdict::Refuted(_)));
    let mut report = Report::default();
    isagen_prove::report(model, &Vec::from_iter(refuted), &mut report);
    if report.errors() > 0 {
        bail!(Rendered(report.render(&description.sources, true)));
    }
    Ok(())
}

/// The proofs of `claims`, with a progress bar.
pub fn prove(mut prover: Prover, claims: &[Claim]) -> Vec<Proof> {
    progress::during("proving", |bar| {
        bar.set_length(claims.len() as u64);
        let each = claims.iter().inspect(|_| bar.inc(1));
        each.filter_map(|&claim| prover.prove(claim)).collect()
    })
}

/// How many of `proofs` are of rules, and have the verdict with this name if one is given.
pub fn count(proofs: &[Proof], verdict: Option<&str>) -> usize {
    let rules = proofs
        .iter()
        .filter(|it| matches!(it.claim, Claim::Rule(_)));
    rules
        .filter(|it| verdict.is_none_or(|name| name == it.verdict.name()))
        .count()
}

/// The claims that stand at any of `places`; with no place, all.
fn chosen(description: &Description, places: &[String]) -> Result<Vec<Claim>> {
    let (sources, all) = (&description.sources, Claim::all(&description.model));
    let mut chosen = if places.is_empty() {
        all.clone()
    } else {
        Vec::new()
    };
    for wanted in places {
        let parts = wanted.rsplit_once(':');
        let Some((file, Ok(line))) = parts.map(|it| (it.0, it.1.parse::<usize>())) else {
            bail!(Usage(format!(
                "--rule: expected FILE:LINE, found `{wanted}`"
            )));
        };
        let is_there = |claim: &&Claim| {
            let place = claim.place(&description.model);
            Path::new(&sources.file(place).shown).ends_with(file) && {
                let (first, text) = (sources.line(place), sources.text(place).trim_end());
                (first..first + text.lines().count()).contains(&line)
            }
        };
        let found = Vec::from_iter(all.iter().filter(is_there).copied());
        if found.is_empty() {
            bail!(Usage(format!("--rule: no rule stands at `{wanted}`")));
        }
        chosen.retain(|it| !found.contains(it));
        chosen.extend(found);
    }
    Ok(chosen)
}

/// What `claim` says, on one line.
fn statement(description: &Description, claim: Claim) -> String {
    let model = &description.model;
    let source = description.sources.text(claim.place(model));
    let source = Vec::from_iter(source.split_whitespace()).join(" ");
    match claim {
        Claim::Rule(_) => source,
        Claim::Swap(operator) => {
            let operators = &model.rules.grammar.operators;
            let name = &operators[operator].name;
            match operators[operator].swapped.filter(|&it| it != operator) {
                Some(other) => format!("{name} swaps {}", operators[other].name),
                None => format!("{name} commutes"),
            }
        }
        Claim::Means(form, _) => format!("{} {source}", model.form(form).name),
    }
}

/// Why `verdict` is unknown or refuted.
fn reason(verdict: &Verdict) -> Option<&str> {
    match verdict {
        Verdict::Unknown(reason) => Some(reason),
        Verdict::Refuted(refutation) => Some(&refutation.summary),
        _ => None,
    }
}

/// A line for each claim that is not proved, or with `all` for each claim, and then the counts.
fn as_text(description: &Description, proofs: &[Proof], all: bool) -> String {
    let (model, mut text) = (&description.model, String::new());
    for Proof { claim, verdict, .. } in proofs {
        if all || *verdict != Verdict::Proved {
            let place = description.sources.locate(claim.place(model));
            let (name, statement) = (verdict.name(), statement(description, *claim));
            _ = writeln!(text, "{name:<7} {place}: {statement}");
            text.extend(reason(verdict).map(|it| format!("        {it}\n")));
        }
    }
    let counts = Verdict::NAMES.map(|name| format!("{} {name}", count(proofs, Some(name))));
    _ = writeln!(text, "{}: {}", model.settings.name, counts.join(", "));
    text
}

fn as_json(description: &Description, proofs: &[Proof]) -> Value {
    let (model, sources) = (&description.model, &description.sources);
    let row = |Proof { claim, verdict, .. }: &Proof| {
        let counterexample = match verdict {
            Verdict::Refuted(refutation) => Some(&refutation.counterexample),
            _ => None,
        };
        json!({
            "place": sources.locate(claim.place(model)),
            "text": statement(description, *claim),
            "status": verdict.name(),
            "reason": reason(verdict),
            "counterexample": counterexample,
        })
    };
    let rows = |of_rules| {
        let chosen = proofs
            .iter()
            .filter(|it| matches!(it.claim, Claim::Rule(_)) == of_rules);
        Vec::from_iter(chosen.map(row))
    };
    let counts = Verdict::NAMES.map(|name| (name.to_owned(), count(proofs, Some(name)).into()));
    json!({
        "isa": model.settings.name,
        "counts": Map::from_iter(counts),
        "rules": rows(true),
        "claims": rows(false),
    })
}

/// Writes each query to a file that is named after its claim's place.
fn write_scripts(description: &Description, proofs: &[Proof], folder: &Path) -> Result<()> {
    let (mut staging, mut numbers) = (Staging::new(folder), std::collections::HashMap::new());
    for proof in proofs {
        let place = description
            .sources
            .locate(proof.claim.place(&description.model));
        let words = place.split(|it: char| !it.is_alphanumeric() && it != '_');
        let stem = Vec::from_iter(words.filter(|it| !["", "isa"].contains(it))).join("-");
        let statement = statement(description, proof.claim);
        for script in &proof.scripts {
            let answer = match script.is_satisfiable {
                Some(true) => "sat",
                Some(false) => "unsat",
                None => "unknown",
            };
            let text = format!(
                "; {place}: {statement}\n; isagen: {answer}\n{}",
                script.text
            );
            let number = numbers
                .entry(stem.clone())
                .and_modify(|it| *it += 1)
                .or_insert(1);
            staging.add(&format!("{stem}-{number}.smt2"), &text);
        }
    }
    staging.commit()
}
