//! The faults of LLVM that docs/hexagon.md lists.
//!
//! That a packet could set a fault off is not enough, since a fault of ours could hide behind it.
//! So each kind has a proof: LLVM's answer shows just that fault, and LLVM bears our answer out on
//! a *twin*, the same packet with only the trigger changed, or by reading our bytes.

mod text;
mod words;

use super::Machine;
use super::tools::Tools;

pub use text::Text;
pub use words::Words;

/// A fault's name and its proof.
type Kind<Case> = (&'static str, fn(Case) -> Option<bool>);

fn first_proven<Case: Copy>(kinds: &[Kind<Case>], case: Case) -> Option<&'static str> {
    let found = kinds.iter().find(|(_, proof)| proof(case) == Some(true));
    found.map(|(kind, _)| *kind)
}

const UPDATE: &str = "a `.tmp` load's address update is overlooked";
const C5_4: &str = "`c5:4` is not seen to write the predicates";
const PHYS: &str = "`memw_phys` has no slot on v60";
const SYSTEM: &str = "system instructions of v55 and v60 are taken only from v65 on";

/// Whether `text` has a system instruction that LLVM holds back from this CPU.
fn has_early_system(tools: Tools<'_, '_>, text: &str) -> bool {
    const NAMES: &str = "ciad cswi iassignw l2gclean l2gcleaninv l2gunlock l2kill nmi resume siad start stop swi \
         tlbw wait";
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric());
    ["hexagonv55", "hexagonv60", "hexagonv62"].contains(&tools.machine.0)
        && words.any(|word| NAMES.split(' ').any(|name| name == word))
}

const V62: Machine<'_> = Machine("hexagonv62", "+hvxv62");
const V65: Machine<'_> = Machine("hexagonv65", "+hvxv65");

/// `tools` with LLVM on another machine.
fn on<'a, 't>(tools: Tools<'a, 't>, machine: Machine<'a>) -> Tools<'a, 't> {
    Tools { machine, ..tools }
}

/// LLVM refuses the instructions that we point at for the same register, once their load is plain.
fn overlooked_update(tools: Tools<'_, '_>, text: &str) -> Option<bool> {
    let (culprits, message) = tools.culprits(text)?;
    let register = message
        .strip_prefix('`')?
        .split_once("` is written more than once")?
        .0;
    let load = format!(".tmp = vmem({register}++");
    let plain = |line: &String| {
        let start = line
            .split_once(&load)
            .and_then(|(it, _)| Some((it.rfind('v')?, it.len())));
        let line = start.map_or(line.clone(), |(from, to)| {
            format!("{}v30{}", &line[..from], &line[to + 4..])
        });
        // Only a return under a new predicate has a hint.
        let line = line.replace(":nt:raw", ":raw").replace(":t:raw", ":raw");
        line.replace(".new", "")
    };
    culprits
        .iter()
        .any(|line| line.contains(&load))
        .then_some(())?;
    let twin: Vec<_> = culprits.iter().map(plain).collect();
    let refusal = tools
        .llvm_bytes(&format!("{{ {} }}", twin.join("; ")))?
        .err()?;
    Some(refusal.contains(&format!(
        "`{}' modified more than once",
        register.to_uppercase()
    )))
}

/// LLVM refuses the instructions that we point at for a predicate, once `c5:4` is `p3:0`.
fn overlooked_predicates(tools: Tools<'_, '_>, text: &str) -> Option<bool> {
    let (culprits, message) = tools.culprits(text)?;
    let is_transfer = |line: &String| line.starts_with("c5:4 =");
    (message.starts_with("`p") && culprits.iter().any(is_transfer)).then_some(())?;
    let twin = |line: &String| match is_transfer(line) {
        true => "p3:0 = r0".to_owned(),
        false => line.clone(),
    };
    let twin: Vec<_> = culprits.iter().map(twin).collect();
    Some(
        tools
            .llvm_bytes(&format!("{{ {} }}", twin.join("; ")))?
            .err()?
            .contains("`P"),
    )
}
