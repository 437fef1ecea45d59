//! Makes a cubin's attributes say what its code uses: registers, barriers and exits.

use std::collections::HashMap;

use isagen_asm::{Result, fail};
use isagen_runtime::tables::form::ClassKind;

use super::architecture::architecture;
use super::file::{Cubin, INFO};
use super::records::{self, MOST_WORDS, Record, Value};
use super::records::{CTAIDZ_USED, EXIT_INSTR_OFFSETS, MAXREG_COUNT, NUM_BARRIERS, REGCOUNT};
use crate::control::reader::{Reader, words};
use crate::{WORD, roles};

/// The hardware needs two registers above the highest that is used.
pub const SPARE_REGISTERS: u32 = 2;
pub const MOST_REGISTERS: u32 = 255;

/// What the code of one section uses.
#[derive(Debug, Default)]
pub struct Usage {
    /// The registers that a thread needs; 0 if the code `reallocates`.
    pub registers: u32,
    /// One more than the highest of the block's barriers that the code names by number.
    pub barriers: u16,
    /// Whether the code also names a barrier by a register.
    pub any_barrier: bool,
    /// Whether the code changes its count of registers as it runs.
    pub reallocates: bool,
    /// The offsets of the exits.
    pub exits: Vec<u32>,
    /// Whether the code reads the third coordinate of its block, before sm_90.
    pub reads_block_z: bool,
}

pub fn usage(reader: &mut Reader, code: &[u8]) -> Usage {
    let (isa, mut usage) = (reader.isa, Usage::default());
    for (index, word) in words(code).enumerate() {
        let Some(shape) = reader.form(word).map(|form| reader.shape(form, word)) else {
            continue;
        };
        let shape = &reader.shapes[shape];
        reader.uses(shape, word, |own| {
            if own.is_general() {
                let needed = own.slots().end as u32 + SPARE_REGISTERS;
                usage.registers = usage.registers.max(needed.min(MOST_REGISTERS));
            }
        });
        usage
            .exits
            .extend(shape.exits.then_some((index * WORD) as u32));
        if shape.synchronizes {
            let operand = roles::operand(&isa, shape.form, "operands.block_barrier");
            let field = operand.map(|at| isa.forms().field(shape.form, at));
            match field.filter(|it| it.kind != ClassKind::Registers) {
                Some(it) => {
                    usage.barriers = usage.barriers.max(isa.forms().take(it, word) as u16 + 1)
                }
                None => usage.any_barrier = true,
            }
        }
        usage.reallocates |= shape.reallocates;
        usage.reads_block_z |= shape.reads_block_z;
    }
    usage.reads_block_z = usage.reads_block_z && architecture(&isa) < 90;
    // Such code gets more registers than it was launched with, so what it names says nothing.
    if usage.reallocates {
        usage.registers = 0;
    }
    usage
}

/// Raises the counts of registers and barriers to what the code uses, and fills each list of exits
/// that is empty. No count is lowered, as it may stand for a callee too.
pub fn update(reader: &mut Reader, cubin: &mut Cubin) -> Result<()> {
    let code = cubin
        .sections
        .iter()
        .enumerate()
        .filter(|it| it.1.is_code());
    let usages: HashMap<_, _> = code.map(|(at, it)| (at, usage(reader, &it.data))).collect();
    let symbols = cubin.symbols();
    let needs = |symbol: u32| {
        let symbol = symbols.get(symbol as usize)?;
        let is_kernel = symbol.other & ENTRY != 0;
        Some((usages.get(&symbol.section)?.registers, is_kernel))
    };
    for section in cubin.sections.iter_mut().filter(|it| it.kind == INFO) {
        let Some(mut records) = records::parse(&section.data) else {
            continue;
        };
        match usages.get(&(section.info as usize)) {
            Some(usage) => update_function(&mut records, usage)?,
            None => update_registers(&mut records, needs),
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

/// Raises the counts of registers. `needs` gives the registers of a function's symbol, and whether
/// it is a kernel. Any kernel may call any other function, so when one grows, all kernels do.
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
    let callees = counts.iter().filter(|(_, (_, is_kernel))| !is_kernel);
    let grown = callees.filter_map(|&(ref count, (needs, _))| (**count < needs).then_some(needs));
    let for_callees = grown.max().unwrap_or(0);
    for (count, (needs, is_kernel)) in counts {
        *count = needs
            .max(*count)
            .max(if is_kernel { for_callees } else { 0 });
    }
}

/// Makes the `records` of one function say what its code uses.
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
                if usage.exits.len() > MOST_WORDS {
                    fail!("a kernel can have {MOST_WORDS} exits");
                }
                exits.clone_from(&usage.exits);
            }
            _ => {}
        }
    }
    records.retain(|record| *record != Record::words(EXIT_INSTR_OFFSETS, []));
    Ok(())
}
