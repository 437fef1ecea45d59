//! Tests, before any module is compiled, all that the back end needs of a description.

mod operators;
mod rules;
mod samples;

use crate::compiler::Compiler;
use crate::frame;
use isagen_asm::Machine;
use isagen_runtime::select::RuleId;

/// The part of a description that a [`Flaw`] is in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// The `select` with this position among the description's rules.
    Rule(usize),
    /// The `profile` with this name.
    Profile(String),
    /// The `convention` with this name.
    Convention(String),
    /// The `frame` record.
    Frame,
}

impl From<RuleId> for Subject {
    fn from(rule: RuleId) -> Self {
        Self::Rule(rule.0.into())
    }
}

/// Something in a description that would make the back end fail.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flaw {
    /// Where the flaw is.
    pub subject: Subject,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: &'static str,
    /// Whether the description leaves something out on purpose, so that the modules which need it
    /// are refused by name.
    pub is_limit: bool,
}

impl Flaw {
    fn new(subject: Subject, message: impl ToString, hint: &'static str) -> Self {
        Self {
            subject,
            message: message.to_string(),
            hint,
            is_limit: false,
        }
    }
}

/// The flaws that would keep a [`Compiler`] for `machine` from giving right code, under each calling
/// convention that its CPU has. `isagen check` runs this for every profile.
pub fn check(machine: Machine<'_>) -> Vec<Flaw> {
    let (isa, mut flaws) = (machine.isa, Vec::new());
    let (abi, Ok(selector)) = (isa.target().abi_tables(), isa.selector()) else {
        return flaws;
    };
    let usable = || {
        abi.conventions
            .iter()
            .filter(|it| isa.cpu().satisfies(it.needs))
    };
    if abi.calls && !abi.conventions.is_empty() && usable().next().is_none() {
        flaws.push(Flaw::new(
            Subject::Profile(selector.profile().into()),
            "no `convention` holds for this profile's CPU",
            "add one, or widen a convention's `when`",
        ));
    }
    for row in usable() {
        let name = row.name.text(abi.text);
        let lacking = if abi.calls {
            operators::check(&selector, abi)
        } else {
            Vec::new()
        };
        let is_usable = lacking.iter().all(|it| it.is_limit);
        flaws.extend(lacking);
        let mut compiler = match Compiler::with_convention(machine, row) {
            Ok(compiler) => compiler,
            Err(why) if is_usable => {
                let message = format!(
                    "the back end cannot use this for `{}`: {why}",
                    selector.profile()
                );
                let hint = "mend that, or say with `when` which CPUs have this convention";
                flaws.push(Flaw::new(Subject::Convention(name.into()), message, hint));
                continue;
            }
            Err(_) => continue,
        };
        let before = flaws.len();
        rules::check(&compiler.target, &mut flaws);
        if abi.calls && is_usable {
            let hint = "the frame's code is selected after allocation, with one `scratch` register";
            let faults = frame::probe(&compiler.target).into_iter();
            flaws.extend(faults.map(|it| Flaw::new(Subject::Frame, it, hint)));
        }
        if abi.calls && is_usable && flaws.len() == before {
            samples::check(&mut compiler, name, &mut flaws);
        }
    }
    flaws
}
