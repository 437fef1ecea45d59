//! Turns the classes that hold a description's types into the allocator's banks.

use crate::mir::code::{BankId, Physical};
use crate::mir::graph::Ty;
use crate::target::registers::{Member, Registers};
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::ConventionRow;
use isagen_runtime::tables::form::Entry;
use isagen_runtime::{Isa, Register};

pub fn numbers(registers: &[Register]) -> Vec<Physical> {
    registers.iter().map(|register| register.0).collect()
}

/// The registers of a class, each with its units. A span has no number in the description, so it takes
/// the next of `count`.
fn members(isa: &Isa, Spans { class, span }: Spans, count: &mut usize) -> Vec<Member> {
    let (forms, info) = (isa.forms(), isa.info());
    let units = |entry: &&Entry| info.units(Register(entry.value)).map(|unit| unit.0);
    let mut entries = Vec::from_iter(forms.classes[class.index()].entries.of(forms.entries));
    entries.retain(|entry| isa.cpu().satisfies(entry.needs));
    if span == 1 {
        return Vec::from_iter(entries.iter().map(|it| (it.value, units(it).collect())));
    }
    entries.retain(|entry| !entry.constant);
    entries.sort_by_key(|entry| entry.code);
    let member = |run: &[&Entry]| {
        *count += 1;
        (*count as Physical - 1, run.iter().flat_map(units).collect())
    };
    entries.chunks_exact(span.into()).map(member).collect()
}

/// The allocator's view of `banks`, each of which comes with the widest type that it holds. `None` if
/// the registers overlap irregularly, or are too many.
pub fn registers(
    isa: &Isa,
    banks: &[(Spans, Ty)],
    convention: &ConventionRow,
) -> Option<Registers> {
    let (abi, mut count) = (isa.target().abi_tables(), isa.info().registers.len());
    let bank =
        |&(class, ty): &(Spans, Ty)| (ty.bits().div_ceil(8), members(isa, class, &mut count));
    let members: Vec<_> = banks.iter().map(bank).collect();

    // Numbers follow names, so the parts of each larger register are put side by side first.
    let all = members.iter().flat_map(|bank| &bank.1);
    let mut all: Vec<_> = all.map(|member| &member.1).collect();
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
            let message = format!("the description must hold {name} in one register or one span");
            return Err(message);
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
