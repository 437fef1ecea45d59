//! A graph of AND gates and inverters that shares equal gates and folds constants.

use std::ops::Not;

use rustc_hash::{FxHashMap, FxHashSet};

/// The output of a gate or an input, or its inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bit(pub(super) u32);

impl Bit {
    /// The bit that is never set.
    pub const FALSE: Self = Self(0);
    /// The bit that is always set.
    pub const TRUE: Self = Self(1);

    /// The position of the bit's gate or input, which the bit shares with its inverse.
    pub const fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// Whether the bit is the inverse of its gate or input.
    pub const fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    /// The bit that is set when this one has `value`.
    pub const fn is(self, value: bool) -> Self {
        Self(self.0 ^ !value as u32)
    }
}

impl From<bool> for Bit {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// The gates so far. A gate comes after its two arguments.
#[derive(Debug)]
pub struct Circuit {
    /// Each gate's arguments; `None` for an input, and for the constant at position 0.
    pub(super) gates: Vec<Option<[Bit; 2]>>,
    known: FxHashMap<u64, Bit>,
    pub(super) solver: super::solve::SolverState,
}

impl Default for Circuit {
    fn default() -> Self {
        Self {
            gates: vec![None],
            known: FxHashMap::default(),
            solver: Default::default(),
        }
    }
}

impl Circuit {
    /// A new input.
    pub fn input(&mut self) -> Bit {
        self.gates.push(None);
        Bit(2 * (self.gates.len() as u32 - 1))
    }

    /// Whether `bit` is an input or its inverse.
    pub fn is_input(&self, bit: Bit) -> bool {
        bit.node() != 0 && self.gates[bit.node()].is_none()
    }

    /// A bit that is set if `a` and `b` both are.
    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (low, high) = if a.0 < b.0 { (a.0, b.0) } else { (b.0, a.0) };
        if low == 0 || low ^ high == 1 {
            return Bit::FALSE;
        } else if low == 1 || low == high {
            return Bit(high);
        }
        let key = (low as u64) << 32 | high as u64;
        *self.known.entry(key).or_insert_with(|| {
            self.gates.push(Some([Bit(low), Bit(high)]));
            Bit(2 * (self.gates.len() as u32 - 1))
        })
    }

    /// A bit that is set if `a` or `b` is.
    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    /// A bit that is set if exactly one of `a` and `b` is.
    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        // One order for the arguments and their inverses lets equal gates be shared.
        let (low, high) = (Bit(a.0.min(b.0) & !1), Bit(a.0.max(b.0) & !1));
        let differ = match low == high {
            true => Bit::FALSE,
            false => self.choose(low, !high, high),
        };
        differ.is(a.is_inverted() == b.is_inverted())
    }

    /// `then` if `test` is set, else `otherwise`.
    pub fn choose(&mut self, test: Bit, then: Bit, otherwise: Bit) -> Bit {
        match (then, otherwise) {
            _ if then == otherwise => then,
            (Bit::TRUE, _) => self.or(test, otherwise),
            (_, Bit::TRUE) => self.or(!test, then),
            _ => {
                let (then, otherwise) = (self.and(test, then), self.and(!test, otherwise));
                self.or(then, otherwise)
            }
        }
    }

    /// A bit that is set if all of `bits` are.
    pub fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        bits.into_iter()
            .fold(Bit::TRUE, |all, bit| self.and(all, bit))
    }

    /// A bit that is set if any of `bits` is.
    pub fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(bits.into_iter().map(Not::not))
    }

    /// The bits whose AND is `bit`, sorted. None of them is itself an AND.
    pub fn conjuncts(&self, bit: Bit) -> Vec<Bit> {
        let (mut found, mut open, mut seen) = (Vec::new(), vec![bit], FxHashSet::default());
        while let Some(bit) = open.pop() {
            match self.gates[bit.node()] {
                Some(sides) if !bit.is_inverted() => {
                    open.extend(sides.into_iter().filter(|it| seen.insert(it.0)))
                }
                _ => found.push(bit),
            }
        }
        found.sort_unstable();
        found
    }
}
