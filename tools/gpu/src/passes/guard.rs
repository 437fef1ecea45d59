//! Runs a short block under its branch's condition, in place of branching to it.

use crate::vocabulary::Vocabulary;
use isagen_backend::emit::layout::only_returns;
use isagen_backend::mir::code::{Code, Inst, Kind, Role};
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
    /// How many edges lead to each block.
    entries: Vec<u32>,
}

pub fn absorb(code: &mut Code, target: &Target, vocabulary: &Vocabulary) {
    let (mut entries, mut work) = (vec![0; code.blocks.len()], vec![code.order[0]]);
    while let Some(block) = work.pop() {
        entries[block as usize] += 1;
        if entries[block as usize] == 1 {
            work.extend(code.blocks[block as usize].exit.successors());
        }
    }
    let mut absorber = Absorber {
        code,
        target,
        vocabulary,
        entries,
    };
    for position in (0..absorber.code.order.len()).rev() {
        let block = absorber.code.order[position];
        while absorber.entries[block as usize] > 0 && absorber.branch(block).is_some() {}
    }
}

impl Absorber<'_, '_> {
    /// Whether `inst` can take the guard of `branch`, and leaves that as it is.
    fn suits(&self, inst: &Inst, branch: &Inst) -> Option<()> {
        let [own, theirs] = [inst, branch].map(|it| self.vocabulary.guard(self.target, it.form));
        let (own, theirs, operands) = (own?, theirs?, self.code.operands_of(inst));
        let predicate = self.code.operands_of(branch)[theirs.predicate].value;
        let mut written = operands
            .iter()
            .filter(|it| it.writes && it.kind == Kind::Physical);
        let free = operands[own.predicate].value == own.always && operands[own.inverted].value == 0;
        (own.class == theirs.class && free && written.all(|it| it.value != predicate)).then_some(())
    }

    /// The instructions of `side` and where they lead, if nothing else leads to them.
    fn side(&self, side: Label, branch: &Inst) -> Option<(usize, Option<Label>)> {
        let (block, body) = (&self.code.blocks[side as usize], self.code.body(side));
        let next = match block.exit {
            Exit::None if only_returns(self.code, side) => None,
            _ if self.entries[side as usize] > 1 => return None,
            Exit::None if body.last()?.role == Role::Return => None,
            Exit::Jump(next) => Some(next),
            _ => return None,
        };
        let short = body.len() <= self.vocabulary.most_guarded;
        (short && body.iter().all(|inst| self.suits(inst, branch).is_some()))
            .then_some((body.len(), next))
    }

    /// Absorbs one side of the branch that ends `block`, if one is worth it.
    fn branch(&mut self, block: Label) -> Option<()> {
        let Exit::Branch { taken, other, .. } = self.code.blocks[block as usize].exit else {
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
            let [own, all] = [side, block].map(|it| self.code.blocks[it as usize].frequency);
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
        let (start, body) = (
            self.code.insts.len() as u32,
            self.code.blocks[block as usize].body.clone(),
        );
        self.code
            .insts
            .extend_from_within(body.start as usize..body.end as usize - 1);
        for index in self.code.blocks[side as usize].body.clone() {
            let inst = self.code.insts[index as usize];
            let (own, first) = (
                self.vocabulary.guard(self.target, inst.form)?,
                self.code.operands.len(),
            );
            self.code.operands.extend_from_within(inst.operands());
            self.code.operands[first + own.predicate].value = predicate;
            self.code.operands[first + own.inverted].value = inverted ^ i64::from(side != taken);
            self.code.insts.push(Inst {
                first: first as u32,
                ..inst
            });
        }
        self.entries[side as usize] -= 1;
        let block = &mut self.code.blocks[block as usize];
        if open {
            self.code.insts.push(branch);
            block
                .exit
                .redirect(|to| next.filter(|_| to == side).unwrap_or(to));
        } else {
            self.entries[rest as usize] -= u32::from(next.is_some());
            block.exit = Exit::Jump(rest);
        }
        block.body = start..self.code.insts.len() as u32;
        Some(())
    }
}
