//! Walks the matcher's trie against itself, to find the pairs of forms that one sequence of tokens
//! can lead to. It knows nothing of operand values.

use std::rc::Rc;

use indexmap::IndexMap;
use isagen_runtime::FormId;
use isagen_runtime::tables::lexicon::{ANOTHER, Symbol, UNKNOWN};
use isagen_runtime::tables::trie::{Action, Edge, MatchTables};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// In a path, stands for any number.
pub(super) const NUMBER: Symbol = UNKNOWN;

/// A step, and the state within its names, or 0 at its start.
type Position = (u32, u32);

/// What can happen next at a position.
#[derive(Clone, Copy, PartialEq)]
enum Move {
    Literal(Symbol, u32),
    Switch(u32),
    /// The name state, and the step that it is read for.
    Name(u32, u32),
    Number(u32),
    Accept(FormId),
}

/// Tokens that two name states share, and each one's state after them; 0 where its name has ended.
type Shared = Rc<[(Vec<Symbol>, [u32; 2])]>;

struct Walk<'a> {
    tables: &'a MatchTables<'a>,
    edges: FxHashMap<u32, Vec<Edge>>,
    shared: FxHashMap<[u32; 2], Shared>,
    /// The pairs of positions reached, each with the pair and the tokens that led there.
    reached: IndexMap<[Position; 2], (usize, Vec<Symbol>), FxBuildHasher>,
    found: IndexMap<[FormId; 2], usize, FxBuildHasher>,
}

/// The pairs of forms that some line may match both of, each with the tokens of such a line.
pub(super) fn meeting(tables: &MatchTables<'_>, most: usize) -> Vec<([FormId; 2], Vec<Symbol>)> {
    let mut walk = Walk {
        tables,
        edges: FxHashMap::default(),
        shared: FxHashMap::default(),
        reached: IndexMap::default(),
        found: IndexMap::default(),
    };
    for (slot, edge) in tables.edges.iter().enumerate() {
        let edge = Edge(u64::from_le_bytes(*edge));
        if edge.symbol() > ANOTHER && edge.symbol() != Edge::NONE.symbol() {
            walk.edges
                .entry((slot - usize::from(edge.symbol())) as u32)
                .or_default()
                .push(edge);
        }
    }
    for root in tables
        .roots
        .iter()
        .map(|root| u32::from_le_bytes(*root))
        .filter(|&root| root != 0)
    {
        walk.reach([(root, 0); 2], usize::MAX, &[]);
    }
    let (mut index, mut moves) = (0, [Vec::new(), Vec::new()]);
    while let Some((&pair, _)) = walk
        .reached
        .get_index(index)
        .filter(|_| walk.found.len() < most)
    {
        for (position, moves) in pair.into_iter().zip(&mut moves) {
            moves.clear();
            walk.moves(position, moves);
        }
        for (at, &a) in moves[0].iter().enumerate() {
            let others = &moves[1][if pair[0] == pair[1] { at } else { 0 }..];
            others.iter().for_each(|&b| walk.together(a, b, index));
        }
        index += 1;
    }
    let path = |last: usize| {
        let links = std::iter::successors(walk.reached.get_index(last), |(_, link)| {
            walk.reached.get_index(link.0)
        });
        let mut symbols: Vec<_> = links
            .flat_map(|(_, link)| link.1.iter().rev().copied())
            .collect();
        symbols.reverse();
        symbols
    };
    walk.found
        .iter()
        .map(|(&forms, &last)| (forms, path(last)))
        .collect()
}

