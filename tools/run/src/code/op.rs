//! The operations that the interpreter runs.

/// The number of slots. An index of 16 bits needs no check against it.
pub const SLOTS: usize = 1 << 16;

/// The registers, then a packet's temporaries, then constants.
pub type Slots = [i64; SLOTS];

/// One operation. It reads the slots `a` and `b` and writes the slot `d`, unless its code says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub code: Code,
    /// A shift's count, the low bits of an address that have to be 0, or a float operation's number.
    pub small: u8,
    /// For an operation that leaves the block, how many instructions the block has run by then.
    pub d: u16,
    pub a: u16,
    pub b: u16,
    /// A number, or two more slots: `c` in the low half and `e` in the high.
    pub extra: i32,
}

impl Op {
    /// The slot in the low half of `extra`.
    #[inline(always)]
    pub fn c(&self) -> u16 {
        self.extra as u16
    }

    /// The slot in the high half of `extra`.
    #[inline(always)]
    pub fn e(&self) -> u16 {
        (self.extra >> 16) as u16
    }
}

/// The `extra` of a branch whose target has no block yet. Otherwise that is the block's position.
pub const UNLINKED: i32 = -1;

/// What an [`Op`] does. Most are an [`Alu`](crate::arithmetic::Alu) or a
/// [`Test`](crate::arithmetic::Test) of the same name. `Word` extends the sign of the low 32 bits of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Move,
    /// `extra`.
    Constant,
    /// A `Move`, and then one from `c` to `b`.
    TwoMoves,
    /// A `Move`, and then `extra` to `b`.
    MoveThenConstant,
    /// `extra` to `b`, and then a `Move`.
    ConstantThenMove,
    Add,
    AddWord,
    Subtract,
    SubtractWord,
    Multiply,
    MultiplyWord,
    MultiplyHigh,
    Divide,
    Remainder,
    DivideUnsigned,
    RemainderUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftLeftWord,
    ShiftRightLogical,
    ShiftRight,
    Min,
    Max,
    SignExtend,
    Word,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBits,
    SwapBytes,
    /// `a + (b << small)`.
    AddShifted,
    AddShiftedWord,
    /// `a | b << small`.
    OrShifted,
    /// `a | b & c`.
    OrMasked,
    /// `a >> small & b`.
    Field,
    /// The signed field of `a` that a shift left by `small` and a shift right by `extra` leave.
    SignedField,
    /// The low words of `a` and `b`, with `b`'s on top.
    Pair,
    /// `extra` if the test holds, else 0.
    SetEqual,
    SetNotEqual,
    SetLess,
    SetNotLess,
    SetBelow,
    SetNotBelow,
    SetMeets,
    SetDisjoint,
    /// `a` if `c` and `e` have a set bit in common, else `b`.
    Select,
    /// Loads from `a + extra`.
    Load8,
    Load8Unsigned,
    Load16,
    Load16Unsigned,
    Load32,
    Load32Unsigned,
    Load64,
    /// Loads 64 bits, and gives the low word. The next operation is its `High`.
    LoadPair,
    /// The second half of a `LoadPair`, with the slot for the high word in `d`.
    High,
    /// Stores `b` at `a + extra`.
    Store8,
    Store16,
    Store32,
    Store64,
    /// Stores the low words of `b` and `d`, with `d`'s on top.
    StorePair,
    /// A float operation on `a`, `b` and `c`, under the control value `e`. A `FloatKind` follows.
    Float,
    /// The second half of a `Float`: the operation's number in `small`, its two widths in the low
    /// bytes of `extra`, and the slot for its exceptions in `d`.
    FloatKind,
    /// Skips the next `extra` operations if the test holds.
    SkipMeets,
    SkipDisjoint,
    /// Goes to the operation `extra` if the test holds.
    BranchEqual,
    BranchNotEqual,
    BranchLess,
    BranchNotLess,
    BranchBelow,
    BranchNotBelow,
    BranchMeets,
    BranchDisjoint,
    Jump,
    /// Goes to the address `a & b`.
    JumpIndirect,
    /// Hands `a` to the next `Outside`.
    Argument,
    /// Asks the host for the name with the number `extra`.
    Outside,
    SystemCall,
    /// Stops for the reason `small`: 0 for the string `extra`, 1 for a division by zero and 2 for
    /// a rounding mode. In a block, this also stands for a packet that has to be run with care.
    Fault,
}
