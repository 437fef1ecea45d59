//! The small inputs that the tests hold recorded results for, against llvm-mc itself.

use std::fs;

use anyhow::{Result, ensure};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::{root, scratch};

use super::inputs::Isa;
use super::objects;

/// Each case gives llvm-mc's object, or is refused by both.
pub fn check(isa: Isa) -> Result<String> {
    let folder = scratch(&format!("{}-cases", isa.name()))?;
    let (input, ours) = (isa.written(folder.join("case.s")), folder.join("ours.o"));
    let cases =
        fs::read_to_string(root().join(format!("tests/assembly/cases/{}.txt", isa.name())))?;
    let mut tally = Tally::default();
    for case in cases.split("\n\n").skip(1) {
        let lines = Vec::from_iter(case.lines().filter_map(|line| line.strip_prefix("> ")));
        fs::write(&input.path, lines.join("\n") + "\n")?;
        let compare = || {
            let mut assemble = input.isagen("asm")?;
            assemble.arg(&input.path).arg("-o").arg(&ours);
            if !case.contains("\nerror ") {
                assemble.run()?;
                return objects::compare(&ours, &input.reference()?);
            }
            ensure!(assemble.output_or_refusal(b"")?.is_none(), "we take it");
            ensure!(input.reference().is_err(), "llvm-mc takes it");
            Ok(())
        };
        tally.succeeds(lines.join("; "), compare());
    }
    tally.finish("cases")
}