impl Walk<'_> {
    fn reach(&mut self, [a, b]: [Position; 2], from: usize, tokens: &[Symbol]) {
        self.reached
            .entry([a.min(b), a.max(b)])
            .or_insert_with(|| (from, tokens.to_vec()));
    }

    fn moves(&self, (mut at, state): Position, moves: &mut Vec<Move>) {
        if state != 0 {
            return moves.push(Move::Name(state, at));
        }
        while at != 0 {
            let step = self.tables.step(at);

            let next = match step.action() {
                Action::Literal => Some(Move::Literal(step.argument() as Symbol, at + 1)),
                Action::Switch => Some(Move::Switch(step.argument())),
                Action::Accept => Some(Move::Accept(
                    self.tables.rows[step.argument() as usize].form,
                )),
                Action::Optional => {
                    self.moves((at + 1, 0), moves);
                    self.moves((at + 1 + step.argument() / 64, 0), moves);
                    None
                }
                Action::Name => Some(Move::Name(step.argument(), at)),
                Action::MaybeName => {
                    self.moves((at + 1, 0), moves);
                    Some(Move::Name(step.argument(), at))
                }
                Action::Float | Action::Number => {
                    let names = self.tables.readers[step.argument() as usize].names;
                    moves.extend((names != 0).then_some(Move::Name(names, at)));
                    Some(Move::Number(at + 1))
                }
            };
            moves.extend(next);
            at = step.otherwise();
        }
    }

    fn follow(&self, from: Move, symbol: Symbol) -> [Option<Position>; 2] {
        let edge = |state| self.tables.follow(state, symbol);
        match from {
            Move::Literal(wanted, next) => [(wanted == symbol).then_some((next, 0)), None],
            Move::Switch(state) => [edge(state).map(|edge| (edge.to(), 0)), None],
            Move::Name(state, at) => edge(state)
                .map_or([None; 2], onwards)
                .map(|it| Some(after(at, it?))),
            Move::Number(_) | Move::Accept(_) => [None; 2],
        }
    }

    fn together(&mut self, a: Move, b: Move, from: usize) {
        match (a, b) {
            (Move::Accept(a), Move::Accept(b)) if a != b => {
                self.found.entry([a.min(b), a.max(b)]).or_insert(from);
            }
            (Move::Number(a), Move::Number(b)) => self.reach([(a, 0), (b, 0)], from, &[NUMBER]),
            (Move::Number(_) | Move::Accept(_), _) | (_, Move::Number(_) | Move::Accept(_)) => {}
            (Move::Name(a, at), Move::Name(b, other)) => {
                for (tokens, [a, b]) in self.shared([a, b]).iter() {
                    self.reach([after(at, *a), after(other, *b)], from, tokens);
                }
            }
            (Move::Literal(symbol, _), _) | (_, Move::Literal(symbol, _)) => {
                self.on(symbol, a, b, from)
            }
            (Move::Switch(at), other) | (other, Move::Switch(at)) => {
                let (Move::Name(other, _) | Move::Switch(other)) = other else {
                    return;
                };
                let lists =
                    [at, other].map(|from| self.edges.get(&from).map_or(&[][..], Vec::as_slice));
                let shorter = lists[usize::from(lists[1].len() < lists[0].len())];
                for symbol in shorter.iter().map(|edge| edge.symbol()).collect::<Vec<_>>() {
                    self.on(symbol, a, b, from);
                }
            }
        }
    }

    fn on(&mut self, symbol: Symbol, a: Move, b: Move, from: usize) {
        for a in self.follow(a, symbol).into_iter().flatten() {
            for b in self.follow(b, symbol).into_iter().flatten() {
                self.reach([a, b], from, &[symbol]);
            }
        }
    }

    /// The ways for two name states to go on together until one of their names can end.
    fn shared(&mut self, states: [u32; 2]) -> Shared {
        if let Some(known) = self.shared.get(&states) {
            return Rc::clone(known);
        }
        let mut ways = IndexMap::with_hasher(FxBuildHasher);
        for a in self.edges.get(&states[0]).cloned().unwrap_or_default() {
            let Some(b) = self.tables.follow(states[1], a.symbol()) else {
                continue;
            };
            let next = |edge| onwards(edge).into_iter().flatten();
            for states in next(a).flat_map(|a| next(b).map(move |b| [a, b])) {
                if states.contains(&0) {
                    ways.entry(states).or_insert_with(|| vec![a.symbol()]);
                    continue;
                }
                for (tokens, ends) in self.shared(states).iter() {
                    ways.entry(*ends)
                        .or_insert_with(|| [&[a.symbol()], &tokens[..]].concat());
                }
            }
        }
        let ways: Shared = ways
            .into_iter()
            .map(|(ends, tokens)| (tokens, ends))
            .collect();
        self.shared.insert(states, Rc::clone(&ways));
        ways
    }
}

fn after(at: u32, state: u32) -> Position {
    if state == 0 { (at + 1, 0) } else { (at, state) }
}

/// The states after an edge of a name: 0 if a name ends with it, and the one that longer ones reach.
fn onwards(edge: Edge) -> [Option<u32>; 2] {
    [
        edge.name().map(|_| 0),
        Some(edge.to()).filter(|&state| state != 0),
    ]
}
