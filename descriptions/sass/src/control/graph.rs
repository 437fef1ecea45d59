//! Code as the choice of control fields sees it: words, their registers, and the ways between them.

use std::ops::Range;

use isagen_runtime::Flow;

use super::fields::{ALL_BARRIERS, DRAIN, Fields, Layout};
use super::reader::{Reader, Use, words};
use super::timing::{Overlap, Timing};
use crate::WORD;

/// What the words of one shape have in common.
#[derive(Clone, Copy, Default)]
pub struct ShapeFacts {
    pub timing: Timing,
    /// The bits of the reuse flags, and of the hint, which does not go with a drain.
    pub reuse: u128,
    pub hint: u128,
    /// Which fields the form takes.
    pub can_wait: bool,
    pub counts_reads: bool,
    pub counts_writes: bool,
}

pub struct Word {
    pub fields: Fields,
    /// Whether its fields were written in the source.
    pub is_stated: bool,
    /// Whether it has reuse flags that are to stay.
    pub reuses: bool,
    /// Whether the next word can run right after it.
    pub goes_on: bool,
    /// Whether code that no edge shows can run right after it: a callee, a caller, a table's entry.
    pub leaves: bool,
    /// Whether a word that states its fields can run right before it.
    pub follows_stated: bool,
    pub is_target: bool,
    pub target: Option<u32>,
    /// Its position in `kinds`.
    kind: u32,
    uses: Range<u32>,
}

pub struct Graph {
    pub nodes: Vec<Word>,
    /// Each branch's target and its own index, sorted.
    pub branches: Vec<(u32, u32)>,
    /// The first is for words that do not decode.
    kinds: Vec<Option<ShapeFacts>>,
    uses: Vec<Use>,
}

fn kind(reader: &Reader, shape: usize, word: u128) -> ShapeFacts {
    let (shape, own) = (&reader.shapes[shape], reader.layout.fields(word));
    let takes = |fields: Fields| reader.form(reader.layout.put(fields, word)) == Some(shape.form);
    let timing = shape.timing;
    ShapeFacts {
        timing,
        reuse: shape.reuse,
        hint: shape.hint,
        can_wait: takes(Fields {
            wait: ALL_BARRIERS,
            ..own
        }),
        counts_reads: timing.reads_late
            && takes(Fields {
                read: Some(0),
                ..own
            }),
        counts_writes: timing.writes_late
            && takes(Fields {
                write: Some(0),
                ..own
            }),
    }
}

impl Graph {
    pub fn new(reader: &mut Reader, code: &[u8], is_unstated: &dyn Fn(usize) -> bool) -> Self {
        let count = code.len() / WORD;
        let (mut nodes, mut branches) =
            (Vec::<Word>::with_capacity(count), Vec::<(u32, u32)>::new());
        let (mut kinds, mut uses) = (vec![Some(ShapeFacts::default())], Vec::new());
        // Whether stated words jump where no edge shows.
        let mut jumps_anywhere = false;
        for (index, word) in words(code).enumerate() {
            let (start, form) = (uses.len() as u32, reader.form(word));
            let (mut position, mut reuse, mut flow) = (0, 0, (Flow::Next, None));
            if let Some(form) = form {
                let at = reader.shape(form, word);
                let shape = &reader.shapes[at];
                (position, reuse) = (at + 1, shape.reuse);
                kinds.resize(kinds.len().max(position + 1), None);
                kinds[position].get_or_insert_with(|| kind(reader, at, word));
                reader.uses(shape, word, |it| uses.push(it));
                if shape.may_branch {
                    flow = reader.flow(form, word, index);
                }
            }
            let (flow, target) = (flow.0, flow.1.filter(|&it| it < count).map(|it| it as u32));
            let is_stated = form.is_none() || !is_unstated(index);
            let is_open = matches!(flow, Flow::Jump | Flow::Branch) && target.is_none();
            jumps_anywhere |= is_stated && is_open;
            branches.extend(target.map(|target| (target, index as u32)));
            nodes.push(Word {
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
                kind: position as u32,
                uses: start..uses.len() as u32,
            });
        }
        branches.sort_unstable();
        branches
            .iter()
            .for_each(|it| nodes[it.0 as usize].is_target = true);
        let mut graph = Self {
            nodes,
            branches,
            kinds,
            uses,
        };
        // A call may come back from a stated return.
        let returns = graph.nodes.iter().any(|it| it.is_stated && it.leaves);
        for index in 0..count {
            let is_stated =
                |it: usize| graph.nodes[it].is_stated || returns && graph.nodes[it].leaves;
            graph.nodes[index].follows_stated =
                jumps_anywhere || graph.predecessors(index).any(is_stated);
        }
        graph
    }

    pub fn kind(&self, index: usize) -> &ShapeFacts {
        let kind = self.kinds[self.nodes[index].kind as usize].as_ref();
        kind.expect("each node's kind was added with it")
    }

    pub fn uses(&self, index: usize) -> &[Use] {
        let Range { start, end } = self.nodes[index].uses;
        &self.uses[start as usize..end as usize]
    }

    /// The branches to a word.
    pub fn branches_to(&self, index: usize) -> impl Iterator<Item = usize> {
        let first = match self.nodes[index].is_target {
            true => self.branches.partition_point(|it| (it.0 as usize) < index),
            false => self.branches.len(),
        };
        let own = self.branches[first..]
            .iter()
            .take_while(move |it| it.0 as usize == index);
        own.map(|it| it.1 as usize)
    }

    /// The words that can run right before one.
    pub fn predecessors(&self, index: usize) -> impl Iterator<Item = usize> {
        let before = index.checked_sub(1).filter(|&it| self.nodes[it].goes_on);
        before.into_iter().chain(self.branches_to(index))
    }

    /// The words that can run right after one. Past the end is the count of words.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let node = &self.nodes[index];
        let next = node.goes_on.then_some(index + 1);
        next.into_iter().chain(node.target.map(|it| it as usize))
    }

    /// Whether an unstated word starts only when all that came before it has finished.
    pub fn is_fence(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        node.leaves || node.follows_stated || self.kind(index).timing.overlap == Overlap::Alone
    }

    /// Whether what runs after a word may be stated, or is not in the code at all.
    pub fn hands_over(&self, index: usize) -> bool {
        let is_foreign = |next: usize| self.nodes.get(next).is_none_or(|it| it.is_stated);
        self.nodes[index].leaves || self.successors(index).any(is_foreign)
    }

    /// Puts the nodes' fields in their words.
    pub fn write(&self, layout: &Layout, code: &mut [u8]) {
        for (index, bytes) in code.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
            let (node, word) = (&self.nodes[index], u128::from_le_bytes(*bytes));
            let ShapeFacts { reuse, hint, .. } = *self.kind(index);
            let dropped = if node.reuses { 0 } else { reuse }
                | if node.fields.stall == DRAIN { hint } else { 0 };
            if node.kind != 0 {
                *bytes = layout.put(node.fields, word & !dropped).to_le_bytes();
            }
        }
    }
}
