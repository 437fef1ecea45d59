//! Writes rules as source.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use isagen_gen::model::Model;
use isagen_gen::select::{Constants, Holder, Pattern};

use super::constants::classes;
use super::goal::{Code, Rule};
use super::target::Target;

/// The greatest magnitude that is written in decimal.
const MAX_DECIMAL: u64 = 4096;
/// The longest rule with a block that stays on one line.
const MAX_LINE: usize = 80;

/// A rule as source, in the parts that [`listing`] puts together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    /// The name of the root without its types, the first of those with its dot, and the rest of the
    /// left side.
    left: [String; 3],
    /// The `let`s and the value.
    lines: Vec<String>,
    cost: String,
}

impl Source {
    pub fn new(target: &Target, rule: &Rule) -> Self {
        let (model, grammar) = (target.model, &target.model.rules.grammar);
        // Constants read best last.
        let orders = grammar.orders(&rule.pattern).into_iter();
        let pattern = orders
            .min_by_key(constants_before_others)
            .unwrap_or(rule.pattern.clone());
        let mut writer = Writer {
            model,
            target,
            leaves: BTreeMap::new(),
            lets: Vec::new(),
        };
        let mut left = writer.pattern(&pattern, true);
        let own = &grammar.nonterminals[rule.result];
        if grammar.types[own.ty].home() != rule.result {
            left += &format!(" as {}", own.name);
        }
        let is_chain = matches!(pattern, Pattern::Nonterminal { .. });
        let (base, rest) = left.split_at(left.find(['.', '(']).filter(|_| !is_chain).unwrap_or(0));
        let end = rest
            .strip_prefix('.')
            .and_then(|it| Some(it.find(['.', '('])? + 1));
        let (first, rest) = rest.split_at(end.unwrap_or(0));
        let is_stated = rule.cost as usize != rule.code.forms().len();
        Self {
            left: [base, first, rest].map(str::to_owned),
            lines: writer.body(&rule.code),
            cost: if is_stated {
                format!(" cost {}", rule.cost)
            } else {
                String::new()
            },
        }
    }

    /// The right side, on one line.
    pub fn body(&self) -> String {
        match &self.lines[..] {
            [only] => only.clone(),
            lines => format!("{{ {} }}", lines.join("; ")),
        }
    }

    /// The whole rule, on one line.
    pub fn line(&self) -> String {
        format!(
            "select {} => {}{}",
            self.left.concat(),
            self.body(),
            self.cost
        )
    }
}

/// The source of `rules`, in paragraphs by their roots. Rules that differ only in the type of the
/// root become one.
pub fn listing<'s>(rules: impl Iterator<Item = &'s Source>) -> String {
    let mut merged = IndexMap::<_, Source>::new();
    for rule in rules {
        let [base, first, rest] = &rule.left;
        let known = merged.entry((base, rest, &rule.lines, &rule.cost));
        known
            .and_modify(|it| it.left[1] += &first.replace('.', "|"))
            .or_insert_with(|| rule.clone());
    }
    let mut merged = Vec::from_iter(merged.into_values());
    merged.sort_by_cached_key(|it| {
        let [base, types, _] = it.left.clone();
        (!base.is_empty(), base != "const", base, types)
    });
    let mut text = String::new();
    let mut is_alone = false;
    for paragraph in merged.chunk_by(|a, b| a.left[0] == b.left[0]) {
        // Operators with one rule each share a paragraph.
        let was_alone = std::mem::replace(&mut is_alone, paragraph.len() == 1);
        let adjoins = text.is_empty() || was_alone && is_alone;
        text.extend((!adjoins).then_some('\n'));
        for rule in paragraph {
            text += &match rule.line() {
                line if line.len() <= MAX_LINE || rule.lines.len() == 1 => line + "\n",
                _ => {
                    let (left, lines) = (rule.left.concat(), rule.lines.join("\n"));
                    format!("select {left} => {{\n{lines}\n}}{}\n", rule.cost)
                }
            };
        }
    }
    text
}

