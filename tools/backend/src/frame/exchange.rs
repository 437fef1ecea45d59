//! The loop of a reserved load and a conditional store.
//!
//! Hardware promises that the store succeeds in the end only if the loop is short, and has no other
//! access to memory and no backward branch between the two. So the loop is written after registers
//! have been allocated, and lies within one block, which layout moves as a whole.

use super::{FrameWriter, Result, number, register};
use crate::ir::Compare;
use crate::mir::code::{Kind, Operand, Physical, Role};
use crate::mir::graph::{Block, Id, Label, Node, Op, Ty};

impl FrameWriter<'_, '_> {
    /// Writes the code of [`Role::CompareExchange`].
    pub(super) fn compare_exchange(
        &mut self,
        ty: Ty,
        [found, condition, address, expected, new]: [Physical; 5],
    ) -> Result {
        let address = register(address, self.out.target.convention.word);
        let retry = self.out.code.blocks.len() as Label;
        let done = retry + 1;
        self.out
            .code
            .blocks
            .extend([Block::default(), Block::default()]);
        let testing = |op, value, operands: &[Id]| Node {
            from: ty,
            value,
            ..Node::new(op, Ty::I1, operands)
        };

        self.label(retry);
        self.tree(
            &[address, Node::new(Op::LoadReserved, ty, &[Id(0)])],
            Some(found),
        )?;
        let differs = testing(Op::Compare, Compare::NE.0.into(), &[Id(0), Id(1)]);
        let test = vec![register(found, ty), register(expected, ty), differs];
        self.branch_if(test, done, condition)?;
        let stored = testing(Op::StoreConditional, 0, &[Id(0), Id(1)]);
        let failed = Node::new(Op::Xor, Ty::I1, &[Id(2), Id(3)]);
        let test = vec![
            address,
            register(new, ty),
            stored,
            number(1, Ty::I1),
            failed,
        ];
        self.branch_if(test, retry, condition)?;
        self.label(done);
        Ok(())
    }

    fn label(&mut self, label: Label) {
        let operand = Operand::new(Kind::Label, label);
        self.out.code.push_pseudo(Role::Label, [operand]);
    }

    /// Branches if the last of `nodes` holds. `spare` is a free register for a condition.
    fn branch_if(&mut self, mut nodes: Vec<Node>, to: Label, spare: Physical) -> Result {
        let test = nodes.len() as u32 - 1;
        nodes.push(Node {
            value: to.into(),
            ..Node::new(Op::Label, Ty::Symbol, &[])
        });
        nodes.push(Node::new(Op::Brif, Ty::Void, &[Id(test), Id(test + 1)]));
        self.tree_with(&nodes, None, spare)?;
        self.out.code.push_pseudo(Role::Barrier, []);
        Ok(())
    }
}
