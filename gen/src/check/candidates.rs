//! Finds the templates that one sequence of tokens can match both of, whatever its numbers are.
//!
//! The templates go into a trie, which is walked against itself. Templates that share a start are
//! so compared once, and most pairs never meet.

use isagen_runtime::FormId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::templates::{SetId, Sets, Step, Token};
use crate::model::Model;
use crate::model::pool::Distinct;

/// From this many pairs of children on, two nodes are compared through an index of first tokens.
const INDEXED: usize = 36;

#[derive(Default)]
struct Prefix {
    /// The sets that can be taken here, and the node after each.
    children: Vec<(SetId, usize)>,
    /// The nodes that are reached with no token.
    free: Vec<usize>,
    /// The forms whose templates end here, each with the index of that template.
    ends: Vec<(FormId, usize)>,
    /// Whether more than one template leads through it.
    is_shared: bool,
}

/// A node, and what is left of a name that has to be read before it.
type Cursor = (usize, Option<SetId>);

/// The templates of all forms.
pub(super) struct Trie {
    nodes: Vec<Prefix>,
    roots: usize,
}

impl Trie {
    pub fn new<'m>(model: &'m Model, sets: &mut Sets<'m>) -> Self {
        let mut nodes = Vec::from_iter(model.spaces.iter().map(|_| Prefix::default()));
        let (mut edges, mut parts) = (FxHashMap::default(), Distinct::default());
        let (mut steps, mut skips) = (Vec::new(), Vec::new());
        for (id, form) in model.forms() {
            for (index, template) in form.templates().enumerate() {
                steps.clear();
                sets.steps(form, template, &mut steps);
                let mut node = form.space.index();
                for (at, step) in steps.iter().enumerate() {
                    // Two optional parts share a node only if all their steps are the same.
                    let key = match *step {
                        Step::Optional(len) => Err(parts
                            .insert_full(Vec::from_iter(steps[at..=at + len].iter().map(shape)))
                            .0),
                        _ => shape(step),
                    };
                    let (parent, fresh) = (node, nodes.len());
                    node = *edges.entry((parent, key)).or_insert(fresh);
                    if node != fresh {
                        nodes[node].is_shared = true;
                    } else {
                        nodes.push(Prefix::default());
                        nodes[parent]
                            .children
                            .extend(key.ok().map(|set| (set, node)));
                        if key.map_or(true, |set| !sets.sets[set].empty.is_empty()) {
                            nodes[parent].free.push(node);
                        }
                        if let Step::Optional(len) = step {
                            skips.push((at + len, parent));
                        }
                    }
                    while let Some((_, from)) = skips.pop_if(|(last, _)| *last == at) {
                        nodes[from].free.push(node);
                    }
                }
                nodes[node].ends.push((id, index));
            }
        }
        Self {
            nodes,
            roots: model.spaces.len(),
        }
    }

    /// The templates that end at `node`. They differ only in the values that they take.
    pub fn ends(&self, node: usize) -> &[(FormId, usize)] {
        &self.nodes[node].ends
    }

    /// The pairs of nodes with templates that the same tokens lead to; one with several is also
    /// paired with itself.
    pub fn meeting_ends(&self, sets: &mut Sets<'_>) -> Vec<[usize; 2]> {
        let mut open = Vec::from_iter((0..self.roots).map(|root| [(root, None); 2]));
        let (mut seen, mut found, mut indexes) =
            (FxHashSet::default(), Vec::new(), FxHashMap::default());
        while let Some(pair @ [a, b]) = open.pop() {
            let is_alone = a.0 == b.0 && a.0 >= self.roots && !self.nodes[a.0].is_shared;
            if is_alone || !seen.insert([a.min(b), a.max(b)]) {
                continue;
            }
            if pair
                .iter()
                .all(|it| it.1.is_none() && !self.nodes[it.0].ends.is_empty())
            {
                found.push([a.0, b.0]);
            }
            for (own, other) in [(a, b), (b, a)].into_iter().filter(|it| it.0.1.is_none()) {
                open.extend(
                    self.nodes[own.0]
                        .free
                        .iter()
                        .map(|&next| [(next, None), other]),
                );
            }
            let rests = pair.map(|(node, rest): Cursor| rest.map(|set| (set, node)));
            let children = [0, 1].map(|side| match &rests[side] {
                Some(rest) => std::slice::from_ref(rest),
                None => &self.nodes[pair[side].0].children[..],
            });
            let many = usize::from(children[1].len() > children[0].len());
            for own in children[1 - many] {
                let narrowed;
                let mut others = children[many];
                if children[0].len() * children[1].len() >= INDEXED {
                    let index = indexes
                        .entry(pair[many].0)
                        .or_insert_with(|| by_first_token(sets, others));
                    narrowed = starting_alike(sets, own.0, index);
                    others = &narrowed;
                }
                for other in others {
                    let meetings = sets.meetings([own.0, other.0]);
                    open.extend(
                        meetings
                            .iter()
                            .map(|it| [(own.1, it.rests[0]), (other.1, it.rests[1])]),
                    );
                }
            }
        }
        found
    }
}

/// The set that `step` takes, or else the length of its optional part.
fn shape(step: &Step) -> Result<SetId, usize> {
    match *step {
        Step::Take(set, _) | Step::Again(set, _) => Ok(set),
        Step::Optional(len) => Err(len),
    }
}

type Index = FxHashMap<Token, Vec<(SetId, usize)>>;

fn first_tokens(sets: &Sets<'_>, set: SetId) -> Vec<Token> {
    let set = &sets.sets[set];
    let mut tokens = Vec::from_iter(set.sorted.iter().map(|&it| set.tokens(it)[0]));
    tokens.dedup();
    tokens
}

fn by_first_token(sets: &Sets<'_>, children: &[(SetId, usize)]) -> Index {
    let mut index = Index::default();
    for &child in children {
        first_tokens(sets, child.0)
            .into_iter()
            .for_each(|it| index.entry(it).or_default().push(child));
    }
    index
}

fn starting_alike(sets: &Sets<'_>, set: SetId, index: &Index) -> Vec<(SetId, usize)> {
    let lists = first_tokens(sets, set)
        .into_iter()
        .filter_map(|it| index.get(&it));
    let mut children = Vec::from_iter(lists.flatten().copied());
    children.sort_unstable();
    children.dedup();
    children
}
