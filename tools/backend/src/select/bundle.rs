//! Keeps together the instructions of a tree that pass a value in flags, or in any other register
//! that the allocator does not pick.
//!
//! Such a run is a *bundle*. Nothing is put inside it later, since a spill, a copy or a constant may
//! change the flags.

use crate::mir::code::{Code, Inst, Kind, Operand, Physical, Role};
use crate::target::Target;
use isagen_runtime::Register;
use smallvec::SmallVec;

/// The units that an instruction reads and writes by name or implicitly.
#[derive(Default)]
struct Fixed {
    reads: SmallVec<[Physical; 2]>,
    writes: SmallVec<[Physical; 2]>,
}

impl Fixed {
    fn of(target: &Target, code: &Code, inst: &Inst) -> Self {
        let mut fixed = Self::default();
        let is_real = matches!(inst.role, Role::Pure | Role::Plain);
        let Some(facts) = target.facts_of(inst.form).filter(|_| is_real) else {
            return fixed;
        };
        fixed
            .reads
            .extend(facts.implicit_reads.iter().map(|it| it.0));
        fixed
            .writes
            .extend(facts.implicit_writes.iter().map(|it| it.0));
        let operands = code.operands_of(inst).iter();
        for operand in operands.filter(|it| it.kind == Kind::Physical && it.part.is_none()) {
            let units = target
                .info
                .units(Register(target.number_of(operand.value as Physical)));
            for unit in units.filter(|it| target.info.registers[it.index()].constant.is_none()) {
                fixed.reads.extend(operand.reads.then_some(unit.0));
                fixed.writes.extend(operand.writes.then_some(unit.0));
            }
        }
        fixed
    }
}

/// Makes the bundles among the instructions of `code` from `start` on, which are those of one tree.
pub fn make(target: &Target, code: &mut Code, start: usize) {
    let fixed = code.insts[start..]
        .iter()
        .map(|it| Fixed::of(target, code, it));
    let fixed: SmallVec<[_; 8]> = fixed.collect();
    if fixed.iter().all(|it| it.writes.is_empty()) {
        return;
    }
    // For each instruction, the last that reads what it or one before it has set.
    let mut reach = Vec::from_iter(0..fixed.len());
    for (index, own) in fixed.iter().enumerate() {
        for unit in &own.reads {
            let writer = fixed[..index]
                .iter()
                .rposition(|it| it.writes.contains(unit));
            reach[writer.unwrap_or(index)..index].fill(index);
        }
    }
    let (insts, mut first) = (code.insts.split_off(start), 0);
    while first < insts.len() {
        let mut last = first;
        while reach[last] > last {
            last = reach[last];
        }
        push_bundle(target, code, &insts[first..=last], &fixed[first..=last]);
        first = last + 1;
    }
}

/// Adds `insts` as one bundle, after those of them that need not be in it.
fn push_bundle(target: &Target, code: &mut Code, insts: &[Inst], fixed: &[Fixed]) {
    let mut inside = SmallVec::<[Inst; 4]>::new();
    for (&inst, fixed) in insts.iter().zip(fixed) {
        let conflicts = |other: &Inst| {
            code.virtuals_of(&inst).any(|(register, own)| {
                (code.virtuals_of(other)).any(|it| it.0 == register && (own.writes || it.1.writes))
            })
        };
        let is_free = matches!(inst.role, Role::Pure | Role::Moves | Role::Undefined)
            && fixed.writes.is_empty()
            && (fixed.reads.is_empty() || insts.len() == 1);
        match is_free && !inside.iter().any(conflicts) {
            true => code.insts.push(inst),
            false => inside.push(inst),
        }
    }
    let mut taken = Vec::from_iter(fixed.iter().flat_map(|it| &it.writes).copied());
    taken.retain(|&it| target.registers.get(it).free);
    taken.sort_unstable();
    taken.dedup();
    if !taken.is_empty() {
        code.push_pseudo(Role::Reserve, taken.into_iter().map(Operand::physical));
    }
    let last = inside.len().saturating_sub(1);
    for (index, mut inst) in inside.into_iter().enumerate() {
        if matches!(inst.role, Role::Pure | Role::Plain) {
            inst.role = if index == last {
                Role::Plain
            } else {
                Role::Joined
            };
        }
        code.insts.push(inst);
    }
}

/// Where the bundle starts whose last instruction is `insts[last]`, with any reservation before it.
pub fn start(insts: &[Inst], last: usize) -> usize {
    let before = insts[..last].iter().enumerate().rev();
    let inside = before.take_while(|it| {
        matches!(
            it.1.role,
            Role::Joined | Role::Reserve | Role::Moves | Role::Undefined
        )
    });
    let marked = inside.filter(|it| matches!(it.1.role, Role::Joined | Role::Reserve));
    marked.last().map_or(last, |it| it.0)
}

/// Whether the instructions from `start` on keep more values at once in a bank that cannot be
/// spilled than it has registers for, or keep one there across a call.
pub fn crowds(target: &Target, code: &Code, start: usize) -> bool {
    let (insts, registers) = (&code.insts[start..], &target.registers);
    // Each such value's register and bank, and its first and last point.
    let mut lives = SmallVec::<[(usize, u8, usize, usize); 4]>::new();
    for (position, inst) in insts.iter().enumerate() {
        for (register, operand) in code.virtuals_of(inst) {
            let (bank, point) = (
                code.virtuals[register].bank,
                2 * position + usize::from(operand.writes),
            );
            match lives.iter_mut().find(|it| it.0 == register) {
                Some(life) => life.3 = life.3.max(point),
                None if registers.bank(bank).bytes == 0 => {
                    lives.push((register, bank, point, point))
                }
                None => {}
            }
        }
    }
    lives.iter().any(|&(_, bank, first, last)| {
        let others = lives
            .iter()
            .filter(|it| it.1 == bank && (it.2..=it.3).contains(&first));
        others.count() > registers.bank(bank).order.len()
            || insts[first / 2..last / 2]
                .iter()
                .any(|it| it.role == Role::Call)
    })
}
