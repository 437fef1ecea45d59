//! Code as the choice of control fields sees it: words, their registers, and the ways between them.

use std::ops::Range;

use isagen_runtime::Flow;

use super::fields::{ALL_BARRIERS, DRAIN, Fields, Layout};
use super::reader::{self, Reader, Use};
use super::timing::{Overlap, Timing};
use crate::WORD;

/// What the words of one shape have in common.
#[derive(Clone, Copy, Default)]
pub struct ShapeFacts {
    pub timing: Timing,
    /// The bits of the reuse flags.
    pub reuse: u128,
    /// The bits of the hint, which does not go with a drain.
    pub hint: u128,
    /// Whether the form takes a mask of barriers to wait on.
    pub can_wait: bool,
    /// Whether the instruction reads late, and the form takes a read barrier.
    pub counts_reads: bool,
    /// Whether the instruction writes late, and the form takes a write barrier.
    pub counts_writes: bool,
}

/// An instruction, and how execution comes to it and leaves it.
pub struct Word {
    pub fields: Fields,
    /// Whether the fields were written in the source.
    pub is_stated: bool,
    /// Whether the word has reuse flags that are to stay.
    pub reuses: bool,
    /// Whether the next word can run right after this one.
    pub goes_on: bool,
    /// Whether code that no edge shows can run next: a callee, a caller, a table's entry.
    pub leaves: bool,
    /// Whether a word that states its fields can run right before this one.
    pub follows_stated: bool,
    /// Whether some branch leads here.
    pub is_target: bool,
    /// The index of the word that this one branches to.
    pub target: Option<u32>,
    /// The position in the graph's `facts`.
    facts: u32,
    /// The word's part of the graph's `uses`.
    uses: Range<u32>,
}

pub struct Graph {
    pub words: Vec<Word>,
    /// Each branch's target and its own index, sorted.
    pub branches: Vec<(u32, u32)>,
    /// The facts of each of the reader's shapes that occurs, after those for words that do not
    /// decode.
    facts: Vec<Option<ShapeFacts>>,
    uses: Vec<Use>,
}

fn facts_of(reader: &Reader, shape: usize, word: u128) -> ShapeFacts {
    let (shape, own) = (&reader.shapes[shape], reader.layout.fields(word));
    let takes = |change: fn(&mut Fields)| {
        let mut fields = own;
        change(&mut fields);
        reader.form(reader.layout.put(fields, word)) == Some(shape.form)
    };
    ShapeFacts {
        timing: shape.timing,
        reuse: shape.reuse,
        hint: shape.hint,
        can_wait: takes(|it| it.wait = ALL_BARRIERS),
        counts_reads: shape.timing.reads_late && takes(|it| it.read = Some(0)),
        counts_writes: shape.timing.writes_late && takes(|it| it.write = Some(0)),
    }
}

