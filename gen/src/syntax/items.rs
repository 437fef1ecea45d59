//! Builds the definitions at the top of a file.

use pest::iterators::Pairs;

use super::expression::number_at;
use super::tree::{
    Alternative, Attribute, Class, Cpu, Datum, Entry, Enum, Expr, Feature, Field, Function,
    Include, Modifier, Name, OperandDefinition, Record, Registers,
};
use super::{Builder, Pair, Rule};

/// The children of a pair that carry meaning: not its keywords, signs or doc comments.
pub(crate) struct Children<'i>(std::iter::Peekable<Pairs<'i, Rule>>);

impl<'i> Children<'i> {
    pub fn of(pair: Pair<'i>) -> Self {
        Self(pair.into_inner().peekable())
    }

    /// The next child, if it is a `rule`.
    pub fn take_if(&mut self, rule: Rule) -> Option<Pair<'i>> {
        while self.0.next_if(|pair| is_noise(pair.as_rule())).is_some() {}
        self.0.next_if(|pair| pair.as_rule() == rule)
    }
}

impl<'i> Iterator for Children<'i> {
    type Item = Pair<'i>;

    fn next(&mut self) -> Option<Pair<'i>> {
        self.0.find(|pair| !is_noise(pair.as_rule()))
    }
}

#[rustfmt::skip]
fn is_noise(rule: Rule) -> bool {
    use Rule::*;
    matches!(
        rule,
        doc | close_quote | open_brace | close_brace | open_paren | close_paren | close_bracket
            | close_angle | colon | comma | equals | kw_also | kw_attribute | kw_bits | kw_called
            | kw_class | kw_constant | kw_cpu | kw_dwarf | kw_each | kw_enum | kw_example
            | kw_feature | kw_fn | kw_form | kw_if | kw_ignore | kw_implies | kw_include | kw_low
            | kw_means | kw_modifier | kw_needs | kw_on | kw_operand | kw_pairs | kw_registers
            | kw_syntax | kw_when | kw_where
    )
}

/// Gathers the lines of a doc comment until the definition that they document comes.
#[derive(Default)]
pub(super) struct Docs(String);

impl Docs {
    /// The doc comment of `pair`; `None` if `pair` is itself a line of one.
    pub fn before(&mut self, pair: &Pair<'_>) -> Option<String> {
        if pair.as_rule() != Rule::doc {
            self.0.pop();
            return Some(std::mem::take(&mut self.0));
        }
        self.0
            .extend([pair.as_str().trim_start_matches('/').trim(), "\n"]);
        None
    }
}