/// How often an operand that is a constant or an operator stands before a simpler one.
fn constants_before_others(pattern: &Pattern) -> usize {
    let weight = |it: &Pattern| match it {
        Pattern::Nonterminal { .. } => 0,
        Pattern::Operator { .. } => 1,
        Pattern::Constant { .. } => 2,
    };
    let operands = pattern.operands();
    let own = matches!(operands, [a, b, ..] if weight(a) > weight(b));
    usize::from(own) + operands.iter().map(constants_before_others).sum::<usize>()
}

fn number(number: i64) -> String {
    match number.unsigned_abs() {
        0xff => format!("{}0xff", if number < 0 { "-" } else { "" }),
        0..=MAX_DECIMAL => number.to_string(),
        magnitude => format!("{}{magnitude:#x}", if number < 0 { "-" } else { "" }),
    }
}

struct Writer<'a> {
    model: &'a Model,
    target: &'a Target<'a>,
    /// The name of each leaf that has one, and its nonterminal.
    leaves: BTreeMap<usize, (String, Option<usize>)>,
    lets: Vec<(&'a Code, String)>,
}

impl<'a> Writer<'a> {
    /// Gives `leaf` the first of `names` that is free.
    fn name(&mut self, leaf: usize, names: &[&str], nonterminal: Option<usize>) -> String {
        let is_free = |name: &&&str| self.leaves.values().all(|it| it.0 != **name);
        let name = names
            .iter()
            .find(is_free)
            .map_or(format!("x{leaf}"), |it| it.to_string());
        self.leaves.insert(leaf, (name.clone(), nonterminal));
        name
    }

    fn pattern(&mut self, pattern: &Pattern, is_root: bool) -> String {
        let grammar = &self.model.rules.grammar;
        match *pattern {
            Pattern::Operator {
                operator,
                ref operands,
            } => {
                let operands = Vec::from_iter(operands.iter().map(|it| self.pattern(it, false)));
                format!(
                    "{}({})",
                    grammar.operators[operator].name,
                    operands.join(", ")
                )
            }
            Pattern::Nonterminal { nonterminal, leaf } => {
                let own = &grammar.nonterminals[nonterminal];
                let names: &[_] = match own.fields[..] {
                    [(_, Holder::Symbol)] => &["to"],
                    [_, _, ..] if grammar.types[own.ty].home() != nonterminal => &["at"],
                    _ => &["a", "b", "x", "y"],
                };
                let (name, ty) = (
                    self.name(leaf, names, Some(nonterminal)),
                    &grammar.types[own.ty],
                );
                match (ty.home() == nonterminal, is_root) {
                    (true, false) => name,
                    (false, true) => format!("{name}: {}.{}", own.name, ty.name),
                    _ => format!("{name}: {}", own.name),
                }
            }
            Pattern::Constant { ty, ref set, leaf } => {
                let (ty, mut name) = (&grammar.types[ty], || {
                    self.name(leaf.unwrap_or(0), &["c", "d"], None)
                });
                let bounds = ty.constants.unwrap_or_default();
                let (text, is_any) = match set.nth(0) {
                    Some(only) if set.count() == 1 => (number(only), false),
                    _ if Constants::range(bounds.0, bounds.1).outside(set).is_none() => {
                        (name(), true)
                    }
                    _ => (format!("{}: {}", name(), self.set(set, bounds)), false),
                };
                match (is_root, is_any) {
                    (true, _) => format!("const.{}({text})", ty.name),
                    (false, true) => format!("const({text})"),
                    (false, false) => text,
                }
            }
        }
    }

    /// What a pattern calls `set`, whose type has constants within `bounds`.
    fn set(&self, set: &Constants, bounds: (i64, i64)) -> String {
        let (ranges, zeros) = set.parts();
        let named = self
            .model
            .rules
            .constants
            .iter()
            .map(|it| (it.0.clone(), it.1.of_type(bounds)));
        let name = classes(zeros).chain(named).find(|it| it.1 == *set);
        name.map_or_else(
            || format!("{}..{}", number(ranges[0].0), number(ranges[0].1)),
            |it| it.0,
        )
    }

