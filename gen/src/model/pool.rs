//! Pools that store each distinct text or run of rows once.

use std::hash::Hash;

use indexmap::IndexSet;
use isagen_runtime::Span;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Distinct rows, in the order of their first use.
pub type Distinct<T> = IndexSet<T, FxBuildHasher>;

/// A pool of text.
#[derive(Debug, Default)]
pub struct Texts {
    /// Every distinct text, one after another.
    pub text: String,
    known: FxHashMap<String, Span>,
}

impl Texts {
    /// Adds `text` if it is new, and gives where it is in the pool.
    pub fn add(&mut self, text: &str) -> Span {
        if let Some(&span) = self.known.get(text) {
            return span;
        }
        let span = Span(self.text.len() as u32, text.len() as u32);
        self.text += text;
        self.known.insert(text.to_owned(), span);
        span
    }
}

/// A pool of runs of rows.
#[derive(Debug)]
pub struct Runs<T> {
    /// Every distinct run, one after another.
    pub rows: Vec<T>,
    known: FxHashMap<Vec<T>, Span>,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            known: FxHashMap::default(),
        }
    }
}

impl<T: Copy + Eq + Hash> Runs<T> {
    /// Adds `run` if it is new, and gives where it is in the pool.
    pub fn add(&mut self, run: impl IntoIterator<Item = T>) -> Span {
        let entry = self.known.entry(run.into_iter().collect());
        *entry.or_insert_with_key(|run| {
            self.rows.extend(run);
            Span((self.rows.len() - run.len()) as u32, run.len() as u32)
        })
    }
}

/// An open hash table of `entries`, each with its key, for
/// [`isagen_runtime::tables::lexicon::slot`]. Empty slots hold the default value, and at least half
/// are empty.
pub fn hash_table<T: Copy + Default + Eq>(entries: &[(u64, T)]) -> Vec<T> {
    let mut slots = vec![T::default(); (entries.len() * 4 + 1).next_power_of_two()];
    for &(key, entry) in entries {
        let mut at = isagen_runtime::tables::lexicon::slot(key, slots.len());
        while slots[at] != T::default() {
            at = (at + 1) % slots.len();
        }
        slots[at] = entry;
    }
    slots
}
