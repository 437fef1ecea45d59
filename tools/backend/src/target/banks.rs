//! Turns the classes that hold a description's types into the allocator's banks.

use crate::mir::code::{BankId, Physical};
use crate::mir::graph::Ty;
use crate::target::registers::{Members, Registers};
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::ConventionRow;
use isagen_runtime::tables::form::Entry;
use isagen_runtime::{Isa, Register};

pub fn numbers(registers: &[Register]) -> Vec<Physical> {
    registers.iter().map(|register| register.0).collect()
}

/// The registers of `banks`, each with the widest type that it holds. `None` if they overlap
/// irregularly, or are too many.
pub fn registers(
    isa: &Isa,
    banks: &[(Spans, Ty)],
    convention: &ConventionRow,
) -> Option<Registers> {
    let (abi, forms, info) = (isa.target().abi_tables(), isa.forms(), isa.info());
    // A span has no number in the description, so it gets one past the others.
    let mut count = info.registers.len();
    let members = banks.iter().map(|&(Spans { class, span }, ty)| {
        let entries = forms.classes[class.index()]
            .entries
            .of(forms.entries)
            .iter();
        let mut entries: Vec<_> = entries
            .filter(|entry| isa.cpu().satisfies(entry.needs))
            .collect();
        if span > 1 {
            entries.retain(|entry| !entry.constant);
            entries.sort_by_key(|entry| entry.code);
        }
        let member = |run: &[&Entry]| {
            let units = run
                .iter()
                .flat_map(|entry| info.units(Register(entry.value)));
            count += usize::from(span > 1);
            (
                if span > 1 {
                    count as Physical - 1
                } else {
                    run[0].value
                },
                units.map(|unit| unit.0).collect(),
            )
        };
        (
            ty.bits().div_ceil(8),
            entries.chunks_exact(span.into()).map(member).collect(),
        )
    });
    let members: Vec<Members> = members.collect();

    // Numbers follow names, so the parts of each larger register are put side by side first.
    let mut all: Vec<_> = members
        .iter()
        .flat_map(|bank| &bank.1)
        .map(|member| &member.1)
        .collect();
    all.sort_by_key(|parts| (!parts.len(), parts[0]));
    let mut seen = vec![false; count];
    let mut units: Vec<_> = all.into_iter().flatten().copied().collect();
    units.retain(|&unit| !std::mem::replace(&mut seen[usize::from(unit)], true));
    let mut allocate = abi.allocate.to_vec();
    allocate.retain(|it| !convention.reserved.of(abi.registers).contains(it));
    let preserved = numbers(convention.preserved.of(abi.registers));
    Registers::new(count, &units, &members, &numbers(&allocate), &preserved)
}

/// Each bank's class with the widest type that it holds, and the bank of each of [`Ty::VALUES`].
type Homes = (Vec<(Spans, Ty)>, [BankId; 5]);

/// The banks in which the description holds the types of a graph.
pub fn of_types(selector: &Selector) -> Result<Homes, String> {
    let (mut banks, mut homes) = (Vec::<(Spans, Ty)>::new(), [0; 5]);
    for (ty, home) in Ty::VALUES.into_iter().zip(&mut homes) {
        let name = ty.name();
        let Some(&[class]) = selector.type_named(name).map(|it| selector.home(it)) else {
            return Err(format!(
                "the description must hold {name} in one register or one span"
            ));
        };
        let bank = banks.iter().position(|bank| bank.0 == class);
        let bank = bank.unwrap_or(banks.len());
        banks.resize(banks.len().max(bank + 1), (class, ty));
        if ty.bits() > banks[bank].1.bits() {
            banks[bank].1 = ty;
        }
        *home = bank as BankId;
    }
    Ok((banks, homes))
}
