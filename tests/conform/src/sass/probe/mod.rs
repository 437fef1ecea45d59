//! `cargo xtask probe`: finds an architecture's opcodes and fields by asking nvdisasm.

mod fields;
mod line;
pub mod nvdisasm;
mod oracle;
mod report;
mod survey;

use anyhow::{Result, ensure};

use nvdisasm::Nvdisasm;
use oracle::Oracle;
use survey::{Opcode, survey};

/// Finds the opcodes and fields of a SASS architecture by asking nvdisasm.
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask probe")]
pub struct Args {
    /// An architecture that nvdisasm knows, such as sm_121.
    cpu: String,
    /// Only these mnemonics.
    mnemonics: Vec<String>,
    /// Shows only what differs from this architecture.
    #[arg(long, value_name = "CPU")]
    against: Option<String>,
    /// Bits to set in every word that probing starts from, to reach fields that depend on them.
    #[arg(long, value_name = "BIT", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(u32).range(16..105))]
    set: Vec<u32>,
}

/// Probes the architecture and prints what it finds.
pub fn run(args: &Args) -> Result<()> {
    let set = args.set.iter().fold(0, |set, bit| set | 1 << bit);
    let wanted = |mnemonic: &str| {
        let mnemonic = mnemonic.trim_start_matches("@U ");
        args.mnemonics.is_empty() || args.mnemonics.iter().any(|name| name == mnemonic)
    };
    let probe = |cpu: &str| survey(&mut Oracle::new(Nvdisasm::new(cpu)?), set, wanted);
    let opcodes = probe(&args.cpu)?;
    let known = args
        .against
        .as_deref()
        .map(probe)
        .transpose()?
        .unwrap_or_default();
    ensure!(opcodes.len() + known.len() > 0, "no such opcode was found");

    let same = |a: &Opcode, b: &Opcode| (a.number, &a.mnemonic) == (b.number, &b.mnemonic);
    for opcode in &opcodes {
        let old = known.iter().find(|old| same(old, opcode));
        let old = old.map_or(&[][..], |old| &old.findings);
        if old != opcode.findings {
            println!("{:#x} {}", opcode.number, opcode.mnemonic);
            for finding in old
                .iter()
                .filter(|finding| !opcode.findings.contains(finding))
            {
                println!("  - {finding}");
            }
            for finding in opcode
                .findings
                .iter()
                .filter(|finding| !old.contains(finding))
            {
                println!("  + {finding}");
            }
        }
    }
    for old in known
        .iter()
        .filter(|old| !opcodes.iter().any(|opcode| same(old, opcode)))
    {
        println!("{:#x} {} is gone", old.number, old.mnemonic);
    }
    Ok(())
}
