//! The faults of LLVM that docs/hexagon.md lists.
//!
//! That a packet could set a fault off is not enough, since a fault of ours could hide behind it.
//! So each kind has a proof: LLVM's answer shows just that fault, and LLVM bears our answer out on
//! a *twin*, the same packet with only the trigger changed, or by reading our bytes. A twin may
//! differ in turn by another listed fault, so a packet can set off several.

mod text;
mod words;

use anyhow::Result;
use isagen_harness::report::Tally;

use super::Machine;
use super::tools::Tools;

pub use text::Text;
pub use words::Words;

/// One of LLVM's faults.
struct Fault<Proof, Input: 'static> {
    name: &'static str,
    /// Packets that set the fault off. They keep each proof running, however rare its fault.
    examples: &'static [(Machine<'static>, Input)],
    /// Gives `Some(true)` for a difference that this fault explains.
    proof: Proof,
}

/// How our answer for a packet compares with LLVM's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Same,
    /// The fault with this name explains the difference.
    Listed(&'static str),
    Different,
}

/// Each fault's examples still differ, and by that fault.
pub fn check_examples() -> Result<String> {
    let mut tally = Tally::default();
    check_each(&text::FAULTS, Text::judge, &mut tally)?;
    let judge = |tools: Tools<'_, '_>, words: &[u32]| Words::judge(tools, &words::bytes_of(words));
    check_each(&words::FAULTS, judge, &mut tally)?;
    tally.finish("examples of LLVM's faults")
}

fn check_each<Proof, Input: Copy + std::fmt::Debug>(
    faults: &[Fault<Proof, Input>],
    judge: impl Fn(Tools<'_, '_>, Input) -> Option<Verdict>,
    tally: &mut Tally,
) -> Result<()> {
    for fault in faults {
        for &(machine, input) in fault.examples {
            let verdict =
                machine.with_packer(|packer| Ok(judge(Tools { machine, packer }, input)))?;
            let expected = Some(Verdict::Listed(fault.name));
            tally.equal(format_args!("{input:x?}"), verdict, expected);
        }
    }
    Ok(())
}

/// What our refusal says of a write that cannot feed a `.new`.
const BAD_PRODUCER: &str = "cannot be used as a new value";

const UPDATE: &str = "a `.tmp` load's address update is overlooked";
const C5_4: &str = "`c5:4` is not seen to write the predicates";
const PHYS: &str = "`memw_phys` has no slot on v60";
const SYSTEM: &str = "system instructions of v55 and v60 are taken only from v65 on";

/// Whether `text` has a system instruction that LLVM holds back from this CPU.
fn has_early_system(tools: Tools<'_, '_>, text: &str) -> bool {
    const NAMES: &str = "ciad cswi iassignw l2gclean l2gcleaninv l2gunlock l2kill nmi resume \
        siad start stop swi tlbw wait";
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric());
    ["hexagonv55", "hexagonv60", "hexagonv62"].contains(&tools.machine.0)
        && words.any(|word| NAMES.split(' ').any(|name| name == word))
}

const V60: Machine<'_> = Machine("hexagonv60", "+hvxv60");
const V62: Machine<'_> = Machine("hexagonv62", "+hvxv62");
const V65: Machine<'_> = Machine("hexagonv65", "+hvxv65");

/// `tools` with LLVM on another machine.
fn on<'a, 't>(tools: Tools<'a, 't>, machine: Machine<'a>) -> Tools<'a, 't> {
    Tools { machine, ..tools }
}

/// We refuse `text` for two writes to a `.tmp` load's address register. LLVM refuses those
/// instructions for that register too, once the load has no `.tmp`.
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

/// We refuse `text` for a predicate that `c5:4` writes. LLVM refuses those instructions for a
/// predicate too, once `c5:4` is `p3:0`.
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
