//! The attributes of `timing.isa`, for one form on one CPU.

use isagen_runtime::{AttributeId, Inst, Isa};

/// What may be under way beside an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    #[default]
    Alone,
    Later,
    Any,
}

/// Cycles from a writer to a reader, by the reader's column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row(u64);

impl Row {
    /// The column after those of the units.
    pub const GUARD: u8 = 11;

    const LONGEST: u8 = 60;

    /// The row with these columns, of five bits each. The four bits above keep the greatest.
    fn new(columns: u64) -> Self {
        let row = Self(columns & ((1 << Self::LONGEST) - 1));
        let longest = (0..=Self::GUARD).fold(0, |most, column| row.get(column).max(most));
        Self(row.0 | u64::from(longest.min(15)) << Self::LONGEST)
    }

    #[inline]
    pub fn get(self, column: u8) -> u8 {
        self.0.wrapping_shr(5 * u32::from(column)) as u8 & 31
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn longest(self) -> u8 {
        (self.0 >> Self::LONGEST) as u8
    }
}

/// Where a late instruction waits its turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queue {
    number: u8,
    in_order: bool,
}

impl Queue {
    #[inline]
    pub fn is_known(self) -> bool {
        self.number >= 1
    }

    /// Whether instructions of both read their sources in order.
    #[inline]
    pub fn reads_with(self, other: Self) -> bool {
        self.number >= 2 && self.number == other.number
    }

    /// Whether they finish in order.
    #[inline]
    pub fn finishes_with(self, other: Self) -> bool {
        self.in_order && self == other
    }
}

/// Each field is the attribute of its name. The default is what an unknown word gets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub reads_late: bool,
    pub writes_late: bool,
    pub drains: bool,
    pub counts_down: bool,
    pub overlap: Overlap,
    pub unit: u8,
    pub value_cycles: Row,
    pub predicate_cycles: Row,
    pub margin: u8,
    pub stagger: u8,
    pub holds: u8,
    pub interval: u8,
    pub least_stall: u8,
    pub latency: u16,
    pub queue: Queue,
}

const KEYS: [&str; 16] = [
    "attributes.reads_late",
    "attributes.writes_late",
    "attributes.drains",
    "attributes.counts_down",
    "attributes.overlap",
    "attributes.unit",
    "attributes.value_cycles",
    "attributes.predicate_cycles",
    "attributes.margin",
    "attributes.stagger",
    "attributes.holds",
    "attributes.interval",
    "attributes.least_stall",
    "attributes.latency",
    "attributes.queue",
    "attributes.in_order",
];

/// The attribute of each of [`KEYS`].
pub struct Attributes([Option<AttributeId>; KEYS.len()]);

impl Attributes {
    pub fn new(isa: &Isa) -> Self {
        Self(KEYS.map(|key| crate::roles::attribute(isa, key)))
    }

    pub fn timing(&self, isa: &Isa, inst: &Inst) -> Timing {
        let [
            reads_late,
            writes_late,
            drains,
            counts_down,
            overlap,
            unit,
            value_cycles,
            predicate_cycles,
            margin,
            stagger,
            holds,
            interval,
            least_stall,
            latency,
            queue,
            in_order,
        ] = self.0.map(|id| id.map_or(0, |id| isa.attribute(inst, id)));
        let cycles = |count: i64| count.clamp(0, 15) as u8;
        Timing {
            reads_late: reads_late != 0,
            writes_late: writes_late != 0,
            drains: drains != 0,
            counts_down: counts_down != 0,
            overlap: match overlap {
                1 => Overlap::Later,
                2 => Overlap::Any,
                _ => Overlap::Alone,
            },
            unit: (unit as u8).min(Row::GUARD),
            value_cycles: Row::new(value_cycles as u64),
            predicate_cycles: Row::new(predicate_cycles as u64),
            margin: cycles(margin),
            stagger: cycles(stagger),
            holds: cycles(holds).max(1),
            interval: cycles(interval),
            least_stall: cycles(least_stall),
            latency: latency as u16,
            queue: Queue {
                number: queue as u8,
                in_order: in_order != 0,
            },
        }
    }
}
