//! Builds the bottom-up tree automaton of a set of productions.
//!
//! A state says, for one node, which symbols can derive it, by which row, and at what cost over the
//! cheapest. Subtracting the cheapest is what keeps the states finite. An operator sees only the
//! symbols that its own rows name, so its table is indexed by those *views* of its operands'
//! states, which are far fewer than the states.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::pool::Distinct;
use crate::model::select::constants::{Constants, Partition};
use crate::model::select::grammar::{
    Grammar, MAX_OPERANDS, Operator, OperatorKind, Pattern, Production,
};

/// The most states that one type may have.
pub(crate) const MAX_STATES: usize = 20_000;
/// The most entries in the tables of all operators.
pub(crate) const MAX_TRANSITIONS: usize = 1_000_000;
/// Costs that are this far apart in one state are taken to be drifting apart without end.
const MAX_SPREAD: u32 = 10_000;

/// The cost of a symbol that does not derive a node. A few of these can be added without overflow.
const NEVER: u32 = u32::MAX / 8;

/// What a state can derive. The grammar's nonterminals come first, under their own numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Nonterminal(usize),
    /// A constant of a type that is in a set.
    Constant(usize, Constants),
    /// An operator inside a pattern, over these symbols.
    Inner(usize, Vec<usize>),
}

/// One step of a derivation: a production or a piece of one, with no nesting.
pub(crate) struct Row {
    pub result: usize,
    pub cost: u32,
    /// The production that this row completes.
    pub production: Option<usize>,
    /// The symbols of the operands or, in a chain row, the one symbol of the same node.
    pub from: Vec<usize>,
    /// Whether the row derives one symbol of a node from another, with no operator.
    pub chain: bool,
}

/// One symbol of a state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub symbol: usize,
    pub cost: u32,
    /// The row that derives the symbol; none at a leaf.
    pub row: Option<usize>,
}

/// How the states of a type look to the operands that name one list of symbols.
#[derive(Default)]
pub(crate) struct Projection {
    pub ty: usize,
    pub symbols: Vec<usize>,
    /// The distinct views: a cost for each symbol.
    pub views: Distinct<Vec<u32>>,
    /// The view of each state.
    pub view_of: Vec<usize>,
    /// Each operator that looks through this projection, with the position of the operand.
    users: Vec<(usize, usize)>,
}

/// The table of one operator.
#[derive(Default)]
pub(crate) struct Table {
    /// Rows, each with its symbols' places in the operands' projections.
    rows: Vec<(usize, [usize; MAX_OPERANDS])>,
    pub projections: Vec<usize>,
    /// The state for each combination of the operands' views.
    pub transitions: Vec<([usize; MAX_OPERANDS], usize)>,
}

/// The states of one type.
#[derive(Default)]
pub(crate) struct States {
    pub items: Distinct<Vec<Item>>,
    /// The state of a value that is already held.
    pub value: usize,
    /// The cells of the type's constants, and the state of each.
    pub constants: Option<(Partition, Vec<usize>)>,
    /// The chain rows of the type.
    chains: Vec<usize>,
    projections: Vec<usize>,
    /// States by their items before the chain rows were applied.
    closed: FxHashMap<Vec<Item>, usize>,
    /// A state for each distinct list of costs; those with the same costs have the same views.
    by_costs: FxHashMap<Vec<(usize, u32)>, usize>,
}

/// The automaton of one profile.
pub(crate) struct Automaton {
    pub symbols: Distinct<Symbol>,
    pub rows: Vec<Row>,
    pub projections: Vec<Projection>,
    /// The table of each operator; none for a leaf and for an operator that the profile leaves out.
    pub tables: Vec<Option<Table>>,
    /// The states of each type.
    pub states: Vec<States>,
    /// How many entries the tables have so far.
    transitions: usize,
}

/// The automaton would pass a limit.
pub(crate) struct TooLarge {
    /// The productions that are most to blame.
    pub productions: Vec<usize>,
    /// Whether the cause is costs that drift apart as trees grow.
    pub is_drifting: bool,
}

