//! What instructions do: the trees of their `does`, which the emulator specialises and runs.
//!
//! The trees are one run of words. A node is a header, with its kind, its number of arguments and
//! its width, and then the arguments. A node is named by the position of its header.

use super::pool::{Le32, Span};
use super::program::Op;
pub use super::system::{CapabilityRow, CounterRow, GdbRow, LinuxRow};
use crate::id::{AttributeId, Condition, FormId, Register};

/// The behaviours of a target's forms and packet suffixes.
#[derive(Clone, Copy, Debug)]
pub struct BehaviourTables<'t> {
    /// For each form, its root plus one times four, plus its [`Phase`]; 0 if it has no `does`.
    /// Empty if the tables were not asked for.
    pub forms: &'t [Le32],
    /// A set of suffixes and the root of what it does, the largest sets first.
    pub suffixes: &'t [(u8, u32)],
    /// The nodes.
    pub words: &'t [Le32],
    /// The strings of `fault` and `outside`.
    pub strings: &'t [Span],
    /// The pool of those strings.
    pub text: &'t str,
    /// The CPUs of which the behaviours are true.
    pub needs: Condition,
    /// The registers that take the AND of a packet's writes.
    pub anded: &'t [Register],
    /// Whether small accesses have to be aligned.
    pub aligned: bool,
    /// Whether the instruction after a jump runs before the jump lands.
    pub delay_slot: bool,
    /// The flag of the branches whose delay slot runs only if they are taken.
    pub annulling: Option<AttributeId>,
    /// The stack pointer.
    pub stack: Option<Register>,
    /// The `linux` record.
    pub linux: Option<LinuxRow>,
    /// The `hwcap` records.
    pub capabilities: &'t [CapabilityRow],
    /// The `counter` records.
    pub counters: &'t [CounterRow],
    /// The `gdb` records, those with `pc` first.
    pub gdb: &'t [GdbRow],
    /// The registers of the `gdb` records. `None` is `pc`.
    pub gdb_registers: &'t [Option<Register>],
}

/// When an instruction is worked out, among those of its packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// First, since it forwards a value to the others.
    Early,
    /// In between.
    #[default]
    Ordinary,
    /// Last, since it reads what the others write.
    Late,
}

/// Declares a fieldless enum, and `ALL` to turn a number back into a variant.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl $name {
            /// Every variant, by its number.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

numbered! {
    /// An operation that only `does` has. Each comment lists its arguments.
    Action {
        /// A register's number and its class's: the contents before the packet. A third argument
        /// makes it a span: that many registers with consecutive codes, low first. A constant
        /// register stands for each register of its span.
        Read,
        /// As for `Read`: the contents with the writes so far.
        ReadSoFar,
        /// As `ReadSoFar`, in an instruction of [`Phase::Late`].
        ReadNew,
        /// As for `Read`: the contents before the packet, whatever is forwarded.
        ReadOld,
        /// The address of the packet.
        Pc,
        /// The address after the packet.
        NextPc,
        /// A variable's number: its value.
        Local,
        /// A value, and the position of the lowest bit to take.
        Extract,
        /// A variable's number and its first value.
        Define,
        /// A place and its new value. A place is a `Read`, a `Local`, or an `Extract` of a place.
        Assign,
        /// A `Read`, and the value that the rest of the packet gets from that register.
        Forward,
        /// Statements; the last gives the value.
        Sequence,
        /// A variable's number, its first and last values, and the body.
        For,
        /// An address.
        Load,
        /// An address and a value.
        Store,
        /// A target.
        Jump,
        /// A target, from which control comes back.
        Call,
        /// A target, which is in the caller.
        Return,
        /// Hands the machine to the host after the packet.
        SystemCall,
        /// The number of the reason's string.
        Fault,
        /// The number of the name's string, and values for the host.
        Outside,
        /// Two values: whether the first is less, both unsigned.
        LessUnsigned,
        /// A dividend and a divisor.
        DivideUnsigned,
        /// A dividend and a divisor.
        RemainderUnsigned,
        /// A value: its bits in the opposite order.
        Reverse,
        /// The exceptions that the instruction's float operations have raised.
        Raised,
        /// As `Outside`, but the host only answers, and changes nothing.
        Query,
        /// As `Raised`, and the exceptions then start from none again.
        TakeRaised,
    }
}