impl Builder<'_> {
    pub(super) fn items<'i>(&mut self, pairs: impl Iterator<Item = Pair<'i>>) {
        let mut docs = Docs::default();
        let mut selection = std::mem::take(&mut self.definitions.selection);
        for pair in pairs {
            let Some(doc) = docs.before(&pair) else {
                continue;
            };
            match pair.as_rule() {
                Rule::EOI => {}
                Rule::broken => self.broken(&pair, Rule::one_item),
                Rule::junk => {
                    let start = pair.as_span().start();
                    self.unexpected(start, "a definition on a new line", start)
                }
                Rule::example => self.example(pair),
                Rule::type_item
                | Rule::operator_item
                | Rule::meaning_item
                | Rule::hold_item
                | Rule::nonterminal_item
                | Rule::constants_item
                | Rule::profile_item
                | Rule::select_item => drop(self.rule_item(&pair, &mut selection)),
                Rule::inst | Rule::alias | Rule::group | Rule::space => {
                    let members = self.members(pair, &doc);
                    self.definitions.members.extend(members);
                }
                _ => drop(self.item(pair, doc)),
            }
        }
        self.definitions.selection = selection;
    }

    fn function(&mut self, name: Name, mut rest: Children<'_>) -> Option<()> {
        let (mut parameters, mut result) = (Vec::new(), None);
        for part in rest.next()?.into_inner() {
            match part.as_rule() {
                Rule::typed => parameters.extend(self.variable(part)),
                Rule::number => result = Some(self.expr(part)),
                _ => {}
            }
        }
        let body = rest.next()?;
        let sees_state = body.as_rule() == Rule::does;
        let body = match sees_state {
            true => self.steps(body.into_inner()).pop()?,
            false => self.expr(body),
        };
        self.definitions.functions.push(Function {
            sees_state,
            name,
            parameters,
            result,
            body,
        });
        Some(())
    }

    fn class(&mut self, doc: String, name: Name, rest: Children<'_>) {
        let mut class = Class {
            doc,
            name,
            words: Vec::new(),
            constraint: None,
        };
        for word in rest {
            match word.as_rule() {
                Rule::constraint => class.constraint = self.exprs(word).pop(),
                _ => class.words.push(self.expr(word)),
            }
        }
        self.definitions.classes.push(class);
    }

    fn item(&mut self, pair: Pair<'_>, doc: String) -> Option<()> {
        let (rule, mut rest) = (pair.as_rule(), Children::of(pair));
        let first = rest.next()?;
        let (shipped, name) = (first.as_rule() == Rule::name, self.string(first));
        let mut names = |rule| rest.take_if(rule).map_or(Vec::new(), |it| self.names(it));
        let (parameters, features) = (names(Rule::parameters), names(Rule::names));
        match rule {
            Rule::include => self.includes.push(Include { name, shipped }),
            Rule::feature => {
                let when = rest.next().map(|when| self.expr(when));
                self.definitions.features.push(Feature {
                    doc,
                    name,
                    implies: features,
                    when,
                });
            }
            Rule::cpu => self.definitions.cpus.push(Cpu { name, features }),
            Rule::function => self.function(name, rest)?,
            Rule::modifier => {
                let template = self.template(rest.next()?);
                let formula = rest.next().map(|formula| self.expr(formula));
                self.definitions.modifiers.push(Modifier {
                    name,
                    template,
                    formula,
                });
            }
            Rule::attribute => {
                let values = rest.map(|value| self.name(&value)).collect();
                let attribute = Attribute { doc, name, values };
                self.definitions.attributes.push(attribute);
            }
            Rule::registers => self.registers(doc, name, rest)?,
            Rule::enumeration => {
                let entries = rest.filter_map(|entry| self.entry(entry)).collect();
                self.definitions.enums.push(Enum {
                    doc,
                    name,
                    columns: parameters,
                    entries,
                });
            }
            Rule::class => self.class(doc, name, rest),
            Rule::operand => {
                let all = match rest.take_if(Rule::single) {
                    Some(single) => vec![single],
                    None => Children::of(rest.next()?).collect(),
                };
                let alternatives = all
                    .into_iter()
                    .flat_map(|it| self.alternative(it))
                    .collect();
                let definition = OperandDefinition {
                    doc,
                    name,
                    parameters,
                    alternatives,
                };
                self.definitions.operands.push(definition);
            }
            _ => {
                let record = Record {
                    doc,
                    kind: name,
                    name: rest.take_if(Rule::name).map(|name| self.name(&name)),
                    when: rest.take_if(Rule::test).map(|when| self.expr(when)),
                    fields: self.fields(rest.next()?),
                };
                self.definitions.records.push(record);
            }
        }
        Some(())
    }

    fn registers(&mut self, doc: String, name: Name, mut rest: Children<'_>) -> Option<()> {
        let mut class = Registers {
            doc,
            name,
            width: self.number(&rest.next()?),
            entries: self.entries(rest.next()?),
            ..Registers::default()
        };
        for property in rest {
            let (rule, value) = (property.as_rule(), Children::of(property).next()?);
            match rule {
                Rule::also => class.also.extend(self.entries(value)),
                Rule::constants => class.constants.extend(self.entries(value)),
                Rule::dwarf => class.dwarf = Some(self.number(&value)),
                Rule::low => class.low = Some(self.name(&value)),
                _ => class.called = Some(self.string(value).text),
            }
        }
        self.definitions.registers.push(class);
        Some(())
    }

    fn entries(&mut self, pair: Pair<'_>) -> Vec<Entry> {
        Children::of(pair)
            .filter_map(|entry| self.entry(entry))
            .collect()
    }

    fn entry(&mut self, pair: Pair<'_>) -> Option<Entry> {
        let has_choices = pair.as_rule() == Rule::choices;
        let mut children = Children::of(pair);
        let mut entry = Entry {
            has_choices,
            first: self.string(children.next()?),
            ..Entry::default()
        };
        for child in children {
            match child.as_rule() {
                Rule::template => entry.pairs = Some(self.template(child)),
                Rule::arguments => entry.arguments = self.exprs(child),
                Rule::code => entry.code = Some(self.code(child)?),
                Rule::test => entry.condition = Some(self.expr(child)),
                _ => entry.last = Some(self.string(child)),
            }
        }
        Some(entry)
    }

    fn code(&mut self, pair: Pair<'_>) -> Option<Expr> {
        let inner = pair.clone().into_inner().next()?;
        Some(match inner.as_rule() {
            Rule::number => number_at(self.number(&pair), self.place(&pair)),
            _ => self.expr(inner),
        })
    }

    fn alternative(&mut self, pair: Pair<'_>) -> Option<Alternative> {
        let mut parts = Children::of(pair);
        let name = parts.take_if(Rule::name);
        Some(Alternative {
            name: name.map_or_else(Name::default, |it| self.name(&it)),
            template: self.template(parts.next()?),
            statements: parts.next().map_or(Vec::new(), |it| self.body(it, None)),
        })
    }

    fn fields(&mut self, pair: Pair<'_>) -> Vec<Field> {
        let fields = Children::of(pair).filter_map(|field| {
            let mut children = Children::of(field);
            let key = self.name(&children.next()?);
            let flag = Datum::Expr(number_at(1, key.place));
            Some(Field {
                value: children.next().map_or(flag, |value| self.datum(value)),
                key,
            })
        });
        fields.collect()
    }

    fn datum(&mut self, pair: Pair<'_>) -> Datum {
        let place = self.place(&pair);
        match pair.as_rule() {
            Rule::positions => Datum::Positions(self.positions(pair)),
            Rule::list => Datum::List(Children::of(pair).map(|it| self.datum(it)).collect(), place),
            Rule::fields => Datum::Record(self.fields(pair), place),
            _ => Datum::Expr(self.expr(pair)),
        }
    }
}
