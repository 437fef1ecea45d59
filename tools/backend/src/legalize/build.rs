//! Adds nodes and blocks to the graph, folding constants and tracking known high bits.

use super::{Lowerer, Parts, Variables};
use crate::ir::Compare;
use crate::mir::graph::{Block, Exit, Id, Label, Node, Op, Ty};
use crate::mir::symbols::Symbol;

/// The low `bits` bits, from 1 to 64.
pub fn mask(bits: u32) -> i64 {
    (u64::MAX >> (64 - bits)) as i64
}

/// The result of an operation on two constants, for the operations that are folded.
fn fold(op: Op, ty: Ty, a: i64, b: i64) -> Option<i64> {
    let shift = b as u32 % ty.bits();
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << shift,
        Op::Lshr => ((a & mask(ty.bits())) as u64 >> shift) as i64,
        Op::Ashr => a >> shift,
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    #[inline]
    pub fn push(&mut self, mut node: Node) -> Id {
        node.at = self.at;
        self.graph.nodes.push(node);
        Id(self.graph.nodes.len() as u32 - 1)
    }

    #[inline]
    pub fn node(&mut self, op: Op, ty: Ty, operands: &[Id]) -> Id {
        self.push(Node::new(op, ty, operands))
    }

    #[inline]
    pub fn node_with(&mut self, op: Op, ty: Ty, operands: &[Id], value: i64) -> Id {
        self.push(Node::new(op, ty, operands).with_value(value))
    }

    pub fn node_mut(&mut self, id: Id) -> &mut Node {
        &mut self.graph.nodes[id.0 as usize]
    }

    pub fn ty(&self, id: Id) -> Ty {
        self.graph[id].ty
    }

    /// Records that the new node `id` has at least `zeros` high bits that are 0, and `signs` that
    /// are equal.
    #[inline]
    pub fn knowing(&mut self, id: Id, zeros: u32, signs: u32) -> Id {
        let node = self.node_mut(id);
        let bits = node.ty.bits();
        node.zeros = zeros.min(bits) as u8;
        node.signs = signs.max(zeros).clamp(1, bits) as u8;
        id
    }

    /// Records that the `spare` high bits of the new node `id` extend it with its sign, or with zeros.
    #[inline]
    pub fn knowing_extended(&mut self, id: Id, spare: u32, signed: bool) -> Id {
        match signed {
            true => self.knowing(id, 0, spare + 1),
            false => self.knowing(id, spare, 1),
        }
    }

    pub fn zeros(&self, id: Id) -> u32 {
        self.graph[id].zeros.into()
    }

    pub fn signs(&self, id: Id) -> u32 {
        self.graph[id].signs.into()
    }

    #[inline]
    pub fn number(&mut self, ty: Ty, value: i64) -> Id {
        let value = ty.wrap(value);
        let id = self.node_with(Op::Const, ty, &[], value);
        let high = value << (64 - ty.bits());
        let same = (high ^ high >> 63).leading_zeros();
        self.knowing(id, if high < 0 { 0 } else { same }, same)
    }

    /// The value of `id`, if it is a constant.
    pub fn known(&self, id: Id) -> Option<i64> {
        let node = &self.graph[id];
        (node.op == Op::Const).then_some(node.value)
    }

    /// An integer operation with a constant on the right.
    #[inline]
    pub fn op_by(&mut self, op: Op, a: Id, b: i64) -> Id {
        if b == 0 && op == Op::Add {
            return a;
        }
        let b = self.number(self.ty(a), b);
        // A field's address is the commonest node of all, and seldom simplifies.
        let plain = !matches!(
            self.graph[a].op,
            Op::Const | Op::Local | Op::Absolute | Op::Pcrel | Op::Add
        );
        if op == Op::Add && plain && self.graph[b].value != 0 {
            self.op_as_it_is(Op::Add, a, b)
        } else {
            self.op(op, a, b)
        }
    }

    /// An integer operation, simplified if an operand is a constant.
    pub fn op(&mut self, op: Op, a: Id, b: Id) -> Id {
        use Op::*;
        let ty = self.ty(a);
        let simpler = match (self.known(a), self.known(b)) {
            (Some(_), None) if matches!(op, Add | Mul | And | Or | Xor | Smulh | Umulh) => {
                Some(self.op(op, b, a))
            }
            (Some(0), _) if matches!(op, Shl | Lshr | Ashr) => Some(a),
            (left, Some(right)) => match left.and_then(|left| fold(op, ty, left, right)) {
                Some(folded) => Some(self.number(ty, folded)),
                None => self.simplify(op, a, right),
            },
            _ => None,
        };
        simpler.unwrap_or_else(|| self.op_as_it_is(op, a, b))
    }

    /// An integer operation that is not simplified.
    #[inline(always)]
    fn op_as_it_is(&mut self, op: Op, a: Id, b: Id) -> Id {
        use Op::*;
        let ty = self.ty(a);
        let (za, zb, sa, sb) = (self.zeros(a), self.zeros(b), self.signs(a), self.signs(b));
        let shift = self.known(b).map(|shift| shift as u32 & (ty.bits() - 1));
        let (zeros, signs) = match (op, shift) {
            (And, _) => (za.max(zb), sa.min(sb)),
            (Or | Xor | Smin | Smax | Umax, _) => (za.min(zb), sa.min(sb)),
            (Add, _) => (za.min(zb).saturating_sub(1), sa.min(sb) - 1),
            (Sub, _) => (0, sa.min(sb) - 1),
            (Mul, _) => ((za + zb).saturating_sub(ty.bits()), 1),
            (Shl, Some(shift)) => (za.saturating_sub(shift), sa.saturating_sub(shift)),
            (Lshr, _) => (za + shift.unwrap_or(0), 1),
            (Ashr, _) => (za, sa + shift.unwrap_or(0)),
            (Udiv, _) => (za, 1),
            (Urem | Umin, _) => (za.max(zb), 1),
            _ => (0, 1),
        };
        let id = self.node(op, ty, &[a, b]);
        self.knowing(id, zeros, signs)
    }

    /// A simpler node for `a op b`, if there is one.
    fn simplify(&mut self, op: Op, a: Id, b: i64) -> Option<Id> {
        use Op::*;
        let node = self.graph[a];
        let (ty, bits) = (node.ty, node.ty.bits());
        let unsigned = (b & mask(bits)) as u64;
        let possible = (u128::from(mask(bits) as u64) >> node.zeros) as u64;
        Some(match (op, b) {
            (Add | Sub | Or | Xor | Shl | Lshr | Ashr, 0) | (Mul, 1) => a,
            (Mul | Umulh | Smulh, 0) => self.number(ty, 0),
            (And, _) if possible & unsigned == 0 => self.number(ty, 0),
            (And, _) if possible & !unsigned == 0 => a,
            (Shl | Lshr | Ashr, _) if unsigned >= bits.into() => self.number(ty, 0),
            (Sub, _) => self.op_by(Add, a, b.wrapping_neg()),
            (Mul, _) if unsigned.is_power_of_two() => self.op_by(Shl, a, unsigned.ilog2().into()),
            (Xor, 1) if node.op == Compare => {
                self.push(node.with_value(node.compare().inverse().0))
            }
            (Add, _) if node.op == Local => {
                let offset = self.graph[node.operands[1]].value;
                self.local_from(node.operands[0], offset.wrapping_add(b))
            }
            (Add, _) if matches!(node.op, Absolute | Pcrel) => {
                let symbol = self.graph[node.operands[0]];
                let sum = symbol.value.checked_add(b);
                let addend = sum.filter(|sum| sum.unsigned_abs() < 1 << 24)?;
                let symbol = self.symbol(symbol.symbol(), addend);
                self.node(node.op, ty, &[symbol])
            }
            (Add | And | Xor, _) if node.op == op && node.sole => {
                let both = fold(op, ty, self.known(node.operands[1])?, b)?;
                self.op_by(op, node.operands[0], both)
            }
            _ => return None,
        })
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.op_by(Op::Xor, a, -1)
    }

    /// The conversion `op` of `a` to the type `to`; `a` itself if it has that type.
    pub fn convert(&mut self, op: Op, to: Ty, a: Id) -> Id {
        let node = self.graph[a];
        let (from, wider) = (node.ty, to.bits().saturating_sub(node.ty.bits()));
        let kept = |high: u32| (high + to.bits()).saturating_sub(from.bits());
        let (zeros, signs) = (self.zeros(a), self.signs(a));
        let (op, zeros, signs) = match (op, self.known(a)) {
            _ if from == to => return a,
            (Op::Zext, Some(value)) => return self.number(to, value & mask(from.bits())),
            (Op::Sext, Some(value)) if from == Ty::I1 => return self.number(to, -value),
            (Op::Sext | Op::Trunc | Op::Bitcast, Some(value)) => return self.number(to, value),
            (Op::Trunc, _) if matches!(node.op, Op::Zext | Op::Sext) && node.from == to => {
                return node.operands[0];
            }
            (Op::Zext | Op::Sext, _) if from == Ty::I32 && zeros > 0 => {
                // Either is right: the cheaper is the one that the machine keeps its words in.
                let keeps_signs = self.word == Ty::I64 && self.abi.row.sign_extended_words;
                (
                    if keeps_signs { Op::Sext } else { Op::Zext },
                    zeros + wider,
                    1,
                )
            }
            (Op::Zext, _) => (op, wider, 1),
            (Op::Sext, _) => (op, 0, signs + wider),
            (Op::Trunc, _) => (op, kept(zeros), kept(signs)),
            _ => (op, 0, 1),
        };
        let id = self.push(Node::new(op, to, &[a]).with_from(from));
        self.knowing(id, zeros, signs)
    }

    /// Compares two values of a register type.
    pub fn test(&mut self, compare: Compare, a: Id, b: Id) -> Id {
        let (from, float) = (self.ty(a), compare.has(Compare::FLOAT));
        match (self.known(a), self.known(b)) {
            _ if float && matches!(compare.0 & 15, 0 | 15) => {
                return self.number(Ty::I1, compare.0.into());
            }
            (Some(a), Some(b)) if !float => {
                let order = match compare.has(Compare::SIGNED) {
                    true => a.cmp(&b),
                    false => (a as u64).cmp(&(b as u64)),
                };
                let outcomes = [Compare::LESS, Compare::EQUAL, Compare::GREATER];
                let holds = compare.has(outcomes[(order as i8 + 1) as usize]);
                return self.number(Ty::I1, holds.into());
            }
            (Some(_), None) => return self.test(compare.swapped(), b, a),
            (_, Some(0)) if compare == Compare::ULT => return self.number(Ty::I1, 0),
            _ => {}
        }
        let node = Node::new(Op::Compare, Ty::I1, &[a, b]).with_from(from);
        self.push(node.with_value(compare.0))
    }

    pub fn test_by(&mut self, compare: Compare, a: Id, b: i64) -> Id {
        let b = self.number(self.ty(a), b);
        self.test(compare, a, b)
    }

    /// `a` with its bits from `bits` up filled with copies of the bit below them if `signed`, and
    /// otherwise with zeros.
    pub fn extend_within(&mut self, a: Id, bits: u32, signed: bool) -> Id {
        let ty = self.ty(a);
        let spare = ty.bits() - bits;
        let is_done = match signed {
            true => self.signs(a) > spare,
            false => self.zeros(a) >= spare,
        };
        if spare == 0 || is_done {
            a
        } else if !signed {
            self.op_by(Op::And, a, mask(bits))
        } else if matches!(bits, 8 | 16) && self.known(a).is_none() {
            let id = self.node(if bits == 8 { Op::Sext8 } else { Op::Sext16 }, ty, &[a]);
            self.knowing(id, 0, spare + 1)
        } else {
            let high = self.op_by(Op::Shl, a, spare.into());
            self.op_by(Op::Ashr, high, spare.into())
        }
    }

    pub fn symbol(&mut self, symbol: Symbol, addend: i64) -> Id {
        let mut node = Node::leaf(Op::Symbol, Ty::Symbol, addend);
        node.operands[0] = Id(symbol.0);
        self.push(node)
    }

    /// The address `offset` bytes past the outgoing arguments, which start at `base`.
    pub fn local_from(&mut self, base: Id, offset: i64) -> Id {
        let offset = self.number(self.word, offset);
        self.local_offsets.push(offset);
        self.node(Op::Local, self.word, &[base, offset])
    }

    /// A new block that runs about `share` times as often as the current one.
    pub fn new_block(&mut self, share: f32) -> Label {
        let current = &self.graph.blocks[self.current as usize];
        self.graph.blocks.push(Block {
            frequency: current.frequency * share,
            preheader: current.preheader,
            ..Block::default()
        });
        self.graph.blocks.len() as u32 - 1
    }

    /// Makes `block` the current block, and the next in the order.
    pub fn start(&mut self, block: Label) {
        self.current = block;
        self.graph.order.push(block);
        self.graph.blocks[block as usize].body.start = self.graph.nodes.len() as u32;
    }

    /// Ends the current block.
    pub fn end(&mut self, exit: Exit) {
        let block = &mut self.graph.blocks[self.current as usize];
        (block.body.end, block.exit) = (self.graph.nodes.len() as u32, exit);
    }

    pub fn variable(&mut self, ty: Ty) -> u32 {
        self.graph.variables.push(ty);
        self.graph.variables.len() as u32 - 1
    }

    pub fn set(&mut self, variable: u32, value: Id) {
        self.node_with(Op::Set, Ty::Void, &[value], variable.into());
    }

    pub fn get(&mut self, variable: u32) -> Id {
        let ty = self.graph.variables[variable as usize];
        self.node_with(Op::Get, ty, &[], variable.into())
    }

    /// New variables with the types of `parts`.
    pub fn variables_for(&mut self, parts: &[Id]) -> Variables {
        Variables::from_iter(parts.iter().map(|&part| self.variable(self.ty(part))))
    }

    pub fn set_all(&mut self, variables: &[u32], parts: &[Id]) {
        for (&variable, &part) in variables.iter().zip(parts) {
            self.set(variable, part);
        }
    }

    pub fn get_all(&mut self, variables: &[u32]) -> Parts {
        variables.iter().map(|&it| self.get(it)).collect()
    }
}
