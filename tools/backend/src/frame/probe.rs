//! Tries the code of spills, copies and frames on every register, as `isagen check` does.

use super::{Frame, FrameWriter, Request, Result};
use crate::mir::code::{Code, Inst, Kind, Physical};
use crate::mir::graph::Op;
use crate::mir::symbols::Symbols;
use crate::select::{CachedSelector, Emitter};
use crate::target::Target;
use isagen_runtime::set_bits;

/// What would go wrong in the frame's code for `target`: at most one message for each kind of code.
pub fn probe(target: &Target) -> Vec<String> {
    let (mut code, mut symbols) = (Code::default(), Symbols::default());
    let (abi, registers) = (&target.convention, &target.registers);
    let mut request = Request::default();
    request.stack_word = abi.word;
    let mut writer = FrameWriter {
        request: &request,
        frame: &Frame::default(),
        selector: &mut CachedSelector::new(target.operators.selector().clone()),
        out: Emitter::new(target, &mut code, &mut symbols),
    };
    writer.out.in_place = true;
    let (stack, frame) = (abi.stack_pointer, abi.frame_pointer);
    let sizes = (4..30).flat_map(|it| [1 << it, (1 << it) - 16, (2 << it) - 16 * 257]);
    let offsets = Vec::from_iter(sizes.flat_map(|it: i64| [it, -it]));
    let mut faults = Vec::new();
    for (bank, own) in (0..).zip(&registers.banks).filter(|it| it.1.bytes > 0) {
        let Some(&first) = own.order.first() else {
            faults.push(format!(
                "`allocate` has no register for `{}`",
                target.type_of(bank).name()
            ));
            continue;
        };
        let far = offsets
            .iter()
            .flat_map(|&it| [(first, stack, it), (first, frame, it)]);
        let accesses = own.order.iter().map(|&it| (it, stack, 0)).chain(far);
        for op in [Op::Load, Op::Store] {
            faults.extend(accesses.clone().find_map(|(value, base, offset)| {
                let written = writer.access(op, (value, bank), base, offset);
                let why = writer
                    .verify(written, (op == Op::Load).then_some(value))
                    .err()?;
                let (verb, [value, base]) = (
                    Op::NAMES[op as usize],
                    [value, base].map(|it| target.name(it)),
                );
                Some(format!(
                    "the back end cannot {verb} `{value}` at `{base}` + {offset}: {why}"
                ))
            }));
        }
        let others = [stack, frame, abi.link, abi.tail_register, registers.scratch];
        let others = others
            .into_iter()
            .filter(|&it| registers.get(it).bank == Some(bank));
        let mut copies = own
            .order
            .iter()
            .copied()
            .chain(others)
            .flat_map(|it| [(it, first), (first, it)]);
        faults.extend(copies.find_map(|(to, from)| {
            let written = writer.copy(to, from, bank);
            let why = writer
                .verify(written, Some(to))
                .err()
                .filter(|_| to != from)?;
            Some(format!(
                "the back end cannot copy `{}` to `{}`: {why}",
                target.name(from),
                target.name(to)
            ))
        }));
    }
    let sums = [(stack, stack), (stack, frame), (frame, stack)].into_iter();
    let mut sums = sums.flat_map(|(to, base)| offsets.iter().map(move |&it| (to, base, it)));
    faults.extend(sums.find_map(|(to, base, offset)| {
        let written = writer.add(to, base, offset);
        let why = writer.verify(written, Some(to)).err()?;
        let [to, base] = [to, base].map(|it| target.name(it));
        Some(format!(
            "the back end cannot set `{to}` to `{base}` + {offset}: {why}"
        ))
    }));
    faults
}

impl FrameWriter<'_, '_> {
    /// Takes the code that has just been `written`, and checks that it assembles and that of the
    /// registers with values it changes only `result`.
    fn verify(&mut self, written: Result, result: Option<Physical>) -> Result {
        let insts = std::mem::take(&mut self.out.code.insts);
        written?;
        insts.iter().try_for_each(|it| self.verify_one(it, result))
    }

    fn verify_one(&self, inst: &Inst, result: Option<Physical>) -> Result {
        let (target, operands) = (self.out.target, self.out.code.operands_of(inst));
        let (registers, form) = (&target.registers, target.info.form_name(inst.form));
        let Some(facts) = target.facts_of(inst.form) else {
            return Err("its rule calls a function".into());
        };
        let physical = Vec::from_iter(
            set_bits(facts.registers).filter(|&it| operands[it].kind == Kind::Physical),
        );
        let register =
            |index: usize| registers.part(operands[index].value as Physical, operands[index].part);
        if let Some(&index) = physical
            .iter()
            .find(|&&it| !target.takes(inst.form, it, register(it)))
        {
            return Err(
                format!("`{form}` does not take `{}`", target.name(register(index))).into(),
            );
        }
        let shares = |a: usize, b: usize| registers.coincide(register(a), register(b));
        let mut apart = set_bits(facts.constraints.early | facts.constraints.distinct);
        if apart.any(|own| physical.iter().any(|&it| it != own && shares(it, own)))
            || facts
                .constraints
                .tied
                .iter()
                .any(|it| !shares(it.0.into(), it.1.into()))
        {
            return Err(format!("`{form}` has a condition between its registers").into());
        }
        let named = physical
            .iter()
            .filter(|&&it| operands[it].writes)
            .map(|&it| register(it));
        let mut changed = named.chain(facts.implicit_writes.iter().map(|it| it.0));
        let is_result =
            |it| result.is_some_and(|own| registers.get(own).mask.overlaps(registers.get(it).mask));
        match changed.find(|&it| registers.get(it).free && !is_result(it)) {
            Some(lost) => Err(format!("`{form}` destroys `{}`", target.name(lost)).into()),
            None => Ok(()),
        }
    }
}
