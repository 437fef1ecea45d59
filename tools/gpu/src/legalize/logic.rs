//! Merges `and`, `or` and `xor` into functions of three inputs, where the description has those.

use super::Builder;
use isagen_backend::ir::Binary;
use isagen_backend::mir::graph::{Id, Motion, Op, Ty};
use isagen_runtime::select::Operator;
use smallvec::SmallVec;

/// The truth table of each input.
const COLUMNS: [u8; 3] = [0xf0, 0xcc, 0xaa];

type Inputs = SmallVec<[Id; 6]>;

/// Applies the function with the truth table `table` to each bit of `inputs`.
fn look_up(table: u8, inputs: [u8; 3]) -> u8 {
    let [a, b, c] = inputs;
    let row = |bit: u8| (a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1;
    (0..8).map(|bit| (table >> row(bit) & 1) << bit).sum()
}

fn table_of(op: Op) -> Option<u8> {
    let [a, b, _] = COLUMNS;
    match op {
        Op::And => Some(a & b),
        Op::Or => Some(a | b),
        Op::Xor => Some(a ^ b),
        _ => None,
    }
}

impl Builder<'_, '_, '_> {
    /// A node as a truth table and its inputs. If `open` is false, or if the node has other users,
    /// the node is its own input.
    fn function_of(&self, id: Id, logic: Operator, open: bool) -> (u8, [Id; 3]) {
        let node = &self.graph[id];
        let [a, b, _] = node.operands;
        match table_of(node.op) {
            _ if !(open && node.sole) => (COLUMNS[0], [id; 3]),
            Some(table) => (table, [a, b, a]),
            None if node.is(logic) => (self.graph[b].value as u8, self.graph[a].operands),
            None => (COLUMNS[0], [id; 3]),
        }
    }

    /// The distinct inputs of `functions`, if one instruction can take them all. A constant goes
    /// second.
    fn inputs_of(&self, functions: &[(u8, [Id; 3])]) -> Option<Inputs> {
        let mut inputs = Inputs::new();
        for &id in functions.iter().flat_map(|it| &it.1) {
            if !matches!(self.known(id), Some(0 | -1)) && !inputs.contains(&id) {
                inputs.push(id);
            }
        }
        let is_constant = |it: &Id| self.known(*it).is_some();
        let constants = inputs.iter().copied().filter(is_constant).count();
        if inputs.len() > 3 || constants > 1 || constants == inputs.len() {
            return None;
        } else if let Some(constant) = inputs.iter().position(is_constant) {
            inputs.swap(constant, 1);
        }
        Some(inputs)
    }

    /// `and`, `or` or `xor`, merged with the logic that computes its operands where that is
    /// possible.
    pub fn logic(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let first = self.graph.nodes.len() as u32;
        let plain = self.op(op.into(), a, b);
        let node = self.graph[plain];
        let table = table_of(node.op).filter(|_| plain.0 >= first);
        let [logic, inputs_name] = match node.ty {
            Ty::I32 => ["logic.i32", "inputs.i32"],
            _ => ["logic.i64", "inputs.i64"],
        };
        let (Some(table), Some(logic)) = (table, self.operator(logic)) else {
            return plain;
        };
        let [a, b, _] = node.operands;
        for (left, right) in [(true, true), (true, false), (false, true)] {
            let sides = [(a, left), (b, right)].map(|(id, open)| self.function_of(id, logic, open));
            let merges = sides[0].1[0] != a || sides[1].1[0] != b;
            let Some(mut inputs) = self.inputs_of(&sides).filter(|_| merges) else {
                continue;
            };
            let column = |id| match inputs.iter().position(|&it| it == id) {
                Some(at) => COLUMNS[at],
                None => self.graph[id].value as u8,
            };
            let [a, b] = sides.map(|(table, operands)| look_up(table, operands.map(column)));
            inputs.resize(3, self.number(node.ty, 0));
            let inputs = self.declared(inputs_name, (Ty::Void, Motion::Free), &inputs);
            // A register's number reaches the rule unchanged, and so does this one.
            let table = look_up(table, [a, b, a]).into();
            let table = self.node_with(Op::Register, Ty::Symbol, &[], table);
            let merged = self.apply(logic, (node.ty, Motion::Pure), &[inputs, table]);
            return self.knowing(merged, node.zeros.into(), node.signs.into());
        }
        plain
    }
}
