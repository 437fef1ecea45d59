//! Runs a short block under its branch's condition, in place of branching to it.

use crate::vocabulary::Vocabulary;
use isagen_backend::emit::layout::only_returns;
use isagen_backend::mir::code::{Code, Inst, Kind, Operand, Role};
use isagen_backend::mir::graph::{Exit, Label};
use isagen_backend::target::Target;

/// The most instructions that are absorbed where that leaves the branch, and saves only a jump.
const ON_AN_EDGE: usize = 2;
/// A side that runs less often than this share of its branch, such as a loop's exit, stays apart.
const RARE: f32 = 0.2;

struct Absorber<'a, 't> {
    code: &'a mut Code,
    target: &'a Target<'t>,
    vocabulary: &'a Vocabulary,
    /// The blocks that wait for the whole warp. They stay apart, so that convergence finds them.
    synchronises: &'a [bool],
    /// How many edges lead to each block.
    entries: Vec<u32>,
}

/// Absorbs the short sides of the branches in `code`, all of whose blocks have to be reachable.
pub fn absorb(code: &mut Code, target: &Target, vocabulary: &Vocabulary, synchronises: &[bool]) {
    let mut entries = code.entry_counts();
    entries[code.order[0] as usize] += 1;
    let mut absorber = Absorber {
        code,
        target,
        vocabulary,
        synchronises,
        entries,
    };
    for position in (0..absorber.code.order.len()).rev() {
        let block = absorber.code.order[position];
        while absorber.entries[block as usize] > 0 && absorber.branch(block).is_some() {}
    }
}

impl Absorber<'_, '_> {
    /// Whether `inst` can take the guard of `branch`, and does not write the guard's predicate.
    fn suits(&self, inst: &Inst, branch: &Inst) -> bool {
        let guards = [inst, branch].map(|it| self.vocabulary.guard(self.target, it.form));
        let [Some(own), Some(theirs)] = guards else {
            return false;
        };
        let operands = self.code.operands_of(inst);
        let predicate = self.code.operands_of(branch)[theirs.predicate].value;
        let writes_it =
            |it: &Operand| it.writes && it.kind == Kind::Physical && it.value == predicate;
        let free = operands[own.predicate].value == own.always && operands[own.inverted].value == 0;
        own.class == theirs.class && free && !operands.iter().any(writes_it)
    }

    /// If the block `side` can run under the guard of `branch`: its length, and the block that
    /// follows it unless it returns.
    fn side(&self, side: Label, branch: &Inst) -> Option<(usize, Option<Label>)> {
        let (block, body) = (self.code.block(side), self.code.body(side));
        let next = match block.exit {
            Exit::None if only_returns(self.code, side) => None,
            _ if self.entries[side as usize] > 1 || self.synchronises[side as usize] => {
                return None;
            }
            Exit::None if body.last()?.role == Role::Return => None,
            Exit::Jump(next) => Some(next),
            _ => return None,
        };
        let short = body.len() <= self.vocabulary.most_guarded;
        (short && body.iter().all(|inst| self.suits(inst, branch))).then_some((body.len(), next))
    }

    /// Absorbs one side of the branch that ends `block`, if one is worth it.
    fn branch(&mut self, block: Label) -> Option<()> {
        let Exit::Branch { taken, other, .. } = self.code.block(block).exit else {
            return None;
        };
        let branch = *self.code.body(block).last()?;
        let sides = [(taken, other), (other, taken)]
            .map(|(side, rest)| (side, rest, self.side(side, &branch)));
        let together =
            matches!(sides.map(|it| it.2), [Some((_, Some(a))), Some((_, Some(b)))] if a == b);
        let choices = sides.into_iter().filter_map(|(side, rest, found)| {
            let (length, next) = found?;
            let closes = next.is_none_or(|next| next == rest);
            let [own, all] = [side, block].map(|it| self.code.block(it).frequency);
            let worth = if own < RARE * all {
                closes && length <= 1
            } else {
                closes || together || length <= ON_AN_EDGE
            };
            worth.then_some((!closes, length, side, rest, next))
        });
        let (open, _, side, rest, next) = choices.min()?;

        let guard = self.vocabulary.guard(self.target, branch.form)?;
        let [predicate, inverted] =
            [guard.predicate, guard.inverted].map(|it| self.code.operands_of(&branch)[it].value);
        let code = &mut *self.code;
        let body = code.block(block).range();
        let start = code.insts.len() as u32;
        code.insts.extend_from_within(body.start..body.end - 1);
        for index in code.block(side).range() {
            let inst = code.insts[index];
            let own = self.vocabulary.guard(self.target, inst.form)?;
            let copy = code.with_own_operands(inst);
            let operands = &mut code.operands[copy.operands()];
            operands[own.predicate].value = predicate;
            operands[own.inverted].value = inverted ^ i64::from(side != taken);
            code.insts.push(copy);
        }
        self.entries[side as usize] -= 1;
        let block = &mut code.blocks[block as usize];
        if open {
            code.insts.push(branch);
            let next = next.unwrap_or(side);
            block.exit.redirect(|to| if to == side { next } else { to });
        } else {
            self.entries[rest as usize] -= u32::from(next.is_some());
            block.exit = Exit::Jump(rest);
        }
        block.body = start..code.insts.len() as u32;
        Some(())
    }
}
