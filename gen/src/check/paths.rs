//! Walks the matcher's trie against itself, to find the pairs of forms that one sequence of tokens
//! can lead to. It knows nothing of operand values.

use std::rc::Rc;

use indexmap::IndexMap;
use isagen_runtime::FormId;
use isagen_runtime::lex::{Symbol, UNKNOWN};
use isagen_runtime::trie::{Action, Edge, MatchTables};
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
    edges: FxHashMap<u32, Vec<(Symbol, u32)>>,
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
    for edge in tables
        .edges
        .iter()
        .map(|edge| Edge(u64::from_le_bytes(*edge)))
        .filter(|edge| edge.0 != 0)
    {
        let (from, symbol, to) = edge.parts();
        walk.edges.entry(from).or_default().push((symbol, to));
    }
    walk.edges
        .values_mut()
        .for_each(|edges| edges.sort_unstable());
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
            return self.name_moves(at, state, moves);
        }
        while at != 0 {
            let step = self.tables.step(at);
            let names = || self.tables.readers[step.argument() as usize].names;
            let next = match step.action() {
                Action::Literal => Some(Move::Literal(step.argument() as Symbol, at + 1)),
                Action::Switch => Some(Move::Switch(at)),
                Action::Accept => Some(Move::Accept(
                    self.tables.rows[step.argument() as usize].form,
                )),
                Action::Optional => {
                    self.moves((at + 1, 0), moves);
                    self.moves((at + 1 + step.argument() / 64, 0), moves);
                    None
                }
                action => {
                    self.name_moves(at, names(), moves);
                    (action != Action::Name).then_some(Move::Number(at + 1))
                }
            };
            moves.extend(next);
            at = step.otherwise();
        }
    }

    fn name_moves(&self, at: u32, state: u32, moves: &mut Vec<Move>) {
        // Optional parts that may be empty reach a step by many ways.
        if moves.contains(&Move::Name(state, at)) {
            return;
        }
        moves.push(Move::Name(state, at));
        if self.tables.name_state(state).name().is_some() {
            self.moves((at + 1, 0), moves);
        }
    }

    fn follow(&self, from: Move, symbol: Symbol) -> Option<Position> {
        match from {
            Move::Literal(wanted, next) => (wanted == symbol).then_some((next, 0)),
            Move::Switch(at) => Some((self.tables.follow(at, symbol)?, 0)),
            Move::Name(state, at) => Some(after(
                at,
                self.ended(self.tables.follow(Edge::NAME + state, symbol)?),
            )),
            Move::Number(_) | Move::Accept(_) => None,
        }
    }

    /// `state`, or 0 if nothing can follow it.
    fn ended(&self, state: u32) -> u32 {
        if self.tables.name_state(state).goes_on() {
            state
        } else {
            0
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
                let other = match other {
                    Move::Name(state, _) => Edge::NAME + state,
                    Move::Switch(other) => other,
                    _ => at,
                };
                let lists =
                    [at, other].map(|from| self.edges.get(&from).map_or(&[][..], Vec::as_slice));
                let shorter = lists[usize::from(lists[1].len() < lists[0].len())];
                for symbol in shorter.iter().map(|edge| edge.0).collect::<Vec<_>>() {
                    self.on(symbol, a, b, from);
                }
            }
        }
    }

    fn on(&mut self, symbol: Symbol, a: Move, b: Move, from: usize) {
        if let Some(a) = self.follow(a, symbol)
            && let Some(b) = self.follow(b, symbol)
        {
            self.reach([a, b], from, &[symbol]);
        }
    }

    /// The ways for two name states to go on together until one of their names can end.
    fn shared(&mut self, states: [u32; 2]) -> Shared {
        if let Some(known) = self.shared.get(&states) {
            return Rc::clone(known);
        }
        let mut ways = IndexMap::with_hasher(FxBuildHasher);
        for (symbol, a) in self
            .edges
            .get(&(Edge::NAME + states[0]))
            .cloned()
            .unwrap_or_default()
        {
            let Some(b) = self.tables.follow(Edge::NAME + states[1], symbol) else {
                continue;
            };
            if [a, b]
                .iter()
                .any(|&state| self.tables.name_state(state).name().is_some())
            {
                ways.entry([self.ended(a), self.ended(b)])
                    .or_insert_with(|| vec![symbol]);
                continue;
            }
            for (tokens, ends) in self.shared([a, b]).iter() {
                ways.entry(*ends)
                    .or_insert_with(|| [&[symbol], &tokens[..]].concat());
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
