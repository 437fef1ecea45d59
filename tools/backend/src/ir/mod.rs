//! A module as it was read: typed, in SSA form, and not yet fit for any machine.

pub mod flow;
mod module;
mod types;

pub use module::{Attributes, Barrier, CodeModel, Comdat, FramePointer, Global, GlobalKind};
pub use module::{Linkage, Module, Output, Protection, Setting, TlsModel, Visibility};
pub use types::{MAX_BITS, MAX_DEPTH, Type, TypeId, Types};

use std::{borrow::Cow, ops::Range};

/// An index into [`Module::globals`].
pub type GlobalId = u32;
/// An index into [`Function::values`].
pub type ValueId = u32;
/// An index into [`Function::blocks`]; the entry is 0.
pub type BlockId = u32;

/// A constant of a type that its context gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// An integer, sign-extended to any width, or the bits of a float.
    Int(i64),
    /// An integer or a float of more than 64 bits, in 64-bit limbs with the low one first.
    Wide(Box<[u64]>),
    /// All zeros, of any type.
    Zero,
    /// `undef` or `poison`.
    Undefined,
    Address(GlobalId, i64),
    Bytes(Box<[u8]>),
    Aggregate(Box<[Constant]>),
    Binary(Binary, Box<[Constant; 2]>),
    Cast(Cast, TypeId, Box<Constant>),
}

impl Constant {
    /// The bytes of a number of `bits` bits, low first, with zeros past those bits.
    pub fn bytes(&self, bits: u32) -> Option<impl Iterator<Item = u8>> {
        let byte = move |index: u32| {
            let byte = match self {
                Self::Wide(limbs) => (limbs[index as usize / 8] >> (index % 8 * 8)) as u8,
                Self::Int(int) => (int >> (index * 8).min(63)) as u8,
                _ => 0,
            };
            byte & u8::MAX >> (index * 8 + 8).saturating_sub(bits)
        };
        matches!(self, Self::Int(_) | Self::Wide(_)).then(|| (0..bits.div_ceil(8)).map(byte))
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: TypeId,
    pub uses: u32,
    /// `None` for a parameter or an instruction's result.
    pub constant: Option<Constant>,
}

/// The name of a local value or block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    Number(u32),
    Text(Cow<'s, [u8]>),
}

#[derive(Debug)]
pub struct Block<'s> {
    pub name: Name<'s>,
    pub insts: Range<u32>,
    /// The symbol that `blockaddress` constants name.
    pub address: Option<GlobalId>,
}

#[derive(Debug, Default)]
pub struct Function<'s> {
    pub global: GlobalId,
    pub result: TypeId,
    pub result_extension: Extension,
    /// The first values are the parameters.
    pub params: Vec<Passing>,
    pub variadic: bool,
    pub values: Vec<Value>,
    pub blocks: Vec<Block<'s>>,
    pub insts: Vec<Inst>,
    /// Value ids, block ids and indices, as each [`Op`] says.
    pub operands: Vec<u32>,
    pub calls: Vec<Call>,
    pub passings: Vec<Passing>,
    /// The terms of every `getelementptr`: an index and its stride.
    pub terms: Vec<(ValueId, i64)>,
}

impl Function<'_> {
    /// Empties it, but keeps its memory.
    pub fn clear(&mut self) {
        self.variadic = false;
        self.params.clear();
        self.values.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.calls.clear();
        self.passings.clear();
        self.terms.clear();
    }

    pub fn insts_of(&self, block: BlockId) -> &[Inst] {
        let range = &self.blocks[block as usize].insts;
        &self.insts[range.start as usize..range.end as usize]
    }

    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self.insts[self.blocks[block as usize].insts.end as usize - 1]
    }

    pub fn operands_of(&self, inst: &Inst) -> &[u32] {
        &self.operands[inst.operands.start as usize..inst.operands.end as usize]
    }

    /// The blocks that a block may go to, with repeats.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let inst = self.terminator(block);
        let (skip, step) = match inst.op {
            Op::Jump => (0, 1),
            Op::Branch { .. } | Op::IndirectJump => (1, 1),
            Op::Switch => (1, 2),
            _ => (usize::MAX, 1),
        };
        self.operands_of(inst)
            .iter()
            .copied()
            .skip(skip)
            .step_by(step)
    }

    pub fn ty(&self, value: ValueId) -> TypeId {
        self.values[value as usize].ty
    }

    /// The value, if it is an integer constant of at most 64 bits.
    pub fn int(&self, value: ValueId) -> Option<i64> {
        match self.values[value as usize].constant {
            Some(Constant::Int(int)) => Some(int),
            Some(Constant::Zero) => Some(0),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extension {
    #[default]
    Any,
    Zero,
    Sign,
}

/// The attributes of a parameter or argument that change how it is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Passing {
    pub extension: Extension,
    /// 0 if none is stated.
    pub align: u32,
    /// The pointer stands for a copy of a value of this type.
    pub by_value: Option<TypeId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The first argument's index in [`Function::passings`].
    pub passings: u32,
    /// How many arguments come before the variadic ones.
    pub fixed: u32,
    pub result_extension: Extension,
    pub tail: Tail,
    pub returns_twice: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    No,
    May,
    Must,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    /// The result's type.
    pub ty: TypeId,
    /// Meaningless if the type is `void`.
    pub result: ValueId,
    pub operands: Range<u32>,
    /// It has the flag `contract` or `fast`.
    pub contract: bool,
    /// The byte offset of its line.
    pub at: u32,
}

/// An operation. Operands are values, in the order of the text, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Binary(Binary),
    Negate,
    Compare(Compare),
    Cast(Cast),
    Select,
    Freeze,
    /// Pairs of a value and a block.
    Phi,
    /// A base, then the start and end of its [`Function::terms`].
    Offset(i64),
    /// The operand is the count.
    Alloca {
        ty: TypeId,
        align: u32,
    },
    Load(Access),
    Store(Access),
    Fence(Order),
    Update(Update, Order),
    CompareExchange(Order),
    /// Empty inline assembly; holds an index into [`Module::barriers`].
    Barrier(u32),
    /// An aggregate, then indices.
    Extract,
    /// An aggregate and a member, then indices.
    Insert,
    /// The callee, then the arguments; holds an index into [`Function::calls`].
    Call(u32),
    VaArg,
    Return,
    /// A block.
    Jump,
    /// A condition and two blocks; `profile` is its `!prof` node.
    Branch {
        profile: Option<u32>,
    },
    /// A value and the default block, then pairs of a constant and a block.
    Switch,
    /// An address, then blocks.
    IndirectJump,
    Unreachable,
}

