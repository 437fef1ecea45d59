//! The loop of a reserved load and a conditional store.
//!
//! Hardware promises that the store succeeds in the end only if the loop is short, and has no other
//! access to memory and no backward branch between the two. So the loop is written after registers
//! have been allocated, and lies within one block, which layout moves as a whole.

use super::{FrameWriter, Result, register};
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
        let [retry, done] = [(); 2].map(|()| self.new_label());
        let testing = |op| Node::new(op, Ty::I1, &[Id(0), Id(1)]).with_from(ty);

        self.label(retry);
        let load = Node::new(Op::LoadReserved, ty, &[Id(0)]);
        self.tree(&[address, load], Some(found))?;
        let differs = testing(Op::Compare).with_value(Compare::NE.0);
        let test = vec![register(found, ty), register(expected, ty), differs];
        self.branch_if(test, done, condition)?;
        let stored = testing(Op::StoreConditional);
        let one = Node::leaf(Op::Const, Ty::I1, 1);
        let failed = Node::new(Op::Xor, Ty::I1, &[Id(2), Id(3)]);
        let test = vec![address, register(new, ty), stored, one, failed];
        self.branch_if(test, retry, condition)?;
        self.label(done);
        Ok(())
    }

    /// A label within a block. It takes the number of an empty block that is not in the order.
    fn new_label(&mut self) -> Label {
        self.out.code.blocks.push(Block::default());
        self.out.code.blocks.len() as Label - 1
    }

    fn label(&mut self, label: Label) {
        let operand = Operand::new(Kind::Label, label);
        self.out.code.push_pseudo(Role::Label, [operand]);
    }

    /// Branches if the last of `nodes` holds. `spare` is a free register for a condition.
    fn branch_if(&mut self, mut nodes: Vec<Node>, to: Label, spare: Physical) -> Result {
        let test = nodes.len() as u32 - 1;
        nodes.push(Node::leaf(Op::Label, Ty::Symbol, to));
        nodes.push(Node::new(Op::Brif, Ty::Void, &[Id(test), Id(test + 1)]));
        self.tree_with(&nodes, None, spare)?;
        self.out.code.push_pseudo(Role::Barrier, []);
        Ok(())
    }
}
