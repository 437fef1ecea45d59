//! The rules of "Compounds" and "Duplexes".

use isagen_runtime::packet::{Arrangement, MAX_WORDS, Member, Packer, Packet, PacketError};
use isagen_runtime::set_bits;

use super::Rules;
use super::facts::*;
use super::order::order;

/// Makes every compound that can be ordered, then a duplex if there is one, and orders the result.
pub fn arrange<'t>(
    rules: &Rules<'t>,
    arrangement: &mut Arrangement,
    packer: &Packer<'t>,
    packet: &Packet,
) -> Result<(), PacketError<'t>> {
    let mut fused = *arrangement;
    let mut ordered = order(rules, arrangement);
    while let Some(next) = with_compound(rules, &fused, packer, packet) {
        fused = next;
        let mut candidate = next;
        let result = order(rules, &mut candidate);
        if result.is_ok() || ordered.is_err() {
            (*arrangement, ordered) = (candidate, result);
        }
    }
    match with_duplex(rules, arrangement, packer, packet) {
        Some(paired) => *arrangement = paired,
        None => ordered?,
    }
    Ok(())
}

#[inline]
fn with_compound(
    rules: &Rules<'_>,
    arrangement: &Arrangement,
    packer: &Packer<'_>,
    packet: &Packet,
) -> Option<Arrangement> {
    let is_direct = |it: &Member| rules.facts(it.form).flags.has(SECOND_DUAL | EITHER_DUAL);
    set_bits(bits(arrangement.iter().map(is_direct))).find_map(|jump| {
        let mut others = (0..arrangement.len()).filter(|&other| other != jump);
        others.find_map(|other| {
            let compound = packer.compound(packet, &arrangement[other], &arrangement[jump])?;
            Some(arrangement.merged(jump, other, compound))
        })
    })
}

#[inline]
fn with_duplex(
    rules: &Rules<'_>,
    arrangement: &Arrangement,
    packer: &Packer<'_>,
    packet: &Packet,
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
        match packer.half(packet, &arrangement[at]) {
            Some(half) => halves[at] = half,
            None => found &= !(1 << at),
        }
    }
    if !possible(found) {
        return None;
    }
    let fixed = arrangement.suffixes & rules.in_order != 0;
    let try_pair = |early: usize, late: usize| {
        let stores = [early, late].map(|at| rules.facts(halves[at].form).flags.has(STORE_UNIT));
        let may_swap = !fixed && stores != [true, true];
        let pair = |first: usize, second: usize| {
            let (a, b) = (&halves[first], &halves[second]);
            let pair = packer.pair(a, b)?;
            in_order(rules, a, b, may_swap).then(|| arrangement.merged(first, second, pair))
        };
        let mut paired = pair(early, late).or_else(|| pair(late, early).filter(|_| may_swap))?;
        order(rules, &mut paired).is_ok().then_some(paired)
    };
    if found.count_ones() == 2 {
        return try_pair(found.trailing_zeros() as usize, found.ilog2() as usize);
    }
    (1..word).rev().find_map(|distance| {
        let mut earlier = (0..arrangement.len())
            .filter(|at| found >> at & 1 == 1)
            .rev();
        earlier.find_map(|early| {
            let late = set_bits(found).find(|&late| words[late] == words[early] + distance);
            try_pair(early, late?)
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
