//! Reports what `isagen compile` would hold against a description.

use anyhow::Result;
use isagen_backend::{Flaw, Subject};
use isagen_gen::Description;
use isagen_gen::syntax::diagnostic::Report;
use isagen_gen::syntax::source::Place;
use isagen_runtime::{Isa, Target};

use crate::targets;

/// Runs the back end's checks on each profile.
pub fn check(description: &Description, report: &mut Report) -> Result<()> {
    let mut known = Vec::<Flaw>::new();
    for profile in &description.profiles {
        let cpu = description.feature_tables().cpu_with(profile.features);
        let isa: Isa = Isa::on(description, cpu);
        for flaw in targets::with_machine(isa, |machine| Ok(isagen_backend::check(machine)))? {
            if known.contains(&flaw) {
                continue;
            }
            let place = place_of(description, &flaw.subject).unwrap_or_default();
            match flaw.is_limit {
                true => report.warning(place, &flaw.message).hint(flaw.hint),
                false => report.error(place, &flaw.message).hint(flaw.hint),
            };
            known.push(flaw);
        }
    }
    Ok(())
}

fn place_of(description: &Description, subject: &Subject) -> Option<Place> {
    let model = &description.model;
    Some(match subject {
        &Subject::Rule(rule) => model.rules.rules[rule].place,
        Subject::Profile(name) => {
            model
                .rules
                .plans
                .iter()
                .find(|it| it.name.text == *name)?
                .name
                .place
        }
        Subject::Convention(name) => {
            let mut names = model
                .records("convention")
                .filter_map(|it| it.name.as_ref());
            names.find(|it| it.text == *name)?.place
        }
        _ => model.records("frame").next()?.kind.place,
    })
}
