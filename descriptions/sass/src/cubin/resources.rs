//! Makes a cubin's attributes say what its code uses: registers, barriers and exits.

use std::collections::HashMap;

use isagen_asm::{Error, Result};
use isagen_runtime::tables::form::ClassKind;

use super::architecture::architecture;
use super::file::{Cubin, INFO};
use super::records::{
    self, CTAIDZ_USED, EXIT_INSTR_OFFSETS, MAXREG_COUNT, NUM_BARRIERS, REGCOUNT, Record, Value,
};
use crate::control::reader::{Reader, words};
use crate::{WORD, roles};

/// The hardware needs two registers above the highest that is used.
pub const SPARE_REGISTERS: u32 = 2;
pub const MOST_REGISTERS: u32 = 255;

/// What the code of one section uses.
#[derive(Debug, Default)]
pub struct Usage {
    pub registers: u32,
    /// The barriers that it names by number.
    pub barriers: u16,
    /// Whether it also names one by a register.
    pub any_barrier: bool,
    /// Whether it changes its count of registers as it runs.
    pub reallocates: bool,
    pub exits: Vec<u32>,
    /// Whether it reads the third coordinate of its block, before sm_90.
    pub reads_block_z: bool,
}

pub fn usage(reader: &mut Reader, code: &[u8]) -> Usage {
    let (isa, mut usage, mut uses) = (reader.isa, Usage::default(), Vec::new());
    let attributes = [
        "attributes.exits",
        "attributes.synchronizes",
        "attributes.reallocates",
        "attributes.reads_special",
    ];
    let attributes = attributes.map(|key| roles::attribute(&isa, key));
    // Those attributes, for each form that was met.
    let mut known = vec![None; isa.forms().forms.len()];
    let block_z = roles::attribute(&isa, "attributes.reads_block_z");
    let block_z = block_z.filter(|_| architecture(&isa) < 90);
    for (index, word) in words(code).enumerate() {
        let Some(form) = reader.form(word) else {
            continue;
        };
        let shape = reader.shape(form, word);
        let shape = &reader.shapes[shape];
        uses.clear();
        reader.uses(shape, word, |it| uses.push(it));
        for own in uses.iter().filter(|it| it.is_general()) {
            let needed = own.slots().end as u32 + SPARE_REGISTERS;
            usage.registers = usage.registers.max(needed.min(MOST_REGISTERS));
        }
        let [exits, synchronizes, reallocates, reads_special] = *known[form.index()]
            .get_or_insert_with(|| {
                let inst = reader.inst(form, word, index);
                attributes.map(|id| id.is_some_and(|id| isa.attribute(&inst, id) != 0))
            });
        if let Some(id) = block_z.filter(|_| reads_special) {
            usage.reads_block_z |= isa.attribute(&reader.inst(form, word, index), id) != 0;
        }
        if exits {
            usage.exits.push((index * WORD) as u32);
        }
        if synchronizes {
            let field = roles::operand(&isa, form, "operands.block_barrier")
                .map(|at| isa.forms().field(form, at));
            match field.filter(|it| it.kind != ClassKind::Registers) {
                Some(it) => {
                    usage.barriers = usage.barriers.max(isa.forms().take(it, word) as u16 + 1)
                }
                None => usage.any_barrier = true,
            }
        }
        usage.reallocates |= reallocates;
    }
    // Such code gets more registers than it was launched with, so its count says nothing of it.
    Usage {
        registers: if usage.reallocates {
            0
        } else {
            usage.registers
        },
        ..usage
    }
}

/// Raises the counts of registers and barriers to what the code uses, and fills each list of exits
/// that is empty. No count is lowered, as it may stand for a callee too.
pub fn update(reader: &mut Reader, cubin: &mut Cubin) -> Result<()> {
    let code = cubin
        .sections
        .iter()
        .enumerate()
        .filter(|(_, section)| section.is_code());
    let usages: HashMap<usize, Usage> =
        code.map(|(at, it)| (at, usage(reader, &it.data))).collect();
    let symbols = cubin.symbols();
    for section in cubin
        .sections
        .iter_mut()
        .filter(|section| section.kind == INFO)
    {
        let Some(mut records) = records::parse(&section.data) else {
            continue;
        };
        match usages.get(&(section.info as usize)) {
            Some(usage) => update_function(&mut records, usage)?,
            None => {
                let needs = |symbol: u32| {
                    let symbol = symbols.get(symbol as usize)?;
                    Some((
                        usages.get(&symbol.section)?.registers,
                        symbol.other & ENTRY != 0,
                    ))
                };
                update_registers(&mut records, needs);
            }
        }
        section.data = records::write(&records).into();
    }
    // Before sm_90 the count also stands in the top byte of the code's `sh_info`.
    for (&at, usage) in &usages {
        let info = &mut cubin.sections[at].info;
        if *info >> 24 != 0 {
            *info = *info & 0xff_ffff | (*info >> 24).max(usage.registers) << 24;
        }
    }
    Ok(())
}

/// The bit of `st_other` that marks a kernel.
pub const ENTRY: u8 = 0x10;

/// `needs` gives a function's registers and whether it is a kernel. Any kernel may call one that
/// is not, so when that grows, all kernels do.
fn update_registers(records: &mut [Record], needs: impl Fn(u32) -> Option<(u32, bool)>) {
    let mut counts = Vec::new();
    for record in records {
        if let Record(REGCOUNT, Value::Words(words)) = record
            && let [symbol, count] = &mut words[..]
            && let Some(needs) = needs(*symbol)
        {
            counts.push((count, needs));
        }
    }
    let grown = counts
        .iter()
        .filter(|(count, (needs, is_kernel))| !is_kernel && **count < *needs);
    let for_callees = grown.map(|(_, (needs, _))| *needs).max().unwrap_or(0);
    for (count, (needs, is_kernel)) in counts {
        *count = needs
            .max(*count)
            .max(if is_kernel { for_callees } else { 0 });
    }
}

pub fn update_function(records: &mut Vec<Record>, usage: &Usage) -> Result<()> {
    if usage.barriers > 0 && !records.iter().any(|record| record.0 == NUM_BARRIERS) {
        records.push(Record(NUM_BARRIERS, Value::Byte(0)));
    }
    if usage.reads_block_z && !records.iter().any(|record| record.0 == CTAIDZ_USED) {
        records.push(Record(CTAIDZ_USED, Value::Flag));
    }
    for record in records.iter_mut() {
        match record {
            Record(NUM_BARRIERS, Value::Byte(count)) => *count = usage.barriers.max(*count),
            Record(MAXREG_COUNT, Value::Half(most)) => *most = (usage.registers as u16).max(*most),
            Record(EXIT_INSTR_OFFSETS, Value::Words(exits)) if exits.is_empty() => {
                if usage.exits.len() > records::MOST_WORDS {
                    return Err(Error::new(format!(
                        "a kernel can have {} exits",
                        records::MOST_WORDS
                    )));
                }
                exits.clone_from(&usage.exits);
            }
            _ => {}
        }
    }
    records.retain(|record| *record != Record(EXIT_INSTR_OFFSETS, Value::Words(Vec::new())));
    Ok(())
}
