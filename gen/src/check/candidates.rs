//! Finds the pairs of templates that can match one sequence of tokens, whatever its numbers are.
//!
//! The templates go into a trie, which is walked against itself. Templates that share a start are
//! so compared once, and most pairs never meet.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::Source;
use super::templates::{SetId, Sets, Step, Token};
use crate::model::Model;

/// From this many pairs of children on, two nodes are compared through an index of first tokens.
const INDEXED: usize = 36;

/// A set that can be taken at a node, and the node after it.
type Child = (SetId, usize);

/// A node of the trie: the steps that some templates start with.
#[derive(Default)]
struct Prefix {
    children: Vec<Child>,
    /// The nodes that are reached from here with no token.
    free: Vec<usize>,
    /// The templates that end here.
    ends: Vec<Source>,
    /// Whether more than one template leads through this node.
    is_shared: bool,
}

/// The templates of all forms. The first nodes are the roots of the spaces.
pub(super) struct Trie {
    nodes: Vec<Prefix>,
    roots: usize,
}

/// The node after a node and a step. An optional part's step comes with all that the part holds, so
/// two parts share a node only if they are the same throughout.
type Edges<'s> = FxHashMap<(usize, &'s [Step]), usize>;

impl Trie {
    pub fn new<'m>(model: &'m Model, sets: &mut Sets<'m>) -> Self {
        let mut templates = Vec::new();
        for (id, form) in model.forms() {
            for (index, template) in form.templates().enumerate() {
                let mut steps = sets.steps(form, template);
                // Templates that differ only in the numbers of their operands share their nodes.
                for step in &mut steps {
                    *step = step.set().map_or(*step, |set| Step::Take(set, None));
                }
                templates.push((form.space.index(), steps, (id, index)));
            }
        }
        let roots = model.spaces.len();
        let nodes = (0..roots).map(|_| Prefix::default()).collect();
        let (mut trie, mut edges) = (Self { nodes, roots }, Edges::default());
        for (root, steps, source) in &templates {
            let end = trie.insert(sets, &mut edges, *root, steps);
            trie.nodes[end].ends.push(*source);
        }
        trie
    }

    /// Adds `steps` below `node`, and gives the node that they lead to.
    fn insert<'s>(
        &mut self,
        sets: &Sets<'_>,
        edges: &mut Edges<'s>,
        mut node: usize,
        mut steps: &'s [Step],
    ) -> usize {
        while let Some(&first) = steps.first() {
            let (own, rest) = steps.split_at(1 + first.optional_len());
            let (parent, fresh) = (node, self.nodes.len());
            let child = *edges.entry((parent, own)).or_insert(fresh);
            self.nodes.extend((child == fresh).then(Prefix::default));
            self.nodes[child].is_shared = child != fresh;
            (node, steps) = (self.insert(sets, edges, child, &own[1..]), rest);
            let parent = &mut self.nodes[parent];
            match first.set() {
                _ if child != fresh => {}
                None => parent.free.extend([child, node]),
                Some(set) => {
                    parent.children.push((set, child));
                    parent
                        .free
                        .extend(sets.sets[set].empty.first().map(|_| child));
                }
            }
        }
        node
    }

    /// The templates that end at `node`. They differ only in the values that they take.
    pub fn ends(&self, node: usize) -> &[Source] {
        &self.nodes[node].ends
    }

    /// The pairs of nodes at which templates end that the same tokens lead to. A node with several
    /// templates is also paired with itself.
    pub fn meeting_ends(&self, sets: &mut Sets<'_>) -> Vec<[usize; 2]> {
        // Each side is at a node, and may have the rest of a name to read before that node.
        let mut open = Vec::from_iter((0..self.roots).map(|root| [(root, None); 2]));
        let (mut seen, mut indexes) = (FxHashSet::default(), FxHashMap::default());
        let mut found = Vec::new();
        while let Some(pair @ [a, b]) = open.pop() {
            let is_alone = a.0 == b.0 && a.0 >= self.roots && !self.nodes[a.0].is_shared;
            if is_alone || !seen.insert([a.min(b), a.max(b)]) {
                continue;
            }
            let rests = pair.map(|(node, rest)| Some((rest?, node)));
            if rests == [None; 2] && pair.iter().all(|it| !self.ends(it.0).is_empty()) {
                found.push([a.0, b.0]);
            }
            for (own, other) in [(a, b), (b, a)].into_iter().filter(|it| it.0.1.is_none()) {
                let free = self.nodes[own.0].free.iter();
                open.extend(free.map(|&next| [(next, None), other]));
            }
            let children = [0, 1].map(|side| match rests[side].as_slice() {
                [] => &self.nodes[pair[side].0].children[..],
                rest => rest,
            });
            let many = usize::from(children[1].len() > children[0].len());
            for own in children[1 - many] {
                let mut others = Cow::from(children[many]);
                if children[0].len() * children[1].len() >= INDEXED {
                    let index = indexes.entry(pair[many].0);
                    let index = index.or_insert_with(|| by_first_token(sets, &others));
                    others = starting_alike(sets, own.0, index).into();
                }
                for other in others.iter() {
                    for meeting in sets.meetings([own.0, other.0]).iter() {
                        open.push([(own.1, meeting.rests[0]), (other.1, meeting.rests[1])]);
                    }
                }
            }
        }
        found
    }
}

/// For each token, the children of one node that have a string which starts with that token.
type Index = FxHashMap<Token, Vec<Child>>;

fn first_tokens<'s>(sets: &'s Sets<'_>, set: SetId) -> impl Iterator<Item = Token> + 's {
    let set = &sets.sets[set];
    set.sorted.iter().map(|&it| set.tokens(it)[0])
}

fn by_first_token(sets: &Sets<'_>, children: &[Child]) -> Index {
    let mut index = Index::default();
    for &child in children {
        first_tokens(sets, child.0).for_each(|it| index.entry(it).or_default().push(child));
    }
    index
}

/// The children in `index` that have a string which starts as one of `set` does.
fn starting_alike(sets: &Sets<'_>, set: SetId, index: &Index) -> Vec<Child> {
    let lists = first_tokens(sets, set).filter_map(|it| index.get(&it));
    let mut children = Vec::from_iter(lists.flatten().copied());
    children.sort_unstable();
    children.dedup();
    children
}
