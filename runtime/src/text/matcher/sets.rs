//! The matcher's step that takes a set of names, such as `r0, r4-r7`, as a number with a bit for each.

use super::{Observer, Walk};
use crate::inst::Value;
use crate::tables::form::Entry;
use crate::tables::lexicon::ANOTHER;
use crate::tables::trie::{Reader, Step};
use crate::text::mismatch::Miss;

impl<O: Observer> Walk<'_, O> {
    /// Takes as many members from `first` on as let the rest of the line match, which may be none.
    #[cold]
    pub(super) fn set(&mut self, at: u32, step: Step, reader: &Reader, first: usize) -> bool {
        self.members(at, step, reader, (first, first), 0)
            || self.take_set(at, step, (first, first), 0)
    }

    /// Adds to `set` the member or the range at `token`, and those that follow.
    fn members(
        &mut self,
        at: u32,
        step: Step,
        reader: &Reader,
        (first, token): (usize, usize),
        set: u64,
    ) -> bool {
        let Some((low, mut rest)) = self.member(reader, token) else {
            return self.miss(token, Miss::Names(reader.names)).is_some();
        };
        let mut high = low;
        // A class may leave registers out, so the ends' numbers have to be as far apart as their codes.
        if self.tokens.symbol(rest) == b'-'.into()
            && let Some((last, after)) = self.member(reader, rest + 1)
            && last.code >= low.code
            && last.value.checked_sub(low.value) == Some(last.code - low.code)
        {
            (high, rest) = (last, after);
        }
        let set = set | ((2 << high.code) - (1 << low.code));
        let joint = reader.joint.text(self.views.tables.text);
        let follows = |next: usize, sign| (self.tokens.symbol(next) == sign).then_some(next + 1);
        let next = self.views.lexicon.symbols(joint).try_fold(rest, follows);
        next.is_some_and(|next| self.members(at, step, reader, (first, next), set))
            || self.take_set(at, step, (first, rest), set)
    }

    /// The member with the longest name that starts at `token`, and the token after that name.
    fn member(&self, reader: &Reader, mut token: usize) -> Option<(Entry, usize)> {
        let (forms, tables) = (self.views.forms, self.views.tables);
        let class = &forms.classes[reader.class.index()];
        let (mut state, mut found) = (reader.names, None);
        while state != 0
            && let Some(edge) = tables.follow(state, self.tokens.symbol(token))
        {
            (state, token) = (edge.to(), token + 1);
            let alike = core::iter::successors(Some(edge), |it| tables.follow(it.to(), ANOTHER));
            let mut values = alike.map_while(|it| tables.name(it));
            let entry = values.find_map(|it| forms.entry_with_value(self.cpu, class, it.0.into()));
            found = entry.map(|it| (forms.entries[it], token)).or(found);
        }
        found
    }

    /// Goes on after `set`, which has the tokens from `first` up to `rest`.
    fn take_set(&mut self, at: u32, step: Step, (first, rest): (usize, usize), set: u64) -> bool {
        let (operand, value) = (step.operand(), Value::Number(set as i64));
        if step.tied() && self.inst.get(operand) != value {
            return self.miss(first, Miss::Tie).is_some();
        }
        self.inst.set(operand, value);
        // A template that spells out several members wins over a set that could swallow them.
        let is_list = usize::from(set.count_ones() > 1);
        self.swallowed += is_list;
        let matched = self.run(at + 1, rest);
        self.swallowed -= is_list;
        matched
    }
}
