//! What the checker knows at one point: which values are sure to be where.

use crate::mir::code::Physical;
use std::collections::BTreeSet;

/// A place for one unit of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Storage {
    /// Where an undefined value is: any contents will do for it.
    Anywhere,
    Unit(Physical),
    Slot(u32),
    /// One unit of the result of the instruction with this index.
    Rematerialised(u32, u8),
}

/// One unit of a virtual register, or what the program means by a physical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Physical(Physical),
    Virtual(u32, u8),
}

/// Pairs of a name and a place that holds it, sorted both ways.
#[derive(Clone, Default)]
pub struct State {
    by_name: BTreeSet<(Name, Storage)>,
    by_place: BTreeSet<(Storage, Name)>,
}

impl State {
    fn places(&self, name: Name) -> Vec<Storage> {
        let after = self.by_name.range((name, Storage::Anywhere)..);
        after.take_while(|it| it.0 == name).map(|it| it.1).collect()
    }

    fn names(&self, place: Storage) -> Vec<Name> {
        let after = self.by_place.range((place, Name::Physical(0))..);
        after
            .take_while(|it| it.0 == place)
            .map(|it| it.1)
            .collect()
    }

    fn insert(&mut self, name: Name, place: Storage) {
        self.by_name.insert((name, place));
        self.by_place.insert((place, name));
    }

    fn remove(&mut self, name: Name, place: Storage) {
        self.by_name.remove(&(name, place));
        self.by_place.remove(&(place, name));
    }

    fn forget(&mut self, name: Name) {
        self.places(name)
            .into_iter()
            .for_each(|it| self.remove(name, it));
    }

    pub fn is_undefined(&self, name: Name) -> bool {
        self.by_name.contains(&(name, Storage::Anywhere))
    }

    pub fn holds(&self, name: Name, unit: Physical) -> bool {
        self.by_name.contains(&(name, Storage::Unit(unit))) || self.is_undefined(name)
    }

    /// Leaves in `place` only the names that `is_kept` takes.
    pub fn retain(&mut self, place: Storage, is_kept: impl Fn(Name) -> bool) {
        let lost = self.names(place).into_iter().filter(|&it| !is_kept(it));
        lost.for_each(|it| self.remove(it, place));
    }

    /// Gives `name` a new value, which is all that `place` holds.
    pub fn write(&mut self, name: Name, place: Storage) {
        self.forget(name);
        self.retain(place, |_| false);
        self.insert(name, place);
    }

    pub fn undefine(&mut self, name: Name) {
        self.forget(name);
        self.insert(name, Storage::Anywhere);
    }

    /// Makes each of `to` hold what its place of `from` does.
    pub fn copy(&mut self, to: &[Storage], from: &[Storage]) {
        let held = Vec::from_iter(from.iter().map(|&it| self.names(it)));
        for (&place, names) in to.iter().zip(held) {
            self.retain(place, |_| false);
            names.into_iter().for_each(|it| self.insert(it, place));
        }
    }

    /// Carries out the program's own moves: each first name now stands wherever the second does.
    pub fn rename(&mut self, pairs: &[(Name, Name)]) {
        let sources = Vec::from_iter(pairs.iter().map(|it| self.places(it.1)));
        for (&(name, _), places) in pairs.iter().zip(sources) {
            self.forget(name);
            places.into_iter().for_each(|it| self.insert(name, it));
        }
    }

    /// Keeps what also holds in `other`, and tells whether that is less than before.
    pub fn meet(&mut self, other: &Self) -> bool {
        let missing = self.by_name.difference(&other.by_name);
        let lost = Vec::from_iter(missing.filter(|it| !other.is_undefined(it.0)).copied());
        for &(name, place) in &lost {
            self.remove(name, place);
        }
        for &(name, _) in lost.iter().filter(|it| it.1 == Storage::Anywhere) {
            other
                .places(name)
                .into_iter()
                .for_each(|it| self.insert(name, it));
        }
        !lost.is_empty()
    }
}