numbered! {
    /// A float operation. Its last argument is the rounding mode.
    FloatOp {
        /// `a + b`.
        Add,
        /// `a - b`.
        Subtract,
        /// `a * b`.
        Multiply,
        /// `a / b`.
        Divide,
        /// The square root of `a`.
        SquareRoot,
        /// `a * b + c`, times 2 to the fourth argument.
        MultiplyAdd,
        /// A float in another format.
        Convert,
        /// A signed integer as a float.
        FromSigned,
        /// An unsigned integer as a float.
        FromUnsigned,
        /// A float as a signed integer.
        ToSigned,
        /// A float as an unsigned integer.
        ToUnsigned,
    }
}

/// What a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number, whose low and high halves are the arguments.
    Constant,
    /// The operand whose index is the argument.
    Operand,
    /// Whether the feature whose index is the argument is on.
    Feature,
    /// A value, cut to the width or extended with its sign.
    Resize,
    /// A condition and two results, of which only one is worked out.
    If,
    /// Arithmetic on two values.
    Binary(Op),
    /// An operation on the state.
    Action(Action),
    /// Float arithmetic.
    Float(FloatOp),
}

#[rustfmt::skip]
const ARITHMETIC: [Op; 24] = {
    use Op::*;
    [
        Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight,
        LogicalShiftRight, Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, SignExtend,
        ZeroExtend, Min, Max, TrailingZeros, LeadingZeros, CountOnes,
    ]
};
const PLAIN: [Kind; 5] = [
    Kind::Constant,
    Kind::Operand,
    Kind::Feature,
    Kind::Resize,
    Kind::If,
];

impl Kind {
    /// The header of a node of this kind, with `count` arguments and a value of `width` bits.
    pub fn header(self, count: u8, width: u16) -> Le32 {
        let (family, position) = match self {
            Self::Binary(op) => (1, ARITHMETIC.iter().position(|it| *it == op)),
            Self::Action(action) => (2, Some(action as usize)),
            Self::Float(op) => (3, Some(op as usize)),
            plain => (0, PLAIN.iter().position(|it| *it == plain)),
        };
        let position = position.expect("a binary node holds arithmetic") as u8;
        let [low, high] = width.to_le_bytes();
        [family << 6 | position, count, low, high]
    }
}

/// One operation of a behaviour.
#[derive(Clone, Copy, Debug)]
pub struct Node<'t> {
    /// What it does.
    pub kind: Kind,
    /// The bits in its value; 0 for a statement.
    pub width: u16,
    arguments: &'t [Le32],
}

impl Node<'_> {
    /// The argument at `index`: another node, unless the kind says otherwise.
    #[inline]
    pub fn argument(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.arguments[index])
    }

    /// All the arguments.
    #[inline]
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = u32> {
        self.arguments.iter().copied().map(u32::from_le_bytes)
    }
}

impl<'t> BehaviourTables<'t> {
    /// The tables of a target that was generated without its behaviours.
    pub const NONE: Self = Self {
        forms: &[],
        suffixes: &[],
        words: &[],
        strings: &[],
        text: "",
        needs: Condition::ALWAYS,
        anded: &[],
        aligned: false,
        delay_slot: false,
        annulling: None,
        stack: None,
        linux: None,
        capabilities: &[],
        counters: &[],
        gdb: &[],
        gdb_registers: &[],
    };

    /// The root of the `does` of `form`, and when it is worked out.
    pub fn of(&self, form: FormId) -> Option<(u32, Phase)> {
        let entry = u32::from_le_bytes(*self.forms.get(form.index())?);
        let phase = [Phase::Early, Phase::Ordinary, Phase::Late][entry as usize % 4];
        Some(((entry / 4).checked_sub(1)?, phase))
    }

    /// The node at `position`.
    #[inline]
    pub fn node(&self, position: u32) -> Node<'t> {
        let [tag, count, low, high] = self.words[position as usize];
        let number = usize::from(tag & 63);
        Node {
            kind: match tag >> 6 {
                0 => PLAIN[number],
                1 => Kind::Binary(ARITHMETIC[number]),
                2 => Kind::Action(Action::ALL[number]),
                _ => Kind::Float(FloatOp::ALL[number]),
            },
            width: u16::from_le_bytes([low, high]),
            arguments: &self.words[position as usize + 1..][..count.into()],
        }
    }

    /// The string with this number.
    pub fn string(&self, number: usize) -> &'t str {
        self.strings[number].text(self.text)
    }
}
