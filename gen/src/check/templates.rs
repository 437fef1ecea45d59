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

/// A word or a sign, [`NUMBER`] or [`MEMBERS`].
pub(super) type Token = u32;
/// The token that stands for any number or expression.
pub(super) const NUMBER: Token = 0;

/// The token that stands for any two or more members of a class that is a `set`.
const MEMBERS: Token = 1;

/// The position of a [`Set`].
pub(super) type SetId = usize;

/// One string of a set.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Choice<'m> {
    pub tokens: Vec<Token>,
    /// How the string is written, if it is an entry of a class.
    pub text: &'m str,
    /// The value that the entry gives its operand.
    pub value: u32,
    /// The features that the entry needs.
    pub needs: Condition,
}

/// The strings that one step takes.
pub(super) struct Set<'m> {
    pub choices: Vec<Choice<'m>>,
    /// The positions of the choices that have tokens, sorted by their tokens.
    pub sorted: Vec<u32>,
    /// The positions of the choices that have no tokens.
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
    /// The set that the step takes a string of.
    pub fn set(self) -> Option<SetId> {
        match self {
            Self::Take(set, _) | Self::Again(set, _) => Some(set),
            Self::Optional(_) => None,
        }
    }

    /// How many of the steps after this one may be left out.
    pub fn optional_len(self) -> usize {
        match self {
            Self::Optional(len) => len,
            _ => 0,
        }
    }

    /// The index of the operand that the step reads.
    pub fn operand(self) -> Option<u8> {
        match self {
            Self::Take(_, Some(operand)) | Self::Again(_, operand) => Some(operand),
            _ => None,
        }
    }
}

/// Pairs of strings from two sets, where one string of each pair starts with the other.
pub(super) struct Meeting {
    /// What is left of the longer string of every pair.
    pub rests: [Option<SetId>; 2],
    /// The positions of the strings. Each string of the first set occurs once, in order. Those of
    /// the second all need the same features, and are all names or all numbers.
    pub pairs: Rc<[[u32; 2]]>,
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
            words: Distinct::from_iter([String::new(), " ".to_owned()]),
            known: FxHashMap::default(),
            of_class: FxHashMap::default(),
            of_text: FxHashMap::default(),
            meetings: FxHashMap::default(),
        }
    }

    /// The steps of `parts`, which are a template of `form` or a part of one.
    pub fn steps(&mut self, form: &Form, parts: &'m [Part]) -> Vec<Step> {
        let class = |operand: u8| form.operands[usize::from(operand)].class;
        let mut steps = Vec::new();
        for part in parts {
            match *part {
                Part::Text(ref text) => steps.extend_from_slice(self.text(text)),
                Part::Operand(it) => steps.push(Step::Take(self.class(class(it)), Some(it))),
                Part::Tie(it) => steps.push(Step::Again(self.class(class(it)), it)),
                Part::Optional { ref parts, .. } => {
                    let inner = self.steps(form, parts);
                    steps.push(Step::Optional(inner.len()));
                    steps.extend(inner);
                }
            }
        }
        steps
    }

    /// A step for each token of a template's literal `text`.
    fn text(&mut self, text: &'m str) -> &[Step] {
        if !self.of_text.contains_key(text) {
            let tokens = self.tokens(text).into_iter();
            let steps = tokens
                .map(|it| Step::Take(self.only(&[it]), None))
                .collect();
            self.of_text.insert(text, steps);
        }
        &self.of_text[text]
    }

    fn tokens(&mut self, text: &str) -> Vec<Token> {
        let settings = &self.model.settings;
        let words = tokens::split(&settings.bytes, text).map(|it| tokens::folded(settings, it.0));
        Vec::from_iter(words.map(|word| self.words.insert_full(word).0 as Token))
    }

    /// The set whose only string is `tokens`.
    fn only(&mut self, tokens: &[Token]) -> SetId {
        self.add(vec![Choice::of(tokens)])
    }

    /// The strings that an operand of the class takes: any number, and each spelling of each entry.
    pub fn class(&mut self, id: ClassId) -> SetId {
        if let Some(&set) = self.of_class.get(&id) {
            return set;
        }
        let (model, own) = (self.model, self.model.class(id));
        let class = own.members.map_or(own, |it| model.class(it));
        let mut names = Vec::from_iter(class.entries.iter().map(|entry| (entry, &entry.text)));
        if class.kind == ClassKind::Registers {
            for entry in class.entries.iter() {
                let also = &model.registers[usize::from(entry.value)].also;
                names.extend(also.iter().map(|text| (entry, text)));
            }
        }
        let mut choices = Vec::from_iter((!class.is_named()).then(|| Choice::of(&[NUMBER])));
        if own.members.is_some() {
            choices.extend([Choice::of(&[]), Choice::of(&[MEMBERS])]);
        }
        choices.extend(names.into_iter().map(|(entry, text)| Choice {
            tokens: self.tokens(text),
            text,
            value: own.members.map_or(entry.value.into(), |_| 1 << entry.code),
            needs: entry.needs,
        }));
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
            let common = a.tokens.len().min(b.tokens.len());
            let kind = (b.needs, b.is_number(), b.is_members());
            let rests = [a, b].map(|it| it.tokens[common..].to_vec());
            let rests = rests.map(|rest| (!rest.is_empty()).then(|| self.only(&rest)));
            // A string of the first set that meets several goes into a meeting with each.
            for layer in 0.. {
                let group = groups.entry((rests, kind, layer)).or_default();
                if group.last().is_none_or(|last| last[0] != pair[0]) {
                    group.push(pair);
                    break;
                }
            }
        }
        let meetings = groups.into_iter().map(|((rests, ..), pairs)| Meeting {
            rests,
            pairs: pairs.into(),
        });
        Rc::clone(self.meetings.entry(ids).or_insert(meetings.collect()))
    }
}

impl Choice<'_> {
    fn of(tokens: &[Token]) -> Self {
        Self {
            tokens: tokens.to_vec(),
            ..Self::default()
        }
    }

    /// Whether the choice stands for several members of a set.
    pub fn is_members(&self) -> bool {
        self.tokens == [MEMBERS]
    }

    /// Whether the choice stands for any number.
    pub fn is_number(&self) -> bool {
        self.tokens == [NUMBER]
    }
}

impl Set<'_> {
    pub fn tokens(&self, choice: u32) -> &[Token] {
        &self.choices[choice as usize].tokens
    }

    /// The pairs of a string of this set and one of `other` in which one starts with the other.
    fn related(&self, other: &Self) -> Vec<[u32; 2]> {
        let mut pairs = Vec::new();
        for &own in &self.sorted {
            let whole = self.tokens(own);
            for start in (1..=whole.len()).map(|len| &whole[..len]) {
                let first = other.sorted.partition_point(|&it| other.tokens(it) < start);
                let found = other.sorted[first..].iter().take_while(|&&it| {
                    other.tokens(it) == start
                        || start == whole && other.tokens(it).starts_with(whole)
                });
                pairs.extend(found.map(|&it| [own, it]));
            }
        }
        pairs
    }
}
