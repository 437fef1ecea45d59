//! The attributes of `timing.isa`, for one instruction on one CPU.

/// What may be under way beside an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    /// Nothing: all that came before has finished, and what follows waits for the instruction.
    #[default]
    Alone,
    /// Only what follows the instruction.
    Later,
    /// Anything that shares no register with the instruction.
    Any,
}

/// Cycles from a writer to a reader, by the reader's column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row(u64);

impl Row {
    /// The column after those of the units.
    pub const GUARD: u8 = 11;

    /// The lowest of the bits that hold the greatest column.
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
    /// 0 if nothing is known; 1 if the instruction has no order with any other.
    number: u8,
    /// Whether the queue's instructions also finish in order.
    in_order: bool,
}

impl Queue {
    #[inline]
    pub fn is_known(self) -> bool {
        self.number >= 1
    }

    /// Whether instructions of both queues read their sources in order.
    #[inline]
    pub fn reads_with(self, other: Self) -> bool {
        self.number >= 2 && self.number == other.number
    }

    /// Whether instructions of both queues finish in order.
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

impl Timing {
    /// `value` gives the instruction's value for the attribute with a role.
    pub fn new(value: impl Fn(&str) -> i64) -> Self {
        let cycles = |role| value(role).clamp(0, 15) as u8;
        Self {
            reads_late: value("reads_late") != 0,
            writes_late: value("writes_late") != 0,
            drains: value("drains") != 0,
            counts_down: value("counts_down") != 0,
            overlap: match value("overlap") {
                1 => Overlap::Later,
                2 => Overlap::Any,
                _ => Overlap::Alone,
            },
            unit: (value("unit") as u8).min(Row::GUARD),
            value_cycles: Row::new(value("value_cycles") as u64),
            predicate_cycles: Row::new(value("predicate_cycles") as u64),
            margin: cycles("margin"),
            stagger: cycles("stagger"),
            holds: cycles("holds").max(1),
            interval: cycles("interval"),
            least_stall: cycles("least_stall"),
            latency: value("latency") as u16,
            queue: Queue {
                number: value("queue") as u8,
                in_order: value("in_order") != 0,
            },
        }
    }

    /// The cycles from the instruction to a reader of a predicate, or of another register, that it
    /// writes.
    #[inline]
    pub fn cycles(&self, is_predicate: bool) -> Row {
        if is_predicate {
            self.predicate_cycles
        } else {
            self.value_cycles
        }
    }
}