impl Automaton {
    /// Builds the automaton of `productions`, which are in order of preference. `present` says
    /// which operators trees may hold.
    pub fn build(
        grammar: &Grammar,
        productions: &[Production],
        present: &[bool],
    ) -> Result<Self, TooLarge> {
        let table = |(operator, &present): (&Operator, &bool)| {
            (present && operator.kind == OperatorKind::Inner).then(Table::default)
        };
        let mut automaton = Self {
            symbols: (0..grammar.nonterminals.len())
                .map(Symbol::Nonterminal)
                .collect(),
            rows: Vec::new(),
            projections: Vec::new(),
            tables: grammar.operators.iter().zip(present).map(table).collect(),
            states: grammar.types.iter().map(|_| States::default()).collect(),
            transitions: 0,
        };
        for (index, production) in productions.iter().enumerate() {
            automaton.add_production(grammar, index, production);
        }
        automaton.share_projections(grammar);
        automaton.add_leaves(grammar, present)?;
        let mut done = vec![0; grammar.types.len()];
        while let Some(ty) = (0..done.len()).find(|&ty| done[ty] < automaton.states[ty].items.len())
        {
            automaton.project(grammar, ty, done[ty])?;
            done[ty] += 1;
        }
        Ok(automaton)
    }

    /// What `state` of the type `ty` says of `symbol`, if the symbol derives it.
    pub fn item(&self, ty: usize, state: usize, symbol: usize) -> Option<&Item> {
        self.states[ty].items[state]
            .iter()
            .find(|it| it.symbol == symbol)
    }

    fn add_production(&mut self, grammar: &Grammar, index: usize, production: &Production) {
        let (pattern, result) = (&production.pattern, production.result);
        let row = match *pattern {
            Pattern::Operator { operator, .. } => {
                let from = self.operand_symbols(pattern);
                self.add_row(Some(operator), result, from)
            }
            _ => {
                let (from, ty) = (self.symbol(pattern), grammar.nonterminals[result].ty);
                self.states[ty].chains.push(self.rows.len());
                self.add_row(None, result, vec![from])
            }
        };
        (row.cost, row.production) = (production.cost, Some(index));
    }

    /// Adds a row of `operator`, or else a chain row, that costs nothing and completes nothing.
    fn add_row(&mut self, operator: Option<usize>, result: usize, from: Vec<usize>) -> &mut Row {
        let index = self.rows.len();
        if let Some(table) = operator.and_then(|operator| self.tables[operator].as_mut()) {
            table.rows.push((index, [0; MAX_OPERANDS]));
        }
        self.rows.push(Row {
            result,
            cost: 0,
            production: None,
            from,
            chain: operator.is_none(),
        });
        &mut self.rows[index]
    }

    fn operand_symbols(&mut self, pattern: &Pattern) -> Vec<usize> {
        Vec::from_iter(pattern.operands().iter().map(|it| self.symbol(it)))
    }

    /// The symbol that derives the trees which `pattern` matches.
    fn symbol(&mut self, pattern: &Pattern) -> usize {
        let symbol = match *pattern {
            Pattern::Nonterminal { nonterminal, .. } => return nonterminal,
            Pattern::Constant { ty, ref set, .. } => Symbol::Constant(ty, set.clone()),
            Pattern::Operator { operator, .. } => {
                Symbol::Inner(operator, self.operand_symbols(pattern))
            }
        };
        let (index, is_new) = self.symbols.insert_full(symbol.clone());
        if let (true, Symbol::Inner(operator, from)) = (is_new, symbol) {
            self.add_row(Some(operator), index, from);
        }
        index
    }

    /// Gives each operand of each table a projection, which operands that name the same symbols
    /// share.
    fn share_projections(&mut self, grammar: &Grammar) {
        let mut shared = Distinct::default();
        for (operator, table) in self.tables.iter_mut().enumerate() {
            let Some(table) = table else { continue };
            for (position, &ty) in grammar.operators[operator].operands.iter().enumerate() {
                let named = table.rows.iter().map(|it| self.rows[it.0].from[position]);
                let symbols = Vec::from_iter(BTreeSet::from_iter(named));
                for (row, places) in &mut table.rows {
                    let symbol = self.rows[*row].from[position];
                    places[position] = symbols.partition_point(|&other| other < symbol);
                }
                let (index, new) = shared.insert_full((ty, symbols.clone()));
                if new {
                    self.projections.push(Projection {
                        ty,
                        symbols,
                        ..Projection::default()
                    });
                    self.states[ty].projections.push(index);
                }
                self.projections[index].users.push((operator, position));
                table.projections.push(index);
            }
        }
    }

