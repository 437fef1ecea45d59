//! Templates as sequences of steps, each of which takes one of a set of token strings.
//!
//! A word or a sign is a set of one string, a register class has a string for each name, and all
//! numbers are one token. Where two templates read the same line, one can be partway through a
//! name; the rest of that name is then a set of its own.

use std::rc::Rc;

use indexmap::IndexMap;
use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{ClassId, Condition};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::pool::Distinct;
use crate::model::{Form, Model, Part, tokens};

/// A word or a sign, or [`NUMBER`].
pub(super) type Token = u32;
/// The token that stands for any number or expression.
pub(super) const NUMBER: Token = 0;

/// The position of a [`Set`].
pub(super) type SetId = usize;

/// One string of a set.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Choice<'m> {
    pub tokens: Vec<Token>,
    /// If it is an entry of a class, that entry's text, value and condition.
    pub text: &'m str,
    pub value: u16,
    pub needs: Condition,
}

/// The strings that one step takes.
pub(super) struct Set<'m> {
    pub choices: Vec<Choice<'m>>,
    /// The positions of the choices that have tokens, sorted by those.
    pub sorted: Vec<u32>,
    /// The positions of the choices that have none.
    pub empty: Vec<u32>,
}

/// A piece of a template.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// Takes a string of the set, which may be the value of the operand with this index.
    Take(SetId, Option<u8>),
    /// Takes a string for an operand that was read before, and has to have the same value.
    Again(SetId, u8),
    /// This many steps that follow may be left out.
    Optional(usize),
}

impl Step {
    pub fn set(self) -> Option<SetId> {
        match self {
            Self::Take(set, _) | Self::Again(set, _) => Some(set),
            Self::Optional(_) => None,
        }
    }
}

/// Strings of two sets in which one is the start of the other, or all of it.
pub(super) struct Meeting {
    /// What is left of the longer one.
    pub rests: [Option<SetId>; 2],
    /// The positions of the strings. Each of the first set occurs once, in order; those of the
    /// second have one condition, and are all names or all numbers.
    pub pairs: Vec<[u32; 2]>,
}

/// The sets of a model, made as they are asked for.
pub(super) struct Sets<'m> {
    model: &'m Model,
    pub sets: Vec<Set<'m>>,
    words: Distinct<String>,
    known: FxHashMap<Vec<Choice<'m>>, SetId>,
    of_class: FxHashMap<ClassId, SetId>,
    of_text: FxHashMap<&'m str, Vec<Step>>,
    meetings: FxHashMap<[SetId; 2], Rc<[Meeting]>>,
}

