//! Instances of every form give llvm-mc's bytes and relocations, and those bytes its text.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use isagen_gen::Description;
use isagen_gen::model::Form;
use isagen_gen::sample::Sampler;
use isagen_harness::report::Tally;
use isagen_harness::workspace;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{Inst, Isa, Value};
use object::{Object, ObjectSection};

use super::{Machine, SLOT, Slot, default_cpu, listings};
use crate::Options;
use crate::asm::objects;

/// Operand `n` of a sample holds the symbol with this number plus `n`, to mark its place in the text.
const HANDLE: u32 = 987_654_300;

pub fn check(machine: &Machine, options: &Options) -> Result<String> {
    let description = machine.description()?;
    let (isa, mut sampler) = (default_cpu(&description)?, Sampler::new(&description, 9));
    let (mut lines, mut unchecked) = (BTreeSet::new(), 0);
    for (id, form) in description.model.forms() {
        sampler.favour(&[id]);
        let samples = (0..options.count(8, 200)).filter_map(|_| sampler.inst(isa.cpu(), id));
        let texts = samples.map(|inst| line(&description, isa, form, inst));
        let mut texts = texts
            .filter(|it| !(machine.assembles_otherwise)(it))
            .peekable();
        unchecked += usize::from(texts.peek().is_none());
        lines.extend(texts);
    }
    let mut source = machine.prologue.to_owned();
    for (index, line) in lines.iter().enumerate() {
        let line = line.replace("HERE", &format!("s{index}"));
        source += &format!("s{index}: {line}\n.org {}\n", (index + 1) * SLOT);
    }
    let folder = workspace::scratch("machines/forms")?;
    let [input, ours, theirs] =
        ["all.s", "ours.o", "theirs.o"].map(|it| folder.join(machine.name).with_extension(it));
    fs::write(&input, source)?;
    machine.assemble_with_both(&input, &ours, &theirs)?;

    let (our_slots, mut tally) = (slots(&fs::read(&ours)?)?, Tally::default());
    for ((line, ours), theirs) in lines
        .iter()
        .zip(&our_slots)
        .zip(slots(&fs::read(&theirs)?)?)
    {
        tally.equal(line, *ours, theirs);
    }
    tally.succeeds("relocations", objects::compare_code(&ours, &theirs));
    let known = listings::compare(machine, isa, &our_slots, &mut tally)?;
    let forms = description.model.forms.len();
    Ok(tally.finish("lines and listings")?
        + &format!(
            ", of {forms} forms; {unchecked} forms and {known} listings are known to differ"
        ))
}

/// The text of `inst`, with each branch target as a distance from the label `HERE`.
fn line(description: &Description, isa: Isa<Description>, form: &Form, mut inst: Inst) -> String {
    let mut targets = Vec::new();
    for (index, operand) in form.operands.iter().enumerate() {
        let kind = description.model.class(operand.class).kind;
        if matches!(kind, ClassKind::Relative | ClassKind::Address) {
            targets.push((HANDLE + index as u32, inst.values[index]));
            inst.set(index, Value::Symbol(HANDLE + index as u32));
        }
    }
    inst.omitted = u32::MAX;
    let text = isa.bind(inst).to_string();
    targets.iter().fold(text, |text, (handle, distance)| {
        // In some operands, LLVM takes only a name.
        let name = format!(".LHERE_{}", handle - HANDLE);
        text.replace(&format!("%{handle}"), &name) + &format!("\n{name} = HERE{distance:+}")
    })
}

/// The slots in the `.text` of an object `file`.
fn slots(file: &[u8]) -> Result<Vec<Slot>> {
    let file = object::File::parse(file)?;
    let code = file.section_by_name(".text").context("no code")?.data()?;
    Ok(code.as_chunks().0.to_vec())
}