    /// Adds the states of values, of constants and of the operators that have no operands.
    fn add_leaves(&mut self, grammar: &Grammar, present: &[bool]) -> Result<(), TooLarge> {
        let leaf = |symbol| Item {
            symbol,
            cost: 0,
            row: None,
        };
        for (index, ty) in grammar.types.iter().enumerate() {
            self.states[index].value = self.state(index, vec![leaf(ty.home())])?;
            let mut operators = grammar.operators.iter().zip(present);
            let occurs = operators.any(|(operator, &present)| {
                present && operator.result == index && operator.kind == OperatorKind::Constant
            });
            let Some((low, high)) = ty.constants.filter(|_| occurs) else {
                continue;
            };
            let (symbols, sets): (Vec<usize>, Vec<&Constants>) = (self.symbols.iter().enumerate())
                .filter_map(|(number, symbol)| match symbol {
                    Symbol::Constant(ty, set) if *ty == index => Some((number, set)),
                    _ => None,
                })
                .unzip();
            let partition = Partition::new(low, high, &sets);
            let items = |value: i64| -> Vec<Item> {
                let holding = symbols.iter().zip(&sets).filter(|it| it.1.contains(value));
                holding.map(|(&symbol, _)| leaf(symbol)).collect()
            };
            let cells = Vec::from_iter(partition.members.iter().map(|it| it.map(items)));
            let states = (cells.into_iter())
                .map(|items| items.map_or(Ok(0), |items| self.state(index, items)))
                .collect::<Result<_, _>>()?;
            self.states[index].constants = Some((partition, states));
        }
        for operator in 0..self.tables.len() {
            if self.tables[operator].is_some() && grammar.operators[operator].operands.is_empty() {
                self.add_transition(grammar, operator, [0; MAX_OPERANDS])?;
            }
        }
        Ok(())
    }

    /// Finds each view of a state, and fills in the tables for those that are new.
    fn project(&mut self, grammar: &Grammar, ty: usize, state: usize) -> Result<(), TooLarge> {
        let states = &mut self.states[ty];
        let costs = Vec::from_iter(states.items[state].iter().map(|it| (it.symbol, it.cost)));
        let alike = *states.by_costs.entry(costs.clone()).or_insert(state);
        if alike != state {
            for &index in &states.projections {
                let view_of = &mut self.projections[index].view_of;
                view_of.push(view_of[alike]);
            }
            return Ok(());
        }
        let mut cost_of = vec![NEVER; self.symbols.len()];
        for (symbol, cost) in costs {
            cost_of[symbol] = cost;
        }
        for index in states.projections.clone() {
            let projection = &mut self.projections[index];
            let costs = projection.symbols.iter().map(|&symbol| cost_of[symbol]);
            let least = costs.clone().min().unwrap_or(0);
            let view = Vec::from_iter(costs.map(|it| if it == NEVER { it } else { it - least }));
            let (view, new) = projection.views.insert_full(view);
            projection.view_of.push(view);
            if new {
                for (operator, position) in projection.users.clone() {
                    self.extend_table(grammar, operator, position)?;
                }
            }
        }
        Ok(())
    }

    /// Combines the newest view of one operand with the views of the others.
    fn extend_table(
        &mut self,
        grammar: &Grammar,
        operator: usize,
        position: usize,
    ) -> Result<(), TooLarge> {
        let projections = &self.table(operator).projections;
        let mut ranges: [_; MAX_OPERANDS] = std::array::from_fn(|_| 0..1);
        for (other, &projection) in projections.iter().enumerate() {
            let count = self.projections[projection].views.len();
            // An earlier operand with the same projection has already met the newest view.
            let met = other < position && projection == projections[position];
            ranges[other] = match other == position {
                true => count - 1..count,
                false => 0..count - usize::from(met),
            };
        }
        for first in ranges[0].clone() {
            for second in ranges[1].clone() {
                for third in ranges[2].clone() {
                    self.add_transition(grammar, operator, [first, second, third])?;
                }
            }
        }
        Ok(())
    }

