//! Replaces two neighbouring instructions by one that `means` both, such as a store of a pair.

use crate::mir::code::{Code, Inst, Kind, Operand, Physical, Role};
use crate::target::Target;

/// Combines what it can among the instructions of `code` from `start` on, which are one block's.
pub fn combine(target: &Target, code: &mut Code, start: usize) {
    let rewrites = target.isa.target().rewrite_tables();
    // The end of what is kept, and the last instruction there if it may take in the next.
    let (mut end, mut open) = (start, None::<usize>);
    for index in start..code.insts.len() {
        let inst = code.insts[index];
        if !matches!(inst.role, Role::Pure | Role::Plain) {
            // An unwind rule holds after the combined instruction just as well.
            open = open.filter(|_| inst.role == Role::Unwind);
        } else if let Some(first) = open.filter(|&it| {
            let mut meanings = rewrites
                .of(code.insts[it].form)
                .backwards
                .of(rewrites.meanings)
                .iter();
            meanings.any(
                |it| matches!(it.calls.of(rewrites.calls), [_, second] if second.form == inst.form),
            )
        }) && let Some(both) = combined(target, code, [code.insts[first], inst])
        {
            code.insts[first] = both;
            continue;
        } else {
            open = Some(end);
        }
        code.insts[end] = inst;
        end += 1;
    }
    code.insts.truncate(end);
}

/// One instruction for both of `pair`, with its operands added to `code`.
fn combined(target: &Target, code: &mut Code, pair: [Inst; 2]) -> Option<Inst> {
    let described = |inst: &Inst| {
        let mut own = isagen_runtime::Inst::default();
        own.reset(inst.form, inst.count);
        for (index, operand) in code.operands_of(inst).iter().enumerate() {
            own.values[index] = match operand.kind {
                Kind::Number => operand.value,
                Kind::Physical => target
                    .named(inst.form, index, operand.value as Physical)
                    .into(),
                _ => return None,
            };
        }
        Some(own)
    };
    let (first, second, mut both) = (
        described(&pair[0])?,
        described(&pair[1])?,
        Default::default(),
    );
    target
        .isa
        .shorter(&[&first, &second], &mut both, |_| true)
        .then_some(())?;
    let facts = target.facts(&both);
    let operands = both.values().iter().enumerate().map(|(index, &value)| {
        let is_register = facts.registers >> index & 1 == 1;
        facts.with_access(
            index,
            Operand::new(
                if is_register {
                    Kind::Physical
                } else {
                    Kind::Number
                },
                value,
            ),
        )
    });
    code.push(both.form, Role::Plain, operands);
    code.insts.pop()
}