impl Graph {
    pub fn new(reader: &mut Reader, code: &[u8], is_unstated: &dyn Fn(usize) -> bool) -> Self {
        let count = code.len() / WORD;
        let (mut words, mut branches) =
            (Vec::<Word>::with_capacity(count), Vec::<(u32, u32)>::new());
        let (mut facts, mut uses) = (vec![Some(ShapeFacts::default())], Vec::new());
        // Whether stated words jump where no edge shows.
        let mut jumps_anywhere = false;
        for (index, word) in reader::words(code).enumerate() {
            let (start, form) = (uses.len() as u32, reader.form(word));
            let (mut position, mut reuse, mut flow) = (0, 0, (Flow::Next, None));
            if let Some(form) = form {
                let at = reader.shape(form, word);
                let shape = &reader.shapes[at];
                (position, reuse) = (at + 1, shape.reuse);
                facts.resize(facts.len().max(position + 1), None);
                facts[position].get_or_insert_with(|| facts_of(reader, at, word));
                reader.uses(shape, word, |it| uses.push(it));
                if shape.may_branch {
                    flow = reader.flow(shape, word, index);
                }
            }
            let (flow, target) = (flow.0, flow.1.filter(|&it| it < count).map(|it| it as u32));
            let is_stated = form.is_none() || !is_unstated(index);
            let is_open = matches!(flow, Flow::Jump | Flow::Branch) && target.is_none();
            jumps_anywhere |= is_stated && is_open;
            branches.extend(target.map(|target| (target, index as u32)));
            words.push(Word {
                fields: match is_stated {
                    true => reader.layout.fields(word),
                    false => Fields::default(),
                },
                is_stated,
                reuses: word & reuse != 0,
                // A return may have a guard, and a call comes back.
                goes_on: !matches!(flow, Flow::Jump | Flow::Stop),
                leaves: is_open || matches!(flow, Flow::Call | Flow::Return),
                follows_stated: false,
                is_target: false,
                target,
                facts: position as u32,
                uses: start..uses.len() as u32,
            });
        }
        branches.sort_unstable();
        branches
            .iter()
            .for_each(|it| words[it.0 as usize].is_target = true);
        let mut graph = Self {
            words,
            branches,
            facts,
            uses,
        };
        // A call may come back from a stated return.
        let returns = graph.words.iter().any(|it| it.is_stated && it.leaves);
        for index in 0..count {
            let is_stated =
                |it: usize| graph.words[it].is_stated || returns && graph.words[it].leaves;
            graph.words[index].follows_stated =
                jumps_anywhere || graph.predecessors(index).any(is_stated);
        }
        graph
    }

    pub fn facts(&self, index: usize) -> &ShapeFacts {
        let facts = self.facts[self.words[index].facts as usize].as_ref();
        facts.expect("each word's facts were added with it")
    }

    /// The indices of the words whose fields are to be chosen.
    pub fn unstated(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.words.len()).filter(|&it| !self.words[it].is_stated)
    }

    /// Whether there is a word at `index`, and its fields are to be chosen.
    pub fn is_unstated(&self, index: usize) -> bool {
        self.words.get(index).is_some_and(|it| !it.is_stated)
    }

    pub fn uses(&self, index: usize) -> &[Use] {
        let Range { start, end } = self.words[index].uses;
        &self.uses[start as usize..end as usize]
    }

    /// The indices of the branches to the word at `index`.
    pub fn branches_to(&self, index: usize) -> impl Iterator<Item = usize> {
        let first = match self.words[index].is_target {
            true => self.branches.partition_point(|it| (it.0 as usize) < index),
            false => self.branches.len(),
        };
        let from = self.branches[first..]
            .iter()
            .map(|it| (it.0 as usize, it.1 as usize));
        from.take_while(move |it| it.0 == index).map(|it| it.1)
    }

    /// The words that can run right before the word at `index`.
    pub fn predecessors(&self, index: usize) -> impl Iterator<Item = usize> {
        let before = index.checked_sub(1).filter(|&it| self.words[it].goes_on);
        before.into_iter().chain(self.branches_to(index))
    }

    /// The words that can run right after the word at `index`. The count of words stands for the
    /// end.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let node = &self.words[index];
        let next = node.goes_on.then_some(index + 1);
        next.into_iter().chain(node.target.map(|it| it as usize))
    }

    /// Whether an unstated word starts only when all that came before it has finished.
    pub fn is_fence(&self, index: usize) -> bool {
        let node = &self.words[index];
        node.leaves || node.follows_stated || self.facts(index).timing.overlap == Overlap::Alone
    }

    /// Whether what runs after a word may be stated, or is not in the code at all.
    pub fn hands_over(&self, index: usize) -> bool {
        self.words[index].leaves || !self.successors(index).all(|it| self.is_unstated(it))
    }

    /// Puts the words' fields in their words.
    pub fn write(&self, layout: &Layout, code: &mut [u8]) {
        for (index, bytes) in code.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
            let (node, word) = (&self.words[index], u128::from_le_bytes(*bytes));
            let ShapeFacts { reuse, hint, .. } = *self.facts(index);
            let dropped = if node.reuses { 0 } else { reuse }
                | if node.fields.stall == DRAIN { hint } else { 0 };
            if node.facts != 0 {
                *bytes = layout.put(node.fields, word & !dropped).to_le_bytes();
            }
        }
    }
}
