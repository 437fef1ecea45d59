//! The rules of "Compounds" and "Duplexes".

use isagen_runtime::packet::{Arrangement, MAX_WORDS, Member, PacketError, Shapes};
use isagen_runtime::set_bits;

use super::Rules;
use super::facts::*;
use super::order::order;

pub fn arrange<'t>(
    rules: &Rules<'t>,
    arrangement: &mut Arrangement,
    shapes: &Shapes<'_, 't>,
) -> Result<(), PacketError<'t>> {
    let mut fused = *arrangement;
    let mut ordered = order(rules, arrangement);
    while let Some(next) = with_compound(rules, &fused, shapes) {
        fused = next;
        let mut candidate = next;
        let result = if candidate.len() == 1 {
            Ok(())
        } else {
            order(rules, &mut candidate)
        };
        if result.is_ok() || ordered.is_err() {
            (*arrangement, ordered) = (candidate, result);
        }
    }
    match with_duplex(rules, arrangement, shapes) {
        Some(paired) => *arrangement = paired,
        None => ordered?,
    }
    Ok(())
}

#[inline]
fn with_compound(
    rules: &Rules<'_>,
    arrangement: &Arrangement,
    shapes: &Shapes<'_, '_>,
) -> Option<Arrangement> {
    let direct = |member: &Member| {
        rules
            .facts(member.form)
            .flags
            .has(SECOND_DUAL | EITHER_DUAL)
    };
    set_bits(bits(arrangement.iter().map(direct))).find_map(|jump| {
        (0..arrangement.len())
            .filter(|&other| other != jump)
            .find_map(|other| {
                let compound = shapes.compound(&arrangement[other], &arrangement[jump])?;
                Some(arrangement.merged(jump, other, compound))
            })
    })
}

#[inline]
fn with_duplex(
    rules: &Rules<'_>,
    arrangement: &Arrangement,
    shapes: &Shapes<'_, '_>,
) -> Option<Arrangement> {
    let (mut halves, mut words) = ([Member::default(); MAX_WORDS], [0; MAX_WORDS]);
    let (mut found, mut accesses, mut word) = (0u32, 0, 0);
    for (at, member) in arrangement.iter().enumerate() {
        let facts = rules.facts(member.form);
        word += 1 + usize::from(member.prefixed);
        words[at] = word;
        found |= u32::from(facts.has_half) << at;
        accesses |= u32::from(facts.flags.has(ACCESSES)) << at;
    }
    // Every access has to be one of the halves, so those are the first to rule a duplex out.
    let possible = |found: u32| found & found.wrapping_sub(1) != 0 && accesses & !found == 0;
    for at in set_bits(accesses).chain(set_bits(found & !accesses)) {
        if !possible(found) {
            return None;
        }
        match shapes.half(&arrangement[at]) {
            Some(half) => halves[at] = half,
            None => found &= !(1 << at),
        }
    }
    if !possible(found) {
        return None;
    }
    let fixed = arrangement.suffixes.meets(rules.in_order);
    let try_pair = |early: usize, late: usize| {
        let stores = [early, late].map(|at| rules.facts(halves[at].form).flags.has(STORE_UNIT));
        let may_swap = !fixed && stores != [true, true];
        let pair = |first: usize, second: usize| {
            let allowed = in_order(rules, &halves[first], &halves[second], may_swap);
            let pair = shapes
                .pair(&halves[first], &halves[second])
                .filter(|_| allowed)?;
            Some(arrangement.merged(first, second, pair))
        };
        let mut paired = pair(early, late).or_else(|| pair(late, early).filter(|_| may_swap))?;
        (paired.len() == 1 || order(rules, &mut paired).is_ok()).then_some(paired)
    };
    if found.count_ones() == 2 {
        return try_pair(found.trailing_zeros() as usize, found.ilog2() as usize);
    }
    (1..word).rev().find_map(|distance| {
        let mut earlier = (0..arrangement.len())
            .rev()
            .filter(|at| found >> at & 1 == 1);
        earlier.find_map(|early| {
            try_pair(
                early,
                set_bits(found).find(|&late| words[late] == words[early] + distance)?,
            )
        })
    })
}

/// Whether `first` may be the half in slot 1 beside `second`.
#[inline]
fn in_order(rules: &Rules<'_>, first: &Member, second: &Member, may_swap: bool) -> bool {
    let (forms, encodings) = (rules.isa.forms(), rules.isa.target().encode_tables().low);
    let space = |half: &Member| forms.form(half.form).space;
    let opcode = |half: &Member| u64::from_le_bytes(encodings[half.form.index()]);
    let sorted = !may_swap || space(first) != space(second) || opcode(first) <= opcode(second);
    sorted && !rules.facts(first.form).flags.has(SECOND_HALF)
}
