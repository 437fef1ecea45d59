//! The SASS description, cubins and control fields against NVIDIA's tools.

pub mod bundle;
pub mod corpus;
mod cubins;
mod forms;
mod hazards;
pub mod kernels;
mod moved;
pub mod probe;
mod snippets;
mod words;

pub(crate) const CHECKS: &[crate::Check] = &[
    ("words", words::libraries),
    ("forms", words::forms),
    ("cubins", cubins::unchanged),
    ("edits", cubins::lengthened),
    ("written", cubins::written),
    ("hazards", hazards::nvidias),
    ("control", hazards::ours),
];

/// The architectures that are checked. nvdisasm reads the same code with and without the `a`.
const CPUS: [&str; 6] = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"];

/// Every way to choose among what stands between `<` and `>`: `a<b|c>` gives `ab` and `ac`.
fn choices(text: &str) -> Vec<String> {
    let split = text
        .split_once('<')
        .and_then(|(head, rest)| Some((head, rest.split_once('>')?)));
    let Some((head, (options, tail))) = split else {
        return vec![text.to_owned()];
    };
    options
        .split('|')
        .flat_map(|option| choices(&format!("{head}{option}{tail}")))
        .collect()
}
