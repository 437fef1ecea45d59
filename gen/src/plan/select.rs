//! Lays the automata and the rules' programs out as the runtime's flat tables.

use isagen_runtime::select::{Registers, RuleId, Type};
use isagen_runtime::tables::program::Node;
use isagen_runtime::tables::select::{
    Action, Argument, CONSTANT, ConstantTable, ConstraintRow, Leaf, NO_PRODUCTION, OperatorTable,
    Production, Profile as ProfileRow, RuleRow, Shape, Step as StepRow, TypeRow,
};
use isagen_runtime::{Condition, Le16, Le64, Register, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::check::select::Profile;
use crate::check::select::automaton::Table;
use crate::model::pool::{Distinct, Runs, Texts};
use crate::model::select::body::Step;
use crate::model::select::grammar::{Grammar, Holder, MAX_OPERANDS, OperatorKind, Pattern};
use crate::model::select::{Rule, Rules};

view! {
    select::SelectTables {
        profiles: Vec<ProfileRow>,
        conditions: Vec<Condition>,
        types: Vec<TypeRow>,
        registers: Vec<Registers>,
        operators: Vec<Span>,
        transitions: Vec<OperatorTable>,
        constants: Vec<ConstantTable>,
        starts: Vec<Le64>,
        numbers: Vec<Le16>,
        productions: Vec<Production>,
        leaves: Vec<Leaf>,
        steps: Vec<StepRow>,
        arguments: Vec<Argument>,
        nodes: Vec<Node>,
        names: Vec<Span>,
        rules: Vec<RuleRow>,
        constraints: Vec<ConstraintRow>,
        excluded: Vec<(u8, Register)>,
        tied: Vec<(u8, u8)>,
        text: String,
    }
}

rows! {
    select::Profile { name, features, conditions, operators, productions };
    select::TypeRow { name, home };
    select::Registers { class, span };
    select::OperatorTable { shape, count, fields, calls, result, operands, table, views, strides,
        choices, nonterminals };
    select::Shape[Absent, Value, Constant, Inner];
    select::Type(index);
    select::ConstantTable { starts, max, columns, width, states };
    select::Production { rule, cost, leaves, steps, results };
    select::RuleId(index);
    select::Leaf { path, nonterminal };
    select::Step { action, number, arguments };
    select::Action[Emit, Compute, Part, Join, View, Symbol, Modify, Call];
    select::Argument { source, value, class, ty };
    select::Source[Slot, Number, Omitted, Fresh, TiedSlot, TiedNumber];
    select::ConstraintRow { form, excluded, early, distinct, tied };
    select::RuleRow { text, file, line };
}

/// The tables of the description's profiles; empty if those were not built.
pub fn build(description: &Description) -> Data {
    let (rules, sources) = (&description.model.rules, &description.sources);
    let mut tables = Tables::default();
    if description.profiles.is_empty() {
        return tables.data;
    }
    let grammar = &rules.grammar;
    for ty in &grammar.types {
        let fields = grammar.nonterminals[ty.home()].fields.iter();
        let registers = fields.filter_map(|(_, holder)| match holder {
            Holder::Registers(registers) => Some(*registers),
            _ => None,
        });
        let (name, home) = (tables.text.add(&ty.name), tables.registers.add(registers));
        tables.data.types.push(TypeRow { name, home });
    }
    let (text, operators) = (&mut tables.text, grammar.operators.iter());
    tables.data.operators = operators.map(|it| text.add(&it.name)).collect();
    tables.data.names = rules.names.iter().map(|name| text.add(name)).collect();
    for profile in &description.profiles {
        tables.add_profile(rules, profile);
    }
    for &Rule { place, .. } in &rules.rules {
        let words: Vec<&str> = sources.text(place).split_whitespace().collect();
        let text = tables.text.add(&words.join(" "));
        let file = tables.text.add(&sources.file(place).shown);
        let line = sources.line(place) as u32;
        tables.data.rules.push(RuleRow { text, file, line });
    }
    let (mut excluded, mut tied) = (Runs::default(), Runs::default());
    let constraints = rules.constraints.iter().map(|(&form, own)| ConstraintRow {
        form,
        excluded: excluded.add(own.excluded.iter().copied()),
        early: own.early,
        distinct: own.distinct,
        tied: tied.add(own.tied.iter().copied()),
    });
    Data {
        constraints: constraints.collect(),
        excluded: excluded.rows,
        tied: tied.rows,
        conditions: tables.conditions.rows,
        registers: tables.registers.rows,
        starts: tables.starts.rows,
        productions: tables.productions.into_iter().collect(),
        leaves: tables.leaves.rows,
        steps: tables.steps.rows,
        arguments: tables.arguments.rows,
        nodes: super::programs::pack(&rules.expressions),
        text: tables.text.text,
        ..tables.data
    }
}

/// The tables in the making, with the pools that share their rows.
#[derive(Default)]
struct Tables {
    data: Data,
    conditions: Runs<Condition>,
    registers: Runs<Registers>,
    starts: Runs<Le64>,
    productions: Distinct<Production>,
    text: Texts,
    leaves: Runs<Leaf>,
    steps: Runs<StepRow>,
    arguments: Runs<Argument>,
}

impl Tables {
    /// Appends `numbers` to the pool of numbers, and gives where they start.
    fn numbers(&mut self, numbers: impl IntoIterator<Item = usize>) -> u32 {
        let (start, numbers) = (self.data.numbers.len() as u32, numbers.into_iter());
        let numbers = numbers.map(|number| (number as u16).to_le_bytes());
        self.data.numbers.extend(numbers);
        start
    }

    fn add_profile(&mut self, rules: &Rules, profile: &Profile) {
        let (grammar, automaton) = (&rules.grammar, &profile.automaton);
        let mut numbers = vec![usize::from(NO_PRODUCTION); profile.productions.len()];
        let mut calls = vec![false; grammar.operators.len()];
        let mut conditions = Vec::new();
        for &index in &profile.winners {
            numbers[index] = self.add_production(rules, profile, index);
            let (body, pattern) = (profile.body(index), &profile.productions[index].pattern);
            conditions.extend(&body.needs);
            if body.count(Action::Call) > 0 {
                mark_operators(grammar, pattern, &mut calls);
            }
        }
        conditions.sort_unstable();
        conditions.dedup();

        let mut choices = Vec::new();
        for (ty, states) in grammar.types.iter().zip(&automaton.states) {
            choices.push(self.numbers(states.items.iter().flat_map(|items| {
                ty.nonterminals.iter().map(|&nonterminal| {
                    let item = items.iter().find(|item| item.symbol == nonterminal);
                    let production = item.and_then(|item| automaton.rows[item.row?].production);
                    production.map_or(NO_PRODUCTION.into(), |index| numbers[index])
                })
            })));
        }
        let projections = automaton.projections.iter();
        let views = Vec::from_iter(projections.map(|it| self.numbers(it.view_of.iter().copied())));

        let first = self.data.transitions.len() as u32;
        for (index, operator) in grammar.operators.iter().enumerate() {
            let ty = &grammar.types[operator.result];
            let states = &automaton.states[operator.result];
            let operand = |at: usize| Type(operator.operands.get(at).map_or(0, |&ty| ty as u8));
            let mut row = OperatorTable {
                shape: Shape::Absent,
                count: operator.operands.len() as u8,
                fields: 0,
                calls: calls[index],
                result: Type(operator.result as u8),
                operands: std::array::from_fn(operand),
                table: 0,
                views: [0; MAX_OPERANDS],
                strides: [0; MAX_OPERANDS],
                choices: choices[operator.result],
                nonterminals: ty.nonterminals.len() as u8,
            };
            match (operator.kind, &automaton.tables[index], &states.constants) {
                (OperatorKind::Value, ..) if profile.present[index] => {
                    (row.shape, row.table) = (Shape::Value, states.value as u32);
                    row.fields = grammar.nonterminals[ty.home()].fields.len() as u8;
                }
                (OperatorKind::Constant, _, Some((partition, cells))) => {
                    (row.shape, row.fields, row.table) =
                        (Shape::Constant, 1, self.data.constants.len() as u32);
                    let starts = partition.starts.iter().map(|it| it.to_le_bytes());
                    let table = ConstantTable {
                        starts: self.starts.add(starts),
                        max: ty.constants.map_or(0, |(_, max)| max),
                        columns: self.numbers((0..=64).map(|zeros| partition.column(zeros))),
                        width: partition.zeros.len() as u32,
                        states: self.numbers(cells.iter().copied()),
                    };
                    self.data.constants.push(table);
                }
                (_, Some(table), _) => self.add_table(profile, table, &views, &mut row),
                _ => {}
            }
            self.data.transitions.push(row);
        }
        let winners = self.numbers(profile.winners.iter().map(|&it| numbers[it]));
        self.data.profiles.push(ProfileRow {
            productions: Span(winners, profile.winners.len() as u32),
            name: self.text.add(&profile.name),
            features: profile.features,
            conditions: self.conditions.add(conditions),
            operators: Span(first, grammar.operators.len() as u32),
        });
    }

    fn add_table(
        &mut self,
        profile: &Profile,
        table: &Table,
        views: &[u32],
        row: &mut OperatorTable,
    ) {
        let mut size = 1;
        for (position, &projection) in table.projections.iter().enumerate() {
            (row.views[position], row.strides[position]) = (views[projection], size as u32);
            size *= profile.automaton.projections[projection].views.len();
        }
        let mut cells = vec![0; size];
        for (views, state) in &table.transitions {
            let steps = views.iter().zip(row.strides);
            let cell = steps.map(|(view, stride)| view * stride as usize);
            cells[cell.sum::<usize>()] = *state;
        }
        (row.shape, row.table) = (Shape::Inner, self.numbers(cells));
    }

    fn add_production(&mut self, rules: &Rules, profile: &Profile, index: usize) -> usize {
        let (grammar, production) = (&rules.grammar, &profile.productions[index]);
        let step_down = |below, &index: &usize| below << 2 | (index as u32 + 1);
        let (leaves, order) = (
            production.pattern.leaves(),
            rules.leaf_order(&production.pattern),
        );
        let sizes = Vec::from_iter(leaves.iter().map(|(leaf, _)| match **leaf {
            Pattern::Nonterminal { nonterminal, .. } => {
                grammar.nonterminals[nonterminal].fields.len()
            }
            _ => 1,
        }));
        let body = profile.body(index).with_leaves_in(&order, &sizes);
        let leaves = order
            .iter()
            .map(|&it| &leaves[it])
            .map(|(leaf, path)| Leaf {
                path: path.iter().rev().fold(0, step_down),
                nonterminal: match leaf {
                    Pattern::Nonterminal { nonterminal, .. } => {
                        let all = &grammar.types[grammar.type_of(leaf)].nonterminals;
                        all.iter().take_while(|&other| other != nonterminal).count() as u8
                    }
                    _ => CONSTANT,
                },
            });
        let steps = body.steps.iter().filter_map(|step| {
            let Step::Run(action, number, arguments) = step else {
                return None;
            };
            Some(StepRow {
                action: *action,
                number: *number,
                arguments: self.arguments.add(arguments.iter().copied()),
            })
        });
        let results = body.results.iter().map(|result| result.argument());
        let row = Production {
            rule: RuleId(production.rule as u16),
            cost: production.cost,
            leaves: self.leaves.add(leaves),
            steps: self.steps.add(steps),
            results: self.arguments.add(results),
        };
        self.productions.insert_full(row).0
    }
}

/// Marks the operators in `pattern`; for a pattern with none, all that give its type.
fn mark_operators(grammar: &Grammar, pattern: &Pattern, marks: &mut [bool]) {
    if !matches!(pattern, Pattern::Operator { .. }) {
        for (operator, mark) in grammar.operators.iter().zip(&mut *marks) {
            *mark |= operator.result == grammar.type_of(pattern);
        }
    }
    pattern.walk(&mut Vec::new(), &mut |pattern, _| {
        if let Pattern::Operator { operator, .. } = pattern {
            marks[*operator] = true;
        }
    });
}
