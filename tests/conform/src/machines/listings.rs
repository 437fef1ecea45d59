//! Words give llvm-objdump's text, and `<unknown>` where it does.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use fastrand::Rng;
use isagen_gen::Description;
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_runtime::{Isa, Style};

use super::{Listed, Machine, SLOT, Slot, default_cpu};
use crate::Options;

pub fn check(machine: &Machine, options: &Options) -> Result<String> {
    let random = &mut Rng::with_seed(8);
    let words = (0..options.count(1 << 17, 1 << 20)).map(|index| (machine.word)(index, random));
    let mut tally = Tally::default();
    let description = machine.description()?;
    let known = compare(
        machine,
        default_cpu(&description)?,
        &Vec::from_iter(words),
        &mut tally,
    )?;
    Ok(tally.finish("words")? + &format!(", and {known} are known to differ"))
}

/// Counts the `slots` that both list alike, and gives the number of those that are known to differ.
pub fn compare(
    machine: &Machine,
    isa: Isa<Description>,
    slots: &[Slot],
    tally: &mut Tally,
) -> Result<usize> {
    let safe = Vec::from_iter(slots.iter().filter(|it| !(machine.crashes_llvm)(it)));
    let (theirs, mut known) = (llvm_listing(machine, &safe)?, slots.len() - safe.len());
    for (&slot, address) in safe.into_iter().zip((0..).step_by(SLOT)) {
        let first = isa.decode_all(&slot, address as u64).next();
        let instruction = first.and_then(Result::ok).map(|it| {
            let mut text = Vec::new();
            it.print(Style::Listing, &mut text);
            (
                usize::from(it.len),
                String::from_utf8_lossy(&text).into_owned(),
            )
        });
        let listed = Listed {
            address,
            slot,
            instruction,
        };
        let ours = match &listed.instruction {
            Some((_, text)) => (machine.spelled)(text.clone(), &listed),
            None => "<unknown>".to_owned(),
        };
        let theirs = theirs.get(&address).map_or("nothing", String::as_str);
        match ours != theirs && (machine.lists_otherwise)(&listed, theirs) {
            true => known += 1,
            false => tally.equal(format_args!("{slot:02x?}"), ours.as_str(), theirs),
        }
    }
    Ok(known)
}

/// llvm-objdump's text by address, without its remarks.
fn llvm_listing(machine: &Machine, slots: &[&Slot]) -> Result<HashMap<usize, String>> {
    let mut source = String::new();
    for (index, slot) in slots.iter().enumerate() {
        // At a symbol, llvm-objdump starts afresh.
        writeln!(
            source,
            "s{index}: .byte {}",
            slot.map(|it| it.to_string()).join(",")
        )?;
    }
    let object = machine.llvm_mc().pipe(source.as_bytes())?;
    let mut objdump = machine.llvm("llvm-objdump-22");
    objdump.args(["-Dzj.text", "--no-print-imm-hex", "--no-show-raw-insn", "-"]);
    let listing = String::from_utf8(objdump.pipe(&object)?)?;
    let rows = listing.lines().filter_map(|line| {
        let (address, text) = line.split_once(':')?;
        let words = text.split_whitespace().enumerate();
        let words = words.take_while(|&(at, it)| at == 0 || it != "@" && !it.starts_with('<'));
        let text = Vec::from_iter(words.map(|it| it.1)).join(" ");
        Some((usize::from_str_radix(address.trim(), 16).ok()?, text))
    });
    Ok(rows.collect())
}
