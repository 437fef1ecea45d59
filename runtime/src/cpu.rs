//! A CPU: a set of features, and which conditions on features it satisfies.

use crate::id::Condition;

/// A set of features, with every condition of the description evaluated for it.
///
/// A bit for each possible condition makes [`Self::satisfies`] one load, and a `Cpu` over a
/// kilobyte. Hot paths therefore take a `Cpu` or an `Isa` by reference.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Cpu {
    pub(crate) features: FeatureSet,
    pub(crate) conditions: [u64; Condition::CAPACITY / 64],
    pub(crate) address_mask: u64,
}

/// The features decide everything else about a CPU of one target, so only they are compared.
impl PartialEq for Cpu {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.features == other.features
    }
}

impl Eq for Cpu {}

impl core::fmt::Debug for Cpu {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Cpu").field(&self.features).finish()
    }
}

impl Cpu {
    /// The [unconditional](Self::unconditional) CPU with no features.
    pub const UNCONDITIONAL: &'static Self = &Self::unconditional(FeatureSet::EMPTY);

    /// A CPU on which every condition holds at once, for checking a description.
    pub const fn unconditional(features: FeatureSet) -> Self {
        Self {
            features,
            conditions: [u64::MAX; Condition::CAPACITY / 64],
            address_mask: u64::MAX,
        }
    }

    /// The features that are on.
    #[inline]
    pub const fn features(&self) -> FeatureSet {
        self.features
    }

    /// Whether the feature with this position is on.
    #[inline]
    pub const fn has(&self, feature: usize) -> bool {
        self.features.contains(feature)
    }

    /// Whether the features satisfy `condition`.
    #[inline]
    pub const fn satisfies(&self, condition: Condition) -> bool {
        let index = condition.index() % Condition::CAPACITY;
        self.conditions[index / 64] >> (index % 64) & 1 == 1
    }

    /// `address`, cut to the width of this CPU's addresses.
    #[inline]
    pub const fn wrap_address(&self, address: u64) -> u64 {
        address & self.address_mask
    }
}

/// A set of features, each named by its position in the description's sorted list.
#[doc(hidden)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct FeatureSet(pub(crate) [u64; Self::CAPACITY / 64]);

impl FeatureSet {
    /// The most features that a description can declare.
    pub const CAPACITY: usize = 1024;
    /// The set of no features.
    pub const EMPTY: Self = Self([0; Self::CAPACITY / 64]);
    /// The set of every possible feature.
    pub const ALL: Self = Self([u64::MAX; Self::CAPACITY / 64]);

    /// The set of only `feature`.
    pub const fn of(feature: usize) -> Self {
        let mut set = Self::EMPTY;
        set.insert(feature);
        set
    }

    /// The set whose bits are `words`, low word first. Generated code makes its sets with this.
    pub const fn from_words(words: &[u64]) -> Self {
        let mut set = Self::EMPTY;
        set.0.split_at_mut(words.len()).0.copy_from_slice(words);
        set
    }

    /// The bits of the set, low word first, up to the last word that is not zero.
    pub fn words(&self) -> &[u64] {
        let last = self.0.iter().rposition(|&word| word != 0);
        &self.0[..last.map_or(0, |last| last + 1)]
    }

    /// How many features the set has.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether `feature` is in the set.
    #[inline]
    pub const fn contains(&self, feature: usize) -> bool {
        feature < Self::CAPACITY && self.0[feature / 64] >> (feature % 64) & 1 == 1
    }

    /// Adds `feature`, which must be less than [`Self::CAPACITY`].
    #[inline]
    pub const fn insert(&mut self, feature: usize) {
        self.0[feature / 64] |= 1 << (feature % 64);
    }

    /// Whether the set has no features.
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    /// Whether `other` has every feature of this set.
    #[inline]
    pub fn is_subset(&self, other: &Self) -> bool {
        (*self & !*other).is_empty()
    }

    /// The features in the set, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        let (mut words, mut index) = (self.0, 0);
        core::iter::from_fn(move || {
            while *words.get(index)? == 0 {
                index += 1;
            }
            let bit = words[index].trailing_zeros() as usize;
            words[index] &= words[index] - 1;
            Some(64 * index + bit)
        })
    }
}

/// Implements an operator and its assigning form word by word.
macro_rules! set_operator {
    ($Operator:ident::$method:ident, $Assign:ident::$assign:ident, $sign:tt) => {
        impl core::ops::$Assign for FeatureSet {
            #[inline]
            fn $assign(&mut self, other: Self) {
                let mut index = 0;
                // An iterator would cost several calls a word in the derive's unoptimised build.
                while index < Self::CAPACITY / 64 {
                    self.0[index] $sign other.0[index];
                    index += 1;
                }
            }
        }

        impl core::ops::$Operator for FeatureSet {
            type Output = Self;

            #[inline]
            fn $method(mut self, other: Self) -> Self {
                self $sign other;
                self
            }
        }
    };
}

set_operator!(BitOr::bitor, BitOrAssign::bitor_assign, |=);
set_operator!(BitAnd::bitand, BitAndAssign::bitand_assign, &=);
set_operator!(BitXor::bitxor, BitXorAssign::bitxor_assign, ^=);

impl core::ops::Not for FeatureSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self ^ Self::ALL
    }
}

/// Sets compare as the numbers whose bits they are, so a set comes after all its subsets.
impl Ord for FeatureSet {
    fn cmp(&self, other: &Self) -> core::cmp::Ordering {
        self.0.iter().rev().cmp(other.0.iter().rev())
    }
}

impl PartialOrd for FeatureSet {
    fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl FromIterator<usize> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = usize>>(features: I) -> Self {
        let mut set = Self::EMPTY;
        features.into_iter().for_each(|feature| set.insert(feature));
        set
    }
}

impl core::fmt::Debug for FeatureSet {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
