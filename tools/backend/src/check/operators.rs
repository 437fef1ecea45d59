//! Whether a profile has the operators that the back end asks for.

use super::{Flaw, Subject};
use crate::mir::graph::{Op, Ty};
use crate::target::operators::holds;
use isagen_runtime::select::Selector;
use isagen_runtime::tables::abi::AbiTables;

/// The operators that the back end does without, besides those that start with `atomic_` or `tls_`.
const OPTIONAL: &[Op] = &[
    Op::Select,
    Op::ThreadPointer,
    Op::RoundingMode,
    Op::DebugTrap,
    Op::JumpFar,
    Op::Enter,
    Op::Leave,
    Op::LeaveReturn,
];

/// An error if the profile lacks what every function needs, and a limit if it leaves out more.
pub fn check(selector: &Selector, abi: &AbiTables) -> Vec<Flaw> {
    let subject = || Subject::Profile(selector.profile().into());
    let pointer = selector
        .operator("load.i32")
        .and_then(|it| selector.signature(it).0.first());
    let word = pointer.map_or("i32", |&it| selector.type_name(it));
    if !["i32", "i64"].contains(&word) {
        let message = format!("the back end has no pointers of the type `{word}`");
        return vec![Flaw::new(
            subject(),
            message,
            "`ptr` has to be `i32` or `i64`",
        )];
    }
    let held = Ty::VALUES
        .into_iter()
        .filter(|&it| holds(selector, it) || matches!(it, Ty::I1 | Ty::I32));
    let moves =
        held.flat_map(|ty| ["copy", "load", "store"].map(|it| format!("{it}.{}", ty.name())));
    let mut needed = vec!["jump", "brif", "call", "return"];
    needed.extend((abi.jump_reach > 0).then_some("jump_far"));
    if selector.operator("enter").is_some() {
        needed.extend(["leave", "leave_return"]);
    }
    let needed = (needed.into_iter().map(String::from))
        .chain(moves)
        .chain([format!("add.{word}")]);
    let missing = Vec::from_iter(needed.filter(|it| selector.operator(it).is_none()));
    if !missing.is_empty() {
        let message = format!(
            "the back end needs {}, which this profile lacks",
            listed(&missing)
        );
        return vec![Flaw::new(
            subject(),
            message,
            "`include <prelude>` declares its operators",
        )];
    }
    let left_out = Vec::from_iter(selector.left_out().filter(|it| is_asked_for(selector, it)));
    let flaw = (!left_out.is_empty()).then(|| Flaw {
        is_limit: true,
        ..Flaw::new(
            subject(),
            format!(
                "`isagen compile` refuses a module that needs {}",
                listed(&left_out)
            ),
            "give this profile rules for those operators",
        )
    });
    Vec::from_iter(flaw)
}

/// Whether the back end may ask for the operator with this full name.
fn is_asked_for(selector: &Selector, name: &str) -> bool {
    let mut words = name.split('.');
    let base = words.next().unwrap_or(name);
    let is_held = |word| {
        Ty::VALUES
            .iter()
            .any(|&it| it.name() == word && holds(selector, it))
    };
    let is_optional = OPTIONAL.iter().any(|&it| Op::NAMES[it as usize] == base)
        || ["atomic_", "tls_", "const"]
            .iter()
            .any(|it| base.starts_with(it));
    Op::NAMES.contains(&base) && !is_optional && words.all(is_held)
}

/// The first few of `names`, quoted.
fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 6;
    let shown = Vec::from_iter(
        names
            .iter()
            .take(SHOWN)
            .map(|it| format!("`{}`", it.as_ref())),
    );
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
