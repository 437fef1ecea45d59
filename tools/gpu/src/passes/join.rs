//! Computes the parts of a span where they are to be, in place of moving them there.

use isagen_backend::mir::code::{Code, Kind, Role};

/// A register's only write.
#[derive(Clone, Copy, Default)]
struct Source {
    /// Its index among the instructions plus one, and its index among the operands.
    inst: u32,
    operand: u32,
    /// The register and the part that it has become.
    renamed: Option<(i64, u8)>,
}

pub fn merge(code: &mut Code) {
    let mut sources = vec![Source::default(); code.virtuals.len()];
    for &block in &code.order {
        let body = code.blocks[block as usize].body.clone();
        for index in body.clone() {
            let inst = &mut code.insts[index as usize];
            if inst.role != Role::Moves {
                for operand in inst.operands().filter(|&it| code.operands[it].writes) {
                    let written = code.operands[operand];
                    if let Some(register) = written.as_virtual() {
                        let inst = if written.reads { 0 } else { index + 1 };
                        sources[register as usize] = Source {
                            inst,
                            operand: operand as u32,
                            renamed: None,
                        };
                    }
                }
                continue;
            }
            let (first, whole) = (
                inst.first as usize,
                code.operands.get(inst.first as usize).copied(),
            );
            let Some(whole) = whole.filter(|it| inst.count > 0 && it.part.is_some()) else {
                continue;
            };
            let (mut kept, mut writes) = (first, smallvec::SmallVec::<[_; 4]>::new());
            for pair in inst.operands().step_by(2) {
                let (to, from) = (code.operands[pair], code.operands[pair + 1]);
                let source = from
                    .as_virtual()
                    .filter(|_| from.part.is_none())
                    .map(|it| &mut sources[it as usize]);
                let apart =
                    |it: &&mut Source| writes.iter().all(|other: &(u32, u32)| other.0 != it.inst);
                match source
                    .filter(|it| it.inst > body.start && it.renamed.is_none())
                    .filter(apart)
                {
                    Some(source) => {
                        source.renamed = to.part.map(|part| (whole.value, part));
                        writes.push((source.inst, source.operand));
                    }
                    None => {
                        code.operands.copy_within(pair..pair + 2, kept);
                        kept += 2;
                    }
                }
            }
            inst.count = (kept - first) as u8;
            // Each write but the first keeps the other parts, and so reads the register.
            writes.sort_unstable();
            let moves = (first..kept).step_by(2).take(writes.len());
            for operand in writes.iter().skip(1).map(|it| it.1 as usize).chain(moves) {
                code.operands[operand].reads = true;
            }
        }
    }
    for operand in code
        .operands
        .iter_mut()
        .filter(|it| it.kind == Kind::Virtual)
    {
        if let Some((whole, part)) = sources[operand.value as usize].renamed {
            (operand.value, operand.part) = (whole, Some(part));
        }
    }
}