    /// The lines of a body. An instruction whose result is used twice or in halves gets a name.
    fn body(&mut self, code: &'a Code) -> Vec<String> {
        let (nodes, mut lines) = (code.nodes(), Vec::new());
        let uses = |node: &Code| {
            let weight = |user: &&Code| 1 + usize::from(matches!(user, Code::Half { .. }));
            let count = |user: &&Code| user.arguments().iter().filter(|it| ***it == *node).count();
            nodes
                .iter()
                .map(|user| weight(user) * count(user))
                .sum::<usize>()
        };
        let mut names = 't'..;
        for &node in nodes.iter().filter(|it| matches!(it, Code::Apply(..))) {
            if self.is_flags(node) {
                lines.push(self.value(node));
            } else if uses(node) > 1 {
                let name = String::from_iter(names.next());
                lines.push(format!("let {name} = {}", self.value(node)));
                self.lets.push((node, name));
            }
        }
        lines.extend((!self.is_flags(code)).then(|| self.value(code)));
        lines
    }

    /// Whether `code` gives the flags, which no argument names.
    fn is_flags(&self, code: &Code) -> bool {
        let holder = match *code {
            Code::Apply(form, _) => self.target.instruction(form).output.map(Holder::Registers),
            Code::Field(leaf, field) => self.leaves[&leaf]
                .1
                .map(|it| self.target.ir.holders(it)[field]),
            _ => None,
        };
        self.target
            .ir
            .flags
            .is_some_and(|it| holder == Some(it.holder()))
    }

    fn value(&self, code: &Code) -> String {
        if let Some((_, name)) = self.lets.iter().find(|it| it.0 == code) {
            return name.clone();
        }
        let named = code.arguments().iter().filter(|it| !self.is_flags(it));
        let mut named = Vec::from_iter(named.map(|it| self.value(it)));
        if let Code::Apply(form, _) = *code {
            let positions = &self.target.instruction(form).positions;
            for (text, &position) in named.iter_mut().zip(positions) {
                let operand = &self.model.form(form).operands[position];
                if operand.default.is_some() {
                    *text = format!("{}: {text}", operand.name);
                }
            }
        }
        let mut arguments = named.join(", ");
        for leaf in self.leaves.keys() {
            // All the fields of a leaf, in order, are the leaf.
            let fields =
                Vec::from_iter((0..self.fields(*leaf).len()).map(|it| self.field(*leaf, it)));
            if fields.len() > 1 {
                arguments = arguments.replace(&fields.join(", "), &self.leaves[leaf].0);
            }
        }
        match *code {
            Code::Field(leaf, field) => self.field(leaf, field),
            Code::Register(register) => self.model.registers[register.index()].name.clone(),
            Code::Number(value) => number(value),
            Code::Derived { derivation, leaf } => self
                .target
                .derivations
                .text(derivation, &self.leaves[&leaf].0),
            Code::Half { index, .. } => format!("{arguments}.{}", ["lo", "hi"][index]),
            Code::Condition(class, value) => {
                let mut entries = self.model.class(class).entries.iter();
                let entry = entries.find(|it| it.value == value).map(|it| &it.text);
                let is_name = |it: &&String| it.starts_with(char::is_alphabetic);
                entry
                    .filter(is_name)
                    .map_or(value.to_string(), Clone::clone)
            }
            Code::Pair { class, .. } | Code::View { class, .. } => {
                format!("{}({arguments})", self.model.class(class).name)
            }
            Code::Apply(form, _) => format!("{}({arguments})", self.model.form(form).name),
            Code::Fields(..) if named.len() == 1 => arguments,
            Code::Fields(..) => format!("({arguments})"),
        }
    }

    fn fields(&self, leaf: usize) -> &[(String, Holder)] {
        let nonterminals = &self.model.rules.grammar.nonterminals;
        self.leaves[&leaf]
            .1
            .map_or(&[], |it| &nonterminals[it].fields)
    }

    fn field(&self, leaf: usize, field: usize) -> String {
        match (&self.leaves[&leaf].0, self.fields(leaf)[field].0.as_str()) {
            (name, "") => name.clone(),
            (name, field) => format!("{name}.{field}"),
        }
    }
}