impl<'m> Sets<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self {
            model,
            sets: Vec::new(),
            words: Distinct::from_iter([String::new()]),
            known: FxHashMap::default(),
            of_class: FxHashMap::default(),
            of_text: FxHashMap::default(),
            meetings: FxHashMap::default(),
        }
    }

    /// Appends the steps of `parts`, which are of a template of `form`.
    pub fn steps(&mut self, form: &Form, parts: &'m [Part], steps: &mut Vec<Step>) {
        for part in parts {
            let class = |operand: &u8| form.operands[usize::from(*operand)].class;
            match part {
                Part::Text(text) => match self.of_text.get(text.as_str()) {
                    Some(known) => steps.extend_from_slice(known),
                    None => {
                        let own = Vec::from_iter(
                            self.tokens(text)
                                .into_iter()
                                .map(|it| Step::Take(self.only(&[it]), None)),
                        );
                        steps.extend_from_slice(self.of_text.entry(text).or_insert(own));
                    }
                },
                Part::Operand(operand) => {
                    steps.push(Step::Take(self.class(class(operand)), Some(*operand)))
                }
                Part::Tie(operand) => steps.push(Step::Again(self.class(class(operand)), *operand)),
                Part::Optional { parts, .. } => {
                    let start = steps.len();
                    self.steps(form, parts, steps);
                    steps.insert(start, Step::Optional(steps.len() - start));
                }
            }
        }
    }

    fn tokens(&mut self, text: &str) -> Vec<Token> {
        let settings = &self.model.settings;
        let words =
            tokens::split(&settings.bytes, text).map(|(word, _)| match settings.ignore_case {
                true => word.to_ascii_lowercase(),
                false => word.to_owned(),
            });
        words
            .map(|word| self.words.insert_full(word).0 as Token)
            .collect()
    }

    fn only(&mut self, tokens: &[Token]) -> SetId {
        self.add(vec![Choice::of(tokens)])
    }

    fn class(&mut self, id: ClassId) -> SetId {
        if let Some(&set) = self.of_class.get(&id) {
            return set;
        }
        let (model, class) = (self.model, self.model.class(id));
        let registers = class
            .entries
            .iter()
            .filter(|_| class.kind == ClassKind::Registers);
        let others = registers.flat_map(|entry| {
            model.registers[usize::from(entry.value)]
                .also
                .iter()
                .map(move |text| (entry, text))
        });
        let names = class
            .entries
            .iter()
            .map(|entry| (entry, &entry.text))
            .chain(others);
        let names = names.map(|(entry, text)| Choice {
            tokens: self.tokens(text),
            text,
            value: entry.value,
            needs: entry.needs,
        });
        let number = (!class.is_named()).then(|| Choice::of(&[NUMBER]));
        let choices = number.into_iter().chain(names).collect();
        let set = self.add(choices);
        *self.of_class.entry(id).or_insert(set)
    }

    fn add(&mut self, choices: Vec<Choice<'m>>) -> SetId {
        *self.known.entry(choices).or_insert_with_key(|choices| {
            let (empty, mut sorted): (_, Vec<_>) =
                (0..choices.len() as u32).partition(|&it| choices[it as usize].tokens.is_empty());
            sorted.sort_by_key(|&it| &choices[it as usize].tokens);
            self.sets.push(Set {
                choices: choices.clone(),
                sorted,
                empty,
            });
            self.sets.len() - 1
        })
    }

    /// The ways for the two sets to read the same tokens, until a string of one of them ends.
    pub fn meetings(&mut self, ids: [SetId; 2]) -> Rc<[Meeting]> {
        if let Some(known) = self.meetings.get(&ids) {
            return Rc::clone(known);
        }
        let [a, b] = ids.map(|it| &self.sets[it]);
        let mut pairs = match a.sorted.len() <= b.sorted.len() {
            true => a.related(b),
            false => b.related(a).into_iter().map(|[b, a]| [a, b]).collect(),
        };
        pairs.sort_unstable();
        let mut groups = IndexMap::<_, Vec<[u32; 2]>, FxBuildHasher>::default();
        for pair in pairs {
            let [a, b] = [0, 1].map(|side| &self.sets[ids[side]].choices[pair[side] as usize]);
            let (common, kind) = (
                a.tokens.len().min(b.tokens.len()),
                (b.needs, b.tokens == [NUMBER]),
            );
            let rests = [a, b].map(|it| it.tokens[common..].to_vec());
            let rests = rests.map(|rest| (!rest.is_empty()).then(|| self.only(&rest)));
            let has_room = |layer: &usize| {
                groups
                    .get(&(rests, kind, *layer))
                    .is_none_or(|it| it[it.len() - 1][0] != pair[0])
            };
            let layer = (0..).find(has_room).unwrap_or(0);
            groups.entry((rests, kind, layer)).or_default().push(pair);
        }
        let meetings = groups
            .into_iter()
            .map(|((rests, ..), pairs)| Meeting { rests, pairs });
        Rc::clone(self.meetings.entry(ids).or_insert(meetings.collect()))
    }
}

impl Choice<'_> {
    fn of(tokens: &[Token]) -> Self {
        Self {
            tokens: tokens.to_vec(),
            text: "",
            value: 0,
            needs: Condition::ALWAYS,
        }
    }
}

impl Set<'_> {
    pub fn tokens(&self, choice: u32) -> &[Token] {
        &self.choices[choice as usize].tokens
    }

    /// The pairs of its strings and those of `other` in which one starts with the other.
    fn related(&self, other: &Self) -> Vec<[u32; 2]> {
        let mut pairs = Vec::new();
        for &own in &self.sorted {
            let whole = self.tokens(own);
            for start in (1..=whole.len()).map(|len| &whole[..len]) {
                let from =
                    &other.sorted[other.sorted.partition_point(|&it| other.tokens(it) < start)..];
                let is_related = |it: &&u32| {
                    other.tokens(**it) == start
                        || other.tokens(**it).starts_with(whole) && start == whole
                };
                pairs.extend(from.iter().take_while(is_related).map(|&it| [own, it]));
            }
        }
        pairs
    }
}
