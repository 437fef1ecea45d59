//! Says what an instruction asks of its registers in the terms that the allocator knows: subsets,
//! copies, and operands that are read as well as written.

use super::Emitter;
use crate::mir::code::{Kind, Operand, Physical, Role, SubsetId};
use crate::target::FormFacts;
use isagen_runtime::{FormId, set_bits};

impl Emitter<'_, '_> {
    /// Changes `operands` for an instruction of `form`, and adds the moves that have to precede it.
    pub(super) fn constrain(&mut self, form: FormId, facts: &FormFacts, operands: &mut [Operand]) {
        for index in set_bits(facts.registers) {
            let (operand, own) = (&mut operands[index], facts.operands[index]);
            let is_distinct = facts.constraints.distinct >> index & 1 == 1;
            let needs_copy = match operand.kind {
                _ if operand.writes => false,
                Kind::Physical if !self.target.takes(form, index, operand.value as Physical) => {
                    true
                }
                Kind::Physical => is_distinct && self.is_copied(operand.value as Physical),
                _ => is_distinct || operand.part.is_some() && own.subset != SubsetId::ALL,
            };
            if let Some(bank) = own.bank.filter(|_| needs_copy) {
                let copy = self.code.add_virtual(bank, false);
                self.code.virtuals[copy.value as usize].is_distinct = true;
                self.code.push_move(copy, std::mem::replace(operand, copy));
            }
            if operand.kind == Kind::Virtual {
                operand.subset = own.subset;
            }
        }
        for &(output, input) in facts.constraints.tied {
            let [output, input] = [output, input].map(usize::from);
            let shared = Operand::new(operands[output].kind, operands[output].value);
            self.code.push_move(
                shared,
                Operand {
                    subset: SubsetId::ALL,
                    ..operands[input]
                },
            );
            operands[input] = Operand {
                subset: operands[input].subset,
                ..shared
            };
        }
        // An output that is also read lives while the inputs do, and so shares no register with them.
        for index in set_bits(facts.constraints.early) {
            if operands[index].kind == Kind::Virtual && !operands[index].reads {
                self.code.push_pseudo(Role::Undefined, [operands[index]]);
                operands[index].reads = true;
            }
        }
    }

    /// Whether `register` may be a value of the IR, which is then copied like any other.
    fn is_copied(&self, register: Physical) -> bool {
        let own = self.target.registers.get(register);
        own.bank
            .is_some_and(|it| self.target.banks.widest_type(it).is_some())
    }
}