    /// Adds the entry of the table of `operator` for these `views` of its operands.
    fn add_transition(
        &mut self,
        grammar: &Grammar,
        operator: usize,
        views: [usize; MAX_OPERANDS],
    ) -> Result<(), TooLarge> {
        self.transitions += 1;
        if self.transitions > MAX_TRANSITIONS {
            return Err(self.blame());
        }
        let table = self.table(operator);
        let mut costs: [&[u32]; MAX_OPERANDS] = [&[0]; MAX_OPERANDS];
        for (position, &projection) in table.projections.iter().enumerate() {
            costs[position] = &self.projections[projection].views[views[position]];
        }
        let mut items = Vec::new();
        for &(row, [first, second, third]) in &table.rows {
            let operands = costs[0][first] + costs[1][second] + costs[2][third];
            if operands < NEVER {
                improve(&mut items, &self.rows, row, operands);
            }
        }
        let state = self.state(grammar.operators[operator].result, items)?;
        if let Some(table) = &mut self.tables[operator] {
            table.transitions.push((views, state));
        }
        Ok(())
    }

    /// The state of a node from what its operator's rows derive.
    fn state(&mut self, ty: usize, mut items: Vec<Item>) -> Result<usize, TooLarge> {
        let least = items.iter().map(|item| item.cost).min().unwrap_or(0);
        items.iter_mut().for_each(|item| item.cost -= least);
        let states = &mut self.states[ty];
        if let Some(&state) = states.closed.get(&items) {
            return Ok(state);
        }
        let open = items.clone();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &chain in &states.chains {
                let wanted = self.rows[chain].from[0];
                if let Some(&Item { cost, .. }) = items.iter().find(|it| it.symbol == wanted) {
                    changed |= improve(&mut items, &self.rows, chain, cost);
                }
            }
        }
        items.sort_unstable_by_key(|item| item.symbol);
        let is_drifting = items.iter().any(|item| item.cost > MAX_SPREAD);
        let (state, _) = states.items.insert_full(items);
        states.closed.insert(open, state);
        if is_drifting || state >= MAX_STATES {
            return Err(self.blame());
        }
        Ok(state)
    }

    fn table(&self, operator: usize) -> &Table {
        self.tables[operator]
            .as_ref()
            .expect("only operators with a table have projections")
    }

    /// If some symbol has been seen at very many costs, blames the rules of the state where it is
    /// dearest. Otherwise blames those of the largest table.
    fn blame(&self) -> TooLarge {
        let mut costs = vec![BTreeMap::new(); self.symbols.len()];
        for items in self.states.iter().flat_map(|states| &states.items) {
            for item in items {
                costs[item.symbol].entry(item.cost).or_insert(items);
            }
        }
        let is_drifting = |costs: &&BTreeMap<u32, _>| {
            costs.len() > 100 || costs.keys().any(|&cost| cost > MAX_SPREAD)
        };
        let drifting = costs.iter().filter(is_drifting);
        let state = drifting
            .filter_map(BTreeMap::last_key_value)
            .max_by_key(|it| *it.0);
        let largest = self
            .tables
            .iter()
            .flatten()
            .max_by_key(|it| it.transitions.len());
        let rows: Vec<usize> = match state {
            Some((_, items)) => items.iter().filter_map(|item| item.row).collect(),
            None => Vec::from_iter(largest.iter().flat_map(|it| &it.rows).map(|it| it.0)),
        };
        let productions = rows.iter().filter_map(|&row| self.rows[row].production);
        TooLarge {
            productions: productions.collect(),
            is_drifting: state.is_some(),
        }
    }
}

/// Adds to `items` what `row` derives from symbols that cost `from`, and says whether that was
/// strictly cheaper. Ties so go to the earlier row, and chains end.
fn improve(items: &mut Vec<Item>, rows: &[Row], row: usize, from: u32) -> bool {
    let item = Item {
        symbol: rows[row].result,
        cost: rows[row].cost + from,
        row: Some(row),
    };
    match items.iter_mut().find(|known| known.symbol == item.symbol) {
        Some(known) if known.cost <= item.cost => return false,
        Some(known) => *known = item,
        None => items.push(item),
    }
    true
}
