//! Computes the parts of a span where they are to be, in place of moving them there.

use isagen_backend::mir::code::{Code, Inst, Operand, Role};
use smallvec::SmallVec;

/// The only write of a virtual register.
#[derive(Clone, Copy, Default)]
struct Source {
    /// The writing instruction's index plus one; 0 if the write cannot be redirected.
    inst: u32,
    /// The index of the written operand.
    operand: usize,
    /// The span, and the part of it, that has replaced the register.
    renamed: Option<(i64, u8)>,
}

/// Removes each move into a part of a span whose source is written earlier in the move's block.
pub fn merge(code: &mut Code) {
    let mut sources = vec![Source::default(); code.virtuals.len()];
    for &block in &code.order {
        let body = code.block(block).body.clone();
        for index in body.clone() {
            let inst = &mut code.insts[index as usize];
            if inst.role == Role::Moves {
                merge_moves(inst, &mut code.operands, &mut sources, body.start);
                continue;
            }
            for operand in inst.operands().filter(|&it| code.operands[it].writes) {
                let written = code.operands[operand];
                if let Some(register) = written.as_virtual() {
                    let inst = if written.reads { 0 } else { index + 1 };
                    sources[register as usize] = Source {
                        inst,
                        operand,
                        renamed: None,
                    };
                }
            }
        }
    }
    for operand in &mut code.operands {
        if let Some((whole, part)) = operand
            .as_virtual()
            .and_then(|it| sources[it as usize].renamed)
        {
            (operand.value, operand.part) = (whole, Some(part));
        }
    }
}

/// If `moves` builds a span, has the sources' instructions write its parts. Their block starts at the
/// instruction `block_start`.
fn merge_moves(
    moves: &mut Inst,
    operands: &mut [Operand],
    sources: &mut [Source],
    block_start: u32,
) {
    let first = moves.first as usize;
    if moves.count == 0 || operands[first].part.is_none() {
        return;
    }
    let (mut kept, mut writes) = (first, SmallVec::<[(u32, usize); 4]>::new());
    for pair in moves.operands().step_by(2) {
        let (to, from) = (operands[pair], operands[pair + 1]);
        if let (Some(register), None) = (from.as_virtual(), from.part)
            && let source = &mut sources[register as usize]
            && source.inst > block_start
            && source.renamed.is_none()
            && writes.iter().all(|other| other.0 != source.inst)
        {
            source.renamed = to.part.map(|part| (to.value, part));
            writes.push((source.inst, source.operand));
        } else {
            operands.copy_within(pair..pair + 2, kept);
            kept += 2;
        }
    }
    moves.count = (kept - first) as u8;
    // Each write but the first keeps the other parts, and so reads the register.
    writes.sort_unstable();
    let left = (first..kept).step_by(2).take(writes.len());
    for operand in writes.iter().skip(1).map(|it| it.1).chain(left) {
        operands[operand].reads = true;
    }
}