impl Op {
    pub fn ends_block(self) -> bool {
        use Op::*;
        matches!(
            self,
            Return | Jump | Branch { .. } | Switch | IndirectJump | Unreachable
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub align: u32,
    /// Volatile or atomic: it happens exactly once and in order.
    pub exact: bool,
    pub order: Order,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub fn plain(align: u32) -> Self {
        Self {
            align,
            exact: false,
            order: Order::default(),
        }
    }
}

/// How an atomic operation orders the accesses around it. The default is `monotonic`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
    /// `seq_cst`, which also acquires and releases.
    pub sequential: bool,
    pub scope: Scope,
}

impl Order {
    pub fn is_relaxed(self) -> bool {
        !self.acquire && !self.release
    }
}

/// The threads for which an atomic operation is ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    System,
    /// A `syncscope`, by its index in [`Module::scopes`].
    Named(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Sdiv,
    Udiv,
    Srem,
    Urem,
    Shl,
    Lshr,
    Ashr,
    And,
    Or,
    Xor,
    Fadd,
    Fsub,
    Fmul,
    Fdiv,
    Frem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// Truncates or fills with zeros.
    Resize,
    /// `zext nneg`: either extension is right.
    ExtendPositive,
    SignExtend,
    Bits,
    /// `addrspacecast`.
    Space,
    Float,
    ToSigned,
    ToUnsigned,
    FromSigned,
    FromUnsigned,
}

/// A comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compare(pub u8);

impl Compare {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNORDERED: u8 = 8;
    pub const SIGNED: u8 = 16;
    pub const FLOAT: u8 = 32;

    pub const EQ: Self = Self(1);
    pub const UGT: Self = Self(2);
    pub const UGE: Self = Self(3);
    pub const ULT: Self = Self(4);
    pub const ULE: Self = Self(5);
    pub const NE: Self = Self(6);
    pub const SGT: Self = Self(16 + 2);
    pub const SGE: Self = Self(16 + 3);
    pub const SLT: Self = Self(16 + 4);
    pub const SLE: Self = Self(16 + 5);

    /// The names of the float comparisons, by outcomes.
    pub const FLOAT_NAMES: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge",
        "ult", "ule", "une", "true",
    ];
    pub const INTEGERS: [(&str, Self); 10] = [
        ("eq", Self::EQ),
        ("ne", Self::NE),
        ("slt", Self::SLT),
        ("sgt", Self::SGT),
        ("ult", Self::ULT),
        ("ugt", Self::UGT),
        ("sle", Self::SLE),
        ("sge", Self::SGE),
        ("ule", Self::ULE),
        ("uge", Self::UGE),
    ];

    pub const fn float(outcomes: u8) -> Self {
        Self(Self::FLOAT | outcomes)
    }

    pub fn has(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    pub fn is_equality(self) -> bool {
        self == Self::EQ || self == Self::NE
    }

    pub fn inverse(self) -> Self {
        Self(self.0 ^ if self.has(Self::FLOAT) { 15 } else { 7 })
    }

    /// The comparison with its operands exchanged.
    pub fn swapped(self) -> Self {
        Self(self.0 & !6 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }

    pub fn unsigned(self) -> Self {
        Self(self.0 & !Self::SIGNED)
    }
}

/// What `atomicrmw` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Nand,
    Binary(Binary),
    /// Keeps the old value if this holds between it and the operand.
    Keep(Compare),
    FloatMin,
    FloatMax,
}
